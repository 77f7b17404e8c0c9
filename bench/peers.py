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
from pathlib import Path

from timing import GPUTRACE, Run, run, typical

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

    def ranks(self):
        folder = self.folder / "ranks-128"
        if not folder.exists():
            folder.mkdir()
            pair = sorted((CORPUS / "kineto/two-ranks").glob("*.json*"))
            for rank in range(128):
                source = pair[rank % 2]
                shutil.copy(source, folder / f"rank-{rank}{''.join(source.suffixes)}")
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

    def from_store(self, *arguments, times=3):
        """Each run differs in an option that changes no row, so that no kept report is found."""
        command = [GPUTRACE, *arguments, "--store", self.store]
        return typical(run(*command, f"--communication={uuid.uuid4()}") for _ in range(times))

    def cold(self, path, *flags, command="aggregate", times=5):
        """With no store yet. The input is in the page cache, and the kernels are compiled."""
        (measured,) = self.cold_in_turns([path, *flags], command=command, times=times)
        return measured

    def cold_in_turns(self, *works, command="aggregate", times=5):
        """`cold` of each list of arguments. Taking turns evens out the machine's drift."""
        rounds = [[self.without_store(command, *work) for work in works] for _ in range(times + 1)]
        return [typical(runs) for runs in zip(*rounds[1:], strict=True)]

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
        shutil.rmtree(copy, ignore_errors=True)
        copy.mkdir()
        skill = [bin / "nsys-ai", "skill", "run"]
        path = shutil.copy(self.nsys(), copy)  # It may write to its input.
        runs = [run(*skill, name, path) for name in SKILLS]
        theirs = Run(sum(r.seconds for r in runs), max(r.megabytes for r in runs))
        yield "nsys-10m, no store", self.cold(self.nsys()), "nsys-ai, four commands", theirs
        for reports in ("", "-r kernels", "-r critical_path"):
            ours = [GPUTRACE, "aggregate", self.nsys(), *reports.split(), "--store", self.store]
            run(*ours)
            pairs = [(run(*ours), run(*skill, SKILLS[0], path)) for _ in range(11)]
            cached, their_cached = map(typical, zip(*pairs, strict=True))
            label = f"nsys-10m, `{reports}`" if reports else "nsys-10m, the default reports"
            yield f"{label} asked again", cached, "nsys-ai's cached `top_kernels`", their_cached

    def against_hta(self):
        (folder := self.folder / "hta-input").mkdir(exist_ok=True)
        shutil.copy(self.kineto(), folder)
        theirs = run(self.peer("hta") / "python", "-c", HTA, folder)
        yield "kineto-1m, no store", self.cold(self.kineto()), "HolisticTraceAnalysis", theirs

    def critical_path(self):
        (folder := self.folder / "hta-input").mkdir(exist_ok=True)
        shutil.copy(self.kineto(), folder)
        ours = self.cold(self.kineto(), "-r", "critical_path")
        theirs = run(self.peer("hta") / "python", "-c", HTA_PATH, folder, KINETO_STEPS)
        yield "kineto-1m, `critical_path`, no store", ours, "HolisticTraceAnalysis", theirs

    def paths(self):
        for path in (self.nsys(5), self.nsys()):
            default = self.cold(path, times=3)
            for flags in ("-r critical_path", "--scale host=0.5", "-r what_if"):
                ours = self.cold(path, *flags.split(), times=3)
                yield f"{path.stem}, `{flags}`, no store", ours, "the default reports", default

    def small_trace(self):
        ours = self.cold(CORPUS / "kineto/alexnet.json.gz", times=11)
        for label, code in (("", OUR_LIBRARIES), (" and Numba", f"import numba{OUR_LIBRARIES}")):
            empty = typical(run(sys.executable, "-c", code) for _ in range(11))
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

    def hundred_million(self):
        tenth = self.cold(self.nsys(), times=3)
        yield "nsys-100m, no store", self.cold(self.nsys(100), times=1), "nsys-10m", tenth
        whole = self.from_store("aggregate", self.nsys(100), times=1)
        window = self.from_store("aggregate", self.nsys(100), "--start=1000s", "--end=1003.55s")
        yield "a window of 0.1% of its store", window, "the whole store", whole

    def many_sources(self):
        ranks, kineto, processes = self.cold_in_turns(
            [self.ranks()], [self.kineto()], [self.generated(1, processes=1000)], times=7
        )
        yield "ranks-128, no stores", ranks, "kineto-1m", kineto
        yield "1,000 processes in one file of 1M events", processes, "kineto-1m", kineto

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

    def first_run(self):
        for label, path in (("nsys-10m", self.nsys()), ("kineto-1m", self.kineto())):
            with tempfile.TemporaryDirectory() as empty:
                first = run(GPUTRACE, "aggregate", path, "--store", empty, NUMBA_CACHE_DIR=empty)
            yield (
                f"{label}, first run after installing",
                first,
                "later runs",
                self.cold(path, times=3),
            )
        yield "`--help`", typical(run(GPUTRACE, "--help") for _ in range(9)), "", None


def main():
    parts = ["against_nsys_ai", "against_hta", "large_json", "unique_names", "hundred_million"]
    parts += ["critical_path", "paths", "small_trace"]
    parts += ["many_sources", "memory_limits", "first_run"]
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
