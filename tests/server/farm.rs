//! A game's own app with the server as a plugin: neither the station nor the city.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::thread::JoinHandle;
use std::time::Duration;

use bevy_app::{App, AppExit};
use bevy_ecs::prelude::*;
use bevy_reflect::Reflect;
use bevy_simloop::commands::Quit;
use bevy_simloop::prelude::*;
use bevy_simloop::scenario::{
    Action, Ground, Inspection, Layer, MapBounds, MapView, Mark, Raster, ScenarioAppExt,
};
use bevy_simloop::server::{ServerPlugin, ServerSettings};
use bevy_simloop::{Harness, run_headless};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tempfile::TempDir;

use crate::client::Http;

#[derive(Component, Reflect, Serialize, Deserialize, Clone, Default)]
pub struct Crop {
    pub column: i32,
    pub height_m: f32,
    pub soil: Soil,
}

#[derive(Reflect, Serialize, Deserialize, Clone, Default)]
pub enum Soil {
    #[default]
    Loam,
    Clay {
        wet: Option<f64>,
        minerals: BTreeMap<String, Vec<u8>>,
    },
}

#[derive(Resource, Reflect, Serialize, Deserialize, Clone, Default)]
pub struct Barn {
    pub sacks: u64,
}

/// What a test can do to the farm from outside.
#[derive(Resource, Clone, Default)]
pub struct Levers {
    /// Keeps the next tick from ending.
    pub stall: Arc<AtomicBool>,
    /// Makes `blight` panic.
    pub blight: Arc<AtomicBool>,
    pub reports: Arc<AtomicU64>,
}

#[derive(Serialize, Deserialize)]
pub struct Plant {
    name: String,
    column: i32,
}

impl SimCommand for Plant {
    const NAME: &'static str = "plant";

    fn apply(self, world: &mut World) -> CommandResult {
        world.spawn((Name::new(self.name), Crop { column: self.column, ..Crop::default() }));
        Ok(Reply::default())
    }
}

/// Two rows, of which the second is a fence; a cell's value is its column.
pub struct Field(pub i32);

impl MapView for Field {
    fn name(&self) -> &'static str {
        "field"
    }

    fn bounds(&self, _: &World) -> Option<MapBounds> {
        Some(MapBounds { min: [-1, 0, 0], max: [self.0, 1, 0] })
    }

    fn layers(&self, _: &World) -> Vec<Layer> {
        vec![Layer::new("slope", "m", [0.0, 1.0])]
    }

    fn draw(&self, world: &World, _: &str, _: i32, raster: &mut Raster) {
        for x in 0..=self.0 {
            raster.set([x, 0], Ground::Open, Some(x as f32));
            raster.set([x, 1], Ground::Solid, None);
        }
        raster.marks.extend(crops(world).map(|(_, it)| Mark::new([it.column, 0], "crop")));
    }

    fn inspect(&self, world: &World, [column, ..]: [i32; 3]) -> Inspection {
        let mut found = Inspection::default();
        let here = crops(world).filter(|(_, crop)| crop.column == column);
        found.entities.extend(here.map(|(id, _)| (id, "a crop".to_owned())));
        let command = Plant { name: "sown".to_owned(), column };
        found.actions.push(Action::new("Plant", command));
        found
    }
}

fn crops(world: &World) -> impl Iterator<Item = (SimId, &Crop)> {
    world.resource::<SimIds>().iter().filter_map(|(id, it)| Some((id, world.get::<Crop>(it)?)))
}

fn harvest(mut barn: ResMut<Barn>, levers: Res<Levers>) {
    barn.sacks += 1;
    while levers.stall.load(SeqCst) {
        std::thread::sleep(Duration::from_millis(2));
    }
}

fn blight(levers: Res<Levers>) {
    assert!(!levers.blight.load(SeqCst), "the crop is \"lost\"");
}

/// Adds the farm and a server for it, whose saves go into `folder`.
pub fn add_to(app: &mut App, folder: &Path, choose: impl FnOnce(&mut ServerSettings)) -> Http {
    let mut settings = ServerSettings::default();
    (settings.listen, settings.saves) = (([127, 0, 0, 1], 0).into(), folder.to_owned());
    choose(&mut settings);
    let server = ServerPlugin::bind(settings).unwrap();
    let http = Http(server.address());
    app.add_plugins(server)
        .insert_resource(SimClock::default().with_loading_steps(0))
        .init_resource::<Levers>()
        .register_type::<Crop>()
        .register_type::<Barn>()
        .save_component::<Crop>("farm.crop")
        .save_resource::<Barn>("farm.barn")
        .add_command::<Plant>()
        .add_systems(Tick, harvest)
        .add_systems(GameSimulation, blight)
        .add_reading("farm", |world| {
            world.resource::<Levers>().reports.fetch_add(1, SeqCst);
            let names = world.resource::<SimIds>().iter().filter_map(|it| world.get::<Name>(it.1));
            let crops: BTreeMap<&str, u8> = names.map(|name| (name.as_str(), 1)).collect();
            Some(json!({ "sacks": world.resource::<Barn>().sacks, "crops": crops }))
        });
    http
}

/// The farm under hand-fed time, after its first frame.
pub fn by_hand(choose: impl FnOnce(&mut ServerSettings)) -> (Harness, Http, TempDir) {
    let (mut sim, saves) = (Harness::new(), TempDir::new().unwrap());
    let http = add_to(&mut sim, saves.path(), choose);
    sim.frame(Duration::ZERO);
    (sim, http, saves)
}

/// The farm in real time, on a thread of its own.
pub struct Farm {
    pub http: Http,
    pub levers: Levers,
    pub saves: TempDir,
    sender: CommandSender,
    thread: Option<JoinHandle<AppExit>>,
}

impl Farm {
    pub fn start() -> Self {
        Self::with(|_| (), |_| ())
    }

    pub fn with(choose: fn(&mut ServerSettings), extend: fn(&mut App)) -> Self {
        let (saves, (started, start)) = (TempDir::new().unwrap(), std::sync::mpsc::channel());
        let folder = saves.path().to_owned();
        let thread = std::thread::spawn(move || {
            let mut app = App::new();
            let http = add_to(app.add_plugins(SimLoopPlugins), &folder, choose);
            extend(&mut app);
            let levers = app.world().resource::<Levers>().clone();
            started.send((http, levers, app.world().resource::<CommandSender>().clone())).unwrap();
            run_headless(&mut app)
        });
        let (http, levers, sender) = start.recv().unwrap();
        Self { http, levers, saves, sender, thread: Some(thread) }
    }

    pub fn plant(&self, name: &str, column: i32) {
        self.http.command(json!({ "do": "plant", "name": name, "column": column })).json();
    }

    pub fn stop(&mut self) -> Option<AppExit> {
        self.levers.stall.store(false, SeqCst);
        let _ = self.sender.send(Quit);
        self.thread.take()?.join().ok()
    }
}

impl Drop for Farm {
    fn drop(&mut self) {
        self.stop();
    }
}
