//! Writes the text form.

use std::fmt::{Display, Formatter, Result, from_fn};

use super::{IMAGE_KINDS, INLINES, LINKAGES, QUALIFIERS};
use crate::cfg::Cfg;
use crate::{
    Access, ArgKind, Block, Edge, FuncId, Function, Global, KernelInfo, Loc, Module, Op,
    RelocTarget, Terminator, Type, Value, eval,
};

fn word<T: PartialEq>(words: &[(T, &'static str)], meaning: T) -> &'static str {
    words.iter().find(|(each, _)| *each == meaning).map_or("", |&(_, word)| word)
}

/// Items with commas between them.
fn list<T: Display>(items: impl Iterator<Item = T> + Clone) -> impl Display {
    from_fn(move |f| {
        let mut items = items.clone();
        items.next().map_or(Ok(()), |first| write!(f, "{first}"))?;
        items.try_for_each(|item| write!(f, ", {item}"))
    })
}

/// A string in quotes, with `\` and two hexadecimal digits for each awkward byte.
fn quoted(text: &str) -> impl Display {
    from_fn(move |f| {
        f.write_str("\"")?;
        for byte in text.bytes() {
            match byte {
                b' '..=b'~' if byte != b'"' && byte != b'\\' => write!(f, "{}", char::from(byte))?,
                _ => write!(f, "\\{byte:02x}")?,
            }
        }
        f.write_str("\"")
    })
}

fn position(loc: Loc) -> impl Display {
    from_fn(move |f| match loc {
        Loc { line: 0, .. } => Ok(()),
        Loc { file, line, column } => write!(f, " @{file}:{line}:{column}"),
    })
}

impl Display for Module {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        self.files.iter().try_for_each(|name| writeln!(f, "file {}", quoted(name)))?;
        for (id, global) in self.globals.iter() {
            writeln!(f, "global {id} {global}")?;
        }
        for (id, func) in self.functions.iter() {
            writeln!(f)?;
            func.write(f, Some(id))?;
        }
        Ok(())
    }
}

impl Display for Global {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let Self { name, linkage, space, size, align, init, relocs } = self;
        let linkage = word(&LINKAGES, *linkage);
        write!(f, "{} {linkage} {space} size {size} align {align}", quoted(name))?;
        if let Some(bytes) = init {
            f.write_str(" init \"")?;
            bytes.iter().try_for_each(|byte| write!(f, "{byte:02x}"))?;
            f.write_str("\"")?;
        }
        relocs.iter().try_for_each(|reloc| match reloc.target {
            RelocTarget::Global(id) => write!(f, " reloc {} {id} {}", reloc.offset, reloc.addend),
            RelocTarget::Function(id) => write!(f, " reloc {} {id} {}", reloc.offset, reloc.addend),
        })
    }
}

impl Display for KernelInfo {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write!(f, "    kernel attributes {}", quoted(&self.attributes))?;
        if let Some([x, y, z]) = self.required_size {
            write!(f, " size {x} {y} {z}")?;
        }
        self.sub_group_size.map_or(Ok(()), |size| write!(f, " sub_group {size}"))?;
        self.sub_group_count.map_or(Ok(()), |count| write!(f, " count {count}"))?;
        f.write_str(if self.non_uniform { " non_uniform" } else { "" })?;
        for arg in &self.args {
            write!(f, "\n    arg {} {} ", quoted(&arg.name), quoted(&arg.type_name))?;
            match arg.kind {
                ArgKind::Scalar => f.write_str("scalar"),
                ArgKind::Sampler => f.write_str("sampler"),
                ArgKind::Queue => f.write_str("queue"),
                ArgKind::Pipe(access) => write!(f, "pipe {}", word(&QUALIFIERS, access)),
                ArgKind::Bytes { size, align } => write!(f, "bytes size {size} align {align}"),
                ArgKind::Pointer(space) => write!(f, "pointer {space}"),
                ArgKind::Image(kind, access) => {
                    write!(f, "image {} {}", word(&IMAGE_KINDS, kind), word(&QUALIFIERS, access))
                }
            }?;
            let flags = [arg.is_const, arg.is_volatile, arg.is_restrict];
            for (set, word) in flags.into_iter().zip([" const", " volatile", " restrict"]) {
                f.write_str(if set { word } else { "" })?;
            }
        }
        writeln!(f)
    }
}

impl Display for Access {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let volatile = if self.volatile { " volatile" } else { "" };
        write!(f, "{} align {}{volatile}", self.space, self.align)
    }
}

impl Display for Op {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match *self {
            Self::Const(bits) => write!(f, "const {bits:#x}"),
            Self::Param => f.write_str("param"),
            Self::Unary(op) => op.fmt(f),
            Self::Binary(op) => op.fmt(f),
            Self::Cmp(op) => op.fmt(f),
            Self::Cast(op) => op.fmt(f),
            Self::Fma => f.write_str("fma"),
            Self::Select => f.write_str("select"),
            Self::Query(query, dimension) => write!(f, "{query} {dimension}"),
            Self::SlotAddr(id) => write!(f, "slot_addr {id}"),
            Self::GlobalAddr(id) => write!(f, "global_addr {id}"),
            Self::FuncAddr(id) => write!(f, "func_addr {id}"),
            Self::Load(access) => write!(f, "load {access}"),
            Self::Store(access) => write!(f, "store {access}"),
            Self::Atomic(a) => write!(f, "atomic {} {} {} {}", a.op, a.space, a.order, a.scope),
            Self::Fence(order, scope) => write!(f, "fence {order} {scope}"),
            Self::Barrier => f.write_str("barrier"),
            Self::SubGroup(op) => write!(f, "sub_group {op}"),
            Self::Call(id) => write!(f, "call {id}"),
            Self::Machine(code) => write!(f, "machine {code}"),
            Self::CallIndirect => f.write_str("call_indirect"),
            Self::Result(index) => write!(f, "result {index}"),
            Self::Mark(mark) => write!(f, "mark {mark}"),
            Self::Native => f.write_str("native"),
            Self::Host(call) => write!(f, "host {call}"),
        }
    }
}

impl Display for Function {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        self.write(f, None)
    }
}

impl Function {
    /// An operand as the text form writes it: a value's number, or a constant.
    pub fn operand(&self, value: Value) -> impl Display {
        from_fn(move |f| {
            let Some(bits) = self.as_const(value) else { return value.fmt(f) };
            match self.ty(value) {
                Type::I1 => write!(f, "{}", bits != 0),
                ty if ty.is_float() && !eval::float(ty, bits).is_finite() => {
                    write!(f, "{bits:#x}:{ty}")
                }
                Type::F32 => write!(f, "{:?}:f32", f32::from_bits(bits as u32)),
                Type::F64 => write!(f, "{:?}:f64", f64::from_bits(bits)),
                ty if ty.signed(bits).unsigned_abs() < 1 << 24 => {
                    write!(f, "{}:{ty}", ty.signed(bits))
                }
                ty => write!(f, "{bits:#x}:{ty}"),
            }
        })
    }

    /// An instruction as the text form writes it.
    pub fn instruction(&self, inst: Value) -> impl Display {
        from_fn(move |f| {
            let data = &self.values[inst];
            match data.op {
                _ if data.ty != Type::Void => write!(f, "{inst}: {} = ", data.ty)?,
                Op::Call(_) | Op::CallIndirect => write!(f, "{inst}: void = ")?,
                _ => {}
            }
            write!(f, "{}{}{}", data.op, self.operands(&data.args), position(data.loc))
        })
    }

    fn operands(&self, values: &[Value]) -> impl Display {
        let space = if values.is_empty() { "" } else { " " };
        from_fn(move |f| write!(f, "{space}{}", list(values.iter().map(|&v| self.operand(v)))))
    }

    fn edge(&self, edge: &Edge) -> impl Display {
        from_fn(move |f| match edge.args.as_slice() {
            [] => edge.to.fmt(f),
            args => write!(f, "{}({})", edge.to, list(args.iter().map(|&arg| self.operand(arg)))),
        })
    }

    fn write(&self, f: &mut Formatter<'_>, id: Option<FuncId>) -> Result {
        f.write_str("func ")?;
        id.map_or(Ok(()), |id| write!(f, "{id} "))?;
        write!(f, "{} {} ", quoted(&self.name), word(&LINKAGES, self.linkage))?;
        if let inline @ ("inline" | "noinline") = word(&INLINES, self.inline) {
            write!(f, "{inline} ")?;
        }
        f.write_str(if self.relaxed { "relaxed " } else { "" })?;
        writeln!(f, "({}) -> ({}) {{", list(self.params.iter()), list(self.results.iter()))?;
        self.kernel.as_ref().map_or(Ok(()), |kernel| kernel.fmt(f))?;
        for (id, slot) in self.slots.iter() {
            let (name, size, align) = (quoted(&slot.name), slot.size, slot.align);
            writeln!(f, "    slot {id} {name} size {size} align {align}")?;
        }
        if self.is_defined() {
            Cfg::new(self).order.iter().try_for_each(|&block| self.write_block(f, block))?;
        }
        writeln!(f, "}}")
    }

    fn write_block(&self, f: &mut Formatter<'_>, block: Block) -> Result {
        let data = &self.blocks[block];
        block.fmt(f)?;
        if !data.params.is_empty() {
            let typed = |&param: &Value| from_fn(move |f| write!(f, "{param}: {}", self.ty(param)));
            write!(f, "({})", list(data.params.iter().map(typed)))?;
        }
        data.unroll.map_or(Ok(()), |count| write!(f, " unroll {count}"))?;
        writeln!(f, ":")?;
        data.insts.iter().try_for_each(|&inst| writeln!(f, "    {}", self.instruction(inst)))?;
        match &data.term {
            Terminator::Jump(edge) => write!(f, "    jump {}", self.edge(edge)),
            Terminator::Branch(condition, [then, other]) => {
                let condition = self.operand(*condition);
                write!(f, "    branch {condition}, {}, {}", self.edge(then), self.edge(other))
            }
            Terminator::Return(values) => write!(f, "    return{}", self.operands(values)),
        }?;
        writeln!(f, "{}", position(data.loc))
    }
}
