//! Memory that is named by address: its leaks, and its use after it is freed.
//!
//! A freed block is held back for a while. So its address can mean nothing else, and a command
//! that still uses it does no harm.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use weftcl_runtime::device::Allocation;

use super::objects::Object;
use super::order::{Node, Order};
use super::site::At;
use super::uses::{Serial, Store, Use, Uses};
use crate::{Finding, Kind, journal};

const HELD_BYTES: usize = 64 << 20;
const HELD_BLOCKS: usize = 1024;

struct Block {
    object: Object,
    store: Arc<Store>,
    /// The host may use it only between a map and an unmap.
    is_coarse: bool,
    /// The last command of each queue that was given it.
    users: FxHashMap<usize, Arc<Node>>,
}

#[derive(Default)]
pub struct Blocks {
    /// By address.
    all: BTreeMap<usize, Block>,
    /// The freed ones, oldest first.
    held: VecDeque<(Arc<Store>, Box<dyn Allocation>)>,
    held_bytes: usize,
}

impl Blocks {
    pub fn add(&mut self, object: Object, store: Arc<Store>, is_coarse: bool) {
        let block = Block { object, store, is_coarse, users: FxHashMap::default() };
        self.all.insert(block.store.span.start, block);
    }

    fn find(&self, address: usize) -> Option<&Block> {
        let (_, block) = self.all.range(..=address).next_back()?;
        block.store.span.contains(&address).then_some(block)
    }

    pub fn at(&self, address: usize) -> Option<Arc<Store>> {
        self.find(address).map(|block| block.store.clone())
    }

    pub fn coarse_at(&self, address: usize) -> Option<Arc<Store>> {
        self.find(address).filter(|block| block.is_coarse).map(|block| block.store.clone())
    }

    pub fn serial_at(&self, address: usize) -> Option<Serial> {
        self.find(address).map(|block| block.store.serial)
    }

    pub fn is_block(&self, used: &Use) -> bool {
        used.store.as_ref().is_some_and(|it| self.serial_at(it.span.start) == Some(it.serial))
    }

    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.all.values().map(|block| &block.object)
    }

    /// Notes the blocks that a new command is given.
    pub fn give(&mut self, node: &Arc<Node>, uses: &Uses) {
        for store in uses.exact.iter().chain(&uses.arguments).filter_map(|it| it.store.as_ref()) {
            let block = self.all.get_mut(&store.span.start);
            let Some(block) = block.filter(|it| it.store.serial == store.serial) else { continue };
            block.users.insert(node.who.queue, node.clone());
            if !block.object.is_usable(false) {
                block.object.misused(node.who.site, format!("{} is given it", node.who));
            }
        }
    }

    /// The commands that a call waits for if it frees the block at `address` and blocks.
    pub fn users(&self, address: usize) -> Vec<Arc<Node>> {
        self.all.get(&address).iter().flat_map(|block| block.users.values().cloned()).collect()
    }

    /// Gives the block, if this frees one. A free that `waits` can leave no command behind.
    pub fn free(
        &mut self,
        address: usize,
        waits: bool,
        site: At,
        order: &Order,
    ) -> Option<Arc<Store>> {
        let block = self.all.get_mut(&address)?;
        if !block.object.release(site) {
            return None;
        }
        let unfinished = block.users.values().filter(|user| !waits && !order.has_seen(user));
        if let Some(user) = unfinished.max_by_key(|user| user.who.serial) {
            let message = format!("a {} is freed while a command may use it", block.store.noun);
            let finding = Finding::new(Kind::ReleasedObject, message)
                .label(site.frames(), format!("{} frees it, and waits for nothing", site.call))
                .label(user.who.site.frames(), format!("{} is given it", user.who))
                .help("wait for the command first, or free it with clEnqueueSVMFree after it");
            journal::write(&finding);
        }
        Some(block.store.clone())
    }

    /// Takes a freed block's memory, and gives that which is now to be really freed.
    pub fn hold(
        &mut self,
        address: usize,
        memory: Box<dyn Allocation>,
    ) -> Vec<Box<dyn Allocation>> {
        let Some(store) = self.at(address) else { return vec![memory] };
        self.held_bytes += store.span.len();
        self.held.push_back((store, memory));
        let mut freed = Vec::new();
        while (self.held_bytes > HELD_BYTES || self.held.len() > HELD_BLOCKS)
            && let Some((store, memory)) = self.held.pop_front()
        {
            self.held_bytes -= store.span.len();
            self.all.remove(&store.span.start);
            freed.push(memory);
        }
        freed
    }
}
