//! Reads many small spans at once.
//!
//! The kernel looks up the pages of each span that it is given, which costs more than copying a
//! kilobyte or two. Gs and small stacks lie side by side, so neighbours are read as one.

use crate::memory::{Memory, ReadError, Span};
use std::ops::Range;

/// Spans no further apart than this are joined. It is less than a page, so joining touches no page
/// that the spans do not.
const MAX_GAP: u64 = 2048;

/// The bytes of the spans last read.
#[derive(Default)]
pub struct Batch {
    bytes: Vec<u8>,
    /// Where each span is in `bytes`, unless it could not be read.
    places: Vec<Option<Range<usize>>>,
}

impl Batch {
    /// Reads `spans`. Those that are not mapped are no error.
    pub fn read(&mut self, memory: &dyn Memory, spans: &[Span]) -> Result<(), ReadError> {
        let mut order: Vec<_> = spans.iter().map(|span| span.start).zip(0..).collect();
        order.sort_unstable();
        self.places.clear();
        self.places.resize(spans.len(), None);
        let (mut runs, mut total) = (Vec::<Span>::new(), 0);
        for (start, index) in order {
            let len = spans[index].len;
            let joins = |run: &Span| start.0 - run.start.0 <= run.len as u64 + MAX_GAP;
            if !runs.last().is_some_and(joins) {
                runs.push(Span { start, len: 0 });
            }
            let run = runs.last_mut().expect("just pushed");
            let (run_place, offset) = (total - run.len, (start.0 - run.start.0) as usize);
            run.len = run.len.max(offset + len);
            total = run_place + run.len;
            self.places[index] = Some(run_place + offset..run_place + offset + len);
        }
        if self.bytes.len() < total {
            self.bytes.resize(total, 0);
        }
        match memory.gather(&runs, &mut self.bytes[..total]) {
            Err(ReadError::Unmapped(_)) => self.read_singly(memory, spans),
            other => other,
        }
    }

    fn read_singly(&mut self, memory: &dyn Memory, spans: &[Span]) -> Result<(), ReadError> {
        for (span, place) in spans.iter().zip(&mut self.places) {
            let range = place.clone().expect("every span has a place");
            match memory.read(span.start, &mut self.bytes[range]) {
                Err(ReadError::Unmapped(_)) => *place = None,
                other => other?,
            }
        }
        Ok(())
    }

    /// The bytes of each span, in the order given.
    pub fn spans(&self) -> impl Iterator<Item = Option<&[u8]>> {
        let bytes = |place: &Option<Range<usize>>| Some(&self.bytes[place.clone()?]);
        self.places.iter().map(bytes)
    }
}
