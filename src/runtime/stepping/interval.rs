//! Systems that run every N steps, at offsets chosen so that they seldom meet.

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::{InternedScheduleLabel, ScheduleLabel};
use bevy_ecs::system::ScheduleSystem;

use crate::runtime::resources::DefaultResources;
use crate::runtime::sealed::Sealed;
use crate::runtime::state::clock::SimClock;

/// A run condition: true in one step of every `interval`, that whose count leaves `offset`.
///
/// # Panics
/// If `interval` is 0.
pub fn every(interval: u32, offset: u32) -> impl Fn(Res<SimClock>) -> bool + Clone {
    let offset = u64::from(offset.checked_rem(interval).expect("an interval should not be 0"));
    move |clock| clock.step() % u64::from(interval) == offset
}

/// The schedule, interval and offset of each call so far.
#[derive(Resource, Default)]
struct TakenOffsets(Vec<(InternedScheduleLabel, u32, u32)>);

/// Adds systems that don't need every step.
///
/// ```
/// # use bevy_ecs::prelude::*;
/// # use bevy_simloop::{Harness, prelude::*};
/// #[derive(Resource, Default)]
/// struct Censuses(u32);
///
/// let mut sim = Harness::new();
/// sim.init_resource::<Censuses>()
///     .add_systems_every(60, GameSimulation, |mut censuses: ResMut<Censuses>| censuses.0 += 1);
/// sim.run_steps(600)?;
/// assert_eq!(sim.get::<Censuses>().0, 10);
/// # Ok::<(), bevy_simloop::RunError>(())
/// ```
pub trait IntervalAppExt: Sealed {
    /// Runs `systems`, together, every `interval` steps. Each call gets the offset at which it
    /// meets the fewest earlier ones, so that load is level. Offsets follow the order of these
    /// calls; to fix one for good, use [`every`].
    ///
    /// # Panics
    /// If `interval` is 0.
    fn add_systems_every<M>(
        &mut self,
        interval: u32,
        schedule: impl ScheduleLabel,
        systems: impl IntoScheduleConfigs<ScheduleSystem, M>,
    ) -> &mut Self;
}

impl IntervalAppExt for App {
    fn add_systems_every<M>(
        &mut self,
        interval: u32,
        schedule: impl ScheduleLabel,
        systems: impl IntoScheduleConfigs<ScheduleSystem, M>,
    ) -> &mut Self {
        let schedule = schedule.intern();
        let mut taken = self.resource_or_default::<TakenOffsets>();
        let others = taken.0.iter().filter(|(label, ..)| *label == schedule);
        let others = others.map(|&(_, interval, offset)| (interval, offset));
        let offset = quietest_offset(interval, &others.collect::<Vec<_>>());
        taken.0.push((schedule, interval, offset));
        self.add_systems(schedule, systems.run_if(every(interval, offset)))
    }
}

/// Two intervals meet only if their offsets agree modulo the greatest common divisor, and then on
/// that divisor's share of the other's interval.
fn quietest_offset(interval: u32, others: &[(u32, u32)]) -> u32 {
    const MOST_TRIED: u32 = 4096;
    let meetings = |offset: u32| -> f64 {
        let share = |&(other, other_offset): &(u32, u32)| {
            let common = gcd(interval, other);
            let meet = offset % common == other_offset % common;
            f64::from(u8::from(meet)) * f64::from(common) / f64::from(other)
        };
        others.iter().map(share).sum()
    };
    (0..interval.min(MOST_TRIED)).min_by(|&a, &b| meetings(a).total_cmp(&meetings(b))).unwrap_or(0)
}

fn gcd(a: u32, b: u32) -> u32 {
    if b == 0 { a } else { gcd(b, a % b) }
}
