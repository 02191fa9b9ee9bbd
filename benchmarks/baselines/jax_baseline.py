"""Times a fully jitted SAC in JAX. `update` serves timing.py's requests, and `solve` prints one JSON line.

jax_baseline.py update sac [--threads N] [--stored-steps N] [--transitions FILE]
jax_baseline.py solve pendulum-sac [--threads N] [--seed N]
"""

import argparse
import json
import os
import time
from typing import Any, NamedTuple

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
import optax
from timing import serve_measurements
from transitions import ACTION_SIZE, OBSERVATION_SIZE, Transitions, load_sac_transitions

BATCH_SIZE, HIDDEN_SIZE, GAMMA, TAU = 256, 256, 0.99, 0.005
UPDATES_PER_SCAN = 50
OPTIMIZER = optax.adam(1e-3)
Layers = list[tuple[jax.Array, jax.Array]]


class State(NamedTuple):
    actor: Layers
    critics: list[Layers]
    targets: list[Layers]
    log_alpha: jax.Array
    optimizer_states: tuple[Any, Any, Any]
    key: jax.Array


def init_mlp(key: jax.Array, inputs: int, outputs: int) -> Layers:
    sizes = [inputs, HIDDEN_SIZE, HIDDEN_SIZE, outputs]
    return [
        (jax.random.uniform(k, (m, n), minval=-1, maxval=1) / m**0.5, jnp.zeros(n))
        for k, m, n in zip(jax.random.split(key, 3), sizes[:-1], sizes[1:], strict=True)
    ]


def forward(layers: Layers, x: jax.Array) -> jax.Array:
    for weight, bias in layers[:-1]:
        x = jax.nn.relu(x @ weight + bias)
    return x @ layers[-1][0] + layers[-1][1]


def sample_action(actor: Layers, obs: jax.Array, key: jax.Array) -> tuple[jax.Array, jax.Array]:
    mean, log_std = jnp.split(forward(actor, obs), 2, axis=-1)
    log_std = jnp.clip(log_std, -20, 2)
    noise = jax.random.normal(key, mean.shape)
    action = jnp.tanh(mean + jnp.exp(log_std) * noise)
    log_prob = -0.5 * noise**2 - log_std - 0.5 * np.log(2 * np.pi) - jnp.log(1 - action**2 + 1e-6)
    return action, log_prob.sum(-1)


def compute_q_values(critics: list[Layers], obs: jax.Array, action: jax.Array) -> jax.Array:
    inputs = jnp.concatenate([obs, action], -1)
    return jnp.stack([forward(critic, inputs)[:, 0] for critic in critics])


def init_state(seed: int, observation_size: int, action_size: int) -> State:
    key, *keys = jax.random.split(jax.random.key(seed), 4)
    actor = init_mlp(keys[0], observation_size, 2 * action_size)
    critics = [init_mlp(k, observation_size + action_size, 1) for k in keys[1:]]
    log_alpha = jnp.zeros((), jnp.float32)
    optimizer_states = tuple(OPTIMIZER.init(p) for p in (actor, critics, log_alpha))
    return State(actor, critics, critics, log_alpha, optimizer_states, key)


def apply_gradients(params: Any, grads: Any, optimizer_state: Any) -> tuple[Any, Any]:
    updates, optimizer_state = OPTIMIZER.update(grads, optimizer_state)
    return optax.apply_updates(params, updates), optimizer_state


@jax.jit
def update(state: State, batch: tuple) -> State:
    obs, action, reward, next_obs, terminated = batch
    key, action_key, next_action_key = jax.random.split(state.key, 3)
    alpha = jnp.exp(state.log_alpha)
    next_action, next_log_prob = sample_action(state.actor, next_obs, next_action_key)
    next_value = compute_q_values(state.targets, next_obs, next_action).min(0) - alpha * next_log_prob
    target = reward + GAMMA * (1 - terminated) * next_value

    def critic_loss(critics: list[Layers]) -> jax.Array:
        return 0.5 * ((compute_q_values(critics, obs, action) - target) ** 2).mean(1).sum()

    critics, critic_optimizer = apply_gradients(
        state.critics, jax.grad(critic_loss)(state.critics), state.optimizer_states[1]
    )

    def actor_loss(actor: Layers) -> tuple[jax.Array, jax.Array]:
        sampled_action, log_prob = sample_action(actor, obs, action_key)
        return (
            alpha * log_prob - compute_q_values(critics, obs, sampled_action).min(0)
        ).mean(), log_prob.mean()

    grads, log_prob = jax.grad(actor_loss, has_aux=True)(state.actor)
    actor, actor_optimizer = apply_gradients(state.actor, grads, state.optimizer_states[0])
    log_alpha, alpha_optimizer = apply_gradients(
        state.log_alpha, action.shape[1] - log_prob, state.optimizer_states[2]
    )
    targets = optax.incremental_update(critics, state.targets, TAU)
    return State(
        actor, critics, targets, log_alpha, (actor_optimizer, critic_optimizer, alpha_optimizer), key
    )


@jax.jit
def update_many(state: State, batches: tuple) -> State:
    return jax.lax.scan(lambda s, batch: (update(s, batch), None), state, batches)[0]


@jax.jit
def act(actor: Layers, obs: jax.Array, key: jax.Array) -> tuple[jax.Array, jax.Array]:
    key, action_key = jax.random.split(key)
    return sample_action(actor, obs, action_key)[0], key


def serve_updates(replay: Transitions) -> None:
    rng, state = np.random.default_rng(0), init_state(0, OBSERVATION_SIZE, ACTION_SIZE)

    def train(update_count: int) -> None:
        nonlocal state
        indices = rng.integers(0, len(replay.rewards), (update_count, BATCH_SIZE))
        state = jax.block_until_ready(update_many(state, tuple(column[indices] for column in replay)))

    train(UPDATES_PER_SCAN)  # Compiles.
    serve_measurements(train, UPDATES_PER_SCAN)


def time_solve(seed: int, max_steps: int = 20_000) -> dict:
    start = time.perf_counter()
    env, rng, key = gym.make("Pendulum-v1"), np.random.default_rng(seed), jax.random.key(seed + 1)
    replay = [np.zeros((max_steps, *shape), np.float32) for shape in [(3,), (1,), (), (3,), ()]]
    state, returns, episode_return, solved = init_state(seed, 3, 1), [], 0.0, False
    obs, _ = env.reset(seed=seed)
    for step in range(max_steps):
        if step < 100:
            action = rng.uniform(-1, 1, 1)
        else:
            action, key = act(state.actor, obs, key)
        next_obs, reward, terminated, truncated, _ = env.step(2 * np.asarray(action))
        for column, value in zip(replay, (obs, action, reward, next_obs, terminated), strict=True):
            column[step] = value
        obs, episode_return = next_obs, episode_return + float(reward)
        if step >= 100:
            indices = rng.integers(0, step + 1, BATCH_SIZE)
            state = update(state, tuple(column[indices] for column in replay))
        if terminated or truncated:
            returns.append(episode_return)
            obs, episode_return = env.reset()[0], 0.0
            if solved := len(returns) >= 10 and bool(np.mean(returns[-10:]) >= -200):
                break
    seconds = round(time.perf_counter() - start, 1)
    return {"work": "pendulum-sac", "solved": solved, "seconds": seconds, "env_steps": step + 1}


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("mode", choices=["update", "solve"])
    parser.add_argument("workload", choices=["sac", "pendulum-sac"])
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--stored-steps", type=int, default=5_000)
    parser.add_argument("--transitions")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    # XLA starts a thread for each core that it may use.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: args.threads])
    if args.mode == "update":
        serve_updates(load_sac_transitions(args.stored_steps, args.transitions))
    else:
        print(json.dumps({"peer": "jax", **time_solve(args.seed)}))


if __name__ == "__main__":
    main()
