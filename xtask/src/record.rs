//! `cargo xtask record`: runs `explain` on the scenarios, and keeps their facts for the tests to replay.

use anyhow::ensure;
use std::io::Write;
use std::process::Command;
use testkit::scenarios::{self, Scenario};

/// So many light scenarios run at once.
const SIDE_BY_SIDE: usize = 7;

#[derive(clap::Args)]
pub struct Args {
    /// Keep nothing: run each so many times, and fail unless every diagnosis is right
    #[arg(long, value_name = "RUNS")]
    check: Option<u32>,
    /// Only the scenarios whose name, such as `1.20/overload`, starts or ends with one of these
    filters: Vec<String>,
}

pub fn run(Args { check, filters }: Args) -> anyhow::Result<()> {
    let agent = testkit::rust::build(&["--release", "--bin", "gmp-agent"]);
    let mut chosen = scenarios::all();
    chosen.retain(|scenario| {
        let name = scenario.to_string();
        filters.is_empty()
            || filters
                .iter()
                .any(|f| name.starts_with(f) || name.ends_with(f))
    });
    ensure!(!chosen.is_empty(), "there is no such scenario");
    let runs = Vec::from_iter((0..check.unwrap_or(1)).flat_map(|_| &chosen));
    let is_right = |scenario: &Scenario| {
        let facts = tempfile::NamedTempFile::new()?;
        let arguments = ["--record".as_ref(), facts.path().as_os_str()];
        let report = scenario.explain(Command::new(&agent), &arguments)?;
        if check.is_none() {
            keep(scenario, &std::fs::read_to_string(&facts)?)?;
        }
        anyhow::Ok(
            scenario
                .check_report(&report)
                .map_err(|why| println!("{why}"))
                .is_ok(),
        )
    };
    let mut wrong = 0;
    for alike in runs.chunk_by(|one, next| one.is_light() && next.is_light()) {
        for verdict in alike
            .chunks(SIDE_BY_SIDE)
            .flat_map(|some| testkit::side_by_side(some, |it| is_right(it)))
        {
            wrong += usize::from(!verdict?);
        }
    }
    println!(
        "{} of {} diagnoses were right",
        runs.len() - wrong,
        runs.len()
    );
    ensure!(wrong == 0, "some were not");
    Ok(())
}

/// The names of files lose the checkout's path, and that of Cargo's registry.
fn keep(scenario: &Scenario, facts: &str) -> anyhow::Result<()> {
    let (file, root) = (scenario.recording(), testkit::root());
    let tools = testkit::build_dir("tools").canonicalize()?;
    let facts = [&tools, root].iter().fold(facts.to_owned(), |text, path| {
        text.replace(&format!("{}/", path.display()), "")
    });
    let in_crate = |text: &'_ str| {
        Some(
            text.split_once("/registry/src/")?
                .1
                .split_once('/')?
                .1
                .to_owned(),
        )
    };
    let strings = facts
        .split('"')
        .map(|text| in_crate(text).unwrap_or_else(|| text.into()));
    let facts = Vec::from_iter(strings).join("\"");
    std::fs::create_dir_all(file.parent().expect("it is in a folder"))?;
    let mut compressed =
        flate2::write::GzEncoder::new(std::fs::File::create(file)?, flate2::Compression::best());
    compressed.write_all(facts.as_bytes())?;
    Ok(compressed.try_finish()?)
}
