//! The numbers of the report over the history, for the dashboard's charts.
//!
//! Every report that a client causes is noted. Where reports are cheap, more are taken unasked, so
//! that a chart reaches back to before anyone looked.

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use bevy_ecs::prelude::*;
use serde_json::{Map, Value, json};

use crate::scenario::report;
use crate::{History, InputError, SimClock, TickTime};

/// The first this many numbers of the report are noted, and this many more that are asked for.
const MOST_FOUND: usize = 512;
const MOST_ASKED: usize = 64;
const MOST_SAMPLES: usize = 1000;
/// A report is taken unasked only if the last cost less than this, or less than a tick.
const CHEAP: Duration = Duration::from_millis(2);
/// Such reports take one part in this many of the stepping thread's time.
const SHARE: u32 = 100;

struct Sample {
    /// The id of the span, and the frame index.
    at: (u64, u64),
    /// By column, with NaN for a reading that was not there.
    values: Box<[f64]>,
}

#[derive(Resource, Default)]
pub(super) struct Trends {
    /// The JSON pointer of each column.
    columns: Vec<String>,
    known: HashSet<String>,
    /// Readings that a client wants and that have no column yet.
    asked: Mutex<Vec<String>>,
    /// In the order of time.
    samples: Vec<Sample>,
    /// What the last report cost, and when the next may be taken unasked.
    cost: Duration,
    next: Option<Instant>,
}

fn position(world: &World) -> Option<(u64, u64)> {
    let span = world.get_resource::<History>()?.span();
    let frame = world.resource::<SimClock>().frame_index();
    (span.from..=span.to).contains(&frame).then_some((span.id, frame))
}

/// Notes a report that a client has caused, and what it `cost`.
pub(super) fn note_report(world: &mut World, readings: &Map<String, Value>, cost: Duration) {
    world.resource_mut::<Trends>().cost = cost;
    sample(world, readings);
}

pub(super) fn sample_if_cheap(world: &mut World) {
    let Some((span, frame)) = position(world) else { return };
    let (trends, began) = (world.resource::<Trends>(), Instant::now());
    let tick = u64::from(world.resource::<SimClock>().steps_per_tick());
    let after = trends.samples.partition_point(|sample| sample.at <= (span, frame));
    let is_new = trends.samples[..after]
        .last()
        .is_none_or(|last| last.at.0 < span || frame - last.at.1 >= tick);
    if is_new
        && trends.cost < CHEAP.max(world.resource::<TickTime>().last())
        && trends.next.is_none_or(|next| began >= next)
    {
        sample(world, &report(world));
        let mut trends = world.resource_mut::<Trends>();
        trends.next = Some(began + began.elapsed() * SHARE);
        // One report that was slow by chance must not end them for good.
        trends.cost = began.elapsed().min(trends.cost * 2 + CHEAP / 8);
    }
}

/// Notes the `readings` of this moment.
fn sample(world: &mut World, readings: &Map<String, Value>) {
    let Some(at) = position(world) else { return };
    let oldest = world.resource::<History>().spans().next().map_or(at, |span| (span.id, span.from));
    let trends = world.resource_mut::<Trends>().into_inner();
    let mut room = MOST_FOUND;
    for (key, value) in readings {
        trends.find_columns(&mut String::new(), key, value, &mut room);
    }
    for pointer in std::mem::take(trends.asked.get_mut().unwrap_or_else(PoisonError::into_inner)) {
        if number_at(readings, &pointer).is_some() {
            trends.add_column(&pointer, MOST_FOUND + MOST_ASKED);
        }
    }
    let values =
        trends.columns.iter().map(|pointer| number_at(readings, pointer).unwrap_or(f64::NAN));
    let (sample, samples) = (Sample { at, values: values.collect() }, &mut trends.samples);
    samples.drain(..samples.partition_point(|sample| sample.at < oldest));
    match samples.binary_search_by_key(&at, |sample| sample.at) {
        Ok(same) => samples[same] = sample,
        Err(index) => samples.insert(index, sample),
    }
    if samples.len() > MOST_SAMPLES {
        let gap = |&index: &usize| {
            let (before, after) = (samples[index - 1].at, samples[index + 1].at);
            if before.0 == after.0 { after.1 - before.1 } else { u64::MAX }
        };
        samples.remove((1..MOST_SAMPLES).min_by_key(gap).unwrap_or(0));
    }
}

/// Drops the samples of a future that has been dropped.
pub(super) fn forget_the_rest(world: &mut World) {
    let spans: Vec<_> = world.resource::<History>().spans().collect();
    let is_kept = |&Sample { at: (id, frame), .. }: &Sample| {
        spans.iter().any(|span| span.id == id && frame < span.to)
    };
    world.resource_mut::<Trends>().samples.retain(is_kept);
}

fn number_at(readings: &Map<String, Value>, pointer: &str) -> Option<f64> {
    let path = pointer.strip_prefix('/')?;
    let (key, rest) = path.split_at(path.find('/').unwrap_or(path.len()));
    readings.get(&key.replace("~1", "/").replace("~0", "~"))?.pointer(rest)?.as_f64()
}

impl Trends {
    /// Looks at up to `room` values, so that a report of many things is not walked whole.
    fn find_columns(&mut self, pointer: &mut String, key: &str, value: &Value, room: &mut usize) {
        let length = pointer.len();
        pointer.extend(["/", &key.replace('~', "~0").replace('/', "~1")]);
        match value {
            Value::Number(_) => self.add_column(pointer, MOST_FOUND),
            Value::Object(map) => {
                for (key, value) in map {
                    let Some(left) = room.checked_sub(1) else { break };
                    *room = left;
                    self.find_columns(pointer, key, value, room);
                }
            }
            _ => {}
        }
        pointer.truncate(length);
    }

    fn add_column(&mut self, pointer: &str, most: usize) {
        if self.columns.len() < most && !self.known.contains(pointer) {
            self.known.insert(pointer.to_owned());
            self.columns.push(pointer.to_owned());
        }
    }

    /// `[span, frame, value]` for each sample of the reading at the JSON `pointer`. One that has not
    /// been noted is from now on.
    pub(super) fn points(&self, pointer: &str) -> Result<Value, InputError> {
        let Some(column) = self.columns.iter().position(|known| known == pointer) else {
            let mut asked = self.asked.lock().unwrap_or_else(PoisonError::into_inner);
            if !pointer.starts_with('/') {
                let cause = "expected a JSON pointer, such as `/gas/total_moles`";
                return Err(InputError::new(cause).under("reading"));
            } else if self.columns.len() + asked.len() >= MOST_FOUND + MOST_ASKED {
                let cause =
                    format!("no more readings are noted; the limit is {}", MOST_FOUND + MOST_ASKED);
                return Err(InputError::new(cause).under("reading"));
            }
            asked.push(pointer.to_owned());
            return Ok(json!([]));
        };
        let point = |sample: &Sample| {
            let value = sample.values.get(column).filter(|value| !value.is_nan())?;
            Some(json!([sample.at.0, sample.at.1, value]))
        };
        Ok(self.samples.iter().filter_map(point).collect())
    }
}
