//! What the colony saves: eleven components and four resources.

use std::collections::{BTreeMap, VecDeque};

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_simloop::prelude::*;
use bevy_simloop::scenario::ScenarioAppExt;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "lowercase")]
pub enum Goods {
    Iron,
    Ice,
    Food,
}

#[derive(Component, Serialize, Deserialize, Clone, Copy, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Trade {
    Miner,
    Farmer,
    Medic,
}

#[derive(Component, Serialize, Deserialize, Clone)]
pub struct Colonist {
    pub name: String,
    pub hired_at_step: u64,
}

#[derive(Component, Serialize, Deserialize, Clone)]
pub struct Position(pub [i32; 2]);

#[derive(Component, Serialize, Deserialize, Clone, Default)]
pub struct Needs {
    pub hunger: f64,
    pub fatigue: f64,
}

#[derive(Component, Serialize, Deserialize, Clone, Default)]
pub struct Mood {
    pub level: f64,
    pub memories: VecDeque<String>,
}

#[derive(Component, Serialize, Deserialize, Clone, Default)]
pub struct Skills {
    pub mining: u32,
    pub farming: u32,
    pub medicine: u32,
}

#[derive(Component, Serialize, Deserialize, Clone, Default)]
pub struct Inventory(pub BTreeMap<Goods, u32>);

#[derive(Component, Serialize, Deserialize, Clone, Default)]
pub enum Task {
    #[default]
    Idle,
    Sleep {
        until_step: u64,
    },
    Fill(SimId),
}

#[derive(Component, Serialize, Deserialize, Clone)]
pub struct Route {
    pub cells: Vec<[i32; 2]>,
}

#[derive(Component, Serialize, Deserialize, Clone)]
pub struct Order {
    pub goods: Goods,
    pub amount: u32,
    pub taken_by: Option<SimId>,
}

#[derive(Component, Serialize, Deserialize, Clone)]
pub struct Exhausted;

#[derive(Resource, Serialize, Deserialize, Clone, Default)]
pub struct Books {
    pub hired: u64,
    pub credits: i64,
}

#[derive(Resource, Serialize, Deserialize, Clone, Default)]
pub struct Stores(pub BTreeMap<Goods, u32>);

#[derive(Resource, Serialize, Deserialize, Clone, Default)]
pub struct Research {
    pub topic: Option<String>,
    pub progress: f64,
    pub known: Vec<String>,
}

#[derive(Resource, Serialize, Deserialize, Clone, Default)]
pub struct Policy {
    pub rations: f64,
    pub curfew: bool,
}

pub fn plugin(app: &mut App) {
    app.save_component::<Trade>("colony.trade")
        .save_component::<Colonist>("colony.colonist")
        .save_component::<Position>("colony.position")
        .save_component::<Needs>("colony.needs")
        .save_component::<Mood>("colony.mood")
        .save_component::<Skills>("colony.skills")
        .save_component::<Inventory>("colony.inventory")
        .save_component::<Task>("colony.task")
        .save_component::<Route>("colony.route")
        .save_component::<Order>("colony.order")
        .save_component::<Exhausted>("colony.exhausted")
        .save_resource::<Books>("colony.books")
        .save_resource::<Stores>("colony.stores")
        .save_resource::<Research>("colony.research")
        .save_resource::<Policy>("colony.policy")
        .add_resource_reading::<Books>("colony");
}
