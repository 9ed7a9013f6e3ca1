"""How near `laplacian`'s features are to the exact eigenvectors, from (row, column) observations."""

import sys
import time
from pathlib import Path

import numpy as np
from common import public_map, remembered

import hierax

MAPS = ("GridMaze-9", "GridRoom-4", "GridRoomSym-4", "GridMaze-19", "GridRoom-16", "GridRoom-64")
STEPS, SEED = 400_000, 100


def exact_spectrum(path):
    lines = Path(path).read_text().splitlines()
    cells = np.array(
        [(r, c) for r, line in enumerate(lines) for c, x in enumerate(line) if x == " "]
    )
    adjacent = np.abs(cells[:, None] - cells).sum(-1) == 1
    values, vectors = np.linalg.eigh((np.diag(adjacent.sum(1)) - adjacent) / 4)
    return cells, values[1:], vectors[:, 1:]


def mean_cosine(features, values, vectors, tolerance):
    """Each unit column's length in the span of the eigenvalues within `tolerance` of its own."""
    columns = features / np.linalg.norm(features, axis=0)
    groups = (np.abs(values - value) <= tolerance * value for value in values)
    pairs = zip(columns.T, groups, strict=False)
    return float(np.mean([np.linalg.norm(column @ vectors[:, group]) for column, group in pairs]))


def measure(name, steps=STEPS, seed=SEED, **settings):
    path, started = public_map(name), time.perf_counter()
    world = {"observation": "position", "random_start": True, "goal": False}
    options = hierax.discover(
        path, "laplacian", steps=steps, seed=seed, env_kwargs=world, **settings
    )
    seconds = time.perf_counter() - started
    cells, *spectrum = exact_spectrum(path)
    features = options.features(cells.astype(np.float32))
    return [mean_cosine(features, *spectrum, 0.02), mean_cosine(features, *spectrum, 1e-8), seconds]


if __name__ == "__main__":
    print("| Map | Grouped within 2% | Ungrouped | Seconds |\n| --- | --- | --- | --- |")
    for name in sys.argv[1:] or MAPS:
        grouped, ungrouped, seconds = remembered(f"eigenvectors/{name}", lambda: measure(name))  # noqa: B023
        print(f"| {name} | {grouped:.4f} | {ungrouped:.4f} | {seconds:.0f} |", flush=True)
