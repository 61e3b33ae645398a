//! Runs each example under `weft run`.

mod cluster;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Something that `cargo test` has built for the whole workspace.
fn built(name: &str) -> PathBuf {
    let path = std::env::current_exe().unwrap().parent().unwrap().with_file_name(name);
    assert!(path.exists(), "{} is missing: run `cargo test` at the root", path.display());
    path
}

fn scratch(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(name)
}

fn weft(arguments: &[&str]) -> Command {
    let mut command = Command::new(built("weft"));
    command.env("WEFT_CACHE_DIR", scratch("examples-cache")).args(arguments);
    command
}

fn weft_run(flags: &[&str], program: &Path) -> Command {
    let mut command = weft(&["run"]);
    command.args(flags).arg("--").arg(program);
    command
}

fn example(name: &str) -> Command {
    weft_run(&["--stats"], &built(&format!("examples/{name}")))
}

#[track_caller]
fn prints(command: &mut Command, success: bool, phrases: &[&str]) {
    let output = command.output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.success(), success, "{text}");
    assert!(phrases.iter().all(|phrase| text.contains(phrase)), "{text}");
}

#[test]
fn matrix() {
    prints(
        example("matrix").env("WEFT_TIER", "tuned"),
        true,
        &["Weft: ", "product is right", "kernels 1, tuned 1,"],
    );
}

/// People copy examples, faults and all.
#[test]
fn the_checker_finds_nothing() {
    for name in ["byte_order", "linked_list", "primes", "quicksort", "tiles", "two_queues"] {
        let mut command = weft(&["check", "--"]);
        prints(command.arg(built(&format!("examples/{name}"))), true, &["no findings"]);
    }
}

#[test]
fn two_queues() {
    prints(&mut example("two_queues"), true, &["all 50 batches were consumed once"]);
}

#[test]
fn cpu_and_gpu() {
    let mut cpu_only = weft_run(&["--device", "cpu"], &built("examples/cpu_and_gpu"));
    prints(&mut cpu_only, true, &["there is no GPU", "all 131072 counts are right"]);
}

#[test]
fn linked_list() {
    prints(example("linked_list").env("WEFT_TIER", "tuned"), true, &["reversed 256 lists"]);
}

#[test]
fn tiles() {
    prints(&mut example("tiles"), true, &["@@", "4 threads rendered every tile right"]);
}

#[test]
fn primes() {
    for tier in ["simple", "tuned"] {
        let counts =
            "9592 primes below 100000, by last digit: [0, 2387, 1, 2402, 0, 1, 0, 2411, 0, 2390]";
        prints(example("primes").env("WEFT_TIER", tier), true, &[counts]);
    }
}

#[test]
fn quicksort() {
    for (tier, counts) in [("simple", "kernels 4, tuned 0,"), ("tuned", "kernels 4, tuned 4,")] {
        let phrases = ["one launch sorted 100000 values", "sort.block", counts];
        prints(example("quicksort").env("WEFT_TIER", tier), true, &phrases);
    }
}

#[test]
fn byte_order() {
    prints(&mut example("byte_order"), true, &["[100, 1020305, deadbef0, 2a]"]);
}

#[test]
fn invert_png() {
    let (input, output) = (scratch("colours.png"), scratch("inverted.png"));
    let pixels = Vec::from_iter((0..37 * 21 * 3).map(|at| (at * 7) as u8));
    let mut encoder = png::Encoder::new(File::create(&input).unwrap(), 37, 21);
    encoder.set_color(png::ColorType::Rgb);
    encoder.write_header().unwrap().write_image_data(&pixels).unwrap();
    prints(example("invert_png").args([&input, &output]), true, &["inverted 37 × 21 pixels"]);

    let mut inverted = vec![0; 37 * 21 * 4];
    let decoder = png::Decoder::new(File::open(output).unwrap());
    decoder.read_info().unwrap().next_frame(&mut inverted).unwrap();
    let want = pixels.chunks(3).flat_map(|rgb| [!rgb[0], !rgb[1], !rgb[2], 255]);
    assert_eq!(inverted, Vec::from_iter(want));
}

#[test]
fn double_needs_as_gpu() {
    let (program, library) = (scratch("double"), built("deps/libweftcl.so"));
    let mut cc = Command::new("cc");
    cc.args(["-Wall", "-Wextra", "-Werror", "double.c", "-o"]).args([&program, &library]);
    prints(cc.arg(format!("-Wl,-rpath,{}", built("deps").display())), true, &[]);
    prints(&mut weft_run(&["--device", "cpu"], &program), false, &["cannot find a GPU"]);
    prints(&mut weft_run(&["--as-gpu"], &program), true, &["doubled 1048576 numbers in "]);
}
