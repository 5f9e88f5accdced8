apiVersion: v2
name: ingest
description: A data catalog on PostgreSQL, with its servers, a scheduled project and a Kafka consumer.
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.27.0-0"
