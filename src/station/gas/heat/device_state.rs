//! All that a tick needs to know of one device, packed into one word. Dispatch is bound by memory,
//! so the flags share the word with the heat. Only this module knows the layout:
//!
//! | bits | hold |
//! |---|---|
//! | 63 | whether the device is switched on |
//! | 62 | whether it is working |
//! | 61 | whether its heat is *large* |
//! | 0 to 60 | its heat in a tick: quanta of 2⁻³² J, or if large, bits 2 to 62 of its `f64` |

use bevy_ecs::prelude::Component;

use super::fixed_point::{MOST_J, SMALL_QUANTA, to_quanta};

const ON: u64 = 1 << 63;
const WORKING: u64 = 1 << 62;
const LARGE: u64 = 1 << 61;
const HEAT_MASK: u64 = LARGE - 1;

/// A thing's device as it was when the tick began: whether it is on, whether it works, and the heat
/// that it gives. The heat is converted to fixed point when it changes, and not in every tick.
#[derive(Component, Clone, Copy, Debug)]
pub(in crate::station) struct DeviceState(u64);

impl Default for DeviceState {
    /// A thing with no device is on, works, and gives no heat.
    fn default() -> Self {
        Self::new(true, true, 0.0)
    }
}

impl DeviceState {
    /// The most devices whose heat is added at once.
    pub const BLOCK: usize = 256;

    /// Packs a device's state. `heat_j` must not be negative or NaN.
    pub fn new(on: bool, working: bool, heat_j: f64) -> Self {
        let heat_j = heat_j.min(MOST_J);
        let heat = match u64::try_from(to_quanta(heat_j)) {
            Ok(quanta @ ..SMALL_QUANTA) => quanta,
            _ => heat_j.to_bits() >> 2 | LARGE,
        };
        Self(heat | (u64::from(on) * ON) | (u64::from(working) * WORKING))
    }

    #[inline]
    pub fn is_on(self) -> bool {
        self.0 & ON != 0
    }

    #[inline]
    pub fn is_working(self) -> bool {
        self.0 & WORKING != 0
    }

    pub(super) fn heat_quanta(self) -> i128 {
        let heat = self.0 & HEAT_MASK;
        match self.0 & LARGE {
            0 => heat.into(),
            _ => to_quanta(f64::from_bits(heat << 2)),
        }
    }

    /// Its heat in quanta, unless these bits say that it [is large](Self::is_large).
    #[inline(always)]
    pub(super) fn heat_bits(self) -> u64 {
        self.0 & (LARGE | HEAT_MASK)
    }

    /// Whether any of the [`heat_bits`](Self::heat_bits) whose bitwise OR is `union` are no quanta.
    #[inline(always)]
    pub(super) fn is_large(union: u64) -> bool {
        union & LARGE != 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FLAGS: [(bool, bool); 4] = [(false, false), (false, true), (true, false), (true, true)];
    /// One quantum under 2¹⁵ J, the least heat that is large.
    const MOST_SMALL_J: f64 = 32_768.0 - 1.0 / (1_u64 << 32) as f64;

    #[test]
    fn each_field_has_the_bits_that_the_table_gives_it() {
        assert_eq!(size_of::<DeviceState>(), 8);
        assert_eq!(DeviceState::new(true, false, 0.0).0, 1 << 63);
        assert_eq!(DeviceState::new(false, true, 0.0).0, 1 << 62);
        assert_eq!(DeviceState::new(false, false, 1.0).0, 1 << 32);
        let large = DeviceState::new(false, false, 32_768.0);
        assert_eq!(large.0, 1 << 61 | 32_768_f64.to_bits() >> 2);
    }

    #[test]
    fn flags_and_heat_of_any_size_do_not_disturb_each_other() {
        for (on, working) in FLAGS {
            for heat_j in [0.0, 1e-9, 0.1, MOST_SMALL_J, 32_768.0, 1e9, MOST_J, f64::INFINITY] {
                let state = DeviceState::new(on, working, heat_j);
                assert_eq!((state.is_on(), state.is_working()), (on, working));
                assert_eq!(state.heat_quanta(), to_quanta(heat_j.min(MOST_J)));
                assert_eq!(state.heat_bits() != 0, heat_j > 0.0);
                assert_eq!(DeviceState::is_large(state.heat_bits()), heat_j > MOST_SMALL_J);
            }
        }
    }
}
