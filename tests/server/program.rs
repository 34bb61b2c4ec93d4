//! `simloop serve` as a child process, in a folder of its own.

use std::io::{BufRead, BufReader, Lines, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use tempfile::TempDir;

use crate::client::{Http, eventually};

pub struct Served {
    pub http: Http,
    pub child: Child,
    output: Lines<BufReader<ChildStdout>>,
    folder: TempDir,
}

/// The program, in a `folder` that has `scenario` as `world.toml`.
pub fn simloop(folder: &Path, scenario: &str) -> Command {
    std::fs::write(folder.join("world.toml"), scenario).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_simloop"));
    command.current_dir(folder).env_remove("SIMLOOP_TOKEN").stdin(Stdio::null());
    command
}

/// What `serve` says when it refuses to start.
#[track_caller]
pub fn refusal(arguments: &[&str]) -> String {
    let folder = TempDir::new().unwrap();
    let mut serve = simloop(folder.path(), "");
    let output = serve.args(["serve", "world.toml"]).args(arguments).output().unwrap();
    assert_eq!((output.status.code(), &output.stdout[..]), (Some(2), &b""[..]));
    String::from_utf8(output.stderr).unwrap()
}

impl Served {
    /// Serves a world with nothing in it.
    pub fn empty(arguments: &[&str]) -> Self {
        Self::start("", arguments)
    }

    pub fn start(scenario: &str, arguments: &[&str]) -> Self {
        let folder = TempDir::new().unwrap();
        let mut child = simloop(folder.path(), scenario)
            .args(["serve", "world.toml", "--listen", "127.0.0.1:0"])
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(std::fs::File::create(folder.path().join("log")).unwrap())
            .spawn()
            .unwrap();
        let mut output = BufReader::new(child.stdout.take().unwrap()).lines();
        let log = || std::fs::read_to_string(folder.path().join("log")).unwrap();
        let first = output.next().unwrap_or_else(|| panic!("{}", log())).unwrap();
        let http = Http(first.strip_prefix("listening on http://").unwrap().parse().unwrap());
        Self { http, child, output, folder }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.path("log")).unwrap()
    }

    /// The first line of the log that has `words` in it, once there is one.
    #[track_caller]
    pub fn logged(&self, words: &str) -> String {
        eventually(|| self.log().lines().find(|line| line.contains(words)).map(str::to_owned))
    }

    pub fn type_in(&mut self, text: impl AsRef<[u8]>) {
        self.child.stdin.as_mut().unwrap().write_all(text.as_ref()).unwrap();
    }

    pub fn next_line(&mut self) -> String {
        self.output.next().unwrap().unwrap()
    }

    pub fn exit_code(&mut self) -> Option<i32> {
        eventually(|| self.child.try_wait().unwrap()).code()
    }

    /// The report of `simloop run --json` in the server's folder.
    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> serde_json::Value {
        let mut run = simloop(self.folder.path(), "");
        let output = run.args(["run", "--json"]).args(arguments).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        serde_json::from_slice(&output.stdout).unwrap()
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
