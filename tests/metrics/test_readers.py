import random
from collections import defaultdict
from types import SimpleNamespace

import pyarrow as pa
import pytest

from gputrace.errors import InputError
from gputrace.model.options import ReadOptions
from gputrace.readers.counters import READERS, cells, transposed
from gputrace.readers.plumbing.files import HEAD_BYTES, InputFile
from gputrace.runtime import sorting, spill
from gputrace.runtime.threads import Workers
from metrics import exports
from metrics.exports import DURATION, STORE_SECTORS, Launch


@pytest.fixture
def read(tmp_path):
    def read(content, *, decimal=None, salvage=False, encoding="utf-8"):
        path = tmp_path / "export.txt"
        path.write_bytes(content.encode(encoding))
        file, tables, notes = InputFile(path, "export.txt"), defaultdict(list), {}
        rows = tables["metrics"]
        sink = SimpleNamespace(
            options=ReadOptions(decimal=decimal),
            salvage=salvage,
            scratch=tmp_path,
            workers=Workers(1),
            add=lambda table, piece: tables[table].extend(pa.table(piece).to_pylist()),
            note=lambda code, _count, detail="": notes.update({code: detail}),
            progress=lambda *_: None,
        )
        (reader,) = [reader for reader in READERS if reader.recognises(file)]
        reader.read([file], sink)
        values = {(row["name"], row["metric"]): row["value"] for row in rows}
        return SimpleNamespace(rows=rows, gpus=tables["gpus"], notes=notes, values=values)

    return read


every_layout = pytest.mark.parametrize("layout", exports.LAYOUTS)
KERNEL = "void k<(int)2, float>(T2 *, int)"
LAUNCHES = [
    Launch(
        KERNEL,
        {
            DURATION: ("usecond", 1741.86),
            STORE_SECTORS: ("sector", 4194304),
            "dram__bytes.sum.per_second": ("Gbyte/s", 1.5),
            "sm__cycles_elapsed.avg.per_second": ("cycle/nsecond", 1.25),
            "lts__t_sector_hit_rate.pct": ("%", "n/a"),
            "l1tex__t_sector_hit_rate.pct": ("%", "(!) nan"),
            "launch__func_cache_config": "CachePreferNone",
        },
    )
]


@every_layout
@pytest.mark.parametrize(("decimal", "encoding"), [(".", "utf-8"), (",", "utf-16")])
def test_every_layout_gives_base_units(read, layout, decimal, encoding):
    found = read(layout(LAUNCHES, decimal).replace("\n", "\r\n"), encoding=encoding)
    assert [(row["unit"], row["value"], row["text"]) for row in found.rows] == [
        ("ns", 1741860, None),
        ("sector", 4194304, None),
        ("byte/s", 1.5e9, None),
        ("cycle/s", 1.25e9, None),
        ("%", None, None),
        ("%", None, None),
        (None, None, "CachePreferNone"),
    ]
    assert {(row["name"], row["process"]) for row in found.rows} == {(KERNEL, 7)}
    assert not found.notes


@every_layout
def test_an_open_decimal_mark_asks_for_the_flag(read, layout):
    content = layout([Launch("k", {DURATION: ("us", "1.234")})])
    with pytest.raises(InputError, match=r"line \d+: '1.234.*--decimal"):
        read(content)
    assert read(content, decimal=".").values["k", DURATION] == 1234
    assert read(content, decimal=",").values["k", DURATION] == 1234000


@pytest.mark.parametrize(
    ("other", "expected"),
    [(("%", "3,50"), 1234000), (("%", "3.50"), 1234), (("sector", "65,536"), 1234)],
)
def test_a_later_value_settles_the_decimal_mark(read, other, expected):
    launch = Launch("k", {DURATION: ("us", "1.234"), STORE_SECTORS: other})
    assert read(exports.details([launch])).values["k", DURATION] == expected


@every_layout
def test_a_bad_number_names_its_line(read, layout):
    content = layout([Launch("k", {DURATION: ("ns", 5), STORE_SECTORS: ("sector", "12x4")})])
    line = content[: content.index("12x4")].count("\n") + 1
    with pytest.raises(InputError, match=f"export.txt: line {line}: '12x4.*not a number"):
        read(content)


def test_a_row_that_lost_its_cells_names_its_line(read):
    with pytest.raises(InputError, match="line 12: the row has no value"):
        read(exports.details(LAUNCHES) + '"1","7","k"\n')


@pytest.mark.parametrize("layout", [exports.details, exports.transposed, exports.text])
def test_a_file_cut_inside_a_number_needs_salvage(read, layout):
    content = layout(LAUNCHES)
    content = content[: content.index("4,194,304") + 5]
    with pytest.raises(InputError, match="--salvage"):
        read(content)
    found = read(content, salvage=True)
    assert (found.values, list(found.notes)) == ({(KERNEL, DURATION): 1741860}, ["truncated"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_the_viewers_export_may_start_with_a_megabyte_of_names(read, encoding):
    names = [f"{'k' * 2000}{number}" for number in range(600)]
    content = exports.transposed([Launch(name, {DURATION: ("ns", 5)}) for name in names])
    assert content.index(DURATION) > HEAD_BYTES
    assert read(content, encoding=encoding).values == {(name, DURATION): 5 for name in names}


def test_the_viewers_export_may_have_its_names_beyond_the_head(read):
    launches = [Launch(f"k{number}", {DURATION: ("ns", number)}) for number in range(1, 20)]
    ids, *rows = exports.transposed(launches).splitlines(keepends=True)
    times = "Time" + f",{'0' * 60_000}" * len(launches) + "\n"
    assert len(times) > HEAD_BYTES
    found = read("".join([ids, times, *rows]))
    assert found.values == {(f"k{number}", DURATION): number for number in range(1, 20)}


@pytest.mark.parametrize("group_cells", [1, 1000])
def test_the_viewers_export_may_have_empty_columns(read, group_cells, monkeypatch):
    monkeypatch.setattr(transposed, "GROUP_CELLS", group_cells)
    content = f"ID,,0,,1,\nFunction Name,,a,,b,\n{DURATION} [ns],,5,,7,\n"
    assert read(content).values == {("a", DURATION): 5, ("b", DURATION): 7}
    with pytest.raises(InputError, match="line 3: a value's column names no kernel"):
        read(content.replace("5,,7", "5,6,7"))


def test_another_table_with_numbered_columns_is_no_export(tmp_path):
    path = tmp_path / "embeddings.csv"
    row = ",".join(map(str, range(20)))
    path.write_text(f"id,{row}\n" + f"7,{row}\n" * 10_000)
    assert not any(reader.recognises(InputFile(path, path.name)) for reader in READERS)


def test_display_names_go_by_their_unit_and_count_once(read):
    rows = [["ID", "Kernel Name", "Body Item Label", "Metric Name", "Metric Unit", "Metric Value"]]
    rows += [
        [0, "k", *cell]
        for cell in (
            ("", "Memory Throughput", "%", "61.84"),
            ("", "Memory Throughput", "Gbyte/second", "2"),
            ("", "Duration", "us", "3"),
            ("", DURATION, "ns", "3,000"),
            ("Warp State", "Stall MIO Throttle", "inst", "4.30"),
            ("Pipes", "ALU", "%", "9"),
        )
    ]
    assert [(row["metric"], row["value"]) for row in read(exports.as_csv(rows)).rows] == [
        ("gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed", 61.84),
        ("dram__bytes.sum.per_second", 2e9),
        (DURATION, 3000),
        (exports.stall("mio_throttle"), 4.3),
        ("Pipes: ALU", 9),
    ]


@pytest.mark.parametrize("layout", [exports.details, exports.raw, exports.transposed, exports.text])
def test_joined_exports_keep_launches_with_one_id_apart(read, layout):
    content = layout(LAUNCHES).replace("result: 3, fine\n", "")
    rows = read(content * 2).rows
    assert len({row["record"] for row in rows if row["metric"] == DURATION}) == 2


def test_listed_instances_of_a_count_are_added(read):
    launch = Launch("k", {"inst_executed": "1,024.00; 4.00", "thread_inst_executed": "96 (32; 64)"})
    assert list(read(exports.raw([launch])).values.values()) == [1028, 96]


def test_a_text_summary_gives_invocations_and_limits(read):
    (row,) = read("""\
[9] app@host
  k(float *, int), Block Size 256, Grid Size 32, Device 1, 3 invocations
    Section: GPU Speed Of Light Throughput
    Metric Name Metric Unit Minimum  Maximum  Average
    ----------- ----------- -------- -------- --------
    Duration    usecond     1.000000 4.000000 2.000000

""").rows
    wanted = ("name", "device", "launches", "min", "max", "value")
    assert [row[key] for key in wanted] == ["k(float *, int)", 1, 3, 1000, 4000, 2000]


def test_nvprof_values_carry_their_own_units(read):
    rows = read("""\
==42== Metric result:
"Device","Kernel","Invocations","Metric Name","Metric Description","Min","Max","Avg"
"Tesla (1)","k(int)",4,"gld_throughput","",512.000000MB/s,2.000000GB/s,1.000000GB/s
"Tesla (1)","k(int)",4,"gld_efficiency","",25.000000%,75.000000%,50.500000%
"Tesla (1)","k(int)",4,"l2_utilization","","Low (1)","Mid (5)","Low (2)"
""").rows
    assert [tuple(row[key] for key in ("unit", "min", "value", "max", "text")) for row in rows] == [
        ("byte/s", 2**29, 2**30, 2**31, None),
        ("%", 25, 50.5, 75, None),
        (None, 1, 2, 5, "Low"),
    ]
    assert {(row["process"], row["device"], row["launches"]) for row in rows} == {(42, 1, 4)}


def test_a_large_page_of_short_rows_keeps_its_values_and_line_numbers(read):
    launches = [Launch("k" * 500, {DURATION: ("ns", at)}) for at in range(1, 1201)]
    content = exports.details(launches)
    assert len(content) > HEAD_BYTES
    without_last_rule = content[: content.rindex(",\n") + 1]
    assert [row["value"] for row in read(without_last_rule).rows] == list(range(1, 1201))
    with pytest.raises(InputError, match="line 2400: 'bad'"):
        read(content.replace('"1,199"', '"bad"'), decimal=".")


def test_a_header_alone_is_an_error(read):
    with pytest.raises(InputError, match="holds none"):
        read(exports.details([]))


@pytest.mark.parametrize("layout", [exports.details, exports.raw, exports.summary, exports.text])
def test_a_failed_launch_is_noted(read, layout):
    def launch(duration, latency):
        return Launch("k", {DURATION: ("ns", duration), exports.LATENCY: ("cycle", latency)})

    sound = layout([launch(5, 2.5), launch(5, "(!) nan"), launch("n/a", 2.5)])
    assert "failed_launches" not in read(sound).notes
    assert "failed_launches" in read(layout([launch(5, 2.5), launch("(!) nan", "nan")])).notes
    logged = read(f"==ERROR== LaunchFailed\n{sound}")
    assert logged.notes["failed_launches"] == "The profiler says: LaunchFailed"


def test_a_bad_value_in_nvprofs_second_table_names_its_line(read):
    with pytest.raises(InputError, match="line 4: 'many'"):
        read(
            "Kernel,Invocations,Event Name,Min,Max,Avg,Total\nk,1,warps_launched,1,1,1,1\n"
            "Kernel,Invocations,Metric Name,Min,Max,Avg\nk,1,flop_count_sp,1,1,many\n"
        )


def test_gpus_are_named_by_an_attribute_or_by_their_label(read):
    launch = Launch("k", {DURATION: ("ns", 5), "device__attribute_display_name": "H800"})
    (gpu,) = read(exports.raw([launch] * 2)).gpus
    assert (gpu["process"], gpu["device"], gpu["name"]) == (7, 0, "H800")
    labelled = read("Device,Kernel,Invocations,Event Name,Min,Max,Avg\nK80 (1),k,1,warps,1,1,1\n")
    (gpu,) = labelled.gpus
    assert (gpu["process"], gpu["device"], gpu["name"]) == (None, 1, "K80")


def random_launches(chance):
    def launch():
        values = {
            DURATION: ("usecond", chance.randrange(1000, 9999)),
            STORE_SECTORS: ("sector", chance.choice([7, 65536, "n/a"])),
            "launch__func_cache_config": "CachePreferNone",
            "device__attribute_display_name": "Tesla T4",
        }
        return Launch(chance.choice(["f", "g(int)"]), values)

    return [launch() for _ in range(30)]


@every_layout
@pytest.mark.parametrize("seed", range(4))
def test_groups_and_files_on_disk_change_nothing(read, monkeypatch, layout, seed):
    chance = random.Random(seed)
    launches = random_launches(chance)
    launches.append(Launch("h", launches[0].metrics | {DURATION: ("usecond", "(!) nan")}))
    if seed % 2:  # Only the last launch then shows the mark, and else only the counts do.
        launches.append(Launch("i", launches[0].metrics | {DURATION: ("usecond", 0.5)}))
    content = layout(launches, chance.choice(".,"))
    at_once = read(content)
    monkeypatch.setattr(cells, "GROUP_CELLS", chance.randint(1, 9))
    monkeypatch.setattr(transposed, "GROUP_CELLS", chance.randint(1, 99))
    monkeypatch.setattr(spill, "HELD_BYTES", 200)
    monkeypatch.setattr(sorting, "RUN_BYTES", 2000)
    monkeypatch.setattr(sorting, "MERGE_ROWS", 5)
    in_groups = read(content)
    assert len(at_once.rows) >= 3 * len(launches)
    assert sorted(in_groups.rows, key=str) == sorted(at_once.rows, key=str)
    assert in_groups.gpus == at_once.gpus
    assert in_groups.notes == at_once.notes


def test_a_metric_counts_once_wherever_its_repeat_stands(read, monkeypatch):
    monkeypatch.setattr(cells, "GROUP_CELLS", 2)
    launches = [Launch("k", {DURATION: ("ns", at)}) for at in range(1, 21)]
    lines = exports.details(launches).splitlines(keepends=True)
    repeat = lines[3].replace('"ns","1"', '"ns","5"')
    found = read("".join([*lines, repeat]))
    assert sorted(row["value"] for row in found.rows) == list(range(1, 21))
    assert f"line {len(lines) + 1} " in found.notes["repeated_metrics"]


@pytest.mark.parametrize("count", ["0", "n/a", "NaN"])
def test_a_count_of_invocations_that_is_none_is_refused(read, count):
    rows = [["Device", "Kernel", "Invocations", "Metric Name", "Min", "Max", "Avg"]]
    rows.append(["Tesla (0)", "k", 4, "inst_executed", 1, 1, 1])
    rows.append(["Tesla (0)", "k", count, "ipc", 1, 1, 1])
    with pytest.raises(InputError, match=f"line 3: a kernel cannot have {count} invocations"):
        read(exports.as_csv(rows))
