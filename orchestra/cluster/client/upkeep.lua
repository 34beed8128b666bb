-- Looks after what all batches share.
-- args: action, which is one of
--   "settings"  changes (perhaps none). Returns {keep_ms, cache_bytes}
--   "trim"      drops some of the oldest cached replies, while they take more than `bytes`. Returns 1 if more must go
--   "probe"     providers: lets one trial call through to each that is cooling or parked. Returns those
local actions = {}

local function expire_again()
  local scenarios = {}
  for _, batch in ipairs(redis.call('ZRANGE', key('expiring'), 0, -1)) do
    scenarios[redis.call('HGET', key('batch', batch), 'scenario') or ''] = true
    expire_batch(batch)
  end
  for scenario in pairs(scenarios) do expire_scenario(scenario) end
end

function actions.settings()
  for name, value in pairs(args.changes) do redis.call('HSET', key('settings'), name, value) end
  if args.changes.keep_ms then expire_again() end
  return {setting('keep_ms'), setting('cache_bytes')}
end

function actions.trim()
  local excess = number(redis.call('HGET', key('cached', 'total'), 'bytes')) - args.bytes
  for _ = 1, 1000 do
    local freed = excess > 0 and drop_cached(1) or 0
    if freed == 0 then return 0 end
    excess = excess - freed
  end
  return 1
end

function actions.probe()
  local probed = {}
  for _, name in ipairs(args.providers) do
    local provider = key('provider', name)
    if redis.call('HEXISTS', provider, 'state') == 1 then
      redis.call('HSET', provider, 'state', 'cooling', 'until', now, 'backoffs', 0)
      probed[#probed + 1] = name
    end
  end
  return probed
end

proceed_when_full()
return actions[args.action]()
