-- reads: path_partials, members
-- parameters: notable_pct
-- The processes whose paths spend long in communication that has no match.
SELECT source_index, path.process
FROM path_partials AS path
LEFT JOIN members USING (source_index, op_id)
GROUP BY ALL
HAVING 100 * sum(total_ns) FILTER (op_id IS NOT NULL AND collective IS NULL) > $notable_pct * sum(total_ns)
