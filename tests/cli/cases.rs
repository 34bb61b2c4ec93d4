//! Scenarios whose expectations come from closed forms, and those that are shipped.

use crate::folder::{Folder, scenarios_in, shipped};

#[test]
fn every_case_meets_its_expectations() {
    let cases = scenarios_in("tests/cli/cases");
    assert!(!cases.is_empty());
    // That one is a day long, which is for a release build.
    for case in cases.iter().filter(|it| !it.ends_with("life-support.toml")) {
        let counts = &Folder::new().report(&[case])["expectations"];
        assert!(counts["met"] != 0 && counts["not_checked"] == 0, "{case}: {counts}");
    }
}

#[test]
fn the_demo_and_the_cascade_go_as_their_comments_say() {
    for scenario in ["assets/demo.toml", "assets/cascade.toml"] {
        let report = Folder::new().report(&[&shipped(scenario)]);
        assert!(report["expectations"]["met"].as_u64() >= Some(7), "{scenario}");
        assert_eq!(report["faults"], serde_json::json!([]));
    }
}

#[test]
fn the_demo_is_built_in_and_passes_verify() {
    let folder = Folder::new();
    let from_file = folder.report(&[&shipped("assets/demo.toml"), "--ticks", "120"]);
    assert_eq!(folder.report(&["--ticks", "120"])["hash"], from_file["hash"]);
    let verified = folder.simloop(&["verify", "--ticks", "120"]);
    assert_eq!(verified.status, Some(0), "{verified:?}");
    assert!(verified.stdout.contains(from_file["hash"].as_str().unwrap()));
}
