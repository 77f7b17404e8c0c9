-- reads: members
SELECT source_index, process, op_id, transfer_ns FROM members WHERE collective IS NOT NULL
