"""SIMD vectors for kernels: several numbers of one type (lanes), held in registers.

LLVM fits them to the processor at hand. They take Python's arithmetic and bitwise operators, with
each other or with a number. A comparison gives a uint64 with a bit for each lane, the first lowest.
Positions count from an array's first item, whatever its shape, and nothing checks them.
"""

import operator
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, codegen, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from textnn.compiled.aligned import LINE_BYTES

_FEATURES = vars(numba.config)["CPU_FEATURES"]
_HAS_AVX512 = "+avx512f" in (codegen.get_host_cpu_features() if _FEATURES is None else _FEATURES)
FLOAT_LANES = 16 if _HAS_AVX512 else 8  # so that twelve sums of this width stay in registers
AHEAD = 192  # items to prefetch ahead: a tight loop does about this many during one memory access


class _Lanes(types.Type):
    def __init__(self, item: Any, count: int) -> None:
        self.item, self.count = item, count
        super().__init__(f"lanes({item}, {count})")


@register_model(_Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        item = manager.lookup(kind.item).get_value_type()
        super().__init__(manager, kind, ir.VectorType(item, kind.count))


class _Writer:
    """Writes the instructions of one operation."""

    def __init__(self, context: Any, builder: Any, signature: Any) -> None:
        self.context, self.builder, self.kinds = context, builder, signature.args
        self.result = context.get_value_type(signature.return_type)

    def call(self, name: str, result: Any, *arguments: Any) -> Any:
        kind = ir.FunctionType(result, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(self.builder.module, kind, f"llvm.{name}")
        return self.builder.call(function, arguments)

    def spread(self, value: Any, count: int) -> Any:
        empty = ir.VectorType(value.type, count)(None)
        one = self.builder.insert_element(empty, value, cgutils.int32_t(0))
        return self.builder.shuffle_vector(one, empty, ir.VectorType(cgutils.int32_t, count)(None))

    def alike(self, *values: Any) -> list[Any]:
        """Return the arguments as vectors of one type, broadcasting any scalar."""
        lanes = _lanes_among(*self.kinds)
        return [
            value
            if kind == lanes
            else self.spread(self.context.cast(self.builder, value, kind, lanes.item), lanes.count)
            for value, kind in zip(values, self.kinds, strict=True)
        ]

    def compare(self, sign: str, left: Any, right: Any) -> Any:
        item = _lanes_among(*self.kinds).item
        if isinstance(item, types.Float):
            return self.builder.fcmp_ordered(sign, left, right)
        return (self.builder.icmp_signed if item.signed else self.builder.icmp_unsigned)(
            sign, left, right
        )

    def address(self, array: Any, position: Any, vector: Any) -> Any:
        data = self.context.make_array(self.kinds[0])(self.context, self.builder, array).data
        position = self.context.cast(self.builder, position, self.kinds[1], types.intp)
        return self.builder.bitcast(self.builder.gep(data, [position]), vector.as_pointer())

    def first(self, count: Any, lanes: int) -> Any:
        """Mark the lanes before `count`."""
        count = self.spread(self.builder.trunc(count, cgutils.int32_t), lanes)
        return self.builder.icmp_signed("<", count.type(list(range(lanes))), count)


def _lanes_among(*kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, _Lanes)), None)


def _name(vector: Any) -> str:
    return f"v{vector.count}{vector.element.intrinsic_name}"


def _operation(result: Callable[..., Any]) -> Callable[[Callable[..., Any]], Any]:
    """Declare a numba intrinsic. `result` gives its return type from its arguments' types."""

    def declare(write: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            values = cgutils.unpack_tuple(builder, arguments[0])
            unpacked = signature.return_type(*signature.args[0])
            return write(_Writer(context, builder, unpacked), *values)

        def typed(_typing_context: Any, *kinds: Any) -> Any:
            return result(*kinds)(types.StarArgTuple(kinds)), generate

        typed.__name__, typed.__doc__ = write.__name__, write.__doc__
        return intrinsic(prefer_literal=True)(typed)

    return declare


def _loaded(array: Any, _position: Any, size: Any, *_: Any) -> _Lanes:
    return _Lanes(array.dtype, size.count if isinstance(size, _Lanes) else size.literal_value)


@_operation(lambda value, count: _Lanes(types.unliteral(value), count.literal_value))
def spread(writer: _Writer, value: Any, _count: Any) -> Any:
    """Broadcast a number to a vector. The count of lanes must be a constant."""
    return writer.spread(value, writer.result.count)


@_operation(_loaded)
def load(writer: _Writer, array: Any, position: Any, _size: Any) -> Any:
    """Load a vector. Its size is a constant, or another vector whose size it takes."""
    return writer.builder.load(writer.address(array, position, writer.result), align=1)


@_operation(lambda *_: types.uint64)
def word(writer: _Writer, array: Any, position: Any) -> Any:
    """Load eight bytes as one number, the first lowest."""
    return writer.builder.load(writer.address(array, position, writer.result), align=1)


@_operation(_loaded)
def load_first(writer: _Writer, array: Any, position: Any, rest: Any, count: Any) -> Any:
    """Load up to `count` items over the first lanes of `rest`. Slow on some processors."""
    address, mask = writer.address(array, position, rest.type), writer.first(count, rest.type.count)
    name = f"masked.load.{_name(rest.type)}.p0"
    return writer.call(name, rest.type, address, cgutils.int32_t(1), mask, rest)


@_operation(lambda *_: types.void)
def prefetch(writer: _Writer, array: Any, position: Any, like: Any = None) -> None:
    """Start bringing an item into the cache, or as many as `like` has lanes."""
    first = writer.address(array, position, cgutils.int8_t)
    size = like.type.count * writer.kinds[0].dtype.bitwidth // 8 if like else 1
    # LLVM's codes for: a read, high locality, the data cache.
    hints = [cgutils.int32_t(hint) for hint in (0, 3, 1)]
    for offset in range(0, size, LINE_BYTES):
        line = writer.builder.gep(first, [cgutils.int32_t(offset)])
        writer.call("prefetch.p0", ir.VoidType(), line, *hints)


@_operation(lambda *_: types.void)
def store(writer: _Writer, array: Any, position: Any, lanes: Any) -> None:
    writer.builder.store(lanes, writer.address(array, position, lanes.type), align=1)


@_operation(lambda *_: types.void)
def store_first(writer: _Writer, array: Any, position: Any, lanes: Any, count: Any) -> None:
    """Store no more than `count` lanes. Slow on some processors."""
    address = writer.address(array, position, lanes.type)
    mask, name = writer.first(count, lanes.type.count), f"masked.store.{_name(lanes.type)}.p0"
    writer.call(name, ir.VoidType(), lanes, address, cgutils.int32_t(1), mask)


@_operation(lambda lanes, item: _Lanes(item.instance_type, lanes.count))
def converted(writer: _Writer, lanes: Any, _item: Any) -> Any:
    """Turn signed integers into floats, or unsigned ones into wider ones."""
    item = writer.kinds[0].item
    if isinstance(item, types.Float):
        return lanes
    return (writer.builder.sitofp if item.signed else writer.builder.zext)(lanes, writer.result)


@_operation(lambda lanes, item: _Lanes(item.instance_type, lanes.count))
def viewed(writer: _Writer, lanes: Any, _item: Any) -> Any:
    """Reinterpret the bits as another type of the same size."""
    return writer.builder.bitcast(lanes, writer.result)


@_operation(_lanes_among)
def multiply_add(writer: _Writer, *values: Any) -> Any:
    """Return a x b + c. Unlike with the operators, the compiler keeps such sums in their order."""
    return writer.call(f"fmuladd.{_name(writer.result)}", writer.result, *writer.alike(*values))


@_operation(_lanes_among)
def at_least(writer: _Writer, *values: Any) -> Any:
    """Raise the lanes that are below a floor. NaN stays."""
    lanes, floor = writer.alike(*values)
    return writer.builder.select(writer.compare("<", lanes, floor), floor, lanes)


@_operation(_lanes_among)
def only(writer: _Writer, lanes: Any, bits: Any) -> Any:
    """Keep the lanes whose bits are set, and zero the others."""
    bits = writer.builder.trunc(bits, ir.IntType(lanes.type.count))
    kept = writer.builder.bitcast(bits, ir.VectorType(cgutils.bool_t, lanes.type.count))
    return writer.builder.select(kept, lanes, lanes.type(None))


@_operation(_lanes_among)
def lower_case(writer: _Writer, lanes: Any) -> Any:
    """Lower the case of bytes that are ASCII letters."""
    builder, each = writer.builder, lambda byte: lanes.type([byte] * lanes.type.count)
    is_capital = builder.icmp_unsigned("<", builder.sub(lanes, each(ord("A"))), each(26))
    return builder.select(is_capital, builder.or_(lanes, each(32)), lanes)


def _fold(writer: _Writer, lanes: Any, combine: Callable[[Any, Any], Any]) -> Any:
    count = half = lanes.type.count
    while half := half // 2:
        swap = ir.VectorType(cgutils.int32_t, count)([lane ^ half for lane in range(count)])
        lanes = combine(lanes, writer.builder.shuffle_vector(lanes, lanes, swap))
    return writer.builder.extract_element(lanes, cgutils.int32_t(0))


@_operation(lambda lanes: lanes.item)
def total(writer: _Writer, lanes: Any) -> Any:
    """Sum a vector of floats. Its number of lanes must be a power of two."""
    return _fold(writer, lanes, writer.builder.fadd)


@_operation(lambda lanes: lanes.item)
def largest(writer: _Writer, lanes: Any) -> Any:
    """Return a vector's largest number. Its number of lanes must be a power of two."""
    return _fold(writer, lanes, lambda a, b: writer.builder.select(writer.compare("<", a, b), b, a))


@_operation(lambda _: types.int64)
def lowest_bit(writer: _Writer, bits: Any) -> Any:
    """Return the place of a uint64's lowest set bit, or 64."""
    return writer.builder.cttz(bits, cgutils.false_bit)


@_operation(lambda _: types.int64)
def bit_length(writer: _Writer, bits: Any) -> Any:
    return writer.builder.sub(bits.type(64), writer.builder.ctlz(bits, cgutils.false_bit))


@_operation(lambda _: types.uint64)
def first_bits(writer: _Writer, count: Any) -> Any:
    """Set the lowest `count` bits, or all of them past 63."""
    builder, number = writer.builder, writer.result
    some = builder.not_(builder.shl(number(-1), count))
    return builder.select(builder.icmp_signed("<", count, number(64)), some, number(-1))


@_operation(lambda _: types.int64)
def bit_count(writer: _Writer, bits: Any) -> Any:
    return writer.builder.ctpop(bits)


@_operation(types.unliteral)
def following(writer: _Writer, position: Any) -> Any:
    """Add one, behind empty inline assembly so that LLVM does not unroll a short loop."""
    kind = ir.FunctionType(position.type, [position.type])
    return writer.builder.asm(
        kind, "", "=r,0", [writer.builder.add(position, position.type(1))], False
    )


@_operation(lambda _, one, _other: types.unliteral(one))
def either(writer: _Writer, condition: Any, one: Any, other: Any) -> Any:
    """Return `one if condition else other` without a branch, for unpredictable conditions."""
    chosen = writer.builder.select(condition, one, other)
    chosen.set_metadata("unpredictable", writer.builder.module.add_metadata([]))
    return chosen


@_operation(lambda _: types.boolean)
def seldom(writer: _Writer, condition: Any) -> Any:
    """Return the condition, and have the compiler give its registers to the other branch."""
    return writer.call("expect.i1", condition.type, condition, cgutils.false_bit)


def _operator(function: Any, result: Callable[[Any], Any], write: Callable[..., Any]) -> None:
    @type_callable(function)
    def typed(_context: Any) -> Any:
        return lambda left, right: result(left) if isinstance(left, _Lanes) else None

    @lower_builtin(function, _Lanes, types.Any)
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        writer = _Writer(context, builder, signature)
        return write(writer, *writer.alike(*arguments))


def _arithmetic(function: Any, instruction: str) -> None:
    def write(writer: _Writer, left: Any, right: Any) -> Any:
        prefix = "f" if isinstance(writer.kinds[0].item, types.Float) else ""
        return getattr(writer.builder, prefix + instruction)(left, right)

    _operator(function, lambda lanes: lanes, write)


def _comparison(function: Any, sign: str) -> None:
    def write(writer: _Writer, left: Any, right: Any) -> Any:
        bits = writer.builder.bitcast(
            writer.compare(sign, left, right), ir.IntType(left.type.count)
        )
        return writer.builder.zext(bits, writer.result)

    _operator(function, lambda _: types.uint64, write)


_arithmetic(operator.add, "add")
_arithmetic(operator.sub, "sub")
_arithmetic(operator.mul, "mul")
_arithmetic(operator.xor, "xor")
_arithmetic(operator.lshift, "shl")
_comparison(operator.eq, "==")
_comparison(operator.le, "<=")
_comparison(operator.gt, ">")
