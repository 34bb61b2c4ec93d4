//! What the status says of the history.

use bevy_ecs::prelude::*;
use serde_json::{Value, json};

use crate::{History, HistorySpan};

/// The figures of a [`History`] at one moment.
#[derive(Clone, Debug)]
pub(super) struct HistoryStats {
    pub(super) oldest_frame: u64,
    pub(super) newest_frame: u64,
    pub(super) bytes: usize,
    budget_bytes: usize,
    keyframes: usize,
    pub(super) in_past: bool,
    span: u64,
    spans: Vec<HistorySpan>,
    pub(super) seeking: Option<(u64, f64)>,
    error: Option<String>,
}

impl HistoryStats {
    pub(super) fn of(world: &World) -> Option<Self> {
        let history = world.get_resource::<History>()?;
        Some(Self {
            oldest_frame: history.oldest_frame(),
            newest_frame: history.newest_frame(),
            bytes: history.bytes(),
            budget_bytes: history.budget(),
            keyframes: history.keyframes(),
            in_past: history.is_in_past(),
            span: history.span().id,
            spans: history.spans().collect(),
            seeking: history.seeking(),
            error: history.error().map(str::to_owned),
        })
    }

    pub(super) fn to_json(&self) -> Value {
        json!({
            "oldest_frame": self.oldest_frame,
            "newest_frame": self.newest_frame,
            "bytes": self.bytes,
            "budget_bytes": self.budget_bytes,
            "keyframes": self.keyframes,
            "in_past": self.in_past,
            "span": self.span,
            "spans": self.spans,
            "seeking": self.seeking.map(|(frame, done)| json!({ "frame": frame, "progress": done })),
            "error": self.error,
        })
    }
}
