//! One process: its answers for one second, and its history.

use super::answers::Witness;
use super::{Answer, Problem, Summary, absent};
use crate::fleet::Watch;
use crate::host::clock;
use gmp_model::history::{Entry, Figure, History, Second};
use gmp_model::record::Snapshot;
use serde::ser::{Serialize, SerializeStruct, Serializer};
use std::collections::BTreeMap;
use std::ops::Range;

/// Growth is measured over this many seconds.
const LOOK_BACK: Second = 60;

/// All that is shown of one process.
#[derive(serde::Serialize)]
pub struct Detail {
    /// When this was made.
    pub now: Second,
    pub process: Summary,
    /// The second that was asked for, or else the last that is known.
    pub at: Second,
    /// Whether causes were looked for in that second.
    pub is_judged: bool,
    /// What was wrong in that second.
    pub findings: Vec<Problem>,
    /// For that second. There are none if nothing is known of it.
    pub answers: Vec<Answer>,
    /// The figures that the process does not have, and why.
    pub absent: BTreeMap<Figure, String>,
    /// What has been wrong and when, the earliest first.
    pub episodes: Vec<Episode>,
    /// The seconds that were asked for, without those of which nothing is known.
    pub history: Vec<Moment>,
}

/// A stretch of time in which a cause held.
#[derive(serde::Serialize)]
pub struct Episode {
    #[serde(flatten)]
    pub seconds: Range<Second>,
    #[serde(flatten)]
    pub problem: Problem,
}

/// One second of the history.
pub struct Moment {
    pub at: Second,
    pub entry: Entry,
}

impl Detail {
    /// With the history from the second `since`, and the answers for the second `at`.
    pub fn of(watch: &Watch, since: Second, at: Option<Second>) -> Self {
        let snapshot = watch.snapshot();
        watch.history(|history| Self::new(&snapshot, history, since, at))
    }

    fn new(snapshot: &Snapshot, history: &History, since: Second, at: Option<Second>) -> Self {
        let (now, process, program) = (
            clock::second(),
            Summary::of(snapshot, history),
            &snapshot.program,
        );
        let latest = history.latest(now);
        let second = at.or(latest.map(|(second, _)| second)).unwrap_or(now);
        let unknown = Entry::default();
        let latest = latest.map_or(&unknown, |(_, entry)| entry);
        let blind_spots = absent::blind_spots(&program.gaps, latest);

        let minute = history.entries(second.saturating_sub(LOOK_BACK)..second.saturating_add(1));
        let ends = minute.first().zip(minute.last());
        let ends = ends.filter(|(_, (last, _))| *last == second);
        let witness = ends.map(|((first, earlier), (_, entry))| Witness {
            entry,
            earlier: (second - first, earlier),
            blind_spots: &blind_spots,
        });
        let episodes = Vec::from_iter(history.episodes().iter().map(|episode| Episode {
            seconds: episode.seconds.clone(),
            problem: Problem::new(&episode.finding, program.runtime),
        }));
        let held = episodes.iter().filter(|e| e.seconds.contains(&second));
        let mut held = Vec::from_iter(held.map(|episode| episode.problem.clone()));
        held.sort_by_key(|problem| problem.cause);
        let absent = Figure::ALL.into_iter();
        let absent = absent.filter(|&figure| latest.is_known() && latest.get(figure).is_none());
        let moments = history.entries(since..Second::MAX).into_iter();
        Self {
            now,
            at: second,
            is_judged: ends.is_some_and(|(_, (_, entry))| entry.is_judged()),
            findings: match at {
                Some(_) => held,
                None => process.findings.clone(),
            },
            answers: witness.map_or(Vec::new(), |witness| witness.answers()),
            absent: (absent.map(|f| (f, absent::why(f, &blind_spots).into()))).collect(),
            history: moments.map(|(at, entry)| Moment { at, entry }).collect(),
            episodes,
            process,
        }
    }
}

impl Serialize for Moment {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let known = |figure| Some((figure, self.entry.get(figure)?));
        let figures = BTreeMap::from_iter(Figure::ALL.into_iter().filter_map(known));
        let mut fields = serializer.serialize_struct("Moment", 4)?;
        fields.serialize_field("at", &self.at)?;
        fields.serialize_field("figures", &figures)?;
        let causes = (self.entry.is_judged()).then(|| Vec::from_iter(self.entry.causes()));
        fields.serialize_field("causes", &causes)?;
        fields.serialize_field("cells", &Vec::from_iter(self.entry.cells()))?;
        fields.end()
    }
}
