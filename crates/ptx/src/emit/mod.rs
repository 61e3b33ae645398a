//! Writes a lowered module as text.
//!
//! A value has the register of its number. `I8` and `I16` live zero-extended in 32 bits. Each
//! function is written backwards, so that an instruction whose every use has absorbed it, as an
//! access absorbs a constant offset, is known to be dead and is left out.

mod arithmetic;
mod calls;
mod memory;
mod operand;
mod textures;
mod warp;

use std::fmt::Write;

use weftcl_builtins::image::Descriptor;
use weftcl_ir::cfg::Cfg;
use weftcl_ir::{
    ArgKind, Block, Edge, FuncId, Function, HostCall, Module, Op, Query, Space, Table, Terminator,
    Type, Value,
};

use self::operand::{Class, Operand};
pub use self::warp::reduction;
use crate::code::{Field, Params};
use crate::machine::Machine;
use crate::tune::vectors::Accesses;
use crate::{ENTRY, Error, MAX_GROUP_SIZE, Target};

/// Appends an instruction.
macro_rules! put {
    ($writer:expr, $($text:tt)*) => { $writer.line(format_args!($($text)*)) };
}
use put;

/// A larger parameter needs a newer version of PTX.
const CLASSIC_PARAM_BYTES: usize = 4096;
const MAX_PARAM_BYTES: usize = 32_764;

pub struct Unit<'a> {
    pub module: &'a Module,
    pub kernel: FuncId,
    pub target: Target,
    /// The shape of every block, if it is known.
    pub block: Option<[u32; 3]>,
    /// The blocks for each multiprocessor, if they are so few that registers are plentiful.
    pub resident: Option<u32>,
    /// The instructions with which a work-group meets.
    pub barrier: &'static [&'static str],
    /// What is known about the kernel's own loads and stores.
    pub accesses: Accesses,
    /// Whether the driver may unroll loops, which takes it time.
    pub unroll: bool,
    /// Whether each image's descriptor is followed by the handle of its texture.
    pub textured: bool,
}

pub fn module(unit: &Unit) -> Result<(String, Params), Error> {
    let (mut params, mut declarations, mut bodies) =
        (Params::default(), String::new(), String::new());
    for (id, func) in unit.module.functions.iter().filter(|&(id, _)| id != unit.kernel) {
        if func.is_defined() {
            let head = calls::head(id, func);
            let body = Writer::new(unit, func, &mut params).body()?;
            let _ = writeln!(declarations, "{head};");
            let _ = write!(bodies, "\n// {}\n{head}\n{body}", printable(&func.name));
        }
    }
    let kernel = &unit.module.functions[unit.kernel];
    let body = Writer::new(unit, kernel, &mut params).body()?;
    let (name, size) = (printable(&kernel.name), params.size());
    if size > MAX_PARAM_BYTES {
        return Err(Error::Unsupported("arguments that take 32 KiB or more"));
    }
    let [x, y, z] = unit.block.unwrap_or([MAX_GROUP_SIZE, 1, 1]);
    // The driver compiles for the GPU in hand, so the oldest target with our instructions will do.
    let target = if unit.target.capability >= 80 { 80 } else { Target::OLDEST };
    let version = if size > CLASSIC_PARAM_BYTES { "8.1" } else { "7.7" };
    let pragma = if unit.unroll { "" } else { ".pragma \"nounroll\";\n" };
    let resident = unit.resident.map_or(String::new(), |count| format!(".minnctapersm {count}\n"));
    let text = format!(
        ".version {version}\n.target sm_{target}\n.address_size 64\n{pragma}\n\
         .extern .shared .align 128 .b8 locals[];\n{declarations}{bodies}\n\
         // {name}\n.visible .entry {ENTRY}(.param .align 16 .b8 params[{size}])\n\
         .maxntid {x}, {y}, {z}\n{resident}{body}"
    );
    Ok((text, params))
}

fn printable(name: &str) -> String {
    name.chars().filter(char::is_ascii_graphic).collect()
}

struct Writer<'a> {
    unit: &'a Unit<'a>,
    func: &'a Function,
    params: &'a mut Params,
    /// The text of the instruction in hand.
    text: String,
    used: Table<Value, bool>,
    /// The number of the next scratch register.
    next: u32,
}

impl<'a> Writer<'a> {
    fn new(unit: &'a Unit, func: &'a Function, params: &'a mut Params) -> Self {
        let count = func.values.len();
        let used = Table::filled(count, false);
        Self { unit, func, params, text: String::new(), used, next: count as u32 }
    }

    fn line(&mut self, instruction: std::fmt::Arguments) {
        let _ = writeln!(self.text, "\t{instruction};");
    }

    fn body(mut self) -> Result<String, Error> {
        let (func, cfg) = (self.func, Cfg::new(self.func));
        let mut pieces = Vec::new();
        for (index, &block) in cfg.order.iter().enumerate().rev() {
            self.terminator(block, cfg.order.get(index + 1).copied());
            pieces.push(std::mem::take(&mut self.text));
            for (index, &inst) in func.blocks[block].insts.iter().enumerate().rev() {
                let insts = &func.blocks[block].insts;
                let (earlier, rest) = (&insts[..index], &insts[index + 1..]);
                match Machine::of(func.op(inst)) {
                    Some(Machine::Texture(fetch, _)) => self.texture(fetch, inst, earlier, rest),
                    _ => self.instruction(inst, rest)?,
                }
                pieces.push(std::mem::take(&mut self.text));
            }
            if func.blocks[block].unroll == Some(1) {
                pieces.push("\t.pragma \"nounroll\";\n".into());
            }
            pieces.extend((index > 0).then(|| format!("${block}:\n")));
        }
        self.parameters();

        let mut text = String::from("{\n");
        for class in Class::ALL {
            let _ = writeln!(text, "\t.reg .{} {}<{}>;", class.name(), class.prefix(), self.next);
        }
        let mut slots: Vec<_> = cfg.insts(func).map(|inst| func.op(inst)).collect();
        slots.retain(|op| matches!(op, Op::SlotAddr(_)));
        for (id, slot) in func.slots.iter().filter(|each| slots.contains(&Op::SlotAddr(each.0))) {
            let (align, size) = (slot.align.max(slot_align(slot.size)), slot.size.max(1));
            let size = size.next_multiple_of(slot_align(size).into());
            let _ = writeln!(text, "\t.local .align {align} .b8 {id}[{size}];");
        }
        text += &self.text;
        text.extend(pieces.into_iter().rev());
        Ok(text + "}\n")
    }

    /// Loads the parameters that are used.
    fn parameters(&mut self) {
        for (index, &param) in self.func.blocks[Function::ENTRY].params.iter().enumerate() {
            let (to, ty) = (self.def(param), self.func.ty(param));
            match self.func.kernel.as_ref().map(|info| info.args[index].kind) {
                _ if !self.used[param] => {}
                None => self.receive(to, ty, format_args!("arg{index}")),
                Some(ArgKind::Bytes { .. } | ArgKind::Image(..)) => {
                    let at = self.place_arg(index);
                    put!(self, "mov.b64 {to}, params");
                    put!(self, "cvta.param.u64 {to}, {to}");
                    put!(self, "add.s64 {to}, {to}, {at}");
                }
                Some(_) => {
                    let at = self.place_arg(index);
                    put!(self, "ld.param.{} {to}, [params+{at}]", memory::stored(ty));
                }
            }
        }
    }

    /// The offset of a kernel's argument in the entry's parameter.
    fn place_arg(&mut self, index: usize) -> usize {
        let scalar = self.func.params[index].bytes() as usize;
        let (size, align) = match crate::kernel::args(self.func)[index].kind {
            ArgKind::Bytes { size, .. } => ((size as usize).next_multiple_of(16), 16),
            ArgKind::Image(..) if self.unit.textured => (Descriptor::SIZE + size_of::<u64>(), 16),
            ArgKind::Image(..) => (Descriptor::SIZE, 16),
            _ => (scalar, scalar),
        };
        self.params.place(Field::Arg(index), size, align)
    }

    /// `rest` are the instructions that follow in the block.
    fn instruction(&mut self, inst: Value, rest: &[Value]) -> Result<(), Error> {
        let (op, args, to) = (self.func.op(inst), self.func.args(inst), self.def(inst));
        if op.is_pure() && !self.used[inst] {
            return Ok(());
        }
        match op {
            Op::Unary(op) => self.unary(op, inst, args[0]),
            Op::Binary(op) => self.binary(op, inst, args[0], args[1]),
            Op::Cmp(cmp) => self.compare(cmp, inst, args[0], args[1]),
            Op::Cast(cast) => self.cast(cast, inst, args[0]),
            Op::Fma => self.plain(format_args!("fma.rn.{}", self.func.ty(inst)), inst),
            Op::Select => self.select(inst, args[0], args[1], args[2]),
            Op::Query(..) => {
                let narrow = self.scratch(Class::B32);
                self.special_register(narrow, inst);
                put!(self, "cvt.u64.u32 {to}, {narrow}");
            }
            Op::SlotAddr(slot) => {
                put!(self, "mov.u64 {to}, {slot}");
                put!(self, "cvta.local.u64 {to}, {to}");
            }
            Op::Load(access) => self.load(access, inst),
            Op::Store(access) => self.store(access, inst),
            Op::Atomic(atomic) => self.atomic(atomic, inst),
            Op::Fence(order, scope) => self.fence(order, scope),
            Op::Barrier => self.unit.barrier.iter().for_each(|each| put!(self, "{each}")),
            Op::SubGroup(op) => self.sub_group(op, inst)?,
            Op::Call(callee) => self.call(callee, inst, rest)?,
            Op::FuncAddr(_) | Op::CallIndirect => {
                return Err(Error::Unsupported("calls that linking has not resolved"));
            }
            Op::Host(HostCall::SpaceOf) => self.space_of(inst),
            Op::Host(HostCall::Clock) => {
                let to = self.def(inst);
                put!(self, "mov.u64 {to}, %clock64");
            }
            Op::Host(_) => return Err(Error::Unsupported("pipes and queues on the device")),
            Op::Machine(_) => self.machine(inst),
            Op::Const(_) | Op::Param | Op::Result(_) | Op::GlobalAddr(_) => {}
            Op::Mark(_) | Op::Native => return Err(Error::Unsupported("the checks of a kernel")),
        }
        Ok(())
    }

    /// Reads a query into 32 bits.
    fn special_register(&mut self, to: Operand, query: Value) {
        let Op::Query(query, dim) = self.func.op(query) else { return };
        let axis = ["x", "y", "z"][usize::from(dim)];
        match query {
            Query::LocalId => put!(self, "mov.u32 {to}, %tid.{axis}"),
            Query::GroupId => put!(self, "mov.u32 {to}, %ctaid.{axis}"),
            Query::LocalSize => put!(self, "mov.u32 {to}, %ntid.{axis}"),
            Query::SubGroupLane => put!(self, "mov.u32 {to}, %laneid"),
            Query::SubGroupWidth => put!(self, "mov.u32 {to}, {}", crate::WARP),
            _ => unreachable!("`map_to_threads` answers {query}"),
        }
    }

    fn machine(&mut self, inst: Value) {
        let (to, args) = (self.def(inst), self.func.args(inst));
        match Machine::of(self.func.op(inst)) {
            Some(Machine::Field(field)) => {
                let at = self.params.place(field, 8, 8);
                put!(self, "ld.param.u64 {to}, [params+{at}]");
            }
            Some(Machine::SharedStart) => put!(self, "mov.u32 {to}, locals"),
            Some(Machine::FromShared) => {
                let shared = self.register(args[0]);
                put!(self, "cvt.u64.u32 {to}, {shared}");
                put!(self, "cvta.shared.u64 {to}, {to}");
            }
            Some(Machine::Plain(name)) => self.plain(format_args!("{name}"), inst),
            Some(Machine::Texture(..)) => unreachable!("it is written with its fellows"),
            Some(Machine::Item(_) | Machine::Round) | None => unreachable!("a pass replaces it"),
        }
    }

    fn space_of(&mut self, inst: Value) {
        let (to, pointer) = (self.def(inst), self.register(self.func.args(inst)[0]));
        put!(self, "mov.b64 {to}, {}", Space::Global as u8);
        for (space, name) in [(Space::Private, "local"), (Space::Local, "shared")] {
            let found = self.scratch(Class::Pred);
            put!(self, "isspacep.{name} {found}, {pointer}");
            put!(self, "selp.b64 {to}, {}, {to}, {found}", space as u8);
        }
    }

    fn terminator(&mut self, block: Block, next: Option<Block>) {
        match &self.func.blocks[block].term {
            Terminator::Return(values) => self.give_back(values),
            Terminator::Jump(edge) => self.edge(edge, next),
            Terminator::Branch(condition, [yes, no]) => {
                let condition = self.register(*condition);
                let swap = Some(yes.to) == next || (no.args.is_empty() && !yes.args.is_empty());
                let (sense, taken, other) = if swap { ("!", no, yes) } else { ("", yes, no) };
                if taken.args.is_empty() {
                    put!(self, "@{sense}{condition} bra ${}", taken.to);
                } else {
                    put!(self, "@{}{condition} bra ${block}_else", if swap { "" } else { "!" });
                    self.edge(taken, None);
                    let _ = writeln!(self.text, "${block}_else:");
                }
                self.edge(other, next);
            }
        }
    }

    fn edge(&mut self, edge: &Edge, next: Option<Block>) {
        let params = &self.func.blocks[edge.to].params;
        let mut moves = Vec::new();
        for (index, (&param, &arg)) in params.iter().zip(&edge.args).enumerate() {
            let (class, mut from) = (Class::of(self.func.ty(arg)), self.operand(arg));
            // The moves happen at once, so a parameter that an earlier one overwrites is saved.
            if self.func.op(arg) == Op::Param && params[..index].contains(&arg) {
                let saved = self.scratch(class);
                put!(self, "mov.{} {saved}, {from}", class.name());
                from = saved;
            }
            moves.extend((param != arg).then_some((class, self.def(param), from)));
        }
        for (class, to, from) in moves {
            put!(self, "mov.{} {to}, {from}", class.name());
        }
        if Some(edge.to) != next {
            put!(self, "bra ${}", edge.to);
        }
    }

    /// One instruction with the operands of `inst`.
    fn plain(&mut self, name: std::fmt::Arguments, inst: Value) {
        let (to, args) = (self.def(inst), self.func.args(inst));
        let operands: String = args.iter().map(|&arg| format!(", {}", self.operand(arg))).collect();
        put!(self, "{name} {to}{operands}");
    }

    fn ty(&self, value: Value) -> Type {
        self.func.ty(value)
    }
}

/// The alignment that a private object of this size gets at least, which allows wide accesses.
pub fn slot_align(size: u64) -> u32 {
    size.clamp(1, crate::facts::WIDEST.into()).next_power_of_two() as u32
}
