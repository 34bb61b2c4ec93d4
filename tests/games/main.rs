//! Random games: apps that a seed puts together from ordinary Bevy code, with failures injected.
//!
//! Each game is played plainly, and then again with random threads, pacing, saves, loads and
//! replays. `GAME_SEEDS=7` or `GAME_SEEDS=0..1000` chooses the seeds.

#[path = "../station/audit.rs"]
mod audit;
#[path = "../runtime/log.rs"]
mod log;
#[path = "../station/random.rs"]
mod random;

mod checks;
mod deeds;
mod dice;
mod farm;
mod game;
mod mishaps;
mod orders;
mod play;
mod session;
mod systems;
mod things;

use std::collections::BTreeSet;
use std::ops::Range;

use bevy_simloop::catch_panic;

use game::Game;
use mishaps::Site;

const USUAL_SEEDS: Range<u64> = 0..100;
/// Cases that few seeds reach, each with what happens in it.
const RARE_SEEDS: [(u64, &str); 2] = [
    (5320, "a parent goes before the repair of a child whose spawn has panicked"),
    (6510, "the system of `DespawnOnExit` is released after a transition that it has missed"),
];

fn chosen_seeds() -> Option<Range<u64>> {
    let text = std::env::var("GAME_SEEDS").ok()?;
    let number = |part: &str| -> u64 {
        part.parse().unwrap_or_else(|_| panic!("GAME_SEEDS is `{text}`, not like 7 or 0..1000"))
    };
    let seeds = match text.split_once("..") {
        Some((first, end)) => number(first)..number(end),
        None => number(&text)..number(&text) + 1,
    };
    assert!(!seeds.is_empty(), "GAME_SEEDS is `{text}`, which holds no seed");
    Some(seeds)
}

#[test]
fn random_games_keep_the_promises() {
    let seeds = chosen_seeds().unwrap_or(USUAL_SEEDS);
    let (mut struck, mut failed) = (Vec::new(), Vec::new());
    for seed in seeds.clone() {
        let game = Game::new(seed);
        match catch_panic(|| play::play(&game, false)) {
            Ok(sites) => struck.extend(sites),
            Err(failure) => {
                // Hashing every step is slow, so only a game that has failed is played that way.
                let failure = catch_panic(|| play::play(&game, true)).err().unwrap_or(failure);
                println!("seed {seed}: {failure}");
                failed.push(game);
            }
        }
    }
    println!("{} games, in which {} injected failures struck", seeds.clone().count(), struck.len());
    if let Some(game @ Game { seed, .. }) = failed.first() {
        panic!(
            "{} games failed. To repeat the first: GAME_SEEDS={seed} cargo test --test games\n{game:?}",
            failed.len()
        );
    }
    if seeds == USUAL_SEEDS {
        let struck: BTreeSet<Site> = struck.into_iter().collect();
        let spared: Vec<Site> = Site::all().filter(|site| !struck.contains(site)).collect();
        assert!(spared.is_empty(), "no game had a failure in {spared:?}");
    }
}

#[test]
fn rare_games_keep_the_promises() {
    for (seed, case) in RARE_SEEDS {
        let played = catch_panic(|| play::play(&Game::new(seed), true));
        assert!(played.is_ok(), "when {case}: {played:?}");
    }
}
