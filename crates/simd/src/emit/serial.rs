//! What lanes must do one after another, such as calls to the host.

use std::mem::offset_of;

use weftcl_abi::Launch;
use weftcl_ir::{HostCall, Type, Value};

use super::body::Body;
use super::text::{Code, Odds, list};

impl Body<'_, '_> {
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
    /// A loop over the active lanes, which gathers what `one` gives for each.
    pub(super) fn each_lane(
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
