//! A manager on a thread of its own.

use std::time::{Duration, Instant};

use bevy_ecs::prelude::*;
use bevy_simloop::commands::{Pause, Release, Resume};
use bevy_simloop::prelude::*;
use bevy_simloop::{Harness, Link, ManagerThread, ThreadedManager};

use crate::farm::{Counter, FRAME, bare};

/// Doubles what it is sent. A 0 makes it fail in each update until it gets another number.
struct Doubler {
    updates: Counter,
    broken: bool,
}

impl ThreadedManager for Doubler {
    const NAME: &'static str = "doubler";
    const PERIOD: Duration = Duration::from_micros(50);
    const CAPACITY: usize = 4;
    type Input = u32;
    type Output = (u32, Option<String>);

    fn update(&mut self, link: &Link<Self::Output, u32>) -> Result {
        self.updates.add();
        for number in link.received() {
            self.broken = number == 0;
            link.send((number * 2, std::thread::current().name().map(String::from)))?;
        }
        assert!(!self.broken, "it is 0");
        Ok(())
    }
}

fn doubling() -> (Harness, Counter) {
    let (mut sim, updates) = (bare(), Counter::default());
    sim.add_threaded_manager(Doubler { updates: updates.clone(), broken: false });
    (sim, updates)
}

fn link(sim: &Harness) -> &Link<u32, (u32, Option<String>)> {
    sim.get::<ManagerThread<Doubler>>().link()
}

fn frames_until<T>(sim: &mut Harness, found: impl Fn(&Harness) -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        sim.frame(FRAME);
        match found(sim) {
            Some(found) => return found,
            None => assert!(started.elapsed().as_secs() < 60, "it never came"),
        }
    }
}

#[test]
fn it_talks_over_bounded_channels_from_its_own_thread() {
    let (mut sim, _) = doubling();
    let sent = (21..).take_while(|&number| link(&sim).send(number).is_ok()).count();
    assert_eq!(sent, 4);
    let first = frames_until(&mut sim, |sim| link(sim).received().next());
    assert_eq!(first, (42, Some("doubler".to_owned())));
}

#[test]
fn it_rests_while_the_world_is_paused_and_ends_with_the_app() {
    let (mut sim, updates) = doubling();
    frames_until(&mut sim, |_| (updates.get() > 2).then_some(()));
    sim.world_mut().apply_command(Pause).unwrap();
    sim.frame(FRAME);
    let before = updates.get();
    sim.frames(2000, FRAME);
    assert!(updates.get() <= before + 1, "only an update that had begun may end");
    sim.world_mut().apply_command(Resume).unwrap();
    frames_until(&mut sim, |_| (updates.get() > before + 2).then_some(()));
    drop(sim);
    assert!(updates.is_alone(), "the manager is dropped by then");
}

#[test]
fn its_panics_are_faults_under_the_policy() {
    let (mut sim, updates) = doubling();
    link(&sim).send(0).unwrap();
    let quarantined = |sim: &Harness| sim.get::<Faults>().iter().find(|it| it.quarantined).cloned();
    let fault = frames_until(&mut sim, quarantined);
    assert_eq!((&*fault.who, fault.count), ("doubler", 3));
    assert_eq!((sim.frames(500, FRAME), updates.get()), (500, 3));
    link(&sim).send(4).unwrap();
    sim.world_mut().apply_command(Release::new("doubler")).unwrap();
    frames_until(&mut sim, |sim| link(sim).received().find(|answer| answer.0 == 8));
}
