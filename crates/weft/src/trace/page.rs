//! Writes one self-contained page with the summary, the timeline and the dependency graph.
//!
//! The program's names reach the page only as JSON in which no `<` stands, and its script puts them
//! only into text nodes and onto a canvas.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};

use serde_json::{Value, json};

use super::timeline::Timeline;
use super::{chrome, summary};

const TEMPLATE: &str = include_str!("page.html");
const PLACEHOLDER: &str = "@DATA@";

/// A browser copes with this many calls, and the commands that they make.
const MOST_CALLS: usize = 100_000;

pub fn write(timeline: &Timeline, out: &mut dyn Write) -> io::Result<()> {
    let calls = timeline.threads.iter().flat_map(|thread| &thread.calls);
    let mut starts: Vec<_> = calls.map(|call| call.span.start).collect();
    starts.sort_unstable();
    let until = starts.get(MOST_CALLS).copied();
    let mut trace = Vec::new();
    chrome::write(timeline, until.unwrap_or(u64::MAX), &mut trace)?;

    let (trace, is_cut) = (String::from_utf8_lossy(&trace), until.is_some());
    let (summary, graph) = (Value::from(summary::text(timeline)), graph(timeline));
    let data =
        format!(r#"{{"trace":{trace},"isCut":{is_cut},"summary":{summary},"graph":{graph}}}"#);
    out.write_all(TEMPLATE.replacen(PLACEHOLDER, &data.replace('<', "\\u003c"), 1).as_bytes())
}

/// Commands with one name on one queue are one node, so that a long run stays readable.
fn graph(timeline: &Timeline) -> Value {
    #[derive(Default)]
    struct Node<'a> {
        name: &'a str,
        queue: &'a str,
        count: u64,
        nanoseconds: u64,
        is_critical: bool,
    }
    let (mut nodes, mut known, mut node_of) = (Vec::new(), HashMap::new(), Vec::new());
    for command in &timeline.commands {
        let index = *known.entry((command.queue, &command.name)).or_insert_with(|| {
            let queue = command.queue.map_or("the host", |queue| &timeline.queues[queue].title);
            nodes.push(Node { name: &command.name, queue, ..Node::default() });
            nodes.len() - 1
        });
        nodes[index].count += 1;
        nodes[index].nanoseconds += command.duration();
        node_of.push(index);
    }
    for command in summary::critical_commands(timeline) {
        nodes[node_of[command]].is_critical = true;
    }
    let mut edges = BTreeMap::<_, u64>::new();
    for (command, &to) in timeline.commands.iter().zip(&node_of) {
        for (list, is_event) in [(&command.after, false), (&command.events, true)] {
            for &from in list.iter().map(|&first| &node_of[first]).filter(|&&from| from != to) {
                *edges.entry((from, to, is_event)).or_default() += 1;
            }
        }
    }
    let node = |Node { name, queue, count, nanoseconds, is_critical }: Node<'_>| {
        let microseconds = nanoseconds as f64 / 1e3;
        json!({"name": name, "queue": queue, "count": count, "time": microseconds, "isCritical": is_critical})
    };
    let edge = |((from, to, is_event), count)| json!({"from": from, "to": to, "isEvent": is_event, "count": count});
    json!({
        "nodes": Value::from_iter(nodes.into_iter().map(node)),
        "edges": Value::from_iter(edges.into_iter().map(edge)),
    })
}
