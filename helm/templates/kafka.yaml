{{- with .Values.strimzi }}
{{- if .enabled }}
apiVersion: kafka.strimzi.io/v1
kind: KafkaNodePool
metadata:
  name: {{ $.Release.Name }}-nodes
  labels: {strimzi.io/cluster: {{ $.Release.Name }}}
  annotations: {helm.sh/resource-policy: keep}
spec:
  replicas: {{ .brokers }}
  roles: [controller, broker]
  storage: {type: persistent-claim, size: {{ quote .storage }}, deleteClaim: false}
  resources: {{ toJson .resources }}
---
apiVersion: kafka.strimzi.io/v1
kind: Kafka
metadata:
  name: {{ $.Release.Name }}
  annotations:
    # A new one would have a new cluster id, and its brokers would refuse the old disks.
    helm.sh/resource-policy: keep
spec:
  kafka:
    listeners:
      - {name: tls, port: 9093, type: internal, tls: true, authentication: {type: scram-sha-512}}
    authorization: {type: simple}
    config:
      auto.create.topics.enable: false
      default.replication.factor: {{ min 3 .brokers }}
      offsets.topic.replication.factor: {{ min 3 .brokers }}
      min.insync.replicas: {{ ge (int .brokers) 3 | ternary 2 1 }}
  entityOperator:
    topicOperator: {}
    userOperator: {}
{{- end }}
{{- end }}
