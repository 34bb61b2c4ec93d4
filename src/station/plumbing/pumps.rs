//! The kinds that join two pipe networks: from that of their cell to that of their outlet.

use bevy_ecs::prelude::*;
use bevy_platform::collections::HashMap;
use bevy_reflect::Reflect;
use serde::{Deserialize, Serialize};

use crate::input::{amount, optional_amount};
use crate::station::phases::Phase;
use crate::station::pipes::{PipeNetwork, Pipes};
use crate::station::pos::Pos;
use crate::station::things::{
    Device, Intake, Outlet, Place, Port, Thing, Ticking, Turn, clamp_amount,
};

/// The networks at both ends, if each end has a pipe and they are not one volume.
fn ends(pipes: &Pipes, from: Pos, to: Pos) -> Option<(PipeNetwork<'_>, PipeNetwork<'_>)> {
    pipes.network(from).zip(pipes.network(to)).filter(|(from, to)| from.first() != to.first())
}

/// A `pump`: moves a volume of its network's gas each second, uphill too.
#[derive(Component, Reflect, Serialize, Deserialize, Clone, Copy, Debug, PartialEq)]
#[require(Outlet, Device)]
#[reflect(Component)]
#[non_exhaustive]
pub struct Pump {
    /// How much it moves, at the source's pressure.
    #[serde(deserialize_with = "amount")]
    pub litres_per_s: f64,
    /// The pressure on its far side at which it stalls. With none, it never does.
    #[serde(
        default,
        deserialize_with = "optional_amount",
        skip_serializing_if = "Option::is_none"
    )]
    pub max_kpa: Option<f64>,
}

impl Pump {
    /// A pump of this rate, which never stalls.
    pub fn new(litres_per_s: f64) -> Self {
        Self { litres_per_s, max_kpa: None }
    }

    /// Makes it stall at this pressure on its far side.
    #[must_use]
    pub fn with_max_kpa(self, max_kpa: f64) -> Self {
        Self { max_kpa: Some(clamp_amount(max_kpa)), ..self }
    }
}

impl Thing for Pump {
    const KIND: &'static str = "pump";
    const PHASE: Phase = Phase::Pipes;
    const BATCH: usize = 256;
    type Needs = &'static Outlet;

    fn tick(&mut self, &Outlet(to): &Outlet, turn: &mut Turn) {
        turn.device_heat();
        if let Some((source, sink)) =
            ends(turn.pipes(), turn.pos(), to).filter(|_| turn.is_working())
        {
            let mut share = (self.litres_per_s * turn.dt_s() / source.volume_l()).clamp(0.0, 1.0);
            if let Some(max_kpa) = self.max_kpa {
                let room =
                    sink.air().share_to_reach(turn.table(), sink.volume_l(), source.air(), max_kpa);
                share = share.min(room / f64::from(sink.limited_feeds().max(1)));
            }
            turn.transfer(Port::Pipe(turn.pos()), Port::Pipe(to), &source.air().scaled(share));
        }
    }
}

/// A `valve`: while it is open and works, its two networks are one volume.
#[derive(Component, Reflect, Serialize, Deserialize, Clone, Copy, Debug, PartialEq, Eq)]
#[require(Outlet, Device)]
#[reflect(Component)]
#[serde(default)]
#[non_exhaustive]
pub struct Valve {
    /// Whether it is open, as it is by default.
    pub open: bool,
}

impl Valve {
    /// A valve that is open or shut.
    pub fn new(open: bool) -> Self {
        Self { open }
    }
}

impl Default for Valve {
    fn default() -> Self {
        Self::new(true)
    }
}

impl Thing for Valve {
    const KIND: &'static str = "valve";
    const PHASE: Phase = Phase::Pipes;
    type Needs = ();
}

type TwoEnded<'w, 's, T> = Query<
    'w,
    's,
    (&'static T, &'static Place, &'static Outlet, &'static Device, &'static Intake),
    Ticking,
>;

pub(super) fn open_valves(valves: TwoEnded<Valve>, mut pipes: ResMut<Pipes>) {
    let open =
        valves.iter().filter(|(valve, .., device, intake)| valve.open && device.works_with(intake));
    pipes.join(open.map(|(_, from, to, ..)| (from.0, to.0)));
}

/// A `regulator`: lets gas flow downhill until the network of its outlet holds a pressure.
#[derive(Component, Reflect, Serialize, Deserialize, Clone, Copy, Debug, PartialEq)]
#[require(Outlet, Device)]
#[reflect(Component)]
#[non_exhaustive]
pub struct Regulator {
    /// The pressure at which it stops.
    #[serde(deserialize_with = "amount")]
    pub target_kpa: f64,
}

impl Regulator {
    /// A regulator that stops at `target_kpa`.
    pub fn new(target_kpa: f64) -> Self {
        Self { target_kpa }
    }
}

/// How many regulators have gas to pass out of each network, and into it. Each passes only its
/// part of what it would alone, so that together they neither overshoot nor work uphill. Pumps that
/// can stall count among those that pass gas into it.
#[derive(Resource, Default, Debug)]
pub struct RegulatorCounts(HashMap<Pos, [u32; 2]>);

pub(super) fn count_regulators(
    (regulators, pumps): (TwoEnded<Regulator>, TwoEnded<Pump>),
    (mut pipes, atmosphere): (ResMut<Pipes>, Res<crate::station::gas::Atmosphere>),
    mut counts: ResMut<RegulatorCounts>,
) {
    counts.0.clear();
    for (regulator, from, to, device, intake) in &regulators {
        let Some((from, to)) = ends(&pipes, from.0, to.0) else { continue };
        let [from_kpa, to_kpa] = [from, to].map(|network| network.pressure_kpa(atmosphere.table()));
        if device.works_with(intake) && to_kpa < from_kpa.min(regulator.target_kpa) {
            counts.0.entry(from.first()).or_default()[0] += 1;
            counts.0.entry(to.first()).or_default()[1] += 1;
        }
    }
    let limited = || pumps.iter().filter(|(pump, ..)| pump.max_kpa.is_some());
    for (pump, from, to, device, intake) in limited() {
        let Some((from, to)) = ends(&pipes, from.0, to.0) else { continue };
        let [from_kpa, to_kpa] = [from, to].map(|network| network.pressure_kpa(atmosphere.table()));
        if device.works_with(intake) && from_kpa > 0.0 && Some(to_kpa) < pump.max_kpa {
            counts.0.entry(to.first()).or_default()[1] += 1;
        }
    }
    // A pump's turn gets no resource, so it reads the count from the network that it fills.
    for (_, _, to, ..) in limited() {
        let count = pipes.network(to.0).and_then(|to| counts.0.get(&to.first()));
        pipes.set_limited_feeds(to.0, count.map_or(0, |count| count[1]));
    }
}

impl Thing for Regulator {
    const KIND: &'static str = "regulator";
    const PHASE: Phase = Phase::Pipes;
    const BATCH: usize = 128;
    type Needs = (&'static Outlet, Res<'static, RegulatorCounts>);

    fn tick(&mut self, (&Outlet(outlet), counts): (&Outlet, &RegulatorCounts), turn: &mut Turn) {
        turn.device_heat();
        let Some((from, to)) = ends(turn.pipes(), turn.pos(), outlet).filter(|_| turn.is_working())
        else {
            return;
        };
        let count = |network: PipeNetwork, way: usize| {
            f64::from(counts.0.get(&network.first()).map_or(1, |counts| counts[way].max(1)))
        };
        let (table, outgoing, incoming) = (turn.table(), count(from, 0), count(to, 1));
        // The flow is worked out as if this regulator had its part of each network to itself.
        let (source, source_l) = (from.air().scaled(1.0 / outgoing), from.volume_l() / outgoing);
        let (sink, sink_l) = (to.air().scaled(1.0 / incoming), to.volume_l() / incoming);
        let to_target = sink.share_to_reach(table, sink_l, &source, self.target_kpa);
        let share = to_target.min(sink.share_to_level(table, sink_l, &source, source_l));
        turn.transfer(Port::Pipe(turn.pos()), Port::Pipe(outlet), &source.scaled(share));
    }
}
