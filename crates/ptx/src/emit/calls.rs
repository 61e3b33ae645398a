//! Calls. Each argument is a parameter of its own, and each result has eight bytes of one array.

use std::fmt::Arguments;

use weftcl_ir::{FuncId, Function, Op, Type, Value};

use super::operand::{Class, Operand, width};
use super::{Writer, put};
use crate::Error;

/// What starts both the declaration and the definition of a function.
pub fn head(id: FuncId, func: &Function) -> String {
    let declare = |(index, &ty)| format!(".param .b{} arg{index}", width(ty));
    let params: Vec<_> = func.params.iter().enumerate().map(declare).collect();
    let results = match func.results.len() {
        0 => String::new(),
        count => format!("(.param .align 8 .b8 results[{}]) ", 8 * count),
    };
    format!(".func {results}weft_{id}({})", params.join(", "))
}

impl Writer<'_> {
    /// `rest` are the instructions after the call, of which the first name its results.
    pub(super) fn call(&mut self, id: FuncId, inst: Value, rest: &[Value]) -> Result<(), Error> {
        let (func, callee) = (self.func, &self.unit.module.functions[id]);
        if !callee.is_defined() {
            return Err(Error::Unsupported("undefined functions"));
        }
        self.text += "\t{\n";
        let names: Vec<_> = (0..callee.params.len()).map(|index| format!("out{index}")).collect();
        for (name, &arg) in names.iter().zip(func.args(inst)) {
            put!(self, ".param .b{} {name}", width(self.ty(arg)));
            self.send(arg, format_args!("{name}"));
        }
        if callee.results.is_empty() {
            put!(self, "call weft_{id}, ({})", names.join(", "));
        } else {
            put!(self, ".param .align 8 .b8 back[{}]", 8 * callee.results.len());
            put!(self, "call (back), weft_{id}, ({})", names.join(", "));
        }
        for &result in rest {
            let Op::Result(index) = func.op(result) else { break };
            self.receive(self.def(result), self.ty(result), format_args!("back+{}", 8 * index));
        }
        self.text += "\t}\n";
        Ok(())
    }

    pub(super) fn give_back(&mut self, values: &[Value]) {
        for (index, &value) in values.iter().enumerate() {
            self.send(value, format_args!("results+{}", 8 * index));
        }
        put!(self, "ret");
    }

    fn send(&mut self, value: Value, place: Arguments) {
        let (ty, mut from) = (self.ty(value), self.register(value));
        if ty == Type::I1 {
            let word = self.scratch(Class::B32);
            put!(self, "selp.b32 {word}, 1, 0, {from}");
            from = word;
        }
        put!(self, "st.param.b{} [{place}], {from}", width(ty));
    }

    pub(super) fn receive(&mut self, to: Operand, ty: Type, place: Arguments) {
        let word = if ty == Type::I1 { self.scratch(Class::B32) } else { to };
        put!(self, "ld.param.b{} {word}, [{place}]", width(ty));
        if ty == Type::I1 {
            put!(self, "setp.ne.u32 {to}, {word}, 0");
        }
    }
}
