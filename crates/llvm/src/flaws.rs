//! Steers around the faults of LLVM's code generator that would give wrong results.
//!
//! Each remedy changes a module after its passes, so that it also covers what they make. The `unsafe`
//! functions need their objects to be live, and the module to be valid.

use crate::api::{self, Api, Ref};

unsafe fn instructions(api: &Api, module: Ref) -> Vec<Ref> {
    type Step = unsafe extern "C" fn(Ref) -> Ref;
    let children = |parents: Vec<Ref>, first: Step, next: Step| {
        // SAFETY: each step is given a live object of the kind that it takes.
        let step = |step: Step, from| Some(unsafe { step(from) }).filter(|it| !it.is_null());
        let of = |parent| std::iter::successors(step(first, parent), |&last| step(next, last));
        parents.into_iter().flat_map(of).collect()
    };
    let functions = children(vec![module], api.LLVMGetFirstFunction, api.LLVMGetNextFunction);
    let blocks = children(functions, api.LLVMGetFirstBasicBlock, api.LLVMGetNextBasicBlock);
    children(blocks, api.LLVMGetFirstInstruction, api.LLVMGetNextInstruction)
}

/// LLVM 17 folds a vector's load into `insertps` without its lane, and so takes lane 0, unless the
/// load is aligned to 4 bytes. No instruction needs so little alignment, so every load of whole words
/// claims it. Any other might then be widened past the end of its object.
pub unsafe fn align_loads(api: &Api, module: Ref) {
    // SAFETY: these are live instructions, and only loads are asked for their alignment.
    unsafe {
        for inst in instructions(api, module) {
            if !(api.LLVMIsALoadInst)(inst).is_null() && words(api, module, inst).is_some() {
                (api.LLVMSetAlignment)(inst, (api.LLVMGetAlignment)(inst).max(4));
            }
        }
    }
}

/// LLVM 22 folds a truncation into a masked store, and forgets it if the mask turns out to have one
/// lane: the wide value is stored. So the integers of each such store are fenced.
pub unsafe fn fence_masked_stores(api: &Api, module: Ref) {
    let store = intrinsic(api, "llvm.masked.store");
    // SAFETY: each object is asked only what its kind has.
    unsafe {
        for inst in instructions(api, module) {
            if !(api.LLVMIsAIntrinsicInst)(inst).is_null()
                && (api.LLVMGetIntrinsicID)((api.LLVMGetCalledValue)(inst)) == store
                && let Some(Lanes::Integers(..64)) = lanes(api, (api.LLVMGetOperand)(inst, 0))
            {
                fence(api, module, inst, 0);
            }
        }
    }
}

/// Keeps each choice between vectors from becoming the mask of the instruction before it.
///
/// Every LLVM up to 22 at least gives a masked `vpternlog` the wrong truth table for some orders of
/// its operands, as in `c ? (v & 5) | (x & ~5) : v`. Masks save time, so this is only for a module whose
/// code [has such an instruction](weftcl_arch::has_doubtful_instruction).
pub unsafe fn fence_selects(api: &Api, module: Ref) {
    // SAFETY: the last two operands of a select have its type.
    unsafe {
        for inst in instructions(api, module) {
            if !(api.LLVMIsASelectInst)(inst).is_null()
                && let Some(Lanes::Floats | Lanes::Integers(32 | 64)) = lanes(api, inst)
            {
                [1, 2].into_iter().for_each(|arm| fence(api, module, inst, arm));
            }
        }
    }
}

enum Lanes {
    /// Of so many bits.
    Integers(u32),
    Floats,
}

/// What a value holds, if it is a vector of numbers.
unsafe fn lanes(api: &Api, value: Ref) -> Option<Lanes> {
    // SAFETY: each type is asked only what its kind has.
    unsafe {
        let ty = (api.LLVMTypeOf)(value);
        let is_vector = (api.LLVMGetTypeKind)(ty) == api::KIND_VECTOR;
        let lane = is_vector.then(|| (api.LLVMGetElementType)(ty))?;
        match (api.LLVMGetTypeKind)(lane) {
            api::KIND_INTEGER => Some(Lanes::Integers((api.LLVMGetIntTypeWidth)(lane))),
            api::KIND_FLOAT | api::KIND_DOUBLE => Some(Lanes::Floats),
            _ => None,
        }
    }
}

/// The size of a value in words, if that is whole.
unsafe fn words(api: &Api, module: Ref, value: Ref) -> Option<u32> {
    // SAFETY: a value has a type, and a module a layout.
    let bits = unsafe {
        (api.LLVMSizeOfTypeInBits)((api.LLVMGetModuleDataLayout)(module), (api.LLVMTypeOf)(value))
    };
    bits.is_multiple_of(32).then_some((bits / 32) as u32)
}

fn intrinsic(api: &Api, name: &str) -> u32 {
    // SAFETY: the name has this length.
    unsafe { (api.LLVMLookupIntrinsicID)(name.as_ptr().cast(), name.len()) }
}

/// Hides from the code generator how an operand, a vector of numbers, was made. This costs no instruction.
unsafe fn fence(api: &Api, module: Ref, inst: Ref, operand: u32) {
    // SAFETY: each cast keeps the size, and the call has the intrinsic's type.
    unsafe {
        let (context, value) =
            ((api.LLVMGetModuleContext)(module), (api.LLVMGetOperand)(inst, operand));
        // The intrinsic takes only floats.
        let mut floats = match (words(api, module, value), (api.LLVMFloatTypeInContext)(context)) {
            (None, _) => return,
            (Some(1), float) => float,
            (Some(count), float) => (api.LLVMVectorType)(float, count),
        };
        let id = intrinsic(api, "llvm.arithmetic.fence");
        let function = (api.LLVMGetIntrinsicDeclaration)(module, id, &mut floats, 1);
        let (signature, name) = ((api.LLVMGlobalGetValueType)(function), c"".as_ptr());
        let builder = (api.LLVMCreateBuilderInContext)(context);
        (api.LLVMPositionBuilderBefore)(builder, inst);
        let mut cast = (api.LLVMBuildBitCast)(builder, value, floats, name);
        let fenced = (api.LLVMBuildCall2)(builder, signature, function, &mut cast, 1, name);
        let fenced = (api.LLVMBuildBitCast)(builder, fenced, (api.LLVMTypeOf)(value), name);
        (api.LLVMSetOperand)(inst, operand, fenced);
        (api.LLVMDisposeBuilder)(builder);
    }
}
