policy: connect-four
env: ConnectFour-v0
algorithm:
  name: alphazero
  simulations: 64
  opening: 12
  weight_decay: 0.01
  network: {hidden: [128, 128]}
replay: {samples_per_insert: 16}
actors: {envs: 32}
stop: {env_steps: 600000}
