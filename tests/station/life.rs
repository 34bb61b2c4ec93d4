//! Crew and food.

use bevy_simloop::SimClock;
use bevy_simloop::station::{Crew, Died, Harm, Pos};
use serde_json::json;

use crate::rig::{CELL_MOLES, Heard, Rig, moles, row};

fn cabin(things: &str, air: &str) -> Rig {
    Rig::new(&format!("{}air = {{ {air} }}", row(".", &format!("thing = [{things}]"))))
}

const CREW: &str = "{ kind = 'crew', name = 'c', at = [1, 1] }";

#[test]
fn crew_turn_o2_into_as_much_co2_and_leave_the_energy() {
    let mut rig = cabin(CREW, "");
    let energy_j = rig.number("gas.energy_j");
    rig.ticks(100)
        .shows("gas.moles.co2", 1.0)
        .shows("gas.moles.o2", 0.21 * CELL_MOLES - 1.0)
        .shows("gas.energy_j", energy_j)
        .shows("gas.added_moles", 0.0)
        .shows("c.health", 1.0);
}

#[test]
fn below_16_kpa_of_o2_they_breathe_in_proportion() {
    cabin(CREW, "pressure_kpa = 4, mix = { o2 = 1 }").ticks(1).shows("gas.moles.co2", 0.0025);
}

#[test]
fn a_crowd_cannot_breathe_more_than_there_is() {
    cabin("{ kind = 'crew', count = 7, o2_mol_per_s = 100 }", "")
        .ticks(3)
        .shows("gas.moles.o2", 0.0)
        .shows("gas.moles.co2", 0.21 * CELL_MOLES);
}

#[test]
fn health_recovers_in_good_air_and_falls_past_each_limit() {
    let hurt = "{ kind = 'crew', name = 'c', at = [1, 1], health = 0.5, o2_mol_per_s = 0 }";
    let mix = |o2: f64, co2: f64, pollutant: f64| {
        let n2 = 100.0 - o2 - co2 - pollutant;
        format!(
            "pressure_kpa = 100, mix = {{ n2 = {n2}, o2 = {o2}, co2 = {co2}, pollutant = {pollutant} }}"
        )
    };
    for (air, is_good) in [
        (mix(16.01, 4.99, 0.49), true),
        (mix(15.99, 0.0, 0.0), false),
        (mix(21.0, 5.01, 0.0), false),
        (mix(21.0, 0.0, 0.51), false),
        ("temperature_k = 272.9".to_owned(), false),
        ("temperature_k = 273.1".to_owned(), true),
        ("temperature_k = 322.9".to_owned(), true),
        ("temperature_k = 323.1".to_owned(), false),
    ] {
        let health = cabin(hurt, &air).ticks(60).number("c.health");
        assert!(if is_good { health > 0.54 } else { health < 0.495 }, "{health} in {air}");
    }
}

#[test]
fn vacuum_and_walls_kill_within_a_minute_and_the_dead_stay_so() {
    cabin("{ kind = 'crew', name = 'c', at = [0, 0] }", "").ticks(120).shows("c.health", 0.0);
    let air = json!({ "n2": moles(80.0, 8000.0), "o2": moles(21.0, 8000.0) });
    cabin(CREW, "pressure_kpa = 0")
        .ticks(120)
        .shows("c.health", 0.0)
        .send(json!({ "do": "add-gas", "at": [1, 1], "moles": air }))
        .ticks(100)
        .shows("c.health", 0.0)
        .shows("gas.moles.co2", 0.0);
}

#[test]
fn harmed_by_names_the_worst_thing_about_the_air() {
    for (air, harm) in [
        ("", json!(null)),
        ("pressure_kpa = 0", json!("o2")),
        ("pressure_kpa = 70", json!("o2")),
        ("mix = { n2 = 65, o2 = 15, co2 = 20 }", json!("co2")),
        ("mix = { n2 = 71, o2 = 21, co2 = 6, pollutant = 2 }", json!("pollutant")),
        ("temperature_k = 250", json!("cold")),
        ("temperature_k = 400, pressure_kpa = 70", json!("heat")),
    ] {
        assert_eq!(cabin(CREW, air).ticks(1).read("c.harmed_by"), harm, "{air}");
    }
}

#[test]
fn each_limit_and_rate_is_a_key_and_is_saved() {
    let co2 = "pressure_kpa = 100, mix = { n2 = 69, o2 = 21, co2 = 10 }";
    let (good, slowly) = (1.0 / 600.0, -1.0 / 3600.0);
    for (keys, air, per_s) in [
        ("recovery_s = 100", "", 0.01),
        ("min_o2_kpa = 0, min_temperature_k = 0", "pressure_kpa = 0", good),
        ("min_o2_kpa = 40", "pressure_kpa = 20, mix = { o2 = 1 }", slowly - 0.25 / 45.0),
        ("max_co2_kpa = 11", co2, good),
        ("worst_gas_ratio = 3", co2, slowly - 0.25 / 45.0),
        ("max_pollutant_kpa = 9", "mix = { n2 = 74, o2 = 21, pollutant = 5 }", good),
        ("max_temperature_k = 401", "temperature_k = 400", good),
        ("worst_margin_k = 20", "temperature_k = 263", slowly - 0.25 / 45.0),
        ("slowest_death_s = 100, quickest_death_s = 50", "pressure_kpa = 0", -0.03),
    ] {
        let crew = CREW.replace('}', &format!(", health = 0.5, o2_mol_per_s = 0, {keys} }}"));
        cabin(&crew, air).reloaded(&|_| {}).ticks(2).shows("c.health", 0.5 + per_s);
    }
}

#[test]
fn a_death_is_told_once_with_its_cause() {
    let things = format!("thing = [{CREW}, {{ kind = 'crew', name = 'walled', at = [0, 0] }}]");
    let listen = &Heard::<Died>::listen;
    let mut rig = Rig::with(&row(".", &things), listen);
    let deaths =
        |rig: &mut Rig| Vec::from_iter(Heard::<Died>::take(rig).iter().map(|it| (it.at, it.cause)));
    assert_eq!(deaths(rig.ticks(88)), []);
    assert_eq!(deaths(rig.ticks(1)), [(Pos::new(0, 0, 0), Harm::O2)]);

    let (mut rig, crew) = (rig.reloaded(listen), "c");
    for _ in 0..2 {
        let crew = rig.entity(crew);
        rig.world_mut().get_mut::<Crew>(crew).unwrap().health = 0.0;
        assert_eq!(deaths(rig.ticks(5)), [(Pos::new(1, 1, 0), Harm::Other)]);
        assert_eq!([rig.read("c.harmed_by"), rig.read("walled.harmed_by")], ["other", "o2"]);
        rig.send(json!({ "do": "set", "name": "c", "health": 1 })).ticks(1);
        assert!(rig.read("c.harmed_by").is_null());
    }
}

#[test]
fn a_body_that_a_scenario_starts_with_need_not_be_told_of() {
    let body =
        |x, told| format!("{{ kind = 'crew', at = [{x}, 1], health = 0, death_told = {told} }}");
    let things = format!("thing = [{}, {}]", body(1, true), body(2, false));
    let mut rig = Rig::with(&row("..", &things), &Heard::<Died>::listen);
    let deaths = Heard::<Died>::take(rig.ticks(3));
    assert_eq!(Vec::from_iter(deaths.iter().map(|death| death.at)), [Pos::new(2, 1, 0)]);
}

const FOOD: &str = "{ kind = 'food', name = 'f', at = [1, 1], shelf_life_s = 100 }";

#[test]
fn food_ages_twice_as_fast_for_each_10_k() {
    for (kelvin, left) in [(283.15, 0.95), (293.15, 0.9), (313.15, 0.6), (1e30, 0.0)] {
        cabin(FOOD, &format!("temperature_k = {kelvin:e}")).ticks(20).shows("f.freshness", left);
    }
}

#[test]
fn rates_hold_at_another_tick_length() {
    let slow = |thing| {
        Rig::with(&row(".", &format!("thing = [{thing}]")), &|app| {
            app.insert_resource(SimClock::new(1, 2).with_loading_steps(7));
        })
    };
    slow(CREW).ticks(5).shows("gas.moles.co2", 0.2);
    slow(FOOD).ticks(5).shows("f.freshness", 0.9);
}
