//! The ways in which `verify` runs a simulation.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use bevy_app::App;
use bevy_ecs::error::BevyError;
use bevy_ecs::prelude::*;

use super::VerifyError;
use crate::runtime::SimLoopPlugins;
use crate::runtime::health::faults::{Fault, Faults};
use crate::runtime::jobs::pool::Pool;
use crate::runtime::running::harness::Harness;
use crate::runtime::state::clock::SimClock;
use crate::runtime::state::hash::StateHash;
use crate::runtime::state::id::SimIds;
use crate::runtime::state::parts::unsaved_components;
use crate::runtime::state::random::{Random, SimRng};
use crate::runtime::state::snapshot::{SaveError, Snapshot};
use crate::runtime::stepping::exact::{SimAppExt, Stepper, can_go_on, run_exactly};
use crate::runtime::stepping::holds::{Hold, Holds};
use crate::runtime::stepping::schedules::AfterStep;
use crate::runtime::stepping::speed::SimSpeed;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Twist {
    None,
    Ragged,
    Shuffled,
    Reloaded,
}

#[derive(Clone, Copy)]
pub(super) struct Way {
    pub(super) name: &'static str,
    threads: usize,
    simd: bool,
    twist: Twist,
}

impl Way {
    pub(super) fn plain(pool: &Pool) -> Self {
        Self {
            name: "plain",
            threads: pool.threads(),
            simd: pool.simd() != "off",
            twist: Twist::None,
        }
    }

    pub(super) fn likely_cause(self) -> &'static str {
        match self.twist {
            Twist::None => "the wall clock, a hash map's order, or work split by thread or vector",
            Twist::Ragged => "state that changes with frames, or a system that reads frame time",
            Twist::Shuffled => "a query's order, or a saved `Entity` without `#[entities]`",
            Twist::Reloaded => "state that is not saved, such as a `Local` or a resource",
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
            Self { name: "ragged frames and pauses", twist: Twist::Ragged, ..self },
            Self { name: "shuffled tables", twist: Twist::Shuffled, ..self },
            Self { name: "saved and loaded", twist: Twist::Reloaded, ..self },
        ]
    }
}

/// The frame indices to hash. A run ends soon after `to`.
#[derive(Clone, Copy)]
pub(super) struct Checkpoints {
    pub(super) every: u64,
    pub(super) from: u64,
    pub(super) to: u64,
}

#[derive(Resource, Default)]
struct Trace {
    hashes: BTreeMap<u64, StateHash>,
    unsaved: BTreeSet<String>,
}

pub(super) struct Run {
    pub(super) hashes: BTreeMap<u64, StateHash>,
    pub(super) unsaved: Vec<String>,
    pub(super) faults: Vec<Fault>,
    pub(super) last: StateHash,
}

type Build<'a> = &'a dyn Fn(&mut App) -> Result<(), BevyError>;

pub(super) fn run(
    way: Way,
    build: Build,
    steps: u64,
    checkpoints: Checkpoints,
) -> Result<Run, VerifyError> {
    let mut random = Random::new(0).stream(way.name).clone();
    let mut sim = start(way, build, checkpoints)?;
    note(sim.world_mut())?;

    // Uneven legs, so that saves and shuffles fall between ticks as well as on them.
    let loading = sim.get::<SimClock>().loading_steps_left();
    let count = if way.twist == Twist::Shuffled { 16 } else { 3 };
    let mut stops: Vec<u64> = (0..count).map(|_| random.below(steps.max(1))).collect();
    stops.extend([0, steps]);
    stops.sort_unstable();
    let legs = std::iter::once(loading).chain(stops.windows(2).map(|pair| pair[1] - pair[0]));

    for leg in legs {
        let left = checkpoints.to.saturating_sub(sim.get::<SimClock>().frame_index());
        let is_loading = sim.get::<SimClock>().loading_steps_left() > 0;
        match way.twist {
            Twist::Shuffled => shuffle(sim.world_mut(), &mut random),
            Twist::Reloaded if !is_loading => sim = reload(sim, start(way, build, checkpoints)?)?,
            _ => {}
        }
        match way.twist {
            Twist::Ragged => run_ragged(&mut sim, leg.min(left), &mut random)?,
            _ => run_exactly(&mut sim, leg.min(left))?,
        }
    }
    let last = note(sim.world_mut())?;
    let Trace { hashes, unsaved } = std::mem::take(&mut *sim.get_mut::<Trace>());
    let faults = sim.get::<Faults>().iter().cloned().collect();
    Ok(Run { hashes, unsaved: unsaved.into_iter().collect(), faults, last })
}

fn start(way: Way, build: Build, checkpoints: Checkpoints) -> Result<Harness, VerifyError> {
    let mut app = App::new();
    if way.twist == Twist::Shuffled {
        // Entities are then handed out from a free list, in another order.
        let spare: Vec<Entity> = (0..1021).map(|_| app.world_mut().spawn_empty().id()).collect();
        for index in 0..spare.len() {
            app.world_mut().despawn(spare[index * 389 % spare.len()]);
        }
    }
    app.insert_resource(Pool::new(way.threads).with_simd(way.simd)).add_plugins(SimLoopPlugins);
    build(&mut app).map_err(VerifyError::Build)?;
    let hash_at_checkpoints = move |world: &mut World| -> Result {
        let frame = world.resource::<SimClock>().frame_index();
        if frame >= checkpoints.from && frame.is_multiple_of(checkpoints.every) {
            note(world)?;
        }
        Ok(())
    };
    app.init_resource::<Trace>().add_systems(AfterStep, hash_at_checkpoints.ambiguous_with_all());
    let mut sim = Harness::with(app);
    sim.start_simulation()?;
    Ok(sim)
}

fn note(world: &mut World) -> Result<StateHash, SaveError> {
    let (frame, hash) = (world.resource::<SimClock>().frame_index(), StateHash::of(world)?);
    let unsaved = unsaved_components(world);
    let mut trace = world.resource_mut::<Trace>();
    trace.hashes.insert(frame, hash.clone());
    trace.unsaved.extend(unsaved);
    Ok(hash)
}

fn reload(mut old: Harness, mut new: Harness) -> Result<Harness, VerifyError> {
    let mut bytes = Vec::new();
    Snapshot::capture(old.world())?.write_to(&mut bytes).map_err(SaveError::from)?;
    Snapshot::read_from(&bytes[..])?.restore(new.world_mut())?;
    *new.get_mut::<Trace>() = std::mem::take(&mut *old.get_mut::<Trace>());
    note(new.world_mut())?;
    Ok(new)
}

/// Reorders every table, by moving entities out of theirs and back in a random order.
fn shuffle(world: &mut World, random: &mut SimRng) {
    #[derive(Component)]
    struct Moved;
    let mut entities: Vec<Entity> = world.resource::<SimIds>().iter().map(|it| it.1).collect();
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
