"""A shortened name says what the kernel is, and no two look alike."""

import random

import pytest

import gputrace
from gputrace.metrics.kernel_names import base_name
from gputrace.model.shared_start import shared_start
from gputrace.render import render
from gputrace.render.shorten import shorten
from gputrace.render.text import width_of
from support.traces import open_events

BUFFERS = ", ".join(["grid::Buffer<double> &"] * 9)
NESTED = "::{lambda()#1}::operator()() const::{lambda()#7}::operator()() const::{lambda(float)#1}"


def short(name, width):
    return shorten([name], width)[name]


@pytest.mark.parametrize(
    "returns",
    [
        "",
        "void ",
        "std::enable_if<(((8)>(0)))&&lib::Convert<c10::Half>::exists, void>::type ",
        "std::enable_if<T2>(int)0&&lib::Convert<T1>::exists, void>::type ",
    ],
)
@pytest.mark.parametrize("scope", ["", "lib::", "lib::(anonymous namespace)::", "<unnamed>::"])
def test_the_function_leads(returns, scope):
    name = f"{returns}{scope}fused_norm<c10::Half, (int)8>({BUFFERS})"
    assert short(name, 30) == "fused_norm<Half, 8>"
    assert short(name, 16) == "fused_norm<Half…"
    assert short(name[:-20], 30) == "fused_norm<Half, 8>"


@pytest.mark.parametrize(
    "spelling",
    ["{lambda(int, int)#2}", "[lambda(int, int) (instance 2)]", "'lambda0'(int, int)"],
)
def test_a_lambda_is_named_by_the_function_that_it_is_in(spelling):
    name = f"void grid::for_each_cell<advect({BUFFERS})::{spelling}>(grid::Range, T1)"
    assert short(name, 30) == "for_each_cell<advect#2>"
    assert short(name, 18) == "for_each…<advect…>"


@pytest.mark.parametrize(
    ("operation", "shown"),
    [
        (f"at::wrap<at::relu(at::Iter&){NESTED}>(at::Iter&)::{{lambda(int)#1}}", "relu#1.7.1"),
        ("at::BinaryFunctor<long, long, long, at::MulFunctor<long> >", "MulFunctor<long>"),
        ("Wrap<at::sum<int>::operator()(at::Iter&)::{lambda(int)#1}>", "sum<int>#1"),
        ("at::scatter<true>::operator()<at::Add>(int)::{lambda(int)#1}", "scatter<true, Add>#1"),
        ("&(op_add(float, float))", "op_add"),
    ],
)
def test_a_generic_kernel_shows_its_innermost_operation(operation, shown):
    name = f"void at::each<128, 4, {operation}, std::array<char*, 2ul>, 4, true>(int)"
    assert short(name, 30) == f"each<{shown}…>"


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("_ZN2ck6device11gemm_kernelIDF16bLi64ELi128EEEvPKT_", "gemm_kernel<DF16bLi64EL…"),
        ("_Z5relax9LongParamPKDF16bS0_S0_S0_", "relax"),
        ("__omp_offloading_fd02_1a2b3c4d_main_l42", "main_l42"),
        ("void internal::gemvx::kernel<int, 7>(Params<float>)", "gemvx::kernel<int, 7>"),
        ("PjitFunction(train_step_with_dropout)", "PjitFunction(train_step…"),
        ("Memcpy HtoD (Pageable -> Device)", "Memcpy HtoD (Pageable -…"),
        ("/home/somebody/runs/today/trace.json", "trace.json"),
        ("at::fits<1>(int)", "at::fits<1>(int)"),
    ],
)
def test_other_kinds_of_name(name, shown):
    assert short(name, 24) == shown


@pytest.mark.parametrize(
    ("pattern", "words", "shown"),
    [
        ("sm80_gemm_f32_f32_f32_f32_tn_{}_stage3", ["64x64", "64x256"], "…{}"),
        ("void rms_norm<float, float, float, float, {}, 8>(int)", ["Half", "Fp8"], "rms_norm<"),
        ("void each<Long, Longer, Longest, advect(int)::{{lambda(){}}}>()", ["#1", "#11"], "{}"),
        ("/a/folder/with/a/long/name/{}/trace.json", ["run1", "run2"], "{}…trace.json"),
    ],
)
def test_names_that_are_alike_show_where_they_differ(pattern, words, shown):
    names = [pattern.format(word) for word in words]
    for word, text in zip(words, shorten(names, 24).values(), strict=True):
        assert word in text
        assert shown.format(word) in text


@pytest.mark.parametrize("width", [8, 16, 30, 50])
def test_any_names_fit_and_differ(width):
    rng = random.Random(width)
    pieces = [
        "void ",
        "a::",
        "kernel",
        "MulFunctor",
        "::{lambda()#1}",
        "_ZN",
        "12",
        "/",
        "漢",
        "\x1b",
    ]
    pieces += ["<", ">", "(", ")", ", ", "&", "_", " [1]", "…", "漢", "\x1b"]
    for _ in range(60):
        stem = "".join(rng.choices(pieces, k=rng.randrange(20)))
        names = {stem + "".join(rng.choices(pieces, k=rng.randrange(6))) for _ in range(30)}
        texts = shorten(sorted(names), width).values()
        assert len(set(texts)) == len(names)
        assert max(map(width_of, texts)) <= width


@pytest.mark.parametrize("width", [80, 100, 120])
def test_tables_use_these_names(width):
    names = [f"void each<{f}({BUFFERS})::{{lambda(int)#1}}>(int)" for f in ("advect", "viscosity")]
    ops = [{"start_ns": 9 * n + 1, "end_ns": 9 * n + 5, "name": names[n]} for n in (0, 1)]
    with open_events({"ops": ops}) as trace:
        text = render(trace.aggregate(["kernels", "gaps"]), "table", width=width)
    assert text.count("each<advect#1>") == text.count("each<viscosity#1>") == 2


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("kineto/b200-eager.json.gz", "fused_add_rms_norm_kernel<BFloat16, 8>"),
        ("nsys-sqlite/2024.5-cloverleaf.sqlite", "par_ranged2d_kernel<PdV_kernel#2>"),
    ],
)
def test_real_names(corpus, path, expected):
    with gputrace.open(corpus / path) as trace:
        texts = shorten(trace.report("kernels")["name"].to_pylist(), 50)
    assert expected in texts.values()
    assert all(text.startswith(base_name(name)[:16]) for name, text in texts.items())


@pytest.mark.parametrize(
    ("texts", "start"),
    [
        ([], ""),
        (["gemm"], "gemm"),
        (["gemm_tn", "gemm"], "gemm"),
        (["gemm_nt", "gelu", "gemm_nn"], "ge"),
        (["gemm", "relu"], ""),
    ],
)
def test_the_shared_start_is_that_of_all_texts(texts, start):
    assert shared_start(texts) == start
