//! The colony's six commands.

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_simloop::prelude::*;
use serde::{Deserialize, Serialize};

use crate::state::{
    Books, Colonist, Goods, Inventory, Mood, Needs, Order, Policy, Position, Research, Route,
    Skills, Task, Trade,
};

fn colonist(world: &World, id: SimId) -> Result<Entity, InputError> {
    let entity = world.resource::<SimIds>().entity(id);
    let colonist = entity.filter(|&entity| world.get::<Colonist>(entity).is_some());
    colonist.ok_or_else(|| InputError::new("no colonist has that id").under("id"))
}

#[derive(Serialize, Deserialize)]
struct Hire {
    name: String,
    trade: Trade,
    at: [i32; 2],
}

impl SimCommand for Hire {
    const NAME: &'static str = "hire";

    fn apply(self, world: &mut World) -> CommandResult {
        let hired_at_step = world.resource::<SimClock>().step();
        let person = (Colonist { name: self.name, hired_at_step }, self.trade, Position(self.at));
        let fresh = <(Needs, Mood, Skills, Inventory, Task)>::default();
        world.spawn((person, fresh));
        world.resource_mut::<Books>().hired += 1;
        Ok(Reply::default())
    }
}

#[derive(Serialize, Deserialize)]
struct Dismiss {
    id: SimId,
}

impl SimCommand for Dismiss {
    const NAME: &'static str = "dismiss";

    fn apply(self, world: &mut World) -> CommandResult {
        world.despawn(colonist(world, self.id)?);
        Ok(Reply::default())
    }
}

#[derive(Serialize, Deserialize)]
struct Send {
    id: SimId,
    along: Vec<[i32; 2]>,
}

impl SimCommand for Send {
    const NAME: &'static str = "send";

    fn apply(self, world: &mut World) -> CommandResult {
        let colonist = colonist(world, self.id)?;
        world.entity_mut(colonist).insert(Route { cells: self.along });
        Ok(Reply::default())
    }
}

#[derive(Serialize, Deserialize)]
struct PlaceOrder {
    goods: Goods,
    amount: u32,
}

impl SimCommand for PlaceOrder {
    const NAME: &'static str = "order";

    fn apply(self, world: &mut World) -> CommandResult {
        world.spawn(Order { goods: self.goods, amount: self.amount, taken_by: None });
        Ok(Reply::default())
    }
}

#[derive(Serialize, Deserialize)]
struct StartResearch {
    topic: String,
}

impl SimCommand for StartResearch {
    const NAME: &'static str = "research";

    fn apply(self, world: &mut World) -> CommandResult {
        world.resource_mut::<Research>().topic = Some(self.topic);
        Ok(Reply::default())
    }
}

#[derive(Serialize, Deserialize)]
struct SetPolicy {
    rations: Option<f64>,
    curfew: Option<bool>,
}

impl SimCommand for SetPolicy {
    const NAME: &'static str = "policy";

    fn apply(self, world: &mut World) -> CommandResult {
        let mut policy = world.resource_mut::<Policy>();
        policy.rations = self.rations.unwrap_or(policy.rations);
        policy.curfew = self.curfew.unwrap_or(policy.curfew);
        Ok(Reply::default())
    }
}

pub fn plugin(app: &mut App) {
    app.add_command::<Hire>()
        .add_command::<Dismiss>()
        .add_command::<Send>()
        .add_command::<PlaceOrder>()
        .add_command::<StartResearch>()
        .add_command::<SetPolicy>();
}
