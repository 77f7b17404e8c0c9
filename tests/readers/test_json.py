"""The JSON tokeniser against the `json` module, and on every kind of damage."""

import gzip
import json
import random
from decimal import Decimal

import pytest
import zstandard

import gputrace
from gputrace.readers.chrome import document, pairs
from gputrace.runtime import sorting, spill
from support.seeds import seeds

FAKE = '{"ph": "X", "cat": "kernel", "name": "fake", "pid": 0, "tid": 7, "ts": 1, "dur": 1}'


def event(name="k", ts="10", dur="2", args="", cat="kernel"):
    return (
        f'{{"ph": "X", "cat": "{cat}", "name": "{name}", "pid": 0, "tid": 7, "ts": {ts}, '
        f'"dur": {dur}, "args": {{{args}"stream": 3}}}}'
    )


def trace_text(*events, before="", after=""):
    return f'{{{before}"traceEvents": [\n' + ",\n".join(events) + f"\n]{after}}}"


@pytest.fixture
def read(tmp_path):
    def read(content, query="select name from ops order by start_ns", **options):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.json"
        path.write_bytes(
            content.encode(errors="surrogateescape") if isinstance(content, str) else content
        )
        with gputrace.open(path, **options) as trace:
            rows = [tuple(row.values()) for row in trace.sql(query).to_pylist()]
            notes = {note.code: note for note in trace.notes if note.code != "unlinked_ops"}
        return [row[0] if len(row) == 1 else row for row in rows], notes

    return read


def random_value(rng, depth=0):
    kind = rng.randrange(7 if depth < 3 else 5)
    if kind == 5:
        return [random_value(rng, depth + 1) for _ in range(rng.randrange(3))]
    if kind == 6:
        return {
            rng.choice(("ts", "device", "x")): random_value(rng, depth + 1),
            "inner": [json.loads(FAKE)] * 2,
        }
    return (None, True, -1.5e-7, 12, random_name(rng))[kind]


def random_name(rng):
    words = ("k", "}, ", FAKE, "\\", '"', "\n", "é", "😀", "]", " ", ":", "C:\\temp", "\x00")
    return "".join(rng.choices(words, k=rng.randrange(6)))


@pytest.mark.parametrize("seed", seeds(10))
def test_any_valid_json_reads_as_the_json_module_reads_it(read, monkeypatch, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(document, "PIECE_BYTES", rng.choice((50, 333, 4000, 1 << 20)))
    events, expected = [], []
    for number in range(40):
        start = 1_700_000_000_000_000_000 + number * 10**6 + rng.randrange(10**5)
        ts = Decimal(start).scaleb(-3)
        spelled = rng.choice((f"<{ts}>", str(ts), f"<{ts:E}>", f"<{start}e-3>", f"<{ts}4999>"))
        fields = {"ph": "X", "cat": rng.choice(("kernel", "Kernel")), "name": random_name(rng)}
        fields |= {"ts": spelled, "dur": 1.5, "pid": 2, "tid": rng.choice((7, "7", "stream 7"))}
        fields |= {
            "args": {"other": random_value(rng), "grid": [number, 2, 3]},
            "x": random_value(rng),
        }
        events.append(dict(rng.sample(list(fields.items()), len(fields))))
        expected.append((fields["name"], start, 1500, 2, 7, number))
    whole = (
        events
        if seed % 4 == 0
        else {"a": {"traceEvents": []}, "traceEvents": events, "z": [json.loads(FAKE)]}
    )
    layout = rng.choice(
        (
            {},
            {"indent": 1},
            {"indent": "\t"},
            {"separators": (",", ":")},
            {"separators": (" , ", " : ")},
        )
    )
    text = json.dumps(whole, ensure_ascii=seed % 2, **layout).replace('"<', "").replace('>"', "")
    query = "select name, start_ns, duration_ns, device, stream, grid_x from ops order by start_ns"
    assert read(text, query) == (expected, {})


@pytest.mark.parametrize("seed", seeds(10))
def test_a_key_that_resembles_the_one_before_it_keeps_its_own_meaning(read, seed):
    rng = random.Random(seed)
    keys = ("stream", "streams", "strea", "device", "dur", "ts", "s" * 29, "s" * 40)
    events, expected = [], []
    for number in range(1, 200):
        arguments = {key: rng.randrange(1, 9) for key in rng.sample(keys, rng.randrange(4))}
        colon = rng.choice((":", ": ", ":  ", " : "))
        listed = [f'"{key}"{colon}{value}' for key, value in arguments.items()]
        fields = [f'"ts": {100 * number}', '"dur": 20', f'"args": {{{", ".join(listed)}}}']
        rng.shuffle(fields)
        events.append(f'{{"ph": "X", "cat": "kernel", "pid": 0, "tid": 9, {", ".join(fields)}}}')
        device, stream = arguments.get("device", 0), arguments.get("stream", 9)
        expected.append((100_000 * number, 20_000, device, stream))
    query = "select start_ns, duration_ns, device, stream from ops order by start_ns"
    assert read(trace_text(*events), query) == (expected, {})


def test_times_round_half_to_even(read):
    times = ("1.0005", "1.0015", "1.00251", "2e0", "-3.5", "0.4E+1")
    starts, _ = read(
        trace_text(*(event(ts=ts, dur="0") for ts in times)), "select start_ns from ops order by 1"
    )
    assert starts == sorted(round(Decimal(ts) * 1000) for ts in times)


DAMAGE = {
    "not UTF-8": (event("a\udcffb"), "a\ufffdb", "repaired_text"),
    "a control character": (event("a\x01\tb"), "a\x01\tb", "repaired_text"),
    "a Windows path": (event(r"C:\Users\new\u.py"), r"C:\Users\new\u.py", "repaired_text"),
    "a path of valid escapes": (event(r"C:\temp\new"), r"C:\temp\new", "repaired_text"),
    "a path that ends in a backslash": (event("D:\\data\\"), "D:\\data\\", "repaired_text"),
    "inf and nan": (event(args='"a": inf, "bytes": -nan, "b": [nan], '), "k", None),
    "a blank value": (event(args='"device": , "b":, '), "k", None),
    "an unquoted value": (event(args='"a": c10::Half(1, 2), "b": <x {y}>, '), "k", None),
    "bare quotes in an argument": (event(args='"a": ""pg"", "b": ["x"y"], '), "k", "repaired_text"),
    "bare quotes in a name": (event('say "hi", x["a"]}'), None, "skipped_events"),
    "one bare quote": (event('5" disk'), None, "skipped_events"),
    "a newline in a name": (event("a\nb"), None, "skipped_events"),
    "events inside a broken name": (event(f'x"y\n[{FAKE},\n{FAKE}] z'), None, "skipped_events"),
    "events inside a broken event": (
        event('a"b', args=f'"x": [{FAKE},\n{FAKE}], '),
        None,
        "skipped_events",
    ),
    "an event that breaks off": (
        '{"ph": "X", "cat": "kernel", "args": {"a": 1',
        None,
        "skipped_events",
    ),
    "a stray bracket": ("]", None, None),
    "no time": (event(ts="0", dur="0"), None, "untimed_events"),
    "a negative duration": (event(dur="-1"), None, "untimed_events"),
    "a duration of nan": (event(dur="nan"), None, "untimed_events"),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_damage_gives_one_result_wherever_the_file_is_cut_into_pieces(read, monkeypatch, kind):
    damaged, kept, note = DAMAGE[kind]
    text = trace_text(event("first", ts="1"), damaged, event("last", ts="99"))
    for size in (1 << 20, 1, 64, 171):
        monkeypatch.setattr(document, "PIECE_BYTES", size)
        names, notes = read(text, threads=1 + size % 2)
        assert names == ["first", *[kept] * bool(kept), "last"], size
        assert {code: note.count for code, note in notes.items()} == ({note: 1} if note else {}), (
            size
        )
        if note == "skipped_events":
            assert f"offset {text.index(damaged)}." in notes[note].message


@pytest.mark.parametrize("place", [0, 1])
def test_the_first_or_last_event_may_be_the_damaged_one(read, place):
    events = [event()]
    events.insert(place, event('a"b'))
    names, notes = read(trace_text(*events))
    assert (names, notes["skipped_events"].count) == (["k"], 1)


@pytest.mark.parametrize("length", [100_000, 200_000, 2_000_000])
def test_events_may_begin_far_into_a_file(read, length):
    text = trace_text(event(), before=f'"notes": "{"x" * length}", ')
    assert read(gzip.compress(text.encode())) == (["k"], {})


def test_a_bare_array_may_follow_many_blank_lines(read):
    assert read("\n" * 200_000 + f"[{event()}]") == (["k"], {})


def test_broken_text_outside_the_events_is_passed_over(read):
    text = trace_text(
        event(),
        before='"host": "a"b\\, "x": [,\n',
        after=', "traceName": "C:\\a"b" "distributedInfo": {"rank": 5}',
    )
    assert read(text, "select rank from sources, ops") == ([5], {})


@pytest.mark.parametrize(
    "encode",
    [
        lambda text: gzip.compress(text[:50].encode()) + gzip.compress(text[50:].encode()),
        lambda text: zstandard.compress(text.encode()),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: f"[{event()},\n".encode(),
    ],
)
def test_a_file_is_read_by_its_content(read, encode):
    assert read(encode(trace_text(event()))) == (["k"], {})


@pytest.mark.parametrize("compress", [bytes, gzip.compress, zstandard.compress])
def test_a_file_cut_short_needs_salvage(read, compress):
    rng = random.Random(0)
    content = compress(
        trace_text(*(event(rng.randbytes(40).hex(), ts=n + 1) for n in range(3000))).encode()
    )
    with pytest.raises(gputrace.InputError, match=r"cut short.*--salvage"):
        read(content[: len(content) * 2 // 3])
    starts, notes = read(
        content[: len(content) * 2 // 3],
        "select start_ns // 1000 from ops order by 1",
        salvage=True,
    )
    assert len(starts) > 1000
    assert starts == list(range(1, len(starts) + 1))
    assert list(notes) == ["truncated"]


def test_begin_and_end_marks_pair_up_in_time_order(read):
    def mark(phase, ts, tid=1, **rest):
        return json.dumps({"ph": phase, "ts": ts, "pid": 1, "tid": tid, **rest})

    marks = [mark("E", 9), mark("B", 1, name="outer"), mark("B", 2, name="inner"), mark("E", 4)]
    marks += [mark("B", 3, "worker", name="open"), mark("E", 5, 3)]
    ranges, notes = read(
        trace_text(*marks), "select name, start_ns, end_ns from regions order by 2"
    )
    assert ranges == [("outer", 1000, 9000), ("inner", 2000, 4000), ("open", 3000, 9000)]
    assert notes.keys() == {"untimed_events", "unclosed_ranges", "no_gpu_work"}


@pytest.mark.parametrize("seed", range(6))
def test_marks_pair_as_a_stack_does_though_they_wait_on_disk(read, monkeypatch, seed):
    monkeypatch.setattr(document, "PIECE_BYTES", 2000)
    monkeypatch.setattr(spill, "HELD_BYTES", 5000)
    monkeypatch.setattr(spill.ArrowSpill, "GROUP_BYTES", 2000)
    monkeypatch.setattr(sorting, "RUN_BYTES", 9000)
    monkeypatch.setattr(sorting, "CHUNKS_PER_RUN", 5)
    monkeypatch.setattr(sorting, "MERGE_ROWS", 10)
    rng = random.Random(seed)
    marks = [
        {
            "ph": rng.choice("BE"),
            "ts": rng.randrange(1, 99),
            "tid": rng.randrange(3),
            "name": f"é{n}",
        }
        for n in range(400)
    ]
    stacks, expected = {0: [], 1: [], 2: []}, {}
    for mark in sorted(marks, key=lambda mark: mark["ts"]):
        if mark["ph"] == "B":
            stacks[mark["tid"]].append(mark)
        elif stacks[mark["tid"]]:
            expected[stacks[mark["tid"]].pop()["name"]] = 1000 * mark["ts"]
    ranges, notes = read(trace_text(*map(json.dumps, marks)), "select name, end_ns from regions")
    assert len(ranges) == sum(mark["ph"] == "B" for mark in marks)
    assert {name: end for name, end in ranges if name in expected} == expected
    assert notes["unclosed_ranges"].count == sum(map(len, stacks.values()))


def test_old_traces_file_their_steps_among_operators(read):
    text = trace_text(event("ProfilerStep#4", cat="Operator"), event("aten::mm", cat="Operator"))
    assert read(text, "select r.name, o.name from regions r, operators o")[0] == [
        ("ProfilerStep", "aten::mm")
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: trace_text(event(args='"a": ' + "[" * 5000 + "]" * 5000 + ", ")), "nested deeper"),
        (lambda: trace_text(event("x" * 90_000_000)), "longer than the limit"),
        (
            lambda: zstandard.compress(b'{"traceEvents": [' + b" " * 300_000_000),
            "inflates more than",
        ),
        (lambda: trace_text(*['{"ph":"B","ts":1}'] * 1001), "open at once"),
        (lambda: '{"settings": 1}', "traceEvents"),
    ],
)
def test_input_beyond_the_limits_is_refused(read, monkeypatch, content, cause):
    monkeypatch.setattr(pairs, "MAX_OPEN_RANGES", 1000)
    with pytest.raises(gputrace.InputError, match=cause):
        read(content())


@pytest.mark.parametrize(("zeros", "piece"), [(9, 300), (130, 1 << 20), (400, 300)])
def test_zeros_lose_only_the_events_that_they_touch_and_are_noted(read, monkeypatch, piece, zeros):
    monkeypatch.setattr(document, "PIECE_BYTES", piece)
    events = [event(f"k{n}", ts=n + 1, args='"dims": [[1], []], ') for n in range(9)]
    text = trace_text(*events)
    first = text.index(events[1])
    for start in range(first, first + len(events[1]) + 2, 7):
        damaged = text[:start] + "\0" * zeros + text[start + zeros :]
        names, notes = read(damaged, threads=1)
        assert names == [f"k{n}" for n, whole in enumerate(events) if whole in damaged], start
        assert "skipped_events" in notes, start


def test_a_file_that_ends_in_zeros_is_cut_short(read):
    text = trace_text(event("first"), event("lost"))[:-30] + "\0" * 4096
    with pytest.raises(gputrace.InputError, match="ends in zeros"):
        read(text)
    names, notes = read(text, salvage=True)
    assert (names, list(notes)) == (["first"], ["truncated"])


def test_zeros_outside_the_events(read):
    assert read(trace_text(event()) + "\0" * 99) == (["k"], {})
    names, notes = read(trace_text(event(), before='"a": 1' + "\0" * 99))
    assert (names, list(notes)) == (["k"], ["repaired_text"])


@pytest.mark.parametrize("seed", range(5))
def test_a_category_is_a_list_of_words(read, seed):
    rng = random.Random(seed)
    words = ("kernel", "KERNEL", "kernels", "gpu", "", "x kernel", "python_function")
    lists = [rng.choice((",", " , ")).join(rng.choices(words, k=n % 4 + 1)) for n in range(60)]
    text = trace_text(*(event(words, ts=n + 1, cat=words) for n, words in enumerate(lists)))
    expected = [words for words in lists if "kernel" in map(str.strip, words.lower().split(","))]
    assert read(text)[0] == expected
