//! Prometheus text.

use std::collections::BTreeMap;

use bevy_simloop::Tick;
use serde_json::json;

use crate::farm::Farm;

#[test]
fn names_stay_text_and_no_series_is_repeated() {
    fn weed() {}
    let farm = Farm::with(|_| (), |app| _ = app.add_systems(Tick, (weed, weed, || (), || ())));
    farm.http.order("pause");
    farm.plant("a\"} 1\nfake{b=\"\\", 0);
    farm.http.command(json!({ "do": "step", "count": 60 })).json();

    let metrics = farm.http.get("/metrics");
    assert!(metrics.head.contains("content-type: text/plain; version=0.0.4"));
    let mut series = BTreeMap::new();
    for line in metrics.text().lines().filter(|line| !line.starts_with('#')) {
        let (name, value) = line.rsplit_once(' ').unwrap();
        assert!(name.starts_with("simloop_"), "{line}");
        assert_eq!(series.insert(name, value.parse::<f64>().unwrap()), None, "{line}");
    }
    let ticks = farm.http.status()["tick"].as_f64().unwrap();
    assert_eq!(series["simloop_tick"], ticks);
    assert_eq!(series[r#"simloop_reading{path="farm.sacks"}"#], ticks);
    assert_eq!(series[r#"simloop_reading{path="farm.crops.a\"} 1\nfake{b=\"\\"}"#], 1.0);
    assert_eq!(series[r#"simloop_paused_by{hold="operator"}"#], 1.0);
    let weeding = series.iter().filter(|it| it.0.contains("runs_total") && it.0.contains("::weed"));
    assert_eq!(weeding.map(|it| it.1).sum::<f64>(), 2.0 * ticks);
}
