//! An order of the nodes that keeps neighbours close in memory, and lets runs of them be updated at once.
//!
//! It is breadth-first, as in Cuthill and McKee (1969), with each layer sorted by a greedy colouring.

use super::adjacency::starts;
use crate::Result;
use crate::grid::prefetch;
use crate::runtime::{Buffer, Runtime};

/// Each node's neighbours.
pub(super) struct Lists {
    starts: Vec<u32>,
    neighbours: Buffer<u32>,
}

impl Lists {
    pub fn new(nodes: usize, ends: &[[u32; 2]]) -> Result<Self> {
        let (starts, mut neighbours) =
            (starts(nodes, ends.as_flattened().iter().copied()), Buffer::new(2 * ends.len())?);
        let (mut next, out) = (starts.clone(), neighbours.as_mut_slice());
        for &[first, second] in ends {
            for (own, other) in [(first, second), (second, first)] {
                out[next[own as usize] as usize] = other;
                next[own as usize] += 1;
            }
        }
        Ok(Self { starts, neighbours })
    }

    /// The nodes, layer after layer.
    pub fn breadth_first(&self, runtime: &Runtime) -> Result<Vec<u32>> {
        const UNSEEN: u8 = u8::MAX;
        /// Seen, and not a coloured node of the present layer. The colours lie below it.
        const SEEN: u8 = 63;
        /// How many nodes ahead to fetch the neighbours.
        const AHEAD: usize = 8;
        let (count, neighbours) = (self.starts.len() - 1, self.neighbours.as_slice());
        let of = |node: u32| {
            &neighbours[self.starts[node as usize] as usize..self.starts[node as usize + 1] as usize]
        };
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
                    prefetch(of(order[(place + AHEAD).min(found - 1)]).as_ptr());
                    let (node, mut taken) = (order[place], 0_u64);
                    for &other in of(node) {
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
