# Notes on the sample shop's tables, as a team keeps them in git. `make demo` runs this.
pipeline_name: shop-metadata

source:
  type: yaml-enricher
  config:
    path: ${RECIPE_DIR}/shop/metadata
    platform: sqlite

sink:
  type: catalog
