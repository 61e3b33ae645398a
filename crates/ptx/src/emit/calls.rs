//! Calls. Each argument is a parameter of its own, and each result has eight bytes of one array.

use std::fmt::{Arguments, Write};

use weftcl_ir::{FuncId, Function, Op, Type, Value};

use super::operand::{Class, Operand};
use super::{Writer, put};
use crate::Error;

fn width(ty: Type) -> u32 {
    ty.bits().max(32)
}

/// The declarations of a signature's results, with a space if there are any, and of its parameters.
fn signature(
    params: impl Iterator<Item = Type>,
    results: usize,
    name: impl Fn(String) -> String,
) -> (String, String) {
    let declare = |(index, ty)| format!(".param .b{} {}", width(ty), name(format!("arg{index}")));
    let params: Vec<_> = params.enumerate().map(declare).collect();
    let array = format!("(.param .align 8 .b8 {}[{}]) ", name("results".into()), 8 * results);
    (if results == 0 { String::new() } else { array }, params.join(", "))
}

/// What starts both the declaration and the definition of a function.
pub fn head(id: FuncId, func: &Function) -> String {
    let (results, params) = signature(func.params.iter().copied(), func.results.len(), |name| name);
    format!(".func {results}weft_{id}({params})")
}

impl Writer<'_> {
    pub(super) fn callee(&self, id: FuncId) -> Result<String, Error> {
        let defined = self.unit.module.functions[id].is_defined();
        defined.then(|| format!("weft_{id}")).ok_or(Error::Unsupported("undefined functions"))
    }

    /// `rest` are the instructions after the call, of which the first name its results.
    pub(super) fn call(&mut self, inst: Value, rest: &[Value]) -> Result<(), Error> {
        let func = self.func;
        let named = rest.iter().map_while(|&value| match func.op(value) {
            Op::Result(index) => Some((index as usize, value)),
            _ => None,
        });
        let (callee, args, results) = match (func.op(inst), func.args(inst)) {
            (Op::Call(id), args) => {
                (self.callee(id)?, args, self.unit.module.functions[id].results.len())
            }
            (_, args) => {
                let count = named.clone().map(|(index, _)| index + 1).max().unwrap_or(0);
                (self.register(args[0]).to_string(), &args[1..], count)
            }
        };
        self.text += "\t{\n";
        for (index, &arg) in args.iter().enumerate() {
            put!(self, ".param .b{} out{index}", width(self.ty(arg)));
            self.send(arg, format_args!("out{index}"));
        }
        let mut ends = (String::new(), String::new());
        if results > 0 {
            put!(self, ".param .align 8 .b8 back[{}]", 8 * results);
            ends.0 = "(back), ".into();
        }
        if func.op(inst) == Op::CallIndirect {
            let types = args.iter().map(|&arg| func.ty(arg));
            let (results, params) = signature(types, results, |_| "_".into());
            let _ = writeln!(self.text, "\tshape_{inst}: .callprototype {results}_ ({params});");
            ends.1 = format!(", shape_{inst}");
        }
        let names: Vec<_> = (0..args.len()).map(|index| format!("out{index}")).collect();
        put!(self, "call {}{callee}, ({}){}", ends.0, names.join(", "), ends.1);
        for (index, result) in named {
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
