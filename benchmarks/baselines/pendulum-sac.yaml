# The settings of jax_baseline.py and sb3_baseline.py.
policy: pendulum
env: Pendulum-v1
threads: 2
algorithm: {name: sac, learning_rate: 0.001, batch_size: 256, tau: 0.005}
replay: {min_size: 100, samples_per_insert: 256}
stop: {mean_return: -200, env_steps: 20000}
