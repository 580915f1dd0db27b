//! Connected components.

use ndarray::{ArrayViewD, IxDyn};

use crate::Result;
use crate::grid::{Forest, Grid, flat};
use crate::runtime::{Buffer, Runtime, require_memory};

/// A stretch of one label in a row.
#[derive(Clone, Copy)]
struct Run {
    end: u32,
    size: u32,
    label: i32,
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
    let (mut runs, mut firsts, mut forest) = (Vec::<Run>::new(), vec![0], Forest::default());
    for (row, line) in labels.chunks_exact(width).enumerate() {
        if runs.capacity() < runs.len() + width {
            // Growing, and then a set, a number and a component for each run.
            require_memory(2 * (runs.len() + width) * (size_of::<Run>() + 20))?;
            runs.reserve(width);
        }
        let mut end = 0;
        while let Some(&label) = line.get(end) {
            let start = end;
            let is_all = |eight: &&[i32; 8]| **eight == [label; 8];
            end += 8 * line[end..].as_chunks::<8>().0.iter().take_while(is_all).count();
            end += line[end..].iter().take_while(|&&next| next == label).count();
            runs.push(Run { end: end as u32, size: (end - start) as u32, label });
        }
        firsts.push(runs.len());
        forest.grow(runs.len());
        let above = [(row % height > 0).then(|| row - 1), row.checked_sub(height)];
        above
            .into_iter()
            .flatten()
            .for_each(|other| join_rows(&runs, &mut forest, firsts[other], firsts[row]));
        if row % 256 == 0 {
            runtime.checkpoint()?;
        }
    }
    let (sets, count) = forest.numbered();
    let (mut numbers, mut found) = (vec![0; count], Vec::new());
    for (run, &set) in runs.iter().zip(&sets).filter(|(run, _)| run.label != 0) {
        let number = &mut numbers[set as usize];
        if *number == 0 {
            found.push(Component { label: run.label, size: 0 });
            *number = found.len() as i32;
        }
        found[*number as usize - 1].size += run.size;
    }
    let regions = runtime.build_lines(grid.shape(), |rows, out| {
        for (row, out) in rows.zip(out.chunks_exact_mut(width)) {
            (firsts[row]..firsts[row + 1]).fold(0, |start, run| {
                out[start..runs[run].end as usize].fill(numbers[sets[run] as usize]);
                runs[run].end as usize
            });
        }
        Ok(())
    })?;
    Ok((regions, found))
}

/// Joins the like runs that touch in two rows, given each row's first. The second row is the last so far.
fn join_rows(runs: &[Run], forest: &mut Forest, mut earlier: usize, mut own: usize) {
    while own < runs.len() {
        if runs[earlier].label == runs[own].label {
            forest.join(earlier, own);
        }
        let (a, b) = (runs[earlier].end, runs[own].end);
        (earlier, own) = (earlier + usize::from(a <= b), own + usize::from(b <= a));
    }
}
