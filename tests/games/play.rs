//! Plays a game plainly, and then with every detour that must not change it.

use std::path::PathBuf;

use bevy_ecs::prelude::*;
use bevy_simloop::prelude::*;
use bevy_simloop::{LoadError, Recorder, SimRng, Snapshot, StateHash, replay};

use crate::audit::Audit;
use crate::checks::counts;
use crate::dice::Dice;
use crate::farm::FAILED_LOAD;
use crate::game::Game;
use crate::mishaps::{Moment, Site, Witness};
use crate::session::{Session, Trace};

/// Panics if a promise is broken. Returns where mishaps struck in the plain run.
pub fn play(game: &Game, hashes_every_step: bool) -> Vec<Site> {
    let trace = hashes_every_step.then(Trace::default);
    let mut plain = Session::new(game, trace.as_ref(), None).start(game);
    let mut audit = game.has_station.then(|| Audit::open(plain.sim.world()));
    let (mut hashes, mut struck) = (Vec::new(), Vec::new());
    for stop in &game.stops {
        plain.run_flat_out(stop.frame);
        plain.give_commands(stop, false);
        let when = format!("the plain run at step {}", stop.frame);
        struck.extend(plain.check(&when));
        audit.iter_mut().for_each(|audit| audit.check(plain.sim.world(), &when));
        hashes.push(plain.sim.hash());
    }

    let folder = tempfile::tempdir().unwrap();
    let mut dice = Random::new(game.seed).stream("detours").clone();
    let session = Session::new(game, trace.as_ref(), Some(&mut dice)).start(game);
    let (journal, story) = (folder.path().join("journal"), "a varied run".to_owned());
    Varied { game, trace, hashes, audit, dice, session, journal, story, saves: Vec::new(), at: 0 }
        .play();
    struck
}

#[derive(Clone, Copy, Debug)]
enum Detour {
    None,
    ShuffleTables,
    LoadInPlace,
    LoadInNewApp,
    GoBack,
    FailToLoad,
    Replay,
}

struct Varied<'a> {
    game: &'a Game,
    trace: Option<Trace>,
    /// The plain run's, by stop.
    hashes: Vec<StateHash>,
    audit: Option<Audit>,
    dice: SimRng,
    session: Session,
    journal: PathBuf,
    /// What has been done so far, for the message of a failure.
    story: String,
    /// Each stop that was reached, with its save.
    saves: Vec<(usize, Vec<u8>)>,
    /// The index of the stop that the run is at, or on its way to.
    at: usize,
}

impl Varied<'_> {
    fn play(&mut self) {
        // Nothing can be saved until the loading steps are done.
        self.session.run_flat_out(self.session.sim.get::<SimClock>().loading_steps_left());
        self.record();
        loop {
            let stop = &self.game.stops[self.at];
            let is_ragged = !self.dice.one_in(3);
            match is_ragged {
                true => self.session.run_ragged(stop.frame, &mut self.dice),
                false => self.session.run_flat_out(stop.frame),
            }
            self.session.give_commands(stop, self.dice.one_in(2));
            self.check(&format!(
                "{} to {}",
                if is_ragged { "ragged" } else { "flat out" },
                stop.frame
            ));
            if self.at + 1 == self.game.stops.len() {
                return self.take(Detour::Replay);
            }
            use Detour::*;
            let detours = [None, ShuffleTables, LoadInPlace, LoadInNewApp, GoBack, FailToLoad];
            let detour = self.dice.pick(&detours);
            self.take(detour);
            self.at += 1;
        }
    }

    fn check(&mut self, latest: &str) {
        self.story += &format!(", {latest}");
        self.session.check(&self.story);
        let parts = self.session.sim.hash().differences(&self.hashes[self.at]);
        assert!(parts.is_empty(), "{}: it differs from the plain run in {parts:?}", self.story);
        self.audit.iter_mut().for_each(|audit| audit.check(self.session.sim.world(), &self.story));
    }

    fn record(&mut self) {
        Recorder::start(self.session.sim.world_mut(), &self.journal, 7).unwrap();
    }

    fn new_app(&mut self) -> Session {
        let mut session = Session::new(self.game, self.trace.as_ref(), Some(&mut self.dice));
        session.sim.start_simulation().unwrap();
        session
    }

    fn load(&mut self, save: &[u8]) -> Result<(), LoadError> {
        Snapshot::read_from(save)?.restore(self.session.sim.world_mut())
    }

    fn take(&mut self, detour: Detour) {
        let mut save = Vec::new();
        Snapshot::capture(self.session.sim.world()).unwrap().write_to(&mut save).unwrap();
        self.saves.push((self.at, save.clone()));
        let (earlier, earlier_save) = self.dice.pick(&self.saves);
        match detour {
            Detour::None => return,
            Detour::ShuffleTables => self.shuffle_tables(),
            Detour::LoadInPlace => self.load(&save).unwrap(),
            Detour::LoadInNewApp => {
                self.session = self.new_app();
                self.load(&save).unwrap();
                self.record();
            }
            Detour::GoBack => {
                self.load(&earlier_save).unwrap();
                self.at = earlier;
            }
            Detour::FailToLoad => self.fail_to_load(earlier, &earlier_save),
            Detour::Replay => self.replay(),
        }
        self.session.open_accounts();
        self.check(&format!("{detour:?}"));
    }

    fn shuffle_tables(&mut self) {
        #[derive(Component)]
        struct Moved;
        let world = self.session.sim.world_mut();
        for (_, entity) in self.dice.shuffled(world.resource::<SimIds>().iter()) {
            world.entity_mut(entity).insert(Moved).remove::<Moved>();
        }
    }

    /// A panic while the new entities come undoes the load. One while the old ones go is a fault.
    fn fail_to_load(&mut self, stop: usize, save: &[u8]) {
        use Moment::*;
        let moment = self.dice.pick(&[Add, Insert, Add, Insert, Despawn, Discard, Remove]);
        let site = self.dice.pick(&[Site::Hook(moment), Site::Observer(moment)]);
        self.story += &format!(", with a panic in {site:?}");
        let (witness, before) =
            (self.session.sim.get::<Witness>().clone(), counts(self.session.sim.world()));
        witness.notes().in_load = Some((site, self.dice.below(3)));
        let loaded = self.load(save);
        let struck = witness.notes().in_load.take().is_none();
        let faults = self.session.sim.get::<Faults>().iter();
        let listed = faults.filter(|it| it.who == "a load" && it.message.contains(FAILED_LOAD));
        match loaded {
            Ok(()) => {
                let reports: u64 = listed.map(|fault| fault.count).sum();
                assert!(reports == u64::from(struck), "{}: {reports} reports", self.story);
                self.at = stop;
            }
            Err(LoadError::Interrupted { cause, .. }) if cause.contains(FAILED_LOAD) => {
                let after = counts(self.session.sim.world());
                assert!(after == before, "{}: the faults {before:?} became {after:?}", self.story);
            }
            Err(error) => panic!("{}: {error}", self.story),
        }
    }

    /// Plays the journal in a new app, which must end with the same faults too.
    fn replay(&mut self) {
        Recorder::finish(self.session.sim.world_mut()).unwrap();
        let mut again = self.new_app();
        let replayed = replay(&mut again.sim, &self.journal)
            .unwrap_or_else(|error| panic!("{}, Replay: {error}", self.story));
        assert!(replayed.complete && replayed.hashes > 0, "{}: {replayed:?}", self.story);
        let (mut first, second) = (counts(self.session.sim.world()), counts(again.sim.world()));
        first.retain(|(who, _), _| who != "a load");
        assert!(first == second, "{}: the faults {first:?} are replayed as {second:?}", self.story);
        self.session = again;
    }
}
