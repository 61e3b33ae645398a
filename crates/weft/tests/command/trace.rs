//! `weft trace`: its timeline, its summary and its page.

use std::collections::HashMap;
use std::os::unix::process::ExitStatusExt;

use serde_json::Value;

use crate::cc::{PROGRAMS, with_clang};
use crate::tiers::until_logged;
use crate::{Sandbox, assert_has, client, expect, skip_without};

/// What the client calls its thread.
const THREAD_NAME: &str = "</script><i>\x1b\"";

/// Perfetto drops a slice that overlaps another of its track and is not within it, so none may.
pub fn events(sandbox: &Sandbox) -> Vec<Value> {
    let text = std::fs::read(sandbox.0.join("trace.json")).unwrap();
    let file: Value = serde_json::from_slice(&text).unwrap();
    let events = file["traceEvents"].as_array().unwrap();
    let mut slices = Vec::from_iter(events.iter().filter(|event| event["ph"] == "X"));
    slices.sort_by_key(|slice| (span(slice).start, !span(slice).end));
    let mut open = HashMap::<_, Vec<u64>>::new();
    for slice in slices {
        let (ends, span) = (open.entry(slice["tid"].as_u64()).or_default(), span(slice));
        ends.retain(|&end| end > span.start);
        assert!(ends.iter().all(|&end| span.end <= end), "{slice} overlaps another");
        ends.push(span.end);
    }
    events.clone()
}

pub fn slices<'a>(events: &'a [Value], name: &str) -> Vec<&'a Value> {
    events.iter().filter(|event| event["ph"] == "X" && event["name"] == name).collect()
}

fn nanoseconds(microseconds: &Value) -> u64 {
    (microseconds.as_f64().unwrap() * 1e3).round() as u64
}

fn span(slice: &Value) -> std::ops::Range<u64> {
    let start = nanoseconds(&slice["ts"]);
    start..start + nanoseconds(&slice["dur"])
}

/// The name of the track that a slice is on.
fn track<'a>(events: &'a [Value], slice: &Value) -> &'a str {
    let names = |event: &&Value| event["name"] == "thread_name" && event["tid"] == slice["tid"];
    events.iter().find(names).unwrap()["args"]["name"].as_str().unwrap()
}

/// The slices at the two ends of each arrow.
fn arrows(events: &[Value]) -> Vec<[&Value; 2]> {
    let holder = |end: &Value| {
        let mut near = events.iter().filter(|it| it["ph"] == "X" && it["tid"] == end["tid"]);
        near.rfind(|slice| span(slice).contains(&nanoseconds(&end["ts"]))).unwrap()
    };
    let finish =
        |start: &Value| events.iter().find(|it| it["ph"] == "f" && it["id"] == start["id"]);
    let starts = events.iter().filter(|event| event["ph"] == "s");
    starts.map(|start| [start, finish(start).unwrap()].map(holder)).collect()
}

/// The numbers in a row of the summary's table that has this head.
fn row(summary: &str, head: &str, name: &str) -> Vec<f64> {
    let table = summary.split("\n\n").find(|table| table.starts_with(head));
    let row = table.and_then(|table| table.lines().find_map(|line| line.strip_prefix(name)));
    let row = row.unwrap_or_else(|| panic!("there is no {head}: {name} in:\n{summary}"));
    row.split("  ").filter_map(|cell| cell.trim().trim_end_matches('%').parse().ok()).collect()
}

/// Gives the summary.
fn trace_on(sandbox: &Sandbox, device: &str, program: &[&str]) -> String {
    let mut command = sandbox.weft(&["trace", "--device", device, "-o", "trace.json", "--"]);
    command.env("WEFT_TIER", "tuned").env("LD_LIBRARY_PATH", weftcl_stand_in::directory().unwrap());
    expect(0, command.args(program))
}

#[test]
fn a_trace_has_calls_commands_dependencies_and_compilations() {
    for device in ["cpu", "gpu"] {
        let sandbox = Sandbox::new();
        trace_on(&sandbox, device, &[client(), "relay"]);
        let events = events(&sandbox);
        let [launches, reads, calls, waits] =
            ["third", "ReadBuffer", "clEnqueueNDRangeKernel", "clFinish"]
                .map(|name| <[&Value; 3]>::try_from(slices(&events, name)).expect(name));
        assert!(!slices(&events, "compile third").is_empty());
        assert_eq!(launches[0]["args"]["global size"], serde_json::json!([192 * 96, 1, 1]));
        assert_eq!(reads[0]["args"]["bytes"], 4 * 192 * 96);
        assert!(reads[0]["args"]["GB/s"].as_f64().unwrap() > 0.0);
        assert_eq!(track(&events, calls[0]), THREAD_NAME);
        assert!(track(&events, launches[0]).starts_with("queue 1 on "));
        assert!(track(&events, reads[0]).starts_with("queue 2 on "));
        for turn in 0..3 {
            let [call, launch, read, wait] =
                [calls, launches, reads, waits].map(|it| span(it[turn]));
            let times = [call.start, launch.start, launch.end, read.start, read.end, wait.end];
            assert!(times.is_sorted(), "turn {turn} on the {device}: {times:?}");
        }

        // The first launch is queued until the user event, and then submitted until it runs.
        let gate = slices(&events, "user event")[0];
        let stage = |name: &str, phase: &str| {
            let is_it = |it: &&Value| {
                it["name"] == name && it["ph"] == phase && it["tid"] == launches[0]["tid"]
            };
            nanoseconds(&events.iter().find(is_it).unwrap()["ts"])
        };
        assert!(span(calls[0]).contains(&stage("queued", "b")));
        assert_eq!([stage("queued", "e"), stage("submitted", "b")], [span(gate).end; 2]);
        assert_eq!(stage("submitted", "e"), span(launches[0]).start);

        let to_reads = (0..3).map(|turn| [launches[turn], reads[turn]]);
        assert_eq!(
            arrows(&events),
            Vec::from_iter([[gate, launches[0]]].into_iter().chain(to_reads))
        );
    }
}

/// The client sleeps for 20 ms after each wait.
#[test]
fn the_summary_adds_up_the_timeline_and_finds_the_pauses() {
    let sandbox = Sandbox::new();
    let summary = trace_on(&sandbox, "cpu", &[client(), "relay"]);
    let events = events(&sandbox);
    let [launches, reads] = ["third", "ReadBuffer"]
        .map(|name| Vec::from_iter(slices(&events, name).into_iter().map(span)));
    let busy = |spans: &[std::ops::Range<u64>]| spans.iter().map(|it| it.end - it.start).sum();
    let has = |head, name, at: usize, nanoseconds: u64| {
        let difference = row(&summary, head, name)[at] - nanoseconds as f64 / 1e6;
        assert!(difference.abs() < 1e-3, "{head}: {name} is not {nanoseconds} ns in:\n{summary}");
    };
    has("kernel", "third", 1, busy(&launches));
    has("transfer", "ReadBuffer", 1, busy(&reads));
    assert_eq!(row(&summary, "transfer", "ReadBuffer")[2], f64::from(3 * 4 * 192 * 96));
    has("idle queue", "queue 1", 1, launches[2].end - launches[0].start - busy(&launches));
    has("wait", "clFinish", 1, (1..3).map(|at| launches[at].start - reads[at - 1].end).sum());
    has("critical path", "third", 0, busy(&launches));
    assert!(row(&summary, "critical path", "(the program's own code)")[0] >= 40.0);
}

#[test]
fn a_change_of_tier_follows_a_compilation_beside_the_program() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.weft(&["trace", "-o", "trace.json", "--", client(), "hot"]);
    until_logged(&mut command, "kernel 'mix'");
    let events = events(&sandbox);
    let first = |name, detail| {
        let has = |slice: &&Value| slice["args"]["detail"].as_str().unwrap().starts_with(detail);
        slices(&events, name).into_iter().filter(has).min_by_key(|it| span(it).start).expect(detail)
    };
    let [simple, tuned] = ["the simple form", "the tuned form"].map(|it| first("compile mix", it));
    assert_eq!(track(&events, tuned), "weft-compiler");
    let change = first("tuned code for mix", "width");
    assert!([span(simple).end, span(tuned).end, span(change).start].is_sorted());
}

#[test]
fn cuda_and_hip_programs_have_their_own_names_and_a_track_for_each_stream() {
    let Some(sandbox) = with_clang() else { return };
    let source = std::fs::read_to_string(format!("{PROGRAMS}/streams.cu")).unwrap();
    let in_hip = source.replace("cuda_", "hip/hip_").replace("cuda", "hip");
    for (api, source, device) in [("cuda", &source, "gpu"), ("hip", &in_hip, "cpu")] {
        sandbox.write("a.cu", source);
        expect(0, &mut sandbox.weft(&["cc", "a.cu"]));
        let summary = trace_on(&sandbox, device, &["./a.out"]);
        assert_eq!(row(&summary, "kernel", "scale<3>(int*)")[0], 1.0);

        let events = events(&sandbox);
        let calls = events.iter().filter(|event| event["cat"] == "call").map(|call| {
            let name = call["name"].as_str().unwrap().strip_prefix(api).unwrap();
            call["args"].get("error").map_or(name.into(), |code| format!("{name}={code}"))
        });
        assert_eq!(
            Vec::from_iter(calls).join(" "),
            "Malloc MallocHost EventCreate StreamCreate StreamCreate Memset LaunchKernel \
             EventRecord StreamWaitEvent MemcpyAsync StreamSynchronize Free Free=1 \
             StreamCreateWithFlags=1"
        );
        let command = |name: &str, stream: &str| {
            let slice = slices(&events, name).into_iter().find(|it| it["cat"] != "call").unwrap();
            assert!(track(&events, slice).starts_with(&format!("{stream} of device 0, ")));
            slice
        };
        let fill = command(&format!("{api}Memset"), "default stream");
        let launch = command("scale<3>(int*)", "stream 1");
        let copy = command(&format!("{api}MemcpyAsync"), "stream 2");
        assert_eq!([&fill["args"]["bytes"], &copy["args"]["bytes"]], [256, 128]);
        assert_eq!(launch["args"]["local size"], serde_json::json!([64, 1, 1]));
        assert!(span(fill).end <= span(launch).start && span(launch).end <= span(copy).start);
        let joins =
            |[from, to]: [&Value; 2]| from["tid"] == launch["tid"] && to["tid"] == copy["tid"];
        assert!(arrows(&events).into_iter().any(joins));
        assert!(!slices(&events, "compile scale<3>(int*)").is_empty());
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
fn each_process_has_its_own_tracks_and_its_name_cannot_steer_the_terminal() {
    let (sandbox, name) = (Sandbox::new(), "./\x1b[2J\n");
    std::os::unix::fs::symlink(client(), sandbox.0.join(name)).unwrap();
    let summary =
        expect(0, &mut sandbox.weft(&["trace", "-o", "trace.json", "--", name, "forking"]));
    assert_has(&summary, r"\u{1b}[2J\n");
    assert!(!summary.contains('\x1b'));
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
        return skip_without("chromium");
    };
    let page = String::from_utf8(output.stdout).unwrap();
    let shown = page.split_once("<script").expect("the browser gave no page").0;
    assert_has(shown, ">&lt;/script&gt;&lt;i&gt;");
    assert_eq!(shown.matches(r#"<g class="node"#).count(), 3);
    assert_eq!(shown.matches(r#"class="edge event""#).count(), 2);
    assert_has(shown, "critical path  ");
}
