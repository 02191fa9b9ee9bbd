# Both names come from the plugin: ./freshet train examples/plugin/corridor.yaml --plugins examples/plugin/target/plugin.jar
policy: corridor
env: Corridor
env_args: {length: 8}
algorithm:
  name: expectile-dqn
  optimism: 0.7
  gamma: 0.9
  batch_size: 32
  network: {hidden: [32]}
  epsilon: {updates: 500}
replay: {capacity: 5000, min_size: 100, samples_per_insert: 8}
stop: {mean_return: 0.9, env_steps: 20000}
