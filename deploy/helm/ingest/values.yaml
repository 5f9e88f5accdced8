# Put no secret in this file. Name Secrets that exist in the release's namespace.

image:
  # Required: where you pushed the image of deploy/Containerfile.
  repository: ""
  # Default: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

database:
  # Required: a Secret with the URL of a PostgreSQL database, postgresql://USER:PASSWORD@HOST/NAME.
  existingSecret: ""
  key: url

tokens:
  # A Secret with the key `admin`, and `project` if the project is enabled. Each is 32 random
  # characters or more. Without it the chart makes a Secret, and keeps its tokens through upgrades.
  # Name one if your tool renders charts without reading the cluster, as Argo CD does.
  existingSecret: ""

# The settings file of the servers and the consumer. Write a secret as ${NAME}.
settings: {}
# Secrets whose keys become the variables that `settings` uses.
settingsSecrets: []

server:
  replicas: 2
  # On an IPv6 cluster, write "::".
  host: 0.0.0.0
  # Processes for reads, in each server.
  workers: 2
  resources:
    requests: {cpu: "1", memory: 1Gi}

service:
  type: ClusterIP
  port: 8080

ingress:
  enabled: false
  host: ""
  className: ""
  # Runs send bodies of 16 MiB, and wait for their turn to publish. These are for ingress-nginx;
  # give another controller the same limits.
  annotations:
    nginx.ingress.kubernetes.io/proxy-body-size: 16m
    nginx.ingress.kubernetes.io/proxy-read-timeout: "900"
  # Turn it off only if TLS ends before the ingress. Links to the portal are https either way,
  # unless settings.portal.url says otherwise.
  tls: true
  # The certificate. Default: the release's name and `-tls`.
  tlsSecret: ""

# A project that runs on a schedule, through the servers.
project:
  enabled: false
  # The name of its folder, and so its default `project_name`.
  name: main
  schedule: "15 2 * * *"
  timeZone: Etc/UTC
  # The project's files: a ConfigMap of yours, which has no subfolders, or else their texts by
  # path, such as plugins/owners.py. Either holds 1 MiB at most.
  existingConfigMap: ""
  files: {}
  # Secrets whose keys become the variables that the recipes use.
  secrets: []
  # The pipelines that its token may write as.
  pipelines: ["*"]
  # A run that takes longer is stopped, so that it cannot hold up the next one.
  activeDeadlineSeconds: 21600
  # For a cloud's workload identity.
  serviceAccountName: ""
  resources:
    requests: {cpu: "1", memory: 1Gi}

# `ingest consume`. It needs settings.kafka.bootstrap.
consumer:
  enabled: false
  replicas: 1
  topic: MetadataChangeProposal_v1
  group: ingest
  resources:
    requests: {cpu: 250m, memory: 512Mi}

# The rest applies to every pod.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 1000
  runAsGroup: 1000
  fsGroup: 1000
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
# For files such as a certificate authority, a logo or a key.
extraVolumes: []
extraVolumeMounts: []
