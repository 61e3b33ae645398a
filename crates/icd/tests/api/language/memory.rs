//! Generic pointers, variables at program scope, and images that a kernel reads and writes.

use super::*;

#[test]
fn a_generic_pointer_knows_its_space() {
    on_both_tiers(|| {
        let s = Setup::new();
        let source = "
            global int variable;
            int name(int *p) {
                return (to_global(p) != NULL) + 2 * (to_local(p) != NULL) + 4 * (to_private(p) != NULL)
                    + 8 * (get_fence(p) == CLK_LOCAL_MEM_FENCE);
            }
            __attribute__((noinline)) int of_own(int at) {
                int own[2], *choices[] = {own + 2, &variable};
                return name(choices[at]);
            }
            kernel void k(global int *all, local int *given) {
                local int shared[20];
                int id = get_global_id(0), small = 0, large[6000];
                int *choices[] = {all + id, &variable, shared + get_local_id(0), given, &small, large + id, NULL};
                int *chosen = choices[all[id]];
                if (to_private(chosen)) *chosen = 100;
                barrier(CLK_LOCAL_MEM_FENCE);
                int known = name(all) + name(shared) + name(&small) + of_own(all[id] / 7);
                all[id] = name(chosen) + small + 1000 * known;
            }";
        let k = kernel(&s, source);
        ok!(clSetKernelArg(k, 1, 4, null()));
        let choices = Vec::from_iter((0..40).map(|id| id % 7));
        let expected = choices.iter().map(|&at| 19_000 + [1, 1, 10, 10, 104, 4, 0][at as usize]);
        for local in [20, 1] {
            assert_eq!(
                run::<i32>(&s, k, &choices, &[40], &[local]),
                Vec::from_iter(expected.clone())
            );
        }
    });
}

#[test]
fn a_work_item_alone_keeps_its_local_variables() {
    on_both_tiers(|| {
        let s = Setup::new();
        let source = "kernel void k(global int *all) {
            local int shared;
            int own, *chosen = all[get_global_id(0)] ? (int *)&shared : (int *)&own;
            all[get_global_id(0)] = to_local(chosen) ? 7 : 8;
        }";
        assert_eq!(run(&s, kernel(&s, source), &[0, 1, 1, 0], &[4], &[1]), [8, 7, 7, 8]);
    });
}

#[test]
fn variables_are_as_aligned_as_they_ask() {
    on_both_tiers(|| {
        let s = Setup::new();
        let source = "
            constant int fixed[2] __attribute__((aligned(2048))) = {1, 2};
            global int counts[2] __attribute__((aligned(8192)));
            kernel void k(global uint *all) {
                local uchar first[4];
                local uint wide[4] __attribute__((aligned(4096)));
                local uint last[4] __attribute__((aligned(256)));
                uint own = get_local_id(0), other = get_local_size(0) - 1 - own;
                first[own] = 1, wide[own] = get_global_id(0), last[own] = 100;
                barrier(CLK_LOCAL_MEM_FENCE);
                uint off = (size_t)wide % 4096 + (size_t)last % 256
                    + (size_t)fixed % 2048 + (size_t)counts % 8192;
                all[get_global_id(0)] = first[other] + wide[other] + last[other] + 1000 * off;
            }";
        let k = kernel(&s, source);
        for local in [4, 1] {
            let expected = Vec::from_iter((0..16).map(|id| 101 + (id ^ (local - 1))));
            assert_eq!(run::<u32>(&s, k, &[0; 16], &[16], &[local as usize]), expected);
        }
    });
}

#[test]
fn variables_belong_to_the_program() {
    on_both_tiers(|| {
        let s = Setup::new();
        let source = "
            int table[4] = {1, 2, 3, 4};
            global int *global cursor = table + 1;
            kernel void advance(global int *out) { static int calls; *cursor++ += 10 * ++calls; }
            kernel void show(global int *out) { out[get_global_id(0)] = table[get_global_id(0)]; }";
        for _ in 0..2 {
            let program = program(&s, source, c"-cl-std=CL2.0");
            let [advance, show] = [c"advance", c"show"]
                .map(|name| make!(clCreateKernel(program, name.as_ptr())).unwrap());
            (0..2).for_each(|_| _ = run(&s, advance, &[0], &[1], &[1]));
            assert_eq!(run(&s, show, &[0; 4], &[4], &[4]), [1, 12, 23, 4]);
            let total = CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE;
            assert_eq!(info!(usize, clGetProgramBuildInfo(program, s.device, total)), 28);
        }
    });
}

#[test]
fn a_kernel_reads_what_it_wrote_to_an_image() {
    on_both_tiers(|| {
        let s = Setup::new();
        let source = "kernel void k(global int *out, read_write image2d_t image) {
            int2 at = (int2)(get_global_id(0), get_global_id(1));
            write_imagei(image, at, read_imagei(image, at) * 3);
            atomic_work_item_fence(CLK_IMAGE_MEM_FENCE, memory_order_acq_rel, memory_scope_work_item);
            write_imagei(image, at, read_imagei(image, at) + 1);
            work_group_barrier(CLK_IMAGE_MEM_FENCE);
            out[get_global_linear_id()] = read_imagei(image, (int2)(15 - at.x, at.y)).x;
        }";
        let format =
            cl_image_format { image_channel_order: CL_R, image_channel_data_type: CL_SIGNED_INT16 };
        let mut pixels = Vec::from_iter(0..32i16);
        let (flags, host) = (CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR, pixels.as_mut_ptr().cast());
        let image = make!(clCreateImage2D(s.context, flags, &format, 16, 2, 0, host)).unwrap();
        let k = kernel(&s, source);
        arg(k, 1, image);
        let expected = Vec::from_iter((0..32).map(|at| (at ^ 15) * 3 + 1));
        assert_eq!(run(&s, k, &[0; 32], &[16, 2], &[16, 1]), expected);
    });
}

#[test]
fn what_only_dead_code_names_is_not_missed() {
    on_both_tiers(|| {
        let s = Setup::new();
        let source = r#"constant int unused[2] = {1, 2}, table[2] = {3, 4};
        int look_up(int at) { return unused[at]; }
        kernel void k(global int *out) {
            if (0) printf("%d %d", table[out[0]], look_up(out[1]));
            out[get_global_id(0)] = 7;
            return;
            out[0] = table[out[1]];
        }"#;
        assert_eq!(run(&s, kernel(&s, source), &[0; 64], &[64], &[16]), [7; 64]);
    });
}
