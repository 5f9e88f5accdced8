{{- if .Values.consumer.enabled }}
{{- $name := include "ingest.name" . }}
{{- $_ := required "The consumer needs settings.kafka.bootstrap." (dig "kafka" "bootstrap" "" .Values.settings) }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}-consumer
  labels: {{- include "ingest.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.consumer.replicas }}
  selector:
    matchLabels:
      {{- include "ingest.selector" . | nindent 6 }}
      app.kubernetes.io/component: consumer
  template:
    metadata:
      labels:
        {{- include "ingest.labels" . | nindent 8 }}
        app.kubernetes.io/component: consumer
      annotations: {{ merge (dict "checksum/settings" (include "ingest.settings" . | sha256sum)) .Values.podAnnotations | toJson }}
    spec:
      {{- include "ingest.pod" . | nindent 6 }}
        - name: settings
          configMap: {name: {{ $name }}-settings}
      containers:
        {{- /* It needs no probe: it has no port, and exits when it cannot go on. */}}
        - name: consumer
          {{- include "ingest.container" . | nindent 10 }}
            - {name: settings, mountPath: /etc/ingest, readOnly: true}
          args: [consume, --topic, {{ quote .Values.consumer.topic }}, --group, {{ quote .Values.consumer.group }}, -c, /etc/ingest/server.yml]
          env: {{- include "ingest.databaseEnv" . | nindent 12 }}
          {{- include "ingest.envFrom" .Values.settingsSecrets | nindent 10 }}
          resources: {{ toJson .Values.consumer.resources }}
{{- end }}
