//! `simloop bench`: times a scenario again and again on each number of threads, and can compare the
//! result with an earlier one.
//!
//! Rates are taken with the profile off. The thread counts take turns, so that a machine whose speed
//! drifts treats them alike.

mod compare;
mod rates;
mod text;
mod trial;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use clap::Args;
use indicatif::ProgressBar;
use serde_json::{Value, json};
use tracing::subscriber::{NoSubscriber, with_default};

use super::Program;
use super::args::{Length, Source};
use super::failure::{Failure, print};
use crate::Pool;
use compare::Earlier;
use rates::Samples;
use trial::Trial;

const REPEATS: u16 = 10;
/// A slow world gets only this many repeats, once they have taken so long.
const FEWER_REPEATS: (u16, Duration) = (5, Duration::from_secs(20));

#[derive(Args, Debug)]
pub(super) struct Bench {
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    length: Length,
    /// Time it this often on each number of threads [default: 10, or as few as 5 if it is slow]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(3..))]
    repeats: Option<u16>,
    /// Print one JSON object instead of the summary
    #[arg(long)]
    json: bool,
    /// Compare with what `--json` printed earlier, and exit with 1 if this is slower beyond the noise
    #[arg(long, value_name = "FILE")]
    against: Option<PathBuf>,
}

impl Bench {
    pub(super) fn execute(self, program: &Program, pool: &Pool) -> Result<(), Failure> {
        let earlier = self.against.as_deref().map(Earlier::read).transpose()?;
        if cfg!(debug_assertions) {
            tracing::warn!("this is a debug build; figures worth having need `--release`");
        }
        let trial = Trial::new(program, &self.source, &self.length)?;
        let mut result = trial.warm_up(pool)?;
        // The warm-up has logged all that the world has to say.
        let (samples, profile) = with_default(NoSubscriber::new(), || {
            Ok::<_, Failure>((self.repeat(&trial, pool)?, trial.profile(pool)?))
        })?;
        trial.warn_if_runs_differ();

        let ticks_per_step = number(&result["ticks"]) / number(&result["steps"]);
        let by_threads: Vec<Value> =
            samples.iter().map(|one| one.to_json(&samples[0], ticks_per_step)).collect();
        for key in ["threads", "repeats", "steps_per_second", "ticks_per_second", "spread"] {
            result[key] = by_threads[by_threads.len() - 1][key].clone();
        }
        for key in ["step_ms", "tick_ms", "phases", "systems"] {
            result[key] = profile[key].clone();
        }
        result["by_threads"] = json!(by_threads);
        if let Some(earlier) = &earlier {
            result["against"] = earlier.compare(&result);
        }
        print(if self.json { result.to_string() } else { text::describe(&result) })?;
        match &self.against {
            Some(file) if result["against"]["verdict"] == compare::SLOWER => {
                Err(Failure::check(format!("it is slower than in {}", file.display())))
            }
            _ => Ok(()),
        }
    }

    fn repeat(&self, trial: &Trial, widest: &Pool) -> Result<Vec<Samples>, Failure> {
        let mut samples: Vec<_> = thread_counts(widest.threads()).map(Samples::new).collect();
        let (repeats, started) = (self.repeats.unwrap_or(REPEATS), Instant::now());
        let bar = ProgressBar::new(u64::from(repeats) * samples.len() as u64);
        for done in 0..repeats {
            if self.repeats.is_none()
                && done >= FEWER_REPEATS.0
                && started.elapsed() > FEWER_REPEATS.1
            {
                break;
            }
            for samples in &mut samples {
                let pool = Pool::new(samples.threads()).with_simd(widest.simd() != "off");
                samples.add(trial.steps_per_second(&pool)?, rates::machine_speed(&pool));
                bar.inc(1);
            }
        }
        bar.finish_and_clear();
        Ok(samples)
    }
}

/// The powers of two below `most`, and that.
fn thread_counts(most: usize) -> impl Iterator<Item = usize> {
    (0..).map(|power| 1 << power).take_while(move |&count| count < most).chain([most])
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or(f64::NAN)
}
