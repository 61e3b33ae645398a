//! Buffers: flags, sub-buffers, rectangles, fills and maps.

use crate::kit::*;

fn sub_buffer(parent: cl_mem, flags: u64, origin: usize, size: usize) -> Result<cl_mem, cl_int> {
    let region = cl_buffer_region { origin, size };
    make!(clCreateSubBuffer(
        parent,
        flags,
        CL_BUFFER_CREATE_TYPE_REGION,
        (&raw const region).cast()
    ))
}

fn ramp(length: usize) -> Vec<u8> {
    (0..length).map(|i| (i % 251) as u8).collect()
}

#[test]
fn flags_and_sizes_are_checked() {
    let (s, mut byte) = (Setup::new(), 0_u8);
    let host: *mut c_void = (&raw mut byte).cast();
    for (flags, size, host, want) in [
        (CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY, 1, null_mut(), CL_INVALID_VALUE),
        (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR, 1, host, CL_INVALID_VALUE),
        (1 << 40, 1, null_mut(), CL_INVALID_VALUE),
        (CL_MEM_COPY_HOST_PTR, 1, null_mut(), CL_INVALID_HOST_PTR),
        (0, 1, host, CL_INVALID_HOST_PTR),
        (0, 0, null_mut(), CL_INVALID_BUFFER_SIZE),
        (0, usize::MAX, null_mut(), CL_INVALID_BUFFER_SIZE),
    ] {
        assert_eq!(make!(clCreateBuffer(s.context, flags, size, host)), Err(want));
    }
    let hidden =
        make!(clCreateBufferWithProperties(s.context, &0, CL_MEM_HOST_WRITE_ONLY, 1, null_mut()))
            .unwrap();
    assert_eq!(infos!(u64, clGetMemObjectInfo(hidden, CL_MEM_PROPERTIES)), [0]);
    let read = cl!(clEnqueueReadBuffer(s.queue, hidden, 1, 0, 1, host, 0, null(), null_mut()));
    assert_eq!(read, CL_INVALID_OPERATION);
    for (offset, want) in [(0, CL_SUCCESS), (1, CL_INVALID_VALUE), (usize::MAX, CL_INVALID_VALUE)] {
        assert_eq!(
            cl!(clEnqueueWriteBuffer(s.queue, hidden, 1, offset, 1, host, 0, null(), null_mut())),
            want
        );
    }
}

#[test]
fn sub_buffers_share_their_parents_bytes_and_narrow_its_flags() {
    let (s, mut want) = (Setup::new(), ramp(512));
    let parent = s.buffer(&want);
    let (low, high) =
        (sub_buffer(parent, 0, 0, 200).unwrap(), sub_buffer(parent, 0, 128, 300).unwrap());
    let copy =
        |size| cl!(clEnqueueCopyBuffer(s.queue, low, high, 0, 0, size, 0, null(), null_mut()));
    assert_eq!((copy(129), copy(128)), (CL_MEM_COPY_OVERLAP, CL_SUCCESS));
    want.copy_within(0..128, 128);
    assert_eq!(s.read::<u8>(parent), want);
    assert_eq!(info!(usize, clGetMemObjectInfo(high, CL_MEM_OFFSET)), 128);
    assert_eq!(info!(cl_mem, clGetMemObjectInfo(high, CL_MEM_ASSOCIATED_MEMOBJECT)), parent);
    assert_eq!(sub_buffer(parent, 0, 4, 4), Err(CL_MISALIGNED_SUB_BUFFER_OFFSET));
    assert_eq!(sub_buffer(parent, 0, 256, 257), Err(CL_INVALID_VALUE));
    assert_eq!(sub_buffer(low, 0, 0, 4), Err(CL_INVALID_MEM_OBJECT));
    let constant = make!(clCreateBuffer(s.context, CL_MEM_READ_ONLY, 8, null_mut())).unwrap();
    assert_eq!(sub_buffer(constant, CL_MEM_READ_WRITE, 0, 4), Err(CL_INVALID_VALUE));
    let view = sub_buffer(constant, 0, 0, 4).unwrap();
    assert_eq!(info!(u64, clGetMemObjectInfo(view, CL_MEM_FLAGS)), CL_MEM_READ_ONLY);
}

#[test]
fn rectangles_follow_both_sets_of_pitches() {
    let (s, bytes) = (Setup::new(), ramp(400));
    let buffer = s.buffer(&bytes);
    let (origin, host_origin, region, mut got) = ([2, 1, 1], [1, 0, 0], [3, 2, 2], [0_u8; 24]);
    let mut read = |origin: [usize; 3], row| {
        cl!(clEnqueueReadBufferRect(
            s.queue,
            buffer,
            1,
            origin.as_ptr(),
            host_origin.as_ptr(),
            region.as_ptr(),
            row,
            100,
            4,
            12,
            got.as_mut_ptr().cast(),
            0,
            null(),
            null_mut()
        ))
    };
    assert_eq!(read(origin, 2), CL_INVALID_VALUE);
    assert_eq!(read([0, 0, 3], 10), CL_INVALID_VALUE);
    assert_eq!(read([0, usize::MAX / 5, 0], 10), CL_INVALID_VALUE);
    assert_eq!(read(origin, 10), CL_SUCCESS);
    assert_eq!(got[..12], [0, 112, 113, 114, 0, 122, 123, 124, 0, 0, 0, 0]);
    assert_eq!(got[12..], [0, 212, 213, 214, 0, 222, 223, 224, 0, 0, 0, 0]);

    // Columns of one buffer interleave without overlapping.
    let shift = |by| {
        let (from, to, region) = ([0; 3], [by, 0, 0], [5, 40, 1]);
        cl!(clEnqueueCopyBufferRect(
            s.queue,
            buffer,
            buffer,
            from.as_ptr(),
            to.as_ptr(),
            region.as_ptr(),
            10,
            0,
            10,
            0,
            0,
            null(),
            null_mut()
        ))
    };
    assert_eq!((shift(4), shift(5)), (CL_MEM_COPY_OVERLAP, CL_SUCCESS));
    let want: Vec<u8> = (0..400).map(|i| bytes[i - i % 10 + i % 5]).collect();
    assert_eq!(s.read::<u8>(buffer), want);
}

#[test]
fn fills_repeat_a_pattern_that_was_copied_at_once() {
    let (s, size) = (Setup::new(), 1 << 20);
    let (buffer, gate, mut pattern) = (s.buffer(&vec![0_u8; size]), s.gate(), [1_u8, 2, 3, 4]);
    let fill = |pattern: &[u8], offset| {
        cl!(clEnqueueFillBuffer(
            s.queue,
            buffer,
            pattern.as_ptr().cast(),
            pattern.len(),
            offset,
            size - 16,
            1,
            &gate,
            null_mut()
        ))
    };
    assert_eq!(fill(&pattern[..3], 0), CL_INVALID_VALUE);
    assert_eq!(fill(&pattern, 2), CL_INVALID_VALUE);
    assert_eq!(fill(&pattern, 4), CL_SUCCESS);
    pattern.fill(9);
    ok!(clSetUserEventStatus(gate, CL_COMPLETE));
    assert!(
        s.read::<u8>(buffer)
            == [vec![0; 4], [1, 2, 3, 4].repeat(size / 4 - 4), vec![0; 12]].concat()
    );
}

#[test]
fn the_applications_memory_is_used_and_mapped_in_place() {
    let (s, mut bytes) = (Setup::new(), ramp(65));
    let host: *mut c_void = bytes[1..].as_mut_ptr().cast();
    let buffer = make!(clCreateBuffer(s.context, CL_MEM_USE_HOST_PTR, 64, host)).unwrap();
    let map =
        |flags| make!(clEnqueueMapBuffer(s.queue, buffer, 1, flags, 8, 8, 0, null(), null_mut()));
    assert_eq!(map(CL_MAP_READ | CL_MAP_WRITE_INVALIDATE_REGION), Err(CL_INVALID_VALUE));
    let mapped = map(CL_MAP_WRITE).unwrap();
    assert_eq!(mapped, host.wrapping_byte_add(8));
    assert_eq!(info!(u32, clGetMemObjectInfo(buffer, CL_MEM_MAP_COUNT)), 1);
    let unmap = || cl!(clEnqueueUnmapMemObject(s.queue, buffer, mapped, 0, null(), null_mut()));
    assert_eq!((unmap(), unmap()), (CL_SUCCESS, CL_INVALID_VALUE));
    ok!(clEnqueueMigrateMemObjects(
        s.queue,
        1,
        &buffer,
        CL_MIGRATE_MEM_OBJECT_HOST,
        0,
        null(),
        null_mut()
    ));

    // Reading into its own memory, at the same place and then one byte along.
    ok!(clEnqueueReadBuffer(s.queue, buffer, 1, 0, 64, host, 0, null(), null_mut()));
    ok!(clEnqueueReadBuffer(s.queue, buffer, 1, 1, 63, host, 0, null(), null_mut()));
    assert_eq!(bytes[1..64], ramp(65)[2..]);
}
