//! Values that glide from one state to the next.

use bevy_app::{App, PreUpdate};
use bevy_ecs::component::Mutable;
use bevy_ecs::prelude::*;

use super::Shown;
use super::present::PresentationClock;
use super::state::Interval;

/// How a mirrored value gets from one state to the next.
pub trait Blend {
    /// The value `share` of the way to `to`, for a share from 0 to 1.
    #[must_use]
    fn blend(&self, to: &Self, share: f32) -> Self;

    /// Whether the change to `to` is a jump, which is shown at once when the clock reaches it.
    fn is_teleport(&self, _to: &Self) -> bool {
        false
    }

    /// The least simulated time that the change to `to` is spread over. A value that changes in
    /// every step needs none. One that changes once a tick, or once a cell, glides all the time if
    /// it gives that interval here, and then shows late by as much.
    fn spread_s(&self, _to: &Self) -> f64 {
        0.0
    }
}

/// The systems that set blended values.
#[derive(SystemSet, Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Blending;

/// The way that an entity's `V` is on.
#[derive(Component)]
struct Glide<V: Shown> {
    from: V,
    to: V,
    during: Interval,
    /// The clock's count of snaps when it began.
    snaps: u64,
    has_arrived: bool,
}

impl<V: Shown + Blend> Glide<V> {
    fn value_at(&self, now_s: f64) -> V {
        let Interval { from_s, to_s } = self.during;
        if self.has_arrived || now_s >= to_s {
            return self.to.clone();
        }
        self.from.blend(&self.to, ((now_s - from_s) / (to_s - from_s)).max(0.0) as f32)
    }
}

/// How the window treats new values of one type.
pub(super) struct Treatment<V> {
    /// Takes out the rows whose values can glide during an interval, and sets those on their way.
    pub(super) aim: Option<fn(&mut World, &mut Vec<(Entity, V)>, Interval)>,
    /// Ends any glide of an entity whose value is about to be set or removed.
    pub(super) stop: fn(&mut World, Entity),
}

impl<V> Clone for Treatment<V> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<V> Copy for Treatment<V> {}

pub(super) fn plain<V>() -> Treatment<V> {
    Treatment { aim: None, stop: |_, _| {} }
}

pub(super) fn blended<V: Shown + Blend>() -> Treatment<V> {
    let stop = |world: &mut World, entity| {
        if let Some(mut glide) = world.get_mut::<Glide<V>>(entity) {
            glide.has_arrived = true;
        }
    };
    Treatment { aim: Some(aim::<V>), stop }
}

fn aim<V: Shown + Blend>(world: &mut World, rows: &mut Vec<(Entity, V)>, interval: Interval) {
    let snaps = world.resource::<PresentationClock>().snaps;
    let mut gliders = world.query::<(&V, Option<&mut Glide<V>>)>();
    let mut gliders = gliders.query_mut(&mut *world);
    let mut first_glides = Vec::new();
    rows.retain(|(entity, to)| {
        let Ok((shown, glide)) = gliders.get_mut(*entity) else { return true };
        let under_way = glide.as_deref().filter(|glide| !glide.has_arrived);
        let last = under_way.map_or(shown, |glide| &glide.to);
        if last.is_teleport(to) {
            return true;
        }
        let to_s = interval.to_s.max(interval.from_s + last.spread_s(to));
        let new = Glide {
            from: match under_way {
                Some(old) if old.snaps == snaps => old.value_at(interval.from_s),
                _ => last.clone(),
            },
            to: to.clone(),
            during: Interval { to_s, ..interval },
            snaps,
            has_arrived: false,
        };
        match glide {
            Some(mut glide) => *glide = new,
            None => first_glides.push((*entity, new)),
        }
        false
    });
    world.insert_batch(first_glides);
}

pub(super) fn set_up<V: Shown<Mutability = Mutable> + Blend>(app: &mut App) {
    let glide = |clock: Res<PresentationClock>, mut all: Query<(&mut V, &mut Glide<V>)>| {
        for (mut shown, mut glide) in &mut all {
            if !glide.has_arrived {
                // A glide that began before the clock jumped has no place in the new time.
                let is_cut_short = clock.snaps != glide.snaps;
                glide.has_arrived = is_cut_short || clock.elapsed_s() >= glide.during.to_s;
                shown.set_if_neq(glide.value_at(clock.elapsed_s()));
            }
        }
    };
    app.add_systems(PreUpdate, glide.in_set(Blending));
}
