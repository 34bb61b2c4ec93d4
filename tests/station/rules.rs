//! Rules: events that wait for a reading.

use bevy_app::App;
use bevy_simloop::scenario::{Scenario, ScenarioAppExt};
use bevy_simloop::{Harness, HistoryAppExt, HistoryPlugin};
use serde_json::json;

use crate::rig::{Rig, add_station, row};

/// A mole of hydrogen is added whenever the lamp goes out.
fn counting(once: bool) -> Rig {
    let keys = format!(
        "thing = [{{ kind = 'load', name = 'lamp', at = [1, 1], watts = 10 }},
                  {{ kind = 'generator', at = [1, 1], watts = 10 }}]
        cable = [{{ from = [1, 1] }}]
        [[event]]
        when = {{ value = 'things.lamp.powered', equals = false }}
        once = {once}
        do = 'add-gas'
        at = [1, 1]
        moles = {{ h2 = 1 }}"
    );
    let history = |app: &mut App| _ = app.add_plugins(HistoryPlugin::default().keyframe_every(3));
    Rig::with(&row(".", &keys), &history)
}

fn switch(rig: &mut Rig, on: bool) -> &mut Rig {
    rig.send(json!({ "do": "set", "name": "lamp", "on": on }))
}

#[test]
fn a_rule_acts_before_the_next_step_each_time_its_test_turns_true() {
    for (once, in_the_end) in [(false, 2.0), (true, 1.0)] {
        let mut rig = counting(once);
        rig.ticks(3).shows("gas.moles.h2", 0.0);
        switch(&mut rig, false).ticks(1).shows("gas.moles.h2", 0.0);
        rig.ticks(1).shows("gas.moles.h2", 1.0).ticks(5).shows("gas.moles.h2", 1.0);
        switch(&mut rig, true).ticks(2);
        switch(&mut rig, false).ticks(5).shows("gas.moles.h2", in_the_end);
    }
}

#[test]
fn rules_hold_across_a_save_at_any_tick() {
    for once in [false, true] {
        let (mut whole, mut reloaded) = (counting(once), counting(once));
        for on in [true, false, false, false, true, false, false] {
            reloaded = reloaded.reloaded(&|_| {});
            let [a, b] = [&mut whole, &mut reloaded].map(|rig| switch(rig, on).ticks(1).hash());
            assert_eq!(a, b);
        }
        reloaded.shows("gas.moles.h2", if once { 1.0 } else { 2.0 });
    }
    assert_ne!(counting(true).hash(), counting(false).hash());
}

#[test]
fn a_rule_that_has_ended_is_back_after_a_seek_and_acts_once_more() {
    let mut rig = counting(true);
    switch(rig.ticks(4), false).ticks(6).shows("gas.moles.h2", 1.0);
    let end = rig.hash();
    rig.seek(2).unwrap();
    rig.shows("gas.moles.h2", 0.0).seek(10).unwrap();
    assert_eq!(rig.hash(), end);
    rig.seek(2).unwrap();
    switch(&mut rig, false).ticks(2).shows("gas.moles.h2", 1.0);
}

#[test]
fn a_rule_waits_for_a_thing_that_is_spawned_later_and_takes_no_other_reading() {
    let keys = "event = [
        { when = { value = 'things.s.pressure_kpa', above = 1 }, do = 'set-tile', at = [2, 1], tile = '#' },
        { tick = 4, do = 'spawn', kind = 'sensor', name = 's', at = [1, 1] },
    ]";
    let reads = std::sync::Arc::new(std::sync::atomic::AtomicU32::new(0));
    let mut rig = Rig::with(&row("..", keys), &|app| {
        let reads = reads.clone();
        app.add_reading("costly", move |_| {
            Some(reads.fetch_add(1, std::sync::atomic::Ordering::Relaxed).into())
        });
    });
    let before = rig.number("costly");
    rig.ticks(5).shows("gas.cells", 2.0).ticks(1).shows("gas.cells", 1.0);
    rig.shows("costly", before + 1.0);
}

#[test]
fn a_bad_rule_is_refused_on_reading_with_its_line() {
    for (keys, cause) in [
        ("when = { value = 'things.z.pressure_kpa', below = 1 }", "did you mean `s`"),
        ("when = { value = 'things.s.presure_kpa', below = 1 }", "did you mean `pressure_kpa`"),
        ("when = { value = 'things.s', below = 1 }", "names a table"),
        ("when = { value = 'things.s.pressure_kpa' }", "needs `equals`, `below` or `above`"),
        ("when = { value = 'gas.cells', belov = 1 }", "did you mean `below`"),
        ("when = { value = 'gas.cells', below = 1, tick = 3 }", "after every tick"),
        ("when = { value = 'threads', above = 1 }", "about the run"),
        ("when = { value = 'THREADS', above = 1 }", "about the run"),
        (
            "when = { value = 'gas.cells', above = 9, below = 5 }",
            "no number is above 9 and below 5",
        ),
        ("when = { value = 'things.s.kind', below = 3 }", "will never be below 3"),
        ("when = { value = 'gas.cells', equals = '1' }", "reads like 1"),
        ("when = 'gas.cells < 3'", "expected a table"),
        ("when = { value = 'gas.cells', below = 1 }, tick = 3", "either `tick` or `when`"),
        ("when = { value = 'gas.cells', below = 1 }, once = 1", "once"),
        ("once = true", "a rule has `when`"),
    ] {
        let keys = format!(
            "thing = [{{ kind = 'sensor', name = 's', at = [1, 1] }}]
            event = [{{ {keys}, do = 'ignite', at = [1, 1] }}]"
        );
        let mut sim = Harness::new();
        add_station(&mut sim);
        let scenario = Scenario::parse("rule.toml", row(".", &keys)).unwrap();
        let error = scenario.set_up(sim.world_mut()).unwrap_err().to_string();
        assert!(error.contains(cause) && error.contains("rule.toml:2"), "{keys}: {error}");
    }
}

#[test]
fn a_name_that_an_event_mentions_is_no_excuse_for_leaving_out_its_table() {
    let keys = "thing = [{ kind = 'crew', name = 'c', at = [1, 1] }]
        event = [{ when = { value = 'c.health', below = 2 }, do = 'remove', name = 'c' }]";
    let mut sim = Harness::new();
    add_station(&mut sim);
    let error = Scenario::parse("rule.toml", row(".", keys)).unwrap().set_up(sim.world_mut());
    assert!(error.unwrap_err().to_string().contains("unknown reading `c`"));
}

#[test]
fn a_rule_acts_on_any_spelling_that_it_was_accepted_with() {
    for when in ["value = 'TICK', above = 1", "value = 'things.c.at', equals = [2, 1.0]"] {
        let keys = format!(
            "thing = [{{ kind = 'crew', name = 'c', at = [2, 1] }}]
            event = [{{ when = {{ {when} }}, do = 'set-tile', at = [1, 1], tile = '#' }}]"
        );
        Rig::new(&row("..", &keys)).shows("gas.cells", 2.0).ticks(3).shows("gas.cells", 1.0);
    }
}
