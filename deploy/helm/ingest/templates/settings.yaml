apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "ingest.name" . }}-settings
  labels: {{- include "ingest.labels" . | nindent 4 }}
data:
  server.yml: | {{- include "ingest.settings" . | nindent 4 }}
