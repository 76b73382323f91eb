# A stand-in that returns synthetic data in the structures of the Query API.
package IBM::LoadLeveler;
use strict;
use warnings;
use Exporter 'import';
our @EXPORT = qw(ll_get_jobs ll_get_nodes);

sub rusage {
    my ($seconds) = @_;
    my @counters = qw(ixrss idrss isrss majflt nswap inblock oublock msgsnd msgrcv nsignals nvcsw nivcsw);
    return { ru_utime => [ $seconds, 500000 ], ru_stime => [ 1, 0 ], ru_maxrss => 4096, map { ("ru_$_" => 3) } @counters };
}

sub step {
    my %usage = (starter_rusage => rusage(2), step_rusage => rusage(90));
    my $dispatch = { dispatch_num => 1, %usage, event_usage => [ { event => 1, name => 'started', time => 1772445600, %usage } ] };
    return {
        (map { $_ => "the $_" } qw(step_name requirements preferences dependency cmd args in out err iwd
            notify_user shell tracker tracker_arg ckpt_dir ckpt_file)),
        (map { $_ => 7 } qw(prio user_sysprio group_sysprio class_sysprio number min_processors max_processors
            start_count adapter_req_count adapter_used_memory accum_ckpt_time)),
        (map { ($_ => -1, "${_}64" => 5_000_000_000) } qw(image_size exec_size memory_requested virtual_memory_requested)),
        id => [ 12, 0, 'head.example.org' ], group_name => 'No_Group', stepclass => 'batch', account_no => 'a1',
        comment => "caf\xc3\xa9 \"x\"\n", env => 'TOKEN=hunter2', large_page => 'N', notification => 2,
        q_date => 1772442000, start_date => 1772442001, dispatch_time => 1772445600, start_time => 1772445601,
        completion_date => 0, completion_code => 0, good_ckpt_start_time => 1772445700,
        status => 2, flags => (1 << 11) | (1 << 18), cpus_requested => 0,
        num_processors => 3, processor_list => [qw(n1.example.org n1.example.org n2.example.org)],
        limits => [ (2147483647) x 18 ], limits64 => [ 100001 .. 100018 ], nqs_info => [ 0, undef, undef, '022' ],
        usage_info => { %usage, mach_usage => [ { name => 'n1', machine_speed => 1, dispatch_num => 1, dispatch_usage => [$dispatch] } ] },
        @_,
    };
}

sub ll_get_jobs {
    return $ENV{LL_FAILURE} if $ENV{LL_FAILURE};
    return (9, 0, []) if $ENV{LL_EMPTY};
    my $idle = step(
        id => [ 12, 1, 'head.example.org' ], status => 0, dispatch_time => 0, start_time => 0,
        num_processors => 0, processor_list => [], comment => "caf\xe9",
    );
    return (9, 1, [ [ 'model', 'user1', 'geo', 1001, 100, 'login1', 2, [ step(), $idle ] ] ]);
}

sub ll_get_nodes {
    my @nodes = map {
        [   "n$_.example.org", 9, 1772400000, 1772445000, -1, -1, -1, 0.25, 1, 16, 1, 16, 'Running', 60, 4,
            'R6000', 'AIX53', ['en0'], ['fast'], [qw(batch batch short)], ['short'], [ [ 12, 0, 'head.example.org' ] ],
            5_000_000_001, 65536, 5_000_000_003,
        ]
    } 1 .. 2;
    return (9, 2, \@nodes);
}

1;
