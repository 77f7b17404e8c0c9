"""A remedy does not ask for what the program does already."""

import pytest

from support.programs import Program
from support.traces import open_events


def finding(events, rule):
    with open_events(events) as trace:
        rows = trace.report("findings").to_pylist()
    (text,) = [row["text"] for row in rows if row["rule"] == rule]
    return text


@pytest.mark.parametrize(
    ("op", "remedy"),
    [
        ({"kind": "copy", "direction": "DtoH"}, "Keep data on the GPU"),
        ({"kind": "copy", "direction": "DtoD"}, "Work in place"),
        ({"kind": "copy", "direction": "PtoP"}, "Send less between the GPUs"),
        ({"kind": "memset"}, "Clear only what is read"),
    ],
)
def test_exposed_copies_by_their_direction(op, remedy):
    program = Program()
    for _ in range(5):
        program.launch(100_000)
        program.launch(100_000, name="moving")
    for each in program.events["ops"]:
        each |= {"kind": "kernel", "direction": None} | (op if each["name"] == "moving" else {})
    assert remedy in finding(program.events, "exposed_copies")


@pytest.mark.parametrize(
    ("kernel", "remedy"),
    [
        ("sm90_xmma_gemm_bf16bf16_bf16f32", "Use a narrower type"),
        ("sm90_xmma_gemm_e4m3bf16_e4m3f32", "8 bits or fewer already"),
        ("vectorized_elementwise_kernel", "Fuse them"),
        ("triton_poi_fused_add_mul_0", "compiled already"),
        ("multi_tensor_apply_kernel<FusedAdamMathFunctor<float>>", "fused already"),
    ],
)
def test_a_dominant_category_by_its_kernels(kernel, remedy):
    program = Program()
    program.launch(1_000_000, name=kernel)
    program.launch(10_000, name="flash_fwd")
    program.launch(10_000, name="layer_norm")
    assert remedy in finding(program.events, "dominant_category")


@pytest.mark.parametrize("other_kernels", [1, 12])
def test_a_kernel_that_waits_is_not_to_be_tuned(other_kernels):
    program = Program()
    program.launch(1_000_000, name="barrier_kernel")
    for number in range(other_kernels):
        program.launch(10_000, name=f"k{number}")
    assert "look at what it waits for" in finding(program.events, "dominant_kernels")


def test_the_kernels_of_another_category_do_not_decide():
    program = Program()
    program.launch(550_000, name="gemm")
    program.launch(400_000, name="triton_poi_fused_add_0")
    program.launch(10_000, name="flash_fwd")
    assert "fewer and larger products" in finding(program.events, "dominant_category")


@pytest.mark.parametrize(
    ("kernel", "frees", "remedy"),
    [
        ("void at::native::fill", 1, "PyTorch's pool frees memory"),
        ("void at::native::fill", 0, "use a pool"),
        ("stencil", 1, "use a pool"),
    ],
)
def test_a_pool_is_not_advised_where_pytorch_empties_its_own(kernel, frees, remedy):
    program = Program()
    for _ in range(12):
        program.launch(100_000, name=kernel)
        for _ in range(frees):
            program.call("cudaFree", length=500_000)
        program.call("cudaMalloc", length=500_000)
    assert remedy in finding(program.events, "allocation_stalls")


@pytest.mark.parametrize("rule", ["launch_bound", "slow_launches"])
@pytest.mark.parametrize("call", ["cudaLaunchKernel", "cudaGraphLaunch"])
def test_graphs_are_not_advised_where_graphs_are_launched(rule, call):
    program = Program()
    for _ in range(60):
        program.launch(500)
    for each in program.events["calls"]:
        each["name"] = call
    assert ("them as a graph" in finding(program.events, rule)) == (call == "cudaLaunchKernel")
