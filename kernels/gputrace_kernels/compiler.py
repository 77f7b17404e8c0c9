"""Compiles a kernel to machine code with Numba. Nothing else imports Numba."""

from collections.abc import Callable, Sequence
from typing import Any

import numba
from llvmlite import binding as llvm
from numba.extending import register_jitable

from gputrace_kernels.machine_code import host_features
from gputrace_kernels.signature import Signature

_OPTIONS = {
    "_nrt": False,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "no_cpython_wrapper": True,
}


def register_helpers(helpers: Sequence[tuple[Callable[..., Any], bool]]) -> None:
    for function, inlined in helpers:
        register_jitable(forceinline=inlined, **_OPTIONS)(function)


def compile_to_object(function: Callable[..., Any], signature: Signature, symbol: str) -> bytes:
    """An object file that defines `symbol`, and needs nothing of Numba's to run."""
    types = tuple(
        numba.types.Array(numba.from_dtype(array.dtype), array.dimensions, "C", not array.written)
        if array
        else numba.int64
        for array in signature.parameters
    )
    result = (
        numba.int64
        if signature.results == 1
        else numba.types.UniTuple(numba.int64, signature.results)
    )
    declared = (result if signature.results else numba.none)(*types)
    (compiled,) = numba.njit(declared, **_OPTIONS)(function).overloads.values()
    module = llvm.parse_assembly(compiled.library.get_llvm_str())
    entry = module.get_function(compiled.fndesc.mangled_name)
    if len(list(entry.arguments)) != len(signature.native_types):
        raise RuntimeError(f"Numba {numba.__version__} passes arguments in a way that is new to us")
    entry.name = symbol
    machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        cpu=llvm.get_host_cpu_name(),
        features=host_features(),
        opt=3,
        reloc="pic",
        codemodel="small",
    )
    return bytes(machine.emit_object(module))
