-- Reads and changes the states of shared scaffolds. `states` is [[scaffold, name], ...], where the name "" is the batch.
-- args: action, which is one of
--   "read"   ref, states. Returns each as it is stored, or ""
--   "see"    ref, step, token, field. Keeps ARGV[2] as what a turn is shown, unless it has that already. Returns it
--   "swap"   ref, step, token, field, states. ARGV[2]: an operation's outcome; then, for each state, what was read and
--            what to write ("" to leave it). Returns 1, or 0 if a state has changed since it was read
--   "reset"  name, or batch; perhaps scaffold. Returns how many states it removed
-- "see" and "swap" return nil if the lease was lost.
local question = args.ref and question_at(args.ref)
local actions = {}

local function home(name)
  return name ~= '' and key('scaffolds', name) or key('batch', args.batch or question.batch, 'scaffolds')
end

function actions.read()
  local stored = {}
  for at, state in ipairs(args.states) do stored[at] = redis.call('HGET', home(state[2]), state[1]) or '' end
  return stored
end

function actions.see()
  if not holds_step(question, args.step, args.token) then return nil end
  redis.call('HSETNX', question.key, args.field, ARGV[2])
  return redis.call('HGET', question.key, args.field)
end

function actions.swap()
  if not holds_step(question, args.step, args.token) then return nil end
  if redis.call('HEXISTS', question.key, args.field) == 1 then return 1 end
  for at, stored in ipairs(actions.read()) do
    if stored ~= ARGV[2 * at + 1] then return 0 end
  end
  for at, state in ipairs(args.states) do
    if ARGV[2 * at + 2] ~= '' then
      redis.call('HSET', home(state[2]), state[1], ARGV[2 * at + 2])
      if state[2] ~= '' then redis.call('SADD', key('scaffolds'), state[2]) end
    end
  end
  redis.call('HSET', question.key, args.field, ARGV[2])
  return 1
end

function actions.reset()
  local states, removed = home(args.name or ''), 0
  for _, scaffold in ipairs(args.scaffold and {args.scaffold} or redis.call('HKEYS', states)) do
    removed = removed + redis.call('HDEL', states, scaffold)
  end
  if args.name and redis.call('EXISTS', states) == 0 then redis.call('SREM', key('scaffolds'), args.name) end
  -- A private cluster writes a batch to disk again when its hash has changed.
  if args.batch and removed > 0 then redis.call('HINCRBY', key('batch', args.batch), 'resets', 1) end
  return removed
end

if args.action ~= 'read' then proceed_when_full() end
return actions[args.action]()
