//! Moves the few pure instructions at the end of a loop's turn before the test that leads to them.
//!
//! A turn is then one block with one branch. That matters for a tight scalar loop, and for one that
//! lanes leave at different times, whose arithmetic can overlap with the wait for the masks. The
//! price is that the last turn runs these instructions for nothing.

use weftcl_ir::{Function, Terminator};

use crate::analysis::Analysis;

/// The most instructions to move where work-items leave together: the step of a counter.
const UNIFORM_LIMIT: usize = 1;
const DIVERGENT_LIMIT: usize = 8;

/// Needs canonical loops, and the analysis for a work-group. Keeps the control-flow graph, and says
/// whether it moved anything.
pub fn empty(func: &mut Function, group: &Analysis) -> bool {
    let mut moved = false;
    let (cfg, loops) = (&group.flow.cfg, &group.flow.loops);
    for (id, each) in loops.loops.iter() {
        let latch = each.latches[0];
        let &[test] = &cfg.preds[latch][..] else { continue };
        let limit = if group.order.divergent[test] { DIVERGENT_LIMIT } else { UNIFORM_LIMIT };
        let data = &func.blocks[latch];
        if loops.innermost[test] == Some(id)
            && matches!(func.blocks[test].term, Terminator::Branch(..))
            && data.params.is_empty()
            && data.insts.len() <= limit
            && data.insts.iter().all(|&inst| func.op(inst).is_cheap())
        {
            let insts = std::mem::take(&mut func.blocks[latch].insts);
            moved |= !insts.is_empty();
            func.blocks[test].insts.extend(insts);
        }
    }
    moved
}
