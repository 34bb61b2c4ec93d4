//! What every follower is told, written once: steps, and the same commands that a journal gets.

use bevy_ecs::prelude::*;

use crate::lockstep::wire::Message;
use crate::runtime::command::apply::CommandNews;
use crate::{Restored, SimClock};

#[derive(Resource, Default)]
pub(super) struct Stream {
    /// The messages that no follower has been handed yet.
    bytes: Vec<u8>,
    /// The steps that came after those.
    steps: u64,
    pub(super) position: u64,
    /// The frame index at that position.
    frame: u64,
    /// With no follower, nothing is written.
    pub(super) has_readers: bool,
    /// Set from a load, a reset or a seek until the followers are sent the new world.
    pub(super) is_cut: bool,
}

impl Stream {
    /// Counts the steps since the last call. That takes the place of a listener on every step.
    pub(super) fn of(world: &mut World) -> &mut Self {
        let frame = world.resource::<SimClock>().frame_index();
        let stream = world.resource_mut::<Self>().into_inner();
        let steps = frame.saturating_sub(std::mem::replace(&mut stream.frame, frame));
        if !stream.is_cut {
            stream.position += steps;
            stream.steps += if stream.has_readers { steps } else { 0 };
        }
        stream
    }

    pub(super) fn push(&mut self, message: &Message) {
        if self.has_readers {
            self.write_steps();
            message.write(&mut self.bytes);
        }
    }

    /// The messages since the last call, which bring a follower to the present position.
    pub(super) fn take(&mut self) -> Vec<u8> {
        self.write_steps();
        std::mem::take(&mut self.bytes)
    }

    fn write_steps(&mut self) {
        if self.steps > 0 {
            Message::Steps(std::mem::take(&mut self.steps)).write(&mut self.bytes);
        }
    }
}

pub(super) fn note_command(world: &mut World, news: CommandNews) {
    let stream = Stream::of(world);
    match news {
        _ if stream.is_cut || !stream.has_readers => {}
        CommandNews::AgendaDue => stream.push(&Message::Agenda),
        CommandNews::ToRecord(command, _) => stream.push(&Message::Command(command.clone())),
        CommandNews::Unrecorded { .. } => {}
    }
}

/// What has not gone out is dropped, since its last message may be what has replaced the world.
pub(super) fn note_restore(_: On<Restored>, mut stream: ResMut<Stream>) {
    stream.bytes.clear();
    (stream.steps, stream.is_cut) = (0, true);
}
