//! The supplies that follow the sun and the wind.

use bevy_ecs::prelude::*;
use bevy_reflect::Reflect;
use serde::{Deserialize, Serialize};

use super::{Sky, Sunlit};
use crate::station::gas::{CELL_VOLUME_L, Tile};
use crate::station::power::Supply;
use crate::station::things::{Thing, Turn};

/// A turbine gives all its watts in a wind of this speed, in air of this density.
const RATED_M_PER_S: f64 = 12.0;
const RATED_KG_PER_M3: f64 = 1.2;

/// A `solar` panel: can give its watts while it is [`Sunlit`].
#[derive(Component, Reflect, Serialize, Deserialize, Clone, Copy, Debug, Default)]
#[require(Supply, Sunlit)]
#[reflect(Component)]
pub struct Solar;

impl Thing for Solar {
    const KIND: &'static str = "solar";
    const REQUIRED_KEYS: &'static [&'static str] = &["watts"];
    type Needs = (&'static mut Supply, &'static Sunlit);

    fn tick(&mut self, (supply, lit): (&mut Supply, &Sunlit), _: &mut Turn) {
        supply.set_strength(f64::from(lit.0));
    }
}

/// A `turbine`. Its power goes with the density of the outside air and the cube of the wind, up to
/// its watts. It must be outdoors: in space, or on an open cell beside space.
#[derive(Component, Reflect, Serialize, Deserialize, Clone, Copy, Debug, Default)]
#[require(Supply)]
#[reflect(Component)]
pub struct Turbine;

impl Thing for Turbine {
    const KIND: &'static str = "turbine";
    const REQUIRED_KEYS: &'static [&'static str] = &["watts"];
    const BATCH: usize = 256;
    type Needs = (&'static mut Supply, Res<'static, Sky>);

    fn tick(&mut self, (supply, sky): (&mut Supply, &Sky), turn: &mut Turn) {
        let (atmosphere, at) = (turn.atmosphere(), turn.pos());
        let in_space = |pos| atmosphere.tile(pos) == Tile::Space;
        let outdoors =
            in_space(at) || atmosphere.tile(at).is_open() && at.neighbours().any(in_space);
        let kg_per_m3 = atmosphere.outside().mass_kg(turn.table()) / (CELL_VOLUME_L / 1000.0);
        let wind = sky.wind_m_per_s() / RATED_M_PER_S;
        supply.set_strength(f64::from(outdoors) * kg_per_m3 / RATED_KG_PER_M3 * wind * wind * wind);
    }
}
