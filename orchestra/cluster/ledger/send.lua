-- Whoever planned or synthesised a question records the chord that it is about to publish.
-- args: ref, step, token, chains ([[[step, queue], ...], ...]: the round's unfinished steps), callback_queue. ARGV[2]: progress.
-- Returns the epoch for the messages, or nil if the lease was lost.
local question = question_at(args.ref)
if not holds_step(question, args.step, args.token) then return nil end
proceed_when_full()
release_step(question, args.step)
unshelve(question)
local steps = {}
for _, chain in ipairs(args.chains) do
  for at, link in ipairs(chain) do
    steps[#steps + 1] = link[1]
    local following = chain[at + 1] and chain[at + 1][1] or ''
    redis.call('HSET', question.key, 'queue:' .. link[1], link[2], 'next:' .. link[1], following)
  end
  queue_step(question, chain[1][1])
end
redis.call('HSET', question.key, 'progress', ARGV[2], 'steps', table.concat(steps, ' '), 'left', #steps,
  'queue:' .. OWN, args.callback_queue)
if #steps == 0 then queue_step(question, OWN) end
return redis.call('HINCRBY', question.key, 'epoch', 1)
