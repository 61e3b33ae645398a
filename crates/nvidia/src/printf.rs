//! What kernels print. Each launch has a buffer, which is read when the launch has ended.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use weftcl_ptx::printf::{self, BUFFER_BYTES, HEADER_BYTES};
use weftcl_runtime::device::{Allocation, Engine};
use weftcl_settings::log;

use crate::Result;
use crate::card::Card;
use crate::driver::Event;
use crate::memory::{Block, Kind};
use crate::program::Variables;
use crate::stream::GpuStream;
use crate::transfer::{self, Move};

/// The buffers are large, so a stream with this many waits for the oldest and empties it.
const MOST_BUFFERS: usize = 8;

/// The latest launches of a stream that print, oldest first.
#[derive(Default)]
pub struct Printouts(Mutex<VecDeque<Weak<Printout>>>);

pub struct Printout {
    card: &'static Card,
    variables: Arc<Variables>,
    state: Mutex<State>,
}

enum State {
    OnGpu { buffer: Block, done: Event },
    Text(Vec<u8>),
}

/// An empty buffer for the next launch of a stream.
pub fn buffer(stream: &GpuStream) -> Result<Block> {
    let mut latest = stream.printouts.0.lock();
    if latest.len() >= MOST_BUFFERS
        && let Some(oldest) = latest.pop_front().and_then(|oldest| oldest.upgrade())
    {
        oldest.fetch()?;
    }
    let buffer = Block::new(stream.card, Kind::Device, BUFFER_BYTES)?;
    let header = Move::range(0, buffer.address(), HEADER_BYTES);
    // SAFETY: the header is within the buffer, which the launch keeps.
    unsafe { stream.fill(&[0], header.to, header.extent) }?;
    Ok(buffer)
}

impl Printout {
    /// Takes the buffer of the launch that has just been submitted.
    pub fn new(stream: &GpuStream, buffer: Block, variables: Arc<Variables>) -> Result<Arc<Self>> {
        let state = Mutex::new(State::OnGpu { buffer, done: stream.queue()?.record(false)? });
        let printout = Arc::new(Self { card: stream.card, variables, state });
        stream.printouts.0.lock().push_back(Arc::downgrade(&printout));
        Ok(printout)
    }

    pub fn print(&self) -> Result<()> {
        self.fetch()?;
        if let State::Text(text) = &*self.state.lock()
            && !text.is_empty()
        {
            weftcl_host::output::print(text);
        }
        Ok(())
    }

    fn fetch(&self) -> Result<()> {
        let mut state = self.state.lock();
        let State::OnGpu { buffer, done } = &*state else { return Ok(()) };
        self.card.waiter.wait_for_event(done)?;
        let mut header = [0; HEADER_BYTES];
        // SAFETY: the launch has ended, and the header is within the buffer.
        unsafe { transfer::read(self.card, buffer.address(), &mut header) }?;
        let mut records = vec![0; printf::used(header)];
        if !records.is_empty() {
            // SAFETY: so are the records in use.
            unsafe { transfer::read(self.card, buffer.address() + HEADER_BYTES, &mut records) }?;
        }
        let Variables { contents, address, .. } = &*self.variables;
        let text = printf::text(&records, contents, *address);
        log!("a launch on the GPU printed {} bytes from {} of records", text.len(), records.len());
        *state = State::Text(text);
        Ok(())
    }
}
