"""For each public function, a call with drawn arguments and what must hold of its result."""

import numpy as np
from draws import FLOATS

import labelfield as lf
from labelfield import features, segmentation

CASES = {}
METHODS = "auto", "bp", "trws", "icm", "multiscale", "anneal", "cut"


def case(*functions):
    def register(check):
        CASES.update(dict.fromkeys(functions, check))
        return check

    return register


def has(array, shape, dtype, low=-np.inf, high=np.inf):
    assert (array.shape, array.dtype) == (shape, dtype)
    assert ((low <= array) & (array <= high)).all()
    return array


def usable(image, mask, shape, channels):
    """The pixels that the conventions leave unmasked."""
    with np.errstate(over="ignore"):
        pixels = np.asarray(image, float).reshape(*shape, -1)
    used = np.isfinite(pixels).all(axis=-1) & (True if mask is None else np.asarray(mask))
    return used & (pixels[..., -1] > 0) if channels[1] is None and pixels.shape[-1] % 2 == 0 else used


def picture(draw, shape, gaps=True):
    """An image, its options, and a function for its `usable` pixels."""
    mask, channels = draw.mask(shape), draw.channels()
    image = draw.image(shape, mask, channels, gaps)
    options = {"mask": mask, "channels": channels[1], "value_range": draw.value_range()}
    return image, options, lambda: usable(image, mask, shape, channels)


def pair(draw, names):
    shape, channels = draw.shape(), draw.channels()
    masks = [draw.mask(shape) for _ in names]
    images = [draw.image(shape, mask, channels) for mask in masks]
    options = {f"{name}_mask": mask for name, mask in zip(names, masks, strict=True)}
    return images, options | {"channels": channels[1]}, lambda: usable(images[0], masks[0], shape, channels)


def frames(draw, count):
    shape, channels = draw.shape(), draw.channels()
    mask = draw.mask(shape)
    images = [draw.image(shape, mask, channels) for _ in range(count)]

    def used():
        return np.all([usable(image, mask, shape, channels) for image in images], axis=0)

    return images, {"mask": mask, "channels": channels[1]}, used


def form(draw):
    cost, cap = draw.number(0, 1, 30), draw.number(None, 2)
    kind = draw.pick(lf.Potts, lf.Binary, lf.Linear, lf.Quadratic)
    return kind(cost) if kind is lf.Potts else kind(cost, draw.integer(0, 1) if kind is lf.Binary else cap)


def model(draw):
    shape, count = draw.grid(300), draw.pick(1, 2, 2, 3, 5, 17)
    mask, connectivity = draw.mask(shape), draw.pick(1, 1, 2, len(shape))
    pairwise = form(draw) if draw.pick(True, True, False) else draw.array((count, count))
    weights = None
    if draw.pick(True, False) and 0 not in shape:
        offsets = lf.Model(np.zeros((*shape, 1)), lf.Potts(1), connectivity=connectivity).offsets
        weights = [draw.array(tuple(shape - np.abs(offset)), top=2) for offset in offsets]
    return lf.Model(draw.array((*shape, count), mask), pairwise, weights, connectivity, mask)


def is_labelling(labels, model):
    has(labels, model.shape, np.int32, -1, model.label_count - 1)
    assert ((labels >= 0) == (True if model.mask is None else model.mask)).all()
    return labels


def solved(model, used):
    labels = is_labelling(lf.minimize(model, method="icm", iterations=2).labels, model)
    assert ((labels >= 0) == used).all()
    return labels


def described(draw, most=600):
    """Features of any kinds, their regions, and the descriptions of those."""
    shape, kinds = draw.shape(most=most), draw.rng.integers(1, 8)
    found = features.Features(
        (features.quantise(draw.array(shape), 5, smoothing=draw.number(0, 3)),) if kinds & 1 else (),
        draw.array((*shape, draw.pick(1, 9))) if kinds & 2 else None,
        draw.array((*shape, draw.pick(1, 3))) if kinds & 4 else None,
        draw.mask(shape),
    )
    labels = draw.labels(shape, draw.pick(1, 2, 9), dense=True)
    return found, labels, features.describe(found, labels)


def blocks(draw):
    found = described(draw)[0]
    numbers = segmentation.blocks(found.shape, draw.integer(None, 3, 8, 500))
    return draw.give(numbers), features.describe(found, numbers)


@case(lf.minimize)
def minimize(draw, function):
    energy = model(draw)
    init = draw.pick(None, draw.give(np.zeros(energy.shape, np.uint8)))
    method = draw.pick(*METHODS, lf.solvers.Anneal(temperature=draw.number(2), cooling=draw.number(0.5)))
    method = "trws" if method == "cut" and isinstance(energy.pairwise, np.ndarray) else method
    result = function(energy, method=method, iterations=draw.pick(1, 4), init=init, seed=draw.integer(0, 7))
    assert np.isclose(energy.energy(is_labelling(result.labels, energy)), result.energy, atol=0)
    assert result.bound is None or result.bound <= result.energy
    return result


@case(lf.region_graph)
def region_graph(draw, function):
    """And then every solver of graphs, on that one."""
    labels = draw.labels(draw.grid(300), draw.pick(1, 2, 30))
    edges, lengths = function(labels)
    assert (has(edges, (len(lengths), 2), np.int32, 0) @ [1, -1] < 0).all()
    count, nodes = draw.pick(1, 2, 2, 3, 17), edges.max(initial=0) + 1
    pairwise = draw.pick(form(draw), draw.array((count, count)), draw.array((len(edges), count, count)))
    energy = lf.GraphModel(
        draw.array((nodes, count)), draw.give(edges), pairwise, draw.array(lengths.shape, top=2)
    )
    method = draw.pick("auto", "trws", "icm", "anneal", "auto" if count == 2 else "cut")
    result = lf.minimize(energy, method=method, iterations=draw.pick(1, 20))
    assert np.isclose(
        energy.energy(has(result.labels, (nodes,), np.int32, 0, count - 1)), result.energy, atol=0
    )
    assert result.bound is None or result.bound <= result.energy
    assert np.allclose(lf.marginals(energy, 2, draw.number(0.1, 50)).probabilities.sum(axis=1), 1, atol=1e-4)
    return edges


@case(lf.sample)
def sample(draw, function):
    energy = model(draw)
    return is_labelling(function(energy, draw.pick(0, 3), draw.number(0.1, 50)).labels, energy)


@case(lf.marginals)
def marginals(draw, function):
    energy = model(draw)
    result = function(energy, draw.pick(1, 3), draw.number(0.1, 50))
    assert (result.valid == (True if energy.mask is None else energy.mask)).all()
    assert np.allclose(result.probabilities[result.valid].sum(axis=-1), 1, atol=1e-4)
    return result


@case(lf.Model.coarsen)
def coarsen(draw, function):
    shape, level = draw.grid(300), draw.integer(0, 1, 3, 30)
    fine = lf.Model(draw.array((*shape, 3)), form(draw), connectivity=draw.pick(1, 2), mask=draw.mask(shape))
    coarse = function(fine, level)
    assert coarse.shape == tuple(-(-side >> level) for side in fine.shape)
    return coarse.unary


@case(lf.multiresolution)
def multiresolution(draw, function):
    images, options, _ = frames(draw, 2)
    levels, channels = draw.integer(1, 3, 9), options["channels"]
    images = [draw.image(np.shape(images[0])[:2]) for _ in images] if options["mask"] is not None else images

    def build(*level):
        return lf.flow.model(*level, 1, channels="bands")

    result = function(images, build, levels=levels, channels=channels)
    return has(result.labels, np.shape(images[0])[:2], np.int32, -1, 8)


@case(lf.contrast_weights)
def contrast_weights(draw, function):
    shape = draw.grid()
    image, options, _ = picture(draw, shape)
    if np.ndim(image) == len(shape):
        options["channels"] = "none"
    weights = function(image, spacing=draw.spacing(shape), **options)
    return [
        has(each, tuple(shape - step), np.float32, 0, 1)
        for each, step in zip(weights, np.eye(len(shape), dtype=int), strict=True)
    ]


@case(lf.refine)
def refine(draw, function):
    shape, count = draw.grid(), draw.pick(2, 3, 17)
    shares = draw.rng.dirichlet(np.ones(count), shape).astype(draw.pick(*FLOATS))
    image, options, used = picture(draw, shape)
    probabilities = draw.array(shares.shape) if draw.strays() else draw.give(shares, options["mask"])
    result = function(
        probabilities, image, strength=draw.number(0, 1), spacing=draw.spacing(shape), **options
    )
    assert (result.valid == (has(result.labels, shape, np.int32, -1, count - 1) >= 0)).all()
    assert (result.valid == used() & ~np.isnan(np.asarray(probabilities)).any(axis=-1)).all()
    return result


@case(lf.PixelClassifier.fit)
def classify(draw, function):
    shape = draw.grid()
    image, options, used = picture(draw, shape, gaps=draw.is_wild)
    classifier = lf.PixelClassifier(
        options["channels"], draw.spacing(shape), value_range=options["value_range"]
    )
    marks = draw.labels(shape, draw.pick(1, 2, 9))
    result = function(classifier, image, marks, options["mask"]).predict(image, options["mask"])
    assert (result.valid == used()).all()
    assert set(has(result.labels, shape, np.int32)[result.valid]) <= set(result.classes)
    assert np.allclose(result.probabilities[result.valid].sum(axis=-1), 1, atol=1e-4)
    return result


def picture_of_any_rank(draw):
    shape = draw.grid()
    image, options, used = picture(draw, shape)
    if np.ndim(image) == len(shape):
        options["channels"] = "none"
    return shape, image, options | {"spacing": draw.spacing(shape)}, used


@case(lf.superpixels)
def superpixels(draw, function):
    shape, image, options, used = picture_of_any_rank(draw)
    labels = has(function(image, draw.integer(1, 7, 10**6), **options).labels, shape, np.int32, 0)
    assert ((labels > 0) == used()).all()
    assert np.bincount(labels.ravel())[1:].all()
    return labels


@case(features.multiscale)
def multiscale(draw, function):
    shape, image, options, _ = picture_of_any_rank(draw)
    result = function(image, **options)
    return has(result, (*shape, result.shape[-1]), np.uint8)


@case(lf.refine_labels)
def refine_labels(draw, function):
    shape = draw.grid()
    image, options, used = picture(draw, shape)
    labels = draw.array(shape) if draw.strays() else draw.labels(shape, draw.pick(2, 3, 40), dense=True)
    result = function(labels, image, strength=draw.number(0, 1, 3), spacing=draw.spacing(shape), **options)
    given = np.asarray(labels)
    assert (result.labels.shape, result.labels.dtype) == (given.shape, given.dtype)
    assert np.isin(result.labels[result.valid], given[result.valid]).all()
    np.testing.assert_array_equal(result.labels[~result.valid], given[~result.valid])
    assert not (result.valid & ~used()).any()
    return result


@case(lf.match_stereo)
def match_stereo(draw, function):
    images, options, used = pair(draw, ("left", "right"))
    limits = draw.pick(None, (draw.integer(0, -3, -200), draw.integer(0, 5, 70)))
    paper = lf.stereo.Paper(levels=draw.integer(1, 2, 16), block=draw.integer(1, 5), iterations=1)
    method, options["quality"] = draw.pick((None, "fast"), (None, "accurate"), (paper, "fast"))
    result = function(*images, limits, method=method, value_range=draw.value_range(), **options)
    assert (np.isfinite(result.disparity) == used()).all()
    has(result.disparity[used()], (used().sum(),), np.float32, *result.disparity_range)
    assert not (result.valid & ~used()).any()
    return result


@case(lf.stereo.model)
def stereo_model(draw, function):
    images, options, used = pair(draw, ("left", "right"))
    limits, block = (draw.integer(0, -3), draw.integer(0, 9)), draw.integer(1, 5, 255)
    return solved(function(*images, limits, block=block, outside=draw.number(12), **options), used())


@case(lf.stereo.depth, lf.stereo.points)
def geometry(draw, function):
    shape = draw.shape()
    lengths = {"focal_length": draw.number(700), "baseline": draw.number(0.1), "offset": draw.number(0, -9)}
    result = function(draw.array(shape, gaps=True), **draw.pick(lengths, {"Q": draw.array((4, 4))}))
    depth = result if function is lf.stereo.depth else result[..., 2]
    assert (depth.shape[-1], depth.dtype) == (shape[-1], np.float32) or draw.is_wild
    assert ((depth > 0) & (depth < np.inf) | np.isnan(depth)).all()
    return result


@case(lf.optical_flow)
def optical_flow(draw, function):
    images, options, used = pair(draw, ("first", "second"))
    init = draw.pick(None, None, draw.array((*np.shape(images[0])[:2], 2), top=3, gaps=True))
    quality = draw.pick("fastest", "fast", "accurate")
    result = function(*images, quality=quality, init=init, value_range=draw.value_range(), **options)
    assert (np.isfinite(result.flow) == used()[..., None]).all()
    assert not (result.valid & ~used()).any()
    assert ((result.confidence >= 0) & (result.confidence <= 1)).all()
    return result


@case(lf.flow.model)
def flow_model(draw, function):
    images, options, used = pair(draw, ("first", "second"))
    return solved(function(*images, draw.integer(0, 2), alpha=draw.number(0, 20), **options), used())


@case(lf.warp)
def warp(draw, function):
    shape, interpolation = draw.shape(), draw.pick("linear", "cubic", "nearest")
    image = draw.array((*shape, *draw.channels()[0]), gaps=True)
    result = function(image, draw.array((*shape, 2), top=5, gaps=True), interpolation=interpolation)
    assert (result.shape, result.dtype) == (image.shape, image.dtype)
    assert interpolation != "nearest" or np.isin(result[result == result], image).all()
    return result


@case(lf.detect_motion)
def detect_motion(draw, function):
    images, options, used = frames(draw, 3)
    result = function(*images, threshold=draw.number(0, 70), value_range=draw.value_range(), **options)
    assert (result.valid == used()).all()
    return has(result.mask, used().shape, bool, 0, used())


@case(lf.motion.changes)
def changes(draw, function):
    images, options, used = frames(draw, 2)
    result = function(*images, noise=draw.number(None, 2), window=draw.integer(3, 63), **options)
    return has(result, used().shape, bool, 0, used())


@case(lf.motion.model)
def motion_model(draw, function):
    images, options, used = frames(draw, 3)
    options |= {name: draw.number(0.5, 20) for name in ("beta1", "beta2", "mu", "sigma")}
    return solved(function(*images, **options), used())


@case(lf.ForegroundDetector.update)
def update(draw, function):
    shape, channels, results = draw.shape(), draw.channels(), []
    options = {"threshold": draw.number(0.1, 3.5), "learning_rate": draw.number(0, 0.05, 1)}
    detector = lf.ForegroundDetector(channels=channels[1], value_range=draw.value_range(), **options)
    for _ in range(4):
        mask = draw.mask(shape)
        frame = draw.image(shape, mask, channels)
        found = function(detector, frame, mask=mask).mask
        results.append(has(found, found.shape, bool, 0, usable(frame, mask, found.shape, channels)))
    assert not results[0].any()
    return results


@case(lf.fast_marching)
def fast_marching(draw, function):
    shape, limit = draw.grid(), draw.number(None, None, 0, 3)
    seeds, mask = draw.labels(shape, 3), draw.mask(shape)
    speed = draw.pick(draw.number(0, 2), draw.array(shape, mask), draw.array((*shape, 3), mask))
    options = {"spacing": draw.spacing(shape), "order": draw.integer(1, 2), "max_time": limit, "mask": mask}
    options["connectivity"], used = (
        draw.integer(1, 1, 2, len(shape)),
        True if mask is None else np.asarray(mask),
    )
    if draw.pick(False, False, True):
        return from_points(draw, function, shape, speed, options, used)
    result = function(seeds, speed, **options)
    is_seed = (np.asarray(seeds) > 0) & used
    assert np.isin(result.labels, [0, *np.asarray(seeds)[is_seed]]).all()
    assert ((result.time == 0) == is_seed).all()
    assert (result.labels == seeds)[is_seed].all()
    assert (result.valid == np.isfinite(result.time)).all()
    assert not (result.valid & ~np.asarray(used)).any()
    assert limit is None or result.time[result.valid].max() <= limit
    route = longest_path(result)
    assert is_seed[tuple(route[0].astype(int))]
    return result, route


def from_points(draw, function, shape, speed, options, used):
    points = draw.rng.random((3, len(shape))) * shape - 0.5
    points[0], points[1, 0] = 0, draw.pick(-1, np.nan, 1e300) if draw.strays() else draw.pick(0, 0.5)
    result = function(points=draw.give(points), shape=shape, speed=speed, **options)
    has(result.labels, shape, np.int32, 0, 3)
    assert (result.valid == np.isfinite(result.time)).all()
    assert not (result.valid & ~np.asarray(used)).any()
    route = longest_path(result)
    assert (route[0] == points).all(axis=1).any()
    return result, route


def longest_path(result):
    end = np.unravel_index(np.where(result.valid, result.time, -1).argmax(), result.time.shape)
    route = result.path(end)
    assert (route[-1] == end).all()
    return has(route, (len(route), len(end)), np.float64, -0.5, np.array(result.time.shape) - 0.5)


@case(lf.signed_distance)
def signed_distance(draw, function):
    shape, limit = draw.grid(), draw.number(None, None, 0, 3)
    phi = draw.values(shape, ("i1", "i2", "i8", *FLOATS))
    with np.errstate(over="ignore"):
        phi -= draw.pick(0, 30)
    phi.flat[:1] = draw.strays()
    distance = has(function(draw.give(phi), draw.spacing(shape), limit), shape, np.float64)
    with np.errstate(over="ignore"):
        assert (np.sign(distance) == np.sign(phi.astype(float))).all()
    assert (
        np.isfinite(distance).all()
        if limit is None
        else (np.abs(distance)[np.isfinite(distance)] <= limit).all()
    )
    return distance


@case(lf.segment)
def segment(draw, function):
    mode, count = (
        draw.pick(None, "classes", "scribbles", "scribbles", "examples", "box"),
        draw.pick(1, 2, 3, 9),
    )
    shape = draw.grid(5000) if mode in ("scribbles", "box") else draw.shape(most=5000)
    image, options, used = picture(draw, shape, gaps=mode != "scribbles" or draw.is_wild)
    if mode == "scribbles":
        options |= {mode: draw.labels(shape, count), "unmarked": draw.pick(False, True)}
        options["spacing"] = draw.spacing(shape)
    elif mode == "box":
        starts = [draw.number(0, -3, side // 3) for side in shape]
        options |= {mode: starts + [draw.number(side, 9e9, side // 3 + 0.5) for side in shape]}
        options["scribbles"], count = draw.pick(None, draw.labels(shape, 2)), 2
    elif mode:
        channels = np.shape(image)[2:], options["channels"]
        examples = [draw.image(draw.shape(), None, channels, draw.is_wild) for _ in range(count)]
        paper = segmentation.Paper(
            levels=draw.integer(None, 1, 8),
            smoothing=draw.number(0, 5),
            block=draw.integer(None, 6, 500),
            seed_share=draw.number(None, 0.001, 1),
            priors=draw.pick("equal", "local"),
            source=draw.pick("intensity", "lightness", "approximation"),
        )
        options |= {
            mode: count if mode == "classes" else examples,
            "method": draw.pick("auto", "auto", paper),
        }
    result = function(image, **options)
    labels = has(result.labels, used().shape, np.int32, 0, count if mode and mode != "scribbles" else np.inf)
    assert (result.valid == (labels > 0)).all()
    assert not labels[~used()].any()
    if mode == "scribbles":
        marks = np.asarray(options[mode]) * used()
        assert (labels == marks)[marks > 0].all()
        assert np.isin(labels, [0, *np.unique(marks)]).all()
    if mode != "scribbles" or used().all():
        assert labels[used()].all()
    return labels


@case(features.intensity, features.census, features.lab)
def pixel_features(draw, function):
    shape = draw.shape()
    image, options, _ = picture(draw, shape)
    result = function(image, **options)
    dtype = {features.intensity: np.uint8, features.census: np.uint16, features.lab: np.float32}[function]
    return has(result, (*np.shape(image)[:2], *result.shape[2:]), dtype, -128, 2**16)


@case(features.extract)
def extract(draw, function):
    image, options, used = picture(draw, draw.shape())
    levels = draw.integer(1, 3, 8)
    result = function(image, levels=levels, smoothing=draw.number(0, 4), **options)
    has(result.details, (*np.shape(image)[:2], 3 * levels), np.float32, -255, 255)
    assert np.all(used() == (True if result.mask is None else result.mask))
    return result


@case(features.wavelet_frames)
def wavelet_frames(draw, function):
    grey, levels = draw.array(draw.shape()), draw.integer(1, 3, 8)
    result = function(grey, levels)
    assert np.isfinite(has(result.details, (*grey.shape, 3 * levels), np.float32)).all()
    return result


@case(features.quantise)
def quantise(draw, function):
    shape, count = draw.shape(), draw.integer(1, 2, 7, 1024)
    result = function(draw.array((*shape, *draw.channels()[0])), count, mask=draw.mask(shape))
    assert len(result.centres) <= count
    assert np.isfinite(result.centres).all()
    has(result.codes, result.codes.shape, np.int32, 1, len(result.centres))
    return result


@case(features.describe)
def describe(draw, _):
    found, labels, regions = described(draw)
    used = (np.asarray(labels) > 0) & (True if found.mask is None else found.mask)
    assert (len(regions), regions.sizes.sum()) == (labels.max(), used.sum())
    assert all(np.allclose(shares.sum(axis=1), regions.sizes > 0, atol=1e-4) for shares in regions.histograms)
    return regions


@case(features.bhattacharyya)
def bhattacharyya(draw, function):
    regions = described(draw)[2]
    result = has(function(regions, regions), (len(regions),) * 2, np.float32, 0)
    assert np.allclose(result, result.T)
    assert (result.diagonal()[regions.sizes > 0] < 1e-3).all()
    return result


@case(features.likelihood_distance, segmentation.local_distances)
def distances(draw, function):
    found, _, regions = described(draw)
    options = {"radius": draw.integer(0, 2, 15)} if function is segmentation.local_distances else {}
    return has(function(found, regions, **options), (*found.shape, len(regions)), np.float32)


@case(segmentation.blocks)
def number_blocks(draw, function):
    shape = draw.shape()
    result = has(function(shape, draw.integer(None, 1, 5, 2**31 - 1)), shape, np.int32, 1)
    assert len(np.unique(result)) == result[-1, -1]
    return result


@case(segmentation.block_heterogeneity)
def block_heterogeneity(draw, function):
    numbers, regions = blocks(draw)
    return has(function(numbers, regions).astype(float), (len(regions),), float, 0)


@case(segmentation.homogeneous_blocks)
def homogeneous_blocks(draw, function):
    values = draw.array(draw.shape(1))
    result = has(function(values), values.shape, bool)
    assert not result.size or result.flat[values.argmin()]
    return result


@case(segmentation.block_pairs)
def block_pairs(draw, function):
    numbers, regions = blocks(draw)
    kept = draw.give(draw.pattern((len(regions),)) < 0.7)
    result = function(numbers, regions, kept)
    assert (np.bincount(result)[1:] == 2).all()
    assert not result[~kept].any()
    return result


@case(segmentation.block_prototypes)
def block_prototypes(draw, function):
    found, count = described(draw)[0], draw.integer(1, 3, 200)
    classes, labels = function(found, count, side=draw.integer(None, 3, 500))
    assert has(labels, found.shape, np.int32, 0, count).max() == len(classes)
    return classes, labels


@case(segmentation.merge)
def merge(draw, function):
    found, labels, regions = described(draw)
    count, limit = draw.integer(1, 3, 50), draw.number(None, 0.5)
    linkage = segmentation.Linkage(
        **{name: draw.number(0, 1) for name in ("size", "edge", "contact", "apart")}
    )
    edges = draw.pick(None, draw.array(found.shape))
    result = function(labels, regions, count, limit=limit, linkage=linkage, edges=edges)
    assert ((has(result, (len(regions) + 1,), np.int32, 0)[1:] > 0) == (regions.sizes > 0)).all()
    assert result.max() >= min(count, np.count_nonzero(regions.sizes))
    return result


@case(segmentation.reliable_seeds)
def reliable_seeds(draw, function):
    shape, count = draw.grid(), draw.pick(1, 2, 5)
    mask, distances = draw.mask(shape), draw.array((*shape, count))
    result = function(distances, draw.number(0.01, 1), radius=draw.integer(0, 2), mask=mask)
    has(result, distances.shape[:-1], np.int32, 0, distances.shape[-1] * (True if mask is None else mask))
    assert result.any() or not mask.any()
    return result


@case(segmentation.posterior_speeds)
def posterior_speeds(draw, function):
    shape, floor = (*draw.grid(), draw.pick(1, 2, 17)), draw.number(0, 0.001)
    priors = draw.pick(None, draw.array(shape), draw.array(shape[-1:]))
    result = function(draw.array(shape), priors=priors, floor=floor)
    assert np.allclose(result.sum(axis=-1, dtype=float), 1 + floor * result.shape[-1], atol=1e-4)
    return result


@case(lf.pyramid.halve, lf.pyramid.build)
def halve(draw, function):
    image = draw.array((*draw.shape(), *draw.channels()[0]), gaps=True)
    levels = (draw.integer(2, 32),) if function is lf.pyramid.build else ()
    result = function(image, *levels, filter=draw.pick(*lf.pyramid.FILTERS))
    half = result[1] if levels else result
    assert half.shape == (*(-(-side // 2) for side in image.shape[:2]), *image.shape[2:])
    return result


@case(lf.pyramid.expand)
def expand(draw, function):
    shape = draw.shape()
    coarse = draw.array(tuple(-(-side // 2) for side in shape))
    result = function(coarse, tuple(map(draw.integer, shape)))
    np.testing.assert_array_equal(result[::2, ::2], coarse)
    return result


@case(*(getattr(lf.metrics, name) for name in lf.metrics.__all__))
def metric(draw, function):
    shape, name = draw.shape(draw.pick(1, 2, 3)), function.__name__
    mask, is_flow = draw.mask(shape), name == "end_point_error"
    options = {"dtypes": "?"} if name in ("iou", "f_measure") else {}
    found, truth = (
        # Regions are connected through masked pixels too.
        draw.array(shape + (2,) * is_flow, None if name == "covering" else mask, **options)
        for _ in range(2)
    )
    result = function(found, truth, mask=mask)
    assert type(result) is float
    assert 0 <= result <= (np.inf if is_flow else 1)
    assert (
        name == "covering"
        or draw.is_wild
        or function(truth, truth, mask=mask) == (name not in ("bad_pixel_rate", "end_point_error"))
    )
    return result


@case(*(getattr(lf.plot, name) for name in lf.plot.__all__ if name.endswith("_colours")))
def colours(draw, function):
    shape = draw.shape()
    field = draw.array(shape + (2,) * (function is lf.plot.flow_colours), gaps=True)
    backdrop = {"image": draw.pick(None, draw.image(shape, None, draw.channels()))}
    options = {
        lf.plot.flow_colours: {"limit": draw.number(None, 5)},
        lf.plot.disparity_colours: {"limits": draw.value_range()},
    }.get(function, backdrop)
    return has(function(field, **options), (*field.shape[:2], 3), np.uint8)
