//! The list of faults, and the policy that decides what becomes of a failing system.
//!
//! Which step systems are failing or quarantined is saved state. Messages and counts are not.

use std::collections::BTreeMap;

use bevy_ecs::prelude::*;
use serde::{Deserialize, Serialize};

use super::board::{Activity, Cadence, Slot};
use crate::runtime::state::clock::SimClock;
use crate::runtime::state::parts::SavedPart;

/// Past this many entries, further faults of things and jobs are only counted.
const MOST_LISTED: usize = 1024;

/// The `place` of the entry that quarantines a whole manager.
pub(super) const MANAGER: &str = "manager";

/// What becomes of a system that panics or returns an error. The systems after it always run.
///
/// What it wrote before it failed is not undone, and the commands that it queued still apply.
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
#[derive(Resource, Debug)]
pub struct Faults {
    entries: BTreeMap<(String, String), Fault>,
    unlisted: u64,
    halted: bool,
    /// Whether an awake or start hook was released, and has not run again yet.
    start_released: bool,
    activity: Activity,
}

impl FromWorld for Faults {
    fn from_world(world: &mut World) -> Self {
        let activity = world.get_resource_or_init::<Activity>().clone();
        Self {
            entries: BTreeMap::new(),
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
        self.activity.raise_epoch();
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
    pub(super) fn system_failed(world: &mut World, slot: &Slot, message: &str) {
        let step = world.resource::<SimClock>().frame_index();
        let policy = match slot.cadence {
            _ if slot.critical => FaultPolicy::Halt,
            Cadence::Once => FaultPolicy::QuarantineAfter(1),
            _ => *world.resource::<FaultPolicy>(),
        };
        let (who, place, message) = match slot.manager.filter(|_| slot.cadence == Cadence::Once) {
            Some(manager) => {
                (manager, MANAGER, &*format!("{} in {}: {message}", slot.name, slot.schedule))
            }
            None => (&*slot.name, &*slot.schedule, message),
        };
        let mut faults = world.resource_mut::<Self>();
        let fault = faults.fail(who, place, step, message, policy);
        fault.manager = slot.manager;
        fault.scope = match slot.cadence {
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

    pub(super) fn is_failing(&self, slot: &Slot) -> bool {
        self.get(&slot.name, &slot.schedule).is_some_and(|fault| fault.streak > 0)
    }

    /// Releases all that is called `name`, whose path ends in it, or that is in the manager of
    /// that name. Returns whether any was.
    pub(super) fn release(&mut self, name: &str) -> bool {
        let mut released = false;
        for fault in self.entries.values_mut().filter(|it| it.quarantined || it.halted) {
            let path = fault.who.strip_suffix(name);
            if path.is_some_and(|it| it.is_empty() || it.ends_with("::"))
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

/// The saved standing of a step system that failed on its last run.
#[derive(Serialize, Deserialize)]
pub(super) struct Standing {
    system: String,
    schedule: String,
    failures: u32,
    quarantined: bool,
}

impl SavedPart for Standing {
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
        let mut faults = world.resource_mut::<Faults>();
        faults.entries.retain(|_, fault| matches!(fault.scope, Scope::App | Scope::Start));
        faults.unlisted = 0;
        for Self { system, schedule, failures, quarantined } in saved.into_iter().flatten() {
            let manager = faults.activity.manager_of(&system, &schedule);
            let fault = faults.count(&system, &schedule, step, "it failed before the save");
            (fault.count, fault.streak) = (failures.into(), failures);
            (fault.quarantined, fault.scope, fault.manager) = (quarantined, Scope::Saved, manager);
        }
        faults.changed();
    }
}
