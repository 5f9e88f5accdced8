# Dashboards, tiles and explores. Run lookml.yml too, to link the explores' views to their tables.
pipeline_name: looker

source:
  type: looker
  config:
    base_url: ${LOOKER_URL:-https://example.cloud.looker.com}
    client_id: ${LOOKER_CLIENT_ID}
    client_secret: ${LOOKER_CLIENT_SECRET}
    skip_personal_folders: true

sink:
  type: catalog
