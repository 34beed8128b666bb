-- Reads the cluster at one instant, and changes nothing.
-- args: batches (wanted beside the unfinished ones), rate_window_ms
-- Returns JSON: now, members, and batches, providers and queues by name.
local view = {now = now, members = {}, batches = {}, providers = {}, queues = {}}

local function add_provider(name)
  if view.providers[name] then return end
  view.providers[name] = hash(key('provider', name))
  view.providers[name].flying = redis.call('SCARD', key('provider', name, 'flying'))
end

local function add_batch(id)
  local name = key('batch', id)
  local batch = hash(name)
  if not batch.state then return end
  batch.todo = redis.call('LLEN', name .. ':todo')
  batch.recent = redis.call('ZCOUNT', name .. ':finished', (now - args.rate_window_ms) * 1000, '+inf')
  batch.lanes = {}
  for _, lane in ipairs(redis.call('SMEMBERS', name .. ':lanes')) do
    local shelved = name .. ':lane:' .. lane
    table.insert(batch.lanes, {lane, redis.call('ZCOUNT', shelved, '-inf', now), redis.call('ZCARD', shelved)})
  end
  if batch.state ~= 'finished' then
    for _, provider in ipairs(words(batch.providers)) do add_provider(provider) end
  end
  view.batches[id] = batch
end

for _, name in ipairs(redis.call('ZRANGEBYSCORE', key('member_expiry'), now, '+inf')) do
  local member = redis.call('HGET', key('members'), name)
  table.insert(view.members, member)
  for _, provider in ipairs(cjson.decode(member).providers) do add_provider(provider.key) end
end
for _, id in ipairs(redis.call('SMEMBERS', key('unfinished'))) do add_batch(id) end
for _, id in ipairs(args.batches) do add_batch(id) end
for _, queue in ipairs(redis.call('SMEMBERS', key('queues'))) do
  view.queues[queue] = {redis.call('ZCARD', key('queue', queue, 'waiting')), redis.call('SCARD', key('queue', queue, 'load'))}
end
return cjson.encode(view)
