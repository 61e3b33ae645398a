//! The device as the runtime sees it.

use std::any::Any;
use std::sync::{Arc, OnceLock};

use weftcl_ir::Module;
use weftcl_runtime::Features;
use weftcl_runtime::device::{
    Allocation, Arg, Device, DeviceError, DeviceInfo, DeviceKernel, DeviceKind, DeviceProgram,
    Divisible, Engine, Epilogue, Execution, Extent, LoadOptions, NdRange, Route, Strided, SvmLevel,
};
use weftcl_simd::Isa;

use crate::check::shadow;
use crate::kernel::Kernel;
use crate::memory::Memory;
use crate::os::{machine, own_file};
use crate::program::Program;
use crate::transfer;

/// Local memory is ordinary memory; this much stays in a core's own cache.
pub const LOCAL_MEMORY: u64 = 256 << 10;

/// All the processors that this process may use.
pub struct Cpu {
    info: OnceLock<DeviceInfo>,
    /// Whether it follows which bytes have been written, for the checker.
    checks: bool,
}

impl Cpu {
    pub fn new() -> Self {
        Self::with_checks(weftcl_check::is_on())
    }

    pub(crate) fn with_checks(checks: bool) -> Self {
        own_file::find();
        Self { info: OnceLock::new(), checks }
    }
}

impl Default for Cpu {
    fn default() -> Self {
        Self::new()
    }
}

impl Device for Cpu {
    fn info(&self) -> &DeviceInfo {
        self.info.get_or_init(|| {
            let (processor, memory) = (machine::processor(), machine::memory_bytes());
            DeviceInfo {
                kind: DeviceKind::Cpu,
                name: processor.name.clone(),
                compute_units: machine::threads() as u32,
                clock_mhz: processor.clock_mhz,
                vector_bytes: Isa::host().lanes() * 4,
                // The rest is for the application, which often holds a copy of each buffer.
                global_memory: (memory / 4 * 3) & !0xf_ffff,
                max_allocation: ((memory / 4) & !0xf_ffff).max(32 << 20),
                cache_size: machine::cache_bytes(),
                cache_line: 64,
                local_memory: LOCAL_MEMORY,
                max_group_size: weftcl_abi::MAX_GROUP_SIZE,
                max_group_sides: [weftcl_abi::MAX_GROUP_SIZE; 3],
                // Arguments have no limit of their own. This is what applications are told.
                parameter_bytes: 4096,
                sub_group_sizes: &weftcl_abi::SUB_GROUP_WIDTHS,
                svm: SvmLevel::System,
            }
        })
    }

    fn features(&self) -> Features {
        Features { marks: self.checks, ..Features::all() }
    }

    fn execution(&self) -> Execution<'_> {
        Execution::Host(self)
    }

    fn allocate(&self, size: usize) -> Result<Box<dyn Allocation>, DeviceError> {
        let memory = match self.checks {
            true => shadow::allocate(size),
            false => Memory::new(size).map(|memory| Box::new(memory) as _),
        };
        memory.ok_or_else(|| DeviceError(format!("the system has no room for {size} more bytes")))
    }

    fn divisible(&self) -> Option<&dyn Divisible> {
        Some(self)
    }

    /// Optimising changes no result, so `-cl-opt-disable` has nothing to turn off here.
    fn load(
        &self,
        module: Arc<Module>,
        _: LoadOptions,
    ) -> Result<Arc<dyn DeviceProgram>, DeviceError> {
        Ok(Arc::new(Program::new(module)?))
    }
}

impl Engine for Cpu {
    unsafe fn copy(
        &self,
        _: Route,
        from: Strided,
        to: Strided,
        extent: Extent,
    ) -> Result<(), DeviceError> {
        // SAFETY: the caller's promise is the same.
        let copy = || unsafe { transfer::copy(from, to, extent) };
        if self.checks {
            shadow::copy(from, to, extent, copy)
        } else {
            copy()
        }
        Ok(())
    }

    unsafe fn fill(&self, pattern: &[u8], to: Strided, extent: Extent) -> Result<(), DeviceError> {
        if self.checks {
            shadow::fill(to, extent);
        }
        // SAFETY: the caller's promise is the same.
        unsafe { transfer::fill(pattern, to, extent) };
        Ok(())
    }

    unsafe fn launch(
        &self,
        kernel: &dyn DeviceKernel,
        range: &NdRange,
        args: &[Arg],
    ) -> Result<Option<Epilogue>, DeviceError> {
        let kernel: &Kernel = (kernel as &dyn Any).downcast_ref().expect("the kernel is the CPU's");
        // SAFETY: the caller's promise is the same.
        unsafe { kernel.run(range, args) }
    }
}
