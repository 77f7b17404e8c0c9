"""What a person needs of a C++ kernel name: its function, and the operation that it applies.

In `void at::launch<4, at::relu(Iterator&)::{lambda(float)#2}>(int)` the function is `launch`, and
the operation is lambda `#2` of `relu`.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

from gputrace.metrics.kernel_names import undecorated
from gputrace.model.record import record

_MOST_READ = 1 << 14
_OFFLOADING = re.compile(r"^__omp_offloading_[0-9a-f]+_[0-9a-f]+_")
_MANGLED_START = re.compile(r"_ZN?L?(?=[1-9])")
_MANGLED_LENGTH = re.compile(r"\d{1,4}")
_FUNCTION = re.compile(r"((?:\w+::)*)(\w+)([<(].*)?")
_INSTANCE = re.compile(r" \(instance (\d+)\)\]")
_INNERMOST_PARENTHESES = re.compile(r"(?<=[< ])&\((?:void )?([^()]*)\)|\([^()]*\)")
_LAMBDA = re.compile(r"::(?:[{\[]lambda#(\d+)[}\]]|'lambda(\d{0,9})')")
_SCOPE = re.compile(r"\b\w+::")
_SPELLINGS = tuple(
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r">::operator<", ", "),
        (r"::operator\b| const(?=#|::)", ""),
        (_SCOPE, ""),
        (r"\b(\d+)[ul]+\b", r"\1"),
        (r" >", ">"),
    )
)
_WORD_OR_CLOSING = re.compile(r"(?P<word>&?\w+)(?P<opening><)?|>")
_NESTED_NUMBERS = re.compile(r"#([\d#]+)")
_LAMBDA_NUMBER = re.compile(r"#[\d.]+")
# The address of a function, or a type named as PyTorch, Thrust and Eigen name their functors.
_CALLABLE = re.compile(r"^&|[Ff]unctor|_op$|Ops$")


@record
class Operation:
    """A functor, a function, or the function in which a lambda is written."""

    name: str
    template: str
    lambda_number: str
    """`#2` for the function's second lambda, and `#2.1` for the first lambda inside that."""


@record
class BriefName:
    function: str
    arguments: str
    """Those of its template in `<>`; if it has none, its parameters in `()`."""
    operation: Operation | None
    """The innermost that its template names: the outer ones only wrap it."""


@lru_cache(maxsize=1 << 10)
def brief_name(name: str) -> BriefName | None:
    """None if `name` is no C++ signature. The name may have lost its end."""
    text = _OFFLOADING.sub("", undecorated(name[:_MOST_READ]))
    if start := _MANGLED_START.match(text):
        return _of_mangled(text, start.end())
    parts = _FUNCTION.fullmatch(text)
    if not parts:
        return None
    scope, function, rest = parts.groups("")
    if function == "kernel" and scope:  # Its namespace says what it is.
        function = f"{scope.split('::')[-2]}::{function}"
    if not rest.startswith("<"):
        return BriefName(function, _SCOPE.sub("", rest), None)
    template = _brief_template(rest)
    _, operation = max(_operations(template), key=lambda found: found[0], default=(0, None))
    return BriefName(function, template, operation)


def _of_mangled(text: str, position: int) -> BriefName:
    """Demanglers give up on new types, and on names that a profiler cut.

    Each namespace and then the function follows its own length, as in `_ZN2at4reluIfEEv`.
    """
    function = text
    while length := _MANGLED_LENGTH.match(text, position):
        position = length.end() + int(length[0])
        function = text[length.end() : position] or function
        if not text.startswith("_ZN"):  # It has no namespace: its parameters follow.
            break
    is_template = text.startswith("I", position)
    return BriefName(function, f"<{text[position + 1 :]}>" if is_template else "", None)


def _brief_template(text: str) -> str:
    text = _INSTANCE.sub(r"#\1]", text)
    replaced = 1
    while replaced:  # Parameter lists and casts go. The address of a function stays.
        text, replaced = _INNERMOST_PARENTHESES.subn(_address_or_nothing, text)
    text = _LAMBDA.sub(_lambda_number, text.partition("(")[0])
    for pattern, replacement in _SPELLINGS:
        text = pattern.sub(replacement, text)
    return _NESTED_NUMBERS.sub(lambda found: "#" + found[1].replace("#", "."), text)


def _address_or_nothing(found: re.Match[str]) -> str:
    return f"&{found[1]}" if found[1] else ""


def _lambda_number(found: re.Match[str]) -> str:
    """GNU and NVIDIA count from 1. LLVM writes `'lambda'`, `'lambda0'`, `'lambda1'`."""
    counted, from_second = found.groups()
    if from_second:
        return f"#{int(from_second) + 2}"
    return f"#{counted or 1}"


def _operations(template: str) -> Iterator[tuple[int, Operation]]:
    """Each with the depth at which it is nested."""
    unclosed = []
    for token in _WORD_OR_CLOSING.finditer(template):
        if token["opening"]:
            unclosed.append(token)
        elif token["word"] or unclosed:
            first = token if token["word"] else unclosed.pop()
            number = _LAMBDA_NUMBER.match(template, token.end())
            if number or _CALLABLE.search(first["word"]):
                own_template = template[first.end("word") : token.end()]
                name = first["word"].removeprefix("&")
                yield len(unclosed), Operation(name, own_template, number[0] if number else "")
