//! The records of a trace, and the files that hold them. The format is private to one build.
//!
//! Each thread has a *stream* of words, so recording takes no lock. A record is a [`Header`] and
//! its numbers. Text stands once in a stream, and records name the slot that holds it.
//!
//! A stream's file begins with a mapped *head*: the count of the words in whole records, and the
//! block that is being filled. So what was recorded survives `_exit` and crashes. A full block is
//! appended to the file and filled again, since one `write` costs far less than a fault on each of
//! as many new pages.

mod read;
mod write;

pub use read::{Record, read};
pub(crate) use write::write;

const HEAD_BYTES: usize = 128 << 10;
const BLOCK_WORDS: usize = HEAD_BYTES / 8 - 1;
/// A header has only the low bits of its time.
const TIME_BITS: u32 = 48;
/// The slots for text. The first is always empty.
const SLOTS: usize = 256;

/// What a record says, with its text and its numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Fills its slot: the length of the text, whose bytes follow, padded to a word.
    Text,
    /// The high bits of the times that follow.
    Era,
    /// The machine's name and the program's, with a NUL between them; the process id, what to add
    /// to a time for the time of day, and the rank if there is one.
    Process,
    /// The name and the id of the thread that makes the records that follow.
    Thread,
    /// The function's name.
    CallBegan,
    /// The error code, unless it is zero.
    CallEnded,
    /// The device's name; the queue's address, which a later queue may reuse.
    Queue,
    /// Another name for a queue; its address.
    QueueName,
    /// A kernel's name, or "marker"; the id, the [`crate::flags`], the queue, and then a transfer's bytes or a
    /// launch's global and local sizes.
    Enqueued,
    /// A command's id, and one of its wait list.
    WaitsFor,
    /// The id.
    Started,
    /// The id, and the status unless it is zero.
    Ended,
    /// A title and a detail, with a NUL between them; when it began.
    Note,
}

impl Kind {
    const ALL: [Self; 13] = {
        use Kind::*;
        [
            Text, Era, Process, Thread, CallBegan, CallEnded, Queue, QueueName, Enqueued, WaitsFor,
            Started, Ended, Note,
        ]
    };
}

#[derive(Clone, Copy)]
struct Header {
    kind: Kind,
    /// At most 15.
    numbers: usize,
    slot: u8,
    time: u64,
}

impl Header {
    #[inline]
    fn pack(self) -> u64 {
        let Self { kind, numbers, slot, time } = self;
        kind as u64 | (numbers as u64) << 4 | u64::from(slot) << 8 | time << (64 - TIME_BITS)
    }

    fn unpack(word: u64, era: u64) -> Option<Self> {
        let (kind, numbers) = (*Kind::ALL.get(word as usize & 15)?, word as usize >> 4 & 15);
        let time = era << TIME_BITS | word >> (64 - TIME_BITS);
        Some(Self { kind, numbers, slot: (word >> 8) as u8, time })
    }
}

#[cfg(test)]
mod tests {
    use super::write::Stream;
    use super::*;

    #[test]
    fn streams_come_back_merged_across_blocks_slots_and_eras() {
        let directory = std::env::temp_dir().join(format!("weft-journal-{}", std::process::id()));
        std::fs::create_dir(&directory).unwrap();
        let mut streams = ["7-0", "7-1"].map(|name| Stream::create(directory.join(name)).unwrap());
        let texts =
            Vec::from_iter((0..3 * SLOTS).map(|at| "é".repeat(at % 9) + &"x".repeat(at % 4)));
        let written = Vec::from_iter((0..BLOCK_WORDS).map(|at| {
            let time = (1 << TIME_BITS) - 1000 + at as u64;
            (time, texts[at % texts.len()].as_str(), vec![!time; at % 16])
        }));
        for (time, text, numbers) in &written {
            streams[usize::from(time % 3 == 0)].record(Kind::Note, *time, text, numbers).unwrap();
        }
        // The streams are still open, as those of a process that crashed were.
        let mut written = written.into_iter();
        read(std::slice::from_ref(&directory), |Record { time, text, numbers, .. }| {
            assert_eq!(Some((time, text, numbers.to_vec())), written.next());
        })
        .unwrap();
        assert_eq!(written.len(), 0);
        std::fs::remove_dir_all(directory).unwrap();
    }
}
