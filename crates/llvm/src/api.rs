//! The part of LLVM's C interface that is used, looked up in a library at run time.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::path::Path;

use libloading::Library;

use crate::OLDEST_LLVM;

/// Any of LLVM's opaque references.
pub type Ref = *mut c_void;
type Text = *const c_char;
/// A string that the caller frees.
pub type Message = *mut c_char;

pub const OPT_LEVEL_DEFAULT: c_int = 2;
pub const RELOC_PIC: c_int = 2;
pub const CODE_MODEL_SMALL: c_int = 3;
pub const FILE_ASSEMBLY: c_int = 0;
pub const FILE_OBJECT: c_int = 1;
pub const VERIFIER_RETURN_STATUS: c_int = 2;
pub const SEVERITY_ERROR: c_int = 0;
pub const KIND_FLOAT: c_int = 2;
pub const KIND_DOUBLE: c_int = 3;
pub const KIND_INTEGER: c_int = 8;
pub const KIND_VECTOR: c_int = 13;

macro_rules! functions {
    ($($name:ident($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        #[allow(non_snake_case)]
        pub struct Api {
            $(pub $name: unsafe extern "C" fn($($parameter),*) $(-> $result)?,)*
            pub version: String,
        }

        impl Api {
            fn bind(library: &Library, version: String) -> Result<Self, String> {
                // SAFETY: each type is that of the function's declaration in `llvm-c`.
                unsafe { Ok(Self { $($name: lookup(library, stringify!($name))?,)* version }) }
            }
        }
    };
}

functions! {
    LLVMBuildBitCast(Ref, Ref, Ref, Text) -> Ref;
    LLVMBuildCall2(Ref, Ref, Ref, *mut Ref, c_uint, Text) -> Ref;
    LLVMContextCreate() -> Ref;
    LLVMContextDispose(Ref);
    LLVMContextSetDiagnosticHandler(Ref, extern "C" fn(Ref, *mut c_void), *mut c_void);
    LLVMCopyStringRepOfTargetData(Ref) -> Message;
    LLVMCreateBuilderInContext(Ref) -> Ref;
    LLVMCreateMemoryBufferWithMemoryRangeCopy(Text, usize, Text) -> Ref;
    LLVMCreatePassBuilderOptions() -> Ref;
    LLVMCreateTargetDataLayout(Ref) -> Ref;
    LLVMCreateTargetMachine(Ref, Text, Text, Text, c_int, c_int, c_int) -> Ref;
    LLVMDisposeBuilder(Ref);
    LLVMDisposeErrorMessage(Message);
    LLVMDisposeMemoryBuffer(Ref);
    LLVMDisposeMessage(Message);
    LLVMFloatTypeInContext(Ref) -> Ref;
    LLVMGetAlignment(Ref) -> c_uint;
    LLVMGetBufferSize(Ref) -> usize;
    LLVMGetBufferStart(Ref) -> *const u8;
    LLVMGetCalledValue(Ref) -> Ref;
    LLVMGetDiagInfoDescription(Ref) -> Message;
    LLVMGetDiagInfoSeverity(Ref) -> c_int;
    LLVMGetElementType(Ref) -> Ref;
    LLVMGetErrorMessage(Ref) -> Message;
    LLVMGetFirstBasicBlock(Ref) -> Ref;
    LLVMGetFirstFunction(Ref) -> Ref;
    LLVMGetFirstInstruction(Ref) -> Ref;
    LLVMGetHostCPUFeatures() -> Message;
    LLVMGetHostCPUName() -> Message;
    LLVMGetIntTypeWidth(Ref) -> c_uint;
    LLVMGetIntrinsicDeclaration(Ref, c_uint, *mut Ref, usize) -> Ref;
    LLVMGetIntrinsicID(Ref) -> c_uint;
    LLVMGetModuleContext(Ref) -> Ref;
    LLVMGetModuleDataLayout(Ref) -> Ref;
    LLVMGetNextBasicBlock(Ref) -> Ref;
    LLVMGetNextFunction(Ref) -> Ref;
    LLVMGetNextInstruction(Ref) -> Ref;
    LLVMGetOperand(Ref, c_uint) -> Ref;
    LLVMGetTargetFromTriple(Text, *mut Ref, *mut Message) -> c_int;
    LLVMGetTypeKind(Ref) -> c_int;
    LLVMGlobalGetValueType(Ref) -> Ref;
    LLVMInstallFatalErrorHandler(extern "C" fn(Text));
    LLVMIsAIntrinsicInst(Ref) -> Ref;
    LLVMIsALoadInst(Ref) -> Ref;
    LLVMIsASelectInst(Ref) -> Ref;
    LLVMLookupIntrinsicID(Text, usize) -> c_uint;
    LLVMParseIRInContext(Ref, Ref, *mut Ref, *mut Message) -> c_int;
    LLVMPositionBuilderBefore(Ref, Ref);
    LLVMPrintModuleToString(Ref) -> Message;
    LLVMRunPasses(Ref, Text, Ref, Ref) -> Ref;
    LLVMSetAlignment(Ref, c_uint);
    LLVMSetOperand(Ref, c_uint, Ref);
    LLVMSizeOfTypeInBits(Ref, Ref) -> u64;
    LLVMTargetMachineEmitToMemoryBuffer(Ref, Ref, c_int, *mut Message, *mut Ref) -> c_int;
    LLVMTypeOf(Ref) -> Ref;
    LLVMVectorType(Ref, c_uint) -> Ref;
    LLVMVerifyModule(Ref, c_int, *mut Message) -> c_int;
}

/// # Safety
/// `F` must be the type of the function.
unsafe fn lookup<F: Copy>(library: &Library, name: &str) -> Result<F, String> {
    // SAFETY: the caller vouches for the type.
    let symbol = unsafe { library.get::<F>(name.as_bytes()) };
    symbol.map(|symbol| *symbol).map_err(|_| format!("it has no {name}"))
}

impl Api {
    /// Loads a library for the rest of the process, and registers this architecture's back end.
    pub fn load(path: &Path) -> Result<Self, String> {
        // SAFETY: this process exists to run the library, initialisers included.
        let library = unsafe { Library::new(path) }.map_err(|error| error.to_string())?;
        let api = Self::bind(&library, version(&library)?)?;
        for part in ["TargetInfo", "Target", "TargetMC", "AsmPrinter", "AsmParser"] {
            let name = format!("LLVMInitialize{}{part}", weftcl_arch::TARGET.llvm_back_end);
            // SAFETY: these functions take and give nothing, and may be called at any time.
            unsafe { lookup::<unsafe extern "C" fn()>(&library, &name)?() }
        }
        std::mem::forget(library);
        Ok(api)
    }

    /// Copies and frees one of LLVM's strings.
    ///
    /// # Safety
    /// `message` must be null, or a string for `LLVMDisposeMessage` that is not used again.
    pub unsafe fn take(&self, message: Message) -> String {
        if message.is_null() {
            return String::new();
        }
        // SAFETY: as the caller promises.
        unsafe {
            let text = CStr::from_ptr(message).to_string_lossy().into_owned();
            (self.LLVMDisposeMessage)(message);
            text
        }
    }
}

fn version(library: &Library) -> Result<String, String> {
    type GetVersion = unsafe extern "C" fn(&mut c_uint, &mut c_uint, &mut c_uint);
    // SAFETY: the first type is right, and the second symbol is not used.
    unsafe {
        // The first of these came with LLVM 16, and the second with 15.
        if let Ok(get) = lookup::<GetVersion>(library, "LLVMGetVersion") {
            let [mut major, mut minor, mut patch] = [0; 3];
            get(&mut major, &mut minor, &mut patch);
            Ok(format!("{major}.{minor}.{patch}"))
        } else if lookup::<Ref>(library, "LLVMPointerTypeInContext").is_ok() {
            Ok(OLDEST_LLVM.to_string())
        } else {
            Err(format!("it is not LLVM {OLDEST_LLVM} or later"))
        }
    }
}
