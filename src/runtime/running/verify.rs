//! Runs a simulation several ways that must not matter, and compares the state along the way.
//!
//! Each way is hashed at checkpoints. After a difference, both runs are repeated with a hash at
//! every step since the last checkpoint that agreed, to name the first.

mod quiet;
mod ways;

use std::collections::BTreeMap;
use std::fmt;

use bevy_app::App;
use bevy_ecs::error::BevyError;
use thiserror::Error;

use crate::runtime::health::faults::Fault;
use crate::runtime::jobs::pool::Pool;
use crate::runtime::state::hash::StateHash;
use crate::runtime::state::snapshot::{LoadError, SaveError};
use crate::runtime::stepping::exact::RunError;
use ways::{Checkpoints, Run, Way};

/// Hashing a large world costs as much as several ticks, so a run gets about this many hashes.
const CHECKPOINTS: u64 = 128;

/// A run that could not be carried out, and so says nothing about determinism.
#[derive(Error, Debug)]
#[non_exhaustive]
pub enum VerifyError {
    /// The closure that builds the app failed.
    #[error("{}", .0.to_string().trim_end())]
    Build(BevyError),
    /// The app stopped.
    #[error(transparent)]
    Run(#[from] RunError),
    /// The state cannot be hashed or saved.
    #[error(transparent)]
    Save(#[from] SaveError),
    /// The app cannot load its own save.
    #[error("its own save is refused: {0}")]
    Load(#[from] LoadError),
}

/// The first place where a way of running differs from the plain one.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Difference {
    /// The frame index of the step after which the state differs.
    pub step: u64,
    /// The parts of the state that differ.
    pub parts: Vec<String>,
    /// What to look for, given the way that differs.
    pub likely_cause: &'static str,
}

/// What [`verify`] found. It prints as a line for each way.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[must_use = "check `passed`"]
pub struct Verdict {
    /// Each way of running, with its difference from the plain run.
    pub ways: Vec<(&'static str, Option<Difference>)>,
    /// Components of the simulation that are neither saved nor declared transient.
    pub unsaved: Vec<String>,
    /// What failed in the plain run.
    pub faults: Vec<Fault>,
    /// The final hash of the plain run.
    pub hash: StateHash,
}

impl Verdict {
    /// True if the runs [agree](Self::agrees) and nothing failed in them.
    pub fn passed(&self) -> bool {
        self.agrees() && self.faults.is_empty()
    }

    /// True if no way differs and nothing is unsaved, whether or not something failed.
    pub fn agrees(&self) -> bool {
        self.unsaved.is_empty() && self.ways.iter().all(|(_, difference)| difference.is_none())
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (way, difference) in &self.ways {
            match difference {
                None => writeln!(f, "same     {way}")?,
                Some(Difference { step, parts, .. }) => {
                    writeln!(f, "DIFFERS  {way}: first at step {step}, in {}", parts.join(", "))?;
                }
            }
        }
        // A cause that shows on one thread shows in every way, so the first says the most.
        if let Some(first) = self.ways.iter().find_map(|it| it.1.as_ref()) {
            writeln!(f, "         look for {}", first.likely_cause)?;
        }
        for Fault { who, place, step, message, .. } in &self.faults {
            writeln!(f, "FAILED   {who} in {place} at step {step}: {message}")?;
        }
        for component in &self.unsaved {
            writeln!(f, "UNSAVED  {component} is neither saved nor declared transient")?;
        }
        write!(f, "{}; hash {}", if self.passed() { "verified" } else { "not verified" }, self.hash)
    }
}

/// Runs a simulation for `steps` steps after loading: with different thread counts, without vector
/// code, with ragged frames and pauses, with shuffled tables, and with saves and loads.
///
/// `build` is called for each run. It gets an app with [`SimLoopPlugins`](crate::SimLoopPlugins),
/// and adds the simulation's plugins and its starting state. Of all that the runs log, only
/// warnings and errors are shown, each once.
///
/// ```
/// # use bevy_simloop::{prelude::*, verify};
/// let verdict = verify(120, |app| {
///     app.add_systems(GameSimulation, || ());
///     Ok(())
/// })?;
/// assert!(verdict.passed(), "{verdict}");
/// # Ok::<(), bevy_simloop::VerifyError>(())
/// ```
pub fn verify(
    steps: u64,
    build: impl Fn(&mut App) -> Result<(), BevyError>,
) -> Result<Verdict, VerifyError> {
    verify_on(&Pool::default(), steps, build)
}

/// Like [`verify`], with the thread count and instruction set of `pool` for the plain run.
pub fn verify_on(
    pool: &Pool,
    steps: u64,
    build: impl Fn(&mut App) -> Result<(), BevyError>,
) -> Result<Verdict, VerifyError> {
    let _quiet = quiet::until_dropped();
    let usual = Way::plain(pool);
    let run = |way, checkpoints| ways::run(way, &build, steps, checkpoints);
    let coarse = Checkpoints { every: (steps / CHECKPOINTS).max(16), from: 0, to: u64::MAX };
    let Run { hashes: plain, unsaved, faults, last } = run(usual, coarse)?;
    let mut ways = Vec::new();
    for way in usual.variations() {
        let difference = match first_difference(way, &plain, &run(way, coarse)?.hashes) {
            None => None,
            Some(rough) => {
                let from = plain.range(..rough.step).next_back().map_or(0, |(&step, _)| step);
                let fine = Checkpoints { every: 1, from, to: rough.step };
                let (plain, other) = (run(usual, fine)?, run(way, fine)?);
                // A difference that depends on timing need not show a second time.
                Some(first_difference(way, &plain.hashes, &other.hashes).unwrap_or(rough))
            }
        };
        ways.push((way.name, difference));
    }
    Ok(Verdict { ways, unsaved, faults, hash: last })
}

fn first_difference(
    way: Way,
    plain: &BTreeMap<u64, StateHash>,
    other: &BTreeMap<u64, StateHash>,
) -> Option<Difference> {
    plain.iter().find_map(|(&step, hash)| {
        let parts = hash.differences(other.get(&step)?);
        (!parts.is_empty()).then_some(Difference { step, parts, likely_cause: way.likely_cause() })
    })
}
