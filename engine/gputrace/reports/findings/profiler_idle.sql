-- reads: profiler_idle
SELECT sum(COLUMNS('_ns$'))::BIGINT FROM profiler_idle
