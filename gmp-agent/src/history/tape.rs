//! Frames over time, packed. A frame is written only where it differs from the one before.

use super::{Frame, SPAN, Second};
use std::collections::VecDeque;
use std::ops::Range;

/// A reel takes frames for this long. Whole reels are forgotten, and skipped by a reader.
const REEL: Second = 30;

/// The frames of the last [`SPAN`] seconds, and of at most one reel more.
#[derive(Default)]
pub struct Tape {
    reels: VecDeque<Reel>,
    latest: Frame,
    /// The first second that is not on the tape yet.
    end: Second,
}

struct Reel {
    start: Second,
    /// Frames, each after the offset from `start` at which it begins to hold.
    bytes: Vec<u8>,
}

impl Tape {
    /// Writes that `frame` held in `seconds`, which must not begin before [`Self::end`].
    pub fn write(&mut self, seconds: Range<Second>, frame: Frame) {
        if seconds.start > self.end && !self.reels.is_empty() {
            self.change(self.end, Frame::default());
        }
        self.change(seconds.start, frame);
        self.end = seconds.end;
        while (self.reels.get(1)).is_some_and(|next| next.start + SPAN <= self.end) {
            self.reels.pop_front();
        }
    }

    fn change(&mut self, at: Second, frame: Frame) {
        if frame == self.latest {
            return;
        }
        if self.reels.back().is_none_or(|reel| at >= reel.start + REEL) {
            if let Some(full) = self.reels.back_mut() {
                full.bytes.shrink_to_fit();
            }
            let bytes = Vec::new();
            self.reels.push_back(Reel { start: at, bytes });
        }
        let reel = self.reels.back_mut().expect("there is one now");
        postcard::to_io(&(at - reel.start, &frame), &mut reel.bytes).expect("a Vec takes it all");
        self.latest = frame;
    }

    /// The frame of the last second.
    pub fn latest(&self) -> &Frame {
        &self.latest
    }

    /// The first second that is not on the tape yet.
    pub fn end(&self) -> Second {
        self.end
    }

    /// Each of `seconds` of which something is known, oldest first.
    pub fn read(&self, seconds: Range<Second>) -> Vec<(Second, Frame)> {
        let from = seconds.start.max(self.end.saturating_sub(SPAN));
        let until = seconds.end.min(self.end);
        let first = self.reels.partition_point(|reel| reel.start <= from);
        let reels = self.reels.range(first.saturating_sub(1)..);
        let changes = reels.flat_map(Reel::changes);
        let mut changes = changes.take_while(|(at, _)| *at < until).peekable();
        let mut frames = Vec::new();
        while let Some((at, frame)) = changes.next() {
            let held = at.max(from)..changes.peek().map_or(until, |(next, _)| *next);
            if frame.is_known() {
                frames.extend(held.map(|second| (second, frame.clone())));
            }
        }
        frames
    }
}

impl Reel {
    fn changes(&self) -> impl Iterator<Item = (Second, Frame)> {
        let mut rest = &self.bytes[..];
        std::iter::from_fn(move || {
            let (offset, frame): (Second, Frame);
            ((offset, frame), rest) = postcard::take_from_bytes(rest).ok()?;
            Some((self.start + offset, frame))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::history::{Cell, Figure};

    const START: Second = 1_800_000_000;

    /// Every figure is large, and every P has a queue.
    fn troubled(random: &mut fastrand::Rng, ps: u32) -> Frame {
        let mut frame = Frame::default();
        for figure in Figure::ALL {
            frame.set(figure, random.f64() * 20_000.0 / figure.unit().steps());
        }
        frame.set_cells((0..ps).map(|id| (id, Cell::new(random.f64() * 257.0, 1.0))));
        frame
    }

    fn bytes_after_an_hour(mut frame: impl FnMut() -> Frame) -> usize {
        let mut tape = Tape::default();
        (START..START + 3600).for_each(|second| tape.write(second..second + 1, frame()));
        assert_eq!(tape.read(0..Second::MAX).len(), SPAN as usize);
        let reels = tape.reels.iter().map(|reel| reel.bytes.capacity());
        reels.sum::<usize>() + tape.reels.capacity() * size_of::<Reel>()
    }

    #[test]
    fn what_was_written_in_the_last_15_minutes_comes_back_and_nothing_else() {
        let mut random = fastrand::Rng::with_seed(5);
        let (mut tape, mut written) = (Tape::default(), Vec::new());
        let (mut now, mut frame) = (START, troubled(&mut random, 3));
        while now < START + 3 * SPAN {
            match random.u8(..100) {
                0 => now += random.u64(1..100),
                1..50 => frame = troubled(&mut random, 3),
                _ => {}
            }
            let seconds = now..now + random.u64(1..4);
            written.extend(seconds.clone().map(|second| (second, frame.clone())));
            now = seconds.end;
            tape.write(seconds, frame.clone());
            written.retain(|(second, _)| second + SPAN >= now);

            let from = now - random.u64(..SPAN + 50);
            let asked = from..from + random.u64(..100);
            let expected = written.iter().filter(|(second, _)| asked.contains(second));
            assert!(tape.read(asked.clone()).iter().eq(expected), "{asked:?}");
        }
    }

    #[test]
    fn a_second_takes_tens_of_bytes_and_one_for_each_p() {
        let mut random = fastrand::Rng::with_seed(5);
        for ps in [2, 1024] {
            let each = bytes_after_an_hour(|| troubled(&mut random, ps)) / SPAN as usize;
            assert!(each < 64 + ps as usize * 11 / 10, "{ps} Ps: {each}");
        }
    }

    #[test]
    fn an_idle_process_takes_next_to_nothing_however_many_ps_it_has() {
        let mut idle = Frame::default();
        idle.set(Figure::Maxprocs, 1024.0);
        idle.set_cells((0..1024).map(|id| (id, Cell::IDLE)));
        assert_eq!(idle.cells().len(), 1024);
        assert!(bytes_after_an_hour(|| idle.clone()) < 256);
    }
}
