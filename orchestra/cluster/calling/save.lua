-- Keeps the results of a turn's tools, so that whoever takes the step over does not run them again.
-- args: ref, step, token, turn. ARGV[2]: the turn. Returns 1, or nil if the lease was lost.
local question = question_at(args.ref)
if not holds_step(question, args.step, args.token) then return nil end
proceed_when_full()
redis.call('HSET', question.key, 'tools:' .. args.step .. ':' .. args.turn, ARGV[2])
return 1
