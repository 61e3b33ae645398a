//! What this process has on one GPU. It lasts as long as the process.

use std::sync::{Arc, OnceLock};

use weftcl_ptx::Target;

use crate::Result;
use crate::driver::api::LIMIT_STACK_BYTES;
use crate::driver::{Context, Queue, call};
use crate::mark::Clock;
use crate::memory::{Block, Kind, Pool};
use crate::texture::Textures;
use crate::transfer::Fillers;
use crate::wait::Waiter;

/// The stack of each thread, once a kernel is recursive. The driver sets it aside for every thread
/// that the GPU can hold, which takes gigabytes.
const DEEP_STACK_BYTES: usize = 8 << 10;

pub struct Card {
    pub context: Context,
    pub target: Target,
    pub driver_version: i32,
    pub pool: Pool,
    pub waiter: Waiter,
    pub clock: Clock,
    pub textures: Textures,
    pub fillers: Fillers,
    errands: OnceLock<Arc<Queue>>,
}

impl Card {
    pub fn new(context: Context, target: Target, driver_version: i32, pool: Pool) -> &'static Self {
        let (waiter, clock, textures, fillers, errands) = Default::default();
        Box::leak(Box::new(Self {
            context,
            target,
            driver_version,
            pool,
            waiter,
            clock,
            textures,
            fillers,
            errands,
        }))
    }

    pub fn open_queue(&'static self) -> Result<Queue> {
        let beacon = Box::new(Block::new(self, Kind::Pinned, size_of::<u64>())?);
        // SAFETY: it is a pinned word.
        unsafe { Queue::new(&self.context, beacon) }
    }

    /// A stream for Weft's own short work, which never waits behind the application's.
    pub fn errands(&'static self) -> Result<&'static Arc<Queue>> {
        if let Some(queue) = self.errands.get() {
            return Ok(queue);
        }
        let queue = self.open_queue()?;
        Ok(self.errands.get_or_init(|| Arc::new(queue)))
    }

    /// Prepares for code whose need of stack the driver cannot tell.
    pub fn deepen_stacks(&self) -> Result<()> {
        let mut bytes = 0;
        // SAFETY: the pointer is to a live number, and a larger stack harms no kernel.
        unsafe {
            call!(self.context, cuCtxGetLimit(&mut bytes, LIMIT_STACK_BYTES))?;
            if bytes < DEEP_STACK_BYTES {
                call!(self.context, cuCtxSetLimit(LIMIT_STACK_BYTES, DEEP_STACK_BYTES))?;
            }
        }
        Ok(())
    }
}
