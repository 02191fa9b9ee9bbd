policy: cartpole-ppo
env: CartPole-v1
algorithm:
  name: ppo
  gamma: 0.98
  lambda: 0.8
  learning_rate: 0.001
  batch_size: 256
  minibatch_size: 256
  epochs: 20
  network: {hidden: [64, 64]}
actors: {envs: 8}
stop: {mean_return: 475, env_steps: 200000}
