//! Initialisers, flattened into a list of parts, and their evaluation into bytes.
//!
//! Within one pair of braces a stack of levels says which part comes next. A designator resets the
//! stack, and a value that is smaller than the next part pushes the levels whose braces it omits.
//! An item with a range in its designator is read once for each index.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use weftcl_builtins::{self as builtins, Scalar};
use weftcl_ir::{self as ir, Reloc, RelocTarget, Space};

use super::Parser;
use super::conversion::Use;
use crate::ast::{ExprId, ExprKind, Initializer, Part};
use crate::diagnostics::Result;
use crate::lexer;
use crate::limits;
use crate::lower::{Constant, SMALL_SCALARS};
use crate::symbol::k;
use crate::types::{Kind, Ty, TypeId};

/// An aggregate, and the index of its element or member that comes next.
#[derive(Clone, Copy)]
struct Level {
    ty: Ty,
    offset: u64,
    index: u64,
}

#[derive(Default)]
struct Parts {
    list: Vec<Part>,
    /// Whether a designator or a union makes counting the parts useless.
    irregular: bool,
    /// The end of the furthest part.
    end: u64,
    /// The index of the member that each union holds so far, by the union's offset and type.
    members: FxHashMap<(u64, TypeId), u64>,
}

impl Parts {
    /// Braces and strings set a whole object, which a designator may have gone back to.
    fn clear_again(&mut self, ty: Ty, offset: u64) {
        if offset < self.end {
            self.list.push(Part { offset, ty, value: None });
        }
    }

    /// Going on to another member of a union discards what the last one was given.
    fn choose_member(&mut self, Level { ty, offset, index }: Level) {
        if self.members.insert((offset, ty.id), index).is_some_and(|last| last != index) {
            self.clear_again(ty, offset);
        }
    }
}

/// Why an initialiser has no bytes, after the expression at fault.
pub type NotConstant = (Option<ExprId>, &'static str);

impl Parser<'_> {
    /// `assignment` or `{ ... }`. Gives the type too, as an array may only now get its length.
    pub(super) fn initializer(&mut self, mut ty: Ty) -> Result<(Ty, Initializer)> {
        let (pos, mut parts) = (self.token.pos, Parts::default());
        if self.unit.types.element(ty).is_none() {
            self.require_size(ty, pos)?;
        }
        let length = if let Some((value, end)) = self.deduced.take() {
            self.move_to(end);
            self.part(ty, 0, value, &mut parts)?
        } else if self.is(k::LBRACE) {
            self.braces(ty, 0, &mut parts)?
        } else {
            let value = self.assignment()?;
            self.part(ty, 0, value, &mut parts)?
        };
        if let (Kind::Array(_, None), Some(element)) =
            (self.unit.types.kind(ty), self.unit.types.element(ty))
        {
            ty = self.array_of(element, Some(length), pos)?;
        }
        let types = &self.unit.types;
        let given = parts.list.iter().map(|part| types.scalars(part.ty));
        let complete = !parts.irregular && given.sum::<u64>() == types.scalars(ty);
        Ok((ty, Initializer { parts: parts.list, complete }))
    }

    /// `{ (designator* =)? initializer, ... }`. Gives the number of elements that it reaches.
    fn braces(&mut self, ty: Ty, offset: u64, parts: &mut Parts) -> Result<u64> {
        self.nested(|this| {
            parts.clear_again(ty, offset);
            if ty.is_vector() {
                let value = this.vector_in_braces(ty)?;
                return this.part(ty, offset, value, parts);
            }
            this.advance();
            let length = this.items(Level { ty, offset, index: 0 }, parts)?;
            this.expect(k::RBRACE)?;
            Ok(length)
        })
    }

    fn items(&mut self, root: Level, parts: &mut Parts) -> Result<u64> {
        let mut levels: SmallVec<[Level; 4]> = SmallVec::from_slice(&[root]);
        let (mut length, mut warned, mut turn) = (0, false, 0);
        while !self.is(k::RBRACE) {
            let (start, first_node, mut turns) = (self.at, self.unit.exprs.len(), 1);
            if self.at_designator(0) {
                levels.truncate(1);
                parts.irregular = true;
                turns = self.designation(&mut levels, turn)?;
            }
            let designated = levels.len();
            let pos = self.token.pos;
            let value = if self.is(k::LBRACE) { None } else { Some(self.assignment()?) };
            if let Some(text) = value.filter(|&text| length == 0 && self.fills(root.ty, text, true))
            {
                length = self.part(root.ty, root.offset, text, parts)?;
                levels[0].index = u64::MAX;
            } else if let Some((ty, offset)) = self.next_part(&mut levels, value, parts) {
                length = length.max(levels[0].index + 1);
                let unions = levels.iter().filter(|level| self.unit.types.is_union(level.ty));
                unions.for_each(|&level| parts.choose_member(level));
                match value {
                    Some(value) => self.part(ty, offset, value, parts)?,
                    None => self.braces(ty, offset, parts)?,
                };
                self.step(&mut levels);
            } else if self.is_at_flexible(levels[0])
                && (value.is_some() || self.peek(1).symbol != k::RBRACE)
            {
                return self.error(pos, "a flexible array member cannot be initialized");
            } else {
                if !std::mem::replace(&mut warned, true) {
                    self.warning(pos, format!("too many initializers for {}", self.show(root.ty)));
                }
                if value.is_none() {
                    self.braces(Ty::INT, 0, &mut Parts::default())?;
                }
            }
            turn += 1;
            if turn < turns {
                let goes_on = self.is(k::COMMA) && !self.peek(1).is(k::RBRACE);
                if levels.len() > designated && goes_on && !self.at_designator(1) {
                    return self.error(pos, "the initializer of this range needs braces");
                }
                self.read_again(start, first_node)?;
                continue;
            }
            turn = 0;
            if !self.eat(k::COMMA) {
                break;
            }
        }
        Ok(length)
    }

    fn at_designator(&self, ahead: usize) -> bool {
        let token = &self.source.tokens[self.at + ahead];
        match token.kind {
            lexer::Kind::Word => self.peek(ahead + 1).symbol == k::COLON,
            _ => matches!(token.symbol.canonical(), k::DOT | k::LBRACKET),
        }
    }

    /// Goes back to the start of an item, for the next index of its range. As with clang, the
    /// expressions that it has made must have no effect.
    fn read_again(&mut self, start: usize, first_node: usize) -> Result<()> {
        let (tokens, symbols) = (&self.source.tokens[start..self.at], &self.source.symbols);
        let is_number = |ty: &builtins::Type| matches!(ty, builtins::Type::Number(..));
        let acts = |id: usize| match &self.unit.exprs[ExprId(id as u32)].kind {
            ExprKind::Builtin(it, _) => !it.params.iter().chain([&it.result]).all(is_number),
            kind => kind.has_effect(),
        };
        if (first_node..self.unit.exprs.len()).any(acts) {
            return self.error(tokens[0].pos, "the initializer of a range cannot have an effect");
        }
        let weights = tokens.iter().map(|token| 1 + symbols.bytes(token.symbol).len() / 8);
        self.repeated_tokens += weights.sum::<usize>();
        if self.repeated_tokens > limits::REPEATED_TOKENS {
            let limit = limits::REPEATED_TOKENS;
            return self.fatal(tokens[0].pos, format!("ranges repeat more than {limit} tokens"));
        }
        self.move_to(start);
        Ok(())
    }

    /// The type and offset of the part that a level is at. A scalar is its own first part.
    fn child(&self, level: Level) -> Option<(Ty, u64)> {
        let types = &self.unit.types;
        match types.kind(level.ty) {
            Kind::Array(element, length) => {
                let size = types.size(element);
                let length = length.unwrap_or(limits::TYPE_BYTES / size.max(1));
                (level.index < length).then(|| (element, level.offset + level.index * size))
            }
            Kind::Record(id) => {
                let field = types.records[id].fields.get(usize::try_from(level.index).ok()?)?;
                types.layout(field.ty).map(|_| (field.ty, level.offset + field.offset))
            }
            _ => (level.index == 0).then_some((level.ty, level.offset)),
        }
    }

    fn is_at_flexible(&self, level: Level) -> bool {
        let types = &self.unit.types;
        let field = types.record(level.ty).and_then(|it| it.fields.get(level.index as usize));
        field.is_some_and(|field| types.layout(field.ty).is_none())
    }

    fn step(&self, levels: &mut [Level]) {
        if let Some(level) = levels.last_mut() {
            level.index =
                if self.unit.types.is_union(level.ty) { u64::MAX } else { level.index + 1 };
        }
    }

    /// Moves to the part that a value initialises; without one, to the part that braces do.
    fn next_part(
        &self,
        levels: &mut SmallVec<[Level; 4]>,
        value: Option<ExprId>,
        parts: &mut Parts,
    ) -> Option<(Ty, u64)> {
        loop {
            let level = *levels.last()?;
            parts.irregular |= self.unit.types.is_union(level.ty);
            match (self.child(level), value) {
                (None, _) if levels.len() == 1 => return None,
                (None, _) => {
                    levels.pop();
                    self.step(levels);
                }
                (Some((ty, offset)), Some(value))
                    if self.unit.types.scalars(ty) > 0
                        && self.unit.types.is_aggregate(ty)
                        && !self.fills(ty, value, false) =>
                {
                    levels.push(Level { ty, offset, index: 0 });
                }
                (part, _) => return part,
            }
        }
    }

    /// `(. name | [ constant (... constant)? ])+ =` or `name :`. Gives the number of parts that it
    /// names, and moves to the one that `turn` counts.
    fn designation(&mut self, levels: &mut SmallVec<[Level; 4]>, turn: u64) -> Result<u64> {
        let (mut current, mut turns) = ((levels[0].ty, levels[0].offset), 1u64);
        let is_label = self.at_name();
        levels.clear();
        while levels.is_empty() || (!is_label && (self.is(k::DOT) || self.is(k::LBRACKET))) {
            let (start, ty) = (if is_label { self.token } else { self.advance() }, current.0);
            let mut path = Vec::new();
            if start.symbol != k::LBRACKET {
                let name = self.name()?;
                if self.unit.types.member(ty, name.symbol, &mut path).is_none() {
                    return self.no_member(ty, name);
                }
            } else if self.unit.types.element(ty).is_some() {
                let first = self.integer_constant()?;
                let last = if self.eat(k::ELLIPSIS) { self.integer_constant()? } else { first };
                if last < first {
                    return self.error(start.pos, "this range is empty");
                }
                let count = u64::try_from(last - first + 1).unwrap_or(u64::MAX);
                let index = first + i128::from(turn / turns % count);
                turns = turns.saturating_mul(count);
                path.push(usize::try_from(index).unwrap_or(usize::MAX));
                self.expect(k::RBRACKET)?;
            } else {
                return self.error(start.pos, format!("{} is not an array", self.show(ty)));
            }
            for index in path {
                let level = Level { ty: current.0, offset: current.1, index: index as u64 };
                let Some(child) = self.child(level) else {
                    return self.error(start.pos, format!("this is outside {}", self.show(ty)));
                };
                levels.push(level);
                current = child;
            }
        }
        self.expect(if is_label { k::COLON } else { k::ASSIGN }).map(|_| turns)
    }

    /// The bytes of a string literal, with its terminator.
    fn literal_text(&self, id: ExprId) -> Option<&Vec<u8>> {
        let ExprKind::Global(global) = self.unit.exprs[id].kind else { return None };
        let bytes = self.unit.globals[global].init.as_ref()?;
        (self.strings.get(bytes) == Some(&global)).then_some(bytes)
    }

    /// Whether a value initialises a whole aggregate.
    fn fills(&self, ty: Ty, value: ExprId, only_text: bool) -> bool {
        match self.unit.types.element(ty).map(Ty::as_scalar) {
            Some(Some(Scalar::Char | Scalar::UChar)) => self.literal_text(value).is_some(),
            Some(_) => false,
            None => !only_text && self.ty(value).id == ty.id,
        }
    }

    /// Initialises a part from one expression. Gives the length of a string.
    fn part(&mut self, ty: Ty, offset: u64, value: ExprId, parts: &mut Parts) -> Result<u64> {
        let pos = self.pos(value);
        let Kind::Array(element, length) = self.unit.types.kind(ty) else {
            let ty = if let Kind::Atomic(scalar) = self.unit.types.kind(ty) {
                Ty::scalar(scalar)
            } else {
                ty
            };
            let value = Some(self.implicit(value, ty, Use::Initializer)?);
            parts.list.push(Part { offset, ty: ty.unqualified(), value });
            parts.end = parts.end.max(offset + self.unit.types.size(ty));
            return Ok(1);
        };
        let Some(text) = self.literal_text(value).filter(|_| self.fills(ty, value, true)).cloned()
        else {
            return self.error(pos, "an array's initializer must be in braces");
        };
        let length = length.unwrap_or(text.len() as u64);
        if text.len() as u64 > length + 1 {
            self.warning(pos, format!("this string is too long for {}", self.show(ty)));
        }
        parts.clear_again(ty, offset);
        for (index, byte) in (0..length).zip(text) {
            let value = Some(self.constant(byte.into(), element, pos));
            parts.list.push(Part { offset: offset + index, ty: element, value });
        }
        parts.end = parts.end.max(offset + length);
        Ok(length)
    }

    /// The first bytes of a constant initialiser, and the addresses among them.
    pub(super) fn contents(
        &mut self,
        initializer: &Initializer,
    ) -> std::result::Result<(Vec<u8>, Vec<Reloc>), NotConstant> {
        let (mut bytes, mut relocs) = (Vec::new(), Vec::<Reloc>::new());
        for &Part { offset, ty, value } in &initializer.parts {
            let end = offset + self.unit.types.size(ty);
            if self.initialized_bytes + end > limits::INITIALIZED_BYTES {
                return Err((None, "the initialised variables of this program are too large"));
            }
            if offset < bytes.len() as u64 {
                relocs.retain(|reloc| reloc.offset + 8 <= offset || end <= reloc.offset);
            }
            let fault = (value, "this initializer is not a constant");
            if let Some(value) = value.filter(|_| self.unit.types.scalars(ty) > SMALL_SCALARS) {
                self.copy_constant(value, offset..end, &mut bytes, &mut relocs).ok_or(fault)?;
                continue;
            }
            let constants = value.map(|value| self.evaluate(value).ok_or(fault)).transpose()?;
            bytes.resize(bytes.len().max(end as usize), 0);
            bytes[offset as usize..end as usize].fill(0);
            let Some(constants) = constants else { continue };
            let mut scalars = SmallVec::<[(u64, ir::Type); 4]>::new();
            self.unit.types.flatten(ty, offset, &mut scalars);
            for ((offset, scalar), constant) in scalars.into_iter().zip(constants) {
                let size = scalar.bytes() as usize;
                match constant {
                    Constant::Bits(bits) => {
                        bytes[offset as usize..][..size]
                            .copy_from_slice(&bits.to_le_bytes()[..size]);
                    }
                    Constant::Address(id, _) if self.unit.globals[id].space == Space::Local => {
                        return Err(fault);
                    }
                    Constant::Address(id, addend) => {
                        relocs.push(Reloc { offset, target: RelocTarget::Global(id), addend });
                    }
                }
            }
        }
        self.initialized_bytes += bytes.len() as u64;
        Ok((bytes, relocs))
    }

    /// Puts a large value among the contents, if it is all or part of a constant variable.
    fn copy_constant(
        &mut self,
        value: ExprId,
        to: std::ops::Range<u64>,
        bytes: &mut Vec<u8>,
        relocs: &mut Vec<Reloc>,
    ) -> Option<()> {
        let (id, start) = self.evaluator.locate(&self.unit, self.source, value)?;
        let (global, from) = (&self.unit.globals[id], start..start + (to.end - to.start));
        let given = global.init.as_ref().filter(|_| from.end <= global.size)?;
        bytes.resize(bytes.len().max(to.end as usize), 0);
        for (to, from) in to.clone().zip(from.clone()) {
            bytes[to as usize] = given.get(from as usize).copied().unwrap_or(0);
        }
        let within = global.relocs.iter().filter(|reloc| from.contains(&reloc.offset));
        relocs.extend(
            within.map(|reloc| Reloc { offset: reloc.offset - start + to.start, ..*reloc }),
        );
        Some(())
    }

    /// Adjacent string literals, joined and without a terminator.
    pub(super) fn string_bytes(&mut self) -> Result<Vec<u8>> {
        if self.token.kind != lexer::Kind::String {
            return self.expected("a string");
        }
        let mut bytes = Vec::new();
        while self.token.kind == lexer::Kind::String {
            let token = self.advance();
            let text = crate::literal::string(self.source.symbols.bytes(token.symbol));
            bytes.extend(text.or_else(|message| self.error(token.pos, message))?);
            if bytes.len() as u64 > limits::INITIALIZED_BYTES {
                return self.fatal(token.pos, "this string is too long");
            }
        }
        Ok(bytes)
    }
}
