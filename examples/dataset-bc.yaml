# Clone a dataset, which supplies the spaces: freshet replay examples/dataset-bc.yaml --from DATASET
policy: dataset-bc
algorithm:
  name: bc
  learning_rate: 0.003
  schedule: {name: cosine, warmup: 100, updates: 10000}
  network: {hidden: [128, 128]}
  normalize_observations: true
replay:
  capacity: 1000000
  samples_per_insert: 0
  extra_updates: 10000
