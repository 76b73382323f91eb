-- hpcreport's gate for Slurm: refuses the jobs of a group that is stopped. It needs Lua 5.1 or later.
--
-- Save it as job_submit.lua beside slurm.conf, and set JobSubmitPlugins=lua. A site with a script of its own
-- saves it under another name, and calls it after its own changes to the job:
--
--   local gate = loadfile("/etc/slurm/hpcreport.lua")("module")
--   return gate.submit(job_desc, part_list, submit_uid)             -- at the end of slurm_job_submit
--   return gate.modify(job_desc, job_rec, part_list, modify_uid)    -- at the end of slurm_job_modify

-- `hpcreport slurmlimits --apply` replaces this file. It is read as data, and never run.
local gate = { file = "/var/lib/hpcreport-gate/cluster.gate" }

local DAY, LOG_EVERY, RETRY_EVERY, CLOCK_SKEW = 86400, 600, 10, 3600
local NO_VAL16, NO_VAL, INFINITE = 65534, 4294967294, 4294967295
local REFUSED = slurm.ESLURM_ACCOUNTING_POLICY or slurm.ERROR

local function split(text, separator)
    local parts = {}
    for part in (text .. separator):gmatch("([^" .. separator .. "]*)" .. separator) do
        parts[#parts + 1] = part
    end
    return parts
end

local function numbers(text)
    local found = {}
    for word in text:gmatch("%S+") do
        found[#found + 1] = tonumber(word)
    end
    return found
end

local function encoded(name)
    return (name:gsub("[^A-Za-z0-9_.~-]", function(char) return ("%%%02X"):format(char:byte()) end))
end

-- Spells an encoded name for people, and leaves its control characters encoded.
local function decoded(name)
    return (name:gsub("%%([2-9A-F]%x)", function(code) return string.char(tonumber(code, 16)) end))
end

local function named(text)
    return text ~= "" and text or nil
end

-- Slurm marks a number that is not set, or has no limit, by the largest values of its type.
local function set(number, unset)
    return number and number > 0 and number < (unset or NO_VAL) and number or nil
end

-- The file ------------------------------------------------------------------------------------------------

local function adler32(text)
    local low, high, byte = 1, 0, string.byte
    local whole = #text - #text % 8
    for at = 1, whole, 8 do
        local a, b, c, d, e, f, g, h = byte(text, at, at + 7)
        high = (high + 8 * (low + a) + 7 * b + 6 * c + 5 * d + 4 * e + 3 * f + 2 * g + h) % 65521
        low = (low + a + b + c + d + e + f + g + h) % 65521
    end
    for at = whole + 1, #text do
        low = (low + byte(text, at)) % 65521
        high = (high + low) % 65521
    end
    return high * 65536 + low
end

local kept = {}

-- Returns the file's lines by their keys, or nil and the reason. Only a file that has changed is read whole.
local function read_lines(file, now)
    local since, length, sum = (file:read(80) or ""):match("^hpcreport%-gate 1 (%d+) (%d+) (%d+)\n")
    if not since then
        return nil, "is damaged, or has another format than this script reads"
    end
    local start = #"hpcreport-gate 1   \n" + #since + #length + #sum
    if file:seek("end") ~= start + tonumber(length) then
        return nil, "is damaged: it is cut short or too long"
    end
    if now - tonumber(since) >= DAY then
        return nil, "is a day old, or rests on accounting that is stale"
    elseif tonumber(since) - now > CLOCK_SKEW then
        return nil, "was written in the future: check the clocks"
    end
    local stamp = length .. " " .. sum
    if kept.stamp ~= stamp or not kept.lines and now - kept.at >= RETRY_EVERY then
        file:seek("set", start)
        local text, lines = file:read(tonumber(length)) or "", nil
        if adler32(text) == tonumber(sum) then
            lines = {}
            for key, fields in text:gmatch("([^\t]*)\t([^\n]*)\n") do
                lines[key] = fields
            end
        end
        kept = { stamp = stamp, lines = lines, at = now }
    end
    return kept.lines, "is damaged: its checksum is wrong"
end

local logged, logged_at

local function let_pass(problem, now)
    if problem ~= logged or now - logged_at >= LOG_EVERY then
        logged, logged_at = problem, now
        slurm.log_error("%s", "hpcreport: jobs pass unchecked, since " .. problem)
    end
    return slurm.SUCCESS
end

-- The job -------------------------------------------------------------------------------------------------

local function default_partition(desc, partitions)
    local reserved = desc.reservation and slurm.reservations and slurm.reservations[desc.reservation]
    if reserved and named(reserved.partition) then
        return reserved.partition
    end
    for name, partition in pairs(partitions) do
        if partition.flag_default == 1 then
            return name
        end
    end
    return ""
end

-- Counts the tasks of an array such as 1,5-20:3%4.
local function array_tasks(indexes)
    local count = 0
    for range in (indexes or ""):gsub("%%.*", ""):gmatch("[^,]+") do
        local first, last, step = range:match("(%d+)%-(%d+):?(%d*)")
        count = count + (first and math.floor((last - first) / math.max(tonumber(step) or 1, 1)) or 0) + 1
    end
    return math.max(count, 1)
end

-- Returns the least that a job holds. `field` reads one field of it.
local function resources(field)
    local nodes, tasks = set(field("min_nodes")) or 1, set(field("num_tasks")) or 1
    tasks = math.max(tasks, nodes * (set(field("ntasks_per_node"), NO_VAL16) or 1))
    local cores = math.max(set(field("min_cpus")) or 1, tasks * (set(field("cpus_per_task"), NO_VAL16) or 1))
    local mebibytes = (field("min_mem_per_node") or 0) * nodes + (field("min_mem_per_cpu") or 0) * cores
    local held = { cores = cores, gibibytes = mebibytes / 1024, nodes = nodes, gpus = 0 }
    for _, per in ipairs({ { "job", 1 }, { "node", nodes }, { "socket", nodes }, { "task", tasks } }) do
        -- Releases spell it as gpu:a100:2, gres:gpu:a100:2 or gres/gpu:a100=2.
        for item in (field("tres_per_" .. per[1]) or ""):gmatch("[^,]+") do
            local words = split(item:gsub("^gres[:/]", ""):gsub("=", ":"), ":")
            local count = tonumber(words[#words]:match("^%d+$") or "")
            if (words[1] == "gpu" or words[1] == "shard") and count ~= 0 then
                held.gpu_type = (#words > (count and 2 or 1) and words[2]:lower()) or held.gpu_type or ""
                held.gpus = math.max(held.gpus, words[1] == "gpu" and (count or 1) * per[2] or 0)
            end
        end
    end
    return held
end

-- The verdict ---------------------------------------------------------------------------------------------

local function units_an_hour(formulas, held)
    local own
    for _, text in ipairs(split(formulas, ",")) do
        local each = numbers(text)
        own = held.nodes >= each[1] and held.cores >= each[2] and each or own
    end
    local cores, memory = own[3] * held.cores, own[4] * held.gibibytes
    local gpus, nodes = own[5] * held.gpus, own[6] * held.nodes
    if own[7] == 0 then
        return cores + memory + gpus + nodes
    end
    return own[8] == 1 and math.max(cores, memory, nodes) + gpus or math.max(cores, memory, gpus, nodes)
end

-- Returns for how many hours the allocations and limits of a verdict let the job run.
local function hours_left(verdict, left, held)
    local amounts = { held.cores, held.gibibytes, held.gpus, held.nodes, units_an_hour(verdict[3], held) }
    local hours = { allocation = 0, limit = math.huge, bill = math.huge }
    for at = 4, #verdict do
        local role, rest = verdict[at]:match("^(%a+) (.*)")
        local figures, hourly = numbers(rest), 0
        for number, amount in ipairs(amounts) do
            hourly = hourly + amount * figures[number + 1]
        end
        local own = left[figures[1]] == 0 and 0 or hourly > 0 and left[figures[1]] / hourly or math.huge
        hours[role] = role == "allocation" and hours[role] + own or math.min(hours[role], own)
    end
    return math.min(hours.limit, hours.allocation + (verdict[2] == "billed" and hours.bill or 0))
end

-- Returns why the job is refused in one partition and QOS, or nil, and for a lack of time the hours.
local function refusal(lines, standing, job, queue, qos)
    local held = job.held
    local gpus = held.gpu_type and (lines["gpus:" .. encoded(held.gpu_type)] or lines["gpus:%28other%29"]) or 0
    local at = 5 * (tonumber(lines["queue:" .. encoded(queue)] or 0) + tonumber(gpus)
        + tonumber(lines["qos:" .. encoded(qos:lower())] or 0))
    local number = tonumber(lines[standing[1]]:sub(at + 1, at + 5), 16)
    local verdict = split(lines[("%d"):format(number)], "\t")
    local where = (" in partition %s with QOS %s: "):format(decoded(encoded(queue)), decoded(encoded(qos)))
    if verdict[1] == "stop" then
        return "is stopped for jobs" .. where .. verdict[2] .. "."
    elseif verdict[1] == "time" then
        local partition = job.partitions[queue] or {}
        local default = job.minutes ~= INFINITE and set(partition.default_time)
        local hours = (set(job.minutes) or default or set(partition.max_time) or math.huge) / 60 * job.tasks
        local left = hours_left(verdict, numbers(standing[3]), held)
        -- What fits exactly must not fail by a rounding.
        if hours > left * (1 + 1e-9) then
            local asked = hours < math.huge and ("asks for %.2f hours"):format(hours) or "has no time limit"
            local figures = (" It %s, and what is left pays for %.2f hours."):format(
                asked, math.floor(left * 100) / 100)
            return "has too little left for this job" .. where .. "its time would pass what is left.", figures
        end
    end
end

-- Returns the standing of the job's group, or of the part of it that has payers of its own, and the group.
local function standing_of(lines, job, field, day)
    local group = split(lines["name:" .. encoded(job[field] or "")] or "\t", "\t")[day]
    for _, part in ipairs({ "project", "account", "user", "" }) do
        local name = part == "" and "" or job[part] and part .. " " .. job[part]
        local own = name and lines["group:" .. group .. ":" .. encoded(name)]
        local number = own and named(split(own, "\t")[day])
        if number then
            return split(lines[number], "\t"), group
        end
    end
end

local function judge(lines, job, desc, day, site)
    local standing, group = standing_of(lines, job, site[1], day)
    if not standing then
        return slurm.SUCCESS
    end
    -- With no default, Slurm takes an association's only QOS. Never ask `desc.assoc_qos` for that: it
    -- crashes slurmctld 24.11 when the user has no association with the account.
    local only = lines["only:" .. encoded(job.account) .. ":" .. encoded(job.user or "")]
    local open, reason, figures = {}, nil, nil
    for _, queue in ipairs(split(job.queues, ",")) do
        local own, hours
        for _, qos in ipairs(split(job.qos or only or "normal", ",")) do
            if not own then
                own, hours = refusal(lines, standing, job, queue, qos)
            end
        end
        open[#open + 1] = not own and queue or nil
        reason, figures = own or reason, own and (hours or "") or figures
    end
    if not reason then
        return slurm.SUCCESS
    end
    -- Slurm has yet to check that the user may use the account, and the balance is for its own users.
    local is_member = job.is_own
        or ("\t" .. lines["users:" .. group] .. "\t"):find("\t" .. encoded(job.user or "?") .. "\t", 1, true)
    local text = "Group " .. decoded(group) .. " " .. reason .. (is_member and figures .. " " .. standing[2] or "")
    if #open > 0 then
        desc.partition = table.concat(open, ",")
        slurm.log_user("%s", text .. " So the job waits only in " .. table.concat(open, ",") .. ".")
        return slurm.SUCCESS
    end
    slurm.log_user("%s", text .. " " .. site[4])
    return REFUSED
end

-- Judges the job that `describe` returns, if it returns one. No fault here may keep a job from running.
local function check(desc, describe)
    local now = os.time()
    local is_sound, result = pcall(function()
        local file, why = io.open(gate.file, "rb")
        if not file then
            return let_pass("its file can't be read: " .. why, now)
        end
        local lines, problem = read_lines(file, now)
        file:close()
        local site = lines and split(lines.site, "\t")
        if not site or now >= tonumber(site[3]) then
            return let_pass(gate.file .. " " .. (site and "is a day old" or problem), now)
        end
        if logged then
            logged = nil
            slurm.log_info("%s", "hpcreport: jobs are checked again")
        end
        local job = describe()
        if not job or job.account == "root" then
            return slurm.SUCCESS
        end
        return judge(lines, job, desc, now < tonumber(site[2]) and 1 or 2, site)
    end)
    return is_sound and result or let_pass("the script failed: " .. tostring(result), now)
end

function gate.submit(desc, partitions)
    return check(desc, function()
        local account = (named(desc.account) or desc.default_account or ""):lower()
        return {
            account = account,
            is_own = account == desc.default_account,
            user = desc.user_name,
            project = named(desc.wckey),
            queues = named(desc.partition) or default_partition(desc, partitions),
            qos = named(desc.qos) or desc.default_qos,
            minutes = set(desc.time_min) or desc.time_limit,
            tasks = array_tasks(desc.array_inx),
            held = resources(function(name) return desc[name] end),
            partitions = partitions,
        }
    end)
end

local MOVING = { "account", "partition", "qos", "wckey", "tres_per_job", "tres_per_node", "tres_per_task" }

-- Only a change that moves a job or makes it larger is judged, and root may make any.
function gate.modify(desc, record, partitions, uid)
    return check(desc, function()
        local function field(name)
            local new = desc[name]
            return type(new) == "number" and (set(new) or record[name]) or new or record[name]
        end
        local differs = false
        for _, name in ipairs(MOVING) do
            differs = differs or field(name) ~= record[name]
        end
        for _, name in ipairs({ "time_limit", "min_cpus", "min_nodes" }) do
            differs = differs or (set(desc[name]) or 0) > (record[name] or 0)
        end
        local account = (named(field("account")) or desc.default_account or ""):lower()
        return differs and uid ~= 0 and {
            account = account,
            is_own = account == record.account,
            user = record.user_name,
            project = named((field("wckey") or ""):gsub("^%*", "")),
            queues = named(field("partition")) or default_partition(desc, partitions),
            qos = named(field("qos")) or desc.default_qos,
            minutes = set(field("time_min")) or field("time_limit"),
            tasks = set(record.array_task_cnt) or 1,
            held = resources(field),
            partitions = partitions,
        }
    end)
end

if ... == "module" then
    return gate
end
slurm_job_submit, slurm_job_modify = gate.submit, gate.modify
return slurm.SUCCESS
