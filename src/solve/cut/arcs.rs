//! Where a node's arcs lead: by strides on a grid, which stores none of them, and by lists on a graph.

use crate::graph::{Adjacency, Link};

/// The arcs of consecutive nodes, which are numbered from 0. An arc may lead outside them.
pub(super) trait Arcs: Copy {
    /// Whether arcs to later nodes all head the same few ways, so that what is pushed along them comes together.
    const ARE_PARALLEL: bool;

    /// Where the capacities of a node's arcs start.
    fn place(self, node: usize) -> usize;

    fn count(self, node: usize) -> usize;

    /// The step to an arc's head, and which of the head's arcs is its reverse.
    fn follow(self, node: usize, arc: usize) -> (isize, usize);

    /// The second of those alone.
    #[inline(always)]
    fn reverse(self, node: usize, arc: usize) -> usize {
        self.follow(node, arc).1
    }

    /// Those that lead to later nodes, or else to earlier ones.
    fn towards(self, node: usize, later: bool) -> impl Iterator<Item = usize>;
}

/// Each direction forwards and then back.
#[derive(Clone, Copy)]
pub(super) struct Strides<A>(pub A);

impl<A: AsRef<[isize]> + Copy> Arcs for Strides<A> {
    const ARE_PARALLEL: bool = true;

    #[inline(always)]
    fn place(self, node: usize) -> usize {
        node * self.0.as_ref().len()
    }

    #[inline(always)]
    fn count(self, _: usize) -> usize {
        self.0.as_ref().len()
    }

    #[inline(always)]
    fn follow(self, _: usize, arc: usize) -> (isize, usize) {
        (self.0.as_ref()[arc], arc ^ 1)
    }

    #[inline(always)]
    fn reverse(self, _: usize, arc: usize) -> usize {
        arc ^ 1
    }

    #[inline(always)]
    fn towards(self, node: usize, later: bool) -> impl Iterator<Item = usize> {
        (0..self.count(node) / 2).map(move |direction| 2 * direction + usize::from(!later))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Lists<'a> {
    starts: &'a [u32],
    first_edges: &'a [u32],
    links: &'a [Link],
    offset: u32,
}

impl<'a> Lists<'a> {
    pub fn new(graph: &'a Adjacency, first: usize) -> Self {
        let (starts, first_edges) = (&graph.starts[first..], &graph.first_edges[first..]);
        Self { starts, first_edges, links: graph.links.as_slice(), offset: starts[0] }
    }
}

impl Arcs for Lists<'_> {
    const ARE_PARALLEL: bool = false;

    #[inline(always)]
    fn place(self, node: usize) -> usize {
        (self.starts[node] - self.offset) as usize
    }

    #[inline(always)]
    fn count(self, node: usize) -> usize {
        (self.starts[node + 1] - self.starts[node]) as usize
    }

    #[inline(always)]
    fn follow(self, node: usize, arc: usize) -> (isize, usize) {
        let link = self.links[self.starts[node] as usize + arc];
        (link.step as isize, link.back as usize)
    }

    #[inline(always)]
    fn towards(self, node: usize, later: bool) -> impl Iterator<Item = usize> {
        let count = self.count(node);
        let earlier = count - (self.first_edges[node + 1] - self.first_edges[node]) as usize;
        if later { earlier..count } else { 0..earlier }
    }
}

/// The arcs of a whole network.
#[derive(Clone)]
pub(super) enum Layout<'a> {
    Grid(Vec<isize>),
    Graph(&'a Adjacency),
}

impl Layout<'_> {
    pub fn place(&self, node: usize) -> usize {
        match self {
            Self::Grid(strides) => node * strides.len(),
            Self::Graph(graph) => graph.starts[node] as usize,
        }
    }

    /// The longest step.
    pub fn reach(&self) -> usize {
        match self {
            Self::Grid(strides) => strides.iter().map(|stride| stride.unsigned_abs()).max().unwrap_or(1),
            Self::Graph(graph) => graph.reach.max(1),
        }
    }
}

/// Binds `$arcs` to the [`Arcs`] of a layout's nodes from `$first` on. The commonest counts unroll.
macro_rules! with_arcs {
    ($layout:expr, $first:expr, $arcs:ident => $body:expr) => {{
        use $crate::solve::cut::arcs::{Layout, Lists, Strides};
        match $layout {
            Layout::Grid(strides) => match strides[..] {
                [a, b, c, d] => {
                    let $arcs = Strides([a, b, c, d]);
                    $body
                }
                [a, b, c, d, e, f] => {
                    let $arcs = Strides([a, b, c, d, e, f]);
                    $body
                }
                _ => {
                    let $arcs = Strides(&strides[..]);
                    $body
                }
            },
            Layout::Graph(graph) => {
                let $arcs = Lists::new(graph, $first);
                $body
            }
        }
    }};
}
pub(super) use with_arcs;
