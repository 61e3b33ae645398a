//! A kernel before any launch is known: what it reaches, and what it asks of the device.

use weftcl_abi::LocalLayout;
use weftcl_builtins::image::may_be_texture;
use weftcl_ir::{ArgInfo, ArgKind, AtomicOp, FuncId, Function, Module, Op, Query, Scope, Space};

use crate::facts::{Assumed, Subjects};
use crate::{Arg, MAX_LOCAL_SIZE, Variables, WARP};

/// Local arguments, and the local memory of each work-group, start on a multiple of this.
pub(crate) const LOCAL_ALIGN: u32 = 128;

pub struct Kernel {
    /// Only what the kernel reaches, unoptimised.
    pub(crate) module: Module,
    pub(crate) id: FuncId,
    pub(crate) locals: LocalLayout,
    pub(crate) variables: Variables,
    pub(crate) subjects: Subjects,
    /// Whether it has local variables or local arguments, which generic pointers may reach.
    pub(crate) has_local_memory: bool,
    /// Whether nothing in the kernel can tell how work-items are grouped.
    pub(crate) ungrouped: bool,
}

impl Kernel {
    /// Takes one kernel of a linked, unoptimised program.
    pub fn new(program: &Module, id: FuncId) -> Self {
        let (mut module, id) = weftcl_opt::extract(program, id);
        module.functions[id].kernel.iter_mut().for_each(|info| info.sub_group_size = Some(WARP));
        let locals = LocalLayout::new(&module, id);
        let is_local = |arg: &ArgInfo| arg.kind == ArgKind::Pointer(Space::Local);
        let has_local_memory = locals.size > 0 || args(&module.functions[id]).iter().any(is_local);
        let ungrouped = !has_local_memory && !ops(&module).any(involves_group);
        let (subjects, variables) =
            (Subjects::new(&module, id, ungrouped), Variables::new(program));
        Self { module, id, locals, variables, subjects, has_local_memory, ungrouped }
    }

    /// The size of its own local variables.
    pub fn local_bytes(&self) -> u64 {
        self.locals.size
    }

    /// The shared memory that one work-group of a launch takes, padding included.
    pub fn shared_bytes(&self, args: &[Arg]) -> u64 {
        let sizes = args.iter().filter_map(|arg| match *arg {
            Arg::Local(size) => Some(size),
            _ => None,
        });
        sizes.fold(self.locals.size, |end, size| local_arg_offset(end) + u64::from(size))
    }

    /// The distance between the local memories of groups that share a block, if it is known.
    pub(crate) fn group_stride(&self, assumed: &Assumed) -> Option<u64> {
        let mut args = args(&self.module.functions[self.id]).iter().zip(&assumed.local_bytes);
        let end = args.try_fold(self.locals.size, |end, (arg, size)| match arg.kind {
            ArgKind::Pointer(Space::Local) => Some(local_arg_offset(end) + u64::from((*size)?)),
            _ => Some(end),
        });
        end.map(local_arg_offset)
    }

    pub fn private_bytes(&self) -> u64 {
        self.module.functions[self.id].private_bytes()
    }

    /// Whether a launch needs a [`crate::printf`] buffer.
    pub fn prints(&self) -> bool {
        ops(&self.module).any(|op| op == Op::Host(weftcl_ir::HostCall::Printf))
    }

    /// The arguments that can be textures.
    pub(crate) fn sampled_images(&self) -> impl Iterator<Item = usize> {
        let args = args(&self.module.functions[self.id]).iter().enumerate();
        args.filter_map(|(index, arg)| match arg.kind {
            ArgKind::Image(kind, access) if may_be_texture(kind, access) => Some(index),
            _ => None,
        })
    }

    /// The local size for a launch that names none. Each entry divides the global size.
    pub fn default_local_size(&self, global_size: [u64; 3]) -> [u32; 3] {
        let flat = global_size[1] == 1 && global_size[2] == 1;
        let mut room = 256;
        [0, 1, 2].map(|dim| {
            let most = if dim == 0 && !flat { 2 * WARP } else { room.min(MAX_LOCAL_SIZE[dim]) };
            let divisors = (1..=most).rev().filter(|&n| global_size[dim].is_multiple_of(n.into()));
            let whole_warps = divisors.clone().find(|n| n.is_multiple_of(WARP));
            let size = whole_warps.or(divisors.clone().next()).unwrap_or(1);
            room /= size;
            size
        })
    }
}

/// Where a local argument goes, after local memory that is in use up to `end`.
pub(crate) fn local_arg_offset(end: u64) -> u64 {
    end.next_multiple_of(LOCAL_ALIGN.into())
}

pub(crate) fn args(kernel: &Function) -> &[ArgInfo] {
    kernel.kernel.as_ref().map_or(&[], |info| &info.args)
}

/// The operations of the instructions in every block.
pub(crate) fn ops(module: &Module) -> impl Iterator<Item = Op> {
    module.functions.values().flat_map(ops_of)
}

pub(crate) fn ops_of(func: &Function) -> impl Iterator<Item = Op> {
    func.blocks.values().flat_map(|block| &block.insts).map(|&inst| func.op(inst))
}

/// Whether an operation speaks of the work-group, or could be part of a wait for another work-item.
fn involves_group(op: Op) -> bool {
    use Query::{GlobalId, GlobalOffset, GlobalSize, WorkDim};
    match op {
        Op::Query(query, _) => !matches!(query, GlobalId | GlobalSize | GlobalOffset | WorkDim),
        Op::Load(access) | Op::Store(access) => access.space == Space::Local || access.volatile,
        Op::Atomic(atomic) => {
            atomic.space == Space::Local
                || atomic.scope < Scope::Device
                || atomic.op == AtomicOp::Load
        }
        Op::Call(_) | Op::Result(_) | Op::Host(_) => false,
        other => !other.is_pure(),
    }
}
