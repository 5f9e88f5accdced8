pipeline_name: shop-postgres

source:
  type: postgres
  config:
    host_port: ${DB_HOST:-localhost:5432}
    database: ${DB_NAME:-shop}
    username: ${DB_USER:-ingest}
    password: ${DB_PASSWORD}
    table_pattern:
      deny: ['.*\.tmp_']

sink:
  type: catalog
