//! The ways in which `verify` runs a simulation.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::time::Duration;

use bevy_app::App;
use bevy_ecs::error::BevyError;
use bevy_ecs::prelude::*;

use super::VerifyError;
use super::culprit::{self, AfterSystem, SystemTrace};
use crate::runtime::SimLoopPlugins;
use crate::runtime::health::faults::{Fault, Faults};
use crate::runtime::overlap::Trial;
use crate::runtime::pool::Pool;
use crate::runtime::resources::DefaultResources;
use crate::runtime::running::harness::Harness;
use crate::runtime::save::capture::{Capture, Effort};
use crate::runtime::save::diff::StateDiff;
use crate::runtime::save::error::SaveError;
use crate::runtime::save::hash::StateHash;
use crate::runtime::save::parts::unsaved_components;
use crate::runtime::save::snapshot::Snapshot;
use crate::runtime::state::clock::SimClock;
use crate::runtime::state::id::SimIds;
use crate::runtime::state::random::{Random, SimRng};
use crate::runtime::stepping::exact::Stepper;
use crate::runtime::stepping::holds::{Hold, Holds};
use crate::runtime::stepping::run::{SimAppExt, can_go_on, run_exactly};
use crate::runtime::stepping::schedules::AfterStep;
use crate::runtime::stepping::settings::SimSettings;
use crate::runtime::stepping::speed::SimSpeed;

const PLAIN: &str = "plain";

/// The likely cause of a difference that a load has made, before any step.
pub(super) const CHANGED_BY_LOAD: &str = "a hook or an observer that changes what a load restores; \
     let it return while `Restoring::is_active`";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Variation {
    None,
    Ragged,
    Shuffled,
    Reloaded,
    Overlapped,
    OverlappedInReverse,
}

#[derive(Clone, Copy)]
pub(super) struct Way {
    pub(super) name: &'static str,
    threads: usize,
    simd: bool,
    variation: Variation,
}

impl Way {
    pub(super) fn plain(pool: &Pool) -> Self {
        Self {
            name: PLAIN,
            threads: pool.threads(),
            simd: pool.simd() != "off",
            variation: Variation::None,
        }
    }

    pub(super) fn likely_cause(self) -> &'static str {
        match self.variation {
            Variation::None => {
                "the wall clock, a hash map's order, or work split by thread or vector"
            }
            Variation::Ragged => {
                "state that changes with frames, such as Bevy's own messages, states, delayed commands \
                 and `RemovedComponents`, or a sub-app; or a system that reads frame time"
            }
            Variation::Shuffled => {
                "a query's order, as in `ParallelCommands`; two observers of one event that touch the \
                 same data; or a saved `Entity` without `#[entities]`"
            }
            Variation::Reloaded => {
                "state that is not saved, such as a `Local` or a resource, non-send data, or what \
                 `Added` and `Changed` have seen"
            }
            Variation::Overlapped | Variation::OverlappedInReverse => {
                "systems in no order that share a lock or an atomic, as through `Res` or a static"
            }
        }
    }

    /// The ways that each differ from this one in one respect. With as many threads as this one
    /// has, the run is simply repeated.
    pub(super) fn variations(self) -> [Self; 7] {
        let vectors = if self.simd { "no vector code" } else { "vector code" };
        [
            Self { name: "1 thread", threads: 1, ..self },
            Self { name: "2 threads", threads: 2, ..self },
            Self { name: "7 threads", threads: 7, ..self },
            Self { name: vectors, simd: !self.simd, ..self },
            Self { name: "ragged frames and pauses", variation: Variation::Ragged, ..self },
            Self { name: "shuffled tables", variation: Variation::Shuffled, ..self },
            Self { name: "saved and loaded", variation: Variation::Reloaded, ..self },
        ]
    }

    /// The further ways for an app that asks for overlap. All others run it without.
    pub(super) fn with_overlap(self) -> [Self; 2] {
        let (threads, variation) = (self.threads.max(2), Variation::OverlappedInReverse);
        [
            Self { name: "overlap", threads, variation: Variation::Overlapped, ..self },
            Self { name: "overlap, in reverse order", threads: 1, variation, ..self },
        ]
    }

    /// Whether there is a state to hash after each system.
    pub(super) fn is_serial(self) -> bool {
        !matches!(self.variation, Variation::Overlapped | Variation::OverlappedInReverse)
    }
}

/// The frame indices to hash. A run ends soon after `to`.
#[derive(Clone, Copy)]
pub(super) struct Checkpoints {
    pub(super) every: u64,
    pub(super) from: u64,
    pub(super) to: u64,
    /// Whether to hash after each system of the step `to` as well.
    pub(super) by_system: bool,
}

#[derive(Resource, Default)]
struct Trace {
    hashes: BTreeMap<u64, StateHash>,
    unsaved: BTreeSet<String>,
    lossy: BTreeSet<String>,
    miscopied: BTreeSet<String>,
    /// The quick capture of the last checkpoint, and the hash that it must have. It is encoded only
    /// at the next one, so that a copy which later steps change is found.
    unchecked: Option<(Mutex<Capture>, StateHash)>,
    /// The state at the last checkpoint, of a run that hashes after each system.
    state: Option<Snapshot>,
}

impl Trace {
    fn check_capture(&mut self) -> Result<(), SaveError> {
        if let Some((capture, full)) = self.unchecked.take() {
            let capture = capture.into_inner().expect("nothing locks it");
            self.miscopied.extend(capture.hash()?.differences(&full));
        }
        Ok(())
    }
}

/// What a run does at a checkpoint, besides hashing.
#[derive(Resource, Clone, Copy)]
struct Extras {
    checks_captures: bool,
    keeps_state_at: Option<u64>,
}

pub(super) struct Run {
    pub(super) hashes: BTreeMap<u64, StateHash>,
    pub(super) unsaved: Vec<String>,
    pub(super) lossy: Vec<String>,
    pub(super) miscopied: Vec<String>,
    state: Option<Snapshot>,
    sim: Option<Harness>,
    pub(super) systems: Vec<AfterSystem>,
    /// The frame indices at which it was saved and loaded.
    pub(super) loaded_at: Vec<u64>,
    pub(super) faults: Vec<Fault>,
    pub(super) asks_for_overlap: bool,
    pub(super) last: StateHash,
}

impl Run {
    /// How the states of two runs that were hashed after each system differ after that step.
    pub(super) fn compare(&self, other: &Self) -> StateDiff {
        match (&self.state, &other.state, &self.sim) {
            (Some(own), Some(other), Some(sim)) => StateDiff::between(own, other, sim.world()),
            _ => StateDiff::default(),
        }
    }
}

pub(super) type Build<'a> = &'a dyn Fn(&mut App) -> Result<(), BevyError>;

pub(super) fn run(
    way: Way,
    build: Build,
    steps: u64,
    checkpoints: Checkpoints,
) -> Result<Run, VerifyError> {
    let mut random = Random::new(0).stream(way.name).clone();
    let mut sim = start(way, build, checkpoints)?;
    record_hash(sim.world_mut())?;

    // The stretches are uneven, so that saves and shuffles fall between ticks as well as on them.
    let loading = sim.get::<SimClock>().loading_steps_left();
    let count = if way.variation == Variation::Shuffled { 16 } else { 3 };
    let mut stops: Vec<u64> = (0..count).map(|_| random.below(steps.max(1))).collect();
    stops.extend([0, steps]);
    stops.sort_unstable();
    let stretches = std::iter::once(loading).chain(stops.windows(2).map(|pair| pair[1] - pair[0]));

    let mut loaded_at = Vec::new();
    for stretch in stretches {
        let left = checkpoints.to.saturating_sub(sim.get::<SimClock>().frame_index());
        let is_loading = sim.get::<SimClock>().loading_steps_left() > 0;
        match way.variation {
            Variation::Shuffled => shuffle(sim.world_mut(), &mut random),
            Variation::Reloaded if !is_loading => {
                loaded_at.push(sim.get::<SimClock>().frame_index());
                sim = reload(sim, start(way, build, checkpoints)?)?;
            }
            _ => {}
        }
        match way.variation {
            Variation::Ragged => run_ragged(&mut sim, stretch.min(left), &mut random)?,
            _ => run_exactly(&mut sim, stretch.min(left))?,
        }
    }
    let last = record_hash(sim.world_mut())?;
    sim.get_mut::<Trace>().check_capture()?;
    let Trace { hashes, unsaved, lossy, miscopied, state, .. } =
        std::mem::take(&mut *sim.get_mut::<Trace>());
    let faults = sim.get::<Faults>().iter().cloned().collect();
    let systems = std::mem::take(&mut sim.get_mut::<SystemTrace>().systems);
    let asks_for_overlap = sim.get::<SimSettings>().overlap;
    let [unsaved, lossy, miscopied] =
        [unsaved, lossy, miscopied].map(|names| names.into_iter().collect());
    let sim = checkpoints.by_system.then_some(sim);
    Ok(Run {
        hashes,
        unsaved,
        lossy,
        miscopied,
        state,
        sim,
        systems,
        loaded_at,
        faults,
        asks_for_overlap,
        last,
    })
}

fn start(way: Way, build: Build, checkpoints: Checkpoints) -> Result<Harness, VerifyError> {
    let mut app = App::new();
    if way.variation == Variation::Shuffled {
        // Entities are then handed out from a free list, in another order.
        let spare: Vec<Entity> = (0..1021).map(|_| app.world_mut().spawn_empty().id()).collect();
        for index in 0..spare.len() {
            app.world_mut().despawn(spare[index * 389 % spare.len()]);
        }
    }
    app.insert_resource(Pool::new(way.threads).with_simd(way.simd)).add_plugins(SimLoopPlugins);
    match way.variation {
        Variation::Overlapped => {}
        Variation::OverlappedInReverse => _ = app.insert_resource(Trial::Reversed),
        _ => _ = app.insert_resource(Trial::Serial),
    }
    build(&mut app).map_err(VerifyError::Build)?;
    let hash_at_checkpoints = move |world: &mut World| -> Result {
        let frame = world.resource::<SimClock>().frame_index();
        if frame >= checkpoints.from && frame.is_multiple_of(checkpoints.every) {
            record_hash(world)?;
        }
        Ok(())
    };
    app.ensure_resource::<Trace>().add_systems(AfterStep, hash_at_checkpoints.ambiguous_with_all());
    app.insert_resource(SystemTrace { frame: checkpoints.to, systems: Vec::new() });
    app.insert_resource(Extras {
        checks_captures: way.name == PLAIN,
        keeps_state_at: checkpoints.by_system.then_some(checkpoints.to),
    });
    if checkpoints.by_system {
        culprit::watch(&mut app);
    }
    let mut sim = Harness::with(app);
    sim.start_simulation()?;
    Ok(sim)
}

fn record_hash(world: &mut World) -> Result<StateHash, SaveError> {
    let (frame, mut lossy) = (world.resource::<SimClock>().frame_index(), Vec::new());
    let hash = StateHash::in_full(world, &mut |key| lossy.push(key.to_owned()))?;
    let unsaved = unsaved_components(world);
    let extras = *world.resource::<Extras>();
    let capture = extras.checks_captures.then(|| Capture::with(world, Effort::Copy)).transpose()?;
    let state = (extras.keeps_state_at == Some(frame))
        .then(|| Capture::with(world, Effort::Full)?.into_snapshot())
        .transpose()?;
    let mut trace = world.resource_mut::<Trace>();
    trace.check_capture()?;
    trace.unchecked = capture.map(|capture| (Mutex::new(capture), hash.clone()));
    trace.state = state.or(trace.state.take());
    trace.hashes.insert(frame, hash.clone());
    trace.unsaved.extend(unsaved);
    trace.lossy.extend(lossy);
    Ok(hash)
}

fn reload(mut old: Harness, mut new: Harness) -> Result<Harness, VerifyError> {
    let mut bytes = Vec::new();
    Snapshot::capture(old.world())?.write_to(&mut bytes).map_err(SaveError::from)?;
    Snapshot::read_from(&bytes[..])?.restore(new.world_mut())?;
    *new.get_mut::<Trace>() = std::mem::take(&mut *old.get_mut::<Trace>());
    std::mem::swap(&mut *new.get_mut::<SystemTrace>(), &mut *old.get_mut());
    record_hash(new.world_mut())?;
    Ok(new)
}

/// Reorders every table, by moving entities out of theirs and back in a random order.
fn shuffle(world: &mut World, random: &mut SimRng) {
    #[derive(Component)]
    struct Moved;
    let mut entities: Vec<Entity> =
        world.resource::<SimIds>().iter().map(|(_, entity)| entity).collect();
    entities.sort_by_cached_key(|_| random.below(u64::MAX));
    for entity in entities {
        if let Ok(mut entity) = world.get_entity_mut(entity) {
            entity.insert(Moved).remove::<Moved>();
        }
    }
}

fn run_ragged(sim: &mut Harness, steps: u64, random: &mut SimRng) -> Result<(), VerifyError> {
    let pause = Hold::Other("verify".into());
    sim.get_mut::<Stepper>().allow(Some(steps));
    while sim.get::<Stepper>().allowed() != Some(0) {
        can_go_on(sim)?;
        match random.below(24) {
            0 => drop(sim.get_mut::<Holds>().hold(pause.clone())),
            1..=6 => drop(sim.get_mut::<Holds>().release(&pause)),
            7..=9 => drop(sim.get_mut::<SimSpeed>().select(0.5 + random.unit() * 12.0)),
            _ => {}
        }
        // The simulation's own holds are not this run's to release, so it steps through them.
        if sim.get::<Holds>().paused_by().iter().any(|hold| *hold != pause) {
            sim.get_mut::<Stepper>().request(1);
        }
        sim.frame(Duration::from_secs_f64(random.unit().powi(2) * 0.15));
    }
    sim.get_mut::<Stepper>().cancel();
    sim.get_mut::<Stepper>().allow(None);
    Ok(())
}
