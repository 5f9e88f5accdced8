apiVersion: v1
kind: Service
metadata:
  name: {{ include "ingest.name" . }}
  labels: {{- include "ingest.labels" . | nindent 4 }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "ingest.selector" . | nindent 4 }}
    app.kubernetes.io/component: server
  ports: [{name: http, port: {{ .Values.service.port }}, targetPort: http}]
