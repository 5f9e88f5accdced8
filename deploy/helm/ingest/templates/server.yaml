{{- $name := include "ingest.name" . }}
{{- $tokens := dict "admin" (list "--role" "admin") }}
{{- if .Values.project.enabled }}
{{- $flags := list "--role" "editor" }}
{{- range .Values.project.pipelines }}
{{- $flags = concat $flags (list "--pipeline" .) }}
{{- end }}
{{- $_ := set $tokens "project" $flags }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels: {{- include "ingest.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.server.replicas }}
  selector:
    matchLabels:
      {{- include "ingest.selector" . | nindent 6 }}
      app.kubernetes.io/component: server
  template:
    metadata:
      labels:
        {{- include "ingest.labels" . | nindent 8 }}
        app.kubernetes.io/component: server
      annotations: {{ merge (dict "checksum/settings" (include "ingest.settings" . | sha256sum)) .Values.podAnnotations | toJson }}
    spec:
      {{- include "ingest.pod" . | nindent 6 }}
        - name: settings
          configMap: {name: {{ $name }}-settings}
      {{- /* They make or upgrade the tables too. The server's own container never sees a token. */}}
      initContainers:
        {{- range $key, $flags := $tokens }}
        - name: {{ $key }}-token
          {{- include "ingest.container" $ | nindent 10 }}
          args: {{ concat (list "token" "set" (printf "%s-%s" $name $key) "--from-env" "TOKEN" "--as" "helm") $flags | toJson }}
          env:
            {{- include "ingest.databaseEnv" $ | nindent 12 }}
            - name: TOKEN
              valueFrom:
                secretKeyRef: {name: {{ include "ingest.tokensSecret" $ | quote }}, key: {{ $key }}}
          resources: {{ toJson $.Values.server.resources }}
        {{- end }}
      containers:
        - name: server
          {{- include "ingest.container" . | nindent 10 }}
            - {name: settings, mountPath: /etc/ingest, readOnly: true}
          args: [serve, --host, {{ quote .Values.server.host }}, --port, "8080", --auth, tokens, --workers, {{ quote .Values.server.workers }}, -c, /etc/ingest/server.yml]
          env: {{- include "ingest.databaseEnv" . | nindent 12 }}
          {{- include "ingest.envFrom" .Values.settingsSecrets | nindent 10 }}
          ports: [{name: http, containerPort: 8080}]
          startupProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /health, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /ready, port: http}
            timeoutSeconds: 5
          lifecycle:
            {{- /* Requests still arrive for a moment after a pod is told to stop. */}}
            preStop:
              exec: {command: [sleep, "5"]}
          resources: {{ toJson .Values.server.resources }}
