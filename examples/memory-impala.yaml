# It stops at the first confirmed solution, because IMPALA can lose the solution in later updates.
policy: memory-impala
env: MemoryChain-v0
algorithm:
  name: impala
  learning_rate: 0.003
  network: {memory: 32, hidden: [32]}
actors: {envs: 8}
stop: {mean_return: 1, env_steps: 600000}
