-- The notes of `stale`. This stands in for the result of stale.sql.
SELECT note FROM (
    SELECT
        '' AS platform,
        format(
            'Stale means last written before {}. Datasets with no known write are left out: {:,} of {:,}.',
            any_value(since)::DATE, count(*) - count(last_updated), count(*)
        ) AS note
    FROM datasets, settings
    HAVING count(*) > 0
    UNION ALL
    SELECT
        platform,
        format(
            'No write at all is known on {} after {}. Check that its source still runs.',
            platform, max(last_updated)::DATE
        )
    FROM datasets, settings
    GROUP BY platform, since
    HAVING max(last_updated) < since
)
ORDER BY platform
