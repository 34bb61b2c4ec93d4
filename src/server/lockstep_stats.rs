//! What the status says of lockstep.

use serde_json::{Value, json};

use crate::lockstep::{Desync, FollowerStatus, LockstepStatus, Side};

pub(super) fn to_json(status: &LockstepStatus) -> Value {
    json!({
        "side": if status.side == Side::Host { "host" } else { "follower" },
        "followers": status.followers,
        "connected": status.connected,
        "behind_steps": status.behind_steps,
        "desyncs": status.desyncs,
        "last_desync": status.last_desync.as_ref().map(desync),
        "bytes_sent": status.bytes_sent,
        "bytes_received": status.bytes_received,
        "each": Value::Array(status.each.iter().map(follower).collect()),
        "progress": status.progress.map(f64::from),
        "error": status.error,
        "gave_up": status.gave_up,
    })
}

fn follower(follower: &FollowerStatus) -> Value {
    json!({
        "id": follower.id,
        "name": &*follower.name,
        "state": follower.state,
        "behind_steps": follower.behind_steps,
        "behind_s": follower.behind_s,
        "desyncs": follower.desyncs,
    })
}

fn desync(desync: &Desync) -> Value {
    json!({
        "follower": desync.follower,
        "frame": desync.frame,
        "agreed_frame": desync.agreed_frame,
        "part": desync.part,
        "entity": desync.entity,
        "field": desync.field,
        "text": desync.text,
        "folder": desync.folder.as_ref().map(|folder| folder.display().to_string()),
    })
}
