# A success classifier: cloning, where the action is each frame's label. See docs/robots.md.
policy: success
observation:
  camera: {shape: [32, 32, 3], dtype: uint8}
action: {discrete: 2}
algorithm:
  name: bc
  batch_size: 64
  random_shift: 2
  network: {hidden: [64]}
replay: {min_size: 1, samples_per_insert: 0, extra_updates: 2000}
