"""Which part of a model each op of a slice belongs to. What has no value is null."""

from collections.abc import Callable
from functools import partial

import numpy as np

from gputrace.model import conventions, frameworks
from gputrace.model.arrays import Array
from gputrace.timeline import stacks
from gputrace.timeline.autograd import from_autograd
from gputrace.timeline.backward import forward_moments
from gputrace.timeline.nesting import innermost_at
from gputrace.timeline.operators import innermost_operators, operators_of
from gputrace.timeline.optimizers import from_optimizer
from gputrace.timeline.ownership import Ownership
from gputrace.timeline.process import Process, joined
from gputrace.timeline.rows import Rows
from gputrace.timeline.slices import Slice
from gputrace.timeline.texts import Texts
from gputrace.timeline.window import Window

_AtMoments = Callable[[Process, Rows], Texts]


def operator(piece: Slice) -> Texts:
    """XLA names an op's operator itself."""
    names = operators_of(piece).names.take_or_null(innermost_operators(piece))
    return names.filled_from(Texts(piece.ops["operator_id"], piece.names.texts))


def shape(piece: Slice) -> Texts:
    return operators_of(piece).shapes(piece, innermost_operators(piece))


def module(piece: Slice) -> Texts:
    """A module that runs again inside the backward pass, as under checkpointing, is its own."""
    own = _at_launches(piece, stacks.modules_at)
    return own.filled_from(_at_forward_operators(piece, stacks.modules_at))


def frame(piece: Slice) -> Texts:
    frames = _in_python(piece, own_frames_at)
    kernels = Texts(piece.ops["name_id"], piece.names.texts)
    return frames.filled_from(kernels.renamed(frameworks.frame_of_kernel))


def stack(piece: Slice) -> Texts:
    return _in_python(piece, stacks_at)


def is_backward(piece: Slice) -> Array:
    return piece.once("is backward", partial(_is_backward, piece))


def phase(piece: Slice) -> Texts:
    regions = piece.all_ranges("regions")
    steps = regions.where(piece.names.satisfy(regions["name_id"], frameworks.is_serving_step))
    phases = Texts(steps["name_id"], piece.names.texts).renamed(frameworks.serving_phase)
    phases = phases.take_or_null(Ownership(piece, steps).innermost())
    in_model = innermost_operators(piece) >= 0
    if not in_model.all():
        in_model |= _at_launches(piece, stacks.modules_at).codes >= 0
    codes = np.select([from_optimizer(piece), is_backward(piece), in_model], [0, 1, 2], -1)
    return phases.filled_from(Texts.of(["optimizer", "backward", "forward"]).take_or_null(codes))


def own_frames_at(process: Process, moments: Rows) -> Texts:
    """From Python frames, or else from an operator's own record of its stack."""

    def innermost_own(text: str) -> str | None:
        frames = frameworks.frames_of_call_stack(text)
        return next(filter(frameworks.is_own_frame, reversed(frames)), None)

    if process.runs["frames"]:
        return stacks.own_frames_at(process, moments)
    return _call_stacks_at(process, moments).renamed(innermost_own)


def stacks_at(process: Process, moments: Rows) -> Texts:
    if process.runs["frames"]:
        return stacks.stacks_at(process, moments)
    recorded = _call_stacks_at(process, moments)
    return recorded.renamed(
        lambda text: stacks.STACK_SEPARATOR.join(frameworks.frames_of_call_stack(text)) or None
    )


def _call_stacks_at(process: Process, moments: Rows) -> Texts:
    columns = ("start", "end", "thread", "any_thread", "stack_id")
    runs = process.touching("operators", Window.of_instants(moments["start"]))
    operators = joined("operators", [run.where(run["stack_id"] >= 0).copy(columns) for run in runs])
    texts = Texts(operators["stack_id"], process.names.details)
    return texts.take_or_null(innermost_at(operators, moments))


def _in_python(piece: Slice, find: _AtMoments) -> Texts:
    """A backward op's own thread shows at most the call of `backward`, unless it runs a module."""
    own = _at_launches(piece, find)
    forward = _at_forward_operators(piece, find)
    if (forward.codes < 0).all():
        return own
    runs_module = _at_launches(piece, stacks.modules_at).codes >= 0
    return forward.where(~runs_module).filled_from(own)


def _at_launches(piece: Slice, find: _AtMoments) -> Texts:
    def found() -> Texts:
        return _for_ops(piece, find(piece.process, piece.launches), piece.launches["op"])

    return piece.once(("at launches", find), found)


def _at_forward_operators(piece: Slice, find: _AtMoments) -> Texts:
    process, launches = piece.process, piece.launches
    if not process.runs["links"]:
        return Texts.nulls(len(piece.ops))
    moments = piece.once(
        "forward moments", lambda: forward_moments(process, piece.all_ranges("operators"), launches)
    )
    return _for_ops(piece, find(process, moments), launches["op"][moments["place"]])


def _for_ops(piece: Slice, texts: Texts, places: Array) -> Texts:
    codes = np.full(len(piece.ops), -1, np.int32)
    codes[places] = texts.codes
    return Texts(codes, texts.dictionary)


def _is_backward(piece: Slice) -> Array:
    backward = np.zeros(len(piece.ops), np.bool_)
    backward[piece.launches["op"]] = from_autograd(
        piece.process, piece.launches, piece.all_ranges, threads=conventions.BACKWARD_THREAD
    )
    return backward
