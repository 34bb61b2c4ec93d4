//! N steps are k steps, a save, a load in a new process, and N − k more.

use crate::folder::{Folder, scenarios_in};

#[test]
fn every_shipped_scenario_goes_on_from_a_save_as_if_it_had_not_stopped() {
    for scenario in scenarios_in("assets") {
        let is_city = std::fs::read_to_string(&scenario).unwrap().contains("[city]");
        // The demo is breached at step 3,000 and on fire at 18,030. The cascade's cable is
        // overloaded from 36,000 to 36,300.
        let (stops, end): (&[u64], u64) = match is_city {
            false => (&[0, 3000, 3047, 18_071, 36_140], 37_000),
            true if cfg!(feature = "city") => (&[0, 47], 200),
            true => continue,
        };
        let folder = Folder::new();
        let whole = folder.report(&[&scenario, "--steps", &end.to_string()]);
        for stop in stops {
            folder.report(&[&scenario, "--steps", &stop.to_string(), "--save", "k.simsave"]);
            let rest =
                folder.report(&["--load", "k.simsave", "--steps", &(end - stop).to_string()]);
            for key in ["hash", "frame", "gas", "power", "things"] {
                assert_eq!(rest[key], whole[key], "{key} of {scenario}, saved at step {stop}");
            }
        }
    }
}

#[test]
fn a_save_brings_its_events_and_its_box_and_may_be_saved_over() {
    let folder = Folder::new();
    let scenario = "event = [{ tick = 5, do = 'set-tile', at = [3, 0], tile = '.' }]
        expect = [{ tick = 6, value = 'gas.cells', equals = 2 }]
        station = { layout = '.   ' }";
    folder.write("s.toml", scenario).report(&["s.toml", "--ticks", "2", "--save", "a"]);
    assert_eq!(folder.report(&["s.toml", "--load", "a"])["expectations"]["met"], 1);
    let report = folder.report(&["--load", "a", "--save", "a"]);
    assert!(report["tick"] == 6 && report["gas"]["cells"] == 2);
    assert_eq!(folder.report(&["--load", "a", "--ticks", "0"])["hash"], report["hash"]);
}

#[test]
fn a_save_remembers_where_its_scenario_ends() {
    let event = "event = [{ tick = 3, do = 'ignite', at = [1, 1] }]";
    for length in ["ticks = 9", "expect = [{ tick = 9, value = 'tick', equals = 9 }]"] {
        let folder = Folder::with_room(&format!("{length}\n{event}"));
        folder.report(&["s.toml", "--ticks", "2", "--save", "a"]);
        folder.report(&["--load", "a", "--steps", "70", "--save", "a"]);
        let rest = folder.report(&["--load", "a", "--save", "end"]);
        assert!(rest["tick"] == 9 && rest["hash"] == folder.report(&["s.toml"])["hash"], "{rest}");
        assert_eq!(folder.report(&["--load", "end"])["tick"], 129);

        folder.write("longer.toml", "ticks = 30");
        let saved = folder.report(&["longer.toml", "--load", "end", "--ticks", "0", "--save", "b"]);
        assert_eq!(saved["hash"], rest["hash"]);
        assert_eq!(folder.report(&["--load", "b"])["tick"], 30);
    }
}

#[test]
fn a_file_that_is_no_whole_save_is_refused() {
    let folder = Folder::with_room("");
    folder.report(&["s.toml", "--save", "whole"]);
    let whole = folder.read("whole");
    folder.write("cut", &whole[..whole.len() - 1]);
    for file in ["cut", "s.toml", "missing"] {
        folder.refuses(&["--load", file], &[&format!("{file}: ")]);
    }
}
