//! A kernel as the runtime sees it, and its launches.

use std::sync::Arc;

use parking_lot::Mutex;
use smallvec::SmallVec;
use weftcl_ir::{FuncId, Module};
use weftcl_ptx::{self as ptx, Launch, Memory, Range};
use weftcl_runtime::device::{
    Allocation, Arg, Bytes, DeviceKernel, Epilogue, KernelLimits, NdRange,
};
use weftcl_settings::log;

use crate::Result;
use crate::card::Card;
use crate::mark::Stopwatch;
use crate::printf::{self, Printout};
use crate::program::Program;
use crate::repeat::Repeat;
use crate::stream::GpuStream;
use crate::tier::{Plan, Tiers};

#[derive(Clone)]
pub struct Kernel {
    program: Program,
    prints: bool,
    tiers: Arc<Tiers>,
    last: Arc<Mutex<Repeat>>,
}

impl Kernel {
    pub fn new(card: &'static Card, program: Program, module: &Module, id: FuncId) -> Self {
        let tiers = Tiers::new(card, &module.functions[id].name, ptx::Kernel::new(module, id));
        Self {
            program,
            prints: tiers.source.prints(),
            tiers: Arc::new(tiers),
            last: Arc::default(),
        }
    }

    pub fn has_epilogue(&self) -> bool {
        self.prints || self.tiers.stats.is_some()
    }

    /// Whether no better code is to come for such a launch.
    ///
    /// # Safety
    ///
    /// The host's memory that `args` name is there.
    pub unsafe fn is_settled(&self, range: &NdRange, args: &[Arg]) -> bool {
        // SAFETY: the caller's promise is the same.
        self.tiers.is_settled(&describe(range, &unsafe { convert_args(args) }))
    }

    /// # Safety
    ///
    /// `args` match the kernel's parameters, and name memory that lasts until the launch has ended.
    pub unsafe fn launch(
        &self,
        stream: &GpuStream,
        range: &NdRange,
        args: &[Arg],
    ) -> Result<Option<Epilogue>> {
        let context = &stream.card.context;
        let _current = context.enter()?;
        context.note_launch(&self.tiers.name);
        if let Some(call) = self.last.lock().call_for(range, args) {
            // SAFETY: it has these arguments.
            return unsafe { stream.launch_grid(&call.compiled, call.grid()) }.map(|()| None);
        }
        let variables = self.program.variables()?;
        // SAFETY: the caller's promise is the same.
        let mut converted = unsafe { convert_args(args) };
        let Plan { compiled, heat, is_final } = self.plan(stream, range, &mut converted)?;
        let mut launch = Launch { variables: variables.address, ..describe(range, &converted) };
        let buffer = self.prints.then(|| printf::buffer(stream)).transpose()?;
        launch.printf = buffer.as_ref().map_or(0, |buffer| buffer.address() as u64);

        let stats = self.tiers.stats;
        let now = || stream.queue()?.record(true);
        let start = (stats.is_some() || heat.is_some()).then(now).transpose()?;
        // SAFETY: the plan's code admits this launch, and the caller vouches for its memory.
        compiled.code.grids(&launch, |grid| unsafe { stream.launch_grid(&compiled, grid) })?;
        let stop = |start| Ok(Arc::new(Stopwatch { start, end: now()? }));
        let watch = start.map(stop).transpose()?;
        if let (Some(heat), Some(watch)) = (heat, &watch) {
            self.tiers.await_time(heat, watch.clone());
        }
        if !self.has_epilogue() {
            if is_final {
                self.last.lock().note(range, args, &launch, compiled);
            }
            return Ok(None);
        }
        let printout = buffer.map(|it| Printout::new(stream, it, variables.clone())).transpose()?;
        let width = if compiled.is_tuned { ptx::WARP } else { 0 };
        Ok(Some(Box::new(move || {
            if let (Some(stats), Some(watch)) = (stats, watch) {
                stats.count_launch(watch.nanoseconds()?.unwrap_or(0), width);
            }
            printout.map_or(Ok(()), |printout| printout.print())
        })))
    }

    /// Chooses the code for a launch, and gives its images the textures which that needs.
    #[inline]
    fn plan(&self, stream: &GpuStream, range: &NdRange, args: &mut [ptx::Arg]) -> Result<Plan> {
        let plan = match stream.is_captured() {
            true => Plan::for_now(self.tiers.best(&describe(range, args))?),
            false => self.tiers.plan(&describe(range, args))?,
        };
        let Card { context, textures, .. } = stream.card;
        textures.bind(context, &plan.compiled.code, args).map(|()| plan).or_else(|error| {
            log!("{} on the GPU uses its general code: {error}", self.tiers.name);
            self.tiers.general_plan()
        })
    }
}

impl DeviceKernel for Kernel {
    fn limits(&self) -> KernelLimits {
        KernelLimits {
            max_group_size: ptx::MAX_GROUP_SIZE as usize,
            preferred_multiple: ptx::WARP as usize,
            local_memory: self.tiers.source.local_bytes(),
            private_memory: self.tiers.source.private_bytes(),
        }
    }

    fn default_local_size(&self, global_size: [usize; 3]) -> [usize; 3] {
        let sizes = self.tiers.source.default_local_size(global_size.map(|size| size as u64));
        sizes.map(|size| size as usize)
    }

    /// A failure comes again at the launch.
    fn prepare(&self, range: &NdRange, args: &[Arg]) {
        if self.program.variables().is_ok() {
            // SAFETY: these are the arguments of the launch that the runtime is submitting.
            let _ = self.tiers.prepare(&describe(range, &unsafe { convert_args(args) }));
        }
    }
}

/// A launch without its addresses of variables and of output.
fn describe<'a>(range: &NdRange, args: &'a [ptx::Arg]) -> Launch<'a> {
    let range = Range {
        dimensions: range.dimensions,
        offset: range.offset.map(|offset| offset as u64),
        global_size: range.global_size.map(|size| size as u64),
        local_size: range.local_size.map(|size| size as u32),
    };
    Launch { range, args, variables: 0, printf: 0 }
}

/// # Safety
///
/// The host's memory that `args` name lasts as long as they do.
#[inline]
unsafe fn convert_args(args: &[Arg]) -> SmallVec<[ptx::Arg<'_>; 12]> {
    // SAFETY: the caller promises that the bytes are there.
    let host = |it: Bytes| unsafe { std::slice::from_raw_parts(it.address as *const u8, it.size) };
    let device = |it: Bytes| Memory { address: it.address as u64, size: Some(it.size as u64) };
    let convert = |arg: &Arg| match *arg {
        Arg::Word(word) => ptx::Arg::Word(word),
        Arg::Bytes(bytes) => ptx::Arg::Bytes(host(bytes)),
        Arg::Buffer(bytes) => ptx::Arg::Buffer(device(bytes)),
        Arg::Pointer { address, object } => {
            let is_start = address == object.address && object != Bytes::ALL;
            let size = is_start.then_some(object.size as u64);
            ptx::Arg::Buffer(Memory { address: address as u64, size })
        }
        Arg::Local(size) => ptx::Arg::Local(size as u32),
        Arg::Image { descriptor, pixels } => {
            ptx::Arg::Image { descriptor: host(descriptor), pixels: device(pixels), texture: 0 }
        }
    };
    args.iter().map(convert).collect()
}
