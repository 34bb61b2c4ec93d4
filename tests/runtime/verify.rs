//! `verify` passes a simulation that keeps the rules, and catches each way of breaking them.

use std::time::SystemTime;

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_simloop::prelude::*;
use bevy_simloop::{Verdict, VerifyError, every, verify, verify_on};
use bevy_time::{Real, Time};
use serde::{Deserialize, Serialize};

use crate::farm::{self, Crop, Sow};
use crate::log;

/// Nothing in the farm reads it, so a difference in it stays there.
#[derive(Resource, Serialize, Deserialize, Clone, Default)]
struct Diary(u64);

const LOADING: u64 = 16;

fn verdict(add: impl Fn(&mut App)) -> Verdict {
    let build = |app: &mut App| {
        app.insert_resource(SimClock::default().with_loading_steps(LOADING as u32));
        add(app.add_plugins(farm::plugin).save_resource::<Diary>("diary"));
        Ok(app.world_mut().apply_command(Sow { count: 12 }).map(drop)?)
    };
    verify_on(&Pool::new(2), 150, build).unwrap()
}

/// Each way that differs, with its first step. The part must be the diary.
fn differing(verdict: &Verdict) -> Vec<(&str, u64)> {
    let ways = verdict.ways.iter().filter_map(|(way, it)| Some((*way, it.as_ref()?)));
    let ways = ways.inspect(|(_, it)| assert_eq!(it.parts, ["diary"], "{verdict}"));
    ways.map(|(way, difference)| (way, difference.step)).collect()
}

#[test]
fn a_simulation_that_keeps_the_rules_passes_quietly() {
    log::start();
    let verdict = verdict(|_| ());
    assert!(verdict.passed() && verdict.ways.len() == 7, "{verdict}");
    assert_eq!(log::lines_with(""), [""; 0]);
}

#[test]
fn a_fault_fails_it_and_is_logged_once_for_all_runs() {
    log::start();
    let verdict = verdict(|app| _ = app.add_systems(Tick, || -> () { panic!("locusts") }));
    assert!(verdict.agrees() && !verdict.passed(), "{verdict}");
    assert!(verdict.to_string().contains("in Tick at step 46: locusts"), "{verdict}");
    assert_eq!(log::lines_with("locusts").len(), 1);
}

#[test]
fn it_catches_a_system_that_reads_the_wall_clock() {
    let reads = |mut diary: ResMut<Diary>| {
        diary.0 = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_nanos() as u64;
    };
    let verdict = verdict(|app| _ = app.add_systems(GameSimulation, reads.run_if(every(999, 53))));
    assert_eq!(differing(&verdict).iter().map(|it| it.1).collect::<Vec<_>>(), [53; 7]);
    assert!(verdict.to_string().contains("DIFFERS  1 thread: first at step 53, in diary"));
    assert!(!verdict.passed());
}

#[test]
fn it_catches_a_system_that_follows_frames() {
    let reads = |time: Res<Time<Real>>, mut diary: ResMut<Diary>| {
        diary.0 = time.elapsed().as_nanos() as u64;
    };
    let verdict = verdict(|app| _ = app.add_systems(Tick, reads));
    assert_eq!(differing(&verdict), [("ragged frames and pauses", LOADING + 30)]);
}

#[test]
fn it_catches_unsaved_state() {
    let counts = |mut count: Local<u64>, mut diary: ResMut<Diary>| {
        *count += 1;
        diary.0 = *count;
    };
    let verdict = verdict(|app| {
        app.add_systems(GameSimulation, counts);
    });
    let [("saved and loaded", step)] = differing(&verdict)[..] else { panic!("{verdict}") };
    assert!((LOADING + 2..=LOADING + 150).contains(&step), "{verdict}");
}

#[test]
fn it_names_the_step_of_a_load_that_loses_a_field() {
    #[derive(Resource, Serialize, Deserialize, Clone, Default)]
    struct Lossy {
        #[serde(skip_deserializing)]
        days: u64,
    }
    let verdict = verdict(|app| {
        app.save_resource::<Lossy>("lossy")
            .add_systems(LoadSimulation, |mut it: ResMut<Lossy>| it.days += 1);
    });
    let text = verdict.to_string();
    assert!(text.contains("DIFFERS  saved and loaded: first at step 16, in lossy"), "{text}");
}

#[test]
fn it_catches_table_order_and_entity_ids() {
    let by_table = |crops: Query<&SimId, With<Crop>>, mut diary: ResMut<Diary>| {
        diary.0 = crops.iter().fold(0, |sum: u64, id| sum.wrapping_mul(31) + id.get() % 31);
    };
    let by_entity = |crops: ById<Entity, With<Crop>>, mut diary: ResMut<Diary>| {
        diary.0 = crops.iter().next().map_or(0, |(_, entity)| entity.to_bits());
    };
    let tables = verdict(|app| _ = app.add_systems(LoadSimulation, by_table));
    let entities = verdict(|app| _ = app.add_systems(LoadSimulation, by_entity));
    assert_eq!(differing(&tables), [("shuffled tables", 1)]);
    assert_eq!(differing(&entities), [("shuffled tables", 1)]);
}

#[test]
fn it_catches_a_result_that_depends_on_the_thread_count() {
    let reads = |pool: Res<Pool>, mut diary: ResMut<Diary>| diary.0 = pool.threads() as u64;
    let verdict = verdict(|app| _ = app.add_systems(GameSimulation, reads));
    assert_eq!(differing(&verdict), [("1 thread", LOADING + 1), ("7 threads", LOADING + 1)]);
}

#[test]
fn it_reports_a_component_that_is_not_saved() {
    #[derive(Component)]
    struct Weeds;
    let verdict = verdict(|app| _ = app.world_mut().spawn((Crop { height_m: 0.0 }, Weeds)));
    assert!(!verdict.passed() && differing(&verdict).is_empty());
    assert!(verdict.to_string().contains("::Weeds is neither saved nor declared transient"));
}

#[test]
fn a_run_that_cannot_be_made_is_an_error_and_no_verdict() {
    assert!(matches!(verify(1, |_| Err("no map".into())), Err(VerifyError::Build(_))));
    let halts = |app: &mut App| {
        app.add_systems(Tick, (|| -> () { panic!("leak") }).in_set(bevy_simloop::Critical));
        Ok(())
    };
    assert!(matches!(verify(60, halts), Err(VerifyError::Run(_))));
}
