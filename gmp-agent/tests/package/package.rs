//! Each way to get the agent: the Debian package, `cargo install`, and the published crates.

use std::path::{Path, PathBuf};
use std::process::Command;
use testkit::need::Missing;
use testkit::rust::cargo;
use testkit::{Agent, eventually, need, output, prometheus, root};

/// Prints each relative link in the installed pages that leads to no file.
const DEAD_LINKS: &str = r#"for page in $(find doc -type f -name '*.md'); do
    for link in $(grep -oP '\]\(\K[^):#]+(?=[)#])' $page); do
        test -e "$(dirname $page)/$link" || echo "$page: $link"
    done
done"#;

const CRATES: [&str; 6] = [
    "gmp-abi",
    "gmp-ebpf",
    "gmp-model",
    "gmp-inspect",
    "gmp-runtime",
    "gmp-agent",
];

/// The Debian package, built once.
pub fn deb() -> Result<PathBuf, Missing> {
    need::program("dpkg-shlibdeps", "dpkg-dev")?;
    let name = concat!("gmp-agent_", env!("CARGO_PKG_VERSION"), "-1_amd64.deb");
    let build = || drop(output(cargo().args(["xtask", "package"])));
    testkit::once(&testkit::build_dir("tools").join(name), build);
    Ok(testkit::build_dir("debian").join(name))
}

/// Runs the demo from the agent's own folder, which is outside the checkout.
fn assert_runs_the_demo(agent: &Path) {
    let mut command = Command::new(agent);
    command.env_clear().current_dir(agent.parent().unwrap());
    let demo = Agent::start(command.arg("demo"));
    eventually("the demo's Ps have been busy", || {
        let scrape = demo.scrape().with("runtime", "gmp");
        let mut busy = scrape.all("gmp_p_busy_seconds_total");
        busy.any(|p| p.value > 0.0).then_some(())
    });
    assert!(demo.get("/").contains("<title>"));
}

#[test]
fn the_deb_holds_working_files_and_runs_the_demo() {
    let (deb, promtool) = (need!(deb()), need!(prometheus::promtool()));
    let files = tempfile::tempdir().unwrap();
    output(Command::new("dpkg").arg("-x").args([&deb, files.path()]));
    let share = files.path().join("usr/share");
    let shell = |script: &str| {
        output(
            Command::new("bash")
                .current_dir(&share)
                .args(["-ec", script]),
        )
    };

    assert!(shell("zcat man/man1/gmp-agent.1.gz").contains("gmp\\-agent\\-serve(1)"));
    assert!(shell("zcat man/man1/gmp-agent-serve.1.gz").contains("\\-\\-listen"));
    let complete = "source bash-completion/completions/gmp-agent
        COMP_WORDS=(gmp-agent sna) COMP_CWORD=1
        $(complete -p gmp-agent | sed -E 's/.*-F ([^ ]+).*/\\1/') gmp-agent sna gmp-agent
        echo ${COMPREPLY[@]}";
    assert_eq!(shell(complete), "snapshot\n");
    shell("ls zsh/vendor-completions/_gmp-agent fish/vendor_completions.d/gmp-agent.fish");
    shell("cat doc/gmp-agent/docs/{install,runbook}.md");
    shell("grep -oP 'runbook: /usr/share/\\K[^#]+' gmp-agent/prometheus/alerts.yml | xargs cat");
    assert_eq!(shell(DEAD_LINKS), "");

    let provisioned = shell("sed -n 's|^ *path: /usr/share/||p' gmp-agent/provisioning/*");
    shell(&format!(
        "ls {}/gmp-{{agent,fleet,service}}.json",
        provisioned.trim()
    ));
    let config = share.join("gmp-agent/prometheus/prometheus.yml");
    output(Command::new(promtool).args(["check", "config"]).arg(config));

    assert_runs_the_demo(&files.path().join("usr/bin/gmp-agent"));
}

/// Cargo, with a build folder and settings that let the next two tests share their dependencies.
fn cargo_as_a_user() -> Command {
    let mut cargo = cargo();
    cargo.env("CARGO_TARGET_DIR", testkit::build_dir("as-a-user"));
    cargo.env("CARGO_PROFILE_DEV_DEBUG", "false");
    cargo
}

/// What it installs is the last commit, without any changes since.
#[test]
fn cargo_install_from_git_runs_the_demo() {
    testkit::not_in_the_vm!();
    let is_a_clone = root().join(".git").exists();
    need!(
        is_a_clone
            .then_some(())
            .ok_or(Missing("needs a git checkout".into()))
    );
    let prefix = tempfile::tempdir().unwrap();
    output(
        cargo_as_a_user()
            .current_dir(&prefix)
            .args([
                "install",
                "--locked",
                "--debug",
                "--root=.",
                "gmp-agent",
                "--git",
            ])
            .arg(format!("file://{}", root().display())),
    );
    assert_runs_the_demo(&prefix.path().join("bin/gmp-agent"));
}

#[test]
fn each_crate_carries_a_readme_and_both_licences() {
    for name in CRATES {
        let files = output(cargo().args(["package", "--list", "--allow-dirty", "-p", name]));
        for wanted in ["README.md", "LICENSE-APACHE", "LICENSE-MIT"] {
            assert!(files.lines().any(|file| file == wanted), "{name}: {wanted}");
        }
    }
}

/// `cargo package` would build them too. But it takes a sibling crate from its cache by version
/// alone, so in a second run it would build against the sibling of the first.
#[test]
fn the_crates_build_from_their_archives() {
    testkit::not_in_the_vm!();
    let mut package = cargo_as_a_user();
    package.args(["package", "--locked", "--allow-dirty", "--no-verify"]);
    output(package.args(CRATES.map(|name| format!("--package={name}"))));

    let unpacked = tempfile::tempdir().unwrap();
    let folder = |name| format!("{name}-{}", env!("CARGO_PKG_VERSION"));
    let mut build = cargo_as_a_user();
    build.current_dir(unpacked.path().join(folder("gmp-agent")));
    build.arg("build");
    for name in CRATES {
        let archive = testkit::build_dir("as-a-user/package").join(folder(name) + ".crate");
        output(
            Command::new("tar")
                .current_dir(&unpacked)
                .arg("-xf")
                .arg(archive),
        );
        if name != "gmp-agent" {
            build.arg(format!(
                "--config=patch.crates-io.{name}.path='../{}'",
                folder(name)
            ));
        }
    }
    output(&mut build);
}
