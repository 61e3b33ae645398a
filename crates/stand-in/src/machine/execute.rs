//! Runs a grid, block after block, and finds the memory behind each address.
//!
//! The kernel runs as a coroutine, which a fault leaves for good.

use std::cell::Cell;
use std::ops::Range;
use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;

use corosensei::stack::{DefaultStack, Stack};
use corosensei::{Coroutine, CoroutineResult, Yielder};
use parking_lot::Mutex;
use weftcl_abi::{Launch, Span};
use weftcl_ir::Space;
use weftcl_ptx_reader::window;

use super::instrument::{self, Action, Site};
use super::{CONSTANT_BYTES, FIRST_SHARED, Grid, Module};
use crate::memory::{self, Bytes, Kind, RUBBISH};
use crate::status::{Refusal, Result};

/// The `.local` space is one mapping: the threads' frames at the bottom, and the stack at the top.
const PRIVATE_BYTES: u64 = 640 << 20;
const FRAMES: Range<u64> = 1 << 20..PRIVATE_BYTES - (64 << 20);

static PRIVATE: LazyLock<Mutex<DefaultStack>> = LazyLock::new(|| {
    Mutex::new(DefaultStack::new(PRIVATE_BYTES as usize).expect("room for a stack"))
});

/// The global memory that a kernel may use.
#[derive(Clone, Copy)]
pub enum Reach<'a> {
    Device(usize),
    Host(&'a [Range<u64>]),
}

/// Some addresses of a state space, and where the first of them is in the host's memory.
struct Run {
    addresses: Range<u64>,
    host: u64,
}

impl Run {
    fn new(first: u64, size: usize, host: usize) -> Self {
        Self { addresses: first..first + size as u64, host: host as u64 }
    }
}

struct Running<'a> {
    module: &'a Module,
    reach: Reach<'a>,
    shared: Bytes,
    params: Bytes,
    private_base: u64,
    block: Cell<[u64; 3]>,
    yielder: Cell<*const Yielder<(), Refusal>>,
}

pub fn run(module: &Module, index: usize, grid: Grid, params: &[u8], reach: Reach) -> Result {
    let (entry, mut stack) = (&module.image.entries[index], PRIVATE.lock());
    let private_base = stack.base().get() as u64 - PRIVATE_BYTES;
    let _mode = weftcl_runtime::DefaultMode::enter();
    let compile = || instrument::compile(module, entry, private_base);
    let compiled =
        module.compiled[index].get_or_init(|| corosensei::on_stack(&mut *stack, compile));
    let compiled = compiled.as_ref().map_err(Refusal::clone)?;
    compiled.sites.iter().for_each(|site| site.count.store(0, Relaxed));

    let dynamic = entry.shared.size.next_multiple_of(128);
    let shared_bytes = if grid.shared_bytes == 0 {
        entry.shared.size
    } else {
        dynamic + u64::from(grid.shared_bytes)
    };
    let running = Running {
        module,
        reach,
        shared: Bytes::new(shared_bytes as usize)?,
        params: Bytes::new(params.len())?,
        private_base,
        block: Cell::default(),
        yielder: Cell::new(std::ptr::null()),
    };
    // SAFETY: the memory was just made with this size.
    unsafe { params.as_ptr().copy_to(running.params.start as *mut u8, params.len()) };
    let kinds = module
        .info(index)
        .iter()
        .flat_map(|info| &info.args)
        .map(|arg| arg.kind)
        .collect::<Vec<_>>();
    let words = entry.params.iter().zip(kinds).map(|(place, kind)| match kind {
        weftcl_ir::ArgKind::Scalar => {
            params[place.clone()].iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
        }
        _ => CONSTANT_BYTES + place.start as u64,
    });
    let words: Vec<u64> = words.chain([FIRST_SHARED + dynamic]).collect();
    let (blocks, threads) = (grid.blocks.map(u64::from), grid.threads.map(u64::from));
    let frame_bytes = compiled.code.needs.scratch_bytes(threads.iter().product());
    require!(frame_bytes <= FRAMES.end - FRAMES.start, OutOfMemory, "no room for local memory");
    let tables: Vec<u64> = compiled.tables.iter().map(|table| table.as_ptr() as u64).collect();
    let launch = Launch {
        args: words.as_ptr(),
        globals: tables.as_ptr(),
        work_dim: 3,
        global_offset: [0; 3],
        global_size: [0, 1, 2].map(|at| blocks[at] * threads[at]),
        local_size: threads,
        enqueued_local_size: threads,
        num_groups: blocks,
        host: translate,
        host_data: (&raw const running).cast(),
    };
    let all_blocks = |yielder: &Yielder<(), Refusal>, ()| {
        running.yielder.set(yielder);
        let (shared, frames) =
            (running.shared.start as *mut u8, (private_base + FRAMES.start) as *mut u8);
        for number in 0..blocks.iter().product() {
            let start = [
                number % blocks[0],
                number / blocks[0] % blocks[1],
                number / blocks[0] / blocks[1],
            ];
            running.block.set(start);
            // SAFETY: the memory has the sizes that the code needs, and the code reaches all other
            // memory through `translate`.
            unsafe {
                shared.write_bytes(RUBBISH, running.shared.size);
                let span = Span { start, end: start.map(|id| id + 1) };
                compiled.code.entry()(&launch, &span, shared, frames);
            }
        }
    };
    // SAFETY: the coroutine ends here, before what it borrows. After a fault its stack holds only
    // generated code and frames with nothing to drop.
    unsafe {
        let mut coroutine = Coroutine::with_stack_unchecked(&mut *stack, all_blocks);
        let CoroutineResult::Yield(fault) = coroutine.resume(()) else { return Ok(()) };
        coroutine.force_reset();
        Err(fault)
    }
}

/// Answers a site that does not know an address, or that fetches from the texture with that handle.
/// It also tells the time.
unsafe extern "C" fn translate(
    launch: *const Launch,
    call: u64,
    site: u64,
    address: u64,
    place: u64,
) -> u64 {
    if call == weftcl_ir::HostCall::Clock as u64 {
        return std::time::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_nanos() as u64);
    }
    // SAFETY: generated code passes its launch and one of its sites, which outlive it.
    let (running, site) =
        unsafe { (&*(*launch).host_data.cast::<Running>(), &*(site as *const Site)) };
    let answer = match site.action {
        Action::Fetch(fetch) => {
            let place = [place as u32, (place >> 32) as u32];
            fetch.perform(running.module.device, address, place).map(u64::from)
        }
        _ => running.learn(site, address).map(|()| address.wrapping_add(site.shift.load(Relaxed))),
    };
    match answer {
        Ok(answer) => answer,
        Err(fault) => {
            let fault = running.explain(site, fault);
            // SAFETY: this is the coroutine that the yielder belongs to.
            unsafe { &*running.yielder.get() }.suspend(fault);
            unreachable!("nothing resumes a kernel after a fault")
        }
    }
}

impl Running<'_> {
    fn learn(&self, site: &Site, address: u64) -> Result {
        let &Site { action, bytes, align, .. } = site;
        require!(action != Action::Trap, LaunchFailed, "a thread trapped");
        let in_window = |&space: &Space| address >> 48 == window(space) >> 48;
        let (space, first) = match site.space {
            Space::Generic => {
                let space =
                    [Space::Local, Space::Private, Space::Constant].into_iter().find(in_window);
                space.map_or((Space::Global, 0), |space| (space, window(space)))
            }
            named => (named, 0),
        };
        let (own, name) = (address - first, state_space(space));
        let what = || format!("{action:?} of {bytes} bytes at {name} address {own:#x}");
        let allowed = match space {
            Space::Constant => action == Action::Read,
            Space::Private => action != Action::Atomic,
            _ => true,
        };
        require!(allowed, InvalidAddressSpace, "{}", what());
        require!(
            own.is_multiple_of(align),
            MisalignedAddress,
            "{}, not aligned to {align}",
            what()
        );
        let Some(Run { addresses, host }) = self.nearest(space, own) else {
            return Err(refusal!(IllegalAddress, "{}, where there is no memory", what()));
        };
        // Atomics on bytes and halves use the whole word around them.
        let end = addresses.end.next_multiple_of(4);
        let count = (end - addresses.start + 1).saturating_sub(bytes);
        let within = own.wrapping_sub(addresses.start) < count;
        require!(within, IllegalAddress, "{}, outside {:#x}..{end:#x}", what(), addresses.start);
        site.start.store(first + addresses.start, Relaxed);
        site.count.store(count, Relaxed);
        site.shift.store(host.wrapping_sub(first + addresses.start), Relaxed);
        Ok(())
    }

    /// The run of memory that an address is in, if it is in any.
    fn nearest(&self, space: Space, address: u64) -> Option<Run> {
        let whole = |first, bytes: &Bytes| Run::new(first, bytes.size, bytes.start);
        let allocated = |device| {
            let reachable = |kind| !matches!(kind, Kind::Device(owner) if owner != device);
            let found = memory::before(address).filter(|found| reachable(found.kind))?;
            Some(whole(found.address, &found.bytes))
        };
        match (space, self.reach) {
            (Space::Local, _) => Some(whole(FIRST_SHARED, &self.shared)),
            (Space::Private, _) => Some(Run {
                addresses: FRAMES.start..PRIVATE_BYTES,
                host: self.private_base + FRAMES.start,
            }),
            (Space::Constant, _) if address >= CONSTANT_BYTES => {
                Some(whole(CONSTANT_BYTES, &self.params))
            }
            (Space::Constant, _) => {
                let size = self.module.image.constant_bytes as usize;
                Some(Run::new(0, size, self.module.variables.as_ref()?.bytes.start))
            }
            (_, Reach::Device(device)) => allocated(device),
            (_, Reach::Host(memory)) => {
                let given =
                    memory.iter().filter(|run| run.contains(&address)).max_by_key(|run| run.end);
                let given = given.map(|run| Run { addresses: run.clone(), host: run.start });
                given.or_else(|| allocated(self.module.device))
            }
        }
    }

    fn explain(&self, site: &Site, fault: Refusal) -> Refusal {
        let (line, block) = (site.line, self.block.get());
        let text = self.module.image.text.lines().nth((line as usize).wrapping_sub(1));
        let place = format!("block {block:?}, line {line}: `{}`", text.unwrap_or_default().trim());
        Refusal { reason: format!("{}, in {place}", fault.reason), ..fault }
    }
}

fn state_space(space: Space) -> &'static str {
    match space {
        Space::Local => "shared",
        Space::Private => "local",
        Space::Constant => "constant",
        Space::Global | Space::Generic => "global",
    }
}
