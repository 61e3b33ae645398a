//! What a device tells applications that it takes. Translation does not consult these lists.

use std::ffi::CStr;

use spirv::Capability::{self, *};
use weftcl_builtins::Features;

/// Each is a major and a minor number.
pub const VERSIONS: [(u32, u32); 7] = [(1, 0), (1, 1), (1, 2), (1, 3), (1, 4), (1, 5), (1, 6)];

/// The extensions of OpenCL that concern only SPIR-V. `cl_khr_spirv_extended_debug_info` would hold
/// too, but the Khronos suite fails a device that names it.
pub const OPENCL_EXTENSIONS: [&str; 5] = [
    "cl_khr_expect_assume",
    "cl_khr_il_program",
    "cl_khr_spirv_linkonce_odr",
    "cl_khr_spirv_no_integer_wrap_decoration",
    "cl_khr_spirv_queries",
];

pub const INSTRUCTION_SETS: [&CStr; 3] =
    [c"OpenCL.std", c"OpenCL.DebugInfo.100", c"NonSemantic.Shader.DebugInfo.100"];

/// An extension or an optional feature of OpenCL C, or nothing for every device; and the extensions
/// and capabilities of SPIR-V that come with it.
type Row = (&'static str, &'static [&'static CStr], &'static [Capability]);

const ROWS: &[Row] = &[
    ("", &[], &[Addresses, Kernel, Linkage, Int8, Int16, Int64, Float16Buffer, Vector16]),
    ("", &[], &[UniformDecoration]),
    ("", &[c"SPV_KHR_linkonce_odr", c"SPV_KHR_no_integer_wrap_decoration"], &[]),
    ("", &[c"SPV_KHR_non_semantic_info"], &[]),
    ("", &[c"SPV_KHR_expect_assume"], &[ExpectAssumeKHR]),
    ("", &[c"SPV_EXT_optnone", c"SPV_INTEL_optnone"], &[OptNoneEXT]),
    ("", &[c"SPV_EXT_arithmetic_fence"], &[ArithmeticFenceEXT]),
    ("", &[c"SPV_INTEL_fp_fast_math_mode"], &[FPFastMathModeINTEL]),
    ("", &[c"SPV_INTEL_long_composites"], &[LongCompositesINTEL]),
    ("", &[c"SPV_INTEL_memory_access_aliasing"], &[MemoryAccessAliasingINTEL]),
    ("", &[c"SPV_INTEL_unstructured_loop_controls"], &[UnstructuredLoopControlsINTEL]),
    ("cl_khr_fp16", &[], &[Float16]),
    ("cl_khr_fp64", &[], &[Float64]),
    ("cl_khr_int64_base_atomics", &[], &[Int64Atomics]),
    ("__opencl_c_images", &[], &[ImageBasic, LiteralSampler, Image1D, Sampled1D]),
    ("__opencl_c_images", &[], &[ImageBuffer, SampledBuffer]),
    ("__opencl_c_read_write_images", &[], &[ImageReadWrite]),
    ("__opencl_c_generic_address_space", &[], &[GenericPointer]),
    ("__opencl_c_pipes", &[], &[Pipes]),
    ("__opencl_c_device_enqueue", &[], &[DeviceEnqueue]),
    ("__opencl_c_work_group_collective_functions", &[], &[Groups]),
    ("__opencl_c_work_group_collective_functions", UNIFORM_GROUPS, &[GroupUniformArithmeticKHR]),
    ("cl_khr_subgroups", &[], &[Groups, SubgroupDispatch]),
    ("cl_khr_subgroup_non_uniform_vote", &[], &[GroupNonUniform, GroupNonUniformVote]),
    ("cl_khr_subgroup_non_uniform_arithmetic", &[], &[GroupNonUniformArithmetic]),
    ("cl_khr_subgroup_ballot", &[], &[GroupNonUniformBallot]),
    ("cl_khr_subgroup_clustered_reduce", &[], &[GroupNonUniformClustered]),
    ("cl_khr_subgroup_rotate", &[c"SPV_KHR_subgroup_rotate"], &[GroupNonUniformRotateKHR]),
    ("cl_khr_subgroup_shuffle", &[], &[GroupNonUniformShuffle]),
    (
        "cl_khr_subgroup_shuffle",
        INTEL_SUB_GROUPS,
        &[SubgroupShuffleINTEL, SubgroupBufferBlockIOINTEL],
    ),
    ("cl_khr_subgroup_shuffle_relative", &[], &[GroupNonUniformShuffleRelative]),
    ("cl_khr_extended_bit_ops", &[c"SPV_KHR_bit_instructions"], &[BitInstructions]),
    ("cl_khr_integer_dot_product", &[c"SPV_KHR_integer_dot_product"], DOT_PRODUCTS),
    ("cl_ext_float_atomics", FLOAT_ATOMICS, &[AtomicFloat16AddEXT, AtomicFloat16MinMaxEXT]),
    ("cl_ext_float_atomics", &[], &[AtomicFloat32AddEXT, AtomicFloat32MinMaxEXT]),
    ("cl_ext_float_atomics", &[], &[AtomicFloat64AddEXT, AtomicFloat64MinMaxEXT]),
];

const UNIFORM_GROUPS: &[&CStr] = &[c"SPV_KHR_uniform_group_instructions"];
const INTEL_SUB_GROUPS: &[&CStr] = &[c"SPV_INTEL_subgroups"];
const DOT_PRODUCTS: &[Capability] =
    &[DotProduct, DotProductInput4x8Bit, DotProductInput4x8BitPacked];
const FLOAT_ATOMICS: &[&CStr] = &[
    c"SPV_EXT_shader_atomic_float_add",
    c"SPV_EXT_shader_atomic_float16_add",
    c"SPV_EXT_shader_atomic_float_min_max",
];

fn rows(features: &Features) -> impl Iterator<Item = &'static Row> {
    let names: Vec<_> = features.extensions().chain(features.optional_features()).collect();
    ROWS.iter().filter(move |row| row.0.is_empty() || names.contains(&row.0))
}

pub fn extensions(features: &Features) -> impl Iterator<Item = &'static CStr> {
    rows(features).flat_map(|row| row.1).copied()
}

/// In ascending order.
pub fn capabilities(features: &Features) -> Vec<u32> {
    let mut all: Vec<u32> = rows(features).flat_map(|row| row.2).map(|&it| it as u32).collect();
    all.sort_unstable();
    all.dedup();
    all
}
