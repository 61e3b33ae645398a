//! Sub-devices: the same device, with a limit on the threads that each command uses.

use std::sync::Arc;

use weftcl_ir::Module;
use weftcl_runtime::Features;
use weftcl_runtime::device::{
    Allocation, Arg, Device, DeviceError, DeviceInfo, DeviceKernel, DeviceProgram, Divisible,
    Engine, Epilogue, Execution, Extent, LoadOptions, NdRange, Route, Strided,
};

use crate::Cpu;
use crate::run::share::with_thread_limit;

struct Part {
    whole: Cpu,
    parent: &'static dyn Device,
    info: DeviceInfo,
}

impl Divisible for Cpu {
    fn part(&self, parent: &'static dyn Device, compute_units: u32) -> Box<dyn Device> {
        let info = DeviceInfo { compute_units, ..parent.info().clone() };
        Box::new(Part { whole: Self::new(), parent, info })
    }
}

impl Device for Part {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn features(&self) -> Features {
        self.whole.features()
    }

    fn execution(&self) -> Execution<'_> {
        Execution::Host(self)
    }

    fn allocate(&self, size: usize) -> Result<Box<dyn Allocation>, DeviceError> {
        self.whole.allocate(size)
    }

    fn load(
        &self,
        module: Arc<Module>,
        options: LoadOptions,
    ) -> Result<Arc<dyn DeviceProgram>, DeviceError> {
        self.whole.load(module, options)
    }

    fn divisible(&self) -> Option<&dyn Divisible> {
        self.whole.divisible()
    }

    fn parent(&self) -> Option<&'static dyn Device> {
        Some(self.parent)
    }
}

impl Engine for Part {
    unsafe fn copy(
        &self,
        route: Route,
        from: Strided,
        to: Strided,
        extent: Extent,
    ) -> Result<(), DeviceError> {
        // SAFETY: the caller's promise is the same.
        with_thread_limit(self.info.compute_units, || unsafe {
            self.whole.copy(route, from, to, extent)
        })
    }

    unsafe fn fill(&self, pattern: &[u8], to: Strided, extent: Extent) -> Result<(), DeviceError> {
        // SAFETY: the caller's promise is the same.
        with_thread_limit(self.info.compute_units, || unsafe {
            self.whole.fill(pattern, to, extent)
        })
    }

    unsafe fn launch(
        &self,
        kernel: &dyn DeviceKernel,
        range: &NdRange,
        args: &[Arg],
    ) -> Result<Option<Epilogue>, DeviceError> {
        let limit = self.info.compute_units;
        // SAFETY: the caller's promise is the same.
        let epilogue =
            with_thread_limit(limit, || unsafe { self.whole.launch(kernel, range, args) })?;
        Ok(epilogue.map(|epilogue| Box::new(move || with_thread_limit(limit, epilogue)) as _))
    }
}
