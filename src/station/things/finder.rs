//! Finds things by name, id, cell or room, without a scan.
//!
//! The index of cells is built by the first question about one, so a world that asks none pays
//! nothing. From then on a move only notes the thing, and the next question files it.

use std::sync::Mutex;

use bevy_app::App;
use bevy_ecs::entity::EntityHashMap;
use bevy_ecs::prelude::*;
use bevy_ecs::system::SystemParam;
use bevy_ecs::world::DeferredWorld;
use bevy_platform::collections::HashMap;

use super::names::Names;
use super::place::Place;
use super::watchers::is_disabled;
use crate::runtime::pool::lock;
use crate::runtime::resources::DefaultResources;
use crate::runtime::state::id::{entities_with, sort_by_id};
use crate::runtime::unwind::repair::Repairs;
use crate::station::gas::Atmosphere;
use crate::station::pos::Pos;
use crate::{Restored, SimId, SimIds};

/// Finds things from a system. [`ThingWorldExt`](super::ThingWorldExt) does so from a world.
/// Previews and disabled things are never found, and lists are in id order.
///
/// ```
/// # use bevy_ecs::prelude::*;
/// # use bevy_simloop::{Harness, prelude::*, scenario::Scenario, station::*};
/// fn sound_the_alarm(things: ThingFinder, air: Res<Atmosphere>, mut walkers: Query<&mut Walker>) {
///     for thing in things.in_room(&air, [1, 1]) {
///         walkers.get_mut(thing).into_iter().for_each(|mut walker| walker.go_to([4, 1]));
///     }
/// }
///
/// let mut sim = Harness::new();
/// sim.add_plugins(StationPlugin).add_systems(Tick, sound_the_alarm.in_set(Phase::Finish));
/// Scenario::parse("rooms.toml", "station.layout = '''######\n#..D.#\n######'''")?
///     .set_up(sim.world_mut())?;
/// let cook = sim.world_mut().spawn_thing([1, 1], (Crew::default(), Walker::default()))?;
/// sim.run_ticks(20)?;
/// assert_eq!(sim.world().things_at([4, 1]), [cook]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(SystemParam)]
pub struct ThingFinder<'w, 's> {
    things: Query<'w, 's, (Entity, &'static SimId, &'static Place)>,
    names: Res<'w, Names>,
    ids: Res<'w, SimIds>,
    occupants: Res<'w, Occupants>,
}

impl std::fmt::Debug for ThingFinder<'_, '_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ThingFinder").finish_non_exhaustive()
    }
}

impl ThingFinder<'_, '_> {
    /// The thing of this name, or the earliest if several have it.
    pub fn named(&self, name: &str) -> Option<Entity> {
        self.earliest(&self.names, name)
    }

    /// The thing with this id.
    pub fn with_id(&self, id: SimId) -> Option<Entity> {
        self.ids.entity(id).filter(|&thing| self.locate(thing).is_some())
    }

    /// The things in a cell.
    pub fn at(&self, at: impl Into<Pos>) -> Vec<Entity> {
        self.occupants.of(&[at.into()], self)
    }

    /// The things in the [room](Atmosphere::room_cells) around a cell.
    pub fn in_room(&self, atmosphere: &Atmosphere, at: impl Into<Pos>) -> Vec<Entity> {
        self.occupants.of(&atmosphere.room_cells(at.into()), self)
    }
}

/// The things of a world, as a system or as the world itself shows them.
pub(super) trait Placed {
    /// The id and the cell of an entity that is a thing, and not hidden.
    fn locate(&self, thing: Entity) -> Option<(SimId, Pos)>;

    /// At least all the entities that can be located.
    fn all(&self) -> Vec<Entity>;

    fn earliest(&self, names: &Names, name: &str) -> Option<Entity> {
        let named = names.entities(name).filter_map(|thing| Some((self.locate(thing)?.0, thing)));
        named.min_by_key(|&(id, _)| id).map(|(_, thing)| thing)
    }
}

impl Placed for ThingFinder<'_, '_> {
    fn locate(&self, thing: Entity) -> Option<(SimId, Pos)> {
        let (_, &id, place) = self.things.get(thing).ok()?;
        (id.get() != 0).then_some((id, place.0))
    }

    fn all(&self) -> Vec<Entity> {
        self.things.iter().map(|(thing, ..)| thing).collect()
    }
}

impl Placed for World {
    fn locate(&self, thing: Entity) -> Option<(SimId, Pos)> {
        let (&id, place) = self.get::<SimId>(thing).zip(self.get::<Place>(thing))?;
        (id.get() != 0 && !is_disabled(self, thing)).then_some((id, place.0))
    }

    fn all(&self) -> Vec<Entity> {
        let placed = self.component_id::<Place>().map(|place| entities_with(self, place, &[]));
        placed.into_iter().flatten().map(|(_, thing)| thing).collect()
    }
}

/// The index of cells, while there is one. A question needs no mutable access, hence the lock.
#[derive(Resource, Default)]
pub(super) struct Occupants(Mutex<Option<Index>>);

#[derive(Default)]
struct Index {
    by_cell: HashMap<Pos, Vec<Entity>>,
    /// Where each thing is filed: its cell, and its place in that cell's list.
    filed: EntityHashMap<(Pos, usize)>,
    /// The things that may have changed since they were filed.
    unfiled: Vec<Entity>,
}

impl Occupants {
    pub fn of(&self, cells: &[Pos], things: &dyn Placed) -> Vec<Entity> {
        let mut index = lock(&self.0);
        let index =
            index.get_or_insert_with(|| Index { unfiled: things.all(), ..Index::default() });
        while let Some(thing) = index.unfiled.pop() {
            index.file(thing, things.locate(thing).map(|(_, at)| at));
        }
        let found: Vec<_> = cells.iter().filter_map(|at| index.by_cell.get(at)).flatten().collect();
        let ids =
            (0..).zip(&found).filter_map(|(row, &&thing)| Some((things.locate(thing)?.0, row)));
        sort_by_id(ids.collect()).into_iter().map(|(_, row)| *found[row]).collect()
    }

    /// Notes that a thing has come, moved or gone, or is about to.
    #[inline]
    pub fn note(world: &mut DeferredWorld, thing: Entity) {
        if let Some(mut this) = world.get_resource_mut::<Self>()
            && let Ok(slot) = this.bypass_change_detection().0.get_mut()
            && let Some(index) = slot
        {
            index.unfiled.push(thing);
            // Nobody has asked for so long that it is as cheap to start afresh.
            if index.unfiled.len() > 4 * index.filed.len() + 1024 {
                *slot = None;
            }
        }
    }
}

impl Index {
    fn file(&mut self, thing: Entity, at: Option<Pos>) {
        if let Some((old, row)) = self.filed.remove(&thing)
            && let Some(list) = self.by_cell.get_mut(&old)
        {
            list.swap_remove(row);
            list.get(row).into_iter().for_each(|&moved| _ = self.filed.insert(moved, (old, row)));
        }
        if let Some(at) = at {
            let list = self.by_cell.entry(at).or_default();
            self.filed.insert(thing, (at, list.len()));
            list.push(thing);
        }
    }
}

pub(super) fn plugin(app: &mut App) {
    app.ensure_resource::<Occupants>()
        .add_observer(|_: On<Restored>, mut all: ResMut<Occupants>| *all = Occupants::default());
    app.resource_or_default::<Repairs>()
        .after_each(|world, _| world.insert_resource(Occupants::default()));
}
