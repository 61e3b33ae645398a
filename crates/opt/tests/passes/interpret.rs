//! Runs one work-item of a kernel, as the reference that passes are held to.

use std::collections::BTreeMap;

use weftcl_ir::{AtomicOp, FuncId, Function, Module, Op, Query, Table, Terminator, Value, eval};

/// Each object starts at a multiple of this.
const OBJECT: u64 = 1 << 32;
const VARIABLES: u64 = 16 * OBJECT;
const FRAMES: u64 = 1024 * OBJECT;

pub const LOCAL_SIZE: u64 = 16;
pub const GLOBAL_SIZE: u64 = 64;

/// The address of a buffer argument.
pub fn buffer(index: u64) -> u64 {
    (index + 1) * OBJECT
}

/// What others could see of a run.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Trace {
    /// The bytes written outside private memory.
    pub memory: BTreeMap<u64, u8>,
    /// Those bytes at each barrier.
    pub barriers: Vec<BTreeMap<u64, u8>>,
}

struct Machine<'a> {
    module: &'a Module,
    id: u64,
    trace: Trace,
    private: BTreeMap<u64, u8>,
    next_frame: u64,
    fuel: u64,
}

/// `None` if the kernel does not end, or reads private memory that it has not written.
pub fn run(module: &Module, kernel: FuncId, args: &[u64], global_id: u64) -> Option<Trace> {
    let (trace, private) = Default::default();
    let mut machine =
        Machine { module, id: global_id, trace, private, next_frame: FRAMES, fuel: 1 << 16 };
    machine.call(kernel, args);
    (machine.fuel > 0).then_some(machine.trace)
}

impl Machine<'_> {
    fn byte(&mut self, address: u64) -> u8 {
        let held = self.private.get(&address).or(self.trace.memory.get(&address));
        held.copied().unwrap_or_else(|| match address {
            FRAMES.. => {
                self.fuel = 0;
                0
            }
            VARIABLES.. => {
                let global =
                    self.module.globals.values().nth(((address - VARIABLES) / OBJECT) as usize);
                let init = global.and_then(|global| global.init.as_ref());
                init.and_then(|init| init.get((address % OBJECT) as usize)).copied().unwrap_or(0)
            }
            // Others change a buffer at every barrier.
            _ => {
                ((address + self.trace.barriers.len() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)
                    >> 56) as u8
            }
        })
    }

    fn load(&mut self, address: u64, bytes: u32) -> u64 {
        (0..u64::from(bytes))
            .rev()
            .fold(0, |bits, at| bits << 8 | u64::from(self.byte(address + at)))
    }

    fn store(&mut self, address: u64, bytes: u32, bits: u64) {
        let memory = if address >= FRAMES { &mut self.private } else { &mut self.trace.memory };
        memory.extend((address..).zip(bits.to_le_bytes()).take(bytes as usize));
    }

    fn call(&mut self, id: FuncId, args: &[u64]) -> Vec<u64> {
        let func = &self.module.functions[id];
        let frame = self.next_frame;
        self.next_frame += func.slots.len() as u64 * OBJECT;
        let mut values: Table<Value, u64> =
            func.values.keys().map(|v| func.as_const(v).unwrap_or(0)).collect();
        let (mut block, mut args, mut results) = (Function::ENTRY, args.to_vec(), Vec::new());
        loop {
            if self.fuel == 0 {
                return vec![0; func.results.len()];
            }
            self.fuel -= 1;
            let data = &func.blocks[block];
            data.params.iter().zip(&args).for_each(|(&param, &arg)| values[param] = arg);
            for &inst in &data.insts {
                let args: Vec<u64> = func.args(inst).iter().map(|&arg| values[arg]).collect();
                values[inst] = self.execute(func, inst, &args, frame, &mut results);
            }
            let edge = match &data.term {
                Terminator::Jump(edge) => edge,
                Terminator::Branch(condition, edges) => {
                    &edges[usize::from(values[*condition] == 0)]
                }
                Terminator::Return(results) => return results.iter().map(|&v| values[v]).collect(),
            };
            (block, args) = (edge.to, edge.args.iter().map(|&arg| values[arg]).collect());
        }
    }

    fn execute(
        &mut self,
        func: &Function,
        inst: Value,
        args: &[u64],
        frame: u64,
        results: &mut Vec<u64>,
    ) -> u64 {
        let (ty, operands) = (func.ty(inst), func.args(inst));
        match func.op(inst) {
            Op::Query(Query::GlobalId, 0) => return self.id,
            Op::Query(Query::LocalId, 0) => return self.id % LOCAL_SIZE,
            Op::Query(Query::GroupId, 0) => return self.id / LOCAL_SIZE,
            Op::Query(Query::LocalSize, 0) => return LOCAL_SIZE,
            Op::Query(Query::GlobalSize, 0) => return GLOBAL_SIZE,
            Op::Query(Query::NumGroups, 0) => return GLOBAL_SIZE / LOCAL_SIZE,
            Op::SlotAddr(slot) => return frame + u64::from(slot.0) * OBJECT,
            Op::GlobalAddr(global) => return VARIABLES + u64::from(global.0) * OBJECT,
            Op::Load(_) => return self.load(args[0], ty.bytes()),
            Op::Store(_) => self.store(args[0], func.ty(operands[1]).bytes(), args[1]),
            Op::Atomic(atomic) if atomic.op == AtomicOp::Xchg => {
                let old = self.load(args[0], ty.bytes());
                self.store(args[0], ty.bytes(), args[1]);
                return old;
            }
            Op::Barrier => self.trace.barriers.push(self.trace.memory.clone()),
            Op::Call(callee) => *results = self.call(callee, args),
            Op::Result(index) => return results[index as usize],
            op => {
                let bits = std::array::from_fn(|index| args.get(index).copied().unwrap_or(0));
                return eval::apply(op, ty, func.ty(operands[0]), bits).expect("arithmetic");
            }
        }
        0
    }
}
