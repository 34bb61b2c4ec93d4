//! One thing's turn: what it can read, and the effects that it can ask for.

use std::any::TypeId;

use bevy_ecs::prelude::*;
use bevy_ecs::system::SystemParam;

use super::device::Device;
use super::effects::{
    Conversion, Cooling, Destination, Effect, GrantHandler, Port, Queues, Request, TurnId, Vessel,
};
use super::place::{CachedCell, Place};
use super::quarantine::report;
use super::registry::ThingWorldExt;
use crate::station::gas::{
    Air, Atmosphere, CELLS_AHEAD, CellId, DeviceState, Gas, GasTable, HeatSums, Wind,
};
use crate::station::pipes::Pipes;
use crate::station::pos::Pos;
use crate::{Pool, Random, SimClock, SimId, SimRng};

/// The frozen world that turns read.
#[derive(SystemParam)]
pub(super) struct FrozenWorld<'w> {
    atmosphere: Res<'w, Atmosphere>,
    pipes: Res<'w, Pipes>,
    random: Res<'w, Random>,
    clock: Res<'w, SimClock>,
    pool: Res<'w, Pool>,
}

impl FrozenWorld<'_> {
    /// The gases that the kind `kind` converts, if it is among `conversions`.
    pub fn conversion(
        &self,
        conversions: &[(TypeId, Conversion)],
        kind: TypeId,
    ) -> Option<(Gas, Gas)> {
        let (_, conversion) = conversions.iter().find(|(own, _)| *own == kind)?;
        conversion(self.atmosphere.table())
    }

    pub fn context(&self, pass: u32, grant_handler: Option<GrantHandler>) -> TurnContext<'_> {
        TurnContext {
            atmosphere: &self.atmosphere,
            pressures: self.atmosphere.pressures(),
            pipes: &self.pipes,
            random: &self.random,
            step: self.clock.step(),
            dt_s: self.clock.tick_s(),
            pool: &self.pool,
            pass,
            grant_handler,
        }
    }
}

/// The read-only state that the turns of one dispatch share.
#[derive(Clone, Copy)]
pub(super) struct TurnContext<'a> {
    atmosphere: &'a Atmosphere,
    pressures: &'a [f64],
    pipes: &'a Pipes,
    random: &'a Random,
    step: u64,
    dt_s: f64,
    pub pool: &'a Pool,
    pub pass: u32,
    /// Who is told of this kind's draws. It is `None` in `Thing::granted`, when the requests have
    /// been shared out and no more may be made.
    grant_handler: Option<GrantHandler>,
}

impl TurnContext<'_> {
    /// Prefetches the pipe for a later turn. `places` begin with that of the present one.
    #[inline]
    pub fn prefetch_pipe(&self, places: &[Place]) {
        if let Some(next) = places.get(CELLS_AHEAD) {
            self.pipes.prefetch(self.pool, next.0);
        }
    }

    /// Prefetches the air for later turns. `cells` begin with that of the present one.
    #[inline]
    pub fn prefetch_air(&self, cells: &[CachedCell]) {
        if let Some(next) = cells.get(CELLS_AHEAD) {
            self.atmosphere.prefetch(
                self.pool,
                next.0,
                cells.get(2 * CELLS_AHEAD).unwrap_or(next).0,
            );
        }
    }
}

/// A thing's view of the station as it was when the phase began, and its way to change it.
///
/// Effects are applied when the phase ends, in this order: heat, draws and transfers, emitted
/// gas, cooling, and then the rest. An amount that is not a number counts as 0.
pub struct Turn<'a> {
    // Columns that most ticks never read stay behind references, and so out of the cache.
    context: &'a TurnContext<'a>,
    entity: &'a Entity,
    id: &'a SimId,
    place: &'a Place,
    cell: CellId,
    device_state: DeviceState,
    queues: &'a mut Queues,
    heat_j: f64,
    device_heat: bool,
}

impl<'a> Turn<'a> {
    #[inline(always)]
    pub(super) fn begin(
        context: &'a TurnContext<'a>,
        (entity, id, place): (&'a Entity, &'a SimId, &'a Place),
        (CachedCell(cell), device_state): (CachedCell, DeviceState),
        queues: &'a mut Queues,
    ) -> Self {
        Self {
            context,
            entity,
            id,
            place,
            cell,
            device_state,
            queues,
            heat_j: 0.0,
            device_heat: false,
        }
    }

    /// The thing.
    #[inline]
    pub fn entity(&self) -> Entity {
        *self.entity
    }

    /// Its stable id.
    #[inline]
    pub fn id(&self) -> SimId {
        *self.id
    }

    /// Its cell.
    #[inline]
    pub fn pos(&self) -> Pos {
        self.place.0
    }

    /// The length of a tick.
    #[inline]
    pub fn dt_s(&self) -> f64 {
        self.context.dt_s
    }

    /// Whether its [`Device`] is on, and was powered in the tick before or needs no power. A thing
    /// with no device always works.
    #[inline]
    pub fn is_working(&self) -> bool {
        self.device_state.is_working()
    }

    /// The air of its cell. A wall and space read as empty.
    #[inline]
    pub fn air(&self) -> Air {
        self.context.atmosphere.air_in(self.cell)
    }

    /// The pressure of its cell.
    #[inline]
    pub fn pressure_kpa(&self) -> f64 {
        // This cannot panic, so the compiler can drop it from a tick that ignores the result.
        self.context.pressures.get(self.cell.index()).copied().unwrap_or(0.0)
    }

    /// The temperature of its cell.
    #[inline]
    pub fn temperature_k(&self) -> f64 {
        self.air().temperature_k(self.table())
    }

    /// The wind in its cell over the last tick, which [finite flow](crate::station::FlowModel) makes.
    #[inline]
    pub fn wind(&self) -> Wind {
        self.context.atmosphere.wind_in(self.cell)
    }

    /// The gases.
    #[inline]
    pub fn table(&self) -> &'a GasTable {
        self.context.atmosphere.table()
    }

    /// The rest of the station's air.
    #[inline]
    pub fn atmosphere(&self) -> &'a Atmosphere {
        self.context.atmosphere
    }

    /// The station's pipes.
    #[inline]
    pub fn pipes(&self) -> &'a Pipes {
        self.context.pipes
    }

    /// Random numbers that follow from the seed, `purpose`, this thing and this tick alone.
    #[inline]
    pub fn random(&self, purpose: &str) -> SimRng {
        self.context.random.keyed(purpose, *self.id, self.context.step)
    }

    /// The base behaviour: heats its cell by `received_w × heat_ratio × dt`, if it is on, cabled
    /// and powered, and the cell is above the [Armstrong limit](super::ARMSTRONG_LIMIT_KPA).
    /// A second call adds nothing.
    #[inline]
    pub fn device_heat(&mut self) {
        self.device_heat = true;
    }

    /// Heats its cell, or cools it as far as 0 K. A cell with no gas takes none.
    #[inline]
    pub fn heat(&mut self, joules: f64) {
        if joules.is_finite() {
            self.heat_j += joules;
        }
    }

    /// Takes up to `joules` from its cell. Together, coolers never take it below their `floor_k`.
    #[inline]
    pub fn cool(&mut self, joules: f64, floor_k: f64) {
        let cooling = Cooling { cell: self.cell, joules, floor_k };
        self.queues.coolings.push((self.turn_id(), cooling));
    }

    /// Makes new gas in its cell, which the ledger books as added. In a wall or space it is vented.
    ///
    /// # Panics
    /// If `air` has a gas that the table lacks.
    #[inline]
    pub fn emit(&mut self, air: &Air) {
        assert!(self.table().covers(air), "the emitted air has a gas that the table lacks");
        self.queues.emissions.push(self.turn_id(), self.cell, self.table(), air);
    }

    /// Asks for `moles` of a gas from its cell. If more is asked for than there is, all share it in
    /// proportion. [`Thing::granted`](super::Thing::granted) gets all of this turn's draws at once.
    ///
    /// # Panics
    /// In `granted`.
    #[inline]
    pub fn draw(&mut self, gas: Gas, moles: f64) {
        let (turn_id, grant_handler) = (self.turn_id(), self.grant_handler());
        let requests = &self.queues.requests;
        let latest = requests.effects.iter().enumerate().rev();
        let mut own = latest.take_while(|(_, (owner, _))| *owner == turn_id);
        match own.find(|(_, (_, request))| matches!(request.to, Destination::Thing(..))) {
            Some((index, _)) => {
                let mut air = requests.parcel(index).air();
                air.set_moles(gas, air.moles(gas) + moles.max(0.0));
                requests.parcel(index).set(&air);
            }
            None => {
                let to = Destination::Thing(grant_handler, *self.place, self.device_state);
                let (request, mut air) =
                    (Request { from: Vessel::Cell(self.cell), to }, Air::EMPTY);
                air.set_moles(gas, moles);
                self.queues.requests.push(turn_id, request, self.table(), &air);
            }
        }
    }

    /// Asks for the moles of `wanted` to be moved, at their source's temperature. It shares the
    /// source with draws and other transfers. With no pipe at a pipe's end, nothing moves.
    ///
    /// # Panics
    /// In [`Thing::granted`](super::Thing::granted).
    #[inline]
    pub fn transfer(&mut self, from: Port, to: Port, wanted: &Air) {
        self.grant_handler();
        if let Some((from, to)) = self.vessel(from).zip(self.vessel(to))
            && from != to
            && wanted.total_moles() > 0.0
        {
            let request = Request { from, to: Destination::Vessel(to) };
            self.queues.requests.push(self.turn_id(), request, self.table(), wanted);
        }
    }

    /// Switches its [`Device`] on or off from the next tick. It costs nothing if that is no change.
    #[inline]
    pub fn switch(&mut self, on: bool) {
        if on != self.device_state.is_on() {
            self.effect(move |thing: Entity, world: &mut World| {
                if let Some(&device) = world.get::<Device>(thing) {
                    world.entity_mut(thing).insert(device.switched(on));
                }
            });
        }
    }

    /// Spawns a thing, which ticks from the next tick on. If there is no room, that is a fault of
    /// this thing, which ticks on.
    #[inline]
    pub fn spawn(&mut self, at: Pos, thing: impl Bundle) {
        self.effect(move |source: Entity, world: &mut World| {
            if let Err(error) = world.spawn_thing(at, thing) {
                report(world, source, &format!("it could not spawn a thing: {error}"));
            }
        });
    }

    /// Despawns this thing.
    #[inline]
    pub fn despawn(&mut self) {
        self.effect(|thing: Entity, world: &mut World| _ = world.try_despawn(thing));
    }

    /// Asks for an effect of any other kind.
    #[inline]
    pub fn effect(&mut self, effect: impl Effect) {
        let apply = Box::new(move |source, world: &mut World| effect.apply(source, world));
        self.queues.customs.push((self.turn_id(), Some(apply)));
    }

    /// Ends a turn that did not panic, and returns whether its device gives its heat.
    #[inline(always)]
    pub(super) fn end(self, other_heat: &mut HeatSums) -> bool {
        if self.heat_j != 0.0 {
            other_heat.add(self.cell, self.heat_j);
        }
        self.device_heat
    }

    #[inline]
    pub(super) fn turn_id(&self) -> TurnId {
        TurnId { id: *self.id, entity: *self.entity, pass: self.context.pass }
    }

    #[inline]
    fn grant_handler(&self) -> GrantHandler {
        self.context.grant_handler.expect("a thing should not draw or transfer gas in `granted`")
    }

    #[inline]
    fn vessel(&self, port: Port) -> Option<Vessel> {
        match port {
            Port::Cell(pos) => Some(Vessel::Cell(self.cell_at(pos))),
            Port::Pipe(pos) => self.pipes().vessel(pos).map(Vessel::Pipe),
        }
    }

    #[inline]
    fn cell_at(&self, pos: Pos) -> CellId {
        if pos == self.pos() { self.cell } else { self.atmosphere().cell(pos) }
    }
}

impl std::fmt::Debug for Turn<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Turn").field("id", self.id).finish_non_exhaustive()
    }
}
