//! Follows a script while its world runs: which expectations are met, and which event is refused.

use bevy_app::App;
use bevy_ecs::prelude::*;

use super::expect::{Expectation, Unmet};
use super::set_up::Script;
use super::values::Values;
use crate::{AfterTick, CommandRefused, InputError, TickCounter};

#[derive(Resource)]
pub(crate) struct Checks {
    script: Script,
    /// For each expectation, its outcome once its tick has come.
    pub outcomes: Vec<Option<Result<(), Unmet>>>,
    /// The tick and the index of each expectation, in order.
    by_tick: Vec<(u64, usize)>,
    /// The error of the first of the scenario's events that was refused.
    pub refused: Option<InputError>,
}

impl Checks {
    pub fn attach(app: &mut App, script: Script) {
        let outcomes = vec![None; script.expectations().len()];
        let mut by_tick: Vec<_> =
            script.expectations().iter().map(Expectation::tick).zip(0..).collect();
        by_tick.sort_unstable();
        app.insert_resource(Self { script, outcomes, by_tick, refused: None })
            .add_systems(AfterTick, Self::check.ambiguous_with_all())
            .add_observer(|refused: On<CommandRefused>, mut checks: ResMut<Self>| {
                checks.refused = checks.refused.take().or_else(|| checks.script.trace(&refused));
            });
    }

    /// Checks the expectations of the tick that `world` is at.
    pub fn check(world: &mut World) {
        let tick = world.resource::<TickCounter>().count();
        let (Self { script, by_tick, .. }, mut values) = (world.resource(), Values::of(world));
        let later = &by_tick[by_tick.partition_point(|&(due, _)| due < tick)..];
        let outcomes: Vec<_> = (later.iter().take_while(|&&(due, _)| due == tick))
            .map(|&(_, index)| (index, script.expectations()[index].check_among(&mut values)))
            .collect();
        for (index, outcome) in outcomes {
            world.resource_mut::<Self>().outcomes[index].get_or_insert(outcome);
        }
    }
}
