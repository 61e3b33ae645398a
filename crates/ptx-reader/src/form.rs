//! Finds the row of the instruction table that an instruction fits, and carries it out.
//!
//! A row's pattern is an opcode and groups of modifiers: `a|b` needs one of them, `[a|b]` allows
//! one, and a word in capitals stands for its [`CLASSES`]. Types must come in the pattern's order,
//! and other modifiers may come anywhere, as NVIDIA's assembler has it.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use weftcl_ir::{Space, Value};

use crate::body::Body;
use crate::instructions::TABLES;
use crate::syntax::{Instruction, Operand};
use crate::types::{StateSpace, Ty};
use crate::{Isa, Result};

const CLASSES: &[(&str, &str)] = &[
    ("BITS", "b16|b32|b64"),
    ("INT", "u16|u32|u64|s16|s32|s64"),
    ("WORD", "u32|u64|s32|s64"),
    ("BYTE", "u8|s8"),
    ("FLOAT", "f32|f64"),
    ("HALF", "f16|f16x2"),
    ("ROUND", "rn|rz|rm|rp"),
    ("WHOLE", "rni|rzi|rmi|rpi"),
    ("SHARED", "shared|shared::cta"),
    ("PUBLIC", "global|shared|shared::cta"),
    ("DATA", "b8|b16|b32|b64|u8|u16|u32|u64|s8|s16|s32|s64|f32|f64"),
    ("EVICT", "L1::evict_normal|L1::evict_first|L1::evict_last|L1::no_allocate"),
    ("SCOPE", "cta|gpu|sys"),
    ("SEMANTICS", "relaxed|acquire|release|acq_rel"),
    ("ORDER", "eq|ne|lt|le|gt|ge"),
    ("UNORDERED", "equ|neu|ltu|leu|gtu|geu|num|nan"),
    ("LOGIC", "and|or|xor"),
];

/// Gives the result of an instruction from the values of its operands.
pub type Compute = fn(&mut Body, &Modifiers, &[Value]) -> Value;
pub type Custom = for<'a> fn(&mut Body<'a, '_>, &Modifiers, &[Operand<'a>]) -> Result<()>;

#[derive(Clone, Copy)]
enum Action {
    Compute(&'static str, Compute),
    Custom(Custom),
}

pub struct Row {
    pattern: &'static str,
    since: Isa,
    action: Action,
}

/// An instruction with one result. `operands` has a letter for the type of the result and of each
/// operand: `T` and `S` are the instruction's first and second types, `W` is twice as wide as `T`,
/// `U` is `.u32`, `A` is `.u64`, `B` is `.b32` and `P` is `.pred`.
pub const fn row(pattern: &'static str, operands: &'static str, compute: Compute) -> Row {
    Row {
        pattern,
        since: Isa { version: 0, target: 0 },
        action: Action::Compute(operands, compute),
    }
}

/// An instruction that deals with its own operands.
pub const fn custom(pattern: &'static str, custom: Custom) -> Row {
    Row { pattern, since: Isa { version: 0, target: 0 }, action: Action::Custom(custom) }
}

impl Row {
    /// The first version of PTX and the first target that have this form.
    pub const fn since(self, version: u32, target: u32) -> Self {
        Self { since: Isa { version, target }, ..self }
    }
}

/// The modifiers of an instruction that fits a row.
pub struct Modifiers<'m> {
    pub opcode: &'m str,
    words: &'m [&'m str],
    /// The first type, and the last.
    pub ty: Ty,
    pub source: Ty,
}

impl Modifiers<'_> {
    pub fn has(&self, word: &str) -> bool {
        self.words.contains(&word)
    }

    /// What goes with the first of these modifiers that the instruction has.
    pub fn pick<T: Copy>(&self, choices: &[(&str, T)]) -> Option<T> {
        choices.iter().find(|choice| self.has(choice.0)).map(|choice| choice.1)
    }

    pub fn space(&self) -> StateSpace {
        let named = self.words.iter().find_map(|word| StateSpace::from_name(word));
        named.unwrap_or(StateSpace::Memory(Space::Generic))
    }

    /// The first for a signed type, and else the second.
    pub fn by_sign<T>(&self, signed: T, unsigned: T) -> T {
        if self.ty.is_signed() { signed } else { unsigned }
    }
}

/// The operands of an instruction that takes this many.
pub fn exactly<'o, 'a, const N: usize>(
    operands: &'o [Operand<'a>],
) -> Result<&'o [Operand<'a>; N]> {
    operands.try_into().map_err(|_| format!("expected {N} operands"))
}

struct Form {
    /// The words of each group, and whether it may be left out.
    groups: Vec<(Vec<&'static str>, bool)>,
    row: &'static Row,
}

static FORMS: LazyLock<FxHashMap<&str, Vec<Form>>> = LazyLock::new(|| {
    let expand = |word: &'static str| {
        CLASSES.iter().find(|class| class.0 == word).map_or(word, |class| class.1).split('|')
    };
    let group = |text: &'static str| {
        (text.trim_matches(['[', ']']).split('|').flat_map(expand).collect(), text.starts_with('['))
    };
    let mut forms = FxHashMap::<_, Vec<_>>::default();
    for row in TABLES.iter().copied().flatten() {
        let (opcodes, groups) = row.pattern.split_once(' ').unwrap_or((row.pattern, ""));
        for opcode in opcodes.split('|') {
            let groups = groups.split_whitespace().map(group).collect();
            forms.entry(opcode).or_default().push(Form { groups, row });
        }
    }
    forms
});

impl Form {
    fn fits(&self, words: &[&str]) -> bool {
        let (mut filled, mut types_from) = (0u32, 0);
        for word in words {
            let is_type = Ty::from_name(word).is_some();
            let mut open = if is_type { types_from } else { 0 }..self.groups.len();
            let takes = |&at: &usize| filled >> at & 1 == 0 && self.groups[at].0.contains(word);
            let Some(at) = open.find(takes) else { return false };
            filled |= 1 << at;
            types_from = if is_type { at + 1 } else { types_from };
        }
        self.groups.iter().enumerate().all(|(at, group)| group.1 || filled >> at & 1 != 0)
    }
}

pub fn translate<'a>(body: &mut Body<'a, '_>, instruction: &Instruction<'a>) -> Result<()> {
    let Instruction { opcode, modifiers: words, operands, .. } = instruction;
    let spelling = || words.iter().fold(opcode.to_string(), |text, word| text + "." + word);
    let Some(forms) = FORMS.get(opcode) else {
        bail!("the instruction `{}` is not supported", spelling());
    };
    let Some(Form { row, .. }) = forms.iter().find(|form| form.fits(words)) else {
        bail!("`{}` is no supported form of `{opcode}`", spelling());
    };
    // What runs on any device need not keep to the target that its text names.
    let (Isa { version, target }, isa) =
        (row.since, if body.is_strict() { body.unit.isa } else { row.since });
    ensure!(isa.version >= version, "`{}` needs PTX {}.{}", spelling(), version / 10, version % 10);
    ensure!(isa.target >= target, "`{}` needs sm_{target}", spelling());

    let mut types = words.iter().filter_map(|word| Ty::from_name(word));
    let ty = types.next().unwrap_or(Ty::B32);
    let modifiers = Modifiers { opcode, words, ty, source: types.next_back().unwrap_or(ty) };
    let (letters, compute) = match row.action {
        Action::Custom(custom) => return custom(body, &modifiers, operands),
        Action::Compute(letters, compute) => (letters.as_bytes(), compute),
    };
    ensure!(operands.len() == letters.len(), "expected {} operands", letters.len());
    let type_of = |letter| match letter {
        b'S' => modifiers.source,
        b'W' => Ty { bits: 2 * ty.bits, ..ty },
        b'U' => Ty::U32,
        b'A' => Ty::U64,
        b'B' => Ty::B32,
        b'P' => Ty::PRED,
        _ => ty,
    };
    let mut values = SmallVec::<[Value; 4]>::new();
    for (operand, &letter) in operands.iter().zip(letters).skip(1) {
        values.push(body.read(operand, type_of(letter))?);
    }
    let result = compute(body, &modifiers, &values);
    body.write(&operands[0], type_of(letters[0]), result)
}
