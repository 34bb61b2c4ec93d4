//! Pauses, speeds, an even pace, and followers that cannot keep up.

use bevy_simloop::commands::{Pause, Resume, SetSpeed, Step};
use bevy_simloop::lockstep::{HostPlugin, WhenSlow};
use bevy_simloop::prelude::*;
use bevy_simloop::{AfterStep, HoldRefused, Limit, Stepper};

use crate::farm::{FRAME, ms};
use crate::table::{Grant, Granted, Table, frame, holds, send, status};

#[test]
fn pauses_their_reasons_speeds_and_exact_steps_are_relayed() {
    let mut table = Table::for_two();
    table.join("Bo", |_| {});
    assert_eq!(table.ask(0, Pause).unwrap().get("paused_by").unwrap()[0], "operator");
    let paused_at = frame(&table.host);
    assert_eq!(
        (frame(&table.followers[0]), holds(&table.followers[0])),
        (paused_at, holds(&table.host))
    );
    table.ask(1, Step::new(100)).unwrap();
    assert_eq!(frame(&table.followers[1]), paused_at + 100);

    table.host.get_mut::<Holds>().hold(Hold::Other("cutscene".into())).unwrap();
    table.ask(1, Resume).unwrap();
    assert_eq!(holds(&table.followers[1]), ["cutscene"]);
    table.host.get_mut::<Holds>().release(&Hold::Other("cutscene".into()));
    table.ask(0, SetSpeed::new(0.0)).unwrap();
    table.frames(2);
    assert_eq!(holds(&table.followers[0]), ["speed 0"]);
    table.ask(0, SetSpeed::new(4.0)).unwrap();
    table.frames(120);
    let before = frame(&table.followers[1]);
    table.frames(100);
    assert!((frame(&table.followers[1]) - before).abs_diff(400) < 8);
    assert_eq!(table.followers[1].get::<SimSpeed>().selected_speed(), 4.0);
    table.assert_agreed();
}

#[test]
fn a_followers_pause_key_and_speed_slider_ask_the_host() {
    let mut table = Table::for_two();
    let menu = Hold::Panel("menu".into());
    assert_eq!(table.followers[0].get_mut::<Holds>().hold(menu), Err(HoldRefused::Replica));
    table.followers[0].get_mut::<SimSpeed>().select(3.0).unwrap();
    table.frames(20);
    assert_eq!((table.host.get::<SimSpeed>().selected_speed(), holds(&table.host).len()), (3.0, 0));

    assert_eq!(
        table.followers[0].get_mut::<Holds>().hold(Hold::Operator),
        Err(HoldRefused::Replica)
    );
    table.until(|table| holds(&table.followers[0]) == ["operator"]);
    table.followers[0].get_mut::<Holds>().resume();
    table.until(|table| holds(&table.followers[0]).is_empty() && holds(&table.host).is_empty());
}

/// A line with a round trip of 200 ms, give or take 40.
fn far_apart() -> Table {
    let mut table = Table::new(HostPlugin::new(1), |_| {});
    table.invite("Ada", |_| {});
    table.lines[0].get().to_host.delays_ms = vec![100, 83, 120, 91, 108];
    table.lines[0].get().to_follower.delays_ms = vec![80, 120, 95, 82, 113, 100, 119, 88, 81];
    table.frames(300);
    table
}

#[test]
fn a_follower_runs_evenly_though_its_packets_come_unevenly() {
    let mut table = far_apart();
    let mut uneven = 0;
    for _ in 0..600 {
        table.host.frame(FRAME);
        let steps = table.followers[0].frame(FRAME);
        assert!(steps <= 2 && status(&table.followers[0]).behind_steps <= 8);
        assert!(frame(&table.followers[0]) < frame(&table.host));
        uneven += u32::from(steps != 1);
    }
    assert!(uneven <= 12, "{uneven} of 600 frames had no step, or two");
}

#[test]
fn a_followers_command_shows_within_the_round_trip_and_100_ms() {
    let mut table = far_apart();
    for coins in 1..=30 {
        send(&table.followers[0], Grant { coins: 1 });
        // Frames are short here, since a packet starts one at once under a headless runner.
        let shown = (0..150).position(|_| {
            table.followers[0].frame(ms(2));
            table.host.frame(ms(2));
            table.followers[0].get::<Granted>().0 == coins
        });
        assert!(shown.is_some(), "command {coins} has taken over 300 ms");
        table.frames(coins as u32);
    }
    table.assert_agreed();
}

#[test]
fn an_idle_follower_gets_little_even_with_a_check_on_every_step() {
    let mut table = Table::new(HostPlugin::new(1).check_every(1), |_| {});
    table.join("Ada", |_| {});
    let before = status(&table.followers[0]).bytes_received;
    table.frames(600);
    let received = status(&table.followers[0]).bytes_received;
    assert!(received - before < 10 * 1200, "{} bytes in 10 s", received - before);
    assert_eq!(received, table.lines[0].get().to_follower.bytes as u64);
}

/// Runs both sides for `seconds` of wall time. The second follower takes 40 ms for a step.
fn run_with_a_slow_follower(when_slow: WhenSlow, seconds: u32, exact_steps: u64) -> Table {
    let mut table = Table::new(HostPlugin::new(2).when_slow(when_slow), |app| {
        let clock = app.world().resource::<bevy_simloop::WallClock>().clone();
        app.add_systems(AfterStep, move || clock.advance(ms(1)));
    });
    table.join("Ada", |_| {});
    table.join("Slug", |app| {
        let clock = app.world().resource::<bevy_simloop::WallClock>().clone();
        app.add_systems(AfterStep, move || clock.advance(ms(40)));
    });
    table.host.get_mut::<Stepper>().request(exact_steps);
    let started =
        [&table.host, &table.followers[0], &table.followers[1]].map(|sim| sim.wall_clock().now());
    for frames in 1..=60 * seconds {
        let sims = std::iter::once(&mut table.host).chain(&mut table.followers);
        for (sim, started) in sims.zip(started) {
            let behind = (started + FRAME * frames).checked_duration_since(sim.wall_clock().now());
            behind.inspect(|&time| _ = sim.frame(time));
        }
    }
    table
}

#[test]
fn the_host_slows_down_for_a_slow_follower_and_names_it() {
    let mut table = run_with_a_slow_follower(WhenSlow::SlowDown, 20, 0);
    let speed = table.host.get::<SimSpeed>();
    assert_eq!(speed.limited_by(), Some(Limit::Follower));
    assert_eq!(status(&table.host).slowed_by.as_deref(), Some("Slug"));
    assert!((8.0..12.0).contains(&speed.given_up_s(Limit::Follower)), "{speed:?}");
    assert!(frame(&table.host) - frame(&table.followers[1]) <= 125);
    assert_eq!(table.lines[1].get().tries, 1);
    table.assert_agreed();
}

#[test]
fn steps_that_run_flat_out_wait_for_a_slow_follower_too() {
    let table = run_with_a_slow_follower(WhenSlow::SlowDown, 20, 100_000);
    assert!(frame(&table.host) - frame(&table.followers[1]) < 2500);
    assert_eq!(table.lines[1].get().tries, 1);
}

#[test]
fn the_host_may_drop_a_slow_follower_instead() {
    crate::log::start();
    let table = run_with_a_slow_follower(WhenSlow::Drop, 10, 0);
    assert_eq!(table.host.get::<SimSpeed>().given_up_s(Limit::Follower), 0.0);
    assert!(!crate::log::lines_with("follower Slug has left: the follower is too slow").is_empty());
    assert!(table.lines[1].get().tries > 1 && table.lines[0].get().tries == 1);
}
