//! The one platform, and how the ICD loader finds it.

use super::prelude::*;

pub const NAME: &str = "Weft";
pub const RELEASE: &str = env!("CARGO_PKG_VERSION");
pub const PROFILE: &str = "FULL_PROFILE";
/// As `__OPENCL_VERSION__` spells it.
pub const VERSION: u32 = weftcl_runtime::Features::all().opencl_version;
/// The extensions of the API, which every device has too.
pub const EXTENSIONS: [&str; 7] = [
    "cl_khr_icd",
    "cl_khr_extended_versioning",
    "cl_khr_create_command_queue",
    "cl_khr_priority_hints",
    "cl_khr_throttle_hints",
    "cl_khr_suggested_local_work_size",
    "cl_khr_device_uuid",
];

static PLATFORM: Permanent<()> = Permanent::new(());

#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct PlatformId(pub usize);

impl PlatformId {
    pub fn ours() -> Self {
        Self(PLATFORM.address())
    }

    pub fn check(self) -> Result<()> {
        ensure!(self.0 == Self::ours().0, InvalidPlatform, "{:#x} is not Weft's platform", self.0);
        Ok(())
    }

    /// Where NULL is left to the implementation, it means this platform.
    pub fn check_or_null(self) -> Result<()> {
        if self.0 == 0 { Ok(()) } else { self.check() }
    }
}

pub fn version_text() -> String {
    format!("OpenCL {}.{} {NAME} {RELEASE}", VERSION / 100, VERSION / 10 % 10)
}

/// The `cl_version` of a version such as 120.
pub fn packed(version: u32) -> cl_version {
    make_version(version / 100, version / 10 % 10, version % 10)
}

/// The version of an extension or an optional feature, as [`packed`] takes it.
pub fn version_of(name: &str) -> u32 {
    let mut listed = super::svm::EXTENSIONS.iter().chain(&super::command_buffer::EXTENSIONS);
    listed.find(|row| row.0 == name).map_or(weftcl_runtime::Features::version_of(name), |row| row.1)
}

pub fn name_and_version(name: &str, version: u32) -> cl_name_version {
    let name = std::array::from_fn(|i| name.as_bytes().get(i).copied().unwrap_or(0));
    cl_name_version { version: packed(version), name }
}

fn list_platforms(platforms: OutList<PlatformId>, is_offered: bool) -> Result<()> {
    platforms.check()?;
    platforms.put(is_offered.then(PlatformId::ours).into_iter());
    Ok(())
}

fn extension_function(name: Text) -> *mut c_void {
    match name.bytes().unwrap_or_default() {
        b"clIcdGetPlatformIDsKHR" => clIcdGetPlatformIDsKHR as _,
        // Loaders look this up before they trust the dispatch table.
        b"clGetPlatformInfo" => clGetPlatformInfo as _,
        b"clCreateProgramWithILKHR" => super::il::clCreateProgramWithIL as _,
        b"clCreateCommandQueueWithPropertiesKHR" => {
            super::queue::clCreateCommandQueueWithProperties as _
        }
        b"clGetKernelSubGroupInfoKHR" => super::sub_group::clGetKernelSubGroupInfo as _,
        b"clGetKernelSuggestedLocalWorkSizeKHR" => {
            super::launch::clGetKernelSuggestedLocalWorkSize as _
        }
        other => (super::usm::function(other).or_else(|| super::command_buffer::function(other)))
            .unwrap_or(std::ptr::null_mut()),
    }
}

entries!(
    fn clGetPlatformIDs(platforms: OutList<PlatformId>) -> Result<()> {
        list_platforms(platforms, true)
    }

    fn clIcdGetPlatformIDsKHR(platforms: OutList<PlatformId>) -> Result<()> {
        list_platforms(platforms, !crate::ffi::copies::another_is_chosen())
    }

    fn clGetPlatformInfo(platform: PlatformId, name: u32, reply: Reply) -> Result<()> {
        platform.check_or_null()?;
        match name {
            CL_PLATFORM_PROFILE => reply.text(PROFILE),
            CL_PLATFORM_VERSION => reply.text(version_text()),
            CL_PLATFORM_NUMERIC_VERSION => reply.uint(packed(VERSION)),
            CL_PLATFORM_NAME | CL_PLATFORM_VENDOR => reply.text(NAME),
            CL_PLATFORM_EXTENSIONS => reply.text(EXTENSIONS.join(" ")),
            CL_PLATFORM_EXTENSIONS_WITH_VERSION => {
                reply.array(&EXTENSIONS.map(|name| name_and_version(name, 100)))
            }
            CL_PLATFORM_HOST_TIMER_RESOLUTION => reply.ulong(1),
            CL_PLATFORM_ICD_SUFFIX_KHR => reply.text("WEFT"),
            _ => reply.unknown(name),
        }
    }

    fn clGetExtensionFunctionAddress(name: Text) -> Result<*mut c_void> {
        Ok(extension_function(name))
    }

    fn clGetExtensionFunctionAddressForPlatform(
        platform: PlatformId,
        name: Text,
    ) -> Result<*mut c_void> {
        platform.check()?;
        Ok(extension_function(name))
    }

    fn clUnloadCompiler() -> Result<()> {
        Ok(())
    }

    fn clUnloadPlatformCompiler(platform: PlatformId) -> Result<()> {
        platform.check()
    }
);
