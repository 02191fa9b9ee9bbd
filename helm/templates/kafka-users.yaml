{{- if .Values.strimzi.enabled }}
{{- $prefix := print .Values.topicPrefix "." }}
{{- range $user := list "job" "actor" }}
---
apiVersion: kafka.strimzi.io/v1
kind: KafkaUser
metadata:
  name: {{ $.Release.Name }}-{{ $user }}
  labels: {strimzi.io/cluster: {{ $.Release.Name }}}
spec:
  authentication: {type: scram-sha-512}
  authorization:
    type: simple
    acls:
      {{- if eq $user "job" }}
      - resource: {type: topic, name: {{ quote $prefix }}, patternType: prefix}
        operations: [Read, Write, DescribeConfigs]
      {{- else }}
      {{- range $kind, $operation := dict "transitions" "Write" "decisions" "Write" "weights" "Read" "credits" "Read" }}
      - resource: {type: topic, name: {{ print $prefix $kind | quote }}, patternType: literal}
        operations: [{{ $operation }}]
      {{- end }}
      {{- end }}
{{- end }}
{{- end }}
