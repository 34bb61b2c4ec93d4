//! Timing, which is off until asked for, and the same figures as diagnostics.

use std::time::Duration;

use bevy_diagnostic::{DiagnosticPath, DiagnosticsStore};
use bevy_ecs::prelude::*;
use bevy_simloop::prelude::*;
use bevy_simloop::{Harness, Profile, SimDiagnosticsPlugin};

use crate::farm::{FRAME, bare};

#[derive(SystemSet, Clone, Debug, PartialEq, Eq, Hash)]
struct Milling;

fn mill() {
    std::hint::black_box((0..1000_u64).map(std::hint::black_box).sum::<u64>());
}

fn milling() -> Harness {
    let mut sim = bare();
    sim.add_plugins(SimDiagnosticsPlugin)
        .profile_phase(Milling, "milling")
        .add_systems(Tick, mill.in_set(Milling));
    sim
}

fn figure(sim: &Harness, path: &str) -> Option<f64> {
    sim.get::<DiagnosticsStore>().get(&DiagnosticPath::new(format!("simloop/{path}")))?.value()
}

#[test]
fn systems_are_timed_only_while_the_profile_runs() {
    let mut sim = milling();
    sim.run_ticks(2).unwrap();
    assert_eq!(sim.get::<Profile>().systems(), []);
    sim.get_mut::<Profile>().start();
    sim.run_ticks(3).unwrap();
    sim.get_mut::<Profile>().stop();
    sim.run_ticks(2).unwrap();

    let profile = sim.get::<Profile>();
    let [mill] = &profile.systems()[..] else { panic!("{:?}", profile.systems()) };
    assert_eq!((&*mill.name, &*mill.schedule, mill.runs), ("runtime::profile::mill", "Tick", 3));
    assert_eq!(Profile::phases(sim.world()), [("milling", mill.total)]);
    assert!(Duration::ZERO < mill.longest && mill.longest <= profile.step_time(1.0));
}

#[test]
fn diagnostics_hold_the_same_figures() {
    let mut sim = milling();
    sim.get_mut::<SimSettings>().speed = 2.0;
    sim.frames(20, FRAME);
    assert!((figure(&sim, "steps_per_second").unwrap() - 120.0).abs() < 1e-6);
    assert_eq!((figure(&sim, "backlog/depth"), figure(&sim, "step_ms/max")), (Some(0.0), None));

    sim.get_mut::<Profile>().start();
    sim.frames(20, FRAME);
    let ms = |time: Duration| Some(time.as_secs_f64() * 1e3);
    let total = ms(sim.get::<Profile>().systems()[0].total);
    assert_eq!(figure(&sim, "system_ms/Tick/runtime::profile::mill"), total);
    assert_eq!(figure(&sim, "phase_ms/milling"), total);
    assert_eq!(figure(&sim, "step_ms/max"), ms(sim.get::<Profile>().step_time(1.0)));
}
