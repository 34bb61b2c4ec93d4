//! Saves know a system by its path: in the list of failing systems, and as a reader of step
//! messages. That path includes the paths of its type arguments. So when one of this crate's systems
//! or public types moves, an entry here keeps the name that it was released under.

use bevy_ecs::prelude::*;

/// Each moved path or module as it is now, and as it was released.
const MOVED: &[(&str, &str)] = &[
    ("runtime::command::agenda::", "runtime::stepping::agenda::"),
    ("runtime::command::queue::", "runtime::state::inbox::"),
    ("runtime::command::registry::", "runtime::state::command::"),
    ("runtime::command::release::", "runtime::health::release::"),
    ("runtime::health::activity::", "runtime::health::board::"),
    ("runtime::input::", "runtime::state::input::"),
    ("runtime::journal::record::", "runtime::state::journal::"),
    ("runtime::journal::recorder::", "runtime::state::journal::"),
    ("runtime::journal::replay::", "runtime::running::replay::"),
    ("runtime::pool::", "runtime::jobs::pool::"),
    ("runtime::save::error::", "runtime::state::snapshot::"),
    ("runtime::save::hash::", "runtime::state::hash::"),
    ("runtime::save::restore::", "runtime::state::snapshot::"),
    ("runtime::save::snapshot::", "runtime::state::snapshot::"),
    ("runtime::stepping::run::", "runtime::stepping::exact::"),
    ("server::responder::", "server::desk::"),
    ("station::life::crew::", "station::life::"),
];

/// The name under which faults, profiles and saves know the system whose path is `path`.
pub(crate) fn released_name(path: &str) -> String {
    let mut pieces = path.split("bevy_simloop::");
    let mut name = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        name += "bevy_simloop::";
        match MOVED.iter().find_map(|(now, released)| Some((released, piece.strip_prefix(now)?))) {
            Some((released, rest)) => name.extend([*released, rest]),
            None => name += piece,
        }
    }
    name
}

/// The old and the present path of each system that a game has renamed.
#[derive(Resource, Default)]
pub(crate) struct RenamedSystems(Vec<(&'static str, String)>);

impl RenamedSystems {
    pub(super) fn add(&mut self, old_path: &'static str, path: &str) {
        self.0.push((old_path, released_name(path)));
    }

    /// What the system that a save calls `name` is called now. Namesakes keep their numbers.
    pub(crate) fn current(&self, name: &str) -> String {
        let renamed = self.0.iter().find_map(|(old, now)| {
            let number =
                name.strip_prefix(old).filter(|rest| rest.is_empty() || rest.starts_with(" #"));
            Some(format!("{now}{}", number?))
        });
        renamed.unwrap_or_else(|| name.to_owned())
    }
}

#[test]
fn a_users_system_over_a_moved_type_keeps_its_name() {
    let path = std::any::type_name::<Result<crate::Restored, crate::SimId>>();
    assert_eq!(
        released_name(path),
        "core::result::Result<bevy_simloop::runtime::state::snapshot::Restored, \
         bevy_simloop::runtime::state::id::SimId>"
    );
}
