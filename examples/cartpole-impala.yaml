policy: cartpole-impala
env: CartPole-v1
algorithm:
  name: impala
  network: {hidden: [64, 64]}
actors: {envs: 8}
stop: {mean_return: 475, env_steps: 2000000}
