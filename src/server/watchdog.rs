//! Says why a world has stopped, and releases holds that were forgotten.
//!
//! The watching is done off the stepping thread, which may be the one that is stuck.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bevy_ecs::prelude::*;

use super::link::Link;
use super::settings::ServerSettings;
use super::status::Outside;
use super::vitals::Vitals;
use crate::{Hold, Holds, TickState, WallClock};

const LOOK_EVERY: Duration = Duration::from_millis(250);

/// Logs each finding once, and keeps the present one in the status.
pub(super) fn watch(
    link: Arc<Link>,
    after: Duration,
    world: &World,
) -> impl Future<Output = ()> + use<> {
    let wall = world.resource::<WallClock>().clone();
    let (mut steps, mut stepped) = (0, wall.now());
    let (mut ticks_due, mut tick_missed) = (link.vitals.borrow().ticks_due, None);
    async move {
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            let (now, vitals) = (wall.now(), link.vitals.borrow().clone());
            let outside = link.outside(&vitals);
            if std::mem::replace(&mut steps, outside.steps) != steps {
                stepped = now;
            }
            let fell_due = std::mem::replace(&mut ticks_due, vitals.ticks_due) != ticks_due;
            if vitals.tick_state == TickState::Running {
                tick_missed = None;
            } else if fell_due {
                tick_missed.get_or_insert(now);
            }

            let missing = [("step", Some(stepped)), ("due tick", tick_missed)]
                .into_iter()
                .find(|(_, since)| since.is_some_and(|since| now - since >= after));
            let finding = missing.map(|(what, _)| {
                format!("no {what} has run for {after:?}: {}", explain(&vitals, &outside))
            });
            if finding != outside.stalled {
                match &finding {
                    Some(finding) => tracing::warn!("watchdog: {finding}"),
                    None => tracing::info!("watchdog: the world goes on"),
                }
                link.stalled.send_replace(finding);
            }
        }
    }
}

fn explain(vitals: &Vitals, outside: &Outside) -> String {
    let (life, tick_state) = (vitals.life_cycle, vitals.tick_state);
    let life = format!("state {:?}, role {:?}, mode {:?}", life.state(), life.role(), life.mode());
    let holds: Vec<String> = vitals.paused_by.iter().map(Hold::to_string).collect();
    let stuck = outside.busy_in.as_ref().map(|system| format!("; stuck in {system}"));
    format!(
        "{}, holds [{}], speed {}, tick {} ({}), clients {}{}",
        life.to_lowercase(),
        holds.join(", "),
        vitals.selected_speed,
        vitals.tick,
        format!("{tick_state:?}").to_lowercase(),
        outside.clients,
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

    /// The operator's holds are meant, the derived ones would come back, and to end the one for
    /// saving could tear a save.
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
    let since = |hold: &Hold| strays.seen.iter().find(|it| it.0 == *hold).map_or(now, |it| it.1);
    let holds = world.resource::<Holds>().paused_by().iter().filter(|it| strays.may_be_stray(it));
    let mut seen: Vec<_> = holds.map(|hold| (hold.clone(), since(hold))).collect();
    for (hold, _) in seen.extract_if(.., |(_, since)| now - *since >= after) {
        tracing::warn!("watchdog: releasing the stray hold `{hold}` after {after:?}");
        world.resource_mut::<Holds>().release(&hold);
    }
    world.resource_mut::<StrayHolds>().seen = seen;
}
