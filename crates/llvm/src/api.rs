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

/// LLVM's name for this architecture's back end, and the triple to compile for.
pub const TARGET: (&str, &CStr) = if cfg!(target_arch = "aarch64") {
    ("AArch64", c"aarch64-unknown-linux-gnu")
} else {
    ("X86", c"x86_64-unknown-linux-gnu")
};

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
    LLVMContextCreate() -> Ref;
    LLVMContextDispose(Ref);
    LLVMContextSetDiagnosticHandler(Ref, extern "C" fn(Ref, *mut c_void), *mut c_void);
    LLVMCreateMemoryBufferWithMemoryRangeCopy(Text, usize, Text) -> Ref;
    LLVMCreatePassBuilderOptions() -> Ref;
    LLVMCreateTargetDataLayout(Ref) -> Ref;
    LLVMCreateTargetMachine(Ref, Text, Text, Text, c_int, c_int, c_int) -> Ref;
    LLVMCopyStringRepOfTargetData(Ref) -> Message;
    LLVMDisposeErrorMessage(Message);
    LLVMDisposeMemoryBuffer(Ref);
    LLVMDisposeMessage(Message);
    LLVMGetBufferSize(Ref) -> usize;
    LLVMGetBufferStart(Ref) -> *const u8;
    LLVMGetDiagInfoDescription(Ref) -> Message;
    LLVMGetDiagInfoSeverity(Ref) -> c_int;
    LLVMGetErrorMessage(Ref) -> Message;
    LLVMGetHostCPUFeatures() -> Message;
    LLVMGetHostCPUName() -> Message;
    LLVMGetTargetFromTriple(Text, *mut Ref, *mut Message) -> c_int;
    LLVMInstallFatalErrorHandler(extern "C" fn(Text));
    LLVMParseIRInContext(Ref, Ref, *mut Ref, *mut Message) -> c_int;
    LLVMPrintModuleToString(Ref) -> Message;
    LLVMRunPasses(Ref, Text, Ref, Ref) -> Ref;
    LLVMTargetMachineEmitToMemoryBuffer(Ref, Ref, c_int, *mut Message, *mut Ref) -> c_int;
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
            let name = format!("LLVMInitialize{}{part}", TARGET.0);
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
