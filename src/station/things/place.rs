//! Where a thing is, and the slot of that cell.

use bevy_app::App;
use bevy_ecs::lifecycle::HookContext;
use bevy_ecs::prelude::*;
use bevy_ecs::world::DeferredWorld;
use bevy_reflect::Reflect;
use serde::{Deserialize, Serialize};

use super::duty::Duty;
use super::keys::{Facet, Patch};
use super::registry::touch;
use crate::SaveAppExt;
use crate::station::extent::Extent;
use crate::station::gas::{Atmosphere, CellId};
use crate::station::pos::Pos;

/// The cell that a thing is in. To move it, insert another.
#[derive(Component, Reflect, Serialize, Deserialize, Clone, Copy, Debug, PartialEq, Eq)]
#[component(immutable, on_insert = moor, on_discard = touch)]
#[require(Berth)]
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
#[component(immutable, on_insert = touch, on_discard = touch)]
#[reflect(Component)]
#[serde(transparent)]
pub struct Outlet(pub Pos);

/// The slot of a thing's cell, in a column of its own, since dispatch is bound by memory.
#[derive(Component, Clone, Copy, Debug, Default)]
#[require(Duty)]
pub(super) struct Berth(pub CellId);

impl From<Berth> for CellId {
    #[inline(always)]
    fn from(berth: Berth) -> Self {
        berth.0
    }
}

pub(super) fn plugin(app: &mut App) {
    app.save_component::<Place>("station.place")
        .save_component::<Outlet>("station.outlet")
        .transient::<Berth>()
        .transient::<Duty>()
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

fn moor(mut world: DeferredWorld, context: HookContext) {
    if let Some(&Place(pos)) = world.get(context.entity)
        && let Some(cell) = world.get_resource::<Atmosphere>().map(|it| it.cell(pos))
        && let Some(mut berth) = world.get_mut::<Berth>(context.entity)
    {
        berth.0 = cell;
    }
    touch(world, context);
}
