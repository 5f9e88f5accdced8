{{- if not .Values.tokens.existingSecret }}
{{- $name := include "ingest.tokensSecret" . }}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace $name).data | default dict }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  labels: {{- include "ingest.labels" . | nindent 4 }}
type: Opaque
data:
  {{- range list "admin" "project" }}
  {{ . }}: {{ get $kept . | default (printf "ingest_%s" (randAlphaNum 43) | b64enc) | quote }}
  {{- end }}
{{- end }}
