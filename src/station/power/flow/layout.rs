//! The wiring between networks, in a form that the order of the transformers cannot affect.
//!
//! All the transformers between two networks form one *link*. Link `l` has two *arcs*: `2l` from
//! the lower numbered network to the higher, and `2l + 1` back. Networks that links join form a
//! *group*. A transformer that leads back to its own network, or is limited to nothing, is left
//! out.

use super::Transformer;
use super::mesh::Mesh;

/// An arc that leaves a network, and the network that it leads to.
#[derive(Clone, Copy, Debug)]
pub(super) struct Exit {
    pub to: u32,
    pub arc: u32,
}

/// Numbered lists, stored end to end.
#[derive(Debug)]
struct Lists<T> {
    /// Where each list starts in `items`, and where the last ends.
    starts: Vec<usize>,
    items: Vec<T>,
}

impl<T> Default for Lists<T> {
    fn default() -> Self {
        Self { starts: vec![0], items: Vec::new() }
    }
}

impl<T> Lists<T> {
    /// Files each item under its number, keeping their order.
    fn new(count: usize, mut numbered: Vec<(u32, T)>) -> Self {
        numbered.sort_by_key(|(list, _)| *list);
        let mut starts = vec![0; count + 1];
        for (list, _) in &numbered {
            starts[*list as usize + 1] += 1;
        }
        for list in 0..count {
            starts[list + 1] += starts[list];
        }
        Self { starts, items: numbered.into_iter().map(|(_, item)| item).collect() }
    }

    fn get(&self, list: usize) -> &[T] {
        &self.items[self.starts[list]..self.starts[list + 1]]
    }
}

#[derive(Debug, Default)]
pub(super) struct Layout {
    transformers: Vec<Transformer>,
    /// For each arc, its transformers as `(max_w, index)`, weakest first.
    banks: Lists<(f64, usize)>,
    /// For each network, the arcs that leave it.
    exits: Lists<Exit>,
    /// For each network, the number of its group.
    group_of: Vec<u32>,
    /// For each group, its networks.
    members: Lists<u32>,
    /// For each group, the parts of it that have loops.
    meshes: Lists<Mesh>,
}

impl Layout {
    pub(super) fn new(networks: usize, transformers: &[Transformer]) -> Self {
        let ends = |t: &Transformer| [t.from.min(t.to), t.from.max(t.to)];
        let mut useful: Vec<_> = (transformers.iter().enumerate())
            .filter(|(_, t)| t.from != t.to && t.max_w > 0.0)
            .collect();
        useful.sort_by(|(_, a), (_, b)| ends(a).cmp(&ends(b)).then(a.max_w.total_cmp(&b.max_w)));

        let (mut links, mut banks, mut exits) = (Vec::new(), Vec::new(), Vec::new());
        for link in useful.chunk_by(|(_, a), (_, b)| ends(a) == ends(b)) {
            let [low, high] = ends(link[0].1);
            let arc = 2 * links.len() as u32;
            links.push([low, high]);
            exits.push((low, Exit { to: high, arc }));
            exits.push((high, Exit { to: low, arc: arc + 1 }));
            banks.extend(link.iter().map(|&(i, t)| (arc + u32::from(t.to == low), (t.max_w, i))));
        }
        let exits = Lists::new(networks, exits);
        let forest = Forest::new(networks, &exits);
        let meshes = (forest.loops(&links).chunk_by(|a, b| a.0 == b.0))
            .map(|mesh| {
                let links = mesh.iter().map(|&(_, link)| (link, links[link as usize]));
                (forest.group_of[mesh[0].0 as usize], Mesh::new(links))
            })
            .collect();
        Self {
            transformers: transformers.to_vec(),
            banks: Lists::new(2 * links.len(), banks),
            exits,
            members: Lists::new(forest.groups, forest.group_of.iter().copied().zip(0..).collect()),
            meshes: Lists::new(forest.groups, meshes),
            group_of: forest.group_of,
        }
    }

    pub(super) fn is_for(&self, networks: usize, transformers: &[Transformer]) -> bool {
        self.network_count() == networks && self.transformers == transformers
    }

    pub(super) fn network_count(&self) -> usize {
        self.group_of.len()
    }

    pub(super) fn group_count(&self) -> usize {
        self.members.starts.len() - 1
    }

    pub(super) fn group_of(&self, network: u32) -> usize {
        self.group_of[network as usize] as usize
    }

    pub(super) fn members(&self, group: usize) -> &[u32] {
        self.members.get(group)
    }

    pub(super) fn meshes_mut(&mut self, group: usize) -> &mut [Mesh] {
        &mut self.meshes.items[self.meshes.starts[group]..self.meshes.starts[group + 1]]
    }

    pub(super) fn exits(&self, network: u32) -> &[Exit] {
        self.exits.get(network as usize)
    }

    /// The most that each link passes, along each of its arcs.
    pub(super) fn limits_w(&self) -> impl Iterator<Item = [f64; 2]> {
        let limit_w = |arc| self.banks.get(arc).iter().fold(0.0, |sum, (max_w, _)| sum + max_w);
        (0..self.exits.items.len() / 2).map(move |link| [limit_w(2 * link), limit_w(2 * link + 1)])
    }

    /// Shares an arc's flow equally among its transformers, each up to its limit.
    pub(super) fn share_out(&self, arc: u32, flow_w: f64, passed_w: &mut [f64]) {
        let mut bank = self.banks.get(arc as usize);
        let mut left_w = if flow_w > 0.0 { flow_w } else { 0.0 };
        while let Some(&(weakest_w, _)) = bank.first() {
            let each_w = left_w / bank.len() as f64;
            if each_w <= weakest_w {
                bank.iter().for_each(|&(_, index)| passed_w[index] = each_w);
                return;
            }
            // Equal limits go together, so that rounding cannot tell such transformers apart.
            let (full, rest) = bank.split_at(bank.partition_point(|t| t.0 == weakest_w));
            full.iter().for_each(|&(_, index)| passed_w[index] = weakest_w);
            left_w = (left_w - weakest_w * full.len() as f64).max(0.0);
            bank = rest;
        }
    }
}

/// A spanning tree of each group. Each list has an entry for every network.
struct Forest {
    groups: usize,
    group_of: Vec<u32>,
    parent: Vec<u32>,
    depth: Vec<u32>,
}

impl Forest {
    fn new(networks: usize, exits: &Lists<Exit>) -> Self {
        let mut group_of = vec![u32::MAX; networks];
        let mut parent: Vec<u32> = (0..networks as u32).collect();
        let mut depth = vec![0; networks];
        let mut queue = std::collections::VecDeque::new();
        let mut groups = 0;
        for root in 0..networks {
            if group_of[root] != u32::MAX {
                continue;
            }
            group_of[root] = groups;
            queue.push_back(root);
            while let Some(at) = queue.pop_front() {
                for to in exits.get(at).iter().map(|exit| exit.to as usize) {
                    if group_of[to] == u32::MAX {
                        (group_of[to], parent[to], depth[to]) = (groups, at as u32, depth[at] + 1);
                        queue.push_back(to);
                    }
                }
            }
            groups += 1;
        }
        Self { groups: groups as usize, group_of, parent, depth }
    }

    /// The links that lie on a loop, sorted, each after the topmost network of its mesh.
    fn loops(&self, links: &[[u32; 2]]) -> Vec<(u32, u32)> {
        fn top(above: &mut [u32], mut at: u32) -> u32 {
            while above[at as usize] != at {
                above[at as usize] = above[above[at as usize] as usize];
                at = above[at as usize];
            }
            at
        }
        let mut above: Vec<u32> = (0..self.parent.len() as u32).collect();
        for &[a, b] in links {
            if self.parent[a as usize] == b || self.parent[b as usize] == a {
                continue;
            }
            // A link outside the tree closes a loop: merge the tree's path between its ends.
            let (mut a, mut b) = (top(&mut above, a), top(&mut above, b));
            while a != b {
                if self.depth[a as usize] < self.depth[b as usize] {
                    (a, b) = (b, a);
                }
                above[a as usize] = self.parent[a as usize];
                a = top(&mut above, a);
            }
        }
        let mut loops: Vec<_> = (links.iter().zip(0..))
            .filter_map(|(&[a, b], link)| {
                let mesh = top(&mut above, a);
                (mesh == top(&mut above, b)).then_some((mesh, link))
            })
            .collect();
        loops.sort_unstable();
        loops
    }
}
