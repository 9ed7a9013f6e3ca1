"""One episode as a GIF: over the map, as the agent saw it, or among the visited states."""

import io
from collections.abc import Iterable, Iterator

import numpy as np
from PIL import Image, ImageDraw

from hierax.runs.pictures import Pictures

_SIDE = 360
_MOST_FRAMES = 300
_MOST_FILM_PIXELS = 600_000
_TRAIL, _AGENT = (150, 200, 235), (0, 80, 160)


def gif(frames: Iterable[Image.Image], milliseconds: float) -> bytes:
    first, *others = frames
    buffer, durations = io.BytesIO(), [milliseconds] * len(others) + [1200]
    first.save(buffer, "GIF", save_all=True, append_images=others, duration=durations, loop=0)
    return buffer.getvalue()


def episode_gif(pictures: Pictures) -> bytes | None:
    if pictures.background is not None and pictures.episode is not None:
        return gif(_over_map(pictures.background, pictures.episode), 80)
    if pictures.film is not None:
        return gif(_as_seen(pictures.film), 120)
    if pictures.cloud is not None and pictures.trail is not None and len(pictures.trail):
        return gif(_among_states(pictures.cloud, pictures.trail), 80)
    return None


def _over_map(background: np.ndarray, path: np.ndarray) -> Iterator[Image.Image]:
    trail, scale = background.copy(), max(1, _SIDE // max(background.shape[:2]))
    for part in np.array_split(path, min(len(path), _MOST_FRAMES // (1 + trail.size // 100_000))):
        trail.reshape(-1, 3)[part] = _TRAIL
        frame = trail.copy()
        frame.reshape(-1, 3)[part[-1]] = _AGENT
        image = Image.fromarray(frame).convert("P", palette=Image.Palette.ADAPTIVE)
        yield image.resize((image.width * scale, image.height * scale))


def _as_seen(film: np.ndarray) -> Iterator[Image.Image]:
    step = int(np.sqrt(film[..., 0].size / _MOST_FILM_PIXELS)) + 1
    for frame in film[:, ::step, ::step]:
        yield Image.fromarray(frame[..., 0] if frame.shape[-1] == 1 else frame)


def _among_states(cloud: np.ndarray, trail: np.ndarray) -> Iterator[Image.Image]:
    points = np.concatenate([cloud, trail]) * [1, -1]
    points = 8 + (_SIDE - 16) * (points - points.min(0)) / np.maximum(np.ptp(points, axis=0), 1e-9)
    canvas = Image.new("P", (_SIDE, _SIDE), (255, 255, 255))
    for point in points[: len(cloud)].tolist():
        ImageDraw.Draw(canvas).circle(point, 1.5, (200, 200, 205))
    path = points[len(cloud) :]
    for part in np.array_split(np.arange(len(path)), min(len(path), _MOST_FRAMES // 3)):
        ImageDraw.Draw(canvas).line(
            path[max(part[0] - 1, 0) : part[-1] + 1].ravel().tolist(), _TRAIL, 2
        )
        frame = canvas.copy()
        ImageDraw.Draw(frame).circle(path[part[-1]].tolist(), 5, _AGENT)
        yield frame
