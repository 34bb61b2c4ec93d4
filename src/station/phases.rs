//! The order of a tick:
//!
//! ```text
//! Sky → Rooms → Mix → Reactions → Things → Life → Pipes → Decay → Electricity → Finish
//! ```
//!
//! Each phase has a hook before it and one after. Within a phase, the things that tick in it are
//! dispatched, and then their effects are applied. On a replica only Sky and Finish run.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_ecs::system::ScheduleSystem;

use crate::runtime::sealed::Sealed;
use crate::{HealthAppExt, LifeCycle, Tick, TickTime, is_host};

/// A phase of the [`Tick`].
#[derive(SystemSet, Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Phase {
    /// The sun, the wind and the shade.
    Sky,
    /// Zones and power networks catch up with edits.
    Rooms,
    /// Heat crosses walls, and gas diffuses, levels out and vents.
    Mix,
    /// Fuel burns.
    Reactions,
    /// Things tick, on the power state of the tick before.
    Things,
    /// The crew breathe.
    Life,
    /// Gas moves through pipes, and life support works.
    Pipes,
    /// Food ages.
    Decay,
    /// Power is shared out.
    Electricity,
    /// Empty, for systems that want the finished tick.
    Finish,
}

impl Phase {
    const IN_ORDER: [(Self, &'static str); 10] = [
        (Self::Sky, "Sky"),
        (Self::Rooms, "Rooms"),
        (Self::Mix, "Mix"),
        (Self::Reactions, "Reactions"),
        (Self::Things, "Things"),
        (Self::Life, "Life"),
        (Self::Pipes, "Pipes"),
        (Self::Decay, "Decay"),
        (Self::Electricity, "Electricity"),
        (Self::Finish, "Finish"),
    ];

    /// Every phase, in order.
    pub fn all() -> impl Iterator<Item = Self> {
        Self::IN_ORDER.into_iter().map(|(phase, _)| phase)
    }

    fn runs_on_replicas(self) -> bool {
        matches!(self, Self::Sky | Self::Finish)
    }
}

/// The gap beside a phase: `add_systems(Tick, log.in_set(Hook::After(Phase::Mix)))`. It runs
/// only if the phase does.
#[derive(SystemSet, Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Hook {
    /// After the hook that follows the previous phase, and before this one.
    Before(Phase),
    /// After this phase.
    After(Phase),
}

/// Where the things of a phase tick. A system with a [`Dispatcher`](super::Dispatcher) belongs
/// here.
#[derive(SystemSet, Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dispatch(pub Phase);

/// What comes before and after a phase's [`Dispatch`], in order.
#[derive(SystemSet, Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Stage {
    Begin(Phase),
    OpenTurns(Phase),
    ApplyEffects(Phase),
    End(Phase),
}

#[derive(SystemSet, Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct HostOnly;

pub(super) fn plugin(app: &mut App) {
    app.configure_sets(Tick, HostOnly.run_if(is_host));
    let mut previous = None;
    for (phase, name) in Phase::IN_ORDER {
        let (before, after) = (Hook::Before(phase), Hook::After(phase));
        let things = (Stage::OpenTurns(phase), Dispatch(phase), Stage::ApplyEffects(phase));
        let stages = (Stage::Begin(phase), things.chain(), Stage::End(phase));
        app.profile_phase(phase, name)
            .configure_sets(Tick, (before, phase, after).chain())
            .configure_sets(Tick, stages.chain().in_set(phase));
        if let Some(previous) = previous.replace(after) {
            app.configure_sets(Tick, before.after(previous));
        }
        match phase.runs_on_replicas() {
            true => app.configure_sets(Tick, things.in_set(HostOnly)),
            false => app.configure_sets(Tick, (before, phase, after).in_set(HostOnly)),
        };
    }
}

/// Attaches a system to several hooks. Each gets a copy, with `Local`s of its own.
pub trait HookAppExt: Sealed {
    /// Runs `system` at each of `hooks`.
    fn add_hook<M>(
        &mut self,
        hooks: impl IntoIterator<Item = Hook>,
        system: impl IntoScheduleConfigs<ScheduleSystem, M> + Clone,
    ) -> &mut Self;

    /// Runs `system` once a tick, at the first of `hooks` that the tick reaches.
    fn add_hook_once<M>(
        &mut self,
        hooks: impl IntoIterator<Item = Hook>,
        system: impl IntoScheduleConfigs<ScheduleSystem, M> + Clone,
    ) -> &mut Self;
}

impl HookAppExt for App {
    fn add_hook<M>(
        &mut self,
        hooks: impl IntoIterator<Item = Hook>,
        system: impl IntoScheduleConfigs<ScheduleSystem, M> + Clone,
    ) -> &mut Self {
        hooks.into_iter().fold(self, |app, hook| app.add_systems(Tick, system.clone().in_set(hook)))
    }

    fn add_hook_once<M>(
        &mut self,
        hooks: impl IntoIterator<Item = Hook>,
        system: impl IntoScheduleConfigs<ScheduleSystem, M> + Clone,
    ) -> &mut Self {
        let last_tick = Arc::new(AtomicU64::new(0));
        for hook in hooks {
            let last_tick = Arc::clone(&last_tick);
            let (Hook::Before(phase) | Hook::After(phase)) = hook;
            // Bevy asks a system's condition even if that of its set has failed.
            let is_first = move |time: Res<TickTime>, life_cycle: Res<LifeCycle>| {
                (phase.runs_on_replicas() || is_host(life_cycle))
                    && last_tick.swap(time.begun(), Ordering::Relaxed) != time.begun()
            };
            self.add_systems(Tick, system.clone().in_set(hook).run_if(is_first));
        }
        self
    }
}
