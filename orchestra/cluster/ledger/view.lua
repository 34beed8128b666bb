-- Reads the cluster at one instant, and changes nothing.
-- args: batches (wanted beside the unfinished ones; with any, running batches get their milestones)
-- Returns JSON: now, is_full, members, and batches, providers and queues by name.
local LONG_GAP = 10000
local view = {now = now, members = {}, batches = {}, providers = {}, queues = {}}

local refusal = try_writing()
view.is_full = refusal ~= nil and string.find(refusal.err, 'OOM') ~= nil

local function add_provider(name)
  if view.providers[name] then return end
  view.providers[name] = hash(key('provider', name))
  view.providers[name].flying = redis.call('SCARD', key('provider', name, 'flying'))
end

-- Some of the rows finished since the batch was submitted, newest first and ever further apart, and then its start.
-- Each as {when it finished, the rows asked by then, when the next one finished}.
local function milestones(name, submitted_at)
  local finished, found, before, step = name .. ':finished', {}, '+inf', 250000
  local from = string.format('%.0f', submitted_at * 1000)
  local function add(at)
    local asked = redis.call('ZCOUNT', finished, from, at) - redis.call('ZCOUNT', name .. ':unasked', from, at)
    local following = redis.call('ZRANGEBYSCORE', finished, '(' .. at, '+inf', 'WITHSCORES', 'LIMIT', 0, 1)[2]
    table.insert(found, {math.floor(at / 1000), asked, math.floor((following or at) / 1000)})
  end
  while #found < 50 do
    local at = redis.call('ZREVRANGEBYSCORE', finished, before, from, 'WITHSCORES', 'LIMIT', 0, 1)[2]
    if not at then
      if #found > 0 then add(from) end
      break
    end
    add(at)
    before, step = string.format('%.0f', at - step), step * 1.12
  end
  return found
end

local function add_desks(id, batch)
  batch.desks, batch.unfunded = {}, redis.call('SCARD', key('batch', id, 'unfunded'))
  batch.resumed_at = redis.call('HGET', key('sweep'), 'resume_at') or nil
  -- A controller that has just started may look before its first sweep notices the gap.
  if now - number(redis.call('HGET', key('sweep'), 'at') or now) > LONG_GAP then batch.resumed_at = now end
  for _, provider in ipairs(words(batch.providers)) do
    local desk, out, parcels, since = key('desk', id, provider), 0, 0, nil
    for token, stored in pairs(hash(desk .. ':parcels')) do
      local sent_at, left = cjson.decode(stored).sent_at, redis.call('SCARD', desk .. ':parcel:' .. token)
      if sent_at and left > 0 then out, parcels, since = out + left, parcels + 1, math.min(since or now, sent_at) end
    end
    local calls, fields = redis.call('HLEN', desk .. ':calls'), redis.call('HMGET', desk, 'trouble', 'holder', 'first_at')
    local is_unattended = not is_alive(fields[2] or '') and now - number(fields[3]) > LONG_GAP
    local trouble = is_unattended and 'no live worker has its batch API' or fields[1] or ''
    if calls > 0 then table.insert(batch.desks, {provider, calls - out, out, parcels, since or 0, trouble}) end
  end
end

local function add_details(id, batch)
  local name = key('batch', id)
  if batch.deferred and batch.state ~= 'finished' then add_desks(id, batch) end
  batch.todo = redis.call('LLEN', name .. ':todo')
  if batch.state == 'running' and #args.batches > 0 then batch.milestones = milestones(name, number(batch.submitted_at)) end
  for _, lane in ipairs(redis.call('SMEMBERS', name .. ':lanes')) do
    local shelved = name .. ':lane:' .. lane
    table.insert(batch.lanes, {lane, redis.call('ZCOUNT', shelved, '-inf', now), redis.call('ZCARD', shelved)})
  end
  if batch.state ~= 'finished' then
    for _, provider in ipairs(words(batch.providers)) do add_provider(provider) end
  end
end

-- A later release may give a key another shape, which must spoil only its own batch or member.
local function add_batch(id)
  local batch = hash(key('batch', id))
  if not batch.state then return end
  batch.lanes = {}
  if not pcall(add_details, id, batch) then batch.misshapen = 'a key of an unknown type' end
  view.batches[id] = batch
end

local function add_providers_of(member)
  for _, provider in ipairs(cjson.decode(member).providers) do pcall(add_provider, provider.key) end
end

for _, name in ipairs(redis.call('ZRANGEBYSCORE', key('member_expiry'), now, '+inf')) do
  local member = redis.call('HGET', key('members'), name)
  table.insert(view.members, member or '')
  pcall(add_providers_of, member)
end
for _, id in ipairs(redis.call('SMEMBERS', key('unfinished'))) do pcall(add_batch, id) end
for _, id in ipairs(args.batches) do pcall(add_batch, id) end
for _, queue in ipairs(redis.call('SMEMBERS', key('queues'))) do
  view.queues[queue] = {redis.call('ZCARD', key('queue', queue, 'waiting')), redis.call('SCARD', key('queue', queue, 'load'))}
end
return cjson.encode(view)
