//! Macros, conditionals, includes and the ways in which source files are saved.

use weftcl_clc::{Features, Options, Preprocessed, Stage, preprocess};

fn preprocessed(source: &[u8], headers: &[(&str, &str)], options: &str) -> Preprocessed {
    let headers: Vec<_> = headers.iter().map(|&(name, text)| (name.into(), text.into())).collect();
    let options = Options::parse(options, Stage::Compile).unwrap();
    let outcome = preprocess(source, &headers, &options, &Features::all());
    assert_eq!(outcome.log, "");
    outcome.value.unwrap()
}

/// The text without line markers, and with one space between tokens that have any.
fn words(unit: &Preprocessed) -> String {
    let text = String::from_utf8_lossy(&unit.to_bytes()).into_owned();
    let lines = text.lines().filter(|line| !line.starts_with("# "));
    lines.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn assert_tokens(unit: &Preprocessed, expected: &str) {
    let tight = |text: &str| {
        let separators = ["(", ")", "[", "]", "{", "}", ",", ";"];
        separators.iter().fold(text.to_owned(), |text, each| {
            text.replace(&format!(" {each}"), each).replace(&format!("{each} "), each)
        })
    };
    assert_eq!(tight(&words(unit)), tight(expected));
}

#[test]
fn macros_and_conditionals() {
    for (source, expected) in [
        ("#define a a + b\n#define b a\na b", "a + a a + b"),
        ("#define f(x) x * g\n#define g(x) f(x)\nf(2)(9)", "2 * 9 * g"),
        (
            "#define f(x) [x]\n#define g f\nf g(1) f\n(2) f(f(3)) f((4, 5))",
            "f [1] [2] [[3]] [(4, 5)]",
        ),
        ("#define id(x) x\n#define r id(r)\nid(r) id(id)(1)", "r id(1)"),
        (
            "#define cat(a, b) a ## b\n#define xy 1\ncat(x, y) cat(, z) cat(<, <=) cat(,) cat(xy, 2)",
            "1 z <<= xy2",
        ),
        ("#define t(a, b, c) - a ## b ## c\nt(1,,3) t(,,3) t(,,)", "- 13 - 3 -"),
        ("#define s(x) #x\ns( a  +/**/\"\\n\" '\"' ) s()", r#""a + \"\\n\" '\"'" """#),
        ("#define s(x) #x\n#define e(x) s(x)\n#define D dir\ne(D/D.h) s(D)", r#""dir/dir.h" "D""#),
        (
            "#define v(a, ...) a(__VA_ARGS__)\n#define n(x...) {x}\nv(f) v(f, 1, 2) n(3, 4)",
            "f() f(1, 2) {3, 4}",
        ),
        ("#define p(f, ...) q(f, ## __VA_ARGS__)\np(1) p(1, 2, 3)", "q(1) q(1, 2, 3)"),
        (
            "#define s(x) #x\n#define e(x) s(x)\n#define E\n#define i(x) x\n\
             e(a E+b) e(a i()+b) e(a+i()+b) e(i(a E)+b)",
            r#""a +b" "a +b" "a++b" "a+b""#,
        ),
        (
            "#define s(x) #x\n#define e(x) s(x)\n#define c(a, b) -a ## b\n#define k(a) - a\n\
             #define d(a) - a+\ne(c(, b)) e(k()+) e(d())",
            r#""-b" "- +" "- +""#,
        ),
        (
            "#define E\n#define f(a, ...) g(a __VA_OPT__(, (__VA_ARGS__)))\nf(1) f(1, E) f(1, 2, 3)",
            "g(1) g(1) g(1, (2, 3))",
        ),
        (
            "#define N 2\n#define c(a, ...) a ## __VA_OPT__(__VA_ARGS__) ## z __VA_OPT__()\nc(x) c(x, N)",
            "xz x2z",
        ),
        ("#define w(c) L ## c\n#if L'a' == 97\nw('b')\n#endif", "L'b'"),
        ("#define m -\n#define o (x)\n-m-1 o", "- - - 1 (x)"),
        ("#define f(x) x\nf(\n#ifdef f\nyes\n#else\nno\n#endif\n)", "yes"),
        (
            "#if -1 < 0u || 1 << 40 == 0 || unknown\na\n#elif 0 && 1 / 0\nb\n#elif 'a' == 97 ? true : 1 % 0\nc\n#else\nd\n#endif",
            "c",
        ),
        ("#define D defined(X) && !defined Y\n#define X\n#if D\nyes\n#endif", "yes"),
        (
            "#if 0\ndon't\n/*\n#endif */\n#if (\n#else\n#bad\n#endif\n\"/*\"\n # else\nyes\n#endif",
            "yes",
        ),
        (
            "#define L __LINE__\n\nL\n#line 70 \"a\\\\b.cl\"\n__LINE__ __FILE__ __COUNTER__ __COUNTER__",
            r#"3 70 "a\\b.cl" 0 1"#,
        ),
        (
            "#undef M_PI\n#ifndef M_PI\nFLT_DIG\n#endif\n#if cl_khr_fp64 && !defined cl_khr_gl_sharing\nok\n#endif",
            "6 ok",
        ),
        ("a\\\nb /\\\n* c *\\  \n/ // d \\\n e\n??=define T ??( 1e+5 ??)\nT", "ab [1e+5]"),
        (
            "#define N 2\n#define U _Pragma(\"unroll N * 2\") for\n#pragma unknown '\nU",
            "#pragma unroll 4 for",
        ),
        (
            "#if __has_include(<none.h>) || __has_builtin(x) || !__has_attribute(packed)\nno\n#endif",
            "",
        ),
    ] {
        assert_tokens(&preprocessed(source.as_bytes(), &[], ""), expected);
    }
}

#[test]
fn options_define_macros() {
    let options = r#" -D A  -DB=x+1; -D S(x)=#x -D "C=a b" -DQ=\"q\" -DE= -DG -U G -cl-std=CL3.0 -cl-fast-relaxed-math "#;
    let source = b"A B S(y) C Q E G __OPENCL_C_VERSION__ __FAST_RELAXED_MATH__ __opencl_c_fp64";
    assert_tokens(&preprocessed(source, &[], options), r#"1 x + 1; "y" a b "q" G 300 1 1"#);
}

#[test]
fn includes_search_headers_and_then_directories() {
    let top = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("include dir");
    std::fs::create_dir_all(top.join("sub")).unwrap();
    for (name, text) in [
        ("both.h", "disk"),
        ("sub/outer.h", "#pragma once\n#include \"inner.h\"\nouter"),
        ("sub/inner.h", "inner"),
    ] {
        std::fs::write(top.join(name), text).unwrap();
    }
    let headers =
        [("both.h", "passed"), ("./lib/a.h", "#include \"../lib/b.h\""), ("lib/b.h", "b")];
    let source = b"#include <both.h>\n#include \"lib/a.h\"\n#define S(x) #x\n\
        #include S(sub/outer.h)\n#include <sub/../sub//outer.h>\nend";
    let options = format!("-I \"{}\"", top.display());
    assert_tokens(&preprocessed(source, &headers, &options), "passed b inner outer end");
}

#[test]
fn any_encoding_and_line_end_reads_the_same() {
    let plain = "#define TWO 1 + \\\n 1\n// note\nTWO __LINE__";
    let saved: [Vec<u8>; 5] = [
        plain.replace('\n', "\r\n").into(),
        plain.replace('\n', "\r").into(),
        format!("\u{feff}{plain}\0\0\0").into(),
        format!("{plain}\n\x1a").into(),
        b"#define TWO 1 + \\\n 1\n// gr\xf6\xdfe \xbc\xc6\xff\nTWO\xc2\xa0__LINE__ /* \xe9 */"
            .into(),
    ];
    for source in saved {
        assert_tokens(&preprocessed(&source, &[], ""), "1 + 1 4");
    }
}

#[test]
fn stored_text_keeps_positions_and_is_not_expanded_again() {
    let source = b"#undef NULL\n#include \"a.h\"\nint NULL(void) { return missing; }";
    let text = preprocessed(source, &[("a.h", "\n\n  void f(void) { f(1); }")], "").to_bytes();
    let again = Preprocessed::from_bytes(&text);
    assert_eq!(again.to_bytes(), text);
    let log = weftcl_clc::compile(&again, &Options::default(), &Features::all()).log;
    let places: Vec<_> = log.lines().filter_map(|line| line.trim().strip_prefix("--> ")).collect();
    assert_eq!(places, ["a.h:3:18", "a.h:3:8", "<source>:3:25"]);
}

#[test]
fn stored_text_includes_nothing() {
    let unit = Preprocessed::from_bytes(b"#include \"Cargo.toml\"\n");
    let outcome = weftcl_clc::compile(&unit, &Options::default(), &Features::all());
    assert!(outcome.value.is_none());
    assert!(outcome.log.starts_with("error: preprocessed text cannot hold this directive"));
}
