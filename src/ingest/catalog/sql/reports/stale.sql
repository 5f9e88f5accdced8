-- Tables that have not been written for some time, those that are still read first.
WITH settings AS (
    SELECT $since AS since
)

-- Result
SELECT
    urn,
    name,
    platform,
    last_updated,
    floor((epoch(now()) - epoch(last_updated)) / 86400)::BIGINT AS days_stale,
    coalesce(last_used >= since::DATE, false) AS still_used,
    last_used,
    uses,
    owners
FROM datasets, settings
-- With no known write, `last_updated` is null, and the table is left out.
WHERE last_updated < since
    -- A view has no rows of its own, so the age of its definition says nothing.
    AND lower(coalesce(kind, '')) <> 'view'
ORDER BY still_used DESC, uses DESC, last_updated, urn
