-- reads: small_grids
SELECT
    name, category, sms, min(blocks) AS fewest_blocks, max(blocks) AS most_blocks,
    sum(alone_ns)::BIGINT AS alone_ns, sum(outlasted)::BIGINT AS outlasted
FROM small_grids
GROUP BY ALL
HAVING sum(alone_ns) > 0
ORDER BY alone_ns DESC, name, category, sms
