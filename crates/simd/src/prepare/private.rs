//! Lays out private objects for a row of lanes.
//!
//! An object whose address stays in sight is interleaved: element `i` of all the lanes is one
//! vector, so an index that the lanes share gives a contiguous access. Any other object keeps its
//! layout, one lane after another, because pointers into it must behave.

use weftcl_ir::cfg::Cfg;
use weftcl_ir::inspect::chain;
use weftcl_ir::{BinOp, Builder, Function, Op, Slot, SlotData, Table, Type, Value};

use super::{LANE, rewrite_insts};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Use {
    None,
    /// The smallest and the largest access, in bytes.
    Interleaved(u32, u32),
    Escapes,
}

pub struct Layout {
    /// How each slot is used, and its offset and size for one lane.
    slots: Table<Slot, (Use, u64, u64)>,
    /// The bytes for one lane.
    pub size: u64,
    pub align: u64,
}

impl Layout {
    /// For functions that share their slots. `except` is left as it is.
    pub fn new<'a>(funcs: impl Iterator<Item = &'a Function>, except: Option<Slot>) -> Self {
        let mut uses = Table::default();
        let mut declared = &Table::default();
        for func in funcs {
            declared = &func.slots;
            uses.grow(func.slots.len(), Use::None);
            find_uses(func, &mut uses);
        }
        let (mut size, mut align) = (0u64, 8);
        let slots = declared.iter().map(|(slot, data): (Slot, &SlotData)| {
            if Some(slot) == except || uses[slot] == Use::None {
                return (Use::None, 0, 0);
            }
            let own = u64::from(data.align).max(match uses[slot] {
                Use::Interleaved(_, largest) => largest.into(),
                _ => 1,
            });
            let (offset, bytes) = (size.next_multiple_of(own), data.size.next_multiple_of(own));
            (size, align) = (offset + bytes, align.max(own));
            (uses[slot], offset, bytes)
        });
        Self { slots: slots.collect(), size: size.next_multiple_of(align), align }
    }

    /// Points the function's slots into `block`, which holds them for `lanes` work-items, of which
    /// this one is `lane`.
    pub fn apply(
        &self,
        func: &mut Function,
        lanes: u32,
        place: impl Fn(&mut Builder) -> (Value, Value),
    ) {
        let lanes = i64::from(lanes);
        let address = |b: &mut Builder, start: u64, lane_bytes: u64| {
            let (block, lane) = place(b);
            let object = b.offset(block, start as i64 * lanes);
            let offset = b.binary_imm(BinOp::Mul, lane, lane_bytes as i64);
            b.binary(BinOp::PtrAdd, object, offset)
        };
        let root = |func: &Function, value: Value| match func.op(value) {
            Op::SlotAddr(slot) => self.slots.get(slot).copied(),
            _ => None,
        };
        rewrite_insts(func, |b, inst| {
            if let Some((Use::Escapes, start, size)) = root(b.func, inst) {
                return Some(address(b, start, size));
            }
            if !matches!(b.func.op(inst), Op::Load(_) | Op::Store(_)) {
                return None;
            }
            let (base, offsets) = chain(b.func, b.func.args(inst)[0]);
            let (Use::Interleaved(smallest, unit), start, _) = root(b.func, base)? else {
                return None;
            };
            let zero = b.int(Type::I64, 0);
            let mut offset = offsets.into_iter().fold(zero, |sum, v| b.binary(BinOp::Add, sum, v));
            let mut pointer = address(b, start, unit.into());
            if smallest < unit {
                let within = b.binary_imm(BinOp::And, offset, i64::from(unit) - 1);
                pointer = b.binary(BinOp::PtrAdd, pointer, within);
                offset = b.binary_imm(BinOp::And, offset, -i64::from(unit));
            }
            let offset = b.binary_imm(BinOp::Mul, offset, lanes);
            b.func.values[inst].args[0] = b.binary(BinOp::PtrAdd, pointer, offset);
            None
        });
    }
}

fn find_uses(func: &Function, uses: &mut Table<Slot, Use>) {
    let mut roots = Table::filled(func.values.len(), None);
    let cfg = Cfg::new(func);
    for inst in cfg.insts(func) {
        let (op, args) = (func.op(inst), func.args(inst));
        for (index, &arg) in args.iter().enumerate() {
            let Some(slot) = roots[arg] else { continue };
            let size = args.get(1).map_or(func.ty(inst), |&value| func.ty(value)).bytes();
            match (op, index) {
                (Op::Binary(BinOp::PtrAdd), 0) => roots[inst] = Some(slot),
                (Op::Load(access) | Op::Store(access), 0) if u32::from(access.align) >= size => {
                    uses[slot] = match uses[slot] {
                        Use::None => Use::Interleaved(size, size),
                        Use::Interleaved(a, b) => Use::Interleaved(a.min(size), b.max(size)),
                        Use::Escapes => Use::Escapes,
                    }
                }
                _ => uses[slot] = Use::Escapes,
            }
        }
        if let Op::SlotAddr(slot) = op {
            roots[inst] = Some(slot);
        }
    }
    let passed = cfg.order.iter().flat_map(|&block| func.blocks[block].term.uses());
    passed.filter_map(|value| roots[value]).for_each(|slot| uses[slot] = Use::Escapes);
}

/// Moves a called function's objects into one last slot that serves all `lanes`; gives its size.
pub fn into_frame(func: &mut Function, lanes: u32) -> u64 {
    let layout = Layout::new(std::iter::once(&*func), None);
    let size = layout.size.saturating_mul(lanes.into());
    let align = layout.align.max(64) as u32;
    let frame = func.slots.push(SlotData { name: String::new(), size, align });
    layout.apply(func, lanes, |b| {
        (b.inst(Op::SlotAddr(frame), Type::PTR, &[]), b.inst(LANE, Type::I64, &[]))
    });
    size
}
