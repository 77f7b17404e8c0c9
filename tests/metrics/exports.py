"""Writes the same launches in each layout of Nsight Compute."""

import csv
import io
from dataclasses import dataclass

DURATION = "gpu__time_duration.sum"
STORE_SECTORS = "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum"
STORE_REQUESTS = "l1tex__t_requests_pipe_lsu_mem_global_op_st.sum"
LATENCY = "smsp__average_warp_latency_per_inst_issued.ratio"


def stall(reason):
    return f"smsp__average_warps_issue_stalled_{reason}_per_issue_active.ratio"


def thread_ops(op, unit="smsp"):
    return f"{unit}__sass_thread_inst_executed_op_{op}_pred_on.sum"


@dataclass
class Launch:
    """Each metric is a number, text as printed, or (unit, either)."""

    name: str
    metrics: dict

    def cells(self, decimal="."):
        for metric, given in self.metrics.items():
            unit, value = given if isinstance(given, tuple) else ("", given)
            if not isinstance(value, str):
                value = f"{value:,}" if isinstance(value, int) else f"{value:,.2f}"
                value = value if decimal == "." else value.translate(str.maketrans(".,", ",."))
            yield metric, unit, value


def as_csv(rows, delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, quoting=csv.QUOTE_ALL, lineterminator="\n").writerows(
        rows
    )
    return text.getvalue()


def details(launches, decimal="."):
    header = ["ID", "Process ID", "Kernel Name", "Device", "Section Name", "Metric Name"]
    header += ["Metric Unit", "Metric Value", "Rule Name", "Rule Type", "Rule Description"]
    text = "==PROF== Connected to process 7\nresult: 3, fine\n" + as_csv([header])
    for at, launch in enumerate(launches):
        start = [at, 7, launch.name, 0, "Section"]
        text += as_csv([*start, *cell] for cell in launch.cells(decimal)).replace("\n", ",\n")
        text += as_csv([[*start, "", "", "", "Advice", "OPT", 'Try "this", or 1,5.']])
    return text


def raw(launches, decimal="."):
    metrics, units, _ = zip(*launches[0].cells(), strict=True)
    rows = [["ID", "Process ID", "Kernel Name", "Device", *metrics], ["", "", "", "", *units]]
    for at, launch in enumerate(launches):
        rows.append([at, 7, launch.name, 0, *(value for *_, value in launch.cells(decimal))])
    return as_csv(rows)


def summary(launches, decimal="."):
    """Each launch is a group of its own, as when their grids differ."""
    rows = [["Process ID", "Kernel Name", "Grid Size", "Invocations", "Metric Name", "Metric Unit"]]
    rows[0] += ["Minimum", "Maximum", "Average"]
    for at, launch in enumerate(launches):
        for metric, unit, value in launch.cells(decimal):
            rows.append([7, launch.name, f"({at}, 1, 1)", 1, metric, unit, value, value, value])
    return as_csv(rows)


def transposed(launches, decimal="."):
    rows = [["ID", *range(len(launches))], ["Function Name", *(each.name for each in launches)]]
    rows.append(["Process", *["[7] app"] * len(launches)])
    rows.append(["group:memory__chart", *["a__b.sum,c__d.sum"] * len(launches)])
    for cells in zip(*(launch.cells(decimal) for launch in launches), strict=True):
        metric, unit, _ = cells[0]
        rows.append([f"{metric} [{unit}]" if unit else metric, *(f"{c[2]} {{8}}" for c in cells)])
    return as_csv(rows)


def text(launches, decimal=".", old=False):
    rule = f"    {'-' * 80} {'-' * 15} {'-' * 24}\n"
    page = "==PROF== Disconnected from process 7\n[7] app@127.0.0.1\n"
    for launch in launches:
        middle = ", 2020-Jul-28 06:42:00" if old else " (4, 1, 1)x(32, 1, 1)"
        page += f"  {launch.name}{middle}, Context 1, Stream 7{'' if old else ', Device 0, CC 8.0'}"
        page += "\n    Section: Command line profiler metrics\n" + rule
        if not old:
            page += f"    {'Metric Name':80} {'Metric Unit':>15} {'Metric Value':>24}\n" + rule
        page += "".join(f"    {m:80} {u:>15} {v:>24}\n" for m, u, v in launch.cells(decimal))
        page += rule + "\n    OPT   Advice with  gaps  in it.\n\n"
    return page


def old_text(launches, decimal="."):
    return text(launches, decimal, old=True)


LAYOUTS = (details, raw, summary, transposed, text, old_text)
