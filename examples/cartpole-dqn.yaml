# Balance a pole with deep Q-learning.
policy: cartpole
env: CartPole-v1
algorithm:
  name: dqn
  learning_rate: 0.002
  batch_size: 256
  n_step: 12
  target_update_interval: 64
  network: {hidden: [64, 64]}
  # A policy that balances with one action in seven at random has a wide margin when it is greedy.
  epsilon: {end: 0.15, updates: 2000}
replay:
  samples_per_insert: 64
stop: {mean_return: 475, env_steps: 200000}
