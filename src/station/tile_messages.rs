//! Turns the atmosphere's log of tiles into step messages.

use bevy_app::App;
use bevy_ecs::prelude::*;
use serde::Serialize;

use super::gas::{Atmosphere, TileChanged};
use super::phases::{Hook, Phase};
use super::walking::Walkways;
use crate::runtime::resources::DefaultResources;
use crate::{SaveAppExt, SavedPart, StepMessageAppExt, StepMessages, Tick};

/// The changes that had not been told of when the world was saved.
#[derive(Resource, Default)]
struct Untold(Vec<TileChanged>);

pub(super) fn plugin(app: &mut App) {
    // It is in no phase, so that it runs on a replica, and before all that a game puts in Finish.
    let tell = tell_of_tiles.after(Hook::After(Phase::Electricity));
    app.ensure_resource::<Untold>()
        .save_part::<Untold>("station.untold_tiles")
        .add_step_message::<TileChanged>("station.tile_changes")
        .add_systems(Tick, tell.before(Hook::Before(Phase::Finish)));
}

/// Sends a message for each change that has had none.
pub(super) fn tell_of_tiles(world: &mut World) {
    if world.resource::<Untold>().0.is_empty()
        && world.resource::<Atmosphere>().tile_log().is_empty()
    {
        return;
    }
    let mut changes = std::mem::take(&mut world.resource_mut::<Untold>().0);
    world.resource_scope(|world, mut walkways: Mut<Walkways>| {
        let mut atmosphere = world.resource_mut::<Atmosphere>();
        walkways.follow_tiles(&atmosphere);
        changes.extend_from_slice(atmosphere.tile_log());
        atmosphere.clear_tile_log();
        // A lock goes with its door.
        for TileChanged { at, from, to } in &changes {
            if from.is_door() && !to.is_door() && !atmosphere.tile(*at).is_door() {
                walkways.set_locked(*at, false);
            }
        }
    });
    let mut messages = world.resource_mut::<StepMessages<TileChanged>>();
    changes.into_iter().for_each(|change| messages.write(change));
}

impl SavedPart for Untold {
    type Saved = Vec<TileChanged>;
    /// The tiles are hashed, and so are the messages once a system has them to read. A world with
    /// no such system is the same however its tiles came about.
    const HASHED: bool = false;

    fn save(world: &World) -> Option<impl Serialize> {
        let logged = world.get_resource::<Atmosphere>()?.tile_log();
        Some([&world.resource::<Self>().0, logged].concat()).filter(|all| !all.is_empty())
    }

    fn restore(world: &mut World, saved: Option<Self::Saved>) {
        world.resource_mut::<Self>().0 = saved.unwrap_or_default();
    }
}
