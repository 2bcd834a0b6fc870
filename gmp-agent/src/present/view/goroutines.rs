//! The largest groups of a process's goroutines.

use gmp_model::facts::{self, Dump, Frame};
use serde::Serialize;

/// `gmp-agent goroutines` has the rest.
const MAX_GROUPS: usize = 200;

/// What a walk found.
#[derive(Serialize)]
pub struct Goroutines {
    pub total: u64,
    /// How many groups are left out.
    pub omitted: usize,
    /// The largest first.
    pub groups: Vec<Group>,
}

/// Goroutines with one stack.
#[derive(Serialize)]
pub struct Group {
    pub count: u64,
    /// Why they wait, or else their status.
    pub state: String,
    /// The code to blame, or else the code with which they began.
    pub place: String,
    /// Innermost first.
    pub stack: Vec<Frame>,
    /// What is missing from the stack.
    pub remark: Option<&'static str>,
    pub created_by: Option<Frame>,
}

impl From<&Dump> for Goroutines {
    fn from(dump: &Dump) -> Self {
        let groups = dump.groups.iter().take(MAX_GROUPS);
        Self {
            total: dump.total(),
            omitted: dump.groups.len().saturating_sub(MAX_GROUPS),
            groups: groups.map(Group::from).collect(),
        }
    }
}

impl From<&facts::Group> for Group {
    fn from(group: &facts::Group) -> Self {
        let origin = &group.stack.origin;
        let state = group.reason_name.as_deref().unwrap_or(group.status.name());
        let place = (group.stack.site().map(Frame::name))
            .or_else(|| origin.function.as_deref().map(String::from))
            .or_else(|| origin.created_by.as_ref().map(Frame::name));
        Self {
            count: group.count,
            state: format!("{state}{}", if group.locked { ", locked" } else { "" }),
            place: place.unwrap_or("unknown code".into()),
            stack: group.stack.frames.clone(),
            remark: group.stack.state.remark(),
            created_by: origin.created_by.clone(),
        }
    }
}
