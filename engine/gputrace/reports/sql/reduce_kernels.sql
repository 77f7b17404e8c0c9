SELECT * EXCLUDE (name_id, source_index)
FROM (
    SELECT
        COLUMNS('^by_'), name_id,
        list({value: duration_ns, n: n}) FILTER (n > 0) AS histogram,
        sum(whole * duration_ns::HUGEINT * 65536 + coalesce(units, 0)) AS share_units
    FROM (
        SELECT
            COLUMNS('^by_'), name_id, duration_ns,
            sum(counted::INTEGER)::BIGINT AS n, count(*) - count(share_ns) AS whole,
            sum((share_ns * 65536)::HUGEINT) AS units
        FROM selected_ops
        WHERE kind = 0
        GROUP BY ALL
    )
    GROUP BY ALL
)
JOIN stored_names USING (name_id)
