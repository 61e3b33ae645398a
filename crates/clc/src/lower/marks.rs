//! Tells the checker what the source says and the IR does not. See [`Mark`].

use weftcl_ir::{Access, Args, Mark, Op, Space, Type, Value};

use super::Lowerer;
use crate::ast::{ExprId, ExprKind};
use crate::source::Pos;
use crate::types::{Kind, Ty, Types};

/// The second operand of [`Mark::Elements`], if there is any to give.
pub fn element_size(types: &Types, ty: Ty) -> Option<u32> {
    match types.kind(ty) {
        Kind::Number(scalar, _) => Some(scalar.bytes()),
        Kind::Array(element, _) => element_size(types, element),
        _ => {
            let record = types.record(ty)?;
            let mut sizes = record.fields.iter().map(|field| element_size(types, field.ty));
            let first = sizes.next()??;
            let is_uniform = sizes.try_fold(true, |same, size| Some(same && size? == first))?;
            if is_uniform { Some(first) } else { record.is_union.then_some(Mark::UNION) }
        }
    }
}

impl Lowerer<'_> {
    pub(super) fn wants_marks(&self) -> bool {
        self.unit.marks && !self.evaluating
    }

    pub(super) fn mark(&mut self, mark: Mark, operands: &[Value]) {
        if self.wants_marks() {
            self.b.inst(Op::Mark(mark), Type::Void, operands);
        }
    }

    pub(super) fn mark_elements(&mut self, object: Value, ty: Ty) {
        if self.wants_marks()
            && let Some(size) = element_size(&self.unit.types, ty)
        {
            let is_raw = size == 1 && self.unit.types.innermost(ty).as_scalar().is_some();
            let size = self.b.int(Type::I32, if is_raw { Mark::BYTES } else { size }.into());
            self.mark(Mark::Elements, &[object, size]);
        }
    }

    /// Before these scalars are taken for a value of type `to`.
    pub(super) fn mark_reinterpretation(&mut self, values: &[Value], to: Ty) {
        let sizes = [self.b.ty(values[0]).bytes(), to.number().map_or(8, |it| it.0.bytes())];
        let all_are = |bits: u64| {
            values.iter().all(|&it| self.b.func.as_const(it) == Some(bits & self.b.ty(it).mask()))
        };
        if self.wants_marks() && sizes[0] != sizes[1] && !all_are(0) && !all_are(u64::MAX) {
            let sizes = sizes.map(|size| self.b.int(Type::I32, size.into()));
            self.mark(Mark::Reinterpret, &sizes);
        }
    }

    /// An overrun of a member or a row may stay within the object. Programs do that on purpose with
    /// a member of one element, and with row 0, and may take the address of any element.
    pub(super) fn mark_subscript(&mut self, element: ExprId, array: ExprId, index: Value) {
        let (exprs, types) = (&self.unit.exprs, &self.unit.types);
        let Kind::Array(_, Some(length @ 2..)) = types.kind(exprs[array].ty) else { return };
        let is_zero = |mut id: ExprId| loop {
            match exprs[id].kind {
                ExprKind::Convert(inner) => id = inner,
                ref other => break matches!(other, ExprKind::Const(0)),
            }
        };
        let is_part = match exprs[array].kind {
            ExprKind::Member(..) => true,
            ExprKind::Index(_, row) => !is_zero(row),
            _ => false,
        };
        if self.wants_marks() && is_part && self.addressed != Some(element) {
            let length = self.b.int(Type::I64, length as i64);
            self.mark(Mark::Subscript, &[index, length]);
        }
    }

    /// A member or a component may be aligned although its whole, at `base`, is not.
    pub(super) fn mark_within(&mut self, base: Value, align: u32, offset: i64) {
        let align = i64::from(align.clamp(1, 128));
        if self.wants_marks()
            && offset % align != 0
            && !matches!(self.b.func.op(base), Op::SlotAddr(_) | Op::GlobalAddr(_))
        {
            let operands = [align, offset.rem_euclid(align)].map(|it| self.b.int(Type::I32, it));
            self.mark(Mark::Within, &operands);
        }
    }

    /// What a function gives if it ends with no `return`.
    pub(super) fn unset_results(&mut self, pos: Pos) -> Args {
        self.at(pos);
        let types = self.b.func.results.clone();
        let unset = |ty: Type| {
            let address = self.b.slot("return", 8, 8);
            self.mark(Mark::Declare, &[address]);
            self.b.load(ty, Access::natural(Space::Private, ty), address)
        };
        types.into_iter().map(unset).collect()
    }

    /// Whether the accesses that move an object of this type get a [`Mark::Bulk`].
    pub(super) fn moves_in_bulk(&self, ty: Ty) -> bool {
        self.wants_marks() && (self.in_bulk || self.unit.types.is_union(ty))
    }
}
