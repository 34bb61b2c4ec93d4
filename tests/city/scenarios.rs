//! `[city]` in a scenario, through the program.

use serde_json::Value;

use crate::paths_command::{MAP, simloop};

const CITY: &str = "[city]\nmap = \"a.map\"\nagents = 20\n";

#[test]
fn the_shipped_scenario_meets_its_expectations_and_the_profile_shows_the_backlog() {
    let files = [
        ("city.toml", include_str!("../../assets/city.toml")),
        ("city.map", include_str!("../../assets/city.map")),
    ];
    let (status, out, errors) = simloop(&files, "run city.toml --json --profile --png city.png");
    assert_eq!(status, 0, "{errors}");
    let report: Value = serde_json::from_str(&out).unwrap();
    assert!(report["expectations"]["met"] == 3 && report["city"]["agents"] == 3000, "{report}");
    let backlog = &report["profile"]["backlog"];
    for figure in ["max_depth", "finished", "mean_latency_ms", "max_latency_ms"] {
        assert!(backlog[figure].as_f64().unwrap() > 0.0, "{backlog}");
    }
    assert!(backlog["min_slack"].as_u64().unwrap() < 64, "{backlog}");
}

#[test]
fn a_bad_city_exits_2_and_names_the_file_the_line_and_the_cause() {
    let event = "[[event]]\ntick = 1\ndo = \"set-street\"\nat = [5, 0]\nopen = false\n";
    let with = |more: &str| format!("{CITY}{more}");
    for (scenario, map, message) in [
        (with(""), MAP.replace(".@.@.", ".@x@."), "a.map:6: 'x' in column 3 is not a tile"),
        (with(""), MAP.replace('.', "@"), "s.toml:3: `agents`: the map has no open cell"),
        (CITY.replace("a.map", "b.map"), MAP.into(), "b.map: "),
        (
            CITY.replace("20", "4194305"),
            MAP.into(),
            "s.toml:3: `agents`: 4194305 is past the limit",
        ),
        (CITY.replace("20", "-1"), MAP.into(), "s.toml:3: `agents`: "),
        (with("deadline_steps = 0"), MAP.into(), "s.toml:4: `deadline_steps`: must be at least 1"),
        (with("steps_per_cell = 65"), MAP.into(), "s.toml:4: `steps_per_cell`: 65 is not from 1"),
        (with("agent = 1"), MAP.into(), "s.toml:4: unknown key `agent`"),
        (with(event), MAP.into(), "s.toml:7: `at`: [5, 0] is outside the street map"),
    ] {
        let (status, _, errors) = simloop(&[("s.toml", &scenario), ("a.map", &map)], "run s.toml");
        assert!(status == 2 && errors.starts_with(&format!("error: {message}")), "{errors}");
    }
}
