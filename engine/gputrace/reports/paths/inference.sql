-- reads: path_partials
SELECT sum(COLUMNS('_waits$'))::BIGINT, (SELECT count(op_id) > 0 FROM path_partials) AS communicates
FROM (SELECT DISTINCT source_index, process, COLUMNS('_waits$') FROM path_partials)
