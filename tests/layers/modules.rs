//! Parses a crate into its modules, each with the names that it has and the paths that it writes.
//!
//! Every `cfg` counts as true, and a `use` inside a function counts for the whole module.

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{Item, ItemMod, UseTree};

/// The segments of a path. Those of a module start below the crate's root, which has none.
pub type Segments = Vec<String>;
pub type Modules = BTreeMap<Segments, Module>;
/// Gives the text of a file by its path inside `src`.
pub type ReadFile<'a> = &'a dyn Fn(&str) -> Option<String>;

#[derive(Default)]
pub struct Module {
    pub file: String,
    /// Whether it, or a module around it, is marked `#[cfg(test)]`.
    pub is_test: bool,
    /// The names of its own items, other than modules.
    pub items: BTreeSet<String>,
    /// Each name that a `use` brings in, with the path that it stands for.
    pub aliases: Vec<(String, Segments)>,
    /// The paths before each `::*`.
    pub globs: Vec<Segments>,
    /// Every path that it writes, in a `use` or anywhere else.
    pub paths: BTreeSet<Segments>,
}

/// Reads `lib.rs` and every module that it leads to.
pub fn read(read_file: ReadFile) -> Modules {
    let mut modules = Modules::new();
    let root = Module { file: "lib.rs".to_owned(), ..Module::default() };
    let items = parse(&root.file, &read_file(&root.file).expect("there should be a lib.rs"));
    add_module(Segments::new(), root, &items, read_file, &mut modules);
    modules
}

/// The files of `modules`, each once.
pub fn files(modules: &Modules) -> Vec<String> {
    let files: BTreeSet<_> = modules.values().map(|module| module.file.clone()).collect();
    files.into_iter().collect()
}

fn parse(file: &str, text: &str) -> Vec<Item> {
    syn::parse_file(text).unwrap_or_else(|error| panic!("{file} does not parse: {error}")).items
}

fn add_module(
    path: Segments,
    mut module: Module,
    items: &[Item],
    read_file: ReadFile,
    modules: &mut Modules,
) {
    for item in items {
        let Item::Mod(declaration) = item else {
            module.items.extend(name_of(item));
            module.visit_item(item);
            continue;
        };
        let child_path = [&path[..], &[declaration.ident.to_string()]].concat();
        let is_test = module.is_test || is_for_tests(declaration);
        let child = |file| Module { file, is_test, ..Module::default() };
        if let Some((_, items)) = &declaration.content {
            add_module(child_path, child(module.file.clone()), items, read_file, modules);
        } else {
            let file = format!("{}.rs", child_path.join("/"));
            let text = read_file(&file).unwrap_or_else(|| panic!("there should be a {file}"));
            add_module(child_path, child(file.clone()), &parse(&file, &text), read_file, modules);
        }
    }
    modules.insert(path, module);
}

fn is_for_tests(declaration: &ItemMod) -> bool {
    let mut lists = declaration.attrs.iter().filter_map(|attr| attr.meta.require_list().ok());
    lists.any(|list| list.path.is_ident("cfg") && list.tokens.to_string() == "test")
}

fn name_of(item: &Item) -> Option<String> {
    let name = match item {
        Item::Const(item) => &item.ident,
        Item::Enum(item) => &item.ident,
        Item::Fn(item) => &item.sig.ident,
        Item::Macro(item) => item.ident.as_ref()?,
        Item::Static(item) => &item.ident,
        Item::Struct(item) => &item.ident,
        Item::Trait(item) => &item.ident,
        Item::Type(item) => &item.ident,
        Item::Union(item) => &item.ident,
        _ => return None,
    };
    Some(name.to_string())
}

impl Module {
    fn add_use(&mut self, mut path: Segments, tree: &UseTree) {
        let (last, rename) = match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.add_use(path, &step.tree);
            }
            UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.add_use(path.clone(), tree));
            }
            UseTree::Glob(_) => {
                self.paths.insert(path.clone());
                return self.globs.push(path);
            }
            UseTree::Name(name) => (&name.ident, None),
            UseTree::Rename(name) => (&name.ident, Some(name.rename.to_string())),
        };
        if last != "self" {
            path.push(last.to_string());
        }
        self.aliases.extend(rename.or(path.last().cloned()).map(|name| (name, path.clone())));
        self.paths.insert(path);
    }

    /// Finds the paths in tokens whose grammar only their macro knows. `prefix` is what came before
    /// the braces of `prefix::{a, b}`.
    fn add_tokens(&mut self, prefix: &[String], tokens: TokenStream) {
        let mut path = prefix.to_vec();
        let mut colons = 0;
        for token in tokens {
            let is_colon = matches!(&token, TokenTree::Punct(mark) if mark.as_char() == ':');
            if is_colon {
                colons += 1;
                continue;
            }
            let continues_path = std::mem::take(&mut colons) == 2;
            if !continues_path {
                self.add_path(std::mem::replace(&mut path, prefix.to_vec()));
            }
            match token {
                TokenTree::Ident(name) => path.push(name.to_string()),
                TokenTree::Group(group) if continues_path => self.add_tokens(&path, group.stream()),
                TokenTree::Group(group) => self.add_tokens(&[], group.stream()),
                _ => {}
            }
        }
        self.add_path(path);
    }

    /// A lone name in lower case is left out, since it is most often a local variable.
    fn add_path(&mut self, path: Segments) {
        if path.len() > 1 || path.iter().any(|name| name.starts_with(char::is_uppercase)) {
            self.paths.insert(path);
        }
    }
}

impl Visit<'_> for Module {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_use(Segments::new(), &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.add_path(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    /// A lone name that is called is kept, since it may be a function that a glob has brought in.
    fn visit_expr_call(&mut self, call: &syn::ExprCall) {
        if let syn::Expr::Path(callee) = &*call.func {
            self.paths.extend(callee.path.get_ident().map(|name| vec![name.to_string()]));
        }
        visit::visit_expr_call(self, call);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.visit_path(&call.path);
        self.add_tokens(&[], call.tokens.clone());
    }

    fn visit_meta_list(&mut self, attribute: &syn::MetaList) {
        self.add_tokens(&[], attribute.tokens.clone());
        // Serde takes its paths in quotes, as in `deserialize_with = "crate::input::amount"`.
        if attribute.path.is_ident("serde") {
            for quoted in attribute.tokens.to_string().split('"').skip(1).step_by(2) {
                self.add_path(quoted.split("::").map(str::to_owned).collect());
            }
        }
    }

    /// The path in `pub(in path)` imports nothing.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}
}
