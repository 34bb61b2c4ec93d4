//! `simloop serve` as a child process, in a folder of its own.

use std::io::{BufRead, BufReader, Lines, Seek, Write};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::rc::Rc;

use tempfile::TempDir;

use crate::client::{Http, eventually};

const SERVE: [&str; 4] = ["serve", "world.toml", "--listen", "127.0.0.1:0"];

pub struct Served {
    pub http: Http,
    pub child: Child,
    output: Lines<BufReader<ChildStdout>>,
    folder: Rc<TempDir>,
}

/// The program, in a `folder` that has `scenario` as `world.toml`.
pub fn simloop(folder: &Path, scenario: &str) -> Command {
    std::fs::write(folder.join("world.toml"), scenario).unwrap();
    program_in(folder)
}

fn program_in(folder: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_simloop"));
    command.current_dir(folder).env_remove("SIMLOOP_TOKEN").stdin(Stdio::null());
    command
}

/// What `serve` says when it refuses to start.
#[track_caller]
pub fn refusal(arguments: &[&str]) -> String {
    let folder = TempDir::new().unwrap();
    refused(simloop(folder.path(), "").args(["serve", "world.toml"]).args(arguments))
}

/// The same, for arguments that name the world themselves.
#[track_caller]
pub fn refusal_of(arguments: &[&str]) -> String {
    let folder = TempDir::new().unwrap();
    refused(program_in(folder.path()).args(["serve", "--listen", "127.0.0.1:0"]).args(arguments))
}

#[track_caller]
fn refused(serve: &mut Command) -> String {
    // A server that starts after all reads `quit`, and so fails the test without hanging it.
    let mut input = tempfile::tempfile().unwrap();
    input.write_all(b"quit\n").and_then(|()| input.rewind()).unwrap();
    let output = serve.stdin(input).output().unwrap();
    assert_eq!((output.status.code(), &output.stdout[..]), (Some(2), &b""[..]));
    String::from_utf8(output.stderr).unwrap()
}

/// Sends each of `signals`, such as `TERM`, with no pause between them.
#[cfg(unix)]
pub fn signal(child: &Child, signals: &[&str]) {
    let kills = signals.iter().map(|signal| format!("kill -{signal} {}", child.id()));
    let script = kills.collect::<Vec<_>>().join(" && ");
    assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
}

impl Served {
    /// Serves a world with nothing in it.
    pub fn empty(arguments: &[&str]) -> Self {
        Self::start("", arguments)
    }

    pub fn start(scenario: &str, arguments: &[&str]) -> Self {
        let folder = Rc::new(TempDir::new().unwrap());
        Self::launch(simloop(folder.path(), scenario), folder, arguments)
    }

    /// Serves the world that `arguments` name, or else the demo.
    pub fn of(arguments: &[&str]) -> Self {
        Self::at("127.0.0.1:0", arguments)
    }

    pub fn at(address: &str, arguments: &[&str]) -> Self {
        let folder = Rc::new(TempDir::new().unwrap());
        let arguments = [&["serve", "--listen", address], arguments].concat();
        Self::spawn(program_in(folder.path()), folder, &arguments)
    }

    /// Returns once it has joined.
    pub fn follower(host: SocketAddr, arguments: &[&str]) -> Self {
        Self::of(&[&["--join", &format!("http://{host}")], arguments].concat())
    }

    /// Serves an empty world through the shell, with `prefix` before the program's name.
    #[cfg(unix)]
    pub fn after(prefix: &str, arguments: &[&str]) -> Self {
        let folder = Rc::new(TempDir::new().unwrap());
        let program = simloop(folder.path(), "");
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!(r#"{prefix} "$0" "$@""#)]).arg(program.get_program());
        shell.current_dir(folder.path()).env_remove("SIMLOOP_TOKEN");
        Self::launch(shell, folder, arguments)
    }

    fn launch(program: Command, folder: Rc<TempDir>, arguments: &[&str]) -> Self {
        Self::spawn(program, folder, &[&SERVE, arguments].concat())
    }

    fn spawn(mut program: Command, folder: Rc<TempDir>, arguments: &[&str]) -> Self {
        let mut child = program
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

    /// Kills the server if it still runs, and starts another in its folder, with a new log.
    pub fn restart(&mut self, arguments: &[&str]) {
        self.kill();
        *self = Self::launch(program_in(self.folder.path()), self.folder.clone(), arguments);
    }

    /// Like [`restart`](Self::restart), for arguments that name the world themselves.
    pub fn restart_without_scenario(&mut self, arguments: &[&str]) {
        self.kill();
        let arguments = [&SERVE[..1], &SERVE[2..], arguments].concat();
        *self = Self::spawn(program_in(self.folder.path()), self.folder.clone(), &arguments);
    }

    /// What another server says when it refuses to start in this one's folder.
    #[track_caller]
    pub fn refusal_beside(&self, arguments: &[&str]) -> String {
        refused(program_in(self.folder.path()).args(SERVE).args(arguments))
    }

    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    /// Sends `quit`, and waits for a clean exit.
    #[track_caller]
    pub fn quit(&mut self) {
        self.http.order("quit");
        assert_eq!(self.exit_code(), Some(0), "{}", self.log());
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
        let mut run = program_in(self.folder.path());
        let output = run.args(["run", "--json"]).args(arguments).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        serde_json::from_slice(&output.stdout).unwrap()
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        self.kill();
    }
}
