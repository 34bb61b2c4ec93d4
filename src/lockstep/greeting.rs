//! What each side says of itself first, and whether the two can share a world.

use bevy_ecs::prelude::*;

use super::wire::{Hello, one_line};
use crate::ModelVersion;
use crate::runtime::save::parts::Parts;

/// A refusal names this many of the types that one side lacks.
const MOST_NAMED: usize = 8;
/// This part comes with the server, which only the host may have. It is empty without a scenario's
/// rules, and a follower that cannot load a world's rules says so then.
const RULES: &str = "scenario.rules";

pub(super) fn hello(world: &World, name: &str) -> Hello {
    let keys = world.resource::<Parts>().keys().filter(|&key| key != RULES);
    Hello {
        name: name.to_owned(),
        model: world.resource::<ModelVersion>().as_str().to_owned(),
        parts: keys.map(str::to_owned).collect(),
    }
}

/// Says all that differs between the two programs.
pub(super) fn compare(host: &Hello, follower: &Hello) -> Result<(), String> {
    let mut differences = Vec::new();
    if host.model != follower.model {
        let [host, follower] = [host, follower].map(|side| one_line(&side.model, 100));
        differences.push(format!("the host's model is `{host}`, and the follower's `{follower}`"));
    }
    for (side, has, lacks) in [("host", host, follower), ("follower", follower, host)] {
        let only: Vec<_> = has.parts.iter().filter(|key| !lacks.parts.contains(key)).collect();
        let named: Vec<_> = only.iter().take(MOST_NAMED).map(|key| one_line(key, 60)).collect();
        let more = match only.len() - named.len() {
            0 => String::new(),
            more => format!(" and {more} more"),
        };
        if !only.is_empty() {
            differences.push(format!("only the {side} saves `{}`{more}", named.join("`, `")));
        }
    }
    if differences.is_empty() { Ok(()) } else { Err(differences.join("; ")) }
}
