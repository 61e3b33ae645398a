//! Whole build logs. In `diagnostics.txt` a case is a line `=== options`, a source, a line `---`
//! and the log. Run with `BLESS=1` to write the logs anew, and read the difference.

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/front/diagnostics.txt");

#[test]
fn logs_are_as_recorded() {
    let (recorded, mut found) = (std::fs::read_to_string(PATH).unwrap(), String::new());
    let bless = std::env::var_os("BLESS").is_some();
    for case in recorded.split("===").skip(1) {
        let (input, expected) = case.split_once("---\n").unwrap();
        let (options, source) = input.split_once('\n').unwrap();
        let outcome = weftcl_clc::build(source, options);
        let failed = outcome.log.lines().any(|line| line.starts_with("error: "));
        assert_eq!(outcome.value.is_none(), failed, "{source}");
        assert!(
            bless || outcome.log == expected,
            "{source}\ngives\n{}\nnot\n{expected}",
            outcome.log
        );
        found += &format!("==={input}---\n{}", outcome.log);
    }
    if bless {
        std::fs::write(PATH, found).unwrap();
    }
}
