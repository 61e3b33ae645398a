//! The table through which the ICD loader calls us. Every handle starts with a pointer to it.

use crate::api::{
    absent::*, buffer::*, context::*, device::*, devices::*, enqueue::*, event::*, il::*, image::*,
};
use crate::api::{device_queue::*, pipe::*, sub_group::*};
use crate::api::{kernel::*, launch::*, memory::*, platform::*, program::*, queue::*, sampler::*};
use crate::api::{partition::*, svm::*};

#[repr(transparent)]
pub struct Table(
    [*const (); size_of::<opencl_sys::cl_icd::cl_icd_dispatch>() / size_of::<usize>()],
);

// SAFETY: the pointers are to functions.
unsafe impl Sync for Table {}

macro_rules! table {
    ($($function:ident,)*) => { Table([$($function as *const ()),*]) };
}

/// The order is fixed by the `cl_khr_icd` extension.
pub static TABLE: Table = table! {
    clGetPlatformIDs,
    clGetPlatformInfo,
    clGetDeviceIDs,
    clGetDeviceInfo,
    clCreateContext,
    clCreateContextFromType,
    clRetainContext,
    clReleaseContext,
    clGetContextInfo,
    clCreateCommandQueue,
    clRetainCommandQueue,
    clReleaseCommandQueue,
    clGetCommandQueueInfo,
    clSetCommandQueueProperty,
    clCreateBuffer,
    clCreateImage2D,
    clCreateImage3D,
    clRetainMemObject,
    clReleaseMemObject,
    clGetSupportedImageFormats,
    clGetMemObjectInfo,
    clGetImageInfo,
    clCreateSampler,
    clRetainSampler,
    clReleaseSampler,
    clGetSamplerInfo,
    clCreateProgramWithSource,
    clCreateProgramWithBinary,
    clRetainProgram,
    clReleaseProgram,
    clBuildProgram,
    clUnloadCompiler,
    clGetProgramInfo,
    clGetProgramBuildInfo,
    clCreateKernel,
    clCreateKernelsInProgram,
    clRetainKernel,
    clReleaseKernel,
    clSetKernelArg,
    clGetKernelInfo,
    clGetKernelWorkGroupInfo,
    clWaitForEvents,
    clGetEventInfo,
    clRetainEvent,
    clReleaseEvent,
    clGetEventProfilingInfo,
    clFlush,
    clFinish,
    clEnqueueReadBuffer,
    clEnqueueWriteBuffer,
    clEnqueueCopyBuffer,
    clEnqueueReadImage,
    clEnqueueWriteImage,
    clEnqueueCopyImage,
    clEnqueueCopyImageToBuffer,
    clEnqueueCopyBufferToImage,
    clEnqueueMapBuffer,
    clEnqueueMapImage,
    clEnqueueUnmapMemObject,
    clEnqueueNDRangeKernel,
    clEnqueueTask,
    clEnqueueNativeKernel,
    clEnqueueMarker,
    clEnqueueWaitForEvents,
    clEnqueueBarrier,
    clGetExtensionFunctionAddress,
    no_object_3, // clCreateFromGLBuffer
    no_object_5, // clCreateFromGLTexture2D
    no_object_5, // clCreateFromGLTexture3D
    no_object_3, // clCreateFromGLRenderbuffer
    no_extension, // clGetGLObjectInfo
    no_extension, // clGetGLTextureInfo
    no_extension, // clEnqueueAcquireGLObjects
    no_extension, // clEnqueueReleaseGLObjects
    no_extension, // clGetGLContextInfoKHR
    no_extension, // clGetDeviceIDsFromD3D10KHR
    no_object_3, // clCreateFromD3D10BufferKHR
    no_object_4, // clCreateFromD3D10Texture2DKHR
    no_object_4, // clCreateFromD3D10Texture3DKHR
    no_extension, // clEnqueueAcquireD3D10ObjectsKHR
    no_extension, // clEnqueueReleaseD3D10ObjectsKHR
    clSetEventCallback,
    clCreateSubBuffer,
    clSetMemObjectDestructorCallback,
    clCreateUserEvent,
    clSetUserEventStatus,
    clEnqueueReadBufferRect,
    clEnqueueWriteBufferRect,
    clEnqueueCopyBufferRect,
    no_extension, // clCreateSubDevicesEXT
    no_extension, // clRetainDeviceEXT
    no_extension, // clReleaseDeviceEXT
    no_object_2, // clCreateEventFromGLsyncKHR
    clCreateSubDevices,
    clRetainDevice,
    clReleaseDevice,
    clCreateImage,
    clCreateProgramWithBuiltInKernels,
    clCompileProgram,
    clLinkProgram,
    clUnloadPlatformCompiler,
    clGetKernelArgInfo,
    clEnqueueFillBuffer,
    clEnqueueFillImage,
    clEnqueueMigrateMemObjects,
    clEnqueueMarkerWithWaitList,
    clEnqueueBarrierWithWaitList,
    clGetExtensionFunctionAddressForPlatform,
    no_object_5, // clCreateFromGLTexture
    no_extension, // clGetDeviceIDsFromD3D11KHR
    no_object_3, // clCreateFromD3D11BufferKHR
    no_object_4, // clCreateFromD3D11Texture2DKHR
    no_object_4, // clCreateFromD3D11Texture3DKHR
    no_object_5, // clCreateFromDX9MediaSurfaceKHR
    no_extension, // clEnqueueAcquireD3D11ObjectsKHR
    no_extension, // clEnqueueReleaseD3D11ObjectsKHR
    no_extension, // clGetDeviceIDsFromDX9MediaAdapterKHR
    no_extension, // clEnqueueAcquireDX9MediaSurfacesKHR
    no_extension, // clEnqueueReleaseDX9MediaSurfacesKHR
    no_object_5, // clCreateFromEGLImageKHR
    no_extension, // clEnqueueAcquireEGLObjectsKHR
    no_extension, // clEnqueueReleaseEGLObjectsKHR
    no_object_3, // clCreateEventFromEGLSyncKHR
    clCreateCommandQueueWithProperties,
    clCreatePipe,
    clGetPipeInfo,
    clSVMAlloc,
    clSVMFree,
    clEnqueueSVMFree,
    clEnqueueSVMMemcpy,
    clEnqueueSVMMemFill,
    clEnqueueSVMMap,
    clEnqueueSVMUnmap,
    clCreateSamplerWithProperties,
    clSetKernelArgSVMPointer,
    clSetKernelExecInfo,
    clGetKernelSubGroupInfo, // clGetKernelSubGroupInfoKHR
    clCloneKernel,
    clCreateProgramWithIL,
    clEnqueueSVMMigrateMem,
    clGetDeviceAndHostTimer,
    clGetHostTimer,
    clGetKernelSubGroupInfo,
    clSetDefaultDeviceCommandQueue,
    clSetProgramReleaseCallback,
    clSetProgramSpecializationConstant,
    clCreateBufferWithProperties,
    clCreateImageWithProperties,
    clSetContextDestructorCallback,
    clGetKernelSuggestedLocalWorkSize,
};
