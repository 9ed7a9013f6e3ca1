import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hierax import UsageError
from hierax.envs.mapfile import MAX_BYTES, parse_map
from hierax.envs.source import find_env

CLEAN = "######\n#S.#G#\n#....#\n######\n"


def separated(text, separator):
    return "\n".join(separator.join(line) for line in text.splitlines())


HABITS = {
    "windows": lambda text: text.replace("\n", "\r\n"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "trailing spaces": lambda text: text.replace("\n", "  \n"),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n\n"),
    "tabs": lambda text: separated(text, "\t"),
    "commas": lambda text: separated(text, ", "),
    "spaces": lambda text: separated(text, "   "),
    "lower case": lambda text: text.replace("#", "x").lower(),
    "title": lambda text: "# My small maze, v2\n" + text,
    "comment": lambda text: text.replace("\n", " // a row\n"),
    "indented": lambda text: "  " + text.replace("\n", "\n  "),
    "blank floor": lambda text: text.replace(".", " "),
    "no outer wall": lambda text: "\n".join(line[1:-1] for line in text.splitlines()[1:-1]),
}


@pytest.mark.parametrize("habit", HABITS)
def test_a_file_as_people_save_it_is_the_same_world(tmp_path, habit):
    (tmp_path / "clean.txt").write_text(CLEAN)
    (tmp_path / "saved.txt").write_bytes(HABITS[habit](CLEAN).encode())
    assert find_env(tmp_path / "saved.txt").identity == find_env(tmp_path / "clean.txt").identity


@given(
    st.integers(1, 5).flatmap(
        lambda width: st.lists(
            st.text("#.SGKL", min_size=width, max_size=width), min_size=1, max_size=5
        )
    ),
    st.sampled_from(sorted(HABITS.keys() - {"byte-order mark", "no outer wall"})),
)
def test_any_walled_map_survives_any_habit(rows, habit):
    wall = "#" * (len(rows[0]) + 2)
    rows = [wall, *(f"#{row}#" for row in rows), wall]
    assert parse_map(HABITS[habit]("\n".join(rows) + "\n")).symbols.tolist() == [
        list(row) for row in rows
    ]


@given(st.text("#X. SG,\t\n\r/-5é", max_size=40))
def test_any_text_is_a_walled_map_or_a_message(text):
    try:
        symbols = parse_map(text).symbols
    except UsageError:
        return
    assert set(symbols[[0, -1]].flat) | set(symbols[:, [0, -1]].flat) == {"#"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("#####\n#S?G#\n#####", "line 2, column 3"),
        ("##?##\n#S.G#\n#####", "line 1, column 3"),
        ("#####\n#S.G##\n#####", "line 2, column 6"),
        ("4,5\n#####\n#S.G#\n#####", "has 3,5 cells"),
        ("#####\n#S#G#\n#####", "reaches no goal"),
        ("S.L", "no key"),
        ("S   G", "unclear"),
        ("1 1 1\n1 0 1\n1 1 1", "numbers are rewards"),
        ("", "no rows"),
        pytest.param("." * 1001, "1000 columns", id="wide"),
        pytest.param("." * (MAX_BYTES + 1), "bytes", id="large"),
    ],
)
def test_a_broken_map_is_refused_with_its_place(tmp_path, text, message):
    (tmp_path / "map.txt").write_text(text)
    with pytest.raises(UsageError, match=message):
        find_env(tmp_path / "map.txt")


@pytest.mark.parametrize(
    ("name", "reachable"),
    [
        ("GridRoom-4", 104), ("GridRoomSym-4", 104), ("GridRoom-16", 271), ("GridRoom-64", 1088),
        ("GridMaze-9", 13), ("GridMaze-19", 161), ("GridMaze-32", 475), ("four_rooms_firewall", 121),
        ("bridge_room", 98), ("ramesh_maze", 617), ("parr_mini_maze", 1988),
    ],
)  # fmt: skip
def test_the_public_maps_have_their_published_cells(public_maps, name, reachable):
    (path,) = public_maps.glob(f"*/{name}.txt")
    assert find_env(path, {"goal": False, "random_start": True}).world.floor.sum() == reachable
    world = find_env(path).world
    assert np.count_nonzero(world.rewards == -50) == 17 * (name == "four_rooms_firewall")
    assert name != "GridRoom-64" or world.time_limit == 4 * 189
