//! Finds patterns that can match nothing: a list in one string, a regular expression and the like.
//!
//! This is a second reading of the file, since a daemon can still start on the rest of it.

use serde::Deserialize;
use serde::de::{Deserializer, Error};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Patterns {
    watch: Lists,
    service: Vec<Rule>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Lists {
    #[serde(deserialize_with = "not_empty")]
    include: (),
    exclude: Vec<Matchable>,
}

#[derive(Deserialize)]
#[expect(dead_code, reason = "reading it is the check")]
struct Rule {
    r#match: Matchable,
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Matchable;

impl TryFrom<String> for Matchable {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        flaw(&text).map_or(Ok(Self), |why| {
            Err(format!("{text:?} matches nothing: {why}"))
        })
    }
}

fn not_empty<'de, D: Deserializer<'de>>(list: D) -> Result<(), D::Error> {
    match Vec::<Matchable>::deserialize(list)?.is_empty() {
        true => Err(D::Error::custom(
            r#"an empty include matches nothing: to watch every process, write ["*"] or leave the line out"#,
        )),
        false => Ok(()),
    }
}

/// The first such pattern in the text of a config file, with its line.
pub(super) fn first(text: &str) -> Option<toml::de::Error> {
    toml::from_str::<Patterns>(text).err()
}

/// Why no process that its writer can have meant has this name, and what to write instead.
pub(super) fn flaw(pattern: &str) -> Option<&'static str> {
    let name = pattern.strip_suffix(".service").unwrap_or(pattern);
    let is_unseen =
        |c: char| c.is_control() || ('\u{200b}'..='\u{200f}').contains(&c) || c == '\u{feff}';
    // In `shop.*` the dot may be meant, and systemd writes some characters of a unit's name as `\x2e`.
    let repeats_a_dot =
        |(at, _)| !name[..at].ends_with(|c: char| c.is_alphanumeric() || "*?".contains(c));
    let is_regex = name.contains(['^', '$', '|', '[', ']', '{', '}'])
        || name.contains(".+")
        || name.contains("(?")
        || name.replace(r"\x", "").contains('\\')
        || name.match_indices(".*").any(repeats_a_dot);
    Some(if name.is_empty() {
        r#"it is empty; give a name, or "*" for every process"#
    } else if name.trim() != name || name.contains(is_unseen) {
        "it has a space at one end, or a character that does not show; take that out"
    } else if is_regex {
        "a pattern is no regular expression and has no [] or {}; write * for any text and ? for any \
         one character, and each alternative as a pattern of its own"
    } else if name.contains([',', ';']) {
        r#"it is taken as one name; give each its own quotes, as in ["a", "b"], or its own [[service]]"#
    } else if name.starts_with('!') {
        "! does not negate; put the name in watch.exclude"
    } else if name.starts_with(['"', '\'', '“', '‘']) {
        "the inner quotes are taken as part of the name; take them out"
    } else if name.ends_with(".scope") || name.ends_with(".slice") {
        "only a .service unit names a process; give that, or the executable's name"
    } else {
        return None;
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_is_named_with_its_line_and_its_fix_wherever_it_stands() {
        for (patterns, fix) in [
            (&["", ".service"][..], "give a name"),
            (
                &[" a ", "a ", "a .service", "a\u{a0}", "a\u{200b}", "a\tb"],
                "take that out",
            ),
            (&["a, b", "a,b", "a;b"], "its own quotes"),
            (
                &[
                    "^a.*$", ".*", "a-.*", "a.+", "(a|b)", "[]", "v[12]", "{a,b}", r"a\d",
                ],
                "write *",
            ),
            (&["!a"], "watch.exclude"),
            (&["\"a\""], "take them out"),
            (&["docker-*.scope", "user.slice"], "only a .service"),
        ] {
            for text in patterns.iter().flat_map(|pattern| {
                [
                    format!("[watch]\ninclude = ['ok', '{pattern}']"),
                    format!("[watch]\nexclude = ['{pattern}']"),
                    format!("[[service]]\nmatch = '{pattern}'\nname = 'a'"),
                ]
            }) {
                let error = first(&text).expect(&text).to_string();
                assert!(error.contains("line 2") && error.contains(fix), "{error}");
            }
        }
        let error = first("[watch]\ninclude = []").unwrap().to_string();
        assert!(
            error.contains("line 2") && error.contains(r#"["*"]"#),
            "{error}"
        );
    }

    #[test]
    fn names_that_processes_have_are_let_through() {
        let names = r"['*', '*.service', 'a.out', 'shop.*', '*.test', 'g++', 'my shop (old)',
            'pg@15-main', 'a\x2eb.service', '.api-wrapped', 'läden']";
        for text in [
            &format!("[watch]\ninclude = {names}"),
            "[watch]\nexclude = []",
            "",
        ] {
            assert_eq!(first(text), None);
        }
    }
}
