//! A real terminal: a tmux server of the test's own, with a shell in its one window.

use crate::need::{self, Missing};
use crate::{Child, eventually, output};
use std::process::Command;

/// Dropping it ends the server, and hangs up on what runs in it.
pub struct Terminal {
    _server: Child,
    dir: tempfile::TempDir,
}

impl Terminal {
    /// One of this size, whose shell shows the prompt `ready>`.
    pub fn new(columns: u16, rows: u16) -> Result<Self, Missing> {
        need::program("tmux", "tmux")?;
        let dir = tempfile::tempdir().expect("there is a temporary folder");
        let server = Child::spawn(tmux(&dir).arg("-D"));
        let socket = dir.path().join("socket");
        eventually("tmux listens", || {
            std::os::unix::net::UnixStream::connect(&socket).ok()
        });
        let (columns, rows) = (columns.to_string(), rows.to_string());
        let terminal = Self {
            _server: server,
            dir,
        };
        let shell = "PS1='ready> ' exec sh";
        terminal.tmux(&["new-session", "-d", "-x", &columns, "-y", &rows, shell]);
        terminal.until("ready>");
        Ok(terminal)
    }

    /// Runs a tmux command, and returns what it printed.
    pub fn tmux(&self, args: &[&str]) -> String {
        output(tmux(&self.dir).args(args))
    }

    /// Types a line.
    pub fn enter(&self, line: &str) {
        self.tmux(&["send-keys", "-l", line]);
        self.press("Enter");
    }

    /// Presses a key, by tmux's name for it.
    pub fn press(&self, key: &str) {
        self.tmux(&["send-keys", key]);
    }

    /// The text on the screen.
    pub fn screen(&self) -> String {
        self.tmux(&["capture-pane", "-p"])
    }

    /// The text on the screen, as soon as `text` is in it.
    #[track_caller]
    pub fn until(&self, text: &str) -> String {
        eventually(&format!("the screen shows {text:?}"), || {
            Some(self.screen()).filter(|screen| screen.contains(text))
        })
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let screen = tmux(&self.dir).args(["capture-pane", "-p"]).output();
            let screen = screen.map(|output| output.stdout).unwrap_or_default();
            eprintln!("{}", String::from_utf8_lossy(&screen));
        }
    }
}

fn tmux(dir: &tempfile::TempDir) -> Command {
    let mut tmux = Command::new("tmux");
    tmux.args(["-u", "-f", "/dev/null", "-S"]);
    tmux.arg(dir.path().join("socket")).env("SHELL", "/bin/sh");
    tmux.env_remove("TMUX");
    tmux
}
