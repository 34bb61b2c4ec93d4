//! `simloop diff`: compares two saves, and fails if they differ.

use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use super::Program;
use super::failure::{Failure, print};
use crate::runtime::save::diff::LISTED;
use crate::scenario::FileError;
use crate::{Pool, Snapshot, StateDiff};

#[derive(Args, Debug)]
pub(super) struct Diff {
    /// A save
    a: PathBuf,
    /// The save to compare it with
    b: PathBuf,
    /// How many differences of each part to list; all are counted
    #[arg(long, value_name = "N", default_value_t = LISTED)]
    limit: usize,
    /// Print one JSON object instead of the lines
    #[arg(long)]
    json: bool,
}

impl Diff {
    pub(super) fn execute(self, program: &Program) -> Result<(), Failure> {
        let open = |path| Snapshot::open(path).map_err(|error| FileError::new(path, error));
        let (a, b) = (open(&self.a)?, open(&self.b)?);
        let diff = StateDiff::listing(self.limit, &a, &b, program.app(Pool::new(1)).world());
        if self.json {
            let StateDiff { parts, not_hashed } = &diff;
            print(json!({ "equal": diff.is_empty(), "parts": parts, "not_hashed": not_hashed }))?;
        } else {
            print(&diff)?;
        }
        if diff.is_empty() { Ok(()) } else { Err(Failure::check("the saves differ")) }
    }
}
