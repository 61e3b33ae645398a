//! Writes a timeline in Chrome's trace-event JSON, which Perfetto opens.
//!
//! Each thread of the program is a track, and so is each queue; commands that overlap get further
//! tracks. The time before a command runs is asynchronous spans, and wait lists are flows.

use std::collections::HashSet;
use std::io::{self, Write};
use std::ops::Range;

use serde_json::{Value, json};

use super::timeline::{Command, Thread, Timeline, Work};

/// Above every id that Linux gives.
const FIRST_MADE_UP_ID: u32 = 1 << 23;

/// The index of a process, and the id of a thread.
type Track = (usize, u32);

/// The format needs ids that differ, and those of several machines may not.
#[derive(Default)]
struct Ids {
    taken: HashSet<u32>,
    made_up: u32,
}

impl Ids {
    fn take(&mut self, wanted: u32) -> u32 {
        if self.taken.insert(wanted) { wanted } else { self.make_up() }
    }

    fn make_up(&mut self) -> u32 {
        self.made_up += 1;
        FIRST_MADE_UP_ID + self.made_up
    }
}

pub fn write_all(timeline: &Timeline, out: &mut dyn Write) -> io::Result<()> {
    write(timeline, u64::MAX, out)
}

/// Leaves out what began after `until`.
pub fn write(timeline: &Timeline, until: u64, out: &mut dyn Write) -> io::Result<()> {
    out.write_all(br#"{"displayTimeUnit":"ns","traceEvents":["#)?;
    let mut ids = Ids::default();
    let pids = Vec::from_iter(timeline.processes.iter().map(|process| ids.take(process.id)));
    let track = |thread: &Thread| {
        let is_main = thread.id == timeline.processes[thread.process].id;
        (thread.process, if is_main { pids[thread.process] } else { ids.take(thread.id) })
    };
    let threads = timeline.threads.iter().map(track).collect();
    let mut events = Events { timeline, until, ids, pids, threads, out, separator: "\n" };
    events.processes()?;
    events.threads()?;
    events.commands()?;
    out.write_all(b"\n]}\n")
}

struct Events<'a> {
    timeline: &'a Timeline,
    until: u64,
    ids: Ids,
    /// The id of each process, and the track of each thread.
    pids: Vec<u32>,
    threads: Vec<Track>,
    out: &'a mut dyn Write,
    separator: &'static str,
}

fn microseconds(nanoseconds: u64) -> f64 {
    nanoseconds as f64 / 1e3
}

impl Events<'_> {
    /// `event` is an object with the rest of the fields.
    fn put(&mut self, phase: &str, track: Track, time: u64, mut event: Value) -> io::Result<()> {
        let since = microseconds(time.saturating_sub(self.timeline.span.start));
        (event["ph"], event["ts"]) = (phase.into(), since.into());
        (event["pid"], event["tid"]) = (self.pids[track.0].into(), track.1.into());
        self.out.write_all(std::mem::replace(&mut self.separator, ",\n").as_bytes())?;
        Ok(serde_json::to_writer(&mut *self.out, &event)?)
    }

    fn slice(&mut self, track: Track, span: &Range<u64>, mut event: Value) -> io::Result<()> {
        event["dur"] = microseconds(span.end.saturating_sub(span.start)).into();
        self.put("X", track, span.start, event)
    }

    fn name_track(&mut self, track: Track, name: &str) -> io::Result<()> {
        self.put("M", track, 0, json!({"name": "thread_name", "args": {"name": name}}))
    }

    fn processes(&mut self) -> io::Result<()> {
        for (index, process) in self.timeline.processes.iter().enumerate() {
            for (name, args) in [
                ("process_name", json!({"name": process.name})),
                ("process_labels", json!({"labels": process.machine})),
                ("process_sort_index", json!({"sort_index": process.rank.unwrap_or(0)})),
            ] {
                self.put("M", (index, self.pids[index]), 0, json!({"name": name, "args": args}))?;
            }
        }
        Ok(())
    }

    fn threads(&mut self) -> io::Result<()> {
        let until = self.until;
        for (thread, track) in self.timeline.threads.iter().zip(self.threads.clone()) {
            if !(thread.calls.is_empty() && thread.notes.is_empty()) {
                self.name_track(track, &thread.name)?;
            }
            for call in thread.calls.iter().take_while(|call| call.span.start <= until) {
                let args = match call.code {
                    Some(0) => json!({}),
                    Some(code) => json!({"error": code}),
                    None => json!({"unfinished": true}),
                };
                let event = json!({"cat": "call", "name": *call.name, "args": args});
                self.slice(track, &call.span, event)?;
            }
            for note in thread.notes.iter().filter(|note| note.span.start <= until) {
                let args = json!({"detail": note.detail});
                let event = json!({"cat": "weft", "name": note.title, "args": args});
                self.slice(track, &note.span, event)?;
            }
        }
        Ok(())
    }

    /// Gives each command a track on which nothing else runs at its time.
    fn tracks(&mut self) -> io::Result<Vec<Track>> {
        let Timeline { queues, commands, .. } = self.timeline;
        let mut tracks: Vec<_> = commands.iter().map(|it| self.threads[it.thread]).collect();
        let mut order: Vec<_> = (0..commands.len()).collect();
        order.sort_by_key(|&index| (commands[index].queue, commands[index].running.start));
        for same in order.chunk_by(|&a, &b| commands[a].queue == commands[b].queue) {
            let Some(queue) = commands[same[0]].queue.map(|queue| &queues[queue]) else { continue };
            // Each lane's track, and when it is free.
            let mut lanes = Vec::<(Track, u64)>::new();
            for &index in same {
                let Range { start, end } = commands[index].running;
                let lane = lanes.iter().position(|lane| lane.1 <= start).unwrap_or(lanes.len());
                if lane == lanes.len() {
                    lanes.push(((queue.process, self.ids.make_up()), 0));
                    let more = if lane > 0 { format!(" ({})", lane + 1) } else { String::new() };
                    self.name_track(lanes[lane].0, &format!("{}{more}", queue.name))?;
                }
                (tracks[index], lanes[lane].1) = (lanes[lane].0, end);
            }
        }
        Ok(tracks)
    }

    fn commands(&mut self) -> io::Result<()> {
        let (tracks, commands, until) = (self.tracks()?, &self.timeline.commands, self.until);
        let mut flows = 0;
        for (index, command) in commands.iter().enumerate().filter(|it| it.1.queued <= until) {
            let (track, name) = (tracks[index], &*command.name);
            let (category, args) = details(command);
            self.slice(
                track,
                &command.running,
                json!({"cat": category, "name": name, "args": args}),
            )?;
            let stages = [
                ("queued", command.queued..command.ready),
                ("submitted", command.ready..command.running.start),
            ];
            for (stage, span) in stages.into_iter().filter(|(_, span)| !span.is_empty()) {
                let queue = command.queue.map(|queue| &self.timeline.queues[queue].name);
                let args = json!({"command": name, "queue": queue});
                let event = json!({"cat": stage, "name": stage, "id": index, "args": args});
                self.put("b", track, span.start, event.clone())?;
                self.put("e", track, span.end, event)?;
            }
            let has_length = |index: usize| !commands[index].running.is_empty();
            for &first in command.events.iter().filter(|&&it| has_length(it) && has_length(index)) {
                flows += 1;
                let event = json!({"cat": "event", "name": "event", "id": flows, "bp": "e"});
                // A flow belongs to the slices that hold its ends.
                let Range { start, end } = commands[first].running;
                let leaves = end.saturating_sub(1).min(command.running.start).max(start);
                self.put("s", tracks[first], leaves, event.clone())?;
                self.put("f", track, command.running.start, event)?;
            }
        }
        Ok(())
    }
}

fn details(command: &Command) -> (&'static str, Value) {
    let (category, mut args) = match command.work {
        Work::Launch { global_size, local_size } => {
            ("kernel", json!({"global size": global_size, "local size": local_size}))
        }
        Work::Transfer { bytes } => {
            let rate = bytes as f64 / command.duration().max(1) as f64;
            ("transfer", json!({"bytes": bytes, "GB/s": (rate * 1e3).round() / 1e3}))
        }
        Work::Other => ("command", json!({})),
    };
    match command.status {
        Some(0) => {}
        Some(status) => args["error"] = status.into(),
        None => args["unfinished"] = true.into(),
    }
    (category, args)
}
