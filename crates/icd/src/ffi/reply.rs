//! The answer to a `clGet*Info` call. Sizes are negotiated here, once for every query.

use weftcl_runtime::{Result, bail, ensure};

use super::Out;

pub struct Reply {
    room: usize,
    value: *mut u8,
    size: Out<usize>,
}

impl Reply {
    /// # Safety
    ///
    /// `value` is NULL or has room for `room` bytes.
    pub unsafe fn new(room: usize, value: *mut u8, size: Out<usize>) -> Self {
        Self { room, value, size }
    }

    /// The bytes that the application has room for, if it wants the answer.
    pub fn room(&self) -> Option<usize> {
        (!self.value.is_null()).then_some(self.room)
    }

    /// Gives the size of the answer, and the place for it if the application wants it.
    pub fn reserve(self, size: usize) -> Result<Option<*mut u8>> {
        let room = self.room;
        let fits = self.value.is_null() || size <= room;
        ensure!(fits, InvalidValue, "the answer has {size} bytes and param_value_size is {room}");
        self.size.put(size);
        Ok((!self.value.is_null()).then_some(self.value))
    }

    /// `T` is the C type of each item.
    pub fn array<T: Copy>(self, items: &[T]) -> Result<()> {
        let size = size_of_val(items);
        if let Some(value) = self.reserve(size)? {
            // SAFETY: the room was checked.
            unsafe { value.copy_from_nonoverlapping(items.as_ptr().cast(), size) };
        }
        Ok(())
    }

    pub fn value<T: Copy>(self, value: T) -> Result<()> {
        self.array(&[value])
    }

    pub fn uint(self, value: u32) -> Result<()> {
        self.value(value)
    }

    /// A `cl_ulong` or a bit-field.
    pub fn ulong(self, value: u64) -> Result<()> {
        self.value(value)
    }

    /// A `size_t` or a pointer.
    pub fn size(self, value: usize) -> Result<()> {
        self.value(value)
    }

    pub fn boolean(self, value: bool) -> Result<()> {
        self.uint(value.into())
    }

    pub fn text(self, text: impl AsRef<[u8]>) -> Result<()> {
        self.array(&[text.as_ref(), &[0]].concat())
    }

    /// An array with no items.
    pub fn empty(self) -> Result<()> {
        self.array::<u8>(&[])
    }

    pub fn unknown(self, name: u32) -> Result<()> {
        bail!(InvalidValue, "param_name {name:#x} is not a query that Weft has for this object")
    }
}
