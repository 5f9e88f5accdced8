# The sample shop. `make demo` builds its database and runs this.
pipeline_name: shop

source:
  type: sqlite
  config:
    path: ${SHOP_DB:-.demo/shop.db}

transformers:
  - type: add_owners
    config:
      owners: ["urn:li:corpGroup:shop-team"]
      ownership_type: TECHNICAL_OWNER
  - type: add_tags
    config:
      tags: [pii]
      match: {name: main\.customer}
  - type: add_terms
    config:
      terms: [Finance.Revenue]
      match: {name: ".*(revenue|totals|payments)$"}

sink:
  type: catalog
