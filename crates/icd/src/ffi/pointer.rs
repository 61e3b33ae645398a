//! Pointer arguments. Any of them may be NULL.
//!
//! Only C can make these, so the API's rules on what they point to are their invariants, and
//! reading them is safe. None outlives its call.

use std::borrow::Cow;
use std::ffi::{CStr, c_char, c_void};
use std::sync::Arc;

use smallvec::SmallVec;
use weftcl_runtime::{Code, Context, Error, Result, bail, ensure, error};

use super::{Handle, Object};

/// A pointer to one value, or to an array whose length another argument gives.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct In<T>(*const T);

impl<T: Copy> In<T> {
    pub const NULL: Self = Self(std::ptr::null());

    pub fn address(self) -> usize {
        self.0 as usize
    }

    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn get(self) -> Option<T> {
        // SAFETY: the type's invariant.
        (!self.is_null()).then(|| unsafe { self.0.read_unaligned() })
    }

    pub fn require(self, name: &str) -> Result<T> {
        self.get().ok_or_else(|| error!(InvalidValue, "{name} is NULL"))
    }

    /// # Safety
    ///
    /// The API requires this many items here.
    pub unsafe fn items<'a>(self, count: usize) -> Option<&'a [T]> {
        // SAFETY: the caller's promise.
        (!self.is_null()).then(|| unsafe { std::slice::from_raw_parts(self.0, count) })
    }

    /// The first `count` items, and then `padding`.
    ///
    /// # Safety
    ///
    /// As for [`Self::items`].
    pub unsafe fn padded<const N: usize>(self, count: usize, padding: T) -> Option<[T; N]> {
        let item = |i| if i < count { Self(self.0.wrapping_add(i)).get() } else { None };
        (!self.is_null()).then(|| std::array::from_fn(|i| item(i).unwrap_or(padding)))
    }
}

/// An origin or a region.
pub type Triple = In<[usize; 3]>;

/// A place for a result that the application may not want.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Out<T>(*mut T);

impl<T> Out<T> {
    pub const NULL: Self = Self(std::ptr::null_mut());

    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    pub fn put(&self, value: T) {
        if !self.is_null() {
            // SAFETY: the type's invariant.
            unsafe { self.0.write_unaligned(value) };
        }
    }

    /// # Safety
    ///
    /// The API requires an array here with more than `index` items.
    pub unsafe fn item(&self, index: usize) -> Self {
        if self.is_null() { Self::NULL } else { Self(self.0.wrapping_add(index)) }
    }
}

/// A count and an array.
#[derive(Clone, Copy)]
pub struct List<'a, T> {
    name: &'static str,
    count: u32,
    items: Option<&'a [T]>,
}

impl<'a, T: Copy> List<'a, T> {
    pub const EMPTY: Self = Self { name: "", count: 0, items: None };

    /// # Safety
    ///
    /// `items` is NULL or points to `count` items.
    pub unsafe fn new(name: &'static str, count: u32, items: *const T) -> Self {
        // SAFETY: the caller's promise.
        Self { name, count, items: unsafe { In(items).items(count as usize) } }
    }

    /// The items, of which there may be none if the pointer is NULL too.
    pub fn optional(self, invalid: Code) -> Result<&'a [T]> {
        let Self { name, count, items } = self;
        match items {
            None if count == 0 => Ok(&[]),
            Some(items) if count > 0 => Ok(items),
            None => {
                Err(Error::new(invalid, format_args!("{name} is NULL and its count is {count}")))
            }
            Some(_) => Err(Error::new(invalid, format_args!("{name} is given and its count is 0"))),
        }
    }

    /// At least one item.
    pub fn required(self) -> Result<&'a [T]> {
        let items = self.optional(Code::InvalidValue)?;
        ensure!(!items.is_empty(), InvalidValue, "{} is empty", self.name);
        Ok(items)
    }
}

impl<T: Object> List<'_, Handle<T>> {
    /// At least one object.
    pub fn objects(self) -> Result<SmallVec<[Arc<T>; 4]>> {
        self.required()?.iter().map(|handle| handle.get()).collect()
    }

    /// Whom to tell of an error in a call with this list.
    pub fn context(self) -> Option<Arc<Context>> {
        self.items?.first()?.context()
    }
}

/// Room for an array of results, and for their number.
pub struct OutList<T> {
    room: usize,
    items: Out<T>,
    count: Out<u32>,
}

impl<T> OutList<T> {
    /// # Safety
    ///
    /// `items` is NULL or has room for `room` items.
    pub unsafe fn new(room: u32, items: *mut T, count: Out<u32>) -> Self {
        Self { room: room as usize, items: Out(items), count }
    }

    /// How many items the application wants, if any.
    pub fn room(&self) -> Option<usize> {
        (!self.items.is_null()).then_some(self.room)
    }

    /// Checks that something is asked for.
    pub fn check(&self) -> Result<()> {
        ensure!(self.room() != Some(0), InvalidValue, "an array is given and num_entries is 0");
        let wanted = !self.items.is_null() || !self.count.is_null();
        ensure!(wanted, InvalidValue, "both the array and the pointer to its count are NULL");
        Ok(())
    }

    /// Gives the number of all items, and as many as fit.
    pub fn put(&self, items: impl ExactSizeIterator<Item = T>) {
        self.count.put(items.len() as u32);
        for (index, item) in items.take(self.room().unwrap_or(0)).enumerate() {
            // SAFETY: the index is below the room that `new` was promised.
            unsafe { self.items.item(index) }.put(item);
        }
    }
}

/// A string that ends with a NUL.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Text(*const c_char);

impl Text {
    pub fn bytes(&self) -> Option<&[u8]> {
        // SAFETY: the type's invariant.
        (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) }.to_bytes())
    }

    pub fn get(&self) -> Option<Cow<'_, str>> {
        self.bytes().map(String::from_utf8_lossy)
    }

    /// # Safety
    ///
    /// Unless `length` is 0, the API requires that many bytes here in place of a NUL.
    pub unsafe fn with_length(&self, length: usize) -> Option<&[u8]> {
        // SAFETY: the caller's promise.
        if length == 0 { self.bytes() } else { unsafe { In(self.0.cast()).items(length) } }
    }
}

/// Pairs of a name and a value, ended by a name of 0.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Properties<T>(*const T);

/// A copy of [`Properties`], with the final 0. It is empty if the pointer was NULL.
pub struct PropertyList<T>(pub Vec<T>);

impl<T: Copy + Default + PartialEq + std::fmt::LowerHex> Properties<T> {
    pub const NULL: Self = Self(std::ptr::null());

    /// `invalid` is the code for a name that is there twice.
    pub fn read(self, invalid: Code) -> Result<PropertyList<T>> {
        let mut list = PropertyList(Vec::new());
        while let Some(name) = In(self.0.wrapping_add(list.0.len())).get() {
            if name == T::default() {
                list.0.push(name);
                break;
            }
            if list.pairs().any(|pair| pair.0 == name) {
                return Err(Error::new(invalid, format_args!("property {name:#x} is given twice")));
            }
            list.0.push(name);
            list.0.extend(In(self.0.wrapping_add(list.0.len())).get());
        }
        Ok(list)
    }
}

impl Properties<u64> {
    /// A list of bit-fields, each with one of these names and only the bits given with it. Nothing
    /// after a faulty pair is read.
    pub fn read_flags(self, known: &[(u64, u64)]) -> Result<Vec<u64>> {
        let word = |index| In(self.0.wrapping_add(index)).get().unwrap_or(0);
        for at in (0..).step_by(2).take_while(|&at| word(at) != 0) {
            let name = word(at);
            let Some((_, allowed)) = known.iter().find(|it| it.0 == name) else {
                bail!(InvalidValue, "{name:#x} is not a property for this call");
            };
            let unknown = word(at + 1) & !allowed;
            ensure!(unknown == 0, InvalidValue, "{unknown:#x} is not a flag of property {name:#x}");
        }
        Ok(self.read(Code::InvalidValue)?.0)
    }
}

impl<T: Copy> PropertyList<T> {
    pub fn pairs(&self) -> impl Iterator<Item = (T, T)> {
        self.0.chunks_exact(2).map(|pair| (pair[0], pair[1]))
    }
}

/// What the application wants passed to its callback, on any thread.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct UserData(*mut c_void);

// SAFETY: it is never followed, only handed back.
unsafe impl Send for UserData {}
// SAFETY: likewise.
unsafe impl Sync for UserData {}

impl UserData {
    /// Checks that there is a callback if there is something to pass to it.
    pub fn check<F>(self, callback: Option<F>) -> Result<()> {
        let used = callback.is_some() || self.0.is_null();
        ensure!(used, InvalidValue, "user_data is given and pfn_notify is NULL");
        Ok(())
    }
}
