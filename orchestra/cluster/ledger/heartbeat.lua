-- A worker or controller says that it is alive, and renews the leases of the steps that it holds.
-- args: name, member (JSON), providers, lease_ms, first, held ([[ref, step, token], ...]),
--       received ([[ref, step, epoch], ...]: messages that wait for a slot)
make_room()  -- for what is stored without a script, such as Celery's messages
local expiry = now + args.lease_ms
redis.call('HSET', key('members'), args.name, args.member)
redis.call('ZADD', key('member_expiry'), expiry, args.name)
for _, name in ipairs(args.providers) do
  local provider = key('provider', name)
  redis.call('HSET', provider, 'served_at', now)
  redis.call('PEXPIRE', provider, RETENTION)
  -- A new worker may bring a mended key.
  if args.first and redis.call('HGET', provider, 'state') == 'parked' then
    redis.call('HSET', provider, 'state', 'cooling', 'until', now)
  end
end
for _, held in ipairs(args.held) do
  if holds_step(question_at(held[1]), held[2], held[3]) then
    redis.call('ZADD', key('leases'), expiry, held[1] .. ':' .. held[2])
  end
end
for _, message in ipairs(args.received) do
  local ref = message[1] .. ':' .. message[2]
  local fields = redis.call('HMGET', question_at(ref).key, 'epoch', 'queue:' .. message[2])
  if number(fields[1]) == message[3] and redis.call('ZSCORE', key('queue', fields[2] or '', 'waiting'), ref) then
    redis.call('ZADD', key('leases'), expiry, ref)
  end
end
