//! The choices that are made from a random stream.

use bevy_simloop::SimRng;

pub trait Dice {
    fn one_in(&mut self, odds: u64) -> bool;
    fn pick<T: Clone>(&mut self, from: &[T]) -> T;
    fn shuffled<T>(&mut self, all: impl IntoIterator<Item = T>) -> Vec<T>;

    /// About two in three of `all`, and at least one, in a random order.
    fn most_of<T: Clone>(&mut self, all: &[T]) -> Vec<T> {
        let mut chosen = self.shuffled(all.to_vec());
        let dropped = all[1..].iter().filter(|_| self.one_in(3)).count();
        chosen.truncate(all.len() - dropped);
        chosen
    }
}

impl Dice for SimRng {
    fn one_in(&mut self, odds: u64) -> bool {
        self.below(odds) == 0
    }

    fn pick<T: Clone>(&mut self, from: &[T]) -> T {
        from[self.below(from.len() as u64) as usize].clone()
    }

    fn shuffled<T>(&mut self, all: impl IntoIterator<Item = T>) -> Vec<T> {
        let mut all: Vec<T> = all.into_iter().collect();
        for last in 1..all.len() {
            all.swap(last, self.below(last as u64 + 1) as usize);
        }
        all
    }
}
