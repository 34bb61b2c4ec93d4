//! A follower's work between two steps, in its order.

use std::time::{Duration, Instant};

use bevy_ecs::prelude::*;

use super::FollowerPlugin;
use super::backlog::Backlog;
use super::relay::Relay;
use super::repair::Checker;
use super::time::Time;
use crate::commands::SetSpeed;
use crate::lockstep::greeting;
use crate::lockstep::link::{Ending, Link, QUIET, Traffic};
use crate::lockstep::status::LockstepStatus;
use crate::lockstep::transfer::Arriving;
use crate::lockstep::wire::{Message, Reached, TO_FOLLOWER};
use crate::runtime::journal::player::{repeat_agenda, repeat_command};
use crate::runtime::stepping::listeners::Visit;
use crate::{Hold, LifeCycle, Progress, Restored, SimClock, Stepper, WallClock};

/// The wait before another try doubles between these.
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LAST_RETRY: Duration = Duration::from_secs(4);
/// A connection that has lasted this long starts the waits anew.
const SETTLED: Duration = Duration::from_secs(10);
/// How long a follower that ends waits for its goodbye to arrive.
const LEAVING: Duration = Duration::from_millis(250);
const REPORT_EVERY: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    /// It has not heard the host's hello. What is left of an earlier stream is still played.
    Apart,
    /// It has no world that the stream would fit.
    Waiting,
    Receiving,
    Following,
}

/// Set when the state has been replaced. Unless the host's world has done that, the stream no longer
/// fits.
#[derive(Resource, Default)]
pub(super) struct WasReplaced(pub(super) bool);

pub(super) fn note_restore(_: On<Restored>, mut was_replaced: ResMut<WasReplaced>) {
    was_replaced.0 = true;
}

#[derive(Resource)]
pub(super) struct Follower {
    pub(super) settings: FollowerPlugin,
    /// What the host calls it.
    pub(super) name: String,
    pub(super) stage: Stage,
    link: Option<Link>,
    /// When the last try began, and when the next may. There is none after a final refusal.
    tried: Instant,
    next_try: Option<Instant>,
    retry_after: Duration,
    /// How the last connection has ended, until another has brought a world.
    pub(super) error: Option<Ending>,
    /// The serial number of the last world that the host has announced.
    pub(super) serial: u64,
    pub(super) arriving: Arriving,
    pub(super) backlog: Backlog,
    pub(super) checker: Checker,
    pub(super) time: Time,
    /// The position of the last world, until the steps since then have been run.
    pub(super) catching_up_from: Option<u64>,
    /// What the host was last told, and when.
    pub(super) reported: Option<(Reached, Instant)>,
    traffic: Traffic,
}

pub(super) fn visit(world: &mut World, visit: Visit) -> Option<u64> {
    world.resource_scope(|world, mut follower: Mut<Follower>| {
        let now = world.resource::<WallClock>().now();
        follower.backlog.count_steps(world.resource::<SimClock>().frame_index());
        follower.notice_local_load(world, now);
        if visit == Visit::AtRest {
            follower.connect_if_due(world, now);
            follower.relay_speed(world);
            follower.talk(world, now, Follower::listen);
        }
        follower.play(world, now);
        if visit == Visit::AtRest {
            follower.talk(world, now, Follower::speak);
            follower.show_holds(world, now);
            let Follower { time, backlog, .. } = &mut *follower;
            time.set_pace(world, backlog, now);
            follower.report(world);
        }
        Some(
            world
                .resource::<SimClock>()
                .frame_index()
                .saturating_add(follower.backlog.free_steps()),
        )
    })
}

pub(super) fn leave(world: &mut World) {
    if let Some(mut link) = world.resource_mut::<Follower>().link.take() {
        link.say_goodbye(&"the follower has ended".into());
        // Another thread may do the sending, and the process is about to end. A host that has heard
        // closes the connection.
        let (began, now) = (Instant::now(), world.resource::<WallClock>().now());
        while began.elapsed() < LEAVING && link.receive(now).is_ok() {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

type Talk = fn(&mut Follower, &mut World, &mut Link, Instant) -> Result<(), Ending>;

impl Follower {
    pub(super) fn new(settings: FollowerPlugin, world: &World) -> Self {
        let now = world.resource::<WallClock>().now();
        Self {
            name: String::new(),
            stage: Stage::Apart,
            link: None,
            tried: now,
            next_try: Some(now),
            retry_after: FIRST_RETRY,
            error: None,
            serial: 0,
            arriving: Arriving::default(),
            backlog: Backlog::default(),
            checker: Checker::new(settings.desyncs.clone()),
            time: Time::new(now),
            catching_up_from: None,
            reported: None,
            traffic: Traffic::default(),
            settings,
        }
    }

    fn notice_local_load(&mut self, world: &mut World, now: Instant) {
        if !std::mem::take(&mut world.resource_mut::<WasReplaced>().0) {
            return;
        }
        if !world.resource::<Relay>().has_joined {
            world.resource_mut::<LifeCycle>().await_host();
        }
        self.stop_playing(world, self.backlog.position);
        if self.stage == Stage::Following {
            self.talk(world, now, |_, _, _, _| Err("the follower has loaded another world".into()));
        }
    }

    /// Drops the stream so far, which no longer fits the world.
    pub(super) fn stop_playing(&mut self, world: &mut World, position: u64) {
        self.backlog.restart_at(position);
        self.checker.restart_at(0);
        world.resource_mut::<Stepper>().cancel();
    }

    fn connect_if_due(&mut self, world: &mut World, now: Instant) {
        let is_first = self.error.is_none();
        if self.link.is_some() || !self.next_try.is_some_and(|due| is_first || now >= due) {
            return;
        }
        self.tried = now;
        match (self.settings.connect)() {
            Ok(transport) => {
                let link = self.link.insert(Link::new(transport, TO_FOLLOWER, world));
                link.push(&Message::Hello(greeting::hello(world, &self.settings.name)));
            }
            Err(error) => self.lose_host(world, error.into(), now),
        }
    }

    /// A game may select a speed without a command, as through `Time<Virtual>`.
    fn relay_speed(&mut self, world: &mut World) {
        if let Some(speed) =
            self.time.speed_asked_for(world).filter(|_| self.stage == Stage::Following)
        {
            Relay::send_or_log(world, &SetSpeed::new(speed).into());
            self.time.show_speed(world);
        }
    }

    /// Lets `talk` use the connection, if there is one, and closes that if it fails.
    fn talk(&mut self, world: &mut World, now: Instant, talk: Talk) {
        let Some(mut link) = self.link.take() else { return };
        let outcome =
            talk(self, world, &mut link, now).inspect_err(|ending| link.say_goodbye(ending));
        link.count_into(&mut self.traffic);
        match outcome {
            Ok(()) => self.link = Some(link),
            Err(ending) => self.lose_host(world, ending, now),
        }
    }

    fn lose_host(&mut self, world: &mut World, ending: Ending, now: Instant) {
        let (reason, was_apart) = (&ending.reason, self.stage == Stage::Apart);
        if ending.is_final {
            tracing::error!("lockstep: this follower gives up: {reason}");
        } else if !was_apart {
            tracing::warn!("lockstep: the host is lost, and will be tried again: {reason}");
        } else if self.error.as_ref().is_none_or(|last| last.reason != *reason) {
            tracing::warn!("lockstep: the host cannot be joined yet: {reason}");
        }
        if !was_apart && now - self.tried >= SETTLED {
            self.retry_after = FIRST_RETRY;
        }
        self.next_try = (!ending.is_final).then_some(now + self.retry_after);
        self.retry_after = LAST_RETRY.min(self.retry_after * 2);
        (self.stage, self.arriving) = (Stage::Apart, Arriving::default());
        self.checker.lose_host();
        Relay::close(world, reason, &|ticket| self.backlog.has_answer(ticket));
        self.error = Some(ending);
    }

    /// Does all that the host did at this position.
    fn play(&mut self, world: &mut World, now: Instant) {
        self.compare(world, false);
        while matches!(self.stage, Stage::Following | Stage::Apart)
            && let Some(message) = self.backlog.pop_due()
        {
            let is_edit = matches!(message, Message::Command(_) | Message::Agenda);
            world.resource_mut::<LockstepStatus>().edits += u64::from(is_edit);
            match message {
                Message::Command(command) => repeat_command(world, &command),
                Message::Agenda => repeat_agenda(world),
                Message::Check => {
                    self.compare(world, true);
                    if self.stage == Stage::Following {
                        self.checker.begin(world, self.backlog.position);
                    }
                }
                Message::Digest(digest) => {
                    self.checker.expect(digest);
                    self.compare(world, false);
                }
                Message::Time(time) => {
                    self.time.set(time);
                    self.time.show_speed(world);
                    self.show_holds(world, now);
                    // What follows the end of a pause is no longer run flat out.
                    world.resource_mut::<Stepper>().cancel();
                }
                Message::Answer { ticket, result } => Relay::answer(world, ticket, result),
                _ => unreachable!("the backlog holds only the stream and answers"),
            }
        }
    }

    fn compare(&mut self, world: &mut World, waits: bool) {
        if let Some(differs) = self.checker.compare(&self.name, waits) {
            self.link.iter_mut().for_each(|link| link.push(&differs));
            self.stop_playing(world, self.backlog.position);
            self.stage = Stage::Waiting;
        }
    }

    fn speak(&mut self, world: &mut World, link: &mut Link, now: Instant) -> Result<(), Ending> {
        world.resource_mut::<Relay>().unsent.drain(..).for_each(|request| link.push(&request));
        link.flush(now)?;
        let position = self.backlog.position;
        let checked = self.checker.open_position().unwrap_or(position);
        let reached = Reached { world: self.serial, position, checked };
        let is_news =
            |(last, when): (Reached, Instant)| last != reached && now - when >= REPORT_EVERY;
        if self.stage == Stage::Following && self.reported.is_none_or(is_news) {
            self.reported = Some((reached, now));
            link.send(Message::Reached(reached).to_bytes(), now)?;
        }
        Ok(())
    }

    fn show_holds(&mut self, world: &mut World, now: Instant) {
        let is_quiet = self.link.as_ref().is_some_and(|link| now - link.last_heard >= QUIET);
        let own = match self.stage {
            Stage::Apart => {
                (self.time.host.holds, self.time.host.followers) = (Vec::new(), 0);
                world.resource::<Relay>().has_joined.then_some(Hold::HostLost)
            }
            Stage::Waiting | Stage::Receiving => Some(Hold::Host(Hold::Joining.to_string())),
            Stage::Following => (is_quiet && self.backlog.steps() == 0)
                .then(|| Hold::Host("host silent".to_owned())),
        };
        self.time.show_holds(world, own);
    }

    /// Half of a join is the getting of the world, and half is the catching up.
    fn progress(&mut self, world: &World) -> Option<f32> {
        self.catching_up_from.take_if(|_| world.resource::<Stepper>().owed() == 0);
        match self.stage {
            Stage::Apart => None,
            Stage::Waiting => Some(0.0),
            Stage::Receiving => Some(self.arriving.share() / 2.0),
            Stage::Following => self.catching_up_from.map(|from| {
                let done = (self.backlog.position - from) as f32;
                0.5 + 0.5 * done / (done + self.backlog.steps() as f32).max(1.0)
            }),
        }
    }

    fn report(&mut self, world: &mut World) {
        let progress = self.progress(world);
        let idle = if world.resource::<Relay>().has_joined { 1.0 } else { 0.0 };
        world.resource_mut::<Progress>().report(LockstepStatus::JOINING, progress.unwrap_or(idle));
        let status = world.resource_mut::<LockstepStatus>().into_inner();
        // It stays connected while the host repairs it, or sends another world.
        status.connected =
            self.stage == Stage::Following || self.stage != Stage::Apart && status.connected;
        status.followers = self.time.host.followers as usize;
        (status.behind_steps, status.progress) = (self.backlog.steps(), progress);
        status.error = self.error.as_ref().map(|error| error.reason.clone());
        status.was_refused = self.error.as_ref().is_some_and(|error| error.is_refusal);
        status.gave_up = self.next_try.is_none();
        status.take_figures(self.traffic, &self.checker.desyncs);
    }
}
