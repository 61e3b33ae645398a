//! Makes a kernel fit to run on the host: each access first has its address translated.
//!
//! Every access is a [`Site`] that remembers the run of memory that it used last. Generated code
//! tests that, and asks the host only when the address is outside it or misaligned.

use std::mem::offset_of;
use std::sync::atomic::AtomicU64;

use weftcl_ir::{
    Access, ArgKind, AtomicOp, BinOp, Builder, Cast, Cmp, FuncId, Function, HostCall, Linkage, Op,
    Space, Type, Value,
};
use weftcl_ptx_reader::{TEXTURE, TRAP};

use super::{Entry, FIRST_SHARED, Module};
use crate::status::Result;
use crate::texture::Fetch;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Read,
    Write,
    Atomic,
    Trap,
    Fetch(Fetch),
}

pub struct Site {
    /// The addresses that are known to be good, and what to add to them.
    pub start: AtomicU64,
    pub count: AtomicU64,
    pub shift: AtomicU64,
    pub action: Action,
    pub space: Space,
    pub bytes: u64,
    pub align: u64,
    pub line: u32,
}

pub struct Compiled {
    pub code: weftcl_simple::Compiled,
    /// The code holds their addresses.
    #[allow(clippy::vec_box)]
    pub sites: Vec<Box<Site>>,
    /// The constants of the built-in library, which its routines read directly.
    pub tables: Vec<Vec<u8>>,
}

/// `private_base` is the host's address for address zero of the `.local` space.
pub fn compile(loaded: &Module, entry: &Entry, private_base: u64) -> Result<Compiled> {
    let (mut module, kernel) = (loaded.image.program.module.clone(), entry.kernel.id);
    let [trap, texture] = [TRAP, TEXTURE].map(|name| module.function_named(name));
    let functions = module.functions.keys();
    let translate = module.functions.push(translator());
    let mut rewriter =
        Rewriter { loaded, entry, private_base, trap, texture, translate, sites: Vec::new() };
    for id in functions {
        let func = &mut module.functions[id];
        func.kernel.take_if(|_| id != kernel);
        let args = func.kernel.iter_mut().flat_map(|info| &mut info.args);
        args.for_each(|arg| arg.kind = ArgKind::Scalar);
        for block in func.blocks.keys() {
            let insts = std::mem::take(&mut func.blocks[block].insts);
            let mut b = Builder::at(func, block);
            insts.into_iter().for_each(|inst| rewriter.rewrite(&mut b, inst));
        }
    }
    let outcome = weftcl_clc::finish(module);
    let module = outcome.value.ok_or_else(|| refusal!(LaunchFailed, "{}", outcome.log))?;
    weftcl_ir::verify(&module).map_err(|error| refusal!(LaunchFailed, "{error}"))?;
    let (kernel, ..) = module.kernels().next().expect("the entry is kept");
    let code = weftcl_simple::compile(&module, kernel)
        .map_err(|error| refusal!(LaunchFailed, "{error}"))?;
    let tables = module.globals.values().map(|global| {
        let mut bytes = global.init.clone().unwrap_or_default();
        bytes.resize(global.size as usize, 0);
        bytes
    });
    Ok(Compiled { code, sites: rewriter.sites, tables: tables.collect() })
}

/// The launch's host function gives this meaning to every call but that for the clock.
fn ask_host(b: &mut Builder, site: Value, address: Value) -> Value {
    b.inst(Op::Host(HostCall::Printf), Type::I64, &[site, address])
}

/// Takes a site, an address and the bits of it that must be zero, and gives the host's address.
fn translator() -> Function {
    let mut func = Function::new("ptx.translate", vec![Type::I64; 3], vec![Type::I64]);
    func.linkage = Linkage::Internal;
    let mut b = Builder::define(&mut func);
    let [site, address, low_bits] = [0, 1, 2].map(|at| b.func.blocks[Function::ENTRY].params[at]);
    let fields = [offset_of!(Site, start), offset_of!(Site, count), offset_of!(Site, shift)];
    let [start, count, shift] = fields.map(|offset| {
        let field = b.offset(site, offset as i64);
        b.load(Type::I64, Access::natural(Space::Global, Type::I64), field)
    });
    let (distance, stray) =
        (b.binary(BinOp::Sub, address, start), b.binary(BinOp::And, address, low_bits));
    let (within, aligned) = (b.cmp(Cmp::ULt, distance, count), b.cmp_imm(Cmp::Eq, stray, 0));
    let known = b.binary(BinOp::And, within, aligned);
    let [hit, miss] = [(); 2].map(|()| b.func.new_block());
    b.branch(known, hit, miss);
    b.block = hit;
    let moved = b.binary(BinOp::Add, address, shift);
    b.ret(&[moved]);
    b.block = miss;
    let found = ask_host(&mut b, site, address);
    b.ret(&[found]);
    func
}

struct Rewriter<'a> {
    loaded: &'a Module,
    entry: &'a Entry,
    private_base: u64,
    trap: Option<FuncId>,
    texture: Option<FuncId>,
    translate: FuncId,
    #[allow(clippy::vec_box)]
    sites: Vec<Box<Site>>,
}

impl Rewriter<'_> {
    fn site(
        &mut self,
        b: &mut Builder,
        action: Action,
        space: Space,
        bytes: u32,
        align: u32,
    ) -> Value {
        let [start, count, shift] = [0; 3].map(AtomicU64::new);
        let (bytes, align, line) = (bytes.into(), align.into(), b.loc.line);
        let site = Box::new(Site { start, count, shift, action, space, bytes, align, line });
        let address = b.func.constant(Type::PTR, &raw const *site as u64);
        self.sites.push(site);
        address
    }

    /// Appends the instruction, changed as it needs to be, after what must come before it.
    fn rewrite(&mut self, b: &mut Builder, inst: Value) {
        b.loc = b.func.values[inst].loc;
        let become_sum = |b: &mut Builder, first: Value, second: u64| {
            let args = [first, b.func.constant(Type::PTR, second)].into_iter().collect();
            let data = &mut b.func.values[inst];
            (data.op, data.args) = (Op::Binary(BinOp::Add), args);
        };
        match b.func.op(inst) {
            Op::GlobalAddr(id) => {
                let shared = self.entry.shared.offsets[id].map(|offset| FIRST_SHARED + offset);
                let zero = b.int(Type::PTR, 0);
                become_sum(b, zero, shared.unwrap_or_else(|| self.loaded.address(id)));
            }
            op @ Op::SlotAddr(_) => {
                let real = b.inst(op, Type::PTR, &[]);
                become_sum(b, real, self.private_base.wrapping_neg());
            }
            Op::Call(callee) if Some(callee) == self.trap => {
                let site = self.site(b, Action::Trap, Space::Generic, 0, 1);
                ask_host(b, site, site);
                return;
            }
            Op::Call(callee) if Some(callee) == self.texture => return,
            Op::Result(_)
                if Some(b.func.op(b.func.args(inst)[0])) == self.texture.map(Op::Call) =>
            {
                self.fetch(b, inst)
            }
            Op::Load(access) => {
                self.access(b, inst, Action::Read, access.space, Some(access.align))
            }
            Op::Store(access) => {
                self.access(b, inst, Action::Write, access.space, Some(access.align))
            }
            Op::Atomic(atomic) => {
                let action = match atomic.op {
                    AtomicOp::Load => Action::Read,
                    AtomicOp::Store => Action::Write,
                    _ => Action::Atomic,
                };
                self.access(b, inst, action, atomic.space, None);
            }
            _ => {}
        }
        b.func.blocks[b.block].insts.push(inst);
    }

    /// Has the host give the result of a call of [`TEXTURE`].
    fn fetch(&mut self, b: &mut Builder, inst: Value) {
        let args = b.func.args(b.func.args(inst)[0]).to_vec();
        let [gathers, is_float, lane] = [3, 4, 5].map(|at| b.func.as_const(args[at]).unwrap_or(0));
        let fetch = Fetch { gathers: gathers == 1, is_float: is_float == 1, lane: lane as usize };
        let site = self.site(b, Action::Fetch(fetch), Space::Global, 0, 1);
        let [x, y] = [args[1], args[2]].map(|bits| b.resize(Type::I64, bits, false));
        let high = b.binary_imm(BinOp::Shl, y, 32);
        let place = b.binary(BinOp::Or, x, high);
        let bits = b.inst(Op::Host(HostCall::Printf), Type::I64, &[site, args[0], place]);
        let data = &mut b.func.values[inst];
        (data.op, data.args) = (Op::Cast(Cast::Trunc), [bits].into_iter().collect());
    }

    fn access(
        &mut self,
        b: &mut Builder,
        inst: Value,
        action: Action,
        space: Space,
        align: Option<u16>,
    ) {
        let args = b.func.args(inst);
        let (address, bytes) = (args[0], b.ty(*args.get(1).unwrap_or(&inst)).bytes());
        let align = align.map_or(bytes, u32::from);
        let args = [
            self.site(b, action, space, bytes, align),
            address,
            b.int(Type::I64, i64::from(align) - 1),
        ];
        b.func.values[inst].args[0] = b.call(self.translate, &args, &[Type::PTR])[0];
    }
}
