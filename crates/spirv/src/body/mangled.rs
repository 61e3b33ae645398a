//! Built-in functions that a module imports by the names that C++ would give them.
//!
//! Clang's own back end leaves a call so wherever it knows no instruction for it. The name has what
//! the operands' types have lost: signs, enumerations, and what a pointer points to.

use weftcl_builtins::{self as builtins, Pointee, Scalar};
use weftcl_ir::{Args, Order, Scope};

use super::Body;
use crate::types::Ty;
use crate::{Id, Result};

/// What a name says about a parameter, or about what it points to.
#[derive(Clone, Copy, Default)]
struct Param<'a> {
    number: Option<(Scalar, u8)>,
    atomic: bool,
    /// The name of a type that is no number.
    name: &'a str,
}

/// The code of each scalar, in the order of [`Scalar::ALL`].
const CODES: [&str; 12] = ["b", "c", "h", "s", "t", "i", "j", "l", "m", "Dh", "f", "d"];

/// The values of `memory_order` and `memory_scope`, at the places that clang gives them.
const ORDERS: [Order; 6] =
    [Order::Relaxed, Order::Acquire, Order::Acquire, Order::Release, Order::AcqRel, Order::SeqCst];
const SCOPES: [Scope; 5] =
    [Scope::WorkItem, Scope::WorkGroup, Scope::Device, Scope::System, Scope::SubGroup];

struct Reader<'a> {
    rest: &'a str,
    /// The types that `S_`, `S0_` and so on stand for.
    seen: Vec<Param<'a>>,
}

impl<'a> Reader<'a> {
    fn eat(&mut self, word: &str) -> bool {
        self.rest.strip_prefix(word).map(|rest| self.rest = rest).is_some()
    }

    /// A name that has its length before it.
    fn name(&mut self) -> Option<&'a str> {
        let (length, rest) = self.rest.split_at(self.rest.find(|c: char| !c.is_ascii_digit())?);
        let name;
        (name, self.rest) = rest.split_at_checked(length.parse().ok()?)?;
        Some(name)
    }

    fn until_underscore(&mut self) -> Option<&'a str> {
        let before;
        (before, self.rest) = self.rest.split_once('_')?;
        Some(before)
    }

    /// A pointer, its qualifiers, `_Atomic` and a vector can each be referred to later.
    fn param(&mut self) -> Option<Param<'a>> {
        let pointer = self.eat("P");
        let space = self.rest.starts_with("U3AS") && self.eat("U") && self.name().is_some();
        let qualified = ["r", "V", "K"].map(|it| self.eat(it)).contains(&true) || space;
        let atomic = self.eat("U7_Atomic");
        let vector = self.eat("Dv");
        let lanes = if vector { self.until_underscore()?.parse().ok()? } else { 1 };
        let named = self.rest.starts_with(|c: char| c.is_ascii_digit());
        let base = if named {
            Param { name: self.name()?, ..Param::default() }
        } else if self.eat("S") {
            let index = u8::from_str_radix(self.until_underscore()?, 36)
                .map_or(0, |it| usize::from(it) + 1);
            self.seen.get(index).copied().unwrap_or_default()
        } else if self.eat("v") || self.eat("z") {
            Param::default()
        } else {
            let scalar = Scalar::ALL[CODES.into_iter().position(|code| self.eat(code))?];
            Param { number: Some((scalar, lanes)), ..Param::default() }
        };
        let param = Param { atomic: atomic || base.atomic, ..base };
        let layers = [named, vector, atomic, qualified, pointer];
        self.seen.extend(layers.into_iter().filter(|&present| present).map(|_| param));
        Some(param)
    }
}

/// The built-in function that a symbol means, and its parameters.
fn demangle(symbol: &str) -> Option<(&str, Vec<Param<'_>>)> {
    if let Some(name @ ("to_global" | "to_local" | "to_private")) = symbol.strip_prefix("__") {
        return Some((name, Vec::new()));
    }
    let mut reader = Reader { rest: symbol.strip_prefix("_Z")?, seen: Vec::new() };
    let name = reader.name().filter(|name| builtins::is_builtin(name))?;
    let mut params = Vec::new();
    while !reader.rest.is_empty() && params.len() < 16 {
        params.push(reader.param()?);
    }
    Some((name, params))
}

impl Body<'_, '_> {
    /// Expands the call if the callee is such a function.
    pub(super) fn call_by_name(
        &mut self,
        ty: Ty,
        callee: Id,
        operands: &[Id],
    ) -> Result<Option<Args>> {
        let outline = self.unit.outline;
        let imported = outline.function(callee)?.blocks.is_empty();
        let symbol = outline.linkage.get(&callee).filter(|_| imported);
        let Some((name, params)) = symbol.and_then(|(symbol, _)| demangle(symbol)) else {
            return Ok(None);
        };
        let mut args = Vec::new();
        for (index, &id) in operands.iter().enumerate() {
            let param = params.get(index).copied().unwrap_or_default();
            let place = self.known(id).map_or(usize::MAX, |place| place as usize);
            let mut arg =
                match param.name {
                    "memory_order" => self
                        .literal(Scalar::Int, *ORDERS.get(place).unwrap_or(&Order::SeqCst) as i64),
                    "memory_scope" => self
                        .literal(Scalar::Int, *SCOPES.get(place).unwrap_or(&Scope::System) as i64),
                    _ => self.argument(id, param.number.is_none_or(|it| it.0.is_signed()))?,
                };
            if let builtins::Type::Pointer(pointer) = &mut arg.ty {
                pointer.pointee = match param.number {
                    Some((scalar, _)) if param.atomic => Pointee::Atomic(scalar),
                    Some((scalar, lanes)) => Pointee::Number(scalar, lanes),
                    None => Pointee::Other,
                };
            }
            args.push(arg);
        }
        let results = self.builtin(name, &args)?;
        self.fit(ty, results).map(Some)
    }
}
