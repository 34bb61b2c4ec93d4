//! A recorded run plays again, to the bit.

use std::path::Path;

use bevy_ecs::prelude::*;
use bevy_simloop::commands::{Pause, Quit, Reset, Resume, SetMode, SetSpeed, Step};
use bevy_simloop::prelude::*;
use bevy_simloop::{AnyCommand, Harness, LoadError, Mode, ModelVersion, Recorder};
use bevy_simloop::{ReplayError, Replayed, every, replay};
use serde::{Deserialize, Serialize};
use tempfile::{NamedTempFile, TempPath};
use xxhash_rust::xxh3::xxh3_64;

use crate::damaged_saves::record_header;
use crate::farm::{self, Barn, FRAME, Sow};

/// Records what `play` does to `sim`, with a hash every `hash_every` steps.
fn record(sim: &mut Harness, hash_every: u64, play: impl FnOnce(&mut Harness)) -> TempPath {
    let path = NamedTempFile::new().unwrap().into_temp_path();
    Recorder::start(sim.world_mut(), &path, hash_every).unwrap();
    play(sim);
    Recorder::finish(sim.world_mut()).unwrap();
    path
}

fn send(sim: &mut Harness, command: impl Into<AnyCommand>, frames: u32) {
    sim.get::<CommandSender>().send(command).unwrap();
    sim.frames(frames, FRAME);
}

#[track_caller]
fn replays_as(recorded: &Harness, mut fresh: Harness, path: &Path) -> Replayed {
    let replayed = replay(&mut fresh, path).unwrap();
    assert_eq!((fresh.hash(), replayed.complete), (recorded.hash(), true));
    replayed
}

#[test]
fn commands_replay_on_their_steps_paused_or_not() {
    let mut sim = farm::grown(35);
    let path = record(&mut sim, 10, |sim| {
        send(sim, Sow { count: 2 }, 7);
        send(sim, Pause, 3);
        send(sim, Sow { count: 3 }, 1);
        send(sim, Sow { count: 500 }, 1);
        send(sim, Step::new(5), 2);
        send(sim, Sow { count: 1 }, 1);
        send(sim, SetSpeed::new(4.0), 1);
        send(sim, Resume, 20);
        send(sim, SetMode::new(Mode::Editor), 2);
        send(sim, Pause, 1);
        send(sim, Sow { count: 4 }, 1);
    });
    let replayed = replays_as(&sim, farm::fallow(), &path);
    assert_eq!((replayed.steps, replayed.commands, replayed.hashes), (100, 5, 11));
}

#[test]
fn a_load_is_embedded_and_resets_replay() {
    let (mut sim, earlier) = (farm::grown(100), farm::save(&farm::grown(42)));
    let path = record(&mut sim, 10, |sim| {
        sim.run_steps(15).unwrap();
        farm::load(sim, &earlier).unwrap();
        send(sim, Sow { count: 2 }, 30);
        send(sim, Reset, 0);
        send(sim, Sow { count: 2 }, 20);
    });
    assert_eq!(replays_as(&sim, farm::fallow(), &path).steps, 65);
}

#[test]
fn a_command_may_follow_a_reset_from_the_agenda() {
    let mut sim = farm::grown(20);
    sim.get_mut::<Agenda>().at_tick(1, Reset);
    sim.get_mut::<Agenda>().at_tick(1, Pause);
    let path = record(&mut sim, 10, |sim| {
        sim.frames(15, FRAME);
        send(sim, Sow { count: 2 }, 1);
        send(sim, Resume, 5);
    });
    assert_eq!(replays_as(&sim, farm::fallow(), &path).steps, 15);
}

#[test]
fn what_systems_and_commands_apply_lands_once() {
    #[derive(Serialize, Deserialize)]
    struct Order;
    impl SimCommand for Order {
        const NAME: &'static str = "order";
        fn apply(self, world: &mut World) -> CommandResult {
            world.apply_command(Sow { count: 1 })
        }
    }
    let busy = || {
        let mut sim = farm::fallow();
        let sends = |sender: Res<CommandSender>| sender.send(Order).unwrap();
        sim.add_command::<Order>()
            .add_systems(GameSimulation, sends.run_if(every(7, 0)))
            .add_systems(ManagerUpdate, |world: &mut World| drop(world.apply_command(Order)));
        sim.world_mut().resource_mut::<Agenda>().at_tick(1, Order);
        sim.finish_loading();
        sim
    };
    let mut sim = busy();
    let path = record(&mut sim, 1, |sim| _ = sim.frames(40, FRAME));
    assert_eq!(replays_as(&sim, busy(), &path).commands, 45);
}

#[test]
fn shutdown_ends_the_journal_with_the_final_frame() {
    let (mut sim, file) = (farm::grown(0), NamedTempFile::new().unwrap());
    Recorder::start(sim.world_mut(), file.path(), 1000).unwrap();
    sim.frames(12, FRAME);
    send(&mut sim, Quit, 3);
    assert_eq!(replays_as(&sim, farm::fallow(), file.path()).steps, 13);
}

/// A farm whose rules differ in step 23.
fn altered() -> Harness {
    let mut sim = farm::fallow();
    sim.add_systems(GameSimulation, (|mut it: ResMut<Barn>| it.coins += 1).run_if(every(99, 23)));
    sim
}

#[test]
fn a_replay_names_the_first_step_and_part_that_differ() {
    for (hash_every, first, last_same) in [(1, 23, 22), (10, 30, 20)] {
        let path = record(&mut farm::grown(0), hash_every, |sim| sim.run_steps(50).unwrap());
        let error = replay(&mut altered(), &path).unwrap_err().to_string();
        let expected = format!("step {first}, in farm.barn; it last agreed at step {last_same}");
        assert!(error.ends_with(&expected), "{error}");
    }
}

#[test]
fn hashes_are_checked_only_under_the_model_version_that_wrote_them() {
    let path = record(&mut farm::grown(0), 1, |sim| sim.run_steps(50).unwrap());
    let replayed = replay(altered().insert_resource(ModelVersion::with("farm 2")), &path).unwrap();
    assert_eq!((replayed.steps, replayed.hashes, replayed.complete), (50, 0, true));
    assert_eq!(replayed.other_model.as_deref(), Some(ModelVersion::default().as_str()));
}

#[test]
fn a_cut_journal_plays_to_its_last_whole_record_and_a_damaged_one_is_refused() {
    let (mut sim, start) = (farm::grown(0), farm::save(&farm::grown(0)).len());
    let path = record(&mut sim, 4, |sim| (0..4).for_each(|_| send(sim, Sow { count: 1 }, 3)));
    let (whole, mut fresh) = (std::fs::read(&path).unwrap(), farm::fallow());
    let mut reached = Vec::new();
    for length in (1..whole.len()).rev().step_by(7).rev() {
        std::fs::write(&path, &whole[..length]).unwrap();
        match replay(&mut fresh, &path) {
            Ok(replayed) if !replayed.complete => reached.push(replayed.steps),
            Err(ReplayError::Load(LoadError::CutOff)) if length < start + 100 => {}
            other => panic!("cut at {length}: {other:?}"),
        }
    }
    reached.dedup();
    assert_eq!(reached, [0, 3, 4, 6, 8, 9, 12]);

    let mut random = Random::new(7).stream("damage").clone();
    for _ in 0..300 {
        let (mut damaged, at) = (whole.clone(), random.below(whole.len() as u64) as usize);
        damaged[at] ^= 1 << random.below(8);
        std::fs::write(&path, damaged).unwrap();
        assert!(matches!(replay(&mut fresh, &path), Err(ReplayError::Load(_))), "byte {at}");
    }
    std::fs::write(&path, farm::save(&sim)).unwrap();
    assert_eq!(replay(&mut fresh, &path).unwrap_err().to_string(), "this is not a simloop journal");
}

#[test]
fn damage_under_a_valid_checksum_is_refused_or_played_and_never_panics() {
    let mut sim = farm::grown(0);
    let path = record(&mut sim, 4, |sim| (0..4).for_each(|_| send(sim, Sow { count: 1 }, 3)));
    let (whole, mut bodies, mut at) = (std::fs::read(&path).unwrap(), Vec::new(), 12);
    while at < whole.len() {
        let length = u64::from_le_bytes(*whole[at..].first_chunk().unwrap()) as usize;
        bodies.push(at + 20..at + 20 + length);
        at += 20 + length;
    }
    let (mut random, mut fresh) = (Random::new(8).stream("damage").clone(), farm::fallow());
    let mut refused = 0;
    for _ in 0..200 {
        let body = bodies[random.below(bodies.len() as u64) as usize].clone();
        let mut damaged = whole.clone();
        damaged[body.start + random.below(body.len() as u64) as usize] ^= 1;
        let header = record_header(body.len() as u64, xxh3_64(&damaged[body.clone()]));
        damaged[body.start - 20..body.start].copy_from_slice(&header);
        std::fs::write(&path, damaged).unwrap();
        refused += usize::from(replay(&mut fresh, &path).is_err());
    }
    assert!(refused > 150, "only {refused} were refused");
}
