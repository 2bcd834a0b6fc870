//! The kinds of value in the settings. Each is checked as it is parsed, so an error has a line.

use serde::Deserialize;
use std::net::{Ipv4Addr, SocketAddr};
use wildmatch::WildMatch;

/// An address to listen on.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(try_from = "toml::Value")]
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

impl TryFrom<toml::Value> for Listen {
    type Error = &'static str;

    /// A bare port gets the same advice as any other mistake.
    fn try_from(value: toml::Value) -> Result<Self, Self::Error> {
        value.as_str().unwrap_or_default().parse()
    }
}

/// A name in which `*` stands for any text and `?` for any character.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(try_from = "String")]
pub enum Pattern {
    /// `*.service`.
    AnyUnit,
    /// For a unit's name or an executable's.
    Name(WildMatch),
}

impl TryFrom<String> for Pattern {
    type Error = &'static str;

    /// A unit's name has no `.service` here, and people write it either way.
    fn try_from(text: String) -> Result<Self, Self::Error> {
        match text.strip_suffix(".service") {
            _ if text.contains('/') => Err(
                "a path matches nothing: give a unit's name, or an executable's without its folder",
            ),
            Some("*") => Ok(Self::AnyUnit),
            unit => Ok(Self::Name(WildMatch::new(unit.unwrap_or(&text)))),
        }
    }
}

impl Pattern {
    pub(super) fn everything() -> Self {
        Self::Name(WildMatch::new("*"))
    }

    pub(super) fn can_match(&self) -> bool {
        match self {
            Self::AnyUnit => true,
            Self::Name(glob) => super::unmatchable::flaw(&glob.pattern()).is_none(),
        }
    }

    pub(super) fn matches(&self, names: &crate::host::process::Names) -> bool {
        let (unit, exe) = (names.unit.as_deref(), names.exe());
        match self {
            Self::AnyUnit => unit.is_some(),
            Self::Name(glob) => unit.into_iter().chain([exe]).any(|name| glob.matches(name)),
        }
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
            name => Ok(Self(gmp_model::text::printable(name.as_bytes()))),
        }
    }
}

impl ServiceName {
    pub(super) fn as_str(&self) -> &str {
        &self.0
    }
}

/// The name with which a client logs in.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(try_from = "String")]
pub struct Username(pub String);

impl TryFrom<String> for Username {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        match name.contains(':') {
            true => Err("a user's name cannot have a colon; the password goes in password_file"),
            false => Ok(Self(name)),
        }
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
            _ => {
                let hint = if value.is_str() {
                    ", without quotes"
                } else {
                    ""
                };
                Err(format!("expected a whole number from {MIN} to {MAX}{hint}"))
            }
        }
    }
}
