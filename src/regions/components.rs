//! Connected components.

use ndarray::{ArrayViewD, IxDyn};

use crate::Result;
use crate::grid::{Grid, flat};
use crate::runtime::{Buffer, Runtime, require_memory};

/// A stretch of one label in a row. `root` leads to the earliest run that it is known to be joined to.
#[derive(Clone, Copy)]
struct Run {
    end: u32,
    size: u32,
    label: i32,
    root: u32,
}

/// One of the regions that [`components`] finds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Component {
    /// The one that its pixels have.
    pub label: i32,
    /// In pixels.
    pub size: u32,
}

/// Numbers the regions of equal, non-zero labels that hang together along the axes, from 1 and in C order.
///
/// Also lists them in that order.
pub fn components(
    labels: ArrayViewD<i32>,
    runtime: &Runtime,
) -> Result<(Buffer<i32, IxDyn>, Vec<Component>)> {
    let grid = Grid::new(labels.shape(), 1)?;
    let ([_, height, width], labels) = (grid.sides, flat(labels));
    let (mut runs, mut firsts) = (Vec::<Run>::new(), vec![0]);
    for (row, line) in labels.chunks_exact(width).enumerate() {
        if runs.capacity() < runs.len() + width {
            // Growing, and then a number and a component for each run.
            require_memory(2 * (runs.len() + width) * (size_of::<Run>() + 12))?;
            runs.reserve(width);
        }
        let mut end = 0;
        while let Some(&label) = line.get(end) {
            let start = end;
            let is_all = |eight: &&[i32; 8]| **eight == [label; 8];
            end += 8 * line[end..].as_chunks::<8>().0.iter().take_while(is_all).count();
            end += line[end..].iter().take_while(|&&next| next == label).count();
            runs.push(Run { end: end as u32, size: (end - start) as u32, label, root: runs.len() as u32 });
        }
        firsts.push(runs.len());
        let above = [(row % height > 0).then(|| row - 1), row.checked_sub(height)];
        above.into_iter().flatten().for_each(|other| join_rows(&mut runs, firsts[other], firsts[row]));
        if row % 256 == 0 {
            runtime.checkpoint()?;
        }
    }
    let (mut numbers, mut found) = (vec![0; runs.len()], Vec::new());
    for (index, run) in runs.iter().enumerate().filter(|(_, run)| run.label != 0) {
        if run.root as usize == index {
            found.push(Component { label: run.label, size: 0 });
        }
        numbers[index] =
            if run.root as usize == index { found.len() as i32 } else { numbers[run.root as usize] };
        found[numbers[index] as usize - 1].size += run.size;
    }
    let regions = runtime.build_lines(grid.shape(), |rows, out| {
        for (row, out) in rows.zip(out.chunks_exact_mut(width)) {
            (firsts[row]..firsts[row + 1]).fold(0, |start, run| {
                out[start..runs[run].end as usize].fill(numbers[run]);
                runs[run].end as usize
            });
        }
        Ok(())
    })?;
    Ok((regions, found))
}

/// Joins the like runs that touch in two rows, given each row's first. The second row is the last so far.
fn join_rows(runs: &mut [Run], mut earlier: usize, mut own: usize) {
    while own < runs.len() {
        if runs[earlier].label == runs[own].label {
            let (a, b) = (root(runs, earlier), root(runs, own));
            runs[a.max(b)].root = a.min(b) as u32;
        }
        let (a, b) = (runs[earlier].end, runs[own].end);
        (earlier, own) = (earlier + usize::from(a <= b), own + usize::from(b <= a));
    }
}

fn root(runs: &mut [Run], mut run: usize) -> usize {
    while runs[run].root as usize != run {
        runs[run].root = runs[runs[run].root as usize].root;
        run = runs[run].root as usize;
    }
    run
}
