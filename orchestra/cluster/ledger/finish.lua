-- Turns an open question into its one row.
-- args: ref, step, token, status, grade, is_doubtful. ARGV[2]: the row. Returns 1, or nil if the lease was lost.
local question = question_at(args.ref)
if not holds_step(question, args.step, args.token) then return nil end
proceed_when_full()
release_step(question, args.step)
unshelve(question)
redis.call('DEL', question.key)
redis.call('SREM', key('batch', question.batch, 'open'), question.index)
store_row(question.batch, question.index, args.status, args.grade, args.is_doubtful, ARGV[2])
end_batch_if_complete(question.batch)
return 1
