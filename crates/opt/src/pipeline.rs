//! The order of the passes.

use weftcl_ir::{FuncId, Function, Module, Table, verify_function};

use crate::cache::cache_in_loops;
use crate::calls::{CallGraph, Summaries, Summary};
use crate::context::Context;
use crate::converge::{converge, convergent};
use crate::copy::compact;
use crate::counters::count_from_zero;
use crate::exits::delay_count_tests;
use crate::flatten::{MAX_ARM_COST, flatten};
use crate::forward::forward;
use crate::inline::inline;
use crate::narrow::narrow_counters;
use crate::promote::promote;
use crate::recount::recount;
use crate::simplify::simplify;
use crate::spaces::name_spaces;
use crate::specialize::specialize;
use crate::spread::spread;
use crate::thread::thread;
use crate::tidy::tidy;
use crate::truths::narrow_truths;
use crate::unroll::unroll;
use crate::{Known, hoist};

/// A function of this size costs about as much as a call to it.
const TINY: usize = 24;

/// The largest function that a first launch inlines into its only caller. Each level of a chain of
/// calls works over the body again, and the call is nothing beside a body of this size.
const QUICK_SOLE_CALLEE: usize = 300;

/// The sizes that inlining may take a kernel to, and any other function.
const KERNEL_BUDGET: usize = 24_000;
const CALLEE_BUDGET: usize = 2_000;

/// How much time to spend.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Level {
    /// For a first launch: only what makes the code generator's work smaller.
    Quick,
    /// Before the vectoriser.
    Full,
}

/// Optimises a kernel and what it calls, for launches in which `known` holds.
///
/// Functions and variables keep their numbers. A function that the kernel no longer reaches is left
/// as a declaration. Afterwards nothing calls the kernel: any such calls go to a copy of it.
pub fn optimize(module: &mut Module, kernel: FuncId, level: Level, known: &Known) {
    specialize(module, kernel, known);
    let graph = CallGraph::new(module, kernel);
    let mut summaries = Table::filled(module.functions.len(), Summary::default());
    let convergent = convergent(module);

    // Upwards: clean each function, and inline what adds no code.
    for &id in &graph.order {
        edit(module, id, known, &summaries, level, |passes, callees| {
            if let Some(convergent) = convergent.as_ref().filter(|marked| marked[id]) {
                // Addresses of variables must not be carried out of loops.
                passes.run("promote", |func, _| promote(func));
                passes.run("converge", |func, _| converge(func, convergent));
            }
            passes.inline(callees, |callee, summary, _| {
                let worth_copying = level == Level::Full || summary.size <= QUICK_SOLE_CALLEE;
                summary.size <= TINY || (graph.mentions[callee] == 1 && worth_copying)
            });
            passes.clean();
        });
        summaries[id] = Summary::new(&module.functions[id], graph.recursive[id], &summaries);
    }

    // Downwards: inline the rest where the arguments are known, and work on the functions left.
    let mut wanted = Table::filled(module.functions.len(), false);
    wanted[kernel] = true;
    for &id in graph.order.iter().rev().filter(|_| level == Level::Full) {
        if wanted[id] {
            let budget = if id == kernel { KERNEL_BUDGET } else { CALLEE_BUDGET };
            edit(module, id, known, &summaries, level, |passes, callees| {
                passes.full(callees, budget)
            });
            crate::calls::callees(&module.functions[id]).for_each(|callee| wanted[callee] = true);
        }
    }

    let mut reached = Table::filled(module.functions.len(), false);
    CallGraph::new(module, kernel).order.into_iter().for_each(|id| reached[id] = true);
    for id in module.functions.keys().filter(|&id| !reached[id]) {
        module.functions[id] = module.functions[id].declaration();
    }
}

type Callees = Table<FuncId, Function>;

/// Takes a function out of its module for as long as passes work on it.
fn edit(
    module: &mut Module,
    id: FuncId,
    known: &Known,
    summaries: &Summaries,
    level: Level,
    work: impl FnOnce(&mut Passes, &Callees),
) {
    let declaration = module.functions[id].declaration();
    let func = std::mem::replace(&mut module.functions[id], declaration);
    let mut passes =
        Passes { func, cx: Context { known, globals: &module.globals, summaries }, level };
    work(&mut passes, &module.functions);
    passes.run("compact", |func, _| compact(func));
    module.functions[id] = passes.func;
}

struct Passes<'a> {
    func: Function,
    cx: Context<'a>,
    level: Level,
}

impl Passes<'_> {
    fn full(&mut self, callees: &Callees, budget: usize) {
        let fits = |_, summary: Summary, size: usize| {
            summary.size <= TINY || summary.expanded <= budget.saturating_sub(size)
        };
        self.repeat(3, |this| this.inline(callees, fits));
        self.repeat(2, |this| this.run("spaces", name_spaces));
        self.straighten();
        self.repeat(1, |this| this.run("narrow", |func, _| narrow_counters(func)));
        self.repeat(1, |this| this.run("recount", |func, _| recount(func)));
        self.repeat(1, |this| this.run("count", count_from_zero));
        if self.repeat(10, |this| this.run("unroll", unroll)) {
            self.straighten();
        }
        self.repeat(1, |this| this.run("spread", spread));
        self.repeat(2, |this| this.run("forward", forward));
        // Pointers that went through memory are in sight only now.
        self.repeat(1, |this| this.run("spaces", name_spaces));
        let cached = self.repeat(3, |this| {
            this.run("hoist", |func, _| hoist(func));
            this.run("cache", cache_in_loops)
        });
        if cached {
            self.run("forward", forward);
        }
        self.clean();
        self.run("hoist", |func, _| hoist(func));
        self.run("tidy", |func, _| tidy(func));
        self.repeat(1, |this| this.run("exits", |func, _| delay_count_tests(func)));
    }

    /// Promotes and folds. Each can give the other more to do.
    fn clean(&mut self) {
        let rounds = if self.level == Level::Quick { 1 } else { 4 };
        self.run("promote", |func, _| promote(func));
        for _ in 0..8 {
            self.run("simplify", |func, cx| simplify(func, cx, rounds));
            if !self.run("promote", |func, _| promote(func)) {
                break;
            }
        }
    }

    /// Removes the branches that only compute values.
    fn straighten(&mut self) {
        self.run("tidy", |func, _| tidy(func));
        // Plain choices first: threading would tangle the two halves of a clamp.
        self.repeat(1, |this| this.run("flatten", |func, _| flatten(func, 0)));
        self.repeat(2, |this| this.run("thread", |func, _| thread(func)));
        self.repeat(6, |this| this.run("flatten", |func, _| flatten(func, MAX_ARM_COST)));
        self.repeat(1, |this| this.run("truths", |func, _| narrow_truths(func)));
    }

    fn inline(
        &mut self,
        callees: &Callees,
        accept: impl Fn(FuncId, Summary, usize) -> bool,
    ) -> bool {
        self.run("inline", |func, cx| {
            inline(func, callees, cx, |callee, size| {
                let summary = cx.summaries[callee];
                summary.inlinable && accept(callee, summary, size)
            })
        })
    }

    /// Runs `step` until it finds nothing, `limit` times at most, and cleans up after each success.
    fn repeat(&mut self, limit: usize, mut step: impl FnMut(&mut Self) -> bool) -> bool {
        (0..limit).take_while(|_| step(self).then(|| self.clean()).is_some()).count() > 0
    }

    /// In debug builds, a pass that breaks the IR's rules is caught at once.
    fn run<T>(&mut self, name: &str, pass: impl FnOnce(&mut Function, Context) -> T) -> T {
        let result = pass(&mut self.func, self.cx);
        if cfg!(debug_assertions)
            && let Err(error) = verify_function(&self.func, None)
        {
            panic!("after {name}: {error}\n{}", self.func);
        }
        result
    }
}
