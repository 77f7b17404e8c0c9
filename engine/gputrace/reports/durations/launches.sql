-- reads: launch_statistics
WITH measured AS MATERIALIZED (
    SELECT struct_pack(*COLUMNS('^by_|^name$')) AS place, * FROM launch_statistics
)
SELECT * FROM (
    SELECT
        unnest(k.place), k.count, coalesce(c.count, 0) AS call_count, coalesce(q.count, 0) AS queue_count,
        COLUMNS('_ns$')
    FROM (SELECT place, count, COLUMNS('.*_ns$') AS 'kernel_\0' FROM measured WHERE measure = 'kernel') AS k
    LEFT JOIN (SELECT place, count, COLUMNS('.*_ns$') AS 'call_\0' FROM measured WHERE measure = 'call') AS c
        ON c.place IS NOT DISTINCT FROM k.place
    LEFT JOIN (SELECT place, count, COLUMNS('.*_ns$') AS 'queue_\0' FROM measured WHERE measure = 'queue') AS q
        ON q.place IS NOT DISTINCT FROM k.place
)
ORDER BY kernel_total_ns DESC, name, COLUMNS('^by_')
