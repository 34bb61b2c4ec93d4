//! Every command reaches every world, once.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use bevy_app::{App, Update};
use bevy_ecs::prelude::*;
use bevy_simloop::commands::{Pause, Quit, Reset, Seek, SetPreference, SetSpeed, Step};
use bevy_simloop::lockstep::HostPlugin;
use bevy_simloop::prelude::*;
use bevy_simloop::serde_json::json;
use bevy_simloop::{
    CommandApplied, FaultPolicy, HistoryAppExt, HistoryPlugin, Link, Preference, Recorder,
    ThreadedManager, replay,
};
use serde::{Deserialize, Serialize};

use crate::farm::{self, Sow};
use crate::table::{Grant, Granted, Table, frame, game, holds, send, status};

fn table_with(set_up: impl Fn(&mut App)) -> Table {
    let mut table = Table::new(HostPlugin::new(4).check_every(1), &set_up);
    table.join("Ada", &set_up);
    table.join("Bo", &set_up);
    table
}

#[test]
fn a_followers_command_is_answered_once_it_shows_there() {
    let mut table = table_with(|_| {});
    assert_eq!(table.ask(0, Sow { count: 3 }).unwrap().get("sown").unwrap(), 3);
    table.ask(1, Grant { coins: 5 }).unwrap();
    assert_eq!(table.followers[1].get::<Granted>().0, 5);
    let refusal = table.ask(1, Sow { count: 500 }).unwrap_err();
    assert_eq!(
        (refusal.path(), refusal.cause()),
        (&["count".to_owned()][..], "the field is too small")
    );

    let reply = table.followers[0].world_mut().apply_command(Grant { coins: 20 }).unwrap();
    assert_eq!(reply.get("relayed").unwrap(), true);
    assert!(table.followers[0].get::<Granted>().0 < 20);
    table.host.world_mut().apply_command(Grant { coins: 100 }).unwrap();
    table.frames(300);
    table.assert_agreed();
    assert_eq!(table.host.get::<Granted>().0, 125);
}

#[derive(Serialize, Deserialize)]
struct Festival;

impl SimCommand for Festival {
    const NAME: &'static str = "festival";

    fn apply(self, world: &mut World) -> CommandResult {
        world.resource::<CommandSender>().send(Grant { coins: 1000 }).unwrap();
        world.apply_command(Grant { coins: 10_000 })
    }
}

#[test]
fn what_systems_managers_observers_and_commands_send_is_applied_once() {
    let mut table = table_with(|app| {
        let at = |frame| move |clock: Res<SimClock>| clock.frame_index() == frame;
        let grant = |coins| move |sender: Res<CommandSender>| sender.send(Grant { coins }).unwrap();
        let once_late = |clock: Res<SimClock>, mut done: Local<bool>| {
            clock.frame_index() > 120 && !std::mem::replace(&mut *done, true)
        };
        app.add_command::<Festival>()
            .add_systems(GameSimulation, grant(1).run_if(at(100)))
            .add_systems(ManagerUpdate, grant(10).run_if(once_late))
            .add_observer(|applied: On<CommandApplied>, sender: Res<CommandSender>| {
                if applied.command.name() == Festival::NAME {
                    sender.send(Grant { coins: 100 }).unwrap();
                }
            });
    });
    table.ask(0, Festival).unwrap();
    table.frames(200);
    table.assert_agreed();
    assert_eq!(table.host.get::<Granted>().0, 11_111);
}

/// Grants one coin, when it is told to.
struct Patron {
    sender: CommandSender,
    /// The number of patrons that have yet to give.
    to_give: Arc<AtomicU64>,
    has_given: bool,
}

impl ThreadedManager for Patron {
    const NAME: &'static str = "patron";
    type Input = ();
    type Output = ();

    fn update(&mut self, _: &Link<(), ()>) -> Result {
        if self.to_give.load(SeqCst) > 0 && !std::mem::replace(&mut self.has_given, true) {
            self.sender.send(Grant { coins: 1 })?;
            self.to_give.fetch_sub(1, SeqCst);
        }
        Ok(())
    }
}

#[test]
fn what_a_managers_thread_sends_is_applied_once() {
    let to_give = Arc::new(AtomicU64::new(0));
    let mut table = table_with(|app| {
        let sender = app.world().resource::<CommandSender>().clone();
        app.add_threaded_manager(Patron { sender, to_give: to_give.clone(), has_given: false });
    });
    to_give.store(3, SeqCst);
    table.until(|_| {
        std::thread::sleep(farm::ms(10));
        to_give.load(SeqCst) == 0
    });
    table.frames(10);
    table.assert_agreed();
    assert_eq!(table.host.get::<Granted>().0, 1);
}

#[test]
fn a_players_input_in_update_is_relayed() {
    let mut table = Table::for_two();
    let click = |sender: Res<CommandSender>, clock: Res<SimClock>, mut done: Local<bool>| {
        if clock.frame_index() > 80 && !std::mem::replace(&mut *done, true) {
            sender.send(Grant { coins: 7 }).unwrap();
        }
    };
    table.join("Bo", |app| _ = app.add_systems(Update, click));
    table.frames(60);
    table.assert_agreed();
    assert_eq!(table.host.get::<Granted>().0, 7);
}

#[test]
fn the_agendas_time_controls_act_through_the_host_alone() {
    let mut table = Table::new(HostPlugin::new(1).check_every(1), |app| {
        let mut agenda = app.world_mut().resource_mut::<Agenda>();
        agenda.at_tick(3, SetSpeed::new(2.0));
        agenda.at_tick(4, Grant { coins: 1 });
        agenda.at_tick(4, Pause);
        agenda.at_tick(6, Quit);
    });
    table.join("Ada", |_| {});
    table.until(|table| holds(&table.followers[0]) == ["operator"]);
    assert_eq!((frame(&table.followers[0]), table.followers[0].get::<Granted>().0), (120, 1));
    assert_eq!(table.followers[0].hash(), table.host.hash());

    table.host.get_mut::<Holds>().resume();
    table.until(|table| holds(&table.followers[0]) == ["host lost"]);
    table.frames(5);
    assert_eq!(table.followers[0].hash(), table.host.hash());
    assert!(table.followers[0].should_exit().is_none());
}

#[test]
fn a_load_a_reset_and_a_seek_on_the_host_carry_to_all() {
    let mut table = table_with(|app| _ = app.add_plugins(HistoryPlugin::default()));
    let save = farm::save(&table.host);
    table.frames(100);
    farm::load(&mut table.host, &save).unwrap();
    table.frames(200);
    table.assert_agreed();

    let present = frame(&table.host);
    for goal in [present - 150, present - 140] {
        table.host.seek(goal).unwrap();
        table.assert_agreed();
        assert_eq!(frame(&table.followers[0]), goal);
    }
    let refusal = table.ask(0, Grant { coins: 1 }).unwrap_err();
    assert!(refusal.cause().contains("showing the past"), "{refusal}");
    table.host.get_mut::<Holds>().resume();
    table.until(|table| frame(&table.host) > present + 20);
    table.assert_agreed();

    table.host.world_mut().apply_command(Reset).unwrap();
    table.assert_agreed();
    assert_eq!(frame(&table.followers[1]), 0);
    assert_eq!(table.lines[0].get().tries, 1);
}

#[test]
fn the_steps_of_a_seek_do_not_count_as_those_that_a_follower_asked_for() {
    let history = || HistoryPlugin::default().keyframe_every(u64::MAX);
    let mut table = Table::new(HostPlugin::new(1), |app| _ = app.add_plugins(history()));
    table.join("Ada", |_| {});
    table.assert_agreed();
    // With no budget a frame has eight steps, so the steps and the seek each last for several.
    table.host.get_mut::<SimSettings>().frame_budget = Duration::ZERO;
    let (answer, present) = (send(&table.followers[0], Step::new(40)), frame(&table.host));
    table.until(|table| frame(&table.host) > present);
    table.host.world_mut().apply_command(Seek::new(45)).unwrap();
    table.until(|table| frame(&table.followers[0]) == 45);
    table.assert_agreed();
    let refusal = answer.try_recv().unwrap().unwrap_err();
    assert_eq!(refusal.cause(), "32 of the steps did not run on the host");
}

#[test]
fn a_follower_refuses_a_seek_and_keeps_its_own_affairs_local() {
    let mut table = table_with(|app| _ = app.add_plugins(HistoryPlugin::default()));
    let refusal = table.ask(0, Seek::new(55)).unwrap_err();
    assert_eq!(refusal.cause(), "this world follows a host; send `seek` there");
    table.ask(0, SetPreference::new(Preference::FrameRate)).unwrap();
    assert_eq!(table.host.get::<SimSettings>().preference, Preference::Balanced);

    send(&table.followers[0], Quit);
    table.until(|table| status(&table.host).followers == 1);
    assert!(table.host.should_exit().is_none());
}

#[test]
fn a_journal_that_a_follower_records_replays() {
    let mut table = Table::for_two();
    let path = table.folder.path().join("game.simlog");
    Recorder::start(table.followers[0].world_mut(), &path, 20).unwrap();
    table.ask(0, Sow { count: 2 }).unwrap();
    table.frames(100);
    table.assert_agreed();
    Recorder::finish(table.followers[0].world_mut()).unwrap();

    let mut again = game();
    assert_eq!(replay(&mut again, &path).unwrap().commands, 1);
    assert_eq!(again.hash(), table.host.hash());
}

#[test]
fn a_fault_halts_all_and_one_release_frees_all_even_one_who_joined_meanwhile() {
    fn flood(clock: Res<SimClock>) -> Result {
        if clock.frame_index() == 100 { Err("the dam broke".into()) } else { Ok(()) }
    }
    let set_up = |app: &mut App| {
        app.insert_resource(FaultPolicy::Halt).add_systems(GameSimulation, flood);
    };
    let mut table = table_with(set_up);
    table.frames(100);
    table.join("Cy", set_up);
    assert_eq!(holds(&table.host).len(), 1);
    for follower in &table.followers {
        assert_eq!((frame(follower), holds(follower)), (100, holds(&table.host)));
    }
    table.ask(2, json!({ "do": "release", "name": "flood" })).unwrap();
    table.until(|table| frame(&table.followers[2]) > 150);
    table.assert_agreed();
}
