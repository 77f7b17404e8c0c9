"""What a collective's names and arguments mean."""

import re
from typing import NamedTuple

_KINDS = {
    "all_to_all": r"all_?(to|2)_?all",
    "all_reduce": r"all_?reduce|cross_device_reduce",
    "all_gather": r"all_?gather",
    "reduce_scatter": r"reduce_?scatter",
    "broadcast": r"broadcast|bcast",
    "barrier": r"barrier",
    "send_recv": r"send_?recv",
    "reduce": r"(^|[_:]|ccl)reduce",
    "gather": r"(^|[_:]|ccl)gather",
    "scatter": r"(^|[_:]|ccl)scatter",
    "send": r"(^|[_:]|ccl)send",
    "recv": r"(^|[_:]|ccl)recv",
}
"""The first that a name holds is its kind."""

ONE_WAY_KINDS = ("broadcast", "reduce", "gather", "scatter", "send", "recv")
"""In these a rank can finish before another has begun, so the members need not end together."""

MESSAGE_KINDS = ("send", "recv")
"""Those of them whose two sides end together if one waited for the other."""

UNEVEN_KINDS = ("all_to_all", "send_recv")
"""The members of these may differ in size."""

LAUNCHING_RANGE = r"^(nccl|rccl|xccl|hccl):[a-z_]"
"""PyTorch opens one around each collective, as in `nccl:all_reduce`."""
_LIBRARY_RANGE = r"^([NR]CCL:)?nccl[A-Z]"
"""NCCL's own, with or without their domain, as in `NCCL:ncclAllReduce`."""

_TYPES_BY_SIZE = {
    1: ("bool", "byte", "char", "signed char", "unsigned char", "qint8", "quint8"),
    2: ("half", "bfloat16", "short", "short int", "uint16", "short unsigned int"),
    4: ("float", "int", "uint32", "unsigned int", "complexhalf"),
    8: ("double", "long", "long int", "long long", "uint64", "complexfloat", "complex<float>"),
    16: ("complexdouble", "complex<double>"),
}


def names_collective(range_name: str) -> bool:
    is_ours = re.search(f"{LAUNCHING_RANGE}|{_LIBRARY_RANGE}", range_name)
    return bool(is_ours and kind_of(range_name))


def kind_of(name: str) -> str | None:
    """By the name of a kernel, of a range, or that PyTorch records."""
    own_name = re.split(r"[(<,]", name.replace("(anonymous namespace)", ""))[0]
    for kind, pattern in _KINDS.items():
        if re.search(pattern, own_name, re.IGNORECASE):
            return kind
    return None


class Record(NamedTuple):
    """The texts of a collective, as recorded. A store holds them as a JSON object."""

    name: str | None = None
    type: str | None = None
    group: str | None = None
    group_ranks: str | None = None
    group_size: int | None = None


def element_size(type_name: str | None) -> int | None:
    """In bytes, of a type as PyTorch names it in C++ or among a collective's arguments."""
    name = (type_name or "").lower().removeprefix("c10::")
    if name.startswith(("float8", "float4")):
        return 1
    return next((size for size, names in _TYPES_BY_SIZE.items() if name in names), None)
