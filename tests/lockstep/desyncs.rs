//! A system that is wrong on purpose, on one side only.

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_simloop::lockstep::HostPlugin;
use bevy_simloop::prelude::*;
use bevy_simloop::{Snapshot, StateDiff};
use serde::{Deserialize, Serialize};

use crate::log;
use crate::table::{Grant, Granted, Table, holds, send, status};

#[derive(Component, Clone, Serialize, Deserialize)]
struct Scarecrow {
    tilt: u32,
}

fn scarecrows(app: &mut App) {
    app.save_component::<Scarecrow>("scarecrow");
}

/// A host with a sound follower, and one whose scarecrow tilts at the frames that `is_wrong` picks.
fn table(host: HostPlugin, is_wrong: fn(u64) -> bool) -> Table {
    let mut table = Table::new(host, |app| {
        scarecrows(app);
        app.world_mut().spawn((Scarecrow { tilt: 0 }, Name::new("Sam")));
    });
    table.join("Ada", scarecrows);
    table.join("Bo", |app| {
        scarecrows(app);
        app.add_systems(
            GameSimulation,
            move |mut one: Single<&mut Scarecrow>, clock: Res<SimClock>| {
                one.tilt += u32::from(is_wrong(clock.frame_index()));
            },
        );
    });
    table
}

#[test]
fn both_sides_name_the_first_difference_keep_the_states_and_repair_it() {
    log::start();
    let mut table = table(HostPlugin::new(2).check_every(1), |frame| frame == 100);
    table.frames(100);
    table.assert_agreed_after(1);
    let said =
        "desync: at frame 100, from the host to follower Bo: scarecrow: #1 \"Sam\" tilt: 0 -> 1";
    assert_eq!(log::lines_with("desync: at"), [said; 2]);

    for (side, name) in [(&table.host, "host"), (&table.followers[1], "Bo")] {
        let desync = status(side).last_desync.clone().unwrap();
        assert_eq!((desync.frame, desync.agreed_frame, desync.entity), (100, 99, Some(1)));
        assert_eq!(
            (desync.part.unwrap(), desync.field.unwrap()),
            ("scarecrow".into(), "tilt".into())
        );
        let folder = desync.folder.unwrap();
        assert_eq!(folder, table.folder.path().join(name).join("frame-100"));
        let [host, follower] = ["host.simsave", "follower.simsave"]
            .map(|file| Snapshot::open(folder.join(file)).unwrap());
        let diff = StateDiff::between(&host, &follower, side.world());
        assert_eq!(diff.to_string(), "scarecrow: 1 difference\n  #1 \"Sam\" tilt: 0 -> 1");
    }
    assert_eq!((status(&table.followers[0]).desyncs, table.lines[1].get().tries), (0, 1));
}

#[test]
fn a_desync_is_found_with_the_default_checks_and_loses_no_command() {
    let mut table = table(HostPlugin::new(2), |frame| frame == 100);
    table.lines[1].get().to_host.delays_ms = vec![100];
    let mut answers = Vec::new();
    table.until(|table| {
        answers.push(send(&table.followers[1], Grant { coins: 1 }));
        status(&table.host).last_desync.as_ref().is_some_and(|desync| desync.folder.is_some())
    });
    table.frames(30);
    table.assert_agreed_after(1);
    assert!(answers.iter().all(|answer| answer.try_recv().unwrap().is_ok()));
    assert_eq!(table.host.get::<Granted>().0, answers.len() as u64);
    let desync = status(&table.host).last_desync.clone().unwrap();
    assert!(desync.agreed_frame < 100 && desync.frame >= 100, "{desync:?}");
}

#[test]
fn a_follower_that_keeps_differing_is_repaired_three_times_and_then_gives_up() {
    let mut table = table(HostPlugin::new(2).check_every(5), |frame| frame >= 100);
    table.frames(600);
    let bo = table.followers.pop().unwrap();
    assert_eq!(status(&bo).error.as_deref(), Some("the worlds differ again after 3 repairs"));
    assert_eq!(
        (status(&bo).gave_up, status(&bo).desyncs, holds(&bo)),
        (true, 4, vec!["host lost".into()])
    );
    assert_eq!(table.lines[1].get().tries, 1);
    table.assert_agreed_after(4);
}
