//! One launch in the terms of generated code.

use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;
use weftcl_abi::{self as abi, LocalLayout, Span};
use weftcl_ir::{FuncId, Module};
use weftcl_runtime::device::{Arg, DeviceError, NdRange};

use super::grid::{self, Grid};
use super::host::{self, Host};
use super::printf::Output;
use super::share::Work;
use super::spaces;
use super::workspace::{self, Workspace};
use crate::code::Code;
use crate::family::Member;
use crate::program::Variables;

/// What every launch of one kernel has in common.
pub struct Frame {
    variables: Arc<Variables>,
    /// The size of the kernel's own local variables.
    pub local_bytes: u64,
}

impl Frame {
    pub fn new(module: &Module, kernel: FuncId, variables: Arc<Variables>) -> Self {
        Self { variables, local_bytes: LocalLayout::new(module, kernel).size }
    }

    /// Calls `body` for each [part](NdRange::parts) of the launch, on a thread made fit for kernels,
    /// and then flushes what they printed. Gives the result for the first part.
    ///
    /// # Safety
    ///
    /// `args` match the kernel's parameters and name live memory, and `body` runs only code
    /// compiled for this kernel whose assumptions hold.
    #[inline]
    pub unsafe fn launch<R>(
        &self,
        range: &NdRange,
        args: &[Arg],
        member: Option<Member>,
        mut body: impl FnMut(&Launch, &mut Workspace) -> Result<R, DeviceError>,
    ) -> Result<R, DeviceError> {
        let mut local_bytes = self.local_bytes;
        let mut words = SmallVec::<[u64; 32]>::new();
        for arg in args {
            words.push(match *arg {
                Arg::Word(word) => word,
                Arg::Bytes(bytes) | Arg::Buffer(bytes) => bytes.address as u64,
                Arg::Pointer { address, .. } => address as u64,
                Arg::Image { descriptor, .. } => descriptor.address as u64,
                Arg::Local(size) => {
                    let offset = local_bytes.next_multiple_of(abi::ALIGN as u64);
                    local_bytes = offset + size as u64;
                    offset
                }
            });
        }
        let host = Host { output: Output::default(), member };
        let wide = |sizes: [usize; 3]| sizes.map(|size| size as u64);
        let (global_size, local_size) = (wide(range.global_size), wide(range.local_size));
        let record = abi::Launch {
            args: words.as_ptr(),
            globals: self.variables.addresses().as_ptr(),
            work_dim: range.dimensions.into(),
            global_offset: wide(range.offset),
            global_size,
            local_size,
            enqueued_local_size: local_size,
            num_groups: wide(range.groups()),
            host: host::call,
            host_data: (&raw const host).cast(),
        };
        let groups = Span { start: [0; 3], end: record.num_groups };
        let mut launch = Launch { record, groups, local_bytes };
        workspace::borrow_thread(|workspace| {
            if range.is_uniform() {
                return body(&launch, workspace);
            }
            let results = range.parts().map(|part| {
                let start = wide(part.first_group);
                let end = [0, 1, 2].map(|dim| start[dim] + part.groups[dim] as u64);
                launch.groups = Span { start, end };
                launch.record.local_size = wide(part.local_size);
                body(&launch, workspace)
            });
            Ok(results.collect::<Result<Vec<_>, _>>()?.swap_remove(0))
        })
    }
}

/// The work-groups of a launch that have one size.
pub struct Launch {
    record: abi::Launch,
    groups: Span,
    local_bytes: u64,
}

// SAFETY: the record points to memory that does not change during the launch, and to mutexes.
unsafe impl Sync for Launch {}

impl Launch {
    pub fn all_groups(&self) -> Span {
        self.groups
    }

    pub fn group_items(&self) -> u64 {
        grid::volume(self.record.local_size)
    }

    pub fn items(&self, span: &Span) -> u64 {
        grid::volume(grid::sides(span)).saturating_mul(self.group_items())
    }

    /// See [`abi::Launch::args`].
    ///
    /// # Safety
    ///
    /// The kernel has an argument with this index.
    pub unsafe fn word(&self, index: usize) -> u64 {
        // SAFETY: the caller's promise.
        unsafe { *self.record.args.add(index) }
    }

    /// Where [`Self::run`] will put the local memory of one work-group.
    pub fn local_memory(&self, code: &Code, workspace: &mut Workspace) -> Option<u64> {
        let scratch_bytes = code.shape.needs.scratch_bytes(self.group_items());
        Some(workspace.reserve(self.local_bytes, scratch_bytes)?.0 as u64)
    }

    pub fn grid(&self, code: &Code, span: Span, threads: usize) -> Grid {
        Grid::new(span, self.record.local_size, code.shape.tile, threads)
    }

    /// Runs a box of work-groups on this thread alone.
    #[inline]
    pub fn run_here(
        &self,
        code: &Code,
        span: Span,
        workspace: &mut Workspace,
    ) -> Result<(), DeviceError> {
        let scratch_bytes = code.shape.needs.scratch_bytes(self.group_items());
        let Some((local, scratch)) = workspace.reserve(self.local_bytes, scratch_bytes) else {
            let need = format!("{scratch_bytes} bytes of private memory");
            return Err(DeviceError(format!("there is no room for a work-group's {need}")));
        };
        spaces::enter(local, scratch, scratch_bytes);
        // SAFETY: the memory is what the code needs, and `Frame::launch` was promised that the
        // code fits the record.
        unsafe { (code.entry)(&self.record, &span, local, scratch) };
        Ok(())
    }

    /// Runs a box of work-groups, and returns the sum of the threads' time. `work` describes the
    /// box as one unit.
    #[inline]
    pub fn run(
        &self,
        code: &Code,
        span: Span,
        work: Work,
        workspace: &mut Workspace,
    ) -> Result<u64, DeviceError> {
        if grid::sides(&span) == [1; 3] {
            let start = work.clock.now();
            return self.run_here(code, span, workspace).map(|()| work.clock.now() - start);
        }
        let (grid, failure) = (self.grid(code, span, work.max_threads), OnceLock::new());
        let (units, row) = (grid.tiles(), grid.tiles_in_row());
        let unit_ns = work.unit_ns.map(|ns| ns / units as f32);
        let spent = Work { units, row, unit_ns, ..work }.run(workspace, &|tiles, workspace| {
            let ran = grid.boxes(tiles).try_for_each(|span| self.run_here(code, span, workspace));
            if let Err(error) = ran {
                failure.get_or_init(|| error);
            }
        });
        failure.into_inner().map_or(Ok(spent), Err)
    }
}
