//! What is allowed, but slow or unlikely to work on the next device.

use std::ops::Range;

use rustc_hash::FxHashMap;
use weftcl_runtime::Memory;
use weftcl_runtime::device::MEMORY_ALIGN;

use super::order::Who;
use super::peek;
use super::site::At;
use super::uses::{Mode, Serial, Use, Uses};
use crate::{Finding, Kind, journal};

/// The largest work-group that nearly every device can run.
const PORTABLE_GROUP: usize = 256;
/// A copy of less costs no more than the call.
const NOTABLE_BYTES: usize = 4096;

#[derive(Default)]
pub struct Hints {
    pub has_asked_group_limit: bool,
    /// For each storage, the last transfer with the host, if nothing has written to it since.
    last_transfers: FxHashMap<Serial, (Range<usize>, At)>,
}

pub fn check_alignment(memory: &Memory, site: At) {
    let address = memory.borrowed_address().filter(|_| memory.parent().is_none());
    let Some(address) = address.filter(|it| !it.is_multiple_of(MEMORY_ALIGN)) else { return };
    let label = format!("host_ptr is aligned to {} bytes", 1 << address.trailing_zeros());
    journal::write(
        &Finding::new(Kind::MisalignedHostPointer, "CL_MEM_USE_HOST_PTR has misaligned memory")
            .label(site.frames(), label)
            .note("drivers copy such memory at each use, or fault on wide loads from it")
            .help(format!(
                "align it to {MEMORY_ALIGN} bytes or better to a page, or use CL_MEM_ALLOC_HOST_PTR"
            )),
    );
}

/// The host's side and the object's, if it is one notable run between them.
fn sides(uses: &Uses) -> Option<(Range<usize>, &Use)> {
    let (&[host], [_, _]) = (&uses.host_sides[..], &uses.exact[..]) else { return None };
    let (host, object) = (&uses.exact[host].runs, &uses.exact[1 - host]);
    let is_plain = host.len() == 1 && object.runs.len() == 1;
    (is_plain && host.span().len() >= NOTABLE_BYTES).then(|| (host.span(), object))
}

impl Hints {
    pub fn check_group(&self, who: &Who, items: usize) {
        if items > PORTABLE_GROUP && !self.has_asked_group_limit {
            let message = format!("a work-group of {items} is used without asking for the limit");
            journal::write(
                &Finding::new(Kind::LargeWorkGroup, message)
                    .label(who.site.frames(), format!("{who} fails where the limit is {PORTABLE_GROUP}"))
                    .help("ask clGetKernelWorkGroupInfo for CL_KERNEL_WORK_GROUP_SIZE, and keep to it"),
            );
        }
    }

    /// A command is about to run in the host's memory.
    pub fn check_copy(&self, who: &Who, uses: &Uses) {
        let Some((host, object)) = sides(uses) else { return };
        let Some((bytes, earlier)) = self.last_transfers.get(&object.storage()) else { return };
        if *bytes == object.runs.span()
            && bytes.start != host.start
            && object.store.as_ref().is_some_and(|store| store.on_host.is_some())
            && who.site.may_compare()
            && peek::same(host.start, bytes.start, bytes.len())
        {
            journal::write(
                &Finding::new(Kind::NeedlessCopy, "a transfer moves bytes that are already there")
                    .label(who.site.frames(), format!("{who} moves {} bytes", bytes.len()))
                    .label(earlier.frames(), "neither side has changed since this transfer")
                    .help("leave data on the device, and transfer only what has changed"),
            );
        }
    }

    /// A command has run.
    pub fn note(&mut self, who: &Who, uses: &Uses) {
        for used in uses.exact.iter().chain(&uses.arguments).filter(|it| it.mode != Mode::Read) {
            self.forget(used.storage());
        }
        if let Some((_, object)) = sides(uses) {
            self.last_transfers.insert(object.storage(), (object.runs.span(), who.site));
        }
    }

    pub fn forget(&mut self, storage: Serial) {
        self.last_transfers.remove(&storage);
    }
}
