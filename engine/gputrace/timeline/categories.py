"""The category of an op: by the user's rules, else by its class, else by the built-in rules."""

import re
from functools import lru_cache, partial

from gputrace.model import conventions
from gputrace.model.options import ReportOptions
from gputrace.timeline import model_context
from gputrace.timeline.category_rules import category_by_rules
from gputrace.timeline.op_labels import COMMUNICATION, MEMORY
from gputrace.timeline.slices import Slice
from gputrace.timeline.texts import Texts

_CATEGORY_OF_CLASS = [
    {MEMORY: "memory", COMMUNICATION: "communication"}.get(code) for code in range(MEMORY + 1)
]


def category(piece: Slice) -> Texts:
    classes = Texts.of(_CATEGORY_OF_CLASS)[piece.classes]
    kernels = Texts(piece.ops["name_id"], piece.names.texts)
    of_names = partial(_category, piece.options.category_rules)
    return Texts.combined(of_names, kernels, model_context.operator(piece), classes)


def category_of_total(name: str, options: ReportOptions, *, is_copy: bool) -> str:
    """For a row of a summary or a log, which has no operator."""
    op_class = None
    if is_copy or re.search(conventions.BLIT_KERNEL, name):
        op_class = "memory"
    elif conventions.is_communication(name) or any(
        re.search(pattern, name, re.IGNORECASE) for pattern in options.communication
    ):
        op_class = "communication"
    return _category(options.category_rules, name, None, op_class)


@lru_cache(1 << 16)
def _category(
    own_rules: tuple[tuple[str, str], ...], name: str, operator: str | None, op_class: str | None
) -> str:
    for wanted, pattern in own_rules:
        if any(text and re.search(pattern, text, re.IGNORECASE) for text in (name, operator)):
            return wanted
    return op_class or category_by_rules(name, operator)
