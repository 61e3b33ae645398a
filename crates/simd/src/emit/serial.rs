//! What lanes must do one after another: atomics and calls to the host.

use std::mem::offset_of;

use weftcl_abi::Launch;
use weftcl_ir::{Atomic, AtomicOp, BinOp, Cmp, HostCall, Order, Scope, Space, Type, Value};

use super::body::Body;
use super::memory::Place;
use super::text::{Code, Odds, list};
use crate::plan::buffers::Use;

impl Body<'_, '_> {
    pub(super) fn fence(&mut self, order: Order, scope: Scope) {
        // One thread runs a work-group, and the IR's order of accesses is kept by the processor.
        if scope >= Scope::Device {
            let order = if order == Order::Relaxed { Order::AcqRel } else { order };
            self.code.line(format_args!("fence {order}"));
        }
    }

    pub(super) fn atomic(&mut self, inst: Value, atomic: Atomic) {
        let (args, width) = (self.func.args(inst), self.tile.width);
        let ty = args.get(1).map_or(self.func.ty(inst), |&value| self.func.ty(value));
        let address = self.address(inst, atomic.space);
        let is_summed = self.context.sums() == Some(ty) && self.is_deferred(inst, Use::Sums(ty));
        let apply = |code: &mut Code, pointer: &str, operands: &[String]| {
            if !is_summed {
                return code.atomic(atomic, ty, pointer, operands);
            }
            code.add_to_sums(ty, pointer, &operands[0]);
            "0".into()
        };
        for (row, index) in self.vectors(self.unknown) {
            let place = self.place(&address, row, index);
            let operands: Vec<_> =
                args[1..].iter().map(|&arg| self.vector(arg, row, index)).collect();
            let mask = self.mask_for(Some(row), index);
            let (code, mask) = (&mut self.code, mask.as_deref());
            let one = |code: &mut Code, pointer: &str, lane: &str| {
                let operands: Vec<_> =
                    operands.iter().map(|x| code.extract(ty, width, x, lane)).collect();
                apply(code, pointer, &operands)
            };
            let in_line = |code: &mut Code| {
                let (text, pointers) = (code.ty(ty, width), code.pointers(width, &place, None));
                pointers.iter().enumerate().fold("poison".to_owned(), |all, (lane, pointer)| {
                    let found = one(code, pointer, &lane.to_string());
                    code.pure(format!("insertelement {text} {all}, {ty} {found}, i32 {lane}"))
                })
            };
            let in_loop = |code: &mut Code| {
                let addresses = code.addresses(width, &place);
                code.each_lane(ty, width, mask, &mut |code, lane| {
                    let address = code.extract(Type::I64, width, &addresses, lane);
                    let pointer = code.pure(format!("inttoptr i64 {address} to ptr"));
                    one(code, &pointer, lane)
                })
            };
            let result = match &place {
                Place::Strided { first, .. } if width == 1 => one(code, first, "0"),
                Place::Strided { first, stride: 0 }
                    if matches!(atomic.op, AtomicOp::Add | AtomicOp::Sub) =>
                {
                    code.add_together(atomic.op, ty, width, (first, mask), &operands[0], &apply)
                }
                _ if atomic.space == Space::Local && self.context.gathers_in_place => match mask {
                    None => in_line(code),
                    Some(mask) => {
                        let (all, text) = (code.all(width, &[mask.into()]), code.ty(ty, width));
                        let arm = &mut |code: &mut Code, all| {
                            vec![if all { in_line(code) } else { in_loop(code) }]
                        };
                        code.either((&all, Odds::Likely), &|_| text.clone(), arm).remove(0)
                    }
                },
                _ => in_loop(code),
            };
            self.forms[inst].push(result);
        }
    }

    pub(super) fn host_call(&mut self, inst: Value, call: HostCall) {
        let (host, width) = (self.launch_field(offset_of!(Launch, host)), self.tile.width);
        let host = self.code.pure(format!("inttoptr i64 {host} to ptr"));
        for (row, index) in self.vectors(self.unknown) {
            let args: Vec<_> =
                self.func.args(inst).iter().map(|&a| self.vector(a, row, index)).collect();
            let mask = self.mask_for(Some(row), index);
            let result =
                self.code.each_lane(Type::I64, width, mask.as_deref(), &mut |code, lane| {
                    let arg = |i| {
                        args.get(i).map_or("0".into(), |x: &String| {
                            code.extract(Type::I64, width, x, lane)
                        })
                    };
                    let args = list((0..3).map(arg).map(|arg| format!("i64 {arg}")));
                    code.inst(format_args!(
                        "call i64 {host}(ptr %launch, i64 {}, {args})",
                        call as u64
                    ))
                });
            self.forms[inst].push(result);
        }
    }
}

impl Code<'_> {
    /// One atomic operation; gives the value found. Local memory belongs to one thread, and needs
    /// no lock.
    fn atomic(&mut self, atomic: Atomic, ty: Type, pointer: &str, operands: &[String]) -> String {
        let (op, align) = (atomic.op, ty.bytes());
        let operand = operands.first().map_or("0", String::as_str);
        let (name, binary) = match op {
            AtomicOp::Add => ("add", BinOp::Add),
            AtomicOp::Sub => ("sub", BinOp::Sub),
            AtomicOp::And => ("and", BinOp::And),
            AtomicOp::Xor => ("xor", BinOp::Xor),
            AtomicOp::SMin => ("min", BinOp::SMin),
            AtomicOp::SMax => ("max", BinOp::SMax),
            AtomicOp::UMin => ("umin", BinOp::UMin),
            AtomicOp::UMax => ("umax", BinOp::UMax),
            AtomicOp::FAdd => return self.add_float(atomic.space, ty, pointer, operand),
            AtomicOp::Or | AtomicOp::Load => ("or", BinOp::Or),
            AtomicOp::Xchg | AtomicOp::Store | AtomicOp::CmpXchg => ("xchg", BinOp::Or),
        };
        if atomic.space == Space::Local {
            let found = self.inst(format_args!("load {ty}, ptr {pointer}"));
            let new = match op {
                AtomicOp::Load => return found,
                AtomicOp::Xchg | AtomicOp::Store => operand.into(),
                AtomicOp::CmpXchg => {
                    let same = self.compare(Cmp::Eq, ty, 1, &found, operand);
                    self.select(ty, 1, &same, &operands[1], &found)
                }
                _ => self.binary(binary, ty, 1, (&found, operand), None),
            };
            self.line(format_args!("store {ty} {new}, ptr {pointer}"));
            return found;
        }
        match op {
            AtomicOp::Load => {
                self.inst(format_args!("load atomic {ty}, ptr {pointer} seq_cst, align {align}"))
            }
            AtomicOp::Store => {
                let order = if atomic.order == Order::SeqCst { "seq_cst" } else { "release" };
                self.line(format_args!(
                    "store atomic {ty} {operand}, ptr {pointer} {order}, align {align}"
                ));
                "0".into()
            }
            AtomicOp::CmpXchg => {
                let new = &operands[1];
                let pair = self.inst(format_args!(
                    "cmpxchg ptr {pointer}, {ty} {operand}, {ty} {new} seq_cst seq_cst"
                ));
                self.inst(format_args!("extractvalue {{ {ty}, i1 }} {pair}, 0"))
            }
            _ => self.inst(format_args!("atomicrmw {name} ptr {pointer}, {ty} {operand} seq_cst")),
        }
    }

    /// Adds floats given as their bits; gives the bits found.
    fn add_float(&mut self, space: Space, ty: Type, pointer: &str, amount: &str) -> String {
        let float = if ty == Type::I32 { "float" } else { "double" };
        let amount = self.inst(format_args!("bitcast {ty} {amount} to {float}"));
        let found = if space == Space::Local {
            let found = self.inst(format_args!("load {float}, ptr {pointer}"));
            let sum = self.inst(format_args!("fadd {float} {found}, {amount}"));
            self.line(format_args!("store {float} {sum}, ptr {pointer}"));
            found
        } else {
            self.inst(format_args!("atomicrmw fadd ptr {pointer}, {float} {amount} seq_cst"))
        };
        self.inst(format_args!("bitcast {float} {found} to {ty}"))
    }

    /// Lanes that add to one address do it in one step, and each finds the sum of those before it.
    fn add_together(
        &mut self,
        op: AtomicOp,
        ty: Type,
        lanes: u32,
        (pointer, mask): (&str, Option<&str>),
        amounts: &str,
        apply: &dyn Fn(&mut Code, &str, &[String]) -> String,
    ) -> String {
        let (text, zero) = (self.ty(ty, lanes), "zeroinitializer");
        let amounts =
            mask.map_or(amounts.into(), |mask| self.select(ty, lanes, mask, amounts, zero));
        let mut sums = amounts.clone();
        for step in (0..lanes.ilog2()).map(|power| 1 << power) {
            let earlier =
                self.shuffle(&text, zero, &sums, (0..lanes).map(|lane| lanes + lane - step));
            sums = self.plain("add", ty, lanes, &sums, &earlier);
        }
        let total = self.extract(ty, lanes, &sums, lanes - 1);
        let any = mask.map_or("true".into(), |mask| self.any(lanes, &[mask.into()]));
        let arm = &mut |code: &mut Code, any| {
            vec![if any { apply(code, pointer, std::slice::from_ref(&total)) } else { "0".into() }]
        };
        let found = self.either((&any, Odds::Unknown), &|_| ty.to_string(), arm).remove(0);
        let (found, before) =
            (self.splat(ty, lanes, &found), self.plain("sub", ty, lanes, &sums, &amounts));
        self.plain(op.name(), ty, lanes, &found, &before)
    }

    /// A loop over the active lanes, which gathers what `one` gives for each.
    fn each_lane(
        &mut self,
        ty: Type,
        lanes: u32,
        mask: Option<&str>,
        one: &mut dyn FnMut(&mut Self, &str) -> String,
    ) -> String {
        if lanes == 1 {
            return one(self, "0");
        }
        let text = self.ty(ty, lanes);
        let active = mask.map_or((((1u64 << lanes) - 1) as i32).to_string(), |mask| {
            self.packed_word(lanes, mask)
        });
        let [left, results] = ["i32", &text].map(|ty| self.at_entry(format_args!("alloca {ty}")));
        self.line(format_args!("store i32 {active}, ptr {left}"));
        self.line(format_args!("store {text} zeroinitializer, ptr {results}"));
        let [test, body, done] = [(); 3].map(|()| self.new_label());
        self.jump(&test);
        self.start(&test);
        let bits = self.inst(format_args!("load i32, ptr {left}"));
        let more = self.inst(format_args!("icmp ne i32 {bits}, 0"));
        self.branch(&more, &body, &done, Odds::Unknown);

        let mark = self.mark();
        self.start(&body);
        let lowest = self.intrinsic_text("i32", "cttz.i32", &[("i32", &bits), ("i1", "true")]);
        let lane = self.inst(lowest);
        let result = one(self, &lane);
        let all = self.inst(format_args!("load {text}, ptr {results}"));
        let all = self.inst(format_args!("insertelement {text} {all}, {ty} {result}, i32 {lane}"));
        self.line(format_args!("store {text} {all}, ptr {results}"));
        let less = self.inst(format_args!("add i32 {bits}, -1"));
        let rest = self.inst(format_args!("and i32 {bits}, {less}"));
        self.line(format_args!("store i32 {rest}, ptr {left}"));
        self.jump(&test);
        self.forget(mark);
        self.start(&done);
        self.inst(format_args!("load {text}, ptr {results}"))
    }
}
