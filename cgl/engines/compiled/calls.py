"""Kernels, and tables of calls to them that run without Python.

A kernel is compiled once, for the types that its annotations give, as a C function of one pointer
to 64-bit words. A table holds for each call that function's address, the count of words, and the
words: one for a number, and four for an array.
"""

import ctypes
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from types import FunctionType
from typing import Annotated, Any, get_args, get_type_hints

import numpy as np
from llvmlite import ir
from numba import cfunc, from_dtype, types
from numba.extending import intrinsic
from numpy import ndarray

from cgl.common.jit import compiled
from cgl.engines.compiled.caching import digest_of, turn_at
from cgl.engines.compiled.simd import OPTIONS, inlined
from cgl.engines.cores import trial_threads

# The arrays that a kernel can take. All are contiguous.
Matrix = Annotated[ndarray, np.dtype(np.float32), 2]
Doubles = Annotated[ndarray, np.dtype(np.float64), 2]
Indices = Annotated[ndarray, np.dtype(np.int32), 1]
Pointers = Annotated[ndarray, np.dtype(np.int64), 1]
Keys = Annotated[ndarray, np.dtype(np.uint64), 1]
Bits = Annotated[ndarray, np.dtype(np.uint16), 1]

Writer = Callable[[Any], bytes]

_WORD = ir.IntType(64)
_NUMBERS = {int: types.int64, bool: types.int64, float: types.float64}


@dataclass(eq=False)
class Buffer:
    """An array of which the first `bounds[-1]` rows are in use. A call reads that as it runs."""

    data: ndarray
    bounds: ndarray  # [groups + 1] int64


class Kernel:
    """A function whose arguments are numbers, the arrays above, or named tuples of those.

    Calling it runs it at once. Nothing in a kernel checks an index, and it cannot raise.
    """

    def __init__(self, function: Callable[..., None]) -> None:
        self.function = function
        self._kinds = _annotations(function)
        self._writers = list(map(_writer, self._kinds))
        self._code: Any = None

    def __call__(self, *arguments: object) -> None:
        self.entry(self.words(arguments))

    def words(self, arguments: Sequence[object]) -> bytes:
        """These arguments as it reads them. The caller keeps their arrays alive."""
        return _all_words(self._writers, arguments)

    @cached_property
    def entry(self) -> Callable[[bytes], None]:
        """The machine code, as a function of the words."""
        return ctypes.CFUNCTYPE(None, ctypes.c_char_p)(self.address)

    @property
    def address(self) -> int:
        """Of the machine code, which is compiled on first use or loaded from Numba's cache."""
        self.prepare(wait=True)
        return self._code.address

    def prepare(self, wait: bool = False) -> None:
        """Compile or load it. Unless told to `wait`, do nothing while another process does so.

        So workers that begin together each compile a share of the kernels.
        """
        if self._code:
            return
        with turn_at(self._pattern, wait) as has_turn:
            if has_turn:
                signature = types.void(types.CPointer(types.int64))
                self._code = compiled(self._pattern, partial(cfunc, signature, **OPTIONS))

    @cached_property
    def _pattern(self) -> FunctionType:
        """The function that is compiled.

        Numba names a cache file after the function and checks only that function's own source file.
        A name that covers the CPU and all that it can import means that none is served stale.
        """
        names = {"kernel": inlined(self.function), "arguments": _reader(self._kinds)}
        entry = FunctionType(_entry.__code__, globals() | names)
        entry.__qualname__ = f"{self.function.__name__}_{digest_of(self.function)}"
        return entry


class Calls:
    """Calls to kernels, in order. It keeps their arguments alive."""

    def __init__(self) -> None:
        self._calls, self._arguments = list[tuple[Kernel, bytes]](), list[object]()
        #: The parts of each `add_parts`, after where their calls begin and end.
        self._parted: list[tuple[int, int, Sequence[Calls]]] = []

    def add(self, kernel: Kernel, *arguments: object) -> None:
        """Append a call."""
        if "table" in vars(self):
            raise RuntimeError("this table of calls is complete")
        kernel.prepare()
        self._calls.append((kernel, kernel.words(arguments)))
        self._arguments.append(arguments)

    def add_parts(self, parts: Sequence["Calls"]) -> None:
        """Append the calls of parts that do not depend on one another."""
        first = len(self._calls)
        self._calls += [call for each in parts for call in each._calls]
        self._parted.append((first, len(self._calls), parts))

    @cached_property
    def table(self) -> ndarray:
        """For `run`. No call can be added afterwards."""
        rows = [struct.pack("qq", k.address, len(words) // 8) + words for k, words in self._calls]
        return np.frombuffer(bytearray().join(rows), np.int64)

    def run(self) -> None:
        """Make all the calls, with the parts on the trial's cores."""
        if not self._parted or not (threads := trial_threads()):
            _run_table.entry(self._as_argument)
            return
        done = 0
        for first, stop, parts in [*self._parted, (len(self._calls), 0, ())]:
            for kernel, words in self._calls[done:first]:
                kernel.entry(words)
            list(threads.map(_run_table.entry, [each._as_argument for each in parts]))
            done = stop

    @cached_property
    def _as_argument(self) -> bytes:
        return _run_table.words([self.table])


@inlined
def run(table: ndarray) -> None:
    """Make the calls of a table, from within a kernel."""
    at = 0
    while at < len(table):
        _call(table[at], table.ctypes.data + 8 * (at + 2))
        at += 2 + table[at + 1]


def _annotations(function: Any) -> list[Any]:
    hints = get_type_hints(function, include_extras=True)
    return [kind for name, kind in hints.items() if name != "return"]


def _numba_type(kind: Any) -> Any:
    if kind in _NUMBERS:
        return _NUMBERS[kind]
    if get_args(kind):
        _, dtype, dimensions = get_args(kind)
        return types.Array(from_dtype(dtype), dimensions, "C")
    return types.BaseTuple.from_types(list(map(_numba_type, _annotations(kind))), kind)


def _writer(kind: Any) -> Writer:
    """The function that gives the words of an argument of this kind."""
    if kind in _NUMBERS:
        return struct.Struct("d" if kind is float else "q").pack
    if get_args(kind):
        return partial(_array_words, *get_args(kind)[1:])
    return partial(_all_words, list(map(_writer, _annotations(kind))))


def _all_words(writers: list[Writer], values: Sequence[object]) -> bytes:
    return b"".join([write(value) for write, value in zip(writers, values, strict=True)])


def _array_words(dtype: np.dtype, dimensions: int, value: ndarray | Buffer) -> bytes:
    if isinstance(value, Buffer):
        array, live = value.data, value.bounds.ctypes.data + 8 * (len(value.bounds) - 1)
    else:
        array, live = value, 0
    if array.dtype != dtype or array.ndim != dimensions or not array.flags.c_contiguous:
        raise TypeError(
            f"a kernel needs a contiguous {dtype} array of {dimensions} dimensions, "
            f"and has got {array.dtype} of the shape {array.shape}"
        )
    return struct.pack("4q", array.ctypes.data, len(array), array.shape[-1], live)


def _reader(kinds: list[Any]) -> Any:
    """The inverse of `_writer`, in compiled code."""
    result = types.Tuple(list(map(_numba_type, kinds)))

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        places = (builder.gep(args[0], [_WORD(i)]) for i in range(2**16))

        def read(kind: Any) -> Any:
            if isinstance(kind, types.BaseTuple):
                return context.make_tuple(builder, kind, list(map(read, kind)))
            if not isinstance(kind, types.Array):
                return builder.bitcast(builder.load(next(places)), context.get_value_type(kind))
            address, rows, columns, live = (next(places) for _ in range(4))
            live = builder.load(builder.bitcast(live, rows.type.as_pointer()))
            rows = builder.select(builder.icmp_unsigned("!=", live, live.type(None)), live, rows)
            array, size = context.make_array(kind)(context, builder), kind.dtype.bitwidth // 8
            shape = [builder.load(rows), builder.load(columns)][: kind.ndim]
            strides = [builder.mul(shape[-1], _WORD(size)), _WORD(size)][-kind.ndim :]
            data = builder.inttoptr(builder.load(address), array.data.type)
            context.populate_array(
                array, data=data, shape=shape, strides=strides, itemsize=size, meminfo=None
            )
            return array._getvalue()

        return read(result)

    return intrinsic(lambda _, words: (result(words), generate))


def _entry(words: Any) -> None:
    """The pattern of each kernel's C function, which gets its own values for the two names."""
    kernel(*arguments(words))  # type: ignore[name-defined]  # noqa: F821


@intrinsic
def _call(_: Any, address: Any, words: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [_WORD.as_pointer()])
        function = builder.inttoptr(args[0], kind.as_pointer())
        builder.call(function, [builder.inttoptr(args[1], _WORD.as_pointer())])

    return types.void(types.int64, types.int64), generate


@Kernel
def _run_table(table: Pointers) -> None:
    run(table)
