"""CPU samples of an Nsight Systems export."""

import random
import sqlite3
from contextlib import closing

import pytest

import gputrace
from gputrace.readers.nsys.stack_frames import function_name
from gputrace.readers.plumbing.sqlite import pages
from gputrace.runtime import sorting
from readers.test_nsys import MAIN, OTHER, TABLES, exported

APP, LIBC, CUDA = "/opt/app", "/lib/libc-2.28.so", "/lib/libcuda.so.550.54"
START = [("__libc_start_main", LIBC), ("_start", APP)]


def samples_of(path, samples, switches=(), kind="sqlite", shuffle=lambda rows: None):
    """A sample is (time, thread, stack), with the innermost frame first."""
    strings = {text: id for id, text in TABLES["StringIds"][1]}

    def string(text):
        return strings.setdefault(text, len(strings) + 1)

    events = [(id, time, thread, 1) for id, (time, thread, _) in enumerate(samples)]
    frames = [
        (id, string(symbol or "0x7f00"), string(module), None if symbol else 1, depth)
        for id, (_, _, stack) in enumerate(samples)
        for depth, (symbol, module) in enumerate(stack)
    ]
    events.append((len(samples), 1, MAIN, 0))  # Taken at a context switch.
    frames.append((len(samples), string("blocked"), string(APP), None, 0))
    shuffle(frames)
    tables = TABLES | {
        "StringIds": ("id value", [(id, text) for text, id in strings.items()]),
        "COMPOSITE_EVENTS": ("id start globalTid cpuCycles", events),
        "SAMPLING_CALLCHAINS": ("id symbol module unresolved stackDepth", frames),
    }
    if switches:
        tables["SCHED_EVENTS"] = ("start globalTid isSchedIn", switches)
    with gputrace.open(exported(path, tables, kind)) as trace:
        query = "select thread, start_ns, name, weight_ns from samples order by all"
        return [tuple(row.values()) for row in trace.sql(query).to_pylist()], trace.notes


@pytest.mark.parametrize("kind", ["sqlite", "parquet"])
def test_a_sample_is_named_after_the_programs_function_and_what_it_called(tmp_path, kind):
    stacks = {
        "write_row > printf": [
            ("__printf_fp", LIBC),
            ("__printf", LIBC),
            ("write_row(int)", APP),
            ("main", APP),
            *START,
        ],
        "main": [("main", APP), *START],
        "compare": [("compare", APP), ("qsort", LIBC), ("main", APP)],
        "Grid::clear > std::vector::clear": [
            ("std::vector<int, std::allocator<int> >::clear()", APP),
            ("Grid<3>::clear()", APP),
        ],
        "run > cudaFree": [(None, CUDA), ("__cudart105", APP), ("cudaFree", APP), ("run", APP)],
        "run > [libcuda.so]": [(None, CUDA), (None, APP), ("run", APP)],
        "? > memcpy": [("memcpy", LIBC), ("[Max depth]", "[Max depth]")],
        "? > [app]": [(None, APP), *START],
        "PyFloat_Repr": [("PyFloat_Repr", "/lib/libpython3.12.so.1.0"), ("main", APP)],
    }
    samples = [(time, MAIN, stack) for time, stack in enumerate([*stacks.values(), []])]
    rows, notes = samples_of(tmp_path / "export", samples, kind=kind)
    assert [name for _, _, name, _ in rows] == list(stacks)
    assert any("CPU samples with no stack (1)" in note.message for note in notes)


def slow_name(stack):
    names = [symbol or "[app]" for symbol, _ in stack]
    own = [depth for depth, (symbol, module) in enumerate(stack) if symbol and module == APP]
    if not own:
        return f"? > {names[0]}"
    called = [symbol for symbol, module in stack[: own[0]] if module == LIBC]
    return " > ".join([names[own[0]], *called[-1:]])


@pytest.mark.parametrize("seed", range(4))
def test_stacks_may_be_cut_anywhere_and_their_pieces_in_any_order(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(pages, "BATCH_BYTES", 1)
    rng = random.Random(seed)

    def frame(depth):
        choices = [(f"library{depth}", LIBC), (None, APP), (f"own{depth}", APP)]
        return rng.choices(choices, weights=(4, 3, 1))[0]

    def shuffle_pieces(frames):
        pieces = [frames[start : start + 5] for start in range(0, len(frames), 5)]
        rng.shuffle(pieces)
        frames[:] = [each for piece in pieces for each in piece]

    stacks = [[frame(depth) for depth in range(rng.randint(1, 14))] for _ in range(300)]
    samples = [(time, MAIN, stack) for time, stack in enumerate(stacks)]
    rows, _ = samples_of(tmp_path / "export", samples, shuffle=shuffle_pieces)
    assert [name for _, _, name, _ in rows] == list(map(slow_name, stacks))


def test_samples_may_have_an_empty_table_of_stacks(tmp_path):
    samples = ("id start globalTid cpuCycles", [(0, 5, MAIN, 1)])
    path = exported(tmp_path / "export", TABLES | {"COMPOSITE_EVENTS": samples})
    with closing(sqlite3.connect(path)) as database:
        database.execute("CREATE TABLE SAMPLING_CALLCHAINS (id, symbol, module, stackDepth)")
    with gputrace.open(path) as trace:
        assert any("CPU samples with no stack (1)" in note.message for note in trace.notes)


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("std::vector<int>* ns::fill<std::pair<int, int> >(int (*)(int)) [clone .0]", "ns::fill"),
        ("Row::operator<<(int) const", "Row::operator<<"),
        ("run(int) const::{lambda(int)#1}::operator()(int)", "run::{lambda#1}::operator()"),
        ("operator new(unsigned long)", "operator new"),
        ("(anonymous namespace)::step()", "step"),
        ("solver_mp_relax_", "solver_mp_relax_"),
    ],
)
def test_a_function_keeps_its_namespaces_only(symbol, name):
    assert function_name(symbol) == name


@pytest.mark.parametrize("seed", range(3))
def test_a_sample_stands_for_what_its_thread_ran_since_the_last(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(sorting, "CHUNKS_PER_RUN", 9)
    monkeypatch.setattr(sorting, "RUN_BYTES", 2000)
    monkeypatch.setattr(sorting, "MERGE_ROWS", 7)
    rng = random.Random(seed)
    samples, switches, expected = [], [], []
    for thread in (MAIN, OTHER):
        time = 0
        for number in range(150):
            run = rng.choice((10, 10, 10, 25, 200))
            time += run
            if rng.random() < 0.3:
                pause = rng.randrange(1, 500)
                switches += [(time - 3, thread, 0), (time - 3 + pause, thread, 1)]
                time += pause
            name = rng.choice("fgh")
            samples.append((time, thread, [("a", LIBC), ("b", LIBC), (name, APP), ("main", APP)]))
            expected.append((thread & 0xFF, time, f"{name} > b", min(run, 80) if number else 10))
    rng.shuffle(samples)
    rows, _ = samples_of(tmp_path / "export", samples, switches, "parquet", shuffle=rng.shuffle)
    assert rows == expected
