pipeline_name: shop-mysql

source:
  type: mysql
  config:
    host_port: ${DB_HOST:-localhost:3306}
    database: ${DB_NAME:-shop}
    username: ${DB_USER:-ingest}
    password: ${DB_PASSWORD}
    table_pattern:
      deny: ['.*\.tmp_']

sink:
  type: catalog
