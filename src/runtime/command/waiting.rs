//! A command as it waits in the agenda. A long script's commands would take a kilobyte each as
//! values, and as much again while a save is taken, so they wait as text.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::registry::AnyCommand;

/// The parser refuses text that nests more deeply than 128.
const MOST_BRACKETS: usize = 100;

/// It is saved as its command, whichever form it has.
#[derive(Clone, Debug)]
pub(super) enum Waiting {
    Whole(Box<AnyCommand>),
    Packed(Box<str>),
}

impl Waiting {
    pub(super) fn pack(command: AnyCommand) -> Self {
        let text = command.as_json().to_string();
        match text.matches(['[', '{']).count() {
            ..=MOST_BRACKETS => Self::Packed(text.as_str().into()),
            _ => Self::Whole(command.into()),
        }
    }

    pub(super) fn unpack(&self) -> AnyCommand {
        match self {
            Self::Whole(command) => AnyCommand::clone(command),
            Self::Packed(text) => text.parse::<serde_json::Value>().expect("it was JSON").into(),
        }
    }
}

impl Serialize for Waiting {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        self.unpack().serialize(out)
    }
}

impl<'de> Deserialize<'de> for Waiting {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        AnyCommand::deserialize(input).map(Self::pack)
    }
}

#[test]
fn a_command_comes_back_as_it_was_however_deep_it_is() {
    use serde_json::json;
    let numbers = json!([u64::MAX, i64::MIN, 1.0, -0.0, 0.1 + 0.2, 5e-324, f64::MAX]);
    for depth in [0, 90, 200] {
        let deep = (0..depth).fold(numbers.clone(), |inner, _| json!([inner]));
        let command = AnyCommand::from(json!({ "z": "\"é\u{0}", "do": "it", "a": deep }));
        let back = Waiting::pack(command.clone()).unpack();
        assert_eq!(format!("{back:?}"), format!("{command:?}"));
    }
}
