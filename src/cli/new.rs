//! `simloop new`: writes a starter scenario into a folder. It never overwrites a file.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use clap::Args;

use super::failure::{Failure, print};
use crate::scenario::{FileError, Scenario};

#[derive(Args, Debug)]
pub(super) struct New {
    /// The folder, which is made if it is missing
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

impl New {
    pub(super) fn execute(self, starter: Option<&Scenario>) -> Result<(), Failure> {
        let starter =
            starter.ok_or_else(|| Failure::input("this program has no scenario to write"))?;
        let files =
            starter.files("scenario.toml").map(|(name, text)| (self.folder.join(name), text));
        let files: Vec<_> = files.collect();
        if let Some((path, _)) = files.iter().find(|(path, _)| path.exists()) {
            return Err(FileError::new(path, "it exists already, and is left as it is").into());
        }
        fs::create_dir_all(&self.folder).map_err(|error| FileError::new(&self.folder, error))?;
        for (path, text) in &files {
            let written =
                File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes()));
            written.map_err(|error| FileError::new(path, error))?;
        }
        let paths: Vec<_> = files.iter().map(|(path, _)| path.display().to_string()).collect();
        let program = PathBuf::from(std::env::args_os().next().unwrap_or_default());
        let program = program.file_stem().unwrap_or_default().display();
        print(format!("wrote {}\nrun it with: {program} run \"{}\"", paths.join(" and "), paths[0]))
    }
}
