{{- if .Values.strimzi.enabled }}
{{- $log := dict "cleanup.policy" "delete" "retention.ms" (mul .Values.strimzi.retentionDays 86400000 | toString) }}
{{- $topics := dict
  "transitions" (merge (dict "max.message.bytes" "16777216" "message.timestamp.type" "LogAppendTime") $log)
  "weights" (dict "cleanup.policy" "compact" "max.message.bytes" "83890176" "segment.ms" "5000"
    "min.cleanable.dirty.ratio" "0.01" "file.delete.delay.ms" "1000")
  "credits" (dict "cleanup.policy" "delete" "max.message.bytes" "16777216" "retention.ms" "60000" "segment.ms" "60000")
  "decisions" (merge (dict "max.message.bytes" "16777216" "message.timestamp.type" "LogAppendTime") $log)
  "imports" (dict "cleanup.policy" "compact" "message.timestamp.type" "LogAppendTime")
  "purges" (dict "cleanup.policy" "compact")
  "control" (merge (dict "message.timestamp.type" "LogAppendTime") $log)
  "events" $log
  "journal" $log
  "dead-letters" $log }}
{{- range $kind, $config := $topics }}
---
apiVersion: kafka.strimzi.io/v1
kind: KafkaTopic
metadata:
  name: {{ $.Release.Name }}-{{ $kind }}
  labels: {strimzi.io/cluster: {{ $.Release.Name }}}
  annotations:
    # Strimzi would delete the records with this resource.
    helm.sh/resource-policy: keep
spec:
  topicName: {{ printf "%s.%s" $.Values.topicPrefix $kind | quote }}
  partitions: {{ has $kind (list "transitions" "decisions") | ternary $.Values.strimzi.partitions 1 }}
  config: {{ toJson $config }}
{{- end }}
{{- end }}
