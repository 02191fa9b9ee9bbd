# Swing a two-link arm above the bar with deep Q-learning.
policy: acrobot
env: Acrobot-v1
algorithm:
  name: dqn
  batch_size: 256
  n_step: 12
  target_update_interval: 64
  network: {hidden: [64, 64]}
  epsilon: {end: 0.25, updates: 2000}
replay:
  samples_per_insert: 64
stop: {mean_return: -100, env_steps: 400000}
