# Clone a recorded swing-up, eight actions at a time: freshet replay examples/pendulum-bc.yaml --from SOURCE
policy: pendulum-bc
env: Pendulum-v1
algorithm:
  name: bc
  action_chunk: 8
  learning_rate: 0.003
  schedule: {name: cosine, warmup: 100, updates: 10000}
  network: {hidden: [128, 128]}
  normalize_observations: true
replay:
  capacity: 1000000
  samples_per_insert: 0
  extra_updates: 10000
