"""Sixteen single-precision numbers that kernels treat as one, since numba vectorises neither gathers nor tree walks.

Arithmetic and comparisons work lane by lane, and a plain number stands for sixteen copies of itself. LLVM maps the
type onto whatever vector registers the processor has; the results are the same on all of them.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import lower_builtin, models, register_model, type_callable

from cuescope.scene.kernels import inlined
from cuescope.scene.mesh import Singles

WIDTH = 16
Lanes = Any
Mask = Any
Vector = tuple[Lanes, Lanes, Lanes]

_FLOAT, _INT, _LONG = ir.FloatType(), ir.IntType(32), ir.IntType(64)
_FLOATS, _INTS = ir.VectorType(_FLOAT, WIDTH), ir.VectorType(_INT, WIDTH)


class _LanesType(types.Type):
    pass


class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _LanesType) -> None:
        held_as = _FLOATS if kind == _LANES else ir.VectorType(ir.IntType(1), WIDTH)
        super().__init__(manager, kind, held_as)  # type: ignore[no-untyped-call]


register_model(_LanesType)(_LanesModel)
_LANES, _MASK = _LanesType("lanes"), _LanesType("lane_mask")


def _splat(builder: Any, value: Any) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, WIDTH), ir.Undefined)
    return builder.shuffle_vector(builder.insert_element(empty, value, _INT(0)), empty, _INTS(None))


def _define(function: Any, emit: Callable[..., Any], result: Any, parameters: tuple[Any, ...]) -> None:
    """Teaches numba that calling `function` means the instructions that `emit` writes."""
    is_operator = function.__module__ == "_operator"

    def typer(*given: Any) -> Any:
        return result if not is_operator or parameters[0] in given else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = []
        for wanted, given, value in zip(parameters, signature.args, values, strict=True):
            if wanted is types.Array:
                value = builder.bitcast(context.make_array(given)(context, builder, value).data, _FLOAT.as_pointer())
            elif wanted == _LANES and given != _LANES:
                value = _splat(builder, context.cast(builder, value, given, types.float32))
            elif wanted == types.int64:
                value = context.cast(builder, value, given, wanted)
            operands.append(value)
        emitted = emit(builder, *operands)
        return context.get_dummy_value() if result == types.none else emitted

    arities = (lambda a: typer(a), lambda a, b: typer(a, b), lambda a, b, c: typer(a, b, c))
    type_callable(function)(lambda _: arities[len(parameters) - 1])
    pairs = [(_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType)]
    for kinds in pairs if is_operator else [(types.Any,) * len(parameters)]:
        lower_builtin(function, *kinds)(lower)


def _instruction(result: Any, *parameters: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Kernels call the decorated function without its first argument."""

    def decorate(emit: Callable[..., Any]) -> Callable[..., Any]:
        _define(emit, emit, result, parameters)
        return emit

    return decorate


def _llvm(builder: Any, name: str, result: Any, *operands: Any) -> Any:
    kind = ir.FunctionType(result, [operand.type for operand in operands])
    return builder.call(get_or_insert_function(builder.module, kind, name), operands)


def _folded(builder: Any, values: Any, join: Callable[[Any, Any], Any]) -> Any:
    for step in (8, 4, 2, 1):
        values = join(values, builder.shuffle_vector(values, values, _INTS([lane ^ step for lane in range(WIDTH)])))
    return builder.extract_element(values, _INT(0))


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(symbol, a, b)


for _name, _method in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(getattr(operator, _name), getattr(ir.IRBuilder, _method), _LANES, (_LANES, _LANES))
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">="}.items():
    _define(getattr(operator, _name), _comparison(_symbol), _MASK, (_LANES, _LANES))
_define(operator.and_, ir.IRBuilder.and_, _MASK, (_MASK, _MASK))


@_instruction(_LANES, _LANES)
def spread(builder: Any, number: Any) -> Any:
    return number


@_instruction(_LANES, types.int64)
def counting_from(builder: Any, first: Any) -> Any:
    return builder.fadd(_splat(builder, builder.sitofp(first, _FLOAT)), _FLOATS([float(k) for k in range(WIDTH)]))


@_instruction(_LANES, types.int64)
def bit_pattern(builder: Any, number: Any) -> Any:
    """Lanes that `where` and `store` can carry into an int32 array."""
    return builder.bitcast(_splat(builder, builder.trunc(number, _INT)), _FLOATS)


@_instruction(_LANES, types.Array, types.int64)
def load(builder: Any, array: Any, start: Any) -> Any:
    """Consecutive items of a contiguous float32 array, counted as if it were flat."""
    return builder.load(builder.bitcast(builder.gep(array, [start]), _FLOATS.as_pointer()), align=4)


@_instruction(types.none, types.Array, types.int64, _LANES)
def store(builder: Any, array: Any, start: Any, values: Any) -> None:
    builder.store(values, builder.bitcast(builder.gep(array, [start]), _FLOATS.as_pointer()), align=4)


@_instruction(_LANES, types.Array, _LANES)
def gather(builder: Any, array: Any, indices: Any) -> Any:
    whole, values = builder.fptosi(indices, _INTS), _FLOATS(ir.Undefined)
    for index in map(_INT, range(WIDTH)):
        item = builder.load(builder.gep(array, [builder.extract_element(whole, index)]))
        values = builder.insert_element(values, item, index)
    return values


@_instruction(_LANES, _MASK, _LANES, _LANES)
def where(builder: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    return builder.select(mask, chosen, otherwise)


@_instruction(_LANES, _LANES, _LANES)
def lesser(builder: Any, a: Any, b: Any) -> Any:
    """Gives `b` where either is NaN, as does `greater`."""
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


@_instruction(_LANES, _LANES, _LANES)
def greater(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@_instruction(_LANES, _LANES)
def truncated(builder: Any, values: Any) -> Any:
    return builder.sitofp(builder.fptosi(values, _INTS), _FLOATS)


@_instruction(types.float32, _LANES)
def least(builder: Any, values: Any) -> Any:
    return _folded(builder, values, lambda a, b: lesser(builder, a, b))


@_instruction(types.float32, _LANES)
def total(builder: Any, values: Any) -> Any:
    return _folded(builder, values, builder.fadd)


@_instruction(types.float32, _LANES, types.int64)
def lane_of(builder: Any, values: Any, lane: Any) -> Any:
    return builder.extract_element(values, lane)


@_instruction(_MASK, types.int64)
def only(builder: Any, lane: Any) -> Any:
    return builder.icmp_signed("==", _INTS(list(range(WIDTH))), _splat(builder, builder.trunc(lane, _INT)))


@_instruction(types.int64, _MASK)
def bits(builder: Any, mask: Any) -> Any:
    """An integer with one bit set for each true lane."""
    return builder.zext(builder.bitcast(mask, ir.IntType(WIDTH)), _LONG)


@_instruction(types.int64, types.int64)
def lowest(builder: Any, set_bits: Any) -> Any:
    """The first lane among `bits`."""
    return _llvm(builder, "llvm.cttz.i64", _LONG, set_bits, ir.IntType(1)(0))


@inlined
def load_vector(array: Singles, row: int) -> Vector:
    """Three consecutive rows of an array whose last axis holds the lanes."""
    return load(array, row * WIDTH), load(array, (row + 1) * WIDTH), load(array, (row + 2) * WIDTH)


@inlined
def minus(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inlined
def times(a: Vector, factor: Lanes) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@inlined
def dot(a: Vector, b: Vector) -> Lanes:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]
