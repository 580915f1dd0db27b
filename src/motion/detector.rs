//! The foreground detector.

use ndarray::{Array2, Array3};

use super::cells::{Colours, cells, depth};
use super::evidence::weigh;
use super::labels::decide;
use super::lighting::{self, Samples};
use super::model::{Lesson, Model};
use super::picture::Picture;
use super::shadows::Shadows;
use super::tuning::TUNING;
use super::{drop_small_objects, ghosts, outline};
use crate::error::{Result, ensure};
use crate::image::{Image, Screened};
use crate::runtime::{Runtime, require_memory};

/// Peak memory, with a colour frame.
const BYTES_PER_PIXEL: usize = 48;
/// A change that lasts for more frames is no flash.
const MOST_ODD_FRAMES: u32 = 4;
/// The scale is measured once in this many frames.
const SCALE_PERIOD: u64 = 16;
/// Ghosts are sought once in this many of the frames that are learnt.
const GHOST_PERIOD: u64 = 3;
/// Between these, a unit's square is still a normal number when scaled. A blank scene has the least.
const LEAST_UNIT: f32 = 1e-15;
const LARGEST_UNIT: f32 = 1e13;

/// The options of a [`ForegroundDetector`]. Fill in the rest with `..Options::default()`, since more will come.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "python", derive(pyo3::FromPyObject), pyo3(from_item_all))]
pub struct Options {
    /// How many standard deviations from the background speak for an object: 3.5 by default, and at most 12.
    pub threshold: f32,
    /// The share of each frame that goes into the background: 0.05 by default. 0 freezes it once it is learnt.
    pub learning_rate: f32,
    /// Objects of fewer pixels are left out of the mask.
    pub min_area: usize,
    /// The values of black and white. By default they come from the background.
    pub value_range: Option<(f64, f64)>,
}

impl Default for Options {
    fn default() -> Self {
        Self { threshold: 3.5, learning_rate: 0.05, min_area: 0, value_range: None }
    }
}

impl Options {
    fn check(&self) -> Result<()> {
        let Self { threshold, learning_rate, .. } = *self;
        ensure!((0.0..=12.0).contains(&threshold), "threshold", "is {threshold}; expected 0 to 12");
        ensure!((0.0..=1.0).contains(&learning_rate), "learning_rate", "is {learning_rate}; expected 0 to 1");
        let (low, high) = self.value_range.unwrap_or((0.0, 1.0));
        ensure!(low < high, "value_range", "is ({low}, {high}); expected a low value, then a higher one");
        Ok(())
    }
}

/// What a frame shows that its background does not. Neither is true where the frame is masked.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Foreground {
    /// True on objects. [`objects`](super::objects) lists them.
    pub mask: Array2<bool>,
    /// True where the background is only shaded.
    pub shadow: Array2<bool>,
}

impl Foreground {
    fn empty(shape: [usize; 2]) -> Self {
        Self { mask: Array2::default(shape), shadow: Array2::default(shape) }
    }
}

/// Finds what differs from the background in a still camera's video, in constant memory.
#[derive(Debug)]
pub struct ForegroundDetector {
    pub(super) options: Options,
    pub(super) scene: Option<Scene>,
}

/// All that has been learnt.
#[derive(Debug)]
pub(super) struct Scene {
    pub model: Model,
    pub picture: Picture,
    pub shadows: Shadows,
    /// The frames that it was learnt from.
    pub age: u64,
    /// How many frames in a row have been too unlike it to learn from.
    pub odd_frames: u32,
    /// One grey level of 255 when it was last measured, or 0.
    pub unit: f32,
}

impl ForegroundDetector {
    /// The options are checked by [`update`](Self::update).
    pub fn new(options: Options) -> Self {
        Self { options, scene: None }
    }

    /// The frames that the background was learnt from.
    pub fn frames(&self) -> u64 {
        self.scene.as_ref().map_or(0, |scene| scene.age)
    }

    /// The learnt background as `(rows, columns, 1 or 3)` in the frames' units, NaN where nothing has been seen.
    pub fn background(&self, runtime: &Runtime) -> Result<Option<Array3<f32>>> {
        self.scene.as_ref().map(|scene| scene.picture.render(&scene.model.mean, runtime)).transpose()
    }

    /// Finds the foreground of the next frame, and learns from it.
    ///
    /// A frame that is refused, or a call that is cancelled, changes nothing.
    pub fn update<'a>(&mut self, frame: impl Into<Image<'a>>, runtime: &Runtime) -> Result<Foreground> {
        self.options.check()?;
        let frame: Image = frame.into();
        let Some(scene) = &mut self.scene else {
            require_memory(BYTES_PER_PIXEL.saturating_mul(frame.shape().iter().product()))?;
            let frame = frame.screen("frame", runtime)?;
            lighting::check_scale(&frame, runtime)?;
            self.scene = Some(Scene::new(&frame, runtime)?);
            return Ok(Foreground::empty(frame.shape));
        };
        let frame = frame.screen("frame", runtime)?;
        let (height, width, known_depth) = scene.picture.0.view().dim();
        let kind = |depth: usize| if depth == 1 { "grey" } else { "colour" };
        ensure!(
            (frame.shape, depth(&frame)) == ([height, width], known_depth),
            "frame",
            "is {} and has shape {:?}; expected a {} frame of {:?}, like the others",
            kind(depth(&frame)),
            (frame.shape[0], frame.shape[1]),
            kind(known_depth),
            (height, width)
        );
        scene.update(&frame, &self.options, runtime)
    }
}

impl Scene {
    pub fn new(frame: &Screened, runtime: &Runtime) -> Result<Self> {
        let (model, picture) = (Model::new(cells(frame, runtime)?)?, Picture::new(frame, runtime)?);
        Ok(Self { model, picture, shadows: Shadows::default(), age: 1, odd_frames: 0, unit: 0.0 })
    }

    fn update(&mut self, frame: &Screened, options: &Options, runtime: &Runtime) -> Result<Foreground> {
        let (model, colours) = (&self.model, cells(frame, runtime)?);
        let is_due = self.unit <= LEAST_UNIT || self.age.is_multiple_of(SCALE_PERIOD);
        let unit = match options.value_range {
            Some((black, white)) => ((white - black) / 255.0) as f32,
            None if is_due => lighting::unit(&model.mean, runtime)?,
            None => self.unit,
        };
        let mut samples = Samples::new(&colours, &model.mean, &model.labels);
        let ((gain, is_sudden), mut relit) = (samples.gain(unit), None);
        if gain != 1.0 {
            let background = lighting::relight(&model.mean, gain, (&colours, &model.labels), runtime)?;
            samples = Samples::new(&colours, relit.insert(background), &model.labels);
        }
        let background = relit.as_ref().unwrap_or(&model.mean);
        let unit =
            if options.value_range.is_some() { unit } else { gain * unit }.clamp(LEAST_UNIT, LARGEST_UNIT);

        let conditions = samples.conditions(unit);
        let evidence =
            weigh((&colours, background), model.spread.as_slice(), (conditions, options.threshold), runtime)?;
        let (labels, area) = decide(&evidence, self.shadows.costs(), options.threshold, runtime)?;

        // A flash or a damaged frame must not be learnt, and only the next few tell it from a lasting change.
        let may_wait = self.odd_frames < MOST_ODD_FRAMES;
        if area as f32 > TUNING.another_scene * cells_seen(frame, &colours) as f32 {
            match may_wait {
                true => self.odd_frames += 1,
                false => *self = Self::new(frame, runtime)?,
            }
            return Ok(Foreground::empty(frame.shape));
        }
        let [mut mask, shadow] = outline::masks(frame, (background, &evidence, &labels), runtime)?;
        drop_small_objects(mask.view_mut(), options.min_area)?;
        if may_wait && is_sudden {
            self.odd_frames += 1;
            return Ok(Foreground { mask, shadow });
        }
        if let Some(relit) = relit {
            self.model.mean = relit;
        }
        if let Some((turn, frames)) = turn(self.age) {
            let (colours, evidence, rate) = (&colours, &evidence, options.learning_rate);
            let lesson = Lesson { colours, evidence, labels: &labels, conditions, rate, frames };
            self.learn(frame, (&lesson, &samples), turn, &runtime.without_interrupt())?;
        }
        (self.model.labels, self.age, self.unit) = (labels, self.age + 1, unit);
        self.odd_frames = if is_sudden { self.odd_frames } else { 0 };
        Ok(Foreground { mask, shadow })
    }

    fn learn(
        &mut self,
        frame: &Screened,
        (lesson, samples): (&Lesson, &Samples),
        turn: u64,
        runtime: &Runtime,
    ) -> Result<()> {
        self.shadows.learn(lesson, &self.model.mean, turn, runtime);
        let drift = samples.drift(lesson.labels, lesson.conditions.unit, lesson.openness());
        let resting = self.model.learn(*lesson, &drift, runtime)?;
        self.picture.learn(frame, (&mut self.model, lesson), turn, runtime)?;
        if turn.is_multiple_of(GHOST_PERIOD) {
            ghosts::absorb(&mut self.model, &resting, lesson, runtime);
        }
        Ok(())
    }
}

/// If the frame of this number is learnt: a running number, and how many frames it stands for.
///
/// After the warm-up, one of each pair is enough. The Thue-Morse sequence picks it, so that no flicker hides.
fn turn(age: u64) -> Option<(u64, f32)> {
    match age < TUNING.warm_up as u64 {
        true => Some((age, 1.0)),
        false => age.count_ones().is_multiple_of(2).then_some((age / 2, 2.0)),
    }
}

fn cells_seen(frame: &Screened, colours: &Colours) -> usize {
    let seen = |y| colours.row(y)[0].iter().map(|luma| u32::from(!luma.is_nan())).sum::<u32>() as usize;
    if frame.mask.is_some() { (0..colours.height).map(seen).sum() } else { colours.height * colours.width }
}
