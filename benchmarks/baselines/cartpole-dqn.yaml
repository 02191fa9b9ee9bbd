# The hyperparameters of sb3_baseline.py, which runs 128 updates against one target network every 256 steps.
policy: cartpole
env: CartPole-v1
threads: 2
algorithm:
  name: dqn
  loss: huber
  double: false
  learning_rate: 0.0023
  batch_size: 64
  target_update_interval: 128
  epsilon: {end: 0.04, updates: 3500}
replay: {min_size: 1000, samples_per_insert: 32}
stop: {mean_return: 475, env_steps: 100000}
