//! Union-find.

/// Sets of numbered items. Each item leads to an earlier one of its set, or to itself if it is the first.
#[derive(Default)]
pub(crate) struct Forest {
    parents: Vec<u32>,
}

impl Forest {
    /// Adds items, each in a set of its own, until there are so many.
    pub fn grow(&mut self, count: usize) {
        self.parents.extend(self.parents.len() as u32..count as u32);
    }

    pub fn join(&mut self, a: usize, b: usize) {
        let (a, b) = (self.root(a), self.root(b));
        self.parents[a.max(b)] = a.min(b) as u32;
    }

    /// Each item's set, numbered from 0 in the order of their first items, and how many there are.
    pub fn numbered(self) -> (Vec<u32>, usize) {
        let (mut numbers, mut count) = (self.parents, 0);
        for item in 0..numbers.len() {
            let is_first = numbers[item] as usize == item;
            numbers[item] = if is_first { count } else { numbers[numbers[item] as usize] };
            count += u32::from(is_first);
        }
        (numbers, count as usize)
    }

    fn root(&mut self, mut item: usize) -> usize {
        while self.parents[item] as usize != item {
            self.parents[item] = self.parents[self.parents[item] as usize];
            item = self.parents[item] as usize;
        }
        item
    }
}
