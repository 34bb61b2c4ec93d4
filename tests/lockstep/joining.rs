//! Joining a world that runs, and being refused.

use bevy_ecs::prelude::*;
use bevy_simloop::lockstep::{HostPlugin, LockstepStatus};
use bevy_simloop::prelude::*;
use bevy_simloop::{LifeCycle, ModelVersion, Progress, Role, Snapshot};
use serde::{Deserialize, Serialize};

use crate::farm::{self, FRAME, Sow};
use crate::table::{Grant, Table, frame, holds, status};

#[test]
fn a_late_follower_catches_up_with_progress_while_the_host_runs_on() {
    let mut table = Table::new(HostPlugin::new(1).check_every(10), |_| {});
    table.invite("Ada", |app| {
        app.insert_resource(SimClock::default());
        app.world_mut().resource_mut::<SimSettings>().paused_after_loading = true;
        app.world_mut().apply_command(Sow { count: 99 }).unwrap();
    });
    table.followers[0].frame(FRAME);
    assert_eq!(
        (holds(&table.followers[0]), frame(&table.followers[0])),
        (vec!["joining".to_owned()], 0)
    );
    assert_eq!(table.host.frames(300, FRAME), 300);

    // Each step now takes a millisecond, so that catching up takes many frames.
    let (clock, follower) = (table.followers[0].wall_clock(), &mut table.followers[0]);
    follower.add_systems(bevy_simloop::AfterStep, move || clock.advance(farm::ms(1)));
    let mut shown = Vec::new();
    table.until(|table| {
        let follower = &table.followers[0];
        shown.push(follower.get::<Progress>().get(LockstepStatus::JOINING));
        status(follower).connected && status(follower).progress.is_none()
    });
    assert!(shown.is_sorted() && shown.len() > 10, "{shown:?}");
    assert_eq!((shown[0], shown[shown.len() - 1]), (0.0, 1.0));
    assert!(frame(&table.host) - frame(&table.followers[0]) < 40);
    assert_eq!(table.host.get::<SimSpeed>().limited_by(), None);
    table.assert_agreed();
}

#[test]
fn the_host_may_hold_the_world_for_a_join() {
    let mut table = Table::new(HostPlugin::new(2).hold_for_joins(true), |_| {});
    table.join("Ada", |_| {});
    table.invite("Bo", |_| {});
    table.lines[1].get().to_follower.delays_ms = vec![500];
    table.until(|table| holds(&table.followers[0]) == ["client joining"]);
    let held_at = frame(&table.host);
    table.until(|table| status(&table.followers[1]).connected);
    assert_eq!(frame(&table.followers[1]), held_at);
    table.until(|table| frame(&table.host) > held_at);
    table.assert_agreed();
}

#[derive(Component, Clone, Serialize, Deserialize)]
struct Weed;

#[test]
fn another_program_is_refused_for_good_and_told_what_differs() {
    let mut table = Table::new(HostPlugin::new(2), |app| _ = app.save_component::<Weed>("weed"));
    table.invite("Ada", |app| {
        app.insert_resource(ModelVersion::with("farm 2")).save_component::<Weed>("thistle");
    });
    table.frames(600);
    let (own, told) = (ModelVersion::default(), status(&table.followers[0]));
    let own = own.as_str();
    let expected = format!(
        "the host's model is `{own}`, and the follower's `{own}, farm 2`; only the host saves \
         `weed`; only the follower saves `thistle`"
    );
    assert_eq!((told.error.clone(), told.gave_up, told.connected), (Some(expected), true, false));
    assert_eq!((table.lines[0].get().tries, status(&table.host).followers), (1, 0));
    assert!(
        table.ask(0, Grant { coins: 1 }).unwrap_err().cause().contains("no connection to the host")
    );
}

#[test]
fn a_follower_waits_for_a_place_at_a_full_host() {
    let mut table = Table::new(HostPlugin::new(1), |_| {});
    table.join("Ada", |_| {});
    table.invite("Bo", |_| {});
    table.frames(5);
    assert!(status(&table.followers[1]).error.as_ref().unwrap().contains("the host is full"));
    table.followers.remove(0);
    table.until(|table| status(&table.followers[0]).connected);
    table.assert_agreed();
}

#[test]
fn a_world_of_many_chunks_arrives_whole() {
    #[derive(Resource, Clone, Default, Serialize, Deserialize)]
    struct Noise(Vec<u64>);
    let mut table = Table::new(HostPlugin::new(1), |app| {
        let noise = (1..200_000_u64).map(|at| at.wrapping_mul(0x9e37_79b9_7f4a_7c15)).collect();
        app.save_resource::<Noise>("noise").insert_resource(Noise(noise));
    });
    table.invite("Ada", |app| _ = app.save_resource::<Noise>("noise"));
    table.until(|table| {
        // A large world is packed on another thread.
        std::thread::sleep(farm::ms(10));
        status(&table.followers[0]).connected
    });
    assert!(status(&table.followers[0]).bytes_received > 1 << 20);
    table.assert_agreed();
}

#[test]
fn a_replica_that_is_fed_the_hosts_snapshots_can_stay_one() {
    let (host, mut replica) = (farm::grown(40), farm::fallow());
    let sent = Snapshot::capture(host.world()).unwrap();
    sent.clone().with_role(Role::Replica).restore(replica.finish_loading().world_mut()).unwrap();
    assert_eq!(replica.get::<LifeCycle>().role(), Role::Replica);
    assert_eq!(replica.hash().differences(&host.hash()), ["life_cycle"]);
    sent.restore(replica.world_mut()).unwrap();
    assert_eq!(replica.hash(), host.hash());
}
