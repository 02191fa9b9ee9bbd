# Learn to balance a pole by cloning recorded actions: freshet replay examples/cartpole-bc.yaml --from SOURCE
policy: cartpole-bc
env: CartPole-v1
algorithm:
  name: bc
  learning_rate: 0.003
  schedule: {name: cosine, warmup: 100, updates: 5000}
  network: {hidden: [64, 64]}
  normalize_observations: true
replay:
  capacity: 1000000
  samples_per_insert: 0
  extra_updates: 5000
