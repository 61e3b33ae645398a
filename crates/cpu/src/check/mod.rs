//! Runs kernels under `weft check`.
//!
//! An [instrumented](weftcl_instrument) kernel runs in the simple form, one work-group after another
//! on one thread. So what is found never depends on timing, and no state here needs a lock. Its
//! `hooks` judge each access (`access.rs`) against its object (`objects.rs`), the bytes that have been
//! written (`shadow.rs`), and the earlier accesses (`cells.rs`) that nothing puts before it (`order.rs`).

mod access;
mod barrier;
mod cells;
mod describe;
mod faults;
mod footprint;
mod groups;
mod hooks;
mod names;
mod objects;
mod order;
pub mod shadow;

use std::cell::Cell;
use std::sync::{Arc, OnceLock};

use weftcl_abi::LocalLayout;
use weftcl_check::{Finding, Footprint};
use weftcl_instrument::{Facts, GAP, Instrumented, MAX_ACCESS, Mailbox, Reach, What};
use weftcl_ir::{FuncId, Module};
use weftcl_runtime::Access;
use weftcl_runtime::device::{Arg, DeviceError, NdRange};

use self::barrier::Arrivals;
use self::cells::Arena;
use self::faults::Faults;
use self::groups::Seat;
use self::objects::Objects;
use self::order::Order;
use crate::code::{Code, Failure, contain};
use crate::family::Member;
use crate::program::Variables;
use crate::run::Frame;

thread_local! {
    /// What the flags of each argument allow the next launch from this thread.
    static ALLOWED: Cell<Vec<Access>> = const { Cell::new(Vec::new()) };
}

pub fn limit_next_launch(allowed: Vec<Access>) {
    let _ = ALLOWED.try_with(|next| next.set(allowed));
}

/// A kernel with its checks, which are put in at its first launch.
pub struct Checked {
    module: Arc<Module>,
    id: FuncId,
    variables: Arc<Variables>,
    compiled: OnceLock<Result<Compiled, Failure>>,
}

struct Compiled {
    code: Code,
    frame: Frame,
    locals: LocalLayout,
    facts: Facts,
    /// By site, to be at hand. Other sites than accesses have a filler.
    reaches: Vec<Reach>,
}

/// A launch, as the parts of the checker see it.
#[derive(Clone, Copy)]
struct Subject<'a> {
    kernel: &'a Checked,
    compiled: &'a Compiled,
    range: &'a NdRange,
}

/// The state of one checked launch. Hooks are given its address, as that of the mailbox.
#[repr(C)]
struct Watch<'a> {
    mailbox: Mailbox,
    subject: Subject<'a>,
    reaches: &'a [Reach],
    objects: Objects<'a>,
    order: Order,
    arrivals: Arrivals,
    seat: Seat,
    faults: Faults<'a>,
    texel: Option<access::Texel>,
}

/// A site, and the linear local id of the work-item that has reached it.
#[derive(Clone, Copy)]
struct At {
    site: u32,
    item: u32,
}

impl Checked {
    pub fn new(module: Arc<Module>, id: FuncId, variables: Arc<Variables>) -> Self {
        Self { module, id, variables, compiled: OnceLock::new() }
    }

    fn compile(&self) -> Result<Compiled, Failure> {
        let Instrumented { mut module, kernel, facts } =
            weftcl_instrument::instrument(&self.module, self.id, &hooks::address);
        weftcl_opt::optimize(&mut module, kernel, weftcl_opt::Level::Quick, &Default::default());
        let reach = |what: &What| if let What::Access(reach) = what { *reach } else { Reach::NONE };
        Ok(Compiled {
            code: Code::unoptimized(&module, kernel)?,
            frame: Frame::new(&module, kernel, self.variables.clone()),
            locals: LocalLayout::new(&module, kernel),
            reaches: facts.sites.iter().map(|site| reach(&site.what)).collect(),
            facts,
        })
    }

    /// Runs every work-group, and gives the bytes of global memory that they used.
    ///
    /// # Safety
    ///
    /// `args` match the kernel's parameters and name live memory.
    pub unsafe fn run(
        &self,
        member: Option<Member>,
        range: &NdRange,
        args: &[Arg],
        report: &dyn Fn(Finding),
    ) -> Result<Footprint, DeviceError> {
        let allowed = ALLOWED.try_with(Cell::take).unwrap_or_default();
        let compiled = crate::run::workspace::borrow_thread(|_| {
            let compiled = self.compiled.get_or_init(|| contain(|| self.compile()));
            compiled.as_ref().map_err(|failure| DeviceError(failure.reason.clone()))
        })?;
        let (subject, arena) = (Subject { kernel: self, compiled, range }, Arena::take());
        let mut watch = Watch {
            mailbox: Mailbox { data: [0; MAX_ACCESS], undefined: [0; MAX_ACCESS], origin: 0 },
            subject,
            reaches: &compiled.reaches,
            order: Order::new(arena.time, weftcl_abi::sub_group_width(subject.function())),
            // SAFETY: the caller's promise.
            objects: unsafe { Objects::new(subject, args, &allowed, arena) },
            arrivals: Arrivals::default(),
            seat: Seat::default(),
            faults: Faults::new(subject, report),
            texel: None,
        };
        let address = &raw mut watch;
        let padded = args.iter().map(|&arg| match arg {
            Arg::Local(size) => Arg::Local(size + GAP as usize),
            other => other,
        });
        let args: Vec<_> = padded.chain([Arg::Word(address as u64)]).collect();
        // SAFETY: these are the instrumented kernel's arguments, and nothing else uses `watch` meanwhile.
        let outcome = unsafe {
            compiled.frame.launch(range, &args, member, |launch, workspace| {
                groups::run_all(address, launch, workspace)
            })
        };
        watch.faults.finish();
        outcome.map(|()| watch.objects.finish(watch.order.now()))
    }
}

impl<'a> Subject<'a> {
    fn module(&self) -> &'a Module {
        &self.kernel.module
    }

    fn function(&self) -> &'a weftcl_ir::Function {
        &self.module().functions[self.kernel.id]
    }

    fn facts(&self) -> &'a Facts {
        &self.compiled.facts
    }
}
