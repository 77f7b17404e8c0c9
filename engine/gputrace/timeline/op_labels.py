"""What an op is called, and its class."""

import re

import numpy as np

from gputrace.metrics.kernel_names import base_name
from gputrace.model import conventions
from gputrace.model.arrays import Array
from gputrace.model.options import ReportOptions
from gputrace.model.tables import Kind
from gputrace.timeline.names import Names
from gputrace.timeline.rows import Rows
from gputrace.timeline.texts import Texts

COMPUTE, COMMUNICATION, MEMORY = 1, 2, 4
"""The classes of ops, as bits."""


def styled_names(ops: Rows, names: Names, options: ReportOptions) -> Texts:
    ids = ops["name_id"]
    if options.names != "demangled":
        styled = ops[f"{options.names}_name_id"]
        ids = np.where(styled < 0, ids, styled)
    texts = Texts(ids, names.texts)
    # Not every profiler records base names.
    return texts.renamed(base_name) if options.names == "base" else texts


def classes_of(ops: Rows, names: Names, options: ReportOptions) -> Array:
    ids = ops["name_id"]
    classes = np.full(len(ids), COMPUTE, np.uint8)
    classes[names_communication(ids, names, options)] = COMMUNICATION
    classes[names.match(ids, conventions.BLIT_KERNEL)] = MEMORY
    classes[ops["kind"] != Kind.KERNEL] = MEMORY
    return classes


def names_communication(ids: Array, names: Names, options: ReportOptions) -> Array:
    """Whether a kernel with each of these names would be a communication op."""
    found = names.satisfy(ids, conventions.is_communication)
    for pattern in options.communication:
        found = found | names.match(ids, pattern, re.IGNORECASE)
    return found
