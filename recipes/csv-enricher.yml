# A sheet of notes on the sample shop's tables. `make demo` runs this.
pipeline_name: shop-sheet

source:
  type: csv-enricher
  config:
    filename: ${RECIPE_DIR}/shop/annotations.csv

sink:
  type: catalog
