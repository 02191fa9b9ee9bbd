"""Makes an environment factory of this process available to the processes that run environments.

A factory that cannot be imported by name is pickled into a temporary file, which an environment variable
names. The pickle is never stored in a run directory, and no config can name one.
"""

import functools
import os
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

EnvSource = str | Callable[..., Any]
"""A Gymnasium id, `module:factory`, or a callable that returns an environment."""

_PICKLE_VARIABLE = "FRESHET_ENV_FACTORY"
# Persisted as `env` in the configs of runs.
_PICKLED_ENV_NAME = "freshet.env_transfer:create_caller_env"


def export_env(env: EnvSource, temporary_directory: Path) -> tuple[str, dict[str, str]]:
    """Returns the value of the config key `env`, and the environment variables that the command needs."""
    if isinstance(env, str):
        if (factory := _find_registered_factory(env)) is None:
            return env, {}
        env = factory
    elif not callable(env):
        raise TypeError(
            f"env is {env!r}; expected a Gymnasium id, or a function or class that creates the environment,"
            " because each process constructs its own instance"
        )
    elif name := _find_importable_name(env):
        return name, {}
    import cloudpickle  # type: ignore[import-untyped]

    try:
        data = cloudpickle.dumps(env)
    except Exception as error:
        raise TypeError(
            f"env={env!r} cannot be pickled ({error}); create such objects inside the factory"
        ) from error
    file = temporary_directory / "env.pickle"
    file.write_bytes(data)
    return _PICKLED_ENV_NAME, {_PICKLE_VARIABLE: str(file)}


def _find_importable_name(factory: Callable[..., Any]) -> str | None:
    module, name = getattr(factory, "__module__", "__main__"), getattr(factory, "__qualname__", "")
    is_importable = module != "__main__" and getattr(sys.modules.get(module), name, None) is factory
    return f"{module}:{name}" if is_importable else None


def _find_registered_factory(env_id: str) -> Callable[..., Any] | None:
    """Returns a factory for an id that this process has registered, which another process would not know."""
    gymnasium = sys.modules.get("gymnasium")
    if gymnasium is None or (spec := gymnasium.registry.get(env_id)) is None:
        return None
    is_standard = env_id.startswith("ALE/") or (
        str(spec.entry_point).startswith("gymnasium.") and env_id in _list_standard_ids()
    )
    return None if is_standard else functools.partial(gymnasium.make, spec)


@functools.cache
def _list_standard_ids() -> frozenset[str]:
    """Returns the ids that Gymnasium registers itself, which are string literals in `gymnasium.envs`."""
    source = Path(sys.modules["gymnasium.envs"].__file__ or "").read_text(encoding="utf-8")
    return frozenset(source.split('"'))


def create_caller_env(**arguments: Any) -> Any:
    """Calls the factory that the parent process has passed to `export_env`."""
    if not (file := os.environ.get(_PICKLE_VARIABLE)):
        raise ValueError(
            "the run's env is a Python callable, which is not stored in the run directory;"
            " pass it as env to freshet.train or freshet.evaluate, or name it with --env module:factory"
        )
    return pickle.loads(Path(file).read_bytes())(**arguments)
