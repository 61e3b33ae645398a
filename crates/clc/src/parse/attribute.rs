//! `__attribute__((...))`.

use weftcl_ir::Inline;

use super::Parser;
use crate::diagnostics::Result;
use crate::lexer::Kind;
use crate::limits;
use crate::symbol::k;

/// What the attributes of one declaration, type or statement say.
#[derive(Clone, Default)]
pub struct Attributes {
    pub aligned: Option<u32>,
    pub packed: bool,
    pub overloadable: bool,
    pub weak: bool,
    pub inline: Inline,
    pub unroll: Option<u32>,
    /// Makes the specifiers' type a vector of so many lanes.
    pub lanes: Option<u32>,
    /// Makes it a vector of so many bytes.
    pub vector_bytes: Option<u32>,
    /// Makes it an integer of so many bytes.
    pub integer_bytes: Option<u32>,
    pub required_size: Option<[u32; 3]>,
    pub sub_group_size: Option<u32>,
    /// Those that only kernels have, each followed by a space.
    pub kernel_text: String,
}

#[derive(Clone, Copy)]
enum Attribute {
    Aligned,
    Packed,
    Overloadable,
    Weak,
    Inline(Inline),
    Unroll,
    VectorType,
    VectorSize,
    Mode,
    RequiredSize,
    SubGroupSize,
    SizeHint,
    TypeHint,
    Ignored,
}

/// Those that change nothing in what a valid program computes.
const IGNORED: &str = "artificial cold const convergent deprecated endian fallthrough flatten \
    format hot internal_linkage leaf malloc may_alias nodebug noduplicate nonnull noreturn nosvm \
    nothrow optnone pure unused used visibility warn_unused_result";

/// What `aligned` without a number means to C compilers for the host.
const DEFAULT_ALIGNMENT: u32 = 16;

fn bare(name: &str) -> &str {
    name.strip_prefix("__").and_then(|name| name.strip_suffix("__")).unwrap_or(name)
}

fn attribute(name: &str) -> Option<Attribute> {
    Some(match bare(name) {
        "aligned" => Attribute::Aligned,
        "packed" => Attribute::Packed,
        "overloadable" => Attribute::Overloadable,
        "weak" => Attribute::Weak,
        "always_inline" => Attribute::Inline(Inline::Always),
        "noinline" => Attribute::Inline(Inline::Never),
        "opencl_unroll_hint" => Attribute::Unroll,
        "ext_vector_type" => Attribute::VectorType,
        "vector_size" => Attribute::VectorSize,
        "mode" => Attribute::Mode,
        "reqd_work_group_size" => Attribute::RequiredSize,
        "intel_reqd_sub_group_size" => Attribute::SubGroupSize,
        "work_group_size_hint" => Attribute::SizeHint,
        "vec_type_hint" => Attribute::TypeHint,
        name => IGNORED.split(' ').any(|each| each == name).then_some(Attribute::Ignored)?,
    })
}

pub fn is_attribute(name: &str) -> bool {
    attribute(name).is_some()
}

impl Parser<'_> {
    /// `( __attribute__ (( attribute, ... )) )*`
    pub(super) fn attributes(&mut self, into: &mut Attributes) -> Result<()> {
        while self.eat(k::ATTRIBUTE) {
            self.expect(k::LPAREN)?;
            self.expect(k::LPAREN)?;
            while !self.is(k::RPAREN) {
                if !self.eat(k::COMMA) {
                    self.nested(|this| this.attribute(into))?;
                }
            }
            self.advance();
            self.expect(k::RPAREN)?;
        }
        Ok(())
    }

    fn attribute(&mut self, into: &mut Attributes) -> Result<()> {
        if self.token.kind != Kind::Word {
            return self.expected("an attribute");
        }
        let token = self.advance();
        let name = self.text(token.symbol);
        let (name, has_arguments) = (bare(&name), self.is(k::LPAREN));
        match attribute(name) {
            Some(Attribute::Aligned) => {
                let align = if has_arguments { self.alignment()? } else { DEFAULT_ALIGNMENT };
                into.aligned = into.aligned.max(Some(align));
            }
            Some(Attribute::Packed) => into.packed = true,
            Some(Attribute::Overloadable) => into.overloadable = true,
            Some(Attribute::Weak) => into.weak = true,
            Some(Attribute::Inline(inline)) => into.inline = inline,
            Some(Attribute::Unroll) if !has_arguments => into.unroll = Some(u32::MAX),
            Some(Attribute::Unroll) => into.unroll = Some(self.counts::<1>(name)?[0]),
            Some(Attribute::VectorType) => into.lanes = Some(self.counts::<1>(name)?[0]),
            Some(Attribute::VectorSize) => into.vector_bytes = Some(self.counts::<1>(name)?[0]),
            Some(Attribute::Mode) => into.integer_bytes = Some(self.mode()?),
            Some(which @ (Attribute::RequiredSize | Attribute::SizeHint)) => {
                let size @ [x, y, z] = self.counts(name)?;
                into.kernel_text += &format!("{name}({x},{y},{z}) ");
                if let Attribute::RequiredSize = which {
                    into.required_size = Some(size);
                }
            }
            Some(Attribute::SubGroupSize) => {
                let [size] = self.counts(name)?;
                if !matches!(size, 8 | 16 | 32) {
                    return self.error(token.pos, format!("'{name}' is 8, 16 or 32, not {size}"));
                }
                into.kernel_text += &format!("{name}({size}) ");
                into.sub_group_size = Some(size);
            }
            Some(Attribute::TypeHint) => {
                self.expect(k::LPAREN)?;
                let ty = self.type_name()?;
                self.expect(k::RPAREN)?;
                if ty.number().is_none() {
                    return self.error(token.pos, "'vec_type_hint' takes a scalar or vector type");
                }
                into.kernel_text += &format!("{name}({}) ", self.unit.types.show(ty));
            }
            Some(Attribute::Ignored) => self.skip_parentheses()?,
            None => {
                self.warning(token.pos, format!("unknown attribute '{name}' is ignored"));
                self.skip_parentheses()?;
            }
        }
        Ok(())
    }

    /// `( constant )` or `( type-name )`
    pub(super) fn alignment(&mut self) -> Result<u32> {
        self.expect(k::LPAREN)?;
        let pos = self.token.pos;
        let value = match self.starts_type(0) {
            true => self.type_name().map(|ty| self.unit.types.align(ty).into())?,
            false => self.integer_constant()?,
        };
        self.expect(k::RPAREN)?;
        match u64::try_from(value) {
            Ok(align @ 1..=limits::ALIGNMENT) if align.is_power_of_two() => Ok(align as u32),
            _ => {
                let limit = limits::ALIGNMENT;
                self.error(
                    pos,
                    format!("an alignment is a power of two up to {limit}, not {value}"),
                )
            }
        }
    }

    /// `( name )`, which stands for the bytes of an integer.
    fn mode(&mut self) -> Result<u32> {
        self.expect(k::LPAREN)?;
        let name = self.name()?;
        self.expect(k::RPAREN)?;
        match bare(&self.text(name.symbol)) {
            "QI" | "byte" => Ok(1),
            "HI" => Ok(2),
            "SI" => Ok(4),
            "DI" | "word" | "pointer" => Ok(8),
            _ => self.error(name.pos, "a mode is 'QI', 'HI', 'SI' or 'DI'"),
        }
    }

    /// `( constant, ... )`, all positive.
    fn counts<const N: usize>(&mut self, name: &str) -> Result<[u32; N]> {
        let mut counts = [0; N];
        for (index, count) in counts.iter_mut().enumerate() {
            self.expect(if index == 0 { k::LPAREN } else { k::COMMA })?;
            let (pos, value) = (self.token.pos, self.integer_constant()?);
            *count = u32::try_from(value).unwrap_or(0);
            if *count == 0 {
                return self.error(pos, format!("'{name}' takes positive numbers, not {value}"));
            }
        }
        self.expect(k::RPAREN)?;
        Ok(counts)
    }

    /// Skips one pair of parentheses, if one opens here.
    fn skip_parentheses(&mut self) -> Result<()> {
        let mut open = usize::from(self.eat(k::LPAREN));
        while open > 0 {
            if self.token.kind == Kind::End {
                return self.expected("')'");
            }
            open = open + usize::from(self.is(k::LPAREN)) - usize::from(self.is(k::RPAREN));
            self.advance();
        }
        Ok(())
    }
}
