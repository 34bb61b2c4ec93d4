//! Fuel that burns inside pipes and tanks. No spark gets in, so only its own heat lights it.

use super::Pipes;
use crate::station::gas::Atmosphere;

impl Pipes {
    /// Runs the Reactions phase for every network, and for every tank that stands on no pipe.
    pub(in crate::station) fn react(&mut self, atmosphere: &mut Atmosphere) {
        let Self { lattice, contents, loose, burning, .. } = self;
        let burns = |&network: &u32| atmosphere.burns_by_itself(&contents[network as usize].air);
        burning.extend(lattice.networks().filter(burns));
        // The ledger's sums must not depend on the labels, which differ after a load.
        burning.sort_unstable_by_key(|&network| lattice.first(network));
        for network in burning.drain(..) {
            atmosphere.burn_shut_in(&mut contents[network as usize].air);
        }
        loose.values_mut().for_each(|air| atmosphere.burn_shut_in(air));
    }
}
