"""Creates an environment from the config keys `env`, `env_args`, `env_wrappers`, `time_limit` and `frame_stack`."""

import importlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import gymnasium
from gymnasium.vector import VectorEnv
from gymnasium.wrappers import FrameStackObservation, TimeLimit

WrapperSpec = str | Mapping[str, Mapping[str, Any] | None]
"""A wrapper's name, or a mapping from that name to its keyword arguments."""

_ATARI_PREFIX = "ALE/"
_ATARI_WRAPPER = "freshet.atari:AtariWrapper"
_ATARI_FRAME_STACK = 4


def create_env(
    name: str | Callable[..., Any],
    arguments: Mapping[str, Any] | None = None,
    *,
    wrappers: Sequence[WrapperSpec] | None = None,
    time_limit: int | None = None,
    frame_stack: int | None = None,
) -> Any:
    """Creates an environment, and applies the time limit, the wrappers and the frame stack in that order.

    Args:
        name: A Gymnasium id, `module:factory`, or a factory. A factory may return a vector environment.
        arguments: Keyword arguments for the environment.
        wrappers: Wrappers, innermost first. If None, an `ALE/` id gets the standard Atari preprocessing.
        time_limit: Step count at which an episode is truncated. Replaces the environment's own limit.
        frame_stack: Number of consecutive observations to stack along a new first axis.
    """
    arguments = dict(arguments or {})
    is_atari = isinstance(name, str) and name.startswith(_ATARI_PREFIX)
    if is_atari and wrappers is None:
        wrappers, frame_stack = [_ATARI_WRAPPER], frame_stack or _ATARI_FRAME_STACK
    wrapper_calls = list(map(_parse_wrapper, wrappers or ()))
    if is_atari:
        # Importing the package registers its ids.
        importlib.import_module("ale_py")
        if any(item.endswith(("AtariWrapper", "AtariPreprocessing")) for item, _ in wrapper_calls):
            # These wrappers skip frames themselves.
            arguments.setdefault("frameskip", 1)
    env = _find_factory(name)(**arguments)
    try:
        if isinstance(env, VectorEnv) and (time_limit or (frame_stack or 1) > 1):
            raise ValueError(
                "time_limit and frame_stack cannot be applied to a vector environment;"
                " wrap its sub-environments in the factory"
            )
        if time_limit is not None:
            env = _set_time_limit(env, time_limit)
        for wrapper_name, wrapper_arguments in wrapper_calls:
            env = _find_wrapper(wrapper_name, isinstance(env, VectorEnv))(env, **wrapper_arguments)
        return FrameStackObservation(env, frame_stack) if frame_stack and frame_stack > 1 else env
    except BaseException:
        env.close()
        raise


def _find_factory(name: str | Callable[..., Any]) -> Callable[..., Any]:
    if callable(name):
        return name
    module, colon, factory = name.partition(":")
    # Otherwise this is Gymnasium's module:Name-v0 syntax, in which importing the module registers the id.
    if colon and factory.isidentifier() and hasattr(imported := importlib.import_module(module), factory):
        return getattr(imported, factory)  # type: ignore[no-any-return]
    return lambda **arguments: gymnasium.make(name, **arguments)


def _parse_wrapper(spec: WrapperSpec) -> tuple[str, Mapping[str, Any]]:
    if isinstance(spec, str):
        return spec, {}
    if isinstance(spec, Mapping) and len(spec) == 1:
        [(name, arguments)] = spec.items()
        if isinstance(arguments, Mapping | None):
            return name, arguments or {}
    raise ValueError(f"env_wrappers has the item {spec!r}; expected NAME or {{NAME: {{ARGUMENT: VALUE}}}}")


def _find_wrapper(name: str, is_vector: bool) -> Callable[..., Any]:
    """Resolves `module:name`, `module.name`, or a name in Gymnasium's wrappers."""
    module, _, attribute = name.replace(":", ".").rpartition(".")
    module = module or ("gymnasium.wrappers.vector" if is_vector else "gymnasium.wrappers")
    wrapper = getattr(importlib.import_module(module), attribute, None)
    if not callable(wrapper):
        raise ValueError(f"env_wrappers names {name!r}, but {module} has no class or function {attribute}")  # noqa: TRY004
    return wrapper  # type: ignore[no-any-return]


def _set_time_limit(env: Any, step_count: int) -> Any:
    """Replaces every `TimeLimit` with one innermost limit, so that all wrappers see the truncation."""
    if isinstance(env, TimeLimit):
        return _set_time_limit(env.env, step_count)
    if not isinstance(env, gymnasium.Wrapper):
        return TimeLimit(env, step_count)
    env.env = _set_time_limit(env.env, step_count)
    return env
