//! What a workload is made of: buffers, launches, and the results to expect.

use weftcl_client::{self as cl, Device, Range, Result};

/// How many elements of each result are compared, at most.
const SAMPLES: usize = 3000;

/// A type of element in a buffer.
pub trait Element: Copy + Into<f64> + 'static {
    fn bytes(self) -> impl IntoIterator<Item = u8>;
    fn read(bytes: &[u8], index: usize) -> Self;
}

macro_rules! elements {
    ($($ty:ty)*) => {$(
        impl Element for $ty {
            fn bytes(self) -> impl IntoIterator<Item = u8> {
                self.to_ne_bytes()
            }

            fn read(bytes: &[u8], index: usize) -> Self {
                Self::from_ne_bytes(bytes.as_chunks().0[index])
            }
        }
    )*};
}
elements!(u8 i8 i32 u32 f32);

#[derive(Clone, Copy)]
pub enum Arg {
    Buffer(usize),
    Word([u8; 4]),
    /// This many bytes of local memory.
    Local(usize),
}

/// An `int` or `uint` argument.
pub fn int(value: usize) -> Arg {
    Arg::Word((value as u32).to_ne_bytes())
}

struct Buffer {
    bytes: Vec<u8>,
    /// Whether kernels change it and read it, so that each run must start by restoring it.
    in_place: bool,
}

struct Launch {
    kernel: usize,
    range: Range,
    args: Vec<Arg>,
}

type Check = Box<dyn Fn(&[u8]) -> Result<()>>;

#[derive(Default)]
pub struct Job {
    /// The build options.
    pub options: &'static str,
    tiny: bool,
    random: u64,
    buffers: Vec<Buffer>,
    kernels: Vec<&'static str>,
    launches: Vec<Launch>,
    checks: Vec<(usize, Check)>,
}

impl Job {
    pub fn new(tiny: bool) -> Self {
        Self { tiny, ..Self::default() }
    }

    /// The size for timing kernels, or the one for cold starts and tests.
    pub fn size(&self, full: usize, tiny: usize) -> usize {
        if self.tiny { tiny } else { full }
    }

    /// Numbers that are the same in every run, each made from 32 random bits.
    pub fn random<T>(&mut self, count: usize, make: impl Fn(u32) -> T) -> Vec<T> {
        let next = |_| {
            self.random =
                self.random.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            make((self.random >> 32) as u32)
        };
        (0..count).map(next).collect()
    }

    /// Random numbers from -1 to 1.
    pub fn floats(&mut self, count: usize) -> Vec<f32> {
        self.random(count, |bits| bits as i32 as f32 / i32::MAX as f32)
    }

    fn buffer<T: Element>(&mut self, values: &[T], in_place: bool) -> Arg {
        self.buffers.push(Buffer {
            bytes: values.iter().flat_map(|value| value.bytes()).collect(),
            in_place,
        });
        Arg::Buffer(self.buffers.len() - 1)
    }

    pub fn input<T: Element>(&mut self, values: &[T]) -> Arg {
        self.buffer(values, false)
    }

    pub fn in_place<T: Element>(&mut self, values: &[T]) -> Arg {
        self.buffer(values, true)
    }

    pub fn output<T: Element>(&mut self, count: usize) -> Arg {
        self.input(&vec![0x7fu8; count * size_of::<T>()])
    }

    /// Adds a launch. `global` is rounded up to `local`, which may be empty.
    pub fn launch(&mut self, name: &'static str, global: &[usize], local: &[usize], args: &[Arg]) {
        let kernel = self.kernels.iter().position(|known| *known == name).unwrap_or_else(|| {
            self.kernels.push(name);
            self.kernels.len() - 1
        });
        let rounded =
            |(axis, size): (usize, &usize)| size.next_multiple_of(*local.get(axis).unwrap_or(&1));
        let global = global.iter().enumerate().map(rounded).collect();
        let range = Range { global, local: local.to_vec(), offset: Vec::new() };
        self.launches.push(Launch { kernel, range, args: args.to_vec() });
    }

    /// Each element of `buffer` must be within `tolerance` of what `want` gives for its index.
    pub fn expect<T: Element>(
        &mut self,
        buffer: Arg,
        tolerance: f64,
        want: impl Fn(usize) -> T + 'static,
    ) {
        let Arg::Buffer(buffer) = buffer else { panic!("only buffers hold results") };
        let check = move |bytes: &[u8]| {
            let count = bytes.len() / size_of::<T>();
            // A prime step falls in with no row, tile or vector.
            let spread = (0..SAMPLES.min(count)).map(|sample| sample * 1_000_003 % count);
            for index in spread.chain([count - 1]) {
                let (got, want): (f64, f64) = (T::read(bytes, index).into(), want(index).into());
                if got.is_nan() || (got - want).abs() > tolerance {
                    return Err(format!("element {index} is {got}, not {want}"));
                }
            }
            Ok(())
        };
        self.checks.push((buffer, Box::new(check)));
    }

    pub fn load<'a>(&'a self, device: &'a Device, source: &str) -> Result<Loaded<'a>> {
        let kernels = device.build(source, self.options, &self.kernels)?;
        let buffers = self.buffers.iter().map(|Buffer { bytes, .. }| {
            let buffer = device.buffer(bytes.len())?;
            buffer.write(0, bytes).map(|()| buffer)
        });
        Ok(Loaded { job: self, device, kernels, buffers: buffers.collect::<Result<_>>()? })
    }

    /// Compares what [`Loaded::results`] has read.
    pub fn verify(&self, results: &[Vec<u8>]) -> Result<()> {
        assert!(!self.checks.is_empty(), "every workload expects something");
        self.checks.iter().zip(results).try_for_each(|((_, check), bytes)| check(bytes))
    }
}

/// A job on a device.
pub struct Loaded<'a> {
    job: &'a Job,
    device: &'a Device,
    kernels: Vec<cl::Kernel<'a>>,
    buffers: Vec<cl::Buffer<'a>>,
}

impl Loaded<'_> {
    /// Undoes what a run has done in place.
    pub fn restore(&self) -> Result<()> {
        let mut changed = self.job.buffers.iter().zip(&self.buffers).filter(|pair| pair.0.in_place);
        changed.try_for_each(|(host, buffer)| buffer.write(0, &host.bytes))
    }

    /// Runs all the launches, and waits.
    pub fn run(&self) -> Result<()> {
        for Launch { kernel, range, args } in &self.job.launches {
            let args = args.iter().map(|arg| match arg {
                Arg::Buffer(index) => cl::Arg::Buffer(&self.buffers[*index]),
                Arg::Word(bytes) => cl::Arg::Bytes(bytes),
                Arg::Local(size) => cl::Arg::Local(*size),
            });
            self.kernels[*kernel].set_args(&Vec::from_iter(args))?;
            // SAFETY: the buffers are alive, and each workload sizes them for its kernels.
            unsafe { self.kernels[*kernel].launch(range)? };
        }
        self.device.finish()
    }

    pub fn results(&self) -> Result<Vec<Vec<u8>>> {
        let read = |(index, _): &(usize, Check)| {
            let mut bytes = vec![0; self.job.buffers[*index].bytes.len()];
            self.buffers[*index].read(0, &mut bytes).map(|()| bytes)
        };
        self.job.checks.iter().map(read).collect()
    }
}
