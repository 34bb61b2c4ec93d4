//! Saves and hashes, which are made of the same named parts.
//!
//! To follow a save: [`saved_types`] registers a type as one of the [`parts`]. A [`capture`]
//! takes each part and writes it as [`msgpack`], a [`snapshot`] holds those bytes, and [`file`]
//! compresses and frames them. A load goes the other way: [`staging`] reads and migrates the parts,
//! and [`restore`] puts them into a world. The [`hash`] digests the very bytes that a snapshot
//! would hold, and [`diff`] says where two snapshots differ.

pub(crate) mod assembly;
mod buffers;
pub(crate) mod capture;
pub(crate) mod detached;
pub(crate) mod diff;
pub(crate) mod disk;
pub(crate) mod error;
pub(crate) mod file;
pub(crate) mod hash;
pub(crate) mod msgpack;
pub(crate) mod parts;
pub(crate) mod references;
pub(crate) mod restore;
pub(crate) mod saved_types;
pub(crate) mod snapshot;
mod staging;
pub(crate) mod system_paths;

use bevy_app::{App, Plugin};
use bevy_ecs::prelude::*;
use serde::Serialize;

use super::resources::DefaultResources;
use super::state::clock::SimClock;
use super::state::id::SimId;
use super::state::random::Random;
use parts::SavedPart;
use saved_types::SaveAppExt;

/// Saves the clock, the random streams, and Bevy's names, hierarchy and disabling.
#[derive(Default, Debug)]
pub(crate) struct SavePlugin;

impl Plugin for SavePlugin {
    fn build(&self, app: &mut App) {
        app.ensure_resource::<restore::Restoring>()
            .ensure_resource::<system_paths::RenamedSystems>()
            .save_part::<SimClock>("clock")
            .save_resource::<Random>("random")
            .transient::<SimId>();
        saved_types::save_bevys_components(app);
    }
}

impl SavedPart for SimClock {
    type Saved = Self;

    fn save(world: &World) -> Option<impl Serialize> {
        world.get_resource::<Self>()
    }

    fn restore(world: &mut World, saved: Option<Self>) {
        let mut clock = world.resource_mut::<Self>();
        *clock = saved.unwrap_or(clock.rewound());
    }
}
