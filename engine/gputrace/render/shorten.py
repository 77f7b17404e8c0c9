"""Shortens long names so that each still says what it is, and names that differ still do."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from gputrace.metrics.brief_names import BriefName, Operation, brief_name
from gputrace.model.shared_start import shared_start
from gputrace.render.text import printable, width_of

ELLIPSIS = "…"

_MOST_ROUNDS = 16
_ENOUGH_OF_OPERATION = 16
_WORD_END = re.compile(r"(#[\d.]*|\d[\dx.]*|[A-Z]?[a-z]*)$")
_FIRST_WORD = re.compile(r"[ ,_]*([^A-Za-z0-9]*[A-Za-z0-9.]*)")
_FRAME = re.compile(r"(?:.*[/\\])?([^/\\]+\(\d+\): .+)")
_TENSOR = re.compile(r"(\w[\w ]*|)(\[(?:[-\d, ]|\[[-\d, ]*\])*\])")
_SHAPE = re.compile(rf"{_TENSOR.pattern}(?:, {_TENSOR.pattern})*")
_BRIEF_TYPES = {
    "BFloat16": "bf16",
    "Half": "f16",
    "float": "f32",
    "double": "f64",
    "long int": "i64",
}


def shorten(names: Iterable[str], width: int) -> dict[str, str]:
    """Names that would look alike each get a clue: the word in which they first differ."""
    texts = {name: printable(name) for name in names}
    clues: dict[str, list[str]] = {name: [] for name in texts}
    short = {name: _fitted(text, [], width) for name, text in texts.items()}
    for _ in range(_MOST_ROUNDS):
        for group in _lookalikes(short):
            words = _differing_words([texts[name] for name in group], width // 3)
            for name, word in zip(group, _without_commonest(words), strict=True):
                if word and width_of(ELLIPSIS.join([*clues[name], word])) <= width // 2:
                    clues[name].append(word)
                    short[name] = _fitted(texts[name], clues[name], width)
    numbers = {name: f" [{number}]" for number, name in enumerate(short, 1)}
    while groups := _lookalikes(short):
        for name in (name for group in groups for name in group):
            room = width - len(numbers[name])
            short[name] = _fitted(texts[name], clues[name][:1], room) + numbers[name]
    return short


def cut(text: str, width: int) -> str:
    if width_of(text) <= width:
        return text
    return _start_of(text, width - 1) + ELLIPSIS


def _start_of(text: str, width: int) -> str:
    text = text[: max(0, width)]
    while text and width_of(text) > width:
        text = text[:-1]
    return text


def _fitted(text: str, clues: Sequence[str], width: int) -> str:
    if width_of(text) <= width:
        return text
    brief = brief_name(text)
    if brief is None and os.sep in text and "(" not in text:  # Of a path, the end says the most.
        return cut(ELLIPSIS.join([*clues, text.rpartition(os.sep)[2] or text]), width)
    simple = _simplified(text)
    if width_of(simple) <= width and not clues:
        return simple
    ending = ELLIPSIS + ELLIPSIS.join(clues)
    if brief and brief.operation:
        return cut(_with_operation(brief, brief.operation, ending, width), width)
    return _start_of(simple, width - width_of(ending)) + ending


def _simplified(text: str) -> str:
    if frame := _FRAME.fullmatch(text):
        return frame[1]
    if _SHAPE.fullmatch(text):
        return _brief_shape(text)
    brief = brief_name(text)
    return brief.function + brief.arguments if brief else text


def _brief_shape(text: str) -> str:
    """A type is given only where it differs from the one before."""
    tensors = []
    last_type = ""
    for kind, sizes in _TENSOR.findall(text):
        brief_type = "" if kind == last_type else _BRIEF_TYPES.get(kind, kind)
        tensors.append(brief_type + sizes.replace(" ", ""))
        last_type = kind
    return "".join(tensors)


def _with_operation(brief: BriefName, operation: Operation, ending: str, width: int) -> str:
    """`function<operation…>`. The function is cut only to leave the operation readable."""
    room = width - width_of(ending) - len("<>")
    left_by_function = room - width_of(brief.function)
    for detail in (
        operation.name + operation.template + operation.lambda_number,
        operation.name + operation.lambda_number,
    ):
        if width_of(detail) <= left_by_function:
            return f"{brief.function}<{detail}{ending}>"
    least = min(_ENOUGH_OF_OPERATION, room * 2 // 3)
    detail = _start_of(operation.name, max(left_by_function, least))
    return f"{cut(brief.function, room - width_of(detail))}<{detail}{ending}>"


def _differing_words(texts: list[str], longest: int) -> list[str]:
    """The simplified texts are tried first, since they hold what matters most."""
    simple = list(map(_simplified, texts))
    if len(set(simple)) > 1:
        texts = simple
    parting = len(shared_start(texts))
    start = _start_of_word(texts, parting, longest // 2)
    words = (_FIRST_WORD.match(text, start) for text in texts)
    return [_start_of(word[1], longest) if word else "" for word in words]


def _start_of_word(texts: list[str], parting: int, most_shared: int) -> int:
    """Where the word starts in which the texts part, if that is near."""
    goes_on = any(text[parting : parting + 1].isalnum() for text in texts)
    shared = _WORD_END.search(texts[0], max(0, parting - most_shared - 1), parting)
    if goes_on and shared and len(shared[0]) <= most_shared:
        return shared.start()
    return parting


def _without_commonest(words: list[str]) -> list[str]:
    """The names that share it need another clue anyway, so they save their room for that."""
    ((commonest, count),) = Counter(words).most_common(1)
    return ["" if count > 1 and word == commonest else word for word in words]


def _lookalikes(short: dict[str, str]) -> list[list[str]]:
    groups = defaultdict(list)
    for name, text in short.items():
        groups[text].append(name)
    return [group for group in groups.values() if len(group) > 1]
