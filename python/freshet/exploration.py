"""The random generator that an actor or a decider explores with."""

import numpy as np

from freshet import lifecycle

# Separates a forked child's spawn key from those that `SeedSequence.spawn` assigns.
_FORK_SPAWN_KEY = 2**32 - 1


class ExplorationRandom:
    """Gives each forked child an independent `generator`, which is reproducible if `seed` is set."""

    def __init__(self, seed: int | np.random.SeedSequence | None) -> None:
        self._seed = seed if isinstance(seed, np.random.SeedSequence) else np.random.SeedSequence(seed)
        self.generator = np.random.default_rng(self._seed)
        lifecycle.register_fork_aware(self)

    def reset_after_fork(self) -> None:
        spawn_key = (*self._seed.spawn_key, _FORK_SPAWN_KEY, lifecycle.get_fork_index())
        self._seed = np.random.SeedSequence(self._seed.entropy, spawn_key=spawn_key)
        self.generator = np.random.default_rng(self._seed)
