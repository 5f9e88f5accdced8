# A day of queries on the sample shop. `make demo` runs this.
pipeline_name: shop-queries

source:
  type: sql-queries
  config:
    query_file: ${RECIPE_DIR}/shop/queries.jsonl
    platform: sqlite
    default_schema: main

sink:
  type: catalog
