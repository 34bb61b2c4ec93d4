//! Takes over a kind of thing whose code has a bug, without touching that code.

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_simloop::prelude::*;
use bevy_simloop::scenario::Scenario;
use bevy_simloop::station::*;
use serde::{Deserialize, Serialize};

/// Somebody else's kind. A heater with no fins makes it panic.
#[derive(Component, Serialize, Deserialize, Clone)]
struct Heater {
    fins: u32,
}

impl Thing for Heater {
    const KIND: &'static str = "heater";
    type Needs = ();

    fn tick(&mut self, (): (), turn: &mut Turn) {
        turn.heat(f64::from(100 / self.fins));
    }
}

/// Gives the heaters that were refused a turn, in parallel and with effects, as the others get.
fn drive_finless(mut heaters: Dispatcher<Heater, Without<Registered>>) {
    heaters.for_each(|_, (), turn| turn.heat(100.0));
}

const CABIN: &str = "
thing = [
  { kind = 'heater', name = 'sound', at = [1, 1], fins = 1 },
  { kind = 'heater', name = 'finless', at = [1, 1], fins = 0 },
]
station = { layout = \"###\\n#.#\\n###\" }";

fn show(way: &str, take_over: fn(&mut App) -> &mut App) -> Result {
    let mut app = App::new();
    take_over(app.add_plugins((SimLoopPlugins, StationPlugin)).add_thing::<Heater>());
    Scenario::parse("cabin.toml", CABIN)?.set_up(app.world_mut())?;
    app.run_ticks(10)?;

    let world = app.world();
    let heat_j = world.resource::<Atmosphere>().ledger().heat_j();
    let registered = world.resource::<Things>().len();
    println!("{way}: {registered} registered, {heat_j} J of heat");
    for fault in world.resource::<Faults>().iter() {
        println!("  `{}` is quarantined: {}", fault.who, fault.message);
    }
    Ok(())
}

fn main() -> Result {
    show("left as it is", |app| app)?;
    show("filtered at dispatch", |app| app.filter_things::<Heater>(|it| it.fins > 0))?;
    show("refused at registration", |app| app.refuse_things::<Heater>(|it| it.fins == 0))?;
    show("refused, and driven by our own system", |app| {
        app.refuse_things::<Heater>(|it| it.fins == 0)
            .add_systems(Tick, drive_finless.in_set(Dispatch(Heater::PHASE)))
    })
}
