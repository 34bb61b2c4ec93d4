//! What a follower makes of the host's messages as they come. Those of the stream only join the
//! backlog here. One that is out of place ends the connection.

use std::time::{Duration, Instant};

use bevy_ecs::prelude::*;

use super::following::{Follower, Stage, WasReplaced};
use super::relay::Relay;
use crate::lockstep::greeting;
use crate::lockstep::link::{Ending, Link, SILENCE};
use crate::lockstep::status::LockstepStatus;
use crate::lockstep::transfer::Arriving;
use crate::lockstep::wire::{Hello, LARGEST_SAVE, LONGEST_NAME, Message, one_line};
use crate::{Activity, CommandSender, Hold, Holds, LoadError, SimClock, Snapshot, WallClock};

/// Packets are read for no longer than this at a time, so that frames go on while a world comes.
const READING: Duration = Duration::from_millis(10);

impl Follower {
    pub(super) fn listen(
        &mut self,
        world: &mut World,
        link: &mut Link,
        now: Instant,
    ) -> Result<(), Ending> {
        while !self.backlog.is_full() && world.resource::<WallClock>().now() - now < READING {
            let Some(messages) = link.receive(now)? else {
                let is_silent = now - link.last_heard >= SILENCE;
                let silence = || format!("the host was silent for {SILENCE:?}").into();
                return if is_silent { Err(silence()) } else { Ok(()) };
            };
            messages.into_iter().try_for_each(|message| self.take(world, link, message, now))?;
        }
        if !self.backlog.is_full() {
            world.resource::<CommandSender>().wake();
        }
        Ok(())
    }

    fn take(
        &mut self,
        world: &mut World,
        link: &mut Link,
        message: Message,
        now: Instant,
    ) -> Result<(), Ending> {
        use Message::{Agenda, Answer, Check, Chunk, Command, Digest, Steps, Time};
        const OUT_OF_PLACE: &str = "a message from the host is out of place";
        match (self.stage, message) {
            (_, Message::Ping) => {}
            (Stage::Apart, Message::Hello(hello)) => self.greet(world, &hello)?,
            (Stage::Apart, _) => return Err(OUT_OF_PLACE.into()),
            (_, Message::World { serial, position }) => {
                self.stop_playing(world, position);
                (self.stage, self.serial, self.arriving) =
                    (Stage::Receiving, serial, Arriving::default());
            }
            (_, Chunk(chunk)) if chunk.is_evidence => {
                self.checker.take_evidence(world, link, chunk)?
            }
            (Stage::Receiving, Chunk(chunk)) => {
                if let Some(save) = self.arriving.add(chunk, LARGEST_SAVE)? {
                    self.load(world, &save)?;
                }
            }
            (Stage::Following, Steps(steps)) => self.backlog.add_steps(steps)?,
            (Stage::Following, message @ (Command(_) | Agenda | Check | Digest(_) | Time(_)))
            | (_, message @ Answer { .. }) => self.backlog.push(message, now),
            (_, Time(time)) => self.time.set(time),
            // The host has not heard of the desync yet.
            (Stage::Waiting, Steps(_) | Command(_) | Agenda | Check | Digest(_)) => {}
            _ => return Err(OUT_OF_PLACE.into()),
        }
        Ok(())
    }

    fn greet(&mut self, world: &mut World, host: &Hello) -> Result<(), Ending> {
        greeting::compare(host, &greeting::hello(world, "")).map_err(Ending::for_good)?;
        let own = self.settings.name.trim();
        self.name = one_line(if own.is_empty() { &host.name } else { own }, LONGEST_NAME);
        self.stop_playing(world, self.backlog.position);
        self.stage = Stage::Waiting;
        world.resource_mut::<Relay>().obstacle = None;
        Ok(())
    }

    fn load(&mut self, world: &mut World, save: &[u8]) -> Result<(), Ending> {
        let _task = world.resource::<Activity>().begin("the host's world");
        let loaded = Snapshot::read_from(save).and_then(|save| save.restore(world));
        world.flush();
        world.resource_mut::<WasReplaced>().0 = false;
        world.resource_mut::<Holds>().set(&Hold::AfterLoading, false);
        loaded.map_err(|error| {
            let reason = format!("the host's world cannot be loaded: {error}");
            let may_pass = matches!(error, LoadError::CutOff | LoadError::Damaged(_));
            if may_pass { reason.into() } else { Ending::for_good(reason) }
        })?;
        let frame = world.resource::<SimClock>().frame_index();
        tracing::info!(
            "lockstep: the host's world has come, at frame {frame}, in {} bytes",
            save.len()
        );
        self.backlog.restart_clock(frame);
        self.checker.restart_at(frame);
        self.time.show_speed(world);
        (self.stage, self.catching_up_from) = (Stage::Following, Some(self.backlog.position));
        (self.error, self.reported) = (None, None);
        world.resource_mut::<Relay>().has_joined = true;
        world.resource_mut::<LockstepStatus>().edits += 1;
        Ok(())
    }
}
