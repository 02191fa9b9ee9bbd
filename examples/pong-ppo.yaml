# Atari's Pong with the PPO settings of RL Baselines3 Zoo. It needs: pip install ale-py opencv-python-headless
# An ALE/ id gets the standard preprocessing and a stack of four frames.
policy: pong
env: ALE/Pong-v5
observation: {shape: [4, 84, 84], dtype: uint8}
action: {discrete: 6}
actors: {count: 2, envs: 4}
algorithm:
  name: ppo
  batch_size: 1024
  minibatch_size: 256
  epochs: 4
  learning_rate: 0.00025
  schedule: {name: linear, updates: 9766}
  clip: 0.1
  clip_schedule: {updates: 9766}
  entropy_weight: 0.01
  normalize_rewards: false
  random_shift: 0
  network:
    hidden: []
    orthogonal_init: true
    encoder: {channels: [32, 64, 64], kernels: [8, 4, 3], strides: [4, 2, 1], paddings: [0, 0, 0], features: 512}
evaluation: {episodes: 3}
stop: {env_steps: 10000000}
