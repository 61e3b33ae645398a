//! Passes each call that a kernel makes of the device to the part that answers it.

use std::panic::{AssertUnwindSafe, catch_unwind};

use weftcl_abi::Launch;
use weftcl_host::machine;
use weftcl_ir::HostCall::{self, *};

use super::printf::Output;
use super::{pipe, spaces};
use crate::family::Member;

/// A launch's `host_data`.
pub struct Host<'a> {
    pub output: Output,
    /// `None` if the kernel cannot enqueue others.
    pub member: Option<Member<'a>>,
}

/// The [`weftcl_abi::HostFn`] of a launch with a [`Host`].
pub unsafe extern "C" fn call(launch: *const Launch, call: u64, a: u64, b: u64, c: u64) -> u64 {
    // SAFETY: generated code passes its launch, whose host lives as long as it does. The front end
    // and the kernel's author promise operands that are as each call describes them.
    let answer = || unsafe {
        let host = &*(*launch).host_data.cast::<Host>();
        match *HostCall::ALL.get(call as usize)? {
            Printf => host.output.print(a, b, c).map(|()| 0),
            Clock => Some(cycles()),
            SpaceOf => Some(spaces::space_of(a) as u64),
            call @ (ReadPipe | WritePipe | ReserveRead | ReserveWrite | ReadReserved
            | WriteReserved | Commit | CountPackets) => Some(pipe::call(call, a, b, c)),
            call @ (Enqueue | DefaultQueue | AskOfBlock | CreateEvent | RetainEvent
            | ReleaseEvent | IsEvent | SetEvent | ProfileEvent) => {
                Some(host.member?.call(call, a, b, c))
            }
        }
    };
    catch_unwind(AssertUnwindSafe(answer)).ok().flatten().unwrap_or(u64::MAX)
}

/// The time, at the clock rate that the device reports.
fn cycles() -> u64 {
    (u128::from(weftcl_runtime::now()) * u128::from(machine::processor().clock_mhz) / 1000) as u64
}
