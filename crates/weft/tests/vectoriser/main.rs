//! File tests of the vectoriser. Each file in `kernels/` shows one behaviour of its kernel `k`.
//!
//! - `// run: global=X,Y local=X,Y words=N args=A,B` gives a launch. Each buffer holds `N` seeded
//!   words below 256, and `args` are the scalars. Every choice of the tuned form, specialised and
//!   general, must leave the same bytes as the unoptimised simple form.
//! - `// check: TEXT` and `// check-not: TEXT` look at the favourite's LLVM text for AVX2, and
//!   `// check-choice: TEXT` at that of any choice.
//! - `// options: TEXT` gives the build's options.
//! - `// remark: TEXT` expects such a remark on its own line.

mod gaps;

use std::path::Path;

use weftcl_cpu::direct::{Arg, Bytes, Form, NdRange, Runnable, exact_request};
use weftcl_ir::{ArgKind, FuncId, Module};
use weftcl_llvm::{Choice, Helper};
use weftcl_simd::{Isa, Request};

const KERNELS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/vectoriser/kernels");

/// Buffers start on a cache line, as the device's do.
#[derive(Clone, Copy, PartialEq)]
#[repr(align(64))]
struct Line([u32; 16]);

struct Case {
    source: String,
    module: Module,
    kernel: FuncId,
}

impl Case {
    fn read(path: &Path) -> Self {
        let source = std::fs::read_to_string(path).unwrap();
        if path.extension().is_some_and(|it| it == "cl") {
            return Self::from_source(source);
        }
        let built = weftcl_clc::finish(weftcl_ir::text::parse(&source).unwrap());
        Self::new(source, built.value.unwrap_or_else(|| panic!("{}", built.log)))
    }

    fn from_source(source: String) -> Self {
        let options = source.lines().find_map(|line| line.strip_prefix("// options: "));
        let built = weftcl_clc::build(&source, options.unwrap_or(""));
        Self::new(source, built.value.unwrap_or_else(|| panic!("{}", built.log)))
    }

    fn new(source: String, module: Module) -> Self {
        Self { kernel: module.function_named("k").unwrap(), module, source }
    }

    /// The line and the text of each directive of one kind.
    fn directives(&self, name: &str) -> Vec<(u32, &str)> {
        let marker = format!("// {name}: ");
        let lines = (1..).zip(self.source.lines());
        lines.filter_map(|(number, line)| Some((number, line.split_once(&marker)?.1))).collect()
    }

    fn setting(&self, name: &str) -> Vec<usize> {
        let mut words = self.directives("run")[0].1.split(' ');
        let list = words.find_map(|word| word.strip_prefix(name)?.strip_prefix('='));
        list.map_or(Vec::new(), |list| list.split(',').map(|n| n.parse().unwrap()).collect())
    }

    fn range(&self) -> NdRange {
        let sizes = |name| std::array::from_fn(|dim| *self.setting(name).get(dim).unwrap_or(&1));
        let dimensions = self.setting("global").len() as u32;
        NdRange {
            dimensions,
            offset: [0; 3],
            global_size: sizes("global"),
            local_size: sizes("local"),
        }
    }

    /// Calls `body` with fresh arguments, and gives the buffers as it left them.
    fn with_args<T>(&self, body: impl FnOnce(&[Arg]) -> T) -> (T, Vec<Vec<Line>>) {
        let (mut seed, mut scalars) = (1u32, self.setting("args").into_iter());
        let mut word = |_| {
            seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            seed >> 24
        };
        let (mut buffers, lines) = (Vec::new(), self.setting("words")[0].div_ceil(16));
        let info = self.module.functions[self.kernel].kernel.as_ref().unwrap();
        let args = info.args.iter().map(|arg| match arg.kind {
            ArgKind::Scalar => Arg::Word(scalars.next().unwrap() as u64),
            _ => {
                let mut buffer: Vec<_> =
                    (0..lines).map(|_| Line(std::array::from_fn(&mut word))).collect();
                let bytes = Bytes { address: buffer.as_mut_ptr() as usize, size: 64 * lines };
                buffers.push(buffer);
                Arg::Buffer(bytes)
            }
        });
        (body(&args.collect::<Vec<_>>()), buffers)
    }

    fn run(&self, form: Form<'_>) -> (usize, Vec<Vec<Line>>) {
        let runnable = Runnable::compile(&self.module, self.kernel, form).unwrap();
        // SAFETY: the arguments follow the kernel's, and each file keeps within its buffers.
        let (_, buffers) =
            self.with_args(|args| unsafe { runnable.run(&self.range(), args) }.unwrap());
        (runnable.choices(), buffers)
    }

    fn exact_request(&self) -> Request {
        // SAFETY: the arguments follow the kernel's.
        self.with_args(|args| unsafe {
            exact_request(&self.module, self.kernel, &self.range(), args)
        })
        .0
    }

    fn check_text(&self) {
        let request = |choice| Request { isa: Isa::Avx2, choice, ..self.exact_request() };
        let compile =
            |choice| weftcl_simd::compile(&self.module, self.kernel, &request(choice)).unwrap();
        let best = compile(0);
        assert!(best.width > 1, "not vectorised");
        for (line, text) in self.directives("check") {
            assert!(best.llvm.contains(text), "line {line}: no `{text}`");
        }
        for (line, text) in self.directives("check-not") {
            assert!(!best.llvm.contains(text), "line {line}: `{text}` is there");
        }
        for (line, text) in self.directives("check-choice") {
            assert!(
                (0..best.choices).any(|i| compile(i).llvm.contains(text)),
                "line {line}: no `{text}`"
            );
        }
        let remarks = self.directives("remark");
        for &(line, text) in &remarks {
            let found = best.remarks.iter().any(|r| r.loc.line == line && r.message.contains(text));
            assert!(found, "line {line}: no remark `{text}` in {:?}", best.remarks);
        }
    }

    fn check_results(&self, llvm: &Helper) {
        let (_, expected) = self.run(Form::Unoptimized);
        assert!(expected != self.with_args(|_| ()).1, "the kernel does nothing");
        let (exact, mut choice, mut choices) = (self.exact_request(), 0, 1);
        while choice < choices {
            let found;
            (choices, found) = self.run(Form::Tuned(&Request { choice, ..exact.clone() }, llvm));
            assert!(found == expected, "choice {choice} gives other results");
            choice += 1;
        }
        let general = Request::general(Isa::host());
        assert!(
            self.run(Form::Tuned(&general, llvm)).1 == expected,
            "general code gives other results"
        );
    }
}

fn helper() -> Helper {
    let llvm = Choice::parse(&std::env::var_os("WEFT_LLVM").unwrap_or_default());
    Helper::new(env!("CARGO_BIN_EXE_weft").into(), llvm)
}

fn check(file: &str) -> Case {
    let case = Case::read(&Path::new(KERNELS).join(file));
    case.check_text();
    case.check_results(&helper());
    case
}

#[test]
fn every_file_is_named_by_a_test() {
    let words = include_str!("main.rs").split(|c: char| !c.is_alphanumeric() && c != '_');
    for entry in Path::new(KERNELS).read_dir().unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap();
        assert!(words.clone().any(|word| name == word), "add {name:?} to `files!`");
    }
}

/// Every argument is small, and says nothing of the object that a loaded address is in.
#[test]
fn a_loaded_address_reaches_beyond_two_gibibytes() {
    check_far_store(
        "kernel void k(global const ulong *table) {
            ((global uint *)table[0])[table[1] + get_global_id(0)] = 7;
        }",
    );
}

#[test]
fn an_address_copied_in_pieces_reaches_beyond_two_gibibytes() {
    check_far_store(
        "kernel void k(global const ulong *table) {
            local ulong copy[2];
            size_t id = get_local_id(0);
            if (id < 16)
                ((local uchar *)copy)[id] = ((global const uchar *)table)[id];
            barrier(CLK_LOCAL_MEM_FENCE);
            ((global uint *)copy[0])[copy[1] + get_global_id(0)] = 7;
        }",
    );
}

/// The kernel gets an address and an index of more than 2 GiB, and stores sevens from there on.
fn check_far_store(source: &str) {
    const FAR: usize = 5 << 27;
    let module = weftcl_clc::build(source, "").value.unwrap();
    let kernel = module.function_named("k").unwrap();
    let mut huge = vec![0_u32; FAR + 64];
    let table = [huge.as_mut_ptr() as usize, FAR];
    let args = [Arg::Buffer(Bytes { address: table.as_ptr() as usize, size: 16 })];
    let range =
        NdRange { dimensions: 1, offset: [0; 3], global_size: [64, 1, 1], local_size: [64, 1, 1] };
    let llvm = helper();
    // SAFETY: the argument is the kernel's, and all that it leads to is alive.
    unsafe {
        let request = exact_request(&module, kernel, &range, &args);
        let runnable = Runnable::compile(&module, kernel, Form::Tuned(&request, &llvm)).unwrap();
        runnable.run(&range, &args).unwrap();
    }
    assert_eq!(huge[FAR..], [7; 64]);
}

/// The buffers are disjoint, but an address that is given as a number may be in any of them.
#[test]
fn an_addition_is_seen_through_a_number() {
    let source = "kernel void k(global uint *bins, ulong address, global uint *out) {
        size_t i = get_global_id(0);
        atomic_inc(&bins[i]);
        out[i] = ((global uint *)address)[i];
    }";
    let module = weftcl_clc::build(source, "").value.unwrap();
    let kernel = module.function_named("k").unwrap();
    let range =
        NdRange { dimensions: 1, offset: [0; 3], global_size: [64, 1, 1], local_size: [64, 1, 1] };
    let (llvm, mut choice, mut choices) = (helper(), 0, 1);
    while choice < choices {
        let (mut bins, mut out) = ([0_u32; 64], [0_u32; 64]);
        let [first, second] =
            [&mut bins, &mut out].map(|it| Bytes { address: it.as_mut_ptr() as usize, size: 256 });
        let args = [Arg::Buffer(first), Arg::Word(first.address as u64), Arg::Buffer(second)];
        // SAFETY: the arguments are the kernel's, and all that they lead to is alive.
        unsafe {
            let mut request = exact_request(&module, kernel, &range, &args);
            (request.choice, request.known.args) = (choice, Vec::new());
            let runnable =
                Runnable::compile(&module, kernel, Form::Tuned(&request, &llvm)).unwrap();
            runnable.run(&range, &args).unwrap();
            choices = runnable.choices();
        }
        assert_eq!(out, [1; 64], "choice {choice}");
        choice += 1;
    }
}

/// Work-items that give way keep their places in scratch memory.
#[test]
fn progress_needs_no_pause() {
    let case = check("progress_needs_no_pause.cl");
    let tuned = weftcl_simd::compile(&case.module, case.kernel, &case.exact_request()).unwrap();
    assert_eq!(tuned.needs.scratch_bytes(64), 0);
}

/// The device cuts a launch into spans by the tile, and runs them in order.
#[test]
fn groups_wait_in_order() {
    let case = check("groups_wait_in_order.cl");
    let tuned = weftcl_simd::compile(&case.module, case.kernel, &case.exact_request()).unwrap();
    assert_eq!(tuned.tile[1..], [1, 1]);
}

/// The test's `% 8` and the body's `* 77` are in one block.
#[test]
fn turns_are_one_block() {
    let case = check("turns_are_one_block.cl");
    let tuned = weftcl_simd::compile(&case.module, case.kernel, &case.exact_request()).unwrap();
    let has_both = |block: &str| block.contains("<i32 7,") && block.contains("<i32 77,");
    assert!(tuned.llvm.split(":\n").any(has_both));
}

/// OpenCL C cannot say this, but SPIR-V can.
#[test]
fn indirect_calls() {
    let case = check("indirect_calls.ir");
    let called = |x: u32| if x & 8 == 0 { 3 * x } else { x * x };
    let expected =
        case.with_args(|_| ()).1[0].iter().map(|line| Line(line.0.map(called))).collect();
    assert!(case.run(Form::Simple).1 == [expected] as [Vec<Line>; 1]);
}

macro_rules! files {
    ($($name:ident)*) => {$(
        #[test]
        fn $name() {
            check(concat!(stringify!($name), ".cl"));
        }
    )*};
}

files! {
    barrier_keeps_strides bytes_fill_registers calls_are_masked clamps_are_guessed guard_has_no_masks
    lane_patterns lock_gives_way private_arrays_interleave records_are_transposed remarks_name_causes
    rows_are_unrolled rows_share_loads solo_groups sums_are_deferred large_outputs_stream
    grid_stride_fetches_ahead wrapping_indices own_stores_blend long_indices_keep_strides
    sub_group_patterns sub_group_permutes sub_group_ids_are_scalar sub_group_turns
    sub_group_exits sub_group_sums_of_bytes recursion_is_masked lanes_share_an_atomic
    opposite_strides waits_while_walking waits_for_all_flags semaphore_gives_way lock_bit_gives_way
    cleared_bit_gives_way test_and_set_gives_way try_lock_gives_way volatile_reads_are_repeated
    high_indices_stay_unsigned success_alone_ends_no_wait gaps_are_filled
}
