SELECT * EXCLUDE (name_id, source_index)
FROM (
    SELECT COLUMNS('^by_'), name_id, measure, list({value: value, n: n}) AS histogram
    FROM (
        SELECT COLUMNS('^by_'), name_id, measure, value, count(*) AS n
        FROM (
            SELECT COLUMNS('^by_'), name_id, call_ns AS call, queue_ns AS queue, duration_ns AS kernel
            FROM selected_ops JOIN op_launches USING (id)
            WHERE kind = 0 AND counted
        ) UNPIVOT (value FOR measure IN (call, queue, kernel))
        GROUP BY ALL
    )
    GROUP BY ALL
)
JOIN stored_names USING (name_id)
