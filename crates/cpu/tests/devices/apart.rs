//! An accelerator that is the CPU underneath, and is as awkward as the contract allows.
//!
//! The host cannot read its addresses, and it can read no others. Its streams do nothing until
//! someone asks about them, and then no more than they must, so a missing wait shows.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};

use parking_lot::{Mutex, ReentrantMutex};
use weftcl_builtins::image::Descriptor;
use weftcl_cpu::Cpu;
use weftcl_ir::Module;
use weftcl_runtime::device::*;
use weftcl_runtime::{Features, now};

type Outcome<T = ()> = Result<T, DeviceError>;
type Step = Box<dyn FnOnce() -> Outcome + Send>;

/// An address of a device has the device's number from this bit up.
const TAG_SHIFT: u32 = 56;

/// The common blocks of all devices.
static COMMON: Mutex<Vec<Bytes>> = Mutex::new(Vec::new());

#[derive(Default)]
pub struct Counts {
    pub bytes_up: AtomicUsize,
    pub bytes_down: AtomicUsize,
    pub allocated: AtomicUsize,
    pub launches: AtomicUsize,
    pub marks: AtomicUsize,
    pub streams: AtomicUsize,
}

pub struct Apart {
    cpu: Cpu,
    info: DeviceInfo,
    tag: usize,
    /// Held while a step is being done, which may be to wait for another stream.
    working: ReentrantMutex<()>,
    pub counts: Counts,
    pub capacity: AtomicUsize,
    /// Polls make no progress.
    pub stalled: AtomicBool,
    /// The next launch that is submitted will fault.
    pub faulty: AtomicBool,
}

/// The device as the runtime sees it.
pub struct Face(pub &'static Apart);

impl Face {
    pub fn new(number: usize) -> &'static Self {
        let cpu = Cpu::new();
        let name = format!("accelerator {number}");
        let info = DeviceInfo { kind: DeviceKind::Gpu, name, ..cpu.info().clone() };
        let (working, counts, stalled, faulty) = Default::default();
        let (tag, capacity) = (number << TAG_SHIFT, usize::MAX.into());
        let apart = Apart { cpu, info, tag, working, counts, capacity, stalled, faulty };
        Box::leak(Box::new(Self(Box::leak(Box::new(apart)))))
    }

    fn block(&self, size: usize, tag: usize) -> Outcome<Box<dyn Allocation>> {
        let (device, inner) = (self.0, self.0.cpu.allocate(size)?);
        let bytes = Bytes { address: inner.address() | tag, size };
        if tag == 0 {
            COMMON.lock().push(bytes);
        } else if device.counts.allocated.load(Relaxed) + size > device.capacity.load(Relaxed) {
            return Err(DeviceError(format!("{} has no room", device.info.name)));
        } else {
            device.counts.allocated.fetch_add(size, Relaxed);
        }
        // SAFETY: the block has this many bytes. What it held before would hide a missing copy.
        unsafe { (inner.address() as *mut u8).write_bytes(0xa5, size) };
        Ok(Box::new(Block { device, bytes, _inner: inner }))
    }
}

struct Block {
    device: &'static Apart,
    bytes: Bytes,
    _inner: Box<dyn Allocation>,
}

impl Allocation for Block {
    fn address(&self) -> usize {
        self.bytes.address
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        if self.bytes.address >> TAG_SHIFT == 0 {
            COMMON.lock().retain(|&bytes| bytes != self.bytes);
        } else {
            self.device.counts.allocated.fetch_sub(self.bytes.size, Relaxed);
        }
    }
}

fn is_common(address: usize) -> bool {
    COMMON.lock().iter().any(|it| (it.address..it.address + it.size).contains(&address))
}

impl Apart {
    /// The host's address for one that this device can use.
    fn real(&self, address: usize) -> usize {
        if address == 0 || is_common(address) {
            return address;
        }
        assert_eq!(address >> TAG_SHIFT, self.tag >> TAG_SHIFT, "{address:#x} is not the device's");
        address - self.tag
    }
}

impl Device for Face {
    fn info(&self) -> &DeviceInfo {
        &self.0.info
    }

    fn features(&self) -> Features {
        Features::gpu()
    }

    fn execution(&self) -> Execution<'_> {
        Execution::Streams(self)
    }

    fn allocate(&self, size: usize) -> Outcome<Box<dyn Allocation>> {
        self.block(size, self.0.tag)
    }

    fn load(&self, module: Arc<Module>, options: LoadOptions) -> Outcome<Arc<dyn DeviceProgram>> {
        self.0.cpu.load(module, options)
    }
}

impl Accelerator for Face {
    fn open_stream(&self) -> Outcome<Box<dyn Stream>> {
        self.0.counts.streams.fetch_add(1, Relaxed);
        Ok(Box::new(Line { device: self.0, steps: Arc::default() }))
    }

    fn allocate_common(&self, size: usize, _: Placement) -> Outcome<Box<dyn Allocation>> {
        self.block(size, 0)
    }

    fn is_pinned(&self, bytes: Bytes) -> bool {
        is_common(bytes.address)
    }
}

#[derive(Default)]
struct Steps {
    /// How many have been done, and the first that failed.
    done: Mutex<(usize, Option<(usize, DeviceError)>)>,
    /// How many there have been, and those that are left.
    left: Mutex<(usize, VecDeque<Step>)>,
}

#[derive(Clone)]
struct Line {
    device: &'static Apart,
    steps: Arc<Steps>,
}

#[derive(Clone)]
struct Point {
    line: Line,
    count: usize,
    time: Arc<AtomicU64>,
}

impl Line {
    fn push(&self, step: impl FnOnce() -> Outcome + Send + 'static) -> Point {
        let mut left = self.steps.left.lock();
        left.0 += 1;
        left.1.push_back(Box::new(step));
        Point { line: self.clone(), count: left.0, time: Arc::default() }
    }

    fn end(&self) -> Point {
        Point { line: self.clone(), count: self.steps.left.lock().0, time: Arc::default() }
    }
}

impl Point {
    fn advance(&self, most: usize) -> Outcome<bool> {
        let (steps, _working) = (&self.line.steps, self.line.device.working.lock());
        let first = steps.done.lock().0;
        for index in (first..self.count).take(most) {
            let step = steps.left.lock().1.pop_front().unwrap();
            let failure = steps.done.lock().1.clone();
            let failure = failure.or_else(|| step().err().map(|why| (index, why)));
            *steps.done.lock() = (index + 1, failure);
        }
        let (done, failure) = &*steps.done.lock();
        match failure {
            Some((at, why)) if *at < self.count => Err(why.clone()),
            _ => Ok(*done >= self.count),
        }
    }
}

impl Progress for Point {
    fn poll(&self) -> Outcome<bool> {
        self.advance(if self.line.device.stalled.load(Relaxed) { 0 } else { 3 })
    }

    fn wait(&self) -> Outcome {
        self.advance(usize::MAX).map(drop)
    }
}

impl Mark for Point {
    fn time(&self) -> Outcome<u64> {
        Ok(Some(self.time.load(Relaxed)).filter(|&time| time > 0).expect("a timed mark"))
    }
}

impl Progress for Line {
    fn poll(&self) -> Outcome<bool> {
        self.end().poll()
    }

    fn wait(&self) -> Outcome {
        self.end().wait()
    }
}

impl Stream for Line {
    fn mark(&self, timed: bool) -> Outcome<Arc<dyn Mark>> {
        self.device.counts.marks.fetch_add(1, Relaxed);
        let time = Arc::new(AtomicU64::new(0));
        let clock = time.clone();
        let point = self.push(move || {
            clock.store(if timed { now() } else { 0 }, Relaxed);
            Ok(())
        });
        Ok(Arc::new(Point { time, ..point }))
    }

    fn follow(&self, mark: &dyn Mark) -> Outcome {
        let point: Point = (mark as &dyn Any).downcast_ref().cloned().unwrap();
        assert!(std::ptr::eq(point.line.device, self.device), "the mark is another device's");
        self.push(move || point.wait());
        Ok(())
    }
}

impl Engine for Line {
    unsafe fn copy(&self, route: Route, from: Strided, to: Strided, extent: Extent) -> Outcome {
        let (device, bytes) = (self.device, extent.row_bytes * extent.rows * extent.slices);
        let ours = |side: Strided| Strided { address: device.real(side.address), ..side };
        let (from, to) = match route {
            Route::Up => (from, ours(to)),
            Route::Down => (ours(from), to),
            Route::Within => (ours(from), ours(to)),
        };
        assert_eq!((from.address | to.address) >> TAG_SHIFT, 0, "the host's side is a device's");
        device.counts.bytes_up.fetch_add(bytes * usize::from(route == Route::Up), Relaxed);
        device.counts.bytes_down.fetch_add(bytes * usize::from(route == Route::Down), Relaxed);
        // SAFETY: the caller's promise lasts until the work is done.
        self.push(move || unsafe { device.cpu.copy(Route::Within, from, to, extent) });
        Ok(())
    }

    unsafe fn fill(&self, pattern: &[u8], to: Strided, extent: Extent) -> Outcome {
        let (device, pattern) = (self.device, pattern.to_vec());
        let to = Strided { address: device.real(to.address), ..to };
        // SAFETY: the caller's promise lasts until the work is done.
        self.push(move || unsafe { device.cpu.fill(&pattern, to, extent) });
        Ok(())
    }

    unsafe fn launch(
        &self,
        kernel: &dyn DeviceKernel,
        range: &NdRange,
        args: &[Arg],
    ) -> Outcome<Option<Epilogue>> {
        let (device, range, mut args) = (self.device, *range, args.to_vec());
        let mut descriptors = Vec::new();
        for arg in &mut args {
            match arg {
                Arg::Buffer(bytes) => bytes.address = device.real(bytes.address),
                Arg::Pointer { address, object } => {
                    (*address, object.address) =
                        (device.real(*address), device.real(object.address));
                }
                Arg::Image { descriptor, pixels } => {
                    // SAFETY: a descriptor is in the host's memory during the call.
                    let given = unsafe { *(descriptor.address as *const Descriptor) };
                    assert_eq!(given.data, pixels.address as u64);
                    pixels.address = device.real(pixels.address);
                    let copy = Box::new(Descriptor { data: pixels.address as u64, ..given });
                    descriptor.address = &raw const *copy as usize;
                    descriptors.push(copy);
                }
                Arg::Bytes(_) => panic!("the tests pass no structs"),
                Arg::Word(_) | Arg::Local(_) => {}
            }
        }
        // SAFETY: a command keeps its kernel until its work is done.
        let kernel =
            unsafe { std::mem::transmute::<&dyn DeviceKernel, &'static dyn DeviceKernel>(kernel) };
        let faulty = device.faulty.swap(false, Relaxed);
        device.counts.launches.fetch_add(1, Relaxed);
        self.push(move || {
            let _descriptors = descriptors;
            if faulty {
                return Err(DeviceError("the kernel faulted".into()));
            }
            // SAFETY: the caller's promise lasts until the work is done.
            unsafe { device.cpu.launch(kernel, &range, &args) }.map(drop)
        });
        Ok(None)
    }
}
