//! Expansion moves (Boykov, Veksler and Zabih 2001, doi:10.1109/34.969114): the best set of sites to give one
//! label, found by a minimum cut.

use super::arcs::Layout;
use super::flow::{Network, Run};
use super::search::Node;
use crate::Result;
use crate::graph::{Adjacency, Prices};
use crate::grid::set_bits;
use crate::model::{AnyModel, Form, Sites};
use crate::runtime::{Buffer, Buffer2, Runtime, require_memory};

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
    /// Those of each task's members, from the place of its first site on.
    gains: Buffer<f64>,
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
        Ok(Self {
            sites,
            runtime,
            labels,
            terms,
            is_member,
            gains: Buffer::new(sites.total)?,
            network,
            is_cleared: false,
        })
    }

    /// Gives `label` to the best subset of the sites whose bits are `offered`. Returns how many changed.
    pub fn expand(&mut self, label: usize, offered: &[u64]) -> Result<usize> {
        self.cut(label, offered, false)
    }

    /// The labels after one last move, which need not tidy up.
    pub fn finish(mut self, label: usize, offered: &[u64]) -> Result<Vec<i32>> {
        self.cut(label, offered, true).map(|_| self.labels)
    }

    fn cut(&mut self, label: usize, offered: &[u64], is_last: bool) -> Result<usize> {
        let (mut members, mut count) = (Buffer::new(self.labels.len())?, 0);
        let members = members.as_mut_slice();
        for (first, found) in (0..).step_by(GRAIN).zip(self.gather(label, offered, members)?) {
            if count < first {
                members.copy_within(first..first + found, count);
            }
            count += found;
        }
        let members = &members[..count];
        if members.is_empty() {
            return Ok(0);
        }
        self.build(label, members)?;
        if self.network.has_few_terminals(members) {
            self.network.pseudoflow(members, self.runtime)?;
        } else if !self.network.augment(members, self.runtime)? {
            // Pseudoflow is faster from the start than from what the paths have left.
            self.build(label, members)?;
            self.network.pseudoflow(members, self.runtime)?;
        }

        let (layout, mut changes) = (self.network.layout.clone(), vec![0; self.labels.len().div_ceil(GRAIN)]);
        let states = self.labels.chunks_mut(GRAIN).zip(self.is_member.chunks_mut(GRAIN)).zip(&mut changes);
        self.runtime.for_each(
            self.network.runs(GRAIN).zip(states),
            |(run, ((labels, is_member), changes))| {
                let (members, offset, mut count) =
                    (&members[run.share_of(members)], layout.place(run.first), 0);
                for site in members.iter().map(|site| site - run.first) {
                    let takes_it = std::mem::take(&mut run.nodes[site]).is_on_source_side();
                    labels[site] = if takes_it { label as i32 } else { labels[site] };
                    (count, is_member[site]) = (count + usize::from(takes_it), false);
                }
                for stretch in members.chunk_by(|a, b| a + 1 == *b).take_while(|_| !is_last) {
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

    /// Lists and marks the offered sites that could take a label. Their gains are what their unary costs would fall by.
    ///
    /// Returns how many each task found.
    fn gather(&mut self, label: usize, offered: &[u64], members: &mut [usize]) -> Result<Vec<usize>> {
        let (sites, mut counts) = (self.sites, vec![0; self.labels.len().div_ceil(GRAIN)]);
        let given =
            self.labels.chunks(GRAIN).zip(offered.chunks(GRAIN / 64)).zip(self.is_member.chunks_mut(GRAIN));
        let outs =
            members.chunks_mut(GRAIN).zip(self.gains.as_mut_slice().chunks_mut(GRAIN)).zip(&mut counts);
        self.runtime.for_each(
            given.zip(outs).enumerate(),
            |(task, (((labels, offered), is_member), ((members, gains), kept)))| {
                let (first, mut count) = (task * GRAIN, 0);
                for (start, &word) in (0..labels.len()).step_by(64).zip(offered) {
                    let mut offer = |site: usize| {
                        members[count] = first + site;
                        count += usize::from((labels[site] as usize != label) & sites.uses(first + site));
                    };
                    match word {
                        u64::MAX => (start..labels.len().min(start + 64)).for_each(offer),
                        _ => set_bits(word).for_each(|bit| offer(start + bit)),
                    }
                }
                if count == 0 {
                    return Ok(());
                }
                let mut indices: Vec<usize> =
                    members[..count].iter().map(|site| labels[site - first] as usize).collect();
                sites.unary.pick(&members[..count], &indices, &mut gains[..count])?;
                let (mut costs, mut allowed) = (vec![0.0; count], 0);
                indices.fill(label);
                sites.unary.pick(&members[..count], &indices, &mut costs)?;
                for (place, cost) in costs.into_iter().enumerate() {
                    let (site, gain) = (members[place], gains[place] - cost);
                    (members[allowed], gains[allowed], is_member[site - first]) =
                        (site, gain, gain.is_finite());
                    allowed += usize::from(gain.is_finite());
                }
                *kept = allowed;
                Ok(())
            },
        )?;
        Ok(counts)
    }

    /// Each site works out its own node from its own edges, so that tasks share nothing.
    fn build(&mut self, new: usize, members: &[usize]) -> Result<()> {
        let Self { sites, runtime, labels, terms, is_member, gains, network, is_cleared } = self;
        let was_cleared = std::mem::replace(is_cleared, true);
        let (labels, is_member, terms) = (&labels[..], &is_member[..], &*terms);
        // For each old label: its cost as an edge's first beside the new one, as its second, and beside itself.
        let beside: Vec<[f64; 3]> = match terms {
            Terms::Grid(form, ..) | Terms::Graph(Prices::Shared(form, ..), _) => (0..sites.count)
                .map(|old| [form.cost(old, new), form.cost(new, old), form.cost(old, old)])
                .collect(),
            Terms::Graph(..) => Vec::new(),
        };
        runtime.for_each(network.runs(GRAIN).zip(gains.as_slice().chunks(GRAIN)), |(run, gains)| {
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
                    // Most edges join two members of one label.
                    let inside: Vec<_> = beside
                        .iter()
                        .map(|costs| {
                            [0, 1].map(|side| split([costs[2], costs[1 - side], costs[side], both], true))
                        })
                        .collect();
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
                                let (cost, capacity) = if (own == theirs) & is_member[other] {
                                    inside[own][side]
                                } else {
                                    let ends = [own, theirs];
                                    let neither = if own == theirs {
                                        beside[own][2]
                                    } else {
                                        form.cost(ends[side], ends[1 - side])
                                    };
                                    split(
                                        [neither, beside[theirs][1 - side], beside[own][side], both],
                                        is_member[other],
                                    )
                                };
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
                            let (theirs, edge) = (labels[other] as usize, link.edge as usize);
                            let (cost, outwards) = match prices {
                                Prices::Shared(Form::Curve(_), weights, _)
                                    if (own == theirs) & is_member[other] =>
                                {
                                    (0.0, weights[edge] * beside[own][0])
                                }
                                _ => split(prices.of_move(link, [own, theirs], new), is_member[other]),
                            };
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
