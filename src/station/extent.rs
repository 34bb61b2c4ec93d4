//! The box that a scenario's and a command's positions must lie in.

use bevy_ecs::prelude::*;
use serde::{Deserialize, Serialize};

use super::gas::Atmosphere;
use super::pos::Pos;
use crate::{InputError, SavedPart};

/// The box of the map as it was written, blanks included.
#[derive(Resource, Serialize, Deserialize, Clone, Copy, Debug)]
pub(super) struct Extent {
    pub low: Pos,
    pub high: Pos,
}

impl Extent {
    /// The written box, widened to the tiles that Rust code has set since.
    pub fn of(world: &World) -> Option<Self> {
        let built = world.resource::<Atmosphere>().bounds().map(|(low, high)| Self { low, high });
        let boxes = world.get_resource::<Self>().copied().into_iter().chain(built);
        boxes.reduce(|a, b| Self { low: a.low.corners(b.low).0, high: a.high.corners(b.high).1 })
    }

    /// Whether `world` has a station.
    pub fn exists(world: &World) -> bool {
        world.contains_resource::<Self>() || !world.resource::<Atmosphere>().is_empty()
    }

    fn contains(&self, pos: Pos) -> bool {
        self.low.corners(pos).0 == self.low && self.high.corners(pos).1 == self.high
    }

    /// Refuses a position off the map, as the value of `key`.
    pub fn check(world: &World, key: &str, pos: Pos) -> Result<(), InputError> {
        if world.get_resource::<Self>().is_some_and(|written| written.contains(pos)) {
            return Ok(());
        }
        let cause = match Self::of(world) {
            Some(extent) if extent.contains(pos) => return Ok(()),
            Some(Self { low, high }) => {
                format!("{pos} is outside the map, which is from {low} to {high}")
            }
            None => format!("{pos} is on no map, since there is no `[station]`"),
        };
        Err(InputError::new(cause).under(key))
    }

    /// Refuses a rectangle with a corner off the map, and gives its second corner.
    pub fn check_corners(world: &World, from: Pos, to: Option<Pos>) -> Result<Pos, InputError> {
        let to = to.unwrap_or(from);
        Self::check(world, "from", from).and(Self::check(world, "to", to)).map(|()| to)
    }
}

impl SavedPart for Extent {
    type Saved = Self;
    /// An editor that strips trailing blanks changes the box, and no step reads it.
    const HASHED: bool = false;

    fn save(world: &World) -> Option<impl Serialize> {
        world.get_resource::<Self>()
    }

    fn restore(world: &mut World, saved: Option<Self>) {
        match saved {
            Some(extent) => world.insert_resource(extent),
            None => _ = world.remove_resource::<Self>(),
        }
    }
}
