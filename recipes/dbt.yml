# The sample shop's dbt project. `make demo` runs this on its saved artifacts.
pipeline_name: shop-dbt

source:
  type: dbt
  config:
    manifest_path: ${SHOP_DBT:-recipes/shop/artifacts}/manifest.json
    catalog_path: ${SHOP_DBT:-recipes/shop/artifacts}/catalog.json
    run_results_paths: ["${SHOP_DBT:-recipes/shop/artifacts}/run_results.json"]
    target_platform: sqlite
    meta_mapping:
      owner: {match: ".*", operation: add_owner, config: {owner_type: group}}
    column_meta_mapping:
      contains_pii: {match: true, operation: add_tag, config: {tag: "urn:li:tag:pii"}}

sink:
  type: catalog
