-- Finds lost work and shelves it for resending: steps whose lease lapsed, and steps whose message is gone.
-- args: served (the queues that have a live worker), lease_ms. Returns how many steps it found.
local PUBLISH_LAG = args.lease_ms / 4  -- from being queued in the ledger to being in the broker
local CLAIM_LAG = args.lease_ms / 2.5  -- from leaving the broker to being claimed, or named in a heartbeat
local AT_ONCE = 1000
proceed_when_full()

-- After a gap Redis may have been down, with nobody able to renew a lease. Give live processes time to renew theirs.
local sweep = hash(key('sweep'))
redis.call('HSET', key('sweep'), 'at', now)
if sweep.at and now - number(sweep.at) > CLAIM_LAG then
  redis.call('HSET', key('sweep'), 'resume_at', now + CLAIM_LAG)
  return 0
end
if now < number(sweep.resume_at) then return 0 end

local found = 0
local function recover(ref)
  local question, step = question_at(ref), string.match(ref, '[^:]+$')
  local fields = redis.call('HMGET', question.key, 'holder:' .. step, 'alone:' .. step, 'crashed', 'progress', 'emptied')
  local holder = fields[1]
  local planner = redis.call('HMGET', question.key, 'taken_by', 'planning', 'token:' .. step)
  if holder and holder == planner[1] then
    if not is_alive(holder) then
      redis.call('HINCRBY', question.key, planner[2] == planner[3] and 'planners_killed' or 'planners_lost', 1)
    end
  elseif holder and fields[4] and holder ~= fields[3] and not is_alive(holder) then
    redis.call('HSET', question.key, 'crashed', holder)
    redis.call('HINCRBY', question.key, 'crashes', 1)
    if fields[2] then redis.call('HSET', question.key, fields[5] == holder and 'convicted' or 'on_trial', 1) end
  end
  release_step(question, step)
  shelve(question, '', now)
  found = found + 1
end

for _, ref in ipairs(redis.call('ZRANGEBYSCORE', key('leases'), '-inf', now, 'LIMIT', 0, AT_ONCE)) do recover(ref) end

local served = {}
for _, queue in ipairs(args.served) do served[queue] = true end
for _, queue in ipairs(redis.call('SMEMBERS', key('queues'))) do
  local marks, waiting = hash(key('queue', queue)), key('queue', queue, 'waiting')
  if now - number(marks.marked_at) >= CLAIM_LAG then
    -- Steps queued before `passed` had left the broker by the last look. If no worker has one by now, it is lost.
    for _, ref in ipairs(redis.call('ZRANGEBYSCORE', waiting, '-inf', number(marks.passed))) do
      if not redis.call('ZSCORE', key('leases'), ref) then recover(ref) end
    end
    if not served[queue] then redis.call('DEL', queue) end
    local reached = redis.call('LLEN', queue) == 0 and now or number(marks.front)
    redis.call('HSET', key('queue', queue), 'marked_at', now, 'passed', reached - PUBLISH_LAG)
  end
  if redis.call('EXISTS', key('queue', queue, 'load')) == 0 then
    redis.call('SREM', key('queues'), queue)
    redis.call('DEL', key('queue', queue))
  end
end

for _, member in ipairs(redis.call('ZRANGEBYSCORE', key('member_expiry'), '-inf', now)) do
  redis.call('ZREM', key('member_expiry'), member)
  redis.call('HDEL', key('members'), member)
end
for _, batch in ipairs(redis.call('ZRANGEBYSCORE', key('expiring'), '-inf', now)) do
  redis.call('ZREM', key('expiring'), batch)
  redis.call('ZREM', key('batches'), batch)
end
return found
