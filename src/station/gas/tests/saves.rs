//! Saving and loading.

use super::{TestRng, air, at, bytes, room, run, run_leaking, standard};
use crate::Pool;
use crate::station::gas::Atmosphere;
use crate::station::pos::Pos;

#[test]
fn a_world_that_is_loaded_at_every_step_keeps_the_same_bits() {
    for seed in 0..3 {
        let (mut rng, pool) =
            (TestRng::new(seed, Pos::new(-6, -5, 0), Pos::new(6, 5, 1)), Pool::new(1));
        let mut kept = rng.world("....#####DH");
        kept.set_outside(&air(30.0 * seed as f64, 250.0, &[("o2", 1.0)]));
        let mut loaded: Atmosphere = rmp_serde::from_slice(&bytes(&kept)).unwrap();
        for step in 0..200 {
            let (leak, before) = (rng.pos(), rng.clone());
            for world in [&mut kept, &mut loaded] {
                rng = before.clone();
                run_leaking(world, 1 + step % 3, &[(leak, 0.1)]);
                (0..step % 4).for_each(|_| rng.edit_at_random(world, &pool));
            }
            let saved = bytes(&loaded);
            assert!(saved == bytes(&kept), "seed {seed}, step {step}");
            loaded = rmp_serde::from_slice(&saved).unwrap();
            assert_eq!(loaded.totals(), kept.totals());
        }
    }
}

#[test]
fn a_damaged_save_is_refused_or_runs_but_never_panics() {
    let mut world = room(3, &standard());
    world.ignite(at(1, 1));
    let (saved, mut rng) = (bytes(&world), TestRng::new(9, at(0, 0), at(0, 0)));
    for _ in 0..1_500 {
        let mut damaged = saved.clone();
        let place = rng.below(saved.len());
        assert!(rmp_serde::from_slice::<Atmosphere>(&saved[..place]).is_err());
        damaged[place] ^= 1 << rng.below(8);
        if let Ok(mut world) = rmp_serde::from_slice::<Atmosphere>(&damaged) {
            run(&mut world, 2);
            assert!(world.totals().air.0.iter().all(|amount| amount.is_finite() && *amount >= 0.0));
        }
    }
}

#[test]
fn a_refusal_names_its_cause() {
    let saved = serde_json::to_value(room(2, &standard())).unwrap();
    for (path, value, cause) in [
        ("/chunks/0/origin/0", 3, "[3, 0] is not at a multiple of 16"),
        ("/chunks/0/tiles/0", 63, "unknown tile"),
        ("/chunks/0/tiles/17", 32, "gas in space"),
        ("/chunks/0/planes/1/quantity", 9, "a gas that the table lacks"),
        ("/chunks/0/planes/1/quantity", 0, "repeated or out of order"),
        ("/chunks/0/planes/0/amounts/143", 255, "negative, too large or not a number"),
        ("/chunks/0/burning/0", 1, "fire in a wall"),
        ("/chunks/0/awake/0", 1 << 17, "half awake"),
        ("/table/gases/0/cv", -1, "`cv` of `n2`"),
    ] {
        let mut damaged = saved.clone();
        *damaged.pointer_mut(path).unwrap() = value.into();
        let error = serde_json::from_value::<Atmosphere>(damaged).unwrap_err().to_string();
        assert!(error.contains(cause), "{path}: {error}");
    }
}
