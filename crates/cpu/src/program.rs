//! A loaded program, and the memory of its variables.

use std::sync::Arc;

use weftcl_ir::{Entity, FuncId, Function, Global, Module, RelocTarget, Space};
use weftcl_runtime::device::{Allocation, DeviceError, DeviceKernel, DeviceProgram};

use crate::family::Blocks;
use crate::kernel::Kernel;
use crate::memory::Memory;
use crate::os::machine;

/// The private variables of one work-item.
const PRIVATE_BYTES: u64 = 1 << 30;

pub struct Program {
    module: Arc<Module>,
    variables: Arc<Variables>,
    blocks: Arc<Blocks>,
}

impl Program {
    pub fn new(module: Arc<Module>) -> Result<Self, DeviceError> {
        check_private_memory(&module)?;
        let variables = Arc::new(Variables::new(&module)?);
        let blocks = Arc::new(Blocks::new(module.clone(), variables.clone()));
        Ok(Self { module, variables, blocks })
    }
}

impl DeviceProgram for Program {
    fn kernel(&self, id: FuncId) -> Result<Arc<dyn DeviceKernel>, DeviceError> {
        let Self { module, variables, blocks } = self;
        Ok(Arc::new(Kernel::new(module.clone(), id, variables.clone(), Some(blocks.clone()))))
    }
}

/// The size of the private variables of a kernel and of all that it may call.
fn private_bytes(module: &Module, kernel: FuncId) -> u64 {
    let reached = module.reachable([RelocTarget::Function(kernel)]).into_iter();
    let sizes = reached.map(|target| match target {
        RelocTarget::Function(id) => module.functions[id].private_bytes(),
        RelocTarget::Global(_) => 0,
    });
    sizes.fold(0, u64::saturating_add)
}

fn check_private_memory(module: &Module) -> Result<(), DeviceError> {
    // This spares nearly every program a search from each kernel.
    let all = module.functions.values().map(Function::private_bytes).fold(0, u64::saturating_add);
    for (id, func, _) in module.kernels().filter(|_| all > PRIVATE_BYTES) {
        let (name, bytes) = (&func.name, private_bytes(module, id));
        if bytes > PRIVATE_BYTES {
            return Err(DeviceError(format!(
                "'{name}' needs {bytes} bytes of private memory; the limit is {PRIVATE_BYTES}"
            )));
        }
    }
    Ok(())
}

/// The global and constant variables, shared by every kernel, tier and variant of a program.
pub struct Variables {
    addresses: Vec<u64>,
    _memory: Option<Memory>,
}

impl Variables {
    pub fn new(module: &Module) -> Result<Self, DeviceError> {
        let stored = |global: &&Global| global.space != Space::Local;
        let align = |global: &Global| u64::from(global.align).max(16);
        let room = |global| align(global).saturating_add(global.size);
        let size = module.globals.values().filter(stored).map(room).fold(0, u64::saturating_add);
        let mut addresses = vec![0; module.globals.len()];
        if size == 0 {
            return Ok(Self { addresses, _memory: None });
        }
        let fits = size <= machine::memory_bytes() / 2;
        let memory = fits.then(|| Memory::new(size as usize)).flatten().ok_or_else(|| {
            DeviceError(format!("there is no room for the program's {size} bytes of variables"))
        })?;
        let mut next = memory.address() as u64;
        let globals = || module.globals.iter().filter(|(_, global)| stored(global));
        for (id, global) in globals() {
            addresses[id.index()] = next.next_multiple_of(align(global));
            next = addresses[id.index()] + global.size;
        }
        // Only the address of a block's name is ever used.
        let has_contents = |global: &Global| !global.relocs.iter().any(|it| module.names_block(it));
        for (id, global) in globals().filter(|(_, global)| has_contents(global)) {
            let start = addresses[id.index()] as *mut u8;
            // SAFETY: the variable was given this part of `memory` above.
            let bytes = unsafe {
                start.write_bytes(0, global.size as usize);
                std::slice::from_raw_parts_mut(start, global.size as usize)
            };
            initialize(bytes, global, &addresses)?;
        }
        Ok(Self { addresses, _memory: Some(memory) })
    }

    /// By [`weftcl_ir::GlobalId`].
    pub fn addresses(&self) -> &[u64] {
        &self.addresses
    }
}

fn initialize(bytes: &mut [u8], global: &Global, addresses: &[u64]) -> Result<(), DeviceError> {
    let init = global.init.as_deref().unwrap_or_default();
    bytes[..init.len()].copy_from_slice(init);
    for reloc in &global.relocs {
        let RelocTarget::Global(target) = reloc.target else {
            let name = &global.name;
            return Err(DeviceError(format!("variable '{name}' holds the address of a function")));
        };
        let address = addresses[target.index()].wrapping_add_signed(reloc.addend);
        bytes[reloc.offset as usize..][..8].copy_from_slice(&address.to_ne_bytes());
    }
    Ok(())
}
