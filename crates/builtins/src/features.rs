//! What a device offers to OpenCL C, and the names by which programs and hosts learn of it.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Features {
    /// The value of `__OPENCL_VERSION__`, such as 300.
    pub opencl_version: u32,
    /// Images, with writes to 3-D images and depth images.
    pub images: bool,
    pub read_write_images: bool,
    pub fp16: bool,
    pub fp64: bool,
    pub int64_atomics: bool,
    /// The acquire, release and sequentially consistent orders, and the device scope.
    pub atomic_orders_and_scopes: bool,
    pub generic_address_space: bool,
    pub program_scope_variables: bool,
}

impl Features {
    /// The values that `-cl-std` may name, as `__OPENCL_C_VERSION__` gives them.
    pub const LANGUAGE_VERSIONS: [u32; 4] = [100, 110, 120, 300];

    /// What the CPU device has.
    pub const fn all() -> Self {
        Self {
            opencl_version: 300,
            images: true,
            read_write_images: false,
            fp16: true,
            fp64: true,
            int64_atomics: true,
            atomic_orders_and_scopes: false,
            generic_address_space: false,
            program_scope_variables: false,
        }
    }

    /// The extensions of the language. Each is a predefined macro too.
    pub fn extensions(&self) -> impl Iterator<Item = &'static str> + use<> {
        offered([
            ("cl_khr_byte_addressable_store", true),
            ("cl_khr_global_int32_base_atomics", true),
            ("cl_khr_global_int32_extended_atomics", true),
            ("cl_khr_local_int32_base_atomics", true),
            ("cl_khr_local_int32_extended_atomics", true),
            ("cl_khr_int64_base_atomics", self.int64_atomics),
            ("cl_khr_int64_extended_atomics", self.int64_atomics),
            ("cl_khr_3d_image_writes", self.images),
            ("cl_khr_depth_images", self.images),
            ("cl_khr_fp16", self.fp16),
            ("cl_khr_fp64", self.fp64),
        ])
    }

    /// The optional features of OpenCL C 3.0, in which each is a predefined macro.
    pub fn optional_features(&self) -> impl Iterator<Item = &'static str> + use<> {
        offered([
            ("__opencl_c_int64", true),
            ("__opencl_c_fp64", self.fp64),
            ("__opencl_c_images", self.images),
            ("__opencl_c_3d_image_writes", self.images),
            ("__opencl_c_read_write_images", self.read_write_images),
            ("__opencl_c_atomic_order_acq_rel", self.atomic_orders_and_scopes),
            ("__opencl_c_atomic_order_seq_cst", self.atomic_orders_and_scopes),
            ("__opencl_c_atomic_scope_device", self.atomic_orders_and_scopes),
            ("__opencl_c_generic_address_space", self.generic_address_space),
            ("__opencl_c_program_scope_global_variables", self.program_scope_variables),
        ])
    }
}

fn offered<const N: usize>(names: [(&'static str, bool); N]) -> impl Iterator<Item = &'static str> {
    names.into_iter().filter_map(|(name, offered)| offered.then_some(name))
}
