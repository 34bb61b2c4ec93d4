//! A host and its followers, whose frames take turns.

use std::sync::mpsc::{Receiver, channel};

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_simloop::commands::Pause;
use bevy_simloop::lockstep::{Acceptor, FollowerPlugin, HostPlugin, LockstepStatus};
use bevy_simloop::prelude::*;
use bevy_simloop::{AnyCommand, Harness};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use crate::farm::{self, Barn, FRAME, Sow};
use crate::line::Line;

/// Counts how often it has been applied.
#[derive(Serialize, Deserialize)]
pub struct Grant {
    pub coins: u64,
}

#[derive(Resource, Serialize, Deserialize, Clone, Default, PartialEq)]
pub struct Granted(pub u64);

impl SimCommand for Grant {
    const NAME: &'static str = "grant";

    fn apply(self, world: &mut World) -> CommandResult {
        world.resource_mut::<Barn>().coins += self.coins;
        world.resource_mut::<Granted>().0 += self.coins;
        Ok(Reply::default())
    }
}

pub fn game() -> Harness {
    let mut sim = farm::fallow();
    sim.save_resource::<Granted>("granted").add_command::<Grant>();
    sim
}

pub struct Table {
    pub host: Harness,
    pub followers: Vec<Harness>,
    pub lines: Vec<Line>,
    pub folder: TempDir,
}

impl Table {
    /// A farm with twelve crops, and one follower that has joined it.
    pub fn for_two() -> Self {
        let mut table = Self::new(HostPlugin::new(4).check_every(10), |_| {});
        table.join("Ada", |_| {});
        table
    }

    pub fn new(plugin: HostPlugin, set_up: impl FnOnce(&mut App)) -> Self {
        let (mut host, folder) = (game(), TempDir::new().unwrap());
        set_up(host.add_plugins(plugin.keep_desyncs_in(folder.path().join("host"))));
        host.world_mut().apply_command(Sow { count: 12 }).unwrap();
        host.run_steps(50).unwrap();
        Self { host, followers: Vec::new(), lines: Vec::new(), folder }
    }

    /// Adds a follower that has yet to run a frame.
    pub fn invite(&mut self, name: &str, set_up: impl FnOnce(&mut App)) {
        let (mut follower, line) = (game(), Line::default());
        self.lines.push(line.clone());
        let (host, clock) = (self.host.get::<Acceptor>().clone(), self.host.wall_clock());
        let plugin = FollowerPlugin::new(move || line.connect(&host, &clock)).named(name);
        set_up(follower.add_plugins(plugin.keep_desyncs_in(self.folder.path().join(name))));
        self.followers.push(follower);
    }

    #[track_caller]
    pub fn join(&mut self, name: &str, set_up: impl FnOnce(&mut App)) {
        self.invite(name, set_up);
        self.until(|table| status(table.followers.last().unwrap()).connected);
        self.frames(2);
    }

    pub fn frames(&mut self, count: u32) {
        for _ in 0..count {
            self.host.frame(FRAME);
            self.followers.iter_mut().for_each(|follower| _ = follower.frame(FRAME));
        }
    }

    /// Returns how many frames it has taken.
    #[track_caller]
    pub fn until(&mut self, mut is_so: impl FnMut(&Self) -> bool) -> u32 {
        for frames in 0..2000 {
            if is_so(self) {
                return frames;
            }
            self.frames(1);
        }
        panic!("it has not happened; the host has {:?}", status(&self.host));
    }

    /// Has a follower send `command`, and runs frames until it is answered.
    #[track_caller]
    pub fn ask(&mut self, follower: usize, command: impl Into<AnyCommand>) -> CommandResult {
        let (answer, mut result) = (send(&self.followers[follower], command), None);
        self.until(|_| {
            result = answer.try_recv().ok();
            result.is_some()
        });
        result.unwrap()
    }

    /// Pauses the host, and checks that every follower comes to its state with no repair.
    #[track_caller]
    pub fn assert_agreed(&mut self) {
        self.assert_agreed_after(0);
    }

    #[track_caller]
    pub fn assert_agreed_after(&mut self, desyncs: u64) {
        self.host.world_mut().apply_command(Pause).unwrap();
        self.frames(1);
        self.until(|table| table.followers.iter().all(|follower| holds(follower) == ["operator"]));
        self.frames(10);
        for follower in &self.followers {
            assert_eq!(follower.hash().differences(&self.host.hash()), [""; 0]);
        }
        assert_eq!(status(&self.host).desyncs, desyncs);
    }
}

pub fn send(sim: &Harness, command: impl Into<AnyCommand>) -> Receiver<CommandResult> {
    let (answer, answered) = channel();
    sim.get::<CommandSender>()
        .send_then(command, move |_, result| drop(answer.send(result)))
        .unwrap();
    answered
}

pub fn status(sim: &Harness) -> &LockstepStatus {
    sim.get()
}

pub fn frame(sim: &Harness) -> u64 {
    sim.get::<SimClock>().frame_index()
}

pub fn holds(sim: &Harness) -> Vec<String> {
    sim.get::<Holds>().paused_by().iter().map(Hold::to_string).collect()
}
