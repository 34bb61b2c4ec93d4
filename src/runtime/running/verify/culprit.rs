//! Names the system of a step with which two runs part.

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_ecs::system::SystemAccess;
use bevy_state::state::StateTransitionSystems;

use super::Difference;
use crate::runtime::health::schedules::Guards;
use crate::runtime::save::hash::StateHash;
use crate::runtime::save::parts::Parts;
use crate::runtime::state::clock::SimClock;
use crate::runtime::stepping::schedules::StepTransition;
use crate::runtime::unwind::catch::catch_panic;

/// Of the runtime's own resources and Bevy's clocks, those that a step must not act on.
const FOLLOW_WALL_TIME: [&str; 7] =
    ["::SimSpeed", "::Holds", "::Stepper", "::TickTime", "::WallClock", "::Real>", "::Virtual>"];

/// The state after a system has run, or after its commands were applied.
pub(super) struct AfterSystem {
    system: String,
    unsaved_inputs: Vec<String>,
    hash: StateHash,
}

/// What the systems of one step have made of the state, in their order.
#[derive(Resource)]
pub(super) struct SystemTrace {
    pub(super) frame: u64,
    pub(super) systems: Vec<AfterSystem>,
}

/// Hashes the state after each system of the step that the [`SystemTrace`] names.
pub(super) fn watch(app: &mut App) {
    Guards::trace_with(app.world_mut(), trace);
    let first = step_begins.before(StateTransitionSystems::DependentTransitions);
    app.add_systems(StepTransition, first.ambiguous_with_all());
}

/// If the runs differ after this system already, none is to blame.
fn step_begins() {}

fn trace(world: &mut World, system: String, access: &SystemAccess) {
    // A user's part may not expect to be saved in the middle of a step.
    if world.resource::<SimClock>().frame_index() == world.resource::<SystemTrace>().frame
        && let Ok(Ok(hash)) = catch_panic(|| StateHash::of(world))
    {
        let unsaved_inputs = unsaved_inputs(world, access);
        world.resource_mut::<SystemTrace>().systems.push(AfterSystem {
            system,
            unsaved_inputs,
            hash,
        });
    }
}

fn unsaved_inputs(world: &World, access: &SystemAccess) -> Vec<String> {
    let access = access.to_filtered_access_set();
    let used =
        access.combined_access().reads().as_finite_set().into_iter().flat_map(|ids| ids.iter());
    let is_data = |&id: &_| world.contains_resource_by_id(id) || world.contains_non_send_by_id(id);
    let unsaved =
        used.filter(is_data).filter(|id| !world.resource::<Parts>().accounted.contains(id));
    let names = unsaved.filter_map(|id| Some(world.components().get_name(id)?.to_string()));
    let is_suspect = |name: &String| {
        !(name.starts_with("bevy_simloop::") || name.starts_with("bevy_time::"))
            || FOLLOW_WALL_TIME.iter().any(|end| name.ends_with(end))
    };
    names.filter(is_suspect).collect()
}

/// Fills in the system, unless all of them did the same in both runs.
pub(super) fn name(difference: &mut Difference, plain: &[AfterSystem], other: &[AfterSystem]) {
    let same = plain
        .iter()
        .zip(other)
        .take_while(|(plain, other)| plain.system == other.system && plain.hash == other.hash);
    let at = same.count();
    let culprit = match (plain.get(at), other.get(at)) {
        // A run condition has let a system run in only one of the two.
        (Some(plain), Some(next))
            if other[at..].iter().any(|later| later.system == plain.system) =>
        {
            Some(next)
        }
        (plain, other) => plain.or(other),
    };
    let is_start = |system: &str| system.starts_with(std::any::type_name_of_val(&step_begins));
    if let Some(culprit) = culprit.filter(|culprit| !is_start(&culprit.system)) {
        difference.system = Some(culprit.system.clone());
        difference.unsaved_inputs.clone_from(&culprit.unsaved_inputs);
    }
}
