-- One endpoint's limits, over all workers. A worker reports how many requests it has in flight
-- and how many more it wants, and is told how many it may start. The counts are absolute, so a
-- lost call or a wiped Redis is put right by the next one. The sums over the workers are kept, so
-- a call costs the same however many there are.
local key, me = KEYS[1], 'worker:' .. ARGV[1]
local held, wanted = tonumber(ARGV[2]), tonumber(ARGV[3])
local answered, answer_seconds = tonumber(ARGV[4]), tonumber(ARGV[5])
local pushed_back, pushback_seconds = tonumber(ARGV[6]), tonumber(ARGV[7])
local most, spacing, lease = tonumber(ARGV[8]), tonumber(ARGV[9]), tonumber(ARGV[10])
local time = redis.call('TIME')
local now = time[1] + time[2] / 1e6
local STEP_SECONDS, LONGEST_CALM, POLL_SECONDS, LONGEST_POLL = 0.5, 8, 0.02, 0.25

local function numbers(text)
  local found = {}
  for word in string.gmatch(text, '%S+') do found[#found + 1] = tonumber(word) end
  return unpack(found)
end

local stored = redis.call('HMGET', key, 'pace', 'sums', me)
local limit, next_start, crowded_since, changed, calm, lag, step =
  numbers(stored[1] or most .. ' 0 0 0 0 0 1')
local in_flight, workers, promised, summed = numbers(stored[2] or '0 0 0 0')
limit = math.min(limit, most)

local function count(sign, its_held, its_wanted, its_promise)
  in_flight, promised = in_flight + sign * its_held, promised + sign * its_promise
  if its_held + its_wanted > 0 then workers = workers + sign end
end

-- Once a second, one call sums anew, without the workers that have gone silent.
if math.abs(now - summed) > math.min(1, lease / 5) then
  in_flight, workers, promised, summed = 0, 0, 0, now
  local fields = redis.call('HGETALL', key)
  for i = 1, #fields, 2 do
    if fields[i] ~= me and string.sub(fields[i], 1, 7) == 'worker:' then
      local its_held, its_wanted, its_promise, lapses = numbers(fields[i + 1])
      if (lapses or 0) < now then
        redis.call('HDEL', key, fields[i])
      else
        count(1, its_held, its_wanted, its_promise)
      end
    end
  end
elseif stored[3] then
  count(-1, numbers(stored[3]))
end
in_flight = in_flight + held

-- A request that the server turns away takes its place with it. Places come back one for ten
-- answers, and, after a calm that grows with the trouble, in steps that double. Steps would outrun
-- the news of a timeout, so after one the limit grows only by how far answers stay below it.
local timed_out = lag > math.max(1, answer_seconds)
local gain = timed_out and 1 - 2 * answer_seconds / lag or 0.1
limit = math.min(most, limit + answered * math.max(gain, 1 / limit))
if pushed_back > 0 then
  if now - changed > 2 * LONGEST_CALM or step > 2 then crowded_since = now end
  limit, changed, lag, step = math.max(1, math.min(limit, in_flight)), now, pushback_seconds, 1
  calm = math.max(STEP_SECONDS, math.min(LONGEST_CALM, (now - crowded_since) / 2))
  if in_flight == 0 then next_start = math.max(next_start, now + STEP_SECONDS) end
elseif limit < most and not timed_out and wanted > 0 and in_flight >= math.floor(limit)
  and now - changed >= math.max(calm, lag) then
  limit, changed, calm, step = math.min(most, limit + step), now, STEP_SECONDS, 2 * step
end

-- Past its equal share, a worker gets only what no other worker is waiting for.
local free, share = math.floor(limit) - in_flight, math.ceil(limit / (workers + 1))
local granted = math.max(0, math.min(wanted, free, math.max(share - held, free - promised)))

local pause = limit < most and LONGEST_POLL or -1
if workers > 0 then
  pause = held < share and POLL_SECONDS or math.min(LONGEST_POLL, POLL_SECONDS * workers)
end
if granted > 0 and (spacing > 0 or next_start > now) then
  next_start = math.max(next_start, now - 0.02)
  local due = next_start > now and 0 or math.floor((now - next_start) / spacing) + 1
  granted = math.min(granted, due)
  next_start = next_start + granted * spacing
  pause = math.max(0.001, next_start - now)
end

held, wanted, in_flight = held + granted, wanted - granted, in_flight + granted
local promise = math.max(0, math.min(share - held, wanted))
if held + wanted > 0 then workers = workers + 1 end
redis.call('HSET', key,
  'pace', string.format('%f %f %f %f %f %f %f', limit, next_start, crowded_since, changed, calm,
    lag, math.min(step, most)),
  'sums', string.format('%d %d %d %f', in_flight, workers, promised + promise, summed),
  me, string.format('%d %d %d %f', held, wanted, promise, now + lease))
redis.call('EXPIRE', key, math.ceil(math.max(600, 2 * spacing)))
return {granted, math.ceil(pause * 1000), math.floor(limit), in_flight}
