//! Where a thing is, and the slot of that cell.

use bevy_app::App;
use bevy_ecs::lifecycle::HookContext;
use bevy_ecs::prelude::*;
use bevy_ecs::world::DeferredWorld;
use bevy_reflect::Reflect;
use serde::{Deserialize, Serialize};

use super::device::Intake;
use super::finder::Occupants;
use super::keys::{Facet, Patch};
use super::watchers::touch;
use crate::SaveAppExt;
use crate::station::extent::Extent;
use crate::station::gas::{Atmosphere, CellId, DeviceState};
use crate::station::pos::Pos;

/// The cell that a thing is in. To move it, insert another.
#[derive(Component, Reflect, Serialize, Deserialize, Clone, Copy, Debug, PartialEq, Eq)]
#[component(immutable, on_insert = arrive, on_remove = leave)]
#[require(CachedCell)]
#[reflect(Component)]
#[serde(transparent)]
pub struct Place(pub Pos);

impl Place {
    /// The cell.
    pub fn pos(self) -> Pos {
        self.0
    }
}

/// The cell that a thing with two ends leads to. A kind that requires it takes the keys `from`
/// and `to` in place of `at`.
#[derive(
    Component, Reflect, Serialize, Deserialize, Clone, Copy, Debug, Default, PartialEq, Eq,
)]
#[component(immutable, on_insert = touch, on_remove = touch)]
#[reflect(Component)]
#[serde(transparent)]
pub struct Outlet(pub Pos);

/// The slot of a thing's cell, which saves a look-up in every turn. It has a column of its own,
/// since dispatch is bound by memory.
#[derive(Component, Clone, Copy, Debug, Default)]
#[require(DeviceState)]
pub(super) struct CachedCell(pub CellId);

impl From<CachedCell> for CellId {
    #[inline(always)]
    fn from(cached_cell: CachedCell) -> Self {
        cached_cell.0
    }
}

pub(super) fn plugin(app: &mut App) {
    app.save_component::<Place>("station.place")
        .save_component::<Outlet>("station.outlet")
        .transient::<CachedCell>()
        .transient::<DeviceState>()
        .register_type::<Place>()
        .register_type::<Outlet>();
    Facet::add::<Outlet, OutletKeys>(
        app,
        &["to"],
        |_, _| {},
        |keys, world| -> Result<Patch, _> {
            keys.to.map_or(Ok(()), |to| Extent::check(world, "to", to))?;
            Ok(Box::new(move |thing| {
                if let Some(to) = keys.to {
                    thing.insert(Outlet(to));
                }
            }))
        },
    );
}

#[derive(Deserialize)]
struct OutletKeys {
    to: Option<Pos>,
}

fn arrive(mut world: DeferredWorld, context: HookContext) {
    look_up_cell(&mut world, context.entity);
    Occupants::note(&mut world, context.entity);
    touch(world, context);
}

fn leave(mut world: DeferredWorld, context: HookContext) {
    // After a load, power would never reach a thing that has no place, to take its last share away.
    world
        .get_mut::<Intake>(context.entity)
        .into_iter()
        .for_each(|mut got| *got = Intake::default());
    Occupants::note(&mut world, context.entity);
    touch(world, context);
}

/// Brings the [`CachedCell`] of a thing up to date.
pub(super) fn look_up_cell(world: &mut DeferredWorld, thing: Entity) {
    if let Some(&Place(pos)) = world.get(thing)
        && let Some(cell) =
            world.get_resource::<Atmosphere>().map(|atmosphere| atmosphere.cell(pos))
        && let Some(mut cached_cell) = world.get_mut::<CachedCell>(thing)
    {
        cached_cell.0 = cell;
    }
}
