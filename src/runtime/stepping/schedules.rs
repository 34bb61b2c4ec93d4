//! The schedules of a frame, in their order:
//!
//! ```text
//! ManagerUpdate          every frame, paused or not
//! PreSimulation          once, even with no step
//!   0..=8 steps, each: queued commands, frame index + 1, due job results, then one of
//!     loading: LoadSimulation
//!     editor:  EditorSimulation
//!     game:    Bevy's fixed schedules, with GameSimulation after FixedUpdate;
//!              then Tick and AfterTick, on every 30th game step
//!   and AfterStep
//! PostSimulation         once, even with no step
//! ManagerSlowUpdate      at most every 100 ms, not while paused
//! ```

use bevy_app::{App, FixedMainScheduleOrder, FixedUpdate};
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::{InternedScheduleLabel, ScheduleLabel};

use crate::runtime::health::activity::Cadence;
use crate::runtime::health::schedules::Guards;

/// Runs once a frame before its steps, even if there are none. It may read the simulation and
/// send commands, but must not change it.
#[derive(ScheduleLabel, Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PreSimulation;

/// Runs in every game step, after `FixedUpdate`. Most of a simulation's systems belong here.
#[derive(ScheduleLabel, Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct GameSimulation;

/// Runs in each of a new game's loading steps, instead of the game's step.
#[derive(ScheduleLabel, Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LoadSimulation;

/// Runs in each step in editor mode, instead of the game's step.
#[derive(ScheduleLabel, Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct EditorSimulation;

/// Runs at the end of every 30th game step: every 500 ms of simulated time.
#[derive(ScheduleLabel, Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tick;

/// Runs when a tick is done and counted, for systems that only read, such as loggers.
#[derive(ScheduleLabel, Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AfterTick;

/// Runs when a step of any kind is done, for systems that only read.
#[derive(ScheduleLabel, Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AfterStep;

/// Runs once a frame after its steps, even if there were none. It must not change the simulation.
#[derive(ScheduleLabel, Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PostSimulation;

/// Applies per-step state transitions, at the start of each step.
#[derive(ScheduleLabel, Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct StepTransition;

/// The parts of a frame, inside Bevy's `RunFixedMainLoop`.
#[derive(SystemSet, Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum FrameSystems {
    Start,
    Managers,
    Simulate,
    SlowManagers,
}

/// The labels, interned once: interning takes a lock.
#[derive(Clone, Copy)]
pub(super) struct Labels {
    pub(super) pre: InternedScheduleLabel,
    pub(super) transition: InternedScheduleLabel,
    pub(super) load: InternedScheduleLabel,
    pub(super) editor: InternedScheduleLabel,
    pub(super) fixed_main: InternedScheduleLabel,
    pub(super) tick: InternedScheduleLabel,
    pub(super) after_tick: InternedScheduleLabel,
    pub(super) after_step: InternedScheduleLabel,
    pub(super) post: InternedScheduleLabel,
}

impl Default for Labels {
    fn default() -> Self {
        Self {
            pre: PreSimulation.intern(),
            transition: StepTransition.intern(),
            load: LoadSimulation.intern(),
            editor: EditorSimulation.intern(),
            fixed_main: bevy_app::FixedMain.intern(),
            tick: Tick.intern(),
            after_tick: AfterTick.intern(),
            after_step: AfterStep.intern(),
            post: PostSimulation.intern(),
        }
    }
}

pub(super) fn add(app: &mut App) {
    let (world, labels) = (app.world_mut(), Labels::default());
    world.resource_mut::<FixedMainScheduleOrder>().insert_after(FixedUpdate, GameSimulation);
    for label in [labels.transition, labels.load, labels.editor, labels.fixed_main, labels.tick] {
        Guards::want(world, label, Cadence::Step);
    }
    // Readers are no part of the state, however often they run.
    for label in [labels.pre, labels.after_tick, labels.after_step, labels.post] {
        Guards::want(world, label, Cadence::Frame);
    }
}
