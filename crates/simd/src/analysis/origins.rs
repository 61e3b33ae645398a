//! Whether a kernel reaches global memory only through its arguments and the program's variables.
//!
//! Those are the objects whose sizes a launch knows. With shared virtual memory, an address that a
//! kernel loads or is given as a number may be in any other.

use weftcl_ir::{
    ArgKind, BinOp, FuncId, Function, HostCall, Module, Op, Space, Table, Terminator, Type, Value,
};

/// What a value may be: a set of the bits below.
type Kinds = u8;
const KNOWN: Kinds = 1;
const DESCRIPTOR: Kinds = 2;
/// A number, which may be any address.
const OTHER: Kinds = 4;

struct Origins {
    values: Table<FuncId, Table<Value, Kinds>>,
    results: Table<FuncId, Kinds>,
    /// Of everything that is stored in private or local memory.
    stored: Kinds,
    changed: bool,
}

pub fn stays_in_known_objects(module: &Module, kernel: FuncId) -> bool {
    let values =
        module.functions.values().map(|func| Table::filled(func.values.len(), 0)).collect();
    let results = Table::filled(module.functions.len(), 0);
    let mut origins = Origins { values, results, stored: 0, changed: true };
    let func = &module.functions[kernel];
    let args = func.kernel.iter().flat_map(|info| &info.args);
    for (arg, &param) in args.zip(&func.blocks[Function::ENTRY].params) {
        origins.values[kernel][param] = match arg.kind {
            ArgKind::Scalar | ArgKind::Sampler => OTHER,
            ArgKind::Image(..) => DESCRIPTOR,
            _ => KNOWN,
        };
    }
    while std::mem::take(&mut origins.changed) {
        if !module.functions.keys().all(|id| origins.spread(module, id)) {
            return false;
        }
    }
    true
}

impl Origins {
    /// A null pointer adds nothing to the others that a value may be.
    fn of(&self, func: &Function, id: FuncId, value: Value) -> Kinds {
        func.as_const(value)
            .map_or(self.values[id][value], |bits| if bits == 0 { 0 } else { OTHER })
    }

    fn widen(&mut self, id: FuncId, value: Value, kinds: Kinds) {
        self.changed |= grow(&mut self.values[id][value], kinds);
    }

    /// Goes through a function once. Returns false if it finds an access that may be elsewhere.
    fn spread(&mut self, module: &Module, id: FuncId) -> bool {
        let func = &module.functions[id];
        let is_wide = |value: &&Value| func.ty(**value) == Type::PTR;
        for block in func.blocks.values() {
            for &inst in &block.insts {
                let args = func.args(inst);
                let arg = |index: usize| self.of(func, id, args[index]);
                let space = match func.op(inst) {
                    Op::Load(access) | Op::Store(access) => Some(access.space),
                    Op::Atomic(atomic) => Some(atomic.space),
                    _ => None,
                };
                let is_own = matches!(space, Some(Space::Private | Space::Local));
                if space.is_some() && !is_own && arg(0) & OTHER != 0 {
                    return false;
                }
                let kinds = match func.op(inst) {
                    Op::SlotAddr(_) | Op::GlobalAddr(_) => KNOWN,
                    Op::Binary(BinOp::PtrAdd) => arg(0),
                    Op::Select => arg(1) | arg(2),
                    // An address with a number added, or rounded, is still in its object.
                    Op::Binary(BinOp::Add | BinOp::And) => {
                        let side = |at| func.as_const(args[at]).map_or(arg(at), |_| OTHER);
                        (side(0) | side(1)) & !OTHER | side(0) & side(1)
                    }
                    Op::Load(_) if is_own => self.stored,
                    Op::Load(_) if arg(0) & KNOWN == 0 => KNOWN,
                    Op::Store(_) => {
                        if space != Some(Space::Global) {
                            // Any address can be copied in pieces.
                            let kinds = if is_wide(&&args[1]) { arg(1) } else { OTHER };
                            self.changed |= grow(&mut self.stored, kinds);
                        }
                        continue;
                    }
                    Op::Atomic(_) | Op::Host(HostCall::ReadPipe | HostCall::ReadReserved)
                        if space != Some(Space::Global) =>
                    {
                        self.changed |= grow(&mut self.stored, OTHER);
                        OTHER
                    }
                    Op::Call(callee) => {
                        let entry = module.functions[callee].blocks.get(Function::ENTRY);
                        for (&arg, &param) in
                            args.iter().zip(entry.iter().flat_map(|it| &it.params))
                        {
                            self.widen(callee, param, self.of(func, id, arg));
                        }
                        self.results[callee]
                    }
                    Op::Result(_) => arg(0),
                    Op::CallIndirect => return false,
                    _ => OTHER,
                };
                self.widen(id, inst, kinds);
            }
            for edge in block.term.edges() {
                for (&arg, &param) in edge.args.iter().zip(&func.blocks[edge.to].params) {
                    self.widen(id, param, self.of(func, id, arg));
                }
            }
            if let Terminator::Return(values) = &block.term {
                let kinds =
                    values.iter().filter(is_wide).fold(0, |all, &it| all | self.of(func, id, it));
                self.changed |= grow(&mut self.results[id], kinds);
            }
        }
        true
    }
}

fn grow(set: &mut Kinds, more: Kinds) -> bool {
    let new = more & !*set;
    *set |= more;
    new != 0
}
