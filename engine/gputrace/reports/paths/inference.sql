-- reads: path_partials
SELECT sum(COLUMNS('_waits$'))::BIGINT
FROM (SELECT DISTINCT source_index, process, COLUMNS('_waits$') FROM path_partials)
