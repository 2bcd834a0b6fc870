//! Debian's Go services, as shipped, agree with their own metrics.

use crate::go_oracle::agree;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::time::Duration;
use testkit::{Agent, Child, Scrape, eventually, need};

/// Asks over a connection that stays open, so that the service's goroutines stay the same. Both
/// answers are long enough to come in chunks, and have no carriage return of their own.
fn get(connection: &mut TcpStream, path: &str) -> String {
    write!(connection, "GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
    let mut response = Vec::new();
    while !response.ends_with(b"\r\n0\r\n\r\n") {
        let mut part = [0; 4096];
        let len = connection.read(&mut part).unwrap();
        assert!(len > 0, "the service closed the connection");
        response.extend(&part[..len]);
    }
    let text = String::from_utf8(response).unwrap();
    let body = text.split_once("\r\n\r\n").unwrap().1;
    body.split("\r\n").skip(1).step_by(2).collect()
}

fn compare(service: &mut Command) {
    let address = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    service.arg(format!("--web.listen-address={address}"));
    let service = Child::spawn(service.stderr(Stdio::null()));
    let mut connection = eventually("it listens", || TcpStream::connect(address).ok());
    connection
        .set_read_timeout(Some(Duration::from_secs(60)))
        .unwrap();
    let agent = Agent::serve(env!("CARGO_BIN_EXE_gmp-agent"), &[service.pid()]);
    let ours = || agent.process(service.pid());

    // A request is answered with one more goroutine, which watches the connection.
    agree("the goroutines are those of its own dump", || {
        let ours = ours().sum("gmp_goroutines");
        let dump = get(&mut connection, "/debug/pprof/goroutine?debug=2");
        (ours, dump.split("\n\n").count() as f64 - 1.0)
    });
    let mut own = |name| Scrape::parse(&get(&mut connection, "/metrics")).sum(name);
    // A scrape adds the few that gather the metrics.
    eventually("the goroutines are those of its own metric", || {
        (1.0..=6.0)
            .contains(&(-ours().sum("gmp_goroutines") + own("go_goroutines")))
            .then_some(())
    });
    agree("the threads are equal", || {
        (ours().sum("gmp_threads"), own("go_threads"))
    });
    agree("the dump has them all", || {
        let ours = agent.until(service.pid(), "there is a dump", |s| {
            s.has("gmp_goroutines_waiting")
        });
        // Each is waiting, or in a system call on a thread of its own.
        let in_syscalls = ours.with("state", "syscall").sum("gmp_threads");
        (
            ours.sum("gmp_goroutines_waiting") + in_syscalls,
            ours.sum("gmp_goroutines"),
        )
    });
}

#[test]
fn prometheus_agrees_with_itself() {
    let program = need!(need::program("prometheus", "prometheus"));
    let data = tempfile::tempdir().unwrap();
    std::fs::write(data.path().join("empty.yml"), "").unwrap();
    let arguments = ["--config.file=empty.yml", "--storage.tsdb.path=tsdb"];
    compare(Command::new(program).current_dir(&data).args(arguments));
}

#[test]
fn the_node_exporter_agrees_with_itself() {
    let program = need!(need::program(
        "prometheus-node-exporter",
        "prometheus-node-exporter"
    ));
    compare(Command::new(program).arg("--collector.disable-defaults"));
}
