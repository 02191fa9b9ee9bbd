# Learn the swing-up from a log of any quality: freshet replay examples/pendulum-iql.yaml --from SOURCE
policy: pendulum-iql
env: Pendulum-v1
algorithm:
  name: iql
  learning_rate: 0.003
  batch_size: 128
  tau: 0.05
  schedule: {name: cosine, updates: 20000}
  network: {hidden: [64, 64]}
replay:
  capacity: 1000000
  samples_per_insert: 0
  extra_updates: 20000
