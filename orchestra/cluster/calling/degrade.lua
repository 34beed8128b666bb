-- Cools a provider whose replies have degraded, unless it is cooling already.
-- args: provider, reason, wait_ms, ref (the question that noticed), event
proceed_when_full()
local provider, question = key('provider', args.provider), question_at(args.ref)
if redis.call('HSETNX', provider, 'state', 'cooling') == 0 then return end
redis.call('HSET', provider, 'reason', args.reason, 'until', now + args.wait_ms, 'down_since', now)
redis.call('HINCRBY', provider, 'cooldowns', 1)
if redis.call('EXISTS', question.key) == 1 then redis.call('HSET', question.key, 'event:' .. args.provider, args.event) end
