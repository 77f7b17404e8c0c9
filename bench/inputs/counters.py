"""Hardware metrics, in each layout."""

from functools import partial

from formats.recording import write
from metrics import exports
from metrics.exports import DURATION, LATENCY, STORE_REQUESTS, STORE_SECTORS, stall, thread_ops
from metrics.test_verdicts import NAMES

LAUNCH_SHARE, ROW_SHARE = 500, 50
KERNELS = 100


def _launch(number):
    metrics = {
        DURATION: ("ns", 5000 + number),
        NAMES["sm"]: ("%", number % 90 + 0.5),
        NAMES["memory"]: ("%", number % 70 + 0.5),
        NAMES["waves"]: 6.5,
        STORE_REQUESTS: 1000 + number,
        STORE_SECTORS: ("sector", 20_000 + number),
        LATENCY: ("cycle", 20.0),
        **{stall(reason): ("inst", 4.5) for reason in ("wait", "barrier", "long_scoreboard")},
        **{thread_ops(op): ("inst", 10**9 + number) for op in ("fadd", "fmul", "ffma")},
    }
    return exports.Launch(f"kernel_{number % KERNELS}(float*)", metrics)


def _export(folder, events, layout):
    launches = [_launch(number) for number in range(events // LAUNCH_SHARE)]
    return write(folder / "export.txt", layout(launches))


def _many_exports(folder, events):
    """Their size is fixed, since only their number counts."""
    for number in range(32):
        write(folder / f"export-{number}.txt", exports.details([_launch(number)]))
    return folder


def _source_page(folder, events):
    figures = ["# Samples", "Instructions Executed", "stall_long_sb", "stall_wait"]
    rows = [["File Path", "/src/k.cu"], ["Function Name", "k"]]
    rows.append(["Line No", "Source", "Address", "Source", *figures])
    for line in range(1, events // ROW_SHARE // 2):
        rows.append([line, "y = x + 1;", "-", "-", 30, 1000 + line, 25, 5])
        rows.append(["", "", hex(16 * line), "FADD R1, R1, 1", 30, 1000 + line, 25, 5])
    return write(folder / "source.csv", exports.as_csv(rows))


def _nvprof_metrics(folder, events):
    values = {"gld_throughput": "1.5GB/s", "gld_efficiency": "50.5%", "l2_utilization": "Low (2)"}
    rows = [["Device", "Kernel", "Invocations", "Metric Name", "Min", "Max", "Avg"]]
    for number in range(events // ROW_SHARE // len(values)):
        for metric, value in values.items():
            rows.append(["Tesla (0)", f"kernel_{number}(int)", 4, metric, value, value, value])
    return write(folder / "metrics.csv", exports.as_csv(rows))


WRITERS = {
    "ncu-details": partial(_export, layout=exports.details),
    "ncu-raw": partial(_export, layout=exports.raw),
    "ncu-summary": partial(_export, layout=exports.summary),
    "ncu-transposed": partial(_export, layout=exports.transposed),
    "ncu-text": partial(_export, layout=exports.text),
    "ncu-source": _source_page,
    "nvprof-metrics": _nvprof_metrics,
    "many-exports": _many_exports,
}
