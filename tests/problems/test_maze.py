import numpy as np
import pytest

import dynaq as dq

CLEAN = "S.#\n..G\n"


@pytest.mark.parametrize(
    ("name", "steps", "length"),
    [("blocking-maze", 999, 10), ("blocking-maze", 1000, 16), ("shortcut-maze", 3000, 10)],
)
def test_shortest_paths(name, steps, length):
    assert dq.solve(dq.load(name).at(steps)).start_value == pytest.approx(0.95 ** (length - 1))


def test_the_dyna_maze():
    maze = dq.load("dyna-maze")
    assert len(maze.states) == 47
    assert dq.solve(maze).value((2, 0)) == pytest.approx(0.95**13)


def test_slip_goes_sideways():
    outcomes = dq.maze("...\n.S.\n.G.", slip=0.2).outcomes((1, 1), "down")
    assert outcomes == [(0.8, (2, 1), 1, True), (0.1, (1, 0), 0, False), (0.1, (1, 2), 0, False)]


def test_walls_change_at_the_exact_step_and_can_be_stepped_off():
    world = dq.Environment(dq.maze("S..G", changes={1: "S#.G"}))
    world.reset()
    assert [world.step(a)[0] for a in ("right", "right", "left")] == [(0, 1), (0, 2), (0, 2)]


@pytest.mark.parametrize("slip", [0, 1e-9])
def test_a_goal_that_moves_under_the_agent_ends_the_episode(slip):
    world = dq.Environment(dq.maze("S..G", slip, changes={1: "SG.."}))
    world.reset()
    world.step("right")
    assert world.step("right") == ((0, 1), 0, True, False)


@pytest.mark.parametrize(
    "text",
    ["S.#\r\n..G\r\n", "\ufeffS.#\n..G", "\nS.#  \n..G\n\n \n", "s.#\r..g", "S . #\n. . G"],
)
def test_files_as_people_save_them_read_as_clean_ones(tmp_path, text):
    (tmp_path / "maze.txt").write_bytes(text.encode())
    assert np.array_equal(dq.load(tmp_path / "maze.txt").grid, dq.maze(CLEAN).grid)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("S.#\n.G", {}, "ragged: line 2 has 2 cells, and line 1 has 3"),
        ("..G", {}, "no start"),
        ("S..", {}, "no goal"),
        ("\n", {}, "empty"),
        ("S.G\n.x.", {}, "line 2 has 'x'"),
        ("#S  G#", {}, "space"),
        (CLEAN, {"slip": 2}, "slip must be"),
        (CLEAN, {"changes": {5: "SG"}}, "at step 5 is 1 x 2, but it starts as 2 x 3"),
        (CLEAN, {"changes": {-1: CLEAN}}, "step of a change"),
    ],
)
def test_bad_mazes_are_refused(text, options, message):
    with pytest.raises(dq.InputError, match=message):
        dq.maze(text, **options)


def test_load_suggests_and_overrides():
    assert dq.load("blocking-maze", gamma=0.5).final.gamma == 0.5
    with pytest.raises(dq.InputError, match="Did you mean 'dyna-maze'"):
        dq.load("dynamaze")
    with pytest.raises(dq.InputError, match="Did you mean 'slip'"):
        dq.load("dyna-maze", slipp=0.1)


def test_a_later_layout_may_be_text_or_a_file(tmp_path):
    (first := tmp_path / "first.txt").write_text("S#G\n...")
    (later := tmp_path / "later.txt").write_text(text := "S.G\n...")
    for given in (text, later, str(later)):
        assert dq.solve(dq.load(first, changes={5: given}).final).start_value == pytest.approx(0.95)
