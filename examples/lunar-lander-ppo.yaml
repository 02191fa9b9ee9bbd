# Gymnasium's LunarLander with the PPO settings of RL Baselines3 Zoo. It needs: pip install "gymnasium[box2d]"
policy: lunar-lander
env: LunarLander-v3
observation: {shape: [8]}
action: {discrete: 4}
actors: {count: 2, envs: 8}
algorithm:
  name: ppo
  batch_size: 16384
  minibatch_size: 64
  epochs: 4
  gamma: 0.999
  lambda: 0.98
  entropy_weight: 0.01
  normalize_rewards: false
  network: {hidden: [64, 64], activation: tanh, orthogonal_init: true}
stop: {env_steps: 1000000}
