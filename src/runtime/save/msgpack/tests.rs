//! Holds the encoding to `rmp_serde`, which wrote the saves of format 1.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::net::Ipv4Addr;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::{decode, encode};
use crate::Random;

#[derive(Serialize, Deserialize, Debug, PartialEq)]
struct Marker;

#[derive(Serialize, Deserialize, Debug, PartialEq)]
enum Shape {
    Dot,
    Circle(f32),
    Box(i16, i64),
    Named { name: char },
}

#[derive(Serialize, Deserialize, Debug, PartialEq)]
#[serde(untagged)]
enum Loose {
    Number(i32),
    Tagged(Tagged),
}

#[derive(Serialize, Deserialize, Debug, PartialEq)]
#[serde(tag = "type")]
enum Tagged {
    Door { open: bool, width_m: f32 },
}

#[derive(Serialize, Deserialize, Debug, PartialEq)]
#[serde(rename = "_ExtStruct")]
struct Extension((i8, ByteBuf));

#[derive(Serialize, Deserialize, Debug, PartialEq)]
struct Everything {
    unit: ((), Marker),
    shapes: Vec<Shape>,
    loose: Vec<Loose>,
    wide: (u128, i128),
    optional: [Option<u16>; 2],
    by_number: BTreeMap<i32, String>,
    bytes: ByteBuf,
    /// It has one form for people and another for machines.
    address: Ipv4Addr,
    extension: Extension,
    flattened: Flattened,
}

/// Serde writes this as a map of unknown length.
#[derive(Serialize, Deserialize, Debug, PartialEq)]
struct Flattened {
    first: f64,
    #[serde(flatten)]
    others: BTreeMap<String, u64>,
}

fn everything(size: usize) -> Everything {
    let numbers = || (0..size as u64).map(|index| 3_u64.wrapping_pow(index as u32));
    Everything {
        unit: ((), Marker),
        shapes: vec![
            Shape::Dot,
            Shape::Circle(0.5),
            Shape::Box(-300, i64::MIN),
            Shape::Named { name: 'ß' },
        ],
        loose: vec![
            Loose::Number(-70_000),
            Loose::Tagged(Tagged::Door { open: true, width_m: 0.1 }),
        ],
        wide: (u128::MAX - 5, -7),
        optional: [None, Some(size as u16)],
        by_number: numbers().map(|number| (number as i32, "x".repeat(size % 300))).collect(),
        bytes: ByteBuf::from(vec![7; size]),
        address: Ipv4Addr::LOCALHOST,
        extension: Extension((-3, ByteBuf::from(vec![9; size]))),
        flattened: Flattened {
            first: 0.1,
            others: numbers().map(|n| (n.to_string(), n)).collect(),
        },
    }
}

#[test]
fn writes_the_bytes_of_rmp_serde_and_reads_them_back() {
    for size in [0, 1, 2, 4, 8, 15, 16, 31, 32, 255, 256, 65_536] {
        let value = everything(size);
        let bytes = encode(&value).unwrap();
        assert!(bytes == rmp_serde::to_vec_named(&value).unwrap(), "size {size}");
        assert!(decode::<Everything>(&bytes).unwrap() == value, "size {size}");
    }
}

#[test]
fn a_type_may_change_in_the_ways_that_rmp_serde_allows() {
    #[derive(Deserialize, Debug, PartialEq)]
    struct Point {
        x: f64,
        y: u128,
    }
    fn check<New: DeserializeOwned + PartialEq + Debug>(old: impl Serialize, new: New) {
        let bytes = encode(&old).unwrap();
        assert_eq!(rmp_serde::from_slice::<New>(&bytes).unwrap(), new);
        assert_eq!(decode::<New>(&bytes).unwrap(), new);
    }
    check((1, 2), Point { x: 1.0, y: 2 });
    check(ByteBuf::from([1, 200]), vec![1_u32, 200]);
    check(vec![1, 200], ByteBuf::from([1, 200]));
    check(0, Shape::Dot);
    check(BTreeMap::from([("Dot", ())]), Shape::Dot);
    check((), Marker);
}

#[test]
fn whatever_rmp_serde_reads_from_damaged_bytes_is_read_alike() {
    let whole = encode(&everything(4)).unwrap();
    let mut random = Random::new(0).stream("damage").clone();
    let (mut accepted, mut by_ours_alone) = (0, 0);
    for _ in 0..20_000 {
        let mut bytes = whole.clone();
        bytes[random.below(whole.len() as u64) as usize] = random.below(256) as u8;
        let ours = decode::<Everything>(&bytes).ok().map(|value| format!("{value:?}"));
        let theirs = rmp_serde::from_slice::<Everything>(&bytes).ok();
        match theirs {
            Some(value) => assert_eq!(ours, Some(format!("{value:?}")), "{bytes:x?}"),
            // Ours reads a few more conversions, such as a list of options from a string of bytes.
            None => by_ours_alone += u32::from(ours.is_some()),
        }
        accepted += u32::from(ours.is_some());
    }
    assert!((1_000..19_000).contains(&accepted), "{accepted} were accepted");
    assert!(by_ours_alone < 20, "{by_ours_alone} were accepted by ours alone");
    assert!((0..whole.len()).all(|length| decode::<Everything>(&whole[..length]).is_err()));
}

#[test]
fn nesting_stops_at_its_limit() {
    let nested = |depth| [vec![0x91; depth], vec![0]].concat();
    assert!(decode::<serde_json::Value>(&nested(192)).is_ok());
    assert!(decode::<serde_json::Value>(&nested(193)).is_err());
}
