//! Structs, unions and enumerations.

use rustc_hash::FxHashSet;
use weftcl_builtins::Scalar;

use super::Parser;
use super::attribute::Attributes;
use super::scope::Binding;
use crate::diagnostics::Result;
use crate::lexer::Token;
use crate::limits;
use crate::source::Pos;
use crate::symbol::{Symbol, k};
use crate::types::{Field, Kind, Ty, UNNAMED};

/// A member that has no offset yet.
struct Member {
    name: Option<Symbol>,
    ty: Ty,
    aligned: Option<u32>,
    packed: bool,
    pos: Pos,
}

impl Parser<'_> {
    /// `keyword attributes? name?`, and the type that the name has. A definition or a declaration
    /// of nothing but the tag sees only the innermost scope.
    fn tag(&mut self, attributes: &mut Attributes) -> Result<(Symbol, Option<Token>, Option<Ty>)> {
        let keyword = self.advance().symbol;
        self.attributes(attributes)?;
        if self.is(k::LBRACE) {
            return Ok((keyword, None, None));
        }
        let name = self.name()?;
        let declares = self.is(k::LBRACE) || self.is(k::SEMICOLON);
        let known = self.scopes.tags.get(name.symbol);
        match known.filter(|old| !declares || self.scopes.is_innermost(old)).map(|old| old.meaning)
        {
            Some((other, _)) if other != keyword => {
                let (tag, other) = (self.text(name.symbol), self.text(other));
                self.error(name.pos, format!("'{tag}' was declared with '{other}'"))
            }
            known => Ok((keyword, Some(name), known.map(|(_, ty)| ty))),
        }
    }

    /// `struct name? { member-declaration* }` or `struct name`; likewise for `union`.
    pub(super) fn record(&mut self) -> Result<Ty> {
        let (pos, mut attributes) = (self.token.pos, Attributes::default());
        let (keyword, name, known) = self.tag(&mut attributes)?;
        let ty = known.unwrap_or_else(|| {
            let tag = name.map_or(UNNAMED.to_owned(), |name| self.text(name.symbol));
            let shown = format!("{} {tag}", self.text(keyword));
            let ty = self.unit.types.declare_record(shown, keyword == k::UNION);
            name.into_iter().for_each(|name| self.scopes.bind_tag(name, (keyword, ty)));
            ty
        });
        if let Kind::Record(id) = self.unit.types.kind(ty) {
            let record = &mut self.unit.types.records[id];
            record.packed |= attributes.packed;
            record.aligned = record.aligned.max(attributes.aligned);
            (attributes.packed, attributes.aligned) = (record.packed, record.aligned);
        }
        let pack = self.pack;
        if !self.eat(k::LBRACE) {
            return Ok(ty);
        }
        let mut members = Vec::new();
        while !self.eat(k::RBRACE) {
            self.recovering(|this| this.member_declaration(&mut members))?;
        }
        self.attributes(&mut attributes)?;
        if self.unit.types.layout(ty).is_some() {
            self.report(pos, format!("redefinition of {}", self.show(ty)));
            return Ok(ty);
        }

        let (mut size, mut align) = (0u64, attributes.aligned.unwrap_or(1));
        let (mut fields, mut names) = (Vec::new(), FxHashSet::default());
        for (index, member) in members.iter().enumerate() {
            let &Member { name, ty, pos, .. } = member;
            if let Some(name) = name.filter(|&name| !names.insert(name)) {
                self.report(pos, format!("there is a member '{}' already", self.text(name)));
            }
            let flexible = self.unit.types.element(ty).is_some() && index + 1 == members.len();
            if self.unit.types.layout(ty).is_none() && !flexible {
                self.report(pos, format!("a member cannot have incomplete type {}", self.show(ty)));
                continue;
            }
            let natural =
                if attributes.packed || member.packed { 1 } else { self.unit.types.align(ty) };
            let own = natural.max(member.aligned.unwrap_or(1));
            let own = if pack == 0 { own } else { own.min(pack) };
            let offset = if keyword == k::UNION { 0 } else { size.next_multiple_of(own.into()) };
            fields.push(Field { name, ty, offset, align: own });
            (size, align) = (size.max(offset + self.unit.types.size(ty)), align.max(own));
            if size > limits::TYPE_BYTES {
                return self.error(pos, "with this member the type is too large");
            }
        }
        self.unit.types.define_record(ty, fields, size.next_multiple_of(align.into()), align);
        self.reach(self.unit.types.depth(ty), pos)?;
        Ok(ty)
    }

    /// `specifiers declarator, ... ;`
    fn member_declaration(&mut self, members: &mut Vec<Member>) -> Result<()> {
        while self.eat(k::EXTENSION) {}
        if self.eat(k::SEMICOLON) {
            return Ok(());
        }
        if self.is(k::STATIC_ASSERT) {
            return self.static_assertion();
        }
        let specifiers = self.specifiers()?;
        if specifiers.storage.is_some() || specifiers.is_inline || specifiers.is_kernel {
            return self.error(specifiers.pos, "a member has no storage class");
        }
        if self.eat(k::SEMICOLON) {
            let Attributes { aligned, packed, .. } = specifiers.attributes;
            let record = self.unit.types.record(specifiers.ty);
            if record.is_some_and(|record| record.name.ends_with(UNNAMED))
                && specifiers.spelling[0] == k::NOTHING
            {
                let (ty, pos) = (specifiers.ty, specifiers.pos);
                members.push(Member { name: None, ty, aligned, packed, pos });
            }
            return Ok(());
        }
        loop {
            let declarator = self.declarator(&specifiers)?;
            let (ty, pos) = (declarator.ty, declarator.pos);
            let inner = self.unit.types.kind(self.unit.types.innermost(ty));
            let fault = match declarator.name {
                _ if self.is(k::COLON) => "OpenCL C has no bit-fields",
                None => return self.expected("a name"),
                _ if declarator.params.is_some() => "a member cannot be a function",
                _ if ty.space.is_some() => "a member has no address space of its own",
                _ if matches!(inner, Kind::Pipe(..) | Kind::Block(_)) => {
                    "a member cannot be a pipe or a block"
                }
                _ if matches!(inner, Kind::Image(..) | Kind::Sampler | Kind::Event) => {
                    "a member cannot be an image, a sampler or an event"
                }
                _ => "",
            };
            let Attributes { aligned, packed, .. } = declarator.attributes;
            members.push(Member {
                name: declarator.name.map(|n| n.symbol),
                ty,
                aligned,
                packed,
                pos,
            });
            if !fault.is_empty() {
                return self.error(pos, fault);
            }
            if self.is(k::RBRACE) {
                self.warning(self.token.pos, "expected ';' after the last member");
                return Ok(());
            }
            if !self.eat(k::COMMA) {
                return self.semicolon();
            }
        }
    }

    /// `enum name? { name (= constant)?, ... }` or `enum name`
    pub(super) fn enumeration(&mut self) -> Result<Ty> {
        let mut attributes = Attributes::default();
        let (keyword, name, known) = self.tag(&mut attributes)?;
        if !self.eat(k::LBRACE) {
            return Ok(known.unwrap_or_else(|| self.early_enumeration(name)));
        }
        let nesting = self.scopes.nesting();
        let early = name.and_then(|name| self.undefined_enums.remove(&(name.symbol, nesting)));
        if let Some(name) = name.filter(|_| known.is_some() && early.is_none()) {
            self.report(name.pos, format!("redefinition of 'enum {}'", self.text(name.symbol)));
        }
        let (mut next, mut enumerators) = (0i128, Vec::new());
        while !self.is(k::RBRACE) {
            let name = self.name()?;
            self.attributes(&mut Attributes::default())?;
            if self.eat(k::ASSIGN) {
                next = self.integer_constant()?;
            }
            let Some(scalar) = holding(next, next, 4, true) else {
                return self.error(name.pos, "no integer type holds this enumerator");
            };
            self.declare(name, Binding::Enumerator(next as u64, scalar), |_, _| false)?;
            enumerators.push((name, next));
            next += 1;
            if !self.eat(k::COMMA) {
                break;
            }
        }
        let close = self.expect(k::RBRACE)?;
        self.attributes(&mut attributes)?;

        let values = enumerators.iter().map(|&(_, value)| value);
        let (least, most) = (values.clone().min().unwrap_or(0), values.max().unwrap_or(0));
        let smallest = if attributes.packed { 1 } else { 4 };
        let Some(scalar) = holding(least, most, smallest, least < 0) else {
            return self.error(close.pos, "no integer type holds all these enumerators");
        };
        for (name, value) in enumerators.into_iter().filter(|each| i32::try_from(each.1).is_err()) {
            self.scopes.bind(name, Binding::Enumerator(value as u64, scalar));
        }
        name.into_iter().for_each(|name| self.scopes.bind_tag(name, (keyword, Ty::scalar(scalar))));
        if let Some(at) = early.filter(|_| known.is_some()) {
            self.foreseen.insert(at, scalar);
            self.misjudged |= known != Some(Ty::scalar(scalar));
        }
        Ok(Ty::scalar(scalar))
    }

    /// Declares an enumeration before its definition. It is `uint` unless an earlier reading of
    /// the unit has found otherwise.
    fn early_enumeration(&mut self, tag: Option<Token>) -> Ty {
        let ty = Ty::scalar(self.foreseen.get(&self.at).copied().unwrap_or(Scalar::UInt));
        if let Some(tag) = tag {
            self.scopes.bind_tag(tag, (k::ENUM, ty));
            self.undefined_enums.insert((tag.symbol, self.scopes.nesting()), self.at);
        }
        ty
    }
}

/// The first integer type of at least `bytes` that holds a range.
fn holding(least: i128, most: i128, bytes: u32, may_be_signed: bool) -> Option<Scalar> {
    Scalar::ALL[1..].iter().copied().find(|scalar| {
        let end = 1i128 << (scalar.bits() - u32::from(scalar.is_signed()));
        let start = if scalar.is_signed() { -end } else { 0 };
        let allowed = !scalar.is_float() && (may_be_signed || !scalar.is_signed());
        allowed && scalar.bytes() >= bytes && start <= least && most < end
    })
}
