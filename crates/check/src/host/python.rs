//! The Python stack of a call, if the process has CPython 3.9 or later.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::null_mut;
use std::sync::OnceLock;

use crate::Frame;

const MAX_FRAMES: usize = 16;

type Object = *mut c_void;

macro_rules! functions {
    ($($name:ident: fn($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        #[allow(non_snake_case, reason = "the names are CPython's")]
        pub struct Python {
            $($name: unsafe extern "C" fn($($parameter),*) $(-> $result)?,)*
        }

        fn find() -> Option<Python> {
            // SAFETY: each name ends with a NUL, and has this type in CPython's stable ABI.
            unsafe {
                Some(Python {$($name: std::mem::transmute::<
                    *mut c_void,
                    Option<unsafe extern "C" fn($($parameter),*) $(-> $result)?>,
                >(libc::dlsym(libc::RTLD_DEFAULT, concat!(stringify!($name), "\0").as_ptr().cast()))?,)*})
            }
        }
    };
}

functions! {
    Py_IsInitialized: fn() -> c_int;
    Py_DecRef: fn(Object);
    PyGILState_GetThisThreadState: fn() -> Object;
    PyGILState_Check: fn() -> c_int;
    PyGILState_Ensure: fn() -> c_int;
    PyGILState_Release: fn(c_int);
    PyEval_SaveThread: fn() -> Object;
    PyEval_RestoreThread: fn(Object);
    PyErr_Fetch: fn(*mut Object, *mut Object, *mut Object);
    PyErr_Restore: fn(Object, Object, Object);
    PyThreadState_GetFrame: fn(Object) -> Object;
    PyFrame_GetBack: fn(Object) -> Object;
    PyFrame_GetCode: fn(Object) -> Object;
    PyFrame_GetLineNumber: fn(Object) -> c_int;
    PyObject_GetAttrString: fn(Object, *const c_char) -> Object;
    PyUnicode_AsUTF8: fn(Object) -> *const c_char;
}

impl Python {
    /// The interpreter, if this thread is one of its own.
    pub fn here() -> Option<&'static Self> {
        static FOUND: OnceLock<Option<Python>> = OnceLock::new();
        // SAFETY: neither function needs the interpreter's lock.
        FOUND.get_or_init(find).as_ref().filter(|it| unsafe {
            (it.Py_IsInitialized)() != 0 && !(it.PyGILState_GetThisThreadState)().is_null()
        })
    }

    /// An address in the interpreter's code.
    pub fn address(&self) -> usize {
        self.PyFrame_GetBack as usize
    }

    /// Whether this thread holds the interpreter's lock.
    pub fn is_locked(&self) -> bool {
        // SAFETY: it needs no lock.
        unsafe { (self.PyGILState_Check)() != 0 }
    }

    /// Lets the other Python threads run during `body`.
    pub fn unlocked<T>(&self, body: impl FnOnce() -> T) -> T {
        // SAFETY: the thread has a state, and ends with the lock as it began.
        unsafe {
            let before = (self.PyGILState_Ensure)();
            let state = (self.PyEval_SaveThread)();
            let result = body();
            (self.PyEval_RestoreThread)(state);
            (self.PyGILState_Release)(before);
            result
        }
    }

    /// The innermost frames. It takes the interpreter's lock, which may run finalisers.
    pub fn stack(&self) -> Vec<Frame> {
        let (mut frames, [mut kind, mut value, mut trace]) = (Vec::new(), [null_mut(); 3]);
        // SAFETY: the lock is held, each new reference is given back, and an exception that is on
        // its way is put aside meanwhile.
        unsafe {
            let before = (self.PyGILState_Ensure)();
            (self.PyErr_Fetch)(&mut kind, &mut value, &mut trace);
            let mut frame = (self.PyThreadState_GetFrame)((self.PyGILState_GetThisThreadState)());
            while !frame.is_null() && frames.len() < MAX_FRAMES {
                let code = (self.PyFrame_GetCode)(frame);
                frames.push(Frame {
                    file: self.text(code, c"co_filename"),
                    function: self.text(code, c"co_name"),
                    line: (self.PyFrame_GetLineNumber)(frame).max(0) as u32,
                    ..Frame::default()
                });
                (self.Py_DecRef)(code);
                let caller = (self.PyFrame_GetBack)(frame);
                (self.Py_DecRef)(std::mem::replace(&mut frame, caller));
            }
            (self.Py_DecRef)(frame);
            (self.PyErr_Restore)(kind, value, trace);
            (self.PyGILState_Release)(before);
        }
        frames
    }

    /// # Safety
    ///
    /// The lock is held, and `object` is live.
    unsafe fn text(&self, object: Object, attribute: &CStr) -> String {
        // SAFETY: the caller vouches for the object, and the letters live as long as `value`.
        unsafe {
            let value = (self.PyObject_GetAttrString)(object, attribute.as_ptr());
            let letters = (!value.is_null()).then(|| (self.PyUnicode_AsUTF8)(value));
            let letters = letters.filter(|it| !it.is_null()).map(|it| CStr::from_ptr(it));
            let text = letters.unwrap_or_default().to_string_lossy().into_owned();
            (self.Py_DecRef)(value);
            text
        }
    }
}
