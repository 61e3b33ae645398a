//! Programs in SPIR-V. The `.txt` files are modules that say what their instructions give.

mod assemble;
mod malformed;

use self::assemble::{Assembly, SHARE, SLOT};
use crate::kit::*;
use crate::process::on_both_tiers;
use crate::programs::{binary, link, load, object, result};

const ARITHMETIC: &str = include_str!("arithmetic.txt");
const CONTROL: &str = include_str!("control.txt");
const GROUPS: &str = include_str!("groups.txt");
const MEMORY: &str = include_str!("memory.txt");

/// Its result is `scale * (count + 1)` if `on`, where `count + 1` is the length of an array too.
const SPECIAL: &str = "
    Decorate %on SpecId 1
    Decorate %count SpecId 2
    Decorate %scale SpecId 7
    %on = SpecConstantFalse %bool
    %count = SpecConstant %long 1
    %scale = SpecConstant %char 3
    %length = SpecConstantOp %long IAdd %count %long:1
    %bytes = TypeArray %char %length
    kernel
    %array = Variable %private.bytes Function
    %size = SizeOf %int %array
    %wide = UConvert %int %scale
    %product = IMul %int %size %wide
    Select %int %on %product %-1 => -1
    Return
    FunctionEnd";

/// A struct, a vector, local memory, an image and a sampler, through an entry point that only
/// forwards them. It adds up a little of each.
const ARGUMENTS: &str = r#"
    EntryPoint 6 %k "k"
    ExecutionModeId %k LocalSizeId %1 %1 %1
    ExecutionMode %k VecTypeHint 262149
    Name %record "struct.record"
    Name %out "out"
    Decorate %out FuncParamAttr NoAlias
    Decorate %given FuncParamAttr ByVal
    Decorate %p1 FuncParamAttr ByVal
    %record = TypeStruct %char %array3.int
    %image = TypeImage %void 1 0 0 0 0 0 0
    %sampler = TypeSampler
    %sampled = TypeSampledImage %image
    %literal = ConstantSampler %sampler 1 0 0
    %type = TypeFunction %void %global.int %private.record %int2 %local.int %image %sampler
    %inner = Function %void 0 %type
    %out = FunctionParameter %global.int
    %given = FunctionParameter %private.record
    %vector = FunctionParameter %int2
    %scratch = FunctionParameter %local.int
    %picture = FunctionParameter %image
    %how = FunctionParameter %sampler
    %start = Label
    %index = CompositeExtract %int %vector 1
    %place = AccessChain %private.int %given %1 %index
    %member = Load %int %place
    Store %scratch %member
    %a = Load %int %scratch
    %clamping = SampledImage %sampled %picture %literal
    %edge = ImageSampleExplicitLod %int4 %clamping %int2:5,0 2 %float:0
    %b = CompositeExtract %int %edge 0
    %bordering = SampledImage %sampled %picture %how
    %border = ImageSampleExplicitLod %int4 %bordering %int2:5,0 2 %float:0
    %c = CompositeExtract %int %border 0
    %extent = ImageQuerySizeLod %int2 %picture %0
    %d = CompositeExtract %int %extent 0
    %e = ImageQueryFormat %int %picture
    %ab = IAdd %int %a %b
    %cd = IAdd %int %c %d
    %abcd = IAdd %int %ab %cd
    %all = IAdd %int %abcd %e
    Store %out %all
    Return
    FunctionEnd
    %k = Function %void 0 %type
    %p0 = FunctionParameter %global.int
    %p1 = FunctionParameter %private.record
    %p2 = FunctionParameter %int2
    %p3 = FunctionParameter %local.int
    %p4 = FunctionParameter %image
    %p5 = FunctionParameter %sampler
    %k.start = Label
    %none = FunctionCall %void %inner %p0 %p1 %p2 %p3 %p4 %p5
    Return
    FunctionEnd"#;

/// Gives what `back` gives for its arguments, plus a member that `back` must not have changed.
const STRUCTS: &str = r#"
    Decorate %back LinkageAttributes "back" Import
    Decorate %there LinkageAttributes "there" Export
    Decorate %returned FuncParamAttr Sret
    Decorate %copied FuncParamAttr ByVal
    %returned = DecorationGroup
    %copied = DecorationGroup
    GroupDecorate %returned %r %back.r
    GroupDecorate %copied %a %b %back.a %back.b
    %small = TypeStruct %long
    %large = TypeStruct %array20.int
    %type = TypeFunction %void %private.small %private.small %private.large
    %back = Function %void 0 %type
    %back.r = FunctionParameter %private.small
    %back.a = FunctionParameter %private.small
    %back.b = FunctionParameter %private.large
    FunctionEnd
    %there = Function %void 0 %type
    %r = FunctionParameter %private.small
    %a = FunctionParameter %private.small
    %b = FunctionParameter %private.large
    %start = Label
    %none = FunctionCall %void %back %r %a %b
    %r.x = AccessChain %private.long %r %0
    %b.x = AccessChain %private.int %b %0 %19
    %given = Load %long %r.x
    %kept = Load %int %b.x
    %wide = SConvert %long %kept
    %sum = IAdd %long %given %wide
    Store %r.x %sum
    Return
    FunctionEnd"#;

fn create(s: &Setup, bytes: &[u8]) -> Result<cl_program, cl_int> {
    make!(clCreateProgramWithIL(s.context, bytes.as_ptr().cast(), bytes.len()))
}

fn program(s: &Setup, text: &str) -> cl_program {
    create(s, &Assembly::of(text).bytes()).unwrap()
}

fn compiled(s: &Setup, text: &str) -> cl_program {
    let program = program(s, text);
    ok!(clCompileProgram(program, 0, null(), null(), 0, null(), null_mut(), None, null_mut()));
    program
}

#[track_caller]
fn built(s: &Setup, program: cl_program) -> cl_program {
    assert_eq!(build(program, c"-cl-kernel-arg-info"), CL_SUCCESS, "{}", s.log(program));
    program
}

fn specialize<T>(program: cl_program, id: u32, value: T) -> cl_int {
    cl!(clSetProgramSpecializationConstant(program, id, size_of::<T>(), (&raw const value).cast()))
}

/// Runs one work-group, and looks at the results of its last work-item.
fn check(s: &Setup, text: &str, work_items: usize) {
    let Assembly { checks, .. } = Assembly::of(text);
    let k = make!(clCreateKernel(built(s, program(s, text)), c"k".as_ptr())).unwrap();
    let out = s.buffer(&vec![0_u8; SHARE * work_items]);
    arg(k, 0, out);
    let size = &raw const work_items;
    ok!(clEnqueueNDRangeKernel(s.queue, k, 1, null(), size, size, 0, null(), null_mut()));
    let results = &s.read::<u8>(out)[SHARE * (work_items - 1)..];
    assert!(SLOT * checks.len() <= SHARE);
    for ((line, wanted), slot) in checks.iter().zip(results.chunks(SLOT)) {
        assert_eq!(&slot[..wanted.len()], wanted, "{line}");
    }
}

#[test]
fn instructions_give_their_specified_results() {
    on_both_tiers(|| {
        [ARITHMETIC, CONTROL, MEMORY].iter().for_each(|text| check(&Setup::new(), text, 1))
    });
}

#[test]
fn work_items_act_together() {
    on_both_tiers(|| check(&Setup::new(), GROUPS, 38));
}

#[test]
fn a_sub_group_of_a_fixed_width_stays_in_step() {
    const TEXT: &str = "
        ExecutionMode %k 35 32
        %row = Variable %local.array32.int Workgroup
        kernel
        ControlBarrier %2 %2 %272
        %own = AccessChain %local.int %row %id
        %first = AccessChain %local.int %row %0
        Store %own %5 1
        Load %int %first 1 => 5
        Store %own %6 1
        Return
        FunctionEnd";
    on_both_tiers(|| check(&Setup::new(), TEXT, 32));
}

#[test]
fn sycl_has_sub_groups_of_32() {
    let text = "
        Source 4 100000
        kernel
        GroupIAdd %int %3 Reduce %1 => 32
        Return
        FunctionEnd";
    check(&Setup::new(), text, 64);
}

#[test]
fn in_sycl_all_read_a_broadcast_before_it_is_replaced() {
    const TEXT: &str = "
        Source 4 100000
        %word = Variable %local.int Workgroup
        kernel
        Store %word %5
        ControlBarrier %2 %2 %272
        Load %int %word => 5
        %first = IEqual %bool %id %long:0
        BranchConditional %first %replace %end
        %replace = Label
        Store %word %6
        Branch %end
        %end = Label
        Return
        FunctionEnd";
    on_both_tiers(|| check(&Setup::new(), TEXT, 128));
}

#[test]
fn an_execution_mode_forbids_contraction() {
    let rounded = CONTROL.replace("0x33800000", "0").replace("0xB3800000", "0");
    check(&Setup::new(), &format!("{rounded} ExecutionMode %k ContractionOff"), 1);
}

#[test]
fn an_execution_mode_fixes_the_number_of_sub_groups() {
    let s = Setup::new();
    for mode in ["Mode %k SubgroupsPerWorkgroup 3", "ModeId %k SubgroupsPerWorkgroupId %3"] {
        let text = format!("kernel\n Return\n FunctionEnd\n Execution{mode}");
        let k = make!(clCreateKernel(built(&s, program(&s, &text)), c"k".as_ptr())).unwrap();
        arg(k, 0, s.buffer(&[0]));
        let ask = |name, input: usize| {
            info!(usize, clGetKernelSubGroupInfo(k, s.device, name, 8, (&raw const input).cast()))
        };
        let width = ask(CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE, 1);
        let counts = [CL_KERNEL_COMPILE_NUM_SUB_GROUPS, CL_KERNEL_MAX_NUM_SUB_GROUPS];
        assert_eq!(counts.map(|name| ask(name, 0)), [3, 3]);
        let run = |global: [usize; 2], local: Option<[usize; 2]>| {
            let local = local.as_ref().map_or(null(), |local| local.as_ptr());
            let (global, none) = (global.as_ptr(), null_mut());
            cl!(clEnqueueNDRangeKernel(s.queue, k, 2, null(), global, local, 0, null(), none))
        };
        for size in [[3 * width, 1], [2 * width + 1, 1], [width, 3]] {
            assert_eq!([Some(size), None].map(|local| run(size, local)), [CL_SUCCESS; 2]);
        }
        for size in [[2 * width, 1], [3 * width + 1, 1], [width, 4]] {
            assert_eq!(run(size, Some(size)), CL_INVALID_WORK_GROUP_SIZE);
            s.said("requires 3 sub-groups");
        }
        assert_eq!([[4, 48], [7, 1]].map(|it| run(it, None)), [CL_SUCCESS; 2]);
        ok!(clFinish(s.queue));
    }
}

#[test]
fn the_host_reaches_variables_by_name() {
    let s = Setup::new();
    let text = r#"
        Decorate %pair HostAccessINTEL 3 "pair"
        %pair = Variable %global.int2 CrossWorkgroup %int2:5,6
        kernel
        %old = Load %int2 %pair
        %new = IAdd %int2 %old %old
        Store %pair %new
        Return
        FunctionEnd"#;
    let (program, mut words) = (built(&s, program(&s, text)), [7, 0]);
    macro_rules! copy {
        ($function:ident, $name:expr, $size:expr, $offset:expr) => {
            extension!($function(
                s.queue => cl_command_queue, program => cl_program, $name.as_ptr() => *const c_char,
                CL_TRUE => u32, $size => usize, $offset => usize, words.as_mut_ptr() => *mut i32,
                0 => u32, 0 => usize, 0 => usize
            ) -> i32)
        };
    }
    assert_eq!(copy!(clEnqueueWriteGlobalVariableINTEL, c"pair", 4, 4), CL_SUCCESS);
    let k = make!(clCreateKernel(program, c"k".as_ptr())).unwrap();
    arg(k, 0, s.buffer(&[0]));
    launch(s.queue, k, &[1], &[]);
    assert_eq!(copy!(clEnqueueReadGlobalVariableINTEL, c"pair", 8, 0), CL_SUCCESS);
    assert_eq!(words, [10, 14]);
    assert_eq!(copy!(clEnqueueReadGlobalVariableINTEL, c"pair", 8, 1), CL_INVALID_VALUE);
    assert_eq!(copy!(clEnqueueReadGlobalVariableINTEL, c"other", 4, 0), CL_INVALID_ARG_VALUE);
    assert_eq!(text!(clGetProgramInfo(program, CL_PROGRAM_KERNEL_NAMES)), "k");
}

#[test]
fn every_version_is_read_in_either_byte_order() {
    let (s, mut words) = (Setup::new(), Assembly::of(SPECIAL).words());
    let versions = text!(clGetDeviceInfo(s.device, CL_DEVICE_IL_VERSION));
    for minor in 0..=6 {
        assert!(versions.contains(&format!("SPIR-V_1.{minor}")));
        words[1] = 0x0001_0000 | minor << 8;
        let order = if minor % 2 == 0 { u32::to_be_bytes } else { u32::to_le_bytes };
        let bytes: Vec<u8> = words.iter().copied().flat_map(order).collect();
        let program = built(&s, create(&s, &bytes).unwrap());
        assert_eq!(result(&s, program), -1);
        assert_eq!(infos!(u8, clGetProgramInfo(program, CL_PROGRAM_IL)), bytes);
    }
    let twin = cl!(clGetExtensionFunctionAddress(c"clCreateProgramWithILKHR".as_ptr()));
    assert_eq!(twin, table().clCreateProgramWithIL.unwrap() as *mut c_void);
}

#[test]
fn constants_are_specialised_and_pass_through_binaries() {
    let s = Setup::new();
    let program = program(&s, SPECIAL);
    assert_eq!(specialize(program, 3, 0_u8), CL_INVALID_SPEC_ID);
    assert_eq!(specialize(program, 2, 0_u32), CL_INVALID_VALUE);
    assert_eq!(cl!(clSetProgramSpecializationConstant(program, 1, 1, null())), CL_INVALID_VALUE);
    assert_eq!(specialize(s.source("int f();"), 1, 0_u8), CL_INVALID_PROGRAM);
    assert_eq!((specialize(program, 1, 2_u8), result(&s, built(&s, program))), (CL_SUCCESS, 6));
    assert_eq!([specialize(program, 2, 5_u64), specialize(program, 7, 7_u8)], [CL_SUCCESS; 2]);
    let before = load(&s, &binary(program)).unwrap();
    assert_eq!(result(&s, built(&s, program)), 42);
    let after = load(&s, &binary(program)).unwrap();
    assert_eq!([before, after].map(|loaded| result(&s, built(&s, loaded))), [6, 42]);
    assert_eq!(binary(after), binary(program));
}

/// The file was written from `SPECIAL`, with the constants of the test above. Never make it again.
#[test]
fn a_binary_of_version_2_still_loads() {
    let s = Setup::new();
    assert_eq!(result(&s, built(&s, load(&s, include_bytes!("../version-2.bin")).unwrap())), 42);
}

#[test]
fn modules_link_with_each_other_and_with_source() {
    let shared = r#"
        Decorate %base LinkageAttributes "base" LinkOnceODR
        %base = Variable %constant.int UniformConstant %20
        %type = TypeFunction %int %int2 %bool"#;
    let import = |name| {
        format!(
            r#"
        Decorate %callee LinkageAttributes "{name}" Import
        %callee = Function %int 0 %type
        %callee.v = FunctionParameter %int2
        %callee.b = FunctionParameter %bool
        FunctionEnd"#
        )
    };
    let caller = format!(
        "{shared}{}
        kernel
        FunctionCall %int %callee %int2:1,2 %true => 42
        Return
        FunctionEnd",
        import("middle")
    );
    let middle = format!(
        r#"{shared}{}
        Decorate %middle LinkageAttributes "middle" Export
        %middle = Function %int 0 %type
        %v = FunctionParameter %int2
        %b = FunctionParameter %bool
        %start = Label
        %inner = FunctionCall %int %callee %v %b
        %added = Load %int %base
        %sum = IAdd %int %inner %added
        ReturnValue %sum
        FunctionEnd"#,
        import("last")
    );
    let s = Setup::new();
    let last = object(
        &s,
        "extern constant int base; int last(int2 v, bool b) { return b ? base + v.y : 0; }",
    );
    let (caller, middle) = (compiled(&s, &caller), compiled(&s, &middle));
    let library = load(&s, &binary(link(&s, c"-create-library", &[middle, last]).0)).unwrap();
    let (linked, code) = link(&s, c"", &[caller, library]);
    assert_eq!(code, CL_SUCCESS, "{}", s.log(linked));
    assert_eq!(
        [linked, built(&s, load(&s, &binary(linked)).unwrap())].map(|it| result(&s, it)),
        [42; 2]
    );
    let (failed, code) = link(&s, c"", &[caller, middle]);
    assert_eq!(code, CL_LINK_PROGRAM_FAILURE);
    assert!(s.log(failed).contains("'last' is used but not defined"), "{}", s.log(failed));
}

#[test]
fn structs_pass_by_value_between_the_languages() {
    let s = Setup::new();
    let source = object(
        &s,
        "
        typedef struct { long x; } small;
        typedef struct { int x[20]; } large;
        small there(small a, large b);
        small back(small a, large b) { b.x[19] += a.x; a.x = b.x[19]; return a; }
        kernel void k(global int *out) {
            small a = {1};
            large b = {{0}};
            b.x[19] = 20;
            *out = there(a, b).x + a.x;
        }",
    );
    let (linked, code) = link(&s, c"", &[compiled(&s, STRUCTS), source]);
    assert_eq!(code, CL_SUCCESS, "{}", s.log(linked));
    assert_eq!(result(&s, linked), 42);
}

#[test]
fn a_kernel_takes_and_describes_every_kind_of_argument() {
    on_both_tiers(|| {
        let s = Setup::new();
        let k = make!(clCreateKernel(built(&s, program(&s, ARGUMENTS)), c"k".as_ptr())).unwrap();
        let names: Vec<_> =
            (0..6).map(|i| text!(clGetKernelArgInfo(k, i, CL_KERNEL_ARG_TYPE_NAME))).collect();
        assert_eq!(names, ["int*", "struct record", "int2", "int*", "image2d_t", "sampler_t"]);
        assert_eq!(text!(clGetKernelArgInfo(k, 0, CL_KERNEL_ARG_NAME)), "out");
        let qualifiers = info!(u64, clGetKernelArgInfo(k, 0, CL_KERNEL_ARG_TYPE_QUALIFIER));
        assert_eq!(qualifiers, CL_KERNEL_ARG_TYPE_RESTRICT.into());
        let attributes = text!(clGetKernelInfo(k, CL_KERNEL_ATTRIBUTES));
        assert_eq!(attributes, "reqd_work_group_size(1,1,1) vec_type_hint(float4)");

        let format = cl_image_format {
            image_channel_order: CL_R,
            image_channel_data_type: CL_UNSIGNED_INT32,
        };
        let (mut texels, out) = ([7_u32, 200], s.buffer(&[0]));
        let host = texels.as_mut_ptr().cast();
        let image = make!(clCreateImage2D(s.context, CL_MEM_COPY_HOST_PTR, &format, 2, 1, 0, host));
        let sampler =
            make!(clCreateSampler(s.context, CL_FALSE, CL_ADDRESS_CLAMP, CL_FILTER_NEAREST));
        arg(k, 0, out);
        arg(k, 1, [0, 1000, 2000, 3000]);
        arg(k, 2, [0, 2]);
        ok!(clSetKernelArg(k, 3, 4, null()));
        arg(k, 4, image.unwrap());
        arg(k, 5, sampler.unwrap());
        let one = [1].as_ptr();
        ok!(clEnqueueNDRangeKernel(s.queue, k, 1, null(), one, one, 0, null(), null_mut()));
        let format = CL_UNSIGNED_INT32 - CL_SNORM_INT8;
        assert_eq!(s.read::<u32>(out), [3000 + 200 + 2 + format]);
    });
}

/// The module is what clang 15 and LLVM's translator make of a kernel `top(out, k)`. Its first block
/// writes `k + i` to 64 words, and its second waits for that one and doubles them.
#[test]
fn blocks_are_enqueued_and_are_not_kernels_for_the_host() {
    on_both_tiers(|| {
        let s = crate::device_queues::with_default_queue();
        let program = built(&s, create(&s, include_bytes!("enqueue.spv")).unwrap());
        let block = make!(clCreateKernel(program, c"__top_block_invoke_kernel".as_ptr()));
        assert_eq!(block, Err(CL_INVALID_KERNEL_NAME));
        let (top, out) =
            (make!(clCreateKernel(program, c"top".as_ptr())).unwrap(), s.buffer(&[0; 64]));
        arg(top, 0, out);
        arg(top, 1, 5_i32);
        launch(s.queue, top, &[1], &[]);
        assert_eq!(s.read::<i32>(out), Vec::from_iter((5..69).map(|word| 2 * word)));
    });
}

fn translated(text: &str) -> weftcl_ir::Module {
    let il = weftcl_spirv::Il::parse(&Assembly::of(text).bytes()).unwrap();
    let request = weftcl_spirv::Request {
        constants: &Default::default(),
        options: &Default::default(),
        features: &weftcl_clc::Features::all(),
    };
    il.compile(request).value.unwrap()
}

#[test]
fn a_swap_that_fails_keeps_its_own_order() {
    // It releases if it succeeds, and acquires if it fails.
    let text = "kernel
        %word = Bitcast %global.int %out
        %found = AtomicCompareExchange %int %word %1 %4 %2 %8 %7
        Return
        FunctionEnd";
    let text = translated(text).to_string();
    assert!(text.contains("acq_rel"), "{text}");
}

#[test]
fn a_struct_argument_is_as_aligned_as_its_loads_claim() {
    let module =
        translated(&ARGUMENTS.replace("Name %out", "Decorate %given Alignment 64\nName %out"));
    let (.., info) = module.kernels().next().unwrap();
    assert_eq!(info.args[1].kind, weftcl_ir::ArgKind::Bytes { size: 16, align: 64 });
}
