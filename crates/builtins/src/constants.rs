//! The named constants that the built-in functions take and give.

use weftcl_ir::{Order, Scope};

/// Predefined macros, each with its replacement. The image formats have the values that the API
/// gives them.
pub const MACROS: &[(&str, &str)] = &[
    ("CLK_LOCAL_MEM_FENCE", "1"),
    ("CLK_GLOBAL_MEM_FENCE", "2"),
    ("CLK_IMAGE_MEM_FENCE", "4"),
    ("CLK_NORMALIZED_COORDS_FALSE", "0"),
    ("CLK_NORMALIZED_COORDS_TRUE", "1"),
    ("CLK_ADDRESS_NONE", "0"),
    ("CLK_ADDRESS_CLAMP_TO_EDGE", "2"),
    ("CLK_ADDRESS_CLAMP", "4"),
    ("CLK_ADDRESS_REPEAT", "6"),
    ("CLK_ADDRESS_MIRRORED_REPEAT", "8"),
    ("CLK_FILTER_NEAREST", "0x10"),
    ("CLK_FILTER_LINEAR", "0x20"),
    ("CLK_R", "0x10B0"),
    ("CLK_A", "0x10B1"),
    ("CLK_RG", "0x10B2"),
    ("CLK_RA", "0x10B3"),
    ("CLK_RGB", "0x10B4"),
    ("CLK_RGBA", "0x10B5"),
    ("CLK_BGRA", "0x10B6"),
    ("CLK_ARGB", "0x10B7"),
    ("CLK_INTENSITY", "0x10B8"),
    ("CLK_LUMINANCE", "0x10B9"),
    ("CLK_Rx", "0x10BA"),
    ("CLK_RGx", "0x10BB"),
    ("CLK_RGBx", "0x10BC"),
    ("CLK_DEPTH", "0x10BD"),
    ("CLK_DEPTH_STENCIL", "0x10BE"),
    ("CLK_sRGB", "0x10BF"),
    ("CLK_sRGBx", "0x10C0"),
    ("CLK_sRGBA", "0x10C1"),
    ("CLK_sBGRA", "0x10C2"),
    ("CLK_ABGR", "0x10C3"),
    ("CLK_SNORM_INT8", "0x10D0"),
    ("CLK_SNORM_INT16", "0x10D1"),
    ("CLK_UNORM_INT8", "0x10D2"),
    ("CLK_UNORM_INT16", "0x10D3"),
    ("CLK_UNORM_SHORT_565", "0x10D4"),
    ("CLK_UNORM_SHORT_555", "0x10D5"),
    ("CLK_UNORM_INT_101010", "0x10D6"),
    ("CLK_SIGNED_INT8", "0x10D7"),
    ("CLK_SIGNED_INT16", "0x10D8"),
    ("CLK_SIGNED_INT32", "0x10D9"),
    ("CLK_UNSIGNED_INT8", "0x10DA"),
    ("CLK_UNSIGNED_INT16", "0x10DB"),
    ("CLK_UNSIGNED_INT32", "0x10DC"),
    ("CLK_HALF_FLOAT", "0x10DD"),
    ("CLK_FLOAT", "0x10DE"),
    ("CLK_UNORM_INT24", "0x10DF"),
    ("CLK_UNORM_INT_101010_2", "0x10E0"),
    ("ATOMIC_FLAG_INIT", "0"),
];

/// Predefined names of integer types. The first two hold the [`ENUMERATORS`].
pub const ENUM_TYPES: [&str; 3] = ["memory_order", "memory_scope", "cl_mem_fence_flags"];

/// Predefined enumerators, in every version. Each is an index into the IR's list of its kind.
pub const ENUMERATORS: &[(&str, i32)] = &[
    ("memory_order_relaxed", Order::Relaxed as i32),
    ("memory_order_acquire", Order::Acquire as i32),
    ("memory_order_release", Order::Release as i32),
    ("memory_order_acq_rel", Order::AcqRel as i32),
    ("memory_order_seq_cst", Order::SeqCst as i32),
    ("memory_scope_work_item", Scope::WorkItem as i32),
    ("memory_scope_sub_group", Scope::SubGroup as i32),
    ("memory_scope_work_group", Scope::WorkGroup as i32),
    ("memory_scope_device", Scope::Device as i32),
    ("memory_scope_all_svm_devices", Scope::System as i32),
    ("memory_scope_all_devices", Scope::System as i32),
];
