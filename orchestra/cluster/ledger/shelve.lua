-- Gives a step up, and leaves its question for a controller to send again.
-- args: ref, step, token, lane, delay_ms. ARGV[2], if given: new progress. Returns 1, or nil if the lease was lost.
local question = question_at(args.ref)
if not holds_step(question, args.step, args.token) then return nil end
proceed_when_full()
release_step(question, args.step)
if ARGV[2] then redis.call('HSET', question.key, 'progress', ARGV[2]) end
shelve(question, args.lane, now + args.delay_ms)
return 1
