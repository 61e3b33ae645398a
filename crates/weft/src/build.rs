//! `weft build`: compiles a file offline, and prints diagnostics, remarks and code.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use weftcl_clc::{Features, MacroOption, Options, Outcome, Stage};
use weftcl_ir::{ArgKind, FuncId, Module, Op, Query};
use weftcl_llvm::{Emit, Job};
use weftcl_opt::{Known, KnownArg, Level};
use weftcl_simd::{Isa, Remark, Request};
use weftcl_spirv::{Constants, Il};

use crate::{Result, print};

pub fn describe() -> Command {
    let option = |name: &'static str, value| Arg::new(name).long(name).value_name(value);
    let list = |name, short, value| Arg::new(name).short(short).value_name(value);
    Command::new("build").about("Compile a file, and print diagnostics and remarks").args([
        Arg::new("file")
            .value_name("FILE.cl|FILE.spv")
            .help("OpenCL C, or a SPIR-V module")
            .required(true)
            .value_parser(value_parser!(PathBuf)),
        option("emit", "FORM")
            .value_parser(["ir", "llvm", "asm", "ptx"])
            .help("Print each kernel's optimised IR, vectorised LLVM IR, assembly or PTX"),
        option("kernel", "NAME").help("Compile only this kernel"),
        option("local-size", "X[,Y[,Z]]")
            .value_parser(parse_local_size)
            .help("Assume this work-group size"),
        option("arg", "NAME=VALUE")
            .action(ArgAction::Append)
            .help("Assume this value of a scalar argument"),
        list("define", 'D', "NAME[=VALUE]").action(ArgAction::Append).help("Define a macro"),
        list("include", 'I', "DIR")
            .action(ArgAction::Append)
            .value_parser(value_parser!(PathBuf))
            .help("Search this directory for headers"),
        option("options", "TEXT").allow_hyphen_values(true).help("Options as for clBuildProgram"),
        // For work on the back ends.
        option("choice", "N").value_parser(value_parser!(usize)).hide(true),
    ])
}

fn parse_local_size(text: &str) -> Result<[u32; 3]> {
    let sizes: Option<Vec<u32>> = text.split(',').map(|size| size.trim().parse().ok()).collect();
    let sizes = sizes.filter(|sizes| sizes.len() <= 3).ok_or("give one to three numbers")?;
    let most = weftcl_abi::MAX_GROUP_SIZE;
    if !(1..=most as u128).contains(&sizes.iter().map(|&size| u128::from(size)).product()) {
        return Err(format!("a work-group has from 1 to {most} work-items"));
    }
    Ok([0, 1, 2].map(|dim| sizes.get(dim).copied().unwrap_or(1)))
}

fn report(text: &str) {
    let _ = std::io::stderr().write_all(text.as_bytes());
}

pub fn perform(matches: &ArgMatches) -> Result<ExitCode> {
    let path = matches.get_one::<PathBuf>("file").ok_or("no file was named")?;
    let source = std::fs::read(path).map_err(|e| format!("cannot read {}: {e}", path.display()))?;
    let options = options(matches, path)?;
    let for_gpu = matches.get_one::<String>("emit").is_some_and(|form| form == "ptx");
    let features = if for_gpu { Features::gpu() } else { Features::all() };
    let work = || match front_end(path, &source, &options, features) {
        Some(module) => back_end(matches, &module, &options).map(|()| ExitCode::SUCCESS),
        None => Ok(ExitCode::FAILURE),
    };
    std::thread::scope(|scope| {
        let roomy = std::thread::Builder::new().stack_size(weftcl_abi::STACK_BYTES);
        let thread = roomy.spawn_scoped(scope, work).map_err(|error| error.to_string())?;
        thread.join().unwrap_or_else(|_| Err("internal compiler error; please report it".into()))
    })
}

fn options(matches: &ArgMatches, path: &Path) -> Result<Options> {
    let text = matches.get_one::<String>("options").map_or("", String::as_str);
    let mut options = Options::parse(text, Stage::Build).map_err(|error| error.to_string())?;
    let definitions = matches.get_many::<String>("define").into_iter().flatten();
    options.macros.extend(definitions.cloned().map(MacroOption::Define));
    options.include_dirs.extend(path.parent().map(|parent| Path::new(".").join(parent)));
    options
        .include_dirs
        .extend(matches.get_many::<PathBuf>("include").into_iter().flatten().cloned());
    Ok(options)
}

fn front_end(path: &Path, source: &[u8], options: &Options, features: Features) -> Option<Module> {
    fn step<T>(outcome: Outcome<T>) -> Option<T> {
        report(&outcome.log);
        outcome.value
    }
    if weftcl_spirv::is_spirv(source) {
        let il =
            Il::parse(source).inspect_err(|error| report(&format!("error: {error}\n"))).ok()?;
        let request =
            weftcl_spirv::Request { constants: &Constants::new(), options, features: &features };
        return step(il.compile_executable(request));
    }
    let name = path.to_string_lossy().replace('\\', "\\\\").replace('"', "\\\"");
    let source = source.strip_prefix("\u{feff}".as_bytes()).unwrap_or(source);
    let source = [format!("#line 1 \"{name}\"\n").as_bytes(), source].concat();
    let text = step(weftcl_clc::preprocess(&source, &[], options, &features))?;
    step(weftcl_clc::compile_executable(&text, options, &features))
}

fn back_end(matches: &ArgMatches, program: &Module, options: &Options) -> Result<()> {
    let only = matches.get_one::<String>("kernel");
    let kernels = program.kernels().filter(|each| only.is_none_or(|name| *name == each.1.name));
    let kernels: Vec<_> = kernels.collect();
    if let (Some(name), []) = (only, &kernels[..]) {
        return Err(format!("there is no kernel named '{name}'"));
    }
    let assumed = matches.get_many::<String>("arg").into_iter().flatten();
    let assumed = assumed.map(|text| {
        let (name, value) = text.split_once('=').ok_or("--arg takes NAME=VALUE")?;
        let mut args = kernels.iter().flat_map(|(_, _, info)| &info.args);
        let exists = args.any(|arg| arg.name == name && arg.kind == ArgKind::Scalar);
        exists.then_some((name, value)).ok_or(format!("there is no scalar argument named '{name}'"))
    });
    let assumed = assumed.collect::<Result<Vec<_>>>()?;
    let emit = matches.get_one::<String>("emit").map(String::as_str);
    let llvm = crate::llvm()?;
    for (id, func, _) in kernels {
        let (mut module, kernel) = weftcl_opt::extract(program, id);
        let request = request(matches, &assumed, &module, kernel)?;
        if emit == Some("ir") {
            if !options.opt_disable {
                weftcl_opt::optimize(&mut module, kernel, Level::Full, &request.known);
            }
            print(&module)?;
            continue;
        }
        let name = &func.name;
        if emit == Some("ptx") {
            let code =
                ptx(program, id, &request).map_err(|error| format!("kernel '{name}': {error}"))?;
            report(&format!("kernel '{name}': {}\n", code.describe()));
            print(&code.text)?;
            continue;
        }
        let tuned = match weftcl_simd::compile(&module, kernel, &request) {
            Ok(tuned) => tuned,
            Err(error) if emit.is_some() => return Err(format!("kernel '{name}': {error}")),
            Err(error) => {
                report(&format!("kernel '{name}': runs one work-item at a time: {error}\n"));
                continue;
            }
        };
        tuned.remarks.iter().for_each(|remark| report(&show(remark, &module)));
        let ([x, y, z], width) = (tuned.tile, tuned.width);
        report(&format!("kernel '{name}': width {width}, {x}x{y}x{z} work-items at a time\n"));
        if emit == Some("asm") {
            let job = Job { ir: &tuned.llvm, passes: tuned.passes, emit: Emit::Assembly };
            print(String::from_utf8_lossy(&llvm.compile(&job).map_err(|e| e.to_string())?))?;
        } else if emit.is_some() {
            print(&tuned.llvm)?;
        }
    }
    Ok(())
}

/// The GPU's code for the launch that the CPU's request describes.
fn ptx(program: &Module, id: FuncId, like: &Request) -> Result<weftcl_ptx::Code> {
    let most = weftcl_ptx::MAX_GROUP_SIZE;
    if like
        .known
        .local_size
        .is_some_and(|size| size.iter().fold(1, |all, &n| n.saturating_mul(all)) > most)
    {
        return Err(format!("a work-group on the GPU has at most {most} work-items"));
    }
    let (kernel, target) = (weftcl_ptx::Kernel::new(program, id), weftcl_ptx::Target::H100);
    let facts = kernel.usual(&like.known, like.extent_log2);
    let code = kernel.compile(&weftcl_ptx::Request { target, facts, choice: like.choice });
    code.map_err(|error| error.to_string())
}

/// What the device would ask for on a usual launch.
fn request(
    matches: &ArgMatches,
    assumed: &[(&str, &str)],
    module: &Module,
    kernel: FuncId,
) -> Result<Request> {
    let func = &module.functions[kernel];
    let info = func.kernel.clone().unwrap_or_default();
    let args = info.args.iter().zip(&func.params).map(|(arg, &ty)| {
        let given = assumed.iter().find(|each| each.0 == arg.name && arg.kind == ArgKind::Scalar);
        let Some((name, text)) = given else { return Ok(KnownArg::Unknown) };
        let bits = match ty {
            weftcl_ir::Type::F32 => text.parse::<f32>().ok().map(|value| value.to_bits().into()),
            weftcl_ir::Type::F64 => text.parse::<f64>().ok().map(f64::to_bits),
            _ => text.parse::<i128>().ok().map(|value| value as u64 & ty.mask()),
        };
        bits.map(KnownArg::Value).ok_or(format!("'{text}' is not a value for argument '{name}'"))
    });
    let known = Known {
        args: args.collect::<Result<_>>()?,
        local_size: info.required_size.or(matches.get_one("local-size").copied()),
        zero_offset: true,
        disjoint: true,
        ..Known::default()
    };
    let choice = matches.get_one("choice").copied().unwrap_or(0);
    let extent_log2 = usual_extent(module);
    Ok(Request { known, small_objects: true, extent_log2, choice, ..Request::general(Isa::host()) })
}

/// About a million work-items, in as many dimensions as the kernel asks about.
fn usual_extent(module: &Module) -> [u8; 3] {
    let ops = module.functions.values().flat_map(|func| {
        func.blocks.values().flat_map(|block| &block.insts).map(|&inst| func.op(inst))
    });
    let dimensions = ops.filter_map(|op| match op {
        Op::Query(Query::GlobalId | Query::LocalId | Query::GroupId, dim) => Some(dim),
        _ => None,
    });
    [[20, 0, 0], [10, 10, 0], [7, 7, 7]][usize::from(dimensions.max().unwrap_or(0)).min(2)]
}

/// A remark, over its line of source.
fn show(Remark { loc, message }: &Remark, module: &Module) -> String {
    let Some(file) = module.files.get(usize::from(loc.file)).filter(|_| loc.line > 0) else {
        return format!("remark: {message}\n");
    };
    let mut text = format!("{file}:{}:{}: remark: {message}\n", loc.line, loc.column);
    let source = std::fs::read(file).unwrap_or_default();
    if let Some(line) = String::from_utf8_lossy(&source).lines().nth(loc.line as usize - 1) {
        let before = line.char_indices().take_while(|&(at, _)| at + 1 < loc.column.into());
        let indent: String =
            before.map(|(_, each)| if each == '\t' { each } else { ' ' }).collect();
        text += &format!("{:5} | {line}\n{:5} | {indent}^\n", loc.line, "");
    }
    text
}
