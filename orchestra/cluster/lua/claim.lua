-- A worker claims the step that a message names. Only a step that the ledger has queued, in this epoch, can be claimed:
-- so a duplicate, a late message, or a dependent or callback whose inputs are missing does nothing.
-- args: ref, step, epoch, token, holder, lease_ms. Returns the question's fields, or nil.
local SUSPECT_AFTER_CRASHES = 2
local question, step = question_at(args.ref), args.step
local ref = question.ref .. ':' .. step
local fields = redis.call('HMGET', question.key, 'epoch', 'queue:' .. step, 'token:' .. step, 'crashes')
local queue = fields[2]
if fields[3] == args.token then return redis.call('HGETALL', question.key) end
if number(fields[1]) ~= args.epoch or fields[3] or not queue then return nil end
local queued_at = redis.call('ZSCORE', key('queue', queue, 'waiting'), ref)
if not queued_at then return nil end
proceed_when_full()

if number(fields[4]) >= SUSPECT_AFTER_CRASHES then
  if redis.call('HSETNX', key('suspects'), args.holder, ref) == 0 then
    release_step(question, step)
    park(question, '', now + 500)
    return nil
  end
  redis.call('HSET', question.key, 'alone:' .. step, args.holder)
end
if number(queued_at) > number(redis.call('HGET', key('queue', queue), 'front')) then
  redis.call('HSET', key('queue', queue), 'front', queued_at)
end
lease_step(question, step, args.token, args.holder, args.lease_ms)
return redis.call('HGETALL', question.key)
