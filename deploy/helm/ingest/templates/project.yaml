{{- if .Values.project.enabled }}
{{- $name := include "ingest.name" . }}
{{- $project := .Values.project }}
{{- $folder := printf "/projects/%s" $project.name }}
{{- if eq (empty $project.files) (empty $project.existingConfigMap) }}
{{- fail "Set either project.existingConfigMap or project.files." }}
{{- end }}
{{- /* A ConfigMap's key cannot hold a slash, so `items` gives each file its path. */}}
{{- $data := dict }}
{{- $items := list }}
{{- range $path, $text := $project.files }}
{{- $key := ternary (printf "%s-%s" (sha256sum $path | trunc 8) (base $path)) $path (contains "/" $path) }}
{{- $_ := set $data $key $text }}
{{- $items = append $items (dict "key" $key "path" $path) }}
{{- end }}
{{- with $data }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-project
  labels: {{- include "ingest.labels" $ | nindent 4 }}
data: {{- toYaml . | nindent 2 }}
---
{{- end }}
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ $name }}-project
  labels: {{- include "ingest.labels" . | nindent 4 }}
spec:
  schedule: {{ quote $project.schedule }}
  timeZone: {{ quote $project.timeZone }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0
      activeDeadlineSeconds: {{ int64 $project.activeDeadlineSeconds }}
      template:
        metadata:
          labels:
            {{- include "ingest.labels" . | nindent 12 }}
            app.kubernetes.io/component: project
          annotations: {{ toJson .Values.podAnnotations }}
        spec:
          restartPolicy: Never
          {{- with $project.serviceAccountName }}
          serviceAccountName: {{ quote . }}
          {{- end }}
          {{- include "ingest.pod" . | nindent 10 }}
            - name: project
              configMap:
                name: {{ $project.existingConfigMap | default (printf "%s-project" $name) | quote }}
                {{- with $items }}
                items: {{ toJson . }}
                {{- end }}
          containers:
            - name: run
              {{- include "ingest.container" . | nindent 14 }}
                - {name: project, mountPath: {{ $folder }}, readOnly: true}
              workingDir: {{ $folder }}
              args: [run, -c, {{ $folder }}, --catalog, "http://{{ $name }}:{{ .Values.service.port }}"]
              env:
                - {name: HOME, value: /tmp}
                - name: DATAHUB_GMS_TOKEN
                  valueFrom:
                    secretKeyRef: {name: {{ include "ingest.tokensSecret" . | quote }}, key: project}
              {{- include "ingest.envFrom" $project.secrets | nindent 14 }}
              resources: {{ toJson $project.resources }}
{{- end }}
