WITH partials AS (
    SELECT struct_pack(by_source, by_process, category, name) AS key, histogram
    FROM (
        SELECT by_source, by_process, 'api' AS category, name, histogram FROM call_partials
        UNION ALL SELECT by_source, by_process, 'kernel', name, histogram FROM kernel_partials
        UNION ALL SELECT by_source, by_process, 'memory', name, histogram FROM memory_partials
    )
    WHERE histogram IS NOT NULL
)
SELECT key.*, * EXCLUDE (key), percent(total_ns, sum(total_ns) OVER ()) AS pct_of_listed_time
FROM exact_statistics(partials)
ORDER BY total_ns DESC, key.name, key
