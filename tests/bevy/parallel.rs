//! Work that a system spreads over threads.

use bevy_ecs::prelude::*;
use bevy_simloop::catch_panic;
use bevy_simloop::prelude::*;

use crate::checks::*;

#[test]
fn par_iter() {
    #[derive(Component, serde::Serialize, serde::Deserialize, Clone)]
    struct Ripe;
    fn grow(mut crops: Query<(Entity, &mut Crop)>, commands: ParallelCommands) {
        crops.par_iter_mut().for_each(|(entity, mut crop)| {
            crop.0 += 1;
            if crop.0 == 100 {
                commands.command_scope(|mut commands| _ = commands.entity(entity).insert(Ripe));
            }
        });
    }
    let sim = works(|app| {
        _ = sow(app.save_component::<Ripe>("ripe").add_systems(GameSimulation, grow), 100)
    });
    assert_eq!(sim.world().by_id::<Ripe>().count(), 40);
}

#[test]
fn spawning_in_parallel_is_named() {
    fn seeds(crops: Query<&Crop>, commands: ParallelCommands) {
        crops
            .par_iter()
            .for_each(|crop| commands.command_scope(|mut it| _ = it.spawn(crop.clone())));
    }
    caught("shuffled", &["seeds in GameSimulation", "`ParallelCommands`"], |app| {
        sow(app.add_systems(GameSimulation, seeds.run_if(at(3))), 20);
    });
}

#[test]
fn a_batch_that_panics_spares_the_others() {
    for threads in [1, 2, 7] {
        let mut runs = [0; 64];
        let pass = || {
            Pool::new(threads).for_each(runs.iter_mut().enumerate(), |(index, runs)| {
                assert!(index % 10 != 9, "batch {index}");
                *runs += 1;
            });
        };
        let message = catch_panic(pass).unwrap_err();
        assert!(message.starts_with(concat!("batch 9 (at ", file!())), "{message}");
        assert_eq!(runs, std::array::from_fn(|index| u32::from(index % 10 != 9)));
    }
}

#[test]
fn an_iterator_that_panics_ends_the_pass() {
    for threads in [1, 2, 7] {
        let mut runs = [0; 64];
        let batches = runs.iter_mut().enumerate().inspect(|&(index, _)| assert!(index != 20));
        assert!(
            catch_panic(|| Pool::new(threads).for_each(batches, |(_, runs)| *runs += 1)).is_err()
        );
        assert_eq!(runs, std::array::from_fn(|index| u32::from(index < 20)));
    }
}

#[test]
fn two_apps_share_a_pool_and_keep_their_faults_apart() {
    let pool = Pool::new(3);
    let run = |name: &'static str| {
        let mut sim = sim(|app| {
            app.insert_resource(pool.clone())
                .insert_resource(bevy_simloop::FaultPolicy::KeepTrying);
            app.add_systems(GameSimulation, move |pool: Res<Pool>, mut tally: ResMut<Tally>| {
                let mut rows = vec![[0_u64; 8]; 8];
                let failed = catch_panic(|| {
                    pool.for_each(rows.iter_mut(), |row| {
                        pool.for_each(row.iter_mut().enumerate(), |(index, cell)| {
                            assert!(index != 3, "{name}");
                            *cell = 1;
                        });
                    });
                });
                tally.add(rows.as_flattened().iter().sum());
                failed.map_err(BevyError::from)
            });
        });
        sim.run_steps(200).unwrap();
        assert!(only_fault(&sim).message.starts_with(name) && only_fault(&sim).count == 200);
        sim.get::<Tally>().clone()
    };
    let mut expected = Tally::default();
    (0..200).for_each(|_| expected.add(56));
    std::thread::scope(|scope| {
        for app in ["north", "south"].map(|name| scope.spawn(move || run(name))) {
            assert_eq!(app.join().unwrap(), expected);
        }
    });
}
