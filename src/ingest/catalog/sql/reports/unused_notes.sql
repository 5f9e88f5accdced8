-- The notes of `unused`. This stands in for the result of unused.sql.
SELECT note FROM (
    SELECT
        1 AS section,
        format(
            'Logs cover {:,} of {:,} datasets between {} and {}. The others are never called unused.',
            count(evidence_days), count(urn), (SELECT since FROM settings), (SELECT until FROM settings)
        ) AS note
    FROM assets LEFT JOIN covered USING (urn)
    WHERE type = 'dataset'
    UNION ALL
    SELECT
        if(state = 'good', 2, 3),
        format(
            CASE state
                WHEN 'good' THEN 'Evidence from {} to {}: {}.'
                WHEN 'short' THEN 'Too few days of log from {} to {} (see --min-days): {}.'
                ELSE 'The log from {} stopped on {} (see --until): {}.'
            END,
            first_day,
            last_day,
            array_to_string(list_sort(list(place))[:5], ', ')
                || if(count(*) > 5, format(' and {:,} more', count(*) - 5), '')
        )
    FROM logs
    GROUP BY state, first_day, last_day
)
ORDER BY section, note
