//! Finds the loads and stores of a block that touch adjacent fields of one record.
//!
//! `float4` components and struct members arrive as separate accesses whose lanes are a record
//! apart. Moved together, they are one wide access for each lane. A load moves up to the first of
//! its group and a store down to the last, so nothing that may alias comes between them.

use rustc_hash::FxHashMap;
use weftcl_ir::{Access, Block, Function, Op, SubGroupOp, Type, Value};

use super::{Address, Offset};

/// Adjacent fields that are moved as `count` words of type `word`.
pub struct Record {
    /// The constant part of its address.
    pub start: i64,
    pub word: Type,
    pub count: u32,
    /// The accesses, each with its byte offset in the record.
    pub fields: Vec<(Value, u32)>,
}

/// The record that each access moves, or `None` for one that another access moves with its own.
pub type Records = FxHashMap<Value, Option<Record>>;

/// The bytes of the widest record.
pub const WIDEST: i64 = 16;

/// Looks back at most this far, which keeps the time linear.
const OPEN_GROUPS: usize = 32;

struct Field {
    inst: Value,
    /// Its place in the block.
    index: usize,
    at: i64,
    size: i64,
    align: i64,
}

struct Group {
    offset: Offset,
    stride: Option<i64>,
    is_store: bool,
    fields: Vec<Field>,
}

/// The type that a load or a store moves.
pub fn moved_type(func: &Function, access: Value) -> Type {
    func.ty(func.args(access).get(1).copied().unwrap_or(access))
}

/// `lanes` is the vector width; `apart` says that two accesses cannot overlap.
pub fn find(
    func: &Function,
    block: Block,
    lanes: u32,
    address_of: &dyn Fn(Value, Access) -> Address,
    apart: &dyn Fn(Value, Value) -> bool,
) -> Records {
    let (mut open, mut closed) = (Vec::<Group>::new(), Vec::new());
    for (index, &inst) in func.blocks[block].insts.iter().enumerate() {
        let (access, is_store) = match func.op(inst) {
            Op::Load(access) if !access.volatile => (access, false),
            Op::Store(access) if !access.volatile => (access, true),
            Op::SubGroup(op) if op != SubGroupOp::Barrier => continue,
            op => {
                if op.has_effect() {
                    closed.append(&mut open);
                }
                continue;
            }
        };
        let address = address_of(inst, access);
        let size = moved_type(func, inst).bytes().into();
        let field = Field { inst, index, at: address.constant, size, align: access.align.into() };
        let conflicts = |group: &mut Group| {
            let overlaps = |f: &Field| f.at < field.at + size && field.at < f.at + f.size;
            match (group.is_store, is_store) {
                (false, false) => false,
                (true, _) if group.offset == address.offset => group.fields.iter().any(overlaps),
                _ => !apart(group.fields[0].inst, inst),
            }
        };
        closed.extend(open.extract_if(.., conflicts));

        let stride = address.shape.lanes.stride();
        if stride.is_some_and(|stride| stride.unsigned_abs() <= size as u64)
            || field.at.unsigned_abs() > 1 << 40
        {
            continue;
        }
        match open.iter_mut().find(|g| g.offset == address.offset && g.is_store == is_store) {
            Some(group) => group.fields.push(field),
            None => {
                open.push(Group { offset: address.offset, stride, is_store, fields: vec![field] })
            }
        }
        if open.len() > OPEN_GROUPS {
            closed.push(open.remove(0));
        }
    }

    let mut records = Records::default();
    open.into_iter().chain(closed).for_each(|group| group.cut(lanes, &mut records));
    records
}

impl Group {
    fn cut(mut self, lanes: u32, records: &mut Records) {
        self.fields.sort_by_key(|field| field.at);
        let end = self.fields.iter().map(|field| field.at + field.size).max().unwrap_or(0);
        let mut rest = &self.fields[..];
        // Three to a stride, fields are near enough to be loaded one by one.
        if !self.is_store && self.stride == Some(3 * rest[0].size) {
            return;
        }
        while let Some(first) = rest.first() {
            let fits = |size| self.record(rest, size, end, lanes);
            let Some(record) =
                self.triple(rest).or_else(|| [WIDEST, 8, 4, 2].into_iter().find_map(fits))
            else {
                rest = &rest[1..];
                continue;
            };
            let (fields, after) = rest.split_at(record.fields.len());
            let by_index = fields.iter().map(|field| (field.index, field.inst));
            let leader = if self.is_store { by_index.max() } else { by_index.min() };
            records.extend(fields.iter().map(|field| (field.inst, None)));
            records.insert(leader.map_or(first.inst, |(_, inst)| inst), Some(record));
            rest = after;
        }
    }

    /// Three stores of one size that fill the stride, like the colours of a pixel.
    fn triple(&self, fields: &[Field]) -> Option<Record> {
        let (first, fields) = (&fields[0], fields.get(..3)?);
        let follows = |(index, field): (i64, &Field)| {
            (field.at, field.size) == (first.at + index * first.size, first.size)
        };
        let fills =
            self.is_store && self.stride == Some(3 * first.size) && (0..).zip(fields).all(follows);
        let word = Type::int(first.size as u32).filter(|_| fills)?;
        let fields = fields.iter().map(|field| (field.inst, (field.at - first.at) as u32));
        Some(Record { start: first.at, word, count: 3, fields: fields.collect() })
    }

    /// The record of `size` bytes that starts with the first of `fields`, if it is worth moving.
    fn record(&self, fields: &[Field], size: i64, end: i64, lanes: u32) -> Option<Record> {
        let first = &fields[0];
        let word = if first.size == 8 { 8 } else { size.min(4) };
        let inside = |field: &&Field| {
            let at = field.at - first.at;
            at + field.size <= size && at % word + field.size <= word
        };
        let fields: Vec<_> = fields.iter().take_while(inside).collect();
        let covered: i64 = fields.iter().map(|field| field.size).sum();
        // A load may cover gaps between its fields, and padding that cannot be on another page.
        let is_safe = match self.is_store {
            true => covered == size,
            false => first.at + size <= end || first.align >= size,
        };
        let last = fields.last()?;
        let is_needed = fields.len() > 1 && last.at + last.size - first.at > size / 2;
        let is_apart = self.stride.is_none_or(|stride| stride.unsigned_abs() >= size as u64);
        (is_safe && is_needed && is_apart && size / word <= lanes.into()).then(|| Record {
            start: first.at,
            word: Type::int(word as u32).unwrap_or(Type::I32),
            count: (size / word) as u32,
            fields: fields.iter().map(|field| (field.inst, (field.at - first.at) as u32)).collect(),
        })
    }
}
