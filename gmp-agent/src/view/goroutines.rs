//! The largest groups of a process's goroutines.

use crate::fleet::Watch;
use crate::walk::{self, Frame};
use serde::Serialize;

/// `gmp-agent goroutines` has the rest.
const MAX_GROUPS: usize = 200;

/// What a walk found.
#[derive(Serialize)]
pub struct Goroutines {
    /// How many goroutines there are.
    pub total: u64,
    /// How many groups are left out.
    pub omitted: usize,
    /// The largest first.
    pub groups: Vec<Group>,
}

/// Goroutines with one stack.
#[derive(Serialize)]
pub struct Group {
    /// How many.
    pub count: u64,
    /// Why they wait, or else their status.
    pub state: String,
    /// The code to blame, or else the code with which they began.
    pub place: String,
    /// Innermost first.
    pub stack: Vec<Frame>,
    /// What is missing from the stack.
    pub remark: Option<&'static str>,
    /// What started them.
    pub created_by: Option<Frame>,
}

impl Goroutines {
    /// Walks the process, which can take for ever.
    pub fn of(watch: &Watch) -> Result<Self, walk::Error> {
        let census = watch.subject.goroutines()?;
        let groups = census.groups.iter().take(MAX_GROUPS);
        Ok(Self {
            total: census.total(),
            omitted: census.groups.len().saturating_sub(MAX_GROUPS),
            groups: groups.map(Group::from).collect(),
        })
    }
}

impl From<&walk::Group> for Group {
    fn from(group: &walk::Group) -> Self {
        let origin = &group.origin;
        let state = group.reason_name.as_deref().unwrap_or(group.status.name());
        let place = (group.site().map(Frame::name))
            .or_else(|| origin.function.as_deref().map(String::from))
            .or_else(|| origin.created_by.as_ref().map(Frame::name));
        Self {
            count: group.count,
            state: format!("{state}{}", if group.locked { ", locked" } else { "" }),
            place: place.unwrap_or("unknown code".into()),
            stack: group.stack.clone(),
            remark: group.stack_state.remark(),
            created_by: origin.created_by.clone(),
        }
    }
}
