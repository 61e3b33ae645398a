//! Statements.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Parser;
use super::attribute::Attributes;
use super::conversion::Use;
use crate::ast::{ExprId, ExprKind, LabelId, Loop, Stmt, Switch};
use crate::diagnostics::Result;
use crate::lexer::{Kind, Token};
use crate::limits;
use crate::source::Pos;
use crate::symbol::{Symbol, k};
use crate::types::Ty;

/// The function whose body is being read.
pub struct Context {
    pub name: Symbol,
    pub result: Ty,
    /// Whether the first `return` settles the result, as in a block that names none.
    infers_result: bool,
    pub is_kernel: bool,
    returns: bool,
    label_count: u32,
    /// Each named label, and once it is defined the index of its token.
    labels: FxHashMap<Symbol, (LabelId, Option<usize>)>,
    /// The name after each `goto`, and its index.
    gotos: Vec<(Token, usize)>,
    /// The tokens of each statement expression.
    enclosures: Vec<std::ops::Range<usize>>,
    break_to: Option<LabelId>,
    continue_to: Option<LabelId>,
    cases: Option<Cases>,
}

/// The labels of the innermost `switch`.
struct Cases {
    ty: Ty,
    list: Vec<(u64, LabelId)>,
    seen: FxHashSet<u64>,
    default: Option<LabelId>,
}

impl Default for Context {
    fn default() -> Self {
        Self::new(k::NOTHING, Ty::VOID, false)
    }
}

impl Context {
    pub fn new(name: Symbol, result: Ty, is_kernel: bool) -> Self {
        Self {
            name,
            result,
            infers_result: false,
            is_kernel,
            returns: false,
            label_count: 0,
            labels: FxHashMap::default(),
            gotos: Vec::new(),
            enclosures: Vec::new(),
            break_to: None,
            continue_to: None,
            cases: None,
        }
    }

    pub fn of_block(name: Symbol, result: Option<Ty>) -> Self {
        Self {
            infers_result: result.is_none(),
            ..Self::new(name, result.unwrap_or(Ty::VOID), false)
        }
    }

    fn new_label(&mut self) -> LabelId {
        self.label_count += 1;
        LabelId(self.label_count)
    }

    fn named_label(&mut self, name: Symbol) -> &mut (LabelId, Option<usize>) {
        let fresh = self.new_label();
        self.labels.entry(name).or_insert((fresh, None))
    }
}

impl Parser<'_> {
    /// Checks what could not be checked before the end of the body.
    pub(super) fn finish_function(&mut self, end: Pos) {
        let context = std::mem::take(&mut self.context);
        for (name, from) in context.gotos {
            let enters =
                |to| context.enclosures.iter().any(|e| e.contains(&to) && !e.contains(&from));
            match context.labels[&name.symbol].1 {
                None => self
                    .report(name.pos, format!("no label '{}' is defined", self.text(name.symbol))),
                Some(to) if enters(to) => self.report(name.pos, "this jumps into an expression"),
                Some(_) => continue,
            };
        }
        if !context.returns && !context.result.is_void() && !self.diagnostics.failed() {
            self.warning(end, format!("'{}' does not return a value", self.text(context.name)));
        }
    }

    /// `{ (declaration | statement)* }`, in the scope that is open. Gives where it ends too.
    pub(super) fn block_items(&mut self) -> Result<(Vec<Stmt>, Pos)> {
        let (contract, mut statements) = (self.contract, Vec::new());
        self.expect(k::LBRACE)?;
        while !self.is(k::RBRACE) {
            if self.token.kind == Kind::End {
                return self.expected("'}'").map_err(|_| self.diagnostics.halt());
            }
            self.recovering(|this| this.block_item(&mut statements))?;
        }
        self.contract = contract;
        Ok((statements, self.advance().pos))
    }

    fn block_item(&mut self, out: &mut Vec<Stmt>) -> Result<()> {
        while self.eat(k::EXTENSION) {}
        while let Some(label) = self.label()? {
            out.push(Stmt::Label(label));
            if self.is(k::RBRACE) {
                return Ok(());
            }
        }
        if self.starts_declaration() {
            return self.declaration(out);
        }
        out.push(self.unlabeled()?);
        Ok(())
    }

    /// Attributes may start a statement too, so this looks past them.
    fn starts_declaration(&mut self) -> bool {
        let mut ahead = 0;
        while self.peek(ahead).symbol == k::ATTRIBUTE {
            ahead = self
                .closing(self.at + ahead + 1)
                .map_or(1, |close| close + 1 - self.at)
                .max(ahead + 1);
        }
        self.starts_type(ahead) || self.is(k::STATIC_ASSERT) || self.at_unknown_type()
    }

    /// The index of the parenthesis that closes the one at `open`, within its statement.
    fn closing(&self, open: usize) -> Option<usize> {
        let (mut depth, mut braces) = (0, 0);
        for (index, token) in self.source.tokens.iter().enumerate().skip(open) {
            depth += i32::from(token.is(k::LPAREN)) - i32::from(token.is(k::RPAREN));
            braces += i32::from(token.is(k::LBRACE)) - i32::from(token.is(k::RBRACE));
            if depth <= 0 || braces < 0 || (braces == 0 && token.is(k::SEMICOLON)) {
                return token.is(k::RPAREN).then_some(index);
            }
        }
        None
    }

    /// The body of an `if`, a loop or a `switch`.
    fn statement(&mut self) -> Result<Stmt> {
        let statement = self.recovering(|this| {
            let mut labels = Vec::new();
            while let Some(label) = this.label()? {
                labels.push(Stmt::Label(label));
            }
            let statement = this.unlabeled()?;
            if labels.is_empty() {
                return Ok(statement);
            }
            labels.push(statement);
            Ok(Stmt::Block(labels))
        });
        Ok(statement?.unwrap_or(Stmt::EMPTY))
    }

    /// `name :`, `case constant :`, `case constant ... constant :` or `default :`
    fn label(&mut self) -> Result<Option<LabelId>> {
        if self.at_name() && self.peek(1).symbol == k::COLON {
            let (index, name, _) = (self.at, self.advance(), self.advance());
            let (label, defined) = self.context.named_label(name.symbol);
            let label = *label;
            if defined.replace(index).is_some() {
                self.report(
                    name.pos,
                    format!("redefinition of label '{}'", self.text(name.symbol)),
                );
            }
            return Ok(Some(label));
        }
        if !self.is(k::CASE) && !self.is(k::DEFAULT) {
            return Ok(None);
        }
        let (keyword, label) = (self.advance(), self.context.new_label());
        let mut values = None;
        if keyword.symbol == k::CASE {
            let low = self.integer_constant()?;
            values =
                Some((low, if self.eat(k::ELLIPSIS) { self.integer_constant()? } else { low }));
        }
        self.expect(k::COLON)?;
        if let Some((low, high)) = values.filter(|(low, high)| low < high) {
            self.ranged_cases += high - low + 1;
        }
        let fault = match (&mut self.context.cases, values) {
            (None, _) => Some(format!("'{}' is not within a 'switch'", self.text(keyword.symbol))),
            (Some(cases), None) => {
                cases.default.replace(label).map(|_| "this 'switch' has a 'default' already".into())
            }
            (_, Some((low, high)))
                if low < high && self.ranged_cases > limits::CASE_RANGE.into() =>
            {
                Some(format!("case ranges may cover at most {} values", limits::CASE_RANGE))
            }
            (Some(cases), Some((low, high))) => {
                let mask = cases.ty.as_scalar().map_or(u64::MAX, |scalar| scalar.ir().mask());
                cases.list.extend((low..=high).map(|value| (value as u64 & mask, label)));
                let repeated = (low..=high).find(|&value| !cases.seen.insert(value as u64 & mask));
                repeated.map(|value| format!("this 'switch' has a case {value} already"))
            }
        };
        fault.map(|fault| self.report(keyword.pos, fault));
        Ok(Some(label))
    }

    fn unlabeled(&mut self) -> Result<Stmt> {
        let mut unroll = self.unroll.filter(|hint| hint.0 == self.at).map(|hint| hint.1);
        if self.is(k::ATTRIBUTE) {
            let mut attributes = Attributes::default();
            self.attributes(&mut attributes)?;
            unroll = attributes.unroll.or(unroll);
        }
        self.nested(|this| match this.token.symbol {
            k::LBRACE => Ok(Stmt::Block(this.scoped(Self::block_items)?.0)),
            k::IF => this.if_statement(),
            k::FOR | k::WHILE | k::DO => this.scoped(|this| this.loop_statement(unroll)),
            k::SWITCH => this.switch_statement(),
            k::GOTO | k::BREAK | k::CONTINUE => this.jump_statement(),
            k::RETURN => this.return_statement(),
            k::ASM => this.error(this.token.pos, "OpenCL C has no inline assembly"),
            k::SEMICOLON => this.semicolon().map(|()| Stmt::EMPTY),
            _ => {
                let expr = this.expression()?;
                this.semicolon().map(|()| Stmt::Expr(expr))
            }
        })
    }

    /// `( expression )`. After an error it is zero, so that the body is still checked.
    fn head(&mut self, check: fn(&mut Self, ExprId) -> Result<ExprId>) -> Result<ExprId> {
        let (open, pos) = (self.at, self.expect(k::LPAREN)?.pos);
        let value = self.expression().and_then(|value| check(self, value));
        let value = value.and_then(|value| self.expect(k::RPAREN).map(|_| value));
        value.or_else(|reported| {
            let close =
                self.closing(open).filter(|_| !self.diagnostics.halted()).ok_or(reported)?;
            self.move_to(self.at.max(close + 1));
            Ok(self.constant(0, Ty::INT, pos))
        })
    }

    /// `if ( expression ) statement (else statement)?`
    fn if_statement(&mut self) -> Result<Stmt> {
        self.advance();
        let (condition, then) = (self.head(Self::condition)?, Box::new(self.statement()?));
        let other = if self.eat(k::ELSE) { Some(Box::new(self.statement()?)) } else { None };
        Ok(Stmt::If(condition, then, other))
    }

    /// `for ( start expression? ; expression? ) statement`, `while ( expression ) statement` or
    /// `do statement while ( expression ) ;`
    fn loop_statement(&mut self, unroll: Option<u32>) -> Result<Stmt> {
        let Token { symbol: keyword, pos, .. } = self.advance();
        let (mut statements, mut condition, mut step) = (Vec::new(), None, None);
        if keyword == k::FOR {
            self.expect(k::LPAREN)?;
            if self.starts_declaration() {
                self.declaration(&mut statements)?;
            } else {
                statements.extend(self.expression_before(k::SEMICOLON)?.map(Stmt::Expr));
            }
            condition = self.expression_before(k::SEMICOLON)?;
            condition = condition.map(|value| self.condition(value)).transpose()?;
            step = self.expression_before(k::RPAREN)?;
        } else if keyword == k::WHILE {
            condition = Some(self.head(Self::condition)?);
        }

        let (next, exit) = (self.context.new_label(), self.context.new_label());
        let outer = (self.context.continue_to.replace(next), self.context.break_to.replace(exit));
        let body = self.statement();
        (self.context.continue_to, self.context.break_to) = outer;
        let (body, tests_first) = (body?, keyword != k::DO);
        if !tests_first {
            self.expect(k::WHILE)?;
            condition = Some(self.head(Self::condition)?);
            self.semicolon()?;
        }
        let data = Loop { condition, step, body, tests_first, unroll, next, exit, pos };
        statements.push(Stmt::Loop(Box::new(data)));
        Ok(Stmt::Block(statements))
    }

    /// `expression? end`
    fn expression_before(&mut self, end: Symbol) -> Result<Option<ExprId>> {
        let value = if self.is(end) { None } else { Some(self.expression()?) };
        self.expect(end).map(|_| value)
    }

    /// `switch ( expression ) statement`
    fn switch_statement(&mut self) -> Result<Stmt> {
        self.advance();
        let value = self.head(|this, value| match this.ty(value) {
            ty if ty.is_integer() => this.promote(value),
            ty => this.error(this.pos(value), format!("cannot switch on {}", this.show(ty))),
        })?;
        let (ty, exit) = (self.ty(value), self.context.new_label());
        let cases = Cases { ty, list: Vec::new(), seen: FxHashSet::default(), default: None };
        let outer = (self.context.cases.replace(cases), self.context.break_to.replace(exit));
        let body = self.statement();
        let cases = self.context.cases.take();
        (self.context.cases, self.context.break_to) = outer;
        let (cases, default) = cases.map(|cases| (cases.list, cases.default)).unwrap_or_default();
        let switch = Switch { value, cases, default: default.unwrap_or(exit), body: body?, exit };
        Ok(Stmt::Switch(Box::new(switch)))
    }

    /// `goto name ;`, `break ;` or `continue ;`
    fn jump_statement(&mut self) -> Result<Stmt> {
        let Token { symbol: keyword, pos, .. } = self.advance();
        let label = match keyword {
            k::BREAK => self.context.break_to.ok_or("'break' is not within a loop or a 'switch'"),
            k::CONTINUE => self.context.continue_to.ok_or("'continue' is not within a loop"),
            _ => {
                let name = self.name()?;
                self.context.gotos.push((name, self.at));
                Ok(self.context.named_label(name.symbol).0)
            }
        };
        let label = label.or_else(|fault| self.error(pos, fault))?;
        self.semicolon().map(|()| Stmt::Goto(label, pos))
    }

    /// `return expression? ;`
    fn return_statement(&mut self) -> Result<Stmt> {
        let pos = self.advance().pos;
        self.context.returns = true;
        let value = if self.is(k::SEMICOLON) { None } else { Some(self.expression()?) };
        if let (true, Some(value)) = (std::mem::take(&mut self.context.infers_result), value) {
            self.context.result = self.value(value).map(|value| self.ty(value).unqualified())?;
        }
        let result = self.context.result;
        let value = match value {
            None if result.is_void() => None,
            None => {
                return self.error(pos, format!("this function must return {}", self.show(result)));
            }
            Some(value) if !result.is_void() => Some(self.implicit(value, result, Use::Result)?),
            Some(value) if self.ty(value).is_void() => Some(value),
            Some(_) => return self.error(pos, "a 'void' function cannot return a value"),
        };
        self.semicolon().map(|()| Stmt::Return(value, pos))
    }

    /// `{ ... }` within parentheses. Its value is that of its last statement.
    pub(super) fn statement_expression(&mut self) -> Result<ExprId> {
        let (start, pos) = (self.at, self.token.pos);
        if self.context.name == k::NOTHING {
            return self.error(pos, "a statement expression must be within a function");
        }
        let cases = self.context.cases.take();
        let items = self.measured(|this| this.scoped(Self::block_items));
        self.context.cases = cases;
        self.context.enclosures.push(start..self.at);
        let ((mut statements, _), height) = items?;
        let value = match statements.pop_if(|last| matches!(last, Stmt::Expr(_))) {
            Some(Stmt::Expr(last)) => Some(self.value(last)?),
            _ => None,
        };
        let ty = value.map_or(Ty::VOID, |value| self.ty(value).unqualified());
        self.node_above(height, ExprKind::Block(statements, value), ty, pos)
    }
}
