//! The saved form of the pipes, which names each network by its first cell.

use bevy_ecs::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Contents, Pipes};
use crate::input::amount;
use crate::runtime::save::diff::Changes;
use crate::runtime::save::msgpack::Tree;
use crate::station::gas::Air;
use crate::station::lattice::{Lattice, Run, SharedRuns, compare_runs};
use crate::station::pos::Pos;
use crate::{Detached, SavedPart, SimId};

/// The pipes, as they are saved.
#[derive(Serialize, Deserialize, Default)]
pub(in crate::station) struct SavedPipes<P = Vec<Run<()>>> {
    pipes: P,
    networks: Vec<SavedNetwork>,
    tanks: Vec<SavedTank>,
    burst: Vec<Pos>,
}

#[derive(Serialize, Deserialize)]
struct SavedNetwork {
    at: Pos,
    air: Air,
    strain: u32,
}

#[derive(Serialize, Deserialize)]
struct SavedTank {
    id: SimId,
    at: Pos,
    #[serde(deserialize_with = "amount")]
    volume_l: f64,
    /// The tank's own gas. A tank in a network has none, since the network holds it.
    air: Option<Air>,
}

impl<P> SavedPipes<P> {
    fn of(world: &World, runs: fn(&Lattice<()>) -> P) -> Option<Self> {
        let Pipes { lattice, contents, tanks, loose, burst, .. } = world.get_resource()?;
        let network = |network: u32| {
            let Contents { air, strain, .. } = contents[network as usize];
            SavedNetwork { at: lattice.first(network), air, strain }
        };
        let tanks = tanks.iter().map(|(&id, tank)| {
            let air = loose.get(&(tank.at, id)).copied();
            SavedTank { id, at: tank.at, volume_l: tank.volume_l, air }
        });
        let saved = Self {
            pipes: runs(lattice),
            networks: lattice.networks_in_order().into_iter().map(network).collect(),
            tanks: tanks.collect(),
            burst: burst.iter().copied().collect(),
        };
        (!saved.networks.is_empty() || !saved.tanks.is_empty()).then_some(saved)
    }
}

impl SavedPipes {
    /// Names the cells whose pipes differ, and each network by its first cell.
    pub(in crate::station) fn compare(
        sides: [Option<&Tree>; 2],
        changes: &mut Changes,
    ) -> Option<()> {
        compare_runs("pipe", sides.map(|side| side?.field("pipes")), changes)?;
        for (cell, [a, b]) in Tree::pair_by_cell(sides.map(|side| side?.field("networks")), "at")? {
            changes.cell = Some(cell);
            changes.compare("network", a, b);
        }
        changes.cell = None;
        changes.compare_except(&["pipes", "networks"], sides);
        Some(())
    }
}

impl SavedPart for SavedPipes {
    type Saved = Self;

    fn save(world: &World) -> Option<impl Serialize> {
        Self::of(world, Lattice::runs)
    }

    fn detach(world: &World) -> Option<Detached> {
        SavedPipes::<SharedRuns<()>>::of(world, Lattice::shared_runs).map(Detached::new)
    }

    fn check(_: &World, saved: &Self) -> Result<(), String> {
        let in_order = saved.tanks.is_sorted_by(|a, b| a.id < b.id);
        in_order.then_some(()).ok_or_else(|| "its tanks are not in id order".to_owned())
    }

    fn restore(world: &mut World, saved: Option<Self>) {
        let saved = saved.unwrap_or_default();
        let lattice = Lattice::from_runs(&saved.pipes);
        let contents = vec![Contents::default(); lattice.labels()];
        let mut pipes = Pipes {
            lattice,
            contents,
            burst: saved.burst.into_iter().collect(),
            ..Pipes::default()
        };
        for SavedTank { id, at, volume_l, air } in saved.tanks {
            pipes.fit_tank(id, at, volume_l, air.unwrap_or_default());
        }
        for SavedNetwork { at, air, strain } in saved.networks {
            if let Some(network) = pipes.lattice.network(at) {
                let contents = &mut pipes.contents[network as usize];
                (contents.air, contents.strain) = (air, strain);
            }
        }
        pipes.lattice.networks_in_order().into_iter().for_each(|network| pipes.measure(network));
        world.insert_resource(pipes);
    }
}
