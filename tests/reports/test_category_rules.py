import random
import tomllib
from pathlib import Path

import pytest

from gputrace.timeline import category_rules
from gputrace.timeline.category_rules import category_by_rules

KERNELS = {
    "gemm": """
        nvjet_sm100_tst_64x8_64x16_2x4_h_bz_splitK_TNT
        ampere_bf16_s16816gemm_bf16_128x128_ldg8_relu_f2f_stages_32x5_tn
        std::enable_if<!(false), void>::type internal::gemvx::kernel<int, float>(Params)
        void cutlass::Kernel2<cutlass_80_tensorop_s16816gemm...
        void cutlass::Kernel<cutlass::gemm::kernel::GemmWithVisitor<EpilogueVisitorSoftmax<8>>>(P)
        _ZN7cutlass6KernelINS_4gemm6kernel4GemmINS_8epilogue21LinearCombinationReluIfEEEEEEvv
        Cijk_SB_BiasS_HAS_ScaleAlphaVec_PostGSU4_VW4
        _ZN5aiter33f4gemm_bf16_per1x32Fp4_tn_256x256E
        void deep_gemm::sm120_tf32_hc_prenorm_gemm_impl<24u, 20480u>
        void wvSplitK_hf_sml_<__hip_bfloat16, 64>(int)
        triton_tem_fused_addmm_relu_3
        gemm_fusion_dot_265
        void kernel_trsm_l_mul32<float, 8, false, false, false, true>(int, int)
    """,
    "attention": """
        void cutlass::device_kernel<flash::enable_sm90_or_later<flash::FlashAttnFwdSm90<2>>>(P)
        kernel_cutlass_kernel_flash_attncuteflash_fwd_sm100FlashAttentionForwardSm100_object_at
        cudnn_generated_fort_native_sdpa_sm90_flash_fprop_wgmma_f16_knob_7
        std::enable_if<!(v<ck_tile::gfx950_t>), void>::type ck_tile::kentry<2, FmhaFwdKernel<P>>(K)
        void flashinfer::BatchPrefillWithRaggedKVCacheKernel<flashinfer::KernelTraits<(MaskMode)1
        _ZN5aiter42pa_bf16_pertokenFp8_gqa10_1tg_4w_mtp3_msk1E
        void deep_gemm::sm100_paged_mqa_logits<1u, 32u>
        _fwd_grouped_kernel_stage1
        bwd_kernel_dk_dv
        triton_tem_fused_flex_attention_0
    """,
    "convolution": """
        sm90_xmma_fprop_implicit_gemm_bf16bf16_bf16f32_f32_nhwckrsc_nhwc
        void implicit_convolve_sgemm<float, float, 128>(int)
        volta_scudnn_128x128_relu_interior_nn_v1
        _ZN17cutlass__5x_cudnn6KernelINS_4conv6kernel23ImplicitGemmConvolutionINS1_11thr
        naive_conv_ab_nonpacked_wrw_nchw_float_double_float.kd
        igemm_wrw_gtcx3_nhwc_fp16_bx0_ex1
    """,
    "normalization": """
        void flashinfer::norm::FusedAddRMSNormKernel<8u, __nv_bfloat16>
        _ZN5aiter24add_rmsnorm_quant_kernelIDF16bDF16bLi256ELi32ELb0ELb0…
        void cuComputePartGradGammaBeta<float>(int)
        MIOpenBatchNormFwdTrainSpatial
        triton_red_fused__to_copy_add_embedding_mean_mul_pow_rsqrt_10
    """,
    "softmax": """
        cunn_SoftMaxForwardReg
        void scaled_upper_triang_masked_softmax_warp_forward<__half>(int)
        triton_per_fused__softmax_add_div_2
    """,
    "elementwise": """
        void vllm::rotary_embedding_kernel<c10::BFloat16, true>(long const*)
        void fbgemm_gpu::_float_to_half_quantize_kernel<float>(float*)
        void transformer_engine::cast_transpose_kernel<4, 4>(float*)
        triton_poi_fused_convolution_relu_1
        loop_dynamic_update_slice_fusion
    """,
    "reduction": """
        void rocprim::detail::trampoline_kernel<rocprim::detail::wrapped_scan_config<int>>(int)
        triton_red_fused__to_copy_linalg_vector_norm_0
        input_reduce_fusion_110
    """,
    "embedding": """
        split_embedding_backward_codegen_adagrad_unweighted_kernel_cta_per_row_1
        void at::native::EmbeddingBag_updateOutputKernel_sum_mean<float, long>(long*)
    """,
    "moe": """
        void ck::kernel_moe_mxgemm_2lds<ck::GridwiseMoeGemmMX_BPreshuffle<ck::tensor_layout
        void vllm::moe::topkGatingSoftmax<8, 256>(float const*)
        _ZN5aiter59fmoe_stage1_bf16_pertokenFp8_blockscale_g1u1_32x128_3tg_pf3E
    """,
    "optimizer": """
        void multi_tensor_apply_kernel<TensorListMetadata<4>, AdamFunctor<float>>(long)
        triton_for_fused_0
    """,
    "other": """
        void Kokkos::launch<Kokkos::ParallelFor<PairEAM, RangePolicy<Kokkos::IndexType<int>>>>(T1)
        convection_flux_120_gpu
        relax(Softmax const*, GemmParams)
        void vector_fft<256>(int)
        _Z
    """,
}


@pytest.mark.parametrize("category", KERNELS)
def test_kernels_without_an_operator(category):
    names = [line.strip() for line in KERNELS[category].strip().splitlines()]
    found = {name: category_by_rules(name, None) for name in names}
    assert found == dict.fromkeys(names, category)


@pytest.mark.parametrize(
    ("kernel", "operator", "category"),
    [
        ("fusion_12", "jit(step)/attention/dot_general", "gemm"),
        ("volta_sgemm_128x64_nn", "model/conv2d_7/Conv2D", "convolution"),
        ("_chunk_scan_fwd_kernel", "MambaSplitConv1dScanCombinedFn", "attention"),
        ("multi_tensor_apply_kernel", "aten::_foreach_copy_", "elementwise"),
        ("triton_", "triton_poi_fused_convolution_0", "elementwise"),
    ],
)
def test_kernels_with_an_operator(kernel, operator, category):
    assert category_by_rules(kernel, operator) == category


def test_the_rules_give_only_the_documented_categories():
    sections = tomllib.loads(Path(category_rules.__file__).with_suffix(".toml").read_text())
    given = {rule["category"] for rules in sections.values() for rule in rules}
    assert given | {"other"} == set(KERNELS)


def test_a_mangled_name_has_the_category_of_its_plain_form():
    rng = random.Random(0)
    words = ["ns", "v2", "Kernel2", "launch", "gemm", "Softmax", "conv2d", "add", "S1_x", "Li4E"]

    def qualified():
        parts = rng.choices(words, k=rng.randint(2, 3))
        return "::".join(parts), "N" + "".join(f"{len(part)}{part}" for part in parts)

    for _ in range(300):
        (name, symbol), *arguments = (qualified() for _ in range(rng.randint(2, 4)))
        plain = f"void {name}<128, {', '.join(text for text, _ in arguments)}>(int)"
        mangled = f"_Z{symbol}ILi128E{''.join(f'{text}E' for _, text in arguments)}EEvi"
        assert category_by_rules(mangled, None) == category_by_rules(plain, None), plain
