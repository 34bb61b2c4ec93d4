//! One tick's exchange of heat between a pipe network and all that its radiators touch.
//!
//! The radiators of a network are solved together, since heat may pass from one to another through
//! gas that could hold only a little of it. Each temperature counts at a weighted mean of its start and
//! its end. The weight makes that exact for two bodies, and keeps any number of them from ringing.

/// Newton's method takes the most rounds where radiation outweighs all else, at a quarter off in each.
const MOST_ROUNDS: usize = 200;

/// Air that has a temperature.
#[derive(Clone, Copy)]
pub(super) struct Body {
    pub kelvin: f64,
    pub j_per_k: f64,
}

/// The air of a cell, and what all its radiators conduct.
#[derive(Clone, Copy)]
pub(super) struct Cell {
    pub air: Body,
    pub w_per_k: f64,
}

/// What the radiators in space conduct and radiate to. A vacuum is at 0 K.
#[derive(Clone, Copy, Default)]
pub(super) struct Outside {
    pub kelvin: f64,
    pub w_per_k: f64,
    pub w_per_k4: f64,
}

impl Outside {
    /// What it takes from radiators at this temperature.
    pub fn takes_w(self, kelvin: f64) -> f64 {
        let own = self.kelvin;
        let radiated = self.w_per_k4 * (kelvin * kelvin + own * own) * (kelvin + own);
        (self.w_per_k + radiated) * (kelvin - own)
    }

    /// How much more it takes for each kelvin more.
    fn slope_w_per_k(self, kelvin: f64) -> f64 {
        self.w_per_k + 4.0 * self.w_per_k4 * kelvin * kelvin * kelvin
    }
}

/// The solution for one network.
pub(super) struct Exchange {
    network: Body,
    dt_s: f64,
    /// How much the end of the tick counts in a mean, from 0.5 to 1.
    weight: f64,
    /// How far the network's mean temperature lies above its first.
    rise_k: f64,
}

impl Exchange {
    pub fn solve(network: Body, cells: &[Cell], outside: Outside, dt_s: f64) -> Self {
        let mut this = Self { network, dt_s, weight: 1.0, rise_k: 0.0 };
        if cells.is_empty() && outside.kelvin == 0.0 {
            // In a vacuum, T⁻³ grows at a steady rate.
            let share = outside.takes_w(network.kelvin) * dt_s / (network.j_per_k * network.kelvin);
            this.rise_k = network.kelvin * libm::expm1(-libm::log1p(3.0 * share) / 3.0);
            return this;
        }
        let hottest_k = cells.iter().map(|cell| cell.air.kelvin).fold(outside.kelvin, f64::max);
        let hottest_k = hottest_k.max(network.kelvin);
        let w_per_k = cells.iter().map(|cell| cell.w_per_k).sum::<f64>();
        let quickest = cells.iter().map(|cell| cell.w_per_k / cell.air.j_per_k).fold(0.0, f64::max);
        // No gap closes at a higher rate than this.
        let rate = (w_per_k + outside.slope_w_per_k(hottest_k)) / network.j_per_k + quickest;
        this.weight = weight_of_end(rate * dt_s);

        // The surplus is convex in the rise, so from above each round stays above the root.
        this.rise_k = hottest_k - network.kelvin;
        let cells_j_per_k = cells.iter().map(|cell| this.j_per_k(cell)).sum::<f64>();
        for _ in 0..MOST_ROUNDS {
            let mean_k = network.kelvin + this.rise_k;
            let to_cells_j = cells.iter().map(|cell| this.cell_gains_j(cell)).sum::<f64>();
            let surplus_j = this.network_gains_j() + to_cells_j + outside.takes_w(mean_k) * dt_s;
            let slope = network.j_per_k / this.weight
                + cells_j_per_k
                + outside.slope_w_per_k(mean_k) * dt_s;
            match this.rise_k - surplus_j / slope {
                lower if lower < this.rise_k => this.rise_k = lower,
                _ => break,
            }
        }
        this
    }

    pub fn network_gains_j(&self) -> f64 {
        self.network.j_per_k * self.rise_k / self.weight
    }

    pub fn cell_gains_j(&self, cell: &Cell) -> f64 {
        self.j_per_k(cell) * (self.network.kelvin - cell.air.kelvin + self.rise_k)
    }

    /// What a cell gains for each kelvin by which the network's mean is above its own start.
    fn j_per_k(&self, cell: &Cell) -> f64 {
        let passed = cell.w_per_k * self.dt_s;
        passed / (1.0 + self.weight * passed / cell.air.j_per_k)
    }
}

/// The weight with which a gap shrinks by just the factor e^−`decay`.
fn weight_of_end(decay: f64) -> f64 {
    // For a slow decay the two quotients are nearly equal, and their difference would be rounding.
    if decay < 1e-3 { 0.5 + decay / 12.0 } else { -libm::expm1(-decay).recip() - decay.recip() }
}
