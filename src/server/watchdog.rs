//! Says why a world has stopped, and releases holds that were forgotten.
//!
//! The watching is done off the stepping thread, which may be the one that is stuck.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bevy_ecs::prelude::*;

use super::frame_stats::FrameStats;
use super::settings::ServerSettings;
use super::shared::Shared;
use super::status::ServerStats;
use crate::{Hold, Holds, TickState, WallClock};

const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// The watchdog's task. It logs each finding once, and keeps the present one in the status.
pub(super) fn watch(
    shared: Arc<Shared>,
    after: Duration,
    world: &World,
) -> impl Future<Output = ()> + use<> {
    let wall = world.resource::<WallClock>().clone();
    let (mut steps, mut stepped) = (0, wall.now());
    let (mut ticks_due, mut tick_missed) = (shared.frame_stats.borrow().ticks_due, None);
    async move {
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            let (now, frame_stats) = (wall.now(), shared.frame_stats.borrow().clone());
            let server_stats = shared.server_stats(&frame_stats);
            if std::mem::replace(&mut steps, server_stats.steps) != steps {
                stepped = now;
            }
            let fell_due = std::mem::replace(&mut ticks_due, frame_stats.ticks_due) != ticks_due;
            if frame_stats.tick_state == TickState::Running {
                tick_missed = None;
            } else if fell_due {
                tick_missed.get_or_insert(now);
            }

            let missing = [("step", Some(stepped)), ("due tick", tick_missed)]
                .into_iter()
                .find(|(_, since)| since.is_some_and(|since| now - since >= after));
            let finding = missing.map(|(what, _)| {
                format!("no {what} has run for {after:?}: {}", explain(&frame_stats, &server_stats))
            });
            if finding != server_stats.stalled {
                match &finding {
                    Some(finding) => tracing::warn!("watchdog: {finding}"),
                    None => tracing::info!("watchdog: the world goes on"),
                }
                shared.stalled.send_replace(finding);
            }
        }
    }
}

fn explain(frame_stats: &FrameStats, server_stats: &ServerStats) -> String {
    let (life, tick_state) = (frame_stats.life_cycle, frame_stats.tick_state);
    let life = format!("state {:?}, role {:?}, mode {:?}", life.state(), life.role(), life.mode());
    let holds: Vec<String> = frame_stats.paused_by.iter().map(Hold::to_string).collect();
    let stuck = server_stats.busy_in.as_ref().map(|system| format!("; stuck in {system}"));
    format!(
        "{}, holds [{}], speed {}, tick {} ({}), clients {}{}",
        life.to_lowercase(),
        holds.join(", "),
        frame_stats.selected_speed,
        frame_stats.tick,
        format!("{tick_state:?}").to_lowercase(),
        server_stats.clients,
        stuck.unwrap_or_default(),
    )
}

/// The holds that may be stray, each with the time when it was first seen.
#[derive(Resource)]
pub(super) struct StrayHolds {
    after: Duration,
    auto_pause: bool,
    seen: Vec<(Hold, Instant)>,
}

impl StrayHolds {
    pub(super) fn new(settings: &ServerSettings) -> Self {
        Self { after: settings.watchdog_after, auto_pause: settings.auto_pause, seen: Vec::new() }
    }

    /// Whether the watchdog may release `hold`. It leaves the operator's holds, which are meant;
    /// the derived ones, which would come back; and the one for saving, since to end it could tear
    /// a save.
    fn may_be_stray(&self, hold: &Hold) -> bool {
        match hold {
            Hold::Panel(_) | Hold::ClientJoining | Hold::Other(_) => true,
            Hold::NoClients => !self.auto_pause,
            _ => false,
        }
    }
}

pub(super) fn release_stray_holds(world: &mut World) {
    let Some(strays) = world.get_resource::<StrayHolds>() else { return };
    let (now, after) = (world.resource::<WallClock>().now(), strays.after);
    let since = |hold: &Hold| {
        strays.seen.iter().find(|(seen, _)| seen == hold).map_or(now, |&(_, since)| since)
    };
    let holds =
        world.resource::<Holds>().paused_by().iter().filter(|hold| strays.may_be_stray(hold));
    let mut seen: Vec<_> = holds.map(|hold| (hold.clone(), since(hold))).collect();
    for (hold, _) in seen.extract_if(.., |(_, since)| now - *since >= after) {
        tracing::warn!("watchdog: releasing the stray hold `{hold}` after {after:?}");
        world.resource_mut::<Holds>().release(&hold);
    }
    world.resource_mut::<StrayHolds>().seen = seen;
}
