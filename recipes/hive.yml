# A HiveServer2 or Spark's Thrift server, on the binary transport.
pipeline_name: lake

source:
  type: hive
  config:
    host_port: ${HIVE_HOST:-localhost:10000}

sink:
  type: catalog
