//! Entities, components and resources in the mirror.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};

use bevy_app::App;
use bevy_ecs::entity_disabling::Disabled;
use bevy_ecs::prelude::*;
use bevy_simloop::commands::{Reset, Seek};
use bevy_simloop::mirror::*;
use bevy_simloop::prelude::*;
use bevy_simloop::{AfterTick, Harness, StateHash};
use serde::{Deserialize, Serialize};

use crate::window::*;

#[derive(Component, Serialize, Deserialize, Clone, Debug, PartialEq)]
#[component(immutable)]
struct Tag(u64);

#[derive(Component, Clone, Debug, PartialEq)]
struct Sprite(Option<u64>);

fn attach_sprite(new: On<Add<X>>, tags: Query<&Tag>, mut commands: Commands) {
    commands.entity(new.entity).insert(Sprite(tags.get(new.entity).ok().map(|tag| tag.0)));
}

fn eventful(app: &mut App) {
    let events = (
        in_step(1, |world| _ = world.spawn((X(10.0), Tag(7)))),
        in_step(2, |world| _ = world.entity_mut(sim_entity(world, 2)).insert(Tag(8))),
        in_step(3, |world| _ = world.entity_mut(sim_entity(world, 2)).remove::<(X, Tag)>()),
        in_step(4, |world| _ = world.entity_mut(sim_entity(world, 1)).insert(Disabled)),
        in_step(5, |world| _ = world.entity_mut(sim_entity(world, 1)).remove::<Disabled>()),
        in_step(6, |world| _ = world.despawn(sim_entity(world, 2))),
    );
    app.save_component::<Tag>("tag").add_systems(GameSimulation, events.chain());
}

#[test]
fn entities_appear_whole_change_and_go() {
    let mut window = Window::new(mirror(eventful).blended::<X>().component::<Tag>());
    window.add_observer(attach_sprite);
    assert_eq!(window.steps(1).all::<Sprite>(), [(1, Sprite(None)), (2, Sprite(Some(7)))]);
    assert_eq!(window.steps(1).all::<Tag>(), [(2, Tag(8))]);
    assert_eq!((window.steps(1).all::<X>().len(), window.all::<Sprite>().len()), (1, 2));
    assert_eq!(window.steps(1).all::<X>(), []);
    assert_eq!(window.steps(1).all::<X>(), [(1, X(0.0))]);
    let second = window.entity(2).unwrap();
    assert!(window.steps(1).world().get_entity(second).is_err());
}

#[test]
fn the_windows_own_components_survive_a_seek_and_go_with_a_reset() {
    let build = |app: &mut App| {
        let grow = in_step(20, |world| _ = world.spawn(X(100.0)));
        app.add_systems(GameSimulation, (walk, grow).chain());
    };
    let mut window = Window::new(mirror(build).blended::<X>());
    let first = window.steps(30).entity(1).unwrap();
    window.world_mut().entity_mut(first).insert(Sprite(Some(5)));
    assert_eq!(window.all::<X>(), [(1, X(30.0)), (2, X(110.0))]);

    window.ask(Seek::new(12)).unwrap();
    window.frames_until(0.001, |window| {
        assert!([30.0, 12.0].contains(&window.x()), "{} was shown on the way", window.x());
        window.x() == 12.0
    });
    assert_eq!((window.entity(1), window.entity(2)), (Some(first), None));
    assert_eq!(window.all::<Sprite>(), [(1, Sprite(Some(5)))]);
    assert_eq!((window.now_s(), window.log::<Snapped>().len()), (12.0 / 60.0, 2));

    window.ask(Reset).unwrap();
    window.frames_until(0.001, |window| window.entity(1).is_none());
}

#[test]
fn only_what_changed_is_copied() {
    static COPIES: AtomicU64 = AtomicU64::new(0);
    #[derive(Component, PartialEq)]
    struct Counted(u64);
    impl Clone for Counted {
        fn clone(&self) -> Self {
            COPIES.fetch_add(1, SeqCst);
            Self(self.0)
        }
    }
    let build = |app: &mut App| {
        let touch_all = |mut all: Query<&mut Counted>, clock: Res<SimClock>| {
            all.iter_mut().for_each(|mut one| one.0 += u64::from(one.0 == 0 && clock.step() == 9));
        };
        app.transient::<Counted>().add_systems(GameSimulation, touch_all);
        app.world_mut().spawn_batch((0..500).map(|number| (SimId::default(), Counted(number))));
    };
    let mut window = Window::new(mirror(build).component::<Counted>());
    let before = (window.steps(1), COPIES.load(SeqCst)).1;
    assert_eq!((window.steps(7), COPIES.load(SeqCst)).1, before);
    assert_eq!((window.steps(7), COPIES.load(SeqCst)).1 - before, before / 500);
}

#[test]
fn references_and_relationships_point_at_the_mirrors_entities() {
    let build = |app: &mut App| {
        let parent = sim_entity(app.world(), 1);
        app.world_mut().spawn((X(1.0), ChildOf(parent)));
    };
    let mut window = Window::new(mirror(build).component::<ChildOf>().component::<X>());
    let [parent, child] = [1, 2].map(|id| window.steps(1).entity(id).unwrap());
    assert_eq!(window.world().get::<Children>(parent).unwrap()[..], [child]);
}

#[test]
fn a_child_that_leaves_its_parent_outlives_it() {
    let build = |app: &mut App| {
        let parent = sim_entity(app.world(), 1);
        app.world_mut().spawn(X(1.0));
        app.world_mut().spawn_batch([2.0, 3.0, 4.0].map(|x| (X(x), ChildOf(parent))));
        let scatter = in_step(2, |world| {
            let [parent, other, moved, freed] = [1, 2, 3, 4].map(|id| sim_entity(world, id));
            world.entity_mut(moved).insert(ChildOf(other));
            world.entity_mut(freed).remove::<ChildOf>();
            world.despawn(parent);
        });
        app.add_systems(GameSimulation, scatter);
    };
    let mut window = Window::new(mirror(build).component::<ChildOf>().component::<X>());
    assert_eq!(window.steps(1).all::<X>().len(), 5);
    assert_eq!(window.steps(1).all::<X>(), [(2, X(1.0)), (3, X(2.0)), (4, X(3.0))]);
    assert_eq!(window.all::<ChildOf>(), [(3, ChildOf(window.entity(2).unwrap()))]);
}

#[test]
fn a_short_seek_forwards_snaps_too() {
    let build = |app: &mut App| _ = app.add_systems(GameSimulation, walk);
    let mut window = Window::new(mirror(build).blended::<X>());
    window.steps(30);
    for (frame, snaps) in [(10, 2), (20, 3)] {
        window.ask(Seek::new(frame)).unwrap();
        window.frames_until(0.001, |window| window.x() == frame as f64);
        assert_eq!(window.log::<Snapped>().len(), snaps);
    }
}

#[test]
fn resources_come_change_and_go() {
    #[derive(Resource, Clone, Debug, PartialEq)]
    struct Funds(u64);
    #[derive(Resource, Clone, Debug, PartialEq)]
    struct Steps(u64);
    let build = |app: &mut App| {
        let events = (
            in_step(2, |world| world.insert_resource(Funds(3))),
            in_step(3, |world| _ = world.remove_resource::<Funds>()),
        );
        app.add_systems(GameSimulation, events.chain());
    };
    let steps = |world: &World| Some(Steps(world.resource::<SimClock>().step()));
    let mut window = Window::new(mirror(build).resource::<Funds>().resource_as(steps));
    for (step, funds) in [(1, None), (2, Some(&Funds(3))), (3, None)] {
        assert_eq!(window.steps(1).world().get_resource(), funds);
        assert_eq!(*window.get::<Steps>(), Steps(step));
    }
}

#[test]
fn a_conversion_that_panics_is_a_fault_and_loses_no_change() {
    let show = |x: &X, world: &World| {
        assert!(x.0 < 100.0 || world.resource::<SimClock>().step() != 2, "too far");
        Tag(x.0 as u64)
    };
    let build = |app: &mut App| {
        app.add_systems(GameSimulation, walk.run_if(|clock: Res<SimClock>| clock.step() < 3));
        app.world_mut().spawn(X(100.0));
    };
    let mut window = Window::new(mirror(build).component_as(show));
    assert_eq!(window.steps(1).steps(1).steps(1).all::<Tag>(), [(1, Tag(2)), (2, Tag(102))]);
    let fault = &window.get::<SimStatus>().faults[0];
    assert!(fault.who.ends_with("Tag") && fault.message.starts_with("too far"), "{fault:?}");
}

#[test]
fn the_hash_is_that_of_a_run_with_no_mirror() {
    fn game(app: &mut App, hash: Arc<OnceLock<StateHash>>) {
        eventful(app);
        let send = |mut all: ResMut<StepMessages<u8>>| all.write(1);
        let note = move |world: &mut World| _ = hash.set(StateHash::of(world).unwrap());
        app.add_step_message::<u8>("bytes").add_systems(GameSimulation, send);
        app.add_systems(Tick, walk).add_systems(AfterTick, note);
    }
    let [mirrored, alone]: [Arc<OnceLock<StateHash>>; 2] = Default::default();
    let hash = mirrored.clone();
    Window::new(mirror(|app| game(app, hash)).blended::<X>().message::<u8>()).steps(4).steps(26);
    let mut sim = Harness::new();
    sim.insert_resource(SimClock::default().with_loading_steps(0));
    sim.save_component::<X>("x").world_mut().spawn(X(0.0));
    game(&mut sim, alone.clone());
    sim.run_steps(30).unwrap();
    assert_eq!(mirrored.get().unwrap(), alone.get().unwrap());
}
