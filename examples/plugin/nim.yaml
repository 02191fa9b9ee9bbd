policy: nim
env: Nim
algorithm:
  name: alphazero
  network: {hidden: [32]}
replay: {samples_per_insert: 32}
actors: {envs: 16}
stop: {env_steps: 10000}
