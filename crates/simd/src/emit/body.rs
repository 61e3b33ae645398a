//! Emits one function for one tile: the forms of its values, and its instructions.
//!
//! A value with a certain stride is one scalar, that of the first lane, for each row on which it
//! depends. Any other value is `tile.vectors` vectors for each such row. So what rows or columns
//! have in common is computed, and loaded, once.

use std::mem::offset_of;

use weftcl_abi::Launch;
use weftcl_ir::inspect::origin;
use weftcl_ir::{Block, Cmp, Function, GlobalId, Op, Query, Table, Type, Value};

use super::arithmetic::Operation;
use super::control::Variables;
use super::text::{Code, constants};
use super::{Context, Queue};
use crate::analysis::{Analysis, Lanes, Shape};
use crate::plan::Tile;
use crate::plan::buffers::Use;
use crate::prepare::{LANE, ROW, TileView};
use crate::{Error, Remark};

/// The active lanes: one vector for each of the tile's, or `None` if all are known to be.
pub type Mask = Option<Vec<String>>;

pub struct Body<'a, 'b> {
    pub code: Code<'b>,
    pub context: &'a Context<'a>,
    pub queue: &'b mut Queue,
    pub remarks: &'b mut Vec<Remark>,
    pub func: &'a Function,
    pub analysis: &'a Analysis,
    pub view: &'a TileView<'a>,
    pub tile: Tile,
    /// The shape of a value about which nothing is known.
    pub unknown: Shape,
    /// The branches at which the function gives up unless all lanes agree.
    pub guards: &'a [Block],
    /// The parameters that point to objects of their own.
    pub distinct_params: Vec<Value>,
    /// The parameters whose writes may take their time.
    pub deferred_params: Vec<(Value, Use)>,
    pub forms: Table<Value, Vec<String>>,
    pub variables: Variables,
    pub mask: Mask,
}

impl Body<'_, '_> {
    pub fn shape(&self, value: Value) -> Shape {
        self.analysis.shapes[value]
    }

    /// The row and the index within it of each part of a value of this shape.
    pub fn vectors(&self, shape: Shape) -> impl Iterator<Item = (u32, u32)> + use<> {
        let rows = if shape.rows { self.tile.rows } else { 1 };
        let count = if shape.lanes.is_affine() { 1 } else { self.tile.vectors };
        (0..rows).flat_map(move |row| (0..count).map(move |index| (row, index)))
    }

    /// The lanes in one part of a value of this shape.
    pub fn lanes(&self, shape: Shape) -> u32 {
        if shape.lanes.is_affine() { 1 } else { self.tile.width }
    }

    /// The first lane of a row of a value with a certain stride.
    pub fn scalar(&self, value: Value, row: u32) -> String {
        match self.func.as_const(value) {
            Some(bits) => self.code.constant(self.func.ty(value), 1, bits),
            None => {
                self.forms[value][if self.shape(value).rows { row as usize } else { 0 }].clone()
            }
        }
    }

    pub fn vector(&mut self, value: Value, row: u32, index: u32) -> String {
        let (ty, shape, width) = (self.func.ty(value), self.shape(value), self.tile.width);
        if let Some(bits) = self.func.as_const(value) {
            return self.code.constant(ty, width, bits);
        }
        let Lanes::Affine(stride) = shape.lanes else {
            let row = if shape.rows { row } else { 0 };
            return self.forms[value][(row * self.tile.vectors + index) as usize].clone();
        };
        let first = self.scalar(value, row);
        let all = self.code.splat(ty, width, &first);
        if stride == 0 {
            return all;
        }
        let steps =
            (0..width).map(|lane| stride.wrapping_mul((index * width + lane).into()) as u64);
        self.code.plain("add", ty, width, &all, &constants(ty, steps))
    }

    /// The first lane of a row of a value that [`Analysis::pattern`] knows.
    pub fn first_lane(&mut self, value: Value, row: u32) -> String {
        if self.shape(value).lanes.is_affine() {
            return self.scalar(value, row);
        }
        let args = self.func.args(value).iter().map(|&arg| self.first_lane(arg, row));
        let args: Vec<_> = args.collect();
        self.arithmetic(value, 1, &args).unwrap_or_default()
    }

    pub fn arithmetic(&mut self, inst: Value, lanes: u32, args: &[String]) -> Option<String> {
        let (func, operands) = (self.func, self.func.args(inst));
        let (from, constant) =
            (func.ty(*operands.first()?), operands.get(1).and_then(|&arg| func.as_const(arg)));
        self.code.arithmetic(
            Operation { op: func.op(inst), ty: func.ty(inst), from, constant, lanes },
            args,
        )
    }

    /// One part of a value, in the form that a value of shape `like` has.
    pub fn part(&mut self, value: Value, like: Shape, (row, index): (u32, u32)) -> String {
        if like.lanes.is_affine() {
            self.scalar(value, row)
        } else {
            self.vector(value, row, index)
        }
    }

    /// Whether an access is to an argument with this use, and may take its time.
    pub fn is_deferred(&self, access: Value, how: Use) -> bool {
        self.deferred_params.contains(&(origin(self.func, self.func.args(access)[0]), how))
    }

    pub fn row_masks(&self, row: u32) -> Mask {
        let count = self.tile.vectors as usize;
        self.mask.as_ref().map(|masks| masks[row as usize * count..][..count].to_vec())
    }

    /// The mask of one vector; with no row, the lanes that are active in any.
    pub fn mask_for(&mut self, row: Option<u32>, index: u32) -> Option<String> {
        let rows = row.map_or(0..self.tile.rows, |row| row..row + 1);
        let masks = self.mask.as_ref()?;
        let of_row = |row| masks[(row * self.tile.vectors + index) as usize].clone();
        Some(self.code.combine("or", self.tile.width, &rows.map(of_row).collect::<Vec<_>>()))
    }

    pub fn instructions(&mut self, block: Block) -> Result<(), Error> {
        let records = self.records(block);
        for &inst in &self.func.blocks[block].insts {
            match self.func.op(inst) {
                Op::Load(access) | Op::Store(access) => match records.get(&inst) {
                    None => {
                        self.prefetch_turns(block, inst);
                        self.access(inst, access);
                    }
                    Some(Some(record)) => self.move_record(inst, access, record),
                    Some(None) => {}
                },
                Op::Atomic(atomic) => self.atomic(inst, atomic),
                Op::Fence(order, scope) => self.fence(order, scope),
                Op::Host(call) => self.host_call(inst, call),
                Op::Call(callee) => self.call(block, inst, callee),
                Op::SubGroup(op) => self.sub_group(inst, op),
                Op::Result(_) => {}
                Op::Barrier => return Err(Error::Unsupported("a barrier in a called function")),
                Op::CallIndirect | Op::FuncAddr(_) => {
                    return Err(Error::Unsupported("pointers to functions"));
                }
                _ => {
                    for part in self.vectors(self.shape(inst)) {
                        let form =
                            self.pure(inst, part).ok_or(Error::Unsupported("an instruction"))?;
                        self.forms[inst].push(form);
                    }
                }
            }
        }
        Ok(())
    }

    fn pure(&mut self, inst: Value, (row, index): (u32, u32)) -> Option<String> {
        let (func, shape) = (self.func, self.shape(inst));
        let (op, ty, args, lanes) =
            (func.op(inst), func.ty(inst), func.args(inst), self.lanes(shape));
        match op {
            LANE => return Some("0".into()),
            ROW => return Some(row.to_string()),
            Op::Query(query, dim) => return self.query(query, dim),
            Op::GlobalAddr(global) => return Some(self.global(global)),
            Op::SlotAddr(_) => return Some(self.code.pure("ptrtoint ptr %frame to i64".into())),
            Op::Select if self.shape(args[0]).lanes == Lanes::UNIFORM => {
                let (condition, text) = (self.scalar(args[0], row), self.code.ty(ty, lanes));
                let [a, b] = [args[1], args[2]].map(|arg| self.part(arg, shape, (row, index)));
                return Some(
                    self.code.pure(format!("select i1 {condition}, {text} {a}, {text} {b}")),
                );
            }
            Op::Select
                if let (Op::Cmp(Cmp::FLt), &[a, b]) = (func.op(args[0]), func.args(args[0]))
                    && (args[1..] == [a, b] || args[1..] == [b, a]) =>
            {
                let [x, y] = [args[1], args[2]].map(|arg| self.part(arg, shape, (row, index)));
                if let Some(extreme) = self.code.extreme(args[1] == a, ty, lanes, &x, &y) {
                    return Some(extreme);
                }
            }
            _ => {}
        }
        let args: Vec<_> = args.iter().map(|&arg| self.part(arg, shape, (row, index))).collect();
        self.arithmetic(inst, lanes, &args)
    }

    pub fn query(&mut self, query: Query, dim: u8) -> Option<String> {
        let field = match query {
            Query::WorkDim => return Some(self.launch_field(offset_of!(Launch, work_dim))),
            Query::GlobalSize => offset_of!(Launch, global_size),
            Query::LocalSize => offset_of!(Launch, local_size),
            Query::EnqueuedLocalSize => offset_of!(Launch, enqueued_local_size),
            Query::NumGroups => offset_of!(Launch, num_groups),
            Query::GlobalOffset => offset_of!(Launch, global_offset),
            Query::GlobalId | Query::LocalId | Query::GroupId => return None,
            Query::SubGroupWidth | Query::SubGroupLane => return None,
        };
        Some(self.launch_field(field + 8 * usize::from(dim)))
    }

    fn fixed_word(&mut self, pointer: &str, offset: usize) -> String {
        let pointer = self.code.moved(pointer, offset as i64);
        self.code.pure(format!("load i64, ptr {pointer}, !invariant.load !0"))
    }

    pub fn launch_field(&mut self, offset: usize) -> String {
        self.fixed_word("%launch", offset)
    }

    fn global(&mut self, global: GlobalId) -> String {
        if let Some(offset) = self.context.locals.offsets[global] {
            return self.code.plain_imm("add", Type::I64, 1, "%local", offset);
        }
        let table = self.launch_field(offset_of!(Launch, globals));
        let table = self.code.pure(format!("inttoptr i64 {table} to ptr"));
        self.fixed_word(&table, 8 * global.0 as usize)
    }
}
