//! What a thing can see of other things in its turn: copies that are taken as the phase begins.

use std::mem::take;
use std::ops::Deref;
use std::sync::OnceLock;

use bevy_ecs::entity::EntityHashMap;
use bevy_ecs::prelude::*;
use bevy_ecs::system::SystemParamItem;

use super::names::Names;
use super::needs::sealed::Fetch;
use super::place::Place;
use crate::runtime::state::id::sort_by_id;
use crate::station::gas::Atmosphere;
use crate::station::phases::{Phase, Stage};
use crate::station::pos::Pos;
use crate::{SimId, Tick};

/// As one of a kind's [`Needs`](super::Needs), shows the component `C` of every thing that has
/// one, as it was when the phase began. `C` may be the kind itself. Each such phase copies them all.
///
/// ```
/// # use bevy_ecs::prelude::*;
/// # use bevy_simloop::{Harness, prelude::*, station::*};
/// /// Runs the smelter only while the battery is more than half full.
/// #[derive(Component, Clone, serde::Serialize, serde::Deserialize)]
/// struct Relay;
///
/// impl Thing for Relay {
///     const KIND: &'static str = "relay";
///     type Needs = (Others<'static, Battery>, Others<'static, Device>);
///
///     fn tick(&mut self, (batteries, devices): (Others<Battery>, Others<Device>), turn: &mut Turn) {
///         if let Some((battery, smelter)) = batteries.named("battery").zip(devices.named("smelter")) {
///             turn.switch_other(smelter.id(), battery.charge_j() > 0.5 * battery.capacity_j());
///         }
///     }
/// }
///
/// let mut sim = Harness::new();
/// sim.add_plugins(StationPlugin).add_thing::<Relay>();
/// demo().set_up(sim.world_mut())?;
/// sim.world_mut().spawn_thing([21, 23], Relay)?;
/// sim.run_ticks(3)?;
/// let smelter = sim.world().thing_named("smelter").unwrap();
/// assert!(sim.world().get::<Device>(smelter).unwrap().is_on());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Others<'a, C: Component> {
    copies: &'a Copies<C>,
    names: &'a Names,
}

/// One of the [`Others`]. It dereferences to its component.
#[derive(Debug)]
pub struct Other<C> {
    id: SimId,
    at: Pos,
    component: C,
}

impl<C> Other<C> {
    /// Its stable id.
    pub fn id(&self) -> SimId {
        self.id
    }

    /// Its cell.
    pub fn pos(&self) -> Pos {
        self.at
    }
}

impl<C> Deref for Other<C> {
    type Target = C;

    fn deref(&self) -> &C {
        &self.component
    }
}

impl<'a, C: Component> Others<'a, C> {
    /// The one of this name, or the earliest if several have it.
    pub fn named(self, name: &str) -> Option<&'a Other<C>> {
        self.copies.index.named(self.names, name).map(|row| &self.copies.all[row])
    }

    /// The one with this id.
    pub fn with_id(self, id: SimId) -> Option<&'a Other<C>> {
        let by_id = &self.copies.index.by_id;
        let (_, row) = by_id[by_id.binary_search_by_key(&id, |&(id, _)| id).ok()?];
        Some(&self.copies.all[row])
    }

    /// Those in a cell, in id order.
    pub fn at(self, at: Pos) -> impl Iterator<Item = &'a Other<C>> {
        self.copies.index.at(at).map(move |row| &self.copies.all[row])
    }

    /// Those in the [room](Atmosphere::room_cells) around a cell, cell by cell.
    pub fn in_room(
        self,
        atmosphere: &Atmosphere,
        at: Pos,
    ) -> impl Iterator<Item = &'a Other<C>> + use<'a, C> {
        atmosphere.room_cells(at).into_iter().flat_map(move |cell| self.at(cell))
    }

    /// All of them, in id order.
    pub fn iter(self) -> impl Iterator<Item = &'a Other<C>> {
        self.copies.index.by_id.iter().map(move |&(_, row)| &self.copies.all[row])
    }
}

impl<C: Component> Clone for Others<'_, C> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<C: Component> Copy for Others<'_, C> {}

impl<C: Component> std::fmt::Debug for Others<'_, C> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Others").field("len", &self.copies.all.len()).finish_non_exhaustive()
    }
}

/// The copies of one component, in the order of its tables.
#[derive(Resource)]
pub struct Copies<C: Component> {
    all: Vec<Other<C>>,
    index: Index,
    /// The phases that take the copies afresh.
    phases: Vec<Phase>,
}

/// Finds the rows of copies. Most kinds look others up in only one way, so the tables for names
/// and cells are built by the first turn that needs them.
#[derive(Default)]
struct Index {
    rows: Vec<(Entity, SimId, Pos)>,
    by_id: Vec<(SimId, usize)>,
    by_entity: OnceLock<EntityHashMap<usize>>,
    /// Each row's cell, and the row's place in `by_id`, in order.
    by_cell: OnceLock<Vec<(Pos, usize)>>,
}

impl Index {
    /// Notes what is in a row. Mostly that is what was there in the last tick, and the tables last.
    #[inline]
    fn note(&mut self, row: usize, now: (Entity, SimId, Pos)) {
        if self.rows.get(row) != Some(&now) {
            self.replace(row, now);
        }
    }

    fn replace(&mut self, row: usize, now: (Entity, SimId, Pos)) {
        self.by_cell.take();
        match self.rows.get_mut(row) {
            Some(old) if (old.0, old.1) == (now.0, now.1) => return *old = now,
            Some(old) => *old = now,
            None => self.rows.push(now),
        }
        self.by_id.clear();
    }

    /// Ends the noting of `count` rows.
    fn finish(&mut self, count: usize) {
        if self.by_id.len() != count || self.rows.len() != count {
            let mut rows = take(&mut self.rows);
            rows.truncate(count);
            let by_id = sort_by_id(rows.iter().map(|&(_, id, _)| id).zip(0..).collect());
            *self = Self { rows, by_id, ..Self::default() };
        }
    }

    fn named(&self, names: &Names, name: &str) -> Option<usize> {
        let rows =
            self.by_entity.get_or_init(|| self.rows.iter().map(|row| row.0).zip(0..).collect());
        let named = names.entities(name).filter_map(|thing| rows.get(&thing).copied());
        named.min_by_key(|&row| self.rows[row].1)
    }

    fn at(&self, at: Pos) -> impl Iterator<Item = usize> {
        let cells = self.by_cell.get_or_init(|| {
            let mut cells: Vec<_> =
                self.by_id.iter().map(|&(_, row)| self.rows[row].2).zip(0..).collect();
            cells.sort_unstable();
            cells
        });
        let here = cells[cells.partition_point(|&(cell, _)| cell < at)..].iter();
        here.take_while(move |&&(cell, _)| cell == at).map(|&(_, place)| self.by_id[place].1)
    }
}

fn copy_others<C: Component + Clone>(
    things: Query<(Entity, &SimId, &Place, &C)>,
    mut copies: ResMut<Copies<C>>,
) {
    // If a game's `clone` panics, there are no copies, rather than an index that doesn't fit them.
    let (mut all, mut index) = (take(&mut copies.all), take(&mut copies.index));
    all.clear();
    for (thing, &id, &Place(at), component) in things.iter().filter(|(_, id, ..)| id.get() != 0) {
        index.note(all.len(), (thing, id, at));
        all.push(Other { id, at, component: component.clone() });
    }
    index.finish(all.len());
    (copies.all, copies.index) = (all, index);
}

impl<C: Component + Clone> Fetch for Others<'static, C> {
    type Item<'a> = Others<'a, C>;
    type Columns = ();
    type Resources = (Res<'static, Copies<C>>, Res<'static, Names>);
    type Slices<'a> = Others<'a, C>;

    fn prepare(world: &mut World, phase: Phase) {
        let none = || Copies::<C> { all: Vec::new(), index: Index::default(), phases: Vec::new() };
        let mut copies = world.get_resource_or_insert_with(none);
        if !copies.phases.contains(&phase) {
            copies.phases.push(phase);
            let copy = copy_others::<C>.in_set(Stage::OpenTurns(phase));
            world.resource_mut::<Schedules>().add_systems(Tick, copy);
        }
    }

    fn slices<'a>(
        (): super::needs::Columns<'a, '_, Self>,
        (copies, names): &'a SystemParamItem<'_, '_, Self::Resources>,
    ) -> Others<'a, C> {
        Others { copies, names }
    }

    #[inline]
    fn split_off<'a>(others: &mut Self::Slices<'a>, _: usize) -> Self::Slices<'a> {
        *others
    }

    #[inline]
    fn item<'a>(others: &'a mut Others<'_, C>, _: usize) -> Others<'a, C> {
        *others
    }
}
