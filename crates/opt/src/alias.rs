//! Which object each pointer points into, and which accesses may touch the same bytes.

use weftcl_ir::cfg::Cfg;
use weftcl_ir::inspect::split_constant;
use weftcl_ir::{
    ArgKind, BinOp, Cast, Function, GlobalId, Op, Slot, Space, Table, Terminator, Type, Value,
};

use crate::Known;

/// The object that a pointer was derived from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Root {
    /// What the function's parameter with this index points into. For an image that is both the
    /// descriptor and the pixels.
    Param(u32),
    Slot(Slot),
    Global(GlobalId),
    Unknown,
}

/// The bytes that a load, a store or an atomic touches.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub space: Space,
    pub root: Root,
    pub base: Value,
    pub offset: i64,
    pub ty: Type,
    /// The base once more, if it is an element at a 32-bit index, and a constant part of that index
    /// in bytes. The index may wrap, but that only moves two elements further apart.
    element: Option<(Element, i64)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Element {
    array: Value,
    index: Value,
    extend: Cast,
    stride: i64,
}

impl Place {
    /// Whether both are the very same bytes.
    pub fn coincides(&self, other: &Self) -> bool {
        let bytes = |place: &Self| (place.base, place.offset, place.ty.bytes(), place.space);
        bytes(self) == bytes(other)
    }
}

/// A snapshot of one function. It knows nothing of values that are made later.
pub struct Aliasing {
    roots: Table<Value, Option<Root>>,
    places: Table<Value, Option<u32>>,
    place_list: Vec<Place>,
    escapes: Table<Slot, bool>,
    /// For each parameter of a kernel, whether it is the only way to what is written through it.
    exclusive: Option<Vec<bool>>,
}

impl Aliasing {
    /// `known` and the arguments' qualifiers count if the function is a kernel.
    pub fn new(func: &Function, known: &Known) -> Self {
        let cfg = Cfg::new(func);
        // What a block has captured may point to one of the program's variables.
        let kernel = func.kernel.as_ref().filter(|_| known.disjoint || !func.is_block());
        let exclusive = kernel.map(|kernel| {
            let is_local = |kind| kind == ArgKind::Pointer(Space::Local);
            let args = kernel.args.iter();
            args.map(|arg| known.disjoint || arg.is_restrict || is_local(arg.kind)).collect()
        });
        let mut this = Self {
            roots: find_roots(func, &cfg),
            places: Table::filled(func.values.len(), None),
            place_list: Vec::new(),
            escapes: Table::filled(func.slots.len(), false),
            exclusive,
        };
        this.find_escapes(func, &cfg);
        for inst in cfg.insts(func) {
            let space = match func.op(inst) {
                Op::Load(access) | Op::Store(access) => access.space,
                Op::Atomic(atomic) => atomic.space,
                _ => continue,
            };
            let (address, ty) =
                (func.args(inst)[0], func.ty(*func.args(inst).get(1).unwrap_or(&inst)));
            let (root, (base, offset)) = (this.root(address), split_constant(func, address));
            this.places[inst] = Some(this.place_list.len() as u32);
            this.place_list.push(Place {
                space,
                root,
                base,
                offset,
                ty,
                element: element(func, base),
            });
        }
        this
    }

    /// Follows `PtrAdd`, selections and block parameters.
    pub fn root(&self, pointer: Value) -> Root {
        self.roots.get(pointer).copied().flatten().unwrap_or(Root::Unknown)
    }

    /// Whether a slot may be reached other than by this function's accesses with it as their root.
    pub fn escapes(&self, slot: Slot) -> bool {
        self.escapes.get(slot).copied().unwrap_or(true)
    }

    /// What a load, a store or an atomic touches.
    pub fn place(&self, access: Value) -> Option<&Place> {
        Some(&self.place_list[(*self.places.get(access)?)? as usize])
    }

    /// Whether two instructions may touch the same object, going by spaces and roots alone. So it
    /// also holds for different work-items and trips of a loop.
    pub fn may_share_object(&self, a: Value, b: Value) -> bool {
        self.place(a).zip(self.place(b)).is_none_or(|(a, b)| self.share_object(a, b))
    }

    /// Whether two places may have a byte in common, for one work-item and one value of each SSA name.
    pub(crate) fn may_overlap(&self, a: &Place, b: &Place) -> bool {
        let distance = match (a.element, b.element) {
            _ if !self.share_object(a, b) => return false,
            _ if a.base == b.base => 0,
            (Some((x, from)), Some((y, to))) if x == y => to - from,
            _ => return true,
        };
        let distance = distance.wrapping_add(b.offset.wrapping_sub(a.offset));
        let far = a.base != b.base && distance.unsigned_abs() > 1 << 30;
        far || (-i64::from(b.ty.bytes()) < distance && distance < i64::from(a.ty.bytes()))
    }

    fn share_object(&self, a: &Place, b: &Place) -> bool {
        a.space.may_overlap(b.space)
            && match (a.root, b.root, &self.exclusive) {
                (a, b, _) if a == b => true,
                (Root::Slot(slot), Root::Unknown, _) | (Root::Unknown, Root::Slot(slot), _) => {
                    self.escapes(slot)
                }
                (Root::Unknown, ..) | (_, Root::Unknown, _) => true,
                (Root::Slot(_), ..)
                | (_, Root::Slot(_), _)
                | (Root::Global(_), Root::Global(_), _) => false,
                (Root::Param(a), Root::Param(b), Some(exclusive)) => {
                    !exclusive[a as usize] && !exclusive[b as usize]
                }
                // A kernel can hand the host a variable's address, which may come back as an argument.
                (Root::Param(index), Root::Global(_), Some(exclusive))
                | (Root::Global(_), Root::Param(index), Some(exclusive)) => {
                    !exclusive[index as usize]
                }
                (.., None) => true,
            }
    }

    fn find_escapes(&mut self, func: &Function, cfg: &Cfg) {
        // `into` is the value that the pointer flows into, if that may keep track of it.
        let mut note = |pointer: Value, into: Option<Value>| {
            if let Some(root @ Root::Slot(slot)) = self.roots[pointer] {
                self.escapes[slot] |= into.is_none_or(|into| self.roots[into] != Some(root));
            }
        };
        for &block in &cfg.order {
            for &inst in &func.blocks[block].insts {
                for (index, &arg) in func.args(inst).iter().enumerate() {
                    match (func.op(inst), index) {
                        (Op::Load(_) | Op::Store(_) | Op::Atomic(_), 0) | (Op::Cmp(_), _) => {}
                        (Op::Binary(BinOp::PtrAdd), 0) | (Op::Select, _) => note(arg, Some(inst)),
                        _ => note(arg, None),
                    }
                }
            }
            let term = &func.blocks[block].term;
            if let Terminator::Return(values) = term {
                values.iter().for_each(|&value| note(value, None));
            }
            for edge in term.edges() {
                let pairs = edge.args.iter().zip(&func.blocks[edge.to].params);
                pairs.for_each(|(&arg, &param)| note(arg, Some(param)));
            }
        }
    }
}

/// Spreads roots until they settle. `None` is a null pointer, or a value not reached yet.
fn find_roots(func: &Function, cfg: &Cfg) -> Table<Value, Option<Root>> {
    let join = |a: Option<Root>, b: Option<Root>| match (a, b) {
        (Some(a), Some(b)) if a != b => Some(Root::Unknown),
        _ => a.or(b),
    };
    let kind = |index: u32| func.kernel.as_ref().map(|kernel| kernel.args[index as usize].kind);
    let constant = |value| func.as_const(value).filter(|&bits| bits != 0).map(|_| Root::Unknown);
    let mut roots: Table<Value, Option<Root>> = func.values.keys().map(constant).collect();
    for (index, &param) in (0..).zip(&func.blocks[Function::ENTRY].params) {
        let is_number = matches!(kind(index), Some(ArgKind::Scalar | ArgKind::Sampler));
        roots[param] = Some(if is_number { Root::Unknown } else { Root::Param(index) });
    }
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &block in &cfg.order {
            for &inst in func.blocks[block].insts.iter().filter(|&&inst| func.ty(inst) == Type::PTR)
            {
                let args = func.args(inst);
                let root = match (func.op(inst), args.first().and_then(|&arg| roots[arg])) {
                    (Op::SlotAddr(slot), _) => Some(Root::Slot(slot)),
                    (Op::GlobalAddr(global), _) => Some(Root::Global(global)),
                    (Op::Binary(BinOp::PtrAdd), root @ Some(_)) => root,
                    (Op::Select, _) => join(roots[args[1]], roots[args[2]]),
                    (Op::Load(access), root @ Some(Root::Param(index)))
                        if access.space == Space::Constant
                            && matches!(kind(index), Some(ArgKind::Image(..))) =>
                    {
                        root
                    }
                    _ => Some(Root::Unknown),
                };
                roots[inst] = join(roots[inst], root);
            }
            for edge in func.blocks[block].term.edges() {
                for (&arg, &param) in edge.args.iter().zip(&func.blocks[edge.to].params) {
                    let root = join(roots[param], roots[arg]);
                    let old = std::mem::replace(&mut roots[param], root);
                    changed |= old != root && cfg.position(edge.to) <= cfg.position(block);
                }
            }
        }
    }
    roots
}

/// Reads `array + extend(index + constant) * stride`.
fn element(func: &Function, pointer: Value) -> Option<(Element, i64)> {
    let immediate = |op: BinOp, value: Value| match func.args(value) {
        &[a, b] if func.op(value) == Op::Binary(op) => {
            Some((a, func.ty(b).signed(func.as_const(b)?)))
        }
        _ => None,
    };
    let (Op::Binary(BinOp::PtrAdd), &[array, offset]) = (func.op(pointer), func.args(pointer))
    else {
        return None;
    };
    let shifted = immediate(BinOp::Shl, offset).map(|(wide, count)| (wide, 1 << (count & 63)));
    let (wide, stride) = shifted.or_else(|| immediate(BinOp::Mul, offset)).unwrap_or((offset, 1));
    let (Op::Cast(extend @ (Cast::SExt | Cast::ZExt)), &[narrow]) =
        (func.op(wide), func.args(wide))
    else {
        return None;
    };
    let (index, addend) = immediate(BinOp::Add, narrow).unwrap_or((narrow, 0));
    (func.ty(narrow) == Type::I32 && (1..1 << 24).contains(&stride))
        .then(|| (Element { array, index, extend, stride }, addend * stride))
}
