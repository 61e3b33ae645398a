//! Kernel objects and their arguments.

use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;
use weftcl_builtins::image::Descriptor;
use weftcl_ir::{AccessQualifier, ArgInfo, ArgKind, FuncId, Function, KernelInfo, Module, Space};

use crate::compiler::SharedKernel;
use crate::device::{Arg, Bytes, Device, DeviceKernel, KernelLimits, MEMORY_ALIGN, lineage};
use crate::memory::Pointee;
use crate::program::Attachment;
use crate::writes::written_args;
use crate::{Access, Context, Memory, Program, Result, Sampler, act, bail, ensure, error};

/// A value for a kernel's parameter. An object is of the kernel's context.
pub enum ArgValue<'a> {
    Bytes(&'a [u8]),
    /// `None` is a null pointer.
    Memory(Option<Arc<Memory>>),
    Sampler(Arc<Sampler>),
    Local(usize),
    /// The name of a queue on the device.
    Queue(usize),
    /// Any address that the device can use.
    Pointer(usize),
}

/// What an [`Arg`] points into.
#[derive(Clone)]
pub(crate) enum Referent {
    Unset,
    Nothing,
    Bytes(#[expect(dead_code, reason = "held for the argument that points to it")] Arc<Vec<u8>>),
    /// Setting an argument does not retain it: only a launch does.
    Memory(Weak<Memory>),
}

/// A kernel with its arguments. Launches share it, and it is copied if one changes meanwhile.
#[derive(Clone)]
pub(crate) struct Call {
    pub builds: Arc<[DeviceBuild]>,
    pub args: Vec<Arg>,
    pub referents: Vec<Referent>,
    /// The buffers that it reaches by their device addresses.
    pub indirect_buffers: Vec<Weak<Memory>>,
    /// It may reach blocks that no argument points to.
    pub indirect_blocks: bool,
}

/// A kernel as it was built for one device.
pub struct DeviceBuild {
    pub device: &'static dyn Device,
    pub code: Arc<dyn DeviceKernel>,
    pub(crate) module: Arc<Module>,
    id: FuncId,
    limits: OnceLock<KernelLimits>,
    written: Arc<OnceLock<Vec<bool>>>,
}

impl DeviceBuild {
    pub(crate) fn function(&self) -> &Function {
        &self.module.functions[self.id]
    }

    pub fn name(&self) -> &str {
        &self.function().name
    }

    #[inline]
    pub fn info(&self) -> &KernelInfo {
        self.function().kernel.as_ref().expect("the function was found among the kernels")
    }

    /// A device may have to compile the kernel to know them, so it is asked late.
    pub fn limits(&self) -> KernelLimits {
        *self.limits.get_or_init(|| self.code.limits())
    }

    pub(crate) fn may_write(&self, arg: usize) -> bool {
        self.written.get_or_init(|| written_args(&self.module, self.id)).get(arg) != Some(&false)
    }

    fn takes_the_same_as(&self, other: &Self) -> bool {
        let kinds = |build: &Self| build.info().args.iter().map(|arg| arg.kind).collect::<Vec<_>>();
        self.function().params == other.function().params && kinds(self) == kinds(other)
    }
}

pub struct Kernel {
    attachment: Attachment,
    /// One for each device that the program has been built for. All take the same arguments.
    builds: Arc<[DeviceBuild]>,
    /// Whether the application asked for the names and types of the arguments.
    pub has_arg_info: bool,
    pub(crate) call: Mutex<Arc<Call>>,
}

impl Kernel {
    pub fn new(program: &Arc<Program>, name: &str) -> Result<Arc<Self>> {
        let (attachment, executables) = program.attach()?;
        let mut builds = Vec::new();
        for (device, executable) in &executables {
            let module = executable.module.clone();
            let id = module.kernels().find(|kernel| kernel.1.name == name).map(|kernel| kernel.0);
            if let Some(id) = id {
                let (SharedKernel { code, written }, limits) =
                    (executable.kernel(id)?, OnceLock::new());
                builds.push(DeviceBuild { device: *device, code, module, id, limits, written });
            }
        }
        let Some((first, others)) = builds.split_first() else {
            let names = program.kernel_names()?;
            bail!(InvalidKernelName, "there is no kernel \"{name}\" among the program's {names:?}");
        };
        ensure!(
            builds.len() == executables.len()
                && others.iter().all(|it| it.takes_the_same_as(first)),
            InvalidKernelDefinition,
            "{name} does not have the same parameters on every device that the program is built for"
        );
        let has_arg_info = executables.iter().all(|(_, executable)| executable.has_arg_info);
        let count = first.info().args.len();
        let (args, referents) = (vec![Arg::Word(0); count], vec![Referent::Unset; count]);
        let builds = Arc::<[_]>::from(builds);
        let (indirect_buffers, indirect_blocks) = Default::default();
        let call =
            Call { builds: builds.clone(), args, referents, indirect_buffers, indirect_blocks };
        let call = Mutex::new(Arc::new(call));
        Ok(Arc::new(Self { attachment, builds, has_arg_info, call }))
    }

    /// Another object for the same kernel, with the same arguments.
    pub fn duplicate(&self) -> Result<Arc<Self>> {
        let copy = Self::new(self.program(), self.name())?;
        *copy.call.lock() = self.call.lock().clone();
        Ok(copy)
    }

    pub fn program(&self) -> &Arc<Program> {
        &self.attachment.0
    }

    pub fn context(&self) -> &Arc<Context> {
        &self.program().context
    }

    pub fn builds(&self) -> &[DeviceBuild] {
        &self.builds
    }

    pub(crate) fn build_index(&self, device: &'static dyn Device) -> Result<usize> {
        let index = |device| self.builds.iter().position(|build| build.device == device);
        lineage(device).find_map(index).ok_or_else(|| {
            let device = &device.info().name;
            error!(InvalidProgramExecutable, "{}'s program is not built for {device}", self.name())
        })
    }

    pub fn on(&self, device: &'static dyn Device) -> Result<&DeviceBuild> {
        Ok(&self.builds[self.build_index(device)?])
    }

    pub fn name(&self) -> &str {
        self.builds[0].name()
    }

    pub fn info(&self) -> &KernelInfo {
        self.builds[0].info()
    }

    pub fn parameter(&self, index: usize) -> Result<&ArgInfo> {
        let (name, args) = (self.name(), &self.info().args);
        args.get(index).ok_or_else(|| {
            error!(InvalidArgIndex, "{name} has {} arguments and so no index {index}", args.len())
        })
    }

    /// Names a parameter in a sentence.
    pub fn describe(&self, index: usize) -> String {
        let ArgInfo { type_name, name, .. } = &self.info().args[index];
        format!("argument {index} of {} ({type_name} {name})", self.name())
    }

    /// The bytes that the application passes for a parameter, or `None` for local memory.
    pub fn parameter_size(&self, index: usize) -> Result<Option<usize>> {
        Ok(match self.parameter(index)?.kind {
            ArgKind::Scalar => Some(self.builds[0].function().params[index].bytes() as usize),
            ArgKind::Bytes { size, .. } => Some(size as usize),
            ArgKind::Pointer(Space::Local) => None,
            _ => Some(size_of::<usize>()),
        })
    }

    /// Sets an argument. Bytes have the length that [`Self::parameter_size`] gives.
    pub fn set_arg(&self, index: usize, value: ArgValue<'_>) -> Result<()> {
        let (arg, referent) = match (self.parameter(index)?.kind, &value) {
            (ArgKind::Scalar, ArgValue::Bytes(bytes)) => {
                let word = bytes.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte));
                (Arg::Word(word), Referent::Nothing)
            }
            (ArgKind::Bytes { align, .. }, ArgValue::Bytes(bytes)) => aligned_copy(bytes, align),
            (ArgKind::Pointer(Space::Local), &ArgValue::Local(size)) => {
                (Arg::Local(size), Referent::Nothing)
            }
            (ArgKind::Pointer(_), ArgValue::Memory(None) | ArgValue::Pointer(0)) => {
                (Arg::Buffer(Bytes { address: 0, size: 0 }), Referent::Nothing)
            }
            (ArgKind::Pointer(_), &ArgValue::Pointer(address)) => self.pointer_arg(address),
            (kind, ArgValue::Memory(Some(memory))) => {
                (self.memory_arg(index, kind, memory)?, Referent::Memory(Arc::downgrade(memory)))
            }
            (ArgKind::Queue, &ArgValue::Queue(name)) => (Arg::Word(name as u64), Referent::Nothing),
            (ArgKind::Sampler, ArgValue::Sampler(sampler)) => {
                (Arg::Word(sampler.bits().into()), Referent::Nothing)
            }
            _ => bail!(InvalidMemObject, "{} cannot be NULL", self.describe(index)),
        };
        act!(SetsArgument { kernel: self, index, value: &value });
        let mut call = self.call.lock();
        // Applications often set every argument before every launch, and change few.
        if call.args[index] != arg || !call.referents[index].is_same(&referent) {
            let call = Arc::make_mut(&mut call);
            (call.args[index], call.referents[index]) = (arg, referent);
        }
        Ok(())
    }

    fn pointer_arg(&self, address: usize) -> (Arg, Referent) {
        let (address, object, referent) = match self.context().pointee(address) {
            Pointee::Block(block) => (address, block.bytes, Referent::Nothing),
            Pointee::Buffer(buffer, offset) => {
                let referent = Referent::Memory(Arc::downgrade(&buffer));
                (buffer.bytes.address + offset, buffer.bytes, referent)
            }
            Pointee::Unknown => (address, Bytes::ALL, Referent::Nothing),
        };
        (Arg::Pointer { address, object }, referent)
    }

    /// Replaces the buffers that launches reach by device address, given an address in each.
    pub fn set_indirect_buffers(&self, addresses: &[usize]) {
        let buffer = |&address| match self.context().pointee(address) {
            Pointee::Buffer(buffer, _) => Some(Arc::downgrade(&buffer)),
            _ => None,
        };
        let buffers = addresses.iter().filter_map(buffer).collect();
        Arc::make_mut(&mut self.call.lock()).indirect_buffers = buffers;
    }

    /// Says that launches may reach blocks that no argument points to.
    pub fn allow_indirect_blocks(&self) {
        let mut call = self.call.lock();
        if !call.indirect_blocks {
            Arc::make_mut(&mut call).indirect_blocks = true;
        }
    }

    fn memory_arg(&self, index: usize, kind: ArgKind, memory: &Memory) -> Result<Arg> {
        let what = || self.describe(index);
        let (kind, qualifier, image) = match (kind, memory.image()) {
            (ArgKind::Pipe(_), _) if memory.pipe().is_some() => {
                return Ok(Arg::Buffer(memory.bytes));
            }
            _ if memory.pipe().is_some() => bail!(InvalidMemObject, "{} was given a pipe", what()),
            (ArgKind::Image(kind, qualifier), Some(image)) => (kind, qualifier, image),
            (ArgKind::Pointer(_), None) => return Ok(Arg::Buffer(memory.bytes)),
            (_, None) => bail!(InvalidMemObject, "{} was given a buffer", what()),
            (_, Some(_)) => bail!(InvalidMemObject, "{} was given an image", what()),
        };
        let fits = image.parameter_kind() == kind;
        ensure!(fits, InvalidMemObject, "{} was given another kind of image", what());
        let wanted = match qualifier {
            AccessQualifier::ReadOnly => Access::READ,
            AccessQualifier::WriteOnly => Access::WRITE,
            AccessQualifier::ReadWrite => Access::BOTH,
        };
        ensure!(
            memory.usage.kernel.allows(wanted),
            InvalidArgValue,
            "{} has an access qualifier that the image's flags forbid",
            what()
        );
        ensure!(
            !wanted.write || image.format.is_writable(),
            InvalidArgValue,
            "{} is written, and kernels can only read images of this format",
            what()
        );
        let address = std::ptr::from_ref(&image.descriptor) as usize;
        let descriptor = Bytes { address, size: Descriptor::SIZE };
        Ok(Arg::Image { descriptor, pixels: memory.bytes })
    }

    /// The local memory of a work-group, with the arguments as they are now.
    pub fn local_memory(&self, build: &DeviceBuild) -> u64 {
        self.call.lock().local_memory(build.limits())
    }
}

impl Call {
    pub fn local_memory(&self, limits: KernelLimits) -> u64 {
        self.args.iter().fold(limits.local_memory, |total, arg| match *arg {
            Arg::Local(size) => total.saturating_add(size as u64),
            _ => total,
        })
    }
}

impl Referent {
    fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Nothing, Self::Nothing) => true,
            (Self::Memory(ours), Self::Memory(theirs)) => ours.ptr_eq(theirs),
            _ => false,
        }
    }
}

fn aligned_copy(bytes: &[u8], align: u32) -> (Arg, Referent) {
    let align = MEMORY_ALIGN.min(bytes.len().next_power_of_two()).max(align as usize);
    let mut storage = vec![0; bytes.len() + align];
    let start = storage.as_ptr().align_offset(align);
    storage[start..][..bytes.len()].copy_from_slice(bytes);
    let address = storage[start..].as_ptr() as usize;
    (Arg::Bytes(Bytes { address, size: bytes.len() }), Referent::Bytes(Arc::new(storage)))
}
