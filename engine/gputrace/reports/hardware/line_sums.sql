-- reads: metrics, launches
-- Instruction rows summed to their source line. With no line, an instruction stands alone.
SELECT
    l.name, l.process, l.device, l.launch, m.file, m.line,
    CASE WHEN m.line IS NULL THEN m.address END AS address,
    min(CASE WHEN m.line IS NULL THEN m.instruction ELSE m.code END) AS code,
    m.metric,
    fsum(m.value) AS value,
    count(DISTINCT m.address) AS instructions
FROM metrics AS m
JOIN launches AS l USING (record)
WHERE m.line IS NOT NULL OR m.instruction IS NOT NULL
GROUP BY ALL
