//! `weft build`.

use crate::{Sandbox, assert_has, expect};

fn with_files() -> Sandbox {
    let sandbox = Sandbox::new();
    let source = "#include \"scale.h\"\n\
        kernel void first(global int *v, int n) { v[get_global_id(0)] = SCALE * n + BIAS; }\n\
        kernel void second(global int *v, global int *at) {\n\
        \x20   v[at[get_global_id(0)]] = 1;\n\
        }\n";
    sandbox.write("src/k.cl", source);
    sandbox.write("src/scale.h", "#define SCALE 1000\n");
    sandbox
}

#[test]
fn an_error_names_the_file_and_shows_the_line() {
    let text = expect(1, &mut with_files().weft(&["build", "src/k.cl"]));
    assert_has(&text, "src/k.cl:2:77");
    assert_has(&text, "kernel void first");
}

#[test]
fn a_remark_shows_its_line() {
    let text = expect(0, &mut with_files().weft(&["build", "src/k.cl", "-D", "BIAS=1"]));
    assert_has(&text, "src/k.cl:4:");
    assert_has(&text, "    4 |     v[at[get_global_id(0)]] = 1;");
}

#[test]
fn each_form_is_emitted_with_what_was_assumed() {
    let sandbox = with_files();
    for (form, mark) in
        [("ir", "store"), ("llvm", "define"), ("asm", "weft_entry:"), ("ptx", ".entry")]
    {
        let mut command = sandbox.weft(&["build", "src/k.cl", "-DBIAS=321", "--emit", form]);
        let text =
            expect(0, command.args(["--kernel", "first", "--arg", "n=4", "--local-size", "64"]));
        assert_has(&text, mark);
        assert!(text.contains("4321") || text.contains("0x10e1"), "{text}");
        assert!(!text.contains("second"), "{text}");
    }
}

#[test]
fn mistakes_get_a_sentence() {
    let sandbox = with_files();
    let cases: [(&[&str], i32, &str); 5] = [
        (&["--kernel", "third"], 1, "there is no kernel named 'third'"),
        (&["--arg", "v=1"], 1, "there is no scalar argument named 'v'"),
        (&["--arg", "n=x"], 1, "'x' is not a value for argument 'n'"),
        (&["--options", "-fast"], 1, "-fast"),
        (&["--local-size", "64,0"], 2, "a work-group has from 1 to"),
    ];
    for (flags, status, sentence) in cases {
        let mut command = sandbox.weft(&["build", "src/k.cl", "-DBIAS=1"]);
        assert_has(&expect(status, command.args(flags)), sentence);
    }
    assert_has(&expect(1, &mut sandbox.weft(&["build", "absent.cl"])), "cannot read absent.cl");
}
