//! Small crates which show that each way of writing an import is seen.

use crate::imports::{self, Import};
use crate::{modules, rules};

const LAYERS: &[&[&str]] = &[&["high", "beside"], &["low"]];

/// A crate of three layers, whose files a test may replace.
const FILES: &[(&str, &str)] = &[
    (
        "lib.rs",
        "mod beside; mod high; mod low;
         pub use high::{Generated, inner::High, inner::High as Renamed};
         pub use high::globbed::*;
         pub use low::Low;
         pub mod prelude { pub use crate::{High, Low}; }",
    ),
    ("beside.rs", ""),
    (
        "high.rs",
        "pub mod inner { pub struct High; }
         pub mod globbed { pub struct Globbed; pub fn run() {} }
         pub use crate::low::Low as Borrowed;
         define!(Generated);",
    ),
    ("low.rs", "mod a; mod b; mod c; pub struct Low;"),
    ("low/a.rs", ""),
    ("low/b.rs", ""),
    ("low/c.rs", ""),
];

fn crate_with(changes: &[(&str, &str)]) -> (Vec<String>, Vec<Import>) {
    let modules = modules::read(&|name| {
        changes.iter().chain(FILES).find(|(file, _)| *file == name).map(|file| file.1.to_owned())
    });
    (modules::files(&modules), imports::between_files(&modules))
}

fn layer_problems(file: &str, text: &str) -> Vec<String> {
    let (files, imports) = crate_with(&[(file, text)]);
    rules::check_layers(LAYERS, &files, &imports)
}

fn circles(changes: &[(&str, &str)]) -> Vec<String> {
    let (files, imports) = crate_with(changes);
    rules::check_circles("low", &files, &imports)
}

#[test]
fn every_way_to_import_from_above_is_caught() {
    for text in [
        "use crate::high::inner::High;",
        "use crate::high;",
        "use crate::high::{self as other};",
        "use crate::high::inner::*;",
        "use crate::{low::Low, high::{inner::High}};",
        "use super::super::high::inner::High;",
        "use crate::High;",
        "use crate::{Low, High};",
        "use crate::Renamed;",
        "use crate::Globbed;",
        "use crate::*; fn f() { run() }",
        "use crate::Generated;",
        "use crate::high::Borrowed;",
        "use crate::prelude::High;",
        "use crate::prelude::*; fn f(_: High) {}",
        "use crate::prelude as p; fn f(_: p::High) {}",
        "fn f() { use crate::High; }",
        "fn f() { crate::High::new(); }",
        "fn f() -> Vec<crate::High> { todo!() }",
        "fn f() { assert!(matches!(x, Some(crate::High))); }",
        "fn f() { json!({ key: crate::High::NAME }); }",
        "macro_rules! m { () => { use $crate::{Low, High}; } }",
        "#[require(crate::High)] struct S;",
        r#"struct S { #[serde(default = "crate::High::new")] field: u8 }"#,
        "#[cfg(test)] mod tests { use super::super::super::High; }",
    ] {
        let problems = layer_problems("low/a.rs", text);
        assert!(problems.iter().any(|line| line.contains("from src/high.rs")), "missed: {text}");
    }
}

#[test]
fn what_imports_nothing_from_above_passes() {
    for text in [
        "use crate::Low;",
        "use crate::prelude::*; fn f(_: Low) {}",
        "use crate::prelude::*; struct High; fn f(_: High) {}",
        "use crate::prelude::*; use other::High; fn f(_: High) {}",
        "use crate::*; fn f(high: u8) -> u8 { high }",
        "use other::high::High;",
        "/// See [`crate::High`].\nfn f() -> &'static str { \"crate::high::inner\" }",
    ] {
        assert_eq!(layer_problems("low/a.rs", text), [""; 0], "in: {text}");
    }
}

#[test]
fn a_layer_may_use_one_below_but_not_one_beside() {
    assert_eq!(
        layer_problems("beside.rs", "use crate::{High, Low};"),
        ["src/beside.rs uses `crate::High` from src/high.rs, but `high` is not below `beside`"]
    );
}

#[test]
fn a_table_that_does_not_match_the_files_is_refused() {
    let (files, imports) = crate_with(&[]);
    assert_eq!(
        rules::check_layers(&[&["high", "gone"], &["low"]], &files, &imports),
        ["the layer `gone` has no files", "src/beside.rs is in no layer"]
    );
    assert_eq!(rules::check_circles("gone", &files, &imports), ["the folder `gone` has no files"]);
}

#[test]
fn a_circle_is_reported_once_with_each_of_its_imports() {
    let problems = circles(&[
        ("low.rs", "mod a; mod b; mod c; pub use a::Low;"),
        ("low/a.rs", "use super::b::B; pub struct Low;"),
        ("low/b.rs", "mod part; pub struct B;"),
        ("low/b/part.rs", "fn f() { crate::low::c::f() }"),
        ("low/c.rs", "use crate::Low; pub fn f() {}"),
    ]);
    let expected = "a circle in `low`:
  src/low/a.rs uses `super::b::B` from src/low/b.rs
  src/low/b/part.rs uses `crate::low::c::f` from src/low/c.rs
  src/low/c.rs uses `crate::Low` from src/low/a.rs";
    assert_eq!(problems, [expected]);
}

#[test]
fn shared_imports_and_those_of_unit_tests_make_no_circle() {
    let problems = circles(&[
        ("low/a.rs", "use super::{b::B, c::C}; pub struct A;"),
        ("low/b.rs", "use super::c::C; pub struct B;"),
        ("low/c.rs", "pub struct C; #[cfg(test)] mod tests { use crate::low::a::A; }"),
    ]);
    assert_eq!(problems, [""; 0]);
}
