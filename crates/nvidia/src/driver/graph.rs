//! The driver's graphs: work that it can submit again in one call.

use parking_lot::Mutex;

use super::api::{CAPTURE_RELAXED, Handle};
use super::{Context, Queue, call};
use crate::Result;

pub struct Graph {
    context: &'static Context,
    /// The driver's graphs are not safe for several threads.
    handle: Mutex<Handle>,
}

impl Graph {
    /// What `submit` gives to an idle queue, which does none of it.
    pub fn capture(queue: &Queue, submit: impl FnOnce() -> Result<()>) -> Result<Self> {
        let (context, mut draft, mut handle) =
            (queue.context, Handle::default(), Handle::default());
        // SAFETY: the stream lives, the pointers are to live handles, and the draft is ours.
        unsafe {
            call!(context, cuStreamBeginCapture_v2(queue.handle, CAPTURE_RELAXED))?;
            let submitted = submit();
            call!(context, cuStreamEndCapture(queue.handle, &mut draft))?;
            let made = submitted
                .and_then(|()| call!(context, cuGraphInstantiateWithFlags(&mut handle, draft, 0)));
            let _ = call!(context, cuGraphDestroy(draft));
            made.map(|()| Self { context, handle: Mutex::new(handle) })
        }
    }

    /// # Safety
    ///
    /// The code and memory that were captured last until the work is done.
    pub unsafe fn launch(&self, queue: &Queue) -> Result<()> {
        // SAFETY: both live, and the caller vouches for the rest.
        queue.submit(|it| unsafe { call!(self.context, cuGraphLaunch(*self.handle.lock(), it)) })
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: the graph is ours, and the driver finishes its launches.
        let _ = unsafe { call!(self.context, cuGraphExecDestroy(*self.handle.get_mut())) };
    }
}
