//! Every operation on every type, against its definition, on the inputs at its edges.

use weftcl_ir::{
    Access, ArgInfo, ArgKind, BinOp, Builder, Cast, Cmp, Function, KernelInfo, Module, Op, Query,
    Space, Type, UnOp, eval, verify_function,
};
use weftcl_ptx::Arg;

use crate::{Buffer, Loaded, range};

const TYPES: [Type; 6] = [Type::I8, Type::I16, Type::I32, Type::I64, Type::F32, Type::F64];

fn edges(ty: Type) -> Vec<u64> {
    let top = 1u64 << (ty.bits() - 1);
    let whole =
        [0, 1, 2, 3, 7, 8, 31, 33, 64, 0x7c00, 0x1234_5678_9abc_def1, top - 1, top, top + 1];
    let powers = [-140, -24, -1, 15, 16, 31, 32, 63, 64].map(|power| 2f64.powi(power));
    let real = [0.0, 1.5, 2.5, 0.1, 255.9, 3e9, f64::INFINITY, f64::NAN].into_iter().chain(powers);
    let bits = |x: f64| if ty == Type::F32 { (x as f32).to_bits().into() } else { x.to_bits() };
    match ty.is_float() {
        true => real.flat_map(|x| [x, -x]).map(bits).collect(),
        false => {
            whole.into_iter().flat_map(|n| [n, n.wrapping_neg()]).map(|n| n & ty.mask()).collect()
        }
    }
}

/// An operation, its type, and the constant that is its second operand, if one is.
type Case = (Op, Type, Option<u64>);

fn operands(op: Op) -> usize {
    if matches!(op, Op::Unary(_) | Op::Cast(_)) { 1 } else { 2 }
}

fn cases(from: Type) -> Vec<Case> {
    let unary = UnOp::ALL.iter().map(|&op| (Op::Unary(op), from));
    let binary = BinOp::ALL.iter().map(|&op| (Op::Binary(op), from));
    let compare = Cmp::ALL.iter().map(|&cmp| (Op::Cmp(cmp), Type::I1));
    let casts = Cast::ALL.iter().flat_map(|&cast| TYPES.map(|ty| (Op::Cast(cast), ty)));
    let exists = |&(op, ty): &(Op, Type)| {
        let mut func = Function::new("", vec![from; operands(op)], Vec::new());
        let mut b = Builder::define(&mut func);
        b.inst(op, ty, &b.func.blocks[Function::ENTRY].params.clone());
        verify_function(&func, None).is_ok()
    };
    let open = unary.chain(binary).chain(compare).chain(casts).filter(exists);
    let with_constants =
        [BinOp::SDiv, BinOp::UDiv, BinOp::SRem, BinOp::URem, BinOp::RotL, BinOp::AShr];
    let constants = edges(from).into_iter().chain([10, 641]).filter(|_| from.is_int());
    let fixed = constants
        .flat_map(|bits| with_constants.map(|op| (Op::Binary(op), from, Some(bits & from.mask()))));
    open.map(|(op, ty)| (op, ty, None)).chain(fixed).collect()
}

/// A kernel that reads two words for each work-item, and writes a word for each case.
fn kernel(from: Type, cases: &[Case]) -> Function {
    let mut func = Function::new("k", vec![Type::PTR; 2], Vec::new());
    let (name, kind) = (String::new(), ArgKind::Pointer(Space::Global));
    let (is_const, is_volatile, is_restrict) = Default::default();
    let arg = ArgInfo { type_name: name.clone(), name, kind, is_const, is_volatile, is_restrict };
    func.kernel = Some(KernelInfo { args: vec![arg; 2], ..KernelInfo::default() });
    let b = &mut Builder::define(&mut func);
    let id = b.inst(Op::Query(Query::GlobalId, 0), Type::I64, &[]);
    let [input, output] = [(0, 16), (1, 8 * cases.len() as i64)].map(|(index, stride)| {
        let offset = b.binary_imm(BinOp::Mul, id, stride);
        b.binary(BinOp::PtrAdd, b.func.blocks[Function::ENTRY].params[index], offset)
    });
    let [x, y] = [0, 8].map(|offset| {
        let address = b.offset(input, offset);
        b.load(from, Access::natural(Space::Global, from), address)
    });
    for (index, &(op, ty, constant)) in (0..).zip(cases) {
        let y = constant.map_or(y, |bits| b.func.constant(from, bits));
        let result = b.inst(op, ty, &[x, y][..operands(op)]);
        // Widening shows whether the register holds anything above a narrow result.
        let bits = b.cast(Cast::Bitcast, ty.as_int(), result);
        let (word, address) = (b.cast(Cast::ZExt, Type::I64, bits), b.offset(output, 8 * index));
        b.store(Access::natural(Space::Global, Type::I64), address, word);
    }
    func
}

#[test]
fn every_operation_has_its_defined_result() {
    for from in TYPES {
        let (cases, mut module) = (cases(from), Module::default());
        let id = module.functions.push(kernel(from, &cases));
        let pairs =
            edges(from).into_iter().flat_map(|x| edges(from).into_iter().map(move |y| [x, y]));
        let (pairs, loaded) = (Vec::from_iter(pairs), Loaded::new(&module, id));
        let mut input = Buffer::of_words(pairs.iter().flatten().copied());
        let mut output = Buffer::zeros(8 * pairs.len() * cases.len());
        let args = [input.memory(), output.memory()].map(Arg::Buffer);
        let launch = loaded.launch(range([pairs.len() as u64, 1, 1], [1; 3]), &args);
        for facts in [loaded.kernel.general(), loaded.kernel.facts(&launch)] {
            loaded.run(&loaded.compile(&facts, 0), &launch);
            for (&[x, y], words) in pairs.iter().zip(output.words().chunks(cases.len())) {
                for (&(op, ty, constant), &found) in cases.iter().zip(words) {
                    let y = constant.unwrap_or(y);
                    let expected = eval::apply(op, ty, from, [x, y, 0]).unwrap();
                    let is_nan = |bits: u64| match op {
                        Op::Cast(Cast::FToHalf) => bits & 0x7fff > 0x7c00,
                        _ => ty.is_float() && eval::float(ty, bits).is_nan(),
                    };
                    let right = found == expected || (is_nan(found) && is_nan(expected));
                    assert!(
                        right,
                        "{op} to {ty} of {from} {x:#x}, {y:#x}: {found:#x}, not {expected:#x}"
                    );
                }
            }
        }
    }
}
