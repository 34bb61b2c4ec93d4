//! Parsing in pieces against parsing the text whole.

use serde_json::Value;

use super::{Tree, TreeError};
use crate::Random;

const TEXT: &str = r#"seed = 1_000 # [[event]] {
thing = [{ a = 0x1F, b = { c = [{ d = "}" }] } },
  # {
  { 'é' = -0.0, e.f = 1e3 }, [{ g = +2.5 }], {},
]
text = """
[[event]]
"""
[[event]] # first
tick = 1
list = [
[1], [[2]],
]
  [event.moles]
  o2 = 1
[[event . more]]
h = [{ i = true }]
[[ event ]]
[[events]]
j = 1
[station]
gases = [{ name = 'k' }]
[["event"]]
tick = 3
[[station.reactions]]
l = 1
[[event]]"#;

/// Each value and where it starts, or the error and where that does.
fn describe(text: &str, parsed: Result<Tree, TreeError>) -> Vec<String> {
    fn list(value: &Value, path: Vec<String>, all: &mut Vec<Vec<String>>) {
        let keys = value.as_object().into_iter().flatten().map(|(key, item)| (key.clone(), item));
        let items = value.as_array().into_iter().flatten().enumerate();
        for (key, item) in keys.chain(items.map(|(index, item)| (index.to_string(), item))) {
            list(item, [&path[..], &[key]].concat(), all);
        }
        all.push(path);
    }
    match parsed {
        Err(TreeError::Syntax(error)) => vec![format!("{:?} {}", error.span(), error.message())],
        Err(TreeError::Value(error)) => vec![error.to_string()],
        Ok(tree) => {
            let whole: Value = tree.keys.keys().map(|key| (key, tree.get(key).cloned())).collect();
            let mut paths = Vec::new();
            list(&whole, Vec::new(), &mut paths);
            let places = paths.iter().map(|path| format!("{path:?} {:?}", tree.offset(text, path)));
            places.chain([whole.to_string()]).collect()
        }
    }
}

#[track_caller]
fn assert_pieces_change_nothing(text: &str) -> bool {
    let whole = describe(text, Tree::parse_around(text, Vec::new()));
    assert_eq!(describe(text, Tree::parse(text)), whole, "{text}");
    whole.len() > 1
}

#[test]
fn every_form_of_entry_reads_as_the_parser_has_it() {
    let reopened = "[[event]]\na.b = 1\n[other]\n[event.a.c]\nd = 2\n";
    for (text, pieces) in [(TEXT, 10), (&TEXT.replace('\n', "\r\n"), 10), (reopened, 0)] {
        assert!(assert_pieces_change_nothing(text));
        let tree = Tree::parse(text).ok().unwrap();
        assert_eq!(tree.pieces.len(), pieces);
        for (key, value) in text.parse::<toml::Table>().unwrap() {
            assert_eq!(tree.get(&key), Some(&serde_json::to_value(value).unwrap()));
        }
    }
}

#[test]
fn damaged_text_gives_the_same_values_or_the_same_error() {
    let scraps =
        ["", "\n", "{", "}", "[", "]", "\"", "#", ",", ".", "=", "nan", "\n[event.moles]\n"];
    let (mut random, mut valid) = (Random::new(3).stream("damage").clone(), 0);
    for _ in 0..600 {
        let mut below = |bound: usize| random.below(bound as u64) as usize;
        let from = TEXT.floor_char_boundary(below(TEXT.len()));
        let to = TEXT.floor_char_boundary(from + below(3));
        let text = [&TEXT[..from], scraps[below(scraps.len())], &TEXT[to..]].concat();
        valid += u32::from(assert_pieces_change_nothing(&text));
    }
    assert!((50..550).contains(&valid), "{valid}");
}
