"""Charts of a comparison."""

from itertools import accumulate

from gputrace.comparison import Comparison
from gputrace.model.units import format_time
from gputrace.render.html import chart
from gputrace.render.html.chart import Chart, Series, bars, count_of, rows_of
from gputrace.render.html.limits import left_out

_MOST_NAMES = 14


def diff_charts(comparison: Comparison) -> list[Chart]:
    effects = (_effects(comparison, name) for name in ("kernels", "regions"))
    return [*_span(comparison), *filter(None, effects)]


def _changes(label: str, colour: str, times: list[float]) -> Series:
    return Series(label, colour, times, ["+" * (time > 0) + format_time(time) for time in times])


def _span(comparison: Comparison) -> list[Chart]:
    if not (rows := {row["name"]: row for row in rows_of(comparison, "span")}):
        return []
    sides = []
    for name, label, colour in chart.PARTS:
        times = [rows[name]["before_ns"], rows[name]["after_ns"]]
        sides.append(Series(label, colour, times, list(map(format_time, times))))
    changes = [rows[name]["change_ns"] for name, *_ in chart.PARTS]
    steps = _changes("change", "", [*changes, rows["span_ns"]["change_ns"]])
    waterfall = bars([*(label for _, label, _ in chart.PARTS), "span"], [steps])
    waterfall["layout"]["showlegend"] = False
    for trace in waterfall["data"]:
        del trace["marker"]
        levels = [0, *accumulate(trace["x"][:-1])]
        room = (max(levels) - min(levels)) / 8  # For the labels beside the bars.
        waterfall["layout"]["xaxis"]["range"] = [min(levels) - room, max(levels) + room]
        trace |= {
            "type": "waterfall",
            "measure": [*["relative"] * len(changes), "total"],
            "text": steps.texts,
            "textposition": "outside",
            "cliponaxis": False,
            "increasing": {"marker": {"color": chart.RED}},
            "decreasing": {"marker": {"color": chart.TEAL}},
            "totals": {"marker": {"color": "#414a58"}},
            "connector": {"line": {"color": chart.GREY, "width": 1}},
        }
    caption = "The parts add up exactly to the change in span. To the right is slower."
    return [
        *[Chart("change", "What the change is made of", caption, waterfall)] * any(changes),
        Chart("span", "Before and after", "Summed over GPUs.", bars(["before", "after"], sides)),
    ]


def _effects(comparison: Comparison, name: str) -> Chart | None:
    rows = [row for row in rows_of(comparison, name, _MOST_NAMES) if row["change_ns"]]
    if not rows:
        return None
    kept = [row["status"] is None for row in rows]
    count, speed = ([row[f"{by}_effect_ns"] or 0 for row in rows] for by in ("count", "speed"))
    whole = [row["change_ns"] for row in rows]
    series = [
        _changes("by speed", chart.BLUE, speed),
        _changes("by count", chart.ORANGE, [t * k for t, k in zip(count, kept, strict=True)]),
        _changes(
            "new or vanished", chart.PURPLE, [t * (not k) for t, k in zip(whole, kept, strict=True)]
        ),
    ]
    caption = (
        "By speed: each run took more or less time. By count: it ran more or less often. "
        f"To the right is slower. {left_out(len(rows), count_of(comparison, name), name)}"
    )
    title = f"{name.capitalize()} that gained or lost most"
    return Chart(name, title, caption, bars([row["name"] for row in rows], series))
