//! What the reader refuses, in its own words.

use weftcl_ptx_reader::{Model, read};

const START: &str = ".version 7.0\n.target sm_70\n.address_size 64\n";

fn entry(body: &str) -> String {
    format!(
        "{START}.global .u32 total;\n.func (.param .b32 r) twice(.param .b32 a) {{ ret; }}\n\
         .entry k(.param .u64 p) {{\n\
         .reg .pred %p; .reg .b32 %r<2>; .reg .u32 %u; .reg .f32 %f; .reg .b64 %a;\n{body}\n}}\n"
    )
}

#[test]
fn a_wrong_statement_is_named_with_its_line() {
    let cases = [
        ("wmma.load.a %r0;", "the instruction `wmma.load.a` is not supported"),
        ("mul.u32 %u, %u, %u;", "`mul.u32` is no supported form of `mul`"),
        ("cvt.f32.s32 %f, %u;", "`cvt.f32.s32` is no supported form of `cvt`"),
        ("cvt.rn.f32.f32 %f, %f;", "a rounding goes with a narrower result, and only then"),
        ("redux.sync.add.u32 %u, %u, -1;", "`redux.sync.add.u32` needs sm_80"),
        ("cvta.param.u64 %a, %a;", "`cvta.param.u64` needs PTX 7.7"),
        ("add.u32 %u, %u;", "expected 3 operands"),
        ("add.u32 %u, %f, 1;", "`%f` is .f32, where .u32 is needed"),
        ("shl.b64 %a, %a, %a;", "`%a` is .b64, where .u32 is needed"),
        ("ld.global.u64 %u, [%a];", "`%u` is .u32, where .u64 is needed"),
        ("ld.global.u32 %u, [%u];", "`%u` is .u32, where .u64 is needed"),
        ("add.f32 %f, %f, 1;", "the number is no .f32"),
        ("mov.b32 %r2, 0;", "`%r2` is not declared"),
        ("{ .reg .b32 %x; } mov.b32 %x, 0;", "`%x` is not declared"),
        ("@%u bra nowhere;", "`%u` is .u32, where .pred is needed"),
        ("bra nowhere;", "`nowhere` is not declared"),
        ("ld.shared.u32 %u, [total];", "`total` is in another state space"),
        ("ld.param.u64 %a, [p+4];", "the access does not fit the parameter"),
        ("ld.global.v4.b64 {%a, %a, %a, %a}, [%a];", "a vector has 128 bits at most"),
        ("call (%r0), twice, (%a);", "`%a` does not fit the function's parameter"),
        ("bar.sync 1, 64;", "only a numbered barrier of the whole block is supported"),
        ("mov.b32 %r0, 0xg;", "`0xg` is no number"),
    ];
    for (statement, message) in cases {
        let error = read(&entry(statement), Model::Strict).expect_err(statement);
        assert_eq!(error.to_string(), format!("line 8: {message}, in `{statement}`"));
    }
}

#[test]
fn a_wrong_declaration_is_named() {
    let cases = [
        (".entry k() { call later; }\n.func later() { ret; }", "`later` is not declared"),
        (".func f(); .func f(.param .b32 a) { ret; }", "`f` was declared with other parameters"),
        (".const .u8 bytes[2] = {1, 2, 3};", "the initialiser is too long"),
        (".shared .u32 word = 1;", "`word` cannot have an initialiser"),
        (".global .texref picture;", "`.texref` is not supported in a declaration"),
        (".entry k() .reqntid 1 .maxntid 1 { }", "`.reqntid` excludes `.maxntid`"),
    ];
    for (text, message) in cases {
        let error = read(&format!("{START}{text}"), Model::Flat).expect_err(text);
        assert_eq!((error.line, error.message.as_str()), (4, message));
    }
}

/// Every prefix of a module, and the module with each of its words replaced by each of some others.
#[test]
fn damaged_text_gives_an_error_or_valid_ir() {
    let text = entry(
        "ld.param.u64 %a , [ p ] ; mov.u32 %u , %tid.x ; again: setp.lt.u32 %p , %u , 9 ; \
         ld.global.v2.b32 { %r0 , %r1 } , [ %a + 8 ] ; @ %p atom.add.u32 %u , [ total ] , 1 ; \
         call ( %r0 ) , twice , ( %r1 ) ; cvt.rzi.u32.f32 %u , %f ; @ ! %p bra again ;",
    );
    let words: Vec<_> = text.split(' ').collect();
    let others = ["", "{", "%f", "%p", "-1", "_", "p", "twice", "again", "0f7f800000", ".v4", "é"];
    let changed = (0..words.len()).flat_map(|at| {
        others.map(|other| [&words[..at], &[other], &words[at + 1..]].concat().join(" "))
    });
    let mut accepted = 0;
    for damaged in (0..text.len()).map(|end| text[..end].to_owned()).chain(changed) {
        if let Ok(program) = read(&damaged, Model::Flat) {
            weftcl_ir::verify(&program.module).expect(&damaged);
            accepted += 1;
        }
    }
    assert!(read(&text, Model::Flat).is_ok() && accepted > 10);
}

#[test]
fn positions_come_from_loc() {
    let text = entry(".loc 3 12 5\nst.global.u32 [total], 1;") + ".file 3 \"/src\" \"a.cu\"\n";
    let module = read(&text, Model::Flat).unwrap().module;
    let (_, kernel, _) = module.kernels().next().unwrap();
    let store = kernel.values.values().find(|value| value.op.has_effect()).unwrap();
    let file = module.files[usize::from(store.loc.file)].as_str();
    assert_eq!((file, store.loc.line, store.loc.column), ("/src/a.cu", 12, 5));
}
