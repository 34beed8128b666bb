-- A controller is about to work on a question that an earlier one held when it died. If this one dies too before
-- it lets the question go, the sweep knows whom to blame.
-- args: ref, token
local question = question_at(args.ref)
if not holds_step(question, OWN, args.token) then return nil end
proceed_when_full()
redis.call('HSET', question.key, 'planning', args.token)
