//! A station that is lived in: the things of `benches/lived-in.toml`, with loads that switch and crew
//! who walk about.
//!
//! Both are done as a game would, by a system that inserts another `Device` or `Place`.

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_simloop::Restored;
use bevy_simloop::prelude::*;
use bevy_simloop::station::{Atmosphere, Crew, Device, Hook, Load, Phase, Place, Pos};

use super::world;

const SCENARIO: &str = include_str!("../lived-in.toml");
/// The far corner of the cables and pipes in that file.
const CORNER: &str = "[1222, 576]";
/// Each load is off for one tick in this many. So a tenth of them switch in each tick.
const SWITCHING_PERIOD: usize = 20;
/// A walker at 1.4 m/s reaches the next cell in about this many ticks.
const TICKS_A_STEP: usize = 3;

/// The scenario of `benches/lived-in.toml`, on another station whose last cell is given.
pub fn scenario((station, [x, y]): (String, [usize; 2])) -> String {
    let (things, _own_station) = SCENARIO.split_once("[station]").unwrap();
    assert!(things.contains(CORNER), "the scenario's cables should end at {CORNER}");
    things.replace(CORNER, &format!("[{x}, {y}]")) + &station
}

/// An app with `scenario`, in which a tenth of the loads switch and a third of the crew step to a
/// neighbouring cell before each tick.
pub fn busy(pool: Pool, scenario: &str) -> App {
    let mut app = world::app(pool, 30);
    make_busy(&mut app);
    world::set_up(&mut app, scenario);
    app
}

/// Adds the switching and the walking, for the loads and crew that are there at the first tick.
pub fn make_busy(app: &mut App) {
    let deal = deal.run_if(not(resource_exists::<Cohorts<Place>>));
    app.add_systems(Tick, (deal, switch_loads, walk).chain().in_set(Hook::Before(Phase::Sky)));
    // After a load or a seek, the things are other entities.
    app.add_observer(|_: On<Restored>, mut commands: Commands| {
        commands.remove_resource::<Cohorts<Place>>();
    });
}

fn deal(world: &mut World) {
    let loads = Cohorts::<Device>::of::<Load>(world, SWITCHING_PERIOD);
    let crew = Cohorts::<Place>::of::<Crew>(world, TICKS_A_STEP);
    world.insert_resource(loads);
    world.insert_resource(crew);
}

/// Things with their component `C`, dealt into groups that take turns.
#[derive(Resource)]
struct Cohorts<C: Component>(Vec<Vec<(Entity, C)>>);

impl<C: Component + Copy> Cohorts<C> {
    fn of<Kind: Component>(world: &mut World, count: usize) -> Self {
        let mut query = world.query_filtered::<(&SimId, Entity, &C), With<Kind>>();
        let mut things: Vec<_> = query.iter(world).collect();
        things.sort_unstable_by_key(|&(&id, ..)| id);
        let things = things.iter().map(|&(_, thing, &component)| (thing, component));
        let cohort = |first| things.clone().skip(first).step_by(count).collect();
        Self((0..count).map(cohort).collect())
    }

    fn in_tick(&mut self, tick: u64) -> &mut [(Entity, C)] {
        let turn = tick as usize % self.0.len();
        &mut self.0[turn]
    }
}

fn switch_loads(world: &mut World) {
    let tick = world.resource::<TickCounter>().count();
    world.resource_scope(|world, mut loads: Mut<Cohorts<Device>>| {
        for (tick, on) in [(tick, true), (tick + 1, false)] {
            let loads = loads.in_tick(tick).iter();
            world.insert_batch(loads.map(|&(load, device)| (load, device.switched(on))));
        }
    });
}

fn walk(world: &mut World) {
    let tick = world.resource::<TickCounter>().count();
    world.resource_scope(|world, mut crew: Mut<Cohorts<Place>>| {
        let (walkers, atmosphere) = (crew.in_tick(tick), world.resource::<Atmosphere>());
        let random = world.resource::<Random>();
        world.resource::<Pool>().for_each(walkers.chunks_mut(256), |walkers| {
            for (walker, Place(at)) in walkers {
                let id = *world.get::<SimId>(*walker).unwrap();
                *at = step_from(*at, random.keyed("walk", id, tick).below(4), atmosphere);
            }
        });
        world.insert_batch(walkers.iter().copied());
    });
}

/// The first neighbour with air, going round from the direction `first`.
fn step_from(at: Pos, first: u64, atmosphere: &Atmosphere) -> Pos {
    let steps = [(0, -1), (1, 0), (0, 1), (-1, 0)].into_iter().cycle().skip(first as usize).take(4);
    let mut beside = steps.filter_map(|(dx, dy)| at.offset(dx, dy, 0));
    beside.find(|&to| atmosphere.tile(to).holds_gas()).unwrap_or(at)
}
