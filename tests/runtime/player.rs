//! A recording goes to any sink, and a player follows it bit by bit.

use std::io::{self, Write};
use std::sync::{Arc, Mutex};

use bevy_ecs::prelude::*;
use bevy_simloop::commands::{Pause, Reset};
use bevy_simloop::prelude::*;
use bevy_simloop::{CommandApplied, Harness, LoadError, Player, Recording, ReplayError, every};
use serde::{Deserialize, Serialize};

use crate::farm::{self, Barn, Crop, FRAME, Notes, Sow, take_notes};

#[derive(Clone, Default)]
pub struct Wire(Arc<Mutex<Vec<u8>>>);

impl Wire {
    pub fn take(&self) -> Vec<u8> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

impl Write for Wire {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn record(sim: &mut Harness, hash_every: u64) -> (Recording, Wire) {
    let wire = Wire::default();
    (Recording::start(sim.world_mut(), wire.clone(), hash_every).unwrap(), wire)
}

pub fn fed(mut sim: Harness, bytes: &[u8]) -> Harness {
    Player::start(sim.world_mut());
    Player::feed(sim.world_mut(), bytes).unwrap();
    sim
}

#[test]
fn each_applied_command_raises_an_event_whoever_sent_it() {
    #[derive(Serialize, Deserialize)]
    struct Order;
    impl SimCommand for Order {
        const NAME: &'static str = "order";
        fn apply(self, world: &mut World) -> CommandResult {
            world.apply_command(Sow { count: 1 })
        }
    }
    let note = |applied: On<CommandApplied>, mut notes: ResMut<Notes>| {
        let CommandApplied { command, frame, origin, recorded, .. } = &*applied;
        notes.0.push(format!("{}@{frame}:{origin:?}:{recorded}", command.name()));
    };
    let sends = |sender: Res<CommandSender>| sender.send(Sow { count: 1 }).unwrap();
    let mut sim = farm::fallow();
    sim.init_resource::<Notes>().add_observer(note).add_command::<Order>();
    sim.add_systems(GameSimulation, sends.run_if(every(99, 2)));
    sim.finish_loading();
    let clock = *sim.get::<SimClock>();
    sim.get_mut::<Agenda>().delay(&clock, 4, Sow { count: 1 });
    sim.run_steps(5).unwrap();
    sim.world_mut().apply_command(Order).unwrap();
    sim.world_mut().apply_command(Sow { count: 999 }).unwrap_err();
    let sender = sim.get::<CommandSender>().clone();
    std::thread::spawn(move || sender.send(Pause)).join().unwrap().unwrap();
    sim.frame(FRAME);
    assert_eq!(
        take_notes(&mut sim),
        "sow@2:Simulation:true sow@4:Agenda:false sow@5:Outside:false order@5:Outside:true \
         pause@5:Outside:false"
    );
}

#[test]
fn a_player_stops_at_any_frame_with_the_hash_that_it_had() {
    let (mut sim, earlier) = (farm::grown(30), farm::save(&farm::grown(44)));
    let (recording, wire) = record(&mut sim, 25);
    let mut hashes = Vec::new();
    for step in 0..120 {
        match step {
            50 => farm::load(&mut sim, &earlier).unwrap(),
            100 => drop(sim.world_mut().apply_command(Reset)),
            _ if step % 9 == 0 => drop(sim.world_mut().apply_command(Sow { count: 2 })),
            _ => {}
        }
        hashes.push(sim.hash());
        sim.run_steps(1).unwrap();
    }
    recording.finish(sim.world_mut()).unwrap();

    let mut again = fed(farm::fallow(), &[]);
    wire.take().chunks(3).for_each(|piece| Player::feed(again.world_mut(), piece).unwrap());
    for (step, hash) in (0..).zip(hashes) {
        assert_eq!(Player::play(&mut again, step.min(1)).unwrap().steps, step);
        assert_eq!(again.hash(), hash, "after {step} steps");
    }
    assert!(Player::play(&mut again, 50).unwrap().complete);
    assert_eq!(again.hash(), sim.hash());
}

#[test]
fn a_live_player_runs_at_its_own_pace_and_never_passes_the_recording() {
    let mut host = farm::grown(0);
    let (recording, wire) = record(&mut host, 7);
    let (unrelated, _) = record(&mut host, 1);
    drop(unrelated);
    let mut follower = fed(farm::fallow(), &[]);
    assert_eq!(follower.frames(3, FRAME), 0);
    for _ in 0..8 {
        host.world_mut().apply_command(Sow { count: 1 }).unwrap();
        host.run_steps(10).unwrap();
        recording.mark_frame(host.world());
        Player::feed(follower.world_mut(), &wire.take()).unwrap();
        follower.get::<CommandSender>().send(Sow { count: 5 }).unwrap();
        assert_eq!(follower.frames(15, FRAME), 10);
        assert_eq!(follower.hash(), host.hash());
    }
    assert_eq!(follower.get::<Player>().progress().hashes, 11);
    Player::stop(follower.world_mut());
    assert_eq!(follower.frames(5, FRAME), 5);
}

/// A farm that is large enough for its hashes to be worked out beside the steps.
fn estate() -> Harness {
    let mut sim = farm::bare();
    sim.save_component::<Crop>("farm.crop").save_resource::<Barn>("barn").add_command::<Sow>();
    sim.world_mut().spawn_batch((0..5000).map(|_| Crop { height_m: 0.0 }));
    sim
}

#[test]
fn a_large_worlds_records_keep_their_order_and_its_hashes_are_checked() {
    let mut host = estate();
    let (recording, wire) = record(host.finish_loading(), 2);
    for _ in 0..12 {
        host.run_steps(1).unwrap();
        host.world_mut().apply_command(Sow { count: 1 }).unwrap();
    }
    recording.finish(host.world_mut()).unwrap();
    let journal = wire.take();
    let played = Player::play(&mut fed(estate(), &journal), u64::MAX).unwrap();
    assert_eq!((played.commands, played.hashes, played.complete), (12, 7, true));

    let mut wrong = fed(estate(), &journal);
    wrong.add_systems(
        GameSimulation,
        (|mut barn: ResMut<Barn>| barn.coins += 1).run_if(every(99, 5)),
    );
    assert!(wrong.frames(20, FRAME) <= 8);
    let failure = wrong.get::<Player>().failure();
    assert!(
        matches!(failure, Some(ReplayError::Differs { step: 6, agreed: 4, .. })),
        "{failure:?}"
    );
}

#[test]
fn damaged_bytes_are_refused_and_what_came_before_still_plays() {
    let mut host = farm::grown(0);
    let (recording, wire) = record(&mut host, 5);
    host.run_steps(10).unwrap();
    let whole = wire.take();
    recording.finish(host.world_mut()).unwrap();
    let rest = wire.take();
    for at in 0..rest.len() {
        let (mut again, mut damaged) = (fed(farm::fallow(), &whole), rest.clone());
        damaged[at] ^= 4;
        let refusal = Player::feed(again.world_mut(), &damaged);
        assert!(matches!(refusal, Err(LoadError::Damaged(_))), "byte {at}: {refusal:?}");
        if at % 40 == 0 {
            assert!(Player::feed(again.world_mut(), &rest).is_err());
            assert_eq!(Player::play(&mut again, 99).unwrap().steps, 10);
        }
    }
}

#[test]
fn a_sink_that_fails_ends_its_recording_and_nothing_else() {
    let mut sim = farm::grown(0);
    let full = io::Cursor::new(vec![0; farm::save(&sim).len() + 100].into_boxed_slice());
    let failing = Recording::start(sim.world_mut(), full, 1).unwrap();
    let (recording, wire) = record(&mut sim, 1);
    sim.run_steps(10).unwrap();
    assert!(failing.failure().is_some() && failing.finish(sim.world_mut()).is_err());
    recording.finish(sim.world_mut()).unwrap();
    assert_eq!(Player::play(&mut fed(farm::fallow(), &wire.take()), 99).unwrap().steps, 10);
}
