//! The code that stands between a program and OpenCL, which a call site should not point at.

use crate::Frame;

/// What a shared library is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Loader,
    /// It lets a script call any C function.
    Foreign,
    /// It retains and releases for the script.
    Binding,
}

impl Role {
    pub fn of(module: &str) -> Option<Self> {
        const BY_NAME: [(&str, Role); 5] = [
            ("libOpenCL", Role::Loader),
            ("libffi", Role::Foreign),
            ("_ctypes.", Role::Foreign),
            ("_cffi_backend.", Role::Foreign),
            ("_cl.", Role::Binding),
        ];
        let name = module.rsplit('/').next()?;
        BY_NAME.iter().find(|it| name.starts_with(it.0)).map(|it| it.1)
    }
}

/// Namespaces and crates: of wrappers, and of the standard libraries that call their destructors.
const NAMESPACES: &[&str] = &[
    "cl::",
    "boost::compute::",
    "sycl::",
    "opencl3::",
    "cl3::",
    "ocl::",
    "ocl_core::",
    "opencl_sys::",
    "std::",
    "__gnu_cxx::",
    "core::",
    "alloc::",
];

/// Parts of the paths of their sources and libraries.
const PATHS: &[&str] = &[
    "/CL/opencl.hpp",
    "/CL/cl2.hpp",
    "/CL/cl.hpp",
    "/include/c++/",
    "/rustc/",
    "/pyopencl/",
    "/pytools/",
    "pyopencl invoker",
    "/libsycl.",
    "/libur_",
];

/// Parts of the paths of what starts a program or a thread.
const STARTERS: &[&str] = &["/libc.so", "/libstdc++.so", "/ld-linux", "/threading.py", "<frozen "];

impl Frame {
    /// Whether it is a wrapper's, or the system's.
    pub fn is_wrapper(&self) -> bool {
        // The name of a C++ template may start with its result, and that of a Rust method with `<`.
        let name = self.function.trim_start_matches('<');
        let name = name.split(['(', '<']).next().unwrap_or(name);
        let name = name.split(" as ").next().and_then(|it| it.rsplit(' ').next()).unwrap_or(name);
        let has = |part: &&str| self.file.contains(part) || self.module.contains(part);
        Role::of(&self.module).is_some()
            || name == "_start"
            || NAMESPACES.iter().any(|namespace| name.starts_with(namespace))
            || PATHS.iter().chain(STARTERS).any(has)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrappers_are_told_by_the_start_of_the_name() {
        let is_wrapper =
            |name: &str| Frame { function: name.into(), ..Frame::default() }.is_wrapper();
        assert!(is_wrapper("int cl::Kernel::setArg<int>(unsigned int, int const&)"));
        assert!(is_wrapper("<opencl3::memory::Buffer<T> as core::ops::drop::Drop>::drop"));
        assert!(!is_wrapper("<app::Grid as core::ops::drop::Drop>::drop"));
        assert!(!is_wrapper("step(cl::Buffer const&, std::vector<int>)"));
        assert!(!is_wrapper("mycl::run"));
    }
}
