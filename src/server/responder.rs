//! The server's work on the stepping thread: running the reads that clients have queued, and
//! publishing the status.
//!
//! After each piece of such work a running world is left alone for a multiple of what it cost, so
//! that clients together get only a share of the thread, however many there are.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use bevy_ecs::prelude::*;
use crossbeam_channel::Receiver;
use tokio::runtime::Handle;

use super::answers::{self, PendingAnswer};
use super::frame_stats::FrameStats;
use super::shared::{BACKOFF_FACTOR, REPORTING, Shared, WorldRead};
use super::status::Report;
use super::trends;
use crate::lockstep::LockstepStatus;
use crate::lockstep::host::FollowerAnswered;
use crate::{Activity, Hold, Holds, SimSettings};

/// A report that costs less than this follows every command unasked, so that the status shows the
/// command even if the very next tick is stuck.
const CHEAP_REPORT: Duration = Duration::from_millis(1);

/// The stepping thread's end of the server's queues. It exists only while the server is open.
#[derive(Resource)]
pub(super) struct Responder {
    pub(super) shared: Arc<Shared>,
    reads: Receiver<WorldRead>,
    pub(super) pending: Vec<PendingAnswer>,
    /// The holds when the last report was taken.
    published_holds: Vec<Hold>,
    /// How many edits had come through lockstep by then.
    published_edits: u64,
    /// Until this time, a running world serves no more reads.
    next_read: Instant,
    /// Until this time, a running world takes no report.
    next_report: Instant,
}

impl Responder {
    pub(super) fn open(world: &mut World, runtime: Handle) -> Arc<Shared> {
        let (shared, reads) = Shared::new(world, runtime);
        world.insert_resource(Self {
            shared: shared.clone(),
            reads,
            pending: Vec::new(),
            published_holds: world.resource::<Holds>().paused_by().to_vec(),
            published_edits: 0,
            next_read: Instant::now(),
            next_report: Instant::now(),
        });
        shared
    }
}

pub(super) fn count_step(responder: Res<Responder>) {
    responder.shared.steps.fetch_add(1, Relaxed);
}

/// Has the next request for the status wait for a new report. The figures that cost nothing are
/// published at once.
pub(super) fn outdate_report(world: &World) {
    let shared = &world.resource::<Responder>().shared;
    let frame_stats = FrameStats::since(&shared.frame_stats.borrow(), world);
    shared.frame_stats.send_replace(frame_stats);
    shared.last_report().outdate();
}

/// Whoever has a follower's answer may ask for the host's status next, which must show the command.
pub(super) fn before_followers_answer(_: On<FollowerAnswered>, world: &World) {
    if world.contains_resource::<Responder>() {
        outdate_report(world);
    }
}

/// Takes a new report if a client waits for one, or if the last was cheap and is outdated.
pub(super) fn publish_if_due(world: &mut World) {
    let responder = world.resource::<Responder>();
    let last = responder.shared.last_report();
    let due = responder.shared.report_wanted.load(Relaxed)
        || (last.is_outdated() && last.cost < CHEAP_REPORT);
    if due && (Instant::now() >= responder.next_report || FrameStats::of(world).is_still()) {
        publish(world);
    }
}

/// Takes a new report, and makes it the status that clients see.
fn publish(world: &mut World) {
    let _task = world.resource::<Activity>().begin(REPORTING);
    let shared = world.resource::<Responder>().shared.clone();
    let frame_stats = FrameStats::since(&shared.frame_stats.borrow(), world);
    let report = Report::of(world, &frame_stats);
    trends::note_report(world, &report.readings, report.cost);
    let edits = lockstep_edits(world);
    let mut responder = world.resource_mut::<Responder>();
    responder.published_edits = edits;
    responder.next_report = Instant::now() + report.cost * BACKOFF_FACTOR;
    responder.published_holds.clone_from(&frame_stats.paused_by);
    shared.report_wanted.store(false, Relaxed);
    shared.publish(report, frame_stats);
}

/// Does what clients have asked for, before a frame's steps.
pub(super) fn respond(world: &mut World) {
    answers::send_due(world);
    publish_if_due(world);
    let responder = world.resource::<Responder>();
    if responder.reads.is_empty() {
        return;
    }
    let (started, still) = (Instant::now(), FrameStats::of(world).is_still());
    if still || started >= responder.next_read {
        let slice =
            world.resource::<SimSettings>().frame_budget / if still { 1 } else { BACKOFF_FACTOR };
        for queued_read in responder.reads.try_iter() {
            queued_read(world);
            if started.elapsed() >= slice {
                break;
            }
        }
        world.resource_mut::<Responder>().next_read =
            Instant::now() + started.elapsed() * BACKOFF_FACTOR;
    }
}

/// Publishes the frame's statistics, and sends the answers that its steps have made due.
pub(super) fn end_frame(world: &mut World) {
    world.resource::<Responder>().shared.frame_stats.send_replace(FrameStats::of(world));
    answers::send_due(world);
    // The next status must show a new hold, or what another machine has done to a paused world,
    // though the last report may still count as fresh.
    let (responder, holds) = (world.resource::<Responder>(), world.resource::<Holds>());
    let is_edited = holds.is_paused() && responder.published_edits != lockstep_edits(world);
    if is_edited || responder.published_holds != holds.paused_by() {
        outdate_report(world);
        publish_if_due(world);
    }
}

fn lockstep_edits(world: &World) -> u64 {
    world.get_resource::<LockstepStatus>().map_or(0, |status| status.edits)
}
