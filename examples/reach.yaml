# A sparse reward through a camera, with demonstrations and interventions. See docs/robots.md.
policy: reach
env: examples.reach:Helped
observation:
  camera: {shape: [32, 32, 3], dtype: uint8}
  hand: {shape: [2]}
action: {low: [-1, -1], high: [1, 1]}
demonstrations: [reach.avro]
algorithm:
  name: sac
  gamma: 0.9
  learning_rate: 0.001
  batch_size: 64
  network: {hidden: [128, 128], encoder: {channels: [16, 16], features: 32}}
  random_shift: 1
  layer_norm: true
  tau: 0.02
  initial_temperature: 0.01
  backup_entropy: false
replay: {capacity: 50000, min_size: 100, samples_per_insert: 64}
stop: {mean_return: 0.95, env_steps: 30000}
