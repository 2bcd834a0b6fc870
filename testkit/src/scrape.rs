//! One scrape of a Prometheus exporter, parsed.

use std::collections::BTreeMap;

/// One line of a scrape.
#[derive(Clone, Debug)]
pub struct Sample {
    /// The metric's name, with any suffix.
    pub name: String,
    /// Its labels, unescaped.
    pub labels: BTreeMap<String, String>,
    /// Its value.
    pub value: f64,
}

/// The samples of one scrape, or some of them.
#[derive(Clone, Debug)]
pub struct Scrape(pub Vec<Sample>);

impl Scrape {
    /// Parses the text format.
    pub fn parse(text: &str) -> Self {
        let lines = text.lines().filter(|line| !line.starts_with('#'));
        Self(
            lines
                .map(|line| parse(line).unwrap_or_else(|| panic!("no sample: {line}")))
                .collect(),
        )
    }

    /// Those that have this label.
    pub fn with(&self, label: &str, value: &str) -> Self {
        let has = |sample: &&Sample| sample.labels.get(label).is_some_and(|v| v == value);
        Self(self.0.iter().filter(has).cloned().collect())
    }

    /// Those of the process with this id, if it is there.
    pub fn of(&self, pid: u32) -> Option<Self> {
        let info = self.with("pid", &pid.to_string()).0.pop()?.labels;
        Some(
            self.with("service", &info["service"])
                .with("replica", &info["replica"]),
        )
    }

    /// The samples that have this name.
    pub fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Sample> {
        self.0.iter().filter(move |sample| sample.name == name)
    }

    /// Whether any has this name.
    pub fn has(&self, name: &str) -> bool {
        self.all(name).next().is_some()
    }

    /// The sum of those that have this name, of which there must be one at least.
    #[track_caller]
    pub fn sum(&self, name: &str) -> f64 {
        assert!(self.has(name), "there is no {name}");
        self.all(name).map(|sample| sample.value).sum()
    }

    /// The sum of a histogram over its count.
    #[track_caller]
    pub fn mean(&self, histogram: &str) -> f64 {
        self.sum(&format!("{histogram}_sum")) / self.sum(&format!("{histogram}_count"))
    }

    /// Each sample less its value in `earlier`, where it was there.
    pub fn since(&self, earlier: &Self) -> Self {
        let before: BTreeMap<_, _> = earlier
            .0
            .iter()
            .map(|s| ((&s.name, &s.labels), s.value))
            .collect();
        let increase = |sample: &Sample| Sample {
            value: sample.value - before.get(&(&sample.name, &sample.labels)).unwrap_or(&0.0),
            ..sample.clone()
        };
        Self(self.0.iter().map(increase).collect())
    }
}

fn parse(line: &str) -> Option<Sample> {
    let (series, value) = line.rsplit_once(' ')?;
    let (name, mut rest) = series.split_once('{').unwrap_or((series, ""));
    let mut labels = BTreeMap::new();
    while let Some((label, quoted)) = rest.split_once('=') {
        // A label's escapes are among JSON's.
        let mut strings = serde_json::Deserializer::from_str(quoted).into_iter::<String>();
        labels.insert(label.into(), strings.next()?.ok()?);
        rest = &quoted[strings.byte_offset() + 1..];
    }
    Some(Sample {
        name: name.into(),
        labels,
        value: value.parse().ok()?,
    })
}
