//! One room of the network, and the volumes of gas that come to it and leave it.
//!
//! A *volume* here is the room that gas would take up, in cells, if it were brought to 1 kPa with no heat
//! passing. Gas keeps its volume however the room's pressure changes, so carrying gas by volume cools
//! what expands and warms what is squeezed, by just as much as it should.

use crate::station::gas::CELL_VOLUME_L;
use crate::station::gas::flow::orifice::Medium;

/// Below this relative change of pressure, a difference of volumes would be mostly rounding.
const LEAST_CHANGE: f64 = 1e-5;

#[derive(Clone, Copy, Default)]
pub(in crate::station::gas::flow) struct Room {
    pub cells: f64,
    /// Whether it is the one cell of an open door.
    pub is_doorway: bool,
    pub kpa: f64,
    /// The moles, heat capacity and mass of its gas.
    pub gas: [f64; 3],
    pub medium: Medium,
    /// What a cruder guess gave for the end of the step that is being tried.
    pub(super) expected_kpa: f64,
    pub(super) step: Step,
    pub tick: Tick,
}

/// What a room comes to if the step that is being tried is accepted.
#[derive(Clone, Copy, Default)]
pub(super) struct Step {
    start_volume: f64,
    pub volume: f64,
    /// The volume of the gas that brings or takes a joule of work. With this, the volumes add up.
    pub volume_per_j: f64,
    gas: [f64; 3],
    pub medium: Medium,
}

/// What happens to a room over a tick.
#[derive(Clone, Copy, Default)]
pub(in crate::station::gas::flow) struct Tick {
    /// That of its gas when the tick began, which all its volumes go by.
    density_power: f64,
    pub start_volume: f64,
    pub mean_volume: f64,
    pub end_volume: f64,
    /// The highest speed of sound that its gas has had.
    pub sound_m_per_s: f64,
}

impl Room {
    pub fn new(cells: f64, is_doorway: bool) -> Self {
        Self { cells, is_doorway, ..Self::default() }
    }

    /// Sets what it holds when a tick begins.
    pub fn fill(&mut self, gas: [f64; 3], kpa: f64) {
        (self.gas, self.kpa) = (gas, kpa);
    }

    /// Its pressure times its volume.
    pub fn work_j(&self) -> f64 {
        self.kpa * self.cells * CELL_VOLUME_L
    }

    /// The work that raises its pressure by a kPa.
    pub(super) fn j_per_kpa(&self) -> f64 {
        self.medium.density_power() * self.cells * CELL_VOLUME_L
    }

    /// How many times its gas would do this work.
    pub fn cells_for(&self, joules: f64) -> f64 {
        if self.kpa > 0.0 { joules / self.work_j() } else { 0.0 }
    }

    fn volume_at(&self, kpa: f64) -> f64 {
        self.cells * libm::pow(kpa, self.tick.density_power)
    }

    pub(super) fn begin_tick(&mut self, usual: Medium) {
        self.medium = Medium::of(self.gas, self.work_j()).unwrap_or(usual);
        let (density_power, sound_m_per_s) =
            (self.medium.density_power(), self.medium.sound_m_per_s);
        self.tick = Tick { density_power, sound_m_per_s, ..Tick::default() };
        self.tick.start_volume = self.volume_at(self.kpa);
        (self.step.start_volume, self.step.medium) = (self.tick.start_volume, self.medium);
    }

    /// Finds the volumes of a step that ends at `kpa`.
    pub(super) fn expand_to(&mut self, kpa: f64) {
        let (before, after) = (self.step.start_volume, self.volume_at(kpa));
        let per_kpa = if (kpa - self.kpa).abs() > LEAST_CHANGE * kpa {
            (after - before) / (kpa - self.kpa)
        } else if kpa > 0.0 {
            self.tick.density_power * (after + before) / (kpa + self.kpa)
        } else {
            0.0
        };
        (self.step.volume, self.step.volume_per_j) = (after, per_kpa.max(0.0) / self.j_per_kpa());
    }

    pub(super) fn take_gas(&mut self, gas: [f64; 3], kpa: f64) {
        let medium = Medium::of(gas, kpa * self.cells * CELL_VOLUME_L);
        (self.step.gas, self.step.medium) = (gas, medium.unwrap_or(self.medium));
    }

    /// Ends a step that took this share of the tick, and whose solve gave it `kpa`.
    pub(super) fn accept(&mut self, kpa: f64, share: f64) {
        let Step { start_volume, volume, gas, medium, .. } = self.step;
        self.tick.mean_volume += share * (start_volume + volume) / 2.0;
        self.tick.end_volume = volume;
        self.tick.sound_m_per_s = self.tick.sound_m_per_s.max(medium.sound_m_per_s);
        (self.kpa, self.gas, self.medium, self.step.start_volume) = (kpa, gas, medium, volume);
    }
}
