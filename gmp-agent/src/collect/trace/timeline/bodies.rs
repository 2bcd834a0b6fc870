//! The names of goroutines, by the word in a G that stands for its body.

use crate::collect::Subject;
use crate::collect::trace::writer::{Name, Writer};
use foldhash::HashMap;
use gmp_inspect::walk;

/// More bodies than a program has. It bounds what damaged memory can cost.
const MAX_BODIES: usize = 16_384;

pub struct Bodies<'a> {
    subject: &'a Subject,
    known: HashMap<u64, Option<Name>>,
    /// What a goroutine is called whose body cannot be read.
    pub unknown: Name,
}

impl<'a> Bodies<'a> {
    pub fn new(subject: &'a Subject, out: &mut Writer) -> Self {
        Self {
            subject,
            known: HashMap::default(),
            unknown: out.name("goroutine"),
        }
    }

    pub fn name(&mut self, out: &mut Writer, start: u64) -> Option<Name> {
        if start == 0 || self.known.len() >= MAX_BODIES {
            return self.known.get(&start).copied().flatten();
        }
        *self.known.entry(start).or_insert_with(|| {
            let function = self.subject.read(|space| walk::function(space, start));
            Some(out.name(&function.ok()??))
        })
    }
}
