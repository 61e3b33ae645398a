//! A program's blocks, and the checks that make a launch of a request to enqueue one.

use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;
use weftcl_builtins::enqueue::{Question, Range, Refusal};
use weftcl_ir::{ArgKind, FuncId, Function, Module, RelocTarget, Space};
use weftcl_runtime::device::{Arg, Bytes, DeviceKernel, NdRange};

use crate::device::LOCAL_MEMORY;
use crate::kernel::Kernel;
use crate::program::Variables;

/// A refusal, and the sentence for the log.
pub type Refused = (Refusal, &'static str);

pub struct Blocks {
    module: Arc<Module>,
    variables: Arc<Variables>,
    list: Vec<Block>,
}

struct Block {
    /// The address that kernels know it by.
    name: u64,
    id: FuncId,
    kernel: OnceLock<Kernel>,
}

/// A block with its range and arguments.
pub struct Child {
    block: usize,
    pub range: NdRange,
    pub args: SmallVec<[Arg; 6]>,
    /// What the arguments that are bytes point into.
    storage: Vec<u8>,
}

impl Child {
    pub fn extra_bytes(&self) -> usize {
        self.storage.len() + size_of_val(&self.args[..])
    }
}

impl Blocks {
    pub fn new(module: Arc<Module>, variables: Arc<Variables>) -> Self {
        let named = module.globals.values().zip(variables.addresses());
        let list = named.filter_map(|(global, &name)| match global.relocs.first()?.target {
            RelocTarget::Function(id) if module.functions[id].is_block() => {
                Some(Block { name, id, kernel: OnceLock::new() })
            }
            _ => None,
        });
        Self { list: list.collect(), module, variables }
    }

    fn find(&self, name: u64) -> Option<usize> {
        self.list.iter().position(|block| block.name == name)
    }

    fn kernel(&self, index: usize) -> &Kernel {
        let Block { id, kernel, .. } = &self.list[index];
        kernel.get_or_init(|| Kernel::new(self.module.clone(), *id, self.variables.clone(), None))
    }

    pub fn kernel_of(&self, child: &Child) -> &Kernel {
        self.kernel(child.block)
    }

    pub fn answer(&self, name: u64, question: Question, range: Option<Range>) -> Option<usize> {
        let block = self.find(name)?;
        let limits = self.kernel(block).limits();
        let items = || Some(self.resolve(block, range?).ok()?.local_size.iter().product::<usize>());
        let width =
            weftcl_abi::sub_group_width(&self.module.functions[self.list[block].id]) as usize;
        Some(match question {
            Question::GroupSize => limits.max_group_size,
            Question::PreferredMultiple => limits.preferred_multiple,
            Question::SubGroupCount => items()?.div_ceil(width),
            Question::SubGroupSize => width,
        })
    }

    /// `objects` is the memory of the family's buffers.
    ///
    /// # Safety
    ///
    /// `captures` has what the block has captured, as [`weftcl_builtins::enqueue`] lays it out.
    pub unsafe fn child(
        &self,
        name: u64,
        range: Range,
        captures: *const u8,
        local_sizes: &[u64],
        objects: &Objects,
    ) -> Result<Child, Refused> {
        let block =
            self.find(name).ok_or((Refusal::Unexplained, "the block is not the program's"))?;
        let (range, func) =
            (self.resolve(block, range)?, &self.module.functions[self.list[block].id]);
        let (size, align) = packed(func)
            .fold((0, 1), |(_, most), part| (part.offset + part.size, part.align.max(most)));
        let keeps_bytes = packed(func).any(|part| matches!(part.kind, ArgKind::Bytes { .. }));
        let mut bytes = match size {
            0 => &[][..],
            // SAFETY: the caller's promise.
            _ => unsafe { std::slice::from_raw_parts(captures, size) },
        };
        let mut storage = vec![0; if keeps_bytes { size + align } else { 0 }];
        if keeps_bytes {
            let start = storage.as_ptr().align_offset(align);
            storage[start..][..size].copy_from_slice(bytes);
            bytes = &storage[start..];
        }

        let mut local_sizes = local_sizes.iter();
        let mut local_bytes = self.kernel(block).limits().local_memory;
        let args = packed(func).map(|Part { kind, offset, size, .. }| {
            let own = &bytes[offset..][..size];
            let word = || own.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte));
            Ok(match kind {
                ArgKind::Bytes { .. } => Arg::Bytes(Bytes { address: own.as_ptr() as usize, size }),
                ArgKind::Pointer(Space::Local) => {
                    let size = local_sizes.next().filter(|&&size| size > 0);
                    let &size = size.ok_or((Refusal::ArgSize, "a local argument's size is 0"))?;
                    local_bytes = local_bytes.saturating_add(size);
                    Arg::Local(size as usize)
                }
                ArgKind::Pointer(_) => objects.pointer(word() as usize),
                _ => Arg::Word(word()),
            })
        });
        let args = args.collect::<Result<_, _>>()?;
        if local_bytes > LOCAL_MEMORY {
            return Err((Refusal::OutOfResources, "it needs more than CL_DEVICE_LOCAL_MEM_SIZE"));
        }
        Ok(Child { block, range, args, storage })
    }

    fn resolve(&self, block: usize, range: Range) -> Result<NdRange, Refused> {
        let refuse = |why| Err((Refusal::Range, why));
        let dimensions @ 1..=3 = range.dimensions as usize else {
            return refuse("its range does not have 1, 2 or 3 dimensions");
        };
        let pad = |sizes: [u64; 3], unused| {
            std::array::from_fn(|dim| if dim < dimensions { sizes[dim] as usize } else { unused })
        };
        let product = |sizes: [usize; 3]| sizes.into_iter().try_fold(1, usize::checked_mul);
        let (offset, global_size) = (pad(range.offset, 0), pad(range.global_size, 1));
        let overflows = |dim: usize| offset[dim].checked_add(global_size[dim]).is_none();
        if product(global_size).is_none() || (0..3).any(overflows) {
            return refuse("its range overflows a size_t");
        }
        let kernel = self.kernel(block);
        let local_size = match pad(range.local_size, 0) {
            [0, 0, 0] => kernel.default_local_size(global_size.map(|size| size.max(1))),
            _ => pad(range.local_size, 1),
        };
        if !product(local_size)
            .is_some_and(|items| (1..=kernel.limits().max_group_size).contains(&items))
        {
            return refuse("its local size is 0, or above get_kernel_work_group_size");
        }
        let range = NdRange { dimensions: dimensions as u32, offset, global_size, local_size };
        let info = &self.module.functions[self.list[block].id].kernel;
        if !range.is_uniform() && !info.as_ref().is_some_and(|info| info.non_uniform) {
            return refuse("its local size does not divide its global size");
        }
        Ok(range)
    }
}

/// An argument of a block, and its place among what the block has captured.
struct Part {
    kind: ArgKind,
    offset: usize,
    size: usize,
    align: usize,
}

fn packed(func: &Function) -> impl Iterator<Item = Part> {
    let args = func.kernel.iter().flat_map(|info| &info.args).zip(&func.params);
    args.scan(0usize, |end, (arg, ty)| {
        let (size, align) = match arg.kind {
            ArgKind::Bytes { size, align } => (size as usize, align.max(1) as usize),
            ArgKind::Pointer(Space::Local) => (0, 1),
            _ => (ty.bytes() as usize, ty.bytes() as usize),
        };
        let offset = end.next_multiple_of(align);
        *end = offset + size;
        Some(Part { kind: arg.kind, offset, size, align })
    })
}

/// The buffers that the host gave to the first kernel, with those that overlap or touch as one.
#[derive(Default)]
pub struct Objects(Vec<std::ops::RangeInclusive<usize>>);

impl Objects {
    pub fn new(args: &[Arg]) -> Self {
        let extents = args.iter().filter_map(|arg| match *arg {
            Arg::Buffer(bytes) | Arg::Image { pixels: bytes, .. } => Some(bytes),
            Arg::Pointer { object, .. } => Some(object),
            _ => None,
        });
        let mut extents: Vec<_> =
            extents.map(|it| it.address..=it.address.saturating_add(it.size)).collect();
        extents.sort_by_key(|extent| *extent.start());
        extents.dedup_by(|next, kept| {
            let joins = next.start() <= kept.end();
            if joins {
                *kept = *kept.start()..=*kept.end().max(next.end());
            }
            joins
        });
        Self(extents)
    }

    fn pointer(&self, address: usize) -> Arg {
        let found = self.0.iter().find(|extent| extent.contains(&address));
        match found.map(|it| Bytes { address: *it.start(), size: it.end() - it.start() }) {
            Some(object) if object != Bytes::ALL => Arg::Pointer { address, object },
            _ => Arg::Word(address as u64),
        }
    }
}
