//! Step messages, which reach the window when its clock passes their step.

use std::collections::VecDeque;

use bevy_ecs::prelude::*;
use bevy_ecs::system::SystemState;

use super::state::{Change, Moment, Source};
use crate::runtime::save::assembly::Column;
use crate::{SimClock, StepMessage, StepMessages, StepReader};

/// So many wait for a window that has stopped drawing. Then the oldest go, which is logged.
const MOST_WAITING: usize = 1 << 16;

/// A step message of the simulation, as a message of the window's app.
#[derive(Message, Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Mirrored<M: Send + Sync + 'static> {
    /// What was written.
    pub message: M,
    /// The simulated time at the end of the step that wrote it.
    pub time_s: f64,
}

pub(super) fn source<M: StepMessage + Clone>() -> Box<dyn Source> {
    Box::new(Listener::<M> { reader: None, heard: Heard(VecDeque::new()), lost: 0 })
}

struct Listener<M: StepMessage> {
    reader: Option<SystemState<StepReader<'static, 'static, M>>>,
    heard: Heard<M>,
    lost: u64,
}

impl<M: StepMessage + Clone> Source for Listener<M> {
    fn name(&self) -> &'static str {
        std::any::type_name::<M>()
    }

    fn prepare(&mut self, world: &mut World) -> Result<(), String> {
        if !world.contains_resource::<StepMessages<M>>() {
            return Err(format!("{} is mirrored, so call `add_step_message` for it", self.name()));
        }
        self.reader = Some(SystemState::new(world));
        Ok(())
    }

    fn follows_steps(&self) -> bool {
        true
    }

    fn after_step(&mut self, world: &mut World, is_shown: bool) {
        let time_s = world.resource::<SimClock>().elapsed_s();
        let Some(Ok(mut reader)) = self.reader.as_mut().map(|reader| reader.get_mut(world)) else {
            return;
        };
        for message in reader.read().filter(|_| is_shown) {
            if self.heard.0.len() == MOST_WAITING {
                self.heard.0.pop_front();
                self.lost += 1;
            }
            self.heard.0.push_back(Mirrored { message: message.clone(), time_s });
        }
    }

    fn capture(&mut self, world: &mut World, _: &mut Moment) -> Option<Box<dyn Change>> {
        // A command may have written some since the last step.
        self.after_step(world, true);
        if self.lost > 0 {
            let (lost, name) = (std::mem::take(&mut self.lost), self.name());
            tracing::warn!("the window was not ready for {lost} of {name}, and has missed them");
        }
        (!self.heard.0.is_empty()).then(|| Box::new(Heard(std::mem::take(&mut self.heard.0))) as _)
    }
}

struct Heard<M: StepMessage>(VecDeque<Mirrored<M>>);

impl<M: StepMessage> Change for Heard<M> {
    fn pass(&mut self, world: &mut World, now_s: f64) {
        let passed = self.0.iter().take_while(|heard| heard.time_s <= now_s).count();
        world.write_message_batch(self.0.drain(..passed));
    }

    fn apply(mut self: Box<Self>, world: &mut World, _: &mut Vec<Column>) {
        self.pass(world, f64::INFINITY);
    }
}
