//! What a device says of the OpenCL C that it compiles.

use weftcl_runtime::Features;

use super::platform::{self, name_and_version};
use super::prelude::*;

const CL_DEVICE_SINGLE_FP_ATOMIC_CAPABILITIES_EXT: u32 = 0x4231;
const CL_DEVICE_DOUBLE_FP_ATOMIC_CAPABILITIES_EXT: u32 = 0x4232;
const CL_DEVICE_HALF_FP_ATOMIC_CAPABILITIES_EXT: u32 = 0x4233;
/// Loads and stores, addition, and minimum and maximum: in global and in local memory.
const FLOAT_ATOMICS: u64 = 0b111 << 16 | 0b111;

/// The size of a variable at program scope that applications are told they can count on.
const VARIABLE_BYTES: u64 = 1 << 20;

/// Extensions or optional features, each with its version.
pub fn versioned(names: impl Iterator<Item = &'static str>) -> Vec<cl_name_version> {
    names.map(|name| name_and_version(name, platform::version_of(name))).collect()
}

/// Answers the queries of `clGetDeviceInfo` that follow from the features alone.
pub fn info(features: Features, name: u32, reply: Reply) -> Result<()> {
    const IEEE: u64 = CL_FP_DENORM | CL_FP_INF_NAN | CL_FP_ROUND_TO_NEAREST | CL_FP_FMA;
    // OpenCL 1.2 demands these of doubles. The conversions are what can ask for them.
    const DIRECTED: u64 = CL_FP_ROUND_TO_ZERO | CL_FP_ROUND_TO_INF;
    let when = |present: bool, bits: u64| if present { bits } else { 0 };
    let atomics = CL_DEVICE_ATOMIC_ORDER_RELAXED
        | CL_DEVICE_ATOMIC_SCOPE_WORK_GROUP
        | when(
            features.atomic_orders_and_scopes,
            CL_DEVICE_ATOMIC_ORDER_ACQ_REL
                | CL_DEVICE_ATOMIC_ORDER_SEQ_CST
                | CL_DEVICE_ATOMIC_SCOPE_DEVICE
                | CL_DEVICE_ATOMIC_SCOPE_ALL_DEVICES,
        );
    let float_atomics = |present: bool| when(features.float_atomics && present, FLOAT_ATOMICS);
    match name {
        CL_DEVICE_OPENCL_C_VERSION => reply.text(format!("OpenCL C 1.2 {}", platform::NAME)),
        CL_DEVICE_OPENCL_C_NUMERIC_VERSION_KHR => reply.uint(platform::packed(120)),
        CL_DEVICE_OPENCL_C_ALL_VERSIONS => {
            let versions = features.language_versions().map(|it| name_and_version("OpenCL C", it));
            reply.array(&versions.collect::<Vec<_>>())
        }
        CL_DEVICE_OPENCL_C_FEATURES => reply.array(&versioned(features.optional_features())),

        CL_DEVICE_SINGLE_FP_CONFIG => reply.ulong(IEEE | CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT),
        CL_DEVICE_DOUBLE_FP_CONFIG => reply.ulong(when(features.fp64, IEEE | DIRECTED)),
        CL_DEVICE_HALF_FP_CONFIG => reply.ulong(when(features.fp16, IEEE)),
        CL_DEVICE_INTEGER_DOT_PRODUCT_CAPABILITIES => reply.ulong(when(
            features.integer_dot_product,
            CL_DEVICE_INTEGER_DOT_PRODUCT_INPUT_4x8BIT
                | CL_DEVICE_INTEGER_DOT_PRODUCT_INPUT_4x8BIT_PACKED,
        )),
        // Six truth values: no kind of product is quicker than writing it out.
        CL_DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_8BIT
        | CL_DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_4x8BIT_PACKED => {
            reply.array(&[CL_FALSE; 6])
        }

        CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES => reply.ulong(atomics),
        // A fence for one work-item orders its accesses to a read-write image.
        CL_DEVICE_ATOMIC_FENCE_CAPABILITIES => reply.ulong(
            atomics
                | CL_DEVICE_ATOMIC_ORDER_ACQ_REL
                | when(features.read_write_images, CL_DEVICE_ATOMIC_SCOPE_WORK_ITEM),
        ),
        CL_DEVICE_SINGLE_FP_ATOMIC_CAPABILITIES_EXT => reply.ulong(float_atomics(true)),
        CL_DEVICE_DOUBLE_FP_ATOMIC_CAPABILITIES_EXT => reply.ulong(float_atomics(features.fp64)),
        CL_DEVICE_HALF_FP_ATOMIC_CAPABILITIES_EXT => reply.ulong(float_atomics(features.fp16)),

        CL_DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT => reply.boolean(features.generic_address_space),
        CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE | CL_DEVICE_GLOBAL_VARIABLE_PREFERRED_TOTAL_SIZE => {
            reply.size(when(features.program_scope_variables, VARIABLE_BYTES) as usize)
        }
        CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT => reply.boolean(features.non_uniform_work_groups),
        CL_DEVICE_WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT => {
            reply.boolean(features.work_group_collectives)
        }
        CL_DEVICE_PRINTF_BUFFER_SIZE => reply.size(1 << 20),

        _ => reply.unknown(name),
    }
}
