//! The table of functions that programs call. `include/weft/library.h` declares it.
//!
//! Built programs hold its layout, so an entry never moves or changes. New ones go at the end, with
//! a new [`VERSION`].

use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::Ordering::Relaxed;

use weftcl_runtime::Work;
use weftcl_runtime::device::{Bytes, Extent, Strided};

use crate::device::{self, Devices};
use crate::error::{LAST, Result, conclude};
use crate::graph::Graph;
use crate::launch::{Configuration, launch};
use crate::memory::{self, Direction, Kind, Release};
use crate::stream::{Event, Stream, Streams};
use crate::{calls, module};

const VERSION: u32 = 3;

/// The table for a program that was built for this version; null if that is later than ours.
pub fn table(version: u32, devices: Devices) -> *const c_void {
    device::SOURCE.get_or_init(|| devices);
    if version <= VERSION { (&raw const TABLE).cast() } else { std::ptr::null() }
}

/// Where a function leaves a result. The program vouches for it, unless it is null.
#[repr(transparent)]
struct Out<T>(*mut T);

impl<T> Out<T> {
    fn put(self, value: impl FnOnce() -> Result<T>) -> Result {
        ensure!(!self.0.is_null(), InvalidValue, "there is no place for the result");
        // SAFETY: the program gave room for one.
        value().map(|value| unsafe { self.0.write(value) })
    }
}

#[repr(C)]
struct Description {
    name: [u8; 256],
    memory: usize,
    free_memory: usize,
    shared_bytes: usize,
    cache_bytes: usize,
    multiprocessors: u32,
    megahertz: u32,
    is_host: u32,
}

#[repr(C)]
struct KernelDescription {
    shared_bytes: usize,
    local_bytes: usize,
    max_threads: u32,
}

/// An address and its two pitches, or the three sizes of a box.
#[repr(C)]
#[derive(Clone, Copy)]
struct Triple([usize; 3]);

impl Triple {
    fn corner(self) -> Strided {
        let [address, row_pitch, slice_pitch] = self.0;
        Strided { address, row_pitch, slice_pitch }
    }

    fn extent(self) -> Extent {
        let [row_bytes, rows, slices] = self.0;
        Extent { row_bytes, rows, slices }
    }
}

macro_rules! table {
    ($($name:ident($($param:ident: $ty:ty),*) $body:block)*) => {
        #[repr(C)]
        struct Table {
            last_error: extern "C" fn() -> *mut i32,
            $($name: unsafe extern "C" fn($($ty),*) -> i32,)*
        }

        static TABLE: Table = Table {
            last_error,
            $($name: {
                unsafe extern "C" fn $name($($param: $ty),*) -> i32 {
                    conclude(|| $body)
                }
                $name
            },)*
        };
    };
}

extern "C" fn last_error() -> *mut i32 {
    LAST.with(std::cell::Cell::as_ptr)
}

table! {
    register_module(number: Out<usize>, contents: *const c_char) {
        // SAFETY: `weft cc` ends the contents with a NUL.
        number.put(|| Ok(module::register(unsafe { CStr::from_ptr(contents) })))
    }
    register_symbol(number: usize, host: usize, name: *const c_char, is_variable: bool) {
        // SAFETY: the compiler passes a string, and the address of the stub or the shadow.
        unsafe { module::register_symbol(number, host, CStr::from_ptr(name), is_variable) };
        Ok(())
    }
    settle() {
        device::started().iter().try_for_each(|gpu| gpu.streams.finish())
    }

    count_devices(count: Out<i32>) {
        count.put(|| Ok(device::all()?.len() as i32))
    }
    current_device(number: Out<i32>) {
        number.put(|| Ok(device::current()?.number as i32))
    }
    select_device(number: i32) {
        device::select(number)
    }
    describe_device(description: Out<Description>, number: i32) {
        description.put(|| describe(device::numbered(number)?))
    }
    synchronize() {
        let gpu = device::current()?;
        gpu.streams.finish().and_then(|()| gpu.health())
    }
    reset() {
        let gpu = device::current()?;
        let finished = gpu.streams.finish();
        gpu.streams.clear();
        module::unload_all(gpu);
        Graph::destroy_all(gpu);
        memory::release_all(gpu);
        gpu.heap.reset();
        gpu.status().store(0, Relaxed);
        finished
    }

    allocate(address: Out<usize>, size: usize, kind: u32) {
        let kind = [Kind::Device, Kind::Managed].into_iter().find(|&each| each as u32 == kind);
        address.put(|| memory::allocate(device::current()?, size, kind.unwrap_or(Kind::Pinned)))
    }
    release(address: usize, is_pinned: bool) {
        memory::release(address, if is_pinned { Release::FreeHost } else { Release::Free })
    }
    locate(kind: Out<u32>, number: Out<i32>, address: usize) {
        let found = memory::find_or_load(device::current()?, address);
        kind.put(|| Ok(found.map_or(Kind::Pageable, memory::Object::stated_kind) as u32))?;
        number.put(|| Ok(found.map_or(-2, |object| object.device as i32)))
    }
    variable(address: Out<usize>, size: Out<usize>, shadow: usize) {
        let bytes = module::variable(device::current()?, shadow)?;
        address.put(|| Ok(bytes.address)).and(size.put(|| Ok(bytes.size)))
    }
    copy(to: Triple, from: Triple, extent: Triple, direction: u32, stream: usize, blocking: bool) {
        let (direction, stream) = (Direction::new(direction)?, Stream::find(stream)?);
        // SAFETY: the program vouches for its own memory.
        unsafe { memory::copy(&stream, to.corner(), from.corner(), extent.extent(), direction, blocking) }
    }
    fill(to: Triple, value: u8, extent: Triple, stream: usize, blocking: bool) {
        memory::fill(&*Stream::find(stream)?, to.corner(), value, extent.extent(), blocking)
    }

    create_stream(handle: Out<usize>, blocking: bool) {
        handle.put(|| Ok(Streams::create(device::current()?, blocking)))
    }
    destroy_stream(handle: usize) {
        Stream::destroy(handle)
    }
    wait_stream(handle: usize, blocking: bool) {
        Stream::find(handle)?.wait(blocking)
    }
    follow_event(stream: usize, event: usize) {
        Stream::find(stream)?.follow(&*Event::find(event)?)
    }
    call_host(stream: usize, function: Option<extern "C" fn(usize)>, data: usize) {
        let function = function.ok_or_else(|| error!(InvalidValue, "the function is null"))?;
        let stream = Stream::find(stream)?;
        stream.submit(Work::host(move || function(data), Vec::new()), false).map(|()| stream.flush())
    }

    create_event(handle: Out<usize>, is_timed: bool) {
        handle.put(|| Ok(Event::create(is_timed)))
    }
    destroy_event(handle: usize) {
        Event::destroy(handle)
    }
    record_event(event: usize, stream: usize) {
        Stream::find(stream)?.record(&*Event::find(event)?)
    }
    wait_event(handle: usize, blocking: bool) {
        Event::find(handle)?.wait(blocking)
    }
    elapsed(milliseconds: Out<f32>, start: usize, end: usize) {
        let (start, end) = (Event::find(start)?.time()?, Event::find(end)?.time()?);
        milliseconds.put(|| Ok(end.wrapping_sub(start) as i64 as f32 / 1e6))
    }

    describe_kernel(description: Out<KernelDescription>, stub: usize) {
        let kernel = module::kernel(device::current()?, stub)?;
        let [shared_bytes, local_bytes] =
            [kernel.limits.local_memory, kernel.limits.private_memory].map(|bytes| bytes as usize);
        description.put(|| Ok(KernelDescription { shared_bytes, local_bytes, max_threads: kernel.max_threads() }))
    }
    launch_kernel(stub: usize, configuration: Configuration, values: *const *const u8) {
        // SAFETY: the compiler's stub, or the program, passes the kernel's arguments.
        unsafe { launch(stub, configuration, values) }
    }

    // Since version 2.
    register_host(address: usize, size: usize) {
        // SAFETY: the program vouches for its own memory.
        unsafe { memory::register(device::current()?, Bytes { address, size }, Release::Unregister) }
    }
    unregister_host(address: usize) {
        memory::release(address, Release::Unregister)
    }
    heap_limit(bytes: Out<usize>) {
        bytes.put(|| Ok(device::current()?.heap.limit()))
    }
    limit_heap(bytes: usize) {
        device::current()?.heap.set_limit(bytes)
    }

    create_graph(handle: Out<usize>) {
        handle.put(|| Ok(Graph::create()))
    }
    destroy_graph(handle: usize) {
        Graph::destroy(handle)
    }
    assign_graph(to: usize, from: usize) {
        Graph::find(to)?.assign(&*Graph::find(from)?);
        Ok(())
    }
    launch_graph(graph: usize, stream: usize) {
        Graph::find(graph)?.launch(&*Stream::find(stream)?)
    }
    begin_capture(stream: usize, graph: usize) {
        Stream::find(stream)?.begin_capture(Graph::find(graph)?)
    }
    end_capture(graph: Out<usize>, stream: usize) {
        graph.put(|| Stream::find(stream)?.end_capture())
    }
    is_captured(answer: Out<bool>, stream: usize) {
        answer.put(|| Ok(Stream::find(stream)?.capture().is_some()))
    }

    // Since version 3.
    begin_call(must_end: Out<bool>, name: *const c_char, is_hip: bool) {
        // SAFETY: the headers pass a function's name.
        must_end.put(|| Ok(calls::begin(|| unsafe { CStr::from_ptr(name) }, is_hip)))
    }
    fail_call(code: i32) {
        calls::failed(code);
        Ok(())
    }
    end_call() {
        calls::end();
        Ok(())
    }
}

fn describe(gpu: &device::Gpu) -> Result<Description> {
    let (info, mut name) = (gpu.device.info(), [0; 256]);
    name[..255].iter_mut().zip(info.name.bytes()).for_each(|(place, byte)| *place = byte);
    let memory = info.global_memory as usize;
    Ok(Description {
        name,
        memory,
        free_memory: memory.saturating_sub(memory::used_bytes(gpu)),
        shared_bytes: info.local_memory as usize,
        cache_bytes: info.cache_size as usize,
        multiprocessors: info.compute_units,
        megahertz: info.clock_mhz,
        is_host: gpu.is_host().into(),
    })
}
