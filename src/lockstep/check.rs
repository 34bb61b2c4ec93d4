//! A state that is taken to compare its hash. It is kept, to show what differs if the hashes do.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bevy_ecs::prelude::*;

use super::transfer::SharedSave;
use crate::runtime::journal::later::Later;
use crate::runtime::save::capture::Effort;
use crate::{Activity, Capture, SimClock, StateHash, catch_panic};

/// A check whose hash may still be in the making, beside the steps.
pub(super) struct Check {
    pub(super) position: u64,
    /// How long taking it has stopped the world.
    pub(super) stop: Duration,
    result: Later<Result<Checked, String>>,
}

pub(super) struct Checked {
    pub(super) position: u64,
    pub(super) frame: u64,
    pub(super) digest: u64,
    pub(super) state: Arc<SharedSave>,
    pub(super) bytes: usize,
    pub(super) took: Duration,
}

impl Check {
    pub(super) fn begin(world: &World, position: u64) -> Self {
        let _task = world.resource::<Activity>().begin("a lockstep check");
        let (began, frame) = (Instant::now(), world.resource::<SimClock>().frame_index());
        let state = catch_panic(|| Capture::with(world, Effort::Copy));
        let is_large = matches!(&state, Ok(Ok(state)) if state.is_large());
        let stop = began.elapsed();
        let hash = move || {
            let (began, mut state) = (Instant::now(), state?.map_err(|error| error.to_string())?);
            let parts = state.encoded().map_err(|error| error.to_string())?;
            let bytes = parts.iter().map(|part| part.bytes.len()).sum();
            let (digest, state) = (StateHash::of_parts(parts).whole(), SharedSave::of(state));
            Ok(Checked { position, frame, digest, state, bytes, took: began.elapsed() })
        };
        Self { position, stop, result: Later::start(is_large, Box::new(hash)) }
    }

    pub(super) fn is_done(&self) -> bool {
        self.result.is_done()
    }

    pub(super) fn wait(self) -> Result<Checked, String> {
        self.result.wait().map_err(|cause| format!("the world cannot be hashed: {cause}"))
    }
}
