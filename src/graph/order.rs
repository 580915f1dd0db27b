//! An order of the nodes that keeps neighbours close in memory, and lets runs of them be updated at once.
//!
//! It is breadth-first, as in Cuthill and McKee (1969), with each layer sorted by a greedy colouring.

use crate::{Result, Runtime};

/// Each node's neighbours, with the number of the edge to each.
pub(super) struct Lists {
    starts: Vec<u32>,
    pub entries: Vec<[u32; 2]>,
}

impl Lists {
    /// An edge's number is doubled, and odd in the list of its second node.
    pub fn new(nodes: usize, ends: &[[u32; 2]]) -> Self {
        let mut starts = vec![0; nodes + 2];
        ends.as_flattened().iter().for_each(|&node| starts[node as usize + 2] += 1);
        (2..nodes + 2).for_each(|node| starts[node] += starts[node - 1]);
        let mut entries = vec![[0; 2]; 2 * ends.len()];
        for (edge, &[first, second]) in (0..).zip(ends) {
            for (own, entry) in [(first, [second, 2 * edge]), (second, [first, 2 * edge + 1])] {
                let next = &mut starts[own as usize + 1];
                entries[*next as usize] = entry;
                *next += 1;
            }
        }
        starts.pop();
        Self { starts, entries }
    }

    #[inline]
    pub fn of(&self, node: u32) -> &[[u32; 2]] {
        &self.entries[self.starts[node as usize] as usize..self.starts[node as usize + 1] as usize]
    }

    /// The nodes, layer after layer.
    pub fn breadth_first(&self, runtime: &Runtime) -> Result<Vec<u32>> {
        const UNSEEN: u8 = u8::MAX;
        /// Seen, and not a coloured node of the present layer. The colours lie below it.
        const SEEN: u8 = 63;
        /// How many nodes ahead to fetch the neighbours.
        const AHEAD: usize = 8;
        let count = self.starts.len() - 1;
        // One more place lets a node be written before it is known to be new.
        let (mut order, mut states, mut sorted) = (vec![0; count + 1], vec![UNSEEN; count], Vec::new());
        let (mut done, mut found) = (0, 0);
        for root in 0..count {
            if states[root] != UNSEEN {
                continue;
            }
            (order[found], states[root], found) = (root as u32, SEEN, found + 1);
            while done < found {
                let layer = done..found;
                for place in layer.clone() {
                    if place % (1 << 16) == 0 {
                        runtime.checkpoint()?;
                    }
                    crate::grid::prefetch(self.of(order[(place + AHEAD).min(found - 1)]).as_ptr());
                    let (node, mut taken) = (order[place], 0_u64);
                    for &[other, _] in self.of(node) {
                        let state = states[other as usize];
                        (order[found], states[other as usize]) = (other, state.min(SEEN));
                        found += usize::from(state == UNSEEN);
                        taken |= 1 << state.min(SEEN);
                    }
                    states[node as usize] = (taken.trailing_ones() as u8).min(SEEN - 1);
                }
                sort_by_colour(&mut order[layer.clone()], &states, &mut sorted);
                order[layer.clone()].iter().for_each(|&node| states[node as usize] = SEEN);
                done = layer.end;
            }
        }
        order.pop();
        Ok(order)
    }
}

/// A stable counting sort.
fn sort_by_colour(layer: &mut [u32], colours: &[u8], scratch: &mut Vec<u32>) {
    if layer.len() <= 2 {
        return;
    }
    let mut starts = [0; 65];
    layer.iter().for_each(|&node| starts[usize::from(colours[node as usize]) + 1] += 1);
    (1..starts.len()).for_each(|colour| starts[colour] += starts[colour - 1]);
    layer.clone_into(scratch);
    for &node in scratch.iter() {
        let next = &mut starts[usize::from(colours[node as usize])];
        layer[*next] = node;
        *next += 1;
    }
}
