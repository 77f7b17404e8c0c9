-- Shares are added as integers, so that their sum is the same in any order.
CREATE TEMP MACRO summed_share(wholes, parts, parts_per_ns) AS
    (sum(wholes) + sum(parts) // parts_per_ns)::DOUBLE + (sum(parts) % parts_per_ns) / parts_per_ns
