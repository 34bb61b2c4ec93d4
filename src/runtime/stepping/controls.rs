//! The commands that control time. They change no saved state, so the journal leaves them out.

use bevy_app::AppExit;
use bevy_ecs::prelude::*;
use serde::{Deserialize, Serialize};

use super::derived_holds::settle_holds;
use super::exact::Stepper;
use super::holds::{Hold, HoldRefused, Holds};
use super::settings::{Preference, SimSettings};
use super::speed::SimSpeed;
use crate::runtime::command::registry::{CommandResult, Reply, SimCommand};
use crate::runtime::input::InputError;

fn paused_by(world: &mut World) -> Reply {
    settle_holds(world);
    let holds = world.resource::<Holds>().paused_by().iter().map(ToString::to_string);
    Reply::default().with("paused_by", holds.collect::<Vec<_>>())
}

/// The `pause` command: places the operator's hold. It answers with `paused_by`.
#[derive(Serialize, Deserialize, Clone, Copy, Debug)]
pub struct Pause;

impl SimCommand for Pause {
    const NAME: &'static str = "pause";
    const HELP: &'static str = "holds the world";
    const RECORDED: bool = false;

    fn apply(self, world: &mut World) -> CommandResult {
        let relayed =
            world.resource_mut::<Holds>().hold(Hold::Operator) == Err(HoldRefused::Replica);
        Ok(if relayed { paused_by(world).with("relayed", true) } else { paused_by(world) })
    }
}

/// The `resume` command: releases the operator's holds. It answers with those that remain.
#[derive(Serialize, Deserialize, Clone, Copy, Debug)]
pub struct Resume;

impl SimCommand for Resume {
    const NAME: &'static str = "resume";
    const HELP: &'static str = "releases the operator's holds, and lists any that remain";
    const RECORDED: bool = false;

    fn apply(self, world: &mut World) -> CommandResult {
        world.resource_mut::<Holds>().resume();
        Ok(paused_by(world))
    }
}

/// The `speed` command.
#[derive(Serialize, Deserialize, Clone, Copy, Debug)]
#[non_exhaustive]
pub struct SetSpeed {
    /// Simulated seconds per second, from 0 to 1,024.
    pub value: f64,
}

impl SetSpeed {
    /// Selects this speed.
    pub fn new(value: f64) -> Self {
        Self { value }
    }
}

impl SimCommand for SetSpeed {
    const NAME: &'static str = "speed";
    const HELP: &'static str = "value: selects a speed, from 0 to 1024";
    const RECORDED: bool = false;

    fn check(&self, _: &World) -> Result<(), InputError> {
        SimSpeed::check(self.value).map_err(|error| InputError::new(error).under("value"))
    }

    fn apply(self, world: &mut World) -> CommandResult {
        world.resource_mut::<SimSpeed>().select(self.value).map_err(InputError::new)?;
        Ok(Reply::default())
    }
}

/// The `step` command: asks for exact steps while paused. They follow over the next frames; see
/// [`Stepper::owed`].
#[derive(Serialize, Deserialize, Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Step {
    /// How many; 1 if left out.
    #[serde(default = "one")]
    pub count: u64,
}

impl Step {
    /// Asks for this many steps.
    pub fn new(count: u64) -> Self {
        Self { count }
    }
}

fn one() -> u64 {
    1
}

impl SimCommand for Step {
    const NAME: &'static str = "step";
    const HELP: &'static str = "count: runs that many steps, while paused";
    const RECORDED: bool = false;

    fn apply(self, world: &mut World) -> CommandResult {
        let holds = world.resource::<Holds>();
        if !holds.is_paused() {
            return Err(InputError::new("the world is running; `pause` it before stepping"));
        }
        if let Some(hold) = holds.paused_by().iter().find(|hold| hold.stops_exact_steps()) {
            return Err(InputError::new(format!("no step can run under the hold `{hold}`")));
        }
        world.resource_mut::<Stepper>().request(self.count);
        Ok(Reply::default())
    }
}

/// The `preference` command.
#[derive(Serialize, Deserialize, Clone, Copy, Debug)]
#[non_exhaustive]
pub struct SetPreference {
    /// What gives way under load.
    pub value: Preference,
}

impl SetPreference {
    /// Selects this preference.
    pub fn new(value: Preference) -> Self {
        Self { value }
    }
}

impl SimCommand for SetPreference {
    const NAME: &'static str = "preference";
    const HELP: &'static str = "value: frame-rate, balanced or simulation-speed";
    const RECORDED: bool = false;

    fn apply(self, world: &mut World) -> CommandResult {
        world.resource_mut::<SimSettings>().preference = self.value;
        Ok(Reply::default())
    }
}

/// The `quit` command: ends the app at the end of this frame.
#[derive(Serialize, Deserialize, Clone, Copy, Debug)]
pub struct Quit;

impl SimCommand for Quit {
    const NAME: &'static str = "quit";
    const HELP: &'static str = "ends the program";
    const RECORDED: bool = false;

    fn apply(self, world: &mut World) -> CommandResult {
        world.write_message(AppExit::Success);
        Ok(Reply::default())
    }
}
