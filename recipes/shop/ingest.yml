# The sample shop as one project. `make demo` builds its database, and runs `ingest run -c recipes/shop`.
project_name: shop

recipes:
  - ../datahub-business-glossary.yml
  - ../sqlite.yml
  - ../file.yml
  - loads.yml
  - ../dbt.yml
  - ../lookml.yml
  - ../sql-queries.yml
  - ../csv-enricher.yml
  - ../yaml-enricher.yml

notifications:
  channels:
    screen: {terminal: true}
  rules:
    - kinds: [failed run, breaking change, finding]
      to: screen
