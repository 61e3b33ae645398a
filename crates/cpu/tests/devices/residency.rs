//! What moves between memories, and when.

use weftcl_builtins::image::{channel, order};
use weftcl_ir::ImageKind;

use crate::kit::*;

#[test]
fn bytes_move_once_and_only_where_they_are_needed() {
    let it = Setup::new();
    let [cpu, one, two] = it.queues();
    let (to, from) = (it.buffer(&[1; 64]), it.buffer(&[2; 64]));
    assert_eq!(it.apart(1).counts.allocated.load(Relaxed), 0);
    (0..2).for_each(|_| run(&one, it.call(&one, "mix", [&to, &from], 0)));
    assert_eq!(it.traffic(1), (512, 0));

    // The kernel only reads `from`, though its type does not say so.
    run(&cpu, it.call(&cpu, "mix", [&to, &from], 0));
    run(&one, it.call(&one, "mix", [&to, &from], 0));
    assert_eq!(it.traffic(1), (256, 256));
    assert_eq!(it.apart(2).counts.allocated.load(Relaxed), 0);
    assert_eq!(read(&two, &to), [161; 64]);
}

#[test]
fn a_write_through_a_const_pointer_is_seen() {
    let it = Setup::new();
    let [cpu, one, _] = it.queues();
    let buffer = it.buffer(&[1; 8]);
    run(&one, it.call(&one, "sly", [&buffer, &buffer], 7));
    assert_eq!(read(&cpu, &buffer), [7; 8]);
}

#[test]
fn devices_write_the_halves_of_one_buffer_at_the_same_time() {
    let it = Setup::new();
    let [cpu, one, _] = it.queues();
    let whole = it.buffer(&[1; 64]);
    let [low, high] = [0, 128].map(|offset| whole.sub_buffer(usage(), offset, 128).unwrap());
    it.apart(1).stalled.store(true, Relaxed);
    let slow = enqueue(&one, it.call(&one, "mix", [&high, &high], 20), &[]);
    run(&cpu, it.call(&cpu, "mix", [&low, &low], 10));
    assert!(slow.poll() > 0);
    one.finish().unwrap();
    assert_eq!(read(&cpu, &whole), [[14; 32], [24; 32]].concat());
    assert_eq!(it.traffic(1), (128, 128));
}

#[test]
fn a_mapping_moves_its_own_bytes_into_the_applications_memory() {
    let it = Setup::new();
    let (one, mut words) = (it.queue(1, IN_ORDER), [1_u32; 64]);
    let start = words.as_mut_ptr();
    let buffer = it.buffer_with(64, Contents::Borrowed(start as usize));
    run(&one, it.call(&one, "mix", [&buffer, &buffer], 0));
    it.traffic(1);
    for (access, moved) in [(Access::BOTH, (0, 4)), (Access::WRITE, (0, 0))] {
        let (mapping, work) = buffer.map(buffer.range(8, 4).unwrap(), access).unwrap();
        run(&one, work);
        assert_eq!((mapping.address, it.traffic(1)), (start as usize + 8, moved));
        // SAFETY: the word is mapped.
        let old = unsafe { start.add(2).replace(9) };
        assert!(old == 4 || !access.read);
        run(&one, buffer.unmap(&mapping).unwrap());
        assert_eq!(read(&one, &buffer)[..4], [4, 4, 9, 4]);
        assert_eq!(it.traffic(1), (4, 256));
    }
}

#[test]
fn an_image_shares_its_buffers_copies() {
    let it = Setup::new();
    let [cpu, one, two] = it.queues();
    let (pixels, out) = (it.buffer(&Vec::from_iter(0..64)), it.buffer(&[0; 4]));
    let high = pixels.sub_buffer(usage(), 128, 128).unwrap();
    let shape = ImageShape { kind: ImageKind::D2, size: [8, 4, 1] };
    let format = Format { channel_order: order::R, channel_type: channel::UNSIGNED_INT32 };
    let image = Image::new(shape, format, Pitches::default(), &usage()).unwrap();
    let image = high.image_view(usage(), image).unwrap();
    run(&two, Work::fill_image(&image, [7; 4], [1, 0, 0], [2, 3, 1]).unwrap());
    for queue in [&one, &cpu, &two] {
        run(queue, it.call(queue, "sample", [&out, &image], 1));
        assert_eq!(read(queue, &out), [40, 7, 7, 43]);
    }
}

#[test]
fn migration_moves_contents_unless_they_are_given_up() {
    let it = Setup::new();
    let (one, buffer) = (it.queue(1, IN_ORDER), it.buffer(&[1; 8]));
    for (to_host, keep, moved) in [
        (false, true, (32, 0)),
        (true, false, (0, 0)),
        (false, false, (0, 0)),
        (true, true, (0, 32)),
    ] {
        run(&one, Work::migrate(&one, vec![buffer.whole()], to_host, keep));
        assert_eq!(it.traffic(1), moved);
    }
}

#[test]
fn a_full_device_refuses_the_call_and_goes_on() {
    let it = Setup::new();
    let one = it.queue(1, IN_ORDER);
    it.apart(1).capacity.store(300, Relaxed);
    it.apart(1).stalled.store(true, Relaxed);
    let (first, second) = (it.buffer(&[1; 64]), it.buffer(&[2; 64]));
    post(&one, it.call(&one, "mix", [&first, &first], 0)).unwrap();
    let refused = post(&one, it.call(&one, "mix", [&second, &second], 0)).unwrap_err();
    assert_eq!(refused.code(), Code::MemObjectAllocationFailure);
    assert!(refused.to_string().contains("accelerator 1 has no room"));

    // A command in flight is the last to hold the first buffer.
    post(&one, it.call(&one, "mix", [&first, &first], 0)).unwrap();
    drop(first);
    post(&one, it.call(&one, "mix", [&second, &second], 0)).unwrap();
    assert_eq!(read(&one, &second), [8; 64]);
}

#[test]
fn each_device_has_its_own_build() {
    let it = Setup::new();
    let [cpu, one, two] = it.context.devices[..] else { panic!() };
    let program = Program::from_source(it.context.clone(), b"kernel void k(T t) {}".to_vec());
    program.build(&[cpu], "-DT=int").unwrap();
    assert_eq!(program.build(&[one], "").unwrap_err().code(), Code::BuildProgramFailure);
    let reports = [cpu, one, two].map(|device| program.report(device).unwrap());
    let statuses = [BuildStatus::Succeeded, BuildStatus::Failed, BuildStatus::None];
    assert_eq!(reports.each_ref().map(|it| it.status), statuses);
    assert_eq!(reports.each_ref().map(|it| it.log.is_empty()), [true, false, true]);
    assert_eq!(
        Vec::from_iter(program.binaries().iter().map(|it| it.is_empty())),
        [false, true, true]
    );
    let unbuilt = Kernel::new(&program, "k").unwrap().on(one).err().unwrap();
    assert_eq!(unbuilt.code(), Code::InvalidProgramExecutable);

    program.build(&[one], "-DT=float2").unwrap();
    assert_eq!(Kernel::new(&program, "k").err().unwrap().code(), Code::InvalidKernelDefinition);
}
