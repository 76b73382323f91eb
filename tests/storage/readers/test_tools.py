"""The quota tools' outputs. Those of repquota and xfs_quota are real; the text in this file is synthetic."""

import gzip

import pytest

from accounting.storage.readers import collecting
from scheduler.limits import Refused
from tests.storage.readers.support import GIB, KIB, MIB, SAMPLES, TIB, bad_lines, kinds, read, rows, used
from tests.support.public import PUBLIC, needs_public

# The files and limits that were made, as the samples' README gives them.
GROUPS = {
    ("physics", "", (3072 + 1000 + 24) * KIB, GIB),
    ("domain users", "", 12288 * KIB, 10 * MIB),
    ("4343", "", 100 * KIB, None),
}
USERS = {
    ("u1", "u1", 3072 * KIB, 2 * MIB),
    ("u2", "u2", (1000 + 24) * KIB, 2 * TIB),
    ("a.very.long.user.name", "a.very.long.user.name", 12288 * KIB, None),
    ("4242", "4242", 100 * KIB, None),
}
REPQUOTA = (SAMPLES / "repquota.txt").read_text()
LFS = "     Filesystem  kbytes   quota   limit   grace   files   quota   limit   grace\n"
GPFS = """\
                         Block Limits                                    |     File Limits
Name       fileset    type       KB    quota    limit in_doubt    grace | files quota limit in_doubt grace
physics    root       GRP      4096     2048     8192      -32   7 days |     3     0     0        0  none
physics    a-long-fileset GRP   100        0      300     9999  expired |     4     1     2        0 2 hours
domain users root     GRP        12        0        0        0     none |     1     0     0        0  none
genomes    root       FILESET    50        0        0        0     none |     2     0     0        0  none
"""


@pytest.mark.parametrize(
    ("name", "filesystem", "listed"),
    [
        ("repquota.txt", "/dev/ram0", "users groups projects"),
        ("repquota-s.txt", "/dev/ram0", "users groups"),
        ("repquota.csv", "", "users groups"),
        ("repquota-s.csv", "", "groups"),
        ("xfs.txt", "/data", "users groups projects"),
        ("xfs-h.txt", "/data", "users groups projects"),
        ("xfs-bi.txt", "/data", "users groups projects"),
        ("xfs-bir.txt", "/data", "groups"),
    ],
)
def test_real_outputs_give_the_files_that_were_made(name, filesystem, listed):
    reading = read(SAMPLES / name)
    assert kinds(reading) == [(filesystem, each, True) for each in listed.split()]
    assert not reading.rejects
    assert ["rounded" in each for each in reading.warnings] == [True] * (name == "xfs-h.txt")
    for report in reading.reports:
        own = {row for row in report.figures["name", "user", "used", "quota"].rows() if row[0] != "root"}
        assert report.rows == "projects" or own == {"groups": GROUPS, "users": USERS}[report.rows]


def test_real_outputs_with_several_devices_raw_grace_projects_and_inodes():
    several = read(SAMPLES / "repquota-av.txt")
    assert {each[:2] for each in kinds(several)} == {
        (device, kind) for device in ("/dev/ram0", "/dev/ram1") for kind in ("users", "groups")
    }
    assert not several.rejects
    assert ("2002", 12288 * KIB, 1) in rows(read(SAMPLES / "repquota-np.txt"), "name", "used", "files")
    genomes = ("genomes", (3072 + 1000 + 24 + 12288 + 100) * KIB, 10 * MIB, 5 + 1)
    assert genomes in rows(read(SAMPLES / "xfs-bi.txt"), "name", "used", "quota", "files")
    with pytest.raises(Refused, match="no blocks"):
        read(SAMPLES / "xfs-i.txt")


def test_xfs_without_headings_does_not_say_whose_rows_it_has():
    text = (SAMPLES / "xfs-N.txt").read_text()
    reading = read(text)
    assert kinds(reading) == [("", "", True)]
    assert used(reading)["physics"] == 4096 * KIB
    assert "read as blocks" in reading.warnings[0]
    with pytest.raises(Refused, match="Line 6 begins a second list"):
        read(text * 2)


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: gzip.compress(text.encode()),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.replace("  ", "\xa0 "),
        lambda text: f"Sat Jan  2 04:17:01 UTC 2027\n[root@fs ~]# repquota -a\n{text}[root@fs ~]# ",
        lambda text: f"Here are last night's quotas:\n```\n{text.rstrip()}\n```\nRegards\n",
        lambda text: f"{text.rstrip()}\n\x1b[32mroot@fs\x1b[0m:~# exit\n",
    ],
)
def test_what_stands_around_a_report_is_harmless(saved):
    reading, columns = read(saved(REPQUOTA)), ("name", "used", "quota", "files")
    assert rows(reading, *columns) == rows(read(REPQUOTA), *columns)
    assert not reading.rejects


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("u1        +-    30x2    2048    4096  7days       1     0     0", "not a row"),
        ("u1        +-    30 72   2048    4096              1     0     0", "not a row"),
        ("u1        +-    3072    2048", "not a row"),
        ("u1", "not a row"),
        ("something went wrong here", "not a row"),
        ("repquota: Cannot read quota structure: Input/output error", "error message"),
        ("u1        --   -3072       0       0              1     0     0", "negative"),
        (f"u1        -- {10**15}       0       0              1     0     0", "past the limit"),
        (f"{'u' * 256} --    1       0       0              1     0     0", "longer than 255"),
        ("root      --    3072       0       0              1     0     0", "root twice"),
        ("POSIX User\tu1\t3072\tnone", "another kind of report"),
    ],
)
def test_a_bad_line_is_named_and_the_others_are_read(line, reason):
    lines = REPQUOTA.split("\n")
    lines[6] = line
    reading = read("\n".join(lines))
    [reject] = reading.rejects
    assert (reject.line, reject.text) == (7, line)
    assert reason in reject.reason
    assert "u1" not in used(reading)
    assert used(reading)["u2"] == MIB


@pytest.mark.parametrize("name", ["repquota.txt", "repquota.csv", "xfs-bi.txt"])
def test_a_report_that_is_cut_in_a_row_says_so(name):
    text = (SAMPLES / name).read_text()
    start = text.index("u2")
    for end in range(start + 1, text.index("\n", start) + 1, 5):
        reading = read(text[:end])
        assert bad_lines(reading) == [text[:start].count("\n") + 1]
        assert list(used(reading)) == ["root", "u1"]
        assert read(text[:end] + text).rejects


def test_of_joined_outputs_the_later_counts():
    reading = read(REPQUOTA + REPQUOTA.replace("12288", "20000"))
    assert used(reading)["domain users"] == 20000 * KIB
    assert not reading.rejects
    assert "listed again" in reading.warnings[0]


def test_rows_under_a_lost_title_are_not_given_to_the_report_before():
    reading = read(REPQUOTA.replace("*** Report for group quotas on device /dev/ram0", ""))
    assert "physics" not in used(reading)
    assert len(reading.rejects) == 4


def test_mmrepquota_keeps_kinds_and_filesets_apart():
    reading = read("*** Report for GRP FILESET  quotas on fs1\n" + GPFS + GPFS.replace("4096", "1"))
    assert kinds(reading) == [(name, kind, True) for name in ("fs1", "") for kind in ("groups", "projects")]
    assert rows(reading, "name", "part", "used", "quota", "files")[:4] == [
        ("physics", "root", 4096 * KIB, 2048 * KIB, 3),
        ("physics", "a-long-fileset", 100 * KIB, 300 * KIB, 4),
        ("domain users", "root", 12 * KIB, None, 1),
        ("genomes", "", 50 * KIB, None, 2),
    ]
    assert not reading.rejects


def test_mmrepquota_with_another_block_size():
    reading = read(GPFS.replace("KB", "GB"))
    assert used(reading)["genomes"] == 50 * GIB
    assert "rounded" in reading.warnings[0]
    reading = read(GPFS.replace("KB", "blocks").replace(" 50 ", " 1.5T "))
    assert used(reading) == {"genomes": 3 * TIB // 2}
    assert bad_lines(reading) == [3, 4, 5]


def test_mmrepquota_y_goes_by_each_header():
    start = "mmrepquota::HEADER:version:reserved:reserved:filesystemName:quotaType:id:name"
    reading = read(
        f"{start}:blockUsage:blockQuota:blockLimit:filesetname:\n"
        "mmrepquota::0:1:::fs1:GRP:7:a%3Ab%20c:10:0:30:set1:\n"
        "mmrepquota::0:1:::fs1:GRP:8:cut:1\n"
        f"{start}:blockLimit:blockQuota:blockUsage:\n"
        "mmrepquota::0:1:::fs2:USR:9::30:20:10:\n"
    )
    assert kinds(reading) == [("fs1", "groups", True), ("fs2", "users", True)]
    assert rows(reading, "name", "part", "used", "quota") == [
        ("a:b c", "set1", 10 * KIB, 30 * KIB),
        ("9", "", 10 * KIB, 20 * KIB),
    ]
    assert bad_lines(reading) == [3]


def test_lfs_quota_for_one_owner_at_a_time():
    reading = read(
        f"Disk quotas for grp physics (gid 7):\n{LFS}"
        "/a/long/mount/point/\n    3000*   2000    4000 6d23h59m  12  0  0  -\n"
        "fs-MDT0000_UUID\n            1       -       0       -  12  -  0  -\n"
        "fs-OST0000   2999       -    4000       -   -  -  -  -\n"
        "Total allocated inode limit: 0, total allocated block limit: 4000\n"
        f"Disk quotas for grp chem (gid 8):\n{LFS}"
        "    /lustre   [123]       0       0       -  [4] 0  0  -\n"
        f"Disk quotas for grp bio (gid 9):\n{LFS}"
        f"Disk quotas for prj <unknown> (pid 42):\n{LFS}"
        "Quotas for pool: flash\n"
        "    /lustre      1G      0k      0k       -   0  0  0  -\n"
        "    /lustre    1.5T      0k      2T       -   5  0  0  -"
    )
    assert kinds(reading) == [("/a/long/mount/point", "groups", False), ("/lustre", "projects", False)]
    assert rows(reading, "name", "part", "used", "quota", "files") == [
        ("physics", "", 3000 * KIB, 2000 * KIB, 12),
        ("42", "", 3 * TIB // 2, 2 * TIB, 5),
    ]
    assert bad_lines(reading) == [11, 12]
    assert "brackets" in reading.rejects[0].reason


@pytest.mark.parametrize(
    ("title", "heading", "path"),
    [("Disk grp quotas", "Filesystem ", "/lustre "), ("Filesystem /lustre, Disk grp quotas", "", "")],
)
def test_lfs_quota_for_everyone(title, heading, path):
    reading = read(
        f"{title}\n{heading}quota_id kbytes bquota blimit bgrace files iquota ilimit igrace\n"
        f"{path}physics 10 0 20 - 1 0 0 -\n{path}2002 30* 5 0 none 2* 0 0 -\n"
    )
    assert kinds(reading) == [("/lustre", "groups", True)]
    assert rows(reading, "name", "used", "quota") == [("physics", 10240, 20480), ("2002", 30720, 5120)]


def test_lustres_targets_are_parts():
    def listed(target, kbytes):
        name = f"osd-ldiskfs.work-{target}.quota_slave.acct_group=\n" if target else ""
        return f"{name}grp_accounting:\n- id:      7\n  usage:   {{ inodes:  3, kbytes:  {kbytes} }}\n"

    reading = read(listed("MDT0000", 1) + listed("OST000a", 20) + "- id:      8\n")
    assert kinds(reading) == [("work", "groups", True)]
    assert rows(reading, "name", "part", "used", "files") == [
        ("7", "MDT0000", KIB, 3),
        ("7", "OST000a", 20 * KIB, None),
    ]
    assert bad_lines(reading) == [9]
    unnamed = read(listed("", 1) + listed("", 20))
    assert rows(unnamed, "used") == [(KIB,), (20 * KIB,)]
    assert "names no target" in unnamed.warnings[0]


def test_zfs_with_and_without_headings():
    reading = read("POSIX Group\tdomain users\t1500\tnone\t3\t-\nPOSIX User\t1001\t7\t2000\t1\tnone\n")
    assert kinds(reading) == [("", "groups", True), ("", "users", True)]
    assert rows(reading, "name", "used", "quota", "files") == [
        ("domain users", 1500, None, 3),
        ("1001", 7, 2000, 1),
    ]
    assert not reading.warnings
    reading = read(
        "TYPE         NAME  QUOTA   USED\nPOSIX Group  a b      2T  1.50G\nPOSIX Group  c  none  1x\n"
    )
    assert rows(reading, "name", "used", "quota") == [("a b", 3 * GIB // 2, 2 * TIB)]
    assert "rounded" in reading.warnings[0]
    assert bad_lines(reading) == [3]
    assert kinds(read("NAME  USED  QUOTA\n42  512  none\n")) == [("", "", True)]
    with pytest.raises(Refused, match="dataset"):
        read("NAME  USED\ntank  9\ntank/home  5\n")


def test_beegfs_has_pools_and_does_not_say_whose_rows():
    block = "Quota information for storage pool {} (ID: {}):\n\nname,id,size,hard,files,hard\n{}\n\n"
    reading = read(
        block.format("Default", 1, "physics,7,100,unlimited,3,9")
        + block.format("fast", 2, "physics,7,20,50,-,unlimited")
        + "Some IDs were skipped because of invalid values. Check server logs.\n"
    )
    assert kinds(reading) == [("", "", False)]
    assert rows(reading, "part", "used", "quota", "files") == [
        ("pool 1", 100, None, 3),
        ("pool 2", 20, 50, None),
    ]
    assert bad_lines(reading) == [11]


@needs_public
@pytest.mark.parametrize(
    ("name", "count", "row"),
    [
        ("beegfs-getquota.csv", 3, ("user2", 51046633472, 100 * GIB)),
        ("lfs-quota-archer2.txt", 2, ("auser", round(1.366 * GIB), None)),
        ("lfs-quota-over-nrel.txt", 1, ("110255", 3165308 * KIB, 3 * MIB)),
        ("lustre-acct-user.txt", 1, ("0", 138926301 * KIB, None)),
        ("mmrepquota-Y.txt", 13, ("PZS1003", 341467872 * KIB, 2 * TIB)),
        ("repquota-xfstests-235.txt", 2, ("fsgqa", 0, None)),
    ],
)
def test_other_sites_reports(name, count, row):
    reading = read(PUBLIC / "storage" / name)
    found = rows(reading, "name", "used", "quota")
    assert (len(found), reading.rejects) == (count, [])
    assert row in found


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("12\t/home/a\n30\t/home\n", "no known report"),
        (bytes(range(256)), "no known report"),
        (REPQUOTA[: REPQUOTA.index("root")], "no figures"),
        (gzip.compress(REPQUOTA.encode())[:-20], "cut short"),
    ],
)
def test_a_file_that_is_at_fault_as_a_whole_is_refused(content, cause):
    with pytest.raises(Refused, match=cause):
        read(content)


@pytest.mark.parametrize("limit", ["ROWS", "LINES", "TEXT_BYTES", "REPORTS", "BAD_LINES"])
def test_the_limits(limit, monkeypatch):
    monkeypatch.setattr(collecting, f"MOST_{limit}", 2)
    with pytest.raises(Refused, match=r"limit of|Over 2 lines are bad. Line 6"):
        read(REPQUOTA.replace("root      --", "root      ??").replace("u1        +-", "u1"))
