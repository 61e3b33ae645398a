//! What OpenCL C has gained since 1.2. Most tests run on both forms of the CPU's code.

mod atomics;
mod bits;
mod collectives;
mod memory;
mod non_uniform;
mod sub_groups;

use crate::kit::*;
use crate::process::on_both_tiers;

fn program(s: &Setup, source: &str, options: &CStr) -> cl_program {
    let program = s.source(source);
    assert_eq!(build(program, options), CL_SUCCESS, "{}", s.log(program));
    program
}

/// The kernel `k` of this OpenCL C 3.0 source.
fn kernel(s: &Setup, source: &str) -> cl_kernel {
    make!(clCreateKernel(program(s, source, c"-cl-std=CL3.0"), c"k".as_ptr())).unwrap()
}

/// Launches a kernel whose only argument is a buffer of these items, and gives them afterwards.
fn run<T: Default + Clone>(
    s: &Setup,
    k: cl_kernel,
    items: &[T],
    global: &[usize],
    local: &[usize],
) -> Vec<T> {
    let buffer = s.buffer(items);
    arg(k, 0, buffer);
    assert_eq!(enqueue(s, k, &[], global, local), CL_SUCCESS);
    s.read(buffer)
}

/// Numbers that are the same in every run.
fn seeded(count: usize) -> impl Iterator<Item = u32> {
    let next = |state: &u64| Some(state.wrapping_mul(6364136223846793005).wrapping_add(1));
    std::iter::successors(Some(count as u64), next).skip(2).take(count).map(|it| (it >> 32) as u32)
}

#[test]
fn the_listed_features_and_extensions_are_the_macros() {
    let s = Setup::new();
    let names = |query| {
        let bytes = infos!(u8, clGetDeviceInfo(s.device, query));
        let entries = bytes.chunks(size_of::<cl_name_version>());
        let name = |entry: &[u8]| CStr::from_bytes_until_nul(&entry[4..]).unwrap().to_owned();
        Vec::from_iter(entries.map(|entry| name(entry).into_string().unwrap()))
    };
    let mut macros = names(CL_DEVICE_OPENCL_C_FEATURES);
    assert!(macros.iter().any(|name| name == "__opencl_c_generic_address_space"));
    for extension in ["cl_ext_float_atomics", "cl_khr_integer_dot_product", "cl_khr_fp16"] {
        assert!(names(CL_DEVICE_EXTENSIONS_WITH_VERSION).iter().any(|name| name == extension));
        macros.push(extension.into());
    }
    let checks: String =
        macros.iter().map(|name| format!("#if {name} != 1\n#error {name}\n#endif\n")).collect();
    program(&s, &checks, c"-cl-std=CL3.0");
    program(
        &s,
        &format!("{checks}#if __OPENCL_C_VERSION__ != CL_VERSION_3_1\n#error\n#endif"),
        c"-cl-std=CL3.1",
    );
    program(&s, "#ifdef __opencl_c_generic_address_space\n#error\n#endif", c"");
}

#[test]
fn a_newer_function_names_the_option_that_gives_it() {
    let s = Setup::new();
    let program = s.source("kernel void k(global int *p) { *p = work_group_any(*p); }");
    assert_eq!(build(program, c""), CL_BUILD_PROGRAM_FAILURE);
    assert!(s.log(program).contains("-cl-std=CL3.0"), "{}", s.log(program));
}
