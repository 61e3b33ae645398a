//! The storage of an object in a context with several memories: a copy in each that has used it.
//!
//! Bytes move when a command that needs them starts, and the move is waited for. So a copy that is
//! valid can be used from any stream, and the commands that wrote the bytes, which ran elsewhere
//! and come earlier in the graph, have ended.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;

use parking_lot::Mutex;

use super::validity::Validity;
use crate::Context;
use crate::device::{Allocation, DeviceError, Placement};
use crate::place::{Place, Places};
use crate::region::Located;

pub struct Copies {
    size: usize,
    /// By [`Place::index`].
    copies: Box<[OnceLock<Box<dyn Allocation>>]>,
    validity: Mutex<Validity>,
    /// The application has been given their addresses.
    pub published: AtomicBool,
}

/// The application's memory, serving as the host's copy.
struct Borrowed(usize);

impl Allocation for Borrowed {
    fn address(&self) -> usize {
        self.0
    }
}

impl Copies {
    /// `borrowed` is the address of the application's memory, which has the first contents.
    pub fn new(context: &Context, size: usize, borrowed: Option<usize>) -> Self {
        let mut copies: Box<[_]> = (0..=context.remotes.len()).map(|_| OnceLock::new()).collect();
        let mut holders = Places::NONE;
        if let Some(address) = borrowed {
            copies[0] = OnceLock::from(Box::new(Borrowed(address)) as Box<dyn Allocation>);
            holders = holders.with(Place::HOST);
        }
        Self {
            size,
            copies,
            validity: Mutex::new(Validity::new(size, holders)),
            published: false.into(),
        }
    }

    /// The address of a copy, if it has been made.
    pub fn existing(&self, place: Place) -> Option<usize> {
        self.copies[place.index()].get().map(|copy| copy.address())
    }

    /// The address of a copy, which never changes. It says nothing of the contents.
    pub fn address(&self, context: &Context, place: Place) -> Result<usize, DeviceError> {
        self.make(place, || context.allocate(place, self.size))
    }

    /// The address of the host's copy, for an application that will use it. If it is yet to be
    /// made it is pinned, as far as the system allows, because its bytes are sure to travel.
    pub fn pinned_address(&self, context: &Context) -> Result<usize, DeviceError> {
        self.make(Place::HOST, || context.allocate_common(self.size, Placement::Pinned))
            .or_else(|_| self.address(context, Place::HOST))
    }

    fn make(
        &self,
        place: Place,
        allocate: impl FnOnce() -> Result<Box<dyn Allocation>, DeviceError>,
    ) -> Result<usize, DeviceError> {
        if let Some(address) = self.existing(place) {
            return Ok(address);
        }
        let copy = allocate()?;
        Ok(self.copies[place.index()].get_or_init(|| copy).address())
    }

    /// Whether these bytes can be used at `place` with no move. It does not wait for one to end.
    pub fn is_at_hand(&self, range: Range<usize>, place: Place) -> bool {
        self.validity.try_lock().is_some_and(|validity| validity.is_held(range, place))
    }

    /// The first of `places` that has all of these bytes.
    pub fn holder(&self, range: Range<usize>, places: [Place; 2]) -> Option<Place> {
        let validity = self.validity.lock();
        let holds = |&place: &Place| validity.is_held(range.clone(), place);
        places.into_iter().filter(|&place| self.existing(place).is_some()).find(holds)
    }

    /// Makes bytes ready for use at `place`, and gives the address of its copy. What is read is
    /// brought there, and what is written is from then on valid nowhere else. `write` is asked
    /// only if that would change anything.
    pub fn acquire(
        &self,
        context: &Context,
        range: Range<usize>,
        place: Place,
        read: bool,
        write: impl FnOnce() -> bool,
    ) -> Result<usize, DeviceError> {
        let address = self.address(context, place)?;
        let mut validity = self.validity.lock();
        if read {
            self.fetch(context, &mut validity, range.clone(), place)?;
        }
        let here = Places::NONE.with(place);
        let has_others = validity.runs(range.clone()).any(|run| run.1.with(place) != here);
        let alone = !has_others || write();
        validity.update(range, |holders| if alone { here } else { holders.with(place) });
        Ok(address)
    }

    fn fetch(
        &self,
        context: &Context,
        validity: &mut Validity,
        mut range: Range<usize>,
        place: Place,
    ) -> Result<(), DeviceError> {
        loop {
            let missing = validity.runs(range.clone()).find(|run| !run.1.suffice_for(place));
            let Some((run, holders)) = missing else { return Ok(()) };
            range.start = run.start;
            // From one accelerator to another, bytes go through the host's copy.
            let from = holders.nearest();
            let to = if from == Place::HOST { place } else { Place::HOST };
            let at = |place| {
                let address = self.address(context, place)? + run.start;
                Ok(Located::run(place, address, run.len()))
            };
            let (since, way) = (crate::now(), if to == Place::HOST { "from" } else { "to" });
            context.carry(at(from)?, at(to)?, context.host_engine())?;
            crate::note!(since, ("move memory {way} a device"), ("{} bytes", run.len()));
            validity.update(run, |holders| holders.with(to));
        }
    }
}
