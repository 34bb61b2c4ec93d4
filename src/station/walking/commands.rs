//! The commands `walk`, `lock-door` and `set-cost`, and a walker's keys and readings.

use bevy_app::App;
use bevy_ecs::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::decks::{spot, ways_out};
use super::search::{is_dead, request};
use super::walker::Walker;
use super::walkways::Walkways;
use crate::input::{optional_amount, read};
use crate::scenario::Preparations;
use crate::station::extent::Extent;
use crate::station::gas::Atmosphere;
use crate::station::life::Crew;
use crate::station::pos::Pos;
use crate::station::things::{Facet, Names, Patch, Place};
use crate::{AnyCommand, CommandRegistry, CommandResult, InputError, Reply, SimCommand, SimId};

pub(super) fn plugin(app: &mut App) {
    CommandRegistry::add_yielding::<Walk>(app);
    CommandRegistry::add_yielding::<LockDoor>(app);
    CommandRegistry::add_yielding::<SetCost>(app);
    let keys = &["speed_m_per_s", "wander", "rest_s"];
    // Crew take these keys too, but have no walker until they need one.
    Facet::add::<Crew, Gait>(app, keys, readings, Gait::patch);
    Facet::let_last_yield(app);
    Facet::add::<Walker, Gait>(app, keys, readings, Gait::patch);
    Facet::let_last_yield(app);
    Preparations::add(app, prepare_to_walk);
}

/// Makes a walker of a thing that an event will send somewhere, so that it has those readings from
/// the start.
fn prepare_to_walk(command: &AnyCommand, world: &mut World) {
    if command.name() == Walk::NAME && world.resource::<CommandRegistry>().has_yielding(Walk::NAME)
    {
        let keys = command.as_json();
        if let Ok(thing) = Names::find_either(world, keys["name"].as_str(), read(&keys["id"]).ok())
        {
            world.entity_mut(thing).insert_if_new(Walker::default());
        }
    }
}

/// The keys of a walker.
#[derive(Deserialize, Clone, Copy, Default, PartialEq)]
struct Gait {
    #[serde(default, deserialize_with = "optional_amount")]
    speed_m_per_s: Option<f64>,
    wander: Option<bool>,
    #[serde(default, deserialize_with = "optional_amount")]
    rest_s: Option<f64>,
}

impl Gait {
    fn patch(self, _: &World) -> Result<Patch, InputError> {
        Ok(Box::new(move |thing| {
            if self != Self::default() {
                self.apply(thing);
            }
        }))
    }

    fn apply(self, thing: &mut EntityWorldMut) {
        if let Some(mut walker) = thing.insert_if_new(Walker::default()).get_mut::<Walker>() {
            self.speed_m_per_s.into_iter().for_each(|speed| walker.set_speed_m_per_s(speed));
            self.wander.into_iter().for_each(|wanders| walker.set_wander(wanders));
            self.rest_s.into_iter().for_each(|rest_s| walker.set_rest_s(rest_s));
        }
    }
}

fn readings(thing: EntityRef, readings: &mut Map<String, Value>) {
    let is_walking = thing.get::<Walker>().is_some_and(Walker::is_walking);
    readings.insert("at".to_owned(), json!(thing.get::<Place>().map(|place| spot(place.0))));
    readings.insert("walking".to_owned(), is_walking.into());
}

/// The `walk` command, which takes the place of any earlier goal. With a goal, it replies with `reachable`: whether a way leads there now,
/// whatever the costs are.
#[derive(Serialize, Deserialize, Clone, Debug, Default)]
pub struct Walk {
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<SimId>,
    to: Option<Pos>,
    #[serde(default, deserialize_with = "optional_amount")]
    #[serde(skip_serializing_if = "Option::is_none")]
    speed_m_per_s: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    wander: Option<bool>,
    #[serde(default, deserialize_with = "optional_amount")]
    #[serde(skip_serializing_if = "Option::is_none")]
    rest_s: Option<f64>,
}

impl Walk {
    /// Sends the thing of this name to a cell.
    pub fn new(name: impl Into<String>, to: impl Into<Pos>) -> Self {
        Self { name: Some(name.into()), to: Some(to.into()), ..Self::default() }
    }

    /// Sends the thing with this id to a cell.
    pub fn by_id(id: SimId, to: impl Into<Pos>) -> Self {
        Self { id: Some(id), to: Some(to.into()), ..Self::default() }
    }
}

impl SimCommand for Walk {
    const NAME: &'static str = "walk";
    const HELP: &'static str =
        "name, to, speed_m_per_s, wander, rest_s: sends a thing to a cell; `id` does for `name`";

    fn check(&self, world: &World) -> Result<(), InputError> {
        Names::check_given(self.name.is_some(), self.id)?;
        match self.to {
            Some(to) => Extent::check(world, "to", to),
            None if self.wander.is_some() => Ok(()),
            None => {
                Err(InputError::new("the key `to` is missing; `wander = false` stops a walker"))
            }
        }
    }

    fn apply(self, world: &mut World) -> CommandResult {
        let Self { name, id, to, speed_m_per_s, wander, rest_s } = self;
        let thing = Names::find_either(world, name.as_deref(), id)?;
        // A scenario cannot know who will live, so this is no error.
        if is_dead(world, thing) {
            return Ok(Reply::default()
                .with("reachable", false)
                .with("note", "the dead don't walk"));
        }
        Gait { speed_m_per_s, wander, rest_s }.apply(&mut world.entity_mut(thing));
        let place = world.get::<Place>(thing).copied();
        let plan = Walkways::snapshot(world);
        let Some((mut walker, place)) = world.get_mut::<Walker>(thing).zip(place) else {
            return Ok(Reply::default());
        };
        walker.follow(place);
        // The route is kept for a goal that is one move on, or a walker that is told of a moving goal
        // in every tick would never end a search.
        let leads_on = |(old, new)| old == new || plan.can_move(spot(old), spot(new));
        if !walker.goal().zip(to).is_some_and(leads_on) {
            walker.stop();
        }
        let Some(goal) = to else { return Ok(Reply::default()) };
        walker.go_to(goal);
        let start = walker.to;
        request(world, thing);

        let is_joined = ways_out(&plan, start).any(|start| plan.connects(start, spot(goal)));
        Ok(match is_joined || start == goal {
            true => Reply::default().with("reachable", true),
            false => Reply::default().with("reachable", false).with("note", "no way leads there"),
        })
    }
}

/// The `lock-door` command, for a door or a hatch.
#[derive(Serialize, Deserialize, Clone, Copy, Debug)]
pub struct LockDoor {
    at: Pos,
    #[serde(default = "locks")]
    locked: bool,
}

fn locks() -> bool {
    true
}

impl LockDoor {
    /// Locks or unlocks the door or hatch in this cell.
    pub fn new(at: impl Into<Pos>, locked: bool) -> Self {
        Self { at: at.into(), locked }
    }
}

impl SimCommand for LockDoor {
    const NAME: &'static str = "lock-door";
    const HELP: &'static str = "at, locked: keeps walkers from opening a door or a hatch";

    fn check(&self, world: &World) -> Result<(), InputError> {
        Extent::check(world, "at", self.at)
    }

    fn apply(self, world: &mut World) -> CommandResult {
        if self.locked && !world.resource::<Atmosphere>().tile(self.at).is_door() {
            return Err(InputError::new(format!("{} has no door or hatch", self.at)).under("at"));
        }
        world.resource_mut::<Walkways>().set_locked(self.at, self.locked);
        Ok(Reply::default())
    }
}

/// The `set-cost` command.
#[derive(Serialize, Deserialize, Clone, Copy, Debug)]
pub struct SetCost {
    from: Pos,
    to: Option<Pos>,
    cost: u16,
}

impl SetCost {
    /// Sets the [cost](Walkways::cost) of each cell of the rectangle with these corners.
    pub fn new(from: impl Into<Pos>, to: impl Into<Pos>, cost: u16) -> Self {
        Self { from: from.into(), to: Some(to.into()), cost }
    }
}

impl SimCommand for SetCost {
    const NAME: &'static str = "set-cost";
    const HELP: &'static str = "from, to, cost: makes walkers avoid a rectangle; 65535 forbids it";

    fn check(&self, world: &World) -> Result<(), InputError> {
        Extent::check_corners(world, self.from, self.to).map(drop)
    }

    fn apply(self, world: &mut World) -> CommandResult {
        let mut walkways = world.resource_mut::<Walkways>();
        let cells = self.from.box_to(self.to.unwrap_or(self.from));
        cells.for_each(|at| walkways.set_cost(at, self.cost));
        Ok(Reply::default())
    }
}
