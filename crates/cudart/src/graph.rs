//! Graphs. Work can depend only on what was added before it, so a graph is a list, and runs in order.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use weftcl_runtime::Work;

use crate::device;
use crate::error::Result;
use crate::stream::{Stream, new_handle};

/// A `cudaGraph_t` or a `cudaGraphExec_t`.
pub struct Graph {
    pub handle: usize,
    /// Each with the number of its device.
    nodes: Mutex<Vec<(usize, Work)>>,
}

static GRAPHS: Mutex<BTreeMap<usize, Arc<Graph>>> = Mutex::new(BTreeMap::new());

impl Graph {
    pub fn create() -> usize {
        let handle = new_handle();
        GRAPHS.lock().insert(handle, Arc::new(Self { handle, nodes: Mutex::default() }));
        handle
    }

    pub fn find(handle: usize) -> Result<Arc<Self>> {
        let found = GRAPHS.lock().get(&handle).cloned();
        found.ok_or_else(|| error!(InvalidValue, "{handle:#x} is no graph"))
    }

    pub fn destroy(handle: usize) -> Result {
        Self::find(handle).map(|_| drop(GRAPHS.lock().remove(&handle)))
    }

    /// Forgets the graphs that hold addresses of a device that is being reset.
    pub fn destroy_all(gpu: &device::Gpu) {
        GRAPHS.lock().retain(|_, graph| graph.nodes.lock().iter().all(|it| it.0 != gpu.number));
    }

    pub fn add(&self, device: usize, work: Work) {
        self.nodes.lock().push((device, work));
    }

    pub fn assign(&self, other: &Self) {
        let nodes = other.nodes.lock().clone();
        *self.nodes.lock() = nodes;
    }

    pub fn launch(&self, stream: &Stream) -> Result {
        let nodes = self.nodes.lock().clone();
        let is_local = nodes.iter().all(|node| node.0 == stream.gpu().number);
        ensure!(is_local, InvalidValue, "the graph has work for another device than the stream's");
        nodes.into_iter().try_for_each(|(_, work)| stream.submit(work, false))?;
        stream.flush();
        Ok(())
    }
}
