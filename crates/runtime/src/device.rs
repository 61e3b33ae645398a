//! What the runtime asks of a device, and the words it asks in.
//!
//! The runtime owns the command graph and the threads that start commands. A device only does
//! work: each call here blocks until the work is done, on whichever thread made it. That may be an
//! application thread with a small stack and any floating-point mode, and several may call at once.
//! Arguments have been checked against the specification before they arrive.

use std::ptr::NonNull;
use std::sync::Arc;

use weftcl_builtins::Features;
use weftcl_ir::{FuncId, Module};

/// One OpenCL device. Making one must be cheap and start no threads.
pub trait Device: Send + Sync {
    fn info(&self) -> &DeviceInfo;

    /// What its kernels may use.
    fn features(&self) -> Features {
        Features::all()
    }

    /// Memory of unspecified contents, aligned to [`MEMORY_ALIGN`]. `size` is not zero.
    fn allocate(&self, size: usize) -> Result<Box<dyn Allocation>, DeviceError>;

    /// Takes a linked, finished, unoptimised module. Compiling should wait for a kernel's use.
    fn load(
        &self,
        module: Arc<Module>,
        options: LoadOptions,
    ) -> Result<Arc<dyn DeviceProgram>, DeviceError>;

    /// Copies a box of bytes.
    ///
    /// # Safety
    ///
    /// `from` is readable and `to` writable over `extent`, and they share no byte.
    unsafe fn copy(&self, from: Strided, to: Strided, extent: Extent);

    /// Repeats `pattern` along each row of a box. Its length divides the row's, and is 1 to 128
    /// but not always a power of two.
    ///
    /// # Safety
    ///
    /// `to` is writable over `extent`.
    unsafe fn fill(&self, pattern: &[u8], to: Strided, extent: Extent);
}

/// The alignment of every allocation: the size of the largest built-in type.
pub const MEMORY_ALIGN: usize = 128;

/// Memory that the host can address, freed when dropped.
pub trait Allocation: Send + Sync {
    fn start(&self) -> NonNull<u8>;
}

/// A program on one device. It owns the memory of the program's variables.
pub trait DeviceProgram: Send + Sync {
    /// Called at most once for each kernel, when the application first makes it. The result keeps
    /// alive whatever it needs of the program.
    fn kernel(&self, id: FuncId) -> Result<Arc<dyn DeviceKernel>, DeviceError>;
}

/// One kernel of a [`DeviceProgram`], shared by all of the application's objects for it.
pub trait DeviceKernel: Send + Sync {
    fn limits(&self) -> KernelLimits;

    /// The local size for a launch that names none and whose kernel requires none. Each entry
    /// divides the global size, and the product is within [`KernelLimits::max_group_size`].
    /// Unused dimensions have a global size of 1; none has 0.
    fn default_local_size(&self, global_size: [usize; 3]) -> [usize; 3];

    /// Runs every work-group, and flushes what the kernel printed.
    ///
    /// # Safety
    ///
    /// `args` match the kernel's parameters, and the memory they name lives through the call.
    unsafe fn run(&self, range: &NdRange, args: &[Arg]) -> Result<(), DeviceError>;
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
/// No size is zero, and each local size divides its global size.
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

/// A kernel argument as it was when the launch was enqueued.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arg {
    /// The zero-extended bits of a scalar or a sampler.
    Word(u64),
    /// A vector, struct or union, aligned for its type.
    Bytes(Bytes),
    /// A global or constant buffer.
    Buffer(Bytes),
    /// This many bytes of local memory for each work-group.
    Local(usize),
    /// The descriptor that the built-in library reads, and the pixels that it points to.
    Image { descriptor: Bytes, pixels: Bytes },
}

/// The corner of a box of bytes, and the steps to its next row and slice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Strided {
    pub address: usize,
    pub row_pitch: usize,
    pub slice_pitch: usize,
}

/// The size of a box of bytes. No entry is zero; a plain range is one row of one slice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    pub row_bytes: usize,
    pub rows: usize,
    pub slices: usize,
}
