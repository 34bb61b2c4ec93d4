//! The list of faults, and the policy that decides what becomes of a failing system.
//!
//! Which step systems are failing or quarantined is saved state. Messages and counts are not.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

use bevy_ecs::prelude::*;
use serde::{Deserialize, Serialize};

use super::activity::{Activity, Cadence, GuardedSystem};
use crate::runtime::resources::DefaultResources;
use crate::runtime::save::parts::SavedPart;
use crate::runtime::save::restore::Restoring;
use crate::runtime::save::system_paths::{RenamedSystems, released_name};
use crate::runtime::state::clock::SimClock;
use crate::runtime::unwind::attempt;

/// Past this many entries, further faults of things and jobs are only counted.
const MOST_LISTED: usize = 1024;

/// The `place` of the entry that quarantines a whole manager.
pub(super) const MANAGER: &str = "manager";

/// What becomes of a system that panics or returns an error. The systems after it always run.
///
/// What it wrote before it failed is not undone, and the commands that it queued still apply. One
/// of those that fails is a failure of the system, and the others apply all the same.
/// With `panic = "abort"` nothing can be caught, and a panic ends the program.
#[derive(Resource, Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FaultPolicy {
    /// Stop running it after this many failures running, until it is released. The default is 3.
    QuarantineAfter(u32),
    /// Run it again every time.
    KeepTrying,
    /// Hold the world until it is released.
    Halt,
}

impl Default for FaultPolicy {
    fn default() -> Self {
        Self::QuarantineAfter(3)
    }
}

/// All the failures of one system, manager, thing or kind of job.
#[derive(Serialize, Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fault {
    /// What failed. The `release` command takes this name.
    pub who: String,
    /// The schedule, or another place.
    #[serde(rename = "where")]
    pub place: String,
    /// The manager that the system is in, if any. The `release` command takes this name too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub manager: Option<&'static str>,
    /// The frame index of the first failure.
    pub step: u64,
    /// The message of the first failure.
    pub message: String,
    /// How often it has failed.
    pub count: u64,
    /// Whether it is set aside until it is released.
    pub quarantined: bool,
    /// Whether it holds the world until it is released.
    pub halted: bool,
    #[serde(skip)]
    streak: u32,
    #[serde(skip)]
    scope: Scope,
}

/// What a load does to an entry.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Scope {
    /// Drops it, with the world that it was about.
    #[default]
    World,
    /// Replaces it by the saved one.
    Saved,
    /// Keeps it.
    App,
    /// Keeps it. It is about an awake or start hook, which a release runs again.
    Start,
}

/// Every fault so far. Each is logged once, and then counted here.
///
/// ```
/// # use bevy_simloop::{Harness, prelude::*};
/// fn flood() -> bevy_ecs::error::Result {
///     Err("the dam broke".into())
/// }
/// let mut sim = Harness::new();
/// sim.add_systems(GameSimulation, flood).run_steps(10)?;
/// let fault = sim.get::<Faults>().iter().next().unwrap();
/// assert!(fault.who.ends_with("flood") && fault.count == 3 && fault.quarantined);
/// # Ok::<(), bevy_simloop::RunError>(())
/// ```
#[derive(Resource, Debug)]
pub struct Faults {
    entries: BTreeMap<(String, String), Fault>,
    /// The entries from before the last load, in case that load is taken back.
    before_load: BTreeMap<(String, String), Fault>,
    unlisted: u64,
    halted: bool,
    /// Whether an awake or start hook was released, and has not run again yet.
    start_released: bool,
    activity: Activity,
}

impl FromWorld for Faults {
    fn from_world(world: &mut World) -> Self {
        let activity = world.resource_or_default::<Activity>().clone();
        Self {
            entries: BTreeMap::new(),
            before_load: BTreeMap::new(),
            unlisted: 0,
            halted: false,
            start_released: false,
            activity,
        }
    }
}

impl Faults {
    /// The faults, by name.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Fault> {
        self.entries.values()
    }

    /// How many failures found the list full, at 1,024 entries.
    pub fn unlisted(&self) -> u64 {
        self.unlisted
    }

    /// Whether a fault holds the world. Don't overwrite good saves while it does.
    pub fn is_halted(&self) -> bool {
        self.halted
    }

    /// Lists a failure that was dealt with where it happened.
    pub fn report(&mut self, who: &str, place: &str, step: u64, message: &str) {
        self.report_as(who, place, step, message, false);
    }

    /// Like [`report`](Self::report), at the step that `world` is at.
    pub fn report_now(world: &mut World, who: &str, place: &str, message: &str) {
        let step = world.resource::<SimClock>().frame_index();
        world.resource_mut::<Self>().report(who, place, step, message);
    }

    /// Lists the failure of something that its owner has quarantined. The owner ends that in a
    /// [releaser](crate::HealthAppExt::add_releaser).
    pub fn report_quarantined(&mut self, who: &str, place: &str, step: u64, message: &str) {
        self.report_as(who, place, step, message, true);
    }

    fn report_as(&mut self, who: &str, place: &str, step: u64, message: &str, quarantined: bool) {
        if self.entries.len() < MOST_LISTED || self.get(who, place).is_some() {
            self.count(who, place, step, message).quarantined = quarantined;
        } else {
            if self.unlisted == 0 {
                tracing::error!("the list of faults is full; further ones are only counted");
            }
            self.unlisted += 1;
        }
    }

    fn get(&self, who: &str, place: &str) -> Option<&Fault> {
        self.entries.get(&(who.to_owned(), place.to_owned()))
    }

    fn entry(&mut self, who: &str, place: &str) -> &mut Fault {
        let new = || Fault { who: who.to_owned(), place: place.to_owned(), ..Fault::default() };
        self.entries.entry((who.to_owned(), place.to_owned())).or_insert_with(new)
    }

    fn count(&mut self, who: &str, place: &str, step: u64, message: &str) -> &mut Fault {
        let fault = self.entry(who, place);
        if fault.count == 0 {
            tracing::error!("{who} failed in {place} at step {step}: {message}");
            (fault.step, fault.message) = (step, message.to_owned());
        }
        fault.count += 1;
        fault
    }

    fn changed(&mut self) {
        self.halted = self.entries.values().any(|fault| fault.halted);
        for system in self.activity.0.systems().iter() {
            self.tell_guard(system);
        }
        self.activity.raise_epoch();
    }

    /// Copies what the list says of `system` to where its guard reads it.
    pub(super) fn tell_guard(&self, system: &GuardedSystem) {
        let fault = self.get(&system.name, &system.schedule);
        let quarantined = fault.is_some_and(|fault| fault.quarantined)
            || system.manager.is_some_and(|manager| self.manager_is_quarantined(manager));
        system.quarantined.store(quarantined, Relaxed);
        system.failing.store(fault.is_some_and(|fault| fault.streak > 0), Relaxed);
    }

    /// Counts a failure of something that runs again and again, and applies `policy`.
    fn fail(
        &mut self,
        who: &str,
        place: &str,
        step: u64,
        message: &str,
        policy: FaultPolicy,
    ) -> &mut Fault {
        let fault = self.count(who, place, step, message);
        let before = (fault.quarantined, fault.halted);
        match policy {
            FaultPolicy::QuarantineAfter(failures) => {
                fault.streak += 1;
                fault.quarantined = fault.streak >= failures;
            }
            FaultPolicy::KeepTrying => {}
            FaultPolicy::Halt => fault.halted = true,
        }
        if before != (fault.quarantined, fault.halted) {
            let fate = if fault.halted { "halts the world" } else { "is quarantined" };
            tracing::warn!("{who} {fate} until it is released");
            self.changed();
        }
        self.entry(who, place)
    }

    /// Counts a failure of something that runs beside the steps, and applies the policy.
    pub(crate) fn thread_failed(world: &mut World, who: &str, place: &str, message: &str) {
        let (step, policy) = (world.resource::<SimClock>().frame_index(), *world.resource());
        world.resource_mut::<Self>().fail(who, place, step, message, policy).scope = Scope::App;
    }

    #[cold]
    pub(super) fn system_failed(world: &mut World, system: &GuardedSystem, message: &str) {
        let step = world.resource::<SimClock>().frame_index();
        let policy = match system.cadence {
            _ if system.critical => FaultPolicy::Halt,
            Cadence::Once => FaultPolicy::QuarantineAfter(1),
            _ => *world.resource::<FaultPolicy>(),
        };
        let (who, place, message) = match system.manager.filter(|_| system.cadence == Cadence::Once)
        {
            Some(manager) => {
                (manager, MANAGER, &*format!("{} in {}: {message}", system.name, system.schedule))
            }
            None => (&*system.name, &*system.schedule, message),
        };
        let mut faults = world.resource_mut::<Self>();
        let fault = faults.fail(who, place, step, message, policy);
        fault.manager = system.manager;
        system.failing.store(fault.streak > 0, Relaxed);
        fault.scope = match system.cadence {
            Cadence::Step => Scope::Saved,
            Cadence::Frame => Scope::App,
            Cadence::Once => Scope::Start,
        };
    }

    /// Holds the world, whatever the policy, until `who` is released or a save is loaded.
    pub(crate) fn halt(world: &mut World, who: &str, place: &str, message: &str) {
        let step = world.resource::<SimClock>().frame_index();
        world.resource_mut::<Self>().fail(who, place, step, message, FaultPolicy::Halt);
    }

    /// The entries that a load drops or replaces.
    pub(crate) fn of_the_world(&self) -> Vec<Fault> {
        let is_worlds = |fault: &&Fault| matches!(fault.scope, Scope::World | Scope::Saved);
        self.iter().filter(is_worlds).cloned().collect()
    }

    /// Puts back such entries, with the messages, counts and halts that a save doesn't hold.
    pub(crate) fn put_back(&mut self, faults: &[Fault]) {
        self.entries.retain(|_, fault| matches!(fault.scope, Scope::App | Scope::Start));
        faults.iter().for_each(|fault| *self.entry(&fault.who, &fault.place) = fault.clone());
        self.changed();
    }

    pub(crate) fn take_start_released(&mut self) -> bool {
        std::mem::take(&mut self.start_released)
    }

    /// Ends a run of failures.
    pub(crate) fn succeeded(&mut self, who: &str, place: &str) {
        if let Some(fault) = self.entries.get_mut(&(who.to_owned(), place.to_owned())) {
            fault.streak = 0;
        }
    }

    pub(crate) fn is_quarantined(&self, who: &str, place: &str) -> bool {
        self.get(who, place).is_some_and(|fault| fault.quarantined)
    }

    pub(crate) fn manager_is_quarantined(&self, manager: &str) -> bool {
        self.is_quarantined(manager, MANAGER)
    }

    /// Releases all that is called `name`, whose path ends in it, or that is in the manager of
    /// that name. Returns whether any was.
    pub(crate) fn release(&mut self, name: &str) -> bool {
        let mut released = false;
        for fault in self.entries.values_mut().filter(|fault| fault.quarantined || fault.halted) {
            let path = fault.who.strip_suffix(name);
            if path.is_some_and(|module| module.is_empty() || module.ends_with("::"))
                || self.activity.manager_of(&fault.who, &fault.place) == Some(name)
            {
                (fault.quarantined, fault.halted, fault.streak) = (false, false, 0);
                self.start_released |= fault.scope == Scope::Start;
                released = true;
            }
        }
        self.changed();
        released
    }
}

/// Triggers `event`. An observer that fails is a fault.
pub(crate) fn raise<E: for<'a> Event<Trigger<'a>: Default>>(world: &mut World, event: E) {
    if let Err(failure) = attempt(world, |world| world.trigger(event)) {
        let who = released_name(std::any::type_name::<E>());
        Faults::report_now(world, &who, "an observer", &failure);
    }
}

/// Lists a failure in a load. If the world is not `whole` after it, that halts it.
pub(super) fn report_load(world: &mut World, message: &str, whole: bool) {
    match whole {
        true => Faults::report_now(world, "a load", "a hook or an observer", message),
        false => Faults::halt(world, "a load", "a world that is now half replaced", message),
    }
}

/// What a save holds of a step system that failed on its last run.
#[derive(Serialize, Deserialize)]
pub(super) struct SavedFailure {
    system: String,
    schedule: String,
    failures: u32,
    quarantined: bool,
}

impl SavedPart for SavedFailure {
    type Saved = Vec<Self>;

    fn save(world: &World) -> Option<impl Serialize> {
        let failing = (world.resource::<Faults>().iter())
            .filter(|fault| fault.scope == Scope::Saved && fault.streak > 0)
            .map(|fault| Self {
                system: fault.who.clone(),
                schedule: fault.place.clone(),
                failures: fault.streak,
                quarantined: fault.quarantined,
            });
        Some(failing.collect::<Vec<_>>()).filter(|failing| !failing.is_empty())
    }

    fn restore(world: &mut World, saved: Option<Self::Saved>) {
        let step = world.resource::<SimClock>().frame_index();
        let (mut saved, renamed) = (saved.unwrap_or_default(), world.resource::<RenamedSystems>());
        saved.iter_mut().for_each(|failure| failure.system = renamed.current(&failure.system));
        let is_taken_back = world.resource::<Restoring>().is_taking_back();
        let faults = world.resource_mut::<Faults>().into_inner();
        if is_taken_back {
            faults.entries = std::mem::take(&mut faults.before_load);
            return faults.changed();
        }
        faults.before_load = faults.entries.clone();
        faults.entries.retain(|_, fault| matches!(fault.scope, Scope::App | Scope::Start));
        faults.unlisted = 0;
        for Self { system, schedule, failures, quarantined } in saved {
            let manager = faults.activity.manager_of(&system, &schedule);
            let fault = faults.count(&system, &schedule, step, "it failed before the save");
            (fault.count, fault.streak) = (failures.into(), failures);
            (fault.quarantined, fault.scope, fault.manager) = (quarantined, Scope::Saved, manager);
        }
        faults.changed();
    }
}
