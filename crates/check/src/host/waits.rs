//! The ways in which the host sees a command end: a wait, a poll, and a callback.

use std::sync::Arc;

use weftcl_runtime::Event;
use weftcl_runtime::observe::Name;

use super::flush::Suspect;
use super::order::Node;
use super::site::At;
use super::{State, pause, state, threads};

const CL_QUEUED: i32 = 3;

impl State {
    /// The current call blocks until these have ended, and flushes their queues.
    pub(super) fn wait(&mut self, nodes: Vec<Arc<Node>>, site: At) {
        nodes.iter().for_each(|node| node.flush_queue(self.order.serial));
        self.flushes.review();
        for node in &nodes {
            self.gates.depend(node, site, || site.call.into());
            self.flushes.wait(node, site, &self.order.host);
        }
        self.calls.update(|call| call.awaited.extend(nodes));
    }

    /// Gives the status that the application is to be told.
    pub(super) fn poll(&mut self, event: &Event, status: i32, site: At) -> i32 {
        let Some(node) = self.order.node(event) else { return status };
        if status >= 0 && self.flushes.holds_back(&node, site, &self.order) {
            return CL_QUEUED;
        }
        if status > 0 {
            self.gates.poll = Some((node, site));
        } else {
            self.calls.update(|call| call.awaited.push(node));
        }
        status
    }

    fn see(&mut self, nodes: &[Arc<Node>], site: At) {
        nodes.iter().for_each(|node| self.order.see(node));
        self.transfers.settle(&self.order.host, Some(site));
    }
}

/// A call is about to return, and then any thread may know that these have ended.
pub fn conclude(nodes: &[Arc<Node>], site: At) {
    let is_news =
        |state: &State| nodes.iter().any(|it| it.has_ended() && !state.order.has_seen(it));
    let is_telling = |state: &State| state.order.is_parallel && is_news(state);
    if is_telling(&state()) {
        pause::hold(site, pause::LONG, |state| !is_news(state));
    }
    if state().flushes.has_suspects() && pause::are_others_stuck() {
        state().flushes.convict(Some(threads::this()));
    }
    state().see(nodes, site);
}

/// An event's callback is about to be called.
pub fn call_back(name: Name, event: &Event, status: i32) {
    let mut locked = state();
    locked.objects.count_callback(name, 1);
    let Some(node) = locked.order.node(event).filter(|_| status <= 0) else { return };
    let Some(site) = locked.callbacks.site(&node) else { return };
    let suspects = Suspect::of(&node, site, "is how the host waits for it", &locked.order.host);
    let is_telling = locked.order.is_parallel || !suspects.is_empty();
    // One that its own registration calls is no sign that the program waits for it.
    let is_aside = locked.calls.current().is_none();
    drop(locked);
    if is_aside && is_telling {
        let is_over = |it: &State| it.order.has_seen(&node) || it.calls.waits().next().is_some();
        pause::hold(site, pause::SHORT, is_over);
    }
    if is_aside && !suspects.is_empty() && pause::are_others_stuck() {
        suspects.iter().filter(|it| !it.is_cleared()).for_each(Suspect::report);
    }
    state().see(&[node], site);
}
