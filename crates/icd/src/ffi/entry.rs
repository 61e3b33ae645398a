//! Writes the C function around an entry point's body.

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use weftcl_host::reserve;
use weftcl_runtime::observe::observer;
use weftcl_runtime::{Context, Error, Result, describe_panic, error};

use super::{Handle, Out};

/// Defines entry points. Each is a function in the crate, for the dispatch table, and an exported
/// symbol. Its body is safe code that returns an [`Answer`].
///
/// A parameter is the C one, except that these types stand for several:
///
/// | type | C parameters |
/// |---|---|
/// | `List<T>`, `Handles<T>` | a count, and a pointer to that many |
/// | `OutList<T>` | a capacity, a pointer to that many, and a pointer to the count |
/// | `Reply` | `param_value_size`, `param_value` and `param_value_size_ret` |
/// | `Events` | the length of a wait list, the list, and a pointer to the new event |
/// | `ErrorCode`, named `_` | `errcode_ret` |
macro_rules! entries {
    ($($(#[$doc:meta])* fn $name:ident($($params:tt)*) -> $answer:ty $body:block)*) => {$(
        entries!(@next {$(#[$doc])* $name $answer $body} [] [] [] [] $($params)* ,);
    )*};

    // The four lists gather C parameters, statements that bundle them, `errcode_ret`, and
    // expressions that may find a context to tell of an error.
    (@next $f:tt [$($c:tt)*] $lets:tt $code:tt [$($who:tt)*]
        $p:ident: Handle<$t:ident>, $($rest:tt)*) => {
        entries!(@next $f [$($c)* $p: Handle<$t>,] $lets $code [$($who)* ($p.context())] $($rest)*);
    };
    (@next $f:tt $c:tt $lets:tt $code:tt [$($who:tt)*] $p:ident: Handles<$t:ident>, $($rest:tt)*) => {
        entries!(@next $f $c $lets $code [$($who)* ($p.context())] $p: List<Handle<$t> >, $($rest)*);
    };
    (@next $f:tt [$($c:tt)*] [$($lets:tt)*] $code:tt $who:tt $p:ident: List<$t:ty>, $($rest:tt)*) => {
        entries!(@next $f [$($c)* count: u32, items: *const $t,]
            [$($lets)* ($p = List::new(stringify!($p), count, items))] $code $who $($rest)*);
    };
    (@next $f:tt [$($c:tt)*] [$($lets:tt)*] $code:tt $who:tt
        $p:ident: OutList<$t:ty>, $($rest:tt)*) => {
        entries!(@next $f [$($c)* room: u32, items: *mut $t, count: Out<u32>,]
            [$($lets)* ($p = OutList::new(room, items, count))] $code $who $($rest)*);
    };
    (@next $f:tt [$($c:tt)*] [$($lets:tt)*] $code:tt $who:tt $p:ident: Reply, $($rest:tt)*) => {
        entries!(@next $f [$($c)* room: usize, value: *mut u8, size: Out<usize>,]
            [$($lets)* ($p = Reply::new(room, value, size))] $code $who $($rest)*);
    };
    (@next $f:tt [$($c:tt)*] [$($lets:tt)*] $code:tt $who:tt $p:ident: Events, $($rest:tt)*) => {
        entries!(@next $f
            [$($c)* count: u32, items: *const Handle<Event>, event: Out<Handle<Event>>,]
            [$($lets)* ($p = Events::new(List::new("event_wait_list", count, items), event))]
            $code $who $($rest)*);
    };
    (@next $f:tt [$($c:tt)*] $lets:tt [] $who:tt _: ErrorCode, $($rest:tt)*) => {
        entries!(@next $f [$($c)* code: Out<i32>,] $lets [code] $who $($rest)*);
    };
    (@next $f:tt [$($c:tt)*] $lets:tt $code:tt $who:tt $p:ident: $t:ty, $($rest:tt)*) => {
        entries!(@next $f [$($c)* $p: $t,] $lets $code $who $($rest)*);
    };

    (@next {$(#[$doc:meta])* $name:ident $answer:ty $body:block} [$($c:ident: $t:ty,)*]
        [$(($p:ident = $bundle:expr))*] [$($code:ident)?] [$(($who:expr))*] $(,)?) => {
        $(#[$doc])*
        #[inline(never)]
        pub unsafe extern "C" fn $name($($c: $t),*) -> <$answer as $crate::ffi::Answer>::Raw {
            $(
                // SAFETY: the API obliges the caller to pass as many items as it counts.
                let $p = unsafe { $bundle };
            )*
            $crate::ffi::call(
                stringify!($name),
                None $(.or(Some($code)))?,
                || None $(.or_else(|| $who))*,
                || -> $answer { $body },
            )
        }

        const _: () = {
            #[unsafe(export_name = stringify!($name))]
            unsafe extern "C" fn exported($($c: $t),*) -> <$answer as $crate::ffi::Answer>::Raw {
                // SAFETY: the contract is the same.
                unsafe { $name($($c),*) }
            }
        };
    };
}

/// Finds one of some entry points by its name.
macro_rules! by_name {
    ($name:expr, $($function:ident),* $(,)?) => {
        [$((stringify!($function), $function as *mut std::ffi::c_void)),*]
            .into_iter()
            .find_map(|(name, function)| (name.as_bytes() == $name).then_some(function))
    };
}

/// What an entry point's body returns.
pub trait Answer {
    /// What C receives.
    type Raw;
    fn split(self) -> (Self::Raw, Option<Error>);
    fn failure(error: &Error) -> Self::Raw;
}

/// A value that an entry point returns on success.
pub trait Value {
    type Raw;
    fn raw(self) -> Self::Raw;
    fn failure(error: &Error) -> Self::Raw;
}

impl Value for () {
    type Raw = i32;
    fn raw(self) -> i32 {
        0
    }
    fn failure(error: &Error) -> i32 {
        error.code() as i32
    }
}

impl<T> Value for Handle<T> {
    type Raw = Self;
    fn raw(self) -> Self {
        self
    }
    fn failure(_: &Error) -> Self {
        Self::NULL
    }
}

impl Value for *mut c_void {
    type Raw = Self;
    fn raw(self) -> Self {
        self
    }
    fn failure(_: &Error) -> Self {
        std::ptr::null_mut()
    }
}

impl<T: Value> Answer for Result<T> {
    type Raw = T::Raw;
    fn split(self) -> (T::Raw, Option<Error>) {
        match self {
            Ok(value) => (value.raw(), None),
            Err(error) => (T::failure(&error), Some(error)),
        }
    }
    fn failure(error: &Error) -> T::Raw {
        T::failure(error)
    }
}

/// An object that is returned even if there is an error to report too.
pub struct Partial<T>(pub Handle<T>, pub Result<()>);

impl<T> Answer for Result<Partial<T>> {
    type Raw = Handle<T>;
    fn split(self) -> (Handle<T>, Option<Error>) {
        match self {
            Ok(Partial(handle, outcome)) => (handle, outcome.err()),
            Err(error) => (Handle::NULL, Some(error)),
        }
    }
    fn failure(_: &Error) -> Handle<T> {
        Handle::NULL
    }
}

/// Runs a body, stops its panic, and reports its error. Every API call passes through here.
#[inline]
pub fn call<A: Answer>(
    name: &'static str,
    code: Option<Out<i32>>,
    context: impl FnOnce() -> Option<Arc<Context>>,
    body: impl FnOnce() -> A,
) -> A::Raw {
    let observer = observer().inspect(|it| it.call_began(name));
    let fail = |error| (A::failure(&error), Some(error));
    let (raw, error) = if reserve::is_held() || is_admitted(name) {
        catch_unwind(AssertUnwindSafe(|| body().split()))
            .unwrap_or_else(|panic| fail(error!(OutOfResources, "{}", describe_panic(&*panic))))
    } else {
        fail(error!(OutOfHostMemory, "the process has run out of memory"))
    };
    let status = error.as_ref().map_or(0, |error| error.code() as i32);
    code.iter().for_each(|code| code.put(status));
    observer.inspect(|it| it.call_ended(status));
    if let Some(error) = error {
        report(name, &error, context());
    }
    raw
}

#[global_allocator]
static HEAP: reserve::Heap = reserve::Heap;

/// Without the reserve of memory, no call may start more work.
#[cold]
fn is_admitted(name: &str) -> bool {
    let verbs = ["Create", "Clone", "Enqueue", "Command", "Build", "Compile", "Link"];
    !verbs.iter().any(|verb| name["cl".len()..].starts_with(verb)) || reserve::refill()
}

#[cold]
fn report(name: &str, error: &Error, context: Option<Arc<Context>>) {
    let sentence = format!("{name}: {error}");
    weftcl_settings::log!("{sentence}");
    if let Some(context) = context {
        context.report(&sentence);
    }
}
