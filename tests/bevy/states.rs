//! Step states, beside the same states in plain Bevy.

use bevy_app::App;
use bevy_ecs::entity_disabling::Disabled;
use bevy_ecs::prelude::*;
use bevy_simloop::prelude::*;
use bevy_state::app::StatesPlugin;
use bevy_state::prelude::*;
use bevy_state::state::PreviousState;
use serde::{Deserialize, Serialize};

use crate::checks::*;

#[derive(States, Serialize, Deserialize, Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
enum Season {
    #[default]
    Spring,
    Summer,
    Winter,
}

#[derive(SubStates, Serialize, Deserialize, Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[source(Season = Season::Summer)]
enum Weather {
    #[default]
    Dry,
    Storm,
}

#[derive(Serialize, Deserialize, Clone, Debug, PartialEq, Eq, Hash)]
struct Growing(bool);

impl ComputedStates for Growing {
    type SourceStates = (Season, Option<Weather>);

    fn compute((season, weather): Self::SourceStates) -> Option<Self> {
        (season != Season::Winter).then_some(Self(weather != Some(Weather::Storm)))
    }
}

fn step_states(app: &mut App) -> &mut App {
    app.init_step_state::<Season>("season")
        .add_step_sub_state::<Weather>("weather")
        .add_step_computed_state::<Growing>("growing")
}

/// Asks for the changes that follow the step or frame `number`.
fn change(world: &mut World, number: u64) {
    let season = [Season::Summer, Season::Winter, Season::Spring][(number / 6 % 3) as usize];
    match number % 6 {
        0 => world.resource_mut::<NextState<Season>>().set(season),
        3 => world.resource_mut::<NextState<Weather>>().set(Weather::Storm),
        _ => {}
    }
}

fn change_by_step(world: &mut World) {
    change(world, world.resource::<SimClock>().step());
}

fn describe(world: &mut World) -> String {
    fn state<S: States>(world: &World) -> String {
        let previous = world.get_resource::<PreviousState<S>>().map(|it| it.get());
        format!("{:?} after {previous:?}", world.get_resource::<State<S>>().map(|it| it.get()))
    }
    let mut all = world.query::<(&Crop, Has<Disabled>)>();
    let mut crops: Vec<_> = all.iter(world).map(|(crop, disabled)| (crop.0, disabled)).collect();
    crops.sort_unstable();
    let states = [state::<Season>(world), state::<Weather>(world), state::<Growing>(world)];
    format!("{states:?} {crops:?} {:?}", world.resource::<Tally>())
}

fn scoped(app: &mut App) {
    let add = |number| move |mut tally: ResMut<Tally>| tally.add(number);
    app.add_systems(OnEnter(Season::Spring), add(1))
        .add_systems(OnExit(Weather::Storm), add(2))
        .add_systems(OnEnter(Growing(false)), add(3))
        .add_systems(OnTransition { exited: Season::Winter, entered: Season::Spring }, add(4));
    let world = app.world_mut();
    world.spawn((Crop(1), DespawnOnExit(Season::Winter), children![Crop(2)]));
    world.spawn((Crop(3), DespawnOnEnter(Weather::Storm)));
    world.spawn((
        Crop(4),
        DisableOnExit(Season::Spring),
        EnableOnEnter(Season::Spring),
        children![Crop(5)],
    ));
    world.spawn((Crop(6), DisableOnEnter(Growing(false)), EnableOnExit(Growing(false))));
}

fn closures(app: &mut App) {
    let enters =
        |season| move |change: &StateTransitionEvent<Season>| change.entered == Some(season);
    let world = app.world_mut();
    world.spawn((Crop(7), DespawnWhen::new(enters(Season::Summer))));
    world.spawn((
        Crop(8),
        DisableWhen::new(enters(Season::Winter)),
        EnableWhen::new(enters(Season::Summer)),
    ));
}

#[test]
fn all_kinds_of_state_do_what_bevys_do() {
    let mut plain = App::new();
    plain.add_plugins(StatesPlugin).init_resource::<Tally>().init_state::<Season>();
    plain
        .add_sub_state::<Weather>()
        .add_computed_state::<Growing>()
        .add_plugins((scoped, closures));
    let mut ours = sim(|app| _ = step_states(app).add_plugins((scoped, closures)));
    for number in 1..=40 {
        plain.update();
        ours.run_steps(1).unwrap();
        assert_eq!(describe(ours.world_mut()), describe(plain.world_mut()), "step {number}");
        change(plain.world_mut(), number);
        change(ours.world_mut(), number);
    }
    assert_eq!((crops(&ours), ours.get::<SimIds>().iter().count()), (vec![8], 4));
}

#[test]
fn across_a_load() {
    let build =
        |app: &mut App| scoped(step_states(app).add_systems(GameSimulation, change_by_step));
    works(build);
    let (mut straight, mut reloaded) = (sim(build), sim(build));
    for _ in 0..24 {
        let mut next = sim(build);
        load(&reloaded, &mut next).unwrap();
        reloaded = next;
        assert_eq!(describe(reloaded.world_mut()), describe(straight.world_mut()));
        straight.run_steps(1).and(reloaded.run_steps(1)).unwrap();
    }
    assert_eq!(straight.hash(), reloaded.hash());
}

#[test]
fn scoped_entities_go_in_id_order() {
    works(|app| {
        step_states(app).add_systems(GameSimulation, change_by_step);
        app.add_observer(
            |gone: On<Remove<Crop>>, crops: Query<&Crop>, mut tally: ResMut<Tally>| {
                tally.add(crops.get(gone.entity).unwrap().0);
            },
        );
        app.world_mut().spawn_batch((0..9).map(|it| (Crop(it), DespawnOnExit(Season::Winter))));
    });
}

#[test]
fn closures_are_named() {
    let verdict = verdict(|app| closures(step_states(app)));
    assert!(verdict.unsaved.len() == 3 && verdict.unsaved[0].contains("DespawnWhen"), "{verdict}");
}

#[test]
fn a_state_that_is_newer_than_the_save_is_entered() {
    let mut old = sim(|app| _ = app.init_step_state::<Season>("season"));
    old.get_mut::<NextState<Season>>().set(Season::Summer);
    old.run_steps(2).unwrap();
    let mut new = sim(|app| _ = step_states(app).add_systems(OnEnter(Growing(true)), count));
    load(&old, &mut new).unwrap();
    new.run_steps(3).unwrap();
    assert_eq!((*new.get::<State<Weather>>().get(), new.get::<Tally>().count), (Weather::Dry, 1));
}

#[test]
fn bevys_own_are_named() {
    caught("ragged", &["State<bevy::states::Season>", "states"], |app| {
        app.add_plugins(StatesPlugin).init_state::<Season>().init_resource::<NextState<Weather>>();
        let note =
            |season: Res<State<Season>>, mut tally: ResMut<Tally>| tally.add(*season.get() as u64);
        app.add_systems(GameSimulation, (change_by_step, note).chain());
    });
}
