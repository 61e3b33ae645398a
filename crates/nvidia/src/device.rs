//! Finding the GPUs, and each as the runtime sees it.

use std::ffi::{CStr, c_int};
use std::sync::Arc;

use weftcl_ir::Module;
use weftcl_ptx::Target;
use weftcl_runtime::Features;
use weftcl_runtime::device::{
    Accelerator, Allocation, Bytes, Device, DeviceInfo, DeviceKind, DeviceProgram, Execution,
    LoadOptions, Placement, Recorder, Stream, SvmLevel,
};

use crate::Result;
use crate::card::Card;
use crate::driver::Context;
use crate::driver::api::{Api, Attribute, Status};
use crate::memory::{self, Block, Kind, Pool};
use crate::program::Program;
use crate::recording::Notebook;
use crate::stream::GpuStream;

/// Programs that size their tiles by this are tuned for it. More would leave the GPU half idle.
const LOCAL_MEMORY: u64 = 48 << 10;
/// The driver takes 4 KiB, of which some go to the range and to the descriptors of images.
const PARAMETER_BYTES: usize = 2 << 10;

pub struct Gpu {
    card: &'static Card,
    info: DeviceInfo,
    /// What the driver and `nvidia-smi` know it by.
    uuid: [u8; 16],
    /// Whether the host may touch managed memory while kernels run.
    pages_roam: bool,
}

/// Every GPU that Weft can use, or a sentence that says why there is none. Starting the driver
/// takes a while, so call it once, and only if a GPU is wanted.
pub fn gpus() -> Result<Vec<Gpu>, String> {
    let api: &'static Api = Box::leak(Box::new(Api::load()?));
    let (mut version, mut count) = (0, 0);
    // SAFETY: the pointers are to live numbers.
    unsafe {
        check(api, (api.cuInit)(0))?;
        check(api, (api.cuDriverGetVersion)(&mut version))?;
        check(api, (api.cuDeviceGetCount)(&mut count))?;
    }
    let mut why = NO_GPU.into();
    let open = |ordinal| Gpu::new(api, ordinal, version).map_err(|error| why = error).ok();
    let gpus: Vec<_> = (0..count).filter_map(open).collect();
    if gpus.is_empty() { Err(why) } else { Ok(gpus) }
}

const NO_GPU: &str = "NVIDIA's driver is installed, but sees no GPU";

fn check(api: &Api, status: Status) -> Result<(), String> {
    match status {
        Status::SUCCESS => Ok(()),
        Status::NO_DEVICE => Err(NO_GPU.into()),
        _ => Err(format!("NVIDIA's driver does not start: {}", api.explain(status))),
    }
}

impl Gpu {
    fn new(api: &'static Api, ordinal: c_int, driver_version: c_int) -> Result<Self, String> {
        let (mut device, mut name, mut uuid, mut bytes) = (0, [0u8; 256], [0; 16], 0);
        // SAFETY: the pointers are to live values, and the name has the room that is claimed.
        unsafe {
            check(api, (api.cuDeviceGet)(&mut device, ordinal))?;
            check(api, (api.cuDeviceGetName)(name.as_mut_ptr().cast(), 255, device))?;
            check(api, (api.cuDeviceGetUuid_v2)(&mut uuid, device))?;
            check(api, (api.cuDeviceTotalMem_v2)(&mut bytes, device))?;
        }
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy();
        let ask = |attribute| {
            let mut value = 0;
            // SAFETY: the pointer is to a live number.
            check(api, unsafe { (api.cuDeviceGetAttribute)(&mut value, attribute, device) })
                .map(|()| value as u32)
        };
        let (major, minor) = (ask(Attribute::CapabilityMajor)?, ask(Attribute::CapabilityMinor)?);
        let multiprocessors = ask(Attribute::Multiprocessors)?;
        let target = Target { capability: 10 * major + minor, multiprocessors };
        if target.capability < Target::OLDEST {
            let oldest = Target::OLDEST / 10;
            return Err(format!(
                "{name} has compute capability {major}.{minor}, and Weft needs {oldest}.0"
            ));
        }
        let info = DeviceInfo {
            kind: DeviceKind::Gpu,
            name: name.into(),
            compute_units: multiprocessors,
            clock_mhz: ask(Attribute::ClockKilohertz)? / 1000,
            // It is reported as the multiple that a work-group should be of.
            vector_bytes: weftcl_ptx::WARP,
            global_memory: bytes as u64,
            max_allocation: (bytes as u64 / 4).next_multiple_of(1 << 20),
            cache_size: ask(Attribute::CacheBytes)?.into(),
            cache_line: 128,
            local_memory: LOCAL_MEMORY,
            max_group_size: weftcl_ptx::MAX_GROUP_SIZE as usize,
            max_group_sides: weftcl_ptx::MAX_LOCAL_SIZE.map(|side| side as usize),
            parameter_bytes: PARAMETER_BYTES,
            sub_group_sizes: if Features::gpu().sub_groups {
                &[weftcl_ptx::WARP as usize]
            } else {
                &[]
            },
            svm: SvmLevel::Coarse,
        };
        let pages_roam = ask(Attribute::ConcurrentManagedAccess)? != 0;
        let card = Card::new(Context::new(api, device), target, driver_version, Pool::new(bytes));
        Ok(Self { card, info, uuid, pages_roam })
    }

    /// A line about the GPU and its driver.
    pub fn describe(&self) -> String {
        let (capability, version) = (self.card.target.capability, self.card.driver_version);
        format!(
            "{}, {} MiB, compute capability {}.{}, driver interface {}.{}",
            self.info.name,
            self.info.global_memory >> 20,
            capability / 10,
            capability % 10,
            version / 1000,
            version % 1000 / 10,
        )
    }
}

impl Device for Gpu {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn features(&self) -> Features {
        Features::gpu()
    }

    fn uuid(&self) -> [u8; 16] {
        self.uuid
    }

    fn execution(&self) -> Execution<'_> {
        Execution::Streams(self)
    }

    fn allocate(&self, size: usize) -> Result<Box<dyn Allocation>> {
        Ok(Box::new(Block::new(self.card, Kind::Device, size)?))
    }

    /// Optimising changes no result, so `-cl-opt-disable` has nothing to turn off here.
    fn load(&self, module: Arc<Module>, _: LoadOptions) -> Result<Arc<dyn DeviceProgram>> {
        Ok(Arc::new(Program::new(self.card, module)))
    }
}

impl Accelerator for Gpu {
    fn open_stream(&self) -> Result<Box<dyn Stream>> {
        Ok(Box::new(GpuStream::new(self.card)?))
    }

    fn allocate_common(&self, size: usize, placement: Placement) -> Result<Box<dyn Allocation>> {
        let roams = placement == Placement::Roaming && self.pages_roam;
        Ok(Box::new(Block::new(self.card, if roams { Kind::Managed } else { Kind::Pinned }, size)?))
    }

    unsafe fn pin(&self, bytes: Bytes) -> Result<Box<dyn Allocation>> {
        // SAFETY: the caller's promise.
        Ok(Box::new(unsafe { memory::Borrowed::new(self.card, bytes) }?))
    }

    fn is_pinned(&self, bytes: Bytes) -> bool {
        memory::is_common(bytes)
    }

    fn start_recording(&self) -> Option<Box<dyn Recorder>> {
        Some(Box::new(Notebook::new(self.card)))
    }
}
