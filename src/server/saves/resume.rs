//! Goes on from the saves that an earlier run has left.

use std::io;
use std::path::PathBuf;

use bevy_ecs::prelude::*;

use super::Saves;
use super::folder::{Folder, autosave_name, autosave_number};
use super::series::Series;
use crate::{Snapshot, TickCounter, catch_panic};

/// The saves in the server's folder, in the order in which a restart tries them: the autosaves and
/// then the named ones, each newest first.
pub(crate) struct EarlierSaves {
    folder: Folder,
    names: Vec<String>,
}

impl EarlierSaves {
    pub(crate) fn find(world: &World) -> io::Result<Self> {
        let folder = world.resource::<Saves>().folder.clone();
        // Autosaves go by number, since a clock can be set back, and a copy can lose their dates.
        let autosaves = folder.autosaves()?.into_iter().rev().map(autosave_name);
        let mut named = folder.names()?;
        named.retain(|name| autosave_number(name).is_none());
        named.sort_by_cached_key(|name| {
            let modified = folder.path(name).metadata().and_then(|file| file.modified()).ok();
            (modified, name.clone())
        });
        let names = autosaves.chain(named.into_iter().rev()).collect();
        Ok(Self { folder, names })
    }

    pub(crate) fn newest(&self) -> Option<PathBuf> {
        self.names.first().map(|name| self.folder.path(name))
    }

    /// Has this run list its autosaves, so that the next can go on rotating them.
    pub(crate) fn expect_restarts(world: &mut World) {
        let mut saves = world.resource_mut::<Saves>();
        saves.expects_restarts = true;
        saves.begin_series();
    }

    /// Loads the first save that loads, and logs those that it skips. Returns false if none does.
    pub(crate) fn resume(&self, world: &mut World) -> bool {
        for name in &self.names {
            let path = self.folder.path(name);
            let load = || Snapshot::open(&path)?.restore(world);
            // Opening a pipe would wait for ever.
            let loaded = match path.is_file().then(|| catch_panic(load)) {
                Some(Ok(loaded)) => loaded.map_err(|error| error.to_string()),
                Some(Err(panic)) => Err(format!("loading it panicked: {panic}")),
                None => Err("it is not a file".to_owned()),
            };
            if let Err(cause) = loaded {
                tracing::warn!("skipping {}: {cause}", path.display());
                continue;
            }
            if let Some(number) = autosave_number(name) {
                world.resource_mut::<Saves>().series =
                    Series::resumed(&self.folder, number).share();
            }
            let tick = world.resource::<TickCounter>().count();
            tracing::info!("resuming from {}, at tick {tick}", path.display());
            return true;
        }
        false
    }
}
