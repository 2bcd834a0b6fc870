//! The daemon's settings, from one TOML file. `packaging/config.toml` describes each.

mod unmatchable;
mod values;

pub use values::{Listen, Pattern, ServiceName, Username, Within};

use crate::host::process::Names;
use serde::Deserialize;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

const MAX_FILE_BYTES: u64 = 1 << 20;

/// Every setting.
#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// Where to serve.
    pub listen: Listen,
    /// Which processes to watch.
    pub watch: Selection,
    /// What to call them. The first rule that matches counts.
    #[serde(rename = "service")]
    pub services: Vec<Service>,
    /// How to sample them.
    pub sampler: Sampler,
    /// What to export.
    pub metrics: Metrics,
    /// Serve HTTPS.
    pub tls: Option<Tls>,
    /// Ask for a password.
    pub basic_auth: Option<BasicAuth>,
}

/// The table `[watch]`.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
pub struct Selection {
    /// A process is watched if its unit or its executable matches one of these,
    pub include: Vec<Pattern>,
    /// and neither matches any of these.
    pub exclude: Vec<Pattern>,
    /// A process is not watched until it is this old.
    pub min_age_seconds: Within<0, 86_400>,
    /// The kernel's maps have room for this many. The rest are sampled from user space.
    pub max_processes: Within<1, 16_384>,
}

/// One `[[service]]`.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
pub struct Service {
    /// A unit or an executable.
    #[serde(rename = "match")]
    pub pattern: Pattern,
    /// The `service` label of the processes that match.
    pub name: ServiceName,
}

/// The table `[sampler]`.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
pub struct Sampler {
    /// Samples a second, on average.
    pub rate: Within<1, 1000>,
}

/// The table `[metrics]`.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
pub struct Metrics {
    /// The most series in one scrape.
    pub max_series: Within<100, 10_000_000>,
}

/// The table `[tls]`.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
pub struct Tls {
    /// The certificate chain, in PEM.
    pub certificate_file: PathBuf,
    /// Its private key, in PEM.
    pub key_file: PathBuf,
}

/// The table `[basic_auth]`.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
pub struct BasicAuth {
    /// The user's name.
    pub username: Username,
    /// A file that holds the password, which the config file, readable by all, must not.
    pub password_file: PathBuf,
}

impl Default for Selection {
    fn default() -> Self {
        Self {
            include: vec![Pattern::everything()],
            exclude: Vec::new(),
            min_age_seconds: Within::new(2),
            max_processes: Within::new(1024),
        }
    }
}

impl Default for Sampler {
    fn default() -> Self {
        let rate = Within::new(50);
        Self { rate }
    }
}

impl Default for Metrics {
    fn default() -> Self {
        let max_series = Within::new(20_000);
        Self { max_series }
    }
}

/// A config file that cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It cannot be read.
    #[error("{}: {}", .0.display(), .1)]
    Read(PathBuf, std::io::Error),
    /// It is not TOML, or has an unknown key or a bad value. The message shows the line.
    #[error("{}: {}", .0.display(), .1.to_string().trim_end())]
    Parse(PathBuf, Box<toml::de::Error>),
    /// It leaves nothing to watch.
    #[error(
        "{}: \"*\" in watch.exclude leaves nothing to watch, whatever watch.include says: take it out",
        .0.display()
    )]
    ExcludesAll(PathBuf),
}

impl Config {
    /// Reads the file at `path`. The files that it names are relative to its folder.
    ///
    /// Beside the settings is the first pattern in them that can match nothing, if there is one.
    pub fn load(path: &Path) -> Result<(Self, Option<Error>), Error> {
        let text = read_small(path).map_err(|error| Error::Read(path.into(), error))?;
        let parsed = toml::from_str::<Self>(&text);
        let mut config = parsed.map_err(|error| Error::Parse(path.into(), error.into()))?;
        let tls = config
            .tls
            .iter_mut()
            .flat_map(|t| [&mut t.certificate_file, &mut t.key_file]);
        for file in tls.chain(config.basic_auth.iter_mut().map(|a| &mut a.password_file)) {
            *file = path.with_file_name(&*file);
        }
        let flaw = unmatchable::first(&text).map(|error| Error::Parse(path.into(), error.into()));
        let excludes_all = config.watch.exclude.contains(&Pattern::everything());
        let flaw = flaw.or(excludes_all.then(|| Error::ExcludesAll(path.into())));
        Ok((config, flaw))
    }

    /// The `service` label of a process that has these names.
    pub fn service_name<'a>(&'a self, names: &'a Names) -> Option<&'a str> {
        let rule = self
            .services
            .iter()
            .find(|rule| rule.pattern.matches(names));
        rule.map(|rule| rule.name.as_str()).or(names.service())
    }
}

impl Selection {
    /// Whether to watch a process that has these names.
    pub fn wants(&self, names: &Names) -> bool {
        let any = |patterns: &[Pattern]| patterns.iter().any(|p| p.matches(names));
        any(&self.include) && !any(&self.exclude)
    }

    /// Whether no process can be wanted.
    pub fn wants_nothing(&self) -> bool {
        !self.include.iter().any(Pattern::can_match)
            || self.exclude.contains(&Pattern::everything())
    }

    /// A process is not watched until it is this old.
    pub fn min_age(&self) -> Duration {
        Duration::from_secs(self.min_age_seconds.get().into())
    }
}

/// The text of a settings file, a certificate or a secret.
pub fn read_small(path: &Path) -> std::io::Result<String> {
    let mut file = std::fs::File::open(path)?.take(MAX_FILE_BYTES + 1);
    let text = std::io::read_to_string(&mut file)?;
    match file.limit() {
        0 => Err(std::io::Error::other("it is over the limit of 1 MiB")),
        _ => Ok(text),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &str = include_str!("../../packaging/config.toml");

    fn names(unit: Option<&str>, exe: &str) -> Names {
        let (unit, exe) = (unit.map(String::from), Some(exe.into()));
        Names { unit, exe }
    }

    fn parse(text: &str) -> Result<Config, String> {
        toml::from_str(text).map_err(|error| error.to_string())
    }

    #[test]
    fn the_sample_file_shows_the_defaults() {
        assert_eq!(parse(SAMPLE).unwrap(), Config::default());
        let uncommented = SAMPLE.lines().map(|line| match line.strip_prefix('#') {
            Some(setting) if setting.starts_with(|c: char| c != ' ') => setting,
            _ => line,
        });
        let everything = parse(&uncommented.collect::<Vec<_>>().join("\n")).unwrap();
        assert!(everything.tls.is_some() && everything.basic_auth.is_some());
        let without_examples = Config {
            services: Vec::new(),
            tls: None,
            basic_auth: None,
            ..everything
        };
        assert_eq!(without_examples, Config::default());
    }

    #[test]
    fn a_mistake_is_named_with_its_line() {
        for (text, cause) in [
            ("[watch]\nexlude = []", "unknown field `exlude`"),
            ("[sampler]\nrate = 0", "from 1 to 1000"),
            ("[sampler]\nrate = \"50\"", "from 1 to 1000, without quotes"),
            ("[sampler]\nrate = 2.5", "from 1 to 1000\n"),
            ("\nlisten = 19467", "0.0.0.0:19467"),
            (
                "[watch]\nexclude = ['/usr/bin/dockerd']",
                "without its folder",
            ),
            ("[basic_auth]\nusername = 'me:secret'", "colon"),
            ("[metrics]\nmax_series = -1", "from 100 to 10000000"),
            ("\nlisten = \":19467\"", "0.0.0.0:19467"),
            ("[[service]]\nname = \"\"\nmatch = \"a\"", "cannot be empty"),
        ] {
            let error = parse(text).unwrap_err();
            assert!(error.contains("line 2") && error.contains(cause), "{error}");
        }
    }

    #[test]
    fn patterns_match_the_unit_or_the_executable() {
        let config = parse(
            "[watch]\ninclude = ['shop-*', 'etcd.service']\nexclude = ['*-batch']\n\
             [[service]]\nmatch = 'shop-v?'\nname = 'shop'",
        )
        .unwrap();
        assert!(config.watch.wants(&names(Some("web"), "shop-v2")));
        assert!(config.watch.wants(&names(Some("etcd"), "server")));
        assert!(!config.watch.wants(&names(Some("shop-api"), "night-batch")));
        assert!(!config.watch.wants(&names(Some("dockerd"), "dockerd")));
        assert_eq!(
            config.service_name(&names(Some("web"), "shop-v2")),
            Some("shop")
        );
        assert_eq!(
            config.service_name(&names(Some("web"), "shop-v22")),
            Some("web")
        );
    }

    #[test]
    fn every_unit_is_not_every_process() {
        let watch = parse("[watch]\ninclude = ['*.service']").unwrap().watch;
        assert!(watch.wants(&names(Some("web"), "shop")) && !watch.wants(&names(None, "shop")));
    }
}
