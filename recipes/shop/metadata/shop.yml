tables:
  products:
    description: All that the shop has ever sold.
    owners:
      business_owner: urn:li:corpGroup:shop-team
    links:
      - {label: How prices are set, url: "https://wiki.example/prices"}
    columns:
      id: The number on the label.

  daily_revenue:
    deprecated:
      note: It ignores refunds.
      replacement: payments

  "*":
    columns:
      "*_at":
        tags: [utc]

tags:
  utc:
    description: A time in UTC.
    propagation: copies
  pii:
    description: Personal data.
    propagation: sensitive
