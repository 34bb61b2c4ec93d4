//! A bad file is refused with the cause, and changes nothing. Files are forged here from the format
//! as `docs/saves.md` gives it.

use std::collections::BTreeMap;

use bevy_ecs::prelude::*;
use bevy_simloop::prelude::*;
use bevy_simloop::{LoadError, Snapshot};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use serde_json::json;
use xxhash_rust::xxh3::xxh3_64;

use crate::farm::{self, Barn, Crop, FRAME};

#[derive(Serialize, Deserialize)]
struct Body {
    parts: BTreeMap<String, Packed>,
}

#[derive(Serialize, Deserialize)]
struct Packed {
    size: u64,
    lz4: ByteBuf,
}

pub fn record_header(length: u64, checksum: u64) -> Vec<u8> {
    let length = length.to_le_bytes();
    [&length[..], &xxh3_64(&length).to_le_bytes()[..4], &checksum.to_le_bytes()].concat()
}

pub fn forge_packed<'a>(parts: impl IntoIterator<Item = (&'a str, u64, Vec<u8>)>) -> Vec<u8> {
    let parts =
        parts.into_iter().map(|(key, size, lz4)| (key.into(), Packed { size, lz4: lz4.into() }));
    let body = rmp_serde::to_vec_named(&Body { parts: parts.collect() }).unwrap();
    [&b"SIMSAVE\x1a\x01\0\0\0"[..], &record_header(body.len() as u64, xxh3_64(&body)), &body]
        .concat()
}

pub fn forge<'a>(parts: impl IntoIterator<Item = (&'a str, Vec<u8>)>) -> Vec<u8> {
    let pack = |(key, bytes): (_, Vec<u8>)| (key, bytes.len() as u64, lz4_flex::compress(&bytes));
    forge_packed(parts.into_iter().map(pack))
}

fn parts_of(save: &[u8]) -> BTreeMap<String, Vec<u8>> {
    let body: Body = rmp_serde::from_slice(&save[32..]).unwrap();
    let unpack = |it: Packed| lz4_flex::decompress(&it.lz4, it.size as usize).unwrap();
    body.parts.into_iter().map(|(key, packed)| (key, unpack(packed))).collect()
}

/// `save`, with a part replaced and its checksums made right again.
fn with_part(save: &[u8], key: &str, bytes: Vec<u8>) -> Vec<u8> {
    let mut parts = parts_of(save);
    parts.insert(key.to_owned(), bytes);
    forge(parts.iter().map(|(key, bytes)| (&**key, bytes.clone())))
}

fn packed(value: impl Serialize) -> Vec<u8> {
    rmp_serde::to_vec_named(&value).unwrap()
}

fn entities(last_id: u64, ids: &[u64]) -> Vec<u8> {
    #[derive(Serialize)]
    struct Entities<'a> {
        last_id: u64,
        ids: &'a [u64],
    }
    packed(Entities { last_id, ids })
}

#[test]
fn the_format_is_as_documented_with_named_fields_and_no_type_paths() {
    #[derive(Resource, bevy_ecs::entity::MapEntities, Serialize, Deserialize, Clone, Default)]
    struct Picks(#[entities] Vec<Entity>);
    let save = farm::save(&farm::grown(0));
    let parts = parts_of(&save);
    assert_eq!(forge(parts.iter().map(|(key, bytes)| (&**key, bytes.clone()))), save);
    let read = |key: &str| rmp_serde::from_slice::<serde_json::Value>(&parts[key]).unwrap();
    assert_eq!(read("farm.barn"), json!({ "grain_kg": 0.0, "coins": 0 }));
    assert_eq!(read("farm.crop")[11], json!([12, { "height_m": 0.0 }]));
    assert_eq!(read("entities")["last_id"], 12);

    let mut sim = farm::grown(1);
    let crop = sim.get::<SimIds>().iter().next().unwrap().1;
    sim.save_resource::<Picks>("picks").insert_resource(Picks(vec![crop, Entity::PLACEHOLDER]));
    let parts = parts_of(&farm::save(&sim));
    let read = |key: &str| rmp_serde::from_slice::<serde_json::Value>(&parts[key]).unwrap();
    assert_eq!((read("picks"), parts["name"].len()), (json!([1_u64 << 31 | 1, 1]), 0));
    assert!(read("random")["streams"]["rain"]["increment"].is_u64());
    assert!(sim.hash().parts().all(|(key, hash)| hash == xxh3_64(&parts[key])));
}

#[test]
fn every_cut_is_refused() {
    let save = farm::save(&farm::grown(70));
    for length in 1..save.len() {
        let refusal = Snapshot::read_from(&save[..length]).unwrap_err();
        assert!(matches!(refusal, LoadError::CutOff), "at {length}: {refusal}");
    }
}

#[test]
fn every_flipped_bit_and_seeded_damage_is_refused() {
    let save = farm::save(&farm::grown(70));
    for bit in 0..save.len() * 8 {
        let mut damaged = save.clone();
        damaged[bit / 8] ^= 1 << (bit % 8);
        assert!(Snapshot::read_from(&damaged[..]).is_err(), "bit {bit}");
    }
    let mut random = Random::new(5).stream("damage").clone();
    for round in 0..2000 {
        let mut damaged = save.clone();
        let at = random.below(save.len() as u64) as usize;
        let end = save.len().min(at + random.below(40) as usize);
        damaged.splice(at..end, (0..random.below(40)).map(|_| random.below(256) as u8));
        assert!(damaged == save || Snapshot::read_from(&damaged[..]).is_err(), "round {round}");
    }
}

#[test]
fn seeded_damage_under_right_checksums_never_panics_or_half_loads() {
    let save = farm::save(&farm::grown(70));
    let parts: Vec<_> = parts_of(&save).into_iter().filter(|it| !it.1.is_empty()).collect();
    let (mut sim, mut refused) = (farm::grown(5), 0);
    let mut random = Random::new(6).stream("damage").clone();
    for _ in 0..1500 {
        let (key, mut bytes) = parts[random.below(parts.len() as u64) as usize].clone();
        let at = random.below(bytes.len() as u64) as usize;
        bytes[at] ^= 1 << random.below(8);
        let before = sim.hash();
        if farm::load(&mut sim, &with_part(&save, &key, bytes)).is_err() {
            refused += 1;
            assert_eq!(sim.hash(), before, "byte {at} of {key}");
        }
    }
    assert!(refused > 300, "{refused}");
}

#[test]
fn a_refusal_names_the_cause_and_leaves_a_running_world_unchanged() {
    let save = farm::save(&farm::grown(70));
    let changed = |at: usize, byte| [&save[..at], &[byte], &save[at + 1..]].concat();
    let cases = [
        (Vec::new(), "this is not a simloop save"),
        (b"seed = 7\nticks = 120\n".to_vec(), "this is not a simloop save"),
        (changed(8, 2), "it has format 2, and this release reads formats up to 1"),
        (save[..100].to_vec(), "it is cut off"),
        (changed(100, !save[100]), "it is damaged: a checksum doesn't match"),
        ([&save[..], b"\n"].concat(), "it is damaged: it goes on past its end"),
        (with_part(&save, "zoo", vec![1]), "it has a part `zoo`, which this program doesn't know"),
        (with_part(&save, "tick", packed("ten")), "its part `tick` cannot be read"),
        (with_part(&save, "entities", entities(9, &[2, 2])), "out of order"),
        (with_part(&save, "entities", entities(1, &[2])), "out of range"),
    ];
    let (mut sim, mut untouched) = (farm::grown(45), farm::grown(45));
    for (file, cause) in cases {
        let refusal = farm::load(&mut sim, &file).unwrap_err().to_string();
        assert!(refusal.contains(cause), "{refusal}");
        sim.run_steps(10).and_then(|()| untouched.run_steps(10)).unwrap();
        assert_eq!(sim.hash(), untouched.hash(), "{cause}");
    }
}

#[test]
fn a_load_that_a_hook_cuts_short_leaves_the_old_world_running() {
    #[derive(Serialize, Deserialize)]
    struct Load {
        save: Vec<u8>,
    }
    impl SimCommand for Load {
        const NAME: &'static str = "load";
        fn apply(self, world: &mut World) -> CommandResult {
            let save = Snapshot::read_from(&self.save[..]).unwrap();
            save.restore(world).map(|()| Reply::default()).map_err(InputError::new)
        }
    }
    let mut sim = farm::fallow();
    let empty = farm::save(&sim);
    sim.add_command::<Load>().add_observer(|_: On<Add<Crop>>| -> () { panic!("blight") });
    let before = sim.hash();
    let error = sim.world_mut().apply_command(Load { save: farm::save(&farm::grown(70)) });
    assert!(error.unwrap_err().to_string().contains("the old world was put back: blight"));
    assert_eq!((sim.hash(), sim.frame(FRAME)), (before, 1));
    sim.world_mut().apply_command(Load { save: empty }).unwrap();
    assert_eq!((sim.frame(FRAME), sim.get::<Barn>()), (1, &Barn::default()));
}
