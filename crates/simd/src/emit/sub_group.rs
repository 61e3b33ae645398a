//! Sub-group operations, each on one vector: that is one sub-group, and one row of the tile.

use weftcl_ir::sub_group::identity;
use weftcl_ir::{BinOp, Cmp, SubGroupOp, Type, Value};

use super::body::Body;
use super::text::{Code, vector};
use crate::Isa;
use crate::analysis::Lanes;

impl Body<'_, '_> {
    pub(super) fn sub_group(&mut self, inst: Value, op: SubGroupOp) {
        let (args, ty, width) = (self.func.args(inst), self.func.ty(inst), self.tile.width);
        // The lanes of a vector are in step, and their accesses stay in order.
        if op.operands() == 0 {
            return;
        }
        let absent = match op {
            SubGroupOp::Reduce(op, _) | SubGroupOp::Scan(op) => identity(op, ty).unwrap_or(0),
            _ => 0,
        };
        for row in 0..self.tile.rows {
            let (from, mut value) = (self.func.ty(args[0]), self.vector(args[0], row, 0));
            let absent = self.code.constant(from, width, absent);
            if let Some(mask) = self.mask_for(Some(row), 0) {
                value = match from {
                    Type::I1 => self.code.plain("and", from, width, &mask, &value),
                    _ => self.code.select(from, width, &mask, &value, &absent),
                };
            }
            let result = match op {
                SubGroupOp::Reduce(op, cluster) if u32::from(cluster) < width => {
                    self.code.reduce_clusters(op, ty, width, cluster.into(), value)
                }
                SubGroupOp::Reduce(op, _) => self.code.reduce(op, ty, width, value),
                SubGroupOp::Scan(op) => self.code.scan(op, ty, width, value, &absent),
                SubGroupOp::Shuffle => self.shuffle(ty, &value, args[1], row),
                _ => self.code.packed_word(width, &value),
            };
            self.forms[inst].push(result);
        }
    }

    fn shuffle(&mut self, ty: Type, value: &str, source: Value, row: u32) -> String {
        let width = self.tile.width;
        let wrap = u64::from(width - 1);
        if self.shape(source).lanes == Lanes::UNIFORM {
            let lane = match self.func.as_const(source) {
                Some(lane) => (lane & wrap).to_string(),
                None => self.code.plain_imm("and", Type::I32, 1, &self.scalar(source, row), wrap),
            };
            return self.code.extract(ty, width, value, lane);
        }
        if let Some(picks) = self.analysis.lane_numbers(self.func, source) {
            return self.code.shuffle(&self.code.ty(ty, width), value, "poison", picks.into_iter());
        }
        let sources = self.vector(source, row, 0);
        let sources = self.code.plain_imm("and", Type::I32, width, &sources, wrap);
        self.code.permute(ty, width, value, &sources)
    }
}

impl Code<'_> {
    /// Gives a scalar. The vector is halved until it is one narrow register.
    fn reduce(&mut self, op: BinOp, ty: Type, mut lanes: u32, mut value: String) -> String {
        while lanes * ty.bytes() > 16 {
            let text = self.ty(ty, lanes);
            lanes /= 2;
            let [low, high] =
                [0, lanes].map(|first| self.shuffle(&text, &value, "poison", first..first + lanes));
            value = self.binary(op, ty, lanes, (&low, &high), None);
        }
        let all = self.reduce_clusters(op, ty, lanes, lanes, value);
        // Given lane 0 of a sum of bytes, LLVM 22 makes it a `psadbw` and drops half of the result.
        self.extract(ty, lanes, &all, if op == BinOp::Add { lanes - 1 } else { 0 })
    }

    fn reduce_clusters(
        &mut self,
        op: BinOp,
        ty: Type,
        lanes: u32,
        cluster: u32,
        value: String,
    ) -> String {
        (0..cluster.ilog2()).rev().fold(value, |value, power| {
            let picks = (0..lanes).map(|lane| lane ^ 1 << power);
            let other = self.shuffle(&self.ty(ty, lanes), &value, "poison", picks);
            self.binary(op, ty, lanes, (&value, &other), None)
        })
    }

    fn scan(&mut self, op: BinOp, ty: Type, lanes: u32, value: String, identity: &str) -> String {
        (0..lanes.ilog2()).map(|power| 1 << power).fold(value, |value, distance| {
            let pick = |lane: u32| match lane & distance {
                0 => lanes + lane,
                _ => lane / distance * distance - 1,
            };
            let before = self.shuffle(&self.ty(ty, lanes), &value, identity, (0..lanes).map(pick));
            self.binary(op, ty, lanes, (&before, &value), None)
        })
    }

    /// A shuffle whose `sources`, all below `lanes`, are only known at run time.
    fn permute(&mut self, ty: Type, lanes: u32, value: &str, sources: &str) -> String {
        if self.isa == Isa::Portable {
            let one = |lane| {
                let source = self.extract(Type::I32, lanes, sources, lane);
                self.extract(ty, lanes, value, source)
            };
            let scalars: Vec<_> = (0..lanes).map(one).collect();
            return self.vector_of(ty, &scalars);
        }
        let (text, words) = (self.ty(ty, lanes), ty.bytes() / 4);
        let as_words = vector("i32", words * lanes);
        let all = self.pure(format!("bitcast {text} {value} to {as_words}"));
        let moved = if words == 1 {
            self.permute_words(lanes, &all, sources)
        } else {
            let [low, high] = [0, 1].map(|half| {
                let half =
                    self.shuffle(&as_words, &all, "poison", (0..lanes).map(|i| 2 * i + half));
                self.permute_words(lanes, &half, sources)
            });
            let picks = (0..2 * lanes).map(|i| i / 2 + i % 2 * lanes);
            self.shuffle(&vector("i32", lanes), &low, &high, picks)
        };
        self.pure(format!("bitcast {as_words} {moved} to {text}"))
    }

    /// Each register of the result is permuted out of every register of the value, and blended.
    fn permute_words(&mut self, lanes: u32, value: &str, sources: &str) -> String {
        let part = lanes.min(self.isa.lanes());
        let (whole, text) = (vector("i32", lanes), vector("i32", part));
        let name = if part == 16 { "x86.avx512.permvar.si.512" } else { "x86.avx2.permd" };
        let firsts = || (0..lanes).step_by(part as usize);
        let register = |first: u32| {
            let sources = self.shuffle(&whole, sources, "poison", first..first + part);
            firsts().fold(String::new(), |earlier, first| {
                let from = self.shuffle(&whole, value, "poison", first..first + part);
                let call = self.intrinsic_text(&text, name, &[(&text, &from), (&text, &sources)]);
                let moved = self.pure(call);
                if first == 0 {
                    return moved;
                }
                let start = self.constant(Type::I32, part, first.into());
                let is_before = self.compare(Cmp::SLt, Type::I32, part, &sources, &start);
                self.select(Type::I32, part, &is_before, &earlier, &moved)
            })
        };
        let registers = firsts().map(register).collect();
        self.concatenate(Type::I32, part, registers).0
    }
}
