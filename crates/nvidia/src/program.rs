//! A loaded program, and the memory of its variables.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use weftcl_ir::{FuncId, Module};
use weftcl_runtime::device::{Allocation, DeviceError, DeviceKernel, DeviceProgram};

use crate::card::Card;
use crate::kernel::Kernel;
use crate::memory::{Block, Kind};
use crate::{Result, transfer};

#[derive(Clone)]
pub struct Program(Arc<Shared>);

struct Shared {
    card: &'static Card,
    module: Arc<Module>,
    /// Made at the first launch, so that building a program does not start the GPU.
    variables: OnceLock<Arc<Variables>>,
    making: Mutex<()>,
}

/// The global and constant variables, shared by all the code of a program.
#[derive(Default)]
pub struct Variables {
    pub address: u64,
    /// What they held at first, which includes every string that a kernel can print.
    pub contents: Vec<u8>,
    _memory: Option<Block>,
}

impl Program {
    pub fn new(card: &'static Card, module: Arc<Module>) -> Self {
        Self(Arc::new(Shared { card, module, variables: OnceLock::new(), making: Mutex::new(()) }))
    }

    #[inline]
    pub fn variables(&self) -> Result<&Arc<Variables>> {
        let Shared { card, module, variables, making } = &*self.0;
        loop {
            if let Some(variables) = variables.get() {
                return Ok(variables);
            }
            let _alone = making.lock();
            if variables.get().is_none() {
                let _ = variables.set(Arc::new(Variables::new(card, module)?));
            }
        }
    }
}

impl DeviceProgram for Program {
    fn kernel(&self, id: FuncId) -> Result<Arc<dyn DeviceKernel>> {
        Ok(Arc::new(Kernel::new(self.0.card, self.clone(), &self.0.module, id)))
    }
}

impl Variables {
    #[cold]
    fn new(card: &'static Card, module: &Module) -> Result<Self> {
        let layout = weftcl_ptx::Variables::new(module);
        if layout.size == 0 {
            return Ok(Self::default());
        }
        let room = layout.size.saturating_add(layout.align.into());
        let memory = Block::new(card, Kind::Device, room as usize)?;
        let address = (memory.address() as u64).next_multiple_of(layout.align.into());
        let contents =
            layout.contents(module, address).map_err(|error| DeviceError(error.to_string()))?;
        // SAFETY: the block is new, and has room for the contents after the padding.
        unsafe { transfer::write(card, &contents, address as usize) }?;
        Ok(Self { address, contents, _memory: Some(memory) })
    }
}
