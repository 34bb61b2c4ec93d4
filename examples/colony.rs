//! A small colony game. The player marks rock to dig, and miners walk there and tunnel outward.
//! They keep out of bad air, flee from it, and get a grave if they die.
//!
//! With no arguments it plays one shift. Otherwise it is `simloop` with this game:
//! `cargo run --example colony -- serve`, and then `dig 12,2` in the console.

use std::process::ExitCode;

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_simloop::cli::Program;
use bevy_simloop::prelude::*;
use bevy_simloop::scenario::{Scenario, ScenarioAppExt};
use bevy_simloop::station::commands::{RemoveThing, SetTile};
use bevy_simloop::station::{
    Arrived, Atmosphere, ChangeCursor, ChunkView, Crew, Died, Harm, NoWay, Phase, Place, Pos,
    Thing, ThingAppExt, ThingFinder, Tile, TileChanged, Walker, Walkways,
};
use serde::{Deserialize, Serialize};

/// Requiring `Crew` and `Walker` gives a miner their keys and readings.
#[derive(Component, Serialize, Deserialize, Clone, Default)]
#[require(Crew, Walker)]
struct Miner {
    /// The rock that they are on their way to.
    digs: Option<Pos>,
}

impl Thing for Miner {
    const KIND: &'static str = "miner";
    type Needs = ();
}

#[derive(Resource, Serialize, Deserialize, Clone, Default)]
struct Colony {
    /// The rock that is marked, and that nobody has taken on.
    marked: Vec<Pos>,
    ore: u32,
    given_up: u32,
    graves: Vec<Harm>,
}

#[derive(Serialize, Deserialize)]
struct Dig {
    at: Pos,
}

impl SimCommand for Dig {
    const NAME: &'static str = "dig";
    const HELP: &'static str = "at: marks a cell of rock to be dug out";

    fn apply(self, world: &mut World) -> CommandResult {
        world.resource_mut::<Colony>().marked.push(self.at);
        Ok(Reply::default())
    }
}

/// Gives each idle miner the first marked rock that has floor beside it.
fn hand_out_work(
    mut miners: ById<(&mut Miner, &mut Walker, &Crew)>,
    mut colony: ResMut<Colony>,
    air: Res<Atmosphere>,
) {
    for (_, (mut miner, mut walker, crew)) in miners.iter_mut() {
        let face = |rock: Pos| rock.neighbours().find(|&at| air.tile(at) == Tile::Floor);
        let mut work = colony.marked.iter().enumerate();
        if crew.is_alive()
            && !walker.is_walking()
            && let Some((index, face)) = work.find_map(|(index, &rock)| Some((index, face(rock)?)))
        {
            miner.digs = Some(colony.marked.remove(index));
            walker.go_to(face);
        }
    }
}

/// A miner who has arrived shores up all that lies around the rock, and then digs it out.
fn dig(
    (mut arrivals, mut no_ways): (StepReader<Arrived>, StepReader<NoWay>),
    (things, mut miners): (ThingFinder, Query<&mut Miner>),
    (air, clock): (Res<Atmosphere>, Res<SimClock>),
    (mut agenda, mut colony): (ResMut<Agenda>, ResMut<Colony>),
) {
    let mut take_work = |id| miners.get_mut(things.with_id(id)?).ok()?.digs.take();
    for rock in arrivals.read().filter_map(|arrived| take_work(arrived.id)) {
        for at in rock.neighbours().filter(|&at| air.tile(at) == Tile::Space) {
            agenda.delay(&clock, 0, SetTile::new(at, Tile::Wall));
        }
        agenda.delay(&clock, 0, SetTile::new(rock, Tile::Floor));
    }
    colony.given_up += no_ways.read().filter_map(|no_way| take_work(no_way.id)).count() as u32;
}

fn count_ore(mut changes: StepReader<TileChanged>, mut colony: ResMut<Colony>) {
    let dug = changes.read().filter(|change| (change.from, change.to) == (Tile::Wall, Tile::Floor));
    colony.ore += dug.count() as u32;
}

fn mark_dangers(air: Res<Atmosphere>, mut ways: ResMut<Walkways>, mut seen: Local<ChangeCursor>) {
    for (at, _, tile) in air.changed_chunks(&mut seen).flat_map(ChunkView::cells) {
        let is_floor = matches!(tile, Tile::Floor | Tile::Hatch | Tile::ShutHatch);
        let is_bad = is_floor && Crew::default().harm_at(&air, at).is_some();
        ways.set_cost(at, if is_bad || air.is_burning(at) { Walkways::FORBIDDEN } else { 0 });
    }
}

/// Miners who are being harmed drop their work, and go to the thing called `shelter`.
fn flee(
    things: ThingFinder,
    places: Query<&Place>,
    mut miners: Query<(&mut Miner, &mut Walker, &Crew)>,
) {
    let Some(shelter) = things.named("shelter").and_then(|it| places.get(it).ok()) else { return };
    for (mut miner, mut walker, crew) in &mut miners {
        if crew.is_alive() && crew.harmed_by().is_some() {
            miner.digs = None;
            walker.go_to(shelter.pos());
        }
    }
}

fn bury(
    mut deaths: StepReader<Died>,
    clock: Res<SimClock>,
    (mut agenda, mut colony): (ResMut<Agenda>, ResMut<Colony>),
) {
    for died in deaths.read() {
        colony.graves.push(died.cause);
        agenda.delay(&clock, 0, RemoveThing::by_id(died.id));
    }
}

fn colony(app: &mut App) {
    let systems = (dig, count_ore, mark_dangers, flee, hand_out_work, bury);
    app.add_thing::<Miner>()
        .save_resource::<Colony>("colony.state")
        .add_resource_reading::<Colony>("colony")
        .add_command::<Dig>()
        .add_systems(Tick, systems.chain().in_set(Phase::Finish));
}

const SHIFT: &str = r#"
thing = [
  { kind = "sensor", name = "shelter", at = [1, 1] },
  { kind = "miner", name = "ada", at = [1, 2] },
  { kind = "miner", name = "bo", at = [2, 2], speed_m_per_s = 2 },
  # This one is locked in the store, where the air is going to leak away.
  { kind = "crew", at = [2, 5] },
]
event = [
  { tick = 0, do = "lock-door", at = [2, 4] },
  { tick = 0, do = "spawn", kind = "leak", at = [1, 5], area_m2 = 0.1 },
  # A tunnel that leads past the edge of the map.
  { tick = 0, do = "dig", at = [11, 2] },
  { tick = 0, do = "dig", at = [12, 2] },
  { tick = 0, do = "dig", at = [13, 2] },
  # Nobody can get to this rock.
  { tick = 100, do = "dig", at = [4, 5] },
  # Foul gas breaks into the mine, and the miners run for it.
  { tick = 150, do = "add-gas", at = [10, 2], moles = { pollutant = 100 } },
]
expect = [
  { tick = 140, value = "colony.ore", equals = 3 },
  { tick = 140, value = "gas.cells", equals = 35 },
  { tick = 140, value = "colony.given_up", equals = 1 },
  { tick = 300, value = "things.ada.at", equals = [1, 1, 0] },
  { tick = 300, value = "things.bo.health", above = 0.5 },
  { tick = 300, value = "colony.graves", equals = ["o2"] },
]

[station]
layout = """
############
#...#......#
#...D......#
#...#......#
##D#########
#...#
#####
"""
"#;

fn main() -> Result<ExitCode> {
    let shift = Scenario::parse("shift.toml", SHIFT)?;
    Ok(Program::simloop().with_plugin(|| colony).with_demo(shift).main())
}

#[cfg(test)]
mod tests {
    use bevy_simloop::station::StationPlugin;
    use bevy_simloop::{Harness, verify};

    use super::*;

    #[test]
    fn the_shift_goes_as_its_comments_say() -> Result {
        let mut sim = Harness::new();
        sim.add_plugins((StationPlugin, colony));
        let script = Scenario::parse("shift.toml", SHIFT)?.set_up(sim.world_mut())?;
        for expectation in script.expectations() {
            let left = expectation.tick() - sim.get::<TickCounter>().count();
            sim.run_ticks(left)?;
            expectation.check(sim.world())?;
        }
        assert_eq!(sim.get::<Faults>().iter().count(), 0);
        Ok(())
    }

    #[test]
    fn the_shift_passes_verify() -> Result {
        let shift = Scenario::parse("shift.toml", SHIFT)?;
        let verdict = verify(200 * 30, |app| {
            shift.set_up(app.add_plugins((StationPlugin, colony)).world_mut())?;
            Ok(())
        })?;
        assert!(verdict.passed(), "{verdict}");
        Ok(())
    }
}
