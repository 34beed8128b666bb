-- Each script is preceded by the definitions here that it uses (see scripts.py), so each `local` defines one name.
-- ARGV[1] is the script's arguments as one JSON object, read here into `args`.
-- Times are milliseconds on Redis's clock, and money is billionths of a dollar.
--
-- A question's ref is "BATCH:INDEX", and a step's is "BATCH:INDEX:STEP". The step "+" is the question's own work:
-- planning on a controller, or synthesis on a worker. Keys, each after PREFIX:
--
--   batches                  zset  batch -> when it was submitted
--   unfinished               set   batches with rows to come
--   expiring                 zset  finished batch -> when its keys go
--   batch:B                  hash  spec, state, totals, cap, spent, held, why it stopped by itself, and whether a
--                                  command has yet to deliver it ("awaited")
--   batch:B:questions        hash  index -> question
--   batch:B:todo             list  indexes not yet admitted
--   batch:B:open             set   indexes admitted and not finished
--   batch:B:lanes            set   lanes that hold shelved questions; a lane lists the providers that would do
--   batch:B:lane:L           zset  shelved index -> when it is due
--   batch:B:rows             hash  index -> compressed row
--   batch:B:statuses         hash  index -> status
--   batch:B:grades           hash  index of a graded row -> what it adds to the batch's "grade:" totals
--   batch:B:finished         zset  index -> when it finished, in microseconds
--   batch:B:unasked          zset  the same, of rows over budget or cancelled
--   batch:B:doubts           set   indexes of rows marked for review; the batch's "doubts:STATUS" count those with no
--                                  verdict. These two keys are whole only if the batch is "marked": see recount.lua
--   batch:B:decisions        hash  index -> what a reviewer made of the row
--   batch:B:revisions        hash  index -> how often the row has been decided, undone or reopened
--   batch:B:changes          zset  decided index -> its number among the batch's "changes"; those up to "exported" are
--   batch:B:workbook         string  the file that a `fill` batch's questions came from
--   batch:B:sharing          hash  digest of a deferred prompt -> the last step to wait for the same reply, if any
--   batch:B:unfunded         set   indexes that wait for deferred calls to free their part of the cap
--   desks                    set   "B:P" for each batch and provider with deferred calls, or with parcels to clear away
--   desk:B:P                 hash  the worker that holds it, when calls came, and the size of the provider's queue
--   desk:B:P:calls           hash  call -> its hold. The batch's and the question's "deferred" count the waiting steps
--   desk:B:P:requests        hash  call -> its compressed request
--   desk:B:P:unsent          zset  calls in no parcel, oldest first
--   desk:B:P:parcels         hash  token -> a batch at the provider, recorded before it is created
--   desk:B:P:parcel:T        set   its calls that are not settled
--   batch:B:scaffolds        hash  shared scaffold -> its state
--   scaffolds, scaffolds:N   set, hash  names of states that outlive batches; as batch:B:scaffolds, for one of them
--   question:B:I             hash  epoch, progress, "FIELD:STEP" for each step, and the call log ("journalled" counts it)
--   once:K                   string  by digest of an idempotency key: the digest of its request, and its batch
--   scenario:H               string  a scenario by content hash
--   indexes                  set   search indexes, each named by a hash of its records, embedder and format
--   index:X                  string  an index; index:X:scenarios (set) use it, and index:X:build (hash) leases its build
--   leases                   zset  step -> when its lease lapses
--   holds                    hash  step -> the call that it has in flight
--   queues                   set   queues that have steps
--   queue:Q                  hash  the sweep's marks: how recent a step must be to be still in the broker
--   queue:Q:waiting          zset  step that has not passed the gate -> when it was queued
--   queue:Q:load             set   steps queued or running
--   provider:P               hash  health, pace, counters, and the room that its replies need
--   provider:P:flying        set   steps with a call in flight
--   provider:P:samples       string  its last replies and some before them, for the throttle detector
--   cache:D, asking:D        string  a reply by digest of model and messages; the step that is fetching it
--   cached, cached:total     zset, hash  "DIGEST:BYTES" -> when it expires; their bytes, and a cursor through `cache:*`
--   settings                 hash  keep_ms, cache_bytes: what `orchestra settings` has changed
--   members, member_expiry   hash, zset  workers and controllers
--   suspects                 hash  worker -> the one step it runs of a question suspected of killing workers
--   sweep                    hash  when recovery last ran

local PREFIX = 'orchestra:v1:'
local OWN = '+'
local RETENTION = 7 * 24 * 3600 * 1000
local DEFAULT_SETTINGS = {keep_ms = RETENTION, cache_bytes = 256000000}

local args = cjson.decode(ARGV[1])
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)

-- Spelt out, since a table of the parts would cost more than most commands.
local function key(kind, second, third, fourth)
  if second == nil then return PREFIX .. kind end
  if third == nil then return PREFIX .. kind .. ':' .. second end
  if fourth == nil then return PREFIX .. kind .. ':' .. second .. ':' .. third end
  return PREFIX .. kind .. ':' .. second .. ':' .. third .. ':' .. fourth
end

local function number(value) return tonumber(value or 0) end

local function hash(name)
  local flat, fields = redis.call('HGETALL', name), {}
  for at = 1, #flat, 2 do fields[flat[at]] = flat[at + 1] end
  return fields
end

local function words(text)
  local found = {}
  for word in string.gmatch(text or '', '%S+') do found[#found + 1] = word end
  return found
end

local function setting(name) return number(redis.call('HGET', key('settings'), name) or DEFAULT_SETTINGS[name]) end

-- Drops the cache's `count` oldest replies. Returns the bytes that they took.
local function drop_cached(count)
  local oldest, freed = redis.call('ZPOPMIN', key('cached'), count), 0
  for at = 1, #oldest, 2 do
    local digest, bytes = string.match(oldest[at], '^(.*):(%d+)$')
    redis.call('DEL', key('cache', digest))
    freed = freed + tonumber(bytes)
  end
  if freed > 0 then redis.call('HINCRBY', key('cached', 'total'), 'bytes', -freed) end
  return freed
end

-- Drops some of the replies that `cached` does not list, as an earlier release stored them. Returns their bytes.
local function drop_unlisted()
  local total, freed = key('cached', 'total'), 0
  local found = redis.call('SCAN', redis.call('HGET', total, 'cursor') or 0, 'MATCH', key('cache', '*'), 'COUNT', 2000)
  for _, name in ipairs(found[2]) do
    freed = freed + redis.call('STRLEN', name)
    redis.call('DEL', name)
  end
  redis.call('HSET', total, 'cursor', found[1])
  return freed
end

-- A full Redis refuses a script only at its first write. Scripts that record work already paid for start with a
-- write that is always allowed; scripts that start new work begin with one that is not.
local function proceed_when_full() redis.call('DEL', key('nothing')) end

-- An empty write changes nothing, but a full Redis refuses it. Returns the refusal, if any.
local function try_writing()
  local reply = redis.pcall('SETRANGE', key('nothing'), '0', '')
  return type(reply) == 'table' and reply.err and reply or nil
end

-- If Redis is full, the cache gives way. Returns Redis's refusal if that frees next to nothing.
local function make_room()
  local refusal = try_writing()
  if not refusal then return nil end
  if not string.find(refusal.err, 'OOM', 1, true) then error(refusal) end
  proceed_when_full()
  local listed = redis.call('ZCARD', key('cached'))
  local freed = listed > 0 and drop_cached(math.min(math.ceil(listed / 2), 5000)) or 0
  if freed < 100000 then freed = freed + drop_unlisted() end
  return freed < 100000 and refusal or nil
end

local function refuse_when_full()
  local refusal = make_room()
  if refusal then error(refusal) end
end

local function question_at(ref)
  local batch, index = string.match(ref, '^([^:]+):(%d+)')
  return {ref = batch .. ':' .. index, batch = batch, index = index, key = key('question', batch, index)}
end

local function holds_step(question, step, token)
  return redis.call('HGET', question.key, 'token:' .. step) == token
end

-- For each token limit, the provider's field that has the next start time which it allows.
local TOKEN_CLOCKS = {tpm = 'next_tokens', input_tpm = 'next_input', output_tpm = 'next_output'}

-- The question's field for a room that a call used up on thinking. The next attempt gets more.
local function starved_field(step, turn, provider) return 'starved:' .. step .. ':' .. turn .. ':' .. provider end

local function is_alive(member)
  return number(redis.call('ZSCORE', key('member_expiry'), member)) > now
end

local function lease_step(question, step, token, holder, lease_ms)
  redis.call('HSET', question.key, 'token:' .. step, token, 'holder:' .. step, holder, 'leased_at', now)
  redis.call('ZADD', key('leases'), now + lease_ms, question.ref .. ':' .. step)
end

local function queue_step(question, step)
  local queue, ref = redis.call('HGET', question.key, 'queue:' .. step), question.ref .. ':' .. step
  redis.call('SADD', key('queues'), queue)
  redis.call('ZADD', key('queue', queue, 'waiting'), now, ref)
  redis.call('SADD', key('queue', queue, 'load'), ref)
end

-- Adds a call to the question's call log and the batch's totals. A cost below zero is unknown.
local function log_call(question, step, turn, provider, outcome, cost, tokens_in, tokens_out, latency_ms)
  if redis.call('EXISTS', question.key) == 0 then return end
  local order = redis.call('HINCRBY', question.key, 'journalled', 1)
  local entry = {step, turn, provider, outcome, cost, tokens_in, tokens_out, latency_ms}
  redis.call('HSET', question.key, 'call:' .. order, cjson.encode(entry))
  local batch = key('batch', question.batch)
  redis.call('HINCRBY', batch, outcome == 'cached' and 'cached' or 'calls', 1)
  if latency_ms > 0 then redis.call('HINCRBY', batch, 'latency_ms', latency_ms) end
  if cost > 0 then redis.call('HINCRBY', batch, 'spent', cost) end
  if tokens_in + tokens_out > 0 then redis.call('HINCRBY', batch, 'tokens', tokens_in + tokens_out) end
end

-- Ends a step's call in flight, freeing all that the gate gave it. Returns the hold, if there was one.
-- If `call` is given, the hold must be that call's.
local function close_hold(question, step, call)
  local ref = question.ref .. ':' .. step
  local stored = redis.call('HGET', key('holds'), ref)
  if not stored then return nil end
  local hold = cjson.decode(stored)
  if call and hold.call ~= call then return nil end
  redis.call('HDEL', key('holds'), ref)
  redis.call('SREM', key('provider', hold.provider, 'flying'), ref)
  if hold.probe then redis.call('HDEL', key('provider', hold.provider), 'probe') end
  if hold.digest then redis.call('DEL', key('asking', hold.digest)) end
  if hold.cost > 0 and redis.call('EXISTS', question.key) == 1 then
    redis.call('HINCRBY', key('batch', question.batch), 'held', -hold.cost)
  end
  return hold
end

-- Takes a step off its queue and its holder. A call that it left in flight may be billed, so its hold is booked.
local function release_step(question, step)
  local ref = question.ref .. ':' .. step
  local hold = close_hold(question, step)
  if hold then
    log_call(question, step, hold.turn, hold.provider, 'lost', hold.cost, 0, 0, 0)
    redis.call('HINCRBY', key('provider', hold.provider), 'spent', math.max(hold.cost, 0))
  end
  local fields = redis.call('HMGET', question.key, 'queue:' .. step, 'alone:' .. step)
  if fields[1] then
    redis.call('ZREM', key('queue', fields[1], 'waiting'), ref)
    redis.call('SREM', key('queue', fields[1], 'load'), ref)
  end
  if fields[2] then redis.call('HDEL', key('suspects'), fields[2]) end
  redis.call('ZREM', key('leases'), ref)
  redis.call('HDEL', question.key, 'token:' .. step, 'holder:' .. step, 'alone:' .. step)
end

local function steps_of(question)
  return words((redis.call('HGET', question.key, 'steps') or '') .. ' ' .. OWN)
end

local function unshelve(question)
  local lane = redis.call('HGET', question.key, 'lane')
  if not lane then return end
  local shelved = key('batch', question.batch, 'lane', lane)
  redis.call('ZREM', shelved, question.index)
  redis.call('HDEL', question.key, 'lane')
  if redis.call('EXISTS', shelved) == 0 then redis.call('SREM', key('batch', question.batch, 'lanes'), lane) end
end

-- Leaves a question for a controller to take again, whether it must wait or was lost.
-- The empty lane takes any provider.
local function shelve(question, lane, due)
  if redis.call('EXISTS', question.key) == 0 then return end
  unshelve(question)
  redis.call('HSET', question.key, 'lane', lane)
  redis.call('SADD', key('batch', question.batch, 'lanes'), lane)
  redis.call('ZADD', key('batch', question.batch, 'lane', lane), due, question.index)
end

local function is_overdue(submitted_at, deadline_s)
  return deadline_s and now >= number(submitted_at) + 1000 * number(deadline_s)
end

local function add_unsent(desk, call)
  if redis.call('EXISTS', desk .. ':unsent') == 0 then redis.call('HSET', desk, 'first_at', now) end
  redis.call('HSET', desk, 'last_at', now)
  redis.call('ZADD', desk .. ':unsent', call, call)
end

local function drop_desk_if_empty(id)
  if redis.call('EXISTS', key('desk', id, 'calls'), key('desk', id, 'parcels')) > 0 then return false end
  redis.call('DEL', key('desk', id))
  redis.call('SREM', key('desks'), id)
  return true
end

local function wake_unfunded(batch)
  local unfunded = key('batch', batch, 'unfunded')
  for _, index in ipairs(redis.call('SMEMBERS', unfunded)) do shelve(question_at(batch .. ':' .. index), '', now) end
  redis.call('DEL', unfunded)
end

local function batch_keys(batch)
  local names = {key('batch', batch)}
  for _, part in ipairs({'questions', 'todo', 'rows', 'statuses', 'grades', 'finished', 'unasked', 'doubts',
                         'decisions', 'revisions', 'changes', 'workbook', 'scaffolds'}) do
    names[#names + 1] = key('batch', batch, part)
  end
  return names
end

-- A scenario lasts as long as the last batch that uses it. Returns whether there is one.
local function expire_scenario(scenario)
  local longest = 0
  for _, batch in ipairs(redis.call('ZREVRANGE', key('batches'), 0, -1)) do
    if redis.call('HGET', key('batch', batch), 'scenario') == scenario then
      local left = redis.call('PTTL', key('batch', batch))
      if left == -1 then
        redis.call('PERSIST', key('scenario', scenario))
        return true
      end
      longest = math.max(longest, left)
    end
  end
  redis.call('PEXPIRE', key('scenario', scenario), longest)
  return longest > 0
end

local function keep_batch(batch)
  redis.call('ZREM', key('expiring'), batch)
  for _, name in ipairs(batch_keys(batch)) do redis.call('PERSIST', name) end
end

-- A finished batch is kept for a while, but one that a command awaits is kept until its rows have been written out,
-- and one with decisions until they have been.
local function expire_batch(batch)
  local fields = redis.call('HMGET', key('batch', batch), 'finished_at', 'written_at', 'awaited', 'unexported', 'reviewed_at')
  if not fields[1] or (fields[3] and not fields[2]) or number(fields[4]) > 0 then return keep_batch(batch) end
  local left = math.max(number(fields[1]), number(fields[2]), number(fields[5])) + setting('keep_ms') - now
  redis.call('ZADD', key('expiring'), now + left, batch)
  for _, name in ipairs(batch_keys(batch)) do redis.call('PEXPIRE', name, left) end
end

local function end_batch_if_complete(batch)
  local fields = redis.call('HMGET', key('batch', batch), 'total', 'done', 'scenario')
  if number(fields[2]) < number(fields[1]) then return end
  redis.call('HSET', key('batch', batch), 'state', 'finished', 'finished_at', now)
  redis.call('SREM', key('unfinished'), batch)
  expire_batch(batch)
  expire_scenario(fields[3])
end

-- `grade` holds a whole number for each counter of analysis/score.py. `sign` is '' to add them, '-' to take them out.
local function count_grade(batch, grade, sign)
  local counters = {'rows', 'correct', 'nanodollars', 'unpriced', 'microjoules', 'undeclared'}
  for at, amount in ipairs(words(grade)) do
    -- Unlike HINCRBY, this cannot overflow and stop the script half-way.
    if amount ~= '0' then redis.call('HINCRBYFLOAT', key('batch', batch), 'grade:' .. counters[at], sign .. amount) end
  end
end

-- Adds `amount` to the batch's rows for review, if this is one of them.
local function count_doubt(id, index, amount)
  local batch = key('batch', id)
  if redis.call('SISMEMBER', batch .. ':doubts', index) == 0 then return end
  if cjson.decode(redis.call('HGET', batch .. ':decisions', index) or '{}').verdict then return end
  redis.call('HINCRBY', batch, 'doubts:' .. redis.call('HGET', batch .. ':statuses', index), amount)
end

local function mark_row(id, index, status, finished_at, is_doubtful)
  if status == 'over_budget' or status == 'cancelled' then
    redis.call('ZADD', key('batch', id, 'unasked'), finished_at, index)
    -- The first release graded such a row wrong.
    count_grade(id, redis.call('HGET', key('batch', id, 'grades'), index), '-')
    redis.call('HDEL', key('batch', id, 'grades'), index)
  end
  if is_doubtful and redis.call('SADD', key('batch', id, 'doubts'), index) == 1 then count_doubt(id, index, 1) end
end

local function store_row(id, index, status, grade, is_doubtful, row)
  local batch = key('batch', id)
  if grade ~= '' then
    redis.call('HSET', batch .. ':grades', index, grade)
    count_grade(id, grade, '')
  end
  redis.call('HSET', batch .. ':rows', index, row)
  redis.call('HSET', batch .. ':statuses', index, status)
  -- Readers page through by time, so no two rows may share one.
  local last = redis.call('ZREVRANGE', batch .. ':finished', 0, 0, 'WITHSCORES')[2]
  local finished_at = math.max(clock[1] * 1000000 + clock[2], number(last) + 1)
  redis.call('ZADD', batch .. ':finished', finished_at, index)
  mark_row(id, index, status, finished_at, is_doubtful)
  redis.call('HINCRBY', batch, 'done', 1)
  redis.call('HINCRBY', batch, 'rows:' .. status, 1)
end

-- The old row stays until it is replaced: the new one inherits its calls.
local function reopen_row(id, index, status)
  local batch = key('batch', id)
  count_doubt(id, index, -1)
  redis.call('SREM', batch .. ':doubts', index)
  redis.call('ZREM', batch .. ':unasked', index)
  redis.call('HDEL', batch .. ':statuses', index)
  redis.call('ZREM', batch .. ':finished', index)
  redis.call('HINCRBY', batch, 'done', -1)
  redis.call('HINCRBY', batch, 'rows:' .. status, -1)
  count_grade(id, redis.call('HGET', batch .. ':grades', index), '-')
  redis.call('HDEL', batch .. ':grades', index)
  redis.call('HINCRBY', batch .. ':revisions', index, 1)
  redis.call('RPUSH', batch .. ':todo', index)
end

local function run_batch(id)
  local batch = key('batch', id)
  -- Its last few starts tell a pause from a slow spell.
  local starts = words(table.concat({redis.call('HGET', batch, 'starts') or '', redis.call('HGET', batch, 'started_at') or ''}, ' '))
  redis.call('HSET', batch, 'state', 'running', 'started_at', now, 'starts', table.concat(starts, ' ', math.max(#starts - 7, 1)))
  redis.call('HDEL', batch, 'finished_at', 'written_at', 'empties', 'has_text')
  redis.call('SADD', key('unfinished'), id)
  keep_batch(id)
  wake_unfunded(id)
  redis.call('PERSIST', key('scenario', redis.call('HGET', batch, 'scenario')))
  -- Whoever starts work may have mended a key or added credit: probe at once.
  for _, name in ipairs(words(redis.call('HGET', batch, 'providers'))) do
    local provider = key('provider', name)
    if redis.call('HGET', provider, 'state') == 'parked' then redis.call('HSET', provider, 'state', 'cooling', 'until', now) end
  end
  end_batch_if_complete(id)
end
