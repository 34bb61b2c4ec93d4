//! Who may send what, how much, and what a broken message does.

use bevy_ecs::prelude::*;
use bevy_simloop::commands::{Quit, Reset, SetRole, SetSpeed};
use bevy_simloop::lockstep::{Acceptor, CommandRule, HostPlugin, MemoryTransport, Transport};
use bevy_simloop::prelude::*;
use bevy_simloop::serde_json::json;
use bevy_simloop::{AnyCommand, Role};

use crate::log;
use crate::table::{Grant, Granted, Table, send, status};

#[test]
fn by_default_a_follower_cannot_end_the_hosts_world() {
    let mut table = Table::for_two();
    let stop = json!({ "do": "world", "value": "none" });
    for command in [AnyCommand::from(Reset), SetRole::new(Role::Replica).into(), stop.into()] {
        let expected = format!("only the host may send `{}`", command.name());
        assert_eq!(table.ask(0, command).unwrap_err().cause(), expected);
    }
    table.assert_agreed();
}

#[test]
fn the_game_learns_who_sent_a_command_and_decides() {
    let rule = CommandRule::new(|world, peer, command| match (command.name(), &*peer.name) {
        ("speed", _) => panic!("the rule is faulty"),
        ("grant", "Ada") => Ok(Grant { coins: 100 + peer.id }.into()),
        ("grant", name) => Err(InputError::new(format!("{name} has no purse"))),
        _ => CommandRule::standard(world, command),
    });
    let mut table = Table::new(HostPlugin::new(2), |app| _ = app.insert_resource(rule));
    table.join("Ada", |_| {});
    table.join("Bo\nb", |_| {});
    table.ask(0, Grant { coins: 1 }).unwrap();
    assert_eq!(table.ask(1, Grant { coins: 1 }).unwrap_err().cause(), "Bo b has no purse");
    assert!(table.ask(1, SetSpeed::new(2.0)).unwrap_err().cause().contains("has failed"));
    table.assert_agreed();
    assert_eq!(table.followers[1].get::<Granted>().0, 101);
}

#[test]
fn a_flood_of_commands_is_slowed_and_then_refused_with_no_lost_connection() {
    let mut table = Table::for_two();
    let answers: Vec<_> =
        (0..1100).map(|_| send(&table.followers[0], Grant { coins: 1 })).collect();
    table.frames(30);
    assert!((600..800).contains(&table.host.get::<Granted>().0));
    table.frames(60);
    let refused: Vec<_> =
        answers.iter().filter_map(|answer| answer.try_recv().unwrap().err()).collect();
    assert_eq!((refused.len(), table.host.get::<Granted>().0), (76, 1024));
    assert!(refused[0].cause().contains("the limit is 1024"));

    let huge = json!({ "do": "grant", "coins": "9".repeat(1 << 20) });
    assert_eq!(table.ask(0, huge).unwrap_err().cause(), "the command is past the limit of 1 MiB");
    assert_eq!(table.lines[0].get().tries, 1);
}

#[test]
fn a_broken_message_in_either_direction_ends_only_that_connection() {
    let damages: [fn(&mut Vec<u8>); 3] =
        [|packet| _ = packet.pop(), |packet| packet[0] ^= 4, Vec::clear];
    for (damage, to_host) in
        damages.into_iter().flat_map(|damage| [(damage, true), (damage, false)])
    {
        let mut table = Table::for_two();
        table.join("Bo", |_| {});
        log::start();
        match to_host {
            true => table.lines[1].get().to_host.damage = Some(damage),
            false => table.lines[1].get().to_follower.damage = Some(damage),
        }
        table.frames(60);
        assert_eq!(log::lines_with("a message is broken: it is damaged or cut off").len(), 2);
        assert_eq!((table.lines[0].get().tries, table.lines[1].get().tries), (1, 2));
        table.assert_agreed();
    }
}

/// A connection that has said hello, by sending the host's own back, and does nothing by itself.
fn by_hand(table: &mut Table) -> MemoryTransport {
    let mut connection = table.host.get::<Acceptor>().connect_in_memory();
    table.frames(1);
    let hello = connection.receive().unwrap().unwrap();
    connection.send(hello).unwrap();
    table.frames(1);
    connection
}

fn sealed(message: &[u8]) -> Vec<u8> {
    [message, &crc32fast::hash(message).to_le_bytes()].concat()
}

fn request(json: &str) -> Vec<u8> {
    sealed(&[&[14, 1, json.len() as u8], json.as_bytes()].concat())
}

#[derive(serde::Serialize, serde::Deserialize)]
struct Export;

impl SimCommand for Export {
    const NAME: &'static str = "export";
    const RECORDED: bool = false;

    fn apply(self, _: &mut World) -> CommandResult {
        panic!("a follower has reached the host's files");
    }
}

#[test]
fn the_host_itself_refuses_what_a_follower_would_keep_local() {
    let mut table = Table::new(HostPlugin::new(1), |app| _ = app.add_command::<Export>());
    let mut connection = by_hand(&mut table);
    for json in [AnyCommand::from(Quit), Export.into()].map(|command| command.as_json().to_string())
    {
        connection.send(request(&json)).unwrap();
    }
    connection.send(request("{")).unwrap();
    table.frames(3);
    let heard: Vec<u8> = std::iter::from_fn(|| connection.receive().unwrap()).flatten().collect();
    for refusal in ["only the host may send `quit`", "only the host may send `export`", "not JSON"]
    {
        assert!(String::from_utf8_lossy(&heard).contains(refusal), "{refusal}");
    }
    assert!(table.host.should_exit().is_none() && table.host.get::<Faults>().iter().len() == 0);
}

#[test]
fn a_message_that_is_out_of_place_or_past_a_limit_ends_its_connection_with_the_reason() {
    let mut table = Table::for_two();
    for (packets, reason) in [
        (vec![sealed(&[6, 1])], "a message from the follower is out of place"),
        (vec![sealed(&[4, 1, 1, 1, 0])], "a message from the follower is out of place"),
        (
            vec![sealed(&[15, 1, 0xff, 0xff, 0x7f, 0])],
            "the follower claims to be ahead of the host",
        ),
        (vec![sealed(&vec![3; 2 << 20])], "it is past the limit of 2 MiB"),
        (vec![request("{}"); 3000], "more than 1024 of the follower's commands wait"),
    ] {
        let mut connection = by_hand(&mut table);
        packets.into_iter().for_each(|packet| connection.send(packet).unwrap());
        table.until(|table| status(&table.host).followers == 1);
        let last = std::iter::from_fn(|| connection.receive().ok()?).last().unwrap();
        assert!(String::from_utf8_lossy(&last).contains(reason), "{reason}");
    }
    table.assert_agreed();
    assert_eq!(table.lines[0].get().tries, 1);
}
