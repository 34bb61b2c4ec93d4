//! Air and tables on their own.

use serde_json::json;

use super::{air, assert_balanced, assert_near, at, gas, run, standard};
use crate::station::gas::{Air, AirError, Atmosphere, CELL_VOLUME_L, GasTable, Tile};

#[test]
fn a_volume_left_with_next_to_nothing_gives_all() {
    let mut left = standard();
    assert_eq!((left.split(1.0 - 1e-15), left), (standard(), Air::EMPTY));
    let mut left = standard();
    assert_eq!([left.split(f64::NAN), left.split(-1.0)], [Air::EMPTY; 2]);
    assert_eq!((left.split(0.5), left), (standard().scaled(0.5), standard().scaled(0.5)));
    assert_eq!((left.take(&standard()), left), (standard().scaled(0.5), Air::EMPTY));
}

#[test]
fn part_of_some_air_has_its_temperature() {
    let table = GasTable::default();
    let oxygen = standard().only(&table, [gas("O2")]);
    assert_eq!(oxygen.total_moles(), standard().moles(gas("o2")));
    assert_near(oxygen.temperature_k(&table), 293.15, 1e-9);
    assert_eq!(Air::EMPTY.only(&table, [gas("o2")]), Air::EMPTY);
}

#[test]
fn share_to_reach_lands_on_the_target() {
    let (table, source) = (GasTable::default(), air(5_000.0, 150.0, &[("co2", 1.0)]));
    for start in [Air::EMPTY, standard(), air(20.0, 2_000.0, &[("h2", 1.0)])] {
        let share = start.share_to_reach(&table, CELL_VOLUME_L, &source, 120.0);
        assert_near(
            (start + source.scaled(share)).pressure_kpa(&table, CELL_VOLUME_L),
            120.0,
            1e-9,
        );
        assert_eq!(start.share_to_reach(&table, CELL_VOLUME_L, &Air::EMPTY, 120.0), 0.0);
    }
    assert_eq!(standard().share_to_reach(&table, CELL_VOLUME_L, &source, 50.0), 0.0);
}

#[test]
fn impossible_air_is_refused() {
    let table = GasTable::default();
    let make =
        |kpa, kelvin, share| Air::from_pressure(&table, kpa, kelvin, &[(gas("n2"), share)], 1.0);
    assert_eq!(make(1.0, 0.0, 1.0), Err(AirError::NoTemperature));
    assert_eq!(make(1.0, 1.0, 0.0), Err(AirError::NoGas));
    assert_eq!(make(0.0, 0.0, 0.0), Ok(Air::EMPTY));
    for bad in [-1.0, f64::NAN, f64::INFINITY] {
        for result in [make(bad, 1.0, 1.0), make(1.0, bad, 1.0), make(1.0, 1.0, bad)] {
            assert!(matches!(result, Err(AirError::OutOfRange { .. })));
        }
    }
}

#[test]
fn a_bad_table_is_refused_with_its_cause() {
    for (path, value, cause) in [
        ("/gases", json!([]), "1 to 16 gases, not 0"),
        ("/gases/1/name", json!("N2"), "`N2` is named twice"),
        ("/gases/0/name", json!("a.b"), "ASCII letters"),
        ("/gases/0/g_per_mol", json!(0), "`g_per_mol` of `n2`"),
        ("/reactions/0/fuel", json!("ch5"), "unknown gas `ch5`; did you mean `ch4`?"),
        ("/reactions/0/oxidiser", json!("ch4"), "`ch4` is named twice"),
        ("/reactions/0/products", json!({}), "no products"),
    ] {
        let mut table = serde_json::to_value(GasTable::default()).unwrap();
        *table.pointer_mut(path).unwrap() = value;
        let error = serde_json::from_value::<GasTable>(table).unwrap_err().to_string();
        assert!(error.contains(cause), "{path}: {error}");
    }
}

#[test]
fn a_table_of_sixteen_gases_burns_by_its_own_rule() {
    let spec = |index| json!({ "name": format!("g{index}"), "cv": 20, "g_per_mol": 10 });
    let reaction = json!({
        "fuel": "G15", "fuel_moles": 1, "oxidiser": "g0", "oxidiser_moles": 3,
        "products": { "g7": 2 }, "energy_j": 1000, "ignition_k": 100,
    });
    let table = json!({ "gases": (0..16).map(spec).collect::<Vec<_>>(), "reactions": [reaction] });
    let table: GasTable = serde_json::from_value(table).unwrap();
    let air = Air::from_moles(&table, table.gases().map(|gas| (gas, 30.0)), 200.0).unwrap();
    let mut world = Atmosphere::from_tiles(table, at(14, 0), at(17, 2), |_| Tile::Wall, &air);
    for pos in [at(15, 1), at(16, 1)] {
        world.set_tile(pos, Tile::Floor);
    }
    world.fill(at(15, 1), at(15, 1), &air);
    run(&mut world, 100);
    let moles = |name| world.totals().air.moles(world.table().find(name).unwrap());
    assert_eq!(moles("g0"), 0.0);
    assert_near(moles("g15"), 20.0, 1e-9);
    assert_near(moles("g7"), 50.0, 1e-9);
    assert_balanced(&world, &air);
}
