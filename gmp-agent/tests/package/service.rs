//! The Debian package and its unit, under a real systemd.

use crate::{package, programs};
use procfs::KernelVersion;
use std::fs;
use std::process::Command;
use testkit::systemd::System;
use testkit::{Scrape, eventually, need, output, root, rust};

const PORT: u16 = 19467;
const CONFIG: &str = "/etc/gmp-agent/config.toml";

#[test]
fn the_unit_is_exposed_no_more_than_2_5() {
    let mut analyze = Command::new(need!(need::program("systemd-analyze", "systemd")));
    analyze.args(["security", "--offline=true", "--threshold=25"]);
    output(analyze.arg(root().join("gmp-agent/packaging/gmp-agent.service")));
}

/// A system with the package installed.
fn installed() -> Result<System, need::Missing> {
    let system = System::boot()?;
    fs::copy(package::deb()?, system.path("/opt/gmp-agent.deb")).unwrap();
    system.run("dpkg --install /opt/gmp-agent.deb");
    Ok(system)
}

/// What docs/install.md has an operator do for gmp-runtime's probes on an older kernel.
fn allow_probes(system: &System) {
    if KernelVersion::current().unwrap() < KernelVersion::new(6, 10, 0) {
        system.run(
            "install -D -m 644 -t /etc/systemd/system/gmp-agent.service.d \
                 /usr/share/gmp-agent/systemd/perf-uprobes.conf
             systemctl daemon-reload
             systemctl restart gmp-agent",
        );
    }
}

fn property(system: &System, name: &str) -> String {
    system.run(&format!("systemctl show --value -p {name} gmp-agent"))
}

fn scrape(system: &System) -> Option<Scrape> {
    Some(Scrape::parse(&system.get(PORT, "/metrics")?))
}

#[track_caller]
fn wait_until_positive(system: &System, service: &str, metric: &str) {
    eventually(&format!("{metric} of {service} is above zero"), || {
        let scrape = scrape(system)?.with("service", service);
        scrape
            .all(metric)
            .any(|sample| sample.value > 0.0)
            .then_some(())
    });
}

/// Starts `incident churn` as a service of another user, from a file that only that user may read.
fn start_service(system: &System, name: &str, incident: &std::path::Path) {
    fs::copy(incident, system.path(&format!("/opt/{name}-bin"))).unwrap();
    system.run(&format!(
        "chown daemon /opt/{name}-bin; chmod 700 /opt/{name}-bin
         systemd-run --unit={name} --uid=daemon /opt/{name}-bin churn 600"
    ));
}

#[test]
fn installing_starts_an_unprivileged_agent_that_observes_other_users_services() {
    let go = need!(programs::go("incidents"));
    let gmp = rust::example("incident");
    let system = need!(installed());
    assert_eq!(property(&system, "UnitFileState"), "enabled");
    // The unit is active only once the agent has said that it is ready.
    assert_eq!(property(&system, "ActiveState"), "active");
    assert!(system.get(PORT, "/healthz").is_some());
    assert_ne!(property(&system, "UID"), "0");
    allow_probes(&system);
    let first_ping = property(&system, "WatchdogTimestampMonotonic");

    start_service(&system, "billing", &go);
    start_service(&system, "gateway", &gmp);
    for service in ["billing", "gateway"] {
        for metric in [
            "gmp_p_busy_seconds_total",
            "gmp_goroutines_waiting",
            "gmp_schedule_latency_seconds_count",
            "gmp_futex_wait_seconds_count",
            "gmp_thread_timeslices_total",
            "gmp_cpu_seconds_total",
        ] {
            wait_until_positive(&system, service, metric);
        }
    }
    let metrics = scrape(&system).unwrap();
    assert_eq!(metrics.sum("gmp_agent_feature"), 4.0);
    assert_eq!(metrics.sum("gmp_agent_processes"), 2.0);

    system.run("systemctl stop billing gateway");
    eventually("the agent forgets both", || {
        (!scrape(&system)?.has("gmp_process_info")).then_some(())
    });
    eventually("the agent feeds the watchdog", || {
        (property(&system, "WatchdogTimestampMonotonic") != first_ping).then_some(())
    });
    assert_eq!(property(&system, "NRestarts"), "0");
}

#[test]
fn the_starts_of_a_unit_that_ends_at_once_equal_systemds_own_count() {
    let oracle = need!(programs::go("oracle"));
    let system = need!(installed());
    fs::copy(oracle, system.path("/opt/oracle")).unwrap();
    system.run(
        "systemd-run --unit=shop --property=Restart=always --property=RestartSec=0.1 \
         --property=StartLimitBurst=25 --property=StartLimitIntervalSec=1h /opt/oracle",
    );
    eventually("systemd gives up", || {
        system.succeeds("systemctl is-failed shop").then_some(())
    });
    eventually("every start is counted", || {
        let shop = scrape(&system)?.with("service", "shop");
        (shop.all("gmp_service_starts_total").next()?.value == 25.0).then_some(())
    });
}

#[test]
fn a_reload_applies_a_good_config_and_fails_on_a_bad_one() {
    let go = need!(programs::go("incidents"));
    let system = need!(installed());
    start_service(&system, "billing", &go);
    wait_until_positive(&system, "billing", "gmp_maxprocs");
    let agent = property(&system, "MainPID");

    fs::write(
        system.path(CONFIG),
        "[[service]]\nmatch = 'billing'\nname = 'pay'\n",
    )
    .unwrap();
    // The agent can read a file that only root may, as one with secrets would be.
    system.run(&format!("chmod 600 {CONFIG}; systemctl reload gmp-agent"));
    wait_until_positive(&system, "pay", "gmp_maxprocs");

    fs::write(system.path(CONFIG), "[watch]\nexlude = ['billing']\n").unwrap();
    assert!(!system.succeeds("systemctl reload gmp-agent"));
    eventually("the journal names the line", || {
        system
            .run("journalctl -u gmp-agent")
            .contains("line 2")
            .then_some(())
    });
    wait_until_positive(&system, "pay", "gmp_maxprocs");
    assert_eq!(property(&system, "MainPID"), agent);
}

#[test]
fn a_killed_agent_comes_back_and_the_watched_service_never_notices() {
    let gmp = rust::example("incident");
    let system = need!(installed());
    allow_probes(&system);
    start_service(&system, "gateway", &gmp);
    let watched_pid = || system.run("systemctl show --value -p MainPID gateway");
    let (watched, agent) = (watched_pid(), property(&system, "MainPID"));
    let probed = || wait_until_positive(&system, "gateway", "gmp_run_seconds_count");
    probed();

    system.run(&format!("kill -9 {agent}"));
    eventually("systemd restarts it", || {
        let restarted = property(&system, "NRestarts") == "1";
        (restarted && property(&system, "ActiveState") == "active").then_some(())
    });
    probed();
    assert_eq!(watched_pid(), watched);
}

#[test]
fn removal_stops_the_agent_and_a_purge_leaves_nothing() {
    let system = need!(installed());
    system.run(&format!("echo '# mine' >>{CONFIG}"));
    let before = property(&system, "MainPID");
    system.run("dpkg --install /opt/gmp-agent.deb");
    assert_eq!(property(&system, "ActiveState"), "active");
    assert_ne!(property(&system, "MainPID"), before, "an upgrade restarts");
    system.run(&format!("grep '# mine' {CONFIG}"));

    system.run("dpkg --remove gmp-agent");
    assert_eq!(property(&system, "ActiveState"), "inactive");
    assert_eq!(system.get(PORT, "/healthz"), None);
    system.run(&format!("grep '# mine' {CONFIG}"));

    system.run("dpkg --purge gmp-agent");
    let folders = "/etc /var /usr/bin /usr/lib/systemd /usr/share";
    assert_eq!(
        system.run(&format!("find {folders} -name '*gmp-agent*'")),
        ""
    );
}
