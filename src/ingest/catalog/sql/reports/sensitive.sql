-- Datasets that hold personal or secret data, the most used first.
WITH marks AS (
    SELECT urn, column_name, tag AS label, inherited, origin FROM tags WHERE sensitive
    UNION ALL
    SELECT urn, column_name, term, inherited, origin FROM terms WHERE sensitive
),

marked AS (
    SELECT
        urn,
        -- `list_distinct` drops nulls, such as the column of a mark on the whole dataset.
        list_sort(list_distinct(list(column_name))) AS sensitive_columns,
        list_sort(list_distinct(list(label))) AS labels,
        list_sort(list_distinct(list(if(inherited, column_name, NULL)))) AS inherited_columns,
        list_sort(list_distinct(list(origin))) AS inherited_from
    FROM marks
    GROUP BY urn
)

-- Result
SELECT
    urn,
    name,
    platform,
    sensitive_columns,
    labels,
    inherited_columns,
    inherited_from,
    owners,
    uses,
    last_used
FROM datasets
JOIN marked USING (urn)
ORDER BY uses DESC, urn
