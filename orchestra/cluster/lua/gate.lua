-- The one gate before every model call.
-- args: ref, step, token, turn, call (an id for this call), longest_wait_ms,
--       lookups ([[provider, digest], ...]: where a cached reply may be),
--       candidates (best first: provider, cost, tokens, rpm, tpm, concurrency, and digest if it is to be cached),
--       booked (the provider on which this call has already waited for its turn, if any)
-- Returns {"go", provider}, {"cached", reply}, {"booked", provider, ms}, {"busy"} (ask again soon), {"closed"} (no
-- candidate will open soon), {"over_budget"}, or {"stale"} (the lease was lost).
local SPILL_AFTER = 250  -- a preferred provider is full when its next turn is further off than this
local question, step = question_at(args.ref), args.step
local ref, batch_key = question.ref .. ':' .. step, key('batch', question.batch)
if not holds_step(question, step, args.token) then return {'stale'} end
local granted = redis.call('HGET', key('holds'), ref)
if granted then return {'go', cjson.decode(granted).provider} end  -- the reply to this very request was lost
local batch = redis.call('HMGET', batch_key, 'state', 'cap', 'spent', 'held')
if batch[1] ~= 'running' then return {'closed'} end
refuse_when_full()

for _, lookup in ipairs(args.lookups) do
  local reply = redis.call('GET', key('cache', lookup[2]))
  if reply then
    journal(question, step, args.turn, lookup[1], 'cached', 0, 0, 0, 0)
    redis.call('HSET', question.key, 'reply:' .. step .. ':' .. args.turn, reply)
    return {'cached', reply}
  end
  if redis.call('EXISTS', key('asking', lookup[2])) == 1 then return {'busy'} end
end

-- A learned limit is a guess, so it creeps up: slowly at first, then fast, until a 429 corrects it.
local function learned_rpm(health)
  if not health.learned_rpm then return nil end
  local base, age = number(health.learned_rpm), math.max(now - number(health.learned_at), 0)
  local patience = math.max(25000, 30 * 60000 / base)
  local growth = 1 + age / patience / 4 + (age / patience) ^ 3
  return growth < 100 and base * growth or nil
end

local function limits(candidate, health)
  local rpm, learned = candidate.rpm or tonumber(health.stated_rpm or ''), learned_rpm(health)
  if learned and (not rpm or learned < rpm) then rpm = learned end
  return rpm, candidate.tpm or tonumber(health.stated_tpm or '')
end

local function leave_queue()
  redis.call('ZREM', key('queue', redis.call('HGET', question.key, 'queue:' .. step), 'waiting'), ref)
end

local function book_turn(candidate, health, start)
  local rpm, tpm = limits(candidate, health)
  local request_gap, token_gap = rpm and 60000 / rpm or 0, tpm and 60000 * candidate.tokens / tpm or 0
  redis.call('HSET', key('provider', candidate.provider), 'next_request', start + request_gap, 'next_tokens',
    start + token_gap, 'gap', math.max(request_gap, token_gap), 'rpm', rpm or 0, 'tpm', tpm or 0)
  leave_queue()
end

local function go(candidate, health)
  local provider = key('provider', candidate.provider)
  local hold = {provider = candidate.provider, cost = candidate.cost, tokens = candidate.tokens, turn = args.turn,
    call = args.call, digest = candidate.digest, started = now, probe = health.state and true or nil}
  redis.call('HSET', key('holds'), ref, cjson.encode(hold))
  redis.call('SADD', provider .. ':flying', ref)
  redis.call('HINCRBY', provider, 'accepted', 1)
  if hold.probe then redis.call('HSET', provider, 'probe', ref) end
  if hold.digest then redis.call('SET', key('asking', hold.digest), ref) end
  if hold.cost > 0 then redis.call('HINCRBY', batch_key, 'held', hold.cost) end
  return {'go', candidate.provider}
end

local left = batch[2] and number(batch[2]) - number(batch[3])
local verdict, soonest = 'over_budget', nil
for _, candidate in ipairs(args.candidates) do
  if not left or candidate.cost <= left then
    if verdict == 'over_budget' then verdict = 'closed' end
    local provider = key('provider', candidate.provider)
    local stored = redis.call('HMGET', provider, 'state', 'until', 'probe', 'next_request', 'next_tokens',
      'learned_rpm', 'learned_at', 'stated_rpm', 'stated_tpm')
    local health = {state = stored[1], learned_rpm = stored[6], learned_at = stored[7], stated_rpm = stored[8],
      stated_tpm = stored[9]}
    if not health.state or (number(stored[2]) <= now and not stored[3]) then
      local start = math.max(now, number(stored[4]), number(stored[5]))
      if (left and candidate.cost > left - number(batch[4]))
        or (candidate.concurrency and redis.call('SCARD', provider .. ':flying') >= candidate.concurrency) then
        verdict = 'busy'
      elseif args.booked == candidate.provider then
        return go(candidate, health)
      elseif start <= now then
        book_turn(candidate, health, start)
        return go(candidate, health)
      elseif not soonest or start < soonest.start then
        soonest = {candidate = candidate, health = health, start = start}
        if start - now <= SPILL_AFTER then break end
      end
    end
  end
end
if soonest and soonest.start - now <= args.longest_wait_ms then
  book_turn(soonest.candidate, soonest.health, soonest.start)
  return {'booked', soonest.candidate.provider, math.ceil(soonest.start - now)}
end
return {verdict}
