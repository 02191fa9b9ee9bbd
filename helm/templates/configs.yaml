apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-configs
data:
  {{- range .Values.policies }}
  {{- $overrides := dict "topics" (dict "prefix" $.Values.topicPrefix) }}
  {{- /* With "auto", a TaskManager whose GPU is unusable would train on the CPU instead of failing. */}}
  {{- if and $.Values.flink.taskManager.gpus (has (toString (.config.device | default "auto")) (list "auto" "[auto]")) }}
  {{- $overrides = set $overrides "device" "gpu" }}
  {{- end }}
  {{ quote (print .config.policy ".yaml") }}: |
    {{- mergeOverwrite (deepCopy .config) $overrides | toYaml | nindent 4 }}
  {{- end }}
