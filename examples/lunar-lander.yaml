# Gymnasium's LunarLander, run by Python. It needs: pip install "gymnasium[box2d]"
policy: lunar-lander
env: LunarLander-v3
observation: {shape: [8]}
action: {discrete: 4}
algorithm:
  name: dqn
  learning_rate: 0.0006
  batch_size: 128
  n_step: 3
  dueling: true
  target_update_interval: 250
  network: {hidden: [128, 128]}
  epsilon: {end: 0.02, updates: 10000}
replay: {capacity: 100000, samples_per_insert: 64}
stop: {mean_return: 230, env_steps: 400000}
