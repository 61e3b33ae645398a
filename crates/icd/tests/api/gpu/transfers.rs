//! Memory, and each way in which bytes reach the GPU and come back.

use super::{gpu, with_gpu};
use crate::kit::*;

fn noise(size: usize, seed: u32) -> Vec<u8> {
    let words = (0..size.div_ceil(4) as u32).map(|at| (at ^ seed).wrapping_mul(0x9E37_79B1));
    words.flat_map(u32::to_le_bytes).take(size).collect()
}

fn empty(s: &Setup, flags: cl_mem_flags, size: usize) -> cl_mem {
    make!(clCreateBuffer(s.context, flags, size, null_mut())).unwrap()
}

/// Makes the GPU's copy of a buffer the only one that is current.
fn touch(s: &Setup, buffer: cl_mem) -> cl_int {
    let k = s.kernel("kernel void k(volatile global uchar *v) { v[0] = v[0]; }");
    arg(k, 0, buffer);
    let (one, none) = (&1, null_mut());
    let code = cl!(clEnqueueNDRangeKernel(s.queue, k, 1, null(), one, null(), 0, null(), none));
    if code == CL_SUCCESS { cl!(clFinish(s.queue)) } else { code }
}

#[test]
fn ranges_of_every_size_go_up_and_come_down() {
    with_gpu(&[("WEFT_THREADS", "3")], || {
        let (s, room) = (gpu(), 7 << 20);
        let (buffer, pinned) = (empty(&s, 0, room), empty(&s, CL_MEM_ALLOC_HOST_PTR, room));
        let (flags, none) = (CL_MAP_READ | CL_MAP_WRITE, null_mut());
        let mapped = make!(clEnqueueMapBuffer(s.queue, pinned, 1, flags, 0, room, 0, null(), none));
        let mapped = mapped.unwrap();
        for size in [1, 32 << 10, (32 << 10) + 1, (256 << 10) + 3, room - 5] {
            let (sent, mut got) = (noise(size, size as u32), vec![0_u8; size]);
            let write = |at, from| {
                ok!(clEnqueueWriteBuffer(s.queue, buffer, 0, at, size, from, 0, null(), none));
            };
            let read = |at, to, blocking| {
                ok!(clEnqueueReadBuffer(s.queue, buffer, blocking, at, size, to, 0, null(), none));
            };
            write(5, sent.as_ptr().cast());
            read(5, mapped, 0);
            write(0, mapped);
            read(0, got.as_mut_ptr().cast(), 1);
            assert!(got == sent, "{size}");
        }
    });
}

#[test]
fn boxes_with_odd_pitches_go_up_and_come_down() {
    with_gpu(&[], || {
        let s = gpu();
        for region in [[3, 2, 50], [7, 1, 9], [1000, 101, 7], [300_001, 2, 2]] {
            let (row, host_row) = (region[0] + 6, region[0] + 1);
            let (slice, host_slice) = (row * (region[1] + 1), host_row * region[1]);
            let (mut want, sent) = (noise(slice * region[2], 1), noise(host_slice * region[2], 2));
            let (buffer, mut got, mut back) =
                (s.buffer(&want), vec![0; sent.len()], vec![0; sent.len()]);
            assert_eq!(touch(&s, buffer), CL_SUCCESS);
            for (y, z) in (0..region[1]).flat_map(|y| (0..region[2]).map(move |z| (y, z))) {
                let bytes = &sent[y * host_row + z * host_slice..][..region[0]];
                want[5 + (y + 1) * row + z * slice..][..region[0]].copy_from_slice(bytes);
                back[y * host_row + z * host_slice..][..region[0]].copy_from_slice(bytes);
            }
            macro_rules! transfer {
                ($name:ident, $host:expr) => {
                    ok!($name(
                        s.queue,
                        buffer,
                        1,
                        [5, 1, 0].as_ptr(),
                        [0; 3].as_ptr(),
                        region.as_ptr(),
                        row,
                        slice,
                        host_row,
                        host_slice,
                        $host.cast(),
                        0,
                        null(),
                        null_mut()
                    ))
                };
            }
            transfer!(clEnqueueWriteBufferRect, sent.as_ptr());
            transfer!(clEnqueueReadBufferRect, got.as_mut_ptr());
            assert!(got == back && s.read::<u8>(buffer) == want, "{region:?}");
        }
    });
}

#[test]
fn patterns_of_every_length_fill_their_range_and_no_more() {
    with_gpu(&[], || {
        let (s, mut want) = (gpu(), noise(200_000, 0));
        let buffer = s.buffer(&want);
        assert_eq!(touch(&s, buffer), CL_SUCCESS);
        for (length, period) in (0..8).flat_map(|log2| [1, 2, 4, 128].map(|it| (1 << log2, it))) {
            let pattern = &noise(period, length as u32).repeat(128)[..length];
            for (at, size) in [(0, 1024), (length, (150_000 / length) * length - length)] {
                let (bytes, none) = (pattern.as_ptr().cast(), null_mut());
                ok!(clEnqueueFillBuffer(s.queue, buffer, bytes, length, at, size, 0, null(), none));
                want[at..][..size].copy_from_slice(&pattern.repeat(size / length));
                assert!(s.read::<u8>(buffer) == want, "{length} {period} {at}");
            }
        }
    });
}

#[test]
fn texels_of_three_bytes_fill_their_box_and_no_more() {
    with_gpu(&[], || {
        let (s, mut want, none) = (gpu(), noise(3 * 1104 * 3, 0), null_mut());
        let mut format = cl_image_format {
            image_channel_order: CL_sRGB,
            image_channel_data_type: CL_UNORM_INT8,
        };
        let (flags, host) = (CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, want.as_mut_ptr().cast());
        let image =
            make!(clCreateImage2D(s.context, flags, &mut format, 1104, 3, 0, host)).unwrap();
        for (left, width, texel) in
            [(16, 1056, [255, 0, 0]), (1, 1101, [0, 255, 0]), (2, 2, [0, 0, 255])]
        {
            let colour = [texel[0], texel[1], texel[2], 0].map(|byte: u8| f32::from(byte / 255));
            let (origin, region, mut got) = ([left, 1, 0], [width, 2, 1], vec![0_u8; want.len()]);
            let (colour, origin, region) =
                (colour.as_ptr().cast(), origin.as_ptr(), region.as_ptr());
            ok!(clEnqueueFillImage(s.queue, image, colour, origin, region, 0, null(), none));
            for row in 1..3 {
                want[3 * (1104 * row + left)..][..3 * width].copy_from_slice(&texel.repeat(width));
            }
            let (start, all, to) = ([0; 3], [1104, 3, 1], got.as_mut_ptr().cast());
            let (start, all) = (start.as_ptr(), all.as_ptr());
            ok!(clEnqueueReadImage(s.queue, image, 1, start, all, 0, 0, to, 0, null(), none));
            assert!(got == want, "{left} {width}");
        }
    });
}

#[test]
fn running_out_of_memory_is_an_error_that_passes() {
    with_gpu(&[("STAND_IN_MEGABYTES", "16")], || {
        let s = gpu();
        let size = info!(u64, clGetDeviceInfo(s.device, CL_DEVICE_MAX_MEM_ALLOC_SIZE)) as usize;
        let buffers = [(); 5].map(|()| empty(&s, 0, size));
        let failure = buffers.iter().map(|&it| touch(&s, it)).find(|&code| code != CL_SUCCESS);
        assert_eq!(failure, Some(CL_MEM_OBJECT_ALLOCATION_FAILURE));
        s.said("has no room");
        buffers.into_iter().for_each(|buffer| ok!(clReleaseMemObject(buffer)));
        assert_eq!(touch(&s, empty(&s, 0, size)), CL_SUCCESS);
    });
}
