//! Where a thing is, and the few bytes of it that every dispatch reads.

use bevy_app::App;
use bevy_ecs::lifecycle::HookContext;
use bevy_ecs::prelude::*;
use bevy_ecs::world::DeferredWorld;
use bevy_reflect::Reflect;
use serde::{Deserialize, Serialize};

use super::keys::{Facet, Patch};
use super::registry::touch;
use crate::SaveAppExt;
use crate::station::extent::Extent;
use crate::station::gas::{Atmosphere, CellId, Dose};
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

/// What follows from a thing's place and its device, in 12 bytes, since dispatch is bound by memory.
#[derive(Component, Clone, Copy, Debug)]
#[repr(C, packed(4))]
pub(in crate::station) struct Berth {
    pub cell: CellId,
    /// The device as it was when the tick began: its heat, and two flags in the bits that leaves free.
    device: u64,
}

impl Default for Berth {
    fn default() -> Self {
        Self { cell: CellId::VOID, device: Self::ON | Self::WORKING }
    }
}

impl Berth {
    const ON: u64 = 1;
    const WORKING: u64 = 2;

    pub fn set_device(&mut self, on: bool, working: bool, heat_j: f64) {
        let flags = (u64::from(on) * Self::ON) | (u64::from(working) * Self::WORKING);
        self.device = Dose::new(heat_j).0 | flags;
    }

    #[inline]
    pub fn is_on(&self) -> bool {
        self.device & Self::ON != 0
    }

    #[inline]
    pub fn is_working(&self) -> bool {
        self.device & Self::WORKING != 0
    }

    #[inline]
    pub fn heat(&self) -> Dose {
        Dose(self.device)
    }
}

pub(super) fn plugin(app: &mut App) {
    app.save_component::<Place>("station.place")
        .save_component::<Outlet>("station.outlet")
        .transient::<Berth>()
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
        berth.cell = cell;
    }
    touch(world, context);
}
