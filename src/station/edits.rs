//! The commands that edit tiles, air, cables and pipes. Cutting where there is nothing to cut is
//! no error, since a cable can burn at any tick.

mod air;

use std::collections::BTreeMap;

use bevy_app::App;
use bevy_ecs::prelude::*;
use serde::{Deserialize, Serialize, Serializer};

use super::air_spec::{ROOM_TEMPERATURE_K, amounts, by_gas};
use super::extent::Extent;
use super::gas::{Air, Atmosphere, Tile};
use super::pipes::Pipes;
use super::pos::Pos;
use super::power::Cables;
use super::tile_messages::tell_of_tiles;
use super::walking::Walkways;
use crate::input::{amount, optional_amount, read};
use crate::scenario::Preparations;
use crate::{
    AnyCommand, CommandAppExt, CommandRegistry, CommandResult, InputError, Reply, SimCommand,
};
pub use air::{Extinguish, RemoveGas};

pub(super) fn plugin(app: &mut App) {
    app.add_command::<SetTile>()
        .add_command::<AddGas>()
        .add_command::<Ignite>()
        .add_command::<LayCable>()
        .add_command::<CutCable>()
        .add_command::<LayPipe>()
        .add_command::<CutPipe>();
    CommandRegistry::add_yielding::<RemoveGas>(app);
    CommandRegistry::add_yielding::<Extinguish>(app);
    Preparations::add(app, prepare_to_build);
}

/// Implements [`SimCommand`] for a command whose only check is that `at` is on the map.
macro_rules! command_at {
    ($command:ty, $name:literal, $help:literal, |$this:ident, $world:ident| $reply:block) => {
        impl SimCommand for $command {
            const NAME: &'static str = $name;
            const HELP: &'static str = $help;

            fn check(&self, world: &World) -> Result<(), InputError> {
                Extent::check(world, "at", self.at)
            }

            fn apply(self, $world: &mut World) -> CommandResult {
                let $this = self;
                Ok($reply)
            }
        }
    };
}

/// The `set-tile` command. It can build one cell past the edge of the map, which then grows.
#[derive(Serialize, Deserialize, Clone, Copy, Debug)]
#[non_exhaustive]
pub struct SetTile {
    /// The cell.
    pub at: Pos,
    /// What it becomes.
    pub tile: Tile,
}

impl SetTile {
    /// Makes a cell this tile.
    pub fn new(at: impl Into<Pos>, tile: Tile) -> Self {
        Self { at: at.into(), tile }
    }
}

impl SimCommand for SetTile {
    const NAME: &'static str = "set-tile";
    const HELP: &'static str = "at, tile: makes a cell #, ., D, O, H, h or a blank";

    fn check(&self, world: &World) -> Result<(), InputError> {
        match self.tile {
            Tile::Space => Extent::check(world, "at", self.at),
            _ => Extent::check_outward(world, "at", self.at),
        }
    }

    fn apply(self, world: &mut World) -> CommandResult {
        Extent::take_in(world, self.at);
        Walkways::set_tile(world, self.at, self.tile);
        tell_of_tiles(world);
        Ok(Reply::default())
    }
}

/// Lets the later events of a scenario use the cells that this one builds outward.
fn prepare_to_build(command: &AnyCommand, world: &mut World) {
    if command.name() == SetTile::NAME
        && let Ok(at) = read(&command.as_json()["at"])
    {
        Extent::take_in(world, at);
    }
}

/// The `ignite` command. It replies with `flammable`: whether a spark lights the air that the cell
/// holds now.
#[derive(Serialize, Deserialize, Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Ignite {
    /// The cell that gets a spark.
    pub at: Pos,
}

impl Ignite {
    /// Gives this cell a spark.
    pub fn new(at: impl Into<Pos>) -> Self {
        Self { at: at.into() }
    }
}

command_at!(Ignite, "ignite", "at: gives a cell a spark", |this, world| {
    let mut atmosphere = world.resource_mut::<Atmosphere>();
    atmosphere.ignite(this.at);
    let flammable = atmosphere.is_flammable(this.at);
    let note = match flammable {
        true => "the cell catches fire in the next tick",
        false => "nothing burned: the air in this cell has too little fuel, or no oxidiser",
    };
    Reply::default().with("flammable", flammable).with("note", note)
});

/// The `cut-cable` command. It replies with `cut`: whether there was one.
#[derive(Serialize, Deserialize, Clone, Copy, Debug)]
#[non_exhaustive]
pub struct CutCable {
    /// The cell.
    pub at: Pos,
}

impl CutCable {
    /// Cuts the cable in this cell.
    pub fn new(at: impl Into<Pos>) -> Self {
        Self { at: at.into() }
    }
}

command_at!(CutCable, "cut-cable", "at: removes a cell's cable", |this, world| {
    Reply::default().with("cut", world.resource_mut::<Cables>().cut(this.at))
});

/// The `cut-pipe` command. It replies with `cut`: whether there was one.
#[derive(Serialize, Deserialize, Clone, Copy, Debug)]
#[non_exhaustive]
pub struct CutPipe {
    /// The cell, which gets the pipe's share of the gas. A wall passes it to the cells beside it.
    pub at: Pos,
}

impl CutPipe {
    /// Cuts the pipe in this cell.
    pub fn new(at: impl Into<Pos>) -> Self {
        Self { at: at.into() }
    }
}

command_at!(
    CutPipe,
    "cut-pipe",
    "at: removes a cell's pipe, and lets its gas out",
    |this, world| {
        let freed = world.resource_mut::<Pipes>().cut(this.at);
        let mut atmosphere = world.resource_mut::<Atmosphere>();
        Reply::default().with("cut", freed.inspect(|air| atmosphere.spill(this.at, air)).is_some())
    }
);

/// The `add-gas` command.
#[derive(Serialize, Deserialize, Clone, Debug)]
#[non_exhaustive]
pub struct AddGas {
    /// The cell.
    pub at: Pos,
    /// The amounts, by the name of the gas.
    #[serde(deserialize_with = "amounts")]
    pub moles: BTreeMap<String, f64>,
    /// The temperature of the new gas.
    #[serde(default = "room_temperature_k", deserialize_with = "amount")]
    pub temperature_k: f64,
}

impl AddGas {
    /// Adds these moles of gas to a cell, at 293.15 K.
    pub fn new(at: impl Into<Pos>, moles: &[(&str, f64)]) -> Self {
        let mut sums = BTreeMap::new();
        moles.iter().for_each(|&(name, moles)| *sums.entry(name.to_owned()).or_default() += moles);
        Self { at: at.into(), moles: sums, temperature_k: ROOM_TEMPERATURE_K }
    }

    /// Sets the temperature of the new gas.
    #[must_use]
    pub fn with_temperature_k(self, temperature_k: f64) -> Self {
        Self { temperature_k, ..self }
    }

    fn air(&self, world: &World) -> Result<Air, InputError> {
        let table = world.resource::<Atmosphere>().table();
        let moles = by_gas(table, &self.moles).map_err(|error| error.under("moles"))?;
        Air::from_moles(table, moles, self.temperature_k).map_err(InputError::new)
    }
}

fn room_temperature_k() -> f64 {
    ROOM_TEMPERATURE_K
}

impl SimCommand for AddGas {
    const NAME: &'static str = "add-gas";
    const HELP: &'static str = "at, moles, temperature_k: makes new gas in a cell";

    fn check(&self, world: &World) -> Result<(), InputError> {
        Extent::check(world, "at", self.at).and(self.air(world).map(drop))
    }

    fn apply(self, world: &mut World) -> CommandResult {
        let air = self.air(world)?;
        let mut atmosphere = world.resource_mut::<Atmosphere>();
        let cell = atmosphere.cell(self.at);
        atmosphere.add_gas(cell, &air);
        Ok(Reply::default())
    }
}

/// The `lay-cable` command, and a scenario's `[[cable]]`.
#[derive(Serialize, Deserialize, Clone, Copy, Debug)]
#[non_exhaustive]
pub struct LayCable {
    /// One corner of a rectangle.
    pub from: Pos,
    /// The opposite corner, unless it is one cell.
    pub to: Option<Pos>,
    /// What each cable can carry. With none it never burns.
    #[serde(default, deserialize_with = "optional_amount", serialize_with = "never_null")]
    pub rating_w: Option<f64>,
}

/// Writes a rating that is not finite as text, which is refused when it is read. JSON would turn it
/// into null, and that means no rating.
fn never_null<S: Serializer>(rating_w: &Option<f64>, out: S) -> Result<S::Ok, S::Error> {
    match rating_w {
        Some(watts) if !watts.is_finite() => out.collect_str(watts),
        _ => rating_w.serialize(out),
    }
}

impl LayCable {
    /// Lays cable that never burns over the rectangle with these corners.
    pub fn new(from: impl Into<Pos>, to: impl Into<Pos>) -> Self {
        Self { from: from.into(), to: Some(to.into()), rating_w: None }
    }

    /// Sets what each cable can carry.
    #[must_use]
    pub fn with_rating_w(self, rating_w: f64) -> Self {
        Self { rating_w: Some(rating_w), ..self }
    }
}

impl SimCommand for LayCable {
    const NAME: &'static str = "lay-cable";
    const HELP: &'static str = "from, to, rating_w: lays cable over a rectangle";

    fn check(&self, world: &World) -> Result<(), InputError> {
        Extent::check_corners(world, self.from, self.to).map(drop)
    }

    fn apply(self, world: &mut World) -> CommandResult {
        world.resource_mut::<Cables>().lay(self.from, self.to.unwrap_or(self.from), self.rating_w);
        Ok(Reply::default())
    }
}

/// The `lay-pipe` command, and a scenario's `[[pipe]]`.
#[derive(Serialize, Deserialize, Clone, Copy, Debug)]
#[non_exhaustive]
pub struct LayPipe {
    /// One corner of a rectangle.
    pub from: Pos,
    /// The opposite corner, unless it is one cell.
    pub to: Option<Pos>,
}

impl LayPipe {
    /// Lays pipe over the rectangle with these corners.
    pub fn new(from: impl Into<Pos>, to: impl Into<Pos>) -> Self {
        Self { from: from.into(), to: Some(to.into()) }
    }
}

impl SimCommand for LayPipe {
    const NAME: &'static str = "lay-pipe";
    const HELP: &'static str = "from, to: lays pipe over a rectangle, and mends burst pipe there";

    fn check(&self, world: &World) -> Result<(), InputError> {
        Extent::check_corners(world, self.from, self.to).map(drop)
    }

    fn apply(self, world: &mut World) -> CommandResult {
        world.resource_mut::<Pipes>().lay(self.from, self.to.unwrap_or(self.from));
        Ok(Reply::default())
    }
}
