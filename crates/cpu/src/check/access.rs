//! Judges each access to memory, and makes as much of it as is within its object.
//!
//! What lies outside is not written, and reads as zero. So do undefined bits, which keeps a loop
//! that is bounded by them short.

use std::ops::Range;
use std::ptr::copy_nonoverlapping;

use weftcl_builtins::image::{Descriptor, sampler};
use weftcl_instrument::{GAP, Handle, MAX_ACCESS, Reach};
use weftcl_ir::{AtomicOp, Mark, Order, Scope, Space};

use super::cells::Record;
use super::faults::{Fault, Party, Spot};
use super::footprint::Use;
use super::objects::{Name, Object};
use super::shadow::{self, UNDEFINED};
use super::{At, Watch};

/// The part of an access that is made.
struct Part {
    /// The index of its object.
    index: usize,
    bytes: Range<u64>,
    /// Where it starts in the mailbox.
    skipped: usize,
    /// A misaligned access may share cells with its neighbours, so it is kept out of them.
    is_aligned: bool,
}

/// A texel that is being written, with what it held.
pub struct Texel {
    at: At,
    part: Part,
    old: [u8; 16],
}

impl Part {
    #[inline(always)]
    fn size(&self) -> usize {
        (self.bytes.end - self.bytes.start) as usize
    }
}

#[inline(always)]
fn any_set(bytes: &[u8]) -> bool {
    let (words, rest) = bytes.as_chunks();
    words.iter().fold(0, |all, word| all | u32::from_ne_bytes(*word)) != 0
        || rest.iter().any(|&it| it != 0)
}

/// # Safety
///
/// The bytes are readable, and do not change while the result is in use.
#[inline(always)]
unsafe fn view<'a>(start: *const u8, size: usize) -> &'a [u8] {
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts(start, size) }
}

// The `unsafe` methods need every object in the table to be live, and `handle` to be one of them.
impl Watch<'_> {
    /// The whole of an access, if nothing is wrong with it.
    #[inline(always)]
    fn sound(&mut self, reach: &Reach, address: u64, size: usize, handle: Handle) -> Option<Part> {
        let index = self.objects.index(handle);
        let object = &self.objects.table[index];
        let offset = address.wrapping_sub(object.start);
        (offset < object.size
            && size as u64 <= object.size - offset
            && reach.is_aligned(address.wrapping_sub(object.aligned))
            && if reach.writes { object.allowed.write } else { object.allowed.read })
        .then(|| Part {
            index,
            bytes: address..address + size as u64,
            skipped: 0,
            is_aligned: true,
        })
    }

    /// Reports what is wrong with an access, and gives what is left of it.
    #[cold]
    fn salvage(&mut self, at: At, address: u64, handle: Handle) -> Option<Part> {
        let reach = self.reaches[at.site as usize];
        let wanted = address..address.saturating_add(reach.size.into());
        let mut index = self.objects.index(handle);
        for margin in [0, GAP / 2] {
            if self.objects.table[index].name == Name::Unknown {
                let handle = self.objects.locate(address, margin);
                index = self.objects.index(handle);
            }
        }
        if self.objects.table[index].name == Name::Unknown
            && !matches!(reach.space, Space::Local | Space::Private)
        {
            index = self.objects.foreign(wanted.clone()).unwrap_or(index);
        }
        let object = self.objects.table[index];
        let (party, spot) = (self.party(at), Spot::new(&object, address));
        let bytes = wanted.start.max(object.start)..wanted.end.min(object.span().end);
        let is_aligned = reach.is_aligned(address.wrapping_sub(object.aligned));
        if bytes != wanted || bytes.is_empty() {
            self.faults.add(party, Fault::Outside(spot));
        } else if !is_aligned {
            self.faults.add(party, Fault::Misaligned(spot));
        }
        if !(if reach.writes { object.allowed.write } else { object.allowed.read }) {
            self.faults.add(party, Fault::Forbidden(spot));
        }
        let is_made = !(bytes.is_empty() || reach.writes && object.space == Space::Constant);
        is_made.then(|| Part {
            index,
            skipped: (bytes.start - address) as usize,
            bytes,
            is_aligned,
        })
    }

    pub(super) fn party(&self, at: At) -> Party {
        Party { at, group: self.order.group.number }
    }

    #[cold]
    fn race(&mut self, at: At, part: &Part, rival: Record) {
        let spot = Spot::new(&self.objects.table[part.index], part.bytes.start);
        let other = Party { at: rival.at(), group: self.order.group_at(rival.time()) };
        let is_unfenced = self.order.has_waited_since(rival.time());
        self.faults.add(self.party(at), Fault::Race { spot, other, is_unfenced });
    }

    #[inline(always)]
    fn touch(&mut self, part: &Part, how: Use) {
        if let Some(region) = self.objects.table[part.index].region {
            self.objects.touched[region as usize].add(how, part.bytes.clone());
        }
    }

    /// Notes a read or an atomic operation.
    #[inline(always)]
    unsafe fn share(&mut self, at: At, part: &Part, reach: &Reach) {
        let Some(atomic) = reach.atomic else {
            self.touch(part, Use::Read);
            // SAFETY: the caller's promise.
            return unsafe { self.record_shared(at, part, false, None) };
        };
        self.touch(part, if reach.writes { Use::Atomic } else { Use::Read });
        self.order.observe(at.item, part.bytes.start, atomic);
        // SAFETY: the caller's promise.
        unsafe { self.record_shared(at, part, reach.writes, Some(atomic.scope)) };
        if reach.writes {
            self.order.announce(at.item, part.bytes.start, atomic.order, atomic.scope);
        }
    }

    /// `scope` is that of an atomic operation.
    #[inline(always)]
    unsafe fn record_shared(&mut self, at: At, part: &Part, writes: bool, scope: Option<Scope>) {
        let Object { cells, space, .. } = &self.objects.table[part.index];
        if cells.exist() && part.is_aligned {
            let new = Record::new(self.order.now(), at, writes, scope.is_some());
            let is_narrow =
                *space == Space::Global && scope.is_some_and(|it| it <= Scope::WorkGroup);
            // SAFETY: an object's cells cover it.
            let rival = unsafe { cells.share(&self.order, part.bytes.clone(), new, is_narrow) };
            if let Some(rival) = rival {
                self.race(at, part, rival);
            }
        }
    }

    /// Notes a plain write, of which `other` has either the old bytes or the new.
    #[inline(always)]
    unsafe fn record_write(&mut self, at: At, part: &Part, other: *const u8) {
        self.touch(part, Use::Written);
        let cells = &self.objects.table[part.index].cells;
        if cells.exist() && part.is_aligned {
            // SAFETY: these are some of the part's bytes.
            let is_unchanged = |bytes: Range<u64>| unsafe {
                let (offset, size) =
                    (bytes.start - part.bytes.start, (bytes.end - bytes.start) as usize);
                view(bytes.start as _, size) == view(other.add(offset as usize), size)
            };
            let new = Record::new(self.order.now(), at, true, false);
            // SAFETY: an object's cells cover it.
            let rival = unsafe { cells.write(&self.order, part.bytes.clone(), new, is_unchanged) };
            if let Some(rival) = rival {
                self.race(at, part, rival);
            }
        }
    }

    /// The shadow of a part, if it has undefined bits.
    #[inline(always)]
    unsafe fn undefined_bits<'b>(&self, part: &Part) -> Option<&'b [u8]> {
        let object = &self.objects.table[part.index];
        // SAFETY: the shadow is as large as its object.
        let bits = || unsafe { view(object.shadow_of(part.bytes.start), part.size()) };
        if object.shadow.is_null() || !any_set(bits()) {
            return None;
        }
        object.block.inspect(|&at| self.objects.blocks[at as usize].settle(part.bytes.clone()));
        Some(bits()).filter(|bits| any_set(bits))
    }

    #[cold]
    fn origin(&mut self, at: At, part: &Part) -> u32 {
        let spot = Spot::new(&self.objects.table[part.index], part.bytes.start);
        self.faults.origin(self.party(at), spot, part.bytes.clone())
    }

    /// Answers [`weftcl_instrument::Hook::Load`].
    #[inline(always)]
    pub(super) unsafe fn load(&mut self, at: At, address: u64, size: usize, handle: Handle) -> u32 {
        let reach = &self.reaches[at.site as usize];
        self.mailbox.undefined[..size].fill(0);
        // SAFETY: the caller's promise.
        unsafe {
            match self.sound(reach, address, size, handle) {
                Some(part) => self.load_part(at, &part, reach),
                None => self.load_rest(at, address, handle),
            }
        }
    }

    #[cold]
    unsafe fn load_rest(&mut self, at: At, address: u64, handle: Handle) -> u32 {
        let reach = &self.reaches[at.site as usize];
        self.mailbox.data = [0; MAX_ACCESS];
        // SAFETY: the caller's promise.
        self.salvage(at, address, handle)
            .map_or(0, |part| unsafe { self.load_part(at, &part, reach) })
    }

    #[inline(always)]
    unsafe fn load_part(&mut self, at: At, part: &Part, reach: &Reach) -> u32 {
        // SAFETY: the part is within its object, and within the mailbox.
        let bits = unsafe {
            let data = self.mailbox.data.as_mut_ptr().add(part.skipped);
            copy_nonoverlapping(part.bytes.start as *const u8, data, part.size());
            self.share(at, part, reach);
            self.undefined_bits(part)
        };
        let Some(bits) = bits else { return 0 };
        for (place, &bits) in (part.skipped..).zip(bits) {
            self.mailbox.undefined[place] = bits;
            self.mailbox.data[place] &= !bits;
        }
        self.origin(at, part)
    }

    /// Answers [`weftcl_instrument::Hook::Store`].
    #[inline(always)]
    pub(super) unsafe fn store(
        &mut self,
        at: At,
        address: u64,
        size: usize,
        handle: Handle,
        origins: [u32; 2],
    ) {
        let reach = &self.reaches[at.site as usize];
        // SAFETY: the caller's promise.
        unsafe {
            match self.sound(reach, address, size, handle) {
                Some(part) => self.store_part(at, &part, reach, origins),
                None => self.store_rest(at, address, handle, origins),
            }
        }
    }

    #[cold]
    unsafe fn store_rest(&mut self, at: At, address: u64, handle: Handle, origins: [u32; 2]) {
        if let Some(part) = self.salvage(at, address, handle) {
            // SAFETY: the caller's promise.
            unsafe { self.store_part(at, &part, &self.reaches[at.site as usize], origins) }
        }
    }

    #[inline(always)]
    unsafe fn store_part(
        &mut self,
        at: At,
        part: &Part,
        reach: &Reach,
        [origin, verdict]: [u32; 2],
    ) {
        if origin != 0 {
            self.store_undefined(at, part, origin, verdict);
        }
        let data = self.mailbox.data.as_ptr().wrapping_add(part.skipped);
        // SAFETY: the part is within its object, and within the mailbox.
        unsafe {
            if reach.atomic.is_some() {
                self.share(at, part, reach);
            } else {
                self.record_write(at, part, data);
            }
            let object = &self.objects.table[part.index];
            if !object.shadow.is_null() {
                let shadow = object.shadow_of(part.bytes.start);
                if let Some(block) = object.block.filter(|_| any_set(view(shadow, part.size()))) {
                    self.objects.blocks[block as usize].settle_ends(part.bytes.clone());
                }
                copy_nonoverlapping(
                    self.mailbox.undefined.as_ptr().add(part.skipped),
                    shadow,
                    part.size(),
                );
            }
            copy_nonoverlapping(data, part.bytes.start as *mut u8, part.size());
        }
        if reach.is_volatile {
            self.order.announce(at.item, part.bytes.start, Order::Relaxed, Scope::System);
        }
    }

    /// Reports the mailbox's undefined bytes, or else makes them fit to be stored.
    #[cold]
    fn store_undefined(&mut self, at: At, part: &Part, origin: u32, verdict: u32) {
        let object = self.objects.table[part.index];
        let counts = self.reaches[at.site as usize].is_exact && self.faults.is_own(origin);
        let verdict = if verdict == 0 && counts { origin } else { verdict };
        if object.space == Space::Global && verdict != 0 {
            self.faults.undefined(
                self.party(at),
                verdict,
                Some(Spot::new(&object, part.bytes.start)),
            );
            return self.mailbox.undefined.fill(0);
        }
        self.faults.leave_origin(part.bytes.clone(), origin);
        for (place, address) in
            (part.skipped..).zip(part.bytes.clone()).filter(|_| object.block.is_some())
        {
            match &mut self.mailbox.undefined[place] {
                &mut UNDEFINED => self.mailbox.data[place] = shadow::pattern(address),
                some => *some = 0,
            }
        }
    }

    /// Answers [`weftcl_instrument::Hook::Atomic`].
    pub(super) unsafe fn atomic(&mut self, at: At, address: u64, handle: Handle) -> u64 {
        let reach = &self.reaches[at.site as usize];
        let (size, op) = (reach.size as usize, reach.atomic.map(|atomic| atomic.op));
        self.mailbox.origin = 0;
        let part =
            self.sound(reach, address, size, handle).or_else(|| self.salvage(at, address, handle));
        let Some(part) =
            part.filter(|part| part.size() == size && address.is_multiple_of(size as u64))
        else {
            self.mailbox.data[..size].fill(0);
            return self.mailbox.data.as_mut_ptr() as u64;
        };
        // SAFETY: the part is within its object.
        unsafe {
            self.share(at, &part, reach);
            if self.undefined_bits(&part).is_some() {
                self.mailbox.origin = self.origin(at, &part);
                if reach.writes {
                    self.objects.table[part.index].shadow_of(address).write_bytes(0, size);
                    (address as *mut u8).write_bytes(0, size);
                }
                // What these compute may go to the host with no other use.
                if !matches!(op, Some(AtomicOp::Load | AtomicOp::Store | AtomicOp::Xchg)) {
                    self.faults.undefined(self.party(at), self.mailbox.origin, None);
                }
            }
        }
        address
    }

    /// Answers [`weftcl_instrument::Hook::Texel`]. Of those that a filter reads, it takes the nearest.
    pub(super) unsafe fn texel(&mut self, at: At, descriptor: u64, sampling: u32, writes: bool) {
        let Some(index) = self.objects.image(descriptor) else { return };
        // SAFETY: it is an argument's.
        let image = unsafe { &*(descriptor as *const Descriptor) };
        let (given, sizes) =
            (self.mailbox.data.as_chunks().0, [image.width, image.height, image.depth]);
        let place = [0, 1, 2].map(|axis| {
            let (at, size) = (f64::from_ne_bytes(given[axis]), f64::from(sizes[axis]));
            if axis == 2 && sampling & Mark::LAYERS != 0 {
                return if writes { at } else { at.round_ties_even().min(size - 1.0).max(0.0) }
                    as i64;
            }
            let at = if sampling & sampler::NORMALIZED_COORDS != 0 { at * size } else { at };
            let is_on_edge = sampling & sampler::FILTER_LINEAR != 0 && at == size;
            at.floor() as i64 - i64::from(is_on_edge)
        });
        if (0..3).any(|axis| !(0..sizes[axis].into()).contains(&place[axis])) {
            if sampling & sampler::ADDRESS_BITS == sampler::ADDRESS_NONE {
                let spot = Spot::new(&self.objects.table[index], image.data);
                self.faults.add(self.party(at), Fault::OffImage { spot, place, sizes, sampling });
            }
            return;
        }
        let pitches = [image.texel_bytes.into(), image.row_pitch, image.slice_pitch];
        let start = image.data + (0..3).map(|axis| place[axis] as u64 * pitches[axis]).sum::<u64>();
        let part = Part { index, bytes: start..start + pitches[0], skipped: 0, is_aligned: true };
        // SAFETY: the texel is within the image, and has at most 16 bytes.
        unsafe {
            if writes {
                let mut old = [0; 16];
                copy_nonoverlapping(start as *const u8, old.as_mut_ptr(), part.size());
                let block = self.objects.table[index].block;
                block.inspect(|&block| {
                    self.objects.blocks[block as usize].define(part.bytes.clone())
                });
                self.texel = Some(Texel { at, part, old });
                return;
            }
            self.share(at, &part, &Reach::NONE);
            if self.undefined_bits(&part).is_some_and(|bits| bits[0] != 0) {
                let origin = self.origin(at, &part);
                self.faults.undefined(self.party(at), origin, None);
            }
        }
    }

    pub(super) unsafe fn texel_written(&mut self) {
        if let Some(Texel { at, part, old }) = self.texel.take() {
            // SAFETY: the texel is within the image.
            unsafe { self.record_write(at, &part, old.as_ptr()) };
        }
    }
}
