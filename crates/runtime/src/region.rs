//! Boxes of bytes that are known to be in bounds. Every transfer is between two of them.

use std::ops::Range;
use std::sync::Arc;

use crate::device::{DeviceError, Engine, Extent, Route, Strided};
use crate::place::{Place, Staging};
use crate::{Access, Context, Memory, Result, bail, ensure};

/// Up to this many bytes, a copy takes less time than handing it to anyone else.
const SMALL_BYTES: usize = 4096;

/// One side of a rectangular transfer, as the application gives it. A pitch of 0 means no padding.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rect {
    /// In bytes, rows and slices.
    pub origin: [usize; 3],
    pub row_pitch: usize,
    pub slice_pitch: usize,
}

impl Rect {
    /// The box at `base`, and the offset at which it ends.
    fn place(self, base: usize, extent: Extent) -> Result<(Strided, usize)> {
        let Extent { row_bytes, rows, slices } = extent;
        ensure!(row_bytes > 0 && rows > 0 && slices > 0, InvalidValue, "the region has a 0 in it");
        let row_pitch = if self.row_pitch == 0 { row_bytes } else { self.row_pitch };
        ensure!(
            row_pitch >= row_bytes,
            InvalidValue,
            "the row pitch {row_pitch} is less than a row of the region, {row_bytes} bytes"
        );
        let least = row_pitch.saturating_mul(rows);
        let slice_pitch = if self.slice_pitch == 0 { least } else { self.slice_pitch };
        ensure!(
            slice_pitch >= least,
            InvalidValue,
            "the slice pitch {slice_pitch} is less than {rows} rows of {row_pitch} bytes"
        );
        let offset = |[x, y, z]: [usize; 3]| {
            y.checked_mul(row_pitch)?.checked_add(z.checked_mul(slice_pitch)?)?.checked_add(x)
        };
        let placed = offset(self.origin).and_then(|start| {
            let end = start.checked_add(offset([row_bytes, rows - 1, slices - 1])?)?;
            base.checked_add(end)?;
            Some((Strided { address: base + start, row_pitch, slice_pitch }, end))
        });
        placed.ok_or_else(|| crate::error!(InvalidValue, "the region ends beyond all memory"))
    }
}

/// A box of bytes in a memory object, which it keeps alive, or in the application's memory.
///
/// Its rows are in rising order and do not overlap. Only a plain range can be empty.
#[derive(Clone)]
pub struct Region {
    pub(crate) owner: Option<Arc<Memory>>,
    /// The only place where it can be used, if there is just one.
    pub(crate) home: Option<Place>,
    pub(crate) corner: Strided,
    pub(crate) extent: Extent,
}

/// A region whose bytes are ready for use at a real address.
#[derive(Clone, Copy)]
pub(crate) struct Located {
    pub place: Place,
    pub corner: Strided,
    pub extent: Extent,
}

impl Memory {
    /// All of the object's bytes.
    pub fn whole(self: &Arc<Self>) -> Region {
        Region::run(Some(self.clone()), self.bytes.address, self.size())
    }

    /// A run of the object's bytes.
    pub fn range(self: &Arc<Self>, offset: usize, size: usize) -> Result<Region> {
        ensure!(
            offset.checked_add(size).is_some_and(|end| end <= self.size()),
            InvalidValue,
            "{size} bytes at offset {offset} do not fit in a buffer of {} bytes",
            self.size()
        );
        Ok(Region::run(Some(self.clone()), self.bytes.address + offset, size))
    }

    /// A box of the object's bytes.
    pub fn rect(self: &Arc<Self>, rect: Rect, extent: Extent) -> Result<Region> {
        let (corner, end) = rect.place(self.bytes.address, extent)?;
        ensure!(
            end <= self.size(),
            InvalidValue,
            "the region ends at byte {end} of a buffer of {} bytes",
            self.size()
        );
        Ok(Region::new(Some(self.clone()), corner, extent))
    }
}

impl Region {
    fn new(owner: Option<Arc<Memory>>, corner: Strided, extent: Extent) -> Self {
        Self { home: owner.is_none().then_some(Place::HOST), owner, corner, extent }
    }

    fn run(owner: Option<Arc<Memory>>, address: usize, size: usize) -> Self {
        let corner = Strided { address, row_pitch: size, slice_pitch: size };
        Self::new(owner, corner, Extent { row_bytes: size, rows: 1, slices: 1 })
    }

    /// A run of the application's memory.
    ///
    /// # Safety
    ///
    /// Unless the address is 0, the bytes stay valid for their part in a transfer until it is done.
    pub unsafe fn host_range(address: usize, size: usize) -> Result<Self> {
        ensure!(address != 0, InvalidValue, "the host pointer is NULL");
        Ok(Self::run(None, address, size))
    }

    /// A box of the application's memory.
    ///
    /// # Safety
    ///
    /// As for [`Self::host_range`].
    pub unsafe fn host_rect(address: usize, rect: Rect, extent: Extent) -> Result<Self> {
        ensure!(address != 0, InvalidValue, "the host pointer is NULL");
        Ok(Self::new(None, rect.place(address, extent)?.0, extent))
    }

    pub(crate) fn address(&self) -> usize {
        self.corner.address
    }

    pub fn owner(&self) -> Option<&Memory> {
        self.owner.as_deref()
    }

    pub fn corner(&self) -> Strided {
        self.corner
    }

    pub fn extent(&self) -> Extent {
        self.extent
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.extent.row_bytes == 0
    }

    pub(crate) fn is_small(&self) -> bool {
        self.size() <= SMALL_BYTES
    }

    pub(crate) fn size(&self) -> usize {
        self.extent.row_bytes * self.extent.rows * self.extent.slices
    }

    fn row(&self, slice: usize, row: usize) -> Range<usize> {
        let Strided { address, row_pitch, slice_pitch } = self.corner;
        let start = address + slice * slice_pitch + row * row_pitch;
        start..start + self.extent.row_bytes
    }

    pub fn rows(&self) -> impl Iterator<Item = Range<usize>> {
        let Extent { rows, slices, .. } = self.extent;
        (0..slices).flat_map(move |slice| (0..rows).map(move |row| self.row(slice, row)))
    }

    fn end(&self) -> usize {
        self.row(self.extent.slices - 1, self.extent.rows - 1).end
    }

    /// From its first byte to its last.
    pub(crate) fn span(&self) -> Range<usize> {
        self.address()..self.end()
    }

    /// Whether it has every byte of its span.
    pub(crate) fn is_dense(&self) -> bool {
        self.span().len() == self.size()
    }

    /// Whether the two share a byte. Boxes that only interleave do not.
    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        if self.end() <= other.address() || other.end() <= self.address() {
            return false;
        }
        let mut theirs = other.rows().peekable();
        self.rows().any(|ours| {
            while theirs.next_if(|row| row.end <= ours.start).is_some() {}
            theirs.peek().is_some_and(|row| row.start < ours.end)
        })
    }

    /// Checks that a copy between memory objects does not read what it writes.
    pub(crate) fn check_disjoint(&self, to: &Self) -> Result<()> {
        if let (Some(source), Some(target)) = (&self.owner, &to.owner)
            && std::ptr::eq(source.root(), target.root())
            && self.overlaps(to)
        {
            bail!(MemCopyOverlap, "the source and the destination share bytes of one object");
        }
        Ok(())
    }

    /// Whether [`Self::locate`] would give `place`, with nothing to move.
    pub(crate) fn is_at_hand(&self, place: Place, access: Access) -> bool {
        match self.owner.as_ref().and_then(|owner| owner.copies()) {
            Some(_) if !access.read && self.is_dense() => true,
            Some(copies) => copies.is_at_hand(self.span(), place),
            None => self.home.is_none_or(|home| home == place),
        }
    }

    /// Makes the bytes ready at `place`, or at their home if they have one. Writing without reading
    /// means writing them all.
    pub(crate) fn locate(&self, place: Place, access: Access) -> Result<Located, DeviceError> {
        let (mut corner, extent) = (self.corner, self.extent);
        if let Some(owner) = &self.owner
            && let Some(copies) = owner.copies()
        {
            // Validity is kept for runs, so the gaps between rows come along.
            let read = access.read || !self.is_dense();
            corner.address +=
                copies.acquire(&owner.context, self.span(), place, read, || access.write)?;
        }
        Ok(Located { place: self.home.unwrap_or(place), corner, extent })
    }

    /// Makes the bytes ready to be copied by a device at `place`, which can read the host's as well.
    pub(crate) fn source(&self, place: Place) -> Result<Located, DeviceError> {
        let copies = self.owner.as_ref().and_then(|owner| owner.copies());
        let holder = copies.and_then(|copies| copies.holder(self.span(), [place, Place::HOST]));
        self.locate(holder.unwrap_or(place), Access::READ)
    }

    /// Copies to a region of the same extent for a device at `place`, and waits for it.
    pub(crate) fn copy_to(
        &self,
        to: &Self,
        context: &Context,
        place: Place,
        host: &dyn Engine,
    ) -> Result<(), DeviceError> {
        assert_eq!(self.extent, to.extent);
        if self.is_empty() {
            return Ok(());
        }
        context.carry(self.source(place)?, to.locate(place, Access::WRITE)?, host)
    }
}

impl Located {
    pub fn run(place: Place, address: usize, size: usize) -> Self {
        let Region { corner, extent, .. } = Region::run(None, address, size);
        Self { place, corner, extent }
    }

    /// Copies between two boxes in the host's memory.
    ///
    /// They may overlap, because an object can live in the application's memory. Reading such an
    /// object into its own memory is a common way to wait for it, and costs nothing.
    pub fn copy_on_host(self, to: Self, host: &dyn Engine) -> Result<(), DeviceError> {
        let extent = self.extent;
        let [from, to] = [self, to].map(|side| Region::new(None, side.corner, extent));
        if from.corner == to.corner {
            return Ok(());
        }
        let overlapping = from.overlaps(&to);
        if extent.rows * extent.slices == 1 && (overlapping || from.is_small()) {
            let (from, to) = (from.address() as *const u8, to.address() as *mut u8);
            // SAFETY: located boxes are valid by construction, and `copy` allows overlap.
            unsafe { std::ptr::copy(from, to, extent.row_bytes) };
            Ok(())
        } else if overlapping {
            let staging = Staging::new(extent)?;
            // SAFETY: located boxes are valid by construction, and the staging memory is new.
            unsafe {
                host.copy(Route::Within, from.corner, staging.located.corner, extent)?;
                host.copy(Route::Within, staging.located.corner, to.corner, extent)
            }
        } else {
            // SAFETY: located boxes are valid by construction, and these are disjoint.
            unsafe { host.copy(Route::Within, from.corner, to.corner, extent) }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn overlap_is_exactly_the_sharing_of_a_byte() {
        let extent = Extent { row_bytes: 2, rows: 2, slices: 2 };
        let mut regions = Vec::new();
        for x in 0..12 {
            for (row_pitch, slice_pitch) in [(2, 4), (3, 9), (4, 8), (5, 20)] {
                let rect = Rect { origin: [x, 0, 0], row_pitch, slice_pitch };
                regions.push(Region::new(None, rect.place(1, extent).unwrap().0, extent));
            }
        }
        let bytes = |region: &Region| region.rows().flatten().collect::<HashSet<_>>();
        for a in &regions {
            for b in &regions {
                assert_eq!(a.overlaps(b), !bytes(a).is_disjoint(&bytes(b)));
            }
        }
    }
}
