//! Recursive descent over the tokens. It stops at the first error.

use crate::lex::{Number, Token};
use crate::syntax::*;
use crate::types::{Kind, StateSpace, Ty};
use crate::{Extent, Fault, Isa, Result};

/// Each target, and the first version of PTX that knows it.
const TARGETS: &[(u32, u32)] = &[
    (30, 30),
    (32, 40),
    (35, 31),
    (37, 41),
    (50, 40),
    (52, 41),
    (53, 42),
    (60, 50),
    (61, 50),
    (62, 50),
    (70, 60),
    (72, 61),
    (75, 63),
    (80, 70),
    (86, 71),
    (87, 74),
    (89, 78),
    (90, 78),
    (100, 86),
    (101, 86),
    (103, 88),
    (110, 90),
    (120, 87),
    (121, 88),
];

const MAX_NESTING: u32 = 64;
const MAX_VARIABLE_BYTES: u64 = 1 << 40;

pub fn parse<'a>(tokens: &[(Token<'a>, u32)]) -> Result<Text<'a>, Fault> {
    let mut parser = Parser { tokens, next: 0, depth: 0 };
    parser.text().map_err(|message| (tokens[parser.next.saturating_sub(1)].1, message))
}

struct Parser<'t, 'a> {
    tokens: &'t [(Token<'a>, u32)],
    next: usize,
    depth: u32,
}

impl<'a> Parser<'_, 'a> {
    fn peek(&self) -> Token<'a> {
        self.tokens[self.next].0
    }

    fn line(&self) -> u32 {
        self.tokens[self.next].1
    }

    fn take(&mut self) -> Token<'a> {
        let token = self.peek();
        self.next += usize::from(token != Token::End);
        token
    }

    fn eat(&mut self, token: Token) -> bool {
        let found = self.peek() == token;
        self.next += usize::from(found);
        found
    }

    fn mark(&mut self, mark: char) -> bool {
        self.eat(Token::Mark(mark))
    }

    fn expect(&mut self, mark: char) -> Result<()> {
        ensure!(self.mark(mark), "expected `{mark}`");
        Ok(())
    }

    fn name(&mut self) -> Result<&'a str> {
        match self.take() {
            Token::Name(name) => Ok(name),
            _ => bail!("expected a name"),
        }
    }

    fn integer(&mut self) -> Result<u64> {
        match self.take() {
            Token::Number(Number::Integer(value)) => Ok(value),
            _ => bail!("expected an integer"),
        }
    }

    /// One or more items between commas.
    fn commas<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.mark(',') {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Any number of items between commas, and then `end`.
    fn list<T>(&mut self, end: char, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        if self.mark(end) {
            return Ok(Vec::new());
        }
        let items = self.nested(|this| this.commas(item))?;
        self.expect(end).map(|()| items)
    }

    fn nested<T>(&mut self, inner: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.depth += 1;
        ensure!(self.depth <= MAX_NESTING, "brackets are nested more than {MAX_NESTING} deep");
        let result = inner(self);
        self.depth -= 1;
        result
    }

    fn skip_line(&mut self) {
        let line = self.tokens[self.next - 1].1;
        while self.line() == line && self.take() != Token::End {}
    }

    fn text(&mut self) -> Result<Text<'a>> {
        let (isa, mut items) = (self.header()?, Vec::new());
        while self.peek() != Token::End {
            let line = self.line();
            self.item(&mut |item| items.push((item, line)))?;
        }
        Ok(Text { isa, items })
    }

    // header = .version NUMBER .target NAME (, NAME)* .address_size 64
    fn header(&mut self) -> Result<Isa> {
        let version = match (self.take(), self.take()) {
            (Token::Dotted("version"), Token::Number(Number::Double(bits))) => {
                (f64::from_bits(bits) * 10.0).round() as u32
            }
            _ => bail!("PTX starts with `.version`"),
        };
        ensure!(self.take() == Token::Dotted("target"), "`.target` comes after `.version`");
        let name = self.commas(Self::name)?[0];
        let target = name.strip_prefix("sm_").map(|number| number.trim_end_matches(['a', 'f']));
        let target = target.and_then(|number| number.parse::<u32>().ok());
        let Some(&(target, since)) = TARGETS.iter().find(|known| Some(known.0) == target) else {
            bail!("`{name}` is no known target");
        };
        ensure!(version >= since, "`{name}` needs PTX {}.{}", since / 10, since % 10);
        let wide = self.eat(Token::Dotted("address_size")) && self.integer()? == 64;
        ensure!(wide, "only `.address_size 64` is supported");
        Ok(Isa { version, target })
    }

    fn item(&mut self, add: &mut dyn FnMut(Item<'a>)) -> Result<()> {
        let visibility = match self.peek() {
            Token::Dotted("visible") => Visibility::Visible,
            Token::Dotted("weak" | "common") => Visibility::Weak,
            Token::Dotted("extern") => Visibility::Extern,
            _ => Visibility::Internal,
        };
        self.next += usize::from(visibility != Visibility::Internal);
        match self.take() {
            Token::Dotted("entry") => add(Item::Function(self.function(visibility, true)?)),
            Token::Dotted("func") => add(Item::Function(self.function(visibility, false)?)),
            Token::Dotted("file") => add(self.file()?),
            Token::Dotted("pragma") => drop(self.pragma()?),
            // Only debuggers read sections.
            Token::Dotted("section") => {
                while !matches!(self.take(), Token::Mark('}') | Token::End) {}
            }
            Token::Dotted(word) => {
                self.variables(word, visibility)?.into_iter().map(Item::Variable).for_each(add);
            }
            _ => bail!("expected a declaration"),
        }
        Ok(())
    }

    // file = .file INTEGER TEXT? TEXT ...
    fn file(&mut self) -> Result<Item<'a>> {
        let (number, mut path) = (self.integer()?, std::path::PathBuf::new());
        while let Token::Text(part) = self.peek() {
            path.push(part);
            self.take();
        }
        self.skip_line();
        Ok(Item::File(number, path.display().to_string()))
    }

    /// Says whether it forbids unrolling.
    fn pragma(&mut self) -> Result<bool> {
        let words = self.list(';', |this| Ok(this.take()))?;
        Ok(words.contains(&Token::Text("nounroll")))
    }

    // variables = .SPACE attributes declarator (, declarator)* ;
    fn variables(&mut self, space: &str, visibility: Visibility) -> Result<Vec<Variable<'a>>> {
        let element = Variable { visibility, ..self.attributes(space)? };
        self.list(';', |this| this.declarator(element.clone()))
    }

    /// Reads the alignment, vector size and type, and gives a nameless variable of them.
    fn attributes(&mut self, space: &str) -> Result<Variable<'a>> {
        let Some(space) = StateSpace::from_name(space) else {
            bail!("`.{space}` is not supported")
        };
        let (mut align, mut lanes, mut ty, mut is_pointer) = (None, 1, None, false);
        while let Token::Dotted(word) = self.peek() {
            self.take();
            match word {
                "ptr" => is_pointer = true,
                "align" if is_pointer => drop(self.integer()?),
                _ if is_pointer && StateSpace::from_name(word).is_some() => {}
                "align" => align = Some(self.integer()?),
                "v2" => lanes = 2,
                "v4" => lanes = 4,
                _ if ty.is_none() && Ty::from_name(word).is_some() => ty = Ty::from_name(word),
                _ => bail!("`.{word}` is not supported in a declaration"),
            }
        }
        let ty = ty.ok_or("a declaration has no type")?;
        ensure!(ty.kind != Kind::Pred || space == StateSpace::Reg, "only a register can be .pred");
        let size = u64::from(ty.bytes()) * lanes;
        let align = align.unwrap_or(size.max(1));
        ensure!(align.is_power_of_two() && align <= 1 << 30, "{align} is no alignment");
        let (extent, aggregate) = (Extent { size, align: align as u32 }, lanes > 1);
        let (visibility, count, init) = (Visibility::Internal, None, None);
        Ok(Variable { name: "_", visibility, space, ty, extent, aggregate, count, init })
    }

    // declarator = NAME (< INTEGER >)? ([ INTEGER? ])* (= initialiser)?
    fn declarator(&mut self, mut variable: Variable<'a>) -> Result<Variable<'a>> {
        if !self.mark('_') {
            variable.name = self.name()?;
            let reserved = ["WARP_SZ", "function_name", "inlined_at"].contains(&variable.name);
            ensure!(!reserved, "`{}` is a reserved word", variable.name);
        }
        if self.mark('<') {
            variable.count = Some(self.integer()?);
            self.expect('>')?;
        }
        let mut is_open = false;
        while self.mark('[') {
            variable.aggregate = true;
            let [length] = self.list(']', Self::integer)?[..] else {
                is_open = true;
                continue;
            };
            variable.extent.size = variable.extent.size.saturating_mul(length);
            ensure!(variable.extent.size <= MAX_VARIABLE_BYTES, "the array is too large");
        }
        if self.mark('=') {
            self.initialiser(variable.init.insert(Vec::new()))?;
        }
        if is_open {
            let elements = variable.init.as_ref().map_or(0, Vec::len) as u64;
            variable.extent.size = elements * u64::from(variable.ty.bytes());
        }
        let sized = variable.extent.size > 0 || variable.visibility == Visibility::Extern;
        ensure!(sized || !variable.aggregate, "the array `{}` is empty", variable.name);
        Ok(variable)
    }

    // initialiser = { initialiser (, initialiser)* } | NUMBER | (NAME | generic ( NAME )) offset
    fn initialiser(&mut self, elements: &mut Vec<Element<'a>>) -> Result<()> {
        let element = match self.take() {
            Token::Mark('{') => return self.list('}', |this| this.initialiser(elements)).map(drop),
            Token::Name(mut name) => {
                let generic = name == "generic" && self.mark('(');
                if generic {
                    name = self.name()?;
                    self.expect(')')?;
                }
                Element::Address { name, generic, offset: self.offset()? }
            }
            first => Element::Number(self.number(first)?),
        };
        ensure!(self.peek() != Token::Mark('('), "unaligned addresses in data are not supported");
        elements.push(element);
        Ok(())
    }

    fn number(&mut self, first: Token) -> Result<Number> {
        let negative = first == Token::Mark('-');
        match if negative { self.take() } else { first } {
            Token::Number(number) => Ok(if negative { number.negated() } else { number }),
            _ => bail!("expected an operand"),
        }
    }

    // offset = (+ -? INTEGER)?
    fn offset(&mut self) -> Result<i64> {
        if !self.mark('+') {
            return Ok(0);
        }
        let sign = if self.mark('-') { -1 } else { 1 };
        Ok((self.integer()? as i64).wrapping_mul(sign))
    }

    // params = (( param (, param)* ))?
    fn params(&mut self) -> Result<Vec<Variable<'a>>> {
        if !self.mark('(') {
            return Ok(Vec::new());
        }
        self.list(')', |this| match this.take() {
            Token::Dotted(space @ ("param" | "reg")) => {
                let element = this.attributes(space)?;
                this.declarator(element)
            }
            _ => bail!("expected a parameter"),
        })
    }

    // function = (.entry | .func params) NAME params directive* (; | { statement* })
    fn function(&mut self, visibility: Visibility, is_entry: bool) -> Result<Function<'a>> {
        let results = if is_entry { Vec::new() } else { self.params()? };
        let name = self.name()?;
        let prototype = Prototype { results, params: self.params()? };
        let (mut required_size, mut max_size) = (None, None);
        let body = loop {
            match self.take() {
                Token::Mark(';') => break None,
                Token::Mark('{') => break Some(self.statements()?),
                Token::Dotted("reqntid") if is_entry => required_size = Some(self.sizes()?),
                Token::Dotted("maxntid") if is_entry => max_size = Some(self.sizes()?),
                Token::Dotted("minnctapersm" | "maxnreg") if is_entry => drop(self.integer()?),
                Token::Dotted("noreturn") if !is_entry => {}
                Token::Dotted("pragma") => drop(self.pragma()?),
                Token::Dotted(word) => bail!("`.{word}` is not supported on this function"),
                _ => bail!("expected `{{` or `;`"),
            }
        };
        ensure!(required_size.and(max_size).is_none(), "`.reqntid` excludes `.maxntid`");
        Ok(Function { name, visibility, is_entry, prototype, required_size, max_size, body })
    }

    fn sizes(&mut self) -> Result<[u32; 3]> {
        let sizes = self.commas(Self::integer)?;
        let fit = sizes.len() <= 3 && sizes.iter().all(|size| (1..=1024).contains(size));
        ensure!(fit, "a block has up to three sizes, from 1 to 1024");
        Ok([0, 1, 2].map(|dimension| sizes.get(dimension).map_or(1, |&size| size as u32)))
    }

    /// Up to and including the closing brace.
    fn statements(&mut self) -> Result<Statements<'a>> {
        let mut statements = Vec::new();
        loop {
            let line = self.line();
            let mut add = |statement| statements.push((statement, line));
            match self.take() {
                Token::Mark('}') => return Ok(statements),
                Token::Mark('{') => add(Statement::Scope(self.nested(Self::statements)?)),
                Token::Mark('@') => {
                    let (guard, opcode) = (self.operand_name()?, self.name()?);
                    add(self.instruction(Some(guard), opcode)?);
                }
                Token::Dotted("loc") => add(self.position()?),
                Token::Dotted("pragma") => {
                    if self.pragma()? {
                        add(Statement::NoUnroll);
                    }
                }
                Token::Dotted(word) => {
                    let variables = self.variables(word, Visibility::Internal)?;
                    variables.into_iter().map(Statement::Variable).for_each(add);
                }
                Token::Name(name) if self.mark(':') => add(self.labelled(name)?),
                Token::Name(opcode) => add(self.instruction(None, opcode)?),
                Token::End => bail!("a function has no end"),
                _ => bail!("expected a statement"),
            }
        }
    }

    // position = .loc INTEGER INTEGER INTEGER ...
    fn position(&mut self) -> Result<Statement<'a>> {
        let (file, line, column) = (self.integer()?, self.integer()?, self.integer()?);
        if self.mark(',') {
            self.skip_line();
        }
        Ok(Statement::Position { file, line: line as u32, column: column as u16 })
    }

    fn labelled(&mut self, name: &'a str) -> Result<Statement<'a>> {
        if self.eat(Token::Dotted("branchtargets")) {
            return Ok(Statement::BranchTargets(name, self.list(';', Self::name)?));
        }
        if !self.eat(Token::Dotted("callprototype")) {
            return Ok(Statement::Label(name));
        }
        let results = self.params()?;
        self.expect('_')?;
        let params = self.params()?;
        self.eat(Token::Dotted("noreturn"));
        self.expect(';')?;
        Ok(Statement::Prototype(name, Prototype { results, params }))
    }

    // instruction = (@ !? NAME)? NAME .MODIFIER* (operand (, operand)*)? ;
    fn instruction(
        &mut self,
        guard: Option<Operand<'a>>,
        opcode: &'a str,
    ) -> Result<Statement<'a>> {
        let mut modifiers = Vec::new();
        while let Token::Dotted(modifier) = self.peek() {
            modifiers.push(modifier);
            self.take();
        }
        let operands = self.list(';', |this| {
            let first = this.operand()?;
            if this.mark('|') {
                Ok(Operand::Pair([first, this.operand()?].into()))
            } else {
                Ok(first)
            }
        })?;
        Ok(Statement::Instruction(Instruction { guard, opcode, modifiers, operands }))
    }

    fn operand_name(&mut self) -> Result<Operand<'a>> {
        if self.mark('!') {
            return Ok(Operand::Not(self.name()?));
        }
        let name = self.name()?;
        if let Token::Dotted(component) = self.peek() {
            self.take();
            return Ok(Operand::Component(name, component));
        }
        Ok(Operand::Name(name, self.offset()?))
    }

    fn operand(&mut self) -> Result<Operand<'a>> {
        if self.eat(Token::Name("WARP_SZ")) {
            return Ok(Operand::Number(Number::Integer(32)));
        }
        if matches!(self.peek(), Token::Name(_) | Token::Mark('!')) {
            return self.operand_name();
        }
        Ok(match self.take() {
            Token::Mark('_') => Operand::Sink,
            Token::Mark('{') => Operand::Vector(self.list('}', Self::operand)?),
            Token::Mark('(') => Operand::List(self.list(')', Self::operand)?),
            Token::Mark('[') => Operand::Address(self.list(']', Self::operand)?),
            first => Operand::Number(self.number(first)?),
        })
    }
}
