//! OpenCL C, and the options that it is built with.

use weftcl_clc::{self as clc, Features, Options, Preprocessed, Stage};
use weftcl_fuzz::generate::generate;
use weftcl_ir::Module;

use super::{Result, Trial, back_ends, made};
use crate::tree::Tree;
use crate::worker::stage;

/// An input may start with this and its options, on a line of their own.
const OPTIONS: &str = "// options: ";
const GENERATED: u64 = 24;

pub fn seeds(tree: &Tree) -> Vec<Vec<u8>> {
    let prelude = tree.texts("run/prelude", "cl").next().unwrap_or_default();
    let files = tree.texts("", "cl").map(|text| match text.contains("TEST(") {
        true => prelude.to_owned() + text,
        false => text.to_owned(),
    });
    let faulty = tree.texts("diagnostics", "txt").flat_map(|text| text.split("===").skip(1));
    let faulty =
        faulty.filter_map(|case| Some(case.split_once('\n')?.1.split_once("\n---")?.0.into()));
    let embedded =
        tree.literals("").into_iter().filter(|it| it.contains("kernel void") && it.contains('}'));
    let embedded = embedded
        .map(|it| if it.contains("{{") { it.replace("{{", "{").replace("}}", "}") } else { it });
    let generated = (0..GENERATED).map(|seed| generate(seed).0.program.to_string());
    let versions =
        ["CL2.0", "CL3.0", "CL3.1", "CL3.0 -cl-fast-relaxed-math", "CL1.2"].iter().cycle();
    let sources = files.chain(faulty).chain(embedded).chain(generated).zip(versions);
    let with_options = |(text, version): (String, _)| {
        let is_modern =
            ["^{", "^(", "pipe", "generic", "atomic_int"].iter().any(|it| text.contains(it));
        format!("{OPTIONS}-cl-std={}\n{text}", if is_modern { &"CL3.0" } else { version }).into()
    };
    sources.map(with_options).collect()
}

pub fn options_of(input: &[u8]) -> &[u8] {
    let line = input.strip_prefix(OPTIONS.as_bytes()).unwrap_or_default();
    line.split(|&byte| byte == b'\n').next().unwrap_or_default()
}

fn parse(options: &[u8], stage: Stage) -> Result<Options> {
    Options::parse(&String::from_utf8_lossy(options), stage).map_err(|error| error.to_string())
}

pub fn preprocess(
    input: &[u8],
    options: &[u8],
    features: &Features,
) -> Result<(Options, Preprocessed)> {
    let options = parse(options, Stage::Build)?;
    let text = made(clc::preprocess(input, &[], &options, features))?;
    Ok((options, text))
}

pub fn build(input: &[u8], options: &[u8], features: &Features) -> Result<Module> {
    let (options, text) = preprocess(input, options, features)?;
    made(clc::compile_executable(&text, &options, features))
}

pub fn check(input: &[u8], trial: &mut Trial) -> Result {
    check_with(input, options_of(input), trial)
}

fn check_with(input: &[u8], given: &[u8], trial: &mut Trial) -> Result {
    let (cpu, gpu) = (&Features::all(), &Features::gpu());
    stage("the preprocessor");
    let (options, text) = preprocess(input, given, cpu)?;
    stage("the front end");
    back_ends::check(&made(clc::compile_executable(&text, &options, cpu))?, cpu, trial);
    stage("the front end");
    let stored = Preprocessed::from_bytes(&text.to_bytes());
    let again = made(clc::compile_executable(&stored, &options, cpu));
    again.unwrap_or_else(|why| panic!("its binary does not build: {why}"));
    // An object also has the functions that no kernel reaches.
    if let Ok(object) = made(clc::compile(&text, &options, cpu)) {
        weftcl_ir::verify(&object).unwrap_or_else(|error| panic!("invalid IR: {error}"));
    }
    build(input, given, gpu).iter().for_each(|module| back_ends::check(module, gpu, trial));
    Ok(())
}

pub fn option_seeds(tree: &Tree) -> Vec<Vec<u8>> {
    let is_options = |it: &String| {
        ["-cl-", "-D", "-I", "-W", "-create"].iter().any(|start| it.starts_with(start))
    };
    let own = ["-D T=float -DN=4 -D \"F(a,b)=a * b\"", "-DF=max -U N -I \"a b\" -cl-std=CL3.0"];
    tree.literals("")
        .into_iter()
        .filter(is_options)
        .chain(own.map(String::from))
        .map(Vec::from)
        .collect()
}

pub fn check_options(input: &[u8], trial: &mut Trial) -> Result {
    const PROGRAM: &[u8] = b"
        #ifndef T
        #define T float
        #endif
        #if !defined F || N > 4
        #define F(a, b) (a / b + 0.5)
        #endif
        kernel void k(global T *p) { p[0] = F(p[1], p[__OPENCL_C_VERSION__]); }";
    stage("the options");
    match parse(input, Stage::Link) {
        Ok(options) if options.create_library => Ok(()),
        _ => check_with(PROGRAM, input, trial),
    }
}
