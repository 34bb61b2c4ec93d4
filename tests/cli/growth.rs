//! Long scripts: each expectation is checked at its tick, and each error has its own line.

use crate::folder::Folder;
use crate::scenes;

#[test]
fn expectations_in_any_order_are_each_checked_at_their_tick() {
    let folder = Folder::new();
    let report = folder.write("s.toml", scenes::expectation_each_tick(300)).report(&["s.toml"]);
    assert_eq!(report["expectations"]["met"], 300);
}

#[test]
fn each_unmet_expectation_is_told_with_its_line() {
    let folder = Folder::new();
    let ended = folder.write("s.toml", scenes::unmet_expectations(300)).simloop(&["run", "s.toml"]);
    let errors: Vec<&str> = ended.stderr.lines().filter(|line| line.starts_with("error")).collect();
    assert_eq!((ended.status, errors.len()), (Some(1), 300));
    for (index, error) in errors.into_iter().enumerate() {
        let (line, wanted) = (format!("s.toml:{}:", index + 3), format!(" {}", index + 2));
        assert!(error.contains(&line) && error.ends_with(&wanted), "{error}");
    }
}

#[test]
fn the_first_of_many_refused_events_is_told_with_its_line() {
    let folder = Folder::new();
    folder.write("s.toml", scenes::missing_names(100));
    folder.refuses(&["s.toml"], &["s.toml:105:", "did you mean `sensor-0`?"]);
}
