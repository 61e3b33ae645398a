//! Calls of the built-ins whose arguments a table cannot describe: blocks, lists of events, and the
//! packets of pipes. They are checked here, and put as [`weftcl_builtins::enqueue`] takes them.

use weftcl_builtins::{Opaque, Scalar};
use weftcl_ir::{ArgInfo, ArgKind, KernelInfo, Space};

use super::Parser;
use super::block::Closure;
use crate::ast::{ExprId, ExprKind, Exprs, Initializer, Part};
use crate::diagnostics::Result;
use crate::lexer::Token;
use crate::source::Pos;
use crate::symbol::k;
use crate::types::{Kind, Ty};

const UINT: Ty = Ty::scalar(Scalar::UInt);

impl Parser<'_> {
    /// Those of any other built-in come back as they are.
    pub(super) fn special_arguments(
        &mut self,
        name: Token,
        text: &str,
        mut arguments: Exprs,
    ) -> Result<Exprs> {
        match (text, &mut arguments[..]) {
            ("read_pipe" | "write_pipe", [pipe, .., packet]) => {
                self.check_packet(*pipe, *packet)?
            }
            _ if !self.features.device_enqueue => {}
            ("enqueue_kernel", _) => return self.enqueue_arguments(name.pos, &arguments),
            ("enqueue_marker", [_, _, list, out]) => {
                (*list, *out) = (self.events(*list, true, 2)?, self.events(*out, false, 3)?);
                arguments.push(self.explains(name.pos));
            }
            ("enqueue_marker", _) => {
                return self.error(name.pos, "'enqueue_marker' takes 4 arguments");
            }
            (_, [.., block])
                if text.starts_with("get_kernel_") && weftcl_builtins::is_builtin(text) =>
            {
                let closure = self.closure(*block)?;
                *block = self.kernel_name(&closure, self.pos(*block))?;
            }
            _ => {}
        }
        Ok(arguments)
    }

    fn check_packet(&mut self, pipe: ExprId, packet: ExprId) -> Result<()> {
        let types = &self.unit.types;
        match (types.kind(self.ty(pipe)), types.pointee(self.ty(packet))) {
            (Kind::Pipe(wanted, _), Some(given)) if !types.compatible(wanted, given) => {
                let (wanted, given) = (self.show(wanted), self.show(given));
                self.error(
                    self.pos(packet),
                    format!("this pipe's packets are {wanted}, not {given}"),
                )
            }
            _ => Ok(()),
        }
    }

    /// Converts an argument to a pointer to events.
    fn events(&mut self, pointer: ExprId, is_const: bool, index: usize) -> Result<ExprId> {
        let event = self.unit.types.intern(Kind::Opaque(Opaque::DeviceEvent));
        let ty = self.pointer_to(Ty { is_const, ..event }, self.pos(pointer))?;
        self.argument(pointer, ty, index)
    }

    fn explains(&mut self, pos: Pos) -> ExprId {
        self.constant(self.options.debug.into(), UINT, pos)
    }

    /// `queue, flags, ndrange, (count, list, event,)? block, size...`
    fn enqueue_arguments(&mut self, pos: Pos, given: &[ExprId]) -> Result<Exprs> {
        let is_block = |&id: &ExprId| matches!(self.unit.types.kind(self.ty(id)), Kind::Block(_));
        let Some(at @ (3 | 6)) = given.iter().position(is_block) else {
            return self.error(pos, "'enqueue_kernel' takes a block as argument 4 or 7");
        };
        let mut all = Exprs::from_slice(&given[..at]);
        if at == 3 {
            all.extend([self.constant(0, Ty::INT, pos); 3]);
        }
        let [queue, range] = [Opaque::Queue, Opaque::NdRange].map(Kind::Opaque);
        let [queue, range] = [queue, range].map(|kind| self.unit.types.intern(kind));
        for (index, param) in [queue, UINT, range, UINT].into_iter().enumerate() {
            all[index] = self.argument(all[index], param, index)?;
        }
        (all[4], all[5]) = (self.events(all[4], true, 4)?, self.events(all[5], false, 5)?);

        let (closure, sizes) = (self.closure(given[at])?, &given[at + 1..]);
        let locals = self.unit.functions[closure.function].params.len() - closure.captures.len();
        all.push(self.kernel_name(&closure, self.pos(given[at]))?);
        if sizes.len() != locals {
            let given = sizes.len();
            let message =
                format!("the block has {locals} local argument(s), and {given} size(s) follow it");
            return self.error(pos, message);
        }
        all.extend([self.pack(&closure.captures, pos)?, self.explains(pos)]);
        for (index, &size) in sizes.iter().enumerate() {
            all.push(self.argument(size, Ty::SIZE, at + 1 + index)?);
        }
        Ok(all)
    }

    /// The address of a private copy of some values, each aligned for its type.
    fn pack(&mut self, values: &[ExprId], pos: Pos) -> Result<ExprId> {
        let (mut parts, mut size, mut align) = (Vec::new(), 0u64, 1);
        for &value in values {
            let (ty, types) = (self.ty(value).unqualified(), &self.unit.types);
            let passed_align = match self.passing(ty) {
                ArgKind::Bytes { align, .. } => align,
                _ => types.size(ty) as u32,
            };
            let offset = size.next_multiple_of(passed_align.into());
            (size, align) = (offset + types.size(ty), align.max(passed_align));
            parts.push(Part { offset, ty, value: Some(value) });
        }
        let byte = Ty::scalar(Scalar::UChar);
        let ty = self.array_of(byte, Some(size.max(1)), pos)?;
        self.require_size(ty, pos)?;
        let local = self.new_local(k::NOTHING, ty);
        self.unit.locals[local].align = align;
        let literal = ExprKind::Literal(local, Box::new(Initializer { parts, complete: true }));
        let object = self.node_above(2, literal, self.unit.locals[local].ty, pos)?;
        self.value(object)
    }

    /// How a block's kernel takes something that it has captured. The device knows which buffer a
    /// global pointer is into; other addresses go as bytes, which no code is specialised on.
    fn passing(&self, ty: Ty) -> ArgKind {
        let types = &self.unit.types;
        match types.kind(ty) {
            Kind::Number(_, 1) => ArgKind::Scalar,
            Kind::Sampler => ArgKind::Sampler,
            Kind::Pointer(to) if to.space == Some(Space::Global) => ArgKind::Pointer(Space::Global),
            _ => ArgKind::Bytes { size: types.size(ty), align: types.align(ty) },
        }
    }

    /// Makes a kernel of a block, and gives the address that names it.
    fn kernel_name(&mut self, closure: &Closure, pos: Pos) -> Result<ExprId> {
        let (function, types) = (&self.unit.functions[closure.function], &self.unit.types);
        let (captured, own) = function.params.split_at(closure.captures.len());
        let is_local =
            |&ty: &Ty| types.pointee(ty).is_some_and(|to| to.space == Some(Space::Local));
        if !function.result.is_void() || !own.iter().all(is_local) {
            return self.error(
                pos,
                "a block that is enqueued returns 'void', and takes only pointers to 'local'",
            );
        }
        let kinds = captured.iter().map(|&ty| self.passing(ty));
        let kinds = kinds.chain(own.iter().map(|_| ArgKind::Pointer(Space::Local)));
        let locals = function.body.iter().flat_map(|body| &body.params);
        let args = kinds.zip(locals).map(|(kind, &local)| ArgInfo {
            name: self.text(self.unit.locals[local].name),
            type_name: types.show(self.unit.locals[local].ty),
            kind,
            is_const: false,
            is_volatile: false,
            is_restrict: false,
        });
        let info = KernelInfo {
            args: args.collect(),
            non_uniform: self.allows_short_groups(),
            ..KernelInfo::default()
        };

        let ty = Ty::SIZE.in_space(Space::Constant);
        let name = self.blocks.names.get(&closure.function).copied().unwrap_or_else(|| {
            let name = self.constant_variable("block".to_owned(), ty, Vec::new());
            self.unit.functions[closure.function].kernel = Some(info);
            self.unit.enqueued.push((name, closure.function));
            self.blocks.names.insert(closure.function, name);
            name
        });
        let name = self.node(ExprKind::Global(name), ty, pos)?;
        self.address(pos, name, ty)
    }
}
