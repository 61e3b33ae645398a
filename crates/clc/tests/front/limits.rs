//! Programs that are very large, very deep or broken at random get an answer, on a small stack.

use weftcl_clc::build;

/// The first line of the log. The thread's stack is what a frugal application might give.
fn verdict(source: String) -> String {
    let stack = if cfg!(debug_assertions) { 1 << 20 } else { 128 << 10 };
    let thread = std::thread::Builder::new().stack_size(stack).spawn(move || build(&source, ""));
    let outcome = thread.unwrap().join().unwrap();
    assert_eq!(outcome.value.is_some(), outcome.log.is_empty(), "{}", outcome.log);
    outcome.log.lines().next().unwrap_or_default().to_owned()
}

/// Ways to nest: what comes before, opens a level, is innermost, closes a level and comes after.
const NESTS: &[[&str; 5]] = &[
    ["x = ", "(", "x", ")", ";"],
    ["x = ", "- ", "x", "", ";"],
    ["x = ", "(int)", "x", "", ";"],
    ["x = ", "", "x", " + x", ";"],
    ["x = ", "x ? 1 : ", "x", "", ";"],
    ["x = ", "x && (", "x", ")", ";"],
    ["x = ", "abs(", "x", ")", ";"],
    ["x = ", "({ ", "x", "; })", ";"],
    ["x = ", "(int){ ", "x", " }", ";"],
    ["", "{", "", "}", ""],
    ["", "if (x) x++; else ", ";", "", ""],
    ["", "for (;;) ", ";", "", ""],
    ["int ", "(", "y", ")", ";"],
    ["int ", "*", "y", "", ";"],
    ["int y", "", "", "[1]", " = { x };"],
    ["int y = ", "{", "x", "}", ";"],
    ["", "struct { ", "int m;", " } m;", ""],
    ["\n#if ", "(", "1", ")", "\n#endif\n"],
];

fn nest([before, open, inner, close, after]: [&str; 5], depth: usize) -> String {
    let (open, close) = (open.repeat(depth), close.repeat(depth));
    format!("kernel void k(int x) {{ {before}{open}{inner}{close}{after} }}")
}

#[test]
fn deep_nesting_compiles_or_is_refused() {
    for &way in NESTS {
        for depth in [10, 20, 40, 1500] {
            assert_eq!(verdict(nest(way, depth)), "", "{way:?}");
        }
        assert_eq!(
            verdict(nest(way, 12_000)),
            "error: this nests more than 10000 levels deep",
            "{way:?}"
        );
    }
}

#[test]
fn sizes_have_limits() {
    let doubling: String = (0..6).map(|n| format!("#define m{} D(m{n})\n", n + 1)).collect();
    let word = "w".repeat(1 << 20);
    for (source, expected) in [
        (
            format!(
                "#define D(x) x x\n#define m0 {word}\n{doubling}#define S(x) #x\n#define E(x) S(x)\nE(m6)"
            ),
            "error: macros expand to more than 33554432 tokens",
        ),
        (
            "kernel void k() { char a[1L << 31]; }".into(),
            "error: this object has 2147483648 bytes; the limit is 1073741824",
        ),
        ("typedef int t[1L << 40][1L << 40];".into(), "error: this array is too large"),
        (
            "constant char a[] = { [1L << 29] = 1 };".into(),
            "error: the initialised variables of this program are too large",
        ),
        (
            "void f(int x) { switch (x) { case 0 ... INT_MAX:; } }".into(),
            "error: case ranges may cover at most 262144 values",
        ),
    ] {
        assert_eq!(verdict(source), expected);
    }
}

#[test]
fn a_file_that_includes_itself_is_refused() {
    let headers = [("a.h".to_owned(), b"#include \"a.h\"\n#include \"a.h\"".to_vec())];
    let (options, features) = (Default::default(), weftcl_clc::Features::all());
    let log = weftcl_clc::preprocess(&headers[0].1, &headers, &options, &features).log;
    assert!(log.starts_with("error: '#include' nests more than 200 levels deep"), "{log}");
}

/// Deletes, repeats and swaps words of the test programs. Whatever still builds must verify.
#[test]
fn mangled_programs_build_or_give_an_error() {
    let mut state = 0x2545_f491_4f6c_dd1d_u64;
    let mut random = |below: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 33) as usize % below
    };
    let rounds = std::env::var("MANGLE_ROUNDS").map_or(400, |rounds| rounds.parse().unwrap());
    for round in 0..rounds {
        let (text, options) = crate::run::FILES[round % crate::run::FILES.len()];
        let is_word = |c: char| c.is_alphanumeric() || c == '_';
        let chars: Vec<char> = text.chars().collect();
        let pieces = chars.chunk_by(|&a, &b| (is_word(a) && is_word(b)) || b == ' ' && !is_word(a));
        let mut pieces: Vec<String> = pieces.map(String::from_iter).collect();
        for _ in 0..1 + random(2) {
            let (at, other) = (random(pieces.len()), pieces[random(pieces.len())].clone());
            match random(4) {
                0 => pieces[at].clear(),
                1 => pieces.insert(at, other + " "),
                _ => pieces[at] = other,
            }
        }
        let source = crate::run::PRELUDE.to_owned() + &pieces.concat();
        let outcome = std::panic::catch_unwind(|| build(&source, options));
        let outcome = outcome.unwrap_or_else(|_| panic!("round {round}:\n{source}"));
        match outcome.value {
            Some(module) => weftcl_ir::verify(&module).unwrap_or_else(|e| panic!("{e}\n{source}")),
            None => assert!(outcome.log.contains("error: "), "{source}"),
        }
    }
}

#[test]
fn misused_extensions_are_refused() {
    for (body, message) in [
        ("char a[] = { [0 ... 1L << 40] = 1 };", "ranges repeat more than"),
        ("char a[][9999] = { [0 ... 9999] = { [0 ... 9998] = 1 } };", "ranges repeat more than"),
        ("int a[4] = { [0 ... -1UL] = 1 };", "this is outside"),
        ("int a[4] = { [2 ... 1] = 1 };", "this range is empty"),
        ("int a[4] = { [0 ... 3] = n++ };", "cannot have an effect"),
        ("int a[4][2] = { [0 ... 3] = 1, 2 };", "needs braces"),
        ("__auto_type a;", "is for a plain variable"),
        ("n = (__auto_type)1;", "is for a plain variable"),
        ("n = L'ab';", "holds one character"),
        ("__builtin_clz();", "does not take 0 argument(s)"),
        ("__builtin_memcpy(&n, n, 4);", "takes a pointer, not 'int'"),
        ("__builtin_memset(\"text\", 0, 4);", "memory that can be written"),
        ("__builtin_add_overflow(1.f, 1, &n);", "takes two integers"),
        ("__builtin_shufflevector((int2)n, (int2)n, 0, 4);", "constant indices"),
        ("\n#define f(...) __VA_OPT__(\n", "takes tokens in parentheses"),
    ] {
        let outcome = build(&format!("kernel void k(int n) {{ {body} }}"), "");
        assert!(
            outcome.value.is_none() && outcome.log.contains(message),
            "{body}\n{}",
            outcome.log
        );
    }
}
