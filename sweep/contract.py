"""What a plug-in must keep to, if its rows are to be as trustworthy as the built-in ones."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np

from cgl.benchmarks.choice import benchmark_for
from cgl.data.request import Data
from cgl.data.stream import Stream
from cgl.data.streams.synthetic import synthetic_stream
from cgl.data.synthetic import synthetic_network
from cgl.engines import engine_for
from cgl.models import initial_state
from cgl.outcome import Outcome
from cgl.plugins.declaration import Declaration
from cgl.plugins.fields import settings_type
from cgl.plugins.reading import read
from cgl.plugins.registry import bundle_of
from cgl.sequence import run_sequence
from cgl.settings import Settings

_SMALL = {"stages": 3, "epochs": 3}
_ROUNDING = 0.002
Check = Callable[[], str]  # says what is wrong, or nothing


def verdicts(declared: list[Declaration], data: Data) -> Iterator[tuple[str, str, str]]:
    """For each plug-in and promise: its name, the promise, and what is wrong, if anything."""
    for each in declared:
        chosen = partial(_settings, declared, {each.kind: each.name})
        checks: dict[str, Any] = {
            "strategy": _strategy,
            "gnn": _model,
            "reader": partial(_reader, data),
        }
        for promise, check in checks[each.kind](chosen).items():
            try:
                fault = check()
            except Exception as error:
                fault = bundle_of(each).explain(error)
            yield each.name, promise, fault


def _settings(declared: list[Declaration], own: dict[str, str], **fields: Any) -> Settings:
    return settings_type(declared).parse(_SMALL | own | fields)


def _strategy(chosen: Callable[..., Settings]) -> dict[str, Check]:
    return {
        "repeats itself on the phishing benchmark": partial(_repeats, chosen()),
        "repeats itself on a node stream": partial(_repeats, chosen(benchmark="nodes")),
        "runs on the torch engine, with GIN": partial(_runs, chosen(engine="torch", gnn="gin")),
        "gives one result on the compiled and the torch engine": partial(_engines_agree, chosen),
    }


def _model(chosen: Callable[..., Settings]) -> dict[str, Check]:
    return {
        "judges each graph alone, whatever else is in the batch": partial(_alone, chosen()),
        "repeats itself": partial(_repeats, chosen()),
        "trains on batches of one graph": partial(_runs, chosen(batch_size=1, epochs=1)),
        "gives EWC its gradients": partial(_runs, chosen(strategy="ewc")),
    }


def _reader(data: Data, chosen: Callable[..., Settings]) -> dict[str, Check]:
    def check() -> str:
        first, second = (read(data, chosen()) for _ in range(2))
        benchmark_for(first, "nodes" if isinstance(first, Stream) else "phishing")
        return "two readings differ" * (first.fingerprint != second.fingerprint)

    return {"reads the same valid data twice": check}


@cache
def _benchmark(name: str) -> Any:
    small = partial(synthetic_network, phishing=60, normal=120, unlabelled=200)
    return benchmark_for(
        synthetic_stream(nodes=600, edges=1500) if name == "nodes" else small(), name
    )


def _run(settings: Settings, seed: int) -> Outcome:
    dataset = _benchmark(settings.benchmark).build(settings, settings.method.centres, seed)
    return run_sequence(dataset, settings, seed)


def _runs(settings: Settings) -> str:
    return "it never trained" * (not _run(settings, 0).steps)


def _repeats(settings: Settings) -> str:
    first, _, again = (_run(settings, seed).predictions["score"] for seed in (0, 1, 0))
    return (
        "one seed gave two results. Draw only from the generator that is handed in (in a model, "
        "from torch's), and keep state on the object, not on its class or module"
    ) * (not first.equals(again))


def _engines_agree(chosen: Callable[..., Settings]) -> str:
    """Without dropout, the engines differ only in rounding, which a few epochs leave small."""
    if chosen().needs_torch:
        return ""
    fields = {"dropout": 0, "protocol": "strict"}
    fast, plain = (
        _run(chosen(engine=engine, **fields), 0).predictions["score"].to_numpy()
        for engine in ("compiled", "torch")
    )
    if (gap := np.abs(fast - plain).mean()) <= _ROUNDING:
        return ""
    return (
        f"their predicted probabilities differ by {gap:.3f} on average. Either the strategy "
        "magnifies rounding, or an engine is wrong; until you know which, set engine = torch"
    )


def _alone(settings: Settings) -> str:
    dataset = _benchmark("phishing").build(settings, "new", 0)
    graphs, sizes = dataset.stages[0]["train"], (dataset.features, dataset.classes)
    settings = settings.with_engine(gpu=False)
    state = initial_state(settings, *sizes, seed=0)
    together, apart = (
        engine_for(each, state, *sizes, "cpu")(graphs).logits(state)
        for each in (settings, settings.model_copy(update={"batch_size": 1}))
    )
    if together.shape != (len(graphs), dataset.classes):
        return f"its logits have the shape {together.shape}, not [graphs, classes]"
    close = np.allclose(together, apart, rtol=1e-3, atol=1e-3 * np.abs(apart).mean())
    return "in evaluation mode, a graph's logits depend on its batch, or on chance" * (not close)
