//! Loads and stores of a whole tile: finds where each vector points, and tests the guesses.

mod load;
mod outline;
mod paths;
mod place;
mod store;
mod transpose;

pub use place::{Item, Place};

use weftcl_ir::inspect::origin;
use weftcl_ir::{Access, BinOp, Cmp, Op, Query, Space, Type, Value};

use super::body::Body;
use super::text::{constants, scalar};
use crate::analysis::records::{self, Record, Records, moved_type};
use crate::analysis::{Address, Lanes, Offset, Shape};
use crate::plan::buffers::Use;
use crate::prepare;
use paths::{Move, Part};

/// A launch that writes less than this through one store leaves it in the caches for the next.
const STREAM_BYTES: i64 = 12 << 20;

impl Body<'_, '_> {
    pub(super) fn address(&self, inst: Value, space: Space) -> Address {
        let small = prepare::is_small(space, self.context.small_objects);
        Address::new(self.func, &self.analysis.shapes, self.func.args(inst)[0], small)
    }

    pub(super) fn records(&self, block: weftcl_ir::Block) -> Records {
        let func = self.func;
        let object = |inst: Value| {
            let (Op::Load(access) | Op::Store(access)) = func.op(inst) else { return None };
            Some((access.space, origin(func, func.args(inst)[0])))
        };
        let is_named = |root: Value| {
            matches!(func.op(root), Op::GlobalAddr(_)) || self.distinct_params.contains(&root)
        };
        let apart = |a, b| {
            object(a).zip(object(b)).is_some_and(|((space_a, a), (space_b, b))| {
                let differ = a != b && (func.op(a) == Op::Param || func.op(a) != func.op(b));
                !space_a.may_overlap(space_b) || differ && is_named(a) && is_named(b)
            })
        };
        records::find(func, block, self.tile.width, &|inst, a| self.address(inst, a.space), &apart)
    }

    /// The first lane's pointer, given the scalar part of the address.
    fn pointer(&mut self, address: &Address, row: u32, scalar: &str) -> String {
        let pointer = match address.offset {
            Offset::Wide(_) => self.code.pure(format!("inttoptr i64 {scalar} to ptr")),
            Offset::Narrow { base, .. } => {
                let base = self.base(base, row);
                self.code.pure(format!("getelementptr i8, ptr {base}, i32 {scalar}"))
            }
        };
        self.code.moved(&pointer, address.constant)
    }

    /// A uniform value as a pointer. The frame is never an integer, or it would stay in memory.
    fn base(&mut self, value: Value, row: u32) -> String {
        if matches!(self.func.op(value), Op::SlotAddr(_)) {
            return "%frame".into();
        }
        let base = self.scalar(value, row);
        self.code.pure(format!("inttoptr i64 {base} to ptr"))
    }

    fn varying_part(address: &Address) -> Value {
        let (Offset::Wide(part) | Offset::Narrow { offset: part, .. }) = address.offset;
        part
    }

    /// Where one vector points, without any guess.
    pub(super) fn place(&mut self, address: &Address, row: u32, index: u32) -> Place {
        let part = Self::varying_part(address);
        match (address.shape.lanes, address.offset) {
            (Lanes::Affine(stride), offset) => {
                let first = if offset == Offset::Wide(part) {
                    let base = self.base(part, row);
                    self.code.moved(&base, address.constant)
                } else {
                    let scalar = self.scalar(part, row);
                    self.pointer(address, row, &scalar)
                };
                let ahead = stride.wrapping_mul((index * self.tile.width).into());
                Place::Strided { first: self.code.moved(&first, ahead), stride }
            }
            (_, Offset::Narrow { base, .. }) => {
                let base = self.base(base, row);
                let base = self.code.moved(&base, address.constant);
                Place::Offsets { base, offsets: self.vector(part, row, index) }
            }
            (_, Offset::Wide(_)) => {
                let (addresses, width) = (self.vector(part, row, index), self.tile.width);
                let constant = address.constant as u64;
                Place::Pointers(self.code.plain_imm("add", Type::I64, width, &addresses, constant))
            }
        }
    }

    /// Where one vector points if it has the likely stride, and the lanes that agree with that.
    ///
    /// Only the uncertain term of a sum is tested, so rows and neighbouring accesses share a test.
    pub(super) fn guess(
        &mut self,
        address: &Address,
        stride: i64,
        row: u32,
        index: u32,
    ) -> (Place, String) {
        let (part, width) = (Self::varying_part(address), self.tile.width);
        let ty = self.func.ty(part);
        // The other term's stride is added in 64 bits, so a narrow one must be too short to wrap.
        let is_certain = |term: Value| match self.shape(term).lanes {
            Lanes::Affine(own) => ty == Type::I64 || own.unsigned_abs() <= Address::REACH,
            _ => false,
        };
        let (term, rest) = match (self.func.op(part), self.func.args(part)) {
            (Op::Binary(BinOp::Add | BinOp::PtrAdd), &[a, b]) if is_certain(b) => (a, Some(b)),
            (Op::Binary(BinOp::Add | BinOp::PtrAdd), &[a, b]) if is_certain(a) => (b, Some(a)),
            _ => (part, None),
        };
        let rest_stride = rest.and_then(|rest| self.shape(rest).lanes.stride()).unwrap_or(0);
        let own = stride.wrapping_sub(rest_stride);
        let lanes = self.vector(term, row, index);
        let mut first = self.code.extract(ty, width, &lanes, 0);
        let steps = constants(ty, (0..width).map(|lane| own.wrapping_mul(lane.into()) as u64));
        let expected = self.code.splat(ty, width, &first);
        let expected = self.code.plain("add", ty, width, &expected, &steps);
        let agree = self.code.compare(Cmp::Eq, ty, width, &lanes, &expected);
        if let Some(rest) = rest {
            let rest = self.scalar(rest, row);
            first = self.code.plain("add", ty, 1, &first, &rest);
        }
        let first = self.pointer(address, row, &first);
        let ahead = rest_stride.wrapping_mul((index * width).into());
        (Place::Strided { first: self.code.moved(&first, ahead), stride }, agree)
    }

    /// Each lane's distance from the first of its row, if they are constants but no progression.
    fn pattern(&self, address: &Address) -> Option<Vec<i64>> {
        let part = Self::varying_part(address);
        let deltas = self
            .analysis
            .pattern(self.func, part)
            .filter(|_| !self.shape(part).lanes.is_affine())?;
        deltas.iter().all(|delta| delta.unsigned_abs() <= Address::REACH).then_some(deltas)
    }

    fn patterned(&mut self, address: &Address, deltas: &[i64], row: u32, index: u32) -> Place {
        let first = self.first_lane(Self::varying_part(address), row);
        let first = self.pointer(address, row, &first);
        let own = &deltas[(index * self.tile.width) as usize..][..self.tile.width as usize];
        let (first, stride) = (self.code.moved(&first, own[0]), own[1] - own[0]);
        let mut steps = deltas.chunks(own.len()).flat_map(|vector| vector.windows(2));
        match steps.all(|pair| pair[1] - pair[0] == stride) {
            true => Place::Strided { first, stride },
            false => {
                Place::Pattern { first, deltas: own.iter().map(|delta| delta - own[0]).collect() }
            }
        }
    }

    /// For a store that may go around the caches, whether this launch is large enough.
    fn may_stream(&mut self, inst: Value, item: Item) -> Option<String> {
        let fills_lines = item.bytes() * i64::from(self.tile.lanes()) >= 64 && item.count != 3;
        if !(fills_lines && self.context.streams() && self.is_deferred(inst, Use::Output)) {
            return None;
        }
        let sizes =
            (0..3).map(|dim| self.query(Query::GlobalSize, dim)).collect::<Option<Vec<_>>>()?;
        let items =
            sizes.into_iter().reduce(|a, b| self.code.plain("mul", Type::I64, 1, &a, &b))?;
        Some(self.code.pure(format!("icmp uge i64 {items}, {}", STREAM_BYTES / item.bytes())))
    }

    /// A load or store that is no part of a record.
    pub(super) fn access(&mut self, inst: Value, access: Access) {
        let address = self.address(inst, access.space);
        let value = self.func.args(inst).get(1).copied();
        let shape = value.map_or(self.shape(inst), |value| self.shape(value));
        if address.shape.lanes == Lanes::UNIFORM && shape.lanes == Lanes::UNIFORM {
            return self.scalar_access(inst, access, &address, address.shape.rows || shape.rows);
        }
        let word = moved_type(self.func, inst);
        let record = Record { start: address.constant, word, count: 1, fields: vec![(inst, 0)] };
        // Not every way of moving a vector can be volatile, so LLVM is kept from merging or moving
        // one that other threads may see. This fence makes no instruction.
        let is_fenced = access.volatile && !matches!(access.space, Space::Private | Space::Local);
        let fence = |this: &mut Self| {
            if is_fenced {
                this.code.line("fence syncscope(\"singlethread\") seq_cst");
            }
        };
        fence(self);
        self.move_record(inst, access, &record);
        fence(self);
    }

    /// One access for each row, or one for all.
    fn scalar_access(&mut self, inst: Value, access: Access, address: &Address, rows: bool) {
        let ty = scalar(moved_type(self.func, inst));
        let volatile = if access.volatile { "volatile " } else { "" };
        let fixed = if access.space == Space::Constant && !access.volatile && self.mask.is_none() {
            ", !invariant.load !0"
        } else {
            ""
        };
        for row in 0..if rows { self.tile.rows } else { 1 } {
            let Place::Strided { mut first, .. } = self.place(address, row, 0) else { continue };
            // A block runs only if some lane is active, but one row may have none.
            if let Some(masks) = self.row_masks(row).filter(|_| rows) {
                let any = self.code.combine("or", self.tile.width, &masks);
                first = self.code.or_sink(self.tile.width, &any, &first);
            }
            if let Some(&value) = self.func.args(inst).get(1) {
                let value = self.scalar(value, row);
                self.code.line(format_args!("store {volatile}{ty} {value}, ptr {first}, align 1"));
            } else {
                let value = self
                    .code
                    .inst(format_args!("load {volatile}{ty}, ptr {first}, align 1{fixed}"));
                self.forms[inst].push(value);
            }
        }
    }

    /// Moves a record for every lane; `inst` is one of its fields.
    pub(super) fn move_record(&mut self, inst: Value, access: Access, record: &Record) {
        let address = Address { constant: record.start, ..self.address(inst, access.space) };
        let is_store = matches!(self.func.op(inst), Op::Store(_));
        let item = Item {
            ty: record.word,
            count: record.count,
            lanes: self.tile.width,
            is_own: matches!(access.space, Space::Private | Space::Local),
            streams: false,
        };
        let data =
            |&(field, _): &(Value, u32)| self.func.args(field).get(1).copied().unwrap_or(field);
        let rows = address.shape.rows || record.fields.iter().any(|f| self.shape(data(f)).rows);
        if !is_store && access.space == Space::Global {
            self.prefetch_records(&address, item);
        }
        let pattern = self.pattern(&address);
        let guess = match address.shape.lanes {
            Lanes::Likely(stride) if pattern.is_none() && (stride != 0 || !is_store) => {
                Some(stride)
            }
            _ => None,
        };
        if pattern.is_none() {
            self.remark_on_access(inst, &address, item);
        }

        let (mut parts, mut agree) = (Vec::new(), Vec::new());
        for (row, index) in self.vectors(Shape { lanes: Lanes::Varying, rows }) {
            let guessed = guess.map(|stride| self.guess(&address, stride, row, index));
            let (guessed, agrees) = guessed.unzip();
            agree.extend(agrees);
            let words = if is_store { self.pack(record, row, index) } else { Vec::new() };
            let mask = self.mask_for(rows.then_some(row), index);
            let certain = match &pattern {
                Some(deltas) => self.patterned(&address, deltas, row, index),
                None => self.place(&address, row, index),
            };
            parts.push(Part { guessed, certain, mask, words });
        }
        let in_place = self.context.gathers_in_place;
        let may_stream = self.may_stream(inst, item);
        let words = Move { item, parts, agree, in_place, may_stream }.emit(&mut self.code);
        for words in words.chunks(record.count as usize) {
            self.unpack(record, words);
        }
    }

    /// The words of one vector of records, from the values that are stored in them.
    fn pack(&mut self, record: &Record, row: u32, index: u32) -> Vec<String> {
        let (word, width) = (record.word, self.tile.width);
        let mut words = vec![String::new(); record.count as usize];
        for &(field, at) in &record.fields {
            let value = self.func.args(field)[1];
            let (ty, mut value) = (self.func.ty(value), self.vector(value, row, index));
            if ty != word {
                value = self.code.convert("bitcast", ty, ty.as_int(), width, &value);
                value = self.code.convert("zext", ty.as_int(), word, width, &value);
            }
            let (word_at, shift) =
                (&mut words[(at / word.bytes()) as usize], at % word.bytes() * 8);
            if shift > 0 {
                value = self.code.plain_imm("shl", word, width, &value, shift.into());
                value = self.code.plain("or", word, width, word_at, &value);
            }
            *word_at = value;
        }
        words
    }

    fn unpack(&mut self, record: &Record, words: &[String]) {
        let (word, width) = (record.word, self.tile.width);
        for &(field, at) in &record.fields {
            let (ty, shift) = (self.func.ty(field), at % word.bytes() * 8);
            let mut value = words[(at / word.bytes()) as usize].clone();
            if shift > 0 {
                value = self.code.plain_imm("lshr", word, width, &value, shift.into());
            }
            if ty != word {
                value = self.code.convert("trunc", word, ty.as_int(), width, &value);
                value = self.code.convert("bitcast", ty.as_int(), ty, width, &value);
            }
            self.forms[field].push(value);
        }
    }
}
