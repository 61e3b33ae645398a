//! Runs compiled code on a case's launches, and compares what it leaves with what is expected.
//!
//! Every piece of memory touches an inaccessible page, so a stray access faults. The code runs in a
//! child process, so a fault or an endless loop is a result like any other.

use std::ptr::{null, null_mut};

use weftcl_abi::{self as abi, Entry, LocalLayout, Needs, Span};
use weftcl_ir::{ArgKind, FuncId, Module, Space};

use crate::ast::{Arg, Case, Launch};
use crate::eval::{Chunk, Expected};
use crate::rng::Rng;

/// What fills memory that no correct kernel reads.
const JUNK: u8 = 0xa5;
/// Wide enough that lanes with a stride do not jump over it.
const GUARD: usize = 1 << 20;
const CPU_SECONDS: u64 = 2;

/// Memory between two guards that a child process shares.
pub(crate) struct Guarded {
    mapping: *mut u8,
    /// The accessible bytes, a whole number of pages.
    room: usize,
    /// Where the contents are within them.
    contents: std::ops::Range<usize>,
}

impl Guarded {
    pub fn new(size: u64, at_end: bool) -> Self {
        // SAFETY: this takes no pointer.
        let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let (size, room) = (size as usize, (size as usize).next_multiple_of(page));
        let flags = libc::MAP_SHARED | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: the mapping is new, and only a part within it is opened.
        let mapping = unsafe {
            let mapping = libc::mmap(null_mut(), room + 2 * GUARD, libc::PROT_NONE, flags, -1, 0);
            assert!(mapping != libc::MAP_FAILED, "cannot map {size} bytes");
            libc::mprotect(mapping.add(GUARD), room, libc::PROT_READ | libc::PROT_WRITE);
            mapping.cast()
        };
        let contents = if at_end { room - size..room } else { 0..size };
        let mut memory = Self { mapping, room, contents };
        memory.slack().for_each(|byte| *byte = JUNK);
        memory
    }

    fn holding(bytes: &[u8], align: u32) -> Self {
        let mut memory = Self::new((bytes.len() as u64).next_multiple_of(align.into()), true);
        memory.bytes()[..bytes.len()].copy_from_slice(bytes);
        memory
    }

    /// Local or scratch memory, which vectors may overhang but not change beyond its ends.
    fn for_group(size: u64) -> Self {
        let padded = vec![JUNK; size as usize + 2 * abi::OVERHANG];
        let mut memory = Self::holding(&padded, abi::ALIGN as u32);
        let start = memory.contents.start + abi::OVERHANG;
        memory.all().fill(JUNK);
        memory.contents = start..start + size as usize;
        memory
    }

    fn all(&mut self) -> &mut [u8] {
        // SAFETY: these bytes are mapped, and no child is running while they are borrowed.
        unsafe { std::slice::from_raw_parts_mut(self.mapping.add(GUARD), self.room) }
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        let contents = self.contents.clone();
        &mut self.all()[contents]
    }

    /// What lies between the contents and the guards.
    fn slack(&mut self) -> impl Iterator<Item = &mut u8> {
        let std::ops::Range { start, end } = self.contents;
        let (before, after) = self.all().split_at_mut(end);
        before[..start].iter_mut().chain(after)
    }

    pub fn address(&self) -> u64 {
        (self.mapping as usize + GUARD + self.contents.start) as u64
    }

    pub fn addresses(&self) -> std::ops::Range<u64> {
        self.address()..self.address() + self.contents.len() as u64
    }
}

impl Drop for Guarded {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `new` made.
        unsafe { libc::munmap(self.mapping.cast(), self.room + 2 * GUARD) };
    }
}

/// The buffers of a launch, by the parameter that owns each.
pub(crate) struct Buffers(pub std::collections::BTreeMap<usize, Guarded>);

impl Buffers {
    /// Some end against a guard, and the others start against one.
    pub fn new(launch: &Launch, expected: &Expected, percent_at_end: u64) -> Self {
        let buffers = expected.iter().map(|(&memory, buffer)| {
            let at_end = Rng::new(launch.data_seed, memory as u64).percent(percent_at_end);
            let mut guarded = Guarded::new(buffer.size, at_end);
            for Chunk { offset, before, .. } in &buffer.chunks {
                guarded.bytes()[*offset as usize..][..before.len()].copy_from_slice(before);
            }
            (memory, guarded)
        });
        Self(buffers.collect())
    }

    pub fn check(&mut self, case: &Case, expected: &Expected) -> Result<(), String> {
        if self.0.values_mut().flat_map(Guarded::slack).any(|byte| *byte != JUNK) {
            return Err("stray write: beside a buffer".into());
        }
        for ((&memory, buffer), guarded) in expected.iter().zip(self.0.values_mut()) {
            for chunk in &buffer.chunks {
                compare(case, memory, chunk, &guarded.bytes()[chunk.offset as usize..])?;
            }
        }
        Ok(())
    }
}

/// Says where the bytes of a chunk are wrong, if they are.
pub fn compare(case: &Case, memory: usize, chunk: &Chunk, got: &[u8]) -> Result<(), String> {
    let wrong = |at: &usize| chunk.after[*at].is_some_and(|want| want != got[*at]);
    let Some(at) = (0..chunk.after.len()).find(wrong) else { return Ok(()) };
    let param = &case.program.kernel().variables[memory];
    let (offset, size) = (chunk.offset + at as u64, param.ty.element().size());
    Err(format!(
        "wrong result: byte {} of {}[{}] is {:#04x}, not {:#04x} (it was {:#04x})",
        offset % size,
        param.name,
        offset / size,
        got[at],
        chunk.after[at].unwrap_or(0),
        chunk.before[at],
    ))
}

/// A kernel in machine code, with the unoptimised module that it came from.
#[derive(Clone, Copy)]
pub struct Runnable<'a> {
    pub module: &'a Module,
    pub kernel: FuncId,
    pub entry: Entry,
    pub needs: Needs,
}

impl Runnable<'_> {
    pub fn check(self, case: &Case, expected: &[Expected]) -> Result<(), String> {
        case.launches.iter().zip(expected).enumerate().try_for_each(
            |(index, (launch, expected))| {
                self.check_launch(case, launch, expected)
                    .map_err(|why| format!("{why} in launch {index}"))
            },
        )
    }

    fn check_launch(self, case: &Case, launch: &Launch, expected: &Expected) -> Result<(), String> {
        let mut buffers = Buffers::new(launch, expected, 70);
        let mut constants = Vec::new();
        let mut constant = |bytes: &[u8], align| {
            constants.push(Guarded::holding(bytes, align));
            constants[constants.len() - 1].address()
        };
        let globals = Vec::from_iter(self.module.globals.values().map(|global| {
            let mut bytes = global.init.clone().unwrap_or_default();
            bytes.resize(global.size as usize, 0);
            if global.space == Space::Local { 0 } else { constant(&bytes, global.align) }
        }));
        let mut local_size = LocalLayout::new(self.module, self.kernel).size;
        let info = self.module.functions[self.kernel].kernel.as_ref().expect("it is a kernel");
        let params = case.program.kernel().variables.iter().zip(&info.args);
        let args =
            launch.args.iter().zip(params).map(|(arg, (param, info))| match (arg, info.kind) {
                (Arg::Value(bits), ArgKind::Bytes { align, .. }) => {
                    constant(&param.ty.encode(bits), align)
                }
                (Arg::Value(bits), _) => bits[0],
                (Arg::Buffer { memory, offset }, _) => buffers.0[memory].address() + offset,
                (Arg::Local(size), _) => {
                    local_size = local_size.next_multiple_of(abi::ALIGN as u64) + size;
                    local_size - size
                }
            });
        let args = Vec::from_iter(args);
        let record = abi::Launch {
            args: args.as_ptr(),
            globals: globals.as_ptr(),
            work_dim: launch.dimensions as u64,
            global_offset: launch.offset,
            global_size: launch.global(),
            local_size: launch.local,
            enqueued_local_size: launch.local,
            num_groups: launch.all_groups(),
            host: no_host_call,
            host_data: null(),
        };
        let mut local = Guarded::for_group(local_size);
        let mut scratch = Guarded::for_group(self.needs.scratch_bytes(launch.group_items()));
        let mut spans = Vec::new();
        let mut rng = Rng::new(launch.data_seed, 99);
        alike(launch).into_iter().for_each(|span| split(span, &mut rng, &mut spans));
        in_child(|| {
            for span in &spans {
                let record = abi::Launch { local_size: launch.size_of(span.start), ..record };
                // SAFETY: the record and both memories are as the entry's contract has them, and
                // code that breaks it can harm only this child.
                unsafe {
                    (self.entry)(&record, span, local.address() as _, scratch.address() as _)
                };
            }
        })?;
        if local.slack().chain(scratch.slack()).any(|byte| *byte != JUNK) {
            return Err("stray write: beside local memory or scratch memory".into());
        }
        buffers.check(case, expected)
    }
}

extern "C" fn no_host_call(_: *const abi::Launch, _: u64, _: u64, _: u64, _: u64) -> u64 {
    std::process::abort()
}

/// The work-groups that run, as boxes in each of which they have one size.
fn alike(launch: &Launch) -> Vec<Span> {
    let mut spans = vec![Span { start: [0; 3], end: launch.groups }];
    for axis in (0..3).filter(|&axis| launch.missing[axis] > 0 && launch.groups[axis] > 1) {
        let mut last = spans.clone();
        spans.iter_mut().for_each(|span| span.end[axis] -= 1);
        last.iter_mut().for_each(|span| span.start[axis] = span.end[axis] - 1);
        spans.extend(last);
    }
    spans
}

/// Cuts a box of work-groups into smaller ones, in any order.
fn split(span: Span, rng: &mut Rng, spans: &mut Vec<Span>) {
    let axes = Vec::from_iter((0..3).filter(|&axis| span.end[axis] - span.start[axis] > 1));
    let Some(axis) = rng.try_pick(&axes).filter(|_| rng.percent(45)) else {
        return spans.push(span);
    };
    let cut = rng.range(span.start[axis] + 1, span.end[axis] - 1);
    let mut halves = [span; 2];
    (halves[0].end[axis], halves[1].start[axis]) = (cut, cut);
    halves.rotate_left(rng.below(2) as usize);
    halves.into_iter().for_each(|half| split(half, rng, spans));
}

/// Runs `work`, which must not allocate or lock, in a child process.
fn in_child(work: impl FnOnce()) -> Result<(), String> {
    let mut status = 0;
    // SAFETY: the child makes only calls that are safe after `fork`, and never returns.
    unsafe {
        let child = libc::fork();
        assert!(child >= 0, "cannot fork");
        if child == 0 {
            libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
            let limit = libc::rlimit { rlim_cur: CPU_SECONDS, rlim_max: CPU_SECONDS + 1 };
            libc::setrlimit(libc::RLIMIT_CPU, &limit);
            work();
            libc::_exit(0);
        }
        assert_eq!(libc::waitpid(child, &mut status, 0), child);
    }
    match libc::WTERMSIG(status) {
        0 => Ok(()),
        libc::SIGXCPU => Err(format!("hang: over {CPU_SECONDS} s")),
        signal => Err(format!("crash: signal {signal}")),
    }
}
