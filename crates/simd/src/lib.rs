//! Internal to Weft: the work-group vectoriser, which writes the tuned form as LLVM's text.
//!
//! Work-items become the lanes of a *tile*: a few rows of a few vectors. [`plan`] chooses the tile,
//! [`prepare`] cuts the kernel at its barriers and builds the loops over tiles, and [`emit`] writes
//! vector code, guided by the shapes and masks of [`analysis`].

#![forbid(unsafe_code)]

mod analysis;
mod emit;
mod interest;
mod plan;
mod prepare;
mod request;

pub use interest::interest;
pub use request::{ENTRY_SYMBOL, Error, Interest, Isa, Remark, Request, Tuned};

use weftcl_abi::LocalLayout;
use weftcl_ir::{ArgKind, FuncId, Module, Op, Space};
use weftcl_opt::Level;

use analysis::{Analysis, GroupView, origins};
use plan::{Tile, buffers};
use prepare::{Pauses, callees, gaps, induction, latches, polling, runs, solo, sub_groups};

/// Vector code needs little of LLVM but its code generator.
const PASSES: &str = "function(sroa,early-cse,simplifycfg),always-inline,globaldce,\
    function(sroa,early-cse,simplifycfg,loop-mssa(licm),early-cse,adce,simplifycfg)";

/// With one work-item at a time, its own short vectors are what is left to vectorise.
const PACKING_PASSES: &str = "function(sroa,early-cse,simplifycfg),always-inline,globaldce,\
    function(sroa,early-cse,simplifycfg,loop-mssa(loop-rotate,licm),slp-vectorizer,early-cse,adce,simplifycfg)";

/// Beyond this many instructions, gathers and scatters are calls.
const IN_PLACE_LIMIT: usize = 6000;

/// Vectorises one kernel of a linked, unoptimised module.
pub fn compile(module: &Module, kernel: FuncId, request: &Request) -> Result<Tuned, Error> {
    let (mut module, kernel) = optimize(module, kernel, request)?;
    let small_objects = request.small_objects && origins::stays_in_known_objects(&module, kernel);
    let request = &Request { small_objects, ..request.clone() };
    let locals = LocalLayout::new(&module, kernel);
    let sub_group = sub_groups::width(&module, kernel);

    let func = &mut module.functions[kernel];
    analysis::canonicalize(func);
    let yields = polling::insert_yields(func);
    let meetings =
        match sub_group.is_some() && (!yields.is_empty() || sub_groups::loses_turns(func)) {
            true => sub_groups::insert_meetings(&mut module, kernel)?,
            false => Vec::new(),
        };
    let plans = plan::choose(&module, &module.functions[kernel], sub_group, request);
    let plan = plans[request.choice.min(plans.len() - 1)];

    let lane_free = callees::lane_free(&module);
    let func = &mut module.functions[kernel];
    let view = GroupView { axis: plan.axes[0] };
    induction::split(func, &Analysis::new(func, &view, &[]));
    if plan.tile != Tile::SCALAR {
        runs::unroll(func, &Analysis::new(func, &view, &[]));
        analysis::canonicalize(func);
        if gaps::fill(func, &Analysis::new(func, &view, &[]), &request.known, &lane_free) {
            analysis::canonicalize(func);
        }
    }
    let mut group = Analysis::new(func, &view, &[]);
    if latches::empty(func, &group) {
        group = Analysis::new(func, &view, &[]);
    }
    let args = func.kernel.iter().flat_map(|info| &info.args);
    let distinct_args = args
        .map(|arg| match arg.kind {
            ArgKind::Pointer(space) => {
                space == Space::Local || arg.is_restrict || request.known.disjoint
            }
            _ => false,
        })
        .collect();
    let uses = if plan.defers { buffers::uses(func) } else { Vec::new() };
    let copies = (plan.tile.vectors * plan.tile.rows) as usize;
    let defined = module.functions.values().filter(|func| func.is_defined());
    let size: usize = defined.map(|f| weftcl_ir::cfg::Cfg::new(f).insts(f).count()).sum();

    let program = prepare::program(
        module,
        kernel,
        (&group, Pauses { yields: &yields, meetings: &meetings }),
        &plan,
        request,
    )?;
    let (llvm, remarks) = emit::module(&emit::Context {
        program: &program,
        isa: request.isa,
        locals,
        small_objects: request.small_objects,
        distinct_args,
        deferred_args: uses,
        gathers_in_place: size * copies <= IN_PLACE_LIMIT,
    })?;

    let mut tile = [1; 3];
    tile[usize::from(plan.axes[0])] = plan.tile.lanes();
    tile[usize::from(plan.axes[1])] = plan.tile.rows;
    if !yields.is_empty() {
        // A span of several rows would start work-groups ahead of those that they may wait for.
        tile[1..].fill(1);
    }
    Ok(Tuned {
        llvm,
        passes: if plan.packs { PACKING_PASSES } else { PASSES },
        needs: program.needs,
        width: plan.tile.width,
        tile,
        choices: plans.len(),
        remarks,
    })
}

/// The kernel and what it still calls, with every barrier and polling loop in the kernel itself.
fn optimize(module: &Module, kernel: FuncId, request: &Request) -> Result<(Module, FuncId), Error> {
    let (mut module, kernel) = weftcl_opt::extract(module, kernel);
    let func = &mut module.functions[kernel];
    let width = weftcl_abi::sub_group_width(func);
    func.kernel.iter_mut().for_each(|info| info.sub_group_size = Some(width));
    weftcl_opt::optimize(&mut module, kernel, Level::Full, &request.known);
    let waits = callees::reaching(&module, |func| {
        callees::has(func, |op| op == Op::Barrier) || polling::polls(func)
    });
    if !weftcl_opt::inline_where(&mut module, kernel, |callee, _| waits[callee]) {
        return Err(Error::Unsupported("barriers in recursive or very many calls"));
    }
    // Where work-items wait, sub-group operations may have to start regions too.
    let meets = callees::reaching(&module, |func| callees::has(func, sub_groups::is_operation));
    let may_wait = |op| op == Op::Barrier || polling::observes(op);
    if meets[kernel] && callees::has(&module.functions[kernel], may_wait) {
        weftcl_opt::inline_where(&mut module, kernel, |callee, _| meets[callee]);
    }
    let (mut module, kernel) = weftcl_opt::extract(&module, kernel);
    if request.known.local_size == Some([1; 3]) {
        solo::privatize(&mut module, kernel);
    }
    callees::pass_ids(&mut module, kernel);
    weftcl_opt::simplify(&mut module.functions[kernel]);
    Ok((module, kernel))
}
