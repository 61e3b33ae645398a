//! Command buffers, and changes to the launches in them.

use crate::kit::*;

/// Calls an extension's function, which is found by its name.
macro_rules! khr {
    ($name:ident: $type:ty, $($arg:expr),*) => {{
        let name = CString::new(stringify!($name)).unwrap();
        let found = cl!(clGetExtensionFunctionAddressForPlatform(platform(), name.as_ptr()));
        // SAFETY: the type is the function's, and the tests pass what the API's rules ask for.
        let function = unsafe { std::mem::transmute::<*mut c_void, $type>(found) }.unwrap();
        // SAFETY: as above.
        unsafe { function($($arg),*) }
    }};
}

const MUTABLE: &[u64] = &[CL_COMMAND_BUFFER_FLAGS_KHR, CL_COMMAND_BUFFER_MUTABLE_KHR, 0];
const STEP: &str = "kernel void k(global int *data, int digit) {
                        data[get_global_id(0)] = 10 * data[get_global_id(0)] + digit;
                    }";

#[derive(Clone, Copy, Debug, PartialEq)]
struct Commands(cl_command_buffer_khr);

impl Commands {
    fn new(queue: cl_command_queue, properties: &[u64]) -> Result<Self, cl_int> {
        let (mut code, list) = (1, properties.as_ptr());
        let made =
            khr!(clCreateCommandBufferKHR: clCreateCommandBufferKHR_t, 1, &queue, list, &mut code);
        if code == CL_SUCCESS { Ok(Self(made)) } else { Err(code) }
    }

    fn launch(
        self,
        k: cl_kernel,
        items: usize,
        properties: &[u64],
    ) -> Result<cl_mutable_command_khr, cl_int> {
        let mut command = null_mut();
        let code = khr!(clCommandNDRangeKernelKHR: clCommandNDRangeKernelKHR_t, self.0, null_mut(),
            properties.as_ptr(), k, 1, null(), &items, null(), 0, null(), null_mut(), &mut command);
        if code == CL_SUCCESS { Ok(command) } else { Err(code) }
    }

    fn fill<T>(self, buffer: cl_mem, value: T, words: usize) -> u32 {
        let mut point = 0;
        let code = khr!(clCommandFillBufferKHR: clCommandFillBufferKHR_t, self.0, null_mut(), null(),
            buffer, (&raw const value).cast(), size_of::<T>(), 0, 4 * words, 0, null(), &mut point, null_mut());
        assert_eq!(code, CL_SUCCESS);
        point
    }

    fn copy(self, from: cl_mem, to: cl_mem, words: usize, after: u32) -> cl_int {
        khr!(clCommandCopyBufferKHR: clCommandCopyBufferKHR_t, self.0, null_mut(), null(), from, to,
            0, 0, 4 * words, 1, &after, null_mut(), null_mut())
    }

    fn finalize(self) -> cl_int {
        khr!(clFinalizeCommandBufferKHR: clFinalizeCommandBufferKHR_t, self.0)
    }

    fn enqueue(
        self,
        queue: Option<cl_command_queue>,
        after: &[cl_event],
    ) -> Result<cl_event, cl_int> {
        let (mut event, mut queue, (count, after)) = (null_mut(), queue, list(after));
        let (queues, queue) =
            queue.as_mut().map_or((0, null_mut()), |it| (1, std::ptr::from_mut(it)));
        let code = khr!(clEnqueueCommandBufferKHR: clEnqueueCommandBufferKHR_t, queues, queue, self.0,
            count, after, &mut event);
        if code == CL_SUCCESS { Ok(event) } else { Err(code) }
    }

    fn update(self, configs: &[cl_mutable_dispatch_config_khr]) -> cl_int {
        let kinds = vec![CL_STRUCTURE_TYPE_MUTABLE_DISPATCH_CONFIG_KHR; configs.len()];
        let mut configs: Vec<_> = configs.iter().map(|it| std::ptr::from_ref(it).cast()).collect();
        khr!(clUpdateMutableCommandsKHR: clUpdateMutableCommandsKHR_t, self.0, kinds.len() as u32,
            kinds.as_ptr(), configs.as_mut_ptr())
    }

    fn state(self) -> u32 {
        let mut state = 9u32;
        khr!(clGetCommandBufferInfoKHR: clGetCommandBufferInfoKHR_t, self.0,
            CL_COMMAND_BUFFER_STATE_KHR, 4, (&raw mut state).cast(), null_mut());
        state
    }

    fn release(self) -> cl_int {
        khr!(clReleaseCommandBufferKHR: clReleaseCommandBufferKHR_t, self.0)
    }
}

fn unchanged(command: cl_mutable_command_khr) -> cl_mutable_dispatch_config_khr {
    // SAFETY: every field is a number or a pointer.
    cl_mutable_dispatch_config_khr { command, ..unsafe { std::mem::zeroed() } }
}

fn new_digit(command: cl_mutable_command_khr, digit: i32) -> cl_mutable_dispatch_config_khr {
    let arg_value = Box::into_raw(Box::new(digit)).cast();
    let arg = cl_mutable_dispatch_arg_khr { arg_index: 1, arg_size: 4, arg_value };
    cl_mutable_dispatch_config_khr {
        num_args: 1,
        arg_list: Box::leak(Box::new(arg)),
        ..unchanged(command)
    }
}

fn global_size(command: cl_mutable_command_khr) -> Result<usize, cl_int> {
    let mut size = 0usize;
    let code = khr!(clGetMutableCommandInfoKHR: clGetMutableCommandInfoKHR_t, command,
        CL_MUTABLE_DISPATCH_GLOBAL_WORK_SIZE_KHR, 8, (&raw mut size).cast(), null_mut());
    if code == CL_SUCCESS { Ok(size) } else { Err(code) }
}

#[test]
fn a_recording_runs_in_order_each_time_with_the_arguments_that_it_was_given() {
    let s = Setup::new();
    let (k, data, before) = (s.kernel(STEP), s.buffer(&[0; 3]), s.buffer(&[0; 3]));
    let commands =
        Commands::new(s.queue_with(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE), &[0]).unwrap();
    let in_order = Commands::new(s.queue, &[0]).unwrap();
    let filled = commands.fill(data, 7, 1);
    assert_eq!(commands.copy(data, before, 3, filled), CL_SUCCESS);
    arg(k, 0, data);
    for digit in [1, 2] {
        arg(k, 1, digit);
        in_order.launch(k, 2, &[0]).unwrap();
    }
    assert_eq!([commands.finalize(), in_order.finalize()], [CL_SUCCESS; 2]);
    ok!(clReleaseKernel(k));

    let gate = s.gate();
    let first = [0; 3].map(|_| in_order.enqueue(None, &[gate]).unwrap());
    let second = commands.enqueue(None, &first).unwrap();
    commands.enqueue(Some(s.queue), &[second]).unwrap();
    assert_eq!([in_order.release(), in_order.release()], [0, CL_INVALID_COMMAND_BUFFER_KHR]);
    assert_eq!(
        info!(u32, clGetEventInfo(second, CL_EVENT_COMMAND_TYPE)),
        CL_COMMAND_COMMAND_BUFFER_KHR
    );
    assert_eq!(status(second), CL_SUBMITTED);
    ok!(clSetUserEventStatus(gate, CL_COMPLETE));
    assert_eq!(s.read::<i32>(before), [7, 121212, 0]);
}

/// The host changes what the recording reads, and reads what it writes, between its runs.
pub fn replay_between_other_commands(s: &Setup) {
    let (k, input, data) = (s.kernel(STEP), s.buffer(&[0; 2]), s.buffer(&[0; 3]));
    let commands = Commands::new(s.queue, &[0]).unwrap();
    assert_eq!(commands.copy(input, data, 2, commands.fill(data, 5, 3)), CL_SUCCESS);
    arg(k, 0, data);
    arg(k, 1, 9);
    commands.launch(k, 3, &[0]).unwrap();
    commands.fill(input, [7, 4], 2);
    assert_eq!(commands.finalize(), CL_SUCCESS);
    for round in 1..6 {
        let word =
            make!(clEnqueueMapBuffer(s.queue, input, 1, CL_MAP_WRITE, 0, 4, 0, null(), null_mut()));
        // SAFETY: one word has been mapped.
        unsafe { word.unwrap().cast::<i32>().write(round) };
        ok!(clEnqueueUnmapMemObject(s.queue, input, word.unwrap(), 0, null(), null_mut()));
        commands.enqueue(None, &[]).unwrap();
        assert_eq!(s.read::<i32>(data), [10 * round + 9, if round == 1 { 9 } else { 49 }, 59]);
    }
}

#[test]
fn each_run_sees_the_buffers_as_they_are_then() {
    replay_between_other_commands(&Setup::new());
}

#[test]
fn an_update_changes_later_runs_wholly_or_not_at_all() {
    let s = Setup::new();
    let (k, data) = (s.kernel(STEP), s.buffer(&[0; 3]));
    let commands = Commands::new(s.queue, MUTABLE).unwrap();
    arg(k, 0, data);
    let only_args =
        [CL_MUTABLE_DISPATCH_UPDATABLE_FIELDS_KHR, CL_MUTABLE_DISPATCH_ARGUMENTS_KHR, 0];
    let [a, b] = [&[0][..], &only_args].map(|list| commands.launch(k, 1, list).unwrap());
    assert_eq!(commands.update(&[new_digit(a, 1)]), CL_INVALID_OPERATION);
    assert_eq!((commands.finalize(), commands.state()), (0, CL_COMMAND_BUFFER_STATE_FINALIZED_KHR));
    assert_eq!(commands.enqueue(None, &[]), Err(CL_INVALID_OPERATION));
    s.said("argument 1 of k (int digit) has not been set");
    assert_eq!(commands.update(&[new_digit(a, 1), new_digit(b, 2)]), CL_SUCCESS);
    assert_eq!(commands.state(), CL_COMMAND_BUFFER_STATE_EXECUTABLE_KHR);
    let gate = s.gate();
    commands.enqueue(None, &[gate]).unwrap();

    let wider =
        |command| cl_mutable_dispatch_config_khr { global_work_size: &3, ..new_digit(command, 3) };
    assert_eq!(commands.update(&[wider(a), wider(b)]), CL_INVALID_OPERATION);
    s.said("CL_MUTABLE_DISPATCH_GLOBAL_SIZE_KHR");
    assert_eq!(global_size(a), Ok(1));
    commands.enqueue(None, &[]).unwrap();
    assert_eq!((commands.update(&[wider(a)]), global_size(a)), (CL_SUCCESS, Ok(3)));
    commands.enqueue(None, &[]).unwrap();
    ok!(clSetUserEventStatus(gate, CL_COMPLETE));
    assert_eq!(s.read::<i32>(data), [121232, 3, 3]);

    assert_eq!(cl!(clEnqueueTask(s.queue, k, 0, null(), null_mut())), CL_INVALID_KERNEL_ARGS);
    assert_eq!((commands.release(), global_size(a)), (0, Err(CL_INVALID_MUTABLE_COMMAND_KHR)));
}

#[test]
fn misuse_is_named() {
    let s = Setup::new();
    let (k, data, other) = (s.kernel(STEP), s.buffer(&[0; 2]), s.buffer(&[0; 2]));
    assert_eq!(
        Commands::new(s.queue, &[CL_COMMAND_BUFFER_FLAGS_KHR, 64, 0]),
        Err(CL_INVALID_VALUE)
    );
    let [commands, mutable] = [&[0], MUTABLE].map(|list| Commands::new(s.queue, list).unwrap());
    assert_eq!(commands.launch(k, 1, &[0]), Err(CL_INVALID_KERNEL_ARGS));
    arg(k, 0, data);
    arg(k, 1, 0);
    assert_eq!(commands.launch(k, 1, &[1, 1, 0]), Err(CL_INVALID_VALUE));
    let command = commands.launch(k, 1, &[0]).unwrap();
    assert_eq!(commands.copy(data, other, 2, 77), CL_INVALID_SYNC_POINT_WAIT_LIST_KHR);
    assert_eq!(commands.copy(data, other, 3, commands.fill(data, 0, 2)), CL_INVALID_VALUE);
    assert_eq!(commands.enqueue(None, &[]), Err(CL_INVALID_OPERATION));
    s.said("clFinalizeCommandBufferKHR");
    let finalized = [commands, mutable, commands].map(Commands::finalize);
    assert_eq!(finalized, [CL_SUCCESS, CL_SUCCESS, CL_INVALID_OPERATION]);
    assert_eq!(commands.launch(k, 1, &[0]), Err(CL_INVALID_OPERATION));
    assert_eq!(commands.update(&[unchanged(command)]), CL_INVALID_OPERATION);
    assert_eq!(mutable.update(&[unchanged(command)]), CL_INVALID_MUTABLE_COMMAND_KHR);
    assert_eq!(commands.enqueue(Some(Setup::new().queue), &[]), Err(CL_INVALID_CONTEXT));
}
