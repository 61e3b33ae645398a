//! PTX as the stand-in runs it: the meaning of instructions, and the faults that it must find.

use std::fmt::Write;

use weftcl_stand_in::{Code, Grid, Image, Refusal};

/// Runs a body in which `%a` is the address of `words`.
fn run(body: &str, threads: u32, words: &mut [u64]) -> Result<(), Refusal> {
    let text = format!(
        ".version 7.8\n.target sm_90\n.address_size 64\n.extern .shared .align 16 .b8 shared[];\n\
         .const .u32 fixed[2] = {{5, 6}};\n.entry k(.param .u64 p) {{\n\
         .reg .b64 %a, %b; .reg .b32 %r<4>; .local .align 8 .b8 own[8];\n\
         ld.param.u64 %a, [p];\n{body}\n}}\n"
    );
    let grid = Grid { blocks: [1; 3], threads: [threads, 1, 1], shared_bytes: 64 };
    let memory = words.as_mut_ptr_range();
    let memory = memory.start as u64..memory.end as u64;
    let module = Image::assemble(&text)?.load(0)?;
    // SAFETY: the memory is borrowed mutably.
    unsafe { module.run("k", grid, &memory.start.to_le_bytes(), std::slice::from_ref(&memory)) }
}

/// Reads the operands from words of their own, and writes the result after them.
fn one_case(instruction: &str, widths: &[&str]) -> String {
    let mut text = String::from("{");
    for (index, &width) in widths.iter().enumerate() {
        let ty = if width == "1" { "pred".into() } else { format!("b{width}") };
        let place = format!("[%a+{}]", 8 * index.saturating_sub(1));
        let _ = match width {
            "1" => write!(
                text,
                ".reg .pred %x{index}; ld.u32 %r0, {place}; setp.ne.u32 %x{index}, %r0, 0;"
            ),
            _ => write!(text, ".reg .{ty} %x{index}; ld.{ty} %x{index}, {place};"),
        };
    }
    let operands: Vec<_> = (0..widths.len()).map(|index| format!("%x{index}")).collect();
    let place = format!("[%a+{}]", 8 * (widths.len() - 1));
    let store = match widths[0] {
        "1" => format!("selp.b32 %r0, 1, 0, %x0; st.b32 {place}, %r0"),
        width => format!("st.b{width} {place}, %x0"),
    };
    format!("{text} {instruction} {}; {store}; }}\n", operands.join(", "))
}

#[test]
fn instructions_give_what_a_gpu_gives() {
    for line in include_str!("instructions.txt").lines().filter(|line| !line.starts_with('#')) {
        let fields: Vec<_> = line.split(' ').collect();
        let widths: Vec<_> = fields[1].split(',').collect();
        let numbers = fields[2..].iter().flat_map(|case| case.split(','));
        let wanted: Vec<_> = numbers.map(|hex| u64::from_str_radix(hex, 16).unwrap()).collect();
        let mut words = wanted.clone();
        words.chunks_mut(widths.len()).for_each(|case| case[widths.len() - 1] = 0);
        let start = format!("mov.u32 %r0, %tid.x; mad.wide.u32 %a, %r0, {}, %a;", 8 * widths.len());
        let body = start + &one_case(fields[0], &widths);
        run(&body, fields.len() as u32 - 2, &mut words).expect(line);
        assert_eq!(words, wanted, "{line}");
    }
}

#[test]
fn each_state_space_has_its_own_addresses() {
    let body = "mov.u32 %r0, shared; st.shared.u32 [%r0+4], 3; cvta.shared.u64 %b, shared; ld.u32 %r0, [%b+4];
        st.local.u32 [own], 4; cvta.local.u64 %b, own; ld.u32 %r1, [%b];
        cvta.const.u64 %b, fixed; ld.u32 %r2, [%b+4];
        st.global.u32 [%a], %r0; st.global.u32 [%a+8], %r1; st.u32 [%a+16], %r2;";
    let mut words = [0; 3];
    run(body, 1, &mut words).unwrap();
    assert_eq!(words, [3, 4, 6]);
}

#[test]
fn a_kernel_faults_where_a_gpu_would() {
    let cases = [
        ("st.global.u32 [%a+16], 1;", Code::IllegalAddress),
        ("st.global.v2.u32 [%a+4], {%r0, %r1};", Code::MisalignedAddress),
        ("st.shared.u32 [shared+64], 1;", Code::IllegalAddress),
        ("mov.u64 %b, shared; st.u32 [%b], 1;", Code::IllegalAddress),
        ("cvta.shared.u64 %b, shared; st.global.u32 [%b], 1;", Code::IllegalAddress),
        ("cvta.local.u64 %b, own; atom.add.u32 %r0, [%b], 1;", Code::InvalidAddressSpace),
        ("cvta.const.u64 %b, fixed; st.u32 [%b], 1;", Code::InvalidAddressSpace),
        ("trap;", Code::LaunchFailed),
    ];
    for (body, code) in cases {
        let fault = run(body, 2, &mut [0; 2]).expect_err(body);
        assert_eq!(fault.code, code, "{body}");
        assert!(fault.reason.ends_with(&format!("line 9: `{body}`")), "{}", fault.reason);
    }
}

#[test]
fn what_ptx_leaves_open_is_unhelpful() {
    // (1 + 2^-12)^2 - 1 keeps its last bit only if the two operations are fused.
    let body = "ld.u32 %r0, [%a]; div.u32 %r1, 7, %r0; st.u32 [%a], %r1; st.u32 [%a+8], %r3;
        ld.f32 %r0, [%a+16]; mul.f32 %r0, %r0, %r0; sub.f32 %r0, %r0, 0f3f800000; st.f32 [%a+16], %r0;";
    let mut words = [0, 0, 0x3f80_0800];
    run(body, 1, &mut words).unwrap();
    assert_eq!(words, [0xffff_ffff, 0xdead_beef, 0x3a00_0400]);
}
