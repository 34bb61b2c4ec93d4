//! A simulation on its own thread, mirrored into the app that draws it.
//!
//! At the end of its frames the simulation's thread *captures* what has changed, as a state that is
//! stamped with simulated time. The window's app *presents* those states a little later, by a clock
//! of its own, so a long tick is no hitch there. Neither side ever waits for the other's frame.

mod blend;
mod capture;
mod components;
#[cfg(feature = "scenario")]
mod layers;
mod messages;
mod pace;
mod playhead;
mod present;
mod resources;
mod simulation;
mod state;
mod status;

use std::sync::Mutex;

use bevy_app::{App, Last, Plugin, PreUpdate};
use bevy_ecs::component::Mutable;
use bevy_ecs::prelude::*;
use bevy_time::TimePlugin;

use crate::runtime::pool::lock;
use crate::{SimClock, StepMessage};
pub use blend::Blend;
#[cfg(feature = "scenario")]
pub use layers::{LayerKey, Layers, MirroredLayer};
pub use messages::Mirrored;
pub use present::{PresentationClock, Snapped};
pub use simulation::{Answer, Simulation, SimulationEnded, Ticket};
use state::Source;
pub use status::SimStatus;

/// The mirror's systems, in `PreUpdate`. Whatever draws in `Update` comes after them.
#[derive(SystemSet, Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MirrorSystems;

/// What a mirror can hold. A value is copied only when it is no longer equal to the last.
pub trait Shown: Component + Clone + PartialEq {}
impl<V: Component + Clone + PartialEq> Shown for V {}

type Build = Box<dyn FnOnce() -> App + Send>;

/// Runs a simulation on a thread of its own, and keeps a mirror of it in this app. Add it after
/// Bevy's own plugins.
///
/// Each entity of the simulation that has a mirrored component gets an entity here, with the same
/// [`SimId`](crate::SimId), for as long as that id lives. [`SimIds`](crate::SimIds) finds them.
///
/// ```
/// # use bevy_app::App;
/// # use bevy_ecs::prelude::*;
/// # use bevy_simloop::{mirror::*, prelude::*};
/// #[derive(Component, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
/// struct Height(f32);
///
/// impl Blend for Height {
///     fn blend(&self, to: &Self, share: f32) -> Self {
///         Self(self.0 + (to.0 - self.0) * share)
///     }
/// }
///
/// fn simulation() -> App {
///     let grow = |mut all: Query<&mut Height>| all.iter_mut().for_each(|mut one| one.0 += 1.0);
///     let mut app = App::new();
///     app.add_plugins(SimLoopPlugins).save_component::<Height>("height");
///     app.add_systems(GameSimulation, grow).world_mut().spawn(Height(0.0));
///     app
/// }
///
/// let mut window = App::new();
/// window.add_plugins(MirrorPlugin::new(simulation).blended::<Height>());
/// let mut heights = window.world_mut().query::<&Height>();
/// while heights.iter(window.world()).all(|height| height.0 < 3.0) {
///     window.update();
/// }
/// ```
#[must_use]
pub struct MirrorPlugin(Mutex<Parts>);

#[derive(Default)]
struct Parts {
    build: Option<Build>,
    sources: Vec<Box<dyn Source>>,
    /// What each mirrored type needs in the window's app.
    set_ups: Vec<fn(&mut App)>,
    #[cfg(feature = "scenario")]
    layers: Vec<LayerKey>,
}

impl std::fmt::Debug for MirrorPlugin {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("MirrorPlugin").finish_non_exhaustive()
    }
}

impl MirrorPlugin {
    /// `build` is called on the new thread. Its app needs
    /// [`SimLoopPlugins`](crate::SimLoopPlugins), and runs in real time whatever its runner is.
    pub fn new(build: impl FnOnce() -> App + Send + 'static) -> Self {
        Self(Mutex::new(Parts { build: Some(Box::new(build)), ..Parts::default() }))
    }

    fn with(self, source: Box<dyn Source>, set_up: Option<fn(&mut App)>) -> Self {
        let mut parts = lock(&self.0);
        parts.sources.push(source);
        parts.set_ups.extend(set_up);
        drop(parts);
        self
    }

    /// Mirrors a component. A change shows when the clock reaches it.
    pub fn component<C: Shown>(self) -> Self {
        self.with(components::source(components::copy::<C>, blend::plain::<C>()), None)
    }

    /// Mirrors a component as another, which `show` makes of it on the simulation's thread.
    pub fn component_as<C: Component, V: Shown>(
        self,
        show: impl Fn(&C, &World) -> V + Send + Sync + 'static,
    ) -> Self {
        self.with(components::source(components::convert(show), blend::plain::<V>()), None)
    }

    /// Mirrors a component that glides from state to state.
    pub fn blended<C: Shown<Mutability = Mutable> + Blend>(self) -> Self {
        let source = components::source(components::copy::<C>, blend::blended::<C>());
        self.with(source, Some(blend::set_up::<C>))
    }

    /// Like [`component_as`](Self::component_as), with a result that glides. This is the way for a
    /// type of another crate, such as an agent of the city.
    pub fn blended_as<C: Component, V: Shown<Mutability = Mutable> + Blend>(
        self,
        show: impl Fn(&C, &World) -> V + Send + Sync + 'static,
    ) -> Self {
        let source = components::source(components::convert(show), blend::blended::<V>());
        self.with(source, Some(blend::set_up::<V>))
    }

    /// Mirrors a resource. It is there once the first state has arrived.
    pub fn resource<R: Shown + Resource>(self) -> Self {
        self.resource_as(|world| world.get_resource::<R>().cloned())
    }

    /// Mirrors whatever `show` reads of the simulation, as a resource.
    pub fn resource_as<R: Shown + Resource>(
        self,
        show: impl Fn(&World) -> Option<R> + Send + Sync + 'static,
    ) -> Self {
        self.with(resources::source(Box::new(show), blend::plain::<R>()), None)
    }

    /// Mirrors a resource that glides from state to state.
    pub fn blended_resource<R: Shown<Mutability = Mutable> + Resource + Blend>(self) -> Self {
        let show = Box::new(|world: &World| world.get_resource::<R>().cloned());
        self.with(resources::source(show, blend::blended::<R>()), Some(blend::set_up::<R>))
    }

    /// Writes each step message `M` here as a [`Mirrored<M>`], when the clock passes its step.
    pub fn message<M: StepMessage + Clone>(self) -> Self {
        self.with(messages::source::<M>(), Some(|app| _ = app.add_message::<Mirrored<M>>()))
    }

    /// Mirrors a layer of a map into [`Layers`], where the choice can also be changed later.
    #[cfg(feature = "scenario")]
    pub fn layer(self, key: LayerKey) -> Self {
        lock(&self.0).layers.push(key);
        self
    }
}

impl Plugin for MirrorPlugin {
    /// Returns once the simulation has been built. Its loading steps run after that.
    ///
    /// # Panics
    /// If this app has a simulation of its own.
    fn build(&self, app: &mut App) {
        assert!(
            !app.world().contains_resource::<SimClock>(),
            "`SimLoopPlugins` belong in the app that `MirrorPlugin::new` builds, not beside it"
        );
        if !app.is_plugin_added::<TimePlugin>() {
            app.add_plugins(TimePlugin);
        }
        #[allow(unused_mut, reason = "only layers add to it")]
        let mut parts = std::mem::take(&mut *lock(&self.0));
        #[cfg(feature = "scenario")]
        parts.sources.push(layers::set_up(app, parts.layers));
        present::set_up(app);
        parts.set_ups.iter().for_each(|set_up| set_up(app));
        if let Some(build) = parts.build {
            simulation::start(app, build, parts.sources);
        }
        let systems = (simulation::receive, present::present).chain().before(blend::Blending);
        app.add_systems(PreUpdate, systems.in_set(MirrorSystems))
            .configure_sets(PreUpdate, blend::Blending.in_set(MirrorSystems))
            .add_systems(Last, simulation::stop_on_exit);
    }
}
