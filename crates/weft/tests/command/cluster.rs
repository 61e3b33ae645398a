//! The processes of a parallel job, with the variables that Open MPI would give them. The tests of
//! the examples use real launchers.

use std::collections::BTreeSet;
use std::process::{Child, Command, Stdio};

use crate::trace::{events, slices};
use crate::{Sandbox, assert_has, client, expect, skip};

/// Makes a command one of a job that is this test's alone.
pub fn as_rank(mut command: Command, rank: usize, ranks: usize) -> Command {
    for (name, number) in [("RANK", rank), ("SIZE", ranks)] {
        command.envs(
            ["", "LOCAL_"].map(|of| (format!("OMPI_COMM_WORLD_{of}{name}"), number.to_string())),
        );
    }
    command
        .env("PMIX_NAMESPACE", format!("{}{:?}", std::process::id(), std::thread::current().id()));
    command.env_remove("WEFT_THREADS");
    command
}

/// It runs until it is waited for.
pub fn start(command: &mut Command) -> Child {
    command.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

pub fn finish(child: Child) -> (Option<i32>, String) {
    let output = child.wait_with_output().unwrap();
    (output.status.code(), String::from_utf8(output.stderr).unwrap())
}

/// The numbers on each line that the client's `share` begins with this word.
fn listed(text: &str, word: &str) -> Vec<Vec<usize>> {
    let numbers = |line: &str| line.split_whitespace().map(|it| it.parse().unwrap()).collect();
    text.lines().filter_map(|line| line.strip_prefix(word)).map(numbers).collect()
}

#[test]
fn ranks_divide_the_cores_that_they_were_given_together() {
    let sandbox = Sandbox::new();
    let share = |rank, ranks| as_rank(sandbox.weft(&["run", "--", client(), "share"]), rank, ranks);
    let all = listed(&expect(0, &mut share(0, 1)), "main").remove(0);
    if all.len() < 2 {
        return skip("there is one processor");
    }
    // Weft's threads, of which there are some, all have the same cores, and as many as it uses.
    let own = |command: &mut Command| {
        let text = expect(0, command);
        let mut threads = listed(&text, "weft");
        threads.dedup();
        assert_eq!((threads.len(), &listed(&text, "main")[0]), (1, &all), "{text}");
        assert!(listed(&text, "units")[0][0] <= threads[0].len(), "{text}");
        threads.remove(0)
    };
    let peer = |cores: &[usize]| {
        let list = Vec::from_iter(cores.iter().map(usize::to_string)).join(",");
        let script = ["-c", &list, "sh", "-c", "echo >&2; read line"];
        let mut peer = start(&mut as_rank(sandbox.command("taskset", &script), 0, 2));
        std::io::Read::read_exact(peer.stderr.as_mut().unwrap(), &mut [0]).unwrap();
        peer
    };
    let unbound = peer(&all);
    let second = own(&mut share(1, 2));
    assert_eq!(own(share(1, 2).env("WEFT_THREADS", "2")), all);
    assert_eq!(own(share(1, 2).env("WEFT_LOCAL_RANK", "0/1")), all);
    finish(unbound);
    let first = own(share(0, 1).env("WEFT_LOCAL_RANK", "0/2"));
    assert_eq!(first.len() + second.len(), all.len());
    assert_eq!(BTreeSet::from_iter([first, second].concat()), BTreeSet::from_iter(all.clone()));

    let bound_elsewhere = peer(&all[..1]);
    assert_eq!(own(&mut share(1, 2)), all);
    finish(bound_elsewhere);
}

#[test]
fn ranks_see_only_their_own_gpus() {
    let sandbox = Sandbox::new();
    let gpus = |rank, ranks| {
        let mut command = as_rank(sandbox.weft(&["run", "--", client(), "share"]), rank, ranks);
        command.env("LD_LIBRARY_PATH", weftcl_stand_in::directory().unwrap());
        listed(&expect(0, command.env("STAND_IN_DEVICES", "4")), "gpu").concat()
    };
    assert_eq!([gpus(0, 1), gpus(0, 2), gpus(1, 2)], [&[1, 2, 3, 4][..], &[1, 2], &[3, 4]]);
    assert_eq!([gpus(2, 4), gpus(5, 6)], [[3], [2]]);
}

#[test]
fn processes_that_start_together_compile_a_kernel_once() {
    let sandbox = Sandbox::new();
    let script = r#"for i in 1 2 3 4; do "$0" "$1" & done; wait"#;
    for scenario in ["twice", "gpu"] {
        let mut command =
            sandbox.weft(&["run", "--stats", "--", "sh", "-c", script, client(), scenario]);
        command.env("LD_LIBRARY_PATH", weftcl_stand_in::directory().unwrap());
        assert_has(
            &expect(0, command.env("WEFT_TIER", "tuned")),
            "launches 8, tuned compilations 1\n",
        );
    }
}

/// Checks the summary and the timeline of three ranks.
fn assert_merged(sandbox: &Sandbox, summary: &str) {
    assert_eq!(summary.matches("critical path").count(), 1, "{summary}");
    let events = events(sandbox);
    let launches = slices(&events, "mix");
    for rank in 0..3 {
        let name = format!("rank {rank} of command-client");
        assert_has(summary, &name);
        let process = events.iter().find(|event| event["args"]["name"] == name).unwrap();
        assert_eq!(launches.iter().filter(|launch| launch["pid"] == process["pid"]).count(), 2);
    }
}

#[test]
fn the_last_rank_to_end_writes_one_trace_for_all() {
    let sandbox = Sandbox::new();
    let arguments = ["trace", "-o", "trace.json", "--", client(), "twice"];
    let ranks = [0, 1, 2].map(|rank| start(&mut as_rank(sandbox.weft(&arguments), rank, 3)));
    let (statuses, texts): (Vec<_>, Vec<_>) = ranks.into_iter().map(finish).unzip();
    assert_eq!(statuses, [Some(0); 3]);
    assert_merged(&sandbox, &texts.concat());
    let names = sandbox.0.read_dir().unwrap().map(|entry| entry.unwrap().file_name());
    assert_eq!(names.filter(|name| name.to_string_lossy().starts_with("trace")).count(), 1);
}

#[test]
fn a_rank_that_fails_writes_what_all_have_done_before_they_are_killed() {
    let sandbox = Sandbox::new();
    let rank = |rank, script| {
        let arguments = ["trace", "-o", "trace.json", "--", "sh", "-c", script, client()];
        as_rank(sandbox.weft(&arguments), rank, 3)
    };
    let mut others = [0, 2].map(|at| start(&mut rank(at, r#""$0" twice; echo >&2; read line"#)));
    for other in &mut others {
        std::io::Read::read_exact(other.stderr.as_mut().unwrap(), &mut [0]).unwrap();
    }
    let summary = expect(5, &mut rank(1, r#""$0" twice; exit 5"#));
    for mut other in others {
        other.kill().unwrap();
        finish(other);
    }
    assert_merged(&sandbox, &summary);
}
