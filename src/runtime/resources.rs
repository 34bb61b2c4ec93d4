//! Adds missing resources, with little generated code.
//!
//! For each type, Bevy's `init_resource` and `get_resource_or_init` compile a typed spawn and a
//! typed insert, about 3,000 lines of LLVM IR. Its `insert_resource` erases the type first.

use bevy_app::App;
use bevy_ecs::component::Mutable;
use bevy_ecs::prelude::*;

pub(crate) trait DefaultResources {
    /// Inserts the default `R`, unless there is an `R` already.
    fn ensure_resource<R: Resource + FromWorld>(&mut self) -> &mut Self;

    /// The `R`, which is inserted first if there is none.
    fn resource_or_default<R: Resource<Mutability = Mutable> + FromWorld>(&mut self) -> Mut<'_, R>;
}

impl DefaultResources for World {
    fn ensure_resource<R: Resource + FromWorld>(&mut self) -> &mut Self {
        if !self.contains_resource::<R>() {
            let resource = R::from_world(self);
            self.insert_resource(resource);
        }
        self
    }

    fn resource_or_default<R: Resource<Mutability = Mutable> + FromWorld>(&mut self) -> Mut<'_, R> {
        self.ensure_resource::<R>().resource_mut()
    }
}

impl DefaultResources for App {
    fn ensure_resource<R: Resource + FromWorld>(&mut self) -> &mut Self {
        self.world_mut().ensure_resource::<R>();
        self
    }

    fn resource_or_default<R: Resource<Mutability = Mutable> + FromWorld>(&mut self) -> Mut<'_, R> {
        self.world_mut().resource_or_default()
    }
}
