//! The summary of a timeline, as tables of text.

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::ops::Range;

use super::timeline::{Call, Command, Timeline, Work};

/// The rest of a table is counted, not shown.
const MOST_ROWS: usize = 12;

#[derive(Clone, Copy, Default)]
struct Sum {
    count: u64,
    nanoseconds: u64,
    /// What else its table adds up.
    other: u64,
}

#[derive(Default)]
struct Sums<'a>(BTreeMap<&'a str, Sum>);

impl<'a> Sums<'a> {
    fn add(&mut self, name: &'a str, nanoseconds: u64, other: u64) {
        let sum = self.0.entry(name).or_default();
        sum.count += 1;
        sum.nanoseconds += nanoseconds;
        sum.other += other;
    }

    /// Appends a table, with the most time first.
    fn table(self, text: &mut String, heads: &[&str], cells: impl Fn(Sum) -> Vec<String>) {
        let mut sums: Vec<_> = self.0.into_iter().collect();
        if sums.is_empty() {
            return;
        }
        sums.sort_by_key(|(_, sum)| std::cmp::Reverse(sum.nanoseconds));
        let row = |&(name, sum): &(&str, Sum)| [vec![printable(name)], cells(sum)].concat();
        let mut rows = vec![heads.iter().map(|&head| head.to_owned()).collect::<Vec<_>>()];
        rows.extend(sums.iter().take(MOST_ROWS).map(row));
        let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
        text.push('\n');
        for row in &rows {
            for (column, cell) in row.iter().enumerate() {
                let width = width(column).unwrap_or(0);
                let _ = match column {
                    0 => write!(text, "{cell:width$}"),
                    _ => write!(text, "  {cell:>width$}"),
                };
            }
            text.push('\n');
        }
        if sums.len() > MOST_ROWS {
            let _ = writeln!(text, "and {} more", sums.len() - MOST_ROWS);
        }
    }
}

/// A name from the program cannot steer the terminal.
fn printable(name: &str) -> String {
    let is_plain = |letter: char| "'\"\\".contains(letter) || letter.escape_debug().len() == 1;
    let one = |it: char| if is_plain(it) { it.to_string() } else { it.escape_debug().to_string() };
    name.chars().map(one).collect()
}

fn ms(nanoseconds: u64) -> String {
    format!("{:.3}", nanoseconds as f64 / 1e6)
}

pub fn text(timeline: &Timeline) -> String {
    let commands = || timeline.commands.iter().filter(|command| command.queue.is_some());
    if timeline.threads.is_empty() {
        return "weft: the program made no OpenCL call\n".into();
    }
    let calls: usize = timeline.threads.iter().map(|thread| thread.calls.len()).sum();
    let length = ms(timeline.span.end - timeline.span.start);
    let mut text =
        format!("weft: {calls} calls and {} commands in {length} ms\n", commands().count());

    let [mut kernels, mut transfers, mut notes, mut unfinished]: [Sums; 4] = Default::default();
    for command in commands() {
        match (command.status, command.work) {
            (None, _) => unfinished.add(&command.name, command.duration(), 0),
            (_, Work::Launch { .. }) => kernels.add(&command.name, command.duration(), 0),
            (_, Work::Transfer { bytes }) => {
                transfers.add(&command.name, command.duration(), bytes)
            }
            (_, Work::Other) => {}
        }
    }
    for note in timeline.threads.iter().flat_map(|thread| &thread.notes) {
        notes.add(&note.title, note.span.end.saturating_sub(note.span.start), 0);
    }
    let plain = |sum: Sum| vec![sum.count.to_string(), ms(sum.nanoseconds)];
    let with = |sum: Sum, last: String| [plain(sum), vec![last]].concat();
    kernels.table(&mut text, &["kernel", "launches", "ms", "ms each"], |sum| {
        with(sum, ms(sum.nanoseconds / sum.count))
    });
    transfers.table(&mut text, &["transfer", "commands", "ms", "bytes", "GB/s"], |sum| {
        let rate = sum.other as f64 / sum.nanoseconds.max(1) as f64;
        [with(sum, sum.other.to_string()), vec![format!("{rate:.2}")]].concat()
    });
    if timeline.processes.len() > 1 {
        let heads = ["process", "commands", "ms", "waited ms"];
        processes(timeline).table(&mut text, &heads, |sum| with(sum, ms(sum.other)));
    }
    notes.table(&mut text, &["Weft's own work", "times", "ms"], plain);

    let mut idle = Sums::default();
    for (queue, _, gap) in gaps(timeline, |command| command.queue.unwrap_or(0)) {
        let title = &timeline.queues[queue].title;
        idle.add(title, gap, 0);
        idle.0.entry(title).and_modify(|sum| sum.other = sum.other.max(gap));
    }
    idle.table(&mut text, &["idle queue", "gaps", "ms", "longest"], |sum| with(sum, ms(sum.other)));
    let heads = ["wait that left every queue idle", "times", "idle ms", "waited ms"];
    serialising_waits(timeline).table(&mut text, &heads, |sum| with(sum, ms(sum.other)));

    let (_, path) = critical_path(timeline);
    let total = path.0.values().map(|sum| sum.nanoseconds).sum::<u64>().max(1);
    path.table(&mut text, &["critical path", "ms", "share"], |sum| {
        let share = 100.0 * sum.nanoseconds as f64 / total as f64;
        vec![ms(sum.nanoseconds), format!("{share:.1}%")]
    });
    unfinished.table(&mut text, &["unfinished at the end", "commands", "ms running"], plain);
    text
}

/// The commands of each process, and its threads' waits for them.
fn processes(timeline: &Timeline) -> Sums<'_> {
    let (mut sums, name) = (Sums::default(), |process: usize| &timeline.processes[process].name);
    for command in timeline.commands.iter().filter(|command| command.queue.is_some()) {
        sums.add(name(timeline.process_of(command)), command.duration(), 0);
    }
    for thread in &timeline.threads {
        let waits = thread.calls.iter().filter(|call| call.waits && !call.is_nested);
        let waited: u64 = waits.map(|call| call.span.end - call.span.start).sum();
        sums.0.entry(name(thread.process)).and_modify(|sum| sum.other += waited);
    }
    sums
}

/// The times between the commands of a group when none of them runs: the group, the command that
/// ended last, and the length.
fn gaps(timeline: &Timeline, group: impl Fn(&Command) -> usize) -> Vec<(usize, usize, u64)> {
    let commands = timeline.commands.iter().enumerate();
    let ran = commands.filter(|(_, it)| it.queue.is_some() && it.status.is_some());
    let mut spans =
        Vec::from_iter(ran.map(|(at, it)| (group(it), it.running.start, it.running.end, at)));
    spans.sort_unstable();
    let (mut gaps, mut last) = (Vec::new(), None);
    for (group, start, end, index) in spans {
        let before = last.filter(|&(same, busy, _)| same == group && start > busy);
        gaps.extend(before.map(|(_, busy, by)| (group, by, start - busy)));
        last = last.max(Some((group, end, index)));
    }
    gaps
}

/// The waits after which their process had nothing running until it enqueued more.
fn serialising_waits(timeline: &Timeline) -> Sums<'_> {
    let calls = timeline.threads.iter().flat_map(|thread| &thread.calls);
    let woken: BTreeMap<usize, &Call> = calls.filter_map(|it| Some((it.woken_by?, it))).collect();
    let mut sums = Sums::default();
    for (_, command, gap) in gaps(timeline, |command| timeline.process_of(command)) {
        if let Some(Call { name, span, .. }) = woken.get(&command) {
            sums.add(name, gap, span.end - span.start);
        }
    }
    sums
}

/// The commands on the critical path.
pub fn critical_commands(timeline: &Timeline) -> Vec<usize> {
    critical_path(timeline).0
}

/// Walks back from the last command to end, always to what held it up: another command, or the
/// thread that enqueued it. Gives the commands on the way, and what the time went to.
fn critical_path(timeline: &Timeline) -> (Vec<usize>, Sums<'_>) {
    let commands = &timeline.commands;
    let end_of = |&index: &usize| commands[index].running.end;
    let (mut path, mut sums) = (Vec::new(), Sums::default());
    let mut next =
        (0..commands.len()).filter(|&it| commands[it].status.is_some()).max_by_key(end_of);
    while let Some(index) = next.filter(|_| path.len() < commands.len()) {
        let command = &commands[index];
        path.push(index);
        sums.add(&command.name, command.duration(), 0);
        sums.add("(waiting to start)", command.running.start - command.ready, 0);
        next = command.predecessors().max_by_key(end_of).filter(|it| end_of(it) > command.queued);
        if next.is_none() {
            let calls = &timeline.threads[command.thread].calls;
            let earlier = &calls[..calls.partition_point(|call| call.span.start <= command.queued)];
            let wakes = |it: &Call| it.span.end <= command.queued && it.woken_by.is_some();
            let wait = earlier.iter().rposition(wakes);
            next = wait.and_then(|wait| earlier[wait].woken_by);
            let since = next.as_ref().map_or(timeline.span.start, end_of);
            add_host_time(&mut sums, &earlier[wait.unwrap_or(0)..], since..command.queued);
        }
    }
    (path, sums)
}

fn add_host_time<'a>(sums: &mut Sums<'a>, calls: &'a [Call], span: Range<u64>) {
    let mut own = span.end.saturating_sub(span.start);
    for call in calls.iter().filter(|call| !call.is_nested) {
        let within = call.span.end.min(span.end).saturating_sub(call.span.start.max(span.start));
        sums.add(&call.name, within, 0);
        own = own.saturating_sub(within);
    }
    sums.add("(the program's own code)", own, 0);
}
