//! The box that a scenario's and a command's positions must lie in.

use bevy_ecs::prelude::*;
use serde::{Deserialize, Serialize};

use super::deck_plan::DeckPlan;
use super::gas::Atmosphere;
use super::pos::Pos;
use crate::{InputError, SavedPart};

/// The box of the map as it was written, blanks included, and as commands have built it outward.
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

    /// Refuses a position that is neither on the map nor next to it, or that would make it too
    /// large.
    pub fn check_outward(world: &World, key: &str, pos: Pos) -> Result<(), InputError> {
        let Err(outside) = Self::check(world, key, pos) else { return Ok(()) };
        let Some(extent) = Self::of(world) else { return Err(outside) };
        let (wider, old) = (extent.with(pos).size(), extent.size());
        let cause = if (0..3).any(|axis| wider[axis] > old[axis] + 1) {
            format!("{}; a tile can be built at most one cell past its edge", outside.cause())
        } else if let Err(error) = DeckPlan::check_size(wider) {
            format!("with a tile at {pos}, {error}")
        } else {
            return Ok(());
        };
        Err(InputError::new(cause).under(key))
    }

    /// Widens the box to a position that is being built on. It never shrinks again.
    pub fn take_in(world: &mut World, pos: Pos) {
        if Self::check(world, "at", pos).is_err()
            && let Some(extent) = Self::of(world)
        {
            world.insert_resource(extent.with(pos));
        }
    }

    fn with(self, pos: Pos) -> Self {
        Self { low: self.low.corners(pos).0, high: self.high.corners(pos).1 }
    }

    fn size(self) -> [u64; 3] {
        let Self { low, high } = self;
        [(low.x, high.x), (low.y, high.y), (low.z, high.z)]
            .map(|(low, high)| u64::from(high.abs_diff(low)) + 1)
    }

    /// Refuses a rectangle with a corner off the map, and gives its second corner.
    pub fn check_corners(world: &World, from: Pos, to: Option<Pos>) -> Result<Pos, InputError> {
        let to = to.unwrap_or(from);
        Self::check(world, "from", from).and(Self::check(world, "to", to)).map(|()| to)
    }
}

impl SavedPart for Extent {
    type Saved = Self;
    /// The box is left out of the hash, because an editor that strips trailing blanks changes it,
    /// and no step reads it.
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
