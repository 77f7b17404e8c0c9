"""The part of Numba's compiler that kernels need. The whole takes over half as long again.

Numba would optimise each helper and make machine code of it, and again of each caller. All that we
use is the last module, before it is optimised.
"""

import operator
from collections.abc import Sequence
from functools import reduce
from typing import Any, ClassVar

from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, lowering, typed_passes, typing, untyped_passes
from numba.core.compiler import CompilerBase
from numba.core.compiler_machinery import PassManager, register_pass

from gputrace_kernels.jit import always_inlined

_INTRINSICS: dict[object, str] = {min: "llvm.smin", max: "llvm.smax"}
"""Numba would put these through its whole compiler, for each pair of types."""


def _intrinsic_of(function: Any, arguments: Sequence[Any]) -> str | None:
    """Of a call of `min` or `max` with two integers."""
    if len(arguments) != 2 or not all(isinstance(kind, types.Integer) for kind in arguments):
        return None
    return _INTRINSICS.get(getattr(function, "typing_key", None))


class _Lower(lowering.Lower):  # type: ignore[misc]
    def pre_lower(self) -> None:
        super().pre_lower()
        # Told to inline a function, Numba would compile it anew for each kind of caller.
        if self.func_ir.func_id.func in always_inlined:
            self.function.attributes.add("alwaysinline")

    def lower_binop(self, result_type: Any, expression: Any, operation: Any) -> Any:
        """For `number in (first, second)`, Numba would compile a loop for each type of tuple."""
        kind = self.typeof(expression.lhs.name)
        if operation is not operator.contains or not isinstance(kind, types.BaseTuple):
            return super().lower_binop(result_type, expression, operation)
        name = expression.rhs.name
        number = self._as_integer(self.loadvar(name), self.typeof(name))
        members = cgutils.unpack_tuple(self.builder, self.loadvar(expression.lhs.name))
        choices = map(self._as_integer, members, kind)
        matches = [self.builder.icmp_signed("==", number, choice) for choice in choices]
        return reduce(self.builder.or_, matches)

    def lower_call(self, result_type: Any, expression: Any) -> Any:
        variables = [argument.name for argument in expression.args]
        kinds = list(map(self.typeof, variables))
        name = _intrinsic_of(self.typeof(expression.func.name), kinds)
        if name is None:
            return super().lower_call(result_type, expression)
        first, second = map(self._as_integer, map(self.loadvar, variables), kinds)
        kind = ir.FunctionType(first.type, [first.type, first.type])
        intrinsic = self.module.declare_intrinsic(name, [first.type], kind)
        chosen = self.builder.call(intrinsic, [first, second])
        return self.context.cast(self.builder, chosen, types.int64, result_type)

    def _as_integer(self, value: Any, kind: Any) -> Any:
        return self.context.cast(self.builder, value, kind, types.int64)


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):  # type: ignore[misc]
    _name = "gputrace_lowering"
    lowering_class = _Lower


_PASSES = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.IRProcessing,
    untyped_passes.ReconstructSSA,
    typed_passes.NopythonTypeInference,
    typed_passes.PreLowerStripPhis,
    typed_passes.IRLegalization,
    typed_passes.AnnotateTypes,
    _Lowering,
    typed_passes.NoPythonBackend,
)
"""Those left out are for closures, array expressions, `with` and `raise`."""


class _Library(codegen.AOTCodeLibrary):  # type: ignore[misc]
    def copy_of_module(self) -> Any:
        """With all that it calls."""
        return self._final_module.clone()

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self.codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass


class _Codegen(codegen.AOTCPUCodegen):  # type: ignore[misc]
    _library_class = _Library

    def set_env(self, name: str, environment: Any) -> None:
        """Only code that makes Python objects reads it."""


_CODEGEN = _Codegen("gputrace_kernels")


class _Typing:
    """Numba's typing context, with a memory. It would search NumPy's rules anew for every `+`."""

    _signatures: ClassVar[dict[Any, Any]] = {}

    def __init__(self, context: Any) -> None:
        self._context = context

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def resolve_function_type(self, function: Any, arguments: Any, keywords: Any) -> Any:
        if _intrinsic_of(function, arguments):
            return typing.signature(types.int64, *arguments)
        key = function, tuple(arguments), tuple(dict(keywords).items())
        if key not in self._signatures:
            signature = self._context.resolve_function_type(function, arguments, keywords)
            self._signatures[key] = signature
        return self._signatures[key]


class ToAssembly(CompilerBase):  # type: ignore[misc]
    """What it compiles can be linked into other code, but not called from Python."""

    def define_pipelines(self) -> list[Any]:
        self.state.library = _CODEGEN.create_library(self.state.func_id.func_qualname)
        self.state.typingctx = _Typing(self.state.typingctx)
        passes = PassManager("kernel")
        for each in _PASSES:
            passes.add_pass(each)
        passes.finalize()
        return [passes]
