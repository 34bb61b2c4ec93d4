//! Closing and opening streets, and how a walker learns that its way is closed.
//!
//! A closure touches no agent. Each walker notes how many closures its path has survived, and
//! looks at the newer ones before its next move, so nobody ever walks into a closed cell.

use std::collections::HashSet;
use std::sync::Arc;

use bevy_ecs::prelude::*;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};

use super::state::City;
use crate::path::{Cell, StreetMap};
use crate::{CommandResult, InputError, Reply, SimCommand};

/// How many of the latest closures are kept. With more than this to look at, testing every move of
/// a path is as quick.
const REMEMBERED: usize = 16;

/// A record of closed streets, which lets a walker test only the legs near a new closure.
#[derive(Serialize, Deserialize, Debug, Default)]
pub(super) struct Closures {
    /// How many cells have been closed so far. It wraps, so only differences between counts matter.
    count: u32,
    /// The cells that were closed last, oldest first.
    latest: Vec<Cell>,
    /// The cells that were closed before those. Only the map shows them, so they are not saved.
    #[serde(skip)]
    earlier: HashSet<Cell>,
}

impl Closures {
    #[inline]
    pub(super) fn count(&self) -> u32 {
        self.count
    }

    fn add(&mut self, cell: Cell) {
        self.count = self.count.wrapping_add(1);
        self.latest.push(cell);
        self.earlier.extend(self.latest.drain(..self.latest.len().saturating_sub(REMEMBERED)));
    }

    /// The cells that are known to have been closed, which tells them from buildings. Some may be
    /// open again.
    pub(super) fn cells(&self) -> impl Iterator<Item = Cell> {
        self.latest.iter().chain(&self.earlier).copied()
    }

    /// Whether the way from `at` through `waypoints`, which was open after `checked` closures,
    /// still is.
    pub(super) fn leave_open(
        &self,
        map: &StreetMap,
        checked: u32,
        at: Cell,
        waypoints: &[Cell],
    ) -> bool {
        let new = self.count.wrapping_sub(checked) as usize;
        let new = self.latest.len().checked_sub(new).map(|first| &self.latest[first..]);
        let starts = std::iter::once(&at).chain(waypoints);
        starts.zip(waypoints).all(|(&from, &to)| {
            // The box around a leg also holds the cells beside its diagonal moves.
            let between = |value: u32, a: u32, b: u32| (a.min(b)..=a.max(b)).contains(&value);
            let near =
                |closed: &Cell| between(closed.x, from.x, to.x) && between(closed.y, from.y, to.y);
            new.is_some_and(|new| !new.iter().any(near)) || is_open(map, from, to)
        })
    }
}

/// Whether every move of the leg from `from` to `to` is allowed.
fn is_open(map: &StreetMap, mut from: Cell, to: Cell) -> bool {
    while from != to && map.can_move(from, from.towards(to)) {
        from = from.towards(to);
    }
    from == to && map.is_open(to)
}

/// The `set-street` command. It replies with `changed`.
///
/// Searches under way keep the map that they started with. Walkers whose way it closes ask again.
#[derive(Serialize, Deserialize, Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SetStreet {
    /// The cell.
    #[serde(deserialize_with = "position")]
    pub at: Cell,
    /// Whether it can be walked on.
    pub open: bool,
}

impl SetStreet {
    /// Opens or closes this cell.
    pub fn new(at: impl Into<Cell>, open: bool) -> Self {
        Self { at: at.into(), open }
    }
}

fn position<'de, D: Deserializer<'de>>(input: D) -> Result<Cell, D::Error> {
    let numbers = Vec::<i64>::deserialize(input)?;
    match *numbers {
        [x, y] | [x, y, 0] => match (x.try_into(), y.try_into()) {
            (Ok(x), Ok(y)) => Ok(Cell::new(x, y)),
            _ => Err(D::Error::custom(format!("[{x}, {y}] is outside the street map"))),
        },
        [_, _, deck] => Err(D::Error::custom(format!("a city has only deck 0, not {deck}"))),
        _ => Err(D::Error::custom("expected a position, such as `[3, 7]`")),
    }
}

impl SimCommand for SetStreet {
    const NAME: &'static str = "set-street";
    const HELP: &'static str = "at, open: opens or closes a cell of the city";

    fn check(&self, world: &World) -> Result<(), InputError> {
        let city =
            world.get_resource::<City>().ok_or_else(|| InputError::new("there is no city"))?;
        city.map.check(self.at).map_err(|error| InputError::new(error).under("at"))
    }

    fn apply(self, world: &mut World) -> CommandResult {
        self.check(world)?;
        let mut city = world.resource_mut::<City>();
        // Copying the map is the costly part, so it waits until there is something to change.
        let changed = city.map.is_open(self.at) != self.open;
        if changed {
            Arc::make_mut(&mut city.map).set_open(self.at, self.open).map_err(InputError::new)?;
            if !self.open {
                city.closures.add(self.at);
            }
        }
        Ok(Reply::default().with("changed", changed))
    }
}
