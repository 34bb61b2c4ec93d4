//! The station's sections of a scenario, in the order in which they are set up.

use bevy_app::App;
use bevy_ecs::prelude::*;
use serde::Deserialize;
use serde_json::Value;

use super::air_spec::AirSpec;
use super::deck_plan::{DeckError, DeckPlan};
use super::edits::{LayCable, LayPipe};
use super::extent::Extent;
use super::gas::{
    Atmosphere, CELL_VOLUME_L, FlowModel, GasSpec, GasTable, Ledger, ReactionSpec, Walls,
};
use super::pos::Pos;
use super::power::PowerLedger;
use super::sky::Sky;
use super::things::{SpawnThing, Things};
use crate::input::{positive, read};
use crate::scenario::{FileError, Scenario, ScenarioAppExt, SectionError, for_each_entry};
use crate::{InputError, SimCommand};

#[derive(Deserialize)]
struct Station {
    map: Option<Value>,
    layout: Option<Value>,
    repeat: Option<[u32; 2]>,
    #[serde(default)]
    air: AirSpec,
    outside: Option<AirSpec>,
    #[serde(default)]
    flow: FlowModel,
    walls: Option<Walls>,
    day_s: Option<DayLength>,
    gases: Option<Vec<GasSpec>>,
    reactions: Option<Vec<ReactionSpec>>,
}

#[derive(Deserialize)]
struct DayLength(#[serde(deserialize_with = "positive")] f64);

#[derive(Deserialize)]
struct Fill {
    from: Pos,
    to: Option<Pos>,
    #[serde(default)]
    air: AirSpec,
}

pub(super) fn plugin(app: &mut App) {
    app.add_section("station", build)
        .add_list_section("fill", fill)
        .add_list_section("cable", apply_now::<LayCable>)
        .add_list_section("pipe", apply_now::<LayPipe>)
        .add_section("thing", spawn_things);
}

fn apply_now<C: SimCommand>(command: C, world: &mut World) -> Result<(), InputError> {
    command.check(world)?;
    command.apply(world).map(drop)
}

/// Spawns the `[[thing]]`s. What tanks and batteries bring is part of the start, so the ledgers
/// begin after them.
fn spawn_things(things: Value, world: &mut World, _: &Scenario) -> Result<(), SectionError> {
    for_each_entry("thing", &things, |thing: SpawnThing| thing.apply(world).map(drop))?;
    world.flush();
    *world.resource_mut::<Atmosphere>().ledger_mut() = Ledger::default();
    PowerLedger::open(world);
    Ok(())
}

fn build(station: Station, world: &mut World, scenario: &Scenario) -> Result<(), SectionError> {
    check_capacity(world, scenario).map_err(|error| scenario.locate(&error.under("thing")))?;
    let table = station.table(world.resource::<Atmosphere>().table())?;
    let in_a_cell =
        |key, air: &AirSpec| air.fill(&table, CELL_VOLUME_L).map_err(|error| error.under(key));
    let air = in_a_cell("air", &station.air)?;
    let outside = station.outside.as_ref().map(|air| in_a_cell("outside", air)).transpose()?;
    let plan = station.plan(scenario)?;
    let (low, high) = (Pos::default(), plan.last().ok_or(InputError::new("the map has no cell"))?);

    let mut atmosphere = Atmosphere::from_tiles(table, low, high, |pos| plan.tile(pos), &air);
    if let Some(outside) = outside {
        atmosphere.set_outside(&outside);
    }
    atmosphere.set_flow(station.flow);
    atmosphere.set_walls(station.walls);
    world.insert_resource(atmosphere);
    world.insert_resource(Extent { low, high });
    if let Some(DayLength(day_s)) = station.day_s {
        world.insert_resource(Sky::new(day_s));
    }
    Ok(())
}

/// Refuses too many things before the map takes its memory. Other faults show as they are spawned.
fn check_capacity(world: &World, scenario: &Scenario) -> Result<(), InputError> {
    let things = scenario.get("thing").and_then(Value::as_array).into_iter().flatten();
    let mut total = 0_usize;
    for (index, thing) in things.enumerate() {
        total =
            total.saturating_add(thing.get("count").map_or(1, |count| read(count).unwrap_or(0)));
        let fits = world.resource::<Things>().room_for(total);
        let key = if thing.get("count").is_some() { "count" } else { "kind" };
        fits.map_err(|full| InputError::new(full).under(key).under(index))?;
    }
    Ok(())
}

impl Station {
    /// The app's table, with what the scenario replaces. Other gases bring their own reactions.
    fn table(&self, usual: &GasTable) -> Result<GasTable, InputError> {
        let gases = self.gases.as_deref().unwrap_or(usual.specs());
        let unless_given = if self.gases.is_some() { &[] } else { usual.reactions() };
        let reactions = self.reactions.as_deref().unwrap_or(unless_given);
        let table = |key, reactions: &[ReactionSpec]| {
            GasTable::new(gases.to_vec(), reactions.to_vec())
                .map_err(|error| InputError::new(error).under(key))
        };
        table("gases", &[]).and(table("reactions", reactions))
    }

    fn plan(&self, scenario: &Scenario) -> Result<DeckPlan, SectionError> {
        let (key, decks) = match (&self.map, &self.layout) {
            (Some(files), None) => ("map", files),
            (None, Some(texts)) => ("layout", texts),
            _ => return Err(InputError::new("a station needs either `map` or `layout`").into()),
        };
        let repeat = self.repeat.unwrap_or([1, 1]);
        if repeat.contains(&0) {
            return Err(InputError::new("each count must be at least 1").under("repeat").into());
        }
        let mut plan = DeckPlan::new(repeat);
        let listed = decks.as_array().map_or(std::slice::from_ref(decks), Vec::as_slice);
        for (index, deck) in listed.iter().enumerate() {
            let here = |error: InputError| error.under(index).under(key);
            let deck: String = read(deck).map_err(here)?;
            let file = (key == "map").then(|| scenario.read_file(&deck)).transpose();
            let file = file.map_err(|error| here(InputError::new(error)))?;
            let Err(error) = plan.add_deck(file.as_ref().map_or(&deck, |(_, text)| text)) else {
                continue;
            };
            return Err(match (&error, file) {
                (DeckError::TooLarge | DeckError::TooThin, _) => InputError::new(error)
                    .under(if repeat == [1, 1] { key } else { "repeat" })
                    .into(),
                (&DeckError::Glyph { line, column, .. }, Some((path, text))) => {
                    FileError::new(path, error).at(&text, line, Some(column)).into()
                }
                (&DeckError::Glyph { line, column, .. }, None) => {
                    let path = ["station".to_owned(), key.to_owned(), index.to_string()];
                    scenario.locate_in_text(&path, line, column, error).into()
                }
            });
        }
        Ok(plan)
    }
}

fn fill(fill: Fill, world: &mut World) -> Result<(), InputError> {
    let to = Extent::check_corners(world, fill.from, fill.to)?;
    let mut atmosphere = world.resource_mut::<Atmosphere>();
    let air =
        fill.air.fill(atmosphere.table(), CELL_VOLUME_L).map_err(|error| error.under("air"))?;
    atmosphere.fill(fill.from, to, &air);
    Ok(())
}
