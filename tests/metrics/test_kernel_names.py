import pytest

from gputrace.metrics import kernel_names
from gputrace.metrics.kernel_names import KernelMatcher, Match, base_name


@pytest.mark.parametrize(
    ("timeline", "profiled"),
    [
        ("saxpy(int, float const*, float*)", "saxpy(int, const float *, float *)"),
        ("void gemm<float>(float*, int)", "void gemm<float>(T1 *, int)"),
        ("void k<4, true, 8ul>(int)", "void k<(int)4, (bool)1, (unsigned long)8>(int)"),
        ("void k<(ns::Mode)2>(int)", "void k<2>(int)"),
        ("void (anonymous namespace)::t<32>(int)", "void unnamed>::t<32>(int)"),
        (
            "void at::native::v<at::Fill<float>, P<char*, 1> >(int)",
            "void v<Fill<float>, P<char *, 1>>(int)",
        ),
        (
            "void e<128, f(at::It&)::{lambda(int)#1}>(int, f(at::It&)::{lambda(int)#1})",
            "void e<(int)128, f(at::It &)::[lambda(int) (instance 1)]>(int, T2)",
        ),
    ],
)
def test_spellings_of_one_kernel_match(timeline, profiled):
    assert KernelMatcher([profiled, "other(int)"]).match(timeline) == Match(profiled, "signature")


@pytest.mark.parametrize(
    ("timeline", "profiled"),
    [
        ("void gemm<float>(float*)", "void gemm<double>(T1 *)"),
        ("void k<4>(int)", "void k<(int)8>(int)"),
        ("copy(float*)", "copy(double *)"),
        ("a::copy(float*)", "b::copy(float *)"),
        ("gemm_v1(int)", "gemm_v10(int)"),
    ],
)
def test_different_kernels_do_not_match(timeline, profiled):
    assert KernelMatcher([profiled]).match(timeline) == Match(None, "none")


def test_a_bare_name_matches_only_one_candidate():
    assert KernelMatcher(["add"]).match("void add<int>(int*)") == Match("add", "base name")
    assert KernelMatcher(["void add<1>()", "void add<2>()"]).match("add") == Match(
        None, "ambiguous"
    )


@pytest.mark.parametrize("scope", ["", "vllm::", "(anonymous namespace)::"])
def test_a_return_type_is_no_part_of_a_name(scope):
    name = f"std::enable_if<((8)>(0))&&Is<float>::ok, void>::type {scope}norm<float, 8>(float*)"
    assert base_name(name) == "norm"
    assert KernelMatcher([name]).match("norm<float, 8>") == Match(name, "signature")


def test_other_instances_of_a_template_are_not_tried(monkeypatch):
    tried = []
    fit = kernel_names._fit
    monkeypatch.setattr(kernel_names, "_fit", lambda *pair: tried.append(pair) or fit(*pair))
    matcher = KernelMatcher(["add", *(f"void add<{size}>()" for size in range(100))])
    assert matcher.match("add<(int)7>") == Match("void add<7>()", "signature")
    assert matcher.match("add<100>") == Match("add", "base name")
    assert len(tried) == 3
