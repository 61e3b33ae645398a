//! Aligns the local variables that ask for more than local memory as a whole has.
//!
//! Each gets room to move, and its address is rounded up wherever it is taken. So no back end has
//! to know of them.

use weftcl_ir::{Args, BinOp, Builder, Global, Module, Op, Space, Type};

/// Every device starts a work-group's local memory on a multiple of this.
const BASE_ALIGN: u32 = 128;

fn asks_for_more(global: &Global) -> bool {
    global.space == Space::Local && global.align > BASE_ALIGN
}

pub fn realign_locals(Module { functions, globals, .. }: &mut Module) {
    if !globals.values().any(asks_for_more) {
        return;
    }
    for func in functions.values_mut() {
        for block in func.blocks.keys() {
            for inst in std::mem::take(&mut func.blocks[block].insts) {
                if let op @ Op::GlobalAddr(id) = func.op(inst)
                    && asks_for_more(&globals[id])
                {
                    let loc = func.values[inst].loc;
                    let mut b = Builder { func, block, loc };
                    let (start, zero) = (b.inst(op, Type::PTR, &[]), b.int(Type::I64, 0));
                    let negated = b.binary(BinOp::Sub, zero, start);
                    let skip = b.binary_imm(BinOp::And, negated, i64::from(globals[id].align) - 1);
                    // A sum keeps the pointer's origin in sight, which a mask would hide.
                    func.values[inst].op = Op::Binary(BinOp::PtrAdd);
                    func.values[inst].args = Args::from_slice(&[start, skip]);
                }
                func.blocks[block].insts.push(inst);
            }
        }
    }
    for global in globals.values_mut().filter(|global| asks_for_more(global)) {
        global.size = global.size.saturating_add((global.align - BASE_ALIGN).into());
        global.align = BASE_ALIGN;
    }
}
