//! All that a seed decides about a game: its rules, its first state, its player and its failures.

use bevy_app::App;
use bevy_ecs::error::{ErrorHandler, ignore, panic, warn};
use bevy_simloop::prelude::*;
use bevy_simloop::scenario::Scenario;
use bevy_simloop::{AnyCommand, FaultPolicy};
use serde_json::Value;

use crate::deeds::{self, Deed, Deeds};
use crate::dice::Dice;
use crate::mishaps::{Mishap, Mishaps, Site, Witness};
use crate::orders::Chore;
use crate::random::{Designer, to_toml};
use crate::systems::{self, Kind, Placed};
use crate::{farm, orders, things};

const HANDLERS: [ErrorHandler; 3] = [panic, warn, ignore];

/// A step after which the runs are compared, and what the player does then.
#[derive(Debug)]
pub struct Stop {
    pub frame: u64,
    pub commands: Vec<Value>,
    /// Whether all that is quarantined is released.
    pub releases: bool,
}

#[derive(Debug)]
pub struct Game {
    pub seed: u64,
    pub has_station: bool,
    pub stops: Vec<Stop>,
    clock: SimClock,
    policy: FaultPolicy,
    /// An index into [`HANDLERS`]. Past their end, the app sets none.
    handler: usize,
    guards_nested: bool,
    systems: Vec<Placed>,
    deeds: Vec<Deed>,
    mishaps: Vec<Mishap>,
}

impl Game {
    pub fn new(seed: u64) -> Self {
        let dice = &mut Random::new(seed).stream("game").clone();
        let has_station = dice.one_in(4);
        let mut designer = Designer::new(seed, false).detailed(seed % 8 < 4);
        let (mut frame, mut stops) = (2, Vec::new());
        for _ in 0..5 {
            frame += 1 + dice.below(8);
            let command = |_| match has_station && !dice.one_in(4) {
                true => designer.edit(),
                false => AnyCommand::from(Chore::new(dice.below(9))).as_json().clone(),
            };
            let commands = (0..2).map(command).collect();
            stops.push(Stop { frame, commands, releases: dice.one_in(2) });
        }
        let kinds = dice.most_of(&Kind::ALL);
        let mut deeds = dice.most_of(deeds::ON_A_FARM);
        deeds.extend(deeds::ON_A_STATION.iter().filter(|_| has_station));
        let sites: Vec<Site> =
            Site::all().filter(|site| has_station || !site.is_station()).collect();
        let mut mishaps = Vec::new();
        for _ in 0..dice.below(12) {
            let (site, from) = (dice.pick(&sites), 3 + dice.below(frame - 2));
            // Failures in a row are what leads to a quarantine.
            for _ in 0..dice.pick(&[1, 1, 1, 2, 4]) {
                let (panics, lasts) = (!dice.one_in(3), dice.one_in(2));
                mishaps.push(Mishap { number: mishaps.len(), site, from, panics, lasts });
            }
        }
        let [once, thrice] = [1, 3].map(FaultPolicy::QuarantineAfter);
        Self {
            seed,
            has_station,
            stops,
            clock: SimClock::new(20, dice.pick(&[2, 3, 5])).with_loading_steps(dice.pick(&[0, 2])),
            policy: dice.pick(&[once, thrice, thrice, FaultPolicy::KeepTrying, FaultPolicy::Halt]),
            handler: dice.below(5) as usize,
            guards_nested: dice.one_in(2),
            systems: kinds.into_iter().map(|kind| Placed::new(kind, dice)).collect(),
            deeds,
            mishaps,
        }
    }

    /// Adds the rules, which is all that a load or a replay needs.
    pub fn build(&self, app: &mut App) {
        if let Some(&handler) = HANDLERS.get(self.handler) {
            app.set_error_handler(handler);
        }
        app.insert_resource(self.clock)
            .insert_resource(self.policy)
            .insert_resource(Deeds(self.deeds.clone()))
            .init_resource::<Witness>()
            .save_resource::<Mishaps>("mishaps")
            .add_plugins((farm::plugin, orders::plugin));
        if self.has_station {
            app.add_plugins(things::plugin);
        }
        systems::add(app, &self.systems, self.guards_nested);
    }

    /// Makes the first state.
    pub fn set_up(&self, app: &mut App) {
        let world = app.world_mut();
        if self.has_station {
            let text = to_toml(&things::station(self.seed));
            Scenario::parse("station.toml", &text).unwrap().set_up(world).unwrap();
        }
        world.insert_resource(Random::new(self.seed));
        (0..6).for_each(|_| Deed::Sow.perform(world));
        world.insert_resource(Mishaps::new(self.mishaps.clone()));
    }
}
