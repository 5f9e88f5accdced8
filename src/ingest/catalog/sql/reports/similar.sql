-- Copies and near copies, by their columns and profiles, the closest first.
WITH RECURSIVE settings AS (
    SELECT
        $dataset::VARCHAR AS subject,   -- The URN of the one dataset to compare, or null for all.
        $min_overlap AS min_overlap,             -- The share of two tables' column names that both have.
        10 AS small_group,
        20 AS small_bucket,
        -- Names that unrelated tables share.
        $commonplace AS commonplace
),

-- `CustomerID` and `customer_id` are one name.
spellings AS (
    SELECT name, hash(plain) AS word, NOT list_contains(commonplace, plain) AS is_telling
    FROM (
        SELECT name, regexp_replace(lower(name), '[_ -]', '', 'g') AS plain
        FROM (SELECT DISTINCT name FROM columns)
    ), settings
),

-- Tables with the same column names have one shape, and are compared with the rest just once.
schemas AS (
    SELECT
        dataset AS urn,
        list_distinct(list(word)) AS words,
        list_distinct(list(if(is_telling, word, NULL))) AS telling,
        list_sum(words) AS shape
    FROM columns JOIN spellings USING (name)
    GROUP BY dataset
    HAVING bool_or(is_telling)
),

shapes AS (
    SELECT DISTINCT ON (shape) shape, words, telling FROM schemas
),

-- MinHash: shapes share a band's bucket if the same name comes first in each of three random
-- orders. At an overlap of 0.7, that happens in one of 20 bands 9,998 times in 10,000.
buckets AS (
    SELECT
        shape,
        hash(
            band,
            list_min([hash(xor(word, first_order)) FOR word IN words]),
            list_min([hash(xor(word, second_order)) FOR word IN words]),
            list_min([hash(xor(word, third_order)) FOR word IN words])
        ) AS bucket
    FROM shapes, settings, (
        SELECT band, hash(band + 100) AS first_order, hash(band + 200) AS second_order,
            hash(band + 300) AS third_order
        FROM range(20) AS bands (band)
    )
    WHERE subject IS NULL
),

shared_buckets AS (
    SELECT list_sort(list(shape)) AS inside
    FROM buckets
    WHERE bucket IN (SELECT bucket FROM buckets GROUP BY bucket HAVING count(*) > 1)
    GROUP BY bucket
),

-- In a small bucket every shape meets every other, and in a large one only its neighbour.
candidates AS (
    SELECT
        shape,
        unnest(inside[place + 1 : if(len(inside) <= small_bucket, -1, place + 1)]) AS other_shape
    FROM (
        SELECT inside, unnest(inside) AS shape, generate_subscripts(inside, 1) AS place
        FROM shared_buckets
    ), settings
    UNION
    SELECT schemas.shape, shapes.shape FROM schemas JOIN settings ON urn = subject, shapes
    UNION
    SELECT shape, shape FROM schemas, settings WHERE subject IS NULL GROUP BY ALL HAVING count(*) > 1
),

-- Each name sets one of 63 bits. Two shapes differ in at least as many names as bits, which
-- rules out most candidates far more cheaply than comparing their names does.
sketches AS (
    SELECT shape, count(*) AS width, bit_or(1::BIGINT << (word % 63)::BIGINT) AS bits
    FROM (SELECT shape, unnest(words) AS word FROM shapes)
    GROUP BY shape
),

plausible AS MATERIALIZED (
    SELECT candidates.shape, other_shape
    FROM candidates
    JOIN sketches AS a ON a.shape = candidates.shape
    JOIN sketches AS b ON b.shape = other_shape, settings
    WHERE bit_count(xor(a.bits, b.bits)) * (1 + min_overlap) <= (a.width + b.width) * (1 - min_overlap)
),

alike AS (
    SELECT
        plausible.shape,
        other_shape,
        len(list_intersect(a.words, b.words)) AS shared_columns,
        len(a.words) + len(b.words) - shared_columns AS all_columns
    FROM plausible
    JOIN shapes AS a ON a.shape = plausible.shape
    JOIN shapes AS b ON b.shape = other_shape, settings
    WHERE shared_columns / all_columns >= min_overlap
        -- Commonplace names aside, they share at least half.
        AND 2 * len(list_intersect(a.telling, b.telling)) >= len(list_distinct(a.telling || b.telling))
),

-- From shapes to tables
members AS (
    SELECT
        urn, name, platform, shape, row_count,
        count(*) OVER (PARTITION BY shape) AS group_size,
        min(urn) OVER (PARTITION BY shape) AS first_of_shape,
        min(urn) OVER (PARTITION BY shape, row_count) AS first_of_size
    FROM schemas JOIN datasets USING (urn)
    WHERE shape IN (SELECT shape FROM alike UNION SELECT other_shape FROM alike)
),

-- In a large group, such as a table's shards, the first stands for all.
representatives AS (
    SELECT urn, shape FROM members, settings
    WHERE subject IS NULL AND (group_size <= small_group OR urn = first_of_shape)
),

pairs AS (
    SELECT least(a.urn, b.urn) AS urn, greatest(a.urn, b.urn) AS other_urn, shared_columns, all_columns
    FROM alike
    JOIN representatives AS a USING (shape)
    JOIN representatives AS b ON b.shape = other_shape
    WHERE a.urn <> b.urn
    UNION
    -- Each of the others is paired with the first that has as many rows, or else with the first.
    SELECT if(urn = first_of_size, first_of_shape, first_of_size), urn, shared_columns, all_columns
    FROM members JOIN alike USING (shape), settings
    WHERE subject IS NULL AND other_shape = shape AND group_size > small_group AND urn <> first_of_shape
    UNION
    SELECT subject, urn, shared_columns, all_columns
    FROM alike JOIN members ON members.shape = other_shape JOIN settings ON urn <> subject
),

details AS (
    SELECT dataset, word, min(data_type) AS data_type, max(distinct_count) AS distinct_count
    FROM columns JOIN spellings USING (name)
    WHERE dataset IN (SELECT urn FROM members)
    GROUP BY dataset, word
),

agreement AS (
    SELECT
        urn,
        other_urn,
        count(*) FILTER (a.data_type <> b.data_type) AS other_types,
        avg(least(a.distinct_count, b.distinct_count) / greatest(a.distinct_count, b.distinct_count))
            FILTER (a.distinct_count + b.distinct_count > 0) AS distinct_ratio
    FROM pairs
    JOIN details AS a ON a.dataset = urn
    JOIN details AS b ON b.dataset = other_urn AND b.word = a.word
    GROUP BY urn, other_urn
),

-- What feeds each of them, within four hops.
ancestors (urn, ancestor, hops) AS (
    SELECT downstream, upstream, 1 FROM lineage WHERE downstream IN (SELECT urn FROM members)
    UNION
    SELECT urn, upstream, hops + 1 FROM ancestors JOIN lineage ON downstream = ancestor WHERE hops < 4
),

links AS (
    SELECT urn, ancestor AS other_urn FROM ancestors UNION SELECT ancestor, urn FROM ancestors
),

compared AS (
    SELECT
        pairs.urn, a.name, a.platform, other_urn, b.name AS other_name, b.platform AS other_platform,
        shared_columns, all_columns, other_types,
        round(distinct_ratio, 6) AS distinct_ratio,
        a.row_count, b.row_count AS other_row_count,
        if(
            a.row_count + b.row_count > 0,
            least(a.row_count, b.row_count) / greatest(a.row_count, b.row_count),
            NULL
        ) AS row_ratio,
        links.urn IS NOT NULL AS linked,
        greatest(a.group_size, b.group_size) AS group_size
    FROM pairs
    JOIN agreement USING (urn, other_urn)
    LEFT JOIN links USING (urn, other_urn)
    JOIN members AS a ON a.urn = pairs.urn
    JOIN members AS b ON b.urn = other_urn
)

SELECT
    urn,
    name,
    platform,
    other_urn,
    other_name,
    other_platform,
    -- Other types cost up to a fifth, and so do other profiles. Having none costs a tenth.
    round(
        shared_columns / all_columns
        * (1 - 0.2 * other_types / shared_columns)
        * (0.8 + 0.2 * coalesce(list_avg([row_ratio, distinct_ratio]), 0.5)),
        2
    ) AS score,
    linked,
    concat_ws(
        '; ',
        format('{} of {} columns shared', shared_columns, all_columns),
        if(other_types = 0, 'same types', format('{} of another type', other_types)),
        if(row_count = other_row_count, format('{:,} rows each', row_count),
            format('{:,} and {:,} rows', row_count, other_row_count)),
        if(distinct_ratio = 1, 'same distinct counts',
            format('distinct counts {}% alike', floor(100 * distinct_ratio)::INTEGER)),
        if(group_size > small_group, format('{:,} tables have such columns', group_size), NULL)
    ) AS reason
FROM compared, settings
ORDER BY score DESC, urn, other_urn
