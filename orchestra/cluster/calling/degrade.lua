-- Cools a provider whose replies have degraded, unless it is cooling already or is the last that some work has.
-- args: provider, reason, wait_ms, ref (the question that noticed), event,
--       alternatives (for each batch that uses the provider, its other providers that a worker serves)
proceed_when_full()
local provider, question = key('provider', args.provider), question_at(args.ref)

local function any_is_up(names)
  for _, name in ipairs(names) do
    if redis.call('HEXISTS', key('provider', name), 'state') == 0 then return true end
  end
  return false
end

for _, others in ipairs(args.alternatives) do
  if not any_is_up(others) then return end
end
if redis.call('HSETNX', provider, 'state', 'cooling') == 0 then return end
redis.call('HSET', provider, 'reason', args.reason, 'until', now + args.wait_ms, 'down_since', now)
redis.call('HINCRBY', provider, 'cooldowns', 1)
if redis.call('EXISTS', question.key) == 1 then redis.call('HSET', question.key, 'event:' .. args.provider, args.event) end
