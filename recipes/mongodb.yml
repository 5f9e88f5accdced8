# Every collection of a MongoDB server, with schemas from the newest documents.
pipeline_name: documents

source:
  type: mongodb
  config:
    connect_uri: ${MONGODB_URI:-mongodb://localhost:27017}

sink:
  type: catalog
