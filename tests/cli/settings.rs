//! `--set`: the same world as an edit of the file, and errors that name the setting.

use crate::folder::Folder;

const KEYS: &str = r#"
ticks = 4
cable = [{ from = [1, 1], to = [3, 1] }]
thing = [
  { kind = "generator", at = [1, 1], watts = 600 },
  { kind = "load", name = "oven", at = [3, 1], watts = 100 },
  { kind = "sensor", name = "deck.probe", at = [2, 1] },
]
fill = [{ from = [1, 1], air = { mix = { n2 = 1, o2 = 1 } } }]
event = [
  { tick = 1, do = "set", name = "oven", heat_ratio = 1 },
  { tick = 2, do = "set", name = "oven", priority = 2 },
]
"#;

#[test]
fn a_setting_gives_the_world_of_that_edit_of_the_file() {
    let folder = Folder::with_room(KEYS);
    let plain = folder.report(&["s.toml"])["hash"].clone();
    for (setting, old, new) in [
        ("thing.oven.watts=250", "watts = 100", "watts = 250"),
        ("thing.0.watts = 5e1", "watts = 600", "watts = 50"),
        ("thing.oven.on=false", "watts = 100", "watts = 100, on = false"),
        ("thing.oven.at.0=2", "at = [3, 1]", "at = [2, 1]"),
        ("thing.deck.probe.reads=pipe", "at = [2, 1]", "at = [2, 1], reads = 'pipe'"),
        ("fill.0.air.mix.O2=3", "o2 = 1", "o2 = 3"),
        ("fill.0.air={ pressure_kpa = 5 }", "mix = { n2 = 1, o2 = 1 }", "pressure_kpa = 5"),
        (r#"fill.0.air={"pressure_kpa":5}"#, "mix = { n2 = 1, o2 = 1 }", "pressure_kpa = 5"),
        ("event.0.tick=3", "tick = 1", "tick = 3"),
        ("station.outside.pressure_kpa=4", "[station]", "[station]\noutside.pressure_kpa = 4"),
    ] {
        let text = String::from_utf8(folder.read("s.toml")).unwrap();
        folder.write("edited.toml", text.replace(old, new));
        let set = folder.report(&["s.toml", "--set", setting])["hash"].clone();
        assert_eq!(set, folder.report(&["edited.toml"])["hash"], "{setting}");
        assert_ne!(set, plain, "{setting}");
    }
}

#[test]
fn a_bad_setting_is_refused_with_its_cause() {
    let folder = Folder::with_room(KEYS);
    for (setting, cause) in [
        ("thing.ovn.watts=1", "did you mean `oven`?"),
        ("thing.oven.wats=1", "did you mean `watts`?"),
        ("staton.day_s=1", "did you mean `station`?"),
        ("station.air.presure_kpa=1", "did you mean `pressure_kpa`?"),
        ("thing.oven.watts=-1", "negative"),
        ("thing.oven.watts=lots", "\"lots\""),
        ("thing.oven.watts=inf", "not a finite number"),
        ("thing.oven.watts.max=1", "plain value"),
        ("thing.3.watts=1", "it has 3"),
        ("event.oven.tick=1", "such as 0 or 1"),
        ("event.0.tick=soon", "\"soon\""),
        ("station.layout=#?#", "?"),
        ("station..air=1", "empty key"),
        ("thing.oven.at=[1,", "array"),
        ("thing.oven.watts", "PATH=VALUE"),
    ] {
        folder.refuses(&["s.toml", "--set", setting], &[setting, cause]);
    }
    folder.refuses(&["--load", "a.simsave", "--set", "ticks=1"], &["cannot be used with"]);
}

#[test]
fn every_command_that_builds_a_world_takes_settings() {
    let folder = Folder::with_room(KEYS);
    let serve = cfg!(feature = "server").then_some(&["serve", "--listen", "127.0.0.1:0"][..]);
    for command in [&["verify"][..], &["bench"]].into_iter().chain(serve) {
        let ended =
            folder.simloop(&[command, &["s.toml", "--set", "thing.oven.watts=-1"]].concat());
        assert!(ended.status == Some(2) && ended.stderr.contains("negative"), "{ended:?}");
    }
}

#[test]
fn an_expectation_that_is_set_fails_by_name() {
    let setting = "expect=[{ tick = 1, value = 'tick', equals = 2 }]";
    let ended = Folder::with_room(KEYS).simloop(&["run", "s.toml", "--set", setting]);
    assert!(ended.status == Some(1) && ended.stderr.contains("s.toml: at tick 1"), "{ended:?}");
}
