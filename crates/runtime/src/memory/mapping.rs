//! Mappings. Each is a part of the host's copy of an object, so all have one layout and may overlap.

use std::sync::Arc;

use smallvec::smallvec;

use super::{Access, Memory};
use crate::place::Place;
use crate::{Region, Result, Work, bail};

/// A mapping that is open. It does not keep its object alive.
pub struct Mapping {
    pub address: usize,
    /// The offset in the object, and the size, of the bytes that the application may write.
    written: Option<(usize, usize)>,
}

impl Memory {
    /// A mapping of a region of this object, and the work that fills it. Without `access.read`,
    /// the application will write every byte.
    pub fn map(self: &Arc<Self>, region: Region, access: Access) -> Result<(Mapping, Work)> {
        let span = region.span();
        let offset = span.start - self.bytes.address;
        let address = self.host_address()? + offset;
        let mapping = Mapping { address, written: access.write.then_some((offset, span.len())) };
        let filled = access.read || !region.is_dense();
        Ok(match self.copies().filter(|_| filled) {
            Some(_) => (mapping, Work::acquire(smallvec![region], Place::HOST, Access::READ)),
            None => (mapping, Work::touch(self.clone())),
        })
    }

    /// The work that ends a mapping. What was written stays on the host until a device needs it.
    pub fn unmap(self: &Arc<Self>, mapping: &Mapping) -> Result<Work> {
        Ok(match mapping.written.filter(|_| self.copies().is_some()) {
            Some((offset, size)) => {
                Work::acquire(smallvec![self.range(offset, size)?], Place::HOST, Access::WRITE)
            }
            None => Work::touch(self.clone()),
        })
    }

    pub fn map_count(&self) -> usize {
        self.mappings.lock().len()
    }

    pub fn open_mapping(&self, mapping: Mapping) {
        self.mappings.lock().push(mapping);
    }

    /// Mappings at one address cannot be told apart, so each counts as writing what any may.
    pub fn close_mapping(&self, address: usize) -> Result<Mapping> {
        let mut mappings = self.mappings.lock();
        let Some(index) = mappings.iter().rposition(|open| open.address == address) else {
            bail!(InvalidValue, "{address:#x} is not an open mapping of this memory object");
        };
        let alike = mappings.iter().filter(|open| open.address == address);
        let written = alike.filter_map(|open| open.written).max();
        Ok(Mapping { written, ..mappings.swap_remove(index) })
    }
}
