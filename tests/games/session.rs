//! One app that plays a game: how it gets from stop to stop, and what it has to account for.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bevy_app::{App, Update};
use bevy_ecs::prelude::*;
use bevy_simloop::commands::Release;
use bevy_simloop::prelude::*;
use bevy_simloop::station::Quarantined;
use bevy_simloop::{AfterStep, FaultPolicy, Harness, RunError, SimRng, StateHash, Stepper};

use crate::checks::{Counts, check_entities, check_reports, counts};
use crate::dice::Dice;
use crate::farm::Crop;
use crate::game::{Game, Stop};
use crate::mishaps::{Site, Witness};
use crate::{log, things};

/// The hash after each step, from the first run that got there, and the first difference from it.
#[derive(Resource, Clone, Default)]
pub struct Trace(Arc<Mutex<(BTreeMap<u64, StateHash>, Option<String>)>>);

fn trace_step(world: &mut World) {
    let (frame, hash) = (world.resource::<SimClock>().frame_index(), StateHash::of(world).unwrap());
    let (hashes, difference) = &mut *world.resource::<Trace>().0.lock().unwrap();
    let parts = hashes.entry(frame).or_insert_with(|| hash.clone()).differences(&hash);
    if !parts.is_empty() {
        difference.get_or_insert(format!("the runs first differ at step {frame}, in {parts:?}"));
    }
}

fn user_interface(mut news: StepReader<u64>, crops: ById<&Crop>) {
    std::hint::black_box(news.read().count() + crops.iter().count());
}

pub struct Session {
    pub sim: Harness,
    /// The faults that are accounted for.
    counted: Counts,
}

impl Session {
    /// An app with the rules and no state. With `dice`, it is made in a way that must not matter.
    pub fn new(game: &Game, trace: Option<&Trace>, dice: Option<&mut SimRng>) -> Self {
        let (mut app, mut pool, mut has_interface) = (App::new(), Pool::new(1), false);
        if let Some(dice) = dice {
            pool = Pool::new(dice.pick(&[1, 2, 3, 5])).with_simd(dice.one_in(2));
            has_interface = dice.one_in(2);
            // Entities then come from a free list, in another order.
            let spare = dice.pick(&[0, 300]);
            let spare: Vec<_> = (0..spare).map(|_| app.world_mut().spawn_empty().id()).collect();
            dice.shuffled(spare).into_iter().for_each(|it| _ = app.world_mut().despawn(it));
        }
        game.build(app.insert_resource(pool).add_plugins(SimLoopPlugins));
        if has_interface {
            app.add_systems(Update, user_interface);
        }
        if let Some(trace) = trace {
            app.insert_resource(trace.clone()).add_systems(AfterStep, trace_step);
        }
        Self { sim: Harness::with(app), counted: Counts::new() }
    }

    pub fn start(mut self, game: &Game) -> Self {
        game.set_up(&mut self.sim);
        self.sim.start_simulation().unwrap();
        self.open_accounts();
        self
    }

    fn steps_until(&self, frame: u64) -> u64 {
        frame - self.sim.get::<SimClock>().frame_index()
    }

    pub fn run_flat_out(&mut self, frame: u64) {
        while self.steps_until(frame) > 0 {
            let steps = self.steps_until(frame) - self.sim.get::<SimClock>().loading_steps_left();
            match self.sim.run_steps(steps) {
                Ok(()) | Err(RunError::Held(Hold::Fault(_))) => self.end_halts(),
                Err(error) => panic!("{error}"),
            }
        }
    }

    /// Runs frames of any length, at any speed and with pauses.
    pub fn run_ragged(&mut self, frame: u64, dice: &mut SimRng) {
        let (pause, steps) = (Hold::Other("a menu".into()), self.steps_until(frame));
        self.sim.get_mut::<Stepper>().allow(Some(steps));
        while self.steps_until(frame) > 0 {
            match dice.below(12) {
                0 => drop(self.sim.get_mut::<Holds>().hold(pause.clone())),
                1..=6 => drop(self.sim.get_mut::<Holds>().release(&pause)),
                7 => self.sim.get_mut::<Stepper>().request(1),
                _ => drop(self.sim.get_mut::<SimSpeed>().select(0.5 + dice.unit() * 8.0)),
            }
            self.sim.frame(Duration::from_secs_f64(dice.unit().powi(2) * 0.2));
            self.end_halts();
        }
        let _ = self.sim.get_mut::<Holds>().release(&pause);
        self.sim.get_mut::<Stepper>().cancel();
        self.sim.get_mut::<Stepper>().allow(None);
    }

    /// Only the game's own systems may halt it, under the policy that says so.
    fn end_halts(&mut self) {
        let halts = self.sim.get::<Faults>().iter().filter(|fault| fault.halted);
        for fault in halts.cloned().collect::<Vec<_>>() {
            let by_policy = *self.sim.get::<FaultPolicy>() == FaultPolicy::Halt;
            assert!(by_policy && fault.message.contains("<mishap"), "the world halts: {fault:?}");
            self.sim.world_mut().apply_command(Release::new(fault.who)).unwrap();
        }
    }

    /// Does what the player does at `stop`, directly or through the queue. Edits of the station may
    /// be refused.
    pub fn give_commands(&mut self, stop: &Stop, by_queue: bool) {
        for command in stop.commands.iter().cloned() {
            match by_queue {
                true => self.sim.get::<CommandSender>().send(command).unwrap(),
                false => _ = self.sim.world_mut().apply_command(command),
            }
        }
        if by_queue {
            self.sim.get_mut::<Stepper>().allow(Some(0));
            self.sim.frame(Duration::ZERO);
            self.sim.get_mut::<Stepper>().allow(None);
        }
        let world = self.sim.world_mut();
        if stop.releases {
            let systems = world.resource::<Faults>().iter().filter(|fault| fault.quarantined);
            let mut names: Vec<String> =
                systems.filter(|it| it.who.contains("::")).map(|it| it.who.clone()).collect();
            let things = world.by_id::<Quarantined>().map(|(id, _)| id);
            let things = things.filter_map(|id| world.resource::<SimIds>().entity(id));
            names.extend(things.map(|thing| things::label(world, thing)));
            for name in names {
                let _ = world.apply_command(Release::new(name));
            }
        }
    }

    /// Takes the faults that are listed now as accounted for, as after a load.
    pub fn open_accounts(&mut self) {
        self.counted = counts(self.sim.world());
        self.sim.get::<Witness>().notes().strikes.clear();
        log::start();
    }

    /// Checks the world and the reports since the last call, and returns where mishaps struck.
    pub fn check(&mut self, when: &str) -> Vec<Site> {
        let (world, witness) = (self.sim.world(), self.sim.get::<Witness>().clone());
        let strikes = std::mem::take(&mut witness.notes().strikes);
        if let Some(trace) = world.get_resource::<Trace>()
            && let Some(difference) = trace.0.lock().unwrap().1.clone()
        {
            panic!("{when}: {difference}, after {strikes:?}");
        }
        let sites: Vec<Site> = strikes.iter().map(|strike| strike.mishap.site).collect();
        let when = &format!("{when}, after failures in {sites:?}");
        check_entities(world, when);
        check_reports(world, &self.counted, &strikes, when);
        self.open_accounts();
        sites
    }
}
