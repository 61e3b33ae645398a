//! Writes LLVM's text form: names, types, constants and blocks.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{Display, Write};

use rustc_hash::FxHashMap;
use weftcl_ir::Type;

use crate::Isa;

/// What the functions of a module share.
#[derive(Default)]
pub struct Shared {
    pub declarations: BTreeSet<String>,
    /// Small functions made on demand, by name.
    pub helpers: BTreeMap<String, String>,
}

/// Which way a branch is expected to go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Odds {
    Unknown,
    Likely,
}

/// The metadata that [`Code`] refers to.
pub const METADATA: &str = "!0 = !{}\n!1 = !{!\"branch_weights\", i32 200, i32 1}\n!2 = !{i32 1}\n";

/// The size of [`Code::sink`].
pub const SINK_BYTES: u32 = 512;

/// The body of one function. An operand is its text, without its type.
pub struct Code<'a> {
    pub isa: Isa,
    pub shared: &'a mut Shared,
    /// The start of the entry block.
    head: String,
    body: String,
    areas: Vec<&'static str>,
    names: u32,
    /// The current block.
    label: String,
    /// The pure instructions that dominate the current block, by their text.
    known: FxHashMap<String, String>,
    known_order: Vec<String>,
}

impl<'a> Code<'a> {
    pub fn new(isa: Isa, shared: &'a mut Shared) -> Self {
        Self {
            isa,
            shared,
            head: String::new(),
            body: String::new(),
            areas: Vec::new(),
            names: 0,
            label: "entry".into(),
            known: FxHashMap::default(),
            known_order: Vec::new(),
        }
    }

    pub fn finish(self, signature: &str) -> String {
        format!("define {signature} {{\nentry:\n{}{}}}\n\n", self.head, self.body)
    }

    fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    /// Appends an instruction without a result.
    pub fn line(&mut self, text: impl Display) {
        _ = writeln!(self.body, "  {text}");
    }

    /// Appends an instruction and gives its result.
    pub fn inst(&mut self, text: impl Display) -> String {
        let name = self.name("%t");
        _ = writeln!(self.body, "  {name} = {text}");
        name
    }

    /// Appends a pure instruction, unless the same one is at hand.
    pub fn pure(&mut self, text: String) -> String {
        if let Some(name) = self.known.get(&text) {
            return name.clone();
        }
        let name = self.inst(&text);
        self.known.insert(text.clone(), name.clone());
        self.known_order.push(text);
        name
    }

    /// Puts an instruction at the start of the function.
    pub fn at_entry(&mut self, text: impl Display) -> String {
        let name = self.name("%t");
        _ = writeln!(self.head, "  {name} = {text}");
        name
    }

    /// A point to [`forget`](Self::forget) back to.
    pub fn mark(&self) -> usize {
        self.known_order.len()
    }

    pub fn forget(&mut self, mark: usize) {
        self.known_order.drain(mark..).for_each(|text| _ = self.known.remove(&text));
    }

    pub fn new_label(&mut self) -> String {
        self.name("l")
    }

    pub fn label(&self) -> String {
        self.label.clone()
    }

    pub fn start(&mut self, label: &str) {
        _ = writeln!(self.body, "{label}:");
        label.clone_into(&mut self.label);
    }

    pub fn jump(&mut self, label: &str) {
        self.line(format_args!("br label %{label}"));
    }

    pub fn branch(&mut self, condition: &str, then: &str, otherwise: &str, odds: Odds) {
        let weights = if odds == Odds::Likely { ", !prof !1" } else { "" };
        self.line(format_args!("br i1 {condition}, label %{then}, label %{otherwise}{weights}"));
    }

    /// Calls an intrinsic and declares it. Arguments are pairs of a type and an operand.
    pub fn intrinsic_text(&mut self, result: &str, name: &str, args: &[(&str, &str)]) -> String {
        let types = list(args.iter().map(|(ty, _)| ty));
        self.shared.declarations.insert(format!("declare {result} @llvm.{name}({types})"));
        let args = list(args.iter().map(|(ty, value)| format!("{ty} {value}")));
        format!("call {result} @llvm.{name}({args})")
    }

    /// A pure intrinsic whose operands and result are all `lanes` of `ty`.
    pub fn intrinsic(&mut self, name: &str, ty: Type, lanes: u32, args: &[&str]) -> String {
        let text = self.ty(ty, lanes);
        let args: Vec<_> = args.iter().map(|&arg| (text.as_str(), arg)).collect();
        let call = self.intrinsic_text(&text, &format!("{name}.{}", suffix(ty, lanes)), &args);
        self.pure(call)
    }

    /// Whether a vector of truth values is a vector of `i1`. Without mask registers it is a vector
    /// of `i32`, all ones or zero, since LLVM packs and unpacks `i1` vectors between blocks.
    pub fn has_mask_registers(&self) -> bool {
        self.isa == Isa::Avx512
    }

    fn element(&self, ty: Type, lanes: u32) -> Type {
        if ty == Type::I1 && lanes > 1 && !self.has_mask_registers() { Type::I32 } else { ty }
    }

    pub fn ty(&self, ty: Type, lanes: u32) -> String {
        vector(scalar(self.element(ty, lanes)), lanes)
    }

    /// The same constant in every lane.
    pub fn constant(&self, ty: Type, lanes: u32, bits: u64) -> String {
        let element = self.element(ty, lanes);
        let bits = if ty == Type::I1 { 0u64.wrapping_sub(bits & 1) } else { bits };
        constants(element, (0..lanes).map(|_| bits))
    }

    /// `lanes` copies of a scalar.
    pub fn splat(&mut self, ty: Type, lanes: u32, value: &str) -> String {
        if lanes == 1 {
            return value.into();
        }
        let element = scalar(self.element(ty, lanes));
        let value = match element == scalar(ty) {
            true => value.to_owned(),
            false => self.pure(format!("sext i1 {value} to {element}")),
        };
        if !value.starts_with('%') {
            return format!("<{}>", list((0..lanes).map(|_| format!("{element} {value}"))));
        }
        let ty = vector(element, lanes);
        let first = self.pure(format!("insertelement {ty} poison, {element} {value}, i32 0"));
        self.pure(format!(
            "shufflevector {ty} {first}, {ty} poison, <{lanes} x i32> zeroinitializer"
        ))
    }

    /// The vector of these scalars.
    pub fn vector_of(&mut self, ty: Type, scalars: &[String]) -> String {
        let (text, element) = (self.ty(ty, scalars.len() as u32), scalar(ty));
        scalars.iter().enumerate().fold("poison".into(), |all, (lane, one)| {
            self.pure(format!("insertelement {text} {all}, {element} {one}, i32 {lane}"))
        })
    }

    pub fn extract(&mut self, ty: Type, lanes: u32, value: &str, lane: impl Display) -> String {
        if lanes == 1 {
            return value.into();
        }
        self.pure(format!("extractelement {} {value}, i32 {lane}", self.ty(ty, lanes)))
    }

    /// Picks lanes from two vectors of type `ty`.
    pub fn shuffle(
        &mut self,
        ty: &str,
        a: &str,
        b: &str,
        picks: impl Iterator<Item = u32>,
    ) -> String {
        let picks: Vec<_> = picks.map(|pick| format!("i32 {pick}")).collect();
        let (count, picks) = (picks.len(), list(picks));
        self.pure(format!("shufflevector {ty} {a}, {ty} {b}, <{count} x i32> <{picks}>"))
    }

    /// Truth values as LLVM's own.
    pub fn as_bits(&mut self, lanes: u32, mask: &str) -> String {
        if self.element(Type::I1, lanes) == Type::I1 {
            return mask.into();
        }
        self.pure(format!("icmp slt <{lanes} x i32> {mask}, zeroinitializer"))
    }

    /// LLVM's truth values as ours.
    pub fn as_mask(&mut self, lanes: u32, bits: &str) -> String {
        if self.element(Type::I1, lanes) == Type::I1 {
            return bits.into();
        }
        self.pure(format!("sext <{lanes} x i1> {bits} to <{lanes} x i32>"))
    }

    /// A mask as an integer with one bit for each lane.
    pub fn packed(&mut self, lanes: u32, mask: &str) -> String {
        let bits = self.as_bits(lanes, mask);
        self.pure(format!("bitcast {} {bits} to i{lanes}", vector("i1", lanes)))
    }

    /// The same as an `i32`.
    pub fn packed_word(&mut self, lanes: u32, mask: &str) -> String {
        let packed = self.packed(lanes, mask);
        if lanes == 32 { packed } else { self.pure(format!("zext i{lanes} {packed} to i32")) }
    }

    /// Combines masks with `and` or `or`.
    pub fn combine(&mut self, op: &str, lanes: u32, masks: &[String]) -> String {
        let ty = self.ty(Type::I1, lanes);
        let mut seen: Vec<&String> = Vec::new();
        masks.iter().for_each(|mask| seen.extend((!seen.contains(&mask)).then_some(mask)));
        seen[1..]
            .iter()
            .fold(seen[0].clone(), |all, mask| self.pure(format!("{op} {ty} {all}, {mask}")))
    }

    pub fn any(&mut self, lanes: u32, masks: &[String]) -> String {
        let mask = self.combine("or", lanes, masks);
        let packed = self.packed(lanes, &mask);
        self.pure(format!("icmp ne i{lanes} {packed}, 0"))
    }

    pub fn all(&mut self, lanes: u32, masks: &[String]) -> String {
        let mask = self.combine("and", lanes, masks);
        let packed = self.packed(lanes, &mask);
        self.pure(format!("icmp eq i{lanes} {packed}, -1"))
    }

    pub fn select(&mut self, ty: Type, lanes: u32, mask: &str, a: &str, b: &str) -> String {
        let (bits, ty) = (self.as_bits(lanes, mask), self.ty(ty, lanes));
        self.pure(format!("select {} {bits}, {ty} {a}, {ty} {b}", vector("i1", lanes)))
    }

    /// Runs `arm(true)` if the condition holds and `arm(false)` if not, and merges their results,
    /// of which the `i`th has type `ty(i)`.
    pub fn either(
        &mut self,
        (condition, odds): (&str, Odds),
        ty: &dyn Fn(usize) -> String,
        arm: &mut dyn FnMut(&mut Self, bool) -> Vec<String>,
    ) -> Vec<String> {
        let [then, otherwise, join] = [(); 3].map(|()| self.new_label());
        self.branch(condition, &then, &otherwise, odds);
        let [(a, from_a), (b, from_b)] =
            [(then, true), (otherwise, false)].map(|(label, taken)| {
                let mark = self.mark();
                self.start(&label);
                let results = arm(self, taken);
                self.jump(&join);
                self.forget(mark);
                (results, self.label())
            });
        self.start(&join);
        let pairs = a.iter().zip(&b).enumerate();
        pairs
            .map(|(i, (a, b))| {
                self.inst(format!("phi {} [{a}, %{from_a}], [{b}, %{from_b}]", ty(i)))
            })
            .collect()
    }

    /// Memory that inactive lanes read and write instead of their own addresses.
    pub fn sink(&mut self) -> String {
        self.area("%sink")
    }

    /// Memory that holds one vector for a moment.
    pub fn spare(&mut self) -> String {
        self.area("%spare")
    }

    fn area(&mut self, name: &'static str) -> String {
        if !self.areas.contains(&name) {
            self.areas.push(name);
            _ = writeln!(self.head, "  {name} = alloca [{SINK_BYTES} x i8], align 16");
        }
        name.into()
    }

    /// A pointer moved by a constant number of bytes.
    pub fn moved(&mut self, pointer: &str, bytes: i64) -> String {
        if bytes == 0 {
            return pointer.into();
        }
        self.pure(format!("getelementptr i8, ptr {pointer}, i64 {bytes}"))
    }
}

pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    let mut text = String::new();
    for item in items {
        _ = write!(text, "{}{item}", if text.is_empty() { "" } else { ", " });
    }
    text
}

pub fn scalar(ty: Type) -> &'static str {
    match ty {
        Type::F32 => "float",
        Type::F64 => "double",
        other => other.name(),
    }
}

pub fn vector(element: &str, lanes: u32) -> String {
    if lanes == 1 { element.into() } else { format!("<{lanes} x {element}>") }
}

/// How the name of an intrinsic spells a type.
pub fn suffix(ty: Type, lanes: u32) -> String {
    if lanes == 1 { ty.name().into() } else { format!("v{lanes}{ty}") }
}

/// A vector of constants, or the one constant.
pub fn constants(ty: Type, lanes: impl ExactSizeIterator<Item = u64>) -> String {
    let one = |bits: u64| match ty {
        Type::I1 => (bits & 1 != 0).to_string(),
        Type::F32 if f32::from_bits(bits as u32).is_nan() => {
            format!("bitcast (i32 {} to float)", bits as i32)
        }
        Type::F32 | Type::F64 => format!("0x{:016X}", weftcl_ir::eval::float(ty, bits).to_bits()),
        _ => ty.signed(bits).to_string(),
    };
    if lanes.len() == 1 {
        return lanes.map(one).collect();
    }
    format!("<{}>", list(lanes.map(|bits| format!("{} {}", scalar(ty), one(bits)))))
}
