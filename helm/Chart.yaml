apiVersion: v2
name: freshet
description: Online reinforcement learning on Kafka and Flink, for the Flink Kubernetes Operator
type: application
version: 0.1.0
appVersion: 0.1.0-SNAPSHOT
