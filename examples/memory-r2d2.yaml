# It stops on steps, because 10 episodes in a row can be right by luck.
policy: memory-r2d2
env: MemoryChain-v0
algorithm:
  name: r2d2
  learning_rate: 0.001
  sequence_length: 10
  network: {memory: 32, hidden: [32]}
actors: {envs: 8}
stop: {env_steps: 100000}
