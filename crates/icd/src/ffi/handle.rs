//! Handles, and the reference counts that the application sees.
//!
//! A handle is the address of a slot in a table that is never freed, because the loader reads the
//! dispatch pointer at that address before any check of ours. We never follow a handle: we look
//! for it in the table, so a foreign or wild one is an error code. A slot is used again only after
//! many others, so a stale one almost surely is too.

use std::any::Any;
use std::cell::RefCell;
use std::collections::VecDeque;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};

use weftcl_runtime::observe::Name;
use weftcl_runtime::{Code, Context, Error, Event, Kernel, Memory, Program, Queue, Result};
use weftcl_runtime::{CommandBuffer, DeviceQueue, MutableCommand, Sampler, Tag, act};

use crate::dispatch::{self, Table};

/// The slots of the first chunk. Each further chunk is twice the last.
const FIRST_CHUNK: usize = 64;
/// How many slots stay free before the oldest is used again.
const QUARANTINE: usize = 1024;

/// A kind of object that has counted handles.
pub trait Object: Any + Send + Sync {
    const NAME: &str;
    const INVALID: Code;
    fn context(this: &Arc<Self>) -> &Arc<Context>;

    /// Objects that queries on other objects return have a tag. Their handles stay good for as
    /// long as anything uses them, and can be retained again from a count of zero.
    fn tag(&self) -> Option<&Tag>;
}

macro_rules! objects {
    ($($type:ident $name:literal $invalid:ident |$this:ident| $context:expr, $tag:expr;)*) => {$(
        impl Object for $type {
            const NAME: &str = $name;
            const INVALID: Code = Code::$invalid;
            fn context($this: &Arc<Self>) -> &Arc<Context> {
                $context
            }
            fn tag(&self) -> Option<&Tag> {
                let tag: fn(&Self) -> Option<&Tag> = $tag;
                tag(self)
            }
        }
    )*};
}

objects! {
    Context "context" InvalidContext |it| it, |it| Some(&it.tag);
    Queue "command queue" InvalidCommandQueue |it| &it.context, |it| Some(&it.tag);
    DeviceQueue "queue on a device" InvalidCommandQueue |it| &it.context, |it| Some(&it.tag);
    CommandBuffer "command buffer" InvalidCommandBufferKhr |it| &it.queue.context, |it| Some(&it.tag);
    MutableCommand "command" InvalidMutableCommandKhr |it| &it.queue.context, |it| Some(&it.tag);
    Memory "memory object" InvalidMemObject |it| &it.context, |it| Some(&it.tag);
    Program "program" InvalidProgram |it| &it.context, |it| Some(&it.tag);
    Sampler "sampler" InvalidSampler |it| &it.context, |_| None;
    Kernel "kernel" InvalidKernel |it| it.context(), |_| None;
    Event "event" InvalidEvent |it| it.context(), |_| None;
}

/// What the handle of the platform or of a device points to.
#[repr(C)]
pub struct Permanent<T> {
    dispatch: &'static Table,
    pub value: T,
}

impl<T> Permanent<T> {
    pub const fn new(value: T) -> Self {
        Self { dispatch: &dispatch::TABLE, value }
    }

    pub fn address(&'static self) -> usize {
        std::ptr::from_ref(self) as usize
    }
}

type Slot = Permanent<parking_lot::Mutex<Tenant>>;

#[derive(Default)]
enum Tenant {
    #[default]
    None,
    Counted(Arc<dyn Any + Send + Sync>, u32),
    /// The application has let go, and other objects have not.
    Lingering(Weak<dyn Any + Send + Sync>),
}

struct FreeSlots {
    unused: &'static [Slot],
    used: VecDeque<&'static Slot>,
}

static CHUNKS: [OnceLock<&'static [Slot]>; 32] = [const { OnceLock::new() }; 32];
static FREE: Mutex<FreeSlots> = Mutex::new(FreeSlots { unused: &[], used: VecDeque::new() });

fn free_slots() -> MutexGuard<'static, FreeSlots> {
    FREE.lock().unwrap_or_else(PoisonError::into_inner)
}

fn find(address: usize) -> Option<&'static Slot> {
    CHUNKS.iter().map_while(OnceLock::get).find_map(|chunk| {
        let offset = address.wrapping_sub(chunk.as_ptr() as usize);
        chunk.get(offset / size_of::<Slot>()).filter(|slot| slot.address() == address)
    })
}

fn allocate() -> &'static Slot {
    let mut free = free_slots();
    if free.used.len() > QUARANTINE
        && let Some(slot) = free.used.pop_front()
    {
        return slot;
    }
    loop {
        if let Some(slot) = free.unused.split_off_first() {
            return slot;
        }
        let count = CHUNKS.iter().map_while(OnceLock::get).count();
        if count == 0 {
            guard_forks();
        }
        let slots = (0..FIRST_CHUNK << count).map(|_| Slot::new(Default::default()));
        free.unused = CHUNKS[count].get_or_init(|| Vec::leak(slots.collect()));
    }
}

/// Frees the slot of a tagged object that has gone.
fn forget(address: usize) {
    if let Some(slot) = find(address) {
        *slot.value.lock() = Tenant::None;
        free_slots().used.push_back(slot);
    }
}

/// Holds the table's lock over a fork, so that the child never finds it taken.
fn guard_forks() {
    thread_local! {
        static HELD: RefCell<Option<MutexGuard<'static, FreeSlots>>> = const { RefCell::new(None) };
    }
    extern "C" fn before() {
        HELD.set(Some(free_slots()));
    }
    extern "C" fn after() {
        HELD.set(None);
    }
    // SAFETY: the library is never unloaded, so the functions stay.
    unsafe { libc::pthread_atfork(Some(before), Some(after), Some(after)) };
}

/// What the application passes as a `cl_context`, `cl_mem` and so on. It may be anything.
#[repr(transparent)]
pub struct Handle<T>(usize, PhantomData<fn() -> T>);

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Handle<T> {}

impl<T> Handle<T> {
    pub const NULL: Self = Self::at(0);

    pub const fn at(address: usize) -> Self {
        Self(address, PhantomData)
    }

    pub fn address(self) -> usize {
        self.0
    }

    pub fn is_null(self) -> bool {
        self.0 == 0
    }
}

impl<T: Object> Handle<T> {
    /// Gives a new object its handle, with a count of one.
    pub fn new(object: Arc<T>) -> Self {
        let slot = allocate();
        if let Some(tag) = object.tag() {
            tag.set(slot.address(), forget);
        }
        let handle = Self::at(slot.address());
        act!(Makes {
            name: handle.name(),
            context: T::context(&object).tag.get(),
            object: &object
        });
        *slot.value.lock() = Tenant::Counted(object, 1);
        handle
    }

    pub fn name(self) -> Name {
        Name { handle: self.0, noun: T::NAME }
    }

    /// The handle of an object with a tag, for the application.
    pub fn of(object: &T) -> Self {
        let handle = Self::at(object.tag().map_or(0, Tag::get));
        act!(IsGiven(handle.name()));
        handle
    }

    pub fn lookup(self) -> Option<Arc<T>> {
        let object = match &*find(self.0)?.value.lock() {
            Tenant::None => return None,
            Tenant::Counted(object, _) => object.clone(),
            Tenant::Lingering(object) => object.upgrade()?,
        };
        object.downcast().ok()
    }

    #[inline]
    pub fn get(self) -> Result<Arc<T>> {
        self.get_or(T::INVALID)
    }

    /// For the calls that give a bad handle another code.
    #[inline]
    pub fn get_or(self, invalid: Code) -> Result<Arc<T>> {
        let object = self.lookup();
        act!(Uses { name: self.name(), is_alive: object.is_some() });
        object.ok_or_else(|| self.invalid(invalid))
    }

    /// The object, which must be of this context.
    pub fn get_in(self, context: &Context) -> Result<Arc<T>> {
        let object = self.get()?;
        context.check_same(T::context(&object), T::NAME)?;
        Ok(object)
    }

    /// Whom to tell of an error in a call with this handle.
    pub fn context(self) -> Option<Arc<Context>> {
        self.lookup().map(|object| T::context(&object).clone())
    }

    #[cold]
    fn invalid(self, code: Code) -> Error {
        let why = match find(self.0).map(|slot| matches!(*slot.value.lock(), Tenant::Counted(..))) {
            _ if self.is_null() => "is NULL",
            Some(true) if Handle::<DeviceQueue>::at(self.0).lookup().is_some() => {
                "is a queue on a device, which only kernels can use"
            }
            Some(true) => "is the handle of another kind of object",
            Some(false) => "has been released",
            None => "is not a handle from Weft",
        };
        Error::new(code, format_args!("the {} {:#x} {why}", T::NAME, self.0))
    }

    pub fn count(self) -> u32 {
        match find(self.0).as_ref().map(|slot| slot.value.lock()).as_deref() {
            Some(Tenant::Counted(_, count)) => *count,
            _ => 1,
        }
    }

    pub fn retain(self) -> Result<()> {
        self.hold().inspect(|()| act!(Retains(self.name())))
    }

    pub fn release(self) -> Result<()> {
        act!(Releases(self.name()));
        self.let_go()
    }

    /// Takes a reference that is Weft's own.
    pub fn hold(self) -> Result<()> {
        let object = self.get()?;
        let mut tenant = find(self.0).ok_or_else(|| self.invalid(T::INVALID))?.value.lock();
        match &mut *tenant {
            Tenant::Counted(_, count) => *count = count.saturating_add(1),
            Tenant::Lingering(_) => *tenant = Tenant::Counted(object.clone(), 1),
            Tenant::None => {}
        }
        Ok(())
    }

    pub fn let_go(self) -> Result<()> {
        let slot = find(self.0).ok_or_else(|| self.invalid(T::INVALID))?;
        let mut tenant = slot.value.lock();
        let counted = match &mut *tenant {
            Tenant::Counted(object, count) => {
                object.downcast_ref::<T>().map(|it| it.tag().is_some()).zip(Some((object, count)))
            }
            _ => None,
        };
        let Some((lingers, (object, count))) = counted else {
            drop(tenant);
            return Err(self.invalid(T::INVALID));
        };
        *count -= 1;
        if *count == 0 {
            let next =
                if lingers { Tenant::Lingering(Arc::downgrade(object)) } else { Tenant::None };
            let last = std::mem::replace(&mut *tenant, next);
            // Dropping the object may call the application.
            drop(tenant);
            drop(last);
            if !lingers {
                free_slots().used.push_back(slot);
            }
        }
        Ok(())
    }
}
