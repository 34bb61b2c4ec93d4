//! The status: a report, which is costly and taken on demand, under the vitals of some moment.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use axum::body::Bytes;
use bevy_ecs::prelude::*;
use serde::Serialize;
use serde_json::{Map, Value};

use super::saves::{SaveLog, Saves};
use super::vitals::Vitals;
use crate::scenario::{profile_report, reading, report};
use crate::{Fault, Faults, Limit, Recorder, SimSpeed, catch_panic};

/// A report serves this long at least, and longer if it is costly.
const FRESH: Duration = Duration::from_millis(50);
/// However many clients poll, reports take one part in this many of the stepping thread's time.
const REPORT_SHARE: u32 = 25;

/// What only the stepping thread can read.
#[derive(Debug)]
pub(super) struct Report {
    pub(super) readings: Map<String, Value>,
    /// Only of a world that stands still.
    hash: Option<Value>,
    frame: u64,
    pub(super) profile: Value,
    pub(super) faults: Vec<Fault>,
    pub(super) given_up_s: Vec<(Limit, f64)>,
    pub(super) saves: SaveLog,
    pub(super) journal_error: Option<String>,
    taken: Instant,
    pub(super) cost: Duration,
}

impl Report {
    pub(super) fn of(world: &mut World, vitals: &Vitals) -> Self {
        let started = Instant::now();
        let hash = catch_panic(|| vitals.is_still().then(|| reading(world, "hash")).flatten());
        let hash = hash.unwrap_or_else(|panic| {
            Faults::report_now(world, "the hash", "the report", &panic);
            None
        });
        let readings = report(world);
        let speed = world.resource::<SimSpeed>();
        let journal_error = world.get_resource::<Recorder>().and_then(Recorder::failure);
        Self {
            readings,
            hash,
            frame: vitals.frame,
            profile: profile_report(world),
            faults: world.resource::<Faults>().iter().cloned().collect(),
            given_up_s: Limit::all().map(|it| (it, speed.given_up_s(it))).collect(),
            saves: world.resource::<Saves>().log(),
            journal_error: journal_error.map(str::to_owned),
            taken: Instant::now(),
            cost: started.elapsed(),
        }
    }

    pub(super) fn age(&self) -> Duration {
        self.taken.elapsed()
    }

    pub(super) fn is_fresh(&self) -> bool {
        self.age() < FRESH.max(self.cost * REPORT_SHARE)
    }
}

/// What the server's own threads know at any time.
#[derive(Serialize, Debug, Default)]
pub(super) struct Outside {
    pub(super) clients: usize,
    /// Steps since the server opened.
    pub(super) steps: u64,
    pub(super) wall_seconds: f64,
    pub(super) steps_per_second: f64,
    /// The watchdog's finding.
    pub(super) stalled: Option<String>,
    /// The system that keeps the frame from ending.
    pub(super) busy_in: Option<String>,
}

#[derive(Debug)]
pub(super) struct Status {
    pub(super) report: Arc<Report>,
    pub(super) vitals: Vitals,
    pub(super) outside: Outside,
    text: OnceLock<Bytes>,
}

impl Status {
    pub(super) fn new(report: Arc<Report>, vitals: Vitals, outside: Outside) -> Arc<Self> {
        Arc::new(Self { report, vitals, outside, text: OnceLock::new() })
    }

    pub(super) fn to_json(&self) -> Map<String, Value> {
        #[derive(Serialize)]
        struct Keys<'a> {
            #[serde(flatten)]
            vitals: &'a Vitals,
            #[serde(skip_serializing_if = "Option::is_none")]
            hash: Option<&'a Value>,
            #[serde(flatten)]
            outside: &'a Outside,
            given_up_s: Value,
            saves: &'a SaveLog,
            journal_error: Option<&'a str>,
            report_age_s: f64,
        }
        let Self { report, vitals, outside, .. } = self;
        let unchanged = vitals.is_still() && vitals.frame == report.frame;
        let keys = serde_json::json!(Keys {
            vitals,
            hash: report.hash.as_ref().filter(|_| unchanged),
            outside,
            given_up_s: report.given_up_s.iter().map(|(it, s)| (it.to_string(), *s)).collect(),
            saves: &report.saves,
            journal_error: report.journal_error.as_deref(),
            report_age_s: report.age().as_secs_f64(),
        });
        let mut json = match keys {
            Value::Object(json) => json,
            _ => unreachable!("a struct becomes an object"),
        };
        for (key, value) in &report.readings {
            json.entry(key).or_insert_with(|| value.clone());
        }
        json
    }

    /// The JSON text, written once however many clients ask.
    pub(super) fn text(&self) -> Bytes {
        self.text.get_or_init(|| Value::Object(self.to_json()).to_string().into()).clone()
    }
}
