//! What the runtime asks of a device, and the words it asks in.
//!
//! The runtime owns the command graph, the threads that start commands, and the knowledge of where
//! each memory object's contents are. A device only allocates, compiles and does work.

use std::any::Any;
use std::sync::Arc;

use weftcl_builtins::Features;
use weftcl_ir::{FuncId, Module};

pub use crate::engine::*;

/// One OpenCL device. Making one must be cheap and start no threads.
pub trait Device: Send + Sync {
    fn info(&self) -> &DeviceInfo;

    /// What its kernels may use.
    fn features(&self) -> Features;

    fn execution(&self) -> Execution<'_>;

    /// What names the device in every process, and in other APIs if they know it too.
    fn uuid(&self) -> [u8; 16] {
        uuid_of(&self.info().name)
    }

    /// The device's own memory, of unspecified contents and aligned to [`MEMORY_ALIGN`]. `size` is
    /// not zero. A failure leaves the device as it was.
    fn allocate(&self, size: usize) -> Result<Box<dyn Allocation>, DeviceError>;

    /// Takes a linked, finished, unoptimised module. Compiling should wait for a kernel's use.
    fn load(
        &self,
        module: Arc<Module>,
        options: LoadOptions,
    ) -> Result<Arc<dyn DeviceProgram>, DeviceError>;

    fn divisible(&self) -> Option<&dyn Divisible> {
        None
    }

    /// The device that this one is a part of.
    fn parent(&self) -> Option<&'static dyn Device> {
        None
    }
}

/// A device that can have sub-devices.
pub trait Divisible {
    /// A device with some of the compute units of `parent`, which is this one or a part of it.
    /// It runs the kernels that were loaded for any of them.
    fn part(&self, parent: &'static dyn Device, compute_units: u32) -> Box<dyn Device>;
}

/// A device, and then each that it is a part of.
pub fn lineage(device: &'static dyn Device) -> impl Iterator<Item = &'static dyn Device> {
    std::iter::successors(Some(device), |device| device.parent())
}

impl PartialEq for dyn Device {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::addr_eq(self, other)
    }
}

/// A UUID that depends on a name alone: of version 8, whose bits are the maker's to choose.
pub fn uuid_of(name: &str) -> [u8; 16] {
    let mut uuid = blake3::derive_key("Weft UUID", name.as_bytes()).as_chunks().0[0];
    (uuid[6], uuid[8]) = (uuid[6] & 0x0f | 0x80, uuid[8] & 0x3f | 0x80);
    uuid
}

/// The alignment of every allocation: the size of the largest built-in type.
pub const MEMORY_ALIGN: usize = 128;

/// Memory that is freed when dropped, which happens only when no work that uses it is unfinished.
pub trait Allocation: Send + Sync {
    /// Its first byte, as kernels address it.
    fn address(&self) -> usize;

    /// Says that the application has only been given this part of it, for kernels to use in this way.
    fn use_only(&self, _part: Bytes, _allowed: crate::Access) {}
}

/// A program on one device. It owns the memory of the program's variables.
pub trait DeviceProgram: Send + Sync {
    /// Called at most once for each kernel, when the application first makes it. The result keeps
    /// alive whatever it needs of the program.
    fn kernel(&self, id: FuncId) -> Result<Arc<dyn DeviceKernel>, DeviceError>;
}

/// One kernel of a [`DeviceProgram`], shared by all of the application's objects for it.
/// [`Engine::launch`] finds its own type again through [`Any`].
pub trait DeviceKernel: Any + Send + Sync {
    fn limits(&self) -> KernelLimits;

    /// The local size for a launch that names none and whose kernel requires none. Each entry
    /// divides the global size, and the product is within [`KernelLimits::max_group_size`].
    /// Unused dimensions have a global size of 1; none has 0.
    fn default_local_size(&self, global_size: [usize; 3]) -> [usize; 3];

    /// Called just before a launch that is timed in a stream, so that compiling is not counted.
    fn prepare(&self, _range: &NdRange, _args: &[Arg]) {}

    /// If there is an observer, called on the thread that is about to launch the kernel, with what
    /// the flags of each argument allow it.
    fn expect(&self, _allowed: &mut dyn Iterator<Item = crate::Access>) {}
}

/// Why a device could not do something, as a sentence for the user.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct DeviceError(pub String);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeviceKind {
    Cpu,
    Gpu,
}

/// What differs from one device to the next. Sizes are in bytes.
#[derive(Clone, Debug)]
pub struct DeviceInfo {
    pub kind: DeviceKind,
    pub name: String,
    pub compute_units: u32,
    pub clock_mhz: u32,
    /// The width of the vector registers.
    pub vector_bytes: u32,
    pub global_memory: u64,
    pub max_allocation: u64,
    pub cache_size: u64,
    pub cache_line: u32,
    pub local_memory: u64,
    pub max_group_size: usize,
    /// The longest side of a work-group in each dimension.
    pub max_group_sides: [usize; 3],
    /// The room for all of a kernel's arguments.
    pub parameter_bytes: usize,
    /// Empty if it has no sub-groups.
    pub sub_group_sizes: &'static [usize],
    pub svm: SvmLevel,
}

/// How much virtual memory a device shares with the host. Each level includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SvmLevel {
    /// What `clSVMAlloc` gives, between a map and an unmap.
    Coarse,
    /// Any memory of the process at any time, with atomics.
    System,
}

/// The build options that still matter after the front end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LoadOptions {
    /// False under `-cl-opt-disable`.
    pub optimize: bool,
}

/// The answers to `clGetKernelWorkGroupInfo`. They never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KernelLimits {
    pub max_group_size: usize,
    pub preferred_multiple: usize,
    /// The kernel's own local variables, without its local arguments.
    pub local_memory: u64,
    pub private_memory: u64,
}

/// The work-items of a launch. Unused dimensions have sizes of 1 and an offset of 0.
///
/// No size is zero. Each local size divides its global size, unless the kernel is
/// [`weftcl_ir::KernelInfo::non_uniform`]: see [`NdRange::parts`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NdRange {
    pub dimensions: u32,
    pub offset: [usize; 3],
    pub global_size: [usize; 3],
    pub local_size: [usize; 3],
}

/// A run of memory. A null buffer argument is the empty run at address 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bytes {
    pub address: usize,
    pub size: usize,
}

impl Bytes {
    pub const ALL: Self = Self { address: 0, size: usize::MAX };
}

/// A kernel argument as it was when the launch was enqueued. Buffers and pixels are at the device's
/// addresses; [`Self::Bytes`] and descriptors are always in the host's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arg {
    /// The zero-extended bits of a scalar or a sampler.
    Word(u64),
    /// A vector, struct or union, aligned for its type.
    Bytes(Bytes),
    /// A global or constant buffer.
    Buffer(Bytes),
    /// An address anywhere in `object`, which is [`Bytes::ALL`] if Weft did not allocate it.
    Pointer { address: usize, object: Bytes },
    /// This many bytes of local memory for each work-group.
    Local(usize),
    /// The descriptor that the built-in library reads, and the pixels whose address it holds.
    Image { descriptor: Bytes, pixels: Bytes },
}
