//! The entry points, and what each takes.

use std::ffi::CStr;

use opencl_sys::*;

use super::Kind::{self, *};
use super::arguments::Arg::{self, *};

pub struct Call {
    pub name: &'static str,
    function: unsafe extern "C" fn(),
    pub args: &'static [Arg],
    /// What it returns, if not a status.
    pub makes: Option<Kind>,
}

/// As many arguments as any entry point has.
type Widest = unsafe extern "C" fn(W, W, W, W, W, W, W, W, W, W, W, W, W, W, W, W) -> W;
type W = usize;

impl Call {
    pub fn invoke(&self, words: &[usize]) -> usize {
        let [a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p] =
            std::array::from_fn(|index| words.get(index).copied().unwrap_or(0));
        // SAFETY: every argument of the API is an integer or a pointer. On the supported platforms each
        // takes a word, and a function ignores those beyond its own. The table keeps the API's rules.
        let result = unsafe {
            let function = std::mem::transmute::<unsafe extern "C" fn(), Widest>(self.function);
            function(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p)
        };
        weftcl_settings::log!("{}({words:x?}) = {result:#x}", self.name);
        result
    }
}

macro_rules! calls {
    ($($name:ident($($arg:expr),*) $(-> $makes:ident)?;)*) => {
        pub static CALLS: &[Call] = &[$({
            unsafe extern "C" {
                fn $name();
            }
            const MAKES: &[Kind] = &[$($makes)?];
            Call { name: stringify!($name), function: $name, args: &[$($arg),*], makes: match MAKES { [kind] => Some(*kind), _ => None } }
        }),*];
    };
}

/// The calls that come before a script, so that it has something to work on.
#[rustfmt::skip]
pub const PRELUDE: &[&str] = &[
    "clGetPlatformIDs", "clGetDeviceIDs", "clCreateContext", "clCreateCommandQueue",
    "clCreateCommandQueue", "clCreateBuffer", "clCreateBuffer", "clCreateImage2D", "clCreateImage",
    "clCreateSampler", "clCreateUserEvent", "clCreateProgramWithSource", "clBuildProgram",
    "clCreateKernel", "clCreateKernel", "clCreateKernel", "clCreateCommandBufferKHR",
];

/// No argument that the API accepts makes one of these touch memory that is not there.
const SOURCE: &CStr = c"
    kernel void a() {}
    kernel void b(global char *p) { if (p) *p += get_global_id(0); }
    kernel void c(local char *l) { *l = 1; barrier(CLK_LOCAL_MEM_FENCE); }
    kernel void d(image2d_t i, sampler_t s) { volatile float4 v = read_imagef(i, s, 0.5f); }
    kernel void e(write_only image2d_t i) { write_imagef(i, 0, 1.0f); }
    __attribute__((reqd_work_group_size(2, 1, 1))) kernel void f(int4 v) {}
    #if __OPENCL_C_VERSION__ >= 200
    kernel void g(read_only pipe char p) { volatile uint n = get_pipe_num_packets(p); }
    kernel void h() { enqueue_kernel(get_default_queue(), 0, ndrange_1D(2), ^{}); }
    #endif";
const KERNELS: Arg = Text(&[c"a", c"b", c"b", c"c", c"d", c"e", c"f", c"g", c"h", c""]);
const OPTIONS: Arg =
    Text(&[c"", c"-cl-std=CL3.0 -cl-kernel-arg-info", c"-cl-std=CL3.0", c"-create-library", c"-x"]);
const BINARY: &[u8] = include_bytes!("../../../../icd/tests/api/version-2.bin");
const MODULE: &[u8] = include_bytes!("../../../../icd/tests/api/il/enqueue.spv");

const NULL: Arg = Is(0);
const CONTEXT: Arg = Of(Context);
const QUEUE: Arg = Of(Queue);
const BUFFER: Arg = Of(Buffer);
const IMAGE: Arg = Of(Image);
const KERNEL: Arg = Of(Kernel);
const RECORDING: Arg = Of(Recording);
const MEMORY: Arg = Either(&[BUFFER, IMAGE, Of(Pipe)]);
const EVENT: Arg = Either(&[Of(Event), Of(UserEvent)]);
const DEVICES: Arg = List(&Of(Device));
const ADDRESS: Arg = Either(&[Of(Block), Host]);

const BYTES: Arg = Size(1 << 14);
const AT: Arg = Offset(1 << 10);
const SIDE: Arg = Size(32);
const MEM_FLAGS: Arg = Flags(0x3BF);
const MAYBE_HOST: Arg = Either(&[NULL, Host]);
const MEM_PROPERTIES: Arg = Properties(&[(0x5000, Offset(1))]);
const ORIGIN: Arg = Words(&[Offset(8), Offset(2), Offset(1)]);
const REGION: Arg = Words(&[Offset(16), Either(&[Is(1), Offset(8)]), Either(&[Is(1), Offset(3)])]);
const HOST_ORIGIN: Arg = Words(&[Small(8), Small(8), Small(8)]);
const PITCH: Arg = Either(&[NULL, Offset(256)]);
const HOST_ROW: Arg = Either(&[NULL, Small(1 << 10)]);
const HOST_SLICE: Arg = Either(&[NULL, Small(1 << 15)]);
const FORMAT: Arg =
    Words(&[Pair(&Either(&[Is(CL_RGBA as u64), Name(CL_R, 21)]), &Name(CL_SNORM_INT8, 18))]);
const DESCRIPTION: Arg = Words(&[
    Name(CL_MEM_OBJECT_IMAGE2D, 6),
    SIDE,
    SIDE,
    SIDE,
    SIDE,
    HOST_ROW,
    HOST_SLICE,
    Offset(0),
    Either(&[NULL, MEMORY]),
]);
const PATTERN_SIZE: Arg = OneOf(&[1, 2, 4, 16, 128]);
const DIMENSIONS: Arg = OneOf(&[1, 2, 3]);
const OFFSETS: Arg = Either(&[NULL, Words(&[AT, AT, AT])]);
const GLOBAL: Arg = Words(&[Small(64), Small(8), Small(4)]);
const LOCAL: Arg = Either(&[NULL, Words(&[Offset(8), Offset(2), Offset(1)])]);
const ARG_SIZE: Arg = Either(&[Is(8), Is(8), Offset(16)]);
const ARG_VALUE: Arg = Either(&[NULL, Words(&[BUFFER]), Words(&[MEMORY]), Words(&[Of(Sampler)])]);
const CONTEXT_PROPERTIES: Arg = Properties(&[(0x1084, Of(Platform)), (0x1085, Offset(1))]);
const USM_PROPERTIES: Arg = Properties(&[(0x4195, Flags(7))]);
const ALIGN: Arg = OneOf(&[0, 8, 128, 4096]);
const SYNC_POINTS: Arg = Either(&[List(&Offset(0)), List(&Pair(&Offset(3), &Offset(3)))]);
/// One `cl_mutable_dispatch_config_khr`, with at most one argument.
const UPDATE: Arg = Words(&[
    Of(Command),
    Small(1),
    Pair(&NULL, &Offset(3)),
    Either(&[NULL, Words(&[Offset(1), ARG_SIZE, ARG_VALUE])]),
    NULL,
    NULL,
    OFFSETS,
    Either(&[NULL, GLOBAL]),
    LOCAL,
]);

calls! {
    clGetPlatformIDs(Small(2), New(Platform), Out);
    clGetPlatformInfo(Of(Platform), Name(CL_PLATFORM_PROFILE, 9), Reply);
    clGetDeviceIDs(Of(Platform), Flags(0x1F), Small(2), New(Device), Out);
    clGetDeviceInfo(Of(Device), Name(CL_DEVICE_TYPE, 0x78), Reply);
    clGetDeviceAndHostTimer(Of(Device), Out, Out);
    clCreateSubDevices(Of(Device), Words(&[Name(0x1086, 3), Offset(2), Offset(1)]), Small(4), New(Device), Out);
    clRetainDevice(Of(Device));
    clReleaseDevice(Of(Device), Released);

    clCreateContext(CONTEXT_PROPERTIES, DEVICES, Callback, Out) -> Context;
    clCreateContextFromType(CONTEXT_PROPERTIES, Flags(0x1F), Callback, Out) -> Context;
    clRetainContext(CONTEXT);
    clReleaseContext(CONTEXT, Released);
    clGetContextInfo(CONTEXT, Name(CL_CONTEXT_REFERENCE_COUNT, 5), Reply);
    clSetContextDestructorCallback(CONTEXT, Callback);

    clCreateCommandQueue(CONTEXT, Of(Device), Flags(3), Out) -> Queue;
    clCreateCommandQueueWithProperties(CONTEXT, Of(Device), Properties(&[
        (0x1093, OneOf(&[0, 1, 2, 3, 5, 13, 15])), (0x1094, BYTES), (0x1096, Flags(7)), (0x1097, Flags(7)),
    ]), Out) -> Queue;
    clSetDefaultDeviceCommandQueue(CONTEXT, Of(Device), QUEUE);
    clSetCommandQueueProperty(QUEUE, Flags(3), Small(1), Out, Blocks);
    clRetainCommandQueue(QUEUE);
    clReleaseCommandQueue(QUEUE, Released);
    clGetCommandQueueInfo(QUEUE, Name(CL_QUEUE_CONTEXT, 10), Reply);
    clFlush(QUEUE);
    clFinish(QUEUE, Blocks);

    clCreateBuffer(CONTEXT, MEM_FLAGS, Either(&[Is(1 << 14), BYTES]), MAYBE_HOST, Out) -> Buffer;
    clCreateBufferWithProperties(CONTEXT, MEM_PROPERTIES, MEM_FLAGS, BYTES, MAYBE_HOST, Out) -> Buffer;
    clCreateSubBuffer(BUFFER, MEM_FLAGS, OneOf(&[0x1220]), Words(&[AT, AT]), Out) -> Buffer;
    clCreateImage(CONTEXT, MEM_FLAGS, FORMAT, DESCRIPTION, MAYBE_HOST, Out) -> Image;
    clCreateImageWithProperties(CONTEXT, MEM_PROPERTIES, MEM_FLAGS, FORMAT, DESCRIPTION, MAYBE_HOST, Out) -> Image;
    clCreateImage2D(CONTEXT, MEM_FLAGS, FORMAT, SIDE, SIDE, HOST_ROW, MAYBE_HOST, Out) -> Image;
    clCreateImage3D(CONTEXT, MEM_FLAGS, FORMAT, SIDE, SIDE, SIDE, HOST_ROW, HOST_SLICE, MAYBE_HOST, Out) -> Image;
    clCreateImage(CONTEXT, MEM_FLAGS, FORMAT, Words(&[
        Name(CL_MEM_OBJECT_IMAGE2D, 6), Offset(32), Offset(32), SIDE, SIDE, PITCH, PITCH, NULL, BUFFER,
    ]), NULL, Out) -> Image;
    clCreatePipe(CONTEXT, Flags(0x201), Offset(64), Small(64), NULL, Out) -> Pipe;
    clRetainMemObject(MEMORY);
    clReleaseMemObject(MEMORY, Released);
    clSetMemObjectDestructorCallback(MEMORY, Callback);
    clGetMemObjectInfo(MEMORY, Either(&[Name(CL_MEM_TYPE, 12), Is(0x5001)]), Reply);
    clGetImageInfo(IMAGE, Name(CL_IMAGE_FORMAT, 12), Reply);
    clGetPipeInfo(Of(Pipe), Name(CL_PIPE_PACKET_SIZE, 4), Reply);
    clGetSupportedImageFormats(CONTEXT, Flags(0x1007), Name(CL_MEM_OBJECT_BUFFER, 8), Small(256), Out, Out);

    clCreateSampler(CONTEXT, Offset(1), Name(CL_ADDRESS_NONE, 5), Name(CL_FILTER_NEAREST, 2), Out) -> Sampler;
    clCreateSamplerWithProperties(CONTEXT, Properties(&[
        (0x1152, Offset(1)), (0x1153, Name(CL_ADDRESS_NONE, 5)), (0x1154, Name(CL_FILTER_NEAREST, 2)),
    ]), Out) -> Sampler;
    clRetainSampler(Of(Sampler));
    clReleaseSampler(Of(Sampler), Released);
    clGetSamplerInfo(Of(Sampler), Name(CL_SAMPLER_REFERENCE_COUNT, 9), Reply);

    clCreateProgramWithSource(CONTEXT, Small(1), Words(&[Text(&[SOURCE])]), NULL, Out) -> Program;
    clCreateProgramWithBinary(CONTEXT, Is(1), Words(&[Of(Device)]),
        Words(&[Either(&[Is(BINARY.len() as u64), Small(64)])]), Words(&[Bytes(BINARY)]), Out, Out) -> Program;
    clCreateProgramWithIL(CONTEXT, Bytes(MODULE), Out) -> Program;
    clCreateProgramWithBuiltInKernels(CONTEXT, DEVICES, KERNELS, Out) -> Program;
    clSetProgramSpecializationConstant(Of(Program), Offset(8), Small(8), Host);
    clBuildProgram(Of(Program), DEVICES, OPTIONS, Callback);
    clCompileProgram(Of(Program), DEVICES, OPTIONS, List(&Of(Program)),
        Either(&[NULL, Words(&[KERNELS, KERNELS, KERNELS])]), Callback);
    clLinkProgram(CONTEXT, DEVICES, OPTIONS, List(&Of(Program)), Callback, Out) -> Program;
    clRetainProgram(Of(Program));
    clReleaseProgram(Of(Program), Released);
    clGetProgramInfo(Of(Program), Name(CL_PROGRAM_REFERENCE_COUNT, 13), Reply);
    clGetProgramBuildInfo(Of(Program), Of(Device), Name(CL_PROGRAM_BUILD_STATUS, 6), Reply);

    clCreateKernel(Of(Program), KERNELS, Out) -> Kernel;
    clCloneKernel(KERNEL, Out) -> Kernel;
    clCreateKernelsInProgram(Of(Program), Small(16), NULL, Out);
    clRetainKernel(KERNEL);
    clReleaseKernel(KERNEL, Released);
    clSetKernelArg(KERNEL, Offset(1), ARG_SIZE, ARG_VALUE);
    clSetKernelArg(KERNEL, NULL, ARG_SIZE, ARG_VALUE);
    clSetKernelArgSVMPointer(KERNEL, Offset(1), Host);
    clSetKernelArgMemPointerINTEL(KERNEL, Offset(1), Host);
    clSetKernelExecInfo(KERNEL, OneOf(&[0x11B6, 0x11B7, 0x4200, 0x4203, 0x5002]), Small(16), Words(&[ADDRESS, ADDRESS]));
    clGetKernelInfo(KERNEL, Name(CL_KERNEL_FUNCTION_NAME, 7), Reply);
    clGetKernelArgInfo(KERNEL, Offset(1), Name(CL_KERNEL_ARG_ADDRESS_QUALIFIER, 6), Reply);
    clGetKernelWorkGroupInfo(KERNEL, Of(Device), Name(CL_KERNEL_WORK_GROUP_SIZE, 7), Reply);
    clGetKernelSubGroupInfo(KERNEL, Of(Device), OneOf(&[0x2033, 0x2034, 0x11B8, 0x11B9, 0x11BA]),
        OneOf(&[0, 8, 16, 24]), Words(&[AT, AT, AT]), Reply);
    clGetKernelSuggestedLocalWorkSize(QUEUE, KERNEL, DIMENSIONS, OFFSETS, Words(&[AT, AT, AT]), Out);

    clCreateUserEvent(CONTEXT, Out) -> UserEvent;
    clSetUserEventStatus(Of(UserEvent), OneOf(&[0, 0, u64::MAX]));
    clSetEventCallback(EVENT, Offset(3), Callback);
    clWaitForEvents(List(&EVENT), Blocks);
    clRetainEvent(EVENT);
    clReleaseEvent(EVENT, Released);
    clGetEventInfo(EVENT, Name(CL_EVENT_COMMAND_QUEUE, 6), Reply);
    clGetEventProfilingInfo(EVENT, Name(CL_PROFILING_COMMAND_QUEUED, 6), Reply);

    clEnqueueReadBuffer(QUEUE, BUFFER, Blocking, AT, AT, Host, Events);
    clEnqueueWriteBuffer(QUEUE, BUFFER, Blocking, AT, AT, Host, Events);
    clEnqueueCopyBuffer(QUEUE, BUFFER, BUFFER, AT, AT, AT, Events);
    clEnqueueFillBuffer(QUEUE, BUFFER, Host, PATTERN_SIZE, AT, AT, Events);
    clEnqueueReadBufferRect(QUEUE, BUFFER, Blocking, ORIGIN, HOST_ORIGIN, REGION, PITCH, PITCH, HOST_ROW, HOST_SLICE, Host, Events);
    clEnqueueWriteBufferRect(QUEUE, BUFFER, Blocking, ORIGIN, HOST_ORIGIN, REGION, PITCH, PITCH, HOST_ROW, HOST_SLICE, Host, Events);
    clEnqueueCopyBufferRect(QUEUE, BUFFER, BUFFER, ORIGIN, ORIGIN, REGION, PITCH, PITCH, PITCH, PITCH, Events);
    clEnqueueReadImage(QUEUE, IMAGE, Blocking, ORIGIN, REGION, HOST_ROW, HOST_SLICE, Host, Events);
    clEnqueueWriteImage(QUEUE, IMAGE, Blocking, ORIGIN, REGION, HOST_ROW, HOST_SLICE, Host, Events);
    clEnqueueCopyImage(QUEUE, IMAGE, IMAGE, ORIGIN, ORIGIN, REGION, Events);
    clEnqueueFillImage(QUEUE, IMAGE, Words(&[AT, AT]), ORIGIN, REGION, Events);
    clEnqueueCopyImageToBuffer(QUEUE, IMAGE, BUFFER, ORIGIN, REGION, AT, Events);
    clEnqueueCopyBufferToImage(QUEUE, BUFFER, IMAGE, AT, ORIGIN, REGION, Events);
    clEnqueueMapBuffer(QUEUE, BUFFER, Blocking, Flags(7), AT, AT, Events, Out) -> Mapping;
    clEnqueueMapImage(QUEUE, IMAGE, Blocking, Flags(7), ORIGIN, REGION, Out, Out, Events, Out) -> Mapping;
    clEnqueueUnmapMemObject(QUEUE, MEMORY, Of(Mapping), Events);
    clEnqueueMigrateMemObjects(QUEUE, List(&MEMORY), Flags(3), Events);
    clEnqueueNDRangeKernel(QUEUE, KERNEL, DIMENSIONS, OFFSETS, GLOBAL, LOCAL, Events);
    clEnqueueTask(QUEUE, KERNEL, Events);
    clEnqueueMarkerWithWaitList(QUEUE, Events);
    clEnqueueBarrierWithWaitList(QUEUE, Events);
    clEnqueueMarker(QUEUE, New(Event));
    clEnqueueBarrier(QUEUE);
    clEnqueueWaitForEvents(QUEUE, List(&EVENT));

    clSVMAlloc(CONTEXT, Flags(0xC07), BYTES, ALIGN) -> Block;
    clSharedMemAllocINTEL(CONTEXT, Of(Device), USM_PROPERTIES, BYTES, ALIGN, Out) -> Block;
    clDeviceMemAllocINTEL(CONTEXT, Of(Device), USM_PROPERTIES, BYTES, ALIGN, Out) -> Block;
    clHostMemAllocINTEL(CONTEXT, USM_PROPERTIES, BYTES, ALIGN, Out) -> Block;
    clMemFreeINTEL(CONTEXT, ADDRESS);
    clMemBlockingFreeINTEL(CONTEXT, ADDRESS, Blocks);
    clGetMemAllocInfoINTEL(CONTEXT, ADDRESS, Name(0x4195, 10), Reply);
    clEnqueueSVMFree(QUEUE, List(&ADDRESS), Callback, Events);
    clEnqueueSVMMemcpy(QUEUE, Blocking, Host, Host, Small(1 << 14), Events);
    clEnqueueSVMMemFill(QUEUE, Host, Host, PATTERN_SIZE, Small(1 << 14), Events);
    clEnqueueSVMMap(QUEUE, Blocking, Flags(7), ADDRESS, AT, Events);
    clEnqueueSVMUnmap(QUEUE, ADDRESS, Events);
    clEnqueueSVMMigrateMem(QUEUE, List(&ADDRESS), OFFSETS, Flags(3), Events);
    clEnqueueMemcpyINTEL(QUEUE, Blocking, Host, Host, Small(1 << 14), Events);
    clEnqueueMemsetINTEL(QUEUE, Host, AT, Small(1 << 14), Events);

    clCreateCommandBufferKHR(List(&QUEUE), Properties(&[(0x1293, OneOf(&[0, 1, 2, 3]))]), Out) -> Recording;
    clFinalizeCommandBufferKHR(RECORDING);
    clRetainCommandBufferKHR(RECORDING);
    clReleaseCommandBufferKHR(RECORDING, Released);
    clGetCommandBufferInfoKHR(RECORDING, Name(0x1294, 7), Reply);
    clEnqueueCommandBufferKHR(List(&QUEUE), RECORDING, Events);
    clCommandBarrierWithWaitListKHR(RECORDING, NULL, NULL, SYNC_POINTS, Out, NULL);
    clCommandCopyBufferKHR(RECORDING, NULL, NULL, BUFFER, BUFFER, AT, AT, AT, SYNC_POINTS, Out, NULL);
    clCommandFillImageKHR(RECORDING, NULL, NULL, IMAGE, Host, ORIGIN, REGION, SYNC_POINTS, Out, NULL);
    clCommandNDRangeKernelKHR(RECORDING, NULL, Properties(&[(0x12B1, Flags(0x1F))]), KERNEL, DIMENSIONS,
        OFFSETS, GLOBAL, LOCAL, SYNC_POINTS, Out, New(Command));
    clUpdateMutableCommandsKHR(RECORDING, Small(1), Words(&[Offset(0)]), Words(&[UPDATE]));
    clGetMutableCommandInfoKHR(Of(Command), Name(0x12A0, 14), Reply);
}
