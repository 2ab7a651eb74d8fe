"""A number for each of some shuffles or sources, which kernels hold in vector registers.

An array of such numbers is contiguous, and is read as rows of that many. numba would vectorise a
loop over such a row, but keep every running total in memory. In the arithmetic below, the second
operand may be a plain number.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import (
    intrinsic,
    lower_builtin,
    models,
    register_jitable,
    register_model,
    type_callable,
)
from numpy.typing import NDArray

LANES, FEW_LANES, STRIP = 64, 16, 8
_CACHE_LINE = 64  # bytes


@register_jitable(_nrt=True)
def aligned(rows: int, columns: int, dtype: Any) -> NDArray[Any]:
    """`np.empty` that starts on a cache line. A vector that straddles two is slow to move."""
    spare = np.empty(rows * columns + _CACHE_LINE, dtype)
    skipped = -np.int64(spare.ctypes.data) % _CACHE_LINE // spare.itemsize
    return spare[skipped : skipped + rows * columns].reshape(rows, columns)


class Lanes(types.Type):
    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Lanes({dtype}, {width})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        number = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(number, lanes.width))


def _address(context: Any, builder: Any, array: Any, lanes: Lanes, values: Any) -> Any:
    data = context.make_array(array)(context, builder, values[0]).data
    rows = builder.bitcast(data, context.get_value_type(lanes).as_pointer())
    return builder.gep(rows, [values[1]])


def _loader(width: int) -> Any:
    @intrinsic
    def load(_: Any, array: Any, row: Any) -> Any:
        """`array[row]`"""
        lanes = Lanes(array.dtype, width)

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.load(_address(context, builder, array, lanes, values), align=1)

        return lanes(array, types.intp), generate

    return load


load, load_few, load_strip = map(_loader, (LANES, FEW_LANES, STRIP))


@intrinsic
def store(_: Any, array: Any, row: Any, lanes: Any) -> Any:
    """`array[row] = lanes`"""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, array, lanes, values), align=1)
        return context.get_dummy_value()

    return types.none(array, types.intp, Lanes(array.dtype, lanes.width)), generate


def _filled(builder: Any, vector: Any, number: Any) -> Any:
    first = builder.insert_element(vector(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), vector.count)(None))


@intrinsic
def repeated(_: Any, array: Any, place: Any) -> Any:
    """`array.flat[place]`, in each of FEW_LANES."""
    lanes = Lanes(array.dtype, FEW_LANES)

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        number = builder.load(builder.gep(data, [values[1]]))
        return _filled(builder, context.get_value_type(lanes), number)

    return lanes(array, types.intp), generate


def _operator(*symbols: Any) -> Callable[[Any], Any]:
    """Define symbols, or else the decorated function itself, lane by lane."""

    def register(emit: Any) -> Any:
        def typed(_: Any) -> Any:
            return lambda left, right: left if isinstance(left, Lanes) else None

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            (left, right), (a, b) = signature.args, values
            if not isinstance(right, Lanes):
                b = _filled(builder, a.type, context.cast(builder, b, right, left.dtype))
            return emit(builder, a, b)

        for symbol in symbols or [emit]:
            type_callable(symbol)(typed)
            lower_builtin(symbol, Lanes, types.Any)(generate)
        return emit

    return register


def _is_real(lanes: Any) -> bool:
    return isinstance(lanes.type.element, ir.DoubleType)


def _compared(builder: Any, symbol: str, a: Any, b: Any) -> Any:
    return (builder.fcmp_ordered if _is_real(a) else builder.icmp_signed)(symbol, a, b)


def _of_llvm(builder: Any, name: str, a: Any) -> Any:
    signature, name = ir.FunctionType(a.type, [a.type]), f"llvm.{name}.v{a.type.count}f64"
    return builder.call(get_or_insert_function(builder.module, signature, name), [a])


@_operator(operator.add, operator.iadd)
def _add(builder: Any, a: Any, b: Any) -> Any:
    return builder.fadd(a, b, flags=["contract"]) if _is_real(a) else builder.add(a, b)


@_operator(operator.sub, operator.isub)
def _subtract(builder: Any, a: Any, b: Any) -> Any:
    return builder.fsub(a, b, flags=["contract"]) if _is_real(a) else builder.sub(a, b)


@_operator(operator.mul)
def _multiply(builder: Any, a: Any, b: Any) -> Any:
    return builder.fmul(a, b, flags=["contract"]) if _is_real(a) else builder.mul(a, b)


@_operator(operator.truediv)
def _divide(builder: Any, a: Any, b: Any) -> Any:
    return builder.fdiv(a, b)


def _comparison(symbol: str) -> Any:
    """Its result is 1 or 0."""

    def emit(builder: Any, a: Any, b: Any) -> Any:
        converted = builder.uitofp if _is_real(a) else builder.zext
        return converted(_compared(builder, symbol, a, b), a.type)

    return emit


_operator(operator.le)(_comparison("<="))
_operator(operator.eq)(_comparison("=="))
_operator(operator.ne)(_comparison("!="))
_operator(operator.gt)(_comparison(">"))


@intrinsic
def where(_: Any, condition: Any, first: Any, second: Any) -> Any:
    """`np.where`"""

    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        holds = _compared(builder, "!=", values[0], values[0].type(None))
        return builder.select(holds, *values[1:])

    return first(condition, first, second), generate


@type_callable(np.sqrt)
def _typed_root(_: Any) -> Any:
    return lambda lanes: lanes if isinstance(lanes, Lanes) else None


@lower_builtin(np.sqrt, Lanes)
def _root(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
    return _of_llvm(builder, "sqrt", *values)


@_operator()
def larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(_compared(builder, ">", a, b), a, b)


@_operator()
def smaller(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(_compared(builder, "<", a, b), a, b)


@_operator()
def times_two_to(builder: Any, a: Any, b: Any) -> Any:
    """`a * 2 ** k`, where the last bits of the real number `b` are the integer k."""
    bits = ir.VectorType(ir.IntType(64), a.type.count)
    exponent = builder.shl(builder.bitcast(b, bits), bits([52] * a.type.count))
    return builder.bitcast(builder.add(builder.bitcast(a, bits), exponent), a.type)


@_operator()
def distance(builder: Any, a: Any, b: Any) -> Any:
    if not _is_real(a):
        gap = builder.sub(a, b)
        return builder.select(builder.icmp_signed("<", gap, a.type(None)), builder.neg(gap), gap)
    return _of_llvm(builder, "fabs", builder.fsub(a, b))
