-- Marks the rows of a batch that lacks the "marked" field, as an earlier release or an archive stored it.
-- args: batch, rows ([[index, when it finished, is it doubtful], ...]), is_last
local batch = key('batch', args.batch)
if redis.call('EXISTS', batch) == 0 then return end
proceed_when_full()
for _, row in ipairs(args.rows) do
  local index, finished_at = row[1], tonumber(row[2])
  if number(redis.call('ZSCORE', batch .. ':finished', index)) == finished_at then
    mark_row(args.batch, index, redis.call('HGET', batch .. ':statuses', index), finished_at, row[3])
  end
end
if args.is_last then redis.call('HSET', batch, 'marked', 1) end
-- The new keys go with the batch. Being read must not change when that is.
local left = redis.call('PTTL', batch)
if left > 0 then
  for _, part in ipairs({':doubts', ':unasked'}) do redis.call('PEXPIRE', batch .. part, left) end
end
