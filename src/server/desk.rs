//! The stepping thread's side of the link: it runs errands and publishes.
//!
//! After each piece of such work a running world is left alone for a multiple of what it cost, so
//! that clients together get only a share of the thread, however many there are.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use bevy_ecs::prelude::*;
use crossbeam_channel::Receiver;
use tokio::runtime::Handle;

use super::answers::{self, Waiting};
use super::link::{Errand, Link};
use super::status::Report;
use super::vitals::Vitals;
use crate::{Hold, Holds, SimSettings};

/// The rest after work, as a multiple of its cost.
const REST: u32 = 4;

#[derive(Resource)]
pub(super) struct Desk {
    pub(super) link: Arc<Link>,
    errands: Receiver<Errand>,
    pub(super) waiting: Vec<Waiting>,
    published_holds: Vec<Hold>,
    next_errand: Instant,
    next_report: Instant,
}

impl Desk {
    pub(super) fn open(world: &mut World, runtime: Handle) -> Arc<Link> {
        let (link, errands) = Link::new(world, runtime);
        world.insert_resource(Self {
            link: link.clone(),
            errands,
            waiting: Vec::new(),
            published_holds: world.resource::<Holds>().paused_by().to_vec(),
            next_errand: Instant::now(),
            next_report: Instant::now(),
        });
        link
    }
}

pub(super) fn count_step(desk: Res<Desk>) {
    desk.link.steps.fetch_add(1, Relaxed);
}

/// Whether a report that no client has asked for may be taken now.
pub(super) fn may_publish(world: &World) -> bool {
    Instant::now() >= world.resource::<Desk>().next_report || Vitals::of(world).is_still()
}

pub(super) fn publish(world: &mut World) {
    let link = world.resource::<Desk>().link.clone();
    let vitals = Vitals::since(&link.vitals.borrow(), world);
    let report = Report::of(world, &vitals);
    let mut desk = world.resource_mut::<Desk>();
    desk.next_report = Instant::now() + report.cost * REST;
    desk.published_holds.clone_from(&vitals.paused_by);
    link.report_wanted.store(false, Relaxed);
    link.publish(report, vitals);
}

/// Does what clients have asked for, before a frame's steps.
pub(super) fn attend(world: &mut World) {
    answers::give_due(world);
    if world.resource::<Desk>().link.report_wanted.load(Relaxed) {
        publish(world);
    }
    let desk = world.resource::<Desk>();
    if desk.errands.is_empty() {
        return;
    }
    let (started, still) = (Instant::now(), Vitals::of(world).is_still());
    if still || started >= desk.next_errand {
        let slice = world.resource::<SimSettings>().frame_budget / if still { 1 } else { REST };
        for errand in desk.errands.try_iter() {
            errand(world);
            if started.elapsed() >= slice {
                break;
            }
        }
        world.resource_mut::<Desk>().next_errand = Instant::now() + started.elapsed() * REST;
    }
}

pub(super) fn end_frame(world: &mut World) {
    world.resource::<Desk>().link.vitals.send_replace(Vitals::of(world));
    answers::give_due(world);
    // The next status must show a new hold, though the last report may still count as fresh.
    let same = world.resource::<Desk>().published_holds == world.resource::<Holds>().paused_by();
    if !same && may_publish(world) {
        publish(world);
    }
}
