//! The Sky phase: the light manager moves the sun and the wind, and the occlusion manager finds
//! the shade. All follow from the seed and the step count.

mod kinds;

use std::f64::consts::TAU;

use bevy_app::App;
use bevy_ecs::change_detection::ContiguousMut;
use bevy_ecs::prelude::*;
use bevy_reflect::Reflect;
use serde::{Deserialize, Serialize};

pub use kinds::{Solar, Turbine};

use super::gas::Atmosphere;
use super::phases::{Phase, Stage};
use super::things::{Place, ThingAppExt, Things};
use crate::input::positive;
use crate::runtime::resources::DefaultResources;
use crate::{Manager, ManagerAppExt, Pool, Random, SaveAppExt, SavedPart, SimClock, SimId, Tick};

/// The manager that moves the sun and the wind.
pub const LIGHT: Manager = Manager("light");
/// The manager that finds out what is [`Sunlit`].
pub const OCCLUSION: Manager = Manager("occlusion");

/// The wind eases from one seeded speed in this range to the next, once in `GUST_S`.
const WIND_M_PER_S: [f64; 2] = [3.0, 15.0];
const GUST_S: f64 = 30.0;

/// The sun and the wind. Saved.
#[derive(Resource, Reflect, Serialize, Deserialize, Clone, Copy, Debug, PartialEq)]
#[reflect(Resource)]
pub struct Sky {
    #[serde(deserialize_with = "positive")]
    day_s: f64,
    sun: [f64; 2],
    wind_m_per_s: f64,
}

impl Default for Sky {
    fn default() -> Self {
        Self::new(1200.0)
    }
}

impl Sky {
    /// A sky whose sun circles the station once in `day_s`, from +x toward +y.
    ///
    /// # Panics
    /// If `day_s` is not above 0.
    pub fn new(day_s: f64) -> Self {
        assert!(day_s > 0.0, "a day should take some time, not {day_s} s");
        Self { day_s, sun: [1.0, 0.0], wind_m_per_s: 0.0 }
    }

    /// The unit vector toward the sun, as x and y.
    pub fn sun(&self) -> [f64; 2] {
        self.sun
    }

    /// The speed of the wind, where there is outside air to blow.
    pub fn wind_m_per_s(&self) -> f64 {
        self.wind_m_per_s
    }
}

/// Whether the sun reaches an entity's [`Place`]: no wall on its deck is in the way. Add it to any
/// entity, and each Sky phase brings it up to date.
#[derive(
    Component, Reflect, Serialize, Deserialize, Clone, Copy, Debug, Default, PartialEq, Eq,
)]
#[reflect(Component)]
#[serde(transparent)]
pub struct Sunlit(pub bool);

pub(super) fn plugin(app: &mut App) {
    let passes = (move_sky.in_set(LIGHT), find_shade.in_set(OCCLUSION)).chain();
    app.ensure_resource::<Sky>()
        .save_part::<Sky>("station.sky")
        .save_component::<Sunlit>("station.sunlit")
        .add_thing::<Solar>()
        .add_thing::<Turbine>()
        .register_type::<Sky>()
        .register_type::<Sunlit>()
        .register_type::<Solar>()
        .register_type::<Turbine>()
        .add_manager(LIGHT)
        .add_manager(OCCLUSION)
        .add_systems(Tick, passes.in_set(Stage::Begin(Phase::Sky)));
}

fn move_sky(
    mut sky: ResMut<Sky>,
    (clock, random): (Res<SimClock>, Res<Random>),
    (atmosphere, things): (Res<Atmosphere>, Res<Things>),
) {
    // The sky stays at its default in a world with no station, so that it adds nothing to that
    // world's saves.
    if things.is_empty() && atmosphere.is_empty() {
        return;
    }
    let (sine, cosine) = libm::sincos((clock.elapsed_s() / sky.day_s).fract() * TAU);
    sky.sun = [cosine, sine];

    let gusts = clock.elapsed_s() / GUST_S;
    let gust = |later| random.keyed("station.wind", SimId::default(), gusts as u64 + later).unit();
    let eased = gusts.fract() * gusts.fract() * (3.0 - 2.0 * gusts.fract());
    let ([calm, gale], share) = (WIND_M_PER_S, gust(0) * (1.0 - eased) + gust(1) * eased);
    sky.wind_m_per_s = calm + (gale - calm) * share;
}

fn find_shade(
    mut watched: Query<(&Place, &mut Sunlit)>,
    (sky, atmosphere, pool): (Res<Sky>, Res<Atmosphere>, Res<Pool>),
) -> Result {
    const BATCH: usize = 128;
    let (sun, atmosphere) = (sky.sun, &*atmosphere);
    for (places, lit) in watched.contiguous_iter_mut()? {
        let batches = places.chunks(BATCH).zip(ContiguousMut::split(lit).0.chunks_mut(BATCH));
        pool.for_each(batches, |(places, lit)| {
            places
                .iter()
                .zip(lit)
                .for_each(|(place, lit)| lit.0 = !atmosphere.wall_along(place.0, sun));
        });
    }
    Ok(())
}

impl SavedPart for Sky {
    type Saved = Self;

    fn save(world: &World) -> Option<impl Serialize> {
        world.get_resource::<Self>().filter(|sky| **sky != Self::default())
    }

    fn restore(world: &mut World, saved: Option<Self>) {
        world.insert_resource(saved.unwrap_or_default());
    }
}
