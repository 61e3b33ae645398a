//! The functions with which a kernel enqueues blocks. All but `ndrange_*` are calls to the device.
//!
//! No built-in takes a block. A front end passes its *name*, the address that
//! [`weftcl_ir::Function::is_block`] describes, and for `enqueue_kernel` the address of what it has
//! captured: the kernel's arguments that are not local, each at the next multiple of its alignment.
//!
//! | [`HostCall`] | Operands | Result |
//! |---|---|---|
//! | `Enqueue` | a [`Request`]; the number of words after it, which are sizes of local arguments | 0 or a [`Refusal`] |
//! | `AskOfBlock` | a name, a [`Question`], and a [`Range`] if that needs one | the answer |
//! | `DefaultQueue`, `CreateEvent` | | a queue or an event, or 0 |
//! | `RetainEvent`, `ReleaseEvent`, `IsEvent` | an event | |
//! | `SetEvent`, `ProfileEvent` | an event; its status, or where two times go | |

use weftcl_ir::{self as ir, Access, Cmp, HostCall, Space, Value};

use crate::emit::Emitter;
use crate::signature::Expand::{Each, Effect, Whole};
use crate::signature::*;
use crate::{Features, Opaque, Pointee, Scalar, Type};

/// An `ndrange_t`. Entries beyond its dimensions mean nothing, and local sizes of 0 leave the
/// choice to the device.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Range {
    pub dimensions: u64,
    pub offset: [u64; 3],
    pub global_size: [u64; 3],
    pub local_size: [u64; 3],
}

/// The arguments of `enqueue_kernel`. Those of a marker have no name.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub queue: u64,
    pub flags: u64,
    pub range: Range,
    pub wait_count: u64,
    pub wait_list: u64,
    pub event_out: u64,
    pub name: u64,
    pub captures: u64,
}

/// Why a command was not enqueued. Only programs built with `-g` are told.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    OutOfResources = -5,
    ArgSize = -51,
    WaitList = -57,
    NoEvent = -100,
    Unexplained = -101,
    Queue = -102,
    Range = -160,
    QueueFull = -161,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Question {
    GroupSize,
    PreferredMultiple,
    SubGroupCount,
    SubGroupSize,
}

impl Question {
    pub const ALL: [Self; 4] =
        [Self::GroupSize, Self::PreferredMultiple, Self::SubGroupCount, Self::SubGroupSize];
}

/// The replacement of a macro that comes with pipes or with queues on the device.
pub fn predefined(name: &str, features: &Features) -> Option<String> {
    let number = match name {
        "CLK_NULL_RESERVE_ID" => return features.pipes.then(|| "((reserve_id_t)0)".into()),
        _ if !features.device_enqueue => return None,
        "CLK_NULL_QUEUE" => return Some("((queue_t)0)".into()),
        "CLK_NULL_EVENT" => return Some("((clk_event_t)0)".into()),
        "CL_COMPLETE" | "CLK_SUCCESS" | "CLK_ENQUEUE_FLAGS_NO_WAIT" => 0,
        "CL_RUNNING" | "CLK_PROFILING_COMMAND_EXEC_TIME" | "CLK_ENQUEUE_FLAGS_WAIT_KERNEL" => 1,
        "CL_SUBMITTED" | "CLK_ENQUEUE_FLAGS_WAIT_WORK_GROUP" => 2,
        "CL_QUEUED" => 3,
        "CLK_OUT_OF_RESOURCES" => Refusal::OutOfResources as i32,
        "CLK_INVALID_ARG_SIZE" => Refusal::ArgSize as i32,
        "CLK_INVALID_EVENT_WAIT_LIST" => Refusal::WaitList as i32,
        "CLK_EVENT_ALLOCATION_FAILURE" => Refusal::NoEvent as i32,
        "CLK_ENQUEUE_FAILURE" => Refusal::Unexplained as i32,
        "CLK_INVALID_QUEUE" => Refusal::Queue as i32,
        "CLK_INVALID_NDRANGE" => Refusal::Range as i32,
        "CLK_DEVICE_QUEUE_FULL" => Refusal::QueueFull as i32,
        _ => return None,
    };
    Some(format!("({number})"))
}

const QUEUE: Shape = |_| Some(Type::Opaque(Opaque::Queue));
const EVENT: Shape = |_| Some(Type::Opaque(Opaque::DeviceEvent));
const RANGE: Shape = |_| Some(Type::Opaque(Opaque::NdRange));
const ADDRESS: Shape = |c| matches!(c.arg, Type::Pointer(_)).then_some(c.arg);
const SIZES: Shape = |c| c.pointer(Pointee::Number(Scalar::ULong, 1), READABLE);
const TIMES: Shape = |c| c.pointer(Pointee::Void, &[Space::Global]).and(Some(c.arg));

const OF_EVENT: &[Signature] = &[plain(&[EVENT], VOID)];
const OF_BLOCK: &[Signature] = &[plain(&[ADDRESS], UINT)];
const OF_LAUNCH: &[Signature] = &[plain(&[RANGE, ADDRESS], UINT)];

const fn queued(names: &'static str, signatures: &'static [Signature], expand: Expand) -> Row {
    row(names, signatures, expand).with(|features| features.device_enqueue)
}

pub(crate) const ROWS: &[Row] = &[
    // There follow the name, the captures, whether to explain a refusal, and the local sizes.
    queued(
        "enqueue_kernel",
        &[Signature {
            variadic: true,
            ..plain(&[QUEUE, UINT, RANGE, UINT, ADDRESS, ADDRESS], INT)
        }],
        Whole(enqueue_kernel),
    ),
    // Whether to explain a refusal may follow.
    queued(
        "enqueue_marker",
        &[Signature { variadic: true, ..plain(&[QUEUE, UINT, ADDRESS, ADDRESS], INT) }],
        Whole(enqueue_marker),
    ),
    queued("get_kernel_work_group_size", OF_BLOCK, Whole(|e, a| ask(e, Question::GroupSize, a))),
    queued(
        "get_kernel_preferred_work_group_size_multiple",
        OF_BLOCK,
        Whole(|e, a| ask(e, Question::PreferredMultiple, a)),
    ),
    row(
        "get_kernel_sub_group_count_for_ndrange",
        OF_LAUNCH,
        Whole(|e, a| ask(e, Question::SubGroupCount, a)),
    )
    .with(|features| features.device_enqueue && features.sub_groups),
    row(
        "get_kernel_max_sub_group_size_for_ndrange",
        OF_LAUNCH,
        Whole(|e, a| ask(e, Question::SubGroupSize, a)),
    )
    .with(|features| features.device_enqueue && features.sub_groups),
    queued("get_default_queue", &[plain(&[], QUEUE)], Each(|e, _| get(e, HostCall::DefaultQueue))),
    queued("create_user_event", &[plain(&[], EVENT)], Each(|e, _| get(e, HostCall::CreateEvent))),
    queued("retain_event", OF_EVENT, Effect(|e, a| tell(e, HostCall::RetainEvent, a))),
    queued("release_event", OF_EVENT, Effect(|e, a| tell(e, HostCall::ReleaseEvent, a))),
    queued(
        "is_valid_event",
        &[plain(&[EVENT], BOOL)],
        Each(|e, a| e.host(HostCall::IsEvent, a, ir::Type::I8)),
    ),
    queued(
        "set_user_event_status",
        &[plain(&[EVENT, INT], VOID)],
        Effect(|e, a| tell(e, HostCall::SetEvent, a)),
    ),
    // There is only one kind of information.
    queued(
        "capture_event_profiling_info",
        &[plain(&[EVENT, UINT, TIMES], VOID)],
        Effect(|e, a| _ = e.host(HostCall::ProfileEvent, &[a[0][0], a[2][0]], ir::Type::I64)),
    ),
    queued(
        "ndrange_1D",
        &[plain(&[SIZE], RANGE), plain(&[SIZE, SIZE], RANGE), plain(&[SIZE, SIZE, SIZE], RANGE)],
        Whole(|e, a| range(e, 1, a)),
    ),
    queued(
        "ndrange_2D ndrange_3D",
        &[
            plain(&[SIZES], RANGE),
            plain(&[SIZES, SIZES], RANGE),
            plain(&[SIZES, SIZES, SIZES], RANGE),
        ],
        Whole(|e, a| range(e, if e.name() == "ndrange_2D" { 2 } else { 3 }, a)),
    ),
];

fn get(e: &mut Emitter, call: HostCall) -> Value {
    e.host(call, &[], ir::Type::I64)
}

fn tell(e: &mut Emitter, call: HostCall, args: &[Vec<Value>]) {
    e.host(call, &args.concat(), ir::Type::I64);
}

/// The address of a private copy of these values, with a word for each.
fn pack(e: &mut Emitter, values: &[Value]) -> Value {
    let packed = e.slot("", 8 * values.len() as u64, 8);
    for (index, &value) in (0..).zip(values) {
        let (address, word) = (e.offset(packed, 8 * index), e.resize(ir::Type::I64, value, false));
        e.store(Access::natural(Space::Private, ir::Type::I64), address, word);
    }
    packed
}

fn enqueue_kernel(e: &mut Emitter, args: &[Vec<Value>]) -> Vec<Value> {
    const WORDS: usize = size_of::<Request>() / 8;
    let (mut words, zero) = (args.concat(), e.int(ir::Type::I64, 0));
    words.resize(words.len().max(WORDS + 1), zero);
    let explain = words.remove(WORDS);
    let (request, sizes) = (pack(e, &words), e.int(ir::Type::I64, (words.len() - WORDS) as i64));
    let status = e.host(HostCall::Enqueue, &[request, sizes], ir::Type::I32);
    let (refused, quiet) = (e.cmp_imm(Cmp::Ne, status, 0), e.cmp_imm(Cmp::Eq, explain, 0));
    let unexplained = e.int(ir::Type::I32, Refusal::Unexplained as i64);
    let refusal = e.pick(quiet, unexplained, status);
    vec![e.select(refused, refusal, status)]
}

fn enqueue_marker(e: &mut Emitter, args: &[Vec<Value>]) -> Vec<Value> {
    let zero = e.int(ir::Type::I64, 0);
    let (flags_and_range, no_block) = (vec![zero; 1 + Opaque::NdRange.words()], vec![zero; 2]);
    enqueue_kernel(
        e,
        &[&args[..1], &[flags_and_range], &args[1..4], &[no_block], &args[4..]].concat(),
    )
}

fn ask(e: &mut Emitter, question: Question, args: &[Vec<Value>]) -> Vec<Value> {
    let mut operands = vec![args[args.len() - 1][0], e.int(ir::Type::I64, question as i64)];
    if let [range, _] = args {
        operands.push(pack(e, range));
    }
    vec![e.host(HostCall::AskOfBlock, &operands, ir::Type::I32)]
}

/// The arguments are the global size; that and the local size; or the offset and those two.
fn range(e: &mut Emitter, dimensions: usize, args: &[Vec<Value>]) -> Vec<Value> {
    let mut words = vec![e.int(ir::Type::I64, 0); Opaque::NdRange.words()];
    words[0] = e.int(ir::Type::I64, dimensions as i64);
    let parts = words[1..].chunks_mut(3).skip(usize::from(args.len() < 3));
    for (index, (part, arg)) in parts.zip(args).enumerate() {
        if dimensions == 1 {
            part[0] = arg[0];
            continue;
        }
        let access = Access::natural(e.space(index), ir::Type::I64);
        for (dimension, word) in (0..).zip(&mut part[..dimensions]) {
            let address = e.offset(arg[0], 8 * dimension);
            *word = e.load(ir::Type::I64, access, address);
        }
    }
    words
}
