//! The host's work before and after each frame's steps, in its order.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bevy_ecs::prelude::*;

use super::HostPlugin;
use super::acceptor::Acceptor;
use super::checks::Checks;
use super::inbox::{self, Inbox};
use super::lag::LagClock;
use super::peer::{Connection, FollowerLeft, OwedAnswer, Peer, Stage};
use super::stream::Stream;
use crate::lockstep::desync::Desyncs;
use crate::lockstep::greeting;
use crate::lockstep::link::{Ending, Link, Traffic};
use crate::lockstep::status::LockstepStatus;
use crate::lockstep::transfer::SharedSave;
use crate::lockstep::wire::{HostTime, Message, TO_HOST};
use crate::runtime::health::faults::raise;
use crate::runtime::stepping::listeners::Visit;
use crate::{
    Activity, Capture, CommandResult, History, Hold, Holds, InputError, Limit, MAX_SPEED, SimClock,
    SimSpeed, Stepper, WallClock, catch_panic,
};

/// A running world is told of this often. Steps that run flat out are not watched, and are told of
/// less often, since each packet costs a system call for each follower.
const SEND_EVERY: Duration = Duration::from_millis(30);
const SEND_EVERY_FLAT_OUT: Duration = Duration::from_millis(100);
/// Below this share of its speed the host stands still, and does not creep.
const LEAST_SHARE: f64 = 0.02;

/// Raised just before a follower is told what has become of its command.
#[derive(Event, Clone, Copy)]
pub(crate) struct FollowerAnswered;

#[derive(Resource)]
pub(super) struct Host {
    settings: HostPlugin,
    connections: Vec<Connection>,
    last_id: u64,
    checks: Checks,
    lag: LagClock,
    desyncs: Desyncs,
    traffic: Traffic,
    /// What the followers were last told.
    time: HostTime,
    /// The share of its speed that the slowest follower leaves the world.
    share: f64,
    is_holding: bool,
    /// The wall time and the position of the last visit.
    visited: (Instant, u64),
    last_sent: Instant,
}

pub(super) fn visit(world: &mut World, visit: Visit) -> Option<u64> {
    world.resource_scope(|world, mut host: Mut<Host>| {
        let now = world.resource::<WallClock>().now();
        let mut steps_to_check = host.checks.take_if_due(world, now);
        if visit == Visit::AtRest {
            host.serve(world, now);
            // The first follower may just have come.
            steps_to_check = steps_to_check.or(host.settings.check_every.map(|_| 1));
        }
        let steps = if host.share == 0.0 { Some(0) } else { steps_to_check };
        Some(world.resource::<SimClock>().frame_index().saturating_add(steps?))
    })
}

/// Sends the last steps, and tells every follower that the host has ended.
pub(crate) fn dismiss_all(world: &mut World) {
    world.try_resource_scope(|world, mut host: Mut<Host>| {
        let now = world.resource::<WallClock>().now();
        world.resource::<Acceptor>().close();
        host.hand_out(world, now);
        for connection in &mut host.connections {
            let _ = connection.link.flush(now);
            connection.ending = Some("the host has ended".into());
        }
        host.part(world);
    });
}

impl Host {
    pub(super) fn new(settings: HostPlugin, world: &World) -> Self {
        let now = world.resource::<WallClock>().now();
        Self {
            connections: Vec::new(),
            last_id: 0,
            checks: Checks::new(settings.check_every, now),
            lag: LagClock::default(),
            desyncs: Desyncs::new(settings.desyncs.clone()),
            traffic: Traffic::default(),
            time: HostTime::default(),
            share: 1.0,
            is_holding: false,
            visited: (now, 0),
            last_sent: now,
            settings,
        }
    }

    fn serve(&mut self, world: &mut World, now: Instant) {
        let position = Stream::of(world).position;
        let (then, position_then) = std::mem::replace(&mut self.visited, (now, position));
        let dt_s = (now - then).as_secs_f64();
        self.admit(world, now);
        for connection in &mut self.connections {
            let mut inbox = Inbox { world, checks: &self.checks, desyncs: &mut self.desyncs, now };
            let read = inbox.read(connection).and_then(|()| connection.check_patience(now));
            connection.end_if_failed(read);
            inbox::add_credit(connection, dt_s);
        }
        self.hold_for_joins(world, now);
        self.send_world(world, now);
        (0..self.connections.len()).for_each(|index| self.apply_requests(world, index, now));
        self.follow_the_slowest(world, dt_s, position > position_then, now);

        let is_flat_out = world.resource::<Stepper>().owed() > 0;
        let is_still = self.share == 0.0 || world.resource::<Holds>().is_paused() && !is_flat_out;
        let every = if is_flat_out { SEND_EVERY_FLAT_OUT } else { SEND_EVERY };
        if self.tell_time(world) || is_still || now - self.last_sent >= every {
            self.hand_out(world, now);
        }
        for connection in &mut self.connections {
            match connection.link.flush(now) {
                Ok(true) => connection.progressed = now,
                flushed => connection.end_if_failed(flushed.map(drop)),
            }
            connection.link.count_into(&mut self.traffic);
        }
        self.part(world);
        self.report(world, now);
    }

    fn admit(&mut self, world: &mut World, now: Instant) {
        for transport in world.resource::<Acceptor>().take_arrivals() {
            self.last_id += 1;
            let (id, address) = (self.last_id, transport.address());
            let peer = Peer { id, name: id.to_string().into(), address };
            let hello = Message::Hello(greeting::hello(world, &peer.name));
            let mut connection = Connection::new(peer, Link::new(transport, TO_HOST, world), now);
            let most = self.settings.most_followers;
            let greeted =
                match self.connections.iter().filter(|follower| follower.ending.is_none()).count()
                    < most
                {
                    true => connection.link.send(hello.to_bytes(), now),
                    false => {
                        Err(format!("the host is full, at its limit of {most} followers").into())
                    }
                };
            connection.end_if_failed(greeted);
            self.connections.push(connection);
        }
        // One that was turned away must not get as far as its hello.
        self.part(world);
    }

    fn hold_for_joins(&mut self, world: &mut World, now: Instant) {
        let holds = self.settings.holds_for_joins
            && self.connections.iter().any(|follower| follower.is_joining(now));
        if std::mem::replace(&mut self.is_holding, holds) != holds {
            world.resource_mut::<Holds>().set(&Hold::ClientJoining, holds);
        }
    }

    /// Sends the world to those who lack it, or to all if it has been replaced. They share one copy.
    fn send_world(&mut self, world: &mut World, now: Instant) {
        if unfinished(world).is_some() {
            return;
        }
        let is_cut = std::mem::take(&mut Stream::of(world).is_cut);
        let needs = |follower: &Connection| {
            follower.ending.is_none()
                && (follower.stage == Stage::NeedsWorld || is_cut && follower.reads_stream())
        };
        if !self.connections.iter().any(needs) {
            return;
        }
        self.tell_time(world);
        self.hand_out(world, now);
        let _task = world.resource::<Activity>().begin("a world for a follower");
        let state =
            catch_panic(|| Capture::take(world).map_err(|error| error.to_string())).flatten();
        let (save, stream) = (state.map(SharedSave::of), Stream::of(world));
        stream.has_readers = true;
        for to in self.connections.iter_mut().filter(|follower| needs(follower)) {
            (to.stage, to.world, to.progressed) = (Stage::Loading, to.world + 1, now);
            to.reached.position = stream.position;
            let mut opening =
                Message::World { serial: to.world, position: stream.position }.to_bytes();
            Message::Time(self.time.clone()).write(&mut opening);
            match &save {
                Ok(save) => to.link.start_anew(&opening, Arc::clone(save)),
                Err(cause) => to.ending = Some(format!("the world cannot be sent: {cause}").into()),
            }
        }
    }

    fn apply_requests(&mut self, world: &mut World, index: usize, now: Instant) {
        while let Some((ticket, json)) = inbox::next_request(&mut self.connections[index]) {
            let owed_before = world.resource::<Stepper>().owed();
            let result = inbox::carry_out(world, &self.connections[index].peer, &json);
            match (result, world.resource::<Stepper>().owed()) {
                (Ok(reply), owed) if owed > owed_before => {
                    let steps = world.resource::<Stepper>().done.saturating_add(owed);
                    self.connections[index].owed.push(OwedAnswer { ticket, reply, steps });
                }
                (result, _) => self.answer(world, index, ticket, result, now),
            }
        }
        let done = world.resource::<Stepper>().done;
        let is_blocked = world.resource::<Holds>().paused_by().iter().any(Hold::stops_exact_steps);
        // The steps of a seek take the place of those that were asked for, and must not count as them.
        let is_seeking = History::check_at_rest(world).is_err();
        let is_over = is_blocked || is_seeking || world.resource::<Stepper>().owed() == 0;
        let owed = &mut self.connections[index].owed;
        for due in owed.extract_if(.., |owed| is_over || owed.steps <= done).collect::<Vec<_>>() {
            let result = match due.steps.saturating_sub(done) {
                0 => Ok(due.reply),
                left => {
                    world.resource_mut::<Stepper>().cancel();
                    Err(InputError::new(format!("{left} of the steps did not run on the host")))
                }
            };
            self.answer(world, index, due.ticket, result, now);
        }
    }

    /// The answer goes behind all that its command has done, so the follower shows that by then.
    fn answer(
        &mut self,
        world: &mut World,
        index: usize,
        ticket: u64,
        result: CommandResult,
        now: Instant,
    ) {
        self.send_world(world, now);
        self.tell_time(world);
        self.hand_out(world, now);
        raise(world, FollowerAnswered);
        self.connections[index].link.push(&Message::Answer { ticket, result });
    }

    fn follow_the_slowest(
        &mut self,
        world: &mut World,
        dt_s: f64,
        has_stepped: bool,
        now: Instant,
    ) {
        // Steps that run flat out ignore any share but 0.
        let is_flat_out = world.resource::<Stepper>().owed() > 0;
        let is_paced = !is_flat_out && !world.resource::<Holds>().is_paused();
        let wants_steps = is_paced || is_flat_out;
        self.lag.advance(dt_s, if is_paced { self.share } else { has_stepped.into() });
        let (mut share, mut slowest) = (1.0, None);
        for connection in &mut self.connections {
            connection.lag_s = self.lag.lag_s(connection.reached.position);
            if connection.stage == Stage::Following && (connection.lag_s == 0.0 || !wants_steps) {
                connection.progressed = now;
            }
            match connection.allowed_share(&self.settings, now) {
                Ok(own) if own < share => {
                    (share, slowest) = (own, Some(connection.peer.name.clone()))
                }
                outcome => connection.end_if_failed(outcome.map(drop)),
            }
        }
        self.share = if share < LEAST_SHARE { 0.0 } else { share };
        let mut speed = world.resource_mut::<SimSpeed>();
        let (selected, was_limited) = (speed.selected_speed(), speed.limited_by().is_some());
        speed.set_pace((share < 1.0).then_some(self.share));
        if let Some(name) = slowest.filter(|_| wants_steps) {
            let lost_s = if is_paced { dt_s * selected * (1.0 - self.share) } else { 0.0 };
            speed.wait_for(Limit::Follower, lost_s);
            let before = world.resource_mut::<LockstepStatus>().slowed_by.replace(name.clone());
            if !was_limited || before.is_none() {
                tracing::warn!("lockstep: the world slows down for follower {name}");
            }
        }
    }

    /// Puts the host's speed and holds into the stream, and returns whether they have changed.
    fn tell_time(&mut self, world: &mut World) -> bool {
        let own = world.resource::<SimSpeed>();
        let selected_speed = own.selected_speed();
        let speed = match own.smooth_speed().clamp(0.0, MAX_SPEED).min(selected_speed) {
            _ if own.limited_by().is_none() => selected_speed,
            // A speed under load is never the same twice, and followers need it only roughly.
            speed if (speed - self.time.speed).abs() < 0.05 * speed => self.time.speed,
            speed => speed,
        };
        // A follower derives these from the speed and from the world, as the host does.
        let is_told =
            |hold: &&Hold| !matches!(hold, Hold::SpeedZero | Hold::NoWorld | Hold::Joining);
        let holds = world.resource::<Holds>().paused_by().iter().filter(is_told);
        let holds =
            holds.map(Hold::to_string).chain(unfinished(world).map(str::to_owned)).collect();
        let followers =
            self.connections.iter().filter(|follower| follower.client.is_some()).count() as u64;
        let time = HostTime { selected_speed, speed, holds, followers };
        let has_changed = time != self.time;
        if has_changed {
            Stream::of(world).push(&Message::Time(time.clone()));
            self.time = time;
        }
        has_changed
    }

    /// Gives each follower the stream so far.
    fn hand_out(&mut self, world: &mut World, now: Instant) {
        let stream = Stream::of(world);
        let messages = stream.take();
        if !messages.is_empty() {
            let readers = self.connections.iter_mut().filter(|follower| follower.reads_stream());
            readers.for_each(|reader| reader.link.push_stream(&messages));
            self.lag.mark(stream.position);
            self.last_sent = now;
        }
    }

    /// Closes the connections that have ended.
    fn part(&mut self, world: &mut World) {
        while let Some(index) =
            self.connections.iter().position(|follower| follower.ending.is_some())
        {
            let Connection { peer, mut link, client, ending, .. } = self.connections.remove(index);
            let ending: Ending = ending.expect("it was found by its ending");
            link.say_goodbye(&ending);
            link.count_into(&mut self.traffic);
            let Ending { reason, .. } = ending;
            if client.map(drop).is_some() {
                tracing::warn!("lockstep: follower {} has left: {reason}", peer.name);
                raise(world, FollowerLeft { peer, reason });
            } else {
                tracing::warn!("lockstep: a follower at {} is refused: {reason}", peer.address);
            }
        }
    }

    /// Forgets what no follower needs any more, and brings the status up to date.
    fn report(&mut self, world: &mut World, now: Instant) {
        let followers = || self.connections.iter().filter(|follower| follower.client.is_some());
        self.lag.forget_up_to(
            followers().map(|follower| follower.reached.position).min().unwrap_or(u64::MAX),
        );
        self.checks.forget_before(
            followers().map(|follower| follower.reached.checked).min().unwrap_or(u64::MAX),
        );
        let stream = Stream::of(world);
        stream.has_readers = followers().any(Connection::reads_stream);
        let position = stream.position;

        let status = world.resource_mut::<LockstepStatus>().into_inner();
        status.each.clear();
        status.each.extend(followers().map(|follower| follower.status(position, now)));
        status.followers = status.each.len();
        status.behind_steps =
            status.each.iter().map(|follower| follower.behind_steps).max().unwrap_or(0);
        status.take_figures(self.traffic, &self.desyncs);
    }
}

/// What keeps the world from being sent yet, if anything does.
fn unfinished(world: &World) -> Option<&'static str> {
    let is_seeking =
        world.get_resource::<History>().is_some_and(|history| history.seeking().is_some());
    let is_loading = world.resource::<SimClock>().loading_steps_left() > 0;
    is_loading.then_some("loading").or(is_seeking.then_some("seeking"))
}
