//! Writes a case as OpenCL C, with its launches in comments.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};

use crate::ast::{
    Arg, AtomicOp, Block, Case, Expr, Function, Joint, Kind, Op, Program, Query, Stmt, Variable,
};
use crate::eval::TICKET_FACTOR;
use crate::types::{Scalar, Space, Ty};

impl Display for Case {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "// seed {}", self.seed)?;
        let params = &self.program.kernel().variables;
        for (index, launch) in self.launches.iter().enumerate() {
            let used = ..launch.dimensions;
            let (global, local) = (&launch.global()[used], &launch.local[used]);
            let offset = &launch.offset[used];
            write!(f, "// launch {index}: global={global:?} local={local:?} offset={offset:?}")?;
            if launch.idle_groups > 0 {
                write!(f, " (only groups below {:?} run)", &launch.groups[used])?;
            }
            for (index, (param, arg)) in params.iter().zip(&launch.args).enumerate() {
                match arg {
                    Arg::Value(bits) => {
                        let leaves = param.ty.leaves().into_iter().zip(bits);
                        let parts = leaves.map(|((_, scalar), &bits)| constant(scalar, bits));
                        write!(f, " {}={}", param.name, join(parts, ","))?;
                    }
                    Arg::Buffer { memory, offset } if *memory != index => {
                        write!(f, " {}=({}+{offset} bytes)", param.name, params[*memory].name)?;
                    }
                    Arg::Buffer { .. } => {}
                    Arg::Local(size) => write!(f, " {}=({size} bytes)", param.name)?,
                }
            }
            writeln!(f)?;
        }
        writeln!(f, "// options: {}", self.program.build_options())?;
        self.program.fmt(f)
    }
}

impl Display for Program {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        // Working back from the kernel leaves out whatever it does not use.
        let mut printer = Printer { program: self, text: String::new(), names: BTreeSet::new() };
        let mut parts = Vec::new();
        for (index, function) in self.functions.iter().enumerate().rev() {
            if index + 1 == self.functions.len() || printer.names.contains(&format!("f{index}")) {
                parts.push(printer.function(index, function));
            }
        }
        for table in &self.tables {
            if printer.names.contains(&table.name) {
                parts.push(printer.variable(self.kernel(), table) + ";\n");
            }
        }
        for record in self.records.iter().rev() {
            if parts.iter().any(|part| part.contains(&record.name)) {
                let fields = record.fields.iter().enumerate();
                let fields = fields.map(|(index, ty)| declare(ty, &format!("m{index}")) + ";");
                let keyword = if record.is_union { "union" } else { "struct" };
                let (fields, name) = (join(fields, " "), &record.name);
                parts.push(format!("typedef {keyword} {{ {fields} }} {name};\n"));
            }
        }
        writeln!(f, "#pragma OPENCL FP_CONTRACT OFF")?;
        if parts.iter().any(|part| part.contains("atom_")) {
            for part in ["base", "extended"] {
                writeln!(f, "#pragma OPENCL EXTENSION cl_khr_int64_{part}_atomics : enable")?;
            }
        }
        if let Some(width) = self.sub_group_width {
            parts[0]
                .insert_str(0, &format!("__attribute__((intel_reqd_sub_group_size({width}))) "));
        }
        parts.iter().rev().try_for_each(|part| f.write_str(part))
    }
}

fn join(parts: impl IntoIterator<Item = String>, separator: &str) -> String {
    Vec::from_iter(parts).join(separator)
}

fn qualifier(space: Space) -> &'static str {
    match space {
        Space::Private => "",
        Space::Local => "local ",
        Space::Global => "global ",
        Space::Constant => "constant ",
    }
}

fn declare(ty: &Ty, name: &str) -> String {
    let base = match ty {
        Ty::Number(scalar, 1) => scalar.name(),
        Ty::Number(scalar, lanes) => format!("{}{lanes}", scalar.name()),
        Ty::Record(record) => record.name.clone(),
        Ty::Array(element, length) => return declare(element, &format!("{name}[{length}]")),
        Ty::Pointer(space, to) => {
            return qualifier(*space).to_owned() + &declare(to, &format!("*{name}"));
        }
    };
    format!("{base} {name}").trim_end().to_owned()
}

fn constant(scalar: Scalar, bits: u64) -> String {
    let value = scalar.integer(bits);
    match scalar {
        Scalar::Float => format!("{:?}f", scalar.real(bits) as f32),
        Scalar::Double => format!("{:?}", scalar.real(bits)),
        Scalar::Int if value == scalar.limits().0 => "INT_MIN".into(),
        Scalar::Long if value == scalar.limits().0 => "LONG_MIN".into(),
        Scalar::Int => value.to_string(),
        Scalar::Uint => format!("{value}u"),
        Scalar::Long => format!("{value}l"),
        Scalar::Ulong => format!("{value}ul"),
        _ => format!("({}){value}", scalar.name()),
    }
}

struct Printer<'a> {
    program: &'a Program,
    text: String,
    /// The variables, tables and functions that have been mentioned.
    names: BTreeSet<String>,
}

impl Printer<'_> {
    fn function(&mut self, index: usize, function: &Function) -> String {
        self.block(function, &function.body, 1);
        let body = std::mem::take(&mut self.text);
        let (params, locals) = function.variables.split_at(function.params);
        let params = join(params.iter().map(|param| self.variable(function, param)), ", ");
        let mut text = if index + 1 == self.program.functions.len() {
            format!("kernel void {}({params}) {{\n", Program::KERNEL_NAME)
        } else {
            let result = function.result.as_ref().map_or("void".into(), |ty| declare(ty, ""));
            let attribute = if function.noinline { "__attribute__((noinline)) " } else { "" };
            format!("{attribute}{result} f{index}({params}) {{\n")
        };
        for local in locals {
            if self.names.contains(&local.name) {
                text += &format!("    {};\n", self.variable(function, local));
            }
        }
        text += &body;
        if self.program.is_modern && !text.starts_with("kernel") {
            text = text.replace(qualifier(Space::Global), "").replace(qualifier(Space::Local), "");
        }
        text + "}\n"
    }

    fn variable(&mut self, function: &Function, variable: &Variable) -> String {
        let restrict = if variable.is_restrict { "restrict " } else { "" };
        let declaration = declare(&variable.ty, &format!("{restrict}{}", variable.name));
        let prefix = if variable.is_const { "const " } else { qualifier(variable.space) };
        let init = variable.init.iter().map(|init| format!(" = {}", self.expr(function, init)));
        let volatile = if variable.is_volatile { "volatile " } else { "" };
        format!("{volatile}{prefix}{declaration}{}", join(init, ""))
    }

    fn line(&mut self, depth: usize, line: &str) {
        self.text += &format!("{}{line}\n", "    ".repeat(depth));
    }

    fn block(&mut self, function: &Function, block: &Block, depth: usize) {
        for stmt in block {
            let last_line = self.stmt(function, stmt, depth);
            self.line(depth, &last_line);
        }
    }

    /// Writes all lines but the last, which it returns.
    fn stmt(&mut self, function: &Function, stmt: &Stmt, depth: usize) -> String {
        match stmt {
            Stmt::If(test, yes, no) => {
                let head = format!("if ({}) {{", self.expr(function, test));
                self.line(depth, &head);
                self.block(function, yes, depth + 1);
                if !no.is_empty() {
                    self.line(depth, "} else {");
                    self.block(function, no, depth + 1);
                }
                "}".into()
            }
            Stmt::Loop { test_first, unroll, test, step, body } => {
                unroll
                    .iter()
                    .for_each(|count| self.line(depth, &format!("#pragma unroll {count}")));
                let test = self.expr(function, test);
                let steps = Vec::from_iter(step.iter().map(|step| self.simple(function, step)));
                let (head, tail) = match (test_first, steps.is_empty()) {
                    (true, true) => (format!("while ({test}) {{"), "}".into()),
                    (true, false) => {
                        (format!("for (; {test}; {}) {{", steps.join(", ")), "}".into())
                    }
                    (false, _) => {
                        let test = join(steps.into_iter().chain([test]), ", ");
                        ("do {".into(), format!("}} while ({test});"))
                    }
                };
                self.line(depth, &head);
                self.block(function, body, depth + 1);
                tail
            }
            Stmt::Switch(selector, cases) => {
                let head = format!("switch ({}) {{", self.expr(function, selector));
                self.line(depth, &head);
                for (value, body) in cases {
                    self.line(depth, &value.map_or("default:;".into(), |v| format!("case {v}:;")));
                    self.block(function, body, depth + 1);
                }
                "}".into()
            }
            _ => self.simple(function, stmt) + ";",
        }
    }

    /// A statement that holds no other, without its semicolon.
    fn simple(&mut self, function: &Function, stmt: &Stmt) -> String {
        if let Stmt::Call { function: callee, .. } = stmt {
            self.names.insert(format!("f{callee}"));
        }
        let mut expr = |expr: &Expr| self.expr(function, expr);
        let (result, call) = match stmt {
            Stmt::Assign(place, value) if place.kind == Kind::Packed => {
                let [pointer, index] = [0, 1].map(|arg| expr(&place.args[arg]));
                return format!("vstore{}({}, {index}, {pointer})", place.ty.lanes(), expr(value));
            }
            Stmt::Assign(place, Expr { kind: Kind::Op(op), args, .. })
                if is_infix(*op, args) && !op.compares() && args[0] == *place =>
            {
                return format!("{} {}= {}", expr(place), op.spelling(), expr(&args[1]));
            }
            Stmt::Assign(place, value) => (Some(place), expr(value)),
            Stmt::Atomic { op, pointer, value, result } => {
                let family = if value.ty.size() == 8 { "atom" } else { "atomic" };
                let (ty, unsigned) =
                    (value.ty.scalar().name(), value.ty.scalar().unsigned().name());
                let (name, pointer, value) =
                    (format!("{family}_{}", op.spelling()), expr(pointer), expr(value));
                let sum = format!("({ty})(({unsigned})seen + ({value}))");
                // The lock is the location itself, which holds an unlikely number meanwhile.
                let held = format!("({ty})0x5a17c0de");
                let text = match op {
                    AtomicOp::Retry => format!(
                        "for ({ty} seen = 0, was; (was = {name}({pointer}, seen, {sum})) != seen;) seen = was"
                    ),
                    AtomicOp::Lock => format!(
                        "{{ {ty} seen; while ((seen = {name}({pointer}, {held})) == {held}); {name}({pointer}, {sum}); }}"
                    ),
                    _ => format!("{name}({pointer}, {value})"),
                };
                (result.as_ref(), text)
            }
            Stmt::Collective { op, reach, value, result } => {
                let (reach, op) = (reach.spelling(), op.spelling());
                (Some(result), format!("work_group_{reach}_{op}({})", expr(value)))
            }
            Stmt::SubGroup { joint, is_uniform, args, result } => {
                let args = join(args.iter().map(&mut expr), ", ");
                (result.as_ref(), sub_group_call(*joint, *is_uniform, &args))
            }
            Stmt::Ticket { op, pointer, value } => {
                let (name, pointer, value) = (op.spelling(), expr(pointer), expr(value));
                let now = match op {
                    AtomicOp::Sub => "was - by",
                    AtomicOp::And => "was & by",
                    AtomicOp::Or => "was | by",
                    AtomicOp::Xor => "was ^ by",
                    AtomicOp::Min => "min(was, by)",
                    AtomicOp::Max => "max(was, by)",
                    _ => "was + by",
                };
                let [new, old] =
                    [now, "was"].map(|x| format!("rotate(({x}) * {TICKET_FACTOR}u, 13u)"));
                let draw = format!("uint by = {value}, was = atomic_{name}({pointer}, by)");
                (None, format!("{{ {draw}; atomic_add({pointer} + 1, {new} - {old}); }}"))
            }
            Stmt::Call { function, args, result } => (
                result.as_ref(),
                format!("f{function}({})", join(args.iter().map(&mut expr), ", ")),
            ),
            Stmt::Break => (None, "break".into()),
            Stmt::Continue => (None, "continue".into()),
            Stmt::Goto(label) => (None, format!("goto L{label}")),
            Stmt::Label(label) => (None, format!("L{label}:")),
            Stmt::Return(None) => (None, "return".into()),
            Stmt::Return(Some(value)) => (None, format!("return {}", expr(value))),
            Stmt::Barrier => (None, "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)".into()),
            Stmt::If(..) | Stmt::Loop { .. } | Stmt::Switch(..) => unreachable!("not simple"),
        };
        result.map_or(String::new(), |place| expr(place) + " = ") + &call
    }

    /// An expression that an operator may be applied to.
    fn operand(&mut self, function: &Function, expr: &Expr, postfix: bool) -> String {
        let text = self.expr(function, expr);
        let loose = match expr.kind {
            Kind::Op(op) => is_infix(op, &expr.args),
            Kind::Both(_) | Kind::Choose => true,
            _ => false,
        };
        let prefixed = text.starts_with('-') || postfix && !text.starts_with(char::is_alphabetic);
        if loose || prefixed { format!("({text})") } else { text }
    }

    fn expr(&mut self, function: &Function, expr: &Expr) -> String {
        let ty = declare(&expr.ty, "");
        let args = &expr.args;
        let mut operand = |index: usize, postfix| self.operand(function, &args[index], postfix);
        let (open, close) = match &expr.kind {
            Kind::Constant(bits) => return constant(expr.ty.scalar(), *bits),
            Kind::Variable(index) => return self.mention(&function.variables[*index]),
            Kind::Table(index) => return self.mention(&self.program.tables[*index]),
            Kind::Index => {
                return format!("{}[{}]", operand(0, true), self.expr(function, &args[1]));
            }
            Kind::Field(field) => return format!("{}.m{field}", operand(0, true)),
            Kind::Swizzle(lanes) => {
                return format!(
                    "{}.s{}",
                    operand(0, true),
                    join(lanes.iter().map(u64::to_string), "")
                );
            }
            Kind::Packed => {
                return format!(
                    "vload{}({}, {})",
                    expr.ty.lanes(),
                    operand(1, false),
                    operand(0, false)
                );
            }
            Kind::AddressOf => return format!("&{}", operand(0, false)),
            Kind::Query(
                query @ (Query::SubGroupLocalId | Query::SubGroupId | Query::SubGroupSize),
                _,
            ) => {
                return format!("(ulong){}()", query.spelling());
            }
            Kind::Query(query, dimension) => return format!("{}({dimension})", query.spelling()),
            Kind::Op(op) if is_infix(*op, args) => {
                return format!("{} {} {}", operand(0, false), op.spelling(), operand(1, false));
            }
            Kind::Op(op @ (Op::Neg | Op::Complement | Op::Not)) => {
                return format!("{}{}", op.spelling(), operand(0, false));
            }
            Kind::Both(both) => {
                let operator = if *both { "&&" } else { "||" };
                return format!("{} {operator} {}", operand(0, false), operand(1, false));
            }
            Kind::Choose => {
                let [test, yes, no] = [0, 1, 2].map(|index| operand(index, false));
                // C promotes narrow operands, which would change the choice among overloads.
                let narrow = expr.ty.lanes() == 1 && expr.ty.is_number() && expr.ty.size() < 4;
                let text = format!("{test} ? {yes} : {no}");
                return if narrow { format!("({ty})({text})") } else { text };
            }
            Kind::Convert if expr.ty.lanes() == 1 => return format!("({ty}){}", operand(0, false)),
            Kind::Op(op) => (format!("{}(", op.spelling()), ")"),
            Kind::Select => ("select(".into(), ")"),
            Kind::Convert => (format!("convert_{ty}("), ")"),
            Kind::Saturate => (format!("convert_{ty}_sat("), ")"),
            Kind::Reinterpret => (format!("as_{ty}("), ")"),
            Kind::Compose if expr.ty.is_number() => (format!("({ty})("), ")"),
            Kind::Compose => ("{".into(), "}"),
        };
        open + &join(args.iter().map(|arg| self.expr(function, arg)), ", ") + close
    }

    fn mention(&mut self, variable: &Variable) -> String {
        self.names.insert(variable.name.clone());
        variable.name.clone()
    }
}

fn sub_group_call(joint: Joint, is_uniform: bool, args: &str) -> String {
    let name = |op: Op| format!("{op:?}").to_lowercase().replace("fm", "m");
    let family = if is_uniform { "sub_group" } else { "sub_group_non_uniform" };
    match joint {
        Joint::Barrier => "sub_group_barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)".into(),
        Joint::Ballot => format!("sub_group_ballot({args}).x"),
        Joint::First => format!("sub_group_broadcast_first({args})"),
        Joint::Shuffle => format!("sub_group_shuffle({args})"),
        Joint::Combine(op, reach) => format!("{family}_{}_{}({args})", reach.spelling(), name(op)),
        Joint::Clustered(op, size) => {
            format!("sub_group_clustered_reduce_{}({args}, {size})", name(op))
        }
    }
}

fn is_infix(op: Op, args: &[Expr]) -> bool {
    args.len() == 2 && !op.spelling().starts_with(char::is_alphabetic)
}
