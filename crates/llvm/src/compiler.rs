//! Runs jobs through a loaded LLVM, inside the helper process.

use std::ffi::{CStr, CString, c_char, c_void};
use std::path::Path;
use std::ptr::null_mut;

use weftcl_arch::{TARGET, has_doubtful_instruction};

use crate::api::{self, Api, Ref};
use crate::server::die;
use crate::{Emit, Info, Job, flaws};

/// What all jobs share. It lasts as long as the process, so it frees nothing.
pub struct Compiler {
    api: Api,
    machine: Ref,
    pass_options: Ref,
    /// The target's lines, which the parser needs for default alignments.
    preamble: String,
    pub info: Info,
}

impl Compiler {
    pub fn new(library: &Path) -> Result<Self, String> {
        let api = Api::load(library)?;
        let triple = TARGET.llvm_triple;
        // SAFETY: every argument is a live string, a place for a result or an earlier result.
        unsafe {
            (api.LLVMInstallFatalErrorHandler)(on_fatal_error);
            let (mut target, mut message) = (null_mut(), null_mut());
            if (api.LLVMGetTargetFromTriple)(triple.as_ptr(), &mut target, &mut message) != 0 {
                return Err(api.take(message));
            }
            let (cpu, found) =
                ((api.LLVMGetHostCPUName)(), api.take((api.LLVMGetHostCPUFeatures)()));
            let features = found.split_terminator(',').chain(TARGET.llvm_features.iter().copied());
            let features = Vec::from_iter(features).join(",") + "\0";
            let machine = (api.LLVMCreateTargetMachine)(
                target,
                triple.as_ptr(),
                cpu,
                features.as_ptr().cast(),
                api::OPT_LEVEL_DEFAULT,
                api::RELOC_PIC,
                api::CODE_MODEL_SMALL,
            );
            if machine.is_null() {
                return Err("it cannot compile for this processor".into());
            }
            let layout = (api.LLVMCreateTargetDataLayout)(machine);
            let layout = api.take((api.LLVMCopyStringRepOfTargetData)(layout));
            // No line break, so that errors keep their line numbers.
            let preamble = format!("target triple = {triple:?} target datalayout = {layout:?} ");
            let info =
                Info { library: library.into(), version: api.version.clone(), cpu: api.take(cpu) };
            let pass_options = (api.LLVMCreatePassBuilderOptions)();
            Ok(Self { api, machine, pass_options, preamble, info })
        }
    }

    /// Gives the outcome to `reply` before it frees the module, which takes a while.
    pub fn run<T>(&self, job: &Job, reply: impl FnOnce(Result<Vec<u8>, String>) -> T) -> T {
        let api = &self.api;
        // SAFETY: the context owns the module, and both outlive their uses. So does `api`.
        unsafe {
            let context = (api.LLVMContextCreate)();
            let state = std::ptr::from_ref(api).cast_mut().cast();
            (api.LLVMContextSetDiagnosticHandler)(context, on_diagnostic, state);
            let result = reply(self.compile(context, job));
            (api.LLVMContextDispose)(context);
            result
        }
    }

    /// # Safety
    /// `context` must be live.
    unsafe fn compile(&self, context: Ref, job: &Job) -> Result<Vec<u8>, String> {
        // SAFETY: the module is the context's, and has been verified.
        let make = |is_fenced: bool, emit: Emit| unsafe {
            let module = self.parse(context, job.ir)?;
            self.optimize(module, job.passes)?;
            match self.info.version.split('.').next().and_then(|major| major.parse().ok()) {
                Some(17) => flaws::align_loads(&self.api, module),
                Some(21..) => flaws::fence_masked_stores(&self.api, module),
                _ => {}
            }
            if is_fenced {
                flaws::fence_selects(&self.api, module);
            }
            self.emit(module, emit)
        };
        if job.emit == Emit::Ir {
            return make(false, Emit::Ir);
        }
        // Assembly is that of the object which would run.
        for is_fenced in [false, true] {
            let object = make(is_fenced, Emit::Object)?;
            if !has_doubtful_instruction(&object) {
                return if job.emit == Emit::Object {
                    Ok(object)
                } else {
                    make(is_fenced, job.emit)
                };
            }
        }
        Err("LLVM keeps choosing an instruction that it is known to get wrong".into())
    }

    /// # Safety
    /// `context` must be live.
    unsafe fn parse(&self, context: Ref, ir: &str) -> Result<Ref, String> {
        let (api, text) = (&self.api, [&self.preamble, ir].concat());
        let (mut module, mut message) = (null_mut(), null_mut());
        // SAFETY: the buffer is a copy of `text`, and the parser frees it.
        unsafe {
            let (start, name) = (text.as_ptr().cast(), c"kernel".as_ptr());
            let buffer = (api.LLVMCreateMemoryBufferWithMemoryRangeCopy)(start, text.len(), name);
            // The passes may do anything with a module that is not valid.
            let failed = (api.LLVMParseIRInContext)(context, buffer, &mut module, &mut message)
                != 0
                || (api.LLVMVerifyModule)(module, api::VERIFIER_RETURN_STATUS, &mut message) != 0;
            let message = api.take(message);
            if failed { Err(format!("LLVM rejected the module: {message}")) } else { Ok(module) }
        }
    }

    /// # Safety
    /// `module` must be live and valid.
    unsafe fn optimize(&self, module: Ref, passes: &str) -> Result<(), String> {
        if passes.is_empty() {
            return Ok(());
        }
        let (api, passes) = (&self.api, CString::new(passes).map_err(|error| error.to_string())?);
        // SAFETY: an error is consumed by taking its message, which is freed after its copy.
        unsafe {
            let error =
                (api.LLVMRunPasses)(module, passes.as_ptr(), self.machine, self.pass_options);
            if error.is_null() {
                return Ok(());
            }
            let message = (api.LLVMGetErrorMessage)(error);
            let text = CStr::from_ptr(message).to_string_lossy().into_owned();
            (api.LLVMDisposeErrorMessage)(message);
            Err(format!("LLVM rejected the passes: {text}"))
        }
    }

    /// # Safety
    /// `module` must be live and valid.
    unsafe fn emit(&self, module: Ref, emit: Emit) -> Result<Vec<u8>, String> {
        let api = &self.api;
        // SAFETY: the buffer is read within its size, before it is freed.
        unsafe {
            let kind = match emit {
                Emit::Ir => return Ok(api.take((api.LLVMPrintModuleToString)(module)).into()),
                Emit::Assembly => api::FILE_ASSEMBLY,
                Emit::Object => api::FILE_OBJECT,
            };
            let (mut buffer, mut message) = (null_mut(), null_mut());
            let emit = api.LLVMTargetMachineEmitToMemoryBuffer;
            if emit(self.machine, module, kind, &mut message, &mut buffer) != 0 {
                return Err(api.take(message));
            }
            let (start, size) = ((api.LLVMGetBufferStart)(buffer), (api.LLVMGetBufferSize)(buffer));
            let output = std::slice::from_raw_parts(start, size).to_vec();
            (api.LLVMDisposeMemoryBuffer)(buffer);
            Ok(output)
        }
    }
}

extern "C" fn on_fatal_error(reason: *const c_char) {
    // SAFETY: LLVM passes a live string.
    die(&unsafe { CStr::from_ptr(reason) }.to_string_lossy())
}

extern "C" fn on_diagnostic(diagnostic: Ref, api: *mut c_void) {
    // SAFETY: LLVM passes a live diagnostic, and the `Api` that `run` gave it.
    unsafe {
        let api = &*api.cast::<Api>();
        if (api.LLVMGetDiagInfoSeverity)(diagnostic) == api::SEVERITY_ERROR {
            die(&api.take((api.LLVMGetDiagInfoDescription)(diagnostic)));
        }
    }
}
