//! The status as Prometheus text. Users' names appear only as the values of labels, and series
//! that would share their labels are added up.

use std::sync::atomic::AtomicU64;

use axum::http::header;
use axum::response::IntoResponse;
use prometheus_client::encoding::prometheus_text::{CONTENT_TYPE, encode};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use serde_json::Value;

use super::routes::SharedState;
use crate::lockstep::FollowerStatus;
use crate::server::shared::{Refusal, run_blocking};
use crate::server::status::Status;
use crate::{Fault, TickState};

type Labels = Vec<(&'static str, String)>;

struct Metrics(Registry);

pub(super) async fn scrape(shared: SharedState) -> Result<impl IntoResponse, Refusal> {
    let status = shared.status().await;
    let text = run_blocking(move || {
        let (mut metrics, mut text) = (Metrics(Registry::with_prefix("simloop")), String::new());
        metrics.add_pace(&status);
        metrics.add_health(&status);
        metrics.add_history(&status);
        metrics.add_lockstep(&status);
        metrics.add_profile(&status.report.profile);
        metrics.add_readings(&status);
        encode(&mut text, &metrics.0).map(|()| text)
    });
    let text = text.await?.map_err(|error| Refusal::Failed(error.to_string()))?;
    Ok(([(header::CONTENT_TYPE, CONTENT_TYPE)], text))
}

fn label(key: &'static str, value: impl ToString) -> Labels {
    vec![(key, value.to_string())]
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or(f64::NAN)
}

impl Metrics {
    fn gauge(&mut self, name: &str, help: &str, value: impl Into<f64>) {
        let gauge = Gauge::<f64, AtomicU64>::default();
        gauge.set(value.into());
        self.0.register(name, help, gauge);
    }

    fn counter(&mut self, name: &str, help: &str, value: f64) {
        let counter = Counter::<f64, AtomicU64>::default();
        counter.inc_by(value);
        self.0.register(name, help, counter);
    }

    fn gauges(&mut self, name: &str, help: &str, series: impl IntoIterator<Item = (Labels, f64)>) {
        let family = Family::<Labels, Gauge<f64, AtomicU64>>::default();
        series
            .into_iter()
            .for_each(|(labels, value)| _ = family.get_or_create(&labels).inc_by(value));
        self.0.register(name, help, family);
    }

    fn counters(
        &mut self,
        name: &str,
        help: &str,
        series: impl IntoIterator<Item = (Labels, f64)>,
    ) {
        let family = Family::<Labels, Counter<f64, AtomicU64>>::default();
        series
            .into_iter()
            .for_each(|(labels, value)| _ = family.get_or_create(&labels).inc_by(value));
        self.0.register(name, help, family);
    }

    fn add_pace(&mut self, Status { frame_stats, server_stats, report, .. }: &Status) {
        self.gauge("frame", "The frame index", frame_stats.frame as f64);
        self.gauge("tick", "Ticks done", frame_stats.tick as f64);
        self.gauge(
            "simulated_seconds",
            "Simulated time since loading",
            frame_stats.simulated_seconds,
        );
        self.counter("steps", "Steps since the server opened", server_stats.steps as f64);
        self.gauge(
            "uptime_seconds",
            "Wall time since the server opened",
            server_stats.wall_seconds,
        );
        self.gauge("selected_speed", "The speed that was asked for", frame_stats.selected_speed);
        self.gauge(
            "smooth_speed",
            "The speed for display, which eases towards the one achieved",
            frame_stats.smooth_speed,
        );
        let limits = report.given_up_s.iter().map(|&(limit, _)| {
            (label("limit", limit), (frame_stats.limited_by == Some(limit)).into())
        });
        self.gauges("limited_by", "1 for what holds the speed back", limits);
        let given_up =
            report.given_up_s.iter().map(|&(limit, seconds)| (label("limit", limit), seconds));
        self.counters("given_up_seconds", "Simulated time that a limit has cost", given_up);
        self.gauge("paused", "1 while any hold is in place", !frame_stats.paused_by.is_empty());
        let holds = frame_stats.paused_by.iter().map(|hold| (label("hold", hold), 1.0));
        self.gauges("paused_by", "1 for each hold in place", holds);
        let ticking = frame_stats.tick_state == TickState::Running;
        self.gauge("tick_running", "0 while the tick alone is paused or stopped", ticking);
    }

    fn add_history(&mut self, status: &Status) {
        let Some(history) = &status.frame_stats.history else { return };
        self.gauge("history_bytes", "The memory that the history takes", history.bytes as f64);
        self.gauge(
            "history_oldest_frame",
            "The first frame of the history",
            history.oldest_frame as f64,
        );
        self.gauge("history_newest_frame", "The frame of the present", history.newest_frame as f64);
        self.gauge("history_in_past", "1 while the world shows a past frame", history.in_past);
    }

    fn add_lockstep(&mut self, status: &Status) {
        let Some(all) = &status.frame_stats.lockstep else { return };
        self.gauge("lockstep_followers", "The host's followers", all.followers as f64);
        self.gauge("lockstep_connected", "0 while a follower has no host", all.connected);
        let help = "Steps that this follower, or the host's slowest, has yet to run";
        self.gauge("lockstep_behind_steps", help, all.behind_steps as f64);
        self.counter("lockstep_desyncs", "Hashes that have differed", all.desyncs as f64);
        self.counter("lockstep_sent_bytes", "Bytes of messages sent", all.bytes_sent as f64);
        let received = all.bytes_received as f64;
        self.counter("lockstep_received_bytes", "Bytes of messages received", received);
        let each = |value: fn(&FollowerStatus) -> f64| {
            all.each.iter().map(move |one| {
                (vec![("id", one.id.to_string()), ("name", one.name.to_string())], value(one))
            })
        };
        let steps = each(|one| one.behind_steps as f64);
        self.gauges("follower_behind_steps", "Steps that a follower has yet to run", steps);
        let help = "For how long the host has run since the first of those";
        self.gauges("follower_behind_seconds", help, each(|one| one.behind_s));
    }

    fn add_health(&mut self, Status { server_stats, report, .. }: &Status) {
        self.gauge("clients", "Connected clients", server_stats.clients as f64);
        self.gauge(
            "stalled",
            "1 while the watchdog misses steps or ticks",
            server_stats.stalled.is_some(),
        );
        self.counter("saves", "Saves written", report.saves.written as f64);
        self.counter("save_failures", "Saves that failed", report.saves.failed as f64);
        self.gauge(
            "journal_failed",
            "1 if the journal has stopped",
            report.journal_error.is_some(),
        );
        let each = |value: fn(&Fault) -> f64| {
            (report.faults.iter()).map(move |fault| {
                (vec![("who", fault.who.clone()), ("where", fault.place.clone())], value(fault))
            })
        };
        self.gauge("faults", "Entries in the list of faults", report.faults.len() as f64);
        self.counters(
            "failures",
            "How often something has failed",
            each(|fault| fault.count as f64),
        );
        let set_aside = each(|fault| (fault.quarantined || fault.halted).into());
        self.gauges("quarantined", "1 for what waits to be released", set_aside);
    }

    fn add_profile(&mut self, profile: &Value) {
        let rows = |key: &str| profile[key].as_array().into_iter().flatten();
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let systems = |key: &'static str, scale: f64| {
            rows("systems").map(move |system| {
                let labels = vec![
                    ("system", text(&system["name"])),
                    ("schedule", text(&system["schedule"])),
                ];
                (labels, number(&system[key]) / scale)
            })
        };
        self.counters("system_seconds", "Wall time taken by a system", systems("total_ms", 1e3));
        self.counters("system_runs", "Runs of a system", systems("runs", 1.0));
        let phases = rows("phases")
            .map(|phase| (label("phase", text(&phase["name"])), number(&phase["total_ms"]) / 1e3));
        self.counters("phase_seconds", "Wall time taken by a phase", phases);
        let steps = ["p50", "p99", "max"]
            .map(|key| (label("statistic", key), number(&profile["step_ms"][key]) / 1e3));
        self.gauges("step_seconds", "Wall time of a step, since the server opened", steps);

        let backlog = &profile["backlog"];
        self.gauge("job_backlog", "Jobs whose result has not come yet", number(&backlog["depth"]));
        self.counter("jobs_finished", "Jobs finished", number(&backlog["finished"]));
        let latency = number(&backlog["mean_latency_ms"]) / 1e3;
        self.gauge("job_latency_seconds", "Mean wall time from a request to its result", latency);
        if let Some(slack) = backlog["slack"].as_f64() {
            self.gauge("job_slack_steps", "Steps until an unfinished job is due", slack);
        }
    }

    fn add_readings(&mut self, status: &Status) {
        fn collect(path: String, value: &Value, series: &mut Vec<(Labels, f64)>) {
            match value {
                Value::Object(table) => {
                    table
                        .iter()
                        .for_each(|(key, value)| collect(format!("{path}.{key}"), value, series));
                }
                Value::Bool(flag) => series.push((label("path", path), (*flag).into())),
                Value::Number(_) => series.push((label("path", path), number(value))),
                _ => {}
            }
        }
        let mut series = Vec::new();
        for (key, value) in &status.report.readings {
            collect(key.clone(), value, &mut series);
        }
        self.gauges("reading", "A number of the report, by its path", series);
    }
}
