//! The report of `weft run --stats`.

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::io::Write as _;
use std::path::Path;

use weftcl_host::stats::{Counter, KernelStats};

/// `counts` is where the program's processes have left them.
pub fn report(counts: &Path) {
    match weftcl_host::stats::read(counts) {
        Ok(kernels) => drop(std::io::stderr().write_all(table(&kernels).as_bytes())),
        Err(error) => weftcl_settings::say(format_args!("cannot read the counts: {error}")),
    }
}

/// Kernels with one name and one width, from any program or process.
#[derive(Default)]
struct Row {
    simple: u64,
    tuned: u64,
    nanoseconds: u64,
}

fn table(kernels: &[KernelStats]) -> String {
    let launches = |k: &KernelStats| k.get(Counter::SimpleLaunches) + k.get(Counter::TunedLaunches);
    let kernels: Vec<_> = kernels.iter().filter(|kernel| launches(kernel) > 0).collect();
    if kernels.is_empty() {
        return "weft: no kernel was launched\n".into();
    }
    let mut rows = BTreeMap::<_, Row>::new();
    for kernel in &kernels {
        let row = rows.entry((&kernel.name, kernel.get(Counter::Width))).or_default();
        row.simple += kernel.get(Counter::SimpleLaunches);
        row.tuned += kernel.get(Counter::TunedLaunches);
        row.nanoseconds += kernel.get(Counter::Nanoseconds);
    }
    let mut rows: Vec<_> = rows.into_iter().collect();
    rows.sort_by_key(|(_, row)| std::cmp::Reverse(row.nanoseconds));

    let pad = kernels.iter().map(|kernel| kernel.name.len()).fold("kernel".len(), usize::max);
    let mut text = format!("{:pad$}  launches     tuned     time (ms)  tier    width\n", "kernel");
    for ((name, width), Row { simple, tuned, nanoseconds }) in rows {
        let (all, ms) = (simple + tuned, nanoseconds as f64 / 1e6);
        let (tier, width) = (if tuned > 0 { "tuned" } else { "simple" }, width.max(1));
        let _ = writeln!(text, "{name:pad$}  {all:8}  {tuned:8}  {ms:12.3}  {tier:6}  {width:5}");
    }
    let sum =
        |of: &dyn Fn(&KernelStats) -> u64| kernels.iter().map(|kernel| of(kernel)).sum::<u64>();
    let _ = writeln!(
        text,
        "weft: kernels {}, tuned {}, vectorised {}, launches {}, tuned compilations {}",
        kernels.len(),
        sum(&|kernel| (kernel.get(Counter::Width) > 0).into()),
        sum(&|kernel| (kernel.get(Counter::Width) > 1).into()),
        sum(&launches),
        sum(&|kernel| kernel.get(Counter::Compiles)),
    );
    text
}
