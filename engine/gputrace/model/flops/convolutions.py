"""Convolutions, counted as if they were computed directly."""

from dataclasses import KW_ONLY
from math import prod

from gputrace.model.flops.inputs import Formula, Inputs, NotCountable, Work
from gputrace.model.record import record

_RANKS = (3, 4, 5)


@record
class _Forward:
    """The fields are places of arguments. The input and the weight come first."""

    _: KW_ONLY
    stride: int
    padding: int
    dilation: int
    groups: int
    transposed: int | None = None
    """`output_padding` follows it."""

    def __call__(self, inputs: Inputs) -> Work:
        source = inputs.shape(0, *_RANKS)
        weight = inputs.shape(1, len(source))
        if self.transposed is not None and inputs.flag(self.transposed):
            result = self._transposed_result(inputs, source, weight, self.transposed + 1)
            flops = _flops(source, weight)
        else:
            result = self._result(inputs, source, weight)
            flops = _flops(result, weight)
        if min(result) < 0:
            raise NotCountable
        return _work(inputs, flops, source, weight, result, passes=1)

    def _result(self, inputs: Inputs, source: list[int], weight: list[int]) -> list[int]:
        result = [source[0], weight[0]]
        axes = zip(source[2:], self._axes(inputs, weight), strict=True)
        for size, (stride, padding, reach) in axes:
            result.append((size + 2 * padding - reach) // stride + 1)
        return result

    def _transposed_result(
        self, inputs: Inputs, source: list[int], weight: list[int], output_padding: int
    ) -> list[int]:
        result = [source[0], weight[1] * inputs.integer(self.groups)]
        extras = inputs.per_axis(output_padding, len(source) - 2)
        axes = zip(source[2:], extras, self._axes(inputs, weight), strict=True)
        for size, extra, (stride, padding, reach) in axes:
            result.append((size - 1) * stride - 2 * padding + reach + extra)
        return result

    def _axes(self, inputs: Inputs, weight: list[int]) -> list[tuple[int, int, int]]:
        """Along each: the stride, the padding, and how far the dilated filter reaches."""
        taps = weight[2:]
        strides = inputs.per_axis(self.stride, len(taps))
        paddings = inputs.per_axis(self.padding, len(taps))
        dilations = inputs.per_axis(self.dilation, len(taps))
        if 0 in strides:
            raise NotCountable
        reaches = [step * (count - 1) + 1 for step, count in zip(dilations, taps, strict=True)]
        return list(zip(strides, paddings, reaches, strict=True))


def _backward(inputs: Inputs) -> Work:
    """The input's gradient and the weight's each cost as much as the forward pass."""
    result = inputs.shape(0, *_RANKS)
    source = inputs.shape(1, len(result))
    weight = inputs.shape(2, len(result))
    is_transposed = inputs.flag(7)
    of_input, of_weight, _ = inputs.flags(10, 3)
    passes = [of_input, of_weight].count(True)
    flops = _flops(source if is_transposed else result, weight)
    return _work(inputs, flops, source, weight, result, passes=passes)


def _flops(positions: list[int], weight: list[int]) -> int:
    """Each weight is used once at each position. Its shape already allows for the groups."""
    return 2 * positions[0] * prod(positions[2:]) * prod(weight)


def _work(
    inputs: Inputs, flops: int, source: list[int], weight: list[int], result: list[int], passes: int
) -> Work:
    number = inputs.type(0)
    elements = prod(source) + prod(weight) + prod(result)
    moved = passes * elements * number.size if number else None
    return Work(passes * flops, moved, number, (source, weight))


_GENERAL = _Forward(stride=3, padding=4, dilation=5, transposed=6, groups=8)
_WITH_RELU = _Forward(stride=3, padding=4, dilation=5, groups=6)
_WITH_ADD_AND_RELU = _Forward(stride=5, padding=6, dilation=7, groups=8)

FORMULAS: dict[str, Formula] = {
    "aten::convolution": _GENERAL,
    "aten::_convolution": _GENERAL,
    "aten::cudnn_convolution_relu": _WITH_RELU,
    "aten::miopen_convolution_relu": _WITH_RELU,
    "aten::cudnn_convolution_add_relu": _WITH_ADD_AND_RELU,
    "aten::miopen_convolution_add_relu": _WITH_ADD_AND_RELU,
    "aten::convolution_backward": _backward,
}
