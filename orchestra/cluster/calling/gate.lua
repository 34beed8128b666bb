-- The one gate before every model call.
-- args: ref, step, token, turn, call (an id for this call), longest_wait_ms,
--       lookups ([[provider, digest], ...]: where a cached reply may be),
--       candidates (best first: provider, prompt_cost, token_cost, prompt_tokens, room, rpm, tpm, input_tpm,
--         output_tpm, tpm_counts (from providers/vendors.py), concurrency,
--         most_room if the room is the gate's to choose, is_listed, and digest if the reply is to be cached),
--       rooms (plain, thinking, growth and usual, from providers/room.py),
--       booked (the provider on which this call has already waited for its start time, if any)
-- ARGV[2], if the call is to be deferred: its request. Candidates then have batch prices, and largest_room.
-- Returns {"go", provider, room}, {"cached", reply}, {"booked", provider, ms}, {"busy"} (ask again soon), {"closed"}
-- (no candidate will open soon), {"over_cap"}, or {"stale"} (the lease was lost), or {"overdue"} (too late to defer).
-- With {"deferred"} and {"unfunded"} (deferred calls hold the rest of the cap), the step has been released.
local SPILL_AFTER = 250  -- a preferred provider is full when its next start time is further off than this
local SCOUTS, HEAD_START = 4, 1000  -- an unknown model's first calls, and how long others wait to learn if it thinks
local FIRST_THINKERS, MORE_PER_FIT = 8, 4  -- a thinking model's calls in flight, and how each whole reply adds to them
local question, step = question_at(args.ref), args.step
local ref, batch_key = question.ref .. ':' .. step, key('batch', question.batch)
local token, queue = unpack(redis.call('HMGET', question.key, 'token:' .. step, 'queue:' .. step))
if token ~= args.token then return {'stale'} end
local granted = redis.call('HGET', key('holds'), ref)
if granted then  -- Redis's reply was lost, and the worker is asking again
  local hold = cjson.decode(granted)
  return {'go', hold.provider, hold.room}
end
local batch = redis.call('HMGET', batch_key, 'state', 'cap', 'spent', 'held', 'deferred', 'submitted_at', 'deadline_s')
if batch[1] ~= 'running' then return {'closed'} end
local defers = ARGV[2] ~= nil
if defers and is_overdue(batch[6], batch[7]) then return {'overdue'} end
refuse_when_full()

-- The question is now in no queue and no lane. settle.lua shelves it once its last deferred step has a result.
local function await_result()
  release_step(question, step)
  redis.call('HINCRBY', question.key, 'deferred', 1)
  redis.call('HINCRBY', batch_key, 'deferred', 1)
  return {'deferred'}
end

-- Steps that wait for another's deferred call form a list through their questions. Each waits so only once.
local function join_sharers(digest)
  local last = redis.call('HGET', batch_key .. ':sharing', digest)
  if not last or redis.call('HSETNX', question.key, 'shares:' .. step .. ':' .. args.turn, last) == 0 then return false end
  redis.call('HSET', batch_key .. ':sharing', digest, ref .. ':' .. args.turn)
  return true
end

for _, lookup in ipairs(args.lookups) do
  local reply = redis.call('GET', key('cache', lookup[2]))
  if reply then
    log_call(question, step, args.turn, lookup[1], 'cached', 0, 0, 0, 0)
    redis.call('HSET', question.key, 'reply:' .. step .. ':' .. args.turn, reply)
    return {'cached', reply}
  end
  if redis.call('EXISTS', key('asking', lookup[2])) == 1 then return {'busy'} end
  if defers and join_sharers(lookup[2]) then return await_result() end
end

-- A learned limit is a guess, so it creeps up: slowly at first, then fast, until a 429 corrects it.
local function learned_rpm(health)
  if not health.learned_rpm then return nil end
  local base, age = number(health.learned_rpm), math.max(now - number(health.learned_at), 0)
  local patience = math.max(25000, 30 * 60000 / base)
  local growth = 1 + age / patience / 4 + (age / patience) ^ 3
  return growth < 100 and base * growth or nil
end

local function paced_rpm(candidate, health)
  local rpm, learned = candidate.rpm or tonumber(health.stated_rpm or ''), learned_rpm(health)
  return learned and (not rpm or learned < rpm) and learned or rpm
end

-- What the call is expected to take from each token limit, going by the latest replies. Its own reply corrects that.
local function expected_tokens(candidate, health)
  local read = candidate.prompt_tokens * (tonumber(health.input_share or '') or 1)
  local written = math.min(candidate.room, tonumber(health.usual_output or '') or args.rooms.usual)
  local total = {room = candidate.prompt_tokens + candidate.room, used = read + written, input = read}
  return {tpm = total[candidate.tpm_counts], input_tpm = read, output_tpm = written}
end

local function book_start(candidate, health, start)
  local provider, rpm = key('provider', candidate.provider), paced_rpm(candidate, health)
  local widest = rpm and 60000 / rpm or 0
  local booked = {'rpm', rpm or 0, 'next_request', start + widest}
  for limit, clock in pairs(TOKEN_CLOCKS) do
    local per_minute = candidate[limit] or tonumber(health['stated_' .. limit] or '')
    local gap = per_minute and 60000 * candidate.tokens[limit] / per_minute or 0
    widest = math.max(widest, gap)
    for _, part in ipairs({limit, per_minute or 0, clock, start + gap}) do table.insert(booked, part) end
  end
  redis.call('HSET', provider, 'gap', widest, unpack(booked))
  redis.call('ZREM', key('queue', queue, 'waiting'), ref)
end

local function go(candidate, health)
  local provider = key('provider', candidate.provider)
  local hold = {provider = candidate.provider, cost = candidate.cost, room = candidate.room,
    expected = candidate.tokens, prompt_tokens = candidate.prompt_tokens,
    turn = args.turn, call = args.call, digest = candidate.digest, started = now, probe = health.state and true or nil}
  redis.call('HSET', key('holds'), ref, cjson.encode(hold))
  if candidate.is_first_scout then redis.call('HSET', provider, 'scouted_at', now) end
  if redis.call('EXISTS', provider .. ':flying') == 0 then redis.call('HSET', provider, 'quiet_since', now) end
  redis.call('SADD', provider .. ':flying', ref)
  redis.call('HINCRBY', provider, 'accepted', 1)
  if hold.probe then redis.call('HSET', provider, 'probe', ref) end
  if hold.digest then redis.call('SET', key('asking', hold.digest), ref) end
  if hold.cost > 0 then redis.call('HINCRBY', batch_key, 'held', hold.cost) end
  return {'go', candidate.provider, candidate.room}
end

local function defer(candidate)
  local id = question.batch .. ':' .. candidate.provider
  local desk = key('desk', id)
  local call = redis.call('HINCRBY', desk, 'serial', 1)
  local hold = {ref = question.ref, step = step, turn = args.turn, provider = candidate.provider, cost = candidate.cost,
    room = candidate.room, most_room = candidate.largest_room, prompt_tokens = candidate.prompt_tokens,
    digest = candidate.digest, started = now, is_last = #args.candidates == 1}
  hold.is_shared = hold.digest and redis.call('HSETNX', batch_key .. ':sharing', hold.digest, '') == 1
  redis.call('HSET', desk .. ':calls', call, cjson.encode(hold))
  redis.call('HSET', desk .. ':requests', call, ARGV[2])
  add_unsent(desk, call)
  redis.call('SADD', key('desks'), id)
  if hold.cost > 0 then redis.call('HINCRBY', batch_key, 'held', hold.cost) end
  return await_result()
end

local left = batch[2] and number(batch[2]) - number(batch[3])
local free = left and left - number(batch[4])

local function cost_with(candidate, room) return candidate.prompt_cost + math.ceil(room * candidate.token_cost) end

-- Near the cap, shrinks the room to fit the model's longest reply so far, so that more holds fit at once. If the cap does
-- not cover even that, the call gets all that is left, provided a usual reply fits. So at most one call is cut short.
local function room_within_cap(candidate, health, room, starved)
  if not left or candidate.token_cost == 0 or cost_with(candidate, room) <= free then return room end
  local longest, plain = number(health.longest), args.rooms.plain
  if longest > 0 then room = math.min(room, math.max(plain, math.ceil(1.5 * longest), args.rooms.growth * starved)) end
  local usual = math.min(longest, 1.25 * number(health.fit_tokens) / math.max(number(health.fits), 1))
  local affordable = math.floor((left - candidate.prompt_cost - 1) / candidate.token_cost)
  return affordable >= math.max(plain, usual, 2 * starved) and math.min(room, affordable) or room
end

-- Sets the candidate's room. Until replies show what room is enough, few calls may risk being cut short: returns
-- "scouts" or "ramp" if this one should wait for them.
local function choose_room(candidate, health)
  local starved = number(redis.call('HGET', question.key, starved_field(step, args.turn, candidate.provider)))
  local room, wait = math.max(candidate.room, number(health.room), args.rooms.growth * starved), nil
  local flying = redis.call('SCARD', key('provider', candidate.provider, 'flying'))
  if defers then
    -- To learn that a model thinks would take hours.
    if not (health.fits or candidate.is_listed) then room = math.max(room, args.rooms.thinking) end
  elseif room > args.rooms.plain then
    if flying >= FIRST_THINKERS + MORE_PER_FIT * number(health.fits) then wait = 'ramp' end
  elseif not (health.fits or candidate.is_listed) then
    candidate.is_first_scout = flying == 0
    -- Later calls wait only briefly for the scouts, and then go with enough room for a model that thinks.
    if flying >= SCOUTS then
      room = candidate.tpm and candidate.tpm_counts == 'room' and args.rooms.thinking or candidate.most_room
      if now < number(health.scouted_at) + HEAD_START then wait = 'scouts' end
    end
  end
  candidate.room = room_within_cap(candidate, health, math.min(room, candidate.most_room), starved)
  return wait
end

local HEALTH = {'state', 'until', 'probe', 'next_request', 'next_tokens', 'learned_rpm', 'learned_at', 'stated_rpm',
  'stated_tpm', 'room', 'fits', 'fit_tokens', 'longest', 'scouted_at', 'next_input', 'next_output', 'stated_input_tpm',
  'stated_output_tpm', 'input_share', 'usual_output'}
local verdict, soonest = 'over_cap', nil
for _, candidate in ipairs(args.candidates) do
  local provider, health = key('provider', candidate.provider), {}
  local stored = redis.call('HMGET', provider, unpack(HEALTH))
  for at, field in ipairs(HEALTH) do health[field] = stored[at] or nil end
  local wait = candidate.most_room and choose_room(candidate, health)
  candidate.cost, candidate.tokens = cost_with(candidate, candidate.room), expected_tokens(candidate, health)
  if not left or candidate.cost <= left then
    local is_unfunded = left and candidate.cost > free and number(batch[5]) > 0
    if verdict == 'over_cap' or (verdict == 'unfunded' and not is_unfunded) then verdict = is_unfunded and 'unfunded' or 'closed' end
    if is_unfunded then  -- another candidate may be cheaper
    elseif defers then
      if left and candidate.cost > free then
        verdict = 'busy'
      elseif not health.state or number(health['until']) <= now then
        return defer(candidate)
      end
    elseif not health.state or (number(health['until']) <= now and not health.probe) then
      local start = math.max(now, number(health.next_request))
      for _, clock in pairs(TOKEN_CLOCKS) do start = math.max(start, number(health[clock])) end
      if wait or (left and candidate.cost > free)
        or (candidate.concurrency and redis.call('SCARD', provider .. ':flying') >= candidate.concurrency) then
        verdict = 'busy'
        if wait == 'scouts' then break end  -- the wait is short, so do not move to the next provider
      elseif args.booked == candidate.provider then
        return go(candidate, health)
      elseif start <= now then
        book_start(candidate, health, start)
        return go(candidate, health)
      elseif not soonest or start < soonest.start then
        soonest = {candidate = candidate, health = health, start = start}
        if start - now <= SPILL_AFTER then break end
      end
    end
  end
end
if soonest and soonest.start - now <= args.longest_wait_ms then
  book_start(soonest.candidate, soonest.health, soonest.start)
  return {'booked', soonest.candidate.provider, math.ceil(soonest.start - now)}
end
if verdict == 'unfunded' then
  release_step(question, step)
  redis.call('SADD', batch_key .. ':unfunded', question.index)
end
return {verdict}
