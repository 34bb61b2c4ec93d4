//! Messages that follow steps instead of frames: each is kept until every reader has seen it.
//!
//! Saved are the messages that some step system has not read yet, and how far each has read.

use std::collections::{BTreeMap, VecDeque};
use std::marker::PhantomData;

use bevy_app::{App, Last};
use bevy_ecs::prelude::*;
use bevy_ecs::system::SystemParam;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::runtime::health::activity::Activity;
use crate::runtime::health::nested::is_inside_step;
use crate::runtime::health::schedules::Guards;
use crate::runtime::resources::DefaultResources;
use crate::runtime::save::parts::SavedPart;
use crate::runtime::save::saved_types::SaveAppExt;
use crate::runtime::save::system_paths::RenamedSystems;
use crate::runtime::sealed::Sealed;

/// A reader that has stopped running, say in quarantine, may fall this far behind.
const MOST_KEPT: usize = 1 << 20;

/// A type that can be sent between steps. Refer to entities by [`SimId`](crate::SimId) in it.
pub trait StepMessage: Serialize + DeserializeOwned + Send + Sync + 'static {}
impl<M: Serialize + DeserializeOwned + Send + Sync + 'static> StepMessage for M {}

struct Cursor {
    /// How many of the newest messages it has not read.
    unread: usize,
    /// Its name in saves: its system's path. A reader that follows frames has none.
    name: Option<String>,
}

/// The queue of one type of per-step message. Write with `ResMut<StepMessages<M>>`, and read with
/// a [`StepReader`].
#[derive(Resource)]
pub struct StepMessages<M: StepMessage> {
    queue: VecDeque<M>,
    cursors: Vec<Cursor>,
    /// What a load left for the step readers that have not been built yet.
    inherited: BTreeMap<String, usize>,
    /// Until the end of the first frame, how many were written. A reader gets its cursor when its
    /// schedule is built, and must not miss those from set-up.
    early: Option<usize>,
    overflowed: bool,
}

impl<M: StepMessage> std::fmt::Debug for StepMessages<M> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("StepMessages").field("queued", &self.queue.len()).finish_non_exhaustive()
    }
}

impl<M: StepMessage> Default for StepMessages<M> {
    fn default() -> Self {
        Self {
            queue: VecDeque::new(),
            cursors: Vec::new(),
            inherited: BTreeMap::new(),
            early: Some(0),
            overflowed: false,
        }
    }
}

impl<M: StepMessage> StepMessages<M> {
    /// Sends `message` to every reader. A reader that falls 1,048,576 messages behind loses the
    /// oldest, and that is logged.
    pub fn write(&mut self, message: M) {
        self.queue.push_back(message);
        let mut needed = 0;
        for unread in self.inherited.values_mut().chain(&mut self.early) {
            *unread = (*unread + 1).min(MOST_KEPT);
            needed = needed.max(*unread);
        }
        for cursor in &mut self.cursors {
            if cursor.unread < MOST_KEPT {
                cursor.unread += 1;
            } else if !std::mem::replace(&mut self.overflowed, true) {
                let name = std::any::type_name::<M>();
                tracing::warn!("a reader of {name} has stopped running, and loses messages");
            }
            needed = needed.max(cursor.unread);
        }
        self.queue.drain(..self.queue.len().saturating_sub(needed));
    }

    fn newest(&self, count: usize) -> impl ExactSizeIterator<Item = &M> {
        self.queue.range(self.queue.len().saturating_sub(count)..)
    }

    /// Once the app runs, what no reader has claimed belongs to one that it doesn't have.
    fn drop_unclaimed(&mut self) {
        let unclaimed = std::mem::take(&mut self.inherited).into_iter();
        for (reader, unread) in unclaimed.filter(|&(_, unread)| unread > 0) {
            let name = std::any::type_name::<M>();
            tracing::warn!(
                "the save has {unread} unread {name} for {reader}, which is gone; \
                 if it was renamed, say so with `rename_system`"
            );
        }
    }
}

/// Which cursor is a reader's. It is taken when the reader's schedule is built.
struct CursorIndex<M>(usize, PhantomData<fn() -> M>);

/// The path of the step system that is being built. A reader that follows frames has none.
fn reader_being_built(world: &World, message: &str) -> Option<String> {
    let guards = world.resource::<Guards>();
    if guards.building.is_none()
        && is_inside_step(world)
        && world.resource::<Activity>().running_system().is_some()
    {
        tracing::warn!(
            "a step has built a reader of {message} that no save knows; \
             put it in a schedule, and call `guard_schedule` for that"
        );
    }
    guards.building.clone()
}

impl<M: StepMessage> FromWorld for CursorIndex<M> {
    fn from_world(world: &mut World) -> Self {
        let system = reader_being_built(world, std::any::type_name::<M>());
        let mut messages = world.resource_mut::<StepMessages<M>>();
        let name = system.and_then(|system| {
            let numbered = (2..).map(|number| format!("{system} #{number}"));
            let mut names = std::iter::once(system.clone()).chain(numbered);
            names.find(|name| {
                messages.cursors.iter().all(|cursor| cursor.name.as_ref() != Some(name))
            })
        });
        let inherited = name.as_ref().and_then(|name| messages.inherited.remove(name));
        let unread = inherited.or(messages.early).unwrap_or(0);
        messages.cursors.push(Cursor { unread, name });
        Self(messages.cursors.len() - 1, PhantomData)
    }
}

/// Reads per-step messages. It misses none, whatever the speed and however seldom its system runs.
///
/// A save knows a reader by its system's path. After a rename, name the old path with
/// [`rename_system`](crate::SaveAppExt::rename_system), or what it had not read is lost, and that is
/// logged.
#[derive(SystemParam)]
pub struct StepReader<'w, 's, M: StepMessage> {
    messages: ResMut<'w, StepMessages<M>>,
    cursor: Local<'s, CursorIndex<M>>,
}

impl<M: StepMessage> std::fmt::Debug for StepReader<'_, '_, M> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("StepReader").finish_non_exhaustive()
    }
}

impl<M: StepMessage> StepReader<'_, '_, M> {
    /// The messages since the last call, oldest first. They all count as read.
    pub fn read(&mut self) -> impl ExactSizeIterator<Item = &M> {
        let unread = std::mem::take(&mut self.messages.cursors[self.cursor.0].unread);
        self.messages.newest(unread)
    }
}

#[derive(Serialize, Deserialize)]
struct Unread<M> {
    messages: Vec<M>,
    /// For each step reader, by name.
    unread: BTreeMap<String, usize>,
}

/// How many messages each step reader has yet to read, if it has any.
fn unread_by_reader(
    cursors: &[Cursor],
    inherited: &BTreeMap<String, usize>,
) -> BTreeMap<String, usize> {
    let built = cursors.iter().filter_map(|cursor| Some((cursor.name.as_ref()?, &cursor.unread)));
    let mut unread = BTreeMap::new();
    for (reader, &count) in built.chain(inherited).filter(|&(_, &count)| count > 0) {
        unread.insert(reader.clone(), count);
    }
    unread
}

fn under_present_names(saved: BTreeMap<String, usize>, world: &World) -> BTreeMap<String, usize> {
    let mut unread = BTreeMap::new();
    for (reader, count) in saved {
        unread.insert(world.resource::<RenamedSystems>().current(&reader), count);
    }
    unread
}

impl<M: StepMessage> SavedPart for Unread<M> {
    type Saved = Self;

    fn save(world: &World) -> Option<impl Serialize> {
        let this = world.resource::<StepMessages<M>>();
        let unread = unread_by_reader(&this.cursors, &this.inherited);
        let most = unread.values().copied().max()?;
        Some(Unread { messages: this.newest(most).collect(), unread })
    }

    fn restore(world: &mut World, saved: Option<Unread<M>>) {
        let Unread { messages, unread } =
            saved.unwrap_or(Unread { messages: Vec::new(), unread: BTreeMap::new() });
        let mut unread = under_present_names(unread, world);
        let mut this = world.resource_mut::<StepMessages<M>>();
        for cursor in &mut this.cursors {
            cursor.unread = cursor.name.as_ref().and_then(|name| unread.remove(name)).unwrap_or(0);
        }
        (this.queue, this.inherited) = (messages.into(), unread);
        this.early = this.early.and(Some(0));
        if this.early.is_none() {
            this.drop_unclaimed();
        }
    }
}

/// Adds per-step messages to an app.
///
/// ```
/// # use bevy_ecs::prelude::*;
/// # use bevy_simloop::{Harness, prelude::*};
/// #[derive(serde::Serialize, serde::Deserialize)]
/// struct Sale { coins: u64 }
/// #[derive(Resource, Default)]
/// struct Funds(u64);
///
/// fn sell(mut sales: ResMut<StepMessages<Sale>>) {
///     sales.write(Sale { coins: 2 });
/// }
/// fn book(mut sales: StepReader<Sale>, mut funds: ResMut<Funds>) {
///     funds.0 += sales.read().map(|sale| sale.coins).sum::<u64>();
/// }
///
/// let mut sim = Harness::new();
/// sim.init_resource::<Funds>().add_step_message::<Sale>("farm.sales");
/// sim.add_systems(GameSimulation, sell).add_systems(Tick, book).run_ticks(1)?;
/// assert_eq!(sim.get::<Funds>().0, 60);
/// # Ok::<(), bevy_simloop::RunError>(())
/// ```
pub trait StepMessageAppExt: Sealed {
    /// Adds [`StepMessages<M>`], saved under `key`.
    fn add_step_message<M: StepMessage>(&mut self, key: &'static str) -> &mut Self;
}

impl StepMessageAppExt for App {
    fn add_step_message<M: StepMessage>(&mut self, key: &'static str) -> &mut Self {
        fn end_first_frame<M: StepMessage>(mut messages: ResMut<StepMessages<M>>) {
            messages.early = None;
            messages.drop_unclaimed();
        }
        self.ensure_resource::<StepMessages<M>>()
            .save_part::<Unread<M>>(key)
            .add_systems(Last, end_first_frame::<M>.run_if(run_once).ambiguous_with_all())
    }
}
