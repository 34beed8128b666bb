-- Writes a step's outcome, once, and queues what follows it: the next of its chain, or the callback after the last.
-- args: ref, step, token. ARGV[2]: the outcome. Returns how many steps are left, or nil if the lease was lost.
local question, step = question_at(args.ref), args.step
if not holds_step(question, step, args.token) then return nil end
proceed_when_full()
release_step(question, step)
redis.call('HSET', question.key, 'outcome:' .. step, ARGV[2])
local following = redis.call('HGET', question.key, 'next:' .. step)
if following ~= '' then queue_step(question, following) end
local left = redis.call('HINCRBY', question.key, 'left', -1)
if left == 0 then queue_step(question, OWN) end
return left
