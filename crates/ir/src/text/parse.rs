//! Reads the text form, a line at a time. It checks the syntax only; [`crate::verify`] does the rest.

use std::str::FromStr;

use super::{IMAGE_KINDS, INLINES, LINKAGES, QUALIFIERS};
use crate::{
    Access, ArgInfo, ArgKind, Args, Atomic, AtomicOp, BinOp, Block, BlockData, Cast, Cmp, Edge,
    Entity, Function, Global, HostCall, KernelInfo, Loc, Module, Op, Order, Query, Reloc,
    RelocTarget, Scope, SlotData, Space, SubGroupOp, Terminator, Type, UnOp, Value, ValueData,
};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: expected {expected}")]
pub struct ParseError {
    pub line: usize,
    pub expected: &'static str,
}

/// The error is what was expected.
type Parsed<T> = Result<T, &'static str>;

/// Numbers size the arenas, so they cannot be just anything.
const MAX_NUMBER: usize = 1 << 24;

pub fn parse(text: &str) -> Result<Module, ParseError> {
    let lines: Vec<Line> = text.lines().map(Line::new).collect();
    let mut module = Module::default();
    let mut open: Option<Body> = None;
    for (index, line) in lines.iter().enumerate().filter(|(_, line)| !line.rest.is_empty()) {
        let mut line = line.clone();
        let parsed = match &mut open {
            Some(_) if line.eat("}") => {
                open.take().map(|body| _ = module.functions.push(body.func)).ok_or("a function")
            }
            Some(body) => body.line(&mut line),
            None if line.eat("file") => line.string().map(|name| module.files.push(name)),
            None if line.eat("global") => {
                line.global().map(|global| _ = module.globals.push(global))
            }
            None => line.function().map(|func| open = Some(Body::new(func, &lines[index..]))),
        };
        let ended =
            parsed.and(if line.rest.is_empty() { Ok(()) } else { Err("the end of the line") });
        ended.map_err(|expected| ParseError { line: index + 1, expected })?;
    }
    open.map_or(Ok(module), |_| Err(ParseError { line: lines.len(), expected: "`}`" }))
}

/// The tokens of a line that are still to be read, last first. Commas count as spaces.
#[derive(Clone)]
struct Line<'a> {
    rest: Vec<&'a str>,
}

impl<'a> Line<'a> {
    fn new(mut text: &'a str) -> Self {
        let is_space = |c: char| c.is_whitespace() || c == ',';
        let is_mark = |c: char| "():=@{}".contains(c);
        let mut rest = Vec::new();
        loop {
            text = text.trim_start_matches(is_space);
            let length = match text.chars().next() {
                Some('"') => text[1..].find('"').map_or(text.len(), |end| end + 2),
                Some(c) if is_mark(c) => 1,
                Some(_) if !text.starts_with("//") => {
                    text.find(|c| is_space(c) || is_mark(c)).unwrap_or(text.len())
                }
                _ => break,
            };
            rest.push(&text[..length]);
            text = &text[length..];
        }
        rest.reverse();
        Self { rest }
    }

    /// Takes the next token if `read` makes something of it.
    fn take<T>(
        &mut self,
        what: &'static str,
        read: impl FnOnce(&'a str) -> Option<T>,
    ) -> Parsed<T> {
        let meaning = self.rest.last().copied().and_then(read).ok_or(what)?;
        self.rest.pop();
        Ok(meaning)
    }

    fn expect(&mut self, token: &'static str) -> Parsed<()> {
        self.take(token, |next| (next == token).then_some(()))
    }

    fn eat(&mut self, token: &'static str) -> bool {
        self.expect(token).is_ok()
    }

    fn number<T: FromStr>(&mut self) -> Parsed<T> {
        self.take("a number", |token| token.parse().ok())
    }

    fn labelled<T: FromStr>(&mut self, label: &'static str) -> Parsed<T> {
        self.expect(label).and_then(|()| self.number())
    }

    fn word<T: Copy>(&mut self, words: &[(T, &'static str)]) -> Parsed<T> {
        self.take("a keyword", |token| words.iter().find(|each| each.1 == token).map(|each| each.0))
    }

    fn entity<T: Entity>(&mut self, prefix: &'static str) -> Parsed<T> {
        self.take(prefix, |token| numbered(token, prefix))
    }

    fn ty(&mut self) -> Parsed<Type> {
        self.take("a type", Type::from_name)
    }

    fn space(&mut self) -> Parsed<Space> {
        self.take("an address space", Space::from_name)
    }

    fn string(&mut self) -> Parsed<String> {
        self.take("a string", |token| {
            let mut parts = token.strip_prefix('"')?.strip_suffix('"')?.split('\\');
            let mut bytes = parts.next()?.as_bytes().to_vec();
            for part in parts {
                bytes.push(u8::from_str_radix(part.get(..2)?, 16).ok()?);
                bytes.extend(part[2..].bytes());
            }
            String::from_utf8(bytes).ok()
        })
    }

    fn types(&mut self) -> Parsed<Vec<Type>> {
        self.expect("(")?;
        std::iter::from_fn(|| (!self.eat(")")).then(|| self.ty())).collect()
    }

    fn loc(&mut self) -> Parsed<Loc> {
        if !self.eat("@") {
            return Ok(Loc::default());
        }
        Ok(Loc { file: self.number()?, line: self.labelled(":")?, column: self.labelled(":")? })
    }

    fn global(&mut self) -> Parsed<Global> {
        self.entity::<crate::GlobalId>("g")?;
        let (name, linkage, space) = (self.string()?, self.word(&LINKAGES)?, self.space()?);
        let (size, align) = (self.labelled("size")?, self.labelled("align")?);
        let mut global = Global { name, linkage, space, size, align, init: None, relocs: vec![] };
        if self.eat("init") {
            let digits = self.string()?;
            let byte = |at| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok();
            let bytes: Option<_> = (0..digits.len()).step_by(2).map(byte).collect();
            global.init = Some(bytes.ok_or("hexadecimal bytes")?);
        }
        while self.eat("reloc") {
            let offset = self.number()?;
            let variable = self.entity("g").map(RelocTarget::Global);
            let target = variable.or_else(|_| self.entity("f").map(RelocTarget::Function))?;
            global.relocs.push(Reloc { offset, target, addend: self.number()? });
        }
        Ok(global)
    }

    fn function(&mut self) -> Parsed<Function> {
        self.expect("func")?;
        // Functions are numbered by their order, so the number may be left out.
        _ = self.entity::<crate::FuncId>("f");
        let (name, linkage) = (self.string()?, self.word(&LINKAGES)?);
        let inline = self.word(&INLINES).unwrap_or_default();
        let (relaxed, params) = (self.eat("relaxed"), self.types()?);
        self.expect("->")?;
        let mut func = Function::new(name, params, self.types()?);
        (func.linkage, func.inline, func.relaxed) = (linkage, inline, relaxed);
        self.expect("{").map(|()| func)
    }

    fn kernel(&mut self) -> Parsed<KernelInfo> {
        let mut kernel = KernelInfo::default();
        if self.eat("attributes") {
            kernel.attributes = self.string()?;
        }
        if self.eat("size") {
            kernel.required_size = Some([self.number()?, self.number()?, self.number()?]);
        }
        if self.eat("sub_group") {
            kernel.sub_group_size = Some(self.number()?);
        }
        if self.eat("count") {
            kernel.sub_group_count = Some(self.number()?);
        }
        kernel.non_uniform = self.eat("non_uniform");
        Ok(kernel)
    }

    fn arg(&mut self) -> Parsed<ArgInfo> {
        let (name, type_name) = (self.string()?, self.string()?);
        let kind = match self.rest.pop() {
            Some("scalar") => ArgKind::Scalar,
            Some("sampler") => ArgKind::Sampler,
            Some("queue") => ArgKind::Queue,
            Some("pipe") => ArgKind::Pipe(self.word(&QUALIFIERS)?),
            Some("bytes") => {
                ArgKind::Bytes { size: self.labelled("size")?, align: self.labelled("align")? }
            }
            Some("pointer") => ArgKind::Pointer(self.space()?),
            Some("image") => ArgKind::Image(self.word(&IMAGE_KINDS)?, self.word(&QUALIFIERS)?),
            _ => return Err("a kind of argument"),
        };
        let [is_const, is_volatile, is_restrict] =
            ["const", "volatile", "restrict"].map(|word| self.eat(word));
        Ok(ArgInfo { name, type_name, kind, is_const, is_volatile, is_restrict })
    }

    fn access(&mut self) -> Parsed<Access> {
        Ok(Access {
            space: self.space()?,
            align: self.labelled("align")?,
            volatile: self.eat("volatile"),
        })
    }

    fn ordering(&mut self) -> Parsed<(Order, Scope)> {
        Ok((self.take("an order", Order::from_name)?, self.take("a scope", Scope::from_name)?))
    }

    fn sub_group(&mut self) -> Parsed<SubGroupOp> {
        let combiner = |line: &mut Self| line.take("a binary operation", BinOp::from_name);
        Ok(match self.rest.pop().unwrap_or_default() {
            "ballot" => SubGroupOp::Ballot,
            "shuffle" => SubGroupOp::Shuffle,
            "reduce" => SubGroupOp::Reduce(combiner(self)?, self.number()?),
            "scan" => SubGroupOp::Scan(combiner(self)?),
            "barrier" => SubGroupOp::Barrier,
            "meet" => SubGroupOp::Meet,
            _ => return Err("a sub-group operation"),
        })
    }

    fn op(&mut self) -> Parsed<Op> {
        Ok(match self.rest.pop().unwrap_or_default() {
            "fma" => Op::Fma,
            "select" => Op::Select,
            "slot_addr" => Op::SlotAddr(self.entity("s")?),
            "global_addr" => Op::GlobalAddr(self.entity("g")?),
            "func_addr" => Op::FuncAddr(self.entity("f")?),
            "load" => Op::Load(self.access()?),
            "store" => Op::Store(self.access()?),
            "atomic" => {
                let (op, space) =
                    (self.take("an atomic operation", AtomicOp::from_name)?, self.space()?);
                self.ordering()
                    .map(|(order, scope)| Op::Atomic(Atomic { op, space, order, scope }))?
            }
            "fence" => self.ordering().map(|(order, scope)| Op::Fence(order, scope))?,
            "barrier" => Op::Barrier,
            "sub_group" => Op::SubGroup(self.sub_group()?),
            "call" => Op::Call(self.entity("f")?),
            "machine" => Op::Machine(self.number()?),
            "call_indirect" => Op::CallIndirect,
            "result" => Op::Result(self.number()?),
            "mark" => Op::Mark(self.take("a mark", crate::Mark::from_name)?),
            "native" => Op::Native,
            "host" => Op::Host(self.take("a host call", HostCall::from_name)?),
            name if let Some(query) = Query::from_name(name) => Op::Query(query, self.number()?),
            name => (UnOp::from_name(name).map(Op::Unary))
                .or(BinOp::from_name(name).map(Op::Binary))
                .or(Cmp::from_name(name).map(Op::Cmp))
                .or(Cast::from_name(name).map(Op::Cast))
                .ok_or("an operation")?,
        })
    }
}

fn numbered<T: Entity>(token: &str, prefix: &str) -> Option<T> {
    token.strip_prefix(prefix)?.parse().ok().filter(|&number| number < MAX_NUMBER).map(T::new)
}

/// A function that is being read.
struct Body {
    func: Function,
    block: Option<Block>,
}

impl Body {
    /// Makes room for every value that the lines name, so that constants are numbered after them.
    fn new(mut func: Function, lines: &[Line]) -> Self {
        let tokens = lines.iter().take_while(|line| line.rest != ["}"]).flat_map(|line| &line.rest);
        let last = tokens.filter_map(|token| numbered::<Value>(token, "v")).max();
        let unused =
            ValueData { op: Op::Param, ty: Type::Void, args: Args::new(), loc: Loc::default() };
        func.values.grow(last.map_or(0, |last| last.index() + 1), unused);
        Self { func, block: None }
    }

    fn line(&mut self, line: &mut Line) -> Parsed<()> {
        if line.eat("kernel") {
            self.func.kernel = Some(line.kernel()?);
        } else if line.eat("arg") {
            self.func.kernel.as_mut().ok_or("kernel")?.args.push(line.arg()?);
        } else if line.eat("slot") {
            line.entity::<crate::Slot>("s")?;
            let (name, size, align) =
                (line.string()?, line.labelled("size")?, line.labelled("align")?);
            self.func.slots.push(SlotData { name, size, align });
        } else if let Ok(block) = self.block_name(line) {
            self.header(line, block)?;
        } else if let Some(term) = self.terminator(line)? {
            let data = &mut self.func.blocks[self.block.take().ok_or("a block")?];
            (data.term, data.loc) = (term, line.loc()?);
        } else {
            let block = self.block.ok_or("a block")?;
            let inst = self.instruction(line)?;
            self.func.blocks[block].insts.push(inst);
        }
        Ok(())
    }

    fn block_name(&mut self, line: &mut Line) -> Parsed<Block> {
        let block: Block = line.entity("b")?;
        self.func.blocks.grow(block.index() + 1, BlockData::default());
        Ok(block)
    }

    /// Reads `v1: i32`.
    fn typed(&mut self, line: &mut Line) -> Parsed<Value> {
        let value = line.entity("v")?;
        line.expect(":")?;
        self.func.values[value].ty = line.ty()?;
        Ok(value)
    }

    fn header(&mut self, line: &mut Line, block: Block) -> Parsed<()> {
        let has_params = line.eat("(");
        while has_params && !line.eat(")") {
            let param = self.typed(line)?;
            self.func.blocks[block].params.push(param);
        }
        if line.eat("unroll") {
            self.func.blocks[block].unroll = Some(line.number()?);
        }
        self.block = Some(block);
        line.expect(":")
    }

    fn instruction(&mut self, line: &mut Line) -> Parsed<Value> {
        let inst = match self.typed(line) {
            Ok(inst) => line.expect("=").map(|()| inst)?,
            Err(_) => self.func.new_value(Op::Param, Type::Void, &[], Loc::default()),
        };
        let (op, args, loc) = (line.op()?, self.operands(line)?, line.loc()?);
        self.func.values[inst] = ValueData { op, ty: self.func.ty(inst), args, loc };
        Ok(inst)
    }

    fn terminator(&mut self, line: &mut Line) -> Parsed<Option<Terminator>> {
        Ok(Some(if line.eat("jump") {
            Terminator::Jump(self.edge(line)?)
        } else if line.eat("branch") {
            Terminator::Branch(self.operand(line)?, [self.edge(line)?, self.edge(line)?])
        } else if line.eat("return") {
            Terminator::Return(self.operands(line)?)
        } else {
            return Ok(None);
        }))
    }

    fn edge(&mut self, line: &mut Line) -> Parsed<Edge> {
        let mut edge = Edge::from(self.block_name(line)?);
        if line.eat("(") {
            edge.args = self.operands(line)?;
            line.expect(")")?;
        }
        Ok(edge)
    }

    fn operands(&mut self, line: &mut Line) -> Parsed<Args> {
        let more = |line: &Line| !matches!(line.rest.last(), None | Some(&(")" | "@")));
        std::iter::from_fn(|| more(line).then(|| self.operand(line))).collect()
    }

    fn operand(&mut self, line: &mut Line) -> Parsed<Value> {
        if let Ok(truth) = line.number::<bool>() {
            return Ok(self.func.constant(Type::I1, truth.into()));
        }
        line.entity("v").or_else(|_| {
            let text = line.take("an operand", Some)?;
            let ty = line.expect(":").and_then(|()| line.ty())?;
            let bits = match (text.strip_prefix("0x"), ty) {
                (Some(digits), _) => u64::from_str_radix(digits, 16).ok(),
                (_, Type::F32) => text.parse().ok().map(|x: f32| x.to_bits().into()),
                (_, Type::F64) => text.parse().ok().map(f64::to_bits),
                _ => text.parse().ok().map(|x: i64| x as u64),
            };
            Ok(self.func.constant(ty, bits.ok_or("a constant")?))
        })
    }
}
