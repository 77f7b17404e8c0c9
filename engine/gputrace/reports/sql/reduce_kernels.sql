-- Two narrow passes are faster than one wide one. The merge adds their rows up.
SELECT * EXCLUDE (name_id, source_index)
FROM (
    SELECT
        COLUMNS('^by_'), name_id, list({value: duration_ns, n: n}) AS histogram,
        sum(n * duration_ns::HUGEINT) * 65536 AS share_units
    FROM (
        SELECT COLUMNS('^by_'), name_id, duration_ns, count(*) AS n
        FROM selected_ops
        WHERE kind = 0 AND counted
        GROUP BY ALL
    )
    GROUP BY ALL
    UNION ALL
    -- What overlap and the window change about those shares.
    SELECT
        COLUMNS('^by_'), name_id, NULL,
        sum((share_ns * 65536)::HUGEINT) - sum(if(counted, duration_ns, 0)) * 65536
    FROM selected_ops JOIN op_shares USING (id)
    WHERE kind = 0
    GROUP BY ALL
)
JOIN stored_names USING (name_id)
