"""A vector of `LANES` floats for Numba, so that kernels need not hope for auto-vectorisation.

LLVM maps the vector to whatever registers the CPU has. Vectors support + − * / with one another
and with numbers. Nothing here checks bounds: rows are padded to a multiple of `LANES`.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

#: The CPU that Numba compiles for: its target triple, name and features.
TARGET: tuple[str, str, str] = cpu_target.target_context.codegen().magic_tuple()
NARROWEST = 16
#: Two registers' worth where they are wide, which keeps the multipliers busy.
LANES = 32 if "+avx512f" in TARGET[2] else NARROWEST

# No fast-math: NaN must survive, so that a diverged trial is noticed.
OPTIONS = {"error_model": "numpy"}
inlined = njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True, **OPTIONS)

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTS = ir.VectorType(ir.IntType(32), LANES)
_BITS = ir.IntType(LANES)
_LOG2_E = 1.4426950408889634


def padded(size: int, lanes: int = LANES) -> int:
    """`size`, rounded up to whole vectors."""
    return -(-size // lanes) * lanes


def zeros(rows: int, columns: int) -> np.ndarray:
    """A matrix that starts on a cache line. Pages that are never touched cost no memory."""
    block = np.zeros(rows * columns + 16, np.float32)
    start = -block.ctypes.data % 64 // 4
    return block[start : start + rows * columns].reshape(rows, columns)


class _VectorType(types.Type):
    pass


_vector = _VectorType("Vector")
register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _repeat(builder: Any, scalar: Any) -> Any:
    blank = ir.VectorType(scalar.type, LANES)(None)
    first = builder.insert_element(blank, scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, blank, _INTS(None))


def _widen(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if kind == _vector:
        return value
    return _repeat(builder, context.cast(builder, value, kind, types.float32))


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, args[0])
    return cgutils.get_item_pointer(context, builder, signature.args[0], array, args[1:3])


def _call(builder: Any, name: str, result: Any, *args: Any, **flags: Any) -> Any:
    kind = ir.FunctionType(result, [each.type for each in args])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32")
    return builder.call(function, args, **flags)


def _lanewise(result: Any, emit: Callable[..., Any], *kinds: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = zip(signature.args, args, strict=True)
        return emit(builder, *(_widen(context, builder, *pair) for pair in pairs))

    return result(*kinds), generate


@intrinsic
def load(_: Any, array: Any, row: Any, column: Any) -> Any:
    """array[row, column : column + LANES]"""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature, args)
        return builder.load(builder.bitcast(address, _FLOATS.as_pointer()), align=4)

    return _vector(array, types.intp, types.intp), generate


@intrinsic
def store(_: Any, array: Any, row: Any, column: Any, value: Any) -> Any:
    """array[row, column : column + LANES] = value"""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, args), _FLOATS.as_pointer())
        builder.store(_widen(context, builder, value, args[3]), address, align=4)

    return types.void(array, types.intp, types.intp, value), generate


@intrinsic
def add_to(_: Any, array: Any, row: Any, column: Any, value: Any) -> Any:
    """array[row, column : column + LANES] += value"""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, args), _FLOATS.as_pointer())
        result = builder.fadd(builder.load(address, align=4), args[3], flags=["contract"])
        builder.store(result, address, align=4)

    return types.void(array, types.intp, types.intp, _vector), generate


@intrinsic
def spread(_: Any, array: Any, row: Any, column: Any) -> Any:
    """array[row, column] in every lane."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _repeat(builder, builder.load(_address(context, builder, signature, args)))

    return _vector(array, types.intp, types.intp), generate


@intrinsic
def splat(_: Any, number: Any) -> Any:
    """`number` in every lane."""
    return _lanewise(_vector, lambda builder, value: value, number)


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes."""

    def emit(builder: Any, value: Any) -> Any:
        zero = ir.FloatType()(-0.0)
        return _call(builder, "vector.reduce.fadd", zero.type, zero, value, fastmath=["reassoc"])

    return _lanewise(types.float32, emit, vector)


@intrinsic
def highest(_: Any, vector: Any) -> Any:
    """The largest lane. A lane that is NaN is passed over."""

    def emit(builder: Any, value: Any) -> Any:
        return _call(builder, "vector.reduce.fmax", ir.FloatType(), value)

    return _lanewise(types.float32, emit, vector)


@intrinsic
def sqrt(_: Any, vector: Any) -> Any:
    """The square root of each lane."""
    return _lanewise(_vector, lambda builder, value: _call(builder, "sqrt", _FLOATS, value), vector)


@intrinsic
def if_above(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """In each lane: `then` if `left` > `right`, else `otherwise`."""

    def emit(builder: Any, a: Any, b: Any, yes: Any, no: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", a, b), yes, no)

    return _lanewise(_vector, emit, left, right, then, otherwise)


@intrinsic
def _as_exponent(_: Any, vector: Any) -> Any:
    def emit(builder: Any, value: Any) -> Any:
        return builder.bitcast(builder.shl(builder.bitcast(value, _INTS), _INTS(23)), _FLOATS)

    return _lanewise(_vector, emit, vector)


@intrinsic
def if_set(_: Any, bits: Any, word: Any, then: Any) -> Any:
    """In each lane: `then` if its bit is set, else 0. The bits start at the 16-bit `bits[word]`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array = context.make_array(signature.args[0])(context, builder, args[0])
        address = builder.bitcast(builder.gep(array.data, [args[1]]), _BITS.as_pointer())
        flags = builder.bitcast(builder.load(address, align=2), ir.VectorType(ir.IntType(1), LANES))
        return builder.select(flags, _widen(context, builder, then, args[2]), _FLOATS(None))

    return _vector(bits, types.intp, then), generate


def _define(instruction: str, *operators: Any) -> None:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        return getattr(builder, instruction)(a, b, flags=["contract"])

    def infer(_: Any) -> Any:
        return lambda left, right: _vector if _vector in (left, right) else None

    generate = _lanewise(_vector, emit)[1]
    for each in operators:
        type_callable(each)(infer)
        for pair in ((_vector, _vector), (_vector, types.Number), (types.Number, _vector)):
            lower_builtin(each, *pair)(generate)


_define("fadd", operator.add, operator.iadd)
_define("fsub", operator.sub, operator.isub)
_define("fmul", operator.mul, operator.imul)
_define("fdiv", operator.truediv)


@inlined
def exp(x: Any) -> Any:
    """eˣ for x ≤ 0, to float32 precision."""
    return if_above(-87.0, x, 0.0, bounded_exp(x))


@inlined
def bounded_exp(x: Any) -> Any:
    """e to the power max(x, −87), for x ≤ 0: 2ⁿ times a polynomial that is fitted to 2ʳ."""
    bounded = if_above(-87.0, x, -87.0, x)
    rounder = 1.5 * 2.0**23 + 127  # adding it leaves n + 127 in the lowest bits
    shifted = bounded * _LOG2_E + rounder
    r = bounded * _LOG2_E - (shifted - rounder)
    series = 0.0555073375 + r * (0.00967151286 + r * 0.00132647271)
    return (1 + r * (0.693146978 + r * (0.240222421 + r * series))) * _as_exponent(shifted)
