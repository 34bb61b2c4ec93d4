//! Runs in real time with no window: one simulated second at 4×, then two more at 16×.

use bevy_app::{App, AppExit};
use bevy_ecs::prelude::*;
use bevy_simloop::AfterTick;
use bevy_simloop::commands::{Quit, SetSpeed};
use bevy_simloop::prelude::*;

fn report(clock: Res<SimClock>, ticks: Res<TickCounter>, speed: Res<SimSpeed>) {
    println!(
        "tick {}: {:.1} simulated seconds, at {:.0}× of the selected {}×",
        ticks.count(),
        clock.elapsed_s(),
        speed.smooth_speed(),
        speed.selected_speed(),
    );
}

fn main() -> AppExit {
    let mut app = App::new();
    app.add_plugins((SimLoopPlugins, HeadlessPlugin)).add_systems(AfterTick, report);
    app.world_mut().resource_mut::<SimSettings>().speed = 4.0;

    let mut agenda = app.world_mut().resource_mut::<Agenda>();
    agenda.at_tick(2, SetSpeed::new(16.0));
    agenda.at_tick(6, Quit);
    app.run()
}
