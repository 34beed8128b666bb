-- Changes what reviewers have made of a batch's rows.
-- args: batch, action, which is one of
--   "decide"    changes ([[index, revision that the reviewer saw], ...]), with the decisions in ARGV[2] onwards; an empty
--               one undoes. Returns the indexes that were left alone, as they have changed since or have no row
--   "ask"       index, revision. ARGV[2]: the question to ask in its place. Returns the index if it was left alone
--   "exported"  through: the batch's count of `changes` when the export began
-- Returns nil if there is no such batch.
local batch = key('batch', args.batch)
local state = redis.call('HGET', batch, 'state')
if not state then return nil end
local actions = {}

local function revision_of(index) return number(redis.call('HGET', batch .. ':revisions', index)) end

local function put(index, decision)
  count_doubt(args.batch, index, -1)
  if decision == '' then
    redis.call('HDEL', batch .. ':decisions', index)
    redis.call('ZREM', batch .. ':changes', index)
  else
    redis.call('HSET', batch .. ':decisions', index, decision)
    redis.call('ZADD', batch .. ':changes', redis.call('HINCRBY', batch, 'changes', 1), index)
  end
  count_doubt(args.batch, index, 1)
end

function actions.decide()
  local refused = {}
  for at, change in ipairs(args.changes) do
    local index, seen, decision = change[1], change[2], ARGV[at + 1]
    local revision = revision_of(index)
    if redis.call('HEXISTS', batch .. ':statuses', index) == 0 then
      refused[#refused + 1] = index
    elseif revision == seen then
      put(index, decision)
      redis.call('HINCRBY', batch .. ':revisions', index, 1)
    elseif revision ~= seen + 1 or (redis.call('HGET', batch .. ':decisions', index) or '') ~= decision then
      refused[#refused + 1] = index  -- otherwise this is the same call again, after a broken link
    end
  end
  return refused
end

function actions.ask()
  local status = redis.call('HGET', batch .. ':statuses', args.index)
  if not status or revision_of(args.index) ~= args.revision or (state ~= 'finished' and state ~= 'running') then
    local is_repeat = not status and redis.call('HGET', batch .. ':questions', args.index) == ARGV[2]
    return is_repeat and {} or {args.index}
  end
  put(args.index, '')
  redis.call('HSET', batch .. ':questions', args.index, ARGV[2])
  reopen_row(args.batch, args.index, status)
  if state == 'finished' then run_batch(args.batch) end
  return {}
end

function actions.exported()
  if args.through > number(redis.call('HGET', batch, 'exported')) then
    redis.call('HSET', batch, 'exported', args.through)
  end
  return {}
end

if args.action == 'ask' then refuse_when_full() else proceed_when_full() end
local refused = actions[args.action]()
local unexported = redis.call('ZCOUNT', batch .. ':changes', number(redis.call('HGET', batch, 'exported')) + 1, '+inf')
local was_kept = number(redis.call('HGET', batch, 'unexported')) > 0
redis.call('HSET', batch, 'decisions', redis.call('HLEN', batch .. ':decisions'), 'unexported', unexported)
if not (was_kept and unexported > 0) then
  if was_kept then redis.call('HSET', batch, 'reviewed_at', now) end
  expire_batch(args.batch)
  expire_scenario(redis.call('HGET', batch, 'scenario'))
end
return refused
