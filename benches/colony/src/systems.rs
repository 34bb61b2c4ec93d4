//! What the colonists do in each step and tick.

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_simloop::prelude::*;

use crate::state::{
    Books, Exhausted, Mood, Needs, Order, Policy, Position, Research, Route, Stores, Task,
};

fn tire(
    mut colonists: ById<(Entity, &mut Needs, &mut Mood)>,
    policy: Res<Policy>,
    mut commands: Commands,
) {
    for (_, (colonist, mut needs, mut mood)) in colonists.iter_mut() {
        needs.hunger = (needs.hunger + 0.001 - policy.rations * 0.002).clamp(0.0, 1.0);
        needs.fatigue = (needs.fatigue + 0.002).min(1.0);
        mood.level = 1.0 - needs.hunger.max(needs.fatigue);
        if needs.fatigue == 1.0 {
            commands.entity(colonist).insert(Exhausted);
        }
    }
}

fn walk(mut walkers: Query<(&mut Position, &mut Route)>) {
    for (mut position, mut route) in &mut walkers {
        position.0 = route.cells.pop().unwrap_or(position.0);
    }
}

fn take_orders(mut colonists: ById<&mut Task>, mut orders: ById<&mut Order>) {
    let idle = colonists.iter_mut().filter(|(_, task)| matches!(**task, Task::Idle));
    let open = orders.iter_mut().filter(|(_, order)| order.taken_by.is_none());
    for ((colonist, mut task), (id, mut order)) in idle.zip(open) {
        (*task, order.taken_by) = (Task::Fill(id), Some(colonist));
    }
}

fn fill_orders(mut orders: ById<&mut Order>, mut stores: ResMut<Stores>, mut books: ResMut<Books>) {
    for (_, mut order) in orders.iter_mut().filter(|(_, order)| order.taken_by.is_some()) {
        let stock = stores.0.entry(order.goods).or_default();
        let sold = order.amount.min(*stock);
        (*stock, order.amount) = (*stock - sold, order.amount - sold);
        books.credits += i64::from(sold);
    }
}

fn study(mut research: ResMut<Research>) {
    research.progress += 0.01;
    if research.progress >= 1.0 {
        let learnt = research.topic.take();
        research.known.extend(learnt);
        research.progress = 0.0;
    }
}

pub fn plugin(app: &mut App) {
    app.add_systems_every(30, GameSimulation, walk)
        .add_systems(Tick, (tire, take_orders, fill_orders, study).chain());
}
