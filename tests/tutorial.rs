//! The tutorial's code is the `farm` example, which is compiled and tested.

#[test]
fn the_tutorials_blocks_add_up_to_the_example() {
    let code = |text: &str| -> Vec<String> {
        let lines = text.lines().filter(|line| !line.is_empty() && !line.starts_with("//!"));
        lines.map(str::to_owned).collect()
    };
    let blocks =
        include_str!("../docs/tutorial.md").split("```").filter_map(|it| it.strip_prefix("rust"));
    assert_eq!(code(&blocks.collect::<String>()), code(include_str!("../examples/farm/main.rs")));
}
