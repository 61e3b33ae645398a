//! Builds a kernel and runs it on the simple form, and makes the operands to run it on.

use std::cell::RefCell;
use std::ffi::CStr;

use half::f16;
use weftcl_abi::{ALIGN, Launch, LocalLayout, Span};
use weftcl_builtins::{Scalar, printf};
use weftcl_clc::{Features, Options};
use weftcl_ir::Module;
use weftcl_simple::Compiled;

pub const INTEGERS: &[Scalar] = Scalar::ALL.split_at(9).0.split_at(1).1;
pub const FLOATS: [Scalar; 3] = [Scalar::Half, Scalar::Float, Scalar::Double];

/// The kernel named `k`.
pub struct Kernel {
    module: Module,
    compiled: Compiled,
    local_bytes: u64,
}

#[derive(Clone, Copy)]
#[repr(align(128))]
struct Line(#[expect(dead_code, reason = "only kernels touch it")] [u8; ALIGN]);

fn lines(bytes: u64) -> Vec<Line> {
    vec![Line([0; ALIGN]); bytes as usize / ALIGN + 1]
}

impl Kernel {
    pub fn new(source: &str) -> Self {
        let source = format!("#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n{source}");
        let built = weftcl_clc::build(&source, "-cl-std=CL3.0");
        let module = built.value.unwrap_or_else(|| panic!("{source}\n{}", built.log));
        Self::of(module)
    }

    /// With the built-in functions as they expand for a GPU, whose sub-groups have 32 lanes.
    pub fn as_on_gpu(source: &str) -> Self {
        let (options, features) =
            (Options { version: Some(300), ..Options::default() }, Features::gpu());
        let built = weftcl_clc::preprocess(source.as_bytes(), &[], &options, &features)
            .and_then(|text| weftcl_clc::compile_executable(&text, &options, &features));
        let mut module = built.value.unwrap_or_else(|| panic!("{source}\n{}", built.log));
        let kernels = module.functions.values_mut().filter_map(|func| func.kernel.as_mut());
        kernels.for_each(|kernel| kernel.sub_group_size = Some(32));
        Self::of(module)
    }

    fn of(module: Module) -> Self {
        let id = module.function_named("k").unwrap();
        let local_bytes = LocalLayout::new(&module, id).size;
        Self { compiled: weftcl_simple::compile(&module, id).unwrap(), module, local_bytes }
    }

    /// Runs `groups` work-groups of `size` work-items, and gives what they printed.
    pub fn launch(
        &self,
        args: &[u64],
        groups: [u64; 3],
        size: [u64; 3],
        offset: [u64; 3],
    ) -> String {
        let variables = self.module.globals.iter().map(|(_, global)| {
            let mut bytes = global.init.clone().unwrap_or_default();
            bytes.resize(global.size as usize, 0);
            bytes
        });
        let variables: Vec<_> = variables.collect();
        let addresses: Vec<_> = variables.iter().map(|bytes| bytes.as_ptr() as u64).collect();
        let printed = RefCell::new(Vec::<u8>::new());
        let launch = Launch {
            args: args.as_ptr(),
            globals: addresses.as_ptr(),
            work_dim: 3,
            global_offset: offset,
            global_size: [0, 1, 2].map(|axis| groups[axis] * size[axis]),
            local_size: size,
            enqueued_local_size: size,
            num_groups: groups,
            host: print,
            host_data: (&raw const printed).cast(),
        };
        let mut local = lines(self.local_bytes);
        let mut scratch = lines(self.compiled.needs.scratch_bytes(size.iter().product()));
        let (local, scratch) = (local.as_mut_ptr().cast(), scratch.as_mut_ptr().cast());
        // SAFETY: the records and memory are as `Entry` asks, and each test's kernel stays within
        // the buffers that the test passes.
        unsafe {
            self.compiled.entry()(&launch, &Span { start: [0; 3], end: groups }, local, scratch)
        };
        String::from_utf8(printed.into_inner()).unwrap()
    }

    /// Runs one work-group.
    pub fn run(&self, args: &[u64], items: usize) -> String {
        self.launch(args, [1; 3], [items as u64, 1, 1], [0; 3])
    }
}

unsafe extern "C" fn print(
    launch: *const Launch,
    _: u64,
    format: u64,
    args: u64,
    size: u64,
) -> u64 {
    // SAFETY: the tests' kernels pass only string literals as formats and for `%s`.
    let string_at = |address: u64| unsafe { CStr::from_ptr(address as _) }.to_bytes().to_vec();
    // SAFETY: the kernel passes its packed arguments, and `launch` has set `host_data`.
    let (args, printed) = unsafe {
        let printed = &*(*launch).host_data.cast::<RefCell<Vec<u8>>>();
        (std::slice::from_raw_parts(args as *const u8, size as usize), printed)
    };
    let text = printf::format(&string_at(format), args, &string_at);
    text.map(|text| printed.borrow_mut().extend(text)).map_or(u64::MAX, |()| 0)
}

pub fn address<T>(buffer: &mut [T]) -> u64 {
    buffer.as_mut_ptr() as u64
}

/// The bits of each expression, for each case. A case holds the bits of `a`, `b` and so on, which
/// have type `ty`.
pub fn evaluate<const N: usize>(
    ty: Scalar,
    expressions: &[(Scalar, String)],
    cases: &[[u64; N]],
) -> Vec<Vec<u64>> {
    let (ty, count) = (ty.name(), expressions.len());
    let mut body = String::new();
    for (index, name) in ('a'..).take(N).enumerate() {
        body += &format!("{ty} {name} = *(global {ty} *)(in + {N} * i + {index});\n");
    }
    for (index, (result, expression)) in expressions.iter().enumerate() {
        body += &format!(
            "*(global {} *)(out + {count} * i + {index}) = {expression};\n",
            result.name()
        );
    }
    let head = "kernel void k(global ulong *in, global ulong *out) { size_t i = get_global_id(0);";
    let mut out = vec![0; count * cases.len()];
    let args = [cases.as_ptr() as u64, address(&mut out)];
    Kernel::new(&format!("{head}\n{body}}}")).launch(
        &args,
        [cases.len() as u64, 1, 1],
        [1; 3],
        [0; 3],
    );
    out.chunks(count).map(<[u64]>::to_vec).collect()
}

/// The lanes of a vector expression as doubles, after some statements.
pub fn lanes(statements: &str, expression: &str, count: usize) -> Vec<f64> {
    let store = match count {
        1 => format!("*out = {expression}"),
        _ => format!("vstore{count}(convert_double{count}({expression}), 0, out)"),
    };
    let mut out = vec![0.0; count];
    let kernel =
        Kernel::new(&format!("kernel void k(global double *out) {{ {statements} {store}; }}"));
    kernel.run(&[address(&mut out)], 1);
    out
}

/// Compares exactly, signs of zeros included. Any NaN is as good as another.
#[track_caller]
pub fn expect(expression: &str, expected: &[f64]) {
    let (statements, last) = expression.split_at(expression.rfind(';').map_or(0, |at| at + 1));
    let got = lanes(statements, last, expected.len());
    assert_eq!(format!("{got:?}"), format!("{expected:?}"), "{expression}");
}

/// A seeded stream of bits.
pub fn random(mut state: u64) -> impl FnMut() -> u64 {
    move || {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state ^ state >> 29).wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(32)
    }
}

pub fn limits(ty: Scalar) -> (i128, i128) {
    let count = 1 << ty.bits();
    if ty.is_signed() { (-count / 2, count / 2 - 1) } else { (0, count - 1) }
}

pub fn integer(ty: Scalar, bits: u64) -> i128 {
    if ty.is_signed() { ty.ir().signed(bits).into() } else { (bits & ty.ir().mask()).into() }
}

pub fn real(ty: Scalar, bits: u64) -> f64 {
    match ty {
        Scalar::Half => f16::from_bits(bits as u16).to_f64(),
        Scalar::Float => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    }
}

/// The bits of a number near this one.
pub fn real_bits(ty: Scalar, value: f64) -> u64 {
    match ty {
        Scalar::Half => f16::from_f64(value).to_bits().into(),
        Scalar::Float => (value as f32).to_bits().into(),
        _ => value.to_bits(),
    }
}
