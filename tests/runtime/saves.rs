//! A run goes on from a save as if nothing had happened.

use std::path::Path;

use bevy_ecs::entity_disabling::Disabled;
use bevy_ecs::prelude::*;
use bevy_simloop::prelude::*;
use bevy_simloop::{Harness, Preview, Restored, Restoring, SaveError, Snapshot};
use serde::{Deserialize, Serialize};

use crate::farm::{self, Barn, Crop, FRAME, Notes, Sow, take_notes};
use crate::{child, log};

#[test]
fn n_steps_equal_k_steps_a_save_a_load_and_the_rest() {
    let whole = farm::grown(200).hash();
    let keys = ["agenda", "farm.barn", "farm.crop", "farm.harvests", "jobs", "random", "tick"];
    assert!(keys.iter().all(|key| whole.parts().any(|part| part.0 == *key)), "{whole:?}");
    for k in (0..=200).step_by(5) {
        for mut sim in [farm::fallow(), farm::grown(77)] {
            farm::load(&mut sim, &farm::save(&farm::grown(k))).unwrap();
            sim.run_steps(200 - k).unwrap();
            assert_eq!(sim.hash(), whole, "saved after {k}");
        }
    }
}

#[test]
fn a_new_process_goes_on_from_a_save_file() {
    if let Some(path) = child::argument() {
        let mut sim = farm::fallow();
        Snapshot::open(path).unwrap().restore(sim.world_mut()).unwrap();
        sim.run_steps(133).unwrap();
        return println!("hash {}", sim.hash());
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("farm.simsave");
    Snapshot::capture(farm::grown(67).world()).unwrap().save(&path).unwrap();
    let printed = String::from_utf8(child::command(&[], path).output().unwrap().stdout).unwrap();
    assert!(printed.contains(&format!("hash {}", farm::grown(200).hash())), "{printed}");
}

#[test]
fn the_hash_covers_what_is_saved_and_nothing_that_wall_time_decides() {
    let (mut paced, exact) = (farm::grown(0), farm::grown(40));
    paced.get_mut::<SimSpeed>().select(4.0).unwrap();
    assert_eq!(paced.frames(10, FRAME), 40);
    paced.get_mut::<Holds>().hold(Hold::Operator).unwrap();
    paced.world_mut().spawn((Preview, Crop { height_m: 9.0 }));
    assert_eq!(paced.hash(), exact.hash());
    paced.get_mut::<Barn>().coins += 1;
    assert_eq!(paced.hash().differences(&exact.hash()), ["farm.barn"]);
}

#[test]
fn by_id_visits_in_spawn_order_whatever_the_tables_hold() {
    let mut sim = farm::fallow();
    let crops = [0.0, 1.0, 2.0, 3.0].map(|height_m| sim.world_mut().spawn(Crop { height_m }).id());
    sim.world_mut().entity_mut(crops[1]).insert(Name::new("moved"));
    sim.world_mut().despawn(crops[0]);
    sim.world_mut().spawn(Crop { height_m: 4.0 });
    let visit = |crops: ById<&Crop>| -> Vec<_> {
        crops.iter().map(|(id, crop)| (id.get(), crop.height_m)).collect()
    };
    let visited = sim.world_mut().run_system_cached(visit).unwrap();
    assert_eq!(visited, [(2, 1.0), (3, 2.0), (4, 3.0), (5, 4.0)]);
}

#[test]
fn observers_can_tell_a_restore_from_a_spawn() {
    fn noting<E: Event>(name: &'static str) -> impl Fn(On<E>, Res<Restoring>, ResMut<Notes>) {
        move |_, restoring, mut notes| notes.0.push(format!("{name}:{}", restoring.is_active()))
    }
    let mut sim = farm::fallow();
    sim.init_resource::<Notes>().add_observer(noting::<Restored>("restored"));
    sim.add_observer(|_: On<Add<Crop>>, restoring: Res<Restoring>, mut notes: ResMut<Notes>| {
        notes.0.push(format!("add:{}", restoring.is_active()));
    });
    sim.world_mut().apply_command(Sow { count: 1 }).unwrap();
    let save = farm::save(&sim);
    farm::load(&mut sim, &save).unwrap();
    sim.world_mut().apply_command(Sow { count: 1 }).unwrap();
    assert_eq!(take_notes(&mut sim), "add:false add:true restored:false add:false");
}

#[test]
fn a_component_that_is_neither_saved_nor_transient_is_reported() {
    #[derive(Component)]
    struct Weeds;
    log::start();
    let mut sim = farm::fallow();
    sim.world_mut().spawn(Weeds);
    assert!(Snapshot::capture(sim.world()).unwrap().unsaved().is_empty(), "it has no id");
    sim.world_mut().spawn((Crop { height_m: 0.0 }, Weeds));
    let snapshot = Snapshot::capture(sim.world()).unwrap();
    assert!(matches!(snapshot.unsaved(), [only] if only.ends_with("::Weeds")));
    assert_eq!(log::lines_with("Weeds is neither saved nor declared transient").len(), 1);
    assert!(Snapshot::capture(sim.transient::<Weeds>().world()).unwrap().unsaved().is_empty());
}

#[test]
fn a_required_component_that_was_removed_stays_removed() {
    #[derive(Component, Serialize, Deserialize, Clone, Default)]
    struct Fuel;
    #[derive(Component, Serialize, Deserialize, Clone)]
    #[require(Fuel)]
    struct Tractor;
    for fuelled in [0, 1] {
        let mut sim = farm::bare();
        sim.save_component::<Fuel>("fuel").save_component::<Tractor>("tractor");
        sim.world_mut().spawn_batch(vec![Tractor; fuelled]);
        sim.world_mut().spawn(Tractor).remove::<Fuel>();
        let (save, hash) = (farm::save(&sim), sim.hash());
        farm::load(&mut sim, &save).unwrap();
        assert_eq!(sim.hash(), hash);
    }
}

#[test]
fn names_and_disabled_entities_are_saved() {
    let (mut first, mut second) = (farm::fallow(), farm::fallow());
    first.world_mut().spawn((Crop { height_m: 0.5 }, Name::new("rye"), Disabled));
    assert!(Snapshot::capture(first.world()).unwrap().unsaved().is_empty());
    farm::load(&mut second, &farm::save(&first)).unwrap();
    second.run_steps(5).unwrap();
    let rye = second.world().entity(second.get::<SimIds>().iter().next().unwrap().1);
    assert_eq!((rye.get(), rye.get()), (Some(&Name::new("rye")), Some(&Crop { height_m: 0.5 })));
}

fn save_to(sim: &Harness, path: &Path) -> Result<(), SaveError> {
    Snapshot::capture(sim.world())?.save(path)
}

#[test]
fn saving_replaces_a_file_and_leaves_no_other() {
    let folder = tempfile::tempdir().unwrap();
    let (path, later) = (folder.path().join("farm.simsave"), farm::grown(50));
    save_to(&farm::grown(5), &path).and_then(|()| save_to(&later, &path)).unwrap();
    assert!(save_to(&later, &folder.path().join("missing/farm.simsave")).is_err());
    assert_eq!(std::fs::read(&path).unwrap(), farm::save(&later));
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

/// A limit on file size stops the write halfway: with a kill, or with an error as on a full disk.
#[cfg(unix)]
#[test]
fn a_kill_or_a_full_disk_leaves_the_previous_save_whole() {
    if let Some(path) = child::argument() {
        let mut sim = farm::fallow();
        sim.world_mut().spawn_batch((0..2000).map(|it| Crop { height_m: f64::from(it).sqrt() }));
        return assert!(matches!(save_to(&sim, path.as_ref()), Err(SaveError::Io(_))));
    }
    for (trap, survives) in [("", false), ("trap '' XFSZ;", true)] {
        let folder = tempfile::tempdir().unwrap();
        let (path, earlier) = (folder.path().join("farm.simsave"), farm::grown(5));
        save_to(&earlier, &path).unwrap();
        let script = format!("{trap} ulimit -c 0; ulimit -f 4; exec \"$0\" \"$@\"");
        let status = child::command(&["sh", "-c", &script], &path).output().unwrap().status;
        assert_eq!(status.code(), survives.then_some(0));
        assert_eq!(std::fs::read(&path).unwrap(), farm::save(&earlier));
        assert_eq!(folder.path().read_dir().unwrap().count(), if survives { 1 } else { 2 });
    }
}
