# Four weeks of the sample shop's nightly loads, as a warehouse would report them.
pipeline_name: shop-loads

source:
  type: file
  config:
    path: ${SHOP_LOADS:-.demo/loads.json}
