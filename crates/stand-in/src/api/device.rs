//! Devices, and the primary context of each.

use std::collections::BTreeMap;
use std::ffi::c_char;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;

use super::{CURRENT, Out, current};
use crate::settings::{DEFAULT_SHARED_BYTES, SETTINGS};
use crate::status::{Result, describe};
use crate::{memory, streams};

/// A context's handle is this and the number of its device.
const FIRST_CONTEXT: usize = 0x1000;
const STACK_LIMIT: i32 = 0;

static INITIALISED: AtomicBool = AtomicBool::new(false);

/// The stack limit of each context that has been retained.
static CONTEXTS: Mutex<BTreeMap<usize, usize>> = Mutex::new(BTreeMap::new());

fn known(device: i32) -> Result<usize> {
    require!(INITIALISED.load(Relaxed), NotInitialized, "cuInit comes first");
    require!((device as usize) < SETTINGS.devices, InvalidDevice, "there is no device {device}");
    Ok(device as usize)
}

fn attribute(number: i32) -> Result<u32> {
    Ok(match number {
        1..=3 => 1024,
        4 => 64,
        5 => i32::MAX as u32,
        6 | 7 => 65535,
        8 => DEFAULT_SHARED_BYTES,
        10 => 32,
        13 => 1_000_000,
        16 => 4,
        38 => 4 << 20,
        75 => SETTINGS.capability / 10,
        76 => SETTINGS.capability % 10,
        // Unified addresses and managed memory, which the host may use while kernels run.
        41 | 83 | 89 => 1,
        97 => SETTINGS.most_shared_bytes(),
        _ => return Err(refusal!(InvalidValue, "the stand-in lacks attribute {number}")),
    })
}

exports! {
    fn cuInit(flags: u32) {
        require!(flags == 0, InvalidValue, "the flags are not zero");
        require!(SETTINGS.devices > 0, NoDevice, "");
        INITIALISED.store(true, Relaxed);
        Ok(())
    }

    fn cuDriverGetVersion(version: Out<i32>) {
        version.put(12040)
    }

    fn cuGetErrorString(code: i32, text: Out<*const c_char>) {
        text.put(describe(code).ok_or_else(|| refusal!(InvalidValue, "{code} is no code"))?.as_ptr())
    }

    fn cuDeviceGetCount(count: Out<i32>) {
        known(0)?;
        count.put(SETTINGS.devices as i32)
    }

    fn cuDeviceGet(device: Out<i32>, ordinal: i32) {
        device.put(known(ordinal)? as i32)
    }

    fn cuDeviceGetName(name: Out<[u8; 13]>, room: i32, device: i32) {
        known(device)?;
        require!(room >= 13, InvalidValue, "there is no room for the name");
        name.put(*b"Stand-in GPU\0")
    }

    fn cuDeviceGetUuid_v2(uuid: Out<[u8; 16]>, device: i32) {
        uuid.put([known(device)? as u8 + 1; 16])
    }

    fn cuDeviceGetAttribute(value: Out<u32>, number: i32, device: i32) {
        known(device)?;
        value.put(attribute(number)?)
    }

    fn cuDeviceTotalMem_v2(bytes: Out<usize>, device: i32) {
        known(device)?;
        bytes.put(SETTINGS.memory)
    }

    fn cuDevicePrimaryCtxRetain(context: Out<usize>, device: i32) {
        let device = known(device)?;
        CONTEXTS.lock().entry(device).or_insert(1024);
        context.put(FIRST_CONTEXT + device)
    }

    fn cuCtxGetCurrent(context: Out<usize>) {
        known(0)?;
        context.put(CURRENT.get().map_or(0, |device| FIRST_CONTEXT + device))
    }

    fn cuCtxSetCurrent(context: usize) {
        let device = (context != 0).then_some(context.wrapping_sub(FIRST_CONTEXT));
        let retained = device.is_none_or(|device| CONTEXTS.lock().contains_key(&device));
        require!(retained, InvalidContext, "{context:#x} is no context");
        CURRENT.set(device);
        Ok(())
    }

    fn cuCtxSynchronize() {
        streams::synchronize(current()?)
    }

    fn cuCtxGetLimit(value: Out<usize>, limit: i32) {
        require!(limit == STACK_LIMIT, InvalidValue, "the stand-in lacks limit {limit}");
        value.put(CONTEXTS.lock()[&current()?])
    }

    fn cuCtxSetLimit(limit: i32, value: usize) {
        require!(limit == STACK_LIMIT, InvalidValue, "the stand-in lacks limit {limit}");
        require!(value <= 512 << 10, InvalidValue, "a stack of {value} bytes is too large");
        CONTEXTS.lock().insert(current()?, value);
        Ok(())
    }

    fn cuMemGetInfo_v2(free: Out<usize>, total: Out<usize>) {
        free.put(memory::free_bytes(current()?))?;
        total.put(SETTINGS.memory)
    }
}
