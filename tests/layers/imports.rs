//! Follows each path that a module writes, through any re-exports, to the files that it relies on.

use std::collections::BTreeSet;

use crate::modules::{Modules, Segments};

/// The file `from` writes `path`, which is defined in the file `to` or re-exported by it.
pub struct Import {
    pub from: String,
    pub to: String,
    pub path: String,
    /// Whether only unit tests write it.
    pub in_test: bool,
}

/// What a path names.
#[derive(Clone)]
enum Target {
    Module(Segments),
    /// An item of this module, or something inside one, such as a variant or a method.
    Item(Segments),
}

/// Every import of one file by another.
pub fn between_files(modules: &Modules) -> Vec<Import> {
    let mut imports = Vec::new();
    for (module_path, module) in modules {
        for path in &module.paths {
            let mut search = Search { modules, open: Vec::new(), reached: BTreeSet::new() };
            for Target::Module(end) | Target::Item(end) in search.resolve(module_path, path) {
                search.reached.insert(end);
            }
            let files: BTreeSet<_> = search.reached.iter().map(|end| &modules[end].file).collect();
            imports.extend(files.into_iter().filter(|file| **file != module.file).map(|file| {
                Import {
                    from: module.file.clone(),
                    to: file.clone(),
                    path: path.join("::"),
                    in_test: module.is_test,
                }
            }));
        }
    }
    imports
}

/// The search for what one path names.
struct Search<'a> {
    modules: &'a Modules,
    /// The look-ups that are under way. Globs may form a circle, so none is begun again.
    open: Vec<(Segments, String)>,
    /// The modules whose `use` the path has gone through.
    reached: BTreeSet<Segments>,
}

impl Search<'_> {
    /// There can be several targets, since a module and a function may share a name. A path into
    /// another crate has none.
    fn resolve(&mut self, module: &Segments, path: &[String]) -> Vec<Target> {
        let Some((first, rest)) = path.split_first() else { return Vec::new() };
        let mut targets = self.look_up(module, first);
        for name in rest {
            let outer = targets.iter().find(|target| matches!(target, Target::Module(_)));
            let Some(Target::Module(outer)) = outer.cloned() else { break };
            targets = self.look_up(&outer, name);
            if targets.is_empty() {
                // A macro has defined the name there, or the module re-exports another crate's.
                targets.push(Target::Item(outer));
            }
        }
        targets
    }

    fn look_up(&mut self, module: &Segments, name: &str) -> Vec<Target> {
        let look_up = (module.clone(), name.to_owned());
        match name {
            "crate" => vec![Target::Module(Segments::new())],
            "self" => vec![Target::Module(module.clone())],
            "super" => vec![Target::Module(module[..module.len().saturating_sub(1)].to_vec())],
            _ if self.open.contains(&look_up) => Vec::new(),
            _ => {
                self.open.push(look_up);
                let targets = self.look_up_name(module, name);
                self.open.pop();
                targets
            }
        }
    }

    fn look_up_name(&mut self, path: &Segments, name: &str) -> Vec<Target> {
        let module = &self.modules[path];
        let mut targets = Vec::new();
        let child = [&path[..], &[name.to_owned()]].concat();
        if self.modules.contains_key(&child) {
            targets.push(Target::Module(child));
        }
        if module.items.contains(name) {
            targets.push(Target::Item(path.clone()));
        }
        // Beside a module of the same name, a `use` is of a function that the path may not mean.
        let is_own = !targets.is_empty();
        let aliases: Vec<_> = module.aliases.iter().filter(|(alias, _)| alias == name).collect();
        for (_, original) in &aliases {
            targets.extend(self.resolve(path, original));
        }
        // As in Rust, a glob gives only the names that the module does not have otherwise.
        if !is_own && aliases.is_empty() {
            for glob in &module.globs {
                targets.extend(self.look_up_in_glob(path, glob, name));
            }
        }
        if !is_own && !targets.is_empty() {
            self.reached.insert(path.clone());
        }
        targets
    }

    fn look_up_in_glob(&mut self, module: &Segments, glob: &[String], name: &str) -> Vec<Target> {
        match self.resolve(module, glob).first() {
            Some(Target::Module(source)) => self.look_up(source, name),
            _ => Vec::new(),
        }
    }
}
