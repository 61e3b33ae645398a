//! Memory that is named by address, in a context with several memories.

use crate::kit::*;

fn region(it: &Setup, address: usize) -> Region {
    // SAFETY: the tests give blocks of this size, and never free them.
    unsafe { it.context.region_at(address, 32) }.unwrap()
}

#[test]
fn any_queue_copies_between_any_two_kinds_of_block() {
    let it = Setup::new();
    let own = it.context.devices.iter().map(|&device| BlockKind::Device(device));
    let kinds = Vec::from_iter(own.chain([BlockKind::Host, BlockKind::Svm]));
    let block = |kind| it.context.allocate_block(kind, 32, 128, 0).unwrap();
    let mut word = 0_u32;
    for queue in &it.queues() {
        for (&from, &to) in kinds.iter().flat_map(|from| kinds.iter().map(move |to| (from, to))) {
            let (from, to, mut words) = (block(from), block(to), [0; 8]);
            word += 1;
            post(queue, Work::fill_pointer(region(&it, from), &word.to_ne_bytes()).unwrap())
                .unwrap();
            post(queue, Work::copy(region(&it, from), region(&it, to)).unwrap()).unwrap();
            run(queue, Work::copy(region(&it, to), host(&raw mut words[..])).unwrap());
            assert_eq!(words, [word; 8]);
        }
    }
}

#[test]
fn no_block_can_start_where_another_ends() {
    let it = Setup::new();
    it.context.allocate_block(BlockKind::Device(it.context.devices[1]), 512, 128, 0).unwrap();
    assert!(it.apart(1).counts.allocated.load(Relaxed) > 512);
}

#[test]
fn a_buffer_over_shared_memory_never_moves() {
    let it = Setup::new();
    let [cpu, one, two] = it.queues();
    let address = it.context.allocate_block(BlockKind::Svm, 32, 128, 0).unwrap();
    let buffer = it.buffer_with(8, Contents::Borrowed(address));
    run(&cpu, Work::fill_buffer(&buffer, &1_u32.to_ne_bytes(), 0, 32).unwrap());
    run(&one, launch(&one, &it.kernel("mix", [address; 2].map(ArgValue::Pointer), 0), 8));
    run(&two, it.call(&two, "mix", [&buffer, &buffer], 0));
    assert_eq!((read(&cpu, &buffer), it.traffic(1), it.traffic(2)), (vec![16; 8], (0, 0), (0, 0)));
}

#[test]
fn a_buffer_goes_to_the_kernels_that_have_its_address() {
    let it = Setup::new();
    let [cpu, one, _] = it.queues();
    let (direct, indirect) = (it.buffer(&[1; 8]), it.buffer(&[2; 8]));
    let [here, there] = [&direct, &indirect].map(|buffer| {
        buffer.publish().unwrap();
        buffer.device_addresses().unwrap()[1]
    });
    let kernel = it.kernel("mix", [here + 16, here].map(ArgValue::Pointer), 0);
    kernel.set_indirect_buffers(&[there + 4]);
    run(&one, launch(&one, &kernel, 4));
    assert_eq!(read(&cpu, &direct), [1, 1, 1, 1, 4, 4, 4, 4]);
    assert_eq!((read(&cpu, &indirect), it.traffic(1)), (vec![2; 8], (64, 64)));

    // An argument that the kernel only reads is still a way to write by address.
    run(&one, it.call(&one, "mix", [&direct, &indirect], 0));
    read(&cpu, &indirect);
    assert_eq!(it.traffic(1), (0, 32));
}
