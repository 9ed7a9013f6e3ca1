"""The built-in maps: the two papers' rooms, and generated mazes."""

import numpy as np

from hierax.envs.mapfile import Map
from hierax.errors import UsageError


def four_rooms() -> Map:
    """Van Stralen et al., SNAC, section 4.1."""
    symbols = _walled(22, 22)
    symbols[11, :] = symbols[:, 10] = "#"
    symbols[[6, 15, 11, 11], [10, 10, 6, 15]] = "."
    symbols[19, 2], symbols[5, 15] = "S", "G"
    return Map(symbols, np.zeros(symbols.shape, np.float32), "four-rooms")


def key_lock() -> Map:
    """Rafati and Noelle, figure 2. Episodes start anywhere in the rooms (see `room_cells`)."""
    symbols = _walled(16, 16)
    symbols[7:9, :] = symbols[:, 7:9] = "#"
    symbols[[2, 13], 7:9] = symbols[7:9, [3, 14]] = "."
    symbols[11, 2], symbols[10, 11] = "K", "L"
    return Map(symbols, np.zeros(symbols.shape, np.float32), "key-lock")


def room_cells(key_lock_map: Map) -> np.ndarray:
    rooms = key_lock_map.symbols != "#"
    rooms[7:9, :] = rooms[:, 7:9] = False
    return rooms


def generate_maze(size: int, room_size: int, seed: int) -> Map:
    """Square rooms, joined by the doors of a random depth-first tree, so routes are long."""
    pitch = room_size + 1
    rooms = (size - 1) // pitch
    if rooms < 2:
        raise UsageError(
            f"A maze of size {size} holds fewer than 2x2 rooms of size {room_size}. "
            f"Raise size to {2 * pitch + 1}, or lower room_size."
        )
    rng = np.random.default_rng(seed)
    symbols = _walled(rooms * pitch + 1, rooms * pitch + 1)
    symbols[::pitch, :] = symbols[:, ::pitch] = "#"
    trail, seen = [(0, 0)], {(0, 0)}
    while trail:
        row, column = trail[-1]
        neighbours = [(row - 1, column), (row, column + 1), (row + 1, column), (row, column - 1)]
        fresh = [
            room for room in neighbours if room not in seen and 0 <= min(room) <= max(room) < rooms
        ]
        if not fresh:
            trail.pop()
            continue
        room = fresh[rng.integers(len(fresh))]
        along = 1 + rng.integers(room_size)
        door = [
            max(here, there) * pitch + (along if here == there else 0)
            for here, there in zip(trail[-1], room, strict=True)
        ]
        symbols[door[0], door[1]] = "."
        trail.append(room)
        seen.add(room)
    return Map(symbols, np.zeros(symbols.shape, np.float32), "maze")


def _walled(rows: int, columns: int) -> np.ndarray:
    return np.pad(np.full((rows - 2, columns - 2), "."), 1, constant_values="#")
