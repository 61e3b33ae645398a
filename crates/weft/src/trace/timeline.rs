//! What a traced program did, put together from its journal. Times are nanoseconds.

use std::collections::HashMap;
use std::ops::Range;
use std::path::PathBuf;
use std::rc::Rc;

use weftcl_trace::flags;
use weftcl_trace::journal::{self, Kind, Record};

/// The calls that wait for commands without enqueuing one.
/// CUDA's and HIP's are without their prefix.
const WAITING_CALLS: [&str; 10] = [
    "clFinish",
    "clWaitForEvents",
    "DeviceSynchronize",
    "EventSynchronize",
    "StreamSynchronize",
    "ThreadSynchronize",
    "StreamDestroy",
    "Free",
    "FreeHost",
    "HostFree",
];

#[derive(Default)]
pub struct Timeline {
    /// From the first record to the last.
    pub span: Range<u64>,
    pub processes: Vec<Process>,
    pub threads: Vec<Thread>,
    pub queues: Vec<Queue>,
    pub commands: Vec<Command>,
}

pub struct Process {
    /// Another process may have the same, on another machine or after `exec`.
    pub id: u32,
    pub name: String,
    pub machine: String,
    pub rank: Option<u64>,
    /// What makes a time of day of its machine's clock.
    shift: u64,
    queues: usize,
}

pub struct Thread {
    pub process: usize,
    pub id: u32,
    pub name: String,
    /// In the order in which they began. Those of a callback lie within another.
    pub calls: Vec<Call>,
    pub notes: Vec<Note>,
}

pub struct Call {
    pub name: Rc<str>,
    pub span: Range<u64>,
    /// `None` if it never returned.
    pub code: Option<i32>,
    pub is_nested: bool,
    pub waits: bool,
    /// The last command to end while it waited.
    pub woken_by: Option<usize>,
}

/// Something that Weft did of its own accord.
pub struct Note {
    pub title: String,
    pub detail: String,
    pub span: Range<u64>,
}

#[derive(Default)]
pub struct Queue {
    pub process: usize,
    pub name: String,
    /// The name, after that of its process if there are several.
    pub title: String,
    /// The last command that all later ones wait for, and those that it does not wait for.
    barrier: Option<usize>,
    others: Vec<usize>,
}

#[derive(Clone, Copy)]
pub enum Work {
    Launch { global_size: [u64; 3], local_size: [u64; 3] },
    Transfer { bytes: u64 },
    Other,
}

/// A command, or a user event, which has no queue and never starts.
pub struct Command {
    pub name: Rc<str>,
    pub work: Work,
    pub queue: Option<usize>,
    /// The thread that enqueued it.
    pub thread: usize,
    pub queued: u64,
    /// When all that it waits for had ended.
    pub ready: u64,
    /// A nanosecond if it ended without starting, and empty if it did neither.
    pub running: Range<u64>,
    /// `None` if it never ended.
    pub status: Option<i32>,
    /// What its queue puts before it, and its wait list.
    pub after: Vec<usize>,
    pub events: Vec<usize>,
}

impl Command {
    pub fn predecessors(&self) -> impl Iterator<Item = usize> {
        self.after.iter().chain(&self.events).copied()
    }

    pub fn duration(&self) -> u64 {
        self.running.end - self.running.start
    }
}

/// Gives the kernels of CUDA, HIP and SYCL, which come last in a text, the names that they have in C++.
fn readable(text: &str) -> String {
    let (words, name) = text.split_at(text.rfind(' ').map_or(0, |space| space + 1));
    let symbol = cpp_demangle::Symbol::new(name).ok().filter(|_| name.starts_with("_Z"));
    let options = cpp_demangle::DemangleOptions::new().no_return_type();
    let plain = symbol.and_then(|symbol| symbol.demangle_with_options(&options).ok());
    // SYCL names a kernel after a type.
    let name = plain.as_deref().unwrap_or(name).trim_start_matches("typeinfo name for ");
    [words, name].concat()
}

/// Stands for a time until its record comes.
const NEVER: u64 = u64::MAX;

#[derive(Default)]
struct Reader {
    timeline: Timeline,
    /// What is shown for each name in the journal.
    names: HashMap<String, Rc<str>>,
    /// Indices, by process and by what the journal calls them.
    threads: HashMap<(usize, u32), usize>,
    queues: HashMap<(usize, u64), usize>,
    commands: HashMap<(usize, u64), usize>,
    /// The calls in progress on each thread.
    open: Vec<Vec<usize>>,
}

impl Timeline {
    pub fn read(directories: &[PathBuf]) -> std::io::Result<Self> {
        let mut reader = Reader::default();
        journal::read(directories, |record| reader.take(record))?;
        let mut timeline = reader.timeline;
        timeline.settle_commands();
        timeline.settle_calls();
        for Queue { process, name, title, .. } in &mut timeline.queues {
            *title = match &timeline.processes[..] {
                [_] => name.clone(),
                all => format!("{}, {name}", all[*process].name),
            };
        }
        Ok(timeline)
    }

    pub fn process_of(&self, command: &Command) -> usize {
        self.threads[command.thread].process
    }

    /// Ends what the program left unfinished, and finds when each command became ready.
    fn settle_commands(&mut self) {
        for command in &mut self.commands {
            let end = command.running.end.min(self.span.end).max(command.queued.min(self.span.end));
            // Perfetto binds no arrow to a slice of no length.
            let latest_start = end.saturating_sub(command.status.is_some().into());
            command.queued = command.queued.min(latest_start);
            // An accelerator's clock is only close to the host's.
            command.running = command.running.start.clamp(command.queued, latest_start)..end;
        }
        for index in 0..self.commands.len() {
            let command = &self.commands[index];
            let ends = command.predecessors().map(|first| self.commands[first].running.end);
            let ready = ends.fold(command.queued, u64::max).min(command.running.start);
            self.commands[index].ready = ready;
        }
    }

    fn settle_calls(&mut self) {
        let ran = self.commands.iter().enumerate().filter(|(_, it)| it.queue.is_some());
        let mut ends: Vec<_> =
            ran.map(|(index, it)| (self.process_of(it), it.running.end, index)).collect();
        ends.sort_unstable();
        for Thread { process, calls, .. } in &mut self.threads {
            for call in calls {
                call.span.end = call.span.end.min(self.span.end);
                if call.waits {
                    let before =
                        ends.partition_point(|it| (it.0, it.1) <= (*process, call.span.end));
                    let last = ends[..before].last();
                    let within = last.filter(|it| it.0 == *process && it.1 >= call.span.start);
                    call.woken_by = within.map(|it| it.2);
                }
            }
        }
    }
}

impl Reader {
    fn take(&mut self, record: Record<'_>) {
        if record.process == self.timeline.processes.len() {
            self.add_process(&record);
        }
        let shift = self.timeline.processes[record.process].shift;
        let record = &Record { time: record.time.saturating_add(shift), ..record };
        let &Record { kind, process, time, text, numbers, .. } = record;
        let span = &mut self.timeline.span;
        *span = if span.end == 0 { time..time } else { span.start.min(time)..span.end.max(time) };
        if kind == Kind::Process {
            return;
        }
        let thread = self.thread(record);
        let code = |at: usize| numbers.get(at).map_or(0, |&code| code as i32);
        match (kind, numbers) {
            (Kind::Thread, _) => self.timeline.threads[thread].name = text.into(),
            (Kind::CallBegan, _) => {
                let bare = text.trim_start_matches("cuda").trim_start_matches("hip");
                let (name, waits) = (self.name(text), WAITING_CALLS.contains(&bare));
                let (calls, open) =
                    (&mut self.timeline.threads[thread].calls, &mut self.open[thread]);
                let (span, is_nested) = (time..NEVER, !open.is_empty());
                open.push(calls.len());
                calls.push(Call { name, span, code: None, is_nested, waits, woken_by: None });
            }
            (Kind::CallEnded, _) => {
                if let Some(call) = self.open[thread].pop() {
                    let call = &mut self.timeline.threads[thread].calls[call];
                    (call.span.end, call.code) = (time, Some(code(0)));
                }
            }
            (Kind::Queue, &[address]) => _ = self.add_queue(process, address, text),
            (Kind::QueueName, &[address]) => {
                if let Some(&queue) = self.queues.get(&(process, address)) {
                    self.timeline.queues[queue].name = text.into();
                }
            }
            (Kind::Enqueued, &[id, bits, queue, ref work @ ..]) => {
                self.enqueue(record, thread, [id, bits, queue], work);
            }
            (Kind::WaitsFor, &[then, first]) => {
                let [then, first] = [then, first].map(|id| self.command(process, thread, id));
                self.timeline.commands[then].events.push(first);
            }
            (Kind::Started, &[id]) => {
                let command = self.command(process, thread, id);
                self.timeline.commands[command].running.start = time;
            }
            (Kind::Ended, &[id, ..]) => {
                let command = self.command(process, thread, id);
                let command = &mut self.timeline.commands[command];
                (command.running.end, command.status) = (time, Some(code(1)));
                if command.queue.is_none() {
                    (command.thread, command.queued) = (thread, time);
                }
            }
            (Kind::Note, &[since]) => {
                let (title, detail) = text.rsplit_once('\0').unwrap_or((text, ""));
                let span = since.saturating_add(shift)..time;
                let note = Note { title: readable(title), detail: detail.into(), span };
                self.timeline.threads[thread].notes.push(note);
            }
            _ => {}
        }
    }

    /// A process's first record describes it.
    fn add_process(&mut self, record: &Record<'_>) {
        let (machine, program) = record.text.split_once('\0').unwrap_or_default();
        let [id, shift, rank] = [0, 1, 2].map(|at| record.numbers.get(at).copied());
        let (id, processes) = (id.unwrap_or(0) as u32, &mut self.timeline.processes);
        // Those of one machine have one clock, and stay exactly in step.
        let neighbour = processes.iter().find(|other| other.machine == machine);
        let shift = neighbour.map(|it| it.shift).or(shift).unwrap_or(0);
        let name =
            rank.map_or(format!("{program} {id}"), |rank| format!("rank {rank} of {program}"));
        processes.push(Process { id, name, machine: machine.into(), rank, shift, queues: 0 });
    }

    fn name(&mut self, text: &str) -> Rc<str> {
        let known = self.names.get(text).cloned();
        known.unwrap_or_else(|| {
            self.names.entry(text.into()).or_insert(readable(text).into()).clone()
        })
    }

    fn thread(&mut self, &Record { process, thread: id, .. }: &Record<'_>) -> usize {
        *self.threads.entry((process, id)).or_insert_with(|| {
            let (name, calls, notes) = Default::default();
            self.timeline.threads.push(Thread { process, id, name, calls, notes });
            self.open.push(Vec::new());
            self.open.len() - 1
        })
    }

    fn add_queue(&mut self, process: usize, address: u64, device: &str) -> usize {
        let Timeline { processes, queues, .. } = &mut self.timeline;
        processes[process].queues += 1;
        let name = format!("queue {} on {device}", processes[process].queues);
        self.queues.insert((process, address), queues.len());
        queues.push(Queue { process, name, ..Queue::default() });
        queues.len() - 1
    }

    /// What was never enqueued is a user event.
    fn command(&mut self, process: usize, thread: usize, id: u64) -> usize {
        *self.commands.entry((process, id)).or_insert_with(|| {
            self.timeline.commands.push(Command {
                name: "user event".into(),
                work: Work::Other,
                queue: None,
                thread,
                queued: NEVER,
                ready: NEVER,
                running: NEVER..NEVER,
                status: None,
                after: Vec::new(),
                events: Vec::new(),
            });
            self.timeline.commands.len() - 1
        })
    }

    fn enqueue(&mut self, record: &Record<'_>, thread: usize, head: [u64; 3], work: &[u64]) {
        let ([id, bits, address], process) = (head, record.process);
        let call = self.open[thread].last().map(|&call| {
            let call = &mut self.timeline.threads[thread].calls[call];
            call.waits |= bits & flags::BLOCKING != 0;
            call.name.clone()
        });
        let call = call.as_deref().unwrap_or("command");
        // A CUDA call makes markers of its own accord, to keep streams in order.
        let own = Some(record.text).filter(|text| !text.is_empty() && !call.starts_with("cl"));
        let call = own.unwrap_or(call.trim_start_matches("clEnqueue"));
        let (name, work) = match *work {
            [x, y, z, a, b, c] => {
                (record.text, Work::Launch { global_size: [x, y, z], local_size: [a, b, c] })
            }
            [bytes] => (call, Work::Transfer { bytes }),
            _ => (call, Work::Other),
        };
        let name = self.name(name);
        let known = self.queues.get(&(process, address)).copied();
        let queue =
            known.unwrap_or_else(|| self.add_queue(process, address, "the parent's device"));
        let index = self.command(process, thread, id);

        let Queue { barrier, others, .. } = &mut self.timeline.queues[queue];
        let mut after = Vec::from_iter(*barrier);
        if bits & flags::AFTER_EARLIER != 0 {
            after.append(others);
        }
        match bits & flags::BEFORE_LATER {
            0 => others.push(index),
            _ => *barrier = Some(index),
        }
        let command = &mut self.timeline.commands[index];
        (command.name, command.work, command.after) = (name, work, after);
        (command.queue, command.thread, command.queued) = (Some(queue), thread, record.time);
    }
}
