-- reads: launch_statistics
SELECT * FROM (
    SELECT
        COLUMNS('^by_|^name$'),
        max(if(measure = 'kernel', count, 0)) AS count,
        max(if(measure = 'call', count, 0)) AS call_count,
        max(if(measure = 'queue', count, 0)) AS queue_count,
        max(if(measure = 'kernel', COLUMNS('.*_ns$'), NULL)) AS 'kernel_\0',
        max(if(measure = 'call', COLUMNS('.*_ns$'), NULL)) AS 'call_\0',
        max(if(measure = 'queue', COLUMNS('.*_ns$'), NULL)) AS 'queue_\0'
    FROM launch_statistics
    GROUP BY ALL
)
ORDER BY kernel_total_ns DESC, name, COLUMNS('^by_')
