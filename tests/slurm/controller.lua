-- A stand-in for slurmctld's side of job_submit/lua. Like Slurm's, its logging takes a format.
local said = {}
local function say(kind)
    return function(...) said[#said + 1] = kind .. string.format(...) end
end
slurm = { SUCCESS = 0, ERROR = -1, log_user = say(""), log_error = say("error: "), log_info = say("info: ") }
partitions = { batch = { flag_default = 1, default_time = 60 }, gpu = { flag_default = 0, max_time = 600 } }

-- Prints one line: the result, the job's partitions afterwards, and all that was said.
function show(result, job)
    print((table.concat({ result, job.partition or "", table.concat(said, "|") }, "\t"):gsub("\n", "<LF>")))
    io.stdout:flush()
    said = {}
end

function submit(job)
    show(slurm_job_submit(job, partitions, 2001), job)
end

function modify(change, record, uid)
    show(slurm_job_modify(change, record, partitions, uid), change)
end
