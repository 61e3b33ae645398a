//! The measurements. Each runs in a process that has loaded one driver.

use std::time::{Duration, Instant};

use weftcl_client::{Arg, Device, Range, Result};

use crate::workloads::Workload;

/// Named figures, in the unit that the name or the table gives.
pub type Rows = Vec<(String, f64)>;

fn seconds(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    work().map(|()| start.elapsed().as_secs_f64())
}

/// The least time of a workload, after it has run for `warm_up`. Its first and last runs are checked.
pub fn kernel(device: &Device, workload: &Workload, tiny: bool, warm_up: Duration) -> Result<Rows> {
    let job = workload.job(tiny);
    let loaded = job.load(device, workload.source)?;
    loaded.run()?;
    job.verify(&loaded.results()?)?;
    let mut best = f64::MAX;
    for (length, least_runs) in [(warm_up, 1), (warm_up / 2, 5)] {
        let (start, mut runs) = (Instant::now(), 0);
        best = f64::MAX;
        while runs < least_runs || start.elapsed() < length {
            loaded.restore()?;
            best = best.min(seconds(|| loaded.run())?);
            runs += 1;
        }
    }
    job.verify(&loaded.results()?)?;
    Ok(vec![(workload.name.into(), best * 1e3)])
}

/// The largest that this process has been, in MiB.
fn peak_memory() -> Result<f64> {
    let status = std::fs::read_to_string("/proc/self/status").map_err(|error| error.to_string())?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    let kib = line.and_then(|number| number.trim().parse::<f64>().ok());
    Ok(kib.ok_or("cannot read the process's peak memory")? / 1024.0)
}

/// From before the driver is loaded to a first result, and then the time for each further program.
pub fn cold(open: impl Fn() -> Result<Device>, workloads: &[&Workload]) -> Result<Rows> {
    let jobs = Vec::from_iter(workloads.iter().map(|workload| workload.job(true)));
    let (memory, mut start) = (peak_memory()?, Instant::now());
    let device = open()?;
    let (mut times, mut added) = (Vec::new(), None);
    for (workload, job) in workloads.iter().zip(&jobs) {
        let loaded = job.load(&device, workload.source)?;
        let results = loaded.run().and_then(|()| loaded.results())?;
        times.push(start.elapsed().as_secs_f64() * 1e3);
        added.get_or_insert(peak_memory()? - memory);
        job.verify(&results).map_err(|why| format!("{}: {why}", workload.name))?;
        start = Instant::now();
    }
    let mut rows = vec![("first result, ms".into(), times[0])];
    rows.extend(added.map(|added| ("memory added by then, MiB".into(), added)));
    if let further @ [_, ..] = &times[1..] {
        rows.push((
            "each further program, ms".into(),
            further.iter().sum::<f64>() / further.len() as f64,
        ));
    }
    Ok(rows)
}

/// A name, how many commands it stands for, and the work.
type Operation<'a> = (&'a str, usize, &'a dyn Fn() -> Result<()>);

/// The median cost of small commands, in microseconds.
pub fn latency(device: &Device, length: Duration) -> Result<Rows> {
    const SOURCE: &str =
        "kernel void nothing() {} kernel void count(global uint *c) { c[get_global_id(0)]++; }";
    const BURST: usize = 1000;
    let kernels = device.build(SOURCE, "", &["nothing", "count"])?;
    let (counts, large) = (device.buffer(256)?, device.buffer(64 << 20)?);
    counts.write(0, &[0; 256])?;
    kernels[1].set_args(&[Arg::Buffer(&counts)])?;
    let range = Range { global: vec![64], ..Range::default() };
    let counted = std::cell::Cell::new(0u32);
    let launch = |kernel: usize, times: usize| {
        counted.set(counted.get() + (kernel * times) as u32);
        // SAFETY: `counts` has a word for each work-item.
        (0..times).try_for_each(|_| unsafe { kernels[kernel].launch(&range) })?;
        device.finish()
    };
    let relay = || {
        counted.set(counted.get() + BURST as u32);
        // SAFETY: as above.
        unsafe { kernels[1].relay(&range, BURST) }
    };
    let recording = kernels[1].record(range.global[0], BURST)?;
    let replay = || {
        let Some(recording) = &recording else { return launch(1, BURST) };
        counted.set(counted.get() + BURST as u32);
        // SAFETY: as above.
        unsafe { recording.enqueue() }.and_then(|()| device.finish())
    };
    let operations: [Operation<'_>; 8] = [
        ("launch and wait, empty kernel", 1, &|| launch(0, 1)),
        ("launch and wait, 64 work-items", 1, &|| launch(1, 1)),
        ("one launch of a burst", BURST, &|| launch(1, BURST)),
        ("one launch of a recorded burst", BURST, &replay),
        ("one link of a chain across queues", BURST, &relay),
        ("blocking read of 4 bytes", 1, &|| counts.read(0, &mut [0; 4])),
        ("map and unmap 64 MiB", 1, &|| large.map_and_unmap()),
        ("create and release 1 MiB", 1, &|| device.buffer(1 << 20).map(drop)),
    ];
    let mut rows = Rows::new();
    for (name, repeats, operation) in operations {
        operation()?;
        let (start, mut times) = (Instant::now(), Vec::new());
        while times.len() < 5 || start.elapsed() < length {
            times.push(seconds(operation)?);
        }
        times.sort_by(f64::total_cmp);
        rows.push((name.into(), times[times.len() / 2] * 1e6 / repeats as f64));
    }
    let mut last = [0; 4];
    counts.read(252, &mut last)?;
    match u32::from_ne_bytes(last) {
        count if count == counted.get() => Ok(rows),
        count => Err(format!("{count} launches took effect, not {}", counted.get())),
    }
}
