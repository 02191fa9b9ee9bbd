# Learn to run from a log of any quality: freshet replay examples/half-cheetah-iql.yaml --from SOURCE
# Then continue online: freshet train examples/half-cheetah.yaml --init runs/half-cheetah-iql \
#   --set "algorithm.network.hidden=[128, 128]" --set algorithm.normalize_observations=true
policy: half-cheetah-iql
env: HalfCheetah-v5
observation: {shape: [17]}
action: {low: [-1, -1, -1, -1, -1, -1], high: [1, 1, 1, 1, 1, 1]}
algorithm:
  name: iql
  learning_rate: 0.002
  batch_size: 128
  tau: 0.05
  schedule: {name: cosine, updates: 30000}
  network: {hidden: [128, 128]}
  normalize_observations: true
replay:
  capacity: 1000000
  samples_per_insert: 0
  extra_updates: 30000
