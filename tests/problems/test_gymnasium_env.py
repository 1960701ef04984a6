import subprocess
import sys

import gymnasium as gym
import pytest
from gymnasium.utils.env_checker import check_env
from helpers import random_mdp

import dynaq as dq
from dynaq.problems.catalog import CATALOG, gymnasium_id


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", [name for name, entry in CATALOG.items() if entry.players == 1])
def test_built_in_problems_pass_the_checker(name):
    env = gym.make(gymnasium_id(name)).unwrapped
    check_env(env)
    assert env.observation_space.n == len(dq.load(name).states)


@pytest.mark.parametrize("imports", ["dynaq, gymnasium", "gymnasium, dynaq"])
def test_envs_are_registered_in_either_order_of_import(imports):
    code = f"import {imports}; print(gymnasium.spec('dynaq/DynaMaze-v0').name)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "DynaMaze"


def test_a_maze_survives_the_round_trip():
    mdp = dq.MDP.from_gymnasium(gym.make("dynaq/DynaMaze-v0", slip=0.2), gamma=0.95)
    assert dq.solve(mdp).start_value == pytest.approx(
        dq.solve(dq.load("dyna-maze", slip=0.2)).start_value
    )


def test_masks_show_the_legal_actions():
    mdp = random_mdp(1)
    env = dq.ProblemEnv(mdp)
    for seed in range(20):
        state, info = env.reset(seed=seed)
        assert (info["action_mask"] == mdp.legal[state]).all()
