//! Runs the snippets of `docs/pitfalls.md`: each gives the report below it, and its fix gives none.

use std::fmt::Write;

use super::{LOADER, SOURCES, check};
use crate::{Sandbox, expect};

const PAGE: &str = include_str!("../../../../../docs/pitfalls.md");

fn blocks(language: &str) -> Vec<&'static str> {
    let rests = PAGE.split("```").filter_map(|block| block.strip_prefix(language));
    rests.filter_map(|rest| rest.strip_prefix('\n')).collect()
}

/// The code before a change, or after it.
fn side(diff: &str, is_fixed: bool) -> String {
    let lines = diff.lines().filter(|line| !line.starts_with(if is_fixed { '-' } else { '+' }));
    lines.map(|line| format!("{}\n", &line[1..])).collect()
}

fn scenario(name: &str, code: &str) -> String {
    match code.split_once("kernel void ").and_then(|it| it.1.split_once('(')) {
        Some((kernel, _)) => {
            let takes_image = u8::from(code.contains("image2d_t"));
            format!("SCENARIO({name}, \"\") {{ launch(\"{kernel}\", {takes_image}); }}")
        }
        None => format!(
            "static void step_{name}(void) {{\n#line 1 \"app.c\"\n{code}#line 1 \"snippets.h\"\n}}\n\
             SCENARIO({name}, \"\") {{ run_host(step_{name}, {}); }}",
            u8::from(code.contains("mine"))
        ),
    }
}

/// Without host functions, places outside the snippet, or the last line.
fn shortened(report: &str) -> String {
    let mut is_shown = true;
    let shown = report.lines().take_while(|line| !line.is_empty()).filter(|line| {
        match line.trim_start().split_once(' ').unwrap_or_default() {
            ("-->", place) => {
                is_shown = ["app.c", "./app.c", "<source>"].iter().any(|it| place.starts_with(it))
            }
            ("=", _) => is_shown = true,
            _ => {}
        }
        is_shown && !line.contains("| from ")
    });
    shown.map(|line| format!("{}\n", line.split(", in step_").next().unwrap_or(line))).collect()
}

#[test]
fn the_page_of_pitfalls_has_the_real_reports() {
    let (sandbox, diffs, reports) = (Sandbox::new(), blocks("diff"), blocks("text"));
    let faults = weftcl_check::Kind::ALL.iter().filter(|kind| !kind.is_hint());
    assert!(diffs.len() == reports.len() && diffs.len() == faults.count());
    let runs = (0..diffs.len()).flat_map(|at| [false, true].map(|is_fixed| (at, is_fixed)));
    let name = |at, is_fixed| format!("snippet_{at}_{is_fixed}");
    let mut snippets = String::new();
    for (at, is_fixed) in runs.clone() {
        writeln!(snippets, "{}", scenario(&name(at, is_fixed), &side(diffs[at], is_fixed)))
            .unwrap();
    }
    sandbox.write("snippets.h", &snippets);
    let files = ["main.c", "page.c"].map(|file| format!("{SOURCES}/{file}"));
    expect(0, sandbox.command("cc", &["-g", "-pthread", "-I."]).args(files).arg(LOADER));

    let mut outdated = String::new();
    for (at, is_fixed) in runs {
        for file in ["app.c", "app.cl"] {
            sandbox.write(file, &side(diffs[at], is_fixed));
        }
        let (text, _) = check(&sandbox, (!is_fixed).into(), &["./a.out", &name(at, is_fixed)]);
        let total = if is_fixed { "weft check: no findings\n" } else { "weft check: 1 finding\n" };
        assert!(text.ends_with(total), "{}gave:\n{text}", diffs[at]);
        if !is_fixed && shortened(&text) != reports[at] {
            writeln!(outdated, "```text\n{}```", shortened(&text)).unwrap();
        }
    }
    assert!(outdated.is_empty(), "the page should have:\n{outdated}");
}
