//! Matching a pair that is too large for memory, in overlapping chunks.

use super::diagnosis::Diagnosis;
use super::surfaces::proposals;
use super::{Calibration, Matcher, Priors};
use crate::image::survey::Survey;
use crate::image::{Grey, Scale};
use crate::{Result, Runtime};

/// What passes over the chunks gathered.
pub(crate) struct Overview<'a> {
    pub shape: [usize; 2],
    pub surveys: [&'a Survey; 2],
    pub scale: Scale,
    /// The pair on that scale, and halved `halvings` times.
    pub thumbnails: [Grey; 2],
    pub halvings: u32,
}

impl Matcher {
    /// The whole pair's calibration, and what is wrong with it as far as its thumbnails show.
    pub(crate) fn calibrate_chunks(
        &self,
        overview: Overview,
        runtime: &Runtime,
    ) -> Result<(Calibration, Diagnosis)> {
        let Overview { shape, surveys, scale, thumbnails, halvings } = overview;
        let (thumbnails, calibration) =
            self.calibrate(surveys, scale, (thumbnails, halvings), shape, runtime)?;
        let levels = self.levels((&thumbnails, halvings), &calibration, runtime)?;
        let progress = &mut runtime.progress(levels.len());
        let (search, _, diagnosis) =
            self.first_match((&levels, halvings), &Priors::default(), &calibration, progress, runtime)?;
        // Where the thumbnail is coarser than the search, the pair is too large for so few planes anyway.
        let is_whole_search = halvings + levels.len() as u32 - 1 == calibration.halvings;
        let planes = if is_whole_search {
            proposals(&levels[levels.len() - 1], &search, runtime)?
        } else {
            Vec::new()
        };
        Ok((Calibration { planes, ..calibration }, diagnosis))
    }

    /// A matcher for that pair's chunks.
    pub(crate) fn for_chunks(mut self, calibration: Calibration) -> Self {
        self.diagnoses = false;
        self.with_calibration(calibration)
    }
}
