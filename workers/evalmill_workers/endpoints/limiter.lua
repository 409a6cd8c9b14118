-- One endpoint's limits, over all workers. A worker reports how many requests it has in flight
-- and how many more it wants, and is told how many it may start. The counts are absolute, so a
-- lost call or a wiped Redis is put right by the next one.
local key, me = KEYS[1], 'worker:' .. ARGV[1]
local held, wanted = tonumber(ARGV[2]), tonumber(ARGV[3])
local answered, pushed_back = tonumber(ARGV[4]), tonumber(ARGV[5])
local most, spacing, lease = tonumber(ARGV[6]), tonumber(ARGV[7]), tonumber(ARGV[8])
local time = redis.call('TIME')
local now = time[1] + time[2] / 1e6

local limit, last_cut, next_start, others, in_flight = most, 0, 0, {}, held
local fields = redis.call('HGETALL', key)
local gone = {}
for i = 1, #fields, 2 do
  local name, a, b, c = fields[i], string.match(fields[i + 1], '(%S+) (%S+) (%S+)')
  a, b, c = tonumber(a), tonumber(b), tonumber(c)
  if name == 'pace' then
    limit, last_cut, next_start = math.min(a, most), b, c
  elseif name ~= me and c < now then
    gone[#gone + 1] = name
  elseif name ~= me and a + b > 0 then
    others[#others + 1] = {held = a, wanted = b}
    in_flight = in_flight + a
  end
end

-- Refusals come in bursts, and one burst earns one cut.
if pushed_back > 0 and now - last_cut > 0.25 then
  limit, last_cut = math.max(1, 0.8 * math.min(limit, in_flight + pushed_back)), now
end
limit = math.min(most, limit + answered * math.max(0.1, 1 / limit))

-- Past its equal share, a worker gets only what no other worker is waiting for.
local free, share = math.floor(limit) - in_flight, math.ceil(limit / (#others + 1))
local promised = 0
for _, other in ipairs(others) do
  promised = promised + math.max(0, math.min(share - other.held, other.wanted))
end
local granted = math.max(0, math.min(wanted, free, math.max(share - held, free - promised)))

local pause = #others > 0 and 0.02 or -1
if spacing > 0 and granted > 0 then
  next_start = math.max(next_start, now - 0.02)
  granted = math.max(0, math.min(granted, math.floor((now - next_start) / spacing) + 1))
  next_start = next_start + granted * spacing
  pause = math.max(0.001, next_start - now)
end

redis.call('HSET', key,
  'pace', string.format('%f %f %f', limit, last_cut, next_start),
  me, string.format('%d %d %f', held + granted, wanted - granted, now + lease))
for _, name in ipairs(gone) do redis.call('HDEL', key, name) end
redis.call('EXPIRE', key, math.ceil(math.max(600, 2 * spacing)))
return {granted, math.ceil(pause * 1000), math.floor(limit)}
