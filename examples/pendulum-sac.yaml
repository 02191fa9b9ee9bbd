# Swing a pendulum up with soft actor-critic.
policy: pendulum
env: Pendulum-v1
algorithm:
  name: sac
  learning_rate: 0.002
  batch_size: 128
  tau: 0.02
  network: {hidden: [64, 64]}
replay:
  min_size: 100
  samples_per_insert: 256
stop: {mean_return: -200, env_steps: 40000}
