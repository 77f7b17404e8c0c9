-- Shares are added as integers, so that their sum is the same in any order.
CREATE TEMP MACRO joined_share(wholes, parts, parts_per_ns) AS
    (wholes + parts // parts_per_ns)::DOUBLE + (parts % parts_per_ns) / parts_per_ns
