-- reads: synchronising
SELECT operator, frame, sum(COLUMNS('^(count|uploads|.*_ns)$'))::BIGINT
FROM synchronising
GROUP BY ALL
ORDER BY greatest(sum(recoverable_ns), sum(unhidden_ns)) DESC, operator, frame
LIMIT 10
