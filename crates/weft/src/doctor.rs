//! `weft doctor`: says what works, what is missing and how to get it.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{ArgMatches, Command};
use weftcl_cpu::Cpu;
use weftcl_cpu::direct::{Arg, Bytes, Form, NdRange, Runnable};
use weftcl_ir::{FuncId, Module};
use weftcl_nvidia::Gpu;
use weftcl_runtime::device::{Accelerator, Device, DeviceError, LoadOptions, Placement};
use weftcl_settings::Tier;
use weftcl_simd::{Isa, Request};

use crate::{Result, driver, install, print};

pub fn describe() -> Command {
    Command::new("doctor").about("Say what works, what is missing and how to get it")
}

/// Says what it found, either way.
type Check = fn() -> Result<String>;

/// What is checked, and what it means if the check fails.
const CHECKS: &[(&str, Check, &str)] = &[
    ("processor", processor, FATAL),
    ("driver", library, FATAL),
    ("simple form", || run_kernel(Form::Simple), FATAL),
    ("tuned form", tuned_form, "slow"),
    ("GPU", gpus, "note"),
    ("cache", cache, "slow"),
    ("huge pages", huge_pages, "note"),
    ("settings", settings, "note"),
    ("loader", loader, "note"),
    ("registration", registration, "note"),
];
const FATAL: &str = "FAIL";

pub fn perform(_: &ArgMatches) -> Result<ExitCode> {
    print(format_args!("Weft {}\n", env!("CARGO_PKG_VERSION")))?;
    let mut status = ExitCode::SUCCESS;
    for &(subject, check, on_failure) in CHECKS {
        let (mark, finding) = check().map_or_else(|why| (on_failure, why), |found| ("ok", found));
        let finding = finding.trim_end().replace('\n', &format!("\n{:20}", ""));
        print(format_args!("{mark:4}  {subject:12}  {finding}\n"))?;
        if mark == FATAL {
            status = ExitCode::FAILURE;
        }
    }
    Ok(status)
}

fn processor() -> Result<String> {
    let cpu = Cpu::new();
    let (info, bits) = (cpu.info(), cpu.info().vector_bytes * 8);
    Ok(format!("{}, threads: {}, vectors of {bits} bits", info.name, info.compute_units))
}

fn library() -> Result<String> {
    let path = driver::unpack()?.library;
    // SAFETY: this is our own library, which does nothing until it is called.
    unsafe { libloading::Library::new(&path) }.map_err(|error| error.to_string())?;
    Ok(path.display().to_string())
}

fn tuned_form() -> Result<String> {
    let helper = crate::llvm()?;
    let slowly = "Kernels still run, on the simple form, which is several times slower.";
    let llvm = helper.info().map_err(|error| format!("{error}\n{slowly}"))?;
    let ran = run_kernel(Form::Tuned(&Request::general(Isa::host()), &helper))?;
    Ok(format!("{ran}\nLLVM {} for {}, from {}", llvm.version, llvm.cpu, llvm.library.display()))
}

/// The test kernel takes one buffer, with a word for each work-item.
const ITEMS: usize = 4096;
const RANGE: NdRange =
    NdRange { dimensions: 1, offset: [0; 3], global_size: [ITEMS, 1, 1], local_size: [64, 1, 1] };

fn test_kernel() -> Result<(Module, FuncId)> {
    const SOURCE: &str =
        "kernel void square(global uint *v) { uint i = get_global_id(0); v[i] = i * i; }";
    let built = weftcl_clc::build(SOURCE, "");
    let module = built.value.ok_or(built.log)?;
    let kernel = module.function_named("square").ok_or("the test kernel is missing")?;
    Ok((module, kernel))
}

fn judge(values: [u32; ITEMS]) -> Result<&'static str> {
    match (0..).zip(values).all(|(index, value)| value == index * index) {
        true => Ok("a test kernel gave the right results"),
        false => Err("a test kernel gave wrong results; please report this".into()),
    }
}

fn run_kernel(form: Form<'_>) -> Result<String> {
    let (module, kernel) = test_kernel()?;
    let runnable = Runnable::compile(&module, kernel, form).map_err(|error| error.0)?;
    let mut values = [0u32; ITEMS];
    let buffer = Bytes { address: values.as_mut_ptr() as usize, size: size_of_val(&values) };
    // SAFETY: this is the buffer that the kernel takes, and the code assumes nothing.
    unsafe { runnable.run(&RANGE, &[Arg::Buffer(buffer)]) }.map_err(|error| error.0)?;
    Ok(format!("{}, at width {}", judge(values)?, runnable.width().max(1)))
}

fn gpus() -> Result<String> {
    let check = |gpu: &Gpu| {
        let (module, kernel) = test_kernel()?;
        let values = run_on_gpu(gpu, module, kernel).map_err(|error| error.0);
        let say = |finding: &str| format!("{}\n{finding}\n", gpu.describe());
        values.and_then(judge).map(say).map_err(|why| say(&why))
    };
    weftcl_nvidia::gpus()?.iter().map(check).collect()
}

fn run_on_gpu(
    gpu: &Gpu,
    module: Module,
    id: FuncId,
) -> std::result::Result<[u32; ITEMS], DeviceError> {
    let kernel = gpu.load(module.into(), LoadOptions { optimize: true })?.kernel(id)?;
    let (stream, memory) = (gpu.open_stream()?, gpu.allocate_common(4 * ITEMS, Placement::Pinned)?);
    let buffer = Bytes { address: memory.address(), size: 4 * ITEMS };
    // SAFETY: this is the buffer that the kernel takes, and the host reads it once that has ended.
    unsafe {
        let epilogue = stream.launch(&*kernel, &RANGE, &[Arg::Buffer(buffer)])?;
        stream.wait().and_then(|()| epilogue.map_or(Ok(()), |rest| rest()))?;
        Ok(*(buffer.address as *const [u32; ITEMS]))
    }
}

fn cache() -> Result<String> {
    let advice = "Every process will compile its kernels again. Set WEFT_CACHE_DIR to avoid that.";
    let directory = weftcl_settings::get().cache_dir.as_ref();
    let directory = directory.ok_or_else(|| format!("there is no home directory\n{advice}"))?;
    let probe = directory.join(format!("probe-{}", std::process::id()));
    std::fs::create_dir_all(&probe)
        .and_then(|()| std::fs::remove_dir(&probe))
        .map_err(|error| format!("cannot write to {}: {error}\n{advice}", directory.display()))?;
    Ok(directory.display().to_string())
}

fn huge_pages() -> Result<String> {
    const SWITCH: &str = "/sys/kernel/mm/transparent_hugepage/enabled";
    match std::fs::read_to_string(SWITCH) {
        Ok(mode) if !mode.contains("[never]") => Ok("large buffers use them".into()),
        Ok(_) => Err(format!("off, which slows large buffers; write madvise to {SWITCH}")),
        Err(_) => Err("this system has none, which slows large buffers".into()),
    }
}

fn settings() -> Result<String> {
    let settings = weftcl_settings::get();
    let mut notes = settings.complaints.clone();
    match settings.tier {
        Tier::Auto => {}
        Tier::Simple => notes.push("WEFT_TIER=simple keeps kernels off the tuned form".into()),
        Tier::Tuned => notes.push("WEFT_TIER=tuned makes each first launch wait for LLVM".into()),
    }
    if notes.is_empty() { Ok("nothing unusual".into()) } else { Err(notes.join("\n")) }
}

fn loader() -> Result<String> {
    let name = driver::LOADER_NAME;
    driver::has_loader().then(|| name.into()).ok_or_else(|| {
        format!(
            "there is no {name}; under `weft run` the driver stands in for it\n\
             To do without `weft run`, install one (on Debian, ocl-icd-libopencl1)."
        )
    })
}

fn registration() -> Result<String> {
    let vendors = std::env::var_os("OCL_ICD_VENDORS").map(PathBuf::from).filter(|dir| dir.is_dir());
    let icd = vendors.unwrap_or(install::SYSTEM_VENDORS.into()).join(driver::ICD_NAME);
    let (text, icd) = (std::fs::read_to_string(&icd), icd.display());
    match text {
        Ok(text) if driver::is_our_library(Path::new(text.trim_end())) => Ok(icd.to_string()),
        Ok(_) => Err(format!("{icd} does not name this build; `weft install` updates it")),
        Err(_) => {
            Err("programs see Weft only under `weft run`; `weft install` changes that".into())
        }
    }
}
