//! The rates of the repeats on one number of threads, and how fast the machine was meanwhile.

use std::hint::black_box;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

use crate::Pool;

pub(super) struct Samples {
    threads: usize,
    /// Both are in ascending order.
    steps_per_second: Vec<f64>,
    machine_speeds: Vec<f64>,
}

impl Samples {
    pub(super) fn new(threads: usize) -> Self {
        Self { threads, steps_per_second: Vec::new(), machine_speeds: Vec::new() }
    }

    pub(super) fn threads(&self) -> usize {
        self.threads
    }

    pub(super) fn add(&mut self, steps_per_second: f64, machine_speed: f64) {
        let lists = [&mut self.steps_per_second, &mut self.machine_speeds];
        for (list, value) in lists.into_iter().zip([steps_per_second, machine_speed]) {
            list.insert(list.partition_point(|&other| other < value), value);
        }
    }

    pub(super) fn to_json(&self, one_thread: &Self, ticks_per_step: f64) -> Value {
        let (rates, rate) = (&self.steps_per_second, median(&self.steps_per_second));
        json!({
            "threads": self.threads,
            "repeats": rates.len(),
            "steps_per_second": rate,
            "ticks_per_second": rate * ticks_per_step,
            "spread": spread(rates),
            "gain": rate / median(&one_thread.steps_per_second),
            "machine_speed": median(&self.machine_speeds),
            "samples": rates,
        })
    }
}

fn median(sorted: &[f64]) -> f64 {
    f64::midpoint(sorted[(sorted.len() - 1) / 2], sorted[sorted.len() / 2])
}

/// The standard deviation of the logarithms, which for a small spread is its share of the mean.
fn spread(values: &[f64]) -> f64 {
    let (logs, count) = (values.iter().map(|value| value.ln()), values.len() as f64);
    let mean = logs.clone().sum::<f64>() / count;
    (logs.map(|log| (log - mean).powi(2)).sum::<f64>() / (count - 1.0)).sqrt()
}

/// How many MiB a second the pool's threads hash. No change to a world alters that, so it tells a
/// machine that is busy or throttled from a world that has become slower.
pub(super) fn machine_speed(pool: &Pool) -> f64 {
    const SPELL: Duration = Duration::from_millis(30);
    let (bytes, mut hashed) = (vec![1_u8; 1 << 20], 0_u32);
    let started = Instant::now();
    let batches = (0..).take_while(|&batch| batch == 0 || started.elapsed() < SPELL);
    pool.for_each(batches.inspect(|_| hashed += 1), |_: u32| {
        _ = black_box(xxh3_64(black_box(&bytes)))
    });
    f64::from(hashed) / started.elapsed().as_secs_f64()
}

#[test]
fn the_figures_are_the_median_its_spread_and_its_gain() {
    let [one, two] =
        [(1, [9.0, 1.0, 3.0, 5.0]), (2, [20.0, 5.0, 5.0, 20.0])].map(|(threads, rates)| {
            let mut samples = Samples::new(threads);
            rates.into_iter().for_each(|rate| samples.add(rate, 7.0));
            samples
        });
    let row = two.to_json(&one, 0.5);
    assert!(row["steps_per_second"] == 12.5 && row["ticks_per_second"] == 6.25, "{row}");
    assert!(row["gain"] == 12.5 / 4.0 && row["machine_speed"] == 7.0, "{row}");
    let wanted = 2_f64.ln() * (4.0_f64 / 3.0).sqrt();
    assert!((super::number(&row["spread"]) - wanted).abs() < 1e-12, "{row}");
}
