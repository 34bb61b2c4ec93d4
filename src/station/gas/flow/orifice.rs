//! What one opening passes, as a flow of *work*: the pressure of the gas times its volume. That is what
//! raises the pressure of the room that it enters, whatever the gas and however warm.
//!
//! Below the critical ratio of pressures the flow is choked. From there to level, it follows a quarter
//! of an ellipse that has the isentropic law's height at one end and its slope at the other, which is
//! within 0.1% of that law for air and 0.5% for any real gas. Scaled, the ellipse is a circle, so any
//! guess at the flow and the pressures points to a tangent, and Newton's method needs no safeguard.

use crate::station::gas::air::GAS_CONSTANT;

/// Near level the law's slope has no bound, so it is held to this many times that of choked flow. That
/// takes over below 3e-8 of the pressure.
const STEEPEST: f64 = 12_000.0;
/// A bound on the speed of sound, which keeps flows finite for any gas at any temperature.
const FASTEST_M_PER_S: f64 = 1e6;

/// What an opening needs to know of the gas upstream of it.
#[derive(Clone, Copy, Default)]
pub(super) struct Medium {
    /// The internal energy for each unit of pressure times volume, which is 1/(γ − 1).
    pub energy_ratio: f64,
    /// The work that a choked m² passes for each kPa upstream.
    pub choked_w: f64,
    /// The drop in pressure at which it chokes, as a share of that upstream.
    pub choking_drop: f64,
    pub sound_m_per_s: f64,
}

impl Medium {
    /// That of some gas whose pressure times volume is `work_j`, unless it has no pressure.
    pub fn of([moles, capacity, kg]: [f64; 3], work_j: f64) -> Option<Self> {
        let energy_ratio = capacity / (moles * GAS_CONSTANT);
        let gamma = 1.0 + energy_ratio.recip();
        let choking = libm::pow(2.0 / (gamma + 1.0), 2.0 * energy_ratio + 1.0);
        let sound_m_per_s = (gamma * work_j / kg).sqrt().clamp(0.0, FASTEST_M_PER_S);
        let choked_w = sound_m_per_s * choking.sqrt() * 1e3;
        let medium = Self {
            energy_ratio,
            choked_w,
            choking_drop: (gamma * choking).min(1.0),
            sound_m_per_s,
        };
        (choked_w > 0.0 && choked_w.is_finite()).then_some(medium)
    }

    /// The power of its pressure that its density follows when it expands, which is 1/γ.
    pub fn density_power(self) -> f64 {
        self.energy_ratio / (1.0 + self.energy_ratio)
    }

    /// The same gas once it has gone from one pressure to a near one, and so has cooled or warmed.
    pub fn after(self, from_kpa: f64, to_kpa: f64) -> Self {
        let change = (to_kpa - from_kpa) / ((to_kpa + from_kpa) * (1.0 + self.energy_ratio));
        let factor = if change.is_finite() { (1.0 + change).max(0.5) } else { 1.0 };
        Self { choked_w: self.choked_w * factor, ..self }
    }
}

/// The state of the room at one side of an opening.
#[derive(Clone, Copy, Default)]
pub(super) struct Side {
    pub kpa: f64,
    pub medium: Medium,
}

/// An opening between two rooms. A positive flow goes from the first to the second.
#[derive(Clone, Copy, Default)]
pub(super) struct Orifice {
    pub area_m2: f64,
    /// For each side, whether gas from there meets next to no resistance. So it is for gas that enters a
    /// doorway, which then meets the door's one orifice as it leaves.
    pub is_free: [bool; 2],
}

impl Orifice {
    /// The watts for each kPa between sides that are all but level.
    pub fn level_w(self, [first, second]: [Side; 2]) -> f64 {
        self.area_m2 * first.medium.choked_w.max(second.medium.choked_w) * STEEPEST
    }

    pub fn flow_w(self, sides: [Side; 2]) -> f64 {
        let gap_kpa = sides[0].kpa - sides[1].kpa;
        let (from, straight_w) = (usize::from(gap_kpa < 0.0), self.level_w(sides) * gap_kpa);
        if self.is_free[from] {
            return straight_w;
        }
        let Side { kpa, medium } = sides[from];
        let drop = (gap_kpa.abs() / medium.choking_drop).min(kpa);
        let curved_w = self.area_m2 * medium.choked_w * (drop * (2.0 * kpa - drop)).sqrt();
        curved_w.min(straight_w.abs()).copysign(gap_kpa)
    }

    /// The law near a guess, as the watts that each kPa of either side sends to the other. Then how far
    /// the guess is from the law, as a pressure.
    #[inline]
    pub fn tangent(self, sides: [Side; 2], flow_w: f64) -> ([f64; 2], f64) {
        let (from, level_w) = (usize::from(flow_w < 0.0), self.level_w(sides));
        let Side { kpa, medium: Medium { choked_w, choking_drop, .. } } = sides[from];
        let choked_w = choked_w * self.area_m2;
        let back = (kpa - (kpa - sides[1 - from].kpa) / choking_drop).max(0.0);
        let flow = flow_w.abs() / choked_w;
        let radius = (back * back + flow * flow).sqrt();
        let is_curved = radius > 0.0 && flow * choking_drop * level_w > 2.0 * choked_w * radius;
        if self.is_free[from] || !is_curved {
            return ([level_w; 2], (sides[0].kpa - sides[1].kpa - flow_w / level_w).abs());
        }
        let scale = choked_w / (flow * choking_drop);
        let mut rates = [back * scale; 2];
        rates[from] = (radius * choking_drop + back * (1.0 - choking_drop)) * scale;
        (rates, (radius - kpa).abs() * choking_drop)
    }
}
