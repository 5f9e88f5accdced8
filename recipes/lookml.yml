# The sample shop's Looker project, over its dbt models. `make demo` runs this.
pipeline_name: shop-lookml

source:
  type: lookml
  config:
    base_folder: ${RECIPE_DIR}/shop/lookml
    connection_to_platform_map:
      shop_db: {platform: sqlite, default_db: main}

sink:
  type: catalog
