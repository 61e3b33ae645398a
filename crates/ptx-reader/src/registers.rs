//! Turns registers, which are written many times, into SSA values.
//!
//! Within a block a read gives the last value written. A read before any write gives a stand-in,
//! which is replaced once the whole graph is known.

use rustc_hash::FxHashMap;
use weftcl_ir::cfg::Cfg;
use weftcl_ir::{Block, BlockData, Entity, Function, Loc, Op, Table, Value, entities};
use weftcl_opt::ssa::{Variable, rename};

use crate::types::Ty;

entities! {
    Register "r";
}

#[derive(Default)]
pub struct Registers {
    types: Table<Register, Ty>,
    /// The last value of each register, and the block in which it has that.
    latest: Table<Register, Option<(Block, Value)>>,
    /// Whether some block reads the register before writing it.
    crosses: Table<Register, bool>,
    stand_ins: FxHashMap<Block, Vec<(Register, Value)>>,
    writes: FxHashMap<Block, Vec<(Register, Value)>>,
}

impl Registers {
    pub fn declare(&mut self, ty: Ty) -> Register {
        self.latest.push(None);
        self.crosses.push(false);
        self.types.push(ty)
    }

    pub fn ty(&self, register: Register) -> Ty {
        self.types[register]
    }

    /// A block is never taken up again after another has been read or written in.
    pub fn read(&mut self, func: &mut Function, block: Block, register: Register) -> Value {
        if let Some((_, value)) = self.latest[register].filter(|latest| latest.0 == block) {
            return value;
        }
        let value = func.new_value(Op::Param, self.types[register].ir(), &[], Loc::default());
        (self.latest[register], self.crosses[register]) = (Some((block, value)), true);
        self.stand_ins.entry(block).or_default().push((register, value));
        value
    }

    pub fn write(&mut self, block: Block, register: Register, value: Value) {
        self.latest[register] = Some((block, value));
        self.writes.entry(block).or_default().push((register, value));
    }

    /// Replaces the stand-ins. A register holds `unset` until it is written.
    pub fn resolve(&self, func: &mut Function, unset: u64) {
        let cfg = Cfg::new(func);
        for block in func.blocks.keys().filter(|&block| !cfg.is_reachable(block)) {
            func.blocks[block] = BlockData::default();
        }
        let blank = |ty: &Ty| Variable { ty: ty.ir(), blocks: Vec::new(), readers: None };
        let mut variables: Vec<_> = self.types.values().map(blank).collect();
        let writes = |block| self.writes.get(&block).into_iter().flatten();
        for &block in &cfg.order {
            for (register, _) in writes(block).filter(|write| self.crosses[write.0]) {
                variables[register.index()].blocks.push(block);
            }
            for (register, _) in self.stand_ins.get(&block).into_iter().flatten() {
                variables[register.index()].readers.get_or_insert_default().push(block);
            }
        }
        // An instruction that becomes several blocks uses its operands in all of them.
        let mut found: FxHashMap<Value, Value> = FxHashMap::default();
        rename(func, &cfg, &variables, |func, block, current| {
            if block == Function::ENTRY {
                for (register, ty) in self.types.iter().filter(|each| self.crosses[each.0]) {
                    current.set(register.index(), func.constant(ty.ir(), unset));
                }
            }
            for &(register, stand_in) in self.stand_ins.get(&block).into_iter().flatten() {
                found.insert(stand_in, current.get(func, register.index()));
            }
            let real = |value| found.get(&value).copied().unwrap_or(value);
            func.map_uses_in(block, real);
            writes(block).for_each(|&(register, value)| current.set(register.index(), real(value)));
        });
    }
}
