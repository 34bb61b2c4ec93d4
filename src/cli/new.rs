//! `simloop new`.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use clap::Args;

use super::failure::{Failure, print};
use crate::scenario::FileError;

const FILES: [(&str, &str); 2] = [
    ("scenario.toml", include_str!("../../assets/starter.toml")),
    ("deck.txt", include_str!("../../assets/deck.txt")),
];

#[derive(Args, Debug)]
pub(super) struct New {
    /// The folder, which is made if it is missing
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

impl New {
    pub(super) fn execute(self) -> Result<(), Failure> {
        let files = FILES.map(|(name, text)| (self.folder.join(name), text));
        if let Some((path, _)) = files.iter().find(|(path, _)| path.exists()) {
            return Err(FileError::new(path, "it exists already, and is left as it is").into());
        }
        fs::create_dir_all(&self.folder).map_err(|error| FileError::new(&self.folder, error))?;
        for (path, text) in &files {
            let written =
                File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes()));
            written.map_err(|error| FileError::new(path, error))?;
        }
        let [scenario, map] = files.map(|(path, _)| path.display().to_string());
        print(format!("wrote {scenario} and {map}\nrun it with: simloop run \"{scenario}\""))
    }
}
