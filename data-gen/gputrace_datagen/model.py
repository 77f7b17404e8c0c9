"""Write the program of one training step, for a scenario and a size of model."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from gputrace_datagen import catalogue
from gputrace_datagen.program import (
    Call,
    Counter,
    Effect,
    Instruction,
    Kernel,
    Lane,
    Launch,
    Range,
    Think,
    Thread,
    Transfer,
)
from gputrace_datagen.scenarios import Scenario

LAUNCH = Call("cudaLaunchKernel", 6_500)
DRIVER_LAUNCH = Call("cuLaunchKernelEx", 7_500)
COPY = Call("cudaMemcpyAsync", 9_000)
JOIN = Call("cudaStreamWaitEvent", 900, Effect.JOIN)
DRAIN = Call("cudaStreamSynchronize", 2_500, Effect.DRAIN)

FORWARD = (
    ("aten::layer_norm", catalogue.NORM),
    ("aten::linear", catalogue.PROJECTION),
    ("aten::scaled_dot_product_attention", catalogue.ATTENTION),
    ("aten::linear", catalogue.FEED_FORWARD),
    ("aten::gelu", catalogue.GELU),
    ("aten::add", catalogue.ADD),
)
BACKWARD = (
    ("GeluBackward0", (catalogue.GELU_GRAD,)),
    ("AddmmBackward0", (catalogue.INPUT_GRAD, catalogue.WEIGHT_GRAD)),
    ("ScaledDotProductAttentionBackward0", (catalogue.ATTENTION_GRAD,)),
    ("NativeLayerNormBackward0", (catalogue.NORM_GRAD,)),
)
AUTOGRAD_PREFIX = "autograd::engine::evaluate_function: "


def _transfer(name: str, size: int, pageable: bool = False, lane: Lane = Lane.COMPUTE) -> Transfer:
    bytes_per_ns = 9 if pageable else 25 if name in ("HtoD", "DtoH") else 1_200
    return Transfer(name, size, 1_200 + size // bytes_per_ns, pageable, lane)


@dataclass(frozen=True)
class Model:
    scenario: Scenario
    layers: int
    views: int = 0  # operators that launch nothing, to reach the number of events asked for

    def step(self) -> Range:
        body = (
            *self._solver(),
            Range("data_loading", tuple(self._load())),
            Range("forward", tuple(self._forward())),
            Range("backward", tuple(self._backward())),
            Range("optimizer", tuple(self._optimize())),
            Call("cudaEventSynchronize", 0, Effect.PACE),
        )
        return Range("ProfilerStep", body, Counter.STEP)

    def _sized(self, kernel: Kernel) -> Kernel:
        return replace(kernel, ns=self.scenario.kernel_ns or kernel.ns)

    def _launch(self, kernel: Kernel) -> Launch:
        is_template = kernel.name.startswith("void ")
        return Launch(LAUNCH if is_template else DRIVER_LAUNCH, (self._sized(kernel),))

    def _operator(self, name: str, *body: Instruction, counter: Counter = Counter.OP) -> Range:
        return Range(name, (Think(self.scenario.dispatch_ns), *body), counter)

    def _compute(self, name: str, *kernels: Kernel) -> Iterator[Instruction]:
        yield self._operator(name, *map(self._launch, kernels), counter=Counter.SEQ_AND_OP)
        if self.scenario.relaunch_ns is not None:
            yield self._operator("aten::is_nonzero", DRAIN)
            yield Think(self.scenario.relaunch_ns)

    def _solver(self) -> Iterator[Instruction]:
        if sweeps := self.scenario.solver_sweeps_per_layer * self.layers:
            pause = Think((catalogue.RELAX.ns * 57 // 8 - LAUNCH.ns) // 2)
            yield Range("solver", (pause, self._launch(catalogue.RELAX), pause) * sweeps)

    def _load(self) -> Iterator[Instruction]:
        scenario = self.scenario
        yield Think(scenario.loading_ns_per_layer * self.layers)
        size = scenario.batch_bytes_per_layer * self.layers
        batch = _transfer("HtoD", size, scenario.pageable_batch, Lane.COPY)
        labels = _transfer("HtoD", 32 << 10, lane=Lane.COPY)
        yield self._operator("aten::copy_", Launch(COPY, (batch,)), JOIN)
        yield self._operator("aten::copy_", Launch(COPY, (labels,)))

    def _forward(self) -> Iterator[Instruction]:
        if self.scenario.blemishes:
            warm_up_ns = 4_000_000 * self.layers
            yield self._operator(
                "aten::empty", Call("cudaMalloc", 140_000, Effect.NONE, warm_up_ns)
            )
        yield from self._compute("aten::embedding", catalogue.EMBEDDING)
        for layer in range(self.layers):
            body = [part for name, kernel in FORWARD for part in self._compute(name, kernel)]
            views = len(range(layer, self.views, self.layers))
            body += [Range("aten::view", counter=Counter.OP)] * views
            yield Range(f"layer.{layer}", tuple(body))
        yield from self._compute("aten::cross_entropy_loss", catalogue.LOSS)
        yield self._operator("aten::clone", Launch(COPY, (_transfer("DtoD", 4 << 20),)))

    def _backward(self) -> Iterator[Instruction]:
        memset = Launch(Call("cudaMemsetAsync", 5_000), (_transfer("memset", 2 << 20),))
        yield self._operator("aten::zero_", memset)
        all_reduce = self._launch(replace(catalogue.ALL_REDUCE, ns=self.scenario.collective_ns))
        for layer in reversed(range(self.layers)):
            body = [
                part
                for name, kernels in BACKWARD
                for part in self._compute(AUTOGRAD_PREFIX + name, *kernels)
            ]
            body.append(self._operator("nccl:all_reduce", Call("cudaEventRecord", 800), all_reduce))
            if not self.scenario.overlap_collectives:
                body.append(JOIN)
            yield Range(f"layer.{layer}.backward", tuple(body), thread=Thread.AUTOGRAD)
        last = self._compute(AUTOGRAD_PREFIX + "EmbeddingBackward0", catalogue.EMBEDDING_GRAD)
        yield Range("embedding.backward", (*last, JOIN), thread=Thread.AUTOGRAD)

    def _optimize(self) -> Iterator[Instruction]:
        read_loss = Launch(COPY, (_transfer("DtoH", 4),))
        if self.scenario.blemishes:
            yield Launch(None, (catalogue.STATISTICS,), held_ns=25_000 * self.layers)
            yield self._operator("aten::item", read_loss, DRAIN)
            yield Range("clip_grad_norm", tuple(self._clip_gradients()))
            yield Call("cudaFree", 90_000)
        else:
            yield self._operator("aten::copy_", read_loss)
        nodes = (self._sized(catalogue.UNSCALE), self._sized(catalogue.MOMENTS)) * self.layers
        held_ns = 30_000 * self.layers if self.scenario.blemishes else 0
        yield Launch(Call("cudaGraphLaunch", 14_000), nodes, held_ns)
        update = replace(self._launch(catalogue.APPLY_UPDATE), closes_step=True)
        yield self._operator("aten::_fused_adamw_", update)

    def _clip_gradients(self) -> Iterator[Instruction]:
        for _ in range(self.layers):
            yield self._operator("aten::linalg_vector_norm", self._launch(catalogue.SQUARED_NORM))
            yield self._operator("aten::mul_", self._launch(catalogue.SCALE))
