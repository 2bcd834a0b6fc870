//! Entries over time, packed. An entry is written only where it differs from the one before.

use super::{Entry, KEPT_FOR, Second};
use std::collections::VecDeque;
use std::ops::Range;

/// A chunk takes entries for this long. Whole chunks are forgotten, and skipped by a reader.
const CHUNK: Second = 30;

/// The entries of the last [`KEPT_FOR`] seconds, and of at most one chunk more.
#[derive(Default)]
pub struct Log {
    chunks: VecDeque<Chunk>,
    latest: Entry,
    /// The first second that is not in the log yet.
    end: Second,
}

struct Chunk {
    start: Second,
    /// Entries, each after the offset from `start` at which it begins to hold.
    bytes: Vec<u8>,
}

impl Log {
    /// Writes that `entry` held in `seconds`, which must not begin before [`Self::end`].
    pub fn write(&mut self, seconds: Range<Second>, entry: Entry) {
        if seconds.start > self.end && !self.chunks.is_empty() {
            self.change(self.end, Entry::default());
        }
        self.change(seconds.start, entry);
        self.end = seconds.end;
        while (self.chunks.get(1)).is_some_and(|next| next.start + KEPT_FOR <= self.end) {
            self.chunks.pop_front();
        }
    }

    fn change(&mut self, at: Second, entry: Entry) {
        if entry == self.latest {
            return;
        }
        if self
            .chunks
            .back()
            .is_none_or(|chunk| at >= chunk.start + CHUNK)
        {
            if let Some(full) = self.chunks.back_mut() {
                full.bytes.shrink_to_fit();
            }
            let bytes = Vec::new();
            self.chunks.push_back(Chunk { start: at, bytes });
        }
        let chunk = self.chunks.back_mut().expect("there is one now");
        postcard::to_io(&(at - chunk.start, &entry), &mut chunk.bytes).expect("a Vec takes it all");
        self.latest = entry;
    }

    /// The entry of the last second.
    pub fn latest(&self) -> &Entry {
        &self.latest
    }

    /// The first second that is not in the log yet.
    pub fn end(&self) -> Second {
        self.end
    }

    /// Each of `seconds` of which something is known, oldest first.
    pub fn read(&self, seconds: Range<Second>) -> Vec<(Second, Entry)> {
        let from = seconds.start.max(self.end.saturating_sub(KEPT_FOR));
        let until = seconds.end.min(self.end);
        let first = self.chunks.partition_point(|chunk| chunk.start <= from);
        let chunks = self.chunks.range(first.saturating_sub(1)..);
        let changes = chunks.flat_map(Chunk::changes);
        let mut changes = changes.take_while(|(at, _)| *at < until).peekable();
        let mut entries = Vec::new();
        while let Some((at, entry)) = changes.next() {
            let held = at.max(from)..changes.peek().map_or(until, |(next, _)| *next);
            if entry.is_known() {
                entries.extend(held.map(|second| (second, entry.clone())));
            }
        }
        entries
    }
}

impl Chunk {
    fn changes(&self) -> impl Iterator<Item = (Second, Entry)> {
        let mut rest = &self.bytes[..];
        std::iter::from_fn(move || {
            let (offset, entry): (Second, Entry);
            ((offset, entry), rest) = postcard::take_from_bytes(rest).ok()?;
            Some((self.start + offset, entry))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::history::{Cell, Figure};

    const START: Second = 1_800_000_000;

    /// Every figure is large, and every P has a queue.
    fn troubled(random: &mut fastrand::Rng, ps: u32) -> Entry {
        let mut entry = Entry::default();
        for figure in Figure::ALL {
            entry.set(figure, random.f64() * 20_000.0 / figure.unit().steps());
        }
        entry.set_cells((0..ps).map(|id| (id, Cell::new(random.f64() * 257.0, 1.0))));
        entry
    }

    fn bytes_after_an_hour(mut entry: impl FnMut() -> Entry) -> usize {
        let mut log = Log::default();
        (START..START + 3600).for_each(|second| log.write(second..second + 1, entry()));
        assert_eq!(log.read(0..Second::MAX).len(), KEPT_FOR as usize);
        let chunks = log.chunks.iter().map(|chunk| chunk.bytes.capacity());
        chunks.sum::<usize>() + log.chunks.capacity() * size_of::<Chunk>()
    }

    #[test]
    fn what_was_written_in_the_last_15_minutes_comes_back_and_nothing_else() {
        let mut random = fastrand::Rng::with_seed(5);
        let (mut log, mut written) = (Log::default(), Vec::new());
        let (mut now, mut entry) = (START, troubled(&mut random, 3));
        while now < START + 3 * KEPT_FOR {
            match random.u8(..100) {
                0 => now += random.u64(1..100),
                1..50 => entry = troubled(&mut random, 3),
                _ => {}
            }
            let seconds = now..now + random.u64(1..4);
            written.extend(seconds.clone().map(|second| (second, entry.clone())));
            now = seconds.end;
            log.write(seconds, entry.clone());
            written.retain(|(second, _)| second + KEPT_FOR >= now);

            let from = now - random.u64(..KEPT_FOR + 50);
            let asked = from..from + random.u64(..100);
            let expected = written.iter().filter(|(second, _)| asked.contains(second));
            assert!(log.read(asked.clone()).iter().eq(expected), "{asked:?}");
        }
    }

    #[test]
    fn a_second_takes_tens_of_bytes_and_one_for_each_p() {
        let mut random = fastrand::Rng::with_seed(5);
        for ps in [2, 1024] {
            let each = bytes_after_an_hour(|| troubled(&mut random, ps)) / KEPT_FOR as usize;
            assert!(each < 64 + ps as usize * 11 / 10, "{ps} Ps: {each}");
        }
    }

    #[test]
    fn an_idle_process_takes_next_to_nothing_however_many_ps_it_has() {
        let mut idle = Entry::default();
        idle.set(Figure::Maxprocs, 1024.0);
        idle.set_cells((0..1024).map(|id| (id, Cell::IDLE)));
        assert_eq!(idle.cells().len(), 1024);
        assert!(bytes_after_an_hour(|| idle.clone()) < 256);
    }
}
