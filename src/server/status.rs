//! The status that clients see. It joins a report, which is costly and so taken only on demand,
//! with frame and server statistics, which are cheap and may be newer.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use axum::body::Bytes;
use bevy_ecs::prelude::*;
use serde::Serialize;
use serde_json::{Map, Value};

use super::frame_stats::FrameStats;
use super::history_stats::HistoryStats;
use super::lockstep_stats;
use super::saves::{SaveLog, Saves};
use crate::lockstep::Side;
use crate::scenario::{profile_report, reading, report};
use crate::{Fault, Faults, Limit, Recorder, SimSpeed, catch_panic};

/// A report is reused for at least this long, and for longer if it was costly to take.
const LEAST_REPORT_LIFETIME: Duration = Duration::from_millis(50);
/// However many clients poll, reports take one part in this many of the stepping thread's time.
const REPORT_SHARE: u32 = 25;

/// The keys that the status has beside the readings.
pub(crate) const STATUS_KEYS: &[&str] = &[
    "selected_speed",
    "smooth_speed",
    "limited_by",
    "paused_by",
    "tick_state",
    "state",
    "mode",
    "role",
    "preference",
    "simulated_seconds",
    "steps_per_tick",
    "steps_owed",
    "clients",
    "steps",
    "wall_seconds",
    "steps_per_second",
    "stalled",
    "busy_in",
    "given_up_s",
    "saves",
    "journal_error",
    "report_age_s",
];

/// The part of the status that only the stepping thread can read, and that is costly to take.
#[derive(Debug)]
pub(super) struct Report {
    pub(super) readings: Map<String, Value>,
    /// The hash of the state. It is taken only while the world stands still.
    hash: Option<Value>,
    frame: u64,
    pub(super) profile: Value,
    pub(super) faults: Vec<Fault>,
    pub(super) given_up_s: Vec<(Limit, f64)>,
    pub(super) saves: SaveLog,
    pub(super) journal_error: Option<String>,
    taken: Instant,
    pub(super) cost: Duration,
    /// Set once a command has been answered or a hold has changed, which this doesn't show.
    outdated: AtomicBool,
}

impl Report {
    pub(super) fn of(world: &mut World, frame_stats: &FrameStats) -> Self {
        let started = Instant::now();
        let hash = catch_panic(|| frame_stats.is_still().then(|| reading(world, "hash")).flatten());
        let hash = hash.unwrap_or_else(|panic| {
            Faults::report_now(world, "the hash", "the report", &panic);
            None
        });
        let readings = report(world);
        let speed = world.resource::<SimSpeed>();
        let is_host = frame_stats.lockstep.as_ref().is_some_and(|status| status.side == Side::Host);
        let limits = Limit::all().chain(is_host.then_some(Limit::Follower));
        let journal_error = world.get_resource::<Recorder>().and_then(Recorder::failure);
        Self {
            readings,
            hash,
            frame: frame_stats.frame,
            profile: profile_report(world),
            faults: world.resource::<Faults>().iter().cloned().collect(),
            given_up_s: limits.map(|limit| (limit, speed.given_up_s(limit))).collect(),
            saves: world.resource::<Saves>().log(),
            journal_error: journal_error.map(str::to_owned),
            taken: Instant::now(),
            cost: started.elapsed(),
            outdated: AtomicBool::new(false),
        }
    }

    pub(super) fn age(&self) -> Duration {
        self.taken.elapsed()
    }

    pub(super) fn outdate(&self) {
        self.outdated.store(true, SeqCst);
    }

    pub(super) fn is_outdated(&self) -> bool {
        self.outdated.load(SeqCst)
    }

    pub(super) fn is_fresh(&self) -> bool {
        self.age() < LEAST_REPORT_LIFETIME.max(self.cost * REPORT_SHARE)
    }
}

/// The part of the status that the server's own threads know at any time, even while the stepping
/// thread is stuck.
#[derive(Serialize, Debug, Default)]
pub(super) struct ServerStats {
    pub(super) clients: usize,
    /// Steps since the server opened.
    pub(super) steps: u64,
    pub(super) wall_seconds: f64,
    pub(super) steps_per_second: f64,
    /// The watchdog's finding.
    pub(super) stalled: Option<String>,
    /// The system, command or other work that keeps the frame from ending.
    pub(super) busy_in: Option<String>,
}

#[derive(Debug)]
pub(super) struct Status {
    pub(super) report: Arc<Report>,
    pub(super) frame_stats: FrameStats,
    pub(super) server_stats: ServerStats,
    text: OnceLock<Bytes>,
}

impl Status {
    pub(super) fn new(
        report: Arc<Report>,
        frame_stats: FrameStats,
        server_stats: ServerStats,
    ) -> Arc<Self> {
        Arc::new(Self { report, frame_stats, server_stats, text: OnceLock::new() })
    }

    pub(super) fn to_json(&self) -> Map<String, Value> {
        #[derive(Serialize)]
        struct Keys<'a> {
            #[serde(flatten)]
            frame_stats: &'a FrameStats,
            #[serde(skip_serializing_if = "Option::is_none")]
            hash: Option<&'a Value>,
            #[serde(flatten)]
            server_stats: &'a ServerStats,
            given_up_s: Value,
            saves: &'a SaveLog,
            journal_error: Option<&'a str>,
            report_age_s: f64,
        }
        let Self { report, frame_stats, server_stats, .. } = self;
        let unchanged =
            frame_stats.is_still() && frame_stats.frame == report.frame && !report.is_outdated();
        let keys = serde_json::json!(Keys {
            frame_stats,
            hash: report.hash.as_ref().filter(|_| unchanged),
            server_stats,
            given_up_s: report
                .given_up_s
                .iter()
                .map(|(limit, s)| (limit.to_string(), *s))
                .collect(),
            saves: &report.saves,
            journal_error: report.journal_error.as_deref(),
            report_age_s: report.age().as_secs_f64(),
        });
        let mut json = match keys {
            Value::Object(json) => json,
            _ => unreachable!("a struct becomes an object"),
        };
        // A game may have had a reading of this name first.
        if !report.readings.contains_key("history") {
            json.insert(
                "history".into(),
                frame_stats.history.as_ref().map(HistoryStats::to_json).into(),
            );
        }
        let lockstep = frame_stats.lockstep.as_ref();
        if !report.readings.contains_key("lockstep") {
            json.insert("lockstep".into(), lockstep.map(lockstep_stats::to_json).into());
        }
        if let (Some(limit @ Limit::Follower), Some(name)) =
            (frame_stats.limited_by, lockstep.and_then(|lockstep| lockstep.slowed_by.as_ref()))
        {
            json["limited_by"] = format!("{limit} {name}").into();
        }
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
