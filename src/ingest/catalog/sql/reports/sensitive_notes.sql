-- The notes of `sensitive`. This stands in for the result of sensitive.sql.
SELECT
    if(
        count(*) = 0,
        'No tag or term in use is named or marked as sensitive.',
        'These count as sensitive: ' || array_to_string(list_sort(list(label))[:20], ', ')
            || if(count(*) > 20, format(' and {:,} more.', count(*) - 20), '.')
    ) || ' Mark one with `ingest edit TAG --propagation sensitive`.'
FROM (SELECT DISTINCT label FROM marks JOIN datasets USING (urn))
