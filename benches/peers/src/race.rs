//! Timing two sides against each other, in turns, so that a noisy machine disturbs both alike.

use std::time::{Duration, Instant};

const ROUNDS: usize = 15;

/// The medians over all rounds.
#[derive(Clone, Copy)]
pub struct Race {
    /// The other side's time over ours.
    pub ratio: f64,
    /// The time for one unit of work, such as a tick.
    pub ours: Duration,
    pub theirs: Duration,
}

/// Each call of a side does `units` of work. Each is called equally often, once untimed first, and
/// they take turns to go first.
pub fn race(units: u32, mut ours: impl FnMut(), mut theirs: impl FnMut()) -> Race {
    let seconds = |side: &mut dyn FnMut()| {
        let start = Instant::now();
        side();
        start.elapsed().as_secs_f64()
    };
    race_parts(units, || seconds(&mut ours), || seconds(&mut theirs))
}

/// Like [`race`], for sides that time a part of their work themselves, and return its seconds.
pub fn race_parts(
    units: u32,
    mut ours: impl FnMut() -> f64,
    mut theirs: impl FnMut() -> f64,
) -> Race {
    let time = |side: &mut dyn FnMut() -> f64| side() / f64::from(units);
    let round = |round: usize| {
        if round.is_multiple_of(2) {
            return (time(&mut ours), time(&mut theirs));
        }
        let theirs = time(&mut theirs);
        (time(&mut ours), theirs)
    };
    let rounds = &(0..=ROUNDS).map(round).collect::<Vec<_>>()[1..];
    let median = |figure: fn(&(f64, f64)) -> f64| {
        let mut figures: Vec<f64> = rounds.iter().map(figure).collect();
        figures.sort_by(f64::total_cmp);
        figures[ROUNDS / 2]
    };
    Race {
        ratio: median(|(ours, theirs)| theirs / ours),
        ours: Duration::from_secs_f64(median(|times| times.0)),
        theirs: Duration::from_secs_f64(median(|times| times.1)),
    }
}
