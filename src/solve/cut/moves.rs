//! Expansion moves (Boykov, Veksler and Zabih 2001, doi:10.1109/34.969114): the best set of sites to give one
//! label, found by a minimum cut.

use super::arcs::Layout;
use super::flow::{Network, Run};
use super::search::Node;
use crate::Result;
use crate::graph::{Adjacency, Prices};
use crate::grid::set_bits;
use crate::model::{AnyModel, Form, Sites};
use crate::runtime::{Buffer2, Runtime, require_memory};

/// Sites in a task of building the network.
const GRAIN: usize = 1 << 12;

/// A labelling of finite energy, and the means to improve it.
pub(in crate::solve) struct Moves<'a> {
    sites: Sites<'a>,
    runtime: &'a Runtime<'a>,
    /// With 0 where masked.
    pub labels: Vec<i32>,
    terms: Terms<'a>,
    /// Whether each site takes part in the present move.
    is_member: Vec<bool>,
    network: Network<'a>,
    is_cleared: bool,
}

enum Terms<'a> {
    /// With the strides, and each direction's weights.
    Grid(Form<'a>, Vec<isize>, Vec<Buffer2<f64>>),
    Graph(Prices<'a>, &'a Adjacency),
}

impl<'a> Moves<'a> {
    /// Fails unless they fit, with `beside` more bytes.
    pub fn require_memory(model: AnyModel, beside: usize) -> Result<()> {
        require_memory((68 * model.sites().total + 24 * model.edge_count()).saturating_add(beside))
    }

    pub fn new(model: AnyModel<'a>, labels: Vec<i32>, runtime: &'a Runtime<'a>) -> Result<Self> {
        Self::require_memory(model, 0)?;
        let (terms, layout) = match model {
            AnyModel::Grid(model) => {
                let directions = model.grid().directions();
                let weights = directions
                    .iter()
                    .map(|&direction| model.weight_plane(direction, |weight| weight, runtime));
                let strides: Vec<isize> = directions
                    .iter()
                    .flat_map(|direction| [direction.stride as isize, -(direction.stride as isize)])
                    .collect();
                (
                    Terms::Grid(model.pairwise().form(), strides.clone(), weights.collect::<Result<_>>()?),
                    Layout::Grid(strides),
                )
            }
            AnyModel::Graph(model) => (
                Terms::Graph(model.edges.prices(), &model.edges.adjacency),
                Layout::Graph(&model.edges.adjacency),
            ),
        };
        let sites = model.sites();
        let (network, is_member) = (Network::new(sites.total, layout)?, vec![false; sites.total]);
        Ok(Self { sites, runtime, labels, terms, is_member, network, is_cleared: false })
    }

    /// Gives `label` to the best subset of the sites whose bits are `offered`. Returns how many changed.
    pub fn expand(&mut self, label: usize, offered: &[u64]) -> Result<usize> {
        let (members, gains) = self.members(label, offered)?;
        if members.is_empty() {
            return Ok(0);
        }
        self.build(label, &members, &gains)?;
        if self.network.has_few_terminals(&members) {
            self.network.pseudoflow(&members, self.runtime)?;
        } else if !self.network.augment(&members, self.runtime)? {
            // Pseudoflow is faster from the start than from what the paths have left.
            self.build(label, &members, &gains)?;
            self.network.pseudoflow(&members, self.runtime)?;
        }

        let (layout, mut changes) = (self.network.layout.clone(), vec![0; self.labels.len().div_ceil(GRAIN)]);
        let states = self.labels.chunks_mut(GRAIN).zip(self.is_member.chunks_mut(GRAIN)).zip(&mut changes);
        self.runtime.for_each(
            self.network.runs(GRAIN).zip(states),
            |(run, ((labels, is_member), changes))| {
                let (members, offset, mut count) =
                    (&members[run.share_of(&members)], layout.place(run.first), 0);
                for site in members.iter().map(|site| site - run.first) {
                    let takes_it = std::mem::take(&mut run.nodes[site]).is_on_source_side();
                    labels[site] = if takes_it { label as i32 } else { labels[site] };
                    (count, is_member[site]) = (count + usize::from(takes_it), false);
                }
                for stretch in members.chunk_by(|a, b| a + 1 == *b) {
                    run.capacities[layout.place(stretch[0]) - offset
                        ..layout.place(stretch[0] + stretch.len()) - offset]
                        .fill(0.0);
                }
                *changes = count;
                Ok(())
            },
        )?;
        Ok(changes.iter().sum())
    }

    /// Marks the offered sites that could take a label, and returns them with what their unary costs would fall by.
    fn members(&mut self, label: usize, offered: &[u64]) -> Result<(Vec<usize>, Vec<Vec<f64>>)> {
        let (sites, count) = (self.sites, self.labels.len().div_ceil(GRAIN));
        let (mut members, mut gains) = (vec![Vec::new(); count], vec![Vec::new(); count]);
        let given =
            self.labels.chunks(GRAIN).zip(offered.chunks(GRAIN / 64)).zip(self.is_member.chunks_mut(GRAIN));
        let tasks = given.zip(members.iter_mut().zip(&mut gains)).enumerate();
        self.runtime.for_each(tasks, |(task, (((labels, offered), is_member), (members, gains)))| {
            let most = offered.iter().map(|word| word.count_ones() as usize).sum::<usize>();
            let (first, mut present, mut count) = (task * GRAIN, vec![0; most + 1], 0);
            *members = vec![0; most + 1];
            for (start, &word) in (0..labels.len()).step_by(64).zip(offered) {
                for site in set_bits(word).map(|bit| start + bit).take_while(|&site| site < labels.len()) {
                    (members[count], present[count]) = (first + site, labels[site] as usize);
                    count += usize::from((labels[site] as usize != label) & sites.uses(first + site));
                }
            }
            members.truncate(count);
            if count == 0 {
                return Ok(());
            }
            let mut costs = vec![0.0; count];
            *gains = costs.clone();
            sites.unary.pick(members, &present[..count], gains)?;
            present.fill(label);
            sites.unary.pick(members, &present[..count], &mut costs)?;
            gains.iter_mut().zip(costs).for_each(|(gain, cost)| *gain -= cost);
            if !gains.iter().fold(true, |all, gain| all & gain.is_finite()) {
                let mut allowed = gains.iter().map(|gain| gain.is_finite());
                members.retain(|_| allowed.next() == Some(true));
                gains.retain(|gain| gain.is_finite());
            }
            members.iter().for_each(|&site| is_member[site - first] = true);
            Ok(())
        })?;
        Ok((members.concat(), gains))
    }

    /// Each site works out its own node from its own edges, so that tasks share nothing.
    fn build(&mut self, new: usize, members: &[usize], gains: &[Vec<f64>]) -> Result<()> {
        let Self { sites, runtime, labels, terms, is_member, network, is_cleared } = self;
        let was_cleared = std::mem::replace(is_cleared, true);
        let (labels, is_member, terms) = (&labels[..], &is_member[..], &*terms);
        // For each old label on a grid: its cost as an edge's first beside the new one, as its second, and beside itself.
        let beside: Vec<[f64; 3]> = match terms {
            Terms::Grid(form, ..) => (0..sites.count)
                .map(|old| [form.cost(old, new), form.cost(new, old), form.cost(old, old)])
                .collect(),
            Terms::Graph(..) => Vec::new(),
        };
        runtime.for_each(network.runs(GRAIN).zip(gains), |(run, gains)| {
            let (share, Run { first, nodes, excess, capacities }) = (run.share_of(members), run);
            if !was_cleared && share.len() < nodes.len() {
                nodes.fill(Node::default());
                excess.fill(0.0);
                capacities.fill(0.0);
            }
            let members = members[share].iter().copied().zip(gains.iter().copied());
            match terms {
                Terms::Grid(form, strides, weights) => {
                    let (weights, both): (Vec<&[f64]>, _) =
                        (weights.iter().map(Buffer2::as_slice).collect(), beside[new][2]);
                    for (pixel, mut gain) in members {
                        let own = labels[pixel] as usize;
                        let capacities = &mut capacities[(pixel - first) * strides.len()..][..strides.len()];
                        for ((strides, weights), capacities) in strides
                            .as_chunks::<2>()
                            .0
                            .iter()
                            .zip(&weights)
                            .zip(capacities.as_chunks_mut::<2>().0)
                        {
                            for side in 0..2 {
                                let other = pixel.wrapping_add_signed(strides[side]);
                                let Some(&theirs) = labels.get(other) else {
                                    capacities[side] = 0.0;
                                    continue;
                                };
                                let (theirs, weight) = (theirs as usize, weights[[pixel, other][side]]);
                                let ends = [own, theirs];
                                let neither = if own == theirs {
                                    beside[own][2]
                                } else {
                                    form.cost(ends[side], ends[1 - side])
                                };
                                let (cost, capacity) = split(
                                    [neither, beside[theirs][1 - side], beside[own][side], both],
                                    is_member[other],
                                );
                                (gain, capacities[side]) = (gain - weight * cost, weight * capacity);
                            }
                        }
                        excess[pixel - first] = gain;
                    }
                }
                Terms::Graph(prices, graph) => {
                    let (links, offset) = (graph.links.as_slice(), graph.starts[first] as usize);
                    for (node, mut gain) in members {
                        let (own, places) = (labels[node] as usize, graph.places(node));
                        for (link, capacity) in
                            links[places.clone()].iter().zip(&mut capacities[places.start - offset..])
                        {
                            let other = node.wrapping_add_signed(link.step as isize);
                            let costs = prices.of_move(link, [own, labels[other] as usize], new);
                            let (cost, outwards) = split(costs, is_member[other]);
                            (gain, *capacity) = (gain - cost, outwards);
                        }
                        excess[node - first] = gain;
                    }
                }
            }
            Ok(())
        })
    }
}

/// What an edge adds to a site's cost of taking the new label, and the capacity of the site's arc along it.
///
/// The `costs` are those if neither end takes the label, only the site, only the other, and both.
#[inline(always)]
fn split([neither, only_own, only_other, both]: [f64; 4], is_other_member: bool) -> (f64, f64) {
    let (least, most) = (both - only_other, only_own - neither);
    // The ends share what it costs both to change as evenly as leaves no capacity negative. If nothing does, the
    // edge is not submodular. Dropping its arcs then overprices those moves, so no move raises the energy.
    let even = 0.5 * (both - neither);
    let cost = if even < least { least } else { even };
    let cost = if cost > most { most } else { cost };
    let cost = if least > most { 0.5 * (least + most) } else { cost };
    let cost = if is_other_member { cost } else { most };
    (cost, if most > cost { most - cost } else { 0.0 })
}
