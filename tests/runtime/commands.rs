//! Commands land between two steps, or not at all.

use bevy_ecs::prelude::*;
use bevy_simloop::commands::Quit;
use bevy_simloop::prelude::*;
use bevy_simloop::{Harness, RunError, SendError, every};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::farm::{self, FRAME, Notes, Sow, bare, take_notes};

/// Notes the step count that it finds.
#[derive(Serialize, Deserialize)]
struct Mark;

impl SimCommand for Mark {
    const NAME: &'static str = "mark";

    fn apply(self, world: &mut World) -> CommandResult {
        let step = world.resource::<SimClock>().step();
        world.resource_mut::<Notes>().0.push(step.to_string());
        Ok(Reply::default())
    }
}

fn marking() -> Harness {
    let mut sim = bare();
    sim.init_resource::<Notes>().add_command::<Mark>();
    sim
}

#[test]
fn sent_and_delayed_commands_land_on_their_step_at_any_pace() {
    let ask = |sender: Res<CommandSender>, mut agenda: ResMut<Agenda>, clock: Res<SimClock>| {
        sender.send(Mark).unwrap();
        agenda.delay(&clock, 10, Mark);
        agenda.at_tick(1, Mark);
    };
    for speed in [None, Some(1.0), Some(8.0)] {
        let mut sim = marking();
        sim.add_systems(GameSimulation, ask.run_if(every(1000, 3)));
        sim.get_mut::<SimSettings>().speed = speed.unwrap_or(1.0);
        match speed {
            Some(_) => drop(sim.frames(40, FRAME)),
            None => sim.run_steps(40).unwrap(),
        }
        assert_eq!(take_notes(&mut sim), "3 13 30");
    }
}

#[test]
fn a_command_cannot_be_applied_inside_a_step() {
    let mut sim = marking();
    sim.add_systems(GameSimulation, |world: &mut World| {
        let refusal = world.apply_command(Mark).unwrap_err();
        world.resource_mut::<Notes>().0.push(refusal.to_string());
    });
    sim.run_steps(3).unwrap();
    assert_eq!(sim.get::<Notes>().0, ["a command cannot be applied inside a step"; 3]);
    assert_eq!(sim.world_mut().apply_command(Mark), Ok(Reply::default()));
}

#[test]
fn a_refused_command_names_the_cause_and_changes_nothing() {
    let mut sim = farm::grown(5);
    let before = sim.hash();
    let cases = [
        (json!({ "do": "sowe" }), "do: unknown command `sowe`; did you mean `sow`?"),
        (json!({ "do": "sow", "cuont": 1 }), "did you mean `count`?"),
        (json!({ "do": "sow" }), "the key `count` is missing"),
        (json!({ "do": "sow", "count": 101 }), "count: the field is too small"),
        (json!({ "do": "speed", "value": -2 }), "value: the speed -2 is negative"),
        (json!([1]), "a command needs the key `do`"),
    ];
    for (command, cause) in cases {
        let refusal = sim.world_mut().apply_command(command).unwrap_err().to_string();
        assert!(refusal.contains(cause), "{refusal}");
    }
    assert_eq!(sim.hash(), before);
}

#[test]
fn a_command_that_panics_is_a_fault_and_the_world_goes_on() {
    let mut sim = marking();
    sim.world_mut().remove_resource::<Notes>();
    sim.get::<CommandSender>().send(Mark).unwrap();
    assert_eq!(sim.frame(FRAME), 1);
    let fault = sim.get::<Faults>().iter().next().unwrap();
    assert_eq!((&*fault.who, &*fault.place), ("mark", "a command"));
}

#[test]
fn the_queue_is_bounded() {
    let sim = farm::fallow();
    let sender = sim.get::<CommandSender>().clone();
    let sent = (0..).take_while(|_| sender.send(Sow { count: 0 }).is_ok()).count();
    assert_eq!((sent, sender.send(Quit)), (4096, Err(SendError::Full)));
    drop(sim);
    assert_eq!(sender.send(Quit), Err(SendError::Ended));
}

#[test]
fn no_step_runs_after_quitting() {
    let mut sim = bare();
    sim.world_mut().apply_command(Quit).unwrap();
    for _ in 0..4 {
        assert_eq!(sim.run_steps(1), Err(RunError::Exit(bevy_app::AppExit::Success)));
    }
}
