"""Every job as a function of one grey image, for what must hold of them all. Each gives an array."""

import numpy as np

import labelfield as lf


def marks(image):
    """A dot of each of two classes. Untouched zeros take no memory."""
    labels = np.zeros(image.shape, np.uint8)
    labels[-1, -1], labels[0, 0] = 2, 1
    return labels


def model(image):
    return lf.Model(
        lf.OnDemand(lambda y, x: abs(image[y, x, None] - [0.0, 99, 199]), (*image.shape, 3)), lf.Potts(30)
    )


def graph(image, count):
    """A node for each pixel, and a path with chords through the first of them."""
    unary = np.broadcast_to(image.reshape(-1, 1), (image.size, count))
    if image.size < 10**7:
        unary = abs(unary - np.linspace(0, 199, count, dtype=np.float32))
    nodes = np.arange(min(len(unary), 20_000))
    edges = np.r_[np.c_[nodes[:-1], nodes[1:]], np.c_[nodes[:-7], nodes[7:]]]
    return lf.GraphModel(unary, edges, lf.Linear(9))


def seeds(image):
    ends = np.array([[0, 0], [np.inf, 0], [0, np.inf]])
    unary = lf.OnDemand(lambda y, x: ends[np.where(y == 0, 1, 2 * (y == len(image) - 1))], (*image.shape, 2))
    return lf.minimize(lf.Model(unary, lf.Potts(1))).labels


def level_set(image):
    """It is 0 but for one corner, or all over a single pixel."""
    phi = np.zeros(image.shape, np.uint8)
    phi[0, 0], phi[-1, -1] = 1, 0
    return phi


def guided_stereo(image):
    first = lf.match_stereo(image, image, (-4, 27))
    return lf.match_stereo(
        image, image, (first.disparity - 4, 27), hints=first.disparity, init=first
    ).confidence


def foreground(image):
    detector = lf.ForegroundDetector()
    return [detector.update(frame).mask for frame in (image, image, image[::-1])][-1]


def classifier(image):
    corner = image[:40, :40]
    return lf.PixelClassifier().fit(corner, 1 + np.tri(*corner.shape, dtype=int))


def refine(image):
    return lf.refine(np.broadcast_to([0.5, 0.3, 0.2], (*image.shape, 3)), image).labels


def refine_labels(image):
    """Stripes that take no notice of the image, so that their borders move."""
    stripes = np.arange(image.shape[1]) // 40 % 3
    return lf.refine_labels(np.broadcast_to(stripes.astype(np.uint8), image.shape), image).labels


def region_graph(image):
    """Each pixel gets the number of edges."""
    return np.broadcast_to(len(lf.region_graph(image)[0]), image.shape)


def volume_flow(image):
    """The image is a volume of one plane."""
    return lf.optical_flow(image[None], image[None, ::-1], channels="none").flow[0]


JOBS = {
    "stereo": lambda image: lf.match_stereo(image, image, (-4, 27)).disparity,
    "accurate stereo": lambda image: lf.match_stereo(image, image, (-4, 27), quality="accurate").disparity,
    "guided stereo": guided_stereo,
    "stereo paper": lambda image: lf.match_stereo(image, image, (0, 7), method=lf.stereo.Paper()).disparity,
    "flow": lambda image: lf.optical_flow(image, image[::-1]).flow,
    "accurate flow": lambda image: lf.optical_flow(image, image[::-1], quality="accurate").flow,
    "fastest flow": lambda image: lf.optical_flow(image, image[::-1], quality="fastest").flow,
    "volume flow": volume_flow,
    "warp": lambda image: lf.warp(
        image, np.broadcast_to(np.float32(0.3), (*image.shape, 2)), interpolation="cubic"
    ),
    "motion": lambda image: lf.detect_motion(image, image[::-1], image).mask,
    "foreground": foreground,
    "refine": refine,
    "refine labels": refine_labels,
    "marching": lambda image: lf.fast_marching(marks(image), image).time,
    "marching from a point": lambda image: lf.fast_marching(points=[(0.2, 0.3)], speed=image).time,
    "distance": lambda image: lf.fast_marching(marks(image)).time,
    "signed distance": lambda image: lf.signed_distance(level_set(image)),
    "segment": lambda image: lf.segment(image).labels,
    "classes": lambda image: lf.segment(image, classes=3).labels,
    "scribbles": lambda image: lf.segment(image, scribbles=marks(image)).labels,
    "unmarked": lambda image: lf.segment(image, scribbles=marks(image), unmarked=True).labels,
    "box": lambda image: lf.segment(image, box=np.outer([0.1, 0.9], image.shape).ravel()).labels,
    "superpixels": lambda image: lf.superpixels(image).labels,
    "region graph": region_graph,
    "points": lambda image: lf.stereo.points(image, focal_length=9, baseline=1),
    "multiscale features": lambda image: lf.features.multiscale(image),
    "classify": lambda image: classifier(image).predict(image).probabilities,
    "examples": lambda image: lf.segment(image, examples=[image[:20, :20], image[-20:, -20:]]).labels,
    "segment paper": lambda image: lf.segment(image, classes=3, method="paper").labels,
    "seeds": seeds,
    "graph": lambda image: lf.minimize(graph(image, 5), iterations=9).labels.reshape(image.shape),
    "graph cut": lambda image: lf.minimize(graph(image, 2)).labels.reshape(image.shape),
    "graph marginals": lambda image: lf.marginals(graph(image, 16), 2).probabilities.reshape(
        *image.shape, -1
    ),
    "sample": lambda image: lf.sample(model(image), 2).labels,
    "marginals": lambda image: lf.marginals(model(image), 2).probabilities,
} | {
    method: lambda image, method=method: lf.minimize(model(image), method=method, iterations=2).labels
    for method in ("auto", "bp", "trws", "icm", "multiscale", "anneal", "cut")
}


def run_job(name, image):
    """For workers, which cannot be sent a lambda."""
    return JOBS[name](image)
