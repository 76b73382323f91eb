#!/usr/bin/perl
# Prints LoadLeveler's queue or nodes for hpcreport, a line of JSON for each step or node.
# Usage: ll_export.pl jobs [--env] | nodes
use strict;
use warnings;
use Encode ();
use JSON::PP ();

my @JOB  = qw(job_name owner groupname uid gid submit_host step_count);
my @NODE = qw(
    nodename version_num configtimestamp time_stamp virtual_memory memory disk loadavg speed max_starters
    pool cpus state keywordidle totaljobs arch opsys adapter feature job_class initiators steplist
    virtual_memory64 memory64 disk64
);
my %FAILURES = (
    -1 => 'bad input',
    -2 => 'the central manager cannot be reached',
    -3 => 'out of memory',
    -4 => 'the configuration is faulty',
);

sub stop {
    my ($status, $message) = @_;
    print STDERR "ll_export.pl: $message\n";
    exit $status;
}

# The API gives bytes. Those that are not UTF-8 stay, and so are read as Latin-1.
sub decoded {
    my ($value) = @_;
    return [ map { decoded($_) } @$value ] if ref $value eq 'ARRAY';
    return { map { $_ => decoded($value->{$_}) } keys %$value } if ref $value eq 'HASH';
    my $bytes = $value;
    return $value if !defined $bytes || $bytes !~ /[^\x00-\x7f]/;
    my $text = eval { Encode::decode('UTF-8', $bytes, Encode::FB_CROAK) };
    return defined $text ? $text : $value;
}

sub named {
    my ($names, $values) = @_;
    return { map { $names->[$_] => $values->[$_] } 0 .. $#$names };
}

my $request = join ' ', @ARGV;
stop(2, 'usage: ll_export.pl jobs [--env] | nodes') if $request !~ /\A(?:jobs(?: --env)?|nodes)\z/;
my ($what, $with_env) = @ARGV;

eval { require IBM::LoadLeveler; IBM::LoadLeveler->import; 1 }
    or stop(1, 'IBM::LoadLeveler cannot be loaded: ' . (split /\n/, $@)[0]);
my $query = IBM::LoadLeveler->can("ll_get_$what") || main->can("ll_get_$what")
    or stop(1, "this IBM::LoadLeveler has no ll_get_$what; use llq -l and llstatus -l");

# Taken first, so that no step counts past the moment at which it was seen.
my $observed_at = time;
my @answer      = $query->();
if (@answer < 3) {
    my $code = defined $answer[0] ? $answer[0] : 'nothing';
    stop(1, "ll_get_$what returned $code: " . ($FAILURES{$code} || 'an unknown failure'));
}
my ($version, undef, $items) = @answer;
$items ||= [];

my $json = JSON::PP->new->canonical->ascii;

sub emit {
    my ($kind, %fields) = @_;
    my $record = { ll_export => $kind, observed_at => $observed_at, version_num => $version, %fields };
    print $json->encode(decoded($record)), "\n";
}

emit('nothing') if !@$items;
for my $item (@$items) {
    if ($what eq 'nodes') {
        emit('node', count => scalar @$items, node => named(\@NODE, $item));
        next;
    }
    for my $step (@{ $item->[7] || [] }) {
        my %step = %$step;
        delete $step{env} if !$with_env;
        emit('step', job => named(\@JOB, $item), step => \%step);
    }
}
close STDOUT or stop(1, "cannot write: $!");
