# Every table of a project, with lineage and usage from its jobs.
pipeline_name: warehouse

source:
  type: bigquery
  config:
    project_ids: ["${GOOGLE_PROJECT:-my-project}"]
    capture_table_label_as_tag: true

sink:
  type: catalog
