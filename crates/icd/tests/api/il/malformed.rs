//! A module that is wrong gets a sentence that names the instruction, whatever is wrong with it.

use weftcl_clc::{Features, Options};
use weftcl_spirv::{Constants, Il, Request};

use super::*;
use crate::limits::{frugally, numbered, refused};
use crate::process::passes;

#[test]
fn what_is_no_module_is_refused_at_once() {
    let (s, good) = (Setup::new(), Assembly::of(SPECIAL).bytes());
    let changed = |at: usize, byte| [&good[..at], &[byte], &good[at + 1..]].concat();
    let cases = [
        (b"kernel void k() {}\0\0".to_vec(), "does not start with the magic number"),
        (good[..22].to_vec(), "22 bytes are not a header and whole words"),
        (good[..20].to_vec(), "the module has no OpMemoryModel"),
        (changed(5, 7), "the module is SPIR-V 1.7"),
        (changed(22, 0), "OpCapability at byte 0x14: it claims 0 words"),
        (changed(21, 0xFF), "the opcode 65297 at byte 0x14 is unknown"),
        (good[..good.len() - 4].to_vec(), "it has no OpFunctionEnd"),
        (Assembly::of("MemoryModel 1 2").bytes(), "the addressing model must be Physical64"),
        (Assembly::of(r#"EntryPoint 5 %f "f""#).bytes(), "the execution model must be Kernel"),
        (Vec::new(), "has a length of 0"),
    ];
    for (bytes, sentence) in cases {
        assert_eq!(create(&s, &bytes), Err(CL_INVALID_VALUE), "{sentence}");
        s.said(sentence);
    }
}

#[test]
fn a_wrong_instruction_is_named_in_the_log() {
    let cases = [
        ("%x = IAdd %int %1 %long:1", "OpIAdd", "its operands have different types"),
        ("%x = FAdd %float %1 %1", "OpFAdd", "it cannot take"),
        ("%x = IAdd %long %1 %1", "OpIAdd", "its result has the wrong type"),
        ("%x = IAdd %int %x %1", "OpIAdd", "is not defined here"),
        ("%x = IAdd %int %1", "OpIAdd", "it has too few operands"),
        ("%x = CompositeExtract %int %int2:1,2 2", "OpCompositeExtract", "has no member 2"),
        ("%x = DPdx %float %float:1", "OpDPdx", "Weft does not support this instruction"),
        ("%x = ExtInst %int %std sin %int2:1,2", "OpExtInst", "in sin of OpenCL.std, no matching"),
        ("%x = Undef %i65", "OpTypeInt", "integers of 65 bits are not supported"),
        ("%x = Undef %array1000000000.int", "OpUndef", "is too large to be a value"),
        ("%x = Variable %private.array1000000000.int Function", "OpVariable", "is too large"),
        ("Branch %k.start \n %l = Label", "OpBranch", "it leads to the first block"),
        ("Branch %l \n %l = Label \n %x = Phi %int", "OpBranch", "has no value for this branch"),
        ("Return \n Store %out %char:1", "OpStore", "it follows the end of its block"),
        (
            "BranchConditional %true %a %b \n %a = Label \n %x = IAdd %int %1 %1 \n Branch %b
            %b = Label \n %y = IAdd %int %x %1",
            "OpIAdd",
            "is not defined on every path to here",
        ),
        (
            "%file = String \"a.cl\" \n Line %file 12 5 \n Store %1 %1",
            "OpStore",
            "is not a pointer\n  --> a.cl:12:5",
        ),
    ];
    let s = Setup::new();
    for (body, op, sentence) in cases {
        let program = program(&s, &format!("kernel \n {body} \n Return \n FunctionEnd"));
        let (code, log) = (build(program, c""), s.log(program));
        assert_eq!(code, CL_BUILD_PROGRAM_FAILURE, "{sentence}");
        assert!(
            log.starts_with(&format!("error: {op} at byte 0x")) && log.contains(sentence),
            "{log}"
        );
    }
}

#[test]
fn a_module_past_a_limit_is_refused() {
    passes(&[], || {
        let copies = numbered(100, |n| format!("%c{n} = CopyObject %array60000.char %big\n"));
        let array = |n| format!("%a{n} = Variable %private.array600000000.char Function\n");
        let bodies = [
            (format!("%x = Undef %{}int", "array1.".repeat(256)), "types nest more than 255 deep"),
            (format!("%big = ConstantNull %array60000.char\n{copies}"), "expands to too much code"),
            (numbered(2, array), "bytes of private memory; the limit is"),
        ];
        let module = |body| Assembly::of(&format!("kernel\n{body}\nReturn\nFunctionEnd")).bytes();
        let modules = bodies.map(|(body, sentence)| (module(body), sentence));
        frugally(move |s| {
            modules.iter().for_each(|(bytes, why)| refused(s, create(s, bytes).unwrap(), why));
            let mut large = vec![0; (256 << 20) + 4];
            large[..20].copy_from_slice(&modules[0].0[..20]);
            assert_eq!(create(s, &large), Err(CL_INVALID_VALUE));
            s.said("larger than 256 MiB");
        });
    });
}

/// Changes a few words of good modules. Each result must be refused with a sentence of the front
/// end's own, or become IR that keeps the rules, which the front end checks.
#[test]
fn mutated_modules_are_translated_or_refused() {
    let mut state = 0x9E37_79B9_7F4A_7C15_u64;
    let mut below = |limit: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 33) as usize % limit
    };
    let (constants, options, features) = (&Constants::new(), &Options::default(), &Features::all());
    let (mut accepted, mut refused) = (0, 0);
    for good in [ARITHMETIC, CONTROL, GROUPS, MEMORY, SPECIAL, ARGUMENTS, STRUCTS]
        .map(|it| Assembly::of(it).words())
    {
        let next = |&at: &usize| Some(at + (good[at] >> 16) as usize).filter(|&at| at < good.len());
        let starts: Vec<usize> = std::iter::successors(Some(5), next).collect();
        for round in 0..400 {
            let mut words = good.clone();
            for _ in 0..=below(2) {
                let (start, other) = (starts[below(starts.len())], starts[below(starts.len())]);
                let at = start + below(good[start] as usize >> 16);
                match below(8) {
                    0 => words[at] ^= 1 << below(32),
                    1 => words[at] = [0, 1, 64, 1 << 16, 1 << 31, u32::MAX][below(6)],
                    2 => words[start] = good[start] & !0xFFFF | good[other] & 0xFFFF,
                    3 => words[start] = good[start] & !0xFFFF | below(404) as u32,
                    _ if at > start => words[at] = below(good[3] as usize) as u32,
                    _ => words[start] &= !0xFFFF,
                }
            }
            let bytes: Vec<u8> = words.into_iter().flat_map(u32::to_le_bytes).collect();
            let log = match Il::parse(&bytes) {
                Ok(il) => il.compile(Request { constants, options, features }).log,
                Err(error) => error.to_string(),
            };
            let named = log.contains(" at byte 0x") || log.contains("OpMemoryModel");
            assert!(named || log.is_empty(), "round {round}: {log}");
            *if named { &mut refused } else { &mut accepted } += 1;
        }
    }
    assert!(accepted > 100 && refused > 1000, "{accepted} and {refused}");
}
