//! `host-buffer-changed`: host memory belongs to a non-blocking transfer until the host has seen
//! it end, however early the bytes really moved. So does that of an object with `CL_MEM_USE_HOST_PTR`
//! to each command that uses the object.
//!
//! So the memory has a digest from the call until then. While a command may be changing it, which
//! includes a read itself, it has none: it is compared before, and digested again afterwards.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::clock::Clock;
use super::order::Node;
use super::peek;
use super::runs::{Runs, overlap};
use super::site::At;
use super::uses::{Mode, Serial, Uses};
use crate::{Finding, Kind, journal};

struct Watch {
    transfer: Arc<Node>,
    runs: Runs,
    /// What a transfer does to it. `None` if it is an object's.
    mode: Option<Mode>,
    /// The memory object on the other side, or that is in it.
    storage: Option<Serial>,
    digest: Option<blake3::Hash>,
}

#[derive(Default)]
pub struct Transfers {
    /// By the start and the end of the memory. A later transfer of the same replaces an earlier.
    watches: BTreeMap<(usize, usize), Watch>,
    /// No watch has been longer, which bounds the search for those that overlap a span.
    longest: usize,
    /// What commands may be changing now, and how many of them.
    changing: BTreeMap<(usize, usize), usize>,
}

impl Transfers {
    pub fn watch(&mut self, transfer: &Arc<Node>, uses: &Uses) {
        let other = uses.exact.iter().enumerate().find(|it| !uses.host_sides.contains(&it.0));
        let sides = uses.host_sides.iter().map(|&at| &uses.exact[at]);
        let sides =
            sides.map(|it| (it.runs.clone(), Some(it.mode), other.map(|it| it.1.storage())));
        // A command may use little of a large object, so only a call's first few are watched.
        let is_watched = !uses.borrowed.is_empty() && transfer.who.site.may_watch();
        let objects = uses.borrowed.iter().filter(|_| is_watched);
        let objects = objects.map(|it| (Runs::from(it.span.clone()), None, Some(it.storage)));
        for (runs, mode, storage) in sides.chain(objects) {
            let span = runs.span();
            let digest = is_still(&self.changing, &span).then(|| peek::digest(&runs)).flatten();
            self.longest = self.longest.max(span.len());
            let watch = Watch { transfer: transfer.clone(), runs, mode, storage, digest };
            if let Some(mut old) = self.watches.insert((span.start, span.end), watch) {
                old.compare(None);
            }
        }
    }

    /// A command that may change this memory is about to start.
    pub fn begin_change(&mut self, span: &Range<usize>) {
        for watch in near(&mut self.watches, self.longest, span) {
            watch.compare(None);
            watch.digest = None;
        }
        *self.changing.entry((span.start, span.end)).or_default() += 1;
    }

    pub fn end_change(&mut self, span: &Range<usize>) {
        let Some(count) = self.changing.get_mut(&(span.start, span.end)) else { return };
        *count -= 1;
        if *count == 0 {
            self.changing.remove(&(span.start, span.end));
            for watch in near(&mut self.watches, self.longest, span) {
                if is_still(&self.changing, &watch.runs.span()) {
                    watch.digest = peek::digest(&watch.runs);
                }
            }
        }
    }

    /// A transfer is about to use its memory, which may crash the process if that has been freed.
    pub fn start(&mut self, uses: &Uses) {
        let sides = uses.host_sides.iter().map(|&at| &uses.exact[at]);
        for span in sides.filter(|side| side.mode == Mode::Read).map(|side| side.runs.span()) {
            if let Some(watch) = self.watches.get_mut(&(span.start, span.end)) {
                watch.compare(None);
            }
        }
    }

    /// Gives memory back to the host, which has now seen what is in `host`.
    pub fn settle(&mut self, host: &Clock, wait: Option<At>) {
        let seen = self.watches.extract_if(.., |_, watch| watch.transfer.is_before(host));
        seen.for_each(|(_, mut watch)| watch.compare(wait));
    }

    /// The application has been told that an object is gone, and so that its transfers have ended.
    pub fn forget_storage(&mut self, storage: Serial) {
        self.watches.retain(|_, watch| watch.storage != Some(storage));
    }

    /// Stops watching memory that Weft itself is about to free.
    pub fn forget_span(&mut self, span: &Range<usize>) {
        self.watches.retain(|_, watch| !overlap(&watch.runs.span(), span));
    }

    pub fn finish(&mut self) {
        self.watches.values_mut().for_each(|watch| watch.compare(None));
    }
}

fn is_still(changing: &BTreeMap<(usize, usize), usize>, span: &Range<usize>) -> bool {
    !changing.keys().any(|&(start, end)| overlap(&(start..end), span))
}

fn near<'a>(
    watches: &'a mut BTreeMap<(usize, usize), Watch>,
    longest: usize,
    span: &Range<usize>,
) -> impl Iterator<Item = &'a mut Watch> {
    let candidates = watches.range_mut((span.start.saturating_sub(longest), 0)..=(span.end, 0));
    candidates.map(|it| it.1).filter(|watch| overlap(&watch.runs.span(), span))
}

impl Watch {
    fn compare(&mut self, wait: Option<At>) {
        let Some(before) = self.digest else { return };
        let now = peek::digest(&self.runs);
        if now == Some(before) {
            return;
        }
        self.digest = now;
        let (who, size) = (&self.transfer.who, self.runs.iter().map(Range::len).sum::<usize>());
        let fate = if now.is_some() { "changes" } else { "is freed" };
        let (user, verb, help) = match self.mode {
            Some(mode) => (
                "a non-blocking transfer",
                if mode == Mode::Read { "read" } else { "write" },
                "wait for the transfer's event before changing or freeing the memory, make the \
                 transfer blocking, or give each transfer memory of its own",
            ),
            None => (
                "a command that uses it through CL_MEM_USE_HOST_PTR",
                "use",
                "wait for the command, and change the memory only between a map and an unmap",
            ),
        };
        let message = format!("host memory {fate} before the end of {user}");
        let finding = Finding::new(Kind::HostBufferChanged, message)
            .label(who.site.frames(), format!("{who} may {verb} its {size} bytes at any time"))
            .help(help);
        journal::write(&match wait {
            Some(wait) => finding.label(wait.frames(), "the host first sees it end here"),
            None => finding,
        });
    }
}
