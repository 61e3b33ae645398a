//! What a device offers to OpenCL C, and the names by which programs and hosts learn of it.
//!
//! One table gives the fields of [`Features`], their values on each device, the predefined macros
//! and the device's lists of extensions and features.

/// The devices on which something works.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Devices {
    Cpu,
    Both,
}

/// Each line is a field, the devices that have it, the first version of the language that has it,
/// and its names: extensions start with `cl_`, and optional features with `__opencl_c_`.
macro_rules! features {
    ($($(#[$about:meta])* $field:ident: $devices:ident, $since:literal, $names:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub struct Features {
            /// The value of `__OPENCL_VERSION__`, such as 300.
            pub opencl_version: u32,
            /// Not a feature: the device checks kernels, and wants each [`weftcl_ir::Mark`].
            pub marks: bool,
            $($(#[$about])* pub $field: bool,)*
        }

        impl Features {
            const fn on(least: Devices) -> Self {
                let opencl_version = OPENCL_VERSION;
                Self { opencl_version, marks: false, $($field: Devices::$devices as u8 >= least as u8,)* }
            }

            /// What a program in this version of the language may use.
            pub fn in_language(&self, version: u32) -> Self {
                Self { $($field: self.$field && version >= $since,)* ..*self }
            }

            fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
                let offered = [(true, EVERYWHERE), $((self.$field, $names),)*];
                offered.into_iter().filter(|row| row.0).flat_map(|row| row.1.split_whitespace())
            }
        }
    };
}

const OPENCL_VERSION: u32 = 310;

const EVERYWHERE: &str = "__opencl_c_int64 cl_khr_byte_addressable_store cl_khr_extended_bit_ops \
    cl_khr_global_int32_base_atomics cl_khr_global_int32_extended_atomics \
    cl_khr_local_int32_base_atomics cl_khr_local_int32_extended_atomics";

features! {
    int64_atomics: Both, 100, "cl_khr_int64_base_atomics cl_khr_int64_extended_atomics";
    /// Images, with writes to 3-D images and depth images.
    images: Both, 100,
        "__opencl_c_images __opencl_c_3d_image_writes cl_khr_3d_image_writes cl_khr_depth_images";
    fp16: Both, 100, "cl_khr_fp16";
    fp64: Both, 100, "__opencl_c_fp64 cl_khr_fp64";
    read_write_images: Both, 200, "__opencl_c_read_write_images";
    /// The acquire, release and sequentially consistent orders, and the scopes beyond a work-group.
    atomic_orders_and_scopes: Both, 200,
        "__opencl_c_atomic_order_acq_rel __opencl_c_atomic_order_seq_cst \
         __opencl_c_atomic_scope_device __opencl_c_atomic_scope_all_devices";
    generic_address_space: Both, 200, "__opencl_c_generic_address_space";
    program_scope_variables: Both, 200, "__opencl_c_program_scope_global_variables";
    work_group_collectives: Both, 200, "__opencl_c_work_group_collective_functions";
    non_uniform_work_groups: Both, 200, "";
    /// Not a feature, but how collective functions are best done: work-items take turns.
    one_thread_per_group: Cpu, 100, "";
    float_atomics: Both, 200,
        "cl_ext_float_atomics \
         __opencl_c_ext_fp16_global_atomic_load_store __opencl_c_ext_fp16_local_atomic_load_store \
         __opencl_c_ext_fp16_global_atomic_add __opencl_c_ext_fp16_local_atomic_add \
         __opencl_c_ext_fp32_global_atomic_add __opencl_c_ext_fp32_local_atomic_add \
         __opencl_c_ext_fp64_global_atomic_add __opencl_c_ext_fp64_local_atomic_add \
         __opencl_c_ext_fp16_global_atomic_min_max __opencl_c_ext_fp16_local_atomic_min_max \
         __opencl_c_ext_fp32_global_atomic_min_max __opencl_c_ext_fp32_local_atomic_min_max \
         __opencl_c_ext_fp64_global_atomic_min_max __opencl_c_ext_fp64_local_atomic_min_max";
    integer_dot_product: Both, 100,
        "cl_khr_integer_dot_product __opencl_c_integer_dot_product_input_4x8bit \
         __opencl_c_integer_dot_product_input_4x8bit_packed";

    sub_groups: Both, 100,
        "__opencl_c_subgroups cl_khr_subgroups cl_khr_subgroup_extended_types \
         cl_khr_subgroup_non_uniform_vote cl_khr_subgroup_ballot \
         cl_khr_subgroup_non_uniform_arithmetic cl_khr_subgroup_shuffle \
         cl_khr_subgroup_shuffle_relative cl_khr_subgroup_clustered_reduce \
         cl_khr_subgroup_rotate cl_intel_required_subgroup_size";

    pipes: Cpu, 200, "__opencl_c_pipes";
    /// Blocks, `enqueue_kernel` and events in kernels.
    device_enqueue: Cpu, 200, "__opencl_c_device_enqueue cl_khr_device_enqueue_local_arg_types";
}

impl Features {
    /// What the CPU device has.
    pub const fn all() -> Self {
        Self::on(Devices::Cpu)
    }

    /// What the GPU device has.
    pub const fn gpu() -> Self {
        Self::on(Devices::Both)
    }

    /// The versions of the language, as `__OPENCL_C_VERSION__` gives them. Nothing is optional in
    /// 2.0, so a device that lacks some of it does not list it, although `-cl-std` may name it.
    pub fn language_versions(&self) -> impl Iterator<Item = u32> + use<> {
        let (whole, newest) = (self.pipes && self.device_enqueue, self.opencl_version);
        let versions = [100, 110, 120, 200, 300, 310].into_iter();
        versions.filter(move |&version| version <= newest && (version != 200 || whole))
    }

    /// The extensions of the language. Each is a predefined macro too.
    pub fn extensions(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.names().filter(|name| name.starts_with("cl_"))
    }

    /// The optional features of OpenCL C 3.0, in which each is a predefined macro.
    pub fn optional_features(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.names().filter(|name| name.starts_with("__opencl_c_"))
    }

    /// The version of an extension or an optional feature, as `__OPENCL_VERSION__` would spell it.
    pub fn version_of(name: &str) -> u32 {
        match name {
            "cl_khr_integer_dot_product" => 200,
            _ if name.starts_with("__opencl_c_") => 300,
            _ => 100,
        }
    }
}
