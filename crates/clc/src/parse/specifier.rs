//! The specifiers that start a declaration: its base type, qualifiers and storage class.

use weftcl_builtins::Scalar;
use weftcl_ir::{AccessQualifier, Space};

use super::Parser;
use super::attribute::Attributes;
use super::scope::Binding;
use crate::diagnostics::Result;
use crate::lexer::{self, Token};
use crate::source::Pos;
use crate::symbol::{Symbol, k};
use crate::types::{Kind, Ty};

pub struct Specifiers {
    pub ty: Ty,
    /// The keyword of the storage class.
    pub storage: Option<Symbol>,
    pub is_inline: bool,
    pub is_kernel: bool,
    pub is_restrict: bool,
    /// Whether the type is `__auto_type`, for which `int` stands in.
    pub is_deduced: bool,
    pub attributes: Attributes,
    /// The typedef's name, or the enumeration's keyword and tag, that gave the type.
    pub spelling: [Symbol; 2],
    /// Whether the type was unknown, which has been reported.
    pub faulty: bool,
    pub pos: Pos,
}

impl Parser<'_> {
    pub(super) fn starts_type(&mut self, ahead: usize) -> bool {
        let Token { kind, symbol, .. } = self.peek(ahead);
        symbol.is_specifier()
            || (kind == lexer::Kind::Word
                && !symbol.is_keyword()
                && matches!(self.lookup(symbol), Some(Binding::Typedef(_))))
    }

    /// Whether a name that means nothing is followed by another name, as only a type can be.
    pub(super) fn at_unknown_type(&mut self) -> bool {
        let next = self.peek(1);
        self.at_name()
            && next.kind == lexer::Kind::Word
            && (!next.symbol.is_keyword() || next.symbol.is_specifier())
            && matches!(self.lookup(self.token.symbol), None | Some(Binding::Faulty))
    }

    pub(super) fn specifiers(&mut self) -> Result<Specifiers> {
        match self.specifiers_or_auto()? {
            Specifiers { is_deduced: true, pos, .. } => self.misplaced_auto(pos),
            all => Ok(all),
        }
    }

    pub(super) fn misplaced_auto<T>(&mut self, pos: Pos) -> Result<T> {
        self.error(pos, "'__auto_type' is for a plain variable with an initializer")
    }

    pub(super) fn specifiers_or_auto(&mut self) -> Result<Specifiers> {
        let mut all = Specifiers {
            ty: Ty::INT,
            storage: None,
            is_inline: false,
            is_kernel: false,
            is_restrict: false,
            is_deduced: false,
            attributes: Attributes::default(),
            spelling: [k::NOTHING; 2],
            faulty: false,
            pos: self.token.pos,
        };
        let (mut qualifiers, mut access, mut is_pipe) = (Ty::INT, None, false);
        // The keywords from `void` to `unsigned`, and any other way to name a type.
        let (mut keywords, mut named) = (smallvec::SmallVec::<[Symbol; 4]>::new(), None);
        loop {
            let Token { symbol, pos, .. } = self.token;
            let has_type = named.is_some() || !keywords.is_empty();
            match symbol {
                _ if self.qualifier(&mut qualifiers, &mut all.is_restrict)? => {}
                k::ATTRIBUTE => self.attributes(&mut all.attributes)?,
                k::STRUCT | k::UNION | k::ENUM | k::TYPEOF | k::AUTO_TYPE if has_type => {
                    return self
                        .error(pos, "this declaration has a type already; is a ';' missing?");
                }
                k::STRUCT | k::UNION => named = Some(self.nested(Self::record)?),
                k::ENUM => {
                    let tag = Some(self.peek(1)).filter(|tag| tag.kind == lexer::Kind::Word);
                    all.spelling = tag.map_or(all.spelling, |tag| [k::ENUM, tag.symbol]);
                    named = Some(self.nested(Self::enumeration)?);
                }
                k::TYPEOF => named = Some(self.nested(Self::type_of)?),
                _ if symbol.is_specifier() => {
                    self.advance();
                    match symbol {
                        k::READ_ONLY => access = Some((AccessQualifier::ReadOnly, pos)),
                        k::WRITE_ONLY => access = Some((AccessQualifier::WriteOnly, pos)),
                        k::READ_WRITE => access = Some((AccessQualifier::ReadWrite, pos)),
                        k::TYPEDEF | k::EXTERN | k::STATIC | k::AUTO | k::REGISTER => {
                            if all.storage.replace(symbol).is_some_and(|old| old != symbol) {
                                return self.error(pos, "a declaration has one storage class");
                            }
                        }
                        k::AUTO_TYPE => (all.is_deduced, named) = (true, Some(Ty::INT)),
                        k::PIPE_OF => is_pipe = true,
                        k::INLINE => all.is_inline = true,
                        k::KERNEL => all.is_kernel = true,
                        k::NORETURN => {}
                        k::ALIGNAS => {
                            let align = self.nested(Self::alignment)?;
                            all.attributes.aligned = all.attributes.aligned.max(Some(align));
                        }
                        _ => keywords.push(symbol),
                    }
                }
                _ if has_type => break,
                _ if !self.at_name() => return self.expected("a type"),
                _ => {
                    (all.spelling[0], named) = (symbol, self.typedef_name());
                    all.faulty = named.is_none();
                    named = named.or(Some(Ty::INT));
                }
            }
        }
        let base = match named {
            Some(ty) if keywords.is_empty() => Some(ty),
            Some(_) => None,
            None => keyword_type(&mut keywords),
        };
        let Some(mut base) = base else {
            return self.error(all.pos, "these specifiers do not make one type");
        };
        if base.as_scalar() == Some(Scalar::Double) && !self.features.fp64 {
            return self.error(all.pos, "this device does not have 'double'");
        }
        if is_pipe && !all.faulty {
            base = self.pipe_of(base, all.pos)?;
        }
        if let Some((access, pos)) = access.filter(|_| !all.faulty) {
            base = self.with_access(base, access, pos)?;
        }
        if base.space.zip(qualifiers.space).is_some_and(|(a, b)| a != b) {
            return self.error(all.pos, "a type is in only one address space");
        }
        all.ty = base.within(Ty { space: qualifiers.space.or(base.space), ..qualifiers });
        Ok(all)
    }

    /// Reports a name that is no type, unless that has been done.
    fn typedef_name(&mut self) -> Option<Ty> {
        let name = self.advance();
        match self.lookup(name.symbol) {
            Some(Binding::Typedef(ty)) => return Some(ty),
            Some(Binding::Faulty) => {}
            known => {
                self.report(name.pos, format!("unknown type name '{}'", self.text(name.symbol)));
                if known.is_none() {
                    self.scopes.bind(name, Binding::Faulty);
                }
            }
        }
        None
    }

    /// Reads one qualifier into `ty`, if there is one.
    pub(super) fn qualifier(&mut self, ty: &mut Ty, is_restrict: &mut bool) -> Result<bool> {
        let mut space = None;
        match self.token.symbol {
            k::CONST => ty.is_const = true,
            k::VOLATILE => ty.is_volatile = true,
            k::RESTRICT => *is_restrict = true,
            k::GLOBAL => space = Some(Space::Global),
            k::LOCAL => space = Some(Space::Local),
            k::CONSTANT => space = Some(Space::Constant),
            k::PRIVATE => space = Some(Space::Private),
            k::GENERIC if self.features.generic_address_space => space = Some(Space::Generic),
            k::GENERIC => {
                return self.error(self.token.pos, "the generic address space needs -cl-std=CL2.0");
            }
            _ => return Ok(false),
        }
        if ty.space.zip(space).is_some_and(|(old, new)| old != new) {
            return self.error(self.token.pos, "a type is in only one address space");
        }
        ty.space = ty.space.or(space);
        self.advance();
        Ok(true)
    }

    fn pipe_of(&mut self, packet: Ty, pos: Pos) -> Result<Ty> {
        let is_data = packet.number().is_some() || self.unit.types.is_aggregate(packet);
        if !is_data || !self.features.pipes {
            return self.error(pos, format!("a pipe cannot hold {}", self.show(packet)));
        }
        self.require_size(packet, pos)?;
        Ok(self.unit.types.intern(Kind::Pipe(packet.unqualified(), AccessQualifier::ReadOnly)))
    }

    fn with_access(&mut self, ty: Ty, access: AccessQualifier, pos: Pos) -> Result<Ty> {
        if let Kind::Pipe(packet, _) = self.unit.types.kind(ty) {
            if access == AccessQualifier::ReadWrite {
                return self.error(pos, "a pipe is either 'read_only' or 'write_only'");
            }
            return Ok(self.unit.types.intern(Kind::Pipe(packet, access)).within(ty));
        }
        let Kind::Image(kind, _) = self.unit.types.kind(ty) else {
            return self.error(pos, "only images and pipes have access qualifiers");
        };
        if access == AccessQualifier::ReadWrite && !self.features.read_write_images {
            return self.error(pos, "'read_write' images need -cl-std=CL2.0");
        }
        Ok(self.unit.types.intern(Kind::Image(kind, access)).within(ty))
    }

    /// `typeof ( type-name )` or `typeof ( expression )`
    fn type_of(&mut self) -> Result<Ty> {
        self.advance();
        self.expect(k::LPAREN)?;
        let ty = match self.starts_type(0) {
            true => self.type_name()?,
            false => self.expression().map(|id| Ty { space: None, ..self.ty(id) })?,
        };
        self.expect(k::RPAREN)?;
        Ok(ty)
    }
}

/// The type that keywords such as `unsigned long int` name, in any order.
fn keyword_type(keywords: &mut [Symbol]) -> Option<Ty> {
    keywords.sort_unstable_by_key(|symbol| symbol.0);
    let (signed, rest) = match &*keywords {
        [k::VOID] => return Some(Ty::VOID),
        [k::BOOL] => return Some(Ty::BOOL),
        [k::HALF] => return Some(Ty::scalar(Scalar::Half)),
        [k::FLOAT] => return Some(Ty::scalar(Scalar::Float)),
        [k::DOUBLE] => return Some(Ty::scalar(Scalar::Double)),
        [rest @ .., k::UNSIGNED] => (false, rest),
        [rest @ .., k::SIGNED] | rest => (true, rest),
    };
    let bytes = match rest {
        [k::CHAR] => 1,
        [k::SHORT] | [k::SHORT, k::INT] => 2,
        [] | [k::INT] => 4,
        [k::LONG] | [k::INT, k::LONG] | [k::LONG, k::LONG] | [k::INT, k::LONG, k::LONG] => 8,
        _ => return None,
    };
    Some(Ty::scalar(Scalar::integer(bytes, signed)))
}
