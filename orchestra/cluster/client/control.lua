-- Changes a batch as a whole.
-- args: batch, action, and perhaps settings (fields of the batch to set with it). The actions:
--   "create"   keep_ms (unless it starts)
--   "load"     questions from index `first` on, in ARGV[2] onwards; todo (those to answer), keep_ms
--   "start"    after its questions are loaded. ARGV[2]: the scenario. Returns "twin" instead of starting, if this batch
--              and another with its fingerprint are both awaited, or if `once` ({key, asked, keep_ms}) has started another
--   "restore"  rows from a journal, before the start: rows ([[index, status, grade, is_doubtful], ...]), with the rows
--              in ARGV[2] onwards
--   "pause", "resume", "cancel", "delete"
--   "retry"    indexes: finished rows to answer again
--   "adopt"    a command awaits the batch again; resumes it
--   "written"  its rows are in a file; is_delivered if the command that awaited them wrote it
--   "attach"   ARGV[2]: the workbook that its questions came from
-- Returns the state that the batch was in, or nil if there is no such batch.
local batch = key('batch', args.batch)
local state = redis.call('HGET', batch, 'state')
if not state and args.action ~= 'create' then return nil end
local scenario = redis.call('HGET', batch, 'scenario')
local actions = {}
local STARTS_WORK = {create = true, load = true, restore = true, start = true, retry = true}

-- A row that a reviewer has judged or edited is left alone. A note does not count.
local function retry(index)
  local status = redis.call('HGET', batch .. ':statuses', index)
  local decision = cjson.decode(redis.call('HGET', batch .. ':decisions', index) or '{}')
  if status and not (decision.verdict or decision.answer or decision.fields) then reopen_row(args.batch, index, status) end
end

-- The empty replies that stopped a batch were no fault of their questions.
local function forgive_empty_replies()
  for index, status in pairs(hash(batch .. ':statuses')) do
    if status == 'failed' then retry(index) end
  end
  for _, index in ipairs(redis.call('SMEMBERS', batch .. ':open')) do
    local question = question_at(args.batch .. ':' .. index)
    for _, field in ipairs(redis.call('HKEYS', question.key)) do
      if string.sub(field, 1, 6) == 'tried:' then redis.call('HDEL', question.key, field) end
    end
  end
end

local function run()
  if redis.call('HDEL', batch, 'stopped') == 1 then forgive_empty_replies() end
  run_batch(args.batch)
end

local function has_awaited_twin()
  local fingerprint = redis.call('HGET', batch, 'fingerprint')
  for _, other in ipairs(redis.call('ZRANGE', key('batches'), 0, -1)) do
    local fields = redis.call('HMGET', key('batch', other), 'fingerprint', 'awaited')
    if fields[1] == fingerprint and fields[2] then return true end
  end
  return false
end

function actions.create() redis.call('PEXPIRE', batch, args.keep_ms) end

function actions.load()
  if redis.call('HEXISTS', batch .. ':questions', args.first) == 1 then return end
  for at = 2, #ARGV do redis.call('HSET', batch .. ':questions', args.first + at - 2, ARGV[at]) end
  if #args.todo > 0 then redis.call('RPUSH', batch .. ':todo', unpack(args.todo)) end
  for _, name in ipairs(batch_keys(args.batch)) do redis.call('PEXPIRE', name, args.keep_ms) end
end

function actions.start()
  if state ~= 'loading' then return end
  if redis.call('HEXISTS', batch, 'awaited') == 1 and has_awaited_twin() then return 'twin' end
  local once = args.once
  if once and not redis.call('SET', key('once', once.key), once.asked .. ' ' .. args.batch, 'NX', 'PX', once.keep_ms) then
    return 'twin'
  end
  redis.call('SET', key('scenario', scenario), ARGV[2])
  redis.call('ZADD', key('batches'), now, args.batch)
  redis.call('HSET', batch, 'submitted_at', now)
  run()
end

function actions.restore()
  for at, row in ipairs(args.rows) do
    if redis.call('HEXISTS', batch .. ':statuses', row[1]) == 0 then
      store_row(args.batch, row[1], row[2], row[3], row[4], ARGV[at + 1])
    end
  end
end

function actions.pause()
  if state == 'running' then redis.call('HSET', batch, 'state', 'paused') end
end

function actions.resume()
  if state == 'paused' or state == 'running' then run() end
end

function actions.cancel()
  if state == 'running' or state == 'paused' then redis.call('HSET', batch, 'state', 'cancelling') end
end

function actions.adopt()
  redis.call('HSET', batch, 'awaited', 1)
  actions.resume()
end

function actions.written()
  if state ~= 'finished' then return end
  redis.call('HSET', batch, 'written_at', now)
  if args.is_delivered then redis.call('HDEL', batch, 'awaited') end
  expire_batch(args.batch)
  expire_scenario(scenario)
end

function actions.attach()
  redis.call('SET', batch .. ':workbook', ARGV[2])
  expire_batch(args.batch)
end

function actions.retry()
  if state == 'cancelling' then return end
  for _, index in ipairs(args.indexes) do retry(index) end
  run()
end

-- Only the record of each parcel stays, for a worker to cancel it at the provider and delete its files.
local function drop_deferred_calls()
  for _, provider in ipairs(words(redis.call('HGET', batch, 'providers'))) do
    local id = args.batch .. ':' .. provider
    local desk = key('desk', id)
    for _, token in ipairs(redis.call('HKEYS', desk .. ':parcels')) do redis.call('UNLINK', desk .. ':parcel:' .. token) end
    redis.call('UNLINK', desk .. ':calls', desk .. ':requests', desk .. ':unsent')
    drop_desk_if_empty(id)
  end
  redis.call('UNLINK', batch .. ':sharing', batch .. ':unfunded')
end

function actions.delete()
  drop_deferred_calls()
  for _, index in ipairs(redis.call('SMEMBERS', batch .. ':open')) do
    local question = question_at(args.batch .. ':' .. index)
    for _, step in ipairs(steps_of(question)) do release_step(question, step) end
    unshelve(question)
    redis.call('DEL', question.key)
  end
  redis.call('UNLINK', batch .. ':open', unpack(batch_keys(args.batch)))
  redis.call('SREM', key('unfinished'), args.batch)
  redis.call('ZREM', key('batches'), args.batch)
  redis.call('ZREM', key('expiring'), args.batch)
  if not expire_scenario(scenario) then redis.call('UNLINK', key('index', scenario)) end
end

if STARTS_WORK[args.action] then refuse_when_full() else proceed_when_full() end
for field, value in pairs(args.settings or {}) do redis.call('HSET', batch, field, value) end
return actions[args.action]() or state
