//! Takes a program that a front end has accepted through everything but running it.

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::LazyLock;

use weftcl_clc::Features;
use weftcl_fuzz::rng::Rng;
use weftcl_ir::{ArgKind, FuncId, Module};
use weftcl_llvm::{Choice, Emit, Helper, Job};
use weftcl_opt::{Known, KnownArg, Level};
use weftcl_ptx_reader::Model;
use weftcl_simd::{Isa, Request};

use super::Trial;
use crate::mutate::extreme;
use crate::worker::stage;

static LLVM: LazyLock<Helper> = LazyLock::new(|| {
    let program = std::env::current_exe().expect("this program has a path");
    Helper::new(program, Choice::parse(&weftcl_settings::get().llvm))
});

/// `features` are those that the program was built with, and so say which device it is for.
pub fn check(program: &Module, features: &Features, trial: &mut Trial) {
    stage("the verifier");
    weftcl_ir::verify(program).unwrap_or_else(|error| panic!("invalid IR: {error}"));
    for (id, ..) in program.kernels() {
        let (module, kernel) = weftcl_opt::extract(program, id);
        let (hash, for_gpu) = (hash(&module), *features == Features::gpu());
        let key = hash ^ u64::from(for_gpu) ^ u64::from(trial.thorough && !for_gpu) << 1;
        if trial.known.contains(&key) {
            continue;
        }
        let request = request(&module, kernel, &mut Rng::new(hash, 0));
        if for_gpu {
            gpu(program, id, &request);
        } else {
            tuned(&module, kernel, request, trial.thorough);
            simple(module, kernel);
        }
        trial.known.insert(key);
    }
}

/// Leaves out positions, so that a change elsewhere in the file does not count.
fn hash(module: &Module) -> u64 {
    let mut hasher = rustc_hash::FxBuildHasher.build_hasher();
    for func in module.functions.values() {
        format!("{:?}", func.kernel).hash(&mut hasher);
        func.values.values().for_each(|it| (it.op, it.ty, &it.args).hash(&mut hasher));
        func.slots.values().for_each(|it| (it.size, it.align).hash(&mut hasher));
        for block in func.blocks.values() {
            (&block.insts, block.unroll).hash(&mut hasher);
            block.term.edges().iter().for_each(|edge| edge.to.hash(&mut hasher));
        }
    }
    module.globals.values().for_each(|it| (it.space, it.size, it.align).hash(&mut hasher));
    hasher.finish()
}

/// Facts that some launch could have.
fn request(module: &Module, kernel: FuncId, rng: &mut Rng) -> Request {
    let func = &module.functions[kernel];
    let info = func.kernel.as_ref().expect("it is a kernel");
    let args = info.args.iter().zip(&func.params).map(|(arg, ty)| match arg.kind {
        ArgKind::Scalar if rng.percent(40) => KnownArg::Value(extreme(rng) & ty.mask()),
        _ => KnownArg::Unknown,
    });
    let args = args.collect();
    let sizes = [None, Some([64, 1, 1]), Some([16, 16, 1]), Some([7, 3, 2]), Some([1; 3])];
    let can_launch = |size: &[u32; 3]| {
        size.iter().all(|&side| side <= 64) && size.iter().product::<u32>() <= 1024
    };
    let local_size = info.required_size.or(rng.pick(&sizes)).filter(can_launch);
    let (zero_offset, disjoint) = (rng.percent(70), rng.percent(70));
    let known = Known { args, local_size, zero_offset, disjoint, ..Known::default() };
    let (small_objects, choice) = (rng.percent(70), rng.pick(&[0, 0, 1, 2, 3]));
    Request { known, small_objects, choice, ..Request::general(Isa::host()) }
}

fn simple(mut module: Module, kernel: FuncId) {
    stage("the quick passes");
    weftcl_opt::optimize(&mut module, kernel, Level::Quick, &Known::default());
    stage("the simple form");
    weftcl_simple::compile(&module, kernel).unwrap_or_else(|error| panic!("{error}"));
}

fn tuned(module: &Module, kernel: FuncId, request: Request, thorough: bool) {
    stage("the vectoriser");
    weftcl_simd::interest(module, kernel);
    let compile =
        |choice| weftcl_simd::compile(module, kernel, &Request { choice, ..request.clone() });
    let Ok(mut tuned) = compile(0) else { return };
    if (1..tuned.choices).contains(&request.choice) {
        tuned = compile(request.choice).unwrap_or(tuned);
    }
    // LLVM has limits of its own, and over a large module would only be seen to be slow.
    if thorough && tuned.llvm.len() < 100_000 {
        stage("LLVM");
        let object =
            LLVM.compile(&Job { ir: &tuned.llvm, passes: tuned.passes, emit: Emit::Object });
        let object = object.unwrap_or_else(|error| panic!("{error}"));
        weftcl_loader::Object::load(&object).unwrap_or_else(|error| panic!("{error}"));
    }
}

fn gpu(program: &Module, id: FuncId, like: &Request) {
    stage("the GPU's code");
    let (kernel, target) = (weftcl_ptx::Kernel::new(program, id), weftcl_ptx::Target::H100);
    let is_general = like.choice == 1;
    let facts =
        if is_general { kernel.general() } else { kernel.usual(&like.known, like.extent_log2) };
    if let Ok(code) = kernel.compile(&weftcl_ptx::Request { target, facts, choice: 0 }) {
        stage("reading the GPU's code");
        let read = weftcl_ptx_reader::read(&code.text, Model::Strict);
        read.unwrap_or_else(|error| panic!("invalid PTX: {error}"));
    }
}
