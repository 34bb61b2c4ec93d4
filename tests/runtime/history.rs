//! A seek gives the very state that a frame had, and the past plays as it did the first time.

mod budget;
mod mixed;

use std::time::Duration;

use bevy_ecs::prelude::*;
use bevy_simloop::commands::{Branch, Pause, Release, Reset, Resume, Seek, SetSpeed};
use bevy_simloop::prelude::*;
use bevy_simloop::{
    Branched, Fault, FaultPolicy, Harness, History, HistoryAppExt, HistoryPlugin, Player,
    SeekEnded, StateHash, every,
};
use serde::{Deserialize, Serialize};

use crate::farm::{self, Barn, FRAME, Notes, Sow, take_notes};
use crate::log;
use crate::player::{fed, record};

/// A paused farm of twelve crops, with a keyframe every 40 steps.
fn kept(add: impl FnOnce(&mut Harness)) -> Harness {
    let mut sim = farm::fallow();
    sim.add_plugins(HistoryPlugin::default().keyframe_every(40));
    add(&mut sim);
    order(&mut sim, Sow { count: 12 });
    order(sim.finish_loading(), Pause);
    sim
}

#[track_caller]
fn order(sim: &mut Harness, command: impl SimCommand) {
    sim.world_mut().apply_command(command).unwrap();
}

fn frame(sim: &Harness) -> u64 {
    sim.get::<SimClock>().frame_index()
}

/// Runs `steps` steps, and returns the hash of each frame from this one on.
fn hashes(sim: &mut Harness, steps: u64, mut at_frame: impl FnMut(&mut Harness)) -> Vec<StateHash> {
    let hash_and_step = |step| {
        at_frame(sim);
        // This applies what the last step has sent.
        sim.frame(Duration::ZERO);
        let hash = sim.hash();
        sim.run_steps(u64::from(step < steps)).unwrap();
        hash
    };
    (0..=steps).map(hash_and_step).collect()
}

fn sow_now_and_then(sim: &mut Harness) {
    if frame(sim).is_multiple_of(20) && frame(sim) > 0 {
        order(sim, Sow { count: 1 });
    }
}

#[test]
fn a_seek_to_any_frame_gives_its_hash_with_jobs_in_flight() {
    let mut sim = kept(|_| {});
    let hashes = hashes(&mut sim, 150, sow_now_and_then);
    assert!(sim.get::<Jobs>().backlog().depth > 0 || sim.get::<Barn>().coins > 0);
    for frame in (0..=150).map(|index| index * 37 % 151) {
        sim.seek(frame).unwrap();
        assert_eq!(sim.hash(), hashes[frame as usize], "frame {frame}");
        let history = sim.get::<History>();
        assert_eq!((history.oldest_frame(), history.newest_frame()), (0, 150));
        assert_eq!(history.is_in_past(), frame < 150);
    }
}

#[test]
fn a_seek_pauses_and_keeps_the_speed_and_one_outside_changes_nothing() {
    let mut sim = kept(|_| {});
    order(&mut sim, SetSpeed::new(2.0));
    order(&mut sim, Resume);
    sim.frames(25, FRAME);
    let hash = sim.hash();
    let refusal = sim.seek(51).unwrap_err().to_string();
    assert_eq!(refusal, "frame: 51 is outside the history, which goes from 0 to 50");
    assert!(sim.hash() == hash && !sim.get::<Holds>().is_paused());

    sim.seek(7).unwrap();
    assert_eq!(sim.get::<Holds>().paused_by(), [Hold::Operator]);
    assert_eq!((sim.frames(5, FRAME), sim.get::<SimSpeed>().selected_speed()), (0, 2.0));
}

#[test]
fn resuming_plays_the_future_once_and_goes_on_into_the_present() {
    let busy = |sim: &mut Harness| {
        let sends = |sender: Res<CommandSender>| sender.send(Sow { count: 1 }).unwrap();
        sim.add_systems(GameSimulation, sends.run_if(every(10, 0)));
    };
    let (mut sim, mut straight) = (kept(busy), kept(busy));
    let hashes = hashes(&mut sim, 100, sow_now_and_then);
    sim.seek(15).unwrap();
    order(&mut sim, Resume);
    for hash in &hashes[16..] {
        assert_eq!((sim.frame(FRAME), &sim.hash()), (1, hash));
    }
    assert!(!sim.get::<History>().is_in_past() && sim.get::<History>().error().is_none());
    assert_eq!(sim.frames(25, FRAME), 25);
    self::hashes(&mut straight, 100, sow_now_and_then);
    straight.run_steps(25).unwrap();
    assert_eq!((sim.hash(), sim.get::<History>().newest_frame()), (straight.hash(), 125));
}

#[test]
fn only_a_branch_or_a_command_that_changes_the_world_drops_the_future() {
    let mut sim = kept(|sim| {
        let sends = |world: &mut World| drop(world.apply_command(Sow { count: 0 }));
        sim.init_resource::<Notes>()
            .add_systems(ManagerUpdate, sends)
            .add_observer(|at: On<SeekEnded>, mut notes: ResMut<Notes>| {
                notes.0.push(format!("seek {}", at.frame))
            })
            .add_observer(|at: On<Branched>, mut notes: ResMut<Notes>| {
                notes.0.push(format!("branch {}", at.frame))
            });
    });
    let newest = |sim: &Harness| sim.get::<History>().newest_frame();
    sim.run_steps(100).unwrap();
    sim.seek(90).unwrap();
    sim.world_mut().apply_command(Sow { count: 500 }).unwrap_err();
    order(&mut sim, SetSpeed::new(3.0));
    sim.frames(3, FRAME);
    assert_eq!(newest(&sim), 100);

    let reply = sim.world_mut().apply_command(Branch).unwrap();
    assert_eq!((reply.get("dropped_steps").unwrap().as_u64(), newest(&sim)), (Some(10), 90));
    sim.seek(50).unwrap();
    sim.get::<CommandSender>().send(Sow { count: 3 }).unwrap();
    let hashes = hashes(&mut sim, 20, |_| {});
    assert_eq!(newest(&sim), 70);
    assert_eq!(take_notes(&mut sim), "seek 90 branch 90 seek 50 branch 50");
    for frame in [60, 50] {
        sim.seek(frame).unwrap();
        assert_eq!(sim.hash(), hashes[frame as usize - 50]);
    }
}

#[test]
fn the_agenda_shows_as_it_did_and_neither_pauses_nor_resets_twice() {
    let mut sim = kept(|sim| {
        sim.get_mut::<Agenda>().at_tick(1, Sow { count: 2 });
        sim.get_mut::<Agenda>().at_tick(2, Pause);
        sim.get_mut::<Agenda>().at_tick(3, Reset);
        sim.get_mut::<Agenda>().at_tick(3, Sow { count: 4 });
    });
    sim.run_steps(30).unwrap();
    let before_the_event = sim.hash();
    order(&mut sim, Resume);
    assert_eq!(sim.frames(40, FRAME), 30);
    let paused_by_the_agenda = sim.hash();
    sim.run_steps(30).unwrap();
    let before_the_reset = sim.hash();
    sim.run_steps(5).unwrap();
    let present = sim.hash();

    for (frame, hash) in
        [(60, paused_by_the_agenda), (90, before_the_reset), (30, before_the_event)]
    {
        sim.seek(Seek::new(frame).in_span(0)).unwrap();
        assert_eq!(sim.hash(), hash, "frame {frame}");
    }
    order(&mut sim, Resume);
    sim.frames(65, FRAME);
    assert_eq!((sim.hash(), sim.get::<History>().spans().count()), (present, 2));
}

#[test]
fn it_goes_across_loads_that_turn_the_frames_back_and_on() {
    let (mut sim, [early, late]) =
        (kept(|_| {}), [50, 300].map(|steps| farm::save(&farm::grown(steps))));
    let first = hashes(&mut sim, 90, sow_now_and_then);
    farm::load(&mut sim, &early).unwrap();
    let second = hashes(&mut sim, 20, |_| {});
    let refusal = sim.seek(80).unwrap_err().to_string();
    assert!(refusal.ends_with("past the present, 70; before a load, span 0 had it"), "{refusal}");
    farm::load(&mut sim, &late).unwrap();
    let third = hashes(&mut sim, 10, |_| {});
    assert!(sim.seek(200).unwrap_err().to_string().ends_with("a load has skipped 200"));

    for (seek, hash) in [
        (Seek::new(60), &second[10]),
        (Seek::new(60).in_span(0), &first[60]),
        (Seek::new(305), &third[5]),
        (Seek::new(85), &first[85]),
    ] {
        sim.seek(seek).unwrap();
        assert_eq!(&sim.hash(), hash, "{seek:?}");
    }
    sim.run_steps(5 + 20 + 10).unwrap();
    assert!(sim.hash() == third[10] && !sim.get::<History>().is_in_past());
}

#[test]
fn faults_come_back_as_they_were_with_their_halts() {
    fn blight(clock: Res<SimClock>) {
        assert!(!(35..=38).contains(&clock.step()), "blight");
    }
    let faults = |sim: &Harness| sim.get::<Faults>().iter().cloned().collect::<Vec<Fault>>();
    let mut sim = kept(|sim| _ = sim.add_systems(GameSimulation, blight));
    let mut listed = Vec::new();
    let hashes = hashes(&mut sim, 60, |sim| {
        if frame(sim) == 50 {
            order(sim, Release::new("blight"));
        }
        listed.push(faults(sim));
    });
    for frame in [45, 34, 36, 55, 60] {
        sim.seek(frame).unwrap();
        assert_eq!(
            (sim.hash(), faults(&sim)),
            (hashes[frame as usize].clone(), listed[frame as usize].clone())
        );
    }

    let mut sim =
        kept(|sim| _ = sim.add_systems(GameSimulation, blight).insert_resource(FaultPolicy::Halt));
    sim.run_steps(60).unwrap_err();
    let halted = (sim.hash(), faults(&sim));
    sim.seek(20).unwrap();
    assert!(!sim.get::<Faults>().is_halted());
    sim.seek(35).unwrap();
    assert!(sim.get::<Faults>().is_halted() && (sim.hash(), faults(&sim)) == halted);
}

#[test]
fn a_past_that_plays_differently_is_reported_and_the_present_is_kept() {
    log::start();
    let counts = |mut barn: ResMut<Barn>, mut unsaved: Local<u64>| {
        *unsaved += 1;
        barn.coins = *unsaved;
    };
    let mut sim = kept(|sim| _ = sim.add_systems(GameSimulation, counts));
    sim.run_steps(50).unwrap();
    let present = sim.hash();
    sim.seek(30).unwrap();
    sim.run_steps(20).unwrap();
    let error = sim.get::<History>().error().unwrap();
    assert!(
        error.starts_with("by frame 40 the past has played differently")
            && error.contains("farm.barn")
    );
    assert_eq!((log::lines_with("played differently").len(), sim.hash()), (1, present));
}

#[test]
fn an_edit_of_the_world_itself_is_kept_once_it_is_noted() {
    let mut sim = kept(|_| {});
    sim.run_steps(10).unwrap();
    sim.get_mut::<Barn>().grain_kg = 77.0;
    History::note_edit(sim.world_mut());
    let hashes = hashes(&mut sim, 10, |_| {});
    sim.seek(5).unwrap();
    sim.run_steps(9).unwrap();
    assert_eq!(sim.hash(), hashes[4]);
}

#[test]
fn a_long_seek_shows_its_progress_refuses_edits_and_gives_way_to_another() {
    let mut sim = farm::fallow();
    let clock = sim.wall_clock();
    sim.add_plugins(HistoryPlugin::default().keyframe_every(1000))
        .add_systems(GameSimulation, move || clock.advance(Duration::from_millis(5)));
    sim.run_steps(200).unwrap();
    order(&mut sim, Seek::new(160));
    sim.frames(10, FRAME);
    assert_eq!(sim.get::<History>().seeking(), Some((160, 0.5)));
    let refusal = sim.world_mut().apply_command(Sow { count: 1 }).unwrap_err();
    assert!(refusal.to_string().contains("a seek is under way"));
    sim.seek(200).unwrap();
    assert_eq!((frame(&sim), sim.get::<History>().is_in_past()), (200, false));
}

#[test]
fn a_journal_leaves_out_a_look_at_the_past_and_holds_a_branch() {
    let mut sim = kept(|_| {});
    let (recording, wire) = record(&mut sim, 10);
    hashes(&mut sim, 60, sow_now_and_then);
    let mut journal = wire.take();
    for frame in [10, 45, 60, 30] {
        sim.seek(frame).unwrap();
    }
    sim.run_steps(30).unwrap();
    assert!(wire.take().is_empty());

    sim.run_steps(5).unwrap();
    sim.seek(25).unwrap();
    order(&mut sim, Sow { count: 7 });
    sim.run_steps(20).unwrap();
    sim.seek(33).unwrap();
    recording.finish(sim.world_mut()).unwrap();
    journal.extend(wire.take());
    let mut again = fed(farm::fallow(), &journal);
    let played = Player::play(&mut again, u64::MAX).unwrap();
    assert_eq!((played.steps, played.complete, again.hash()), (85, true, sim.hash()));
}

#[test]
fn a_games_own_seek_wins() {
    #[derive(Serialize, Deserialize)]
    struct Hide;
    impl SimCommand for Hide {
        const NAME: &'static str = "seek";
        fn apply(self, _: &mut World) -> CommandResult {
            Ok(Reply::default().with("found", true))
        }
    }
    let mut sim = kept(|sim| _ = sim.add_command::<Hide>());
    sim.run_steps(9).unwrap();
    assert!(sim.world_mut().apply_command(Hide).unwrap().get("found").is_some());
    sim.seek(4).unwrap();
    assert_eq!(frame(&sim), 4);
}
