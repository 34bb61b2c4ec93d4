//! What the host makes of a follower's messages. None of them is trusted: one that is out of place
//! ends that connection, and a state that is handed in is written to a file but never read.

use std::time::{Duration, Instant};

use bevy_ecs::prelude::*;
use serde_json::Value;

use super::checks::Checks;
use super::peer::{Connection, FollowerJoined, Inquiry, Peer, Stage};
use super::rule::CommandRule;
use super::stream::Stream;
use crate::commands::{Pause, Resume};
use crate::lockstep::desync::Desyncs;
use crate::lockstep::greeting;
use crate::lockstep::link::Ending;
use crate::lockstep::status::LockstepStatus;
use crate::lockstep::transfer::Arriving;
use crate::lockstep::wire::{
    Chunk, Hello, LARGEST_COMMAND, LONGEST_NAME, MOST_WAITING, MOST_WAITING_BYTES, Message,
    Reached, one_line,
};
use crate::runtime::command::apply::apply;
use crate::runtime::health::faults::raise;
use crate::{
    Clients, CommandOrigin, CommandResult, CommandSender, InputError, SimCommand, Stepper,
};

/// The most packets of one follower that are read at a time, so that a flood cannot stop the world.
const PACKETS_AT_A_TIME: usize = 128;
/// A follower's commands are applied at this rate, and wait if there are more.
const COMMANDS_PER_S: f64 = 500.0;
/// A long command counts as one more for each so many bytes.
const BYTES_PER_COMMAND: usize = 2048;
/// A follower is repaired this many times within [`REPAIRS_COUNT_FOR`], and then sent away.
const MOST_REPAIRS: usize = 3;
const REPAIRS_COUNT_FOR: Duration = Duration::from_secs(600);

const OUT_OF_PLACE: &str = "a message from the follower is out of place";

pub(super) struct Inbox<'a> {
    pub(super) world: &'a mut World,
    pub(super) checks: &'a Checks,
    pub(super) desyncs: &'a mut Desyncs,
    pub(super) now: Instant,
}

impl Inbox<'_> {
    pub(super) fn read(&mut self, from: &mut Connection) -> Result<(), Ending> {
        for _ in 0..PACKETS_AT_A_TIME {
            let Some(messages) = from.link.receive(self.now)? else { return Ok(()) };
            messages.into_iter().try_for_each(|message| self.take(from, message))?;
        }
        self.world.resource::<CommandSender>().wake();
        Ok(())
    }

    fn take(&mut self, from: &mut Connection, message: Message) -> Result<(), Ending> {
        match (from.stage, message) {
            (_, Message::Ping) => Ok(()),
            (Stage::Unknown, Message::Hello(hello)) => self.greet(from, &hello),
            (Stage::Unknown, _) => Err(OUT_OF_PLACE.into()),
            (_, Message::Reached(reached)) => self.note_progress(from, reached),
            (_, Message::Request { ticket, json }) => queue_request(from, ticket, json),
            (Stage::Leaving, Message::Differs { .. }) => Err(OUT_OF_PLACE.into()),
            (_, Message::Differs { position, frame, agreed_frame }) => {
                self.begin_repair(from, position, frame, agreed_frame);
                Ok(())
            }
            (_, Message::Finding(finding)) => {
                let inquiry = from.inquiry.as_mut().filter(|open| open.desync.text.is_none());
                self.desyncs.explain(&mut inquiry.ok_or(OUT_OF_PLACE)?.desync, &finding);
                Ok(())
            }
            (_, Message::Chunk(chunk)) => self.take_evidence(from, chunk),
            _ => Err(OUT_OF_PLACE.into()),
        }
    }

    fn greet(&mut self, from: &mut Connection, hello: &Hello) -> Result<(), Ending> {
        if !hello.name.trim().is_empty() {
            from.peer.name = one_line(hello.name.trim(), LONGEST_NAME).into();
        }
        greeting::compare(&greeting::hello(self.world, ""), hello).map_err(Ending::for_good)?;
        let position = Stream::of(self.world).position;
        from.reached = Reached { world: 0, position, checked: position };
        from.client = Some(self.world.resource::<Clients>().connect());
        from.stage = Stage::NeedsWorld;
        tracing::info!("lockstep: follower {} joins from {}", from.peer.name, from.peer.address);
        raise(self.world, FollowerJoined { peer: from.peer.clone() });
        Ok(())
    }

    fn note_progress(&mut self, from: &mut Connection, reached: Reached) -> Result<(), Ending> {
        let sent = self.world.resource::<Stream>().position;
        if reached.world > from.world || reached.position > sent || reached.checked > sent {
            return Err("the follower claims to be ahead of the host".into());
        } else if reached.world < from.world {
            return Ok(());
        } else if from.stage == Stage::Loading {
            (from.stage, from.allowed_lag_s) = (Stage::Following, f64::INFINITY);
            from.progressed = self.now;
        } else if from.stage == Stage::Following && reached.position > from.reached.position {
            from.progressed = self.now;
        }
        let position = reached.position.max(from.reached.position);
        from.reached = Reached { position, ..reached };
        Ok(())
    }

    fn begin_repair(
        &mut self,
        from: &mut Connection,
        position: u64,
        frame: u64,
        agreed_frame: u64,
    ) {
        let desync = self.desyncs.begin(&from.peer.name, frame, agreed_frame);
        from.inquiry = self.checks.state_at(position).map(|hosts_state| Inquiry {
            desync,
            hosts_state,
            arriving: Arriving::default(),
        });
        match &from.inquiry {
            Some(inquiry) => from.link.push_evidence(inquiry.hosts_state.clone()),
            None => {
                tracing::error!("desync: the host no longer has its state of frame {frame}");
                let nothing = Chunk { is_evidence: true, total: 0, bytes: Vec::new() };
                from.link.push(&Message::Chunk(nothing));
            }
        }
        from.repairs.retain(|&repair| self.now - repair < REPAIRS_COUNT_FOR);
        from.repairs.push(self.now);
        from.stage =
            if from.repairs.len() > MOST_REPAIRS { Stage::Leaving } else { Stage::NeedsWorld };
        (from.desyncs, from.progressed) = (from.desyncs + 1, self.now);
    }

    fn take_evidence(&mut self, from: &mut Connection, chunk: Chunk) -> Result<(), Ending> {
        let inquiry = from.inquiry.as_mut().ok_or(OUT_OF_PLACE)?;
        let own_length = inquiry.hosts_state.poll().and_then(Result::ok).map_or(0, <[u8]>::len);
        if let Some(save) = inquiry.arriving.add(chunk, 2 * own_length as u64 + (1 << 20))? {
            self.desyncs.keep(&mut inquiry.desync, true, inquiry.hosts_state.clone(), save);
            from.inquiry = None;
        }
        Ok(())
    }
}

fn queue_request(from: &mut Connection, ticket: u64, json: Vec<u8>) -> Result<(), Ending> {
    let bytes = json.len() + from.requests.iter().map(|(_, json)| json.len()).sum::<usize>();
    if json.len() > LARGEST_COMMAND {
        return Err(format!("a command is past the limit of {} MiB", LARGEST_COMMAND >> 20).into());
    } else if from.requests.len() + from.owed.len() >= MOST_WAITING {
        return Err(format!("more than {MOST_WAITING} of the follower's commands wait").into());
    } else if bytes > MOST_WAITING_BYTES {
        let most = MOST_WAITING_BYTES >> 20;
        return Err(format!("more than {most} MiB of the follower's commands wait").into());
    }
    from.requests.push_back((ticket, json));
    Ok(())
}

/// Adds what `dt_s` of wall time allows. At most one second's worth is saved up.
pub(super) fn add_credit(to: &mut Connection, dt_s: f64) {
    to.credit = (to.credit + dt_s * COMMANDS_PER_S).min(COMMANDS_PER_S);
}

/// The next command of a follower's, if its rate allows one.
pub(super) fn next_request(from: &mut Connection) -> Option<(u64, Vec<u8>)> {
    let may_send = from.credit >= 1.0 && from.stage != Stage::Leaving;
    let (ticket, json) = from.requests.pop_front_if(|_| may_send)?;
    from.credit -= (1 + json.len() / BYTES_PER_COMMAND) as f64;
    Some((ticket, json))
}

/// Applies a follower's command as a person's, if the rule lets it through.
pub(super) fn carry_out(world: &mut World, peer: &Peer, json: &[u8]) -> CommandResult {
    let json: Value = serde_json::from_slice(json)
        .map_err(|error| InputError::new(format!("the command is not JSON: {error}")))?;
    let command = CommandRule::decide(world, peer, json.into())?;
    tracing::debug!("lockstep: follower {} sends {:?}", peer.name, command.name());
    let _acting = CommandSender::act_as(world, CommandOrigin::Outside);
    if [Pause::NAME, Resume::NAME].contains(&command.name()) {
        // Nothing else would end a `step` with a huge count.
        world.resource_mut::<Stepper>().cancel();
    }
    world.resource_mut::<LockstepStatus>().edits += 1;
    apply(world, &command, CommandOrigin::Outside)
}
