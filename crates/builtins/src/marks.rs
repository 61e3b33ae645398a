//! Tells the checker what a call of a built-in function means, where its expansion does not show it.

use weftcl_ir::{self as ir, ImageKind, Mark, Op, Value};

use crate::Type;
use crate::emit::Emitter;

impl Emitter<'_> {
    /// Does nothing unless the device wants marks.
    pub fn mark(&mut self, mark: Mark, operands: &[Value]) {
        if self.overload.features.marks {
            self.inst(Op::Mark(mark), ir::Type::Void, operands);
        }
    }
}

pub fn before(e: &mut Emitter, args: &[Vec<Value>]) {
    match e.name() {
        "barrier" | "work_group_barrier" | "sub_group_barrier" => e.mark(Mark::Fences, &args[0]),
        "printf" => e.mark(Mark::Use, &args[1..].concat()),
        "mad" if !e.unit.relaxed_math && e.ty(args[0][0]).is_float() => {
            (0..e.lanes()).for_each(|lane| e.mark(Mark::Mad, &[0, 1, 2].map(|at| args[at][lane])));
        }
        name if name.starts_with("read_image") => {
            let sampler = (args.len() == 3).then(|| args[1][0]);
            texel(e, Mark::ReadTexel, args[0][0], sampler, &args[args.len() - 1]);
        }
        name if name.starts_with("write_image") => {
            // The image may have no other channel.
            e.mark(Mark::Use, &args[2][..1]);
            texel(e, Mark::WriteTexel, args[0][0], None, &args[1]);
        }
        _ => {}
    }
}

pub fn after(e: &mut Emitter) {
    if e.name().starts_with("write_image") {
        e.mark(Mark::TexelWritten, &[]);
    }
}

fn texel(e: &mut Emitter, mark: Mark, image: Value, sampler: Option<Value>, at: &[Value]) {
    use ImageKind::*;
    let Type::Image(kind, _) = e.overload.params[0] else { return };
    let zero = e.int(ir::Type::I32, 0);
    let (place, layers) = match kind {
        D1 | D1Buffer => ([at[0], zero, zero], 0),
        D1Array => ([at[0], zero, at[1]], Mark::LAYERS),
        D2 | D2Depth => ([at[0], at[1], zero], 0),
        D2Array | D2ArrayDepth => ([at[0], at[1], at[2]], Mark::LAYERS),
        D3 => ([at[0], at[1], at[2]], 0),
    };
    let sampler = sampler.unwrap_or_else(|| e.int(ir::Type::I32, Mark::NO_SAMPLER.into()));
    let sampling = e.binary_imm(ir::BinOp::Or, sampler, layers.into());
    e.mark(mark, &[&[image, sampling], &place[..]].concat());
}
