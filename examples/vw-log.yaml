# Learn from a log of Vowpal Wabbit, which supplies the spaces: freshet replay examples/vw-log.yaml --from LOG --format dsjson
policy: vw-log
algorithm: {name: bandit}
