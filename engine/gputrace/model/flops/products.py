"""Matrix products."""

from math import prod

from gputrace.model.flops.inputs import Formula, Inputs, NotCountable, Work
from gputrace.model.record import record


@record
class _Product:
    """Of two neighbouring arguments, each a vector, a matrix or a batch of matrices.

    In a grouped product, one of them may be the groups' matrices joined. All of its rows count,
    since the offsets that say how many are in use are not recorded.
    """

    first: int
    result_size: int | None = None
    """The bytes of an element of the result, if its type is not that of the operands."""
    sums_batch: bool = False

    def __call__(self, inputs: Inputs) -> Work:
        left = inputs.shape(self.first, 1, 2, 3)
        right = inputs.shape(self.first + 1, 1, 2, 3)
        rows, inner = left[-2:] if len(left) > 1 else (1, left[0])
        right_inner, columns = right[-2:] if len(right) > 1 else (right[0], 1)
        if inner != right_inner:
            raise NotCountable
        batch = left[0] if len(left) == len(right) == 3 else 1
        flops = 2 * batch * rows * inner * columns
        number = inputs.type(self.first)
        if number is None:
            return Work(flops, None, None, (left, right))
        results = rows * columns if self.sums_batch else batch * rows * columns
        read = (prod(left) + prod(right)) * number.size
        written = results * (self.result_size or number.size)
        return Work(flops * number.packed, read + written, number, (left, right))


_PLAIN = _Product(0)
_ADDED = _Product(1)
_SCALED = _Product(0, result_size=2)

FORMULAS: dict[str, Formula] = {
    "aten::mm": _PLAIN,
    "aten::bmm": _PLAIN,
    "aten::mv": _PLAIN,
    "aten::dot": _PLAIN,
    "aten::vdot": _PLAIN,
    "aten::_grouped_mm": _PLAIN,
    "aten::addmm": _ADDED,
    "aten::addmm_": _ADDED,
    "aten::_addmm_activation": _ADDED,
    "aten::baddbmm": _ADDED,
    "aten::baddbmm_": _ADDED,
    "aten::addmv": _ADDED,
    "aten::addmv_": _ADDED,
    "aten::addbmm": _Product(1, sums_batch=True),
    "aten::addbmm_": _Product(1, sums_batch=True),
    "aten::_int_mm": _Product(0, result_size=4),
    "aten::_scaled_mm": _SCALED,
    "aten::_scaled_mm_v2": _SCALED,
    "aten::_scaled_grouped_mm": _SCALED,
    "aten::_scaled_grouped_mm_v2": _SCALED,
    "_C::cutlass_scaled_mm": _Product(1, result_size=2),  # vLLM's
}
