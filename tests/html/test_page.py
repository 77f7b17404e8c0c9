import pytest
from typer.testing import CliRunner

import gputrace
import gputrace_datagen
from diff.captures import event, kernels, trace_of
from gputrace.cli.app import app
from gputrace.render import render
from gputrace.reports.catalogue import PAGE_REPORTS
from metrics.exports import Launch, details, stall, thread_ops

HOSTILE = "</script><img src=x onerror=alert(1)>"
MARKUP = '<a href="#x">%{x}</a>&amp;<br>{{ 7*7 }}'


def page_of(trace):
    return render(trace.aggregate(report.name for report in PAGE_REPORTS), "html")


def chart_keys(page):
    return page.locator(".chart:has(svg)").evaluate_all("all => all.map(e => e.dataset.key)")


def hover_text(page, key, selector):
    mark = page.locator(f"#chart-{key} {selector}").first
    page.locator(f"#chart-{key}").scroll_into_view_if_needed()
    box = mark.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    return page.locator(f"#chart-{key} .hovertext").text_content()


@pytest.fixture(scope="module")
def ranks_page(tmp_path_factory):
    folder = tmp_path_factory.mktemp("generated") / "ranks"
    gputrace_datagen.generate(folder, format="kineto", events=9000, processes=3)
    arguments = ["aggregate", str(folder), "-f", "html", "--threads", "1"]
    return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout


def test_the_command_draws_everything_and_the_timeline_zooms(show, ranks_page):
    page = show(ranks_page)
    assert chart_keys(page) == ["devices", "timeline", "ranks", "regions", "kernels", "gaps"]
    assert page.locator("#findings li").count() > 0
    timeline = page.locator("#chart-timeline .chart")

    def view():
        start, end = timeline.evaluate("e => e.layout.xaxis.range")
        return start, end - start, timeline.evaluate("e => e.data.at(-1).width")

    start, length, column = view()
    page.click("[data-move=in]")
    assert view() == pytest.approx((start + length / 4, length / 2, column / 2))
    page.click("[data-move=left]")
    assert view()[0] == pytest.approx(start)
    page.click("[data-move=reset]")
    assert view() == pytest.approx((start, length, column))
    assert "GPU 0" in hover_text(page, "timeline", ".nsewdrag")
    box = timeline.locator(".nsewdrag").bounding_box()
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * 0.6, box["y"] + box["height"] / 2, steps=3)
    page.mouse.up()
    page.locator("#chart-timeline output", has_text="--start").wait_for()
    assert view()[1] == pytest.approx(length / 10, rel=0.05) and view()[2] < column


def test_tables_sort_by_value_filter_and_define_their_columns(show):
    page = show(page_of(kernels({"b": [900], "a": [2_000_000], "ca": [5000, 5000]})))
    table = page.locator("#table-kernels")

    def names():
        return table.locator("tbody tr:visible td:first-child").all_text_contents()

    table.locator("th[data-name=name]").click()
    assert names() == ["a", "b", "ca"]
    table.locator("th[data-name=total_ns]").click()
    assert names() == ["a", "ca", "b"]
    table.locator("th[data-name=total_ns]").click()
    assert names() == ["b", "ca", "a"]
    table.locator("[type=search]").fill("CA")
    assert names() == ["ca"]
    heading = table.locator("th[data-name=p99_ns]")
    assert not heading.is_visible()
    table.locator("[type=checkbox]").check()
    assert heading.is_visible() and "nearest rank" in heading.get_attribute("title")


@pytest.mark.parametrize("compared", [False, True])
def test_names_are_shown_as_text(show, compared):
    trace = kernels({HOSTILE: [900], MARKUP: [500]})
    before = kernels({HOSTILE: [100], MARKUP: [100]})
    page = show(render(gputrace.diff(before, trace), "html") if compared else page_of(trace))
    assert page.locator("img, .chart a").count() == 0
    assert page.locator("#table-kernels td:first-child").all_text_contents() == [HOSTILE, MARKUP]
    assert page.locator("#chart-kernels .ytick").all_text_contents() == [HOSTILE, MARKUP]
    assert hover_text(page, "kernels", ".point path").startswith(HOSTILE)
    assert ("change" in chart_keys(page)) == compared


def test_metrics_give_stalls_and_a_roofline(show, tmp_path):
    metrics = {"gpu__time_duration.sum": ("nsecond", 1000), "dram__bytes.sum": ("byte", 500)}
    metrics |= {thread_ops(op): ("inst", 1000) for op in ("fadd", "fmul", "ffma")}
    metrics |= {stall("wait"): 3, "smsp__average_warp_latency_per_inst_issued.ratio": 4}
    (tmp_path / "m.csv").write_text(details([Launch(HOSTILE, metrics)]))
    with gputrace.open(tmp_path / "m.csv") as trace:
        page = show(page_of(trace))
    assert chart_keys(page) == ["stalls", "roofline"]
    assert (
        hover_text(page, "roofline", ".scatterlayer .point") == f"{HOSTILE}4.00 GFLOP/s at 8 FLOP/B"
    )
    assert page.locator("#chart-roofline .legendtext").text_content() == HOSTILE
    assert "no peaks" in page.locator("#chart-roofline").text_content()


def test_a_page_stays_under_8_mb_and_says_what_it_left_out():
    ops, regions = [], []
    for n in range(1500):
        name, start = f"{n}" + "<&" * 700, 1 + n * 100_000
        ops.append(event(name, start, start + 60_000, device=n % 40))
        regions.append(event(name, start, start + 70_000))
    html = page_of(trace_of(ops=ops, regions=regions))
    assert len(html.encode()) < 8_000_000
    assert "of 1,500 rows" in html and "Showing 16 of 40 GPUs" in html


def test_a_trace_with_no_gpu_work_still_has_a_page():
    html = page_of(trace_of(regions=[event("main", 1, 9)]))
    assert "no_gpu_work" in html and "<td>main</td>" in html
