"""Compiles a kernel with Numba. Only this, `pipeline.py` and `instructions.py` import Numba."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import numba
from llvmlite import binding as llvm
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import register_jitable

from gputrace_kernels.entry import entry_module, native_types
from gputrace_kernels.instructions import KernelArray
from gputrace_kernels.machine_code import NoMachineCodeError, host_features
from gputrace_kernels.signature import Signature

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}

_is_plain = False
"""Whether machine code has been given up, and all is compiled as Numba would."""


def _pipeline(*arguments: Any) -> Any:
    if _is_plain:
        return Compiler(*arguments)
    from gputrace_kernels.pipeline import ToAssembly

    return ToAssembly(*arguments)


_NOT_FOR_PYTHON = _OPTIONS | {"no_cpython_wrapper": True, "pipeline_class": _pipeline}


def register_helpers(helpers: Sequence[Callable[..., Any]]) -> None:
    for function in helpers:
        register_jitable(**_NOT_FOR_PYTHON)(function)


def compile_to_object(function: Callable[..., Any], symbol: str) -> bytes:
    """An object file that defines `symbol`, and needs nothing of Numba's to run."""
    if _is_plain or numba.config.DISABLE_JIT:
        raise NoMachineCodeError
    signature = Signature(function)
    try:
        return _object_code(function, signature, symbol)
    except Exception as error:
        # A later Numba may lack what `pipeline.py` builds on. A fault of the kernel's own is raised
        # again when it is compiled plainly.
        raise NoMachineCodeError from error


def _object_code(function: Callable[..., Any], signature: Signature, symbol: str) -> bytes:
    dispatcher = numba.njit(_declared(signature, KernelArray), **_NOT_FOR_PYTHON)(function)
    (compiled,) = dispatcher.overloads.values()
    module = compiled.library.copy_of_module()
    native = module.get_function(compiled.fndesc.mangled_name)
    if not _has_known_convention(native, signature):
        raise NoMachineCodeError
    module.link_in(llvm.parse_assembly(entry_module(signature, symbol, native.name)))
    _optimise(module, symbol)
    return bytes(_machine().emit_object(module))


@cache
def _machine() -> Any:
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        cpu=llvm.get_host_cpu_name(),
        features=host_features(),
        opt=3,
        reloc="pic",
        # The small model aborts when code and constants land over 2 GiB apart.
        codemodel="large",
    )


def _optimise(module: Any, symbol: str) -> None:
    for function in module.functions:
        if not function.is_declaration and function.name != symbol:
            function.linkage = "internal"
    tuning = llvm.create_pipeline_tuning_options(speed_level=3)
    tuning.loop_unrolling = False
    passes = llvm.create_pass_builder(_machine(), tuning)
    passes.getModulePassManager().run(module, passes)


def compile_plainly(function: Callable[..., Any]) -> Callable[[Sequence[Any]], Any]:
    """The kernel as an ordinary Numba function, for this process alone."""
    global _is_plain
    _is_plain = True
    signature = Signature(function)
    declared = _declared(signature, numba.types.Array)
    with _jit_enabled():
        compiled = numba.njit(declared, nogil=True, **_OPTIONS)(function)
    return partial(signature.call_plainly, compiled)


@contextmanager
def _jit_enabled() -> Iterator[None]:
    """Kernels rely on 64-bit wrap-around, so interpreting them would give wrong answers."""
    with global_compiler_lock:
        disabled = numba.config.DISABLE_JIT
        numba.config.DISABLE_JIT = False
        try:
            yield
        finally:
            numba.config.DISABLE_JIT = disabled


def _has_known_convention(native: Any, signature: Signature) -> bool:
    return [str(argument.type) for argument in native.arguments] == native_types(signature)


def _declared(signature: Signature, array_type: Callable[..., Any]) -> Any:
    parameters = [
        array_type(numba.from_dtype(array.dtype), array.dimensions, "C", not array.written)
        if array
        else numba.int64
        for array in signature.parameters
    ]
    if signature.results == 0:
        return numba.none(*parameters)
    if signature.results == 1:
        return numba.int64(*parameters)
    return numba.types.UniTuple(numba.int64, signature.results)(*parameters)
