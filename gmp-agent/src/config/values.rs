//! The kinds of value in the settings. Each is checked as it is parsed, so an error has a line.

use serde::Deserialize;
use std::net::{Ipv4Addr, SocketAddr};
use wildmatch::WildMatch;

/// An address to listen on.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(try_from = "String")]
pub struct Listen(pub SocketAddr);

impl Default for Listen {
    fn default() -> Self {
        Self((Ipv4Addr::LOCALHOST, 19467).into())
    }
}

impl std::str::FromStr for Listen {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let address = text.replacen("localhost:", "127.0.0.1:", 1).parse();
        address.map(Self).map_err(|_| {
            "expected an IP address and a port: 127.0.0.1:19467 for this host alone, \
             0.0.0.0:19467 or [::]:19467 for every interface"
        })
    }
}

impl TryFrom<String> for Listen {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

/// A name in which `*` stands for any text and `?` for any character.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(from = "String")]
pub struct Pattern(WildMatch);

impl From<String> for Pattern {
    /// A unit's name has no `.service` here, and people write it either way.
    fn from(text: String) -> Self {
        Self(WildMatch::new(
            text.strip_suffix(".service").unwrap_or(&text),
        ))
    }
}

impl Pattern {
    pub(super) fn matches_any(&self, names: [&str; 2]) -> bool {
        names.iter().any(|name| self.0.matches(name))
    }
}

/// The value of a `service` label.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(try_from = "String")]
pub struct ServiceName(String);

impl TryFrom<String> for ServiceName {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        match name.trim() {
            "" => Err("a service's name cannot be empty"),
            name => Ok(Self(crate::text::printable(name.as_bytes()))),
        }
    }
}

impl ServiceName {
    pub(super) fn as_str(&self) -> &str {
        &self.0
    }
}

/// A whole number from `MIN` to `MAX`.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(try_from = "toml::Value")]
pub struct Within<const MIN: u32, const MAX: u32>(u32);

impl<const MIN: u32, const MAX: u32> Within<MIN, MAX> {
    /// `value`, or the nearest number in range.
    pub fn new(value: u32) -> Self {
        Self(value.clamp(MIN, MAX))
    }

    /// The number.
    pub fn get(self) -> u32 {
        self.0
    }
}

impl<const MIN: u32, const MAX: u32> TryFrom<toml::Value> for Within<MIN, MAX> {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        match value.as_integer().map(u32::try_from) {
            Some(Ok(number)) if (MIN..=MAX).contains(&number) => Ok(Self(number)),
            _ => Err(format!(
                "expected a whole number from {MIN} to {MAX}, without quotes"
            )),
        }
    }
}
