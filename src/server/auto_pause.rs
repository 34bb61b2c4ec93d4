//! Logs clients as they come and go, and, if asked to, holds a world that has none.

use std::time::{Duration, Instant};

use bevy_ecs::prelude::*;

use super::saves;
use crate::{Clients, Hold, Holds, WallClock};

/// How long a world that has never had a client runs before it is held.
const AFTER_START: Duration = Duration::from_secs(5);
/// How long a world runs on after its last client has left, before it is saved and held.
const AFTER_LAST_CLIENT: Duration = Duration::from_secs(10);

#[derive(Resource, Clone, Copy)]
pub(super) struct AutoPause {
    auto_pause: bool,
    clients: usize,
    had_client: bool,
    empty_since: Option<Instant>,
    holding: bool,
}

impl AutoPause {
    pub(super) fn new(auto_pause: bool) -> Self {
        Self { auto_pause, clients: 0, had_client: false, empty_since: None, holding: false }
    }
}

pub(super) fn follow_clients(world: &mut World) {
    let Some(mut state) = world.get_resource::<AutoPause>().copied() else { return };
    let clients = world.resource::<Clients>().count();
    if clients != state.clients {
        let change = if clients > state.clients { "joined" } else { "left" };
        tracing::info!("a client has {change}; {clients} connected");
        state.clients = clients;
    }

    if clients > 0 {
        (state.had_client, state.empty_since) = (true, None);
        if std::mem::take(&mut state.holding) {
            tracing::info!("auto-pause: resuming, since a client has joined");
            world.resource_mut::<Holds>().release(&Hold::NoClients);
        }
    } else if state.auto_pause && !state.holding {
        let now = world.resource::<WallClock>().now();
        let empty_for = now - *state.empty_since.get_or_insert(now);
        if !state.had_client && empty_for >= AFTER_START {
            tracing::info!("auto-pause: pausing, with no client {AFTER_START:?} after the start");
            state.holding = world.resource_mut::<Holds>().hold(Hold::NoClients).is_ok();
        } else if empty_for >= AFTER_LAST_CLIENT {
            tracing::info!(
                "auto-pause: saving and pausing, {AFTER_LAST_CLIENT:?} after the last client left"
            );
            state.holding = world.resource_mut::<Holds>().hold(Hold::NoClients).is_ok();
            saves::autosave(world);
        }
    }
    *world.resource_mut::<AutoPause>() = state;
}
