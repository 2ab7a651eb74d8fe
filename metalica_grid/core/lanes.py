"""A number for each of some shuffles or subjects, which kernels hold in vector registers.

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
from numba.extending import intrinsic, models, overload, register_jitable, register_model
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


@intrinsic
def summed(_: Any, lanes: Any) -> Any:
    """Add up the real numbers in all lanes, half to half."""

    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        (vector,), width = values, lanes.width
        while width := width // 2:
            places = ir.VectorType(ir.IntType(32), width)
            halves = (places([*range(start, start + width)]) for start in (0, width))
            vector = builder.fadd(*(builder.shuffle_vector(vector, vector, k) for k in halves))
        return builder.extract_element(vector, ir.IntType(32)(0))

    return lanes.dtype(lanes), generate


def _lane_by_lane(emit: Callable[[Any, Any, Any], Any]) -> Any:
    @intrinsic
    def operation(_: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            a, b = values
            if not isinstance(right, Lanes):
                first = builder.insert_element(a, b, ir.IntType(32)(0))
                b = builder.shuffle_vector(
                    first, a, ir.VectorType(ir.IntType(32), left.width)(None)
                )
            return emit(builder, a, b)

        return left(left, left if isinstance(right, Lanes) else left.dtype), generate

    return operation


def _is_real(lanes: Any) -> bool:
    return isinstance(lanes.type.element, ir.DoubleType)


def _operator(*symbols: Any) -> Callable[[Any], None]:
    def register(emit: Any) -> None:
        operation = _lane_by_lane(emit)

        def choose(a, b):  # type: ignore[no-untyped-def]
            return (lambda a, b: operation(a, b)) if isinstance(a, Lanes) else None

        for symbol in symbols:
            overload(symbol)(choose)

    return register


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


@_operator(operator.le)
def _at_most(builder: Any, a: Any, b: Any) -> Any:
    """1 or 0, for integers."""
    return builder.zext(builder.icmp_signed("<=", a, b), a.type)


@_operator(operator.eq)
def _equal(builder: Any, a: Any, b: Any) -> Any:
    """1 or 0, for integers."""
    return builder.zext(builder.icmp_signed("==", a, b), a.type)


@intrinsic
def where(_: Any, condition: Any, first: Any, second: Any) -> Any:
    """`np.where`, for integers."""

    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        holds = builder.icmp_signed("!=", values[0], values[0].type(None))
        return builder.select(holds, *values[1:])

    return first(condition, first, second), generate


@_lane_by_lane
def larger(builder: Any, a: Any, b: Any) -> Any:
    """For integers."""
    return builder.select(builder.icmp_signed(">", a, b), a, b)


@_lane_by_lane
def smaller(builder: Any, a: Any, b: Any) -> Any:
    compare = builder.fcmp_ordered if _is_real(a) else builder.icmp_signed
    return builder.select(compare("<", a, b), a, b)


@_lane_by_lane
def times_two_to(builder: Any, a: Any, b: Any) -> Any:
    """`a * 2 ** k`, where the last bits of the real number `b` are the integer k."""
    bits = ir.VectorType(ir.IntType(64), a.type.count)
    exponent = builder.shl(builder.bitcast(b, bits), bits([52] * a.type.count))
    return builder.bitcast(builder.add(builder.bitcast(a, bits), exponent), a.type)


@_lane_by_lane
def distance(builder: Any, a: Any, b: Any) -> Any:
    if not _is_real(a):
        gap = builder.sub(a, b)
        return builder.select(builder.icmp_signed("<", gap, a.type(None)), builder.neg(gap), gap)
    signature = ir.FunctionType(a.type, [a.type])
    absolute = get_or_insert_function(builder.module, signature, f"llvm.fabs.v{a.type.count}f64")
    return builder.call(absolute, [builder.fsub(a, b)])
