policy: pendulum-ppo
env: Pendulum-v1
algorithm:
  name: ppo
  gamma: 0.9
  learning_rate: 0.001
  minibatch_size: 128
  normalize_observations: true
  network: {hidden: [64, 64]}
actors: {envs: 4}
stop: {mean_return: -200, env_steps: 500000}
