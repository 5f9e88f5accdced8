-- Datasets that have no description, the most used first.
-- A description by a person, by a source or on the table's dbt node counts.
SELECT urn, name, platform, owners, uses
FROM datasets
WHERE description IS NULL
ORDER BY uses DESC, urn
