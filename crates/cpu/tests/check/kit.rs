//! Runs a kernel with its checks, and gives it arguments by the names of its parameters.

use std::sync::Arc;

use weftcl_builtins::image::{Descriptor, channel, order};
use weftcl_clc::{Options, Stage};
use weftcl_cpu::Cpu;
use weftcl_cpu::direct::{Arg, Bytes, Checked, Finding, Footprint, NdRange, checking_device};
use weftcl_ir::{ArgKind, Module};
use weftcl_runtime::Access;
use weftcl_runtime::device::{Allocation, Device, Engine, Extent, Route, Strided};

/// The `int`s of each buffer, and the pixels of each image, which is 8 by 8.
pub const LENGTH: usize = 64;

pub struct Buffer(Box<dyn Allocation>);

fn row(address: usize, bytes: usize) -> (Strided, Extent) {
    let corner = Strided { address, row_pitch: bytes, slice_pitch: bytes };
    (corner, Extent { row_bytes: bytes, rows: 1, slices: 1 })
}

pub fn copy(from: usize, to: usize, bytes: usize) {
    let ((from, extent), (to, _)) = (row(from, bytes), row(to, bytes));
    // SAFETY: each test copies within its own memory.
    unsafe { device().copy(Route::Within, from, to, extent) }.unwrap();
}

pub fn fill(to: usize, bytes: usize) {
    let (to, extent) = row(to, bytes);
    // SAFETY: each test fills its own memory.
    unsafe { device().fill(&[0], to, extent) }.unwrap();
}

fn device() -> Cpu {
    checking_device()
}

impl Buffer {
    pub fn fresh() -> Self {
        Self(device().allocate(4 * LENGTH).unwrap())
    }

    pub fn of(element: impl Fn(i32) -> i32) -> Self {
        let (buffer, values) = (Self::fresh(), Vec::from_iter((0..LENGTH as i32).map(element)));
        copy(values.as_ptr() as usize, buffer.address(), 4 * LENGTH);
        buffer
    }

    pub fn address(&self) -> usize {
        self.0.address()
    }

    pub fn bytes(&self) -> Bytes {
        Bytes { address: self.address(), size: 4 * LENGTH }
    }

    pub fn arg(&self) -> Arg {
        Arg::Buffer(self.bytes())
    }

    pub fn values(&self) -> [i32; LENGTH] {
        // SAFETY: the buffer has that many.
        unsafe { *(self.address() as *const [i32; LENGTH]) }
    }
}

pub struct Kernel {
    module: Arc<Module>,
    checked: Checked,
}

impl Kernel {
    /// The first kernel of an OpenCL C source.
    pub fn new(source: &str, options: &str) -> Self {
        let features = device().features();
        let options = Options::parse(&format!("-cl-std=CL3.0 {options}"), Stage::Build).unwrap();
        let built = weftcl_clc::preprocess(source.as_bytes(), &[], &options, &features)
            .and_then(|text| weftcl_clc::compile_executable(&text, &options, &features));
        let module = Arc::new(built.value.unwrap_or_else(|| panic!("{source}\n{}", built.log)));
        let id = module.kernels().next().unwrap().0;
        Self { checked: Checked::new(module.clone(), id).unwrap(), module }
    }

    /// Two work-groups of 32.
    pub fn run(&self, args: &[Arg], allowed: &[Access]) -> (Vec<Finding>, Footprint) {
        let (global_size, local_size) = ([LENGTH, 1, 1], [32, 1, 1]);
        let range = NdRange { dimensions: 1, offset: [0; 3], global_size, local_size };
        // SAFETY: the arguments fit the kernel, and what it does beyond them is contained.
        unsafe { self.checked.run(&range, args, allowed) }.unwrap()
    }

    /// See `cases/README.md` for the arguments.
    pub fn run_by_names(&self) -> Vec<Finding> {
        let (mut buffers, mut descriptors) = (Vec::<Buffer>::new(), Vec::new());
        let (mut args, mut allowed) = (Vec::new(), Vec::new());
        for param in &self.module.kernels().next().unwrap().2.args {
            let buffer = match &param.name[..] {
                "out" | "fresh" => Buffer::fresh(),
                "zeros" => Buffer::of(|_| 0),
                _ => Buffer::of(|index| index),
            };
            let (bytes, previous) = (buffer.bytes(), buffers.last().map(Buffer::bytes));
            args.push(match (&param.name[..], param.kind) {
                ("n", _) => Arg::Word(LENGTH as u64),
                ("scratch", _) => Arg::Local(4 * 32),
                ("null", _) => Arg::Buffer(Bytes { address: 0, size: 0 }),
                ("alias", _) => Arg::Buffer(previous.unwrap()),
                ("first_half", _) => Arg::Buffer(Bytes { size: bytes.size / 2, ..bytes }),
                ("middle", _) => {
                    Arg::Pointer { address: bytes.address + bytes.size / 2, object: bytes }
                }
                ("address", _) => Arg::Word(previous.unwrap().address as u64),
                (_, ArgKind::Bytes { size, .. }) => {
                    Arg::Bytes(Bytes { size: size as usize, ..bytes })
                }
                (_, ArgKind::Image(..)) => {
                    descriptors.push(Box::new(image(bytes)));
                    let address = &raw const *descriptors[descriptors.len() - 1] as usize;
                    Arg::Image {
                        descriptor: Bytes { address, size: Descriptor::SIZE },
                        pixels: bytes,
                    }
                }
                _ => buffer.arg(),
            });
            allowed.push(Access {
                read: param.name != "only_write",
                write: param.name != "only_read",
            });
            buffers.push(buffer);
        }
        self.run(&args, &allowed).0
    }
}

fn image(pixels: Bytes) -> Descriptor {
    Descriptor {
        data: pixels.address as u64,
        row_pitch: 32,
        slice_pitch: 256,
        width: 8,
        height: 8,
        depth: 1,
        channel_order: order::R,
        channel_type: channel::SIGNED_INT32,
        texel_bytes: 4,
    }
}
