"""Pages in a browser."""

import json
import re
from itertools import combinations

import pytest
from typer.testing import CliRunner

import gputrace
import gputrace_datagen
from diff.captures import event, kernels, trace_of
from gputrace.cli.app import make_app
from gputrace.render import render
from gputrace.trace import page_results
from metrics.exports import Launch, details, stall, thread_ops

HOSTILE = "</script><img src=x onerror=alert(1)>"
MARKUP = '<a href="#x">%{x}</a>&amp;<br>{{ 7*7 }}'
CHARTS_BY_VIEW = {
    "overview": ["devices", "timeline"],
    "what-if": ["what_if", "critical_path"],
    "work": ["categories", "kernels", "regions", "modules"],
    "idle": ["host", "gap_histogram"],
    "ranks": ["collectives", "ranks"],
    "memory": ["memory_levels"],
}


def page_of(trace, *reports, **options):
    return render(page_results(trace, reports, **options), "html")


def go_to(page, view):
    page.click(f"nav a[href='#{view}']")
    page.wait_for_selector(f"body[data-drawn={view}]")


def chart_keys(page):
    charts = page.locator("[id^=chart-]:visible:has(svg, .segment)")
    return charts.evaluate_all("all => all.map(chart => chart.id.replace('chart-', ''))")


def hover_text(page, key, selector):
    page.locator(f"#chart-{key} .canvas").scroll_into_view_if_needed()
    box = page.locator(f"#chart-{key} {selector}").first.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    return page.locator(f"#chart-{key} .hovertext").text_content()


def boxes(page, selector):
    visible = page.locator(selector).filter(visible=True)
    return visible.evaluate_all("all => all.map(e => e.getBoundingClientRect().toJSON())")


def overlap(one, other):
    across = min(one["right"], other["right"]) - max(one["left"], other["left"])
    down = min(one["bottom"], other["bottom"]) - max(one["top"], other["top"])
    return across > 0.5 and down > 0.5


def bars(page, key):
    """By name: its figure, and the pixels of each of its parts."""
    return dict(
        page.locator(f"#chart-{key} .line").evaluate_all("""all => all.map(line => [
            line.querySelector(".label").title,
            [line.querySelector(".figure").textContent, Object.fromEntries(
                [...line.querySelectorAll(".segment")].map(e => [e.title, e.clientWidth]))],
        ])""")
    )


def column(page, report, name):
    place = page.locator(f"#table-{report} th[data-name={name}]").evaluate("th => th.cellIndex")
    cells = f"#table-{report} tbody tr:not([hidden]) td:nth-child({place + 1})"
    return page.locator(cells).all_text_contents()


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("generated") / "ranks"
    gputrace_datagen.generate(folder, format="kineto", events=6000, processes=3, context=True)
    return folder


@pytest.fixture(scope="module")
def ranks_page(ranks):
    arguments = ["aggregate", str(ranks), "-f", "html", "--threads", "1"]
    return CliRunner().invoke(make_app(), arguments, catch_exceptions=False).stdout


@pytest.fixture(scope="module")
def comparison_page():
    def run(compute, idle):
        ops = [event("gemm", 10, 10 + compute, kind="kernel")]
        ops += [event("copy", 10 + compute, 900, kind="copy")]
        ops += [event("sum", 900 + idle, 1000 + idle, kind="kernel")]
        return trace_of(ops=ops)

    return render(gputrace.diff(run(500, 100), run(300, 400)), "html")


def test_each_view_has_its_charts_and_they_show_the_reports(show, ranks, ranks_page):
    page = show(ranks_page)
    assert page.locator("#findings li").count() > 0
    for view, charts in CHARTS_BY_VIEW.items():
        go_to(page, view)
        assert chart_keys(page) == charts
    with gputrace.open(ranks, threads=1) as trace:
        names = ["what_if", "allocations", "modules"]
        gains, peaks, modules = (t.to_pylist() for t in trace.aggregate(names).reports.values())
    lines = page.locator("#chart-memory_levels .canvas").evaluate("e => e.data.map(line => line.y)")
    assert max(lines[0]) == max(row["peak_allocated_bytes"] for row in peaks)
    icicle = page.locator("#chart-modules .canvas").evaluate("e => e.data[0].values")
    roots = [row for row in modules if row["level"] == 0 and row["name"] != "(no module)"]
    assert icicle[0] == sum(row["kernel_ns"] for row in roots)
    assert next(iter(bars(page, "what_if"))) == gains[0]["description"]
    assert "Contention" in page.locator("#chart-what_if .caption").text_content()
    assert "waits are unknown" in page.locator("#chart-waiting").text_content()
    assert all("wait unknown" in figure for figure, _ in bars(page, "collectives").values())
    page.go_back()
    page.wait_for_selector("body[data-drawn=ranks]")

    go_to(page, "tables")
    page.locator("details").evaluate_all("all => all.forEach(each => { each.open = true; })")
    prose = page.locator("p, dl, th, nav, summary, #findings li").all_text_contents()
    titles = page.locator("th").evaluate_all("all => all.map(th => th.title)")
    assert re.findall(r"`|\w+_ns\b|\w*pct_of\w+", " ".join(prose + titles)) == []


def test_the_timeline_zooms(show, ranks_page):
    page = show(ranks_page)
    page.click("[data-move=reset]")
    timeline = page.locator("#chart-timeline .canvas")

    def view():
        start, end = timeline.evaluate("e => e.layout.xaxis.range")
        return start, end - start, timeline.evaluate("e => e.data.at(-1).width")

    start, length, width = view()
    page.click("[data-move=in]")
    assert view() == pytest.approx((start + length / 4, length / 2, width / 2))
    page.click("[data-move=left]")
    assert view()[0] == pytest.approx(start)
    page.click("[data-move=reset]")
    assert view() == pytest.approx((start, length, width))
    assert "GPU 0" in hover_text(page, "timeline", ".nsewdrag")
    box = timeline.locator(".nsewdrag").bounding_box()
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * 0.6, box["y"] + box["height"] / 2, steps=3)
    page.mouse.up()
    page.locator("#chart-timeline output", has_text="--start").wait_for()
    assert view()[1] == pytest.approx(length / 10, rel=0.05) and view()[2] < width


def slices_in_view(page):
    """Each as its name, start and length, in the unit of the axis."""
    return page.locator("#chart-timeline .canvas").evaluate("""e => e.data.flatMap(lane =>
        lane.x.map((length, i) => [lane.hovertext[i].split("<br>")[0], lane.base[i], length]))""")


def test_a_finding_shows_its_ops_and_its_export_command(show, ranks, ranks_page):
    with gputrace.open(ranks, threads=1) as trace:
        findings = trace.report("findings").to_pylist()
        number, finding = next(
            (number, row) for number, row in enumerate(findings) if row["start_ns"] is not None
        )
    page = show(ranks_page)
    item = page.locator("#findings li").nth(number)
    item.locator("details").evaluate("e => { e.open = true; }")
    assert item.locator(".command:visible").last.text_content() == finding["export_command"]
    item.locator("[data-moment]").click()
    (band, *ops) = slices_in_view(page)
    unit = page.locator("#chart-timeline .canvas").evaluate("e => e.layout.xaxis.ticksuffix")
    length = (finding["end_ns"] - finding["start_ns"]) / {" ns": 1, " us": 1e3, " ms": 1e6}[unit]
    assert band == ["the finding", 0, pytest.approx(length)] and ops
    assert 0 <= boxes(page, "#chart-timeline .canvas")[0]["top"] < 400
    for _ in range(20):
        page.locator("[data-move=out]").dispatch_event("click")
        if not page.locator(".close-up").count():
            break
    assert "shown." in page.locator("#chart-timeline output").text_content()


def assert_readable_on_a_phone(page):
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    drawn = boxes(page, ".track, .nsewdrag")
    assert all(box["width"] > 270 for box in drawn)
    texts = boxes(page, ".legend span, .label, .figure")
    assert all(box["left"] >= 0 and box["right"] <= 390 for box in texts)
    assert not any(overlap(one, other) for one, other in combinations(drawn + texts, 2))
    labels = page.locator(".label:visible")
    assert labels.evaluate_all("all => all.every(e => e.scrollWidth <= e.clientWidth)")


def test_a_phone_shows_whole_charts_and_scrolls_over_the_timeline(show, ranks_page):
    page = show(ranks_page, "phone")
    for view in reversed(CHARTS_BY_VIEW):
        go_to(page, view)
        assert_readable_on_a_phone(page)
    canvas = page.locator("#chart-timeline .canvas")
    canvas.evaluate("e => e.scrollIntoView({ block: 'center' })")
    before = page.evaluate("scrollY")
    touch = page.context.new_cdp_session(page)
    points = [[{"x": 200, "y": y}] for y in range(420, 600, 30)]
    touch.send("Input.dispatchTouchEvent", {"type": "touchStart", "touchPoints": points[0]})
    for point in points[1:]:
        touch.send("Input.dispatchTouchEvent", {"type": "touchMove", "touchPoints": point})
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    page.wait_for_function(f"() => scrollY < {before - 100}")


def test_a_gap_far_shorter_than_a_bin_is_listed_and_shows_its_ops(show):
    second, gap_start = 10**9, 300 * 10**9
    ops = [event("long", second, gap_start - 200_000, correlation=0)]
    ops += [event("before", gap_start - 200_000, gap_start)]
    ops += [event(MARKUP, gap_start + 1_000_000, gap_start + 1_300_000, correlation=1)]
    ops += [event("long", gap_start + 1_300_000, 400 * second)]
    calls = [event("launch", gap_start + 750_000, gap_start + 1_000_000, correlation=1, thread=1)]
    page = show(page_of(trace_of(ops=ops, calls=calls)))
    (listed,) = page.locator("#gaps button").all_text_contents()
    assert " ".join(listed.split()).startswith("1.00 ms at 299.000000s GPU host 75%")
    assert page.locator("#gaps .neighbours > span").all_text_contents() == [
        "from before",
        f"to {MARKUP}",
    ]
    page.click("#gaps button")
    escaped = MARKUP.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    *slices, (name, *times), last = slices_in_view(page)
    assert slices == [
        ["idle: host", 0, 750],
        ["idle: launch", 750, 250],
        ["long", -500, 300],
        ["before", -200, 200],
    ]
    assert escaped.startswith(name) and times == [1000, 300] and last == ["long", 1300, 200]
    assert page.locator("#chart-timeline svg a").count() == 0
    page.click("[data-move=reset]")
    assert page.locator("#chart-timeline output").text_content().endswith(" s shown.")


def test_the_waterfall_steps_to_the_change_and_its_labels_keep_apart(show, comparison_page):
    page = show(comparison_page, "phone")
    assert_readable_on_a_phone(page)
    assert {name: figure for name, (figure, _) in bars(page, "change").items()} == {
        "compute": "-200 ns",
        "exposed memory": "+200 ns",
        "idle: unknown": "+300 ns",
        "span": "+300 ns",
    }
    compute, memory, idle, span = boxes(page, "#chart-change .segment")
    assert memory["left"] == pytest.approx(compute["left"], abs=1)
    assert idle["left"] == pytest.approx(memory["right"], abs=1)
    assert (span["left"], span["right"]) == pytest.approx((idle["left"], idle["right"]), abs=1)
    assert column(page, "span", "name")[:2] == ["span", "compute"]


def test_a_region_whose_split_is_unknown_has_its_whole_length(show, tmp_path):
    (tmp_path / "log.txt").write_text(
        "Accelerator Kernel Timing data\n/src/a.c\n  main\n"
        "    20: region entered 10 times\n"
        "        time(us): total=2000000 init=0 region=2000000\n"
        "                  kernels=1000000 data=0\n"
        "        21: kernel launched 10 times\n"
        "            grid: [8]  block: [32]\n"
        "            time(us): total=1000000 max=100000 min=100000 avg=100000\n"
        "/src/a.c\n  main\n"
        "    10: region entered 1 time\n"
        "        time(us): total=8000000 init=0 region=8000000\n"
        "                  data=5000\n"
    )
    with gputrace.open(tmp_path / "log.txt") as trace:
        page = show(page_of(trace))
    regions = bars(page, "regions")
    figure, parts = regions["main (a.c:10)"]
    assert figure == "8.00 s" and list(parts) == ["data: 5.00 ms", "split unknown: 8.00 s"]
    known = sum(regions["main (a.c:20)"][1].values())
    assert parts["split unknown: 8.00 s"] == pytest.approx(4 * known, rel=0.02)
    go_to(page, "what-if")
    assert "needs a timeline" in page.locator("#chart-what_if").inner_text()


def test_tables_sort_by_value_filter_and_define_their_columns(show):
    page = show(page_of(kernels({"b": [900], "a": [2_000_000], "ca": [5000, 5000]}), "kernels"))
    table = page.locator("#table-kernels")
    table.locator("th[data-name=name]").click()
    assert column(page, "kernels", "name") == ["a", "b", "ca"]
    table.locator("th[data-name=total_ns]").click()
    assert column(page, "kernels", "name") == ["a", "ca", "b"]
    table.locator("th[data-name=total_ns]").click()
    assert column(page, "kernels", "name") == ["b", "ca", "a"]
    table.locator("[type=search]").fill("CA")
    assert column(page, "kernels", "name") == ["ca"]
    heading = table.locator("th[data-name=p99_ns]")
    assert not heading.is_visible()
    table.locator("[type=checkbox]").check()
    assert heading.is_visible() and "nearest rank" in heading.get_attribute("title")

    page.goto("about:blank")
    page.go_back()
    table.locator("output", has_text="1 of 3 rows").wait_for()
    assert table.locator("[type=search]").input_value() == "CA"
    assert column(page, "kernels", "name") == ["ca"] and heading.is_visible()


def write_kernels(path, names):
    path.parent.mkdir(parents=True, exist_ok=True)
    kernel = {"ph": "X", "cat": "kernel", "dur": 5}
    events = [kernel | {"name": name, "ts": 10 * n} for n, name in enumerate(names)]
    path.write_text(json.dumps(events))
    return path


def test_the_filter_sees_only_the_columns_that_are_shown(show, tmp_path):
    path = write_kernels(tmp_path / "nccl-run.json", ["a", "b", "c", "ncclSum"])
    with gputrace.open(path) as trace:
        page = show(page_of(trace, "gaps"))
    page.fill("[type=search]", "nccl")
    assert column(page, "gaps", "after") == ["ncclSum"]
    page.check("[type=checkbox]")
    assert len(column(page, "gaps", "after")) == 3


def test_paths_keep_what_tells_them_apart_and_leave_room_for_figures(show, tmp_path):
    name = "a_long_experiment_name_with_rank_{}.1700000000.pt.trace.json"
    paths = [write_kernels(tmp_path / "runs" / name.format(rank), "ab") for rank in (10, 11)]
    with gputrace.open(paths, threads=1) as trace:
        page = show(page_of(trace, "devices"), "phone")
    for labels in (column(page, "devices", "source"), page.locator(".label").all_text_contents()):
        assert [label[:8] for label in labels] == ["…rank_10", "…rank_11"]
    assert boxes(page, "th[data-name=span_ns]")[0]["right"] < 380


@pytest.mark.parametrize("compared", [False, True])
def test_a_page_of_a_window_says_so(show, compared):
    trace, window = kernels({"a": [5000, 5000]}), {"start": "2us", "end": "7us"}
    if compared:
        page = show(render(gputrace.diff(trace, trace, **window), "html"))
    else:
        page = show(page_of(trace, "kernels", **window))
    assert page.locator("#selection").inner_text().endswith("from 2.000us, until 7.000us.")
    assert 'id="selection"' not in page_of(trace, "kernels")


@pytest.mark.parametrize("compared", [False, True])
def test_names_are_shown_as_text(show, compared):
    trace = kernels({HOSTILE: [900], MARKUP: [500]})
    before = kernels({HOSTILE: [100], MARKUP: [100]})
    own_page = page_of(trace, "findings", "kernels", "critical_path", "what_if")
    page = show(render(gputrace.diff(before, trace), "html") if compared else own_page)
    assert page.locator("img, section a").count() == 0
    assert column(page, "kernels", "name") == [HOSTILE, MARKUP]
    assert page.locator("#chart-kernels .label").all_text_contents() == [HOSTILE, MARKUP]
    assert list(bars(page, "kernels")) == [HOSTILE, MARKUP]


def test_metrics_give_stalls_and_a_roofline(show, tmp_path):
    metrics = {"gpu__time_duration.sum": ("nsecond", 1000), "dram__bytes.sum": ("byte", 500)}
    metrics |= {thread_ops(op): ("inst", 1000) for op in ("fadd", "fmul", "ffma")}
    metrics |= {stall("wait"): 3, "smsp__average_warp_latency_per_inst_issued.ratio": 4}
    (tmp_path / "m.csv").write_text(details([Launch(HOSTILE, metrics)]))
    with gputrace.open(tmp_path / "m.csv") as trace:
        page = show(page_of(trace))
    assert chart_keys(page)[-2:] == ["stalls", "roofline"]
    assert (
        hover_text(page, "roofline", ".scatterlayer .point") == f"{HOSTILE}4.00 GFLOP/s at 8 FLOP/B"
    )
    assert page.locator("#chart-roofline .legend span").text_content() == HOSTILE
    assert "no peaks" in page.locator("#chart-roofline").text_content()
