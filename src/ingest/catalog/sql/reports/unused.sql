-- Datasets that a log covers, and that nothing uses, directly or downstream.
WITH RECURSIVE settings AS (
    SELECT
        ($since)::DATE AS since,
        ($until)::DATE AS until,
        $min_days AS min_days,
        7 AS longest_gap,       -- A log with no read for more days than this has a hole.
        30 AS longest_silence   -- One with no read in this many of the last days has stopped.
),

-- A log is known only by the reads that it recorded. They vouch for their own place: one
-- database of a platform, instance and environment, or the charts or dashboards of one tool.
assets AS (
    SELECT
        urn, name, platform, owners, row_count, size_bytes, created, first_seen,
        'dataset' AS type,
        if(starts_with(name, instance || '.'), name[len(instance) + 2:], name) AS path,
        concat_ws(' ', platform, instance, env, CASE
            WHEN contains(path, '/') THEN split_part(path, '/', 1)
            WHEN path LIKE '%.%.%' THEN array_to_string(string_split(path, '.')[:-3], '.')
            WHEN path LIKE '%.%' THEN split_part(path, '.', 1)
        END) AS place
    FROM datasets
    UNION ALL BY NAME
    SELECT urn, type, concat_ws(' ', platform, instance, env, type) AS place
    FROM entities
    WHERE type IN ('chart', 'dashboard')
),

-- A read by a statement that writes another table is as useful as that table, so lineage decides.
reads AS (
    SELECT
        urn,
        day,
        day + days::INTEGER - 1 AS last_day,    -- Figures may be those of a week or a month.
        uses,
        uses > if(urn IN (SELECT upstream FROM lineage), feeding_uses, 0) AS is_use,
        -- A log of nothing but writes has only such reads, and vouches for nothing.
        uses > feeding_uses OR uses = 0 AS shows_log
    FROM (
        -- Some tools count only the users, each of whom made a query at least.
        SELECT urn, day, days, feeding_uses, if(uses = 0, coalesce(users, 0), uses) AS uses
        FROM usage
    )
),

history AS (
    SELECT
        urn,
        min(day) AS first_logged,
        max(day) FILTER (uses > 0) AS last_read,
        max(last_day) FILTER (is_use) AS last_use
    FROM reads
    GROUP BY urn
),

logged_days AS (
    SELECT DISTINCT
        place,
        unnest(generate_series(greatest(day, since), least(last_day, until), INTERVAL 1 DAY))::DATE
            AS day
    FROM (SELECT DISTINCT place, day, last_day FROM reads JOIN assets USING (urn) WHERE shows_log),
        settings
),

-- Each logged day covers itself and the quiet days before it, unless those are a hole.
stretches AS (
    SELECT
        place,
        day,
        day - lag(day) OVER (PARTITION BY place ORDER BY day) AS gap,
        if(gap <= longest_gap, day - gap::INTEGER + 1, day) AS first_day
    FROM logged_days, settings
),

logs AS (
    SELECT
        place,
        min(day) AS first_day,
        max(day) AS last_day,
        sum(day - first_day + 1)::BIGINT AS days,
        CASE
            WHEN max(day) < any_value(until - longest_silence) THEN 'stopped'
            WHEN days < any_value(min_days) THEN 'short'
            ELSE 'good'
        END AS state
    FROM stretches, settings
    GROUP BY place
),

-- Evidence counts from a table's first sign of life. What the catalog found on its first day
-- with a place may be of any age, unless its system says when it was created.
births AS (
    SELECT
        urn,
        place,
        created IS NULL AND coalesce(
            first_seen < min(first_seen) OVER (PARTITION BY place) + INTERVAL 1 DAY, true
        ) AS may_be_old,
        least(created::DATE, first_seen::DATE, first_logged) AS first_sign,
        if(may_be_old, since, greatest(since, first_sign)) AS born
    FROM assets LEFT JOIN history USING (urn), settings
),

periods AS (
    SELECT
        place,
        born,
        min(greatest(stretches.first_day, born)) AS evidence_from,
        max(day) AS evidence_to,
        sum(day - greatest(stretches.first_day, born) + 1)::BIGINT AS evidence_days
    FROM (SELECT DISTINCT place, born FROM births)
    JOIN stretches USING (place)
    JOIN logs USING (place)
    WHERE state = 'good' AND day >= born
    GROUP BY place, born
),

covered AS (
    SELECT urn, evidence_from, evidence_to, evidence_days
    FROM births JOIN periods USING (place, born), settings
    WHERE evidence_days >= min_days
),

-- These need no log of their own, as they are used only through what they feed.
conduits AS (
    SELECT upstream AS urn
    FROM lineage
    WHERE (upstream_type = 'dataJob' AND downstream_type = 'dataset')
        OR (upstream_type = 'chart' AND downstream_type = 'dashboard')
        -- A dbt node that has no table, such as an ephemeral model.
        OR upstream IN (SELECT urn FROM assets WHERE platform = 'dbt')
),

-- What is used, what may be for all that the logs can tell, and whatever feeds either.
needed (urn) AS (
    (
        SELECT urn FROM history, settings WHERE last_use >= since
        UNION
        -- A tool may tell only when a dashboard was last viewed, with no figure for that day.
        SELECT urn FROM entities, settings WHERE last_used >= since
        UNION
        (
            SELECT downstream FROM lineage
            EXCEPT SELECT urn FROM covered
            EXCEPT SELECT urn FROM conduits
        )
    )
    UNION
    SELECT upstream FROM lineage JOIN needed ON downstream = needed.urn
),

readers AS (
    SELECT upstream AS urn, count(DISTINCT downstream) AS feeds FROM lineage GROUP BY upstream
)

-- Result
SELECT
    urn,
    name,
    platform,
    evidence_from,
    evidence_to,
    evidence_days,
    last_read,
    if(feeds IS NULL, 'not read', 'feeds only what is unused') AS reason,
    row_count,
    size_bytes,
    owners
FROM assets
JOIN covered USING (urn)
LEFT JOIN history USING (urn)
LEFT JOIN readers USING (urn)
WHERE type = 'dataset' AND urn NOT IN (SELECT urn FROM needed)
ORDER BY size_bytes DESC NULLS LAST, row_count DESC NULLS LAST, urn
