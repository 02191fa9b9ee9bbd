# A frozen planner gives subgoals to a policy with action chunks. See docs/robots.md.
policy: planner
env: examples.planner:TwoRooms
observation: {door: {shape: [1]}, goal: {shape: [2]}, position: {shape: [2]}}
action: {low: [-1, -1], high: [1, 1]}
algorithm:
  name: bc
  action_chunk: 4
  learning_rate: 0.003
  batch_size: 64
  network:
    hidden: [64]
    module: {file: planner.pt, features: 32, frozen: [planner]}
replay: {samples_per_insert: 0, extra_updates: 1000}
