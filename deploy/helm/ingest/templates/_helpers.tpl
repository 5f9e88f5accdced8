{{/* The start of every name. A CronJob's name may have 52 characters, with its `-project`. */}}
{{- define "ingest.name" -}}
{{- $name := ternary .Release.Name (printf "%s-ingest" .Release.Name) (contains "ingest" .Release.Name) -}}
{{- if gt (len $name) 44 -}}
{{- $name = printf "%s-%s" (trunc 37 $name | trimSuffix "-") (sha256sum $name | trunc 6) -}}
{{- end -}}
{{- $name -}}
{{- end }}

{{- define "ingest.selector" -}}
app.kubernetes.io/name: ingest
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "ingest.labels" -}}
{{ include "ingest.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "ingest.tokensSecret" -}}
{{ .Values.tokens.existingSecret | default (printf "%s-tokens" (include "ingest.name" .)) }}
{{- end }}

{{/* The settings file. The portal's address is the ingress's, unless the values give one. */}}
{{- define "ingest.settings" -}}
{{- $defaults := dict -}}
{{- if .Values.ingress.enabled -}}
{{- $defaults = dict "portal" (dict "url" (printf "https://%s" .Values.ingress.host)) -}}
{{- end -}}
{{ mergeOverwrite $defaults .Values.settings | toYaml }}
{{- end }}

{{/* What every pod has. It ends inside `volumes`, so that the caller can add its own. */}}
{{- define "ingest.pod" -}}
automountServiceAccountToken: false
{{- /* Or the Service would set variables named INGEST_*. */}}
enableServiceLinks: false
terminationGracePeriodSeconds: 120
securityContext: {{ toJson .Values.podSecurityContext }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- range $key := list "nodeSelector" "tolerations" "affinity" }}
{{- with get $.Values $key }}
{{ $key }}: {{ toJson . }}
{{- end }}
{{- end }}
volumes:
  - {name: tmp, emptyDir: {}}
  {{- range .Values.extraVolumes }}
  - {{ toJson . }}
  {{- end }}
{{- end }}

{{/* What every container has. It ends inside `volumeMounts`, so that the caller can add its own. */}}
{{- define "ingest.container" -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext: {{ toJson .Values.securityContext }}
volumeMounts:
  - {name: tmp, mountPath: /tmp}
  {{- range .Values.extraVolumeMounts }}
  - {{ toJson . }}
  {{- end }}
{{- end }}

{{/* The environment of a container that opens the database. */}}
{{- define "ingest.databaseEnv" -}}
- {name: HOME, value: /tmp}
- name: INGEST_CATALOG
  valueFrom:
    secretKeyRef: {name: {{ quote .Values.database.existingSecret }}, key: {{ quote .Values.database.key }}}
{{- end }}

{{/* Turns a list of Secrets' names into `envFrom`. */}}
{{- define "ingest.envFrom" -}}
{{- $sources := list -}}
{{- range . -}}
{{- $sources = append $sources (dict "secretRef" (dict "name" .)) -}}
{{- end -}}
envFrom: {{ toJson $sources }}
{{- end }}
