-- Ends a call: settles its hold, logs it, and tells every worker what it showed about the provider.
-- args: ref, step, call, result, cost (absent: the hold stands), tokens_in, tokens_out, latency_ms, event, and
--   result "usable", "unusable" or "starved" (to be asked again with more room): sample, history_bytes, stated and
--     counted (each by limit), room_taught, fits; digest and cache_ms to cache it; empty (why, if it leaves its step with no text)
--   result "rejected" (a fault of this request), "rate_limited", "outage" or "broken": reason, advice, retry_after_ms,
--     billed, says_down
--   for a deferred call: desk, and parcel unless it is unsent. Its result may also be "withdrawn", with nothing else
-- ARGV[2]: the reply, or the failure as a reply.
-- Returns {whether this step is done with the provider, the provider's samples, the question's call log and events},
-- or nil if the hold is gone.
local PARKED_FOR = 30000
local LONGEST_BACKOFF = 15000
local OUTAGE_AFTER = 3  -- failures in a row, of different questions
local STRIKES = 6  -- a step stops trying a provider after this many failures that were not part of an outage
local BILLED_STRIKES = 2  -- a timeout is slow and may be billed, so it counts for more
local EPISODES_WITHIN = 120000  -- two rounds of 429s this close measure a limit
local EMPTY_REPLIES = 8  -- with no usable one before them, these stop a batch
local RECENT_REPLIES = 8  -- about this many decide what tokens the next call is expected to take
local LATENCY_BOUNDS = {100, 250, 500, 1000, 2500, 5000, 10000, 30000, 60000}
local ENTRY_BYTES = 350  -- what Redis takes for a cached reply beside its text

local function cache_reply()
  if not redis.call('SET', key('cache', args.digest), ARGV[2], 'PX', args.cache_ms, 'NX') then return end
  local bytes, limit = #ARGV[2] + ENTRY_BYTES, setting('cache_bytes')
  local is_new = redis.call('ZADD', key('cached'), now + args.cache_ms, args.digest .. ':' .. bytes)
  local total = redis.call('HINCRBY', key('cached', 'total'), 'bytes', is_new * bytes)
  -- Replies that have expired are the oldest, and so the first to go. A few at a time keeps this script short.
  for _ = 1, 100 do
    local oldest = redis.call('ZRANGE', key('cached'), 0, 0, 'WITHSCORES')[2]
    if not oldest or (total <= limit and tonumber(oldest) > now) then return end
    total = total - drop_cached(1)
  end
end

proceed_when_full()
local question, step = question_at(args.ref), args.step
if args.digest then cache_reply() end
local batch = key('batch', question.batch)

local function end_wait(waiting)
  if redis.call('HINCRBY', waiting.key, 'deferred', -1) == 0 then shelve(waiting, '', now) end
  if redis.call('HINCRBY', batch, 'deferred', -1) == 0 then wake_unfunded(question.batch) end
end

-- Gives the reply to the steps that waited for the same one. If it is not fit for the cache, each asks for itself.
local function release_sharers(hold)
  local sharer = redis.call('HGET', batch .. ':sharing', hold.digest)
  redis.call('HDEL', batch .. ':sharing', hold.digest)
  while sharer and sharer ~= '' do
    local waiting, its_step, turn = question_at(sharer), string.match(sharer, '^[^:]+:%d+:(.*):(%d+)$')
    if args.digest then
      log_call(waiting, its_step, tonumber(turn), hold.provider, 'cached', 0, 0, 0, 0)
      redis.call('HSET', waiting.key, 'reply:' .. its_step .. ':' .. turn, ARGV[2])
    end
    end_wait(waiting)
    sharer = redis.call('HGET', waiting.key, 'shares:' .. its_step .. ':' .. turn)
  end
end

local function close_deferred()
  local desk = key('desk', args.desk)
  local stored = redis.call('HGET', desk .. ':calls', args.call)
  local hold = stored and cjson.decode(stored)
  if not hold or hold.ref ~= question.ref or hold.step ~= step then return nil end
  local removed = args.parcel and redis.call('SREM', desk .. ':parcel:' .. args.parcel, args.call)
    or redis.call('ZREM', desk .. ':unsent', args.call)
  if removed == 0 then return nil end
  redis.call('HDEL', desk .. ':calls', args.call)
  redis.call('HDEL', desk .. ':requests', args.call)
  drop_desk_if_empty(args.desk)
  if hold.cost > 0 then redis.call('HINCRBY', batch, 'held', -hold.cost) end
  if hold.is_shared then release_sharers(hold) end
  end_wait(question)
  -- Patience counts from here, and not from before the wait.
  if args.sample or args.result == 'withdrawn' then redis.call('HSET', batch, 'collected_at', now) end
  return hold
end

local hold
if args.desk then hold = close_deferred() else hold = close_hold(question, step, args.call) end
if not hold or args.result == 'withdrawn' then return nil end
local provider = key('provider', hold.provider)
local health = hash(provider)
-- No probe can wait for hours, so the first deferred result after a cooldown stands in for one.
if args.desk then hold.probe = health.state and not health.probe and number(health['until']) <= now end
local is_open = redis.call('EXISTS', question.key) == 1

local function count(field, amount)
  if amount ~= 0 then redis.call('HINCRBY', provider, field, amount) end
end

local function book(outcome)
  local cost = args.cost or hold.cost
  log_call(question, step, hold.turn, hold.provider, outcome, cost, args.tokens_in, args.tokens_out, args.latency_ms)
  count('spent', math.max(cost, 0))
end

local function cool(state, wait)
  if health.state and not hold.probe then
    -- This call began before the cooldown did, so it extends the cooldown only by a Retry-After, or to park it.
    if state ~= 'parked' and (health.state == 'parked' or not args.retry_after_ms) then return end
  else
    count('cooldowns', 1)
    count('backoffs', 1)
  end
  wait = wait or math.min(1000 * 2 ^ number(health.backoffs), LONGEST_BACKOFF)
  redis.call('HSET', provider, 'state', state, 'reason', args.reason, 'until', math.max(now + wait, number(health['until'])))
  redis.call('HSET', provider, 'advice', args.advice)
  redis.call('HSETNX', provider, 'down_since', now)
end

-- The provider's bucket was empty at both rounds of 429s, so what it accepted between them is its rate.
local function learn_limit()
  local accepted, limited_at = number(health.accepted) - 1, number(health.limited_at)
  if health.period_from and limited_at - number(health.learned_at) < EPISODES_WITHIN and accepted > 0 then
    local rpm = 0.95 * 60000 * accepted / math.max(limited_at - number(health.period_from), 1)
    if number(health.rpm) > 0 then rpm = math.min(rpm, 0.95 * number(health.rpm)) end
    redis.call('HSET', provider, 'learned_rpm', rpm)
  else
    redis.call('HDEL', provider, 'learned_rpm')
  end
  -- The probe's own time is left out: nothing else was sent during it.
  redis.call('HSET', provider, 'period_from', limited_at + now - hold.started, 'learned_at', now, 'accepted', 1)
  redis.call('HDEL', provider, 'limited_at')
end

local function note_responsive()
  redis.call('HSET', provider, 'answered_from', math.max(hold.started, number(health.answered_from)), 'failing', '',
    'quiet_since', now)
  if not hold.probe or number(health['until']) > now then return end
  redis.call('HDEL', provider, 'state', 'reason', 'advice', 'until', 'down_since', 'backoffs', 'parked_at', 'parked_for')
  if args.desk then redis.call('HDEL', provider, 'limited_at') elseif health.limited_at then learn_limit() end
end

local function correct_pace()
  for limit, clock in pairs(TOKEN_CLOCKS) do
    if number(health[limit]) > 0 then
      local correction = 60000 * (args.counted[limit] - hold.expected[limit]) / number(health[limit])
      redis.call('HSET', provider, clock, number(health[clock]) + correction)
    end
  end
  local function follow(field, latest)
    local usual = tonumber(health[field] or '') or latest
    return usual + (latest - usual) / RECENT_REPLIES
  end
  redis.call('HSET', provider, 'usual_output', follow('usual_output', args.counted.output_tpm),
    'input_share', follow('input_share', args.counted.input_tpm / math.max(hold.prompt_tokens, 1)))
end

-- Returns the latest samples. The older ones are cut off only now and then, so that a call writes just its own.
local function add_sample()
  local stored = provider .. ':samples'
  local bytes = redis.call('APPEND', stored, args.sample)
  local latest = redis.call('GETRANGE', stored, math.max(bytes - args.history_bytes, 0), bytes)
  if bytes > 2 * args.history_bytes then redis.call('SET', stored, latest) end
  redis.call('PEXPIRE', stored, RETENTION)
  return latest
end

local function note_reply()
  book(args.result == 'usable' and 'used' or 'discarded')
  count('calls', 1)
  count('tokens', args.tokens_in + args.tokens_out)
  if args.desk then  -- it tells nothing of the provider's speed or live limits
    count('deferred_calls', 1)
    return ''
  end
  count('latency_ms', args.latency_ms)
  for _, bound in ipairs(LATENCY_BOUNDS) do
    if args.latency_ms <= bound then count('latency:' .. bound, 1) break end
  end
  local window = math.floor(now / 10000)
  if number(health.window) ~= window then
    local last = number(health.window) == window - 1 and number(health.in_window) or 0
    redis.call('HSET', provider, 'window', window, 'in_last_window', last, 'in_window', 0)
  end
  count('in_window', 1)
  for limit, value in pairs(args.stated) do redis.call('HSET', provider, 'stated_' .. limit, value) end
  if args.counted then correct_pace() end
  return args.result == 'starved' and '' or add_sample()
end

local function note_room()
  if args.room_taught > number(health.room) then redis.call('HSET', provider, 'room', args.room_taught) end
  if args.fits then
    count('fits', 1)
    count('fit_tokens', args.tokens_out)
    if args.tokens_out > number(health.longest) then redis.call('HSET', provider, 'longest', args.tokens_out) end
  elseif is_open and args.result == 'starved' then
    redis.call('HSET', question.key, starved_field(step, hold.turn, hold.provider), hold.room)
  end
end

-- Returns whether the batch has stopped for its empty replies. The step is then kept, to be asked once that is mended.
local function note_text()
  if args.result == 'usable' then redis.call('HSETNX', batch, 'has_text', 1) end
  if not args.empty then return false end
  local fields = redis.call('HMGET', batch, 'state', 'has_text', 'stopped')
  if fields[3] then return true end
  if fields[1] ~= 'running' or fields[2] or redis.call('HINCRBY', batch, 'empties', 1) < EMPTY_REPLIES then return false end
  redis.call('HSET', batch, 'state', 'paused', 'stopped', args.empty)
  return true
end

-- Notes that one more question has failed since the provider's last reply. Returns how many have.
local function count_failing()
  local failing, entry = health.failing or '', ' ' .. question.ref .. ' '
  if not health.state and not string.find(failing, entry, 1, true) then
    failing = failing .. entry
    redis.call('HSET', provider, 'failing', failing)
  end
  return #words(failing)
end

local function about_step(field) return field .. ':' .. step .. ':' .. hold.provider end

local function has_answered_since(field)
  return number(health.answered_from) > number(redis.call('HGET', question.key, about_step(field)) or hold.started)
end

local function strike()
  return redis.call('HINCRBY', question.key, about_step('strikes'), args.billed and BILLED_STRIKES or 1) >= STRIKES
end

-- Cools a provider that says it is down. If it answers other steps between this one's attempts, this step gets a strike.
local function note_down()
  local others_succeed = has_answered_since('last_try')
  redis.call('HSET', question.key, about_step('last_try'), hold.started)
  if others_succeed then redis.call('HDEL', question.key, about_step('unanswered')) end
  local unanswered = redis.call('HINCRBY', question.key, about_step('unanswered'), 1)
  if health.state or args.retry_after_ms
    or (not others_succeed and math.max(count_failing(), unanswered) >= OUTAGE_AFTER) then
    cool('cooling', args.retry_after_ms)
    return false
  end
  return others_succeed and strike()
end

-- A 500 or a timeout may be caused by the question, so several questions must fail before the provider is cooled.
-- A question does not count towards that if it also failed on a provider that is working.
local function note_fault()
  redis.call('HSETNX', question.key, about_step('first_try'), hold.started)
  redis.call('HSETNX', question.key, 'first_fault:' .. step, hold.provider)
  local first = redis.call('HGET', question.key, 'first_fault:' .. step)
  local is_suspect = has_answered_since('first_try')
    or (first ~= hold.provider and redis.call('HEXISTS', key('provider', first), 'state') == 0)
  if args.retry_after_ms or (not is_suspect and (health.state or count_failing() >= OUTAGE_AFTER)) then
    cool('cooling', args.retry_after_ms)
    return is_suspect and strike()
  end
  return strike()
end

local function log_fields()
  local flat = {}
  for _, name in ipairs(redis.call('HKEYS', question.key)) do
    if name == 'journalled' or string.find(name, '^call:') or string.find(name, '^event:') then
      table.insert(flat, name)
      table.insert(flat, redis.call('HGET', question.key, name))
    end
  end
  return flat
end

local samples, exhausted = '', args.result == 'unusable' or args.result == 'rejected'
if args.result == 'usable' or args.result == 'unusable' or args.result == 'starved' then
  note_responsive()
  note_room()
  samples = note_reply()
  if is_open and note_text() then exhausted = false end
else
  count('errors', 1)
  if args.billed then book('lost') end
  if args.result == 'rejected' then
    note_responsive()
  elseif args.result == 'broken' then
    cool('parked', PARKED_FOR)
    redis.call('HSET', provider, 'parked_at', now, 'parked_for', args.reason .. '. ' .. args.advice)
  elseif args.desk then
    if args.says_down or args.result == 'rate_limited' then cool('cooling') else exhausted = strike() end
  elseif args.result == 'rate_limited' then
    count('accepted', -1)
    redis.call('HSETNX', provider, 'limited_at', now)
    cool('cooling', args.retry_after_ms)
  elseif is_open then
    if args.says_down then exhausted = note_down() else exhausted = note_fault() end
    -- The step backs off by itself only where no cooldown does that for it.
    if redis.call('HEXISTS', provider, 'state') == 0 then redis.call('HINCRBY', question.key, 'setbacks:' .. step, 1) end
  end
end
if is_open and args.event then redis.call('HSET', question.key, 'event:' .. hold.provider, args.event) end
if is_open and args.result == 'usable' then
  redis.call('HSET', question.key, 'reply:' .. step .. ':' .. hold.turn, ARGV[2])
elseif is_open and exhausted then
  redis.call('HSET', question.key, 'tried:' .. step .. ':' .. hold.turn .. ':' .. hold.provider, ARGV[2])
end
return {exhausted and 1 or 0, samples, log_fields()}
