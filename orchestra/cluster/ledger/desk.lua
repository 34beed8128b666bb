-- Moves deferred calls between a desk's `unsent` and its parcels. gate.lua adds a call, and settle.lua ends one.
-- args: action, holder, and for all but "claim", desk ("BATCH:PROVIDER"). The actions:
--   "claim"    providers, lease_ms. Returns their desks that the holder has, or now takes from a dead worker
--   "look"     Returns the desk as JSON; or removes it, if it is empty
--   "note"     fields of the desk to set
--   "pack"     parcel, calls: moves them out of `unsent`. Returns nil, and moves none, if any has left it
--   "intend"   parcel, record: stored before the provider is asked. Returns nil if nothing may be sent now
--   "created"  parcel, id. Returns nil if the parcel has been given up meanwhile
--   "unpack"   parcel, calls ([[call, tried], ...]): back to `unsent`
--   "close"    parcel, which is empty, and of which the provider keeps nothing
-- Only the desk's holder may do any but "claim" and "created". Others get nil.
local actions = {}
local desk = key('desk', args.desk or '')
local batch_id, provider = string.match(args.desk or '', '^([^:]+):(.*)$')
local batch, parcel = key('batch', batch_id or ''), desk .. ':parcel:' .. (args.parcel or '')

-- After an outage of Redis every worker looks dead, so one has half a lease to show that it is not.
local function is_vacant(name, holder)
  if not holder then return true end
  if is_alive(holder) then
    redis.call('HDEL', name, 'silent_at')
    return false
  end
  redis.call('HSETNX', name, 'silent_at', now)
  return now - number(redis.call('HGET', name, 'silent_at')) >= args.lease_ms / 2
end

function actions.claim()
  local served, held = {}, {}
  for _, name in ipairs(args.providers) do served[name] = true end
  for _, id in ipairs(redis.call('SMEMBERS', key('desks'))) do
    if served[string.match(id, ':(.*)$')] then
      local name = key('desk', id)
      local holder = redis.call('HGET', name, 'holder')
      if holder == args.holder or is_vacant(name, holder) then
        redis.call('HSET', name, 'holder', args.holder)
        redis.call('HDEL', name, 'silent_at')
        held[#held + 1] = id
      end
    end
  end
  return held
end

local function batch_state()
  local fields = redis.call('HMGET', batch, 'state', 'submitted_at', 'deadline_s')
  return is_overdue(fields[2], fields[3]) and 'overdue' or fields[1] or 'deleted'
end

function actions.look()
  if drop_desk_if_empty(args.desk) then return nil end
  local found = hash(desk)
  found.now, found.state, found.unsent = now, batch_state(), redis.call('ZCARD', desk .. ':unsent')
  found.patience_s, found.parcels = redis.call('HGET', batch, 'patience_s') or nil, hash(desk .. ':parcels')
  found.expects_more = redis.call('EXISTS', batch .. ':unfunded') == 0
    and redis.call('EXISTS', batch .. ':todo', batch .. ':lanes') > 0
  return cjson.encode(found)
end

function actions.note()
  for field, value in pairs(args.fields) do redis.call('HSET', desk, field, value) end
  return 1
end

function actions.pack()
  for _, call in ipairs(args.calls) do
    if not redis.call('ZSCORE', desk .. ':unsent', call) then return nil end
  end
  redis.call('HSETNX', desk .. ':parcels', args.parcel, '{}')
  redis.call('ZREM', desk .. ':unsent', unpack(args.calls))
  redis.call('SADD', parcel, unpack(args.calls))
  return 1
end

function actions.intend()
  if batch_state() ~= 'running' then return nil end
  args.record.sent_at = now
  redis.call('HSET', desk .. ':parcels', args.parcel, cjson.encode(args.record))
  return 1
end

function actions.created()
  local stored = redis.call('HGET', desk .. ':parcels', args.parcel)
  if not stored then return nil end
  local record = cjson.decode(stored)
  record.id = args.id
  redis.call('HSET', desk .. ':parcels', args.parcel, cjson.encode(record))
  -- The key works. Whether the model does, only the results will show.
  if redis.call('HGET', key('provider', provider), 'state') == 'parked' then
    redis.call('HSET', key('provider', provider), 'state', 'cooling', 'until', now)
  end
  return 1
end

function actions.unpack()
  for _, entry in ipairs(args.calls) do
    local call, tried = entry[1], entry[2]
    if redis.call('SREM', parcel, call) == 1 then
      local hold = cjson.decode(redis.call('HGET', desk .. ':calls', call))
      hold.tried = tried
      redis.call('HSET', desk .. ':calls', call, cjson.encode(hold))
      add_unsent(desk, call)
    end
  end
  return 1
end

function actions.close()
  if redis.call('EXISTS', parcel) == 1 then return nil end
  redis.call('HDEL', desk .. ':parcels', args.parcel)
  wake_unfunded(batch_id)
  return 1
end

proceed_when_full()
local is_open_to_all = args.action == 'claim' or args.action == 'created'
if not is_open_to_all and redis.call('HGET', desk, 'holder') ~= args.holder then return nil end
return actions[args.action]()
