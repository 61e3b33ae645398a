//! A kernel's last launch as the driver took it. Making it again needs no facts, plan or layout,
//! which together cost a good part of what the driver's call does.

use std::sync::Arc;

use weftcl_ptx::{Grid, Launch};
use weftcl_runtime::device::{Arg, NdRange};

use crate::Result;
use crate::driver::Queue;
use crate::tier::Compiled;

#[derive(Default)]
pub struct Repeat {
    range: Option<NdRange>,
    args: Vec<Arg>,
    /// Only known once the launch has come twice in a row.
    call: Option<Call>,
}

/// What the driver is given for one launch.
pub struct Call {
    pub compiled: Arc<Compiled>,
    blocks: [u32; 3],
    threads: [u32; 3],
    shared_bytes: u32,
    params: Vec<u8>,
}

impl Repeat {
    pub fn call_for(&self, range: &NdRange, args: &[Arg]) -> Option<&Call> {
        self.call.as_ref().filter(|_| self.is(range, args))
    }

    /// Notes a launch whose code will never change.
    pub fn note(
        &mut self,
        range: &NdRange,
        args: &[Arg],
        launch: &Launch,
        compiled: Arc<Compiled>,
    ) {
        // These name bytes of the host's, which may change while their address does not.
        if args.iter().any(|arg| matches!(arg, Arg::Bytes(_) | Arg::Image { .. })) {
            return;
        }
        if !self.is(range, args) {
            (self.range, self.call) = (Some(*range), None);
            return args.clone_into(&mut self.args);
        }
        let mut calls = Vec::new();
        let Ok(()) = compiled.code.grids(launch, |grid| {
            calls.push(Call::new(&compiled, grid));
            Ok::<_, std::convert::Infallible>(())
        });
        self.call = calls.pop().filter(|_| calls.is_empty());
    }

    fn is(&self, range: &NdRange, args: &[Arg]) -> bool {
        self.args == args && self.range.as_ref() == Some(range)
    }
}

impl Call {
    pub fn new(compiled: &Arc<Compiled>, grid: Grid) -> Self {
        let Grid { blocks, threads, shared_bytes, params } = grid;
        Self { compiled: compiled.clone(), blocks, threads, shared_bytes, params: params.into() }
    }

    pub fn grid(&self) -> Grid<'_> {
        let Self { blocks, threads, shared_bytes, ref params, .. } = *self;
        Grid { blocks, threads, shared_bytes, params }
    }

    pub fn is(&self, compiled: &Arc<Compiled>, grid: Grid) -> bool {
        Arc::ptr_eq(&self.compiled, compiled) && self.grid() == grid
    }

    /// # Safety
    ///
    /// The memory that its arguments name lasts until the launch has ended.
    pub unsafe fn make(&self, queue: &Queue) -> Result<()> {
        // SAFETY: the grid is for this code, and the caller vouches for the memory.
        unsafe { self.compiled.module.launch(queue, self.grid()) }
    }
}
