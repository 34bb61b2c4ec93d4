//! A scratch folder to run the program in.

use std::path::{Path, PathBuf};
use std::time::Duration;

use assert_cmd::Command;
use serde_json::Value;
use tempfile::TempDir;

/// A room of three cells, for the end of a scenario.
pub const ROOM: &str = "[station]\nlayout = \"\"\"\n#####\n#...#\n#####\n\"\"\"\n";

/// A path in the repository.
pub fn shipped(path: &str) -> String {
    format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))
}

/// The scenarios in a folder of the repository.
pub fn scenarios_in(folder: &str) -> Vec<String> {
    let files = std::fs::read_dir(shipped(folder)).unwrap().map(|it| it.unwrap().path());
    files.map(|it| it.display().to_string()).filter(|it| it.ends_with(".toml")).collect()
}

pub struct Folder(TempDir);

#[derive(Debug)]
pub struct Ended {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// A folder whose `s.toml` is `keys` and [`ROOM`].
    pub fn with_room(keys: &str) -> Self {
        let folder = Self::new();
        folder.write("s.toml", format!("{keys}\n{ROOM}"));
        folder
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> &Self {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), bytes).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    pub fn simloop(&self, args: &[&str]) -> Ended {
        let mut command = Command::new(env!("CARGO_BIN_EXE_simloop"));
        command.current_dir(self.path("")).args(args).timeout(Duration::from_secs(300));
        let output = command.output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        Ended { status: output.status.code(), stdout, stderr }
    }

    /// The report of a `run` that must succeed.
    #[track_caller]
    pub fn report(&self, args: &[&str]) -> Value {
        let ended = self.simloop(&[&["run", "--json"], args].concat());
        assert_eq!(ended.status, Some(0), "{args:?}: {}", ended.stderr);
        serde_json::from_str(&ended.stdout).unwrap()
    }

    /// Asserts that `run` ends with status 2, and with each of `words` in its message.
    #[track_caller]
    pub fn refuses(&self, args: &[&str], words: &[&str]) {
        let Ended { status, stderr, .. } = self.simloop(&[&["run"], args].concat());
        let named = words.iter().all(|word| stderr.contains(word));
        assert!(
            status == Some(2) && named,
            "expected 2 and {words:?}, not {status:?} and {stderr}"
        );
    }
}
