//! The C functions that instrumented code calls: see [`Hook`].
//!
//! For all of them, `watch` is the address that the kernel was given, and the other arguments are as
//! the instrumentation made them. That is why each `unsafe` block is sound.

use weftcl_instrument::{Handle, Hook, What};

use super::faults::Fault;
use super::{At, Watch, groups};

pub fn address(hook: Hook) -> u64 {
    macro_rules! by_size {
        ($hook:ident, $size:expr, $($each:literal)*) => {
            match $size {
                $($each => $hook::<$each> as *const (),)*
                _ => $hook::<ANY_SIZE> as *const (),
            }
        };
    }
    (match hook {
        Hook::Load(size) => by_size!(load, size, 1 2 4 8 16),
        Hook::Store(size) => by_size!(store, size, 1 2 4 8 16),
        Hook::Atomic => atomic as *const (),
        Hook::Fence => fence as *const (),
        Hook::Declare => reset::<false> as *const (),
        Hook::Define => reset::<true> as *const (),
        Hook::Locate => locate as *const (),
        Hook::Report => report as *const (),
        Hook::Overrun => overrun as *const (),
        Hook::Arrive => arrive as *const (),
        Hook::Depart => depart as *const (),
        Hook::MeetLanes => meet_lanes as *const (),
        Hook::Texel => texel as *const (),
        Hook::TexelWritten => texel_written as *const (),
    }) as u64
}

/// The size that stands for that of the site.
const ANY_SIZE: usize = 0;

/// Starts a hook for an access, which may first have to let other work-groups run. Gives its size.
#[inline(always)]
unsafe fn begin<const SIZE: usize>(watch: *mut Watch, site: u32) -> usize {
    // SAFETY: see above.
    let reach = unsafe { &(*watch).reaches[site as usize] };
    if reach.polls {
        // SAFETY: see above. `reach` is not a part of the watch.
        unsafe { groups::poll(watch) };
    }
    if SIZE == ANY_SIZE { reach.size as usize } else { SIZE }
}

unsafe extern "C" fn load<const SIZE: usize>(
    watch: *mut Watch,
    site: u32,
    item: u32,
    address: u64,
    handle: u64,
) -> u64 {
    // SAFETY: see above.
    unsafe {
        let size = begin::<SIZE>(watch, site);
        (*watch).load(At { site, item }, address, size, Handle(handle)).into()
    }
}

unsafe extern "C" fn store<const SIZE: usize>(
    watch: *mut Watch,
    site: u32,
    item: u32,
    address: u64,
    handle: u64,
    origin: u32,
    verdict: u32,
) {
    // SAFETY: see above.
    unsafe {
        let size = begin::<SIZE>(watch, site);
        (*watch).store(At { site, item }, address, size, Handle(handle), [origin, verdict]);
    }
}

unsafe extern "C" fn atomic(
    watch: *mut Watch,
    site: u32,
    item: u32,
    address: u64,
    handle: u64,
) -> u64 {
    // SAFETY: see above.
    unsafe {
        begin::<ANY_SIZE>(watch, site);
        (*watch).atomic(At { site, item }, address, Handle(handle))
    }
}

extern "C" fn fence(watch: &mut Watch, site: u32, item: u32) {
    if let What::Fence(order, scope) = watch.subject.facts().sites[site as usize].what {
        watch.order.fence(item, order, scope);
    }
}

unsafe extern "C" fn reset<const DEFINES: bool>(watch: &mut Watch, _: u32, _: u32, handle: u64) {
    // SAFETY: see above.
    let bytes = unsafe { watch.objects.reset(Handle(handle), DEFINES) };
    watch.faults.forget_origins(bytes);
}

extern "C" fn locate(watch: &mut Watch, _: u32, _: u32, address: u64) -> u64 {
    watch.objects.locate(address, 0).0
}

extern "C" fn report(watch: &mut Watch, site: u32, item: u32, origin: u32) {
    let party = watch.party(At { site, item });
    match origin {
        0 => watch.faults.add(party, Fault::Itself),
        _ => watch.faults.undefined(party, origin, None),
    }
}

extern "C" fn overrun(watch: &mut Watch, site: u32, item: u32, index: i64) {
    watch.faults.add(watch.party(At { site, item }), Fault::Overrun(index));
}

extern "C" fn arrive(watch: &mut Watch, site: u32, item: u32, flags: u32, turn: u64) {
    watch.arrive(At { site, item }, flags, turn);
}

extern "C" fn depart(watch: &mut Watch, _: u32, item: u32) {
    watch.depart(item);
}

extern "C" fn meet_lanes(watch: &mut Watch, site: u32, item: u32, flags: u32, lanes: u32) {
    watch.meet_lanes(At { site, item }, flags, lanes);
}

unsafe extern "C" fn texel(
    watch: &mut Watch,
    site: u32,
    item: u32,
    descriptor: u64,
    sampling: u32,
) {
    let writes =
        matches!(watch.subject.facts().sites[site as usize].what, What::Texel { writes: true });
    // SAFETY: see above.
    unsafe { watch.texel(At { site, item }, descriptor, sampling, writes) };
}

unsafe extern "C" fn texel_written(watch: &mut Watch) {
    // SAFETY: see above.
    unsafe { watch.texel_written() };
}
