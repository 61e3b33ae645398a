//! Sums a thread's atomic additions before it makes them.
//!
//! When a kernel only ever adds to a buffer and never looks at it, as with a histogram's bins, no
//! work-item can tell when an addition happens. So additions go to a small direct-mapped table, and
//! reach memory, with their lock and their contention, when an entry is evicted or the span ends.

use weftcl_ir::Type;

use super::text::{Code, Odds};

const ENTRIES: u32 = 1024;
/// An address, which is zero in a free entry, and a sum.
const ENTRY_BYTES: u32 = 16;

impl Code<'_> {
    /// Makes the table, `%sums`.
    pub fn open_sums(&mut self) {
        let bytes = ENTRIES * ENTRY_BYTES;
        self.line(format_args!("%sums = alloca [{bytes} x i8], align 64"));
        let args = [("ptr", "%sums"), ("i8", "0"), ("i64", &bytes.to_string()), ("i1", "false")];
        let clear = self.intrinsic_text("void", "memset.p0.i64", &args);
        self.line(clear);
    }

    pub fn add_to_sums(&mut self, ty: Type, pointer: &str, amount: &str) {
        let address = self.pure(format!("ptrtoint ptr {pointer} to i64"));
        let index = self.plain_imm("lshr", Type::I64, 1, &address, ty.bytes().ilog2().into());
        let index = self.plain_imm("and", Type::I64, 1, &index, (ENTRIES - 1).into());
        let (entry, held) = self.entry(&index);
        let (sum, is_same) =
            (self.moved(&entry, 8), self.inst(format_args!("icmp eq i64 {held}, {address}")));
        self.either((&is_same, Odds::Likely), &|_| String::new(), &mut |code, is_same| {
            if !is_same {
                code.evict(ty, &entry, &held);
                code.line(format_args!("store i64 {address}, ptr {entry}"));
                code.line(format_args!("store {ty} 0, ptr {sum}"));
            }
            Vec::new()
        });
        let earlier = self.inst(format_args!("load {ty}, ptr {sum}"));
        let total = self.inst(format_args!("add {ty} {earlier}, {amount}"));
        self.line(format_args!("store {ty} {total}, ptr {sum}"));
    }

    /// Makes the additions that are left in the table.
    pub fn close_sums(&mut self, ty: Type) {
        let (index, [turn, done]) =
            (self.at_entry("alloca i64"), [(); 2].map(|()| self.new_label()));
        self.line(format_args!("store i64 0, ptr {index}"));
        self.jump(&turn);
        self.start(&turn);
        let current = self.inst(format_args!("load i64, ptr {index}"));
        let (entry, held) = self.entry(&current);
        self.evict(ty, &entry, &held);
        let next = self.inst(format_args!("add i64 {current}, 1"));
        self.line(format_args!("store i64 {next}, ptr {index}"));
        let more = self.inst(format_args!("icmp ult i64 {next}, {ENTRIES}"));
        self.branch(&more, &turn, &done, Odds::Likely);
        self.start(&done);
    }

    /// An entry, and the address in it.
    fn entry(&mut self, index: &str) -> (String, String) {
        let entry =
            self.inst(format_args!("getelementptr [{ENTRY_BYTES} x i8], ptr %sums, i64 {index}"));
        let held = self.inst(format_args!("load i64, ptr {entry}"));
        (entry, held)
    }

    fn evict(&mut self, ty: Type, entry: &str, held: &str) {
        let is_taken = self.inst(format_args!("icmp ne i64 {held}, 0"));
        self.either((&is_taken, Odds::Unknown), &|_| String::new(), &mut |code, is_taken| {
            if is_taken {
                let (pointer, sum) =
                    (code.inst(format_args!("inttoptr i64 {held} to ptr")), code.moved(entry, 8));
                let sum = code.inst(format_args!("load {ty}, ptr {sum}"));
                code.inst(format_args!("atomicrmw add ptr {pointer}, {ty} {sum} monotonic"));
            }
            Vec::new()
        });
    }
}
