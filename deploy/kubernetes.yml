# It expects the image of the Containerfile, a ConfigMap `ingest-recipes` with shop.yml, and a
# Secret `ingest` with `catalog` (a postgresql:// URL) and `token`, which is made by
# `ingest token create nightly --pipeline NAME` with the recipe's pipeline.
apiVersion: apps/v1
kind: Deployment
metadata: {name: ingest}
spec:
  replicas: 2
  selector:
    matchLabels: {app: ingest}
  template:
    metadata:
      labels: {app: ingest}
    spec:
      terminationGracePeriodSeconds: 120
      # Or the Service below would set variables named INGEST_*.
      enableServiceLinks: false
      containers:
        - name: server
          image: ingest
          args: [serve, --host, 0.0.0.0, --workers, "2"]
          env:
            - name: INGEST_CATALOG
              valueFrom:
                secretKeyRef: {name: ingest, key: catalog}
          ports: [{containerPort: 8080}]
          startupProbe:
            httpGet: {path: /health, port: 8080}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /health, port: 8080}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /ready, port: 8080}
            timeoutSeconds: 5
          resources:
            requests: {cpu: "1", memory: 1Gi}
---
apiVersion: v1
kind: Service
metadata: {name: ingest}
spec:
  selector: {app: ingest}
  ports: [{port: 8080}]
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: ingest-shop}
spec:
  schedule: "0 3 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: run
              image: ingest
              args: [run, -c, /recipes/shop.yml, --catalog, "http://ingest:8080"]
              env:
                - name: DATAHUB_GMS_TOKEN
                  valueFrom:
                    secretKeyRef: {name: ingest, key: token}
              volumeMounts: [{name: recipes, mountPath: /recipes}]
          volumes:
            - name: recipes
              configMap: {name: ingest-recipes}
