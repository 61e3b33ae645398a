//! A small assembler for SPIR-V, so that the tests need no tool.
//!
//! A line is an instruction as `spirv-dis` prints it, without the `Op`. Masks are numbers. Types and
//! constants need no declaration where their names describe them:
//!
//! | Name | |
//! |---|---|
//! | `%bool`, `%int`, `%i24`, `%float4` | Scalars and vectors |
//! | `%global.int`, `%array3.int` | Pointers and arrays |
//! | `%-7`, `%float:1.5`, `%char2:1,2`, `%true` | Constants; the first is an `int` |
//!
//! The line `kernel` opens the kernel `k`, in which `%id` is the work-item's global id, and `%out`
//! points to its [`SHARE`] of the one argument. There
//! `=> 1 2` after an instruction says what its result is, and writes that to the next [`SLOT`].

use std::collections::HashMap;
use std::sync::LazyLock;

use spirv::*;

/// The bytes that each checked result has.
pub const SLOT: usize = 32;
/// The bytes that each work-item has.
pub const SHARE: usize = 4096;

/// The names of opcodes, and those of the other enumerations. Of two namesakes the first is kept.
static WORDS: LazyLock<[HashMap<String, u32>; 2]> = LazyLock::new(|| {
    macro_rules! names {
        ($($kind:ident)*) => {{
            let mut names = HashMap::new();
            $(for (word, each) in (0..7000).filter_map(|it| Some((it, $kind::from_u32(it)?))) {
                names.entry(format!("{each:?}")).or_insert(word);
            })*
            names
        }};
    }
    let others = names!(StorageClass Decoration BuiltIn ExecutionMode LinkageType GroupOperation
        FunctionParameterAttribute FPRoundingMode OpenclStd100Op Op);
    [names!(Op), others]
});

const HEADER: &str = r#"
    Capability 4
    Capability 6
    %std = ExtInstImport "OpenCL.std"
    MemoryModel 2 2
"#;

const KERNEL: &str = r#"
    EntryPoint 6 %k "k"
    Decorate %k.id BuiltIn GlobalLinearId
    %k.id = Variable %input.long Input
    %k.type = TypeFunction %void %global.char
    %k = Function %void 0 %k.type
    %k.all = FunctionParameter %global.char
    %k.start = Label
    %id = Load %long %k.id
    %k.offset = IMul %long %id %long:4096
    %out = PtrAccessChain %global.char %k.all %k.offset
"#;

#[derive(Default)]
pub struct Assembly {
    ids: HashMap<String, u32>,
    /// The header, debug names, decorations, declarations and functions.
    sections: [Vec<u32>; 5],
    in_function: bool,
    /// Each checked line, and the bytes of its result.
    pub checks: Vec<(String, Vec<u8>)>,
}

/// The width of a scalar type, and whether it is a float.
fn scalar(name: &str) -> Option<(u32, bool)> {
    let named = [("char", 8), ("short", 16), ("int", 32), ("long", 64)].map(|it| (it, false));
    let floats = [("half", 16), ("float", 32), ("double", 64)].map(|it| (it, true));
    let found = named.into_iter().chain(floats).find(|it| it.0.0 == name);
    found
        .map(|((_, bits), float)| (bits, float))
        .or_else(|| Some((name.strip_prefix('i')?.parse().ok()?, false)))
}

/// The scalar of a type, and its lanes.
fn lanes(name: &str) -> (&str, &str) {
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    name.split_at(if stem == "i" { name.len() } else { stem.len() })
}

/// The bytes of a number. Those of a float may be given in hexadecimal, and those of a half must.
fn bytes(ty: &str, text: &str) -> Vec<u8> {
    let (width, float) = scalar(ty).unwrap_or((8, false));
    let bits = match (text.strip_prefix("0x"), float, width) {
        (Some(digits), ..) => u64::from_str_radix(digits, 16).unwrap(),
        (_, true, 32) => text.parse::<f32>().unwrap().to_bits().into(),
        (_, true, _) => text.parse::<f64>().unwrap().to_bits(),
        _ => text.parse::<i128>().unwrap() as u64,
    };
    (bits & u64::MAX >> (64 - width)).to_le_bytes()[..width.div_ceil(8) as usize].to_vec()
}

fn words(bytes: &[u8]) -> impl Iterator<Item = u32> {
    bytes.chunks(4).map(|word| word.iter().rev().fold(0, |high, &byte| high << 8 | u32::from(byte)))
}

impl Assembly {
    pub fn of(text: &str) -> Self {
        let mut assembly = Self::default();
        assembly.lines(HEADER);
        assembly.lines(text);
        assembly
    }

    pub fn words(&self) -> Vec<u32> {
        let header = vec![MAGIC_NUMBER, 0x0001_0600, 0, self.ids.len() as u32 + 1, 0];
        [header, self.sections.concat()].concat()
    }

    pub fn bytes(&self) -> Vec<u8> {
        self.words().into_iter().flat_map(u32::to_le_bytes).collect()
    }

    fn lines(&mut self, text: &str) {
        for line in text.lines().map(|line| line.split(';').next().unwrap().trim()) {
            match line.split_once("=>") {
                Some((inst, wanted)) => self.check(inst, wanted),
                None if line == "kernel" => self.lines(KERNEL),
                None if line.is_empty() => {}
                None => self.instruction(line),
            }
        }
    }

    fn check(&mut self, inst: &str, wanted: &str) {
        let (n, at) = (self.checks.len(), SLOT * self.checks.len());
        let inst = if inst.starts_with('%') { inst.to_owned() } else { format!("%.{n} = {inst}") };
        self.instruction(&inst);
        let tokens: Vec<_> = inst.split_whitespace().collect();
        let (mut value, mut ty) = (tokens[0].to_owned(), tokens[3][1..].to_owned());
        if ty == "bool" {
            self.instruction(&format!("%.{n}.byte = Select %char {value} %char:1 %char:0"));
            (value, ty) = (format!("%.{n}.byte"), "char".to_owned());
        }
        self.lines(&format!(
            "%.{n}.at = PtrAccessChain %global.char %out %{at}
            %.{n}.to = Bitcast %global.{ty} %.{n}.at
            Store %.{n}.to {value}"
        ));
        let wanted = wanted.split_whitespace().flat_map(|text| bytes(lanes(&ty).0, text));
        self.checks.push((inst, wanted.collect()));
    }

    fn instruction(&mut self, line: &str) {
        let mut tokens: Vec<_> = line.split_whitespace().collect();
        let result = (tokens.get(1) == Some(&"=")).then(|| tokens.drain(..2).next().unwrap());
        let opcode = *WORDS[0].get(tokens[0]).unwrap_or_else(|| panic!("no opcode in `{line}`"));
        let op = Op::from_u32(opcode).unwrap();
        let untyped =
            matches!(op, Op::Label | Op::String | Op::ExtInstImport | Op::DecorationGroup);
        if let Some(result) = result {
            tokens.insert(if untyped || op.is_type() { 1 } else { 2 }, result);
        }
        let mut operands = Vec::new();
        for &token in &tokens[1..] {
            if let Some(name) = token.strip_prefix('%') {
                operands.push(self.id(name, Some(token) != result));
            } else if let Some(text) = token.strip_prefix('"') {
                operands.extend(words(text.replace('"', "\0").replace("\\n", "\n").as_bytes()));
            } else if matches!(op, Op::Constant | Op::SpecConstant) {
                operands.extend(words(&bytes(&tokens[1][1..], token)));
            } else {
                let word = token.parse::<i64>().map(|it| it as u32).ok();
                let word = word.or(WORDS[1].get(token).copied());
                operands.push(word.unwrap_or_else(|| panic!("`{token}` is unknown in `{line}`")));
            }
        }
        self.in_function |= op == Op::Function;
        let section = match op {
            Op::Capability | Op::ExtInstImport | Op::MemoryModel | Op::EntryPoint => 0,
            Op::ExecutionMode | Op::ExecutionModeId => 0,
            Op::Name | Op::String => 1,
            _ if op.is_annotation() => 2,
            _ if op.is_type() || op.is_constant() || !self.in_function => 3,
            _ => 4,
        };
        self.in_function &= op != Op::FunctionEnd;
        self.sections[section].push((operands.len() as u32 + 1) << 16 | opcode);
        self.sections[section].extend(operands);
    }

    fn id(&mut self, name: &str, may_declare: bool) -> u32 {
        if let Some(&id) = self.ids.get(name) {
            return id;
        }
        let id = self.ids.len() as u32 + 1;
        self.ids.insert(name.to_owned(), id);
        if let Some(declaration) = declaration(name).filter(|_| may_declare) {
            self.instruction(&format!("%{name} = {declaration}"));
        }
        id
    }
}

/// What a name describes, if anything.
fn declaration(name: &str) -> Option<String> {
    let spaces = [
        ("global", "CrossWorkgroup"),
        ("constant", "UniformConstant"),
        ("local", "Workgroup"),
        ("private", "Function"),
        ("generic", "Generic"),
        ("input", "Input"),
    ];
    if let Some((ty, values)) = name.split_once(':') {
        let (lane, count) = lanes(ty);
        let members: String = values.split(',').map(|it| format!(" %{lane}:{it}")).collect();
        return Some(match count {
            "" => format!("Constant %{ty} {values}"),
            _ => format!("ConstantComposite %{ty}{members}"),
        });
    }
    if let Some((outer, inner)) = name.split_once('.') {
        let pointer = spaces.iter().find(|it| it.0 == outer);
        let pointer = pointer.map(|(_, class)| format!("TypePointer {class} %{inner}"));
        return pointer.or(outer.strip_prefix("array").map(|n| format!("TypeArray %{inner} %{n}")));
    }
    Some(match (name, lanes(name)) {
        ("void", _) => "TypeVoid".to_owned(),
        ("bool", _) => "TypeBool".to_owned(),
        ("true", _) => "ConstantTrue %bool".to_owned(),
        ("false", _) => "ConstantFalse %bool".to_owned(),
        _ if name.parse::<i64>().is_ok() => format!("Constant %int {name}"),
        (_, (lane, "")) => match scalar(lane)? {
            (bits, true) => format!("TypeFloat {bits}"),
            (bits, false) => format!("TypeInt {bits} 0"),
        },
        (_, (lane, count)) if lane == "bool" || scalar(lane).is_some() => {
            format!("TypeVector %{lane} {count}")
        }
        _ => return None,
    })
}
