//! `cargo xtask bench runtime`: the workloads of `subjects/go/bench` on Go, tokio and gmp-runtime.

use super::rounds::Rounds;
use super::samples::{Samples, figure};
use super::table::Table;
use anyhow::{Context, ensure};
use rustix::thread::{CpuSet, sched_getaffinity};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use testkit::{go, rust};

/// The workloads whose geometric mean is the headline figure.
const HEADLINE: [&str; 9] = [
    "spawn",
    "spawn-batch",
    "skynet",
    "yield",
    "pingpong",
    "mpmc",
    "select",
    "mutex",
    "timers",
];

#[derive(clap::Args)]
pub struct Args {
    /// Which workloads to run [default: all]
    workloads: Vec<String>,
    /// The numbers of Ps, and of cores, to run them on
    #[arg(long, value_delimiter = ',', default_value = "1,2", value_parser = clap::value_parser!(u16).range(1..))]
    procs: Vec<u16>,
    /// The size N of each workload, in place of its default
    #[arg(long)]
    size: Option<u64>,
    #[command(flatten)]
    rounds: Rounds,
}

#[derive(Clone, Copy, PartialEq)]
enum Runtime {
    Go,
    Tokio,
    Async,
    Stackful,
}

impl Runtime {
    fn flag(self) -> Option<&'static str> {
        (self == Self::Stackful).then_some("--stackful")
    }
}

/// One runtime's twin of the benchmark.
struct Twin {
    runtime: Runtime,
    program: PathBuf,
    /// A workload's name, with `/library` where it has variants.
    variants: Vec<String>,
}

impl Twin {
    fn new(runtime: Runtime, program: PathBuf) -> Self {
        let list = testkit::output(Command::new(&program).arg("list").args(runtime.flag()));
        let variants = list.lines().map(String::from).collect();
        Self {
            runtime,
            program,
            variants,
        }
    }

    fn variants_of(&self, workload: &str) -> impl Iterator<Item = (&Self, &str)> {
        let matching = move |variant: &&String| variant.split('/').next() == Some(workload);
        self.variants
            .iter()
            .filter(matching)
            .map(move |variant| (self, variant.as_str()))
    }

    /// The value and its unit.
    fn measure(
        &self,
        variant: &str,
        cores: &[String],
        size: Option<u64>,
    ) -> anyhow::Result<(f64, String)> {
        let mut command = Command::new("taskset");
        command
            .args(["--cpu-list", &cores.join(",")])
            .arg(&self.program)
            .args([variant, &cores.len().to_string()])
            .args(size.map(|size| size.to_string()))
            .args(self.runtime.flag());
        let output = command
            .stderr(Stdio::inherit())
            .output()
            .context("cannot run taskset")?;
        ensure!(output.status.success(), "{command:?}: {}", output.status);
        let line: serde_json::Value = serde_json::from_slice(&output.stdout)?;
        let fields = line["value"]
            .as_f64()
            .zip(line["unit"].as_str().map(String::from));
        fields.with_context(|| format!("{command:?} printed {line}"))
    }
}

fn build_twins() -> anyhow::Result<[Twin; 4]> {
    let go = go::Toolchain::version(go::NEWEST)?.build("bench", &[]);
    let tokio = rust::build(&[
        "--release",
        "--package",
        "bench-tokio",
        "--example",
        "bench-tokio",
    ]);
    let gmp = rust::build(&[
        "--release",
        "--package",
        "gmp-runtime",
        "--example",
        "bench",
    ]);
    Ok([
        Twin::new(Runtime::Go, go),
        Twin::new(Runtime::Tokio, tokio),
        Twin::new(Runtime::Async, gmp.clone()),
        Twin::new(Runtime::Stackful, gmp),
    ])
}

/// The first `count` of the cores that this process may use.
fn cores(count: usize) -> anyhow::Result<Vec<String>> {
    let allowed = sched_getaffinity(None)?;
    ensure!(
        allowed.count() as usize >= count,
        "{count} Ps need as many cores, and there are {}",
        allowed.count()
    );
    let cores = (0..CpuSet::MAX_CPU).filter(|&core| allowed.is_set(core));
    Ok(cores.take(count).map(|core| core.to_string()).collect())
}

/// Prints one workload's row, and gives its ratios in the order of their columns.
fn compare(
    args: &Args,
    twins: &[Twin],
    workload: &str,
    cores: &[String],
    table: &Table,
) -> anyhow::Result<[Option<Samples>; 3]> {
    let contenders: Vec<_> = twins
        .iter()
        .flat_map(|twin| twin.variants_of(workload))
        .collect();
    let mut unit = String::new();
    let samples = args.rounds.interleave(&contenders, |(twin, variant)| {
        let value;
        (value, unit) = twin.measure(variant, cores, args.size)?;
        Ok(value)
    })?;
    let best = [
        Runtime::Go,
        Runtime::Tokio,
        Runtime::Async,
        Runtime::Stackful,
    ]
    .map(|runtime| {
        let own = contenders
            .iter()
            .zip(&samples)
            .filter(|((twin, _), _)| twin.runtime == runtime);
        own.min_by(|a, b| a.1.median().total_cmp(&b.1.median()))
    });
    let [go, tokio, gmp, stackful] = best.map(|best| best.map(|(_, samples)| samples));
    let ratios =
        [(go, gmp), (tokio, gmp), (go, stackful)].map(|(peer, ours)| Some(peer?.over(ours?)));
    let medians = best.map(|best| {
        let ((_, variant), samples) = best?;
        Some(figure(samples.median()) + &variant[workload.len()..].replace('/', " "))
    });
    let names = [workload.into(), cores.len().to_string(), unit].map(Some);
    let cells = names.into_iter().chain(medians).chain(
        ratios
            .iter()
            .map(|ratio| ratio.as_ref().map(Samples::to_string)),
    );
    table.row(cells.map(Option::unwrap_or_default));
    Ok(ratios)
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let core_sets: Vec<_> = args
        .procs
        .iter()
        .map(|&procs| cores(procs.into()))
        .collect::<Result<_, _>>()?;
    let twins = build_twins()?;
    let known = &twins[Runtime::Async as usize].variants;
    for workload in &args.workloads {
        ensure!(
            known.contains(workload),
            "{workload} is not one of: {}",
            known.join(", ")
        );
    }
    let workloads = if args.workloads.is_empty() {
        known
    } else {
        &args.workloads
    };

    println!("Medians, lower is better; then ratios within a round, higher is better for gmp.\n");
    let table = Table::start(&[
        ("workload", 14),
        ("Ps", 0),
        ("unit", 12),
        ("Go", 6),
        ("tokio", 16),
        ("async", 6),
        ("stackful", 0),
        ("Go / async", 16),
        ("tokio / async", 16),
        ("Go / stackful", 16),
    ]);
    for cores in &core_sets {
        let mut headline = Vec::new();
        for workload in workloads {
            let ratios = compare(&args, &twins, workload, cores, &table)?;
            if HEADLINE.contains(&workload.as_str()) {
                headline.push(ratios);
            }
        }
        if headline.len() > 1 {
            let means = [0, 1, 2].map(|column| {
                let ratios: Vec<_> = headline
                    .iter()
                    .filter_map(|row| row[column].as_ref())
                    .collect();
                Samples::geometric_mean(&ratios)
                    .map(|mean| mean.to_string())
                    .unwrap_or_default()
            });
            let names = [
                "geometric mean".into(),
                cores.len().to_string(),
                format!("of {}", headline.len()),
            ];
            table.row(
                names
                    .into_iter()
                    .chain(<[String; 4]>::default())
                    .chain(means),
            );
        }
    }
    Ok(())
}
