"""Results of strategies' own computations, which a sweep's worker keeps from trial to trial.

A result is named by its function and by the content of its arguments. Its first caller gets a copy
of the stored form too, so nothing depends on which trial ran first. A call that runs the model or
draws from torch's generators reads more than its arguments, and so its result is not kept.
"""

import inspect
import pickle
import time
from collections import OrderedDict
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np
import torch

from cgl.api.backend import BackendWatch, using
from cgl.api.part import VisibleFields
from cgl.learners.hashing import Hasher, NotDataError

T = TypeVar("T")
MOST_BYTES = 2**27  # in each worker


class _Result(NamedTuple):
    pickled: bytes  # the value, and the state that it left each generator in
    seconds: float


class KeptResults:
    """Over `most_bytes`, it forgets those that were used longest ago."""

    def __init__(self, most_bytes: int) -> None:
        self.most_bytes, self._bytes = most_bytes, 0
        self._results = OrderedDict[str, _Result]()

    def get(self, key: str) -> _Result | None:
        """The result of this name."""
        if key in self._results:
            self._results.move_to_end(key)
        return self._results.get(key)

    def put(self, key: str, result: _Result) -> None:
        """Keep a new result, unless it is larger than all the room."""
        if len(result.pickled) <= self.most_bytes:
            self._results[key], self._bytes = result, self._bytes + len(result.pickled)
        while self._bytes > self.most_bytes:
            self._bytes -= len(self._results.popitem(last=False)[1].pickled)


_kept = KeptResults(0)


def keep_results() -> None:
    """Let this process keep results from now on. One that runs a single trial has no use for it."""
    _kept.most_bytes = MOST_BYTES


class Reuse:
    """The calls of `StageContext.reused` of one trial. `code` is its plug-in's digest, if any."""

    def __init__(self, code: str) -> None:
        self._code, self._hash = code, Hasher(with_ids=True)
        #: What those calls would have taken without other trials' results, less what they did take.
        self.seconds_saved = 0.0

    def __call__(self, function: Callable[..., T], *arguments: object) -> T:
        if not inspect.isfunction(function) or "<" in function.__qualname__:
            raise TypeError("reused needs a function from the top level of a module")
        start, key = time.perf_counter(), self._key(function, arguments)
        generators = [each for each in arguments if isinstance(each, np.random.Generator)]
        if not (result := _kept.get(key) if key else None):
            before = _torch_generators()
            with using(backend := BackendWatch()):
                made = function(*arguments), [each.bit_generator.state for each in generators]
            result = _Result(pickle.dumps(made), time.perf_counter() - start)
            if key and not backend.was_used and _torch_generators() == before:
                _kept.put(key, result)
        value, states = pickle.loads(result.pickled)
        for generator, state in zip(generators, states, strict=True):
            generator.bit_generator.state = state
        self.seconds_saved += result.seconds - (time.perf_counter() - start)
        return value

    def _key(self, function: Callable[..., object], arguments: tuple[object, ...]) -> str | None:
        name = self._code, function.__module__, function.__qualname__
        try:
            return self._hash(name, [*map(_content, arguments)]) if _kept.most_bytes else None
        except NotDataError:
            return None


def _torch_generators() -> list[bytes]:
    on_gpus = torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else []
    return [each.numpy().tobytes() for each in (torch.get_rng_state(), *on_gpus)]


def _content(argument: object) -> object:
    if isinstance(argument, np.random.Generator):
        return argument.bit_generator.state
    return vars(argument) if isinstance(argument, VisibleFields) else argument
