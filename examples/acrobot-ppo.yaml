policy: acrobot-ppo
env: Acrobot-v1
algorithm:
  name: ppo
  learning_rate: 0.001
  minibatch_size: 256
  epochs: 4
  entropy_weight: 0.01
  normalize_observations: true
  network: {hidden: [64, 64]}
actors: {envs: 8}
stop: {mean_return: -100, env_steps: 1000000}
