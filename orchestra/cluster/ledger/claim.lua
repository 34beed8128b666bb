-- A worker claims the step that a message names. Only a step that the ledger has queued, in this epoch, can be claimed:
-- so a duplicate, a late message, or a dependent or callback whose inputs are missing does nothing.
-- args: ref, step, epoch, token, holder, lease_ms; emptied (on claiming again, once the worker runs nothing else).
-- Returns the question's fields, or nil.
--
-- A question that was on two workers when they died is a suspect, and a worker runs one suspect at a time. If that
-- worker dies too, the question is on trial: its next worker takes no other step, and if that one dies, the row fails.
local SUSPECT_AFTER_CRASHES = 2
local question, step = question_at(args.ref), args.step
local ref = question.ref .. ':' .. step
local fields = redis.call('HMGET', question.key, 'epoch', 'queue:' .. step, 'token:' .. step, 'crashes')
local queue = fields[2]
if fields[3] == args.token then
  proceed_when_full()
  if args.emptied then redis.call('HSET', question.key, 'emptied', args.holder) end
  return redis.call('HGETALL', question.key)
end
if number(fields[1]) ~= args.epoch or fields[3] or not queue then return nil end
local queued_at = redis.call('ZSCORE', key('queue', queue, 'waiting'), ref)
if not queued_at then return nil end
proceed_when_full()

local is_suspect = number(fields[4]) >= SUSPECT_AFTER_CRASHES
local present = redis.call('HGET', key('suspects'), args.holder)
if present and (is_suspect or redis.call('HEXISTS', question_at(present).key, 'on_trial') == 1) then
  release_step(question, step)
  shelve(question, '', now + 500)
  return nil
end
if is_suspect then
  redis.call('HSET', key('suspects'), args.holder, ref)
  redis.call('HDEL', question.key, 'emptied')
  redis.call('HSET', question.key, 'alone:' .. step, args.holder)
end
if number(queued_at) > number(redis.call('HGET', key('queue', queue), 'front')) then
  redis.call('HSET', key('queue', queue), 'front', queued_at)
end
lease_step(question, step, args.token, args.holder, args.lease_ms)
return redis.call('HGETALL', question.key)
