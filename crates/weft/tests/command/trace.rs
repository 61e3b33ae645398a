use std::os::unix::process::ExitStatusExt;

use serde_json::Value;

use crate::{Sandbox, assert_has, client, expect};

/// What the client calls its thread.
const THREAD_NAME: &str = "</script><i>\x1b\"";

fn events(sandbox: &Sandbox) -> Vec<Value> {
    let text = std::fs::read(sandbox.0.join("trace.json")).unwrap();
    serde_json::from_slice::<Value>(&text).unwrap()["traceEvents"].as_array().unwrap().clone()
}

fn slices<'a>(events: &'a [Value], name: &str) -> Vec<&'a Value> {
    events.iter().filter(|event| event["ph"] == "X" && event["name"] == name).collect()
}

fn span(slice: &Value) -> std::ops::RangeInclusive<f64> {
    let start = slice["ts"].as_f64().unwrap();
    start..=start + slice["dur"].as_f64().unwrap()
}

#[test]
fn a_trace_has_calls_commands_dependencies_and_compilations() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.weft(&["trace", "-o", "trace.json", "--", client(), "relay"]);
    let summary = expect(0, command.env("WEFT_TIER", "tuned"));
    for part in ["third ", "ReadBuffer ", "critical path", "idle queue", "clFinish "] {
        assert_has(&summary, part);
    }

    let events = events(&sandbox);
    let (launches, reads) = (slices(&events, "third"), slices(&events, "ReadBuffer"));
    assert_eq!((launches.len(), reads.len()), (3, 3));
    assert_eq!(slices(&events, "clEnqueueNDRangeKernel").len(), 3);
    assert_eq!(slices(&events, "compile third").len(), 1);
    assert_eq!(launches[0]["args"]["global size"], serde_json::json!([192 * 96, 1, 1]));
    assert_eq!(reads[0]["args"]["bytes"], 4 * 192 * 96);
    assert!(reads[0]["args"]["GB/s"].as_f64().unwrap() > 0.0);
    assert_ne!(launches[0]["tid"], reads[0]["tid"]);
    assert!(events.iter().any(|event| event["args"]["name"] == THREAD_NAME));
    assert!(events.iter().any(|event| event["ph"] == "b" && event["name"] == "queued"));

    // One arrow leads from the user event to the first launch, and one from each launch to its read.
    let ends = |phase: &str| Vec::from_iter(events.iter().filter(|event| event["ph"] == phase));
    let gate = slices(&events, "user event")[0];
    let pairs = [(gate, launches[0])].into_iter().chain(launches.iter().copied().zip(reads));
    assert_eq!((ends("s").len(), ends("f").len()), (4, 4));
    for ((first, then), (start, finish)) in pairs.zip(ends("s").into_iter().zip(ends("f"))) {
        assert_eq!(start["id"], finish["id"]);
        assert!(*span(first).end() <= span(then).start() + 1e-3);
        for (slice, end) in [(first, start), (then, finish)] {
            assert_eq!(slice["tid"], end["tid"]);
            assert!(span(slice).contains(&end["ts"].as_f64().unwrap()));
        }
    }
}

#[test]
fn a_trace_survives_a_crash_and_names_the_kernel() {
    let sandbox = Sandbox::new();
    let output = sandbox.weft(&["trace", "-o", "trace.json", "--", client(), "crash"]).output();
    let output = output.unwrap();
    assert_eq!(output.status.signal(), Some(libc::SIGSEGV));
    let summary = String::from_utf8(output.stderr).unwrap();
    assert_has(summary.split_once("unfinished at the end").unwrap().1, "third");
    let events = events(&sandbox);
    assert_eq!(slices(&events, "mix").len(), 2);
    assert_eq!(slices(&events, "third")[0]["args"]["unfinished"], true);
}

#[test]
fn each_process_has_its_own_tracks() {
    let sandbox = Sandbox::new();
    expect(0, &mut sandbox.weft(&["trace", "-o", "trace.json", "--", client(), "forking"]));
    let events = events(&sandbox);
    let launches = slices(&events, "mix");
    assert!(launches.iter().any(|launch| launch["pid"] != launches[0]["pid"]));
}

#[test]
fn a_bad_path_is_refused_first_and_a_failed_start_keeps_the_old_trace() {
    let sandbox = Sandbox::new();
    let text =
        expect(1, &mut sandbox.weft(&["trace", "-o", "no/trace.json", "--", "touch", "ran"]));
    assert_has(&text, "cannot write no/trace.json");
    assert!(!sandbox.0.join("ran").exists());

    let text =
        expect(7, &mut sandbox.weft(&["trace", "-o", "trace.json", "--", "sh", "-c", "exit 7"]));
    assert_has(&text, "no OpenCL call");
    expect(127, &mut sandbox.weft(&["trace", "-o", "trace.json", "--", "./absent"]));
    assert!(events(&sandbox).is_empty());
}

#[test]
fn a_browser_shows_the_page_with_names_as_text() {
    let sandbox = Sandbox::new();
    expect(0, &mut sandbox.weft(&["trace", "--html", "page.html", "--", client(), "relay"]));
    let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync \
        --disable-background-networking --disable-component-update --user-data-dir=profile --dump-dom";
    let mut browser = sandbox.command("chromium", &Vec::from_iter(flags.split_whitespace()));
    // SAFETY: it only reads this process's user.
    browser.args((unsafe { libc::geteuid() } == 0).then_some("--no-sandbox"));
    let Ok(output) = browser.arg(sandbox.0.join("page.html")).output() else {
        return eprintln!("skipped: there is no `chromium` on PATH");
    };
    let page = String::from_utf8(output.stdout).unwrap();
    let shown = page.split_once("<script").expect("the browser gave no page").0;
    assert_has(shown, ">&lt;/script&gt;&lt;i&gt;");
    assert_eq!(shown.matches(r#"<g class="node"#).count(), 3);
    assert_eq!(shown.matches(r#"class="edge event""#).count(), 2);
    assert_has(shown, "critical path  ");
}
