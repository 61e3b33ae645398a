//! What each check does when an object or a block is made or let go of, and when the process ends.

use std::any::Any;
use std::sync::Arc;

use weftcl_runtime::observe::Name;
use weftcl_runtime::{Block, BlockKind, Event, Kernel, Memory, Queue};

use super::objects::Object;
use super::site::At;
use super::uses::Store;
use super::{State, hints};

const CL_MEM_SVM_FINE_GRAIN_BUFFER: u64 = 1 << 10;

impl State {
    fn new_object(&mut self, noun: &'static str, context: usize, site: At) -> Object {
        self.objects_made += 1;
        Object::new(self.objects_made, noun, context, site)
    }

    /// `made` is an `Arc` of the object.
    pub(super) fn make(&mut self, name: Name, context: usize, made: &dyn Any, site: At) {
        let mut object = self.new_object(name.noun, context, site);
        if let Some(memory) = made.downcast_ref::<Arc<Memory>>() {
            let store = self.store(&object, memory);
            hints::check_alignment(memory, site);
            (object.title, object.store) = (store.to_string(), Some(Arc::new(store)));
        } else if let Some(kernel) = made.downcast_ref::<Arc<Kernel>>() {
            object.title = format!("kernel `{}`", kernel.name());
            object.address = Arc::as_ptr(kernel) as usize;
        } else if let Some(queue) = made.downcast_ref::<Arc<Queue>>() {
            object.address = Arc::as_ptr(queue) as usize;
        } else if let Some(event) = made.downcast_ref::<Arc<Event>>()
            && event.command().is_none()
        {
            self.gates.add(self.order.add_user_event(event.id(), site), event);
        }
        self.objects.add(name.handle, object);
    }

    fn store(&self, object: &Object, memory: &Memory) -> Store {
        let parent = memory.parent().and_then(|parent| self.objects.store(parent));
        let on_host = memory.stays_on_host().then(|| memory.span());
        let block = on_host.as_ref().and_then(|span| self.blocks.at(span.start));
        let noun = match (memory.image(), memory.pipe(), &parent) {
            (Some(_), ..) => "image",
            (_, Some(_), _) => "pipe",
            (.., Some(_)) => "sub-buffer",
            _ => "buffer",
        };
        let Object { serial, made, .. } = *object;
        let storage = parent.as_ref().or(block.as_ref()).map_or(serial, |holder| holder.storage);
        Store { serial, storage, parent, span: memory.span(), on_host, noun, made }
    }

    pub(super) fn release(&mut self, name: Name, site: At) {
        let Some(object) = self.objects.get(name) else { return };
        let (is_last, address) = (object.release(site), object.address);
        if let Some(store) = object.store.as_ref().filter(|_| is_last) {
            self.mappings.close(store, Some(site));
            self.hints.forget(store.serial);
        }
        if is_last {
            self.kernels.forget(address);
        }
        // Releasing a queue flushes it.
        self.order.flush(address);
        self.flushes.review();
    }

    pub(super) fn allocate(&mut self, context: usize, block: &Block, site: At) {
        let is_svm = block.kind == BlockKind::Svm;
        let noun =
            if is_svm { "block of shared virtual memory" } else { "block of unified memory" };
        let mut object = self.new_object(noun, context, site);
        let (serial, span) =
            (object.serial, block.bytes.address..block.bytes.address + block.bytes.size);
        let on_host = Some(span.clone());
        let store =
            Store { serial, storage: serial, parent: None, span, on_host, noun, made: site };
        let store = Arc::new(store);
        (object.title, object.store) = (store.to_string(), Some(store.clone()));
        self.blocks.add(object, store, is_svm && block.flags & CL_MEM_SVM_FINE_GRAIN_BUFFER == 0);
    }

    pub(super) fn free(&mut self, address: usize, waits: bool, site: At) {
        if waits {
            self.wait(self.blocks.users(address), site);
        }
        if let Some(store) = self.blocks.free(address, waits, site, &self.order) {
            self.mappings.close(&store, Some(site));
            self.hints.forget(store.serial);
            self.transfers.forget_span(&store.span);
        }
    }

    pub(super) fn finish(&mut self, status: i32) {
        self.flushes.convict(None);
        self.gates.finish();
        self.transfers.finish();
        // A program that gives up need not tidy, and a callback that is still to run might have.
        if status == 0 && self.callbacks.nodes().next().is_none() {
            for store in self.objects.report_leaks(self.blocks.objects()) {
                self.mappings.close(&store, None);
            }
            self.mappings.finish();
        }
    }
}
