"""The kernels of the imagined model, named in the manner of the usual libraries."""

from gputrace_datagen.program import Kernel, Lane


def _gemm(layout: str, tile: str, ns: int, grid: int) -> Kernel:
    name = f"sm90_gemm_bf16bf16_f32_{layout}_tile{tile}_stages4_cluster2x1_epilogue_bias_kernel"
    return Kernel(name, name, ns, grid, block=384, registers=168, shared_bytes=196_608)


def _template(
    scope: str, short_name: str, arguments: str, parameters: str, ns: int, grid: int
) -> Kernel:
    return Kernel(f"void {scope}::{short_name}<{arguments}>({parameters})", short_name, ns, grid)


def _elementwise(functor: str, operands: int, ns: int) -> Kernel:
    types = f"at::native::{functor}, std::array<char*, {operands}ul>"
    return _template(
        "at::native", "vectorized_elementwise_kernel", f"8, {types} ", f"int, {types}", ns, 16_384
    )


def _attention(direction: str, ns: int) -> Kernel:
    traits = "attention::TileTraits<128, 64, 128, 8, cutlass::bfloat16_t>, true, false"
    parameters = f"attention::{direction.title()}Params"
    return _template("attention", f"tiled_{direction}_kernel", traits, parameters, ns, 2_048)


def _native(short_name: str, ns: int, grid: int) -> Kernel:
    parameters = "long, c10::BFloat16 const*, float const*, c10::BFloat16*"
    scope = "at::native::(anonymous namespace)"
    return _template(scope, short_name, "c10::BFloat16, float, 4", parameters, ns, grid)


def _multi_tensor(functor: str, depth: int, ns: int) -> Kernel:
    types = f"at::native::TensorLists<{depth}>, at::native::{functor}<float, {depth}>"
    return _template("at::native", "multi_tensor_apply_kernel", f"{types} ", types, ns, 320)


def _lambda(function: str) -> str:
    return f"{function}(at::TensorIteratorBase&)::{{lambda(c10::BFloat16)#1}}"


EMBEDDING = _native("gather_rows_kernel", 90_000, 8_192)
EMBEDDING_GRAD = _native("scatter_row_gradients_kernel", 330_000, 8_192)
NORM = _native("row_norm_kernel", 62_000, 8_192)
NORM_GRAD = _native("row_norm_gradient_kernel", 105_000, 8_192)
LOSS = _native("softmax_cross_entropy_kernel", 240_000, 8_192)
PROJECTION = _gemm("tn", "128x128x64", 270_000, 1_536)
FEED_FORWARD = _gemm("tn", "128x256x64", 410_000, 2_048)
INPUT_GRAD = _gemm("nn", "128x256x64", 430_000, 2_048)
WEIGHT_GRAD = _gemm("nt", "256x128x64", 460_000, 512)
ATTENTION = _attention("forward", 310_000)
ATTENTION_GRAD = _attention("backward", 690_000)
GELU = _elementwise(_lambda("gelu_forward"), 2, 74_000)
GELU_GRAD = _elementwise(_lambda("gelu_backward"), 3, 96_000)
ADD = _elementwise("AddFunctor<c10::BFloat16>", 3, 55_000)
SCALE = _elementwise("ScaleFunctor<float>", 2, 2_600)
SQUARED_NORM = _native("sum_of_squares_kernel", 3_400, 64)
UNSCALE = _multi_tensor("UnscaleFunctor", 1, 52_000)
MOMENTS = _multi_tensor("UpdateMomentsFunctor", 3, 88_000)
APPLY_UPDATE = _multi_tensor("AdamWFunctor", 4, 600_000)
STATISTICS = _template("monitor", "histogram_kernel", "float, 256", "float const*, int*", 45_000, 8)
RELAX = _template(
    "solver", "relax_kernel", "double, 7", "solver::Grid<double>, int", 400_000, 4_096
)
ALL_REDUCE = Kernel(
    "ncclDevKernel_AllReduce_Sum_bf16_RING_LL(ncclDevComm*, unsigned long, ncclWork*)",
    "ncclDevKernel_AllReduce_Sum_bf16_RING_LL",
    ns=0,  # set by the scenario
    grid=24,
    block=544,
    registers=96,
    lane=Lane.COLLECTIVE,
)
