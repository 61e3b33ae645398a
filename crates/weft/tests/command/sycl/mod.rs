//! Programs that DPC++ builds, on the CPU and on the stand-in GPU.

use crate::cc::everywhere;
use crate::{Sandbox, assert_has, expect};

const PROGRAMS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/command/sycl");
const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/vector_add.sycl.cpp");

/// What the program prints on each device and tier.
fn outputs(source: &str) -> Vec<String> {
    let sandbox = Sandbox::new();
    let path = std::env::var_os("PATH").unwrap_or_default();
    let bin = std::env::split_paths(&path).find(|folder| folder.join("icpx").exists());
    let home = bin.expect("icpx is not on the PATH").join("..").display().to_string();
    let places = ["-I@/include", "-L@/lib", "-Wl,-rpath,@/lib"].map(|it| it.replace('@', &home));
    expect(0, sandbox.command("icpx", &["-fsycl", "-O2", source]).args(places));
    everywhere(&sandbox).iter_mut().map(|command| expect(0, command)).collect()
}

#[test]
#[ignore = "needs Intel's DPC++"]
fn each_feature_works() {
    assert_eq!(outputs(&format!("{PROGRAMS}/features.cpp")), ["done\n"; 4]);
}

#[test]
#[ignore = "needs Intel's DPC++"]
fn the_host_reaches_a_device_global() {
    assert_eq!(outputs(&format!("{PROGRAMS}/variable.cpp")), ["20 21\n"; 4]);
}

#[test]
#[ignore = "needs Intel's DPC++"]
fn the_example_is_right() {
    outputs(EXAMPLE).iter().for_each(|text| assert_has(text, "1000 of 1000 sums are right"));
}
