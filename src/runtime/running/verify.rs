//! Runs a simulation several ways that must not matter, and compares the state along the way.
//!
//! Each way is hashed at checkpoints. After a difference, both runs are repeated with a hash at
//! every step since the last checkpoint that agreed, to name the first. Then they are repeated once
//! more with a hash after every system of that step, to name the system, the entity and the field.

mod culprit;
mod quiet;
mod ways;

use std::collections::BTreeMap;
use std::fmt;

use bevy_app::App;
use bevy_ecs::error::BevyError;
use thiserror::Error;

use crate::runtime::health::faults::Fault;
use crate::runtime::pool::Pool;
use crate::runtime::save::diff::StateDiff;
use crate::runtime::save::error::{LoadError, SaveError};
use crate::runtime::save::hash::StateHash;
use crate::runtime::save::snapshot::lossy_warning;
use crate::runtime::stepping::run::RunError;
use ways::{Build, Checkpoints, Run, Way};

/// Hashing a large world costs as much as several ticks, so a run gets about this many hashes.
const CHECKPOINTS: u64 = 128;

/// A verdict prints the first change of this many parts.
const PARTS_SHOWN: usize = 4;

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
    /// The entities or cells and the fields that differ after that step, with the plain run's value
    /// first. It is empty if the difference did not show when the runs were repeated.
    pub diff: StateDiff,
    /// What to look for, given the way that differs.
    pub likely_cause: &'static str,
    /// The first system of that step after which the state differs, as "system in schedule".
    pub system: Option<String>,
    /// The resources and the non-send data that this system uses, and that are not saved.
    pub unsaved_inputs: Vec<String>,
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
    /// The keys of the parts that a load doesn't bring back as they were, since they hold a
    /// `Some(None)`.
    pub lossy: Vec<String>,
    /// The keys of the parts whose quick [`Capture`](crate::Capture) is not what a full one gives.
    pub miscopied: Vec<String>,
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
        self.unsaved.is_empty()
            && self.lossy.is_empty()
            && self.miscopied.is_empty()
            && self.ways.iter().all(|(_, difference)| difference.is_none())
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
        if let Some(first) = self.ways.iter().find_map(|(_, difference)| difference.as_ref()) {
            for part in first.diff.parts.iter().take(PARTS_SHOWN) {
                let Some(change) = part.changes.first() else { continue };
                let more = part.count - 1;
                let more = if more > 0 { format!(", and {more} more") } else { String::new() };
                writeln!(f, "         in {}, {change}{more}", part.part)?;
            }
            if let Some(system) = &first.system {
                writeln!(f, "         it begins with the system {system}")?;
            }
            if !first.unsaved_inputs.is_empty() {
                writeln!(
                    f,
                    "         which uses what is not saved: {}",
                    first.unsaved_inputs.join(", ")
                )?;
            }
            writeln!(f, "         look for {}", first.likely_cause)?;
        }
        for Fault { who, place, step, message, .. } in &self.faults {
            writeln!(f, "FAILED   {who} in {place} at step {step}: {message}")?;
        }
        for component in &self.unsaved {
            writeln!(f, "UNSAVED  {component} is neither saved nor declared transient")?;
        }
        for key in &self.lossy {
            writeln!(f, "UNSAVED  {}", lossy_warning(key))?;
        }
        for key in &self.miscopied {
            let cause =
                "its `detach` or `Clone` gives a stale copy, or one that later steps change";
            writeln!(f, "UNSAVED  a quick capture of `{key}` differs from a full one: {cause}")?;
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
    Verifier::new(steps).on(pool).run(build)
}

/// [`verify`], with options.
///
/// ```
/// let verdict = bevy_simloop::Verifier::new(60).every_step(true).run(|_| Ok(()))?;
/// assert!(verdict.passed());
/// # Ok::<(), bevy_simloop::VerifyError>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Verifier {
    steps: u64,
    pool: Option<Pool>,
    every_step: bool,
}

impl Verifier {
    /// Each run has `steps` steps after loading.
    pub fn new(steps: u64) -> Self {
        Self { steps, pool: None, every_step: false }
    }

    /// Gives the plain run the thread count and instruction set of `pool`.
    pub fn on(self, pool: &Pool) -> Self {
        Self { pool: Some(pool.clone()), ..self }
    }

    /// Compares the runs after every step, and so finds a difference that soon heals. A hash can
    /// cost as much as several ticks.
    pub fn every_step(self, every_step: bool) -> Self {
        Self { every_step, ..self }
    }

    /// Runs the app that `build` makes, in each of the ways.
    pub fn run(
        &self,
        build: impl Fn(&mut App) -> Result<(), BevyError>,
    ) -> Result<Verdict, VerifyError> {
        self.compare_ways(&build)
    }

    fn compare_ways(&self, build: Build) -> Result<Verdict, VerifyError> {
        let _quiet = quiet::until_dropped();
        let usual = Way::plain(&self.pool.clone().unwrap_or_default());
        let run = |way, checkpoints| ways::run(way, build, self.steps, checkpoints);
        let every = if self.every_step { 1 } else { (self.steps / CHECKPOINTS).max(16) };
        let coarse = Checkpoints { every, from: 0, to: u64::MAX, by_system: false };
        let Run {
            hashes: plain, unsaved, lossy, miscopied, faults, asks_for_overlap, last, ..
        } = run(usual, coarse)?;
        let mut ways = Vec::new();
        let with_overlap = usual.with_overlap().into_iter().filter(|_| asks_for_overlap);
        for way in usual.variations().into_iter().chain(with_overlap) {
            let mut difference = first_difference(way, &plain, &run(way, coarse)?.hashes);
            if let Some(found) = &mut difference {
                let from = plain.range(..found.step).next_back().map_or(0, |(&step, _)| step);
                let fine = Checkpoints { every: 1, from, to: found.step, by_system: false };
                let (plain, other) = (run(usual, fine)?, run(way, fine)?);
                // A difference that depends on timing need not show a second time.
                if let Some(exact) = first_difference(way, &plain.hashes, &other.hashes) {
                    *found = exact;
                }
                let last =
                    Checkpoints { from: found.step, to: found.step, by_system: true, ..fine };
                let traced = (run(usual, last)?, run(way, last)?);
                if way.is_serial() {
                    culprit::name(found, &traced.0.systems, &traced.1.systems);
                }
                found.diff = traced.0.compare(&traced.1);
                if found.system.is_none() && other.loaded_at.contains(&found.step) {
                    found.likely_cause = ways::CHANGED_BY_LOAD;
                }
            }
            ways.push((way.name, difference));
        }
        Ok(Verdict { ways, unsaved, lossy, miscopied, faults, hash: last })
    }
}

fn first_difference(
    way: Way,
    plain: &BTreeMap<u64, StateHash>,
    other: &BTreeMap<u64, StateHash>,
) -> Option<Difference> {
    plain.iter().find_map(|(&step, hash)| {
        let parts = hash.differences(other.get(&step)?);
        (!parts.is_empty()).then_some(Difference {
            step,
            parts,
            diff: StateDiff::default(),
            likely_cause: way.likely_cause(),
            system: None,
            unsaved_inputs: Vec::new(),
        })
    })
}
