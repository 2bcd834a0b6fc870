//! Follows waits from one group to the next, and tells the chain in sentences.

use super::activity::{is_helper, is_working};
use super::{Code, Finding, Role, Suspects};
use crate::facts::{Dump, Edge, Group, Object, Wait, Why};
use crate::words::{count, percent, sentences};
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// The most places that are given of those who hold the waiters up, and the most waits that are followed.
const PLACES: usize = 3;
const LINKS: usize = 8;

/// The edges of a wait. Those that rest on a nearby struct count only if there are no others.
fn edges(wait: &Wait) -> impl Iterator<Item = &Edge> {
    let all = wait.edges.iter().flatten();
    let is_direct = all.clone().any(|edge| edge.why <= Why::Points) && wait.hang.is_none();
    all.filter(move |edge| edge.why <= Why::Points || !is_direct)
}

fn linked(dump: &Dump, from: &Wait, edge: &Edge, depth: usize) -> Option<Code> {
    let group = dump.groups.get(edge.group)?;
    // Whoever has put a token in a channel holds a part of it, and began as the waiters did.
    let is_waiter = |other: &&Group| {
        other
            .wait
            .as_ref()
            .is_some_and(|it| it.address == from.address)
    };
    let is_peer = dump
        .groups
        .iter()
        .filter(is_waiter)
        .any(|other| other.stack.origin == group.stack.origin);
    let role = match from.object {
        Object::Channel {
            is_send: true,
            capacity,
            ..
        } if capacity == 0 || !is_peer => Role::Consumer,
        _ => Role::Holder,
    };
    Some(Code {
        count: edge.count,
        link: Some((edge.why, depth)),
        ..Code::of(group, role, edge.why.into())
    })
}

/// Those that the group at `start` waits for, those that they wait for, and so on.
pub fn follow(dump: &Dump, start: usize, first_depth: usize) -> Vec<Code> {
    let (mut chain, mut visited) = (Vec::new(), vec![start]);
    while let Some(wait) = visited
        .last()
        .and_then(|&at| dump.groups.get(at)?.wait.as_ref())
        .filter(|_| chain.len() < LINKS)
    {
        let is_hung = |edge: &&Edge| {
            (dump.groups.get(edge.group).and_then(|it| it.wait.as_ref()))
                .is_some_and(|it| it.hang.is_some())
        };
        let Some(edge) = edges(wait).min_by_key(|edge| !(wait.hang.is_some() && is_hung(edge)))
        else {
            break;
        };
        chain.extend(linked(dump, wait, edge, first_depth + chain.len()));
        if visited.contains(&edge.group) {
            break;
        }
        visited.push(edge.group);
    }
    chain
}

impl Suspects {
    /// Whom the chosen goroutines wait for, over all the dumps, and the chain from the commonest. The
    /// share of each is that of the dumps in which it was seen.
    pub(super) fn holders(&self, is_chosen: impl Fn(&Group) -> bool) -> Vec<Code> {
        let (mut all, mut readings) = (BTreeMap::new(), 0.0);
        for dump in self.dumps.iter().rev() {
            let waiters = dump.groups.iter().find(|group| is_chosen(group));
            let wait = waiters.and_then(|group| group.wait.as_ref());
            let Some((waiters, wait)) = waiters.zip(wait.filter(|wait| wait.edges.is_some()))
            else {
                continue;
            };
            // Whoever starts the waiters points to the object only to pass it on.
            let creator = waiters
                .stack
                .origin
                .created_by
                .as_ref()
                .map(|by| &by.function);
            let is_bystander = |other: &Group| {
                is_helper(other)
                    || other
                        .stack
                        .frames
                        .iter()
                        .any(|frame| Some(&frame.function) == creator)
                        && !is_working(other)
            };
            let has_a_part = |edge: &&Edge| {
                edge.why <= Why::LastUser
                    || dump
                        .groups
                        .get(edge.group)
                        .is_some_and(|it| !is_bystander(it))
            };
            readings += 1.0;
            for (edge, code) in edges(wait)
                .filter(has_a_part)
                .filter_map(|edge| Some((edge, linked(dump, wait, edge, 1)?)))
            {
                let (_, seen, total, last, _) = all.entry((code.place(), code.status)).or_insert((
                    code,
                    0.0,
                    0,
                    None,
                    (dump, edge.group),
                ));
                *seen += f64::from(last.replace(dump.started) != Some(dump.started));
                *total += edge.count;
            }
        }
        let mut all = Vec::from_iter(all.into_values());
        all.sort_by_key(|(code, _, total, ..)| {
            (
                code.link.is_none_or(|(why, _)| why > Why::MayHaveLocked),
                Reverse(*total),
            )
        });
        all.truncate(PLACES);
        let further = all
            .first()
            .map_or(Vec::new(), |&(.., (dump, group))| follow(dump, group, 2));
        let mut codes = Vec::from_iter(all.into_iter().map(|(code, seen, ..)| Code {
            share: seen / readings,
            ..code
        }));
        codes.splice(codes.len().min(1)..codes.len().min(1), further);
        codes
    }
}

impl Finding {
    /// A sentence for each link, and for a lock that nobody holds.
    pub(super) fn chain(&self) -> Option<String> {
        let link = |code: &Code| {
            let (why, depth) = code.link?;
            let who = match (code.role, depth) {
                (Role::Consumer, 1) => "Its consumer",
                (_, 1) => "Its holder",
                _ => "That waits for",
            };
            let seen = if code.share < 1.0 {
                format!(", in {} of the readings", percent(code.share))
            } else {
                String::new()
            };
            let goroutines = count(code.count as f64, "goroutine");
            Some(format!(
                "{who}{seen}: {goroutines} {} ({}: {}).",
                code.doing(),
                code.certainty.name(),
                why.name()
            ))
        };
        let unreleased = self
            .code
            .iter()
            .filter_map(|code| code.wait.as_ref())
            .find(|wait| !wait.unreleased.is_empty());
        let unreleased = unreleased.map(|wait| {
            let places =
                Vec::from_iter(wait.unreleased.iter().map(|frame| frame.short())).join("; ");
            format!("This code can return with such a lock still held: {places}.")
        });
        Some(sentences(self.code.iter().map(link).chain([unreleased])))
            .filter(|text| !text.is_empty())
    }
}
