-- Writes a step's outcome, once, and queues the next of its chain. The round's last step gets the callback's lease,
-- under the same token, so its worker needs neither a message nor a claim.
-- args: ref, step, token, lease_ms. ARGV[2]: the outcome.
-- Returns the question's fields with the callback's lease, {} if other steps are left, or nil if the lease was lost.
local question, step = question_at(args.ref), args.step
local token, callback_token, holder, alone, following = unpack(redis.call('HMGET', question.key,
  'token:' .. step, 'token:' .. OWN, 'holder:' .. step, 'alone:' .. step, 'next:' .. step))
if callback_token == args.token then return redis.call('HGETALL', question.key) end  -- Redis's reply was lost
if token ~= args.token then return nil end
proceed_when_full()
release_step(question, step)
redis.call('HSET', question.key, 'outcome:' .. step, ARGV[2])
if following ~= '' then queue_step(question, following) end
if redis.call('HINCRBY', question.key, 'left', -1) > 0 then return {} end
if alone then  -- a suspect stays one: see claim.lua
  redis.call('HSET', key('suspects'), alone, question.ref .. ':' .. OWN)
  redis.call('HSET', question.key, 'alone:' .. OWN, alone)
end
lease_step(question, OWN, token, holder, args.lease_ms)
return redis.call('HGETALL', question.key)
