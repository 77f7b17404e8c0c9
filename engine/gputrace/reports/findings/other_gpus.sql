-- reads: other_gpus
SELECT sum(idle_ns)::BIGINT AS idle_ns FROM other_gpus
