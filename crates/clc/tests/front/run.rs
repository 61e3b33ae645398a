//! Runs the kernels in `run/`, unoptimised, and again after a round trip through preprocessed text.
//!
//! Each kernel states facts with `CHECK`.

use weftcl_abi::{Launch, LocalLayout, Span};
use weftcl_clc::{Features, Options, Preprocessed, Stage};
use weftcl_ir::{FuncId, Module, RelocTarget};

pub const PRELUDE: &str = include_str!("run/prelude.cl");

#[repr(align(128))]
#[derive(Clone, Copy)]
struct Line([u8; 128]);

fn memory(bytes: u64) -> Vec<Line> {
    vec![Line([0; 128]); bytes as usize / 128 + 1]
}

extern "C" fn no_host(_: *const Launch, _: u64, _: u64, _: u64, _: u64) -> u64 {
    0
}

/// Runs one work-item, and gives the number of checks and the lines of those that failed.
fn execute(module: &Module, kernel: FuncId) -> (i32, Vec<i32>) {
    let mut variables: Vec<_> = module.globals.values().map(|each| memory(each.size)).collect();
    let addresses: Vec<u64> = variables.iter_mut().map(|each| each.as_mut_ptr() as u64).collect();
    for (global, lines) in module.globals.values().zip(&mut variables) {
        let mut bytes = global.init.clone().expect("the program is complete");
        for reloc in &global.relocs {
            let RelocTarget::Global(target) = reloc.target else { unreachable!() };
            let address = addresses[target.0 as usize].wrapping_add_signed(reloc.addend);
            bytes[reloc.offset as usize..][..8].copy_from_slice(&address.to_le_bytes());
        }
        lines.iter_mut().flat_map(|line| &mut line.0).zip(bytes).for_each(|(to, byte)| *to = byte);
    }
    let compiled =
        weftcl_simple::compile(module, kernel).expect("the simple form takes any module");
    let mut report = [0i32; 1024];
    let args = [report.as_mut_ptr() as u64, 0];
    let launch = Launch {
        args: args.as_ptr(),
        globals: addresses.as_ptr(),
        work_dim: 1,
        global_offset: [0; 3],
        global_size: [1; 3],
        local_size: [1; 3],
        enqueued_local_size: [1; 3],
        num_groups: [1; 3],
        host: no_host,
        host_data: std::ptr::null(),
    };
    let sizes = [LocalLayout::new(module, kernel).size, compiled.needs.scratch_bytes(1)];
    let mut areas = sizes.map(|size| memory(size + 256));
    let [local, scratch] = areas.each_mut().map(|area| area[1..].as_mut_ptr().cast());
    // SAFETY: the kernel has these two arguments, and all memory has the size that it asks for.
    unsafe { compiled.entry()(&launch, &Span { start: [0; 3], end: [1; 3] }, local, scratch) };
    (report[0], report[2..][..report[1] as usize].to_vec())
}

fn run(text: &str, options: &str) {
    let options = Options::parse(options, Stage::Build).unwrap();
    let (source, features) = (format!("{PRELUDE}{text}"), Features::all());
    let outcome = weftcl_clc::preprocess(source.as_bytes(), &[], &options, &features);
    let direct = outcome.value.unwrap_or_else(|| panic!("{}", outcome.log));
    for source in [Preprocessed::from_bytes(&direct.to_bytes()), direct] {
        let outcome = weftcl_clc::compile_executable(&source, &options, &features);
        assert!(outcome.log.is_empty(), "{}", outcome.log);
        let module = outcome.value.unwrap();
        weftcl_ir::verify(&module).unwrap_or_else(|error| panic!("{error}"));
        let tests = module.kernels().filter(|(.., info)| info.args[0].name == "report");
        let mut failed = Vec::new();
        for (id, func, _) in tests {
            let (checks, lines) = execute(&module, id);
            assert!(checks > 0, "{} checks nothing", func.name);
            failed.extend(lines);
        }
        assert_eq!(failed, [], "the checks on these lines failed");
    }
}

macro_rules! files {
    ($($name:ident $options:literal,)*) => {
        /// Each file's text and build options.
        pub const FILES: &[(&str, &str)] =
            &[$((include_str!(concat!("run/", stringify!($name), ".cl")), $options)),*];
        $(
            #[test]
            fn $name() {
                run(include_str!(concat!("run/", stringify!($name), ".cl")), $options);
            }
        )*
    };
}

files! {
    aggregates "",
    blocks "-cl-std=CL2.0",
    control "",
    functions "",
    initializers "-w",
    intrinsics "",
    layout "",
    scalars "",
    vectors "-w",
    version_2 "-cl-std=CL2.0",
}
