//! Systems side by side, which must give what they give one at a time.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Barrier, Mutex};
use std::time::{Duration, Instant};

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::ScheduleConfigs;
use bevy_ecs::system::ScheduleSystem;
use bevy_simloop::prelude::*;
use bevy_simloop::{Activity, CommandApplied, CommandOrigin, Harness};
use serde::{Deserialize, Serialize};

use crate::checks::*;

fn overlap(app: &mut App) -> &mut App {
    app.world_mut().resource_mut::<SimSettings>().overlap = true;
    app.insert_resource(Pool::new(2))
}

fn be_costly() {
    std::thread::sleep(Duration::from_micros(60));
}

#[derive(Resource, Serialize, Deserialize, Clone, Default)]
struct Store<const N: usize>(u64);

#[derive(SystemSet, Clone, Debug, PartialEq, Eq, Hash)]
struct Part(u64);

fn mix(from: u64, to: &mut u64, salt: u64) {
    *to = to.wrapping_mul(31).wrapping_add(from ^ salt);
    if !salt.is_multiple_of(3) {
        be_costly();
    }
}

/// A system of a random kind, that reads one store and writes another.
fn any_system<const FROM: usize, const TO: usize>(salt: u64) -> ScheduleConfigs<ScheduleSystem> {
    let plain =
        move |from: Res<Store<FROM>>, mut to: ResMut<Store<TO>>| mix(from.0, &mut to.0, salt);
    match salt % 11 {
        0 => (move |world: &mut World| mix(1, &mut world.resource_mut::<Store<TO>>().0, salt))
            .into_configs(),
        1 => (move |_: NonSend<u8>, mut to: ResMut<Store<TO>>| mix(2, &mut to.0, salt))
            .into_configs(),
        2 => {
            (move |_: Res<Pool>, mut to: ResMut<Store<TO>>| mix(3, &mut to.0, salt)).into_configs()
        }
        3 | 4 => (move |from: Res<Store<FROM>>, mut commands: Commands| {
            be_costly();
            commands.spawn(Crop(from.0 ^ salt));
        })
        .into_configs(),
        5 => (move |crops: Query<&Crop>, mut to: ResMut<Store<TO>>| {
            mix(crops.count() as u64, &mut to.0, salt);
        })
        .into_configs(),
        6 => (move |mut to: ResMut<Store<TO>>| {
            mix(4, &mut to.0, salt);
            assert!(!to.0.is_multiple_of(3), "a third");
        })
        .into_configs(),
        7 | 8 => (move |mut to: ResMut<Store<TO>>| mix(5, &mut to.0, salt))
            .run_if(|from: Res<Store<FROM>>| !from.0.is_multiple_of(4)),
        _ => plain.into_configs(),
    }
}

fn random_schedule(seed: u64) -> impl Fn(&mut App) {
    move |app| {
        let mut random = Random::new(seed).stream("systems").clone();
        app.insert_non_send(0_u8).insert_resource(bevy_simloop::FaultPolicy::QuarantineAfter(2));
        app.save_resource::<Store<0>>("0").save_resource::<Store<1>>("1");
        app.save_resource::<Store<2>>("2").save_resource::<Store<3>>("3");
        let kinds =
            [any_system::<0, 1>, any_system::<1, 2>, any_system::<0, 3>, any_system::<3, 0>];
        for _ in 0..14 {
            let system = kinds[random.below(4) as usize](random.below(1 << 20));
            app.add_systems(GameSimulation, system.in_set(Part(random.below(4))));
        }
        let is_odd = |store: Res<Store<2>>| store.0 % 4 != 2;
        app.configure_sets(GameSimulation, (Part(0), Part(1).run_if(is_odd)).chain());
        app.configure_sets(GameSimulation, Part(2).run_if(is_odd));
    }
}

#[test]
fn random_schedules_give_the_serial_result() {
    for seed in 0..30 {
        let mut serial = sim(random_schedule(seed));
        let mut overlapped = sim(|app| random_schedule(seed)(overlap(app)));
        for step in 0..12 {
            if step == 6 {
                for sim in [&mut serial, &mut overlapped] {
                    sim.add_systems(GameSimulation, any_system::<2, 1>(seed));
                }
            }
            serial.run_steps(1).and(overlapped.run_steps(1)).unwrap();
            assert_eq!(serial.hash(), overlapped.hash(), "seed {seed}, step {step}");
        }
        let faults = |sim: &Harness| sim.get::<Faults>().iter().cloned().collect::<Vec<_>>();
        assert_eq!(faults(&serial), faults(&overlapped), "seed {seed}");
    }
}

#[test]
fn verify_tries_it_both_ways_if_the_app_asks_for_it() {
    assert_eq!(verdict(random_schedule(0)).ways.len(), 7);
    for seed in 0..3 {
        let verdict = verdict(|app| random_schedule(seed)(overlap(app)));
        assert!(verdict.agrees() && verdict.ways.len() == 9, "{verdict}");
    }
}

#[test]
fn a_shared_lock_is_named() {
    #[derive(Resource, Default)]
    struct Shared(Mutex<Tally>);
    let build = |app: &mut App| {
        let add = |number| move |shared: Res<Shared>| shared.0.lock().unwrap().add(number);
        let take = |mut shared: ResMut<Shared>, mut tally: ResMut<Tally>| {
            tally.add(std::mem::take(shared.0.get_mut().unwrap()).digest);
        };
        app.init_resource::<Shared>().add_systems(GameSimulation, ((add(1), add(2)), take).chain());
    };
    works(build);
    caught("overlap, in reverse", &["share a lock"], |app| build(overlap(app)));
}

/// Whether the two systems are ever inside at the same time. Each waits for the other a while.
fn ever_meet(setting: bool, patience: Duration, ordered: bool) -> bool {
    #[derive(Resource, Default)]
    struct Room(AtomicU64, AtomicBool);
    let visit = move |room: Res<Room>| {
        let (since, others) = (Instant::now(), room.0.fetch_add(1, SeqCst));
        room.1.fetch_or(others > 0, SeqCst);
        while !room.1.load(SeqCst) && since.elapsed() < patience {
            be_costly();
        }
        room.0.fetch_sub(1, SeqCst);
    };
    let mut sim = sim(|app| {
        overlap(app).init_resource::<Room>().world_mut().resource_mut::<SimSettings>().overlap =
            setting;
        let both = (visit, || (), visit);
        app.add_systems(GameSimulation, if ordered { both.chain() } else { both.into_configs() });
    });
    let steps = if setting && !ordered { 500 } else { 4 };
    sim.run_steps(steps).unwrap();
    sim.get::<Room>().1.load(SeqCst)
}

#[test]
fn costly_systems_meet_only_when_asked_to_and_in_no_order() {
    let patience = Duration::from_millis(20);
    assert!(ever_meet(true, patience, false));
    assert!(!ever_meet(true, patience, true) && !ever_meet(false, patience, false));
}

#[test]
fn a_system_beside_others_shows_as_running() {
    fn looks(activity: Res<Activity>, mut tally: ResMut<Tally>) {
        be_costly();
        tally.count += u64::from(activity.running_system().unwrap().contains("looks in Game"));
    }
    let mut sim = sim(|app| _ = overlap(app).add_systems(GameSimulation, looks));
    sim.run_steps(5).unwrap();
    assert_eq!((sim.get::<Tally>().count, sim.get::<Activity>().running_system()), (5, None));
}

#[derive(Serialize, Deserialize)]
struct Note {
    number: u64,
}

impl SimCommand for Note {
    const NAME: &'static str = "note";

    fn apply(self, world: &mut World) -> CommandResult {
        world.resource_mut::<Tally>().add(self.number);
        Ok(Reply::default())
    }
}

#[test]
fn systems_that_send_commands_keep_their_order() {
    let send = |number| move |sender: Res<CommandSender>| sender.send(Note { number }).unwrap();
    works(|app| _ = overlap(app).add_command::<Note>().add_systems(Tick, (send(1), send(2))));
}

#[test]
fn what_a_helping_thread_sends_is_the_simulations_own() {
    #[derive(Resource, Default)]
    struct Origins(Vec<CommandOrigin>);
    let send = |pool: Res<Pool>, sender: Res<CommandSender>| {
        let (sender, both_here) = (sender.clone(), Barrier::new(2));
        pool.for_each(0..2, |number| {
            both_here.wait();
            sender.send(Note { number }).unwrap();
        });
    };
    let mut sim = sim(|app| {
        let note =
            |applied: On<CommandApplied>, mut all: ResMut<Origins>| all.0.push(applied.origin);
        overlap(app).init_resource::<Origins>().add_observer(note).add_command::<Note>();
        app.add_systems(GameSimulation, send.run_if(run_once));
    });
    sim.run_steps(3).unwrap();
    assert_eq!(sim.get::<Origins>().0, [CommandOrigin::Simulation; 2]);
}
