"""What a step ran, and the steps of serving engines."""

import pytest

import gputrace
from gputrace.model.frameworks import is_serving_step, serving_phase
from support.serving import DECODE, PREFILL, serving, serving_events
from support.traces import draw, open_events, rows

STEPS = [
    ("execute_context_2(900)_generation_0(0)", 100),
    ("execute_context_0(0)_generation_2(2)", 30),
    ("execute_context_1(500)_generation_2(2)", 70),
    ("execute_context_0(0)_generation_3(3)", 10),
    ("execute_context_0(0)_generation_4(4)", 10),
    ("execute_context_0(0)_generation_5(5)", 20),
    ("execute_context_0(0)_generation_6(6)", 10),
    ("execute_context_1(950)_generation_0(0)", 110),
]


def test_compute_and_exposed_communication_are_taken_within_the_elapsed_stretch():
    trace = draw("""
        region step  111222........
        calls 1      an.b..........
        stream 1     .aaaa....bbb..
        stream 2     ...nnnnn......
    """)
    columns = ("elapsed_ns", "compute_ns", "exposed_comm_ns", "phase")
    assert rows(trace, "steps", *columns) == [(8, 4, 3, None), (4, 3, 0, None)]


@pytest.mark.parametrize(
    ("name", "phase"),
    [
        ("execute_context_1(888_788544)_generation_0(0)", "prefill"),
        ("execute_8_context_0(sq0sk0sqsq0sqsk0)_generation_8(sq8sk90sqsq8sqsk90)", "decode"),
        ("execute_context_1(512)_generation_7(7)", "mixed"),
        ("execute_context_0(0)_generation_0(0)", None),
        ("execute_new_2_cached_0", "prefill"),
        ("execute_new_0_cached_16", "decode"),
        ("execute_new_1_cached_16", "mixed"),
        ("step[EXTEND bs=2 toks=64]", "prefill"),
        ("step[DECODE bs=2 g_sqsq=2 g_sqsk=30 g_sk=30]", "decode"),
        ("step[decode bs=2]", "decode"),
        ("step[MIXED bs=2]", "mixed"),
        ("step[TARGET_VERIFY bs=8]", "decode"),
        ("step[VERIFY bs=8]", "decode"),
        ("step[DRAFT_EXTEND_V2 bs=8]", None),
        ("step[IDLE bs=0]", None),
    ],
)
def test_a_step_s_name_gives_its_phase(name, phase):
    assert is_serving_step(name)
    assert serving_phase(name) == phase


@pytest.mark.parametrize("name", ["step[3]", "step[decoder]", "execute_model", "step"])
def test_other_regions_are_no_serving_steps(name):
    assert not is_serving_step(name)


def test_each_phase_has_its_own_median_and_outliers():
    trace = serving(STEPS)
    assert rows(trace, "steps", "phase", "median_ns", "outlier", "worst", "guessed") == [
        ("prefill", 105, None, False, False),
        ("decode", 10, "warm-up", True, False),
        ("mixed", 70, None, True, False),
        ("decode", 10, None, False, False),
        ("decode", 10, None, False, False),
        ("decode", 10, "slow", False, False),
        ("decode", 10, None, False, False),
        ("prefill", 105, None, True, False),
    ]
    text = str(trace.aggregate("steps"))
    assert "Of 2 prefill steps the median takes 105 ns; the worst, index 7" in text
    assert "Of 5 decode steps the median takes 10 ns; the worst, index 1" in text
    assert "The one mixed step takes 70 ns." in text


def test_serving_steps_come_before_a_profiler_step_unless_the_process_trains():
    events = serving_events([(PREFILL, 50), (DECODE, 10)])
    events["regions"].append({"start_ns": 1, "end_ns": 90, "name": "ProfilerStep#0", "thread": 1})
    assert rows(open_events(events), "steps", "name") == [(PREFILL,), (DECODE,)]
    backward = "autograd::engine::evaluate_function: MmBackward0"
    events["operators"] = [{"start_ns": 75, "end_ns": 80, "name": backward, "thread": 2}]
    assert rows(open_events(events), "steps", "name") == [("ProfilerStep#0",)]


def test_a_step_inside_another_does_not_count():
    events = serving_events([(DECODE, 10)])
    events["regions"].append(events["regions"][0] | {"start_ns": 11, "name": "step[VERIFY bs=1]"})
    assert rows(open_events(events), "steps", "name", "elapsed_ns") == [(DECODE, 10)]


@pytest.mark.parametrize("option", ["within", "owned_by"])
def test_an_index_or_a_phase_picks_serving_steps(option):
    trace = serving(STEPS)
    for index, name in rows(trace, "steps", "index", "name"):
        picked = rows(trace, "kernels", "name", **{option: f"step/{index}"})
        assert picked == [(f"kernel of {name}",)]
    assert rows(trace, "steps", "index", **{option: "prefill"}) == [(0,), (7,)]
    assert rows(trace, "steps", "index", **{option: "decode/-1"}) == [(6,)]
    with pytest.raises(gputrace.UsageError, match="no region"):
        serving([(DECODE, 10)]).report("kernels", **{option: "prefill"})


@pytest.mark.parametrize(
    ("name", "phase"), [("b200-eager", "prefill"), ("vllm-graph-decode", "decode")]
)
def test_real_serving_traces_have_one_step(corpus, tmp_path, name, phase):
    with gputrace.open(corpus / "kineto" / f"{name}.json.gz", store=tmp_path) as trace:
        columns = ("compute_ns", "exposed_comm_ns")
        assert rows(trace, "steps", "phase", "guessed") == [(phase, False)]
        assert rows(trace, "steps", *columns) == rows(trace, "devices", *columns, within="step")


@pytest.mark.parametrize(("marks", "is_part"), [("11..22..33..", True), ("111122223333", False)])
def test_a_guessed_step_that_is_part_of_an_iteration_says_so(marks, is_part):
    trace = draw(f"""
        region backward  {marks}
        calls 1          a...b...c...
        stream 1         .a...b...c..
    """)
    assert ("One begins every 4 ns" in str(trace.aggregate(["steps"]))) == is_part


@pytest.mark.parametrize(
    ("marks", "first"),
    [
        ("1111233334555567", "slow"),  # As when a data loader's two workers deliver together.
        ("11111111233334555567", "warm-up"),
        ("1111233334567", "warm-up"),
    ],
)
def test_a_first_step_is_no_warm_up_if_later_ones_are_often_as_slow(marks, first):
    assert rows(draw(f"region ProfilerStep {marks}"), "steps", "outlier")[0] == (first,)
