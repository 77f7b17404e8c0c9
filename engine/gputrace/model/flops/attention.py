"""Fused attention. Scores that a causal mask or a sliding window hides do not count."""

from dataclasses import KW_ONLY, replace
from math import prod
from typing import Literal, NamedTuple

from gputrace.model.flops.inputs import Formula, Inputs, NotCountable, Work
from gputrace.model.record import record

_UNLIMITED = -1

_Corner = Literal["top left", "bottom right", "by argument"]
"""Where a causal mask's diagonal meets a corner of the scores, which need not be square."""

_NO_MASK = 0
_TOP_LEFT = 1
"""Values of the argument `custom_mask_type`."""


class _Sizes(NamedTuple):
    batch: int
    heads: int
    length: int
    width: int


class _Packing(NamedTuple):
    """The places of the arguments that describe sequences joined end to end."""

    offsets: int
    longest_query: int
    """That of the keys follows it."""


@record
class _Attention:
    """Integer fields are places of arguments."""

    _: KW_ONLY
    causal: int
    corner: _Corner = "bottom right"
    is_backward: bool = False
    """If so, the result's gradient comes before the query, the key and the value."""
    heads_first: bool = False
    """Whether tensors are batch, heads, length, width, and not batch, length, heads, width."""
    window: int | None = None
    """How far a query sees to the left. How far to the right follows it."""
    packing: _Packing | None = None
    hiding: tuple[int, ...] = ()
    """Tensors whose values, which are not recorded, say how much of the sequences is in use."""
    other_mask: int | None = None
    """An integer that, if it is positive, masks scores in a way that is not modelled."""

    def __call__(self, inputs: Inputs) -> Work:
        if any(map(inputs.has_tensor, self.hiding)):
            raise NotCountable
        if self.other_mask is not None and inputs.integer(self.other_mask, 0) > 0:
            raise NotCountable
        first = 1 if self.is_backward else 0
        query = self._sizes(inputs, first, is_query=True)
        key = self._sizes(inputs, first + 1, is_query=False)
        value = self._sizes(inputs, first + 2, is_query=False)
        pairs = query.batch * query.heads * self._pairs(inputs, query.length, key.length)
        result = query._replace(width=value.width)
        elements = prod(query) + prod(key) + prod(value) + prod(result)
        if self.is_backward:
            # Five products: the scores again, and the gradients of the weights and three inputs.
            flops = 2 * pairs * (3 * query.width + 2 * value.width)
            elements *= 2
        else:
            flops = 2 * pairs * (query.width + value.width)
        number = inputs.type(first)
        operands = (inputs.shape(first, 3, 4), inputs.shape(first + 1, 3, 4))
        return Work(flops, elements * number.size if number else None, number, operands)

    def _sizes(self, inputs: Inputs, place: int, *, is_query: bool) -> _Sizes:
        if self.packing and inputs.has_tensor(self.packing.offsets):
            return _packed_sizes(inputs, place, self.packing, is_query=is_query)
        batch, second, third, width = inputs.shape(place, 4)
        if self.heads_first:
            return _Sizes(batch, heads=second, length=third, width=width)
        return _Sizes(batch, heads=third, length=second, width=width)

    def _pairs(self, inputs: Inputs, queries: int, keys: int) -> int:
        left = right = _UNLIMITED
        if self.window is not None:
            left = inputs.integer(self.window, _UNLIMITED)
            right = inputs.integer(self.window + 1, _UNLIMITED)
        if self.corner == "by argument":
            mask = inputs.integer(self.causal)
            is_causal = mask != _NO_MASK
            is_top_left = mask == _TOP_LEFT
        else:
            is_causal = inputs.flag(self.causal)
            is_top_left = self.corner == "top left"
        diagonal = 0 if is_top_left else keys - queries
        if is_causal:
            right = 0
        pairs = queries * keys if right < 0 else _pairs_up_to(queries, keys, diagonal + right)
        if left >= 0:
            pairs -= _pairs_up_to(queries, keys, diagonal - left - 1)
        return pairs


def _packed_sizes(inputs: Inputs, place: int, packing: _Packing, *, is_query: bool) -> _Sizes:
    """The lengths are not recorded, and follow only if every sequence is as long as the longest."""
    (offsets,) = inputs.shape(packing.offsets, 1)
    longest = inputs.integer(packing.longest_query if is_query else packing.longest_query + 1)
    tokens, heads, width = inputs.shape(place, 3, 4)[-3:]
    if tokens != (offsets - 1) * longest:
        raise NotCountable
    return _Sizes(offsets - 1, heads, longest, width)


def _pairs_up_to(queries: int, keys: int, diagonal: int) -> int:
    """The pairs in which the key's place is at most the query's plus `diagonal`."""
    return (
        _triangle(queries + diagonal)
        - _triangle(diagonal)
        - _triangle(queries + diagonal - keys)
        + _triangle(diagonal - keys)
    )


def _triangle(side: int) -> int:
    return side * (side + 1) // 2 if side > 0 else 0


def _sdpa(
    backend: str, forward: int, backward: int, corner: _Corner = "top left"
) -> dict[str, Formula]:
    """A backend of `scaled_dot_product_attention`, given the places of `is_causal`."""
    name = f"aten::_scaled_dot_product_{backend}"
    formula = _Attention(causal=forward, corner=corner, heads_first=True)
    return {name: formula, f"{name}_backward": replace(formula, causal=backward, is_backward=True)}


FORMULAS: dict[str, Formula] = {
    **_sdpa("flash_attention", forward=4, backward=11, corner="bottom right"),
    **_sdpa("flash_attention_for_cpu", forward=4, backward=7),
    **_sdpa("efficient_attention", forward=6, backward=11),
    **_sdpa("cudnn_attention", forward=6, backward=14),
    **_sdpa("fused_attention_overrideable", forward=5, backward=13),
    "aten::_flash_attention_forward": _Attention(
        causal=8, window=11, packing=_Packing(3, 5), hiding=(13, 15)
    ),
    "aten::_flash_attention_backward": _Attention(
        is_backward=True, causal=11, window=15, packing=_Packing(6, 8)
    ),
    "aten::_efficient_attention_forward": _Attention(
        causal=9, corner="by argument", packing=_Packing(4, 6), hiding=(12,), other_mask=13
    ),
    "aten::_efficient_attention_backward": _Attention(
        causal=14, corner="by argument", is_backward=True, packing=_Packing(6, 8), other_mask=18
    ),
    "flash_attn::_flash_attn_forward": _Attention(causal=5, window=6),
    "flash_attn::_flash_attn_backward": _Attention(is_backward=True, causal=11, window=12),
    "flash_attn::_flash_attn_varlen_forward": _Attention(
        causal=9, window=10, packing=_Packing(3, 5), hiding=(15, 16, 17)
    ),
    "flash_attn::_flash_attn_varlen_backward": _Attention(
        is_backward=True, causal=15, window=16, packing=_Packing(9, 11)
    ),
    "flash_attn_3::_flash_attn_forward": _Attention(
        causal=24,
        window=25,
        packing=_Packing(7, 12),
        hiding=(3, 5, 10, 11, 14, 15, 16),
        other_mask=27,
    ),
    "flash_attn_3::_flash_attn_backward": _Attention(
        is_backward=True, causal=16, window=17, packing=_Packing(6, 10), hiding=(8, 9)
    ),
}
