//! The memories of a context, and copies between any two of them.

use parking_lot::Mutex;

use crate::Context;
use crate::device::{
    Accelerator, Allocation, Device, DeviceError, Engine, Execution, Extent, Placement, Route,
    Stream, Strided,
};
use crate::region::Located;

/// The host's memory, or that of one of a context's accelerators.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place(u8);

impl Place {
    pub const HOST: Self = Self(0);
    /// The most accelerators in one context.
    pub const MAX_REMOTES: usize = u64::BITS as usize - 1;

    pub fn remote(index: usize) -> Self {
        Self(index as u8 + 1)
    }

    /// 0 for the host.
    pub fn index(self) -> usize {
        self.0.into()
    }
}

/// A set of places.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Places(u64);

impl Places {
    pub const NONE: Self = Self(0);

    pub fn with(self, place: Place) -> Self {
        Self(self.0 | 1 << place.0)
    }

    /// Whether bytes with these holders can be used at `place` as they are.
    pub fn suffice_for(self, place: Place) -> bool {
        self == Self::NONE || self.with(place) == self
    }

    /// One member of a set that has some: the host, if it is one.
    pub fn nearest(self) -> Place {
        Place(self.0.trailing_zeros() as u8)
    }
}

/// An accelerator in a context.
pub struct Remote {
    pub device: &'static dyn Device,
    pub accelerator: &'static dyn Accelerator,
    /// Idle streams, for the copies that belong to no queue.
    spare: Mutex<Vec<Box<dyn Stream>>>,
}

impl Remote {
    pub fn of(device: &'static dyn Device) -> Option<Self> {
        match device.execution() {
            Execution::Host(_) => None,
            Execution::Streams(accelerator) => {
                Some(Self { device, accelerator, spare: Mutex::default() })
            }
        }
    }

    /// Does some work beside that of the queues, and waits for it.
    pub fn at_once(
        &self,
        work: impl FnOnce(&dyn Engine) -> Result<(), DeviceError>,
    ) -> Result<(), DeviceError> {
        let spare = self.spare.lock().pop();
        let stream = spare.map_or_else(|| self.accelerator.open_stream(), Ok)?;
        let submitted = work(&*stream);
        stream.wait().and(submitted)?;
        self.spare.lock().push(stream);
        Ok(())
    }
}

impl Context {
    /// Where one of the context's devices keeps its data.
    pub(crate) fn place_of(&self, device: &'static dyn Device) -> Place {
        let index = self.remotes.iter().position(|remote| remote.device == device);
        index.map_or(Place::HOST, Place::remote)
    }

    pub(crate) fn remote(&self, place: Place) -> Option<&Remote> {
        self.remotes.get(place.index().checked_sub(1)?)
    }

    pub(crate) fn host_engine(&self) -> &'static dyn Engine {
        match self.host.execution() {
            Execution::Host(engine) => engine,
            Execution::Streams(_) => unreachable!("a context's host works in the host's memory"),
        }
    }

    pub(crate) fn allocate(
        &self,
        place: Place,
        size: usize,
    ) -> Result<Box<dyn Allocation>, DeviceError> {
        self.remote(place).map_or(self.host, |remote| remote.device).allocate(size)
    }

    /// Memory that the host and all of the context's devices can use at one address.
    pub(crate) fn allocate_common(
        &self,
        size: usize,
        placement: Placement,
    ) -> Result<Box<dyn Allocation>, DeviceError> {
        match self.remotes.first() {
            Some(remote) => remote.accelerator.allocate_common(size, placement),
            None => self.host.allocate(size),
        }
    }

    /// Copies a box from any place to any other, and waits for it.
    pub(crate) fn carry(
        &self,
        from: Located,
        to: Located,
        host: &dyn Engine,
    ) -> Result<(), DeviceError> {
        let (remote, route) = match (self.remote(from.place), self.remote(to.place)) {
            (None, None) => return from.copy_on_host(to, host),
            (None, Some(remote)) => (remote, Route::Up),
            (Some(remote), None) => (remote, Route::Down),
            (Some(remote), Some(_)) if from.place == to.place => (remote, Route::Within),
            (Some(_), Some(_)) => {
                let staging = Staging::new(from.extent)?;
                self.carry(from, staging.located, host)?;
                return self.carry(staging.located, to, host);
            }
        };
        // SAFETY: located boxes are valid by construction. Two in one device's memory were checked
        // for overlap when their command was made.
        remote.at_once(|engine| unsafe { engine.copy(route, from.corner, to.corner, to.extent) })
    }
}

/// Host memory for a box on its way somewhere else.
pub struct Staging {
    pub located: Located,
    _bytes: Vec<u8>,
}

impl Staging {
    pub fn new(extent: Extent) -> Result<Self, DeviceError> {
        let (row_pitch, slice_pitch) = (extent.row_bytes, extent.row_bytes * extent.rows);
        let (mut bytes, size) = (Vec::<u8>::new(), slice_pitch * extent.slices);
        let refusal = |_| DeviceError(format!("the system has no room to stage {size} bytes"));
        bytes.try_reserve_exact(size).map_err(refusal)?;
        let corner = Strided { address: bytes.as_mut_ptr() as usize, row_pitch, slice_pitch };
        Ok(Self { located: Located { place: Place::HOST, corner, extent }, _bytes: bytes })
    }
}
