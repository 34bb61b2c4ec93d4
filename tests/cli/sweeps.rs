//! `simloop sweep`: its rows, its shares, and what it refuses before the first run.

mod game;
mod resuming;

use crate::folder::{Ended, Folder};

const SCENARIO: &str = r#"
ticks = 4
cable = [{ from = [1, 1], to = [3, 1] }]
thing = [
  { kind = "generator", at = [1, 1], watts = 600 },
  { kind = "load", name = "oven", at = [3, 1], watts = 100 },
  { kind = "crew", count = 3 },
]
expect = [{ tick = 2, value = "things.oven.powered", equals = true }]
station.map = "maps/deck.txt"
"#;

const SWEEP: &str = r#"
scenario = "base.toml"
seeds = [7, 3]
ticks = 3
report = ["power.consumed_j", "gas.moles.co2"]

[vary]
"thing.oven.watts" = [100, 900.5]
"station.air.pressure_kpa" = { from = 50, to = 100, count = 2 }
"#;

impl Folder {
    fn with_sweep(sweep: &str) -> Self {
        let folder = Self::new();
        folder.write("base.toml", SCENARIO).write("maps/deck.txt", "#####\n#...#\n#####\n");
        folder.write("sweep.toml", sweep);
        folder
    }

    fn try_sweep(&self, out: &str, flags: &[&str]) -> Ended {
        self.simloop(&[&["sweep", "sweep.toml", "--out", out], flags].concat())
    }

    /// The file that a sweep writes, which must succeed.
    #[track_caller]
    fn sweep(&self, out: &str, flags: &[&str]) -> String {
        let ended = self.try_sweep(out, flags);
        assert_eq!(ended.status, Some(0), "{ended:?}");
        String::from_utf8(self.read(out)).unwrap()
    }
}

fn rows(text: &str) -> Vec<csv::StringRecord> {
    csv::Reader::from_reader(text.as_bytes()).records().map(Result::unwrap).collect()
}

#[test]
fn each_row_is_what_run_gives_alone() {
    let folder = Folder::with_sweep(SWEEP);
    let text = folder.sweep("a.csv", &[]);
    let header = "run,seed,thing.oven.watts,station.air.pressure_kpa,power.consumed_j,gas.moles.co2,hash,status\n";
    assert!(text.starts_with(header), "{text}");
    let rows = rows(&text);
    let keys: Vec<_> =
        rows.iter().map(|row| Vec::from_iter(row.iter().take(4)).join(" ")).collect();
    assert_eq!(keys[..4], ["0 7 100 50", "1 3 100 50", "2 7 100 100", "3 3 100 100"]);
    assert_eq!(keys[4..], ["4 7 900.5 50", "5 3 900.5 50", "6 7 900.5 100", "7 3 900.5 100"]);
    for row in &rows {
        let line = format!(
            "run base.toml --json --ticks 3 --seed {} --set thing.oven.watts={} --set station.air.pressure_kpa={}",
            &row[1], &row[2], &row[3]
        );
        let alone = folder.simloop(&Vec::from_iter(line.split(' ')));
        let report: serde_json::Value = serde_json::from_str(&alone.stdout).unwrap();
        assert_eq!(row[4], report["power"]["consumed_j"].to_string());
        assert_eq!(row[5], report["gas"]["moles"]["co2"].to_string());
        assert_eq!(report["hash"], row[6]);
        let unmet = "expectation: at tick 2, things.oven.powered is false; expected true";
        let wanted = if &row[2] == "100" { (Some(0), "ok") } else { (Some(1), unmet) };
        assert_eq!((alone.status, &row[7]), wanted);
    }
}

#[test]
fn the_file_is_the_same_for_any_threads_or_shares() {
    let folder = Folder::with_sweep(SWEEP);
    let whole = folder.sweep("one.csv", &["--threads", "1"]);
    assert_eq!(folder.sweep("five.csv", &["--threads", "5", "--simd", "off"]), whole);
    let first = folder.sweep("a.csv", &["--runs", "..3"]);
    let second = folder.sweep("b.csv", &["--runs", "3..100"]);
    assert_eq!(first + second.split_once('\n').unwrap().1, whole);
    assert_eq!(folder.sweep("a.csv", &["--runs", "3.."]), whole);
}

#[test]
fn the_summary_has_the_counts_and_a_command_that_repeats_a_failure() {
    let folder = Folder::with_sweep(SWEEP);
    let said = folder.try_sweep("a.csv", &[]).stdout;
    assert!(said.starts_with("8 of 8 runs: 4 ok, 4 not. 8 ran in"), "{said}");
    let command = said.lines().find_map(|line| line.strip_prefix("run 4 alone: simloop ")).unwrap();
    let alone = folder.simloop(&Vec::from_iter(command.split(' ').chain(["--json"])));
    assert!(alone.stdout.contains(&rows(&folder.sweep("a.csv", &[]))[4][6]), "{alone:?}");

    let json: serde_json::Value =
        serde_json::from_str(&folder.try_sweep("a.csv", &["--json"]).stdout).unwrap();
    assert_eq!((&json["kept"], &json["failed"]["expectation"]), (&8.into(), &4.into()));
    assert_eq!(json["report"]["power.consumed_j"]["min"], 150.0);
    assert_eq!(json["files"], serde_json::json!(["sweep.toml", "base.toml", "maps/deck.txt"]));
}

#[test]
fn bad_input_is_refused_before_the_first_run() {
    for (old, new, words) in [
        ("seeds =", "seds =", "sweep.toml:3: unknown key of a sweep `seds`; did you mean `seeds`?"),
        (SWEEP, "", "the key `scenario` is missing"),
        ("[7, 3]", "0", "at least one seed"),
        ("[7, 3]", "[7, -3]", "sweep.toml:3"),
        ("[7, 3]", "2500001", "10000004 runs are past the limit of 10,000,000"),
        ("base.toml", "bass.toml", "sweep.toml:2: `scenario`: bass.toml"),
        (
            "consumed_j",
            "consumd_j",
            "sweep.toml:5: `report`: unknown reading `consumd_j`; did you mean `consumed_j`?",
        ),
        (".co2", "", "it names a table"),
        (
            "oven.watts",
            "ovn.watts",
            "sweep.toml:8: `thing.ovn.watts`: unknown name `ovn`; did you mean `oven`?",
        ),
        ("oven.watts", "oven.wats", "did you mean `watts`?"),
        ("900.5", "-1, 5", "sweep.toml:8"),
        ("[100, 900.5]", "[]", "the list has no value"),
        ("[100, 900.5]", "100", "expected a list"),
        ("thing.oven.watts", "seed", "give the seeds in `seeds`"),
        ("thing.oven.watts", "Seed", "give the seeds in `seeds`"),
        ("station.air.pressure_kpa", "thing.1.watts", "it would replace `thing.oven.watts`"),
        ("\"thing.oven.watts\" = [100, 900.5]", "thing.oven.watts = 5", "expected a list"),
        ("thing.oven.watts", "ticks", "both given and varied"),
        ("thing.oven.watts", "station.air.pressure_kpa.x", "it would replace"),
        ("to = 100, count = 2", "to = -1, count = 1000", "sweep.toml:9"),
        ("count = 2", "cont = 2", "did you mean `count`?"),
        ("count = 2", "count = 1", "too few"),
        ("ticks = 3", "time_limit_s = 0", "above 0"),
    ] {
        let folder = Folder::with_sweep(&SWEEP.replace(old, new));
        let ended = folder.try_sweep("a.csv", &[]);
        assert!(ended.status == Some(2) && ended.stderr.contains(words), "{new}: {ended:?}");
        assert!(!folder.path("a.csv").exists());
    }
    let folder = Folder::with_sweep(SWEEP);
    for (out, flags, words) in [
        ("a.csv", ["--runs", "8..9"], "it has only the runs 0..8"),
        ("a.csv", ["--runs", "3..2"], "it ends before it begins"),
        ("a.csv", ["--html", "a.csv"], "another use"),
        ("a.csv", ["--html", "maps/deck.txt"], "another use"),
        ("a.csv", ["--html", "none/a.html"], "its folder doesn't exist"),
        ("base.toml", ["--runs", ".."], "another use"),
    ] {
        let ended = folder.try_sweep(out, &flags);
        assert!(ended.status == Some(2) && ended.stderr.contains(words), "{flags:?}: {ended:?}");
        assert!(!folder.path("a.csv").exists());
    }
}

#[test]
fn values_that_are_wrong_only_together_get_a_row() {
    let vary = "vary.thing.oven.at.0 = [3, 5]\nvary.station.repeat = [[1, 1], [2, 1]]";
    let folder = Folder::with_sweep(&format!("scenario = 'base.toml'\nticks = 1\n{vary}"));
    let rows = rows(&folder.sweep("a.csv", &[]));
    let kinds: Vec<_> = rows.iter().map(|row| row[5].split(':').next().unwrap()).collect();
    assert_eq!((kinds, &rows[3][3]), (vec!["ok", "ok", "refused", "ok"], "[2,1]"));
}

#[test]
fn a_run_that_quits_ends_on_that_step_as_it_does_alone() {
    let folder = Folder::with_sweep("scenario = 'base.toml'\nreport = ['frame']");
    folder.write("base.toml", "ticks = 1000\nevent = [{ tick = 2, do = 'quit' }]");
    let (row, alone) = (&rows(&folder.sweep("a.csv", &[]))[0], folder.report(&["base.toml"]));
    assert_eq!([&row[2], &row[3], &row[4]], ["1085", alone["hash"].as_str().unwrap(), "ok"]);
}

#[test]
fn with_no_scenario_it_is_the_demo_with_its_own_seed() {
    let folder = Folder::with_sweep("ticks = 1");
    assert_eq!(folder.simloop(&["sweep", "sweep.toml"]).status, Some(0));
    let hash = &folder.report(&["--ticks", "1"])["hash"];
    let wanted = format!("run,seed,hash,status\n0,7,{},ok\n", hash.as_str().unwrap());
    assert_eq!(folder.read("sweep.csv"), wanted.as_bytes());
}

#[test]
fn a_value_that_is_right_beside_any_other_is_taken_and_a_blank_column_is_named() {
    let folder = Folder::with_sweep(
        "scenario = 'base.toml'
        report = ['things.late.presure_kpa']
        vary = { 'thing.b.capacity_j' = [100, 1000, 200], 'thing.b.charge_j' = [500, 50] }",
    );
    folder.write(
        "base.toml",
        "station.map = 'maps/deck.txt'
        thing = [{ kind = 'battery', name = 'b', at = [1, 1], capacity_j = 1 }]
        event = [{ tick = 0, do = 'spawn', kind = 'sensor', name = 'late', at = [1, 1] }]",
    );
    let said = folder.try_sweep("a.csv", &[]).stdout;
    assert!(said.starts_with("6 of 6 runs: 4 ok, 2 not"), "{said}");
    assert!(said.contains("no run has a value for `things.late.presure_kpa`"), "{said}");
}

#[test]
fn rows_outlast_an_editor_that_respells_the_inputs_or_drops_the_last_line_end() {
    let folder = Folder::with_sweep(SWEEP);
    let four = folder.sweep("a.csv", &["--runs", "..4"]);
    folder.write("a.csv", four.trim_end()).write("base.toml", SCENARIO.replace("600", "600.0"));
    folder.write("maps/deck.txt", "#####\n#...#\n#####\n\n");
    assert_eq!(folder.sweep("a.csv", &["--runs", "..2"]), four);
}
