//! Real servers, as their distributors build them, under faults that make requests wait. Each is
//! beside a healthy run.

use crate::programs::{self, agent_without_ebpf, causes, report};
use serde_json::Value;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;
use testkit::{Child, eventually, need};

/// One server, and all that surrounds it.
struct Site {
    load: PathBuf,
    dir: tempfile::TempDir,
    address: SocketAddr,
    pid: u32,
    children: Vec<Child>,
    /// The end of a pipe that nobody reads.
    unread: Option<std::io::PipeReader>,
}

/// A run: what it does to a site, its one cause or none, and words that the report must have.
type Run = (fn(&mut Site, &Path), &'static str, &'static [&'static str]);

fn free_address() -> SocketAddr {
    TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
}

impl Site {
    fn load(&mut self, arguments: &str) {
        let arguments = arguments.replace("ADDRESS", &self.address.to_string());
        self.children.push(Child::ready(
            Command::new(&self.load).args(arguments.split(' ')),
        ));
    }

    fn backend(&mut self, delay: &str) -> SocketAddr {
        let address = free_address();
        self.load(&format!("backend {address} {delay}"));
        address
    }

    /// Starts `command` in a shell, with the file `config`. `$0` is the program, and descriptor 3 the unread pipe.
    fn serve(&mut self, program: &Path, command: &str, config: &str) {
        let with_address = |text: &str| text.replace("ADDRESS", &self.address.to_string());
        std::fs::write(self.dir.path().join("config.yml"), with_address(config)).unwrap();
        let (reader, writer) = std::io::pipe().unwrap();
        let mut shell = Command::new("sh");
        shell
            .args([
                "-c",
                &format!("exec 3>&2 2>/dev/null; {}", with_address(command)),
            ])
            .arg(program);
        shell
            .current_dir(&self.dir)
            .env("HOME", self.dir.path())
            .env("LOAD", &self.load);
        let server = Child::spawn(shell.stderr(Stdio::from(writer)));
        self.pid = if command.contains("$LOAD") {
            server.line().parse().unwrap()
        } else {
            server.pid()
        };
        self.unread = Some(reader);
        self.children.push(server);
        eventually("it listens", || TcpStream::connect(self.address).ok());
    }

    fn caddy(&mut self, program: &Path, before: &str, site: &str) {
        let config = format!("{{\nadmin off\n}}\nhttp://ADDRESS {{\nbind 127.0.0.1\n{site}\n}}\n");
        self.serve(
            program,
            &format!("{before} exec $0 run --adapter caddyfile --config config.yml"),
            &config,
        );
    }

    fn traefik(&mut self, program: &Path, delay: &str, more: &str) {
        let backend = self.backend(delay);
        let config = format!(
            "http:\n  routers: {{all: {{rule: 'PathPrefix(`/`)', service: app}}}}\n  \
             services: {{app: {{loadBalancer: {{servers: [{{url: 'http://{backend}'}}]}}}}}}\n"
        );
        let flags = "--entrypoints.web.address=ADDRESS --providers.file.filename=config.yml --global.checknewversion=false";
        self.serve(program, &format!("exec $0 {flags} {more}"), &config);
    }

    fn prometheus(&mut self, program: &Path, more: &str) {
        let flags =
            "--config.file=config.yml --storage.tsdb.path=tsdb --web.listen-address=ADDRESS";
        self.serve(program, &format!("exec $0 {flags} {more}"), "");
    }

    fn etcd(&mut self, program: &Path, before: &str, pause: &str) {
        let peer = format!("http://{}", free_address());
        let clients = "--listen-client-urls http://ADDRESS --advertise-client-urls http://ADDRESS";
        let peers = format!(
            "--listen-peer-urls {peer} --initial-advertise-peer-urls {peer} --initial-cluster default={peer}"
        );
        self.serve(program, &format!("exec {before} $0 {clients} {peers}"), "");
        eventually("it has a leader", || {
            let health = testkit::get(&format!("http://{}/health", self.address));
            health.ok()?.contains("true").then_some(())
        });
        let put = r#"{"key":"YQ==","value":"YQ=="}"#;
        self.load(&format!(
            "clients http://ADDRESS/v3/kv/put 50 {pause} {put}"
        ));
    }
}

fn check(program: &Path, runs: &[Run]) {
    let load = need!(programs::go("load"));
    let sites = Vec::from_iter(runs.iter().map(|(prepare, ..)| {
        let (load, dir, address) = (load.clone(), tempfile::tempdir().unwrap(), free_address());
        let mut site = Site {
            load,
            dir,
            address,
            pid: 0,
            children: Vec::new(),
            unread: None,
        };
        prepare(&mut site, program);
        site
    }));
    std::thread::sleep(Duration::from_secs(3));
    let reports = testkit::side_by_side(
        &Vec::from_iter(sites.iter().map(|site| site.pid.to_string())),
        |pid| report(agent_without_ebpf().args(["explain", pid])),
    );
    let mut wrong = 0;
    for (((_, cause, words), report), site) in runs.iter().zip(reports).zip(&sites) {
        let texts = |list: &Value, key| {
            Vec::from_iter(
                list.as_array()
                    .unwrap()
                    .iter()
                    .map(|it| it[key].to_string()),
            )
        };
        let (evidence, waits) = (
            texts(&report["findings"], "evidence"),
            texts(&report["waits"], "text"),
        );
        // The answer is in the finding, or else in the first three places.
        let text = [&evidence[..], &waits[..waits.len().min(3)]]
            .concat()
            .join("\n");
        let is_right =
            causes(&report).concat() == *cause && words.iter().all(|word| text.contains(word));
        println!(
            "{is_right}: expected {cause:?} with {words:?}, and got {:?}\n{text}\n",
            causes(&report)
        );
        if !is_right {
            let all = ["goroutines", "--short", &site.pid.to_string()];
            println!("{}", testkit::output(agent_without_ebpf().args(all)));
            wrong += 1;
        }
    }
    assert_eq!(wrong, 0);
}

#[test]
fn caddy() {
    let runs: [Run; 4] = [
        (
            |site, caddy| {
                let backend = site.backend("0s");
                site.caddy(caddy, "", &format!("reverse_proxy {backend}"));
                site.load("arrivals http://ADDRESS 200ms 1s");
            },
            "",
            &[],
        ),
        (
            |site, caddy| {
                let backend = site.backend("50ms");
                site.caddy(caddy, "", &format!("reverse_proxy {backend} {{\ntransport http {{\nmax_conns_per_host 4\n}}\n}}"));
                site.load("clients http://ADDRESS 300 0s");
            },
            "back-pressure",
            &["Transport.getConn", "of 4 connections"],
        ),
        (
            |site, caddy| {
                site.caddy(caddy, "exec 2>&3;", "log\nrespond ok");
                site.load("clients http://ADDRESS 50 10ms");
            },
            "lock-contention",
            &["Its holder", "(pipe "],
        ),
        (
            |site, caddy| {
                site.caddy(caddy, "ulimit -n 256;", "respond ok");
                site.load("silent ADDRESS 400");
            },
            "descriptor-limit",
            &["256"],
        ),
    ];
    check(&need!(need::program("caddy", "caddy")), &runs);
}

#[test]
fn traefik() {
    let runs: [Run; 4] = [
        (
            |site, traefik| {
                site.traefik(traefik, "0s", "");
                site.load("arrivals http://ADDRESS 200ms 1s");
            },
            "",
            &[],
        ),
        (
            |site, traefik| {
                site.traefik(traefik, "3s", "");
                site.load("clients http://ADDRESS 300 100ms");
            },
            "",
            &["persistConn.roundTrip"],
        ),
        (
            |site, traefik| {
                site.traefik(traefik, "1h", "");
                site.load("arrivals http://ADDRESS 40ms 1s");
            },
            "",
            &["persistConn.roundTrip"],
        ),
        (
            |site, traefik| {
                site.traefik(traefik, "0s", "--accesslog=true >&3");
                site.load("clients http://ADDRESS 50 10ms");
            },
            "lock-contention",
            &["Its holder", "(pipe "],
        ),
    ];
    let prefix = need!(testkit::conda::install("traefik", "3", &[]));
    check(&prefix.join("bin/traefik"), &runs);
}

#[test]
fn prometheus() {
    let runs: [Run; 2] = [
        (
            |site, prometheus| {
                site.prometheus(prometheus, "");
                site.load("clients http://ADDRESS/api/v1/query?query=vector(1) 26 200ms");
            },
            "",
            &[],
        ),
        (
            |site, prometheus| {
                site.prometheus(prometheus, "--query.max-concurrency=1");
                site.load("clients http://ADDRESS/api/v1/query?query=sum_over_time(sin(vector(time()))[2d:1s]) 26 0s");
            },
            "back-pressure",
            &["ActiveQueryTracker.Insert"],
        ),
    ];
    check(&need!(need::program("prometheus", "prometheus")), &runs);
}

#[test]
fn etcd() {
    let runs: [Run; 2] = [
        (|site, etcd| site.etcd(etcd, "", "200ms"), "", &[]),
        (
            |site, etcd| site.etcd(etcd, "$LOAD slow-disk 300ms", "0s"),
            "",
            &["processInternalRaftRequestOnce", "Fdatasync"],
        ),
    ];
    check(&need!(need::program("etcd", "etcd-server")), &runs);
}
