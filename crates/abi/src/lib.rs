//! Internal to Weft: the contract between generated CPU code and the CPU device.
//!
//! Both forms of a kernel are an [`Entry`] with a [`Needs`], so the device can change from one to
//! the other between any two calls.

#![forbid(unsafe_code)]

use weftcl_ir::cfg::Cfg;
use weftcl_ir::{FuncId, Function, GlobalId, Module, Op, Space, Table};

/// The alignment of the local and scratch memory given to an [`Entry`].
pub const ALIGN: usize = 128;

/// The bytes before and after local and scratch memory that an [`Entry`] may read and write back
/// unchanged, because a vector overhangs the object that its active lanes are in.
pub const OVERHANG: usize = 128;

/// The largest work-group.
pub const MAX_GROUP_SIZE: usize = 4096;

/// The sub-group widths that a kernel may require. The first is the default. It is the same on
/// every processor, so that results are too.
pub const SUB_GROUP_WIDTHS: [usize; 3] = [16, 8, 32];

pub fn sub_group_width(kernel: &Function) -> u32 {
    let required = kernel.kernel.as_ref().and_then(|info| info.sub_group_size);
    required.unwrap_or(SUB_GROUP_WIDTHS[0] as u32)
}

/// The stack that an [`Entry`] may count on. Large private objects live in scratch memory.
pub const STACK_BYTES: usize = 16 << 20;
/// The part of it that the private objects of all functions together may take.
pub const OBJECT_STACK_BYTES: u64 = STACK_BYTES as u64 / 4 * 3;

/// Runs a box of work-groups to their end on the calling thread.
///
/// `local` holds the kernel's [`LocalLayout`] and then its local arguments; `scratch` holds
/// [`Needs::scratch_bytes`]. Both belong to this call alone and have unspecified contents. The
/// floating-point mode is the default one.
pub type Entry = unsafe extern "C" fn(
    launch: *const Launch,
    span: *const Span,
    local: *mut u8,
    scratch: *mut u8,
);

/// Answers [`Op::Host`]. `call` is the [`weftcl_ir::HostCall`] as a number.
pub type HostFn =
    unsafe extern "C" fn(launch: *const Launch, call: u64, a: u64, b: u64, c: u64) -> u64;

/// What all work-groups of a launch share. It does not change while they run.
///
/// A work-item's global id is `global_offset + group id * enqueued_local_size + local id`.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Launch {
    /// One word for each argument: the parameter's zero-extended bits, except that a pointer to
    /// local memory is its offset from `local`.
    pub args: *const u64,
    /// The address of each global and constant variable of the program, by [`GlobalId`].
    pub globals: *const u64,
    pub work_dim: u64,
    pub global_offset: [u64; 3],
    pub global_size: [u64; 3],
    /// The size of every work-group that is run with this record.
    pub local_size: [u64; 3],
    pub enqueued_local_size: [u64; 3],
    pub num_groups: [u64; 3],
    pub host: HostFn,
    /// For `host` to find its state.
    pub host_data: *const (),
}

/// The work-groups with ids from `start` up to but not including `end`. It is never empty.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub start: [u64; 3],
    pub end: [u64; 3],
}

/// What compiled code asks of the thread that runs it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Needs {
    pub scratch_fixed: u64,
    pub scratch_per_item: u64,
}

impl Needs {
    /// Work-items are counted in multiples of this, so that vectors may overhang.
    pub const ITEM_ROUNDING: u64 = 64;

    /// The scratch memory for work-groups of this many work-items.
    pub fn scratch_bytes(self, items: u64) -> u64 {
        let items = items.next_multiple_of(Self::ITEM_ROUNDING);
        self.scratch_per_item.saturating_mul(items).saturating_add(self.scratch_fixed)
    }
}

/// Where a kernel's local variables are in local memory.
///
/// Each form lays out the module that it compiles. Optimising only drops variables, so the size
/// for the unoptimised module has room for every form, and local arguments go after that.
#[derive(Clone, Debug)]
pub struct LocalLayout {
    /// `None` for a variable that is not local or that the kernel does not reach.
    pub offsets: Table<GlobalId, Option<u64>>,
    pub size: u64,
}

impl LocalLayout {
    pub fn new(module: &Module, kernel: FuncId) -> Self {
        let mut used = Table::filled(module.globals.len(), false);
        let mut seen = Table::filled(module.functions.len(), false);
        let mut work = vec![kernel];
        while let Some(id) = work.pop() {
            let func = &module.functions[id];
            if std::mem::replace(&mut seen[id], true) || !func.is_defined() {
                continue;
            }
            for inst in Cfg::new(func).insts(func) {
                match func.op(inst) {
                    Op::GlobalAddr(global) => used[global] = true,
                    Op::Call(callee) | Op::FuncAddr(callee) => work.push(callee),
                    _ => {}
                }
            }
        }
        let mut size = 0u64;
        let offsets = module.globals.iter().map(|(id, global)| {
            (used[id] && global.space == Space::Local).then(|| {
                // Arrays start on a cache line, so that rows of vectors do not straddle two.
                let line = if global.size >= 64 { 64 } else { 1 };
                let offset = size.next_multiple_of(u64::from(global.align).max(line));
                size = offset + global.size;
                offset
            })
        });
        Self { offsets: offsets.collect(), size }
    }
}
