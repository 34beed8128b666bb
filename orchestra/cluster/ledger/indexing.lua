-- Lets one process at a time build a search index, and counts the tries.
-- args: index, token, action. The actions:
--   "claim"    batch, scenario, tries, lease_ms. Returns {"built"}, {"yours"}, {"busy", progress} or {"failed", reason}
--   "renew"    lease_ms, progress. Returns 1 while an unfinished batch needs the index
--   "release"  reason, if the build failed. Without one, the try is not counted
--   "store"    ARGV[2]: the index
--   "tidy"     (no other argument) removes indexes whose scenarios are all gone
local KEEP = 7 * 24 * 3600 * 1000  -- renewed by "tidy", so it matters only once no controller runs
local TIDIED_AT_ONCE = 20
local actions = {}
local stored, users = key('index', args.index or ''), key('index', args.index or '', 'scenarios')
local build = key('index', args.index or '', 'build')

function actions.claim()
  proceed_when_full()
  redis.call('SADD', key('indexes'), args.index)
  redis.call('SADD', users, args.scenario)
  redis.call('PEXPIRE', users, KEEP)
  if redis.call('EXISTS', stored) == 1 then return {'built'} end
  local state = hash(build)
  if state.token == args.token then return {'yours'} end
  if number(state['until']) > now then return {'busy', state.progress} end
  local tries = number(state.tries)
  if tries >= args.tries then
    -- Whoever has submitted or retried a batch since may have mended the cause.
    local started_at = number(redis.call('HGET', key('batch', args.batch), 'started_at'))
    if started_at <= number(state.tried_at) then return {'failed', state.reason} end
    tries = 0
  end
  redis.call('HSET', build, 'token', args.token, 'until', now + args.lease_ms, 'tries', tries + 1, 'tried_at', now,
    'progress', '', 'reason', 'the process that was building it died')
  redis.call('PEXPIRE', build, KEEP)
  return {'yours'}
end

function actions.renew()
  proceed_when_full()
  if redis.call('HGET', build, 'token') == args.token then
    redis.call('HSET', build, 'until', now + args.lease_ms, 'progress', args.progress)
  end
  for _, batch in ipairs(redis.call('SMEMBERS', key('unfinished'))) do
    if redis.call('SISMEMBER', users, redis.call('HGET', key('batch', batch), 'scenario') or '') == 1 then return 1 end
  end
end

function actions.release()
  if redis.call('HGET', build, 'token') ~= args.token then return end
  proceed_when_full()
  redis.call('HDEL', build, 'token', 'until')
  if args.reason then redis.call('HSET', build, 'reason', args.reason) else redis.call('HINCRBY', build, 'tries', -1) end
end

function actions.store()
  refuse_when_full()
  redis.call('SET', stored, ARGV[2], 'PX', KEEP)
  redis.call('SADD', key('indexes'), args.index)
  redis.call('DEL', build)
end

function actions.tidy()
  proceed_when_full()
  for _, index in ipairs(redis.call('SRANDMEMBER', key('indexes'), TIDIED_AT_ONCE)) do
    local scenarios = key('index', index, 'scenarios')
    for _, scenario in ipairs(redis.call('SMEMBERS', scenarios)) do
      if redis.call('EXISTS', key('scenario', scenario)) == 1 then break end
      redis.call('SREM', scenarios, scenario)
    end
    if redis.call('EXISTS', scenarios) == 0 then
      redis.call('UNLINK', key('index', index), key('index', index, 'build'))
      redis.call('SREM', key('indexes'), index)
    elseif redis.call('PTTL', scenarios) < KEEP / 2 then
      redis.call('PEXPIRE', scenarios, KEEP)
      redis.call('PEXPIRE', key('index', index), KEEP)
    end
  end
end

return actions[args.action]()
