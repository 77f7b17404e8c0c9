-- reads: path_partials
SELECT sum(COLUMNS('_waits$|^jax_runs$'))::BIGINT
FROM (SELECT DISTINCT source_index, process, COLUMNS('_waits$|^jax_runs$') FROM path_partials)
