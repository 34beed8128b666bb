-- A controller takes questions of one batch under a lease: shelved ones that are due, and new ones.
-- args: batch, state (as the controller saw it), lanes, count, new ("first", "last" or "none"), token, holder, lease_ms
-- Returns [index, question's fields] for each. Its epoch is new, so every message sent for it so far will stop.
local batch = key('batch', args.batch)
if redis.call('HGET', batch, 'state') ~= args.state then return {} end
if args.state == 'running' then refuse_when_full() end
local taken = {}

local function take(question)
  redis.call('HINCRBY', question.key, 'epoch', 1)
  redis.call('HSET', question.key, 'taken_by', args.holder)
  lease_step(question, OWN, args.token, args.holder, args.lease_ms)
  taken[#taken + 1] = {question.index, redis.call('HGETALL', question.key)}
end

local function take_new()
  if redis.call('EXISTS', batch .. ':unfunded') == 1 then return end
  while #taken < args.count do
    local index = redis.call('LPOP', batch .. ':todo')
    if not index then return end
    local question = question_at(args.batch .. ':' .. index)
    redis.call('SADD', batch .. ':open', index)
    local asked = redis.call('HGET', batch .. ':questions', index)
    redis.call('HSET', question.key, 'question', asked or '', 'admitted_at', now)
    local earlier = redis.call('HGET', batch .. ':rows', index)
    if earlier then redis.call('HSET', question.key, 'earlier', earlier) end
    take(question)
  end
end

local function take_shelved(lane)
  local horizon = args.state == 'running' and now or now + RETENTION
  local due = redis.call('ZRANGEBYSCORE', batch .. ':lane:' .. lane, '-inf', horizon, 'LIMIT', 0, args.count - #taken)
  for _, index in ipairs(due) do
    local question, busy = question_at(args.batch .. ':' .. index), false
    local steps = steps_of(question)
    for _, step in ipairs(steps) do busy = busy or redis.call('HEXISTS', question.key, 'token:' .. step) == 1 end
    if number(redis.call('HGET', question.key, 'deferred')) > 0 then
      unshelve(question)  -- its last result shelves it again, so no row closes before its bill is known
    elseif busy then
      -- Another of its chains is still running, and would be orphaned by a new epoch.
      shelve(question, lane, now + 250)
    else
      unshelve(question)
      for _, step in ipairs(steps) do release_step(question, step) end
      take(question)
    end
  end
end

if args.new == 'first' then take_new() end
for _, lane in ipairs(args.lanes) do
  if #taken < args.count then take_shelved(lane) end
end
if args.new == 'last' then take_new() end
redis.call('HSET', batch, 'admitted_at', clock[1] * 1000000 + clock[2])
return taken
