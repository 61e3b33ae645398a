//! Hands loads and stores to the device, which makes them through the mailbox if they are sound.

use std::mem::offset_of;

use weftcl_ir::retry::half_within;
use weftcl_ir::{
    Access, ArgKind, Atomic, AtomicOp, BinOp, Cast, Cmp, Language, Op, Order, Scope, Space, Type,
    Value,
};

use crate::rewrite::Rewriter;
use crate::roots::{Root, split};
use crate::taint::{Level, Taint};
use crate::{Hook, MAX_ACCESS, Mailbox, Reach, Usage, Use, What};

const DATA: usize = offset_of!(Mailbox, data);
const UNDEFINED_BITS: usize = offset_of!(Mailbox, undefined);

impl Rewriter<'_> {
    /// Whether a load is from a fixed place within something that is defined and never changes.
    pub fn is_safe(&self, load: Value) -> bool {
        let func = &*self.b.func;
        let (base, offset) = split(func, func.args(load)[0]);
        let size = match (self.root(base), func.op(base)) {
            (Root::Arg(index), op) => match self.program.args[index] {
                ArgKind::Image(..) => return true,
                ArgKind::Bytes { size, .. } if op == Op::Param && self.is_argument(base) => size,
                _ => return false,
            },
            (_, Op::GlobalAddr(id)) if self.program.globals[id].space == Space::Constant => {
                self.program.globals[id].size
            }
            _ => return false,
        };
        (0..=size as i64 - i64::from(func.ty(load).bytes())).contains(&offset)
    }

    fn is_argument(&self, value: Value) -> bool {
        self.b.func.blocks[weftcl_ir::Function::ENTRY].params.contains(&value)
    }

    /// The type of what an instruction loads or stores.
    fn moved(&self, access: Value) -> Type {
        self.b.ty(*self.b.func.args(access).get(1).unwrap_or(&access))
    }

    /// The positions of the accesses that one expression makes to one object, from the first
    /// instruction on. `continues` is given those so far, and the next.
    fn gather(&self, insts: &[Value], continues: impl Fn(&[usize], Value) -> bool) -> Vec<usize> {
        let func = &*self.b.func;
        let identity = |inst: Value| match func.op(inst) {
            op @ (Op::Load(access) | Op::Store(access)) => {
                let (loc, base) = (func.values[inst].loc, split(func, func.args(inst)[0]).0);
                Some((matches!(op, Op::Load(_)), access.space, access.volatile, loc, base))
            }
            _ => None,
        };
        let mut found = vec![0];
        for (at, &inst) in insts.iter().enumerate().skip(1) {
            if identity(inst) == identity(insts[0]) && continues(&found, inst) {
                found.push(at);
            } else if !func.op(inst).is_pure() {
                break;
            }
        }
        found
    }

    /// Whether `next` is the lane after these.
    fn is_next_lane(&self, first: Value, count: usize, next: Value) -> bool {
        let offset = |access| split(self.b.func, self.b.func.args(access)[0]).1;
        let (ty, size) = (self.moved(first), self.moved(first).bytes() as usize);
        self.moved(next) == ty
            && offset(next).wrapping_sub(offset(first)) == (count * size) as i64
            && (count + 1) * size <= MAX_ACCESS
            && !self.peeks.contains(&first)
            && !self.peeks.contains(&next)
    }

    /// Rewrites the instructions that lie between the accesses at these positions.
    fn fill_in(&mut self, insts: &[Value], positions: &[usize]) -> usize {
        let (end, loc) = (positions.last().map_or(0, |last| last + 1), self.b.loc);
        for at in (0..end).filter(|at| positions.binary_search(at).is_err()) {
            self.b.loc = self.b.func.values[insts[at]].loc;
            self.instruction(&insts[at..=at]);
        }
        self.b.loc = loc;
        end
    }

    pub fn load(&mut self, insts: &[Value], access: Access) -> usize {
        let first = insts[0];
        let positions =
            self.gather(insts, |lanes, next| self.is_next_lane(first, lanes.len(), next));
        let (ty, address) = (self.b.ty(first), self.b.func.args(first)[0]);
        let size = positions.len() * ty.bytes() as usize;
        let reach = self.plain_reach(first, access, size, false);
        let origin = self.reach(reach, Hook::Load(size), address, &[]);
        let origin = self.b.cast(Cast::Trunc, Type::I32, origin);
        for (lane, load) in positions.iter().map(|&at| insts[at]).enumerate() {
            let offset = lane * ty.bytes() as usize;
            // A loop that waits for another work-item is still known by its volatile load.
            let volatile = access.volatile && access.space != Space::Private;
            let (natural, from) = self.field(DATA + offset, ty);
            let data = &mut self.b.func.values[load];
            (data.op, data.args[0]) = (Op::Load(Access { volatile, ..natural }), from);
            self.keep(load);
            let bits = self.receive(UNDEFINED_BITS + offset, ty.as_int());
            let taint = if positions.len() == 1 {
                Taint { origin, bits }
            } else {
                self.partial(origin, bits)
            };
            self.taints.insert(load, taint);
        }
        positions.iter().for_each(|&at| self.locate(insts[at]));
        self.fill_in(insts, &positions)
    }

    pub fn store(&mut self, insts: &[Value], access: Access) -> usize {
        let positions = self.gather(insts, |_, _| true);
        let end = self.fill_in(insts, &positions);
        let stores: Vec<_> = positions.iter().map(|&at| insts[at]).collect();
        let may_escape = matches!(access.space, Space::Global | Space::Generic);
        let none = self.b.int(Type::I32, 0);
        let verdict = may_escape.then(|| self.verdict(&stores)).flatten().unwrap_or(none);
        let mut rest = &stores[..];
        while let [first, ..] = *rest {
            let count = (1..rest.len()).take_while(|&at| self.is_next_lane(first, at, rest[at]));
            let lanes;
            (lanes, rest) = rest.split_at(1 + count.count());
            let values: Vec<_> = lanes.iter().map(|&store| self.b.func.args(store)[1]).collect();
            let lane_bytes = self.moved(first).bytes() as usize;
            let (Op::Store(access), address) = (self.b.func.op(first), self.b.func.args(first)[0])
            else {
                continue;
            };
            for (lane, &value) in values.iter().enumerate() {
                let bits = self.taint(value).bits;
                self.send(DATA + lane * lane_bytes, value);
                self.send(UNDEFINED_BITS + lane * lane_bytes, bits);
            }
            let (origin, size) = (self.origin_of_any(&values), lanes.len() * lane_bytes);
            let is_exact = self.program.language == Language::OpenClC
                && !lanes.iter().any(|store| self.notes.bulk.contains(store));
            let reach = Reach { is_exact, ..self.plain_reach(first, access, size, true) };
            self.reach(reach, Hook::Store(size), address, &[origin.unwrap_or(none), verdict]);
        }
        end
    }

    /// The origin to report if one assignment makes these stores to global memory. A part that was
    /// only copied may be padding or an unused lane, so here it counts only if all are undefined.
    fn verdict(&mut self, stores: &[Value]) -> Option<Value> {
        let stores = stores.iter().filter(|store| !self.notes.bulk.contains(store));
        let values: Vec<_> = stores.map(|&store| self.b.func.args(store)[1]).collect();
        let is_computed = |value: &Value| self.levels[*value] == Level::Computed;
        let computed: Vec<_> = values.iter().copied().filter(is_computed).collect();
        let computed = self.origin_of_any(&computed);
        if !values.iter().all(|value| self.taints.contains_key(value)) {
            return computed;
        }
        let none = self.b.int(Type::I32, 0);
        let mut all = None;
        for value in values {
            // In a word that holds both, padding comes after the data.
            let Taint { origin, bits } = self.taint(value);
            let low = self.b.binary_imm(BinOp::And, bits, 0xff);
            let is_undefined = self.b.cmp_imm(Cmp::Ne, low, 0);
            all = Some(self.b.select(is_undefined, all.unwrap_or(origin), none));
        }
        computed.into_iter().chain(all).reduce(|a, b| self.b.binary(BinOp::UMax, a, b))
    }

    pub fn atomic(&mut self, inst: Value, atomic: Atomic) {
        let (args, ty) = (self.b.func.values[inst].args.clone(), self.moved(inst));
        self.require(&args[1..], Use::AtomicOperand);
        // A half is reached through its word, whose other half is no concern of the kernel's.
        let half = half_within(self.b.func, args[0]);
        let size = half.map_or(ty.bytes(), |_| 2);
        let reach = Reach {
            space: atomic.space,
            size,
            align: size,
            skew: 0,
            writes: atomic.op != AtomicOp::Load,
            atomic: Some(atomic),
            is_volatile: false,
            polls: atomic.op != AtomicOp::Store && atomic.space != Space::Local,
            is_exact: false,
        };
        let reached = self.reach(reach, Hook::Atomic, half.unwrap_or(args[0]), &[]);
        self.b.func.values[inst].args[0] =
            half.map_or(reached, |_| self.b.binary_imm(BinOp::And, reached, -4));
        self.keep(inst);
        if self.levels[inst] > Level::Defined {
            let origin = self.receive(offset_of!(Mailbox, origin), Type::I32);
            let taint = self.whole(origin, ty);
            self.taints.insert(inst, taint);
        }
    }

    /// `args` are those of the mark.
    pub fn texel(&mut self, writes: bool, args: &[Value]) {
        let (image, sampling, place) = (args[0], args[1], &args[2..]);
        self.require(place, Use::Address);
        for (axis, &at) in place.iter().enumerate() {
            let cast = if self.b.ty(at).is_float() { Cast::FExt } else { Cast::SToF };
            let at = self.b.cast(cast, Type::F64, at);
            self.send(DATA + axis * size_of::<f64>(), at);
        }
        // The size of a texel is not known yet: the device narrows this.
        self.note_usage(image, Usage { writes: if writes { 16 } else { 0 }, is_shared: !writes });
        self.hook_at(What::Texel { writes }, Hook::Texel, &[image, sampling]);
    }

    /// In PTX a volatile access is a relaxed atomic one. Among a block's threads that is left
    /// aside, because there it mostly stands for a barrier that is missing.
    fn plain_reach(&self, inst: Value, access: Access, size: usize, writes: bool) -> Reach {
        let Access { space, align, volatile } = access;
        let is_volatile = volatile && matches!(space, Space::Global | Space::Generic);
        let is_atomic =
            self.peeks.contains(&inst) || (is_volatile && self.program.language == Language::Ptx);
        let op = if writes { AtomicOp::Store } else { AtomicOp::Load };
        let atomic =
            is_atomic.then_some(Atomic { op, space, order: Order::Relaxed, scope: Scope::System });
        let [align, skew] = *self.notes.within.get(&inst).unwrap_or(&[align.max(1).into(), 0]);
        Reach {
            space,
            size: size as u32,
            align,
            skew,
            writes,
            atomic,
            is_volatile,
            polls: is_volatile && !writes,
            is_exact: false,
        }
    }

    fn reach(&mut self, reach: Reach, hook: Hook, address: Value, more: &[Value]) -> Value {
        self.require(&[address], Use::Address);
        self.facts.polls |= reach.polls;
        if reach.space != Space::Private {
            let writes = if reach.writes { reach.size | reach.align | reach.skew } else { 0 };
            let is_shared = !reach.writes || reach.atomic.is_some();
            self.note_usage(address, Usage { writes, is_shared });
        }
        let args = [&[address, self.handle(address)], more].concat();
        self.hook_at(What::Access(reach), hook, &args)
    }

    fn note_usage(&mut self, address: Value, usage: Usage) {
        let root = self.root(address);
        if !matches!(root, Root::Slot(_)) {
            let index = self.fixed_handle(root).index();
            self.facts.usage[index] = self.facts.usage[index].and(usage);
        }
    }

    fn field(&mut self, offset: usize, ty: Type) -> (Access, Value) {
        (Access::natural(Space::Global, ty), self.b.offset(self.mailbox, offset as i64))
    }

    fn receive(&mut self, offset: usize, ty: Type) -> Value {
        let (access, address) = self.field(offset, ty);
        self.b.load(ty, access, address)
    }

    fn send(&mut self, offset: usize, value: Value) {
        let (access, address) = self.field(offset, self.b.ty(value));
        self.b.store(access, address, value);
    }
}
