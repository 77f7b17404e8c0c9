"""Builds the function through which Python calls a kernel.

It takes the arguments as one tuple, and reads each array through the buffer protocol. Doing that
in Python took a sixth of the time of a run over many small processes.

Numba's native functions return a status, and take a pointer for the result, a pointer for an
exception, and then the arguments. An array is its two owners (unused here), its size, its item
size, its address, its shape and its strides.
"""

from collections.abc import Iterator
from typing import Any

from llvmlite import ir

from gputrace_kernels.signature import ArrayType, Signature

_WORTH_UNLOCKING_BYTES = 256 << 10
"""With smaller arrays, handing Python's lock to another thread takes longer than the kernel."""

_WORD = ir.IntType(64)
_INT = ir.IntType(32)
_POINTER = ir.PointerType()
_VOID = ir.VoidType()
_NOTHING = _POINTER(None)

_BUFFER_FIELDS = {
    "address": _POINTER,
    "owner": _POINTER,
    "bytes": _WORD,
    "item_size": _WORD,
    "is_read_only": _INT,
    "dimensions": _INT,
    "format": _POINTER,
    "shape": _POINTER,
    "strides": _POINTER,
    "suboffsets": _POINTER,
    "internal": _POINTER,
}
_BUFFER = ir.LiteralStructType(_BUFFER_FIELDS.values())
"""Python's `Py_buffer`."""

_CONTIGUOUS_WITH_FORMAT = 0x3C
_WRITABLE = 1
_FORMAT_LETTERS = {"uint8": "B", "int32": "=il", "int64": "=lq", "float64": "=d"}


def native_types(signature: Signature) -> list[str]:
    """Of the arguments that the entry gives to Numba's function."""
    types = ["ptr", "ptr"]
    for array in signature.parameters:
        if array:
            types += ["ptr", "ptr", "i64", "i64", "ptr", *["i64"] * (2 * array.dimensions)]
        else:
            types.append("i64")
    return types


def entry_module(signature: Signature, symbol: str, native_symbol: str) -> str:
    """LLVM's assembly for `symbol`, which calls `native_symbol`."""
    entry = _Entry(signature, symbol)
    entry.build(native_symbol)
    return str(entry.module)


class _Entry:
    def __init__(self, signature: Signature, symbol: str) -> None:
        self.module = ir.Module()
        self._signature = signature
        function = ir.Function(self.module, ir.FunctionType(_POINTER, [_POINTER]), symbol)
        function.attributes.add("noinline")
        function.attributes.add("optnone")  # It would add a tenth to a first run.
        (self._arguments,) = function.args
        self._code = ir.IRBuilder(function.append_basic_block())
        self._exit = function.append_basic_block()
        self._answer = self._variable(_POINTER)
        self._buffers = {
            place: self._variable(_BUFFER)
            for place, array in enumerate(signature.parameters)
            if array
        }
        self._results = self._variable(ir.ArrayType(_WORD, max(1, signature.results)))
        self._exception = self._variable(_POINTER)
        self._thread = self._variable(_POINTER)

    def build(self, native_symbol: str) -> None:
        code = self._code
        count = len(self._signature.parameters)
        given = self._call("PyTuple_Size", _WORD, self._arguments)
        self._require(self._equal(given, count), "TypeError", f"expected {count} arguments")
        values = list(self._native_arguments())
        status = self._call_unlocked(native_symbol, values)
        # Kernels raise nothing else, and that only under bounds checks.
        is_done = code.icmp_signed("<=", status, _INT(0))
        self._require(is_done, "IndexError", "a kernel went out of bounds")
        code.store(self._result(), self._answer)
        code.branch(self._exit)
        code.position_at_end(self._exit)
        for buffer in self._buffers.values():
            self._call("PyBuffer_Release", _VOID, buffer)
        code.ret(code.load(self._answer, typ=_POINTER))

    def _native_arguments(self) -> Iterator[Any]:
        yield self._results
        yield self._exception
        for place, array in enumerate(self._signature.parameters):
            argument = self._call("PyTuple_GetItem", _POINTER, self._arguments, _WORD(place))
            if array:
                yield from self._array(argument, place, array)
            else:
                yield self._integer(argument, place)

    def _integer(self, argument: Any, place: int) -> Any:
        complaint = f"argument {place} is no integer of 64 bits"
        number = self._call("PyNumber_Long", _POINTER, argument)
        self._require(self._code.not_(self._equal(number, None)), "TypeError", complaint)
        value = self._call("PyLong_AsLongLong", _WORD, number)
        self._call("Py_DecRef", _VOID, number)
        error = self._call("PyErr_Occurred", _POINTER)
        self._require(self._equal(error, None), "TypeError", complaint)
        return value

    def _array(self, argument: Any, place: int, array: ArrayType) -> Iterator[Any]:
        code = self._code
        complaint = f"argument {place} is no contiguous {array}"
        flags = _INT(_CONTIGUOUS_WITH_FORMAT | (_WRITABLE if array.written else 0))
        status = self._call("PyObject_GetBuffer", _INT, argument, self._buffers[place], flags)
        self._require(self._equal(status, 0), "TypeError", complaint)
        self._require(self._has_type(place, array), "TypeError", complaint)
        item_size = _WORD(array.dtype.itemsize)
        yield _NOTHING
        yield _NOTHING
        yield code.udiv(self._field(place, "bytes"), item_size)
        yield item_size
        yield self._field(place, "address")
        for name in ("shape", "strides"):
            yield from self._words(self._field(place, name), array.dimensions)

    def _has_type(self, place: int, array: ArrayType) -> Any:
        format = self._field(place, "format")
        letters = self._text(_FORMAT_LETTERS[array.dtype.name])
        fitting = self._call("strspn", _WORD, format, letters)
        fits = self._code.icmp_unsigned("==", fitting, self._call("strlen", _WORD, format))
        for name, value in (("item_size", array.dtype.itemsize), ("dimensions", array.dimensions)):
            fits = self._code.and_(fits, self._equal(self._field(place, name), value))
        return fits

    def _call_unlocked(self, native_symbol: str, values: list[Any]) -> Any:
        code = self._code
        size = _WORD(0)
        for place in self._buffers:
            size = code.add(size, self._field(place, "bytes"))
        is_large = code.icmp_signed(">=", size, _WORD(_WORTH_UNLOCKING_BYTES))
        with code.if_then(is_large):
            code.store(self._call("PyEval_SaveThread", _POINTER), self._thread)
        status = self._call(native_symbol, _INT, *values)
        with code.if_then(is_large):
            self._call("PyEval_RestoreThread", _VOID, code.load(self._thread, typ=_POINTER))
        return status

    def _result(self) -> Any:
        """None, an integer or a tuple, by the number of words."""
        words = self._words(self._results, self._signature.results)
        if self._signature.returns is bool:
            return self._call("PyBool_FromLong", _POINTER, *words)
        kind = ir.FunctionType(_POINTER, [_POINTER], var_arg=True)
        build = ir.Function(self.module, kind, "Py_BuildValue")
        return self._code.call(build, [self._text("L" * len(words)), *words])

    def _require(self, condition: Any, error: str, message: str) -> None:
        name = f"PyExc_{error}"
        kind = self.module.globals.get(name) or ir.GlobalVariable(self.module, _POINTER, name)
        with self._code.if_then(self._code.not_(condition), likely=False):
            error_type = self._code.load(kind, typ=_POINTER)
            self._call("PyErr_SetString", _VOID, error_type, self._text(message))
            self._code.branch(self._exit)

    def _call(self, name: str, returns: Any, *values: Any) -> Any:
        types = [_POINTER if value.type == _POINTER else value.type for value in values]
        kind = ir.FunctionType(returns, types)
        function = self.module.globals.get(name) or ir.Function(self.module, kind, name)
        return self._code.call(function, values)

    def _variable(self, kind: Any) -> Any:
        """It starts as zeros. Releasing such a buffer does nothing."""
        address = self._code.alloca(kind)
        self._code.store(kind(None), address)
        return address

    def _field(self, place: int, name: str) -> Any:
        path = [_INT(0), _INT(list(_BUFFER_FIELDS).index(name))]
        address = self._code.gep(self._buffers[place], path, source_etype=_BUFFER)
        return self._code.load(address, typ=_BUFFER_FIELDS[name])

    def _words(self, start: Any, count: int) -> list[Any]:
        addresses = [self._code.gep(start, [_INT(n)], source_etype=_WORD) for n in range(count)]
        return [self._code.load(address, typ=_WORD) for address in addresses]

    def _equal(self, value: Any, constant: int | None) -> Any:
        return self._code.icmp_unsigned("==", value, value.type(constant))

    def _text(self, text: str) -> Any:
        content = bytearray(f"{text}\0".encode())
        kind = ir.ArrayType(ir.IntType(8), len(content))
        variable = ir.GlobalVariable(self.module, kind, self.module.get_unique_name("text"))
        variable.linkage = "private"
        variable.global_constant = True
        variable.initializer = kind(content)
        return variable
