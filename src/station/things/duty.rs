//! All that a turn needs to know of its device, in eight bytes.

use bevy_ecs::prelude::*;

use crate::station::gas::Dose;

/// A thing's device as it was when the tick began: its heat, and two flags in the bits that leaves
/// free.
#[derive(Component, Clone, Copy, Debug)]
pub(in crate::station) struct Duty(u64);

impl Default for Duty {
    /// That of a thing with no device.
    fn default() -> Self {
        Self::new(true, true, 0.0)
    }
}

impl Duty {
    const ON: u64 = 1 << 63;
    const WORKING: u64 = 1 << 62;

    pub fn new(on: bool, working: bool, heat_j: f64) -> Self {
        let flags = (u64::from(on) * Self::ON) | (u64::from(working) * Self::WORKING);
        Self(Dose::new(heat_j).0 | flags)
    }

    #[inline]
    pub fn is_on(self) -> bool {
        self.0 & Self::ON != 0
    }

    #[inline]
    pub fn is_working(self) -> bool {
        self.0 & Self::WORKING != 0
    }
}

impl From<Duty> for Dose {
    #[inline(always)]
    fn from(duty: Duty) -> Self {
        Self(duty.0)
    }
}
