-- Datasets that have no owner, the most used first.
-- A table and its dbt node are one row, with the owners of both.
SELECT urn, name, platform, uses
FROM datasets
WHERE len(owners) = 0
ORDER BY uses DESC, urn
