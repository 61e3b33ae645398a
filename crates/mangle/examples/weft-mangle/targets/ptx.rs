//! PTX, as a CUDA program holds it.

use weftcl_clc::Features;
use weftcl_ptx_reader::Model;

use super::{Result, Trial, back_ends, source};
use crate::tree::Tree;
use crate::worker::stage;

const HEADER: &str = ".version 7.8\n.target sm_90\n.address_size 64\n";
/// One source in this many is compiled for a seed.
const SOURCE_STEP: usize = 5;

pub fn seeds(tree: &Tree) -> Vec<Vec<u8>> {
    let mut texts = Vec::from_iter(tree.texts("", "ptx").map(String::from));
    let lines = tree.texts("instructions", "txt").flat_map(str::lines);
    let lines = Vec::from_iter(lines.filter(|line| !line.starts_with('#')));
    texts.extend(lines.chunks(6).map(kernel_of));
    for input in source::seeds(tree).iter().step_by(SOURCE_STEP) {
        let Ok(module) = source::build(input, source::options_of(input), &Features::gpu()) else {
            continue;
        };
        for (id, ..) in module.kernels().take(1) {
            let (kernel, target) = (weftcl_ptx::Kernel::new(&module, id), weftcl_ptx::Target::H100);
            let request = weftcl_ptx::Request { target, facts: kernel.general(), choice: 0 };
            texts.extend(kernel.compile(&request).map(|code| code.text));
        }
    }
    texts.into_iter().map(Vec::from).collect()
}

/// Each line starts with an instruction, and the bits of its result and operands.
fn kernel_of(lines: &[&str]) -> String {
    let mut text = format!("{HEADER}.entry k(.param .u64 p) {{\n.reg .pred %p<5>;\n");
    text.extend([8, 16, 32, 64].map(|bits| format!(".reg .b{bits} %b{bits}_<5>;\n")));
    text +=
        ".reg .b64 %a;\nld.param.u64 %a, [p];\nld.u32 %b32_1, [%a];\nsetp.ne.u32 %p1, %b32_1, 0;\n";
    for line in lines {
        let [instruction, widths, ..] = Vec::from_iter(line.split(' '))[..] else { continue };
        let (mut operands, mut store) = (Vec::new(), String::new());
        for (index, bits) in widths.split(',').enumerate() {
            operands.push(if bits == "1" { "%p1".into() } else { format!("%b{bits}_{index}") });
            match (bits, index) {
                ("1", _) => {}
                (_, 0) => store = format!("st.b{bits} [%a], %b{bits}_0;\n"),
                _ => text += &format!("ld.b{bits} %b{bits}_{index}, [%a+{}];\n", 8 * index),
            }
        }
        text += &format!("{instruction} {};\n{store}", operands.join(", "));
    }
    text + "}\n"
}

pub fn check(input: &[u8], trial: &mut Trial) -> Result {
    let text = &String::from_utf8_lossy(input);
    for features in [Features::all(), Features::gpu()] {
        stage("the reader");
        back_ends::check(&weftcl_cudart::bind(&[text], &[], &features)?.module, &features, trial);
    }
    stage("the reader");
    drop(weftcl_ptx_reader::read(text, Model::Strict));
    Ok(())
}
