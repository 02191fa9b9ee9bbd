import math

import numpy as np

from freshet.episode_info import select_info_values


def test_selects_booleans_and_finite_scalars():
    info = {
        "is_success": np.True_,
        "lives": 3,
        "reward/forward": np.array([0.5], np.float32),
        "nan": math.nan,
        "infinite": np.float32("inf"),
        "overflow": 10**400,
        "text": "1",
        "vector": np.zeros(2),
        "episode": {"r": 1.0},
        "intervene_action": 1,
        "has space": 1,
        "k" * 65: 1,
        7: 1,
    }
    assert select_info_values(info) == {"is_success": 1.0, "lives": 3.0, "reward/forward": 0.5}


def test_key_limit_retains_is_success():
    info = {f"a{index:02}": index for index in range(20)} | {"is_success": False}
    assert list(select_info_values(info)) == [f"a{index:02}" for index in range(15)] + ["is_success"]
