//! Keeps the `...AppExt` and `...WorldExt` traits for calling only, so that they can gain methods.

pub trait Sealed {}

impl Sealed for bevy_app::App {}
impl Sealed for bevy_ecs::world::World {}
