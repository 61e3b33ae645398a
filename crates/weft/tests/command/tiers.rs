//! Tiers, variants and the cache. The client checks every result.

use std::io::{BufRead, BufReader, Read};
use std::process::{Command, Stdio};

use crate::{Sandbox, assert_has, expect};

/// The summaries of the scenario `twice` on tuned code, from a cold cache and from a warm one.
pub const COMPILED: &str = "tuned 1, vectorised 1, launches 2, tuned compilations 1";
pub const FETCHED: &str = "tuned 1, vectorised 1, launches 2, tuned compilations 0";

#[test]
fn results_hold_while_every_assumption_is_broken() {
    let sandbox = Sandbox::new();
    assert_has(&expect(0, &mut sandbox.scenario("changing", "simple")), "tuned 0,");
    assert_has(&expect(0, &mut sandbox.scenario("changing", "tuned")), "vectorised 1,");
}

/// Lets the scenario `hot` go on until its log has these words. Gives the whole log.
pub fn until_logged(command: &mut Command, words: &str) -> String {
    command.env("WEFT_LOG", "1").stdin(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let (mut log, mut text) = (BufReader::new(child.stderr.take().unwrap()), String::new());
    while !text.contains(words) && log.read_line(&mut text).unwrap() > 0 {}
    drop(child.stdin.take());
    log.read_to_string(&mut text).unwrap();
    assert!(child.wait().unwrap().success(), "{text}");
    text
}

#[test]
fn a_hot_kernel_changes_form_and_each_work_item_still_runs_once() {
    let sandbox = Sandbox::new();
    assert_has(
        &until_logged(&mut sandbox.scenario("hot", "auto"), "kernel 'mix'"),
        "vectorised 1,",
    );
}

#[test]
fn a_warm_cache_serves_the_first_launch_and_a_damaged_one_is_ignored() {
    let sandbox = Sandbox::new();
    let summary = |tier| expect(0, &mut sandbox.scenario("twice", tier));
    assert_has(&summary("tuned"), COMPILED);
    assert_has(&summary("auto"), FETCHED);
    assert_has(&summary("simple"), "tuned 0,");
    for entry in sandbox.0.join("cache/kernels").read_dir().unwrap() {
        let path = entry.unwrap().path();
        let mut bytes = std::fs::read(&path).unwrap();
        let middle = bytes.len() / 2;
        bytes[middle] ^= 1;
        std::fs::write(path, bytes).unwrap();
    }
    assert_has(&summary("tuned"), COMPILED);
}

#[test]
fn without_llvm_only_the_tuned_tier_fails() {
    let sandbox = Sandbox::new();
    assert_has(
        &expect(0, sandbox.scenario("changing", "auto").env("WEFT_LLVM", "none")),
        "tuned 0,",
    );
    let mut tuned = sandbox.scenario("twice", "tuned");
    let log = expect(3, tuned.env("WEFT_LLVM", "none").env("WEFT_LOG", "1"));
    assert_has(&log, "WEFT_TIER is tuned, but kernel 'mix' has no tuned form");
}

#[test]
fn forks_small_stacks_and_rounding_modes_disturb_nothing() {
    let sandbox = Sandbox::new();
    for tier in ["simple", "tuned"] {
        expect(0, &mut sandbox.scenario("forking", tier));
        expect(0, &mut sandbox.scenario("odd-thread", tier));
    }
}

#[test]
fn one_work_group_for_each_compute_unit_may_wait_for_the_others() {
    let sandbox = Sandbox::new();
    for tier in ["auto", "tuned"] {
        expect(0, &mut sandbox.scenario("meeting", tier));
    }
}
