"""Videos with known masks: figures that walk through photographs, under one nuisance each."""

from collections.abc import Sequence

import cv2
import numpy as np

SHAPE = 240, 320
FRAMES = 170
KINDS = "street", "office", "corridor", "crowd", "night", "leaves", "shake", "clouds", "exposure", "sun"


def field(random: np.random.Generator, blur: float) -> np.ndarray:
    """Smooth noise of deviation 1."""
    values = cv2.GaussianBlur(random.standard_normal(SHAPE, np.float32), (0, 0), blur)
    return values / values.std()


class Figure:
    """A head, a coat and swinging limbs, in plain colours with some folds."""

    def __init__(self, random: np.random.Generator, kind: str) -> None:
        tints = 0.7 * random.random((3, 1)) ** 2 * random.uniform(-1, 1, (3, 3))
        self.colours = random.uniform(4, 14, (3, 1)) ** 2 * (1 + tints)
        self.colours[0] = random.uniform(0.5, 1) * np.array([205, 155, 130])
        self.folds = 1 + random.uniform(0.02, 0.12) * field(random, random.uniform(1.5, 6))
        time, way = np.arange(FRAMES) - random.uniform(10, 70), random.choice([-1, 1])
        self.height = np.full(FRAMES, random.uniform(45, 120))
        self.y = random.uniform(130, 235) + random.uniform(-0.2, 0.2) * time
        if kind == "office":  # It comes in, and stands reading.
            self.height[:], self.y[:] = random.uniform(160, 220), 245
            self.stride = np.clip(
                5 * (np.arange(FRAMES) - random.uniform(30, 55)), 0, random.uniform(130, 250)
            )
            self.x = 160 + way * (self.stride - 200) + 1.2 * np.sin(time / 17)
        elif kind == "corridor":  # It is there from the start, and walks along the line of sight.
            self.height *= np.exp(way * time / 220)
            self.stride, self.y = self.height.mean() / 40 * time, 60 + 1.3 * self.height
            self.x = random.uniform(60, 260) + random.uniform(-0.8, 0.8) * time
        else:
            self.stride = random.uniform(1, 6) * (time + 200 * (kind == "crowd"))
            self.x = 160 + way * (np.maximum(self.stride, 0) % 420 - 210)

    def parts(self, time: int) -> np.ndarray:
        """0 outside it, and from 1 its head, coat and legs."""
        parts, size = np.zeros(SHAPE, np.uint8), self.height[time]
        swing = np.sin(5 * self.stride[time] / size)
        limbs = [(3, 0.5, side * 0.03, 0.04, side * (0.03 + 0.15 * swing), 0.1) for side in (-1, 1)]
        limbs += [(2, 0.76, side * 0.1, 0.48, side * (0.13 - 0.06 * swing), 0.06) for side in (-1, 1)]
        for part, *ends, width in [*limbs, (2, 0.73, 0, 0.53, 0, 0.22), (1, 0.93, 0, 0.9, 0, 0.13)]:
            points = [
                (round(16 * (self.x[time] + size * right)), round(16 * (self.y[time] - size * up)))
                for up, right in (ends[:2], ends[2:])
            ]
            cv2.line(parts, *points, part, max(round(width * size), 1), shift=4)
        return parts

    def coat(self, parts: np.ndarray, time: int) -> np.ndarray:
        folds = np.roll(self.folds, (round(self.y[time]), round(self.x[time])), (0, 1))
        return np.float32(self.colours)[np.maximum(parts, 1) - 1] * folds[..., None]

    def shadow(self, parts: np.ndarray, time: int, blur: float) -> np.ndarray:
        slant = np.array([[1, -0.7, 0.7 * self.y[time]], [0, 0.35, 0.65 * self.y[time]]])
        return cv2.GaussianBlur(cv2.warpAffine(np.float32(parts > 0), slant, SHAPE[::-1]), (0, 0), blur)


def video(kind: str, photograph: np.ndarray, seed: int | Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """Frames that went through JPEG, and truths: 255 on objects, and 170 on their unscored rims."""
    random, (y, x) = np.random.default_rng(seed), np.indices(SHAPE, np.float32)
    scene = np.float32(cv2.resize(photograph, SHAPE[::-1], interpolation=cv2.INTER_AREA))
    if kind == "corridor":
        scene = 0.25 * cv2.GaussianBlur(scene, (0, 0), 1.2) + random.uniform(70, 120)
    count = {"office": 1, "crowd": 7}.get(kind, 3)
    figures = [Figure(random, kind) for _ in range(count)]
    darkness, blur = (0.5, 0.8) if kind == "sun" else (random.uniform(0.1, 0.3), random.uniform(2, 6))
    gusts, clouds = [field(random, 4) for _ in range(4)], field(random, 45)
    leafy, noise = field(random, 30) > 0.3, 5 if kind == "night" else random.uniform(1, 3)
    frames, truths = [], []
    for time in range(FRAMES):
        frame, inside = scene, np.zeros(SHAPE, np.uint8)
        if kind == "leaves":
            sway = 2.5 * leafy * (1 + 0.6 * np.sin(time / 23))
            moves = (
                sway * (gusts[i] * np.sin(time / 2.3) + gusts[i + 2] * np.cos(time / 3.7)) for i in (0, 1)
            )
            frame = cv2.remap(
                scene, *np.float32([x + next(moves), y + next(moves)]), cv2.INTER_LINEAR, None, 1
            )
        shapes = [figure.parts(time) for figure in figures]
        for figure, parts in zip(figures, shapes, strict=True):
            frame = frame * (1 - darkness * figure.shadow(parts, time, blur))[..., None]
        for figure, parts in zip(figures, shapes, strict=True):
            opacity = cv2.GaussianBlur(np.float32(parts > 0), (0, 0), 0.7)[..., None]
            frame, inside = frame + opacity * (figure.coat(parts, time) - frame), inside | (parts > 0)
        if kind == "shake":
            move = np.hstack([np.eye(2), random.normal(0, 1.5, (2, 1))])
            frame = cv2.warpAffine(frame, move, SHAPE[::-1], borderMode=cv2.BORDER_REPLICATE)
            inside = cv2.warpAffine(inside, move, SHAPE[::-1])
        elif kind == "clouds":
            frame = frame * (0.8 + 0.2 * np.tanh(2 * clouds + 3 * np.sin(time / 25)))[..., None]
        elif kind == "exposure":
            frame = frame * (1 + 0.2 * np.tanh(4 * np.sin(time / 19)) + random.normal(0, 0.01))
        elif kind == "night":
            frame = 12 + 0.25 * frame
        noisy = np.uint8(
            np.clip(frame + noise * random.standard_normal(frame.shape, np.float32) + 0.5, 0, 255)
        )
        frames.append(cv2.imdecode(cv2.imencode(".jpg", noisy, [cv2.IMWRITE_JPEG_QUALITY, 88])[1], 1))
        truths.append(np.where(inside, 255, 170 * cv2.dilate(inside, np.ones((3, 3)))).astype(np.uint8))
    return np.array(frames), np.array(truths)
