//! What the tests share: the library, and short ways to call it.

pub use std::ffi::{CStr, CString, c_char, c_void};
use std::io::Write;
pub use std::ptr::{null, null_mut};
use std::sync::LazyLock;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use opencl_sys::cl_icd::cl_icd_dispatch;
pub use opencl_sys::*;

/// How long to wait for something that must happen, before calling it a hang.
const PATIENCE: Duration = Duration::from_secs(60);

/// Calls an entry point.
macro_rules! cl {
    ($name:ident($($arg:expr),* $(,)?)) => {{
        let function = $crate::kit::table().$name.unwrap();
        // SAFETY: the tests pass pointers that meet the API's rules.
        unsafe { function($($arg),*) }
    }};
}

/// Calls an entry point that must succeed.
macro_rules! ok {
    ($name:ident($($arg:expr),* $(,)?)) => {
        assert_eq!(cl!($name($($arg),*)), CL_SUCCESS, stringify!($name))
    };
}

/// Calls an entry point that ends with `errcode_ret`.
macro_rules! make {
    ($name:ident($($arg:expr),* $(,)?)) => {{
        let mut code = 1;
        let object = cl!($name($($arg,)* &mut code));
        assert_eq!(object.is_null(), code != CL_SUCCESS);
        if code == CL_SUCCESS { Ok(object) } else { Err(code) }
    }};
}

/// Calls an extension's function, given the types of its arguments and of its result.
macro_rules! extension {
    ($name:ident($($arg:expr => $type:ty),*) -> $result:ty) => {{
        let name = CString::new(stringify!($name)).unwrap();
        let address = cl!(clGetExtensionFunctionAddressForPlatform(platform(), name.as_ptr()));
        assert!(!address.is_null());
        // SAFETY: this is the function's signature.
        let function = unsafe { std::mem::transmute::<*mut c_void, extern "C" fn($($type),*) -> $result>(address) };
        function($($arg),*)
    }};
}

/// Calls a `clGet*Info` for an array, and checks that it has the size that it announced.
macro_rules! infos {
    ($type:ty, $name:ident($($arg:expr),*)) => {{
        let mut size = 0;
        ok!($name($($arg,)* 0, null_mut(), &mut size));
        assert_eq!(size % size_of::<$type>(), 0);
        let mut items = vec![0 as $type; size / size_of::<$type>()];
        ok!($name($($arg,)* size, items.as_mut_ptr().cast(), null_mut()));
        items
    }};
}

macro_rules! info {
    ($type:ty, $($call:tt)*) => {{
        let [value] = infos!($type, $($call)*)[..] else { panic!("not one value") };
        value
    }};
}

macro_rules! text {
    ($($call:tt)*) => {
        CString::from_vec_with_nul(infos!(u8, $($call)*)).unwrap().into_string().unwrap()
    };
}

/// The path of the library, which Cargo leaves beside the test.
pub fn library() -> CString {
    let path = std::env::current_exe().unwrap().with_file_name("libweftcl.so");
    CString::new(path.into_os_string().into_encoded_bytes()).unwrap()
}

/// An exported symbol of the library.
pub fn symbol(name: &CStr) -> *mut c_void {
    // SAFETY: both strings end with a NUL.
    unsafe {
        let library = libc::dlopen(library().as_ptr(), libc::RTLD_NOW);
        assert!(!library.is_null(), "{:?}", CStr::from_ptr(libc::dlerror()));
        libc::dlsym(library, name.as_ptr())
    }
}

pub fn platform() -> cl_platform_id {
    static PLATFORM: LazyLock<usize> = LazyLock::new(|| {
        let mut platform = null_mut();
        // SAFETY: this is the function's signature, and there is room for one platform.
        let code = unsafe {
            let list: cl_function_types::clGetPlatformIDs_t =
                std::mem::transmute(symbol(c"clIcdGetPlatformIDsKHR"));
            list.unwrap()(1, &mut platform, null_mut())
        };
        assert_eq!(code, CL_SUCCESS);
        platform as usize
    });
    *PLATFORM as _
}

pub fn table() -> &'static cl_icd_dispatch {
    // SAFETY: `cl_khr_icd` puts a pointer to the table first in every object.
    unsafe { *platform().cast() }
}

/// Lets callbacks send to the test. It is never freed, because one may come late.
pub struct Mailbox<T: 'static>(&'static Sender<T>, Receiver<T>);

impl<T> Mailbox<T> {
    pub fn new() -> Self {
        let (sender, receiver) = channel();
        Self(Box::leak(Box::new(sender)), receiver)
    }

    pub fn user_data(&self) -> *mut c_void {
        std::ptr::from_ref(self.0).cast_mut().cast()
    }

    pub fn send(user_data: *mut c_void, message: T) {
        // SAFETY: the pointer came from `user_data`.
        let _ = unsafe { &*user_data.cast::<Sender<T>>() }.send(message);
    }

    pub fn next(&self) -> T {
        self.1.recv_timeout(PATIENCE).expect("a callback")
    }

    pub fn so_far(&self) -> Vec<T> {
        self.1.try_iter().collect()
    }
}

/// A context with an in-order queue.
pub struct Setup {
    pub device: cl_device_id,
    pub context: cl_context,
    pub queue: cl_command_queue,
    pub sentences: Mailbox<String>,
}

impl Setup {
    /// On the default device: the CPU, unless the test is run again for a GPU.
    pub fn new() -> Self {
        Self::on(CL_DEVICE_TYPE_DEFAULT)
    }

    pub fn on(kind: cl_device_type) -> Self {
        extern "C" fn listen(text: *const c_char, _: *const c_void, _: usize, to: *mut c_void) {
            // SAFETY: the API passes a string.
            Mailbox::send(to, unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned());
        }
        let (mut device, sentences) = (null_mut(), Mailbox::new());
        ok!(clGetDeviceIDs(platform(), kind, 1, &mut device, null_mut()));
        let data = sentences.user_data();
        let context = make!(clCreateContext(null(), 1, &device, Some(listen), data)).unwrap();
        let queue = make!(clCreateCommandQueue(context, device, 0)).unwrap();
        Self { device, context, queue, sentences }
    }

    pub fn queue_with(&self, properties: u64) -> cl_command_queue {
        make!(clCreateCommandQueue(self.context, self.device, properties)).unwrap()
    }

    /// Checks that the latest error's sentence has this in it.
    #[track_caller]
    pub fn said(&self, words: &str) {
        let sentence = self.sentences.so_far().pop().expect("a sentence");
        assert!(sentence.contains(words), "{sentence}");
    }

    pub fn buffer<T>(&self, items: &[T]) -> cl_mem {
        let (size, host) = (size_of_val(items), items.as_ptr().cast_mut().cast());
        make!(clCreateBuffer(self.context, CL_MEM_COPY_HOST_PTR, size, host)).unwrap()
    }

    pub fn read<T: Default + Clone>(&self, buffer: cl_mem) -> Vec<T> {
        let size = info!(usize, clGetMemObjectInfo(buffer, CL_MEM_SIZE));
        let mut items = vec![T::default(); size / size_of::<T>()];
        let host = items.as_mut_ptr().cast();
        ok!(clEnqueueReadBuffer(self.queue, buffer, 1, 0, size, host, 0, null(), null_mut()));
        items
    }

    pub fn source(&self, source: &str) -> cl_program {
        let (mut text, length) = (source.as_ptr().cast(), source.len());
        make!(clCreateProgramWithSource(self.context, 1, &mut text, &length)).unwrap()
    }

    pub fn log(&self, program: cl_program) -> String {
        text!(clGetProgramBuildInfo(program, self.device, CL_PROGRAM_BUILD_LOG))
    }

    /// The kernel `k` of this source.
    pub fn kernel(&self, source: &str) -> cl_kernel {
        self.kernel_with(source, c"")
    }

    /// Likewise in OpenCL C 3.0.
    pub fn kernel_3(&self, source: &str) -> cl_kernel {
        self.kernel_with(source, c"-cl-std=CL3.0")
    }

    pub fn kernel_with(&self, source: &str, options: &CStr) -> cl_kernel {
        let program = self.source(source);
        assert_eq!(build(program, options), CL_SUCCESS, "{}", self.log(program));
        let kernel = make!(clCreateKernel(program, c"k".as_ptr())).unwrap();
        ok!(clReleaseProgram(program));
        kernel
    }

    pub fn gate(&self) -> cl_event {
        make!(clCreateUserEvent(self.context)).unwrap()
    }
}

pub fn build(program: cl_program, options: &CStr) -> cl_int {
    cl!(clBuildProgram(program, 0, null(), options.as_ptr(), None, null_mut()))
}

pub fn try_arg<T>(kernel: cl_kernel, index: u32, value: T) -> cl_int {
    cl!(clSetKernelArg(kernel, index, size_of::<T>(), (&raw const value).cast()))
}

#[track_caller]
pub fn arg<T>(kernel: cl_kernel, index: u32, value: T) {
    assert_eq!(try_arg(kernel, index, value), CL_SUCCESS);
}

/// A wait list as the API takes it.
pub fn list(events: &[cl_event]) -> (u32, *const cl_event) {
    (events.len() as u32, if events.is_empty() { null() } else { events.as_ptr() })
}

/// Tries a launch with a local size. The offset may be empty.
pub fn enqueue(
    s: &Setup,
    k: cl_kernel,
    offset: &[usize],
    global: &[usize],
    local: &[usize],
) -> cl_int {
    let offset = if offset.is_empty() { null() } else { offset.as_ptr() };
    let (dims, global, local) = (global.len() as u32, global.as_ptr(), local.as_ptr());
    cl!(clEnqueueNDRangeKernel(s.queue, k, dims, offset, global, local, 0, null(), null_mut()))
}

/// Launches with no local size.
#[track_caller]
pub fn launch(
    queue: cl_command_queue,
    k: cl_kernel,
    size: &[usize],
    after: &[cl_event],
) -> cl_event {
    let (mut event, (count, after), dims) = (null_mut(), list(after), size.len() as u32);
    ok!(clEnqueueNDRangeKernel(
        queue,
        k,
        dims,
        null(),
        size.as_ptr(),
        null(),
        count,
        after,
        &mut event
    ));
    event
}

pub fn status(event: cl_event) -> cl_int {
    info!(i32, clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS))
}

/// Enqueues a closure as a native kernel.
pub fn native(
    queue: cl_command_queue,
    after: &[cl_event],
    f: impl FnOnce() + Send + 'static,
) -> cl_event {
    type Closure = Box<dyn FnOnce()>;
    extern "C" fn run(args: *mut c_void) {
        // SAFETY: the arguments are a copy of the pointer made below, and this runs once.
        let closure = unsafe { Box::from_raw(*args.cast::<*mut Closure>()) };
        closure();
    }
    let mut closure = Box::into_raw(Box::new(Box::new(f) as Closure));
    let (args, (count, after), mut event) = ((&raw mut closure).cast(), list(after), null_mut());
    ok!(clEnqueueNativeKernel(
        queue,
        Some(run),
        args,
        8,
        0,
        null(),
        null_mut(),
        count,
        after,
        &mut event
    ));
    event
}

/// Says that the calling test is skipped. The harness would hide `eprintln!` in a test that passes.
pub fn skip(why: &str) {
    let line = format!("skipped: {}: {why}\n", std::thread::current().name().unwrap());
    repeat_skips(&line);
}

/// Passes on the skips in a child's standard error.
pub fn repeat_skips(errors: &str) {
    for line in errors.split_inclusive('\n').filter(|line| line.starts_with("skipped: ")) {
        _ = std::io::stderr().write_all(line.as_bytes());
    }
}

/// Waits for a message that must come.
pub fn expect<T>(receiver: &Receiver<T>) -> T {
    receiver.recv_timeout(PATIENCE).expect("progress")
}

/// Waits for something that must come true.
#[track_caller]
pub fn eventually(holds: impl Fn() -> bool) {
    let start = std::time::Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "it never came true");
        std::thread::sleep(Duration::from_micros(200));
    }
}
