"""Times gputrace beside its peers, whole process, and prints the table of docs/performance.md.

    python bench/peers.py WORK_FOLDER [--only NAME ...]

The folder needs 20 GB. It keeps the inputs and the peers' virtual environments between runs.
Inputs are tiled from the corpus (GPUTRACE_CORPUS) by the `tile-trace` script in `tools/` beside it.
"""

import argparse
import gzip
import os
import shutil
import sys
import tempfile
import uuid
from functools import partial
from pathlib import Path

from timing import GPUTRACE, Run, in_turns, run, typical

ROOT = Path(__file__).parents[1]
CORPUS = Path(os.environ.get("GPUTRACE_CORPUS", ROOT.parent / "shared/corpus"))

PEERS = {
    # Without DuckDB's SQLite extension nsys-ai takes a slow path, which would be unfair to it.
    "nsys-ai": [
        "nsys-ai==0.3.0",
        "duckdb==1.5.5",
        "duckdb-extensions",
        "duckdb-extension-sqlite-scanner==1.5.5",
    ],
    "hta": ["HolisticTraceAnalysis==0.5.0", "pandas<3", "msgspec"],
}
KINETO_STEPS = 75
SKILLS = ("top_kernels", "gpu_idle_gaps", "overlap_breakdown", "nvtx_layer_breakdown")
LIMITED_REPORTS = (
    "-r kernels --by region",
    "-r kernels --by launch-config --by stream",
    "-r regions --raw-names --top 10",
)
HTA = """
import sys
from hta.trace_analysis import TraceAnalysis
trace = TraceAnalysis(trace_dir=sys.argv[1])
trace.get_temporal_breakdown(visualize=False)
trace.get_gpu_kernel_breakdown(visualize=False)
trace.get_idle_time_breakdown(visualize=False)
"""
HTA_PATH = """
import sys
from hta.trace_analysis import TraceAnalysis
trace = TraceAnalysis(trace_dir=sys.argv[1])
_, found = trace.critical_path_analysis(0, "ProfilerStep", (0, int(sys.argv[2]) - 1))
assert found
"""
OUR_LIBRARIES = """
import duckdb, llvmlite.binding, numpy, pyarrow.compute, pyarrow.parquet, typer
duckdb.sql("SELECT 1").fetchall()
"""
MSGSPEC = """
import sys, msgspec
class Args(msgspec.Struct):
    correlation: int | None = None
    device: int | None = None
    stream: int | None = None
class Event(msgspec.Struct):
    ph: str = ""
    cat: str = ""
    name: str = ""
    pid: int | str = 0
    tid: int | str = 0
    ts: float = 0
    dur: float = 0
    args: Args | None = None
class Trace(msgspec.Struct):
    traceEvents: list[Event]
msgspec.json.decode(open(sys.argv[1], "rb").read(), type=Trace)
"""


class Bench:
    def __init__(self, folder):
        self.folder, self.store = folder, folder / "stores"

    def peer(self, name):
        bin = self.folder / name / "bin"
        if not bin.exists():
            run(sys.executable, "-m", "venv", bin.parent)
            run(bin / "pip", "install", *PEERS[name])
        return bin

    def tiled(self, name, source, copies):
        if not (path := self.folder / name).exists():
            run(sys.executable, CORPUS.parent / "tools/tile-trace", CORPUS / source, copies, path)
        return path

    def nsys(self, millions=10):
        return self.tiled(
            f"nsys-{millions}m.sqlite", "nsys-sqlite/h100-2gpu.sqlite", 366 * millions // 10
        )

    def kineto(self, name="kineto-1m.json", copies=25):
        return self.tiled(name, "kineto/nccl-training.json.gz", copies)

    def generated(self, millions, processes=1):
        path = self.folder / f"generated-{millions}m-{processes}.sqlite"
        if not path.exists():
            run(GPUTRACE, "generate", path, "--events", millions * 10**6, "--processes", processes)
        return path

    def copies(self, name, pattern, count):
        """A folder of the corpus's files that match, in turn."""
        folder = self.folder / f"{name}-{count}"
        if not folder.exists():
            folder.mkdir()
            sources = sorted(CORPUS.glob(pattern))
            for rank in range(count):
                source = sources[rank % len(sources)]
                shutil.copy(source, folder / f"rank-{rank}{''.join(source.suffixes)}")
        return folder

    def ranks(self, count=128):
        return self.copies("ranks", "kineto/two-ranks/*.json*", count)

    def large_job(self):
        folder = self.folder / "job-64"
        if not folder.exists():
            size = ("--events", 4 * 10**6, "--processes", 64)
            run(GPUTRACE, "generate", folder, "--format", "kineto", *size)
        return folder

    def marks(self):
        path = self.folder / "marks-2m.json"
        if not path.exists():
            with path.open("w") as file:
                file.write('[{"ph":"X","cat":"kernel","name":"k","ts":1,"dur":1}')
                for n in range(2_000_000):
                    phase = "BE"[n % 2]
                    file.write(f',{{"ph":"{phase}","name":"r{n // 2 % 50}","ts":{n + 1},"tid":1}}')
                file.write("]")
        return path

    def raw_page(self, launches=45_000):
        path = self.folder / "ncu-raw.csv"
        if not path.exists():
            source = CORPUS / "ncu/raw-wide-pascal-vectoradd.csv"
            header, units, *rows = source.read_text().splitlines(keepends=True)
            with path.open("w") as file:
                file.write(header + units)
                for number in range(launches):
                    _, _, cells = rows[number % len(rows)].partition(",")
                    file.write(f'"{number}",{cells}')
        return path

    def from_store(self, *arguments, times=3):
        """Each run differs in an option that changes no row, so that no kept report is found."""
        command = [GPUTRACE, *arguments, "--store", self.store]
        return typical(run(*command, f"--communication={uuid.uuid4()}") for _ in range(times))

    def cold(self, path, *flags, command="aggregate", times=5):
        """With no store yet. The input is in the page cache, and the kernels are compiled."""
        work = self.cold_work(path, *flags, command=command)
        return typical(work() for _ in range(times))

    def cold_work(self, *arguments, command="aggregate"):
        """A function that makes one `cold` run. It has been run once."""
        work = partial(self.without_store, command, *arguments)
        work()
        return work

    def without_store(self, *arguments):
        shutil.rmtree(self.store, ignore_errors=True)
        return run(GPUTRACE, *arguments, GPUTRACE_STORE=str(self.store))

    def against_nsys_ai(self):
        bin, copy = self.peer("nsys-ai"), self.folder / "copy"
        run(
            bin / "python",
            "-c",
            "import duckdb_extensions as d; d.import_extension('sqlite_scanner')",
        )
        skill = [bin / "nsys-ai", "skill", "run"]
        path = copy / self.nsys().name

        def their_commands():
            shutil.rmtree(copy, ignore_errors=True)
            copy.mkdir()
            shutil.copy(self.nsys(), path)  # It may write to its input.
            os.sync()
            runs = [run(*skill, name, path) for name in SKILLS]
            os.sync()
            return Run(sum(r.seconds for r in runs), max(r.megabytes for r in runs))

        ours, theirs = in_turns(self.cold_work(self.nsys()), their_commands, times=5)
        yield "nsys-10m, no store", ours, "nsys-ai, four commands", theirs
        for reports in ("", "-r kernels", "-r critical_path", "-f markdown", "-f html"):
            ours = [GPUTRACE, "aggregate", self.nsys(), *reports.split(), "--store", self.store]
            run(*ours)
            works = partial(run, *ours), partial(run, *skill, SKILLS[0], path)
            cached, their_cached = in_turns(*works, times=11)
            label = f"nsys-10m, `{reports}`" if reports else "nsys-10m, the default reports"
            yield f"{label} asked again", cached, "nsys-ai's cached `top_kernels`", their_cached

    def hta_work(self, script, *arguments):
        (folder := self.folder / "hta-input").mkdir(exist_ok=True)
        shutil.copy(self.kineto(), folder)
        return partial(run, self.peer("hta") / "python", "-c", script, folder, *arguments)

    def against_hta(self):
        ours, theirs = in_turns(self.cold_work(self.kineto()), self.hta_work(HTA), times=5)
        yield "kineto-1m, no store", ours, "HolisticTraceAnalysis", theirs

    def critical_path(self):
        our_work = self.cold_work(self.kineto(), "-r", "critical_path")
        ours, theirs = in_turns(our_work, self.hta_work(HTA_PATH, KINETO_STEPS), times=3)
        yield "kineto-1m, `critical_path`, no store", ours, "HolisticTraceAnalysis", theirs

    def paths(self):
        for path in (self.nsys(5), self.nsys()):
            choices = ("-r critical_path", "--scale host=0.5", "-r what_if")
            works = [self.cold_work(path, *flags.split()) for flags in choices]
            default, *others = in_turns(self.cold_work(path), *works, times=5)
            for flags, ours in zip(choices, others, strict=True):
                yield f"{path.stem}, `{flags}`, no store", ours, "the default reports", default

    def small_trace(self):
        our_work = self.cold_work(CORPUS / "kineto/alexnet.json.gz")
        for label, code in (("", OUR_LIBRARIES), (" and Numba", f"import numba{OUR_LIBRARIES}")):
            ours, empty = in_turns(our_work, partial(run, sys.executable, "-c", code), times=11)
            yield "alexnet, no store", ours, f"importing our libraries{label}; one query", empty

    def large_json(self):
        path, small = self.kineto("kineto-2gb.json", 228), self.kineto()
        decode = typical(run(self.peer("hta") / "python", "-c", MSGSPEC, small) for _ in range(3))
        scaled = Run(decode.seconds * path.stat().st_size / small.stat().st_size, decode.megabytes)
        yield (
            "2 GB PyTorch trace",
            self.cold(path, times=3),
            "msgspec on kineto-1m, time scaled by bytes",
            scaled,
        )
        if not (zipped := path.with_suffix(".json.gz")).exists():
            with path.open("rb") as plain, gzip.open(zipped, "wb", compresslevel=6) as packed:
                shutil.copyfileobj(plain, packed)
        yield "the same, gzipped", self.cold(zipped, times=3), "", None

    def unique_names(self):
        yield (
            "10M generated events, unique `op_id` names",
            self.cold(self.generated(10)),
            "nsys-10m",
            self.cold(self.nsys()),
        )

    def other_traces(self):
        nccl = self.tiled("nccl-6m.sqlite", "nsys-sqlite/nccl-2gpu-before.sqlite", 200)
        jax = self.tiled("jax-1m.json", "jax/mi300-conv.trace.json.gz", 200)
        for path, other in ((nccl, self.nsys()), (jax, self.kineto())):
            ours, beside = in_turns(self.cold_work(path), self.cold_work(other), times=5)
            yield f"{path.stem}, no store", ours, other.stem, beside

    def hundred_million(self):
        tenth = self.cold(self.nsys(), times=3)
        yield "nsys-100m, no store", self.cold(self.nsys(100), times=1), "nsys-10m", tenth
        of_store = partial(self.from_store, "aggregate", self.nsys(100), times=1)
        of_window = partial(of_store, "--start=1000s", "--end=1003.55s")
        whole, window = in_turns(of_store, of_window, times=5)
        yield "a window of 0.1% of its store", window, "the whole store", whole

    def many_sources(self):
        paths = self.ranks(), self.kineto(), self.generated(1, processes=1000)
        ranks, kineto, processes = in_turns(*map(self.cold_work, paths), times=7)
        yield "ranks-128, no stores", ranks, "kineto-1m", kineto
        yield "1,000 processes in one file of 1M events", processes, "kineto-1m", kineto

    def small_sources(self):
        works = self.cold_work(self.ranks(1024)), self.cold_work(self.ranks())
        thousand, hundred = in_turns(*works, times=3)
        yield "ranks-1024, no stores", thousand, "ranks-128", hundred
        again = partial(run, GPUTRACE, "aggregate", self.ranks(1024), "--store", self.store)
        again()
        yield "the same, asked again", typical(again() for _ in range(3)), "", None
        exports = [self.copies("ncu", "ncu/details-rules-numba.csv", count) for count in (64, 1)]
        many, one = in_turns(*map(self.cold_work, exports), times=5)
        yield "64 exports of Nsight Compute, no stores", many, "one of them", one

    def large_sources(self):
        works = self.cold_work(self.large_job()), self.cold_work(self.large_job(), "--threads=1")
        ours, alone = in_turns(*works, times=3)
        yield "64 generated ranks, 4M events, no stores", ours, "on one thread", alone

    def large_results(self):
        query = [GPUTRACE, "sql", self.nsys(), "FROM ops", "--store", self.store, "-o", os.devnull]
        run(*query)
        formats = ("csv", "json", "parquet")
        works = [partial(run, *query, "-f", format) for format in formats]
        table, *others = in_turns(partial(run, *query), *works, times=3)
        for format, ours in zip(formats, others, strict=True):
            yield f"every op of nsys-10m's store as {format}", ours, "as a table", table

    def memory_limits(self):
        run(GPUTRACE, "convert", self.generated(1), "-o", self.store / "copies/0.gputrace")
        for number in range(1, 32):
            copy = self.store / f"copies/{number}.gputrace"
            shutil.copytree(self.store / "copies/0.gputrace", copy, dirs_exist_ok=True)
        stores = self.from_store("aggregate", self.store / "copies", "--memory-limit=500MB")
        yield "32 stores of 1M events, `--memory-limit 500MB`", stores, "", None
        limit = "--memory-limit=512MB"
        for label, path in (("nsys-10m", self.nsys()), ("generated-10m", self.generated(10))):
            for flags in LIMITED_REPORTS:
                ours = self.cold(path, limit, *flags.split(), times=1)
                yield f"{label}, 512MB, `{flags}`", ours, "", None
        both = self.cold(self.nsys(), self.generated(10), limit, command="diff", times=1)
        yield "`diff` of those two, 512MB", both, "", None
        yield "2M `B`/`E` marks, 512MB", self.cold(self.marks(), limit, times=1), "", None
        yield "ncu's raw page, 512MB", self.cold(self.raw_page(), limit, times=1), "", None

    def first_run(self):
        def first(path):
            with tempfile.TemporaryDirectory() as empty:
                return run(GPUTRACE, "aggregate", path, "--store", empty, NUMBA_CACHE_DIR=empty)

        for label, path in (("nsys-10m", self.nsys()), ("kineto-1m", self.kineto())):
            ours, later = in_turns(partial(first, path), self.cold_work(path), times=3)
            yield f"{label}, first run after installing", ours, "later runs", later
        yield "`--help`", typical(run(GPUTRACE, "--help") for _ in range(9)), "", None


def main():
    parts = ["against_nsys_ai", "against_hta", "large_json", "unique_names", "hundred_million"]
    parts += ["critical_path", "paths", "small_trace", "other_traces", "large_results"]
    parts += ["many_sources", "small_sources", "large_sources", "memory_limits", "first_run"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments = parser.parse_args()
    arguments.folder.mkdir(exist_ok=True)
    bench = Bench(arguments.folder.resolve())
    print("| work | gputrace | beside | which takes | its time over ours |\n|---|---|---|---|---|")
    for part in arguments.only:
        for work, ours, other, theirs in getattr(bench, part)():
            ratio = f"{theirs.seconds / ours.seconds:.3g}" if theirs else ""
            print(f"| {work} | {ours} | {other} | {theirs or ''} | {ratio} |", flush=True)


if __name__ == "__main__":
    main()
