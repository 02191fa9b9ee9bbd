name: freshet

x-freshet: &freshet
  build:
    context: ..
    dockerfile: docker/Dockerfile
    target: cpu
  restart: unless-stopped

x-flink: &flink
  <<: *freshet
  environment:
    FLINK_PROPERTIES: |
      jobmanager.rpc.address: jobmanager
      taskmanager.memory.process.size: 2g
      taskmanager.memory.managed.size: 128m
      taskmanager.memory.jvm-overhead.min: 512m
      metrics.reporter.prom.factory.class: org.apache.flink.metrics.prometheus.PrometheusReporterFactory
  volumes:
    - state:/state

services:
  kafka:
    image: apache/kafka:4.4.0
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_LOG_RETENTION_MS: -1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "localhost:9092", --list]
      interval: 10s
      start_period: 1m

  jobmanager:
    <<: *flink
    command:
      - standalone-job
      - --jars
      - file:///opt/freshet/freshet-job.jar
      - --job-classname
      - dev.freshet.cluster.JobMain
      - /opt/freshet/examples/cartpole-dqn.yaml
      - --kafka
      - kafka:9092
      - --checkpoints
      - file:///state/checkpoints
      - --resume
      # For a start that was cut short before its first checkpoint. The log has every step.
      - --start-over
    ports:
      - 127.0.0.1:8081:8081
    depends_on:
      kafka:
        condition: service_healthy

  taskmanager:
    <<: *flink
    command: [taskmanager]

  actors:
    <<: *freshet
    entrypoint: [/opt/freshet/bin/freshet]
    command: [act, /opt/freshet/examples/cartpole-dqn.yaml, --kafka, "kafka:9092", --set, stop.env_steps=none]
    stop_grace_period: 40s

  # To use it, give the actors: --set actors.inference=plain://inference:50051
  inference:
    <<: *freshet
    profiles: [inference]
    entrypoint: [/opt/freshet/bin/freshet]
    # No port is published, so only the other services can reach it.
    command: [serve, --kafka, "kafka:9092", --policy, cartpole, --listen, 0.0.0.0, --insecure, --metrics-port, "9249"]
    stop_grace_period: 30s

volumes:
  kafka:
  state:
