"""What Numba is taught: the functions of `words.py`, and arrays whose indexes are never negative.

The vectors are LLVM's own, which it maps to whatever the processor has.
"""

import operator
from collections.abc import Callable, Sequence
from functools import partial, wraps
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from gputrace_kernels import words

_WORD = ir.IntType(64)
_BYTE = ir.IntType(8)
_VECTOR = ir.VectorType(_BYTE, words.VECTOR)
_FLAGS = ir.IntType(words.VECTOR)


class KernelArray(types.Array):  # type: ignore[misc]
    """Counting a negative index from the end would cost hot loops up to a third of their time."""

    def copy(self, **changes: Any) -> "KernelArray":
        plain = super().copy(**changes)
        return KernelArray(plain.dtype, plain.ndim, plain.layout, not plain.mutable)

    def unify(self, context: Any, other: Any) -> "KernelArray | None":
        plain = super().unify(context, other)
        return plain and self.copy(layout=plain.layout, readonly=not plain.mutable)


register_model(KernelArray)(models.ArrayModel)


class _Call:
    """The arguments of a call, as LLVM's values."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Sequence[Any]) -> None:
        self.builder = builder
        self._context = context
        self._types = signature.args
        self._values = values

    def integer(self, number: int) -> Any:
        return self._as_integer(self._values[number], self._types[number])

    def item(self) -> Any:
        """Where `array[index]` lies, for the first two arguments."""
        if isinstance(self._types[1], types.Integer):
            return self._address(0, [self.integer(1)])
        indexes = cgutils.unpack_tuple(self.builder, self._values[1])
        return self._address(0, list(map(self._as_integer, indexes, self._types[1])))

    def bytes_at(self, number: int, kind: Any, size: int) -> Any:
        """Where `size` bytes lie, for the array with this number and the position after it."""
        position = self.integer(number + 1)
        if self._context.enable_boundscheck:
            self._address(number, [self.builder.add(position, _WORD(size - 1))])
        return self.builder.bitcast(self._address(number, [position]), kind.as_pointer())

    def vector(self, number: int) -> Any:
        return self.builder.load(self.bytes_at(number, _VECTOR, words.VECTOR), align=1)

    def as_item(self, number: int) -> Any:
        value, kind = self._values[number], self._types[number]
        return self._context.cast(self.builder, value, kind, self._types[0].dtype)

    def _as_integer(self, value: Any, kind: Any) -> Any:
        return self._context.cast(self.builder, value, kind, types.int64)

    def _address(self, number: int, indexes: list[Any]) -> Any:
        kind = self._types[number]
        model = self._context.data_model_manager[kind]
        field = partial(model.get, self.builder, self._values[number])
        shape = cgutils.unpack_tuple(self.builder, field("shape"))
        strides = cgutils.unpack_tuple(self.builder, field("strides"))
        indexes += [_WORD(0)] * (kind.ndim - len(indexes))
        return cgutils.get_item_pointer2(
            self._context,
            self.builder,
            field("data"),
            shape,
            strides,
            kind.layout,
            indexes,
            boundscheck=self._context.enable_boundscheck,
        )


def _get_item(context: Any, builder: Any, signature: Any, values: Sequence[Any]) -> Any:
    if isinstance(signature.return_type, types.Array):  # A row, which Numba makes as ever.
        plain = signature.replace(args=(types.Array.copy(signature.args[0]), signature.args[1]))
        return context.get_function(operator.getitem, plain)(builder, values)
    return builder.load(_Call(context, builder, signature, values).item())


def _set_item(context: Any, builder: Any, signature: Any, values: Sequence[Any]) -> Any:
    call = _Call(context, builder, signature, values)
    builder.store(call.as_item(2), call.item())
    return context.get_dummy_value()


for _index in (types.Integer, types.BaseTuple):
    lower_builtin(operator.getitem, KernelArray, _index)(_get_item)
    lower_builtin(operator.setitem, KernelArray, _index, types.Any)(_set_item)


def _instruction(function: Callable[..., Any]) -> Callable[[Callable[[_Call], Any]], None]:
    result = types.none if function.__annotations__["return"] is None else types.int64

    def register(emit: Callable[[_Call], Any]) -> None:
        @wraps(function)
        def typer(*_: Any) -> Any:
            return result

        def lower(context: Any, builder: Any, signature: Any, values: Sequence[Any]) -> Any:
            return emit(_Call(context, builder, signature, values)) or context.get_dummy_value()

        type_callable(function)(lambda _: typer)
        lower_builtin(function, types.VarArg(types.Any))(lower)

    return register


@_instruction(words.load_word)
def _load_word(call: _Call) -> Any:
    return call.builder.load(call.bytes_at(0, _WORD, 8), align=1)


@_instruction(words.load_big_endian)
def _load_big_endian(call: _Call) -> Any:
    return call.builder.bswap(call.builder.load(call.bytes_at(0, _WORD, 8), align=1))


@_instruction(words.store_word)
def _store_word(call: _Call) -> None:
    call.builder.store(call.integer(2), call.bytes_at(0, _WORD, 8), align=1)


@_instruction(words.copy_vector)
def _copy_vector(call: _Call) -> None:
    call.builder.store(call.vector(2), call.bytes_at(0, _VECTOR, words.VECTOR), align=1)


@_instruction(words.flag_equal)
def _flag_equal(call: _Call) -> Any:
    return _compared(call, "==")


@_instruction(words.flag_below)
def _flag_below(call: _Call) -> Any:
    return _compared(call, "<")


@_instruction(words.flag_different)
def _flag_different(call: _Call) -> Any:
    return _flags(call.builder, "!=", call.vector(0), call.vector(2))


@_instruction(words.wrapped_product)
def _wrapped_product(call: _Call) -> Any:
    return call.builder.mul(call.integer(0), call.integer(1))


@_instruction(words.wrapped_difference)
def _wrapped_difference(call: _Call) -> Any:
    return call.builder.sub(call.integer(0), call.integer(1))


@_instruction(words.lowest_bit)
def _lowest_bit(call: _Call) -> Any:
    return call.builder.cttz(call.integer(0), cgutils.false_bit)


def _compared(call: _Call, relation: str) -> Any:
    builder = call.builder
    first = builder.insert_element(_VECTOR(None), builder.trunc(call.integer(2), _BYTE), _WORD(0))
    repeated = builder.shuffle_vector(
        first, first, ir.VectorType(ir.IntType(32), words.VECTOR)(None)
    )
    return _flags(builder, relation, call.vector(0), repeated)


def _flags(builder: Any, relation: str, first: Any, second: Any) -> Any:
    flags = builder.icmp_signed(relation, first, second)
    return builder.zext(builder.bitcast(flags, _FLAGS), _WORD)
