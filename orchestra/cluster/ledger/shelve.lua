-- Gives a step up, and leaves its question for a controller to send again.
-- args: ref, step, token, lane, delay_ms; fault and tries, if the step raised. ARGV[2], if given: new progress.
-- Returns 1, or nil if the lease was lost. After its last try the question is "given_up", and a controller ends it.
local question = question_at(args.ref)
if not holds_step(question, args.step, args.token) then return nil end
proceed_when_full()
release_step(question, args.step)
if args.fault and redis.call('HINCRBY', question.key, 'faults:' .. args.step, 1) >= args.tries then
  redis.call('HSET', question.key, 'given_up', args.fault)
end
if ARGV[2] then redis.call('HSET', question.key, 'progress', ARGV[2]) end
shelve(question, args.lane, now + args.delay_ms)
return 1
