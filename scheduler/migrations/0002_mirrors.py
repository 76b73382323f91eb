"""The mirrors come last: Django builds every related model again for each table that it adds."""

import django.db.models.deletion
from django.db import migrations, models

import scheduler.models.cluster
import scheduler.models.fields


class Migration(migrations.Migration):
    dependencies = [("scheduler", "0001_initial")]

    operations = [
        migrations.CreateModel(
            name="GEJob",
            fields=[
                ("id", scheduler.models.fields.RecordIdField(primary_key=True, serialize=False)),
                ("import_id", models.IntegerField(verbose_name="import")),
                ("line", models.BigIntegerField()),
                (
                    "ge_qname",
                    scheduler.models.fields.NameField(
                        blank=True, max_length=255, null=True, verbose_name="qname"
                    ),
                ),
                (
                    "ge_hostname",
                    scheduler.models.fields.NameField(
                        blank=True, max_length=255, null=True, verbose_name="hostname"
                    ),
                ),
                (
                    "ge_group",
                    scheduler.models.fields.NameField(
                        blank=True, max_length=255, null=True, verbose_name="group"
                    ),
                ),
                (
                    "ge_owner",
                    scheduler.models.fields.NameField(
                        blank=True, max_length=255, null=True, verbose_name="owner"
                    ),
                ),
                (
                    "ge_job_name",
                    scheduler.models.fields.FreeTextField(blank=True, null=True, verbose_name="job name"),
                ),
                ("ge_job_number", models.BigIntegerField(blank=True, null=True, verbose_name="job number")),
                (
                    "ge_account",
                    scheduler.models.fields.NameField(
                        blank=True, max_length=255, null=True, verbose_name="account"
                    ),
                ),
                (
                    "ge_account_prio",
                    models.BigIntegerField(blank=True, null=True, verbose_name="account prio"),
                ),
                (
                    "ge_submission_time",
                    models.DateTimeField(blank=True, null=True, verbose_name="submission time"),
                ),
                ("ge_start_time", models.DateTimeField(blank=True, null=True, verbose_name="start time")),
                ("ge_end_time", models.DateTimeField(blank=True, null=True, verbose_name="end time")),
                ("ge_failed", models.BigIntegerField(blank=True, null=True, verbose_name="failed")),
                ("ge_exit_status", models.BigIntegerField(blank=True, null=True, verbose_name="exit status")),
                ("ge_ru_wallclock", models.FloatField(blank=True, null=True, verbose_name="ru wallclock")),
                ("ge_ru_utime", models.FloatField(blank=True, null=True, verbose_name="ru utime")),
                ("ge_ru_stime", models.FloatField(blank=True, null=True, verbose_name="ru stime")),
                ("ge_ru_maxrss", models.BigIntegerField(blank=True, null=True, verbose_name="ru maxrss")),
                ("ge_ru_ixrss", models.BigIntegerField(blank=True, null=True, verbose_name="ru ixrss")),
                ("ge_ru_ismrss", models.BigIntegerField(blank=True, null=True, verbose_name="ru ismrss")),
                ("ge_ru_idrss", models.BigIntegerField(blank=True, null=True, verbose_name="ru idrss")),
                ("ge_ru_isrss", models.BigIntegerField(blank=True, null=True, verbose_name="ru isrss")),
                ("ge_ru_minflt", models.BigIntegerField(blank=True, null=True, verbose_name="ru minflt")),
                ("ge_ru_majflt", models.BigIntegerField(blank=True, null=True, verbose_name="ru majflt")),
                ("ge_ru_nswap", models.BigIntegerField(blank=True, null=True, verbose_name="ru nswap")),
                ("ge_ru_inblock", models.BigIntegerField(blank=True, null=True, verbose_name="ru inblock")),
                ("ge_ru_oublock", models.BigIntegerField(blank=True, null=True, verbose_name="ru oublock")),
                ("ge_ru_msgsnd", models.BigIntegerField(blank=True, null=True, verbose_name="ru msgsnd")),
                ("ge_ru_msgrcv", models.BigIntegerField(blank=True, null=True, verbose_name="ru msgrcv")),
                ("ge_ru_nsignals", models.BigIntegerField(blank=True, null=True, verbose_name="ru nsignals")),
                ("ge_ru_nvcsw", models.BigIntegerField(blank=True, null=True, verbose_name="ru nvcsw")),
                ("ge_ru_nivcsw", models.BigIntegerField(blank=True, null=True, verbose_name="ru nivcsw")),
                (
                    "ge_project",
                    scheduler.models.fields.NameField(
                        blank=True, max_length=255, null=True, verbose_name="project"
                    ),
                ),
                (
                    "ge_department",
                    scheduler.models.fields.NameField(
                        blank=True, max_length=255, null=True, verbose_name="department"
                    ),
                ),
                (
                    "ge_granted_pe",
                    scheduler.models.fields.NameField(
                        blank=True, max_length=255, null=True, verbose_name="granted pe"
                    ),
                ),
                ("ge_slots", models.BigIntegerField(blank=True, null=True, verbose_name="slots")),
                ("ge_task_number", models.BigIntegerField(blank=True, null=True, verbose_name="task number")),
                ("ge_cpu", models.FloatField(blank=True, null=True, verbose_name="cpu")),
                ("ge_mem", models.FloatField(blank=True, null=True, verbose_name="mem")),
                ("ge_io", models.FloatField(blank=True, null=True, verbose_name="io")),
                (
                    "ge_category",
                    scheduler.models.fields.FreeTextField(blank=True, null=True, verbose_name="category"),
                ),
                ("ge_iow", models.FloatField(blank=True, null=True, verbose_name="iow")),
                (
                    "ge_pe_taskid",
                    scheduler.models.fields.NameField(
                        blank=True, max_length=255, null=True, verbose_name="pe taskid"
                    ),
                ),
                ("ge_maxvmem", models.BigIntegerField(blank=True, null=True, verbose_name="maxvmem")),
                ("ge_arid", models.BigIntegerField(blank=True, null=True, verbose_name="arid")),
                (
                    "ge_ar_submission_time",
                    models.DateTimeField(blank=True, null=True, verbose_name="ar submission time"),
                ),
                (
                    "ge_job_class",
                    scheduler.models.fields.FreeTextField(blank=True, null=True, verbose_name="job class"),
                ),
                (
                    "ge_qdel_info",
                    scheduler.models.fields.FreeTextField(blank=True, null=True, verbose_name="qdel info"),
                ),
                ("ge_maxrss", models.BigIntegerField(blank=True, null=True, verbose_name="maxrss")),
                ("ge_maxpss", models.BigIntegerField(blank=True, null=True, verbose_name="maxpss")),
                (
                    "ge_submit_host",
                    scheduler.models.fields.FreeTextField(blank=True, null=True, verbose_name="submit host"),
                ),
                ("ge_cwd", scheduler.models.fields.FreeTextField(blank=True, null=True, verbose_name="cwd")),
                (
                    "ge_submit_cmd",
                    scheduler.models.fields.FreeTextField(blank=True, null=True, verbose_name="submit cmd"),
                ),
                ("ge_wallclock", models.FloatField(blank=True, null=True, verbose_name="wallclock")),
                ("ge_ioops", models.BigIntegerField(blank=True, null=True, verbose_name="ioops")),
                (
                    "cluster",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="scheduler.cluster",
                    ),
                ),
            ],
            options={
                "verbose_name": "Grid Engine job",
                "db_table": "ge_jobs",
                "indexes": [models.Index(fields=["cluster", "ge_job_number"], name="ge_jobs_number")],
            },
        ),
        migrations.CreateModel(
            name="GETask",
            fields=[
                ("id", scheduler.models.fields.RecordIdField(primary_key=True, serialize=False)),
                ("import_id", models.IntegerField(verbose_name="import")),
                ("line", models.BigIntegerField()),
                (
                    "ge_qname",
                    scheduler.models.fields.NameField(
                        blank=True, max_length=255, null=True, verbose_name="qname"
                    ),
                ),
                (
                    "ge_hostname",
                    scheduler.models.fields.NameField(
                        blank=True, max_length=255, null=True, verbose_name="hostname"
                    ),
                ),
                (
                    "ge_group",
                    scheduler.models.fields.NameField(
                        blank=True, max_length=255, null=True, verbose_name="group"
                    ),
                ),
                (
                    "ge_owner",
                    scheduler.models.fields.NameField(
                        blank=True, max_length=255, null=True, verbose_name="owner"
                    ),
                ),
                (
                    "ge_job_name",
                    scheduler.models.fields.FreeTextField(blank=True, null=True, verbose_name="job name"),
                ),
                ("ge_job_number", models.BigIntegerField(blank=True, null=True, verbose_name="job number")),
                (
                    "ge_account",
                    scheduler.models.fields.NameField(
                        blank=True, max_length=255, null=True, verbose_name="account"
                    ),
                ),
                (
                    "ge_account_prio",
                    models.BigIntegerField(blank=True, null=True, verbose_name="account prio"),
                ),
                (
                    "ge_submission_time",
                    models.DateTimeField(blank=True, null=True, verbose_name="submission time"),
                ),
                ("ge_start_time", models.DateTimeField(blank=True, null=True, verbose_name="start time")),
                ("ge_end_time", models.DateTimeField(blank=True, null=True, verbose_name="end time")),
                ("ge_failed", models.BigIntegerField(blank=True, null=True, verbose_name="failed")),
                ("ge_exit_status", models.BigIntegerField(blank=True, null=True, verbose_name="exit status")),
                ("ge_ru_wallclock", models.FloatField(blank=True, null=True, verbose_name="ru wallclock")),
                ("ge_ru_utime", models.FloatField(blank=True, null=True, verbose_name="ru utime")),
                ("ge_ru_stime", models.FloatField(blank=True, null=True, verbose_name="ru stime")),
                ("ge_ru_maxrss", models.BigIntegerField(blank=True, null=True, verbose_name="ru maxrss")),
                ("ge_ru_ixrss", models.BigIntegerField(blank=True, null=True, verbose_name="ru ixrss")),
                ("ge_ru_ismrss", models.BigIntegerField(blank=True, null=True, verbose_name="ru ismrss")),
                ("ge_ru_idrss", models.BigIntegerField(blank=True, null=True, verbose_name="ru idrss")),
                ("ge_ru_isrss", models.BigIntegerField(blank=True, null=True, verbose_name="ru isrss")),
                ("ge_ru_minflt", models.BigIntegerField(blank=True, null=True, verbose_name="ru minflt")),
                ("ge_ru_majflt", models.BigIntegerField(blank=True, null=True, verbose_name="ru majflt")),
                ("ge_ru_nswap", models.BigIntegerField(blank=True, null=True, verbose_name="ru nswap")),
                ("ge_ru_inblock", models.BigIntegerField(blank=True, null=True, verbose_name="ru inblock")),
                ("ge_ru_oublock", models.BigIntegerField(blank=True, null=True, verbose_name="ru oublock")),
                ("ge_ru_msgsnd", models.BigIntegerField(blank=True, null=True, verbose_name="ru msgsnd")),
                ("ge_ru_msgrcv", models.BigIntegerField(blank=True, null=True, verbose_name="ru msgrcv")),
                ("ge_ru_nsignals", models.BigIntegerField(blank=True, null=True, verbose_name="ru nsignals")),
                ("ge_ru_nvcsw", models.BigIntegerField(blank=True, null=True, verbose_name="ru nvcsw")),
                ("ge_ru_nivcsw", models.BigIntegerField(blank=True, null=True, verbose_name="ru nivcsw")),
                (
                    "ge_project",
                    scheduler.models.fields.NameField(
                        blank=True, max_length=255, null=True, verbose_name="project"
                    ),
                ),
                (
                    "ge_department",
                    scheduler.models.fields.NameField(
                        blank=True, max_length=255, null=True, verbose_name="department"
                    ),
                ),
                (
                    "ge_granted_pe",
                    scheduler.models.fields.NameField(
                        blank=True, max_length=255, null=True, verbose_name="granted pe"
                    ),
                ),
                ("ge_slots", models.BigIntegerField(blank=True, null=True, verbose_name="slots")),
                ("ge_task_number", models.BigIntegerField(blank=True, null=True, verbose_name="task number")),
                ("ge_cpu", models.FloatField(blank=True, null=True, verbose_name="cpu")),
                ("ge_mem", models.FloatField(blank=True, null=True, verbose_name="mem")),
                ("ge_io", models.FloatField(blank=True, null=True, verbose_name="io")),
                (
                    "ge_category",
                    scheduler.models.fields.FreeTextField(blank=True, null=True, verbose_name="category"),
                ),
                ("ge_iow", models.FloatField(blank=True, null=True, verbose_name="iow")),
                (
                    "ge_pe_taskid",
                    scheduler.models.fields.NameField(
                        blank=True, max_length=255, null=True, verbose_name="pe taskid"
                    ),
                ),
                ("ge_maxvmem", models.BigIntegerField(blank=True, null=True, verbose_name="maxvmem")),
                ("ge_arid", models.BigIntegerField(blank=True, null=True, verbose_name="arid")),
                (
                    "ge_ar_submission_time",
                    models.DateTimeField(blank=True, null=True, verbose_name="ar submission time"),
                ),
                (
                    "ge_job_class",
                    scheduler.models.fields.FreeTextField(blank=True, null=True, verbose_name="job class"),
                ),
                (
                    "ge_qdel_info",
                    scheduler.models.fields.FreeTextField(blank=True, null=True, verbose_name="qdel info"),
                ),
                ("ge_maxrss", models.BigIntegerField(blank=True, null=True, verbose_name="maxrss")),
                ("ge_maxpss", models.BigIntegerField(blank=True, null=True, verbose_name="maxpss")),
                (
                    "ge_submit_host",
                    scheduler.models.fields.FreeTextField(blank=True, null=True, verbose_name="submit host"),
                ),
                ("ge_cwd", scheduler.models.fields.FreeTextField(blank=True, null=True, verbose_name="cwd")),
                (
                    "ge_submit_cmd",
                    scheduler.models.fields.FreeTextField(blank=True, null=True, verbose_name="submit cmd"),
                ),
                ("ge_wallclock", models.FloatField(blank=True, null=True, verbose_name="wallclock")),
                ("ge_ioops", models.BigIntegerField(blank=True, null=True, verbose_name="ioops")),
                (
                    "cluster",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="scheduler.cluster",
                    ),
                ),
            ],
            options={
                "verbose_name": "Grid Engine parallel task",
                "db_table": "ge_tasks",
                "indexes": [models.Index(fields=["cluster", "ge_job_number"], name="ge_tasks_number")],
            },
        ),
        migrations.CreateModel(
            name="LLJob",
            fields=[
                ("id", scheduler.models.fields.RecordIdField(primary_key=True, serialize=False)),
                ("import_id", models.IntegerField(verbose_name="import")),
                ("line", models.BigIntegerField()),
                ("job_number", models.BigIntegerField(blank=True, null=True, verbose_name="job number")),
                (
                    "from_host",
                    scheduler.models.fields.NameField(
                        blank=True, max_length=255, null=True, verbose_name="from host"
                    ),
                ),
                (
                    "job_name",
                    scheduler.models.fields.FreeTextField(blank=True, null=True, verbose_name="job name"),
                ),
                (
                    "owner",
                    scheduler.models.fields.NameField(
                        blank=True, max_length=255, null=True, verbose_name="owner"
                    ),
                ),
                (
                    "groupname",
                    scheduler.models.fields.NameField(
                        blank=True, max_length=255, null=True, verbose_name="groupname"
                    ),
                ),
                ("q_date", models.DateTimeField(blank=True, null=True, verbose_name="q date")),
                (
                    "submit_host",
                    scheduler.models.fields.NameField(
                        blank=True, max_length=255, null=True, verbose_name="submit host"
                    ),
                ),
                ("uid", models.BigIntegerField(blank=True, null=True, verbose_name="uid")),
                ("gid", models.BigIntegerField(blank=True, null=True, verbose_name="gid")),
                ("step_count", models.BigIntegerField(blank=True, null=True, verbose_name="step count")),
                (
                    "cluster",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="scheduler.cluster",
                    ),
                ),
            ],
            options={
                "verbose_name": "LoadLeveler job",
                "db_table": "ll_jobs",
                "indexes": [models.Index(fields=["cluster", "job_number"], name="ll_jobs_number")],
            },
        ),
        migrations.CreateModel(
            name="LLNode",
            fields=[
                ("id", scheduler.models.fields.RecordIdField(primary_key=True, serialize=False)),
                ("import_id", models.IntegerField(verbose_name="import")),
                ("line", models.BigIntegerField()),
                (
                    "nodename",
                    scheduler.models.fields.NameField(
                        blank=True, max_length=255, null=True, verbose_name="nodename"
                    ),
                ),
                (
                    "state",
                    scheduler.models.fields.NameField(
                        blank=True, max_length=255, null=True, verbose_name="state"
                    ),
                ),
                (
                    "arch",
                    scheduler.models.fields.NameField(
                        blank=True, max_length=255, null=True, verbose_name="arch"
                    ),
                ),
                (
                    "opsys",
                    scheduler.models.fields.NameField(
                        blank=True, max_length=255, null=True, verbose_name="opsys"
                    ),
                ),
                ("cpus", models.BigIntegerField(blank=True, null=True, verbose_name="cpus")),
                ("memory", models.BigIntegerField(blank=True, null=True, verbose_name="memory")),
                (
                    "virtual_memory",
                    models.BigIntegerField(blank=True, null=True, verbose_name="virtual memory"),
                ),
                ("disk", models.BigIntegerField(blank=True, null=True, verbose_name="disk")),
                ("max_starters", models.BigIntegerField(blank=True, null=True, verbose_name="max starters")),
                ("pool", models.BigIntegerField(blank=True, null=True, verbose_name="pool")),
                ("keywordidle", models.BigIntegerField(blank=True, null=True, verbose_name="keywordidle")),
                ("totaljobs", models.BigIntegerField(blank=True, null=True, verbose_name="totaljobs")),
                ("loadavg", models.FloatField(blank=True, null=True, verbose_name="loadavg")),
                ("speed", models.FloatField(blank=True, null=True, verbose_name="speed")),
                ("adapter", models.JSONField(blank=True, null=True, verbose_name="adapter")),
                ("feature", models.JSONField(blank=True, null=True, verbose_name="feature")),
                ("job_class", models.JSONField(blank=True, null=True, verbose_name="job class")),
                ("initiators", models.JSONField(blank=True, null=True, verbose_name="initiators")),
                ("steplist", models.JSONField(blank=True, null=True, verbose_name="steplist")),
                ("version_num", models.BigIntegerField(blank=True, null=True, verbose_name="version num")),
                (
                    "configtimestamp",
                    models.DateTimeField(blank=True, null=True, verbose_name="configtimestamp"),
                ),
                ("time_stamp", models.DateTimeField(blank=True, null=True, verbose_name="time stamp")),
                ("observed_at", models.DateTimeField(blank=True, null=True, verbose_name="observed at")),
                ("cpu_history", models.JSONField(blank=True, null=True, verbose_name="cpu history")),
                ("name_key", models.BigIntegerField(blank=True, null=True, verbose_name="name key")),
                (
                    "cluster",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="scheduler.cluster",
                    ),
                ),
            ],
            options={
                "verbose_name": "LoadLeveler node",
                "db_table": "ll_nodes",
                "indexes": [models.Index(fields=["cluster", "name_key"], name="ll_nodes_name")],
            },
        ),
        migrations.CreateModel(
            name="LLStep",
            fields=[
                ("id", scheduler.models.fields.RecordIdField(primary_key=True, serialize=False)),
                ("import_id", models.IntegerField(verbose_name="import")),
                ("line", models.BigIntegerField()),
                ("job_number", models.BigIntegerField(blank=True, null=True, verbose_name="job number")),
                (
                    "from_host",
                    scheduler.models.fields.NameField(
                        blank=True, max_length=255, null=True, verbose_name="from host"
                    ),
                ),
                (
                    "job_name",
                    scheduler.models.fields.FreeTextField(blank=True, null=True, verbose_name="job name"),
                ),
                (
                    "owner",
                    scheduler.models.fields.NameField(
                        blank=True, max_length=255, null=True, verbose_name="owner"
                    ),
                ),
                (
                    "groupname",
                    scheduler.models.fields.NameField(
                        blank=True, max_length=255, null=True, verbose_name="groupname"
                    ),
                ),
                ("q_date", models.DateTimeField(blank=True, null=True, verbose_name="q date")),
                ("proc", models.BigIntegerField(blank=True, null=True, verbose_name="proc")),
                (
                    "step_name",
                    scheduler.models.fields.FreeTextField(blank=True, null=True, verbose_name="step name"),
                ),
                (
                    "status",
                    scheduler.models.fields.NameField(
                        blank=True, max_length=255, null=True, verbose_name="status"
                    ),
                ),
                (
                    "stepclass",
                    scheduler.models.fields.NameField(
                        blank=True, max_length=255, null=True, verbose_name="stepclass"
                    ),
                ),
                (
                    "group_name",
                    scheduler.models.fields.NameField(
                        blank=True, max_length=255, null=True, verbose_name="group name"
                    ),
                ),
                (
                    "account_no",
                    scheduler.models.fields.NameField(
                        blank=True, max_length=255, null=True, verbose_name="account no"
                    ),
                ),
                ("start_date", models.DateTimeField(blank=True, null=True, verbose_name="start date")),
                (
                    "eligibility_time",
                    models.DateTimeField(blank=True, null=True, verbose_name="eligibility time"),
                ),
                ("dispatch_time", models.DateTimeField(blank=True, null=True, verbose_name="dispatch time")),
                ("start_time", models.DateTimeField(blank=True, null=True, verbose_name="start time")),
                (
                    "completion_date",
                    models.DateTimeField(blank=True, null=True, verbose_name="completion date"),
                ),
                (
                    "completion_code",
                    models.BigIntegerField(blank=True, null=True, verbose_name="completion code"),
                ),
                ("start_count", models.BigIntegerField(blank=True, null=True, verbose_name="start count")),
                ("flags", models.BigIntegerField(blank=True, null=True, verbose_name="flags")),
                ("parallel", models.BooleanField(blank=True, null=True, verbose_name="parallel")),
                ("whole_nodes", models.BigIntegerField(blank=True, null=True, verbose_name="whole nodes")),
                (
                    "min_processors",
                    models.BigIntegerField(blank=True, null=True, verbose_name="min processors"),
                ),
                (
                    "max_processors",
                    models.BigIntegerField(blank=True, null=True, verbose_name="max processors"),
                ),
                (
                    "num_processors",
                    models.BigIntegerField(blank=True, null=True, verbose_name="num processors"),
                ),
                ("host_count", models.BigIntegerField(blank=True, null=True, verbose_name="host count")),
                ("tasks", models.BigIntegerField(blank=True, null=True, verbose_name="tasks")),
                ("task_cpus", models.BigIntegerField(blank=True, null=True, verbose_name="task cpus")),
                (
                    "cpus_requested",
                    models.BigIntegerField(blank=True, null=True, verbose_name="cpus requested"),
                ),
                ("processor_list", models.JSONField(blank=True, null=True, verbose_name="processor list")),
                (
                    "memory_requested",
                    models.BigIntegerField(blank=True, null=True, verbose_name="memory requested"),
                ),
                (
                    "virtual_memory_requested",
                    models.BigIntegerField(blank=True, null=True, verbose_name="virtual memory requested"),
                ),
                ("image_size", models.BigIntegerField(blank=True, null=True, verbose_name="image size")),
                ("exec_size", models.BigIntegerField(blank=True, null=True, verbose_name="exec size")),
                (
                    "adapter_used_memory",
                    models.BigIntegerField(blank=True, null=True, verbose_name="adapter used memory"),
                ),
                (
                    "adapter_req_count",
                    models.BigIntegerField(blank=True, null=True, verbose_name="adapter req count"),
                ),
                (
                    "large_page",
                    scheduler.models.fields.FreeTextField(blank=True, null=True, verbose_name="large page"),
                ),
                (
                    "requirements",
                    scheduler.models.fields.FreeTextField(blank=True, null=True, verbose_name="requirements"),
                ),
                (
                    "preferences",
                    scheduler.models.fields.FreeTextField(blank=True, null=True, verbose_name="preferences"),
                ),
                (
                    "dependency",
                    scheduler.models.fields.FreeTextField(blank=True, null=True, verbose_name="dependency"),
                ),
                (
                    "comment",
                    scheduler.models.fields.FreeTextField(blank=True, null=True, verbose_name="comment"),
                ),
                ("cmd", scheduler.models.fields.FreeTextField(blank=True, null=True, verbose_name="cmd")),
                ("args", scheduler.models.fields.FreeTextField(blank=True, null=True, verbose_name="args")),
                ("env", scheduler.models.fields.FreeTextField(blank=True, null=True, verbose_name="env")),
                ("stdin", scheduler.models.fields.FreeTextField(blank=True, null=True, verbose_name="stdin")),
                (
                    "stdout",
                    scheduler.models.fields.FreeTextField(blank=True, null=True, verbose_name="stdout"),
                ),
                (
                    "stderr",
                    scheduler.models.fields.FreeTextField(blank=True, null=True, verbose_name="stderr"),
                ),
                ("iwd", scheduler.models.fields.FreeTextField(blank=True, null=True, verbose_name="iwd")),
                ("shell", scheduler.models.fields.FreeTextField(blank=True, null=True, verbose_name="shell")),
                (
                    "notify_user",
                    scheduler.models.fields.FreeTextField(blank=True, null=True, verbose_name="notify user"),
                ),
                (
                    "notification",
                    scheduler.models.fields.FreeTextField(blank=True, null=True, verbose_name="notification"),
                ),
                (
                    "tracker",
                    scheduler.models.fields.FreeTextField(blank=True, null=True, verbose_name="tracker"),
                ),
                (
                    "tracker_arg",
                    scheduler.models.fields.FreeTextField(blank=True, null=True, verbose_name="tracker arg"),
                ),
                ("prio", models.BigIntegerField(blank=True, null=True, verbose_name="prio")),
                ("user_sysprio", models.BigIntegerField(blank=True, null=True, verbose_name="user sysprio")),
                (
                    "group_sysprio",
                    models.BigIntegerField(blank=True, null=True, verbose_name="group sysprio"),
                ),
                (
                    "class_sysprio",
                    models.BigIntegerField(blank=True, null=True, verbose_name="class sysprio"),
                ),
                ("number", models.BigIntegerField(blank=True, null=True, verbose_name="number")),
                (
                    "cpu_hard_limit",
                    models.BigIntegerField(blank=True, null=True, verbose_name="cpu hard limit"),
                ),
                (
                    "cpu_soft_limit",
                    models.BigIntegerField(blank=True, null=True, verbose_name="cpu soft limit"),
                ),
                (
                    "data_hard_limit",
                    models.BigIntegerField(blank=True, null=True, verbose_name="data hard limit"),
                ),
                (
                    "data_soft_limit",
                    models.BigIntegerField(blank=True, null=True, verbose_name="data soft limit"),
                ),
                (
                    "core_hard_limit",
                    models.BigIntegerField(blank=True, null=True, verbose_name="core hard limit"),
                ),
                (
                    "core_soft_limit",
                    models.BigIntegerField(blank=True, null=True, verbose_name="core soft limit"),
                ),
                (
                    "file_hard_limit",
                    models.BigIntegerField(blank=True, null=True, verbose_name="file hard limit"),
                ),
                (
                    "file_soft_limit",
                    models.BigIntegerField(blank=True, null=True, verbose_name="file soft limit"),
                ),
                (
                    "rss_hard_limit",
                    models.BigIntegerField(blank=True, null=True, verbose_name="rss hard limit"),
                ),
                (
                    "rss_soft_limit",
                    models.BigIntegerField(blank=True, null=True, verbose_name="rss soft limit"),
                ),
                (
                    "stack_hard_limit",
                    models.BigIntegerField(blank=True, null=True, verbose_name="stack hard limit"),
                ),
                (
                    "stack_soft_limit",
                    models.BigIntegerField(blank=True, null=True, verbose_name="stack soft limit"),
                ),
                (
                    "step_cpu_hard_limit",
                    models.BigIntegerField(blank=True, null=True, verbose_name="step cpu hard limit"),
                ),
                (
                    "step_cpu_soft_limit",
                    models.BigIntegerField(blank=True, null=True, verbose_name="step cpu soft limit"),
                ),
                (
                    "wall_clk_hard_limit",
                    models.BigIntegerField(blank=True, null=True, verbose_name="wall clk hard limit"),
                ),
                (
                    "wall_clk_soft_limit",
                    models.BigIntegerField(blank=True, null=True, verbose_name="wall clk soft limit"),
                ),
                (
                    "ckpt_hard_limit",
                    models.BigIntegerField(blank=True, null=True, verbose_name="ckpt hard limit"),
                ),
                (
                    "ckpt_soft_limit",
                    models.BigIntegerField(blank=True, null=True, verbose_name="ckpt soft limit"),
                ),
                ("nqs_info", models.JSONField(blank=True, null=True, verbose_name="nqs info")),
                ("starter_rusage", models.JSONField(blank=True, null=True, verbose_name="starter rusage")),
                ("step_rusage", models.JSONField(blank=True, null=True, verbose_name="step rusage")),
                ("mach_usage", models.JSONField(blank=True, null=True, verbose_name="mach usage")),
                (
                    "good_ckpt_start_time",
                    models.DateTimeField(blank=True, null=True, verbose_name="good ckpt start time"),
                ),
                (
                    "accum_ckpt_time",
                    models.BigIntegerField(blank=True, null=True, verbose_name="accum ckpt time"),
                ),
                (
                    "ckpt_dir",
                    scheduler.models.fields.FreeTextField(blank=True, null=True, verbose_name="ckpt dir"),
                ),
                (
                    "ckpt_file",
                    scheduler.models.fields.FreeTextField(blank=True, null=True, verbose_name="ckpt file"),
                ),
                ("observed_at", models.DateTimeField(blank=True, null=True, verbose_name="observed at")),
                ("running_until", models.DateTimeField(blank=True, null=True, verbose_name="running until")),
                ("waiting_at", models.DateTimeField(blank=True, null=True, verbose_name="waiting at")),
                ("local_times", models.BooleanField(blank=True, null=True, verbose_name="local times")),
                (
                    "guessed_times",
                    models.BigIntegerField(blank=True, null=True, verbose_name="guessed times"),
                ),
                (
                    "cluster",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="scheduler.cluster",
                    ),
                ),
            ],
            options={
                "verbose_name": "LoadLeveler step",
                "db_table": "ll_steps",
                "indexes": [
                    models.Index(fields=["cluster", "job_number"], name="ll_steps_number"),
                    models.Index(fields=["cluster", "whole_nodes"], name="ll_steps_whole_nodes"),
                ],
            },
        ),
        migrations.CreateModel(
            name="SlurmJob",
            fields=[
                ("id", scheduler.models.fields.RecordIdField(primary_key=True, serialize=False)),
                ("import_id", models.IntegerField(verbose_name="import")),
                ("line", models.BigIntegerField()),
                ("job_id", models.BigIntegerField(blank=True, null=True, verbose_name="job id")),
                (
                    "printed_id",
                    scheduler.models.fields.NameField(
                        blank=True, max_length=255, null=True, verbose_name="printed id"
                    ),
                ),
                ("job_number", models.BigIntegerField(blank=True, null=True, verbose_name="job number")),
                ("array_job_id", models.BigIntegerField(blank=True, null=True, verbose_name="array job id")),
                (
                    "array_task_id",
                    models.BigIntegerField(blank=True, null=True, verbose_name="array task id"),
                ),
                ("het_job_id", models.BigIntegerField(blank=True, null=True, verbose_name="het job id")),
                (
                    "het_job_offset",
                    models.BigIntegerField(blank=True, null=True, verbose_name="het job offset"),
                ),
                ("user_id", models.BigIntegerField(blank=True, null=True, verbose_name="user id")),
                ("group_id", models.BigIntegerField(blank=True, null=True, verbose_name="group id")),
                (
                    "array_task_str",
                    scheduler.models.fields.FreeTextField(
                        blank=True, null=True, verbose_name="array task str"
                    ),
                ),
                ("name", scheduler.models.fields.FreeTextField(blank=True, null=True, verbose_name="name")),
                (
                    "user_name",
                    scheduler.models.fields.NameField(
                        blank=True, max_length=255, null=True, verbose_name="user name"
                    ),
                ),
                (
                    "group_name",
                    scheduler.models.fields.NameField(
                        blank=True, max_length=255, null=True, verbose_name="group name"
                    ),
                ),
                (
                    "account",
                    scheduler.models.fields.NameField(
                        blank=True, max_length=255, null=True, verbose_name="account"
                    ),
                ),
                (
                    "partition",
                    scheduler.models.fields.NameField(
                        blank=True, max_length=255, null=True, verbose_name="partition"
                    ),
                ),
                (
                    "qos",
                    scheduler.models.fields.NameField(
                        blank=True, max_length=255, null=True, verbose_name="qos"
                    ),
                ),
                (
                    "wckey",
                    scheduler.models.fields.NameField(
                        blank=True, max_length=255, null=True, verbose_name="wckey"
                    ),
                ),
                (
                    "job_state",
                    scheduler.models.fields.NameField(
                        blank=True, max_length=255, null=True, verbose_name="job state"
                    ),
                ),
                (
                    "state_reason",
                    scheduler.models.fields.FreeTextField(blank=True, null=True, verbose_name="state reason"),
                ),
                ("submit_time", models.DateTimeField(blank=True, null=True, verbose_name="submit time")),
                ("eligible_time", models.DateTimeField(blank=True, null=True, verbose_name="eligible time")),
                ("start_time", models.DateTimeField(blank=True, null=True, verbose_name="start time")),
                ("end_time", models.DateTimeField(blank=True, null=True, verbose_name="end time")),
                ("elapsed", models.BigIntegerField(blank=True, null=True, verbose_name="elapsed")),
                ("suspended", models.BigIntegerField(blank=True, null=True, verbose_name="suspended")),
                ("time_limit", models.BigIntegerField(blank=True, null=True, verbose_name="time limit")),
                ("num_cpus", models.BigIntegerField(blank=True, null=True, verbose_name="num cpus")),
                ("num_nodes", models.BigIntegerField(blank=True, null=True, verbose_name="num nodes")),
                ("num_tasks", models.BigIntegerField(blank=True, null=True, verbose_name="num tasks")),
                ("req_cpus", models.BigIntegerField(blank=True, null=True, verbose_name="req cpus")),
                ("priority", models.BigIntegerField(blank=True, null=True, verbose_name="priority")),
                ("nice", models.BigIntegerField(blank=True, null=True, verbose_name="nice")),
                ("restart_cnt", models.BigIntegerField(blank=True, null=True, verbose_name="restart cnt")),
                ("nodes", scheduler.models.fields.FreeTextField(blank=True, null=True, verbose_name="nodes")),
                (
                    "sched_nodes",
                    scheduler.models.fields.FreeTextField(blank=True, null=True, verbose_name="sched nodes"),
                ),
                (
                    "req_nodes",
                    scheduler.models.fields.FreeTextField(blank=True, null=True, verbose_name="req nodes"),
                ),
                (
                    "exc_nodes",
                    scheduler.models.fields.FreeTextField(blank=True, null=True, verbose_name="exc nodes"),
                ),
                (
                    "tres_alloc_str",
                    scheduler.models.fields.FreeTextField(
                        blank=True, null=True, verbose_name="tres alloc str"
                    ),
                ),
                (
                    "tres_req_str",
                    scheduler.models.fields.FreeTextField(blank=True, null=True, verbose_name="tres req str"),
                ),
                (
                    "req_mem",
                    scheduler.models.fields.NameField(
                        blank=True, max_length=255, null=True, verbose_name="req mem"
                    ),
                ),
                (
                    "exit_code",
                    scheduler.models.fields.NameField(
                        blank=True, max_length=255, null=True, verbose_name="exit code"
                    ),
                ),
                (
                    "derived_ec",
                    scheduler.models.fields.NameField(
                        blank=True, max_length=255, null=True, verbose_name="derived ec"
                    ),
                ),
                (
                    "resv_name",
                    scheduler.models.fields.NameField(
                        blank=True, max_length=255, null=True, verbose_name="resv name"
                    ),
                ),
                (
                    "batch_host",
                    scheduler.models.fields.NameField(
                        blank=True, max_length=255, null=True, verbose_name="batch host"
                    ),
                ),
                (
                    "alloc_node",
                    scheduler.models.fields.NameField(
                        blank=True, max_length=255, null=True, verbose_name="alloc node"
                    ),
                ),
                ("total_cpu", models.FloatField(blank=True, null=True, verbose_name="total cpu")),
                ("flags", scheduler.models.fields.FreeTextField(blank=True, null=True, verbose_name="flags")),
                (
                    "comment",
                    scheduler.models.fields.FreeTextField(blank=True, null=True, verbose_name="comment"),
                ),
                (
                    "admin_comment",
                    scheduler.models.fields.FreeTextField(
                        blank=True, null=True, verbose_name="admin comment"
                    ),
                ),
                (
                    "features",
                    scheduler.models.fields.FreeTextField(blank=True, null=True, verbose_name="features"),
                ),
                (
                    "dependency",
                    scheduler.models.fields.FreeTextField(blank=True, null=True, verbose_name="dependency"),
                ),
                (
                    "licenses",
                    scheduler.models.fields.FreeTextField(blank=True, null=True, verbose_name="licenses"),
                ),
                (
                    "network",
                    scheduler.models.fields.FreeTextField(blank=True, null=True, verbose_name="network"),
                ),
                (
                    "work_dir",
                    scheduler.models.fields.FreeTextField(blank=True, null=True, verbose_name="work dir"),
                ),
                (
                    "command",
                    scheduler.models.fields.FreeTextField(blank=True, null=True, verbose_name="command"),
                ),
                (
                    "submit_line",
                    scheduler.models.fields.FreeTextField(blank=True, null=True, verbose_name="submit line"),
                ),
                (
                    "std_in",
                    scheduler.models.fields.FreeTextField(blank=True, null=True, verbose_name="std in"),
                ),
                (
                    "std_out",
                    scheduler.models.fields.FreeTextField(blank=True, null=True, verbose_name="std out"),
                ),
                (
                    "std_err",
                    scheduler.models.fields.FreeTextField(blank=True, null=True, verbose_name="std err"),
                ),
                ("accounted", models.BooleanField(blank=True, null=True, verbose_name="accounted")),
                ("observed_at", models.DateTimeField(blank=True, null=True, verbose_name="observed at")),
                ("local_times", models.BooleanField(blank=True, null=True, verbose_name="local times")),
                (
                    "guessed_times",
                    models.BigIntegerField(blank=True, null=True, verbose_name="guessed times"),
                ),
                (
                    "other_submit_time",
                    models.DateTimeField(blank=True, null=True, verbose_name="other submit time"),
                ),
                (
                    "cluster",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="scheduler.cluster",
                    ),
                ),
            ],
            options={
                "verbose_name": "Slurm job",
                "db_table": "slurm_jobs",
                "indexes": [
                    models.Index(fields=["cluster", "job_id"], name="slurm_jobs_raw_id"),
                    models.Index(fields=["cluster", "job_number"], name="slurm_jobs_number"),
                    models.Index(fields=["cluster", "submit_time"], name="slurm_jobs_submit"),
                    models.Index(fields=["cluster", "other_submit_time"], name="slurm_jobs_other_submit"),
                ],
            },
        ),
        migrations.CreateModel(
            name="SlurmStep",
            fields=[
                ("id", scheduler.models.fields.RecordIdField(primary_key=True, serialize=False)),
                ("import_id", models.IntegerField(verbose_name="import")),
                ("line", models.BigIntegerField()),
                ("job_id", models.BigIntegerField(blank=True, null=True, verbose_name="job id")),
                (
                    "printed_id",
                    scheduler.models.fields.NameField(
                        blank=True, max_length=255, null=True, verbose_name="printed id"
                    ),
                ),
                ("job_number", models.BigIntegerField(blank=True, null=True, verbose_name="job number")),
                (
                    "step_id",
                    scheduler.models.fields.NameField(
                        blank=True, max_length=255, null=True, verbose_name="step id"
                    ),
                ),
                ("name", scheduler.models.fields.FreeTextField(blank=True, null=True, verbose_name="name")),
                (
                    "state",
                    scheduler.models.fields.NameField(
                        blank=True, max_length=255, null=True, verbose_name="state"
                    ),
                ),
                (
                    "exit_code",
                    scheduler.models.fields.NameField(
                        blank=True, max_length=255, null=True, verbose_name="exit code"
                    ),
                ),
                ("start_time", models.DateTimeField(blank=True, null=True, verbose_name="start time")),
                ("end_time", models.DateTimeField(blank=True, null=True, verbose_name="end time")),
                ("elapsed", models.BigIntegerField(blank=True, null=True, verbose_name="elapsed")),
                ("num_cpus", models.BigIntegerField(blank=True, null=True, verbose_name="num cpus")),
                ("num_nodes", models.BigIntegerField(blank=True, null=True, verbose_name="num nodes")),
                ("num_tasks", models.BigIntegerField(blank=True, null=True, verbose_name="num tasks")),
                ("total_cpu", models.FloatField(blank=True, null=True, verbose_name="total cpu")),
                ("user_cpu", models.FloatField(blank=True, null=True, verbose_name="user cpu")),
                ("system_cpu", models.FloatField(blank=True, null=True, verbose_name="system cpu")),
                ("max_rss", models.BigIntegerField(blank=True, null=True, verbose_name="max rss")),
                ("max_vmsize", models.BigIntegerField(blank=True, null=True, verbose_name="max vmsize")),
                ("nodes", scheduler.models.fields.FreeTextField(blank=True, null=True, verbose_name="nodes")),
                (
                    "tres_alloc_str",
                    scheduler.models.fields.FreeTextField(
                        blank=True, null=True, verbose_name="tres alloc str"
                    ),
                ),
                (
                    "tres_usage_in_tot",
                    scheduler.models.fields.FreeTextField(
                        blank=True, null=True, verbose_name="tres usage in tot"
                    ),
                ),
                (
                    "cluster",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="scheduler.cluster",
                    ),
                ),
            ],
            options={
                "verbose_name": "Slurm step",
                "db_table": "slurm_steps",
                "indexes": [
                    models.Index(fields=["cluster", "job_id"], name="slurm_steps_raw_id"),
                    models.Index(fields=["cluster", "job_number"], name="slurm_steps_number"),
                ],
            },
        ),
    ]
