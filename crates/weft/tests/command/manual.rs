//! `weft completions` and `weft man`.

use crate::{Sandbox, assert_has, expect};

#[test]
fn bash_completes_subcommands_flags_and_their_values() {
    let sandbox = Sandbox::new();
    let script = expect(0, &mut sandbox.weft(&["completions", "bash"]));
    sandbox.write("weft.bash", &script);
    for (typed, offered) in [("do", "doctor"), ("run --st", "--stats"), ("build --emit a", "asm")] {
        let completion = format!(
            "source weft.bash; COMP_WORDS=(weft {typed}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _weft weft ${{COMP_WORDS[-1]}} ${{COMP_WORDS[-2]}}; echo ${{COMPREPLY[@]}}"
        );
        assert_eq!(expect(0, &mut sandbox.command("bash", &["-c", &completion])).trim(), offered);
    }
    assert_has(&expect(2, &mut sandbox.weft(&["completions", "cmd"])), "zsh");
}

#[test]
fn the_manual_page_has_the_flags_and_every_documented_setting() {
    let page = expect(0, &mut Sandbox::new().weft(&["man"])).replace("\\&", "").replace("\\-", "-");
    assert_has(&page, "\\fB--device <KIND>\\fR\nOffer only this kind of device (cpu, gpu)\n");
    assert_has(&page, "\\fB-o, --output <FILE>\\fR");
    assert!(!page.contains("--choice"));
    let rows = include_str!("../../../../docs/commands.md").lines();
    let settings = Vec::from_iter(rows.filter_map(|row| row.strip_prefix("| `WEFT_")));
    assert!(!settings.is_empty());
    for row in settings {
        assert_has(&page, &format!("\\fBWEFT_{}\\fR", row.split('`').next().unwrap()));
    }
}
