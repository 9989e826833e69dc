syncshim-compare(1)

# NAME

syncshim-compare - run a workload under several policies and report the
differences

# SYNOPSIS

*syncshim compare* *--workload* _name_ [*-p* _rules_]... [_option_]...

*syncshim compare* [*-p* _rules_]... [_option_]... *--* _command_...

*syncshim compare* *--load* _file_ [_output option_]...

# DESCRIPTION

*compare* measures how a policy, a setting or a disk changes the speed of a
database. This command shows how much faster PostgreSQL is without syncs, and
writes a report with charts:

```
syncshim compare --workload pgbench -p pass -p noop --report out.html
```

A _workload_ says how to set up a database and put load on it. Each
configuration that you compare is a _variant_, and the first variant is the
_baseline_. *compare* measures every variant several times. It then prints a
table with each variant's ratio to the baseline, and a 95% confidence interval
for that ratio.

The database is created in a scratch directory. *compare* stops its servers and
removes its files when it ends, even if you press Ctrl-C. It saves the results
in a JSON file in the current directory.

*compare* needs the workload's database, and the Debian packages python3-psutil,
python3-scipy, python3-tabulate and python3-tqdm. *--report* also needs
python3-jinja2 and python3-matplotlib.

# EXAMPLES

Compare a policy with the database's own setting for faster commits:

```
syncshim compare -w pgbench -p pass -p noop --rival synchronous_commit=off
```

Measure a copy of your own cluster, under your own transactions:

```
sudo syncshim compare -w pgbench -O cluster=/srv/pg/main -O database=shop \\
    -O script_file=orders.sql -p pass -p noop
```

Try each value of a setting:

```
syncshim compare -w pgbench --vary wal_sync_method=fdatasync,open_datasync
```

Try two policies on a spinning disk and on a cloud volume:

```
sudo syncshim compare -w pgbench --on hdd --on gp3 -p pass -p noop
```

Compare two real file systems:

```
syncshim compare -w sqlite -d /mnt/ext4 -d /mnt/xfs
```

Plot the throughput against the time that a sync takes:

```
syncshim compare -w redis --sweep 0,100us,1ms,10ms --report disks.html
```

Time a command of your own, without the library and without syncs:

```
syncshim compare -p bare -p noop -- make check
```

# OPTIONS

## What to run

*-w*, *--workload* _name_
	The workload. Give *pgbench*, *pgbench-checkpoint*, *pgbench-insert*,
	*pgbench-standby*, *mariadb*, *sqlite*, *redis*, *rocksdb*, *etcd*,
	*mongodb* or *fio*. You can also give the path of your own file; see
	*syncshim-workload*(5).

*--list*
	List the workloads. With *-w*, list the options and settings of that
	workload.

*-O*, *--option* _name_*=*_value_
	Set an option of the workload, such as *clients*, *scale* or *bindir*. See
	also *YOUR OWN CLUSTER* and *YOUR OWN SQLITE FILE*.

*-s*, *--setting* _name_*=*_value_
	Set one of the database's own settings, such as *shared_buffers*, in every
	variant.

*--plugin* _file_
	Load this plug-in in every variant except *bare*, so that the rules can name
	its policy. Repeat the option to load several. See *syncshim*(1).

*--via* *preload*|*seccomp*
	How calls are caught in every variant except *bare*. The default is the
	workload's choice, which is *seccomp* for *etcd* and *preload* for the
	others. *seccomp* reaches Go and static programs, but only their syncs, so
	*KiB/tx* is empty. Rules that it cannot serve are refused before anything
	runs. See *syncshim-seccomp*(7).

*--class* _class_*=*_glob_
	Give the files that match _glob_ this class in every variant, as in
	*syncshim*(1). The data is in a scratch directory, so match the end of the
	path, as in *--class 'wal=\*/journal'*.

*--refuse-async*
	Answer io_uring and kernel AIO with ENOSYS in every variant, so that the
	database falls back to plain calls. *bare* cannot do that, and is refused.

*--* _command_...
	Time this command instead of a workload. See *TIMING A COMMAND*.

*--prepare* _shell command_
	Run this before each run of _command_. It is not timed, and runs without the
	library.

## Variants

You can repeat each of these options. *compare* makes a variant for every
combination of a policy, a directory or disk, and the values of *--vary*. It
then adds the rivals.

If that gives only one variant, *compare* adds a second. It compares any other
policy with *pass*, and *pass* with *noop*.

*-p*, *--policy* _rules_
	A policy, written as in *syncshim-rules*(7). The default is *pass*. The word
	*bare* runs the database without the library.

*--label* _text_
	Call the policy of the *-p* before it by this name, in every output. The
	report and the CSV still show its rules.

*-d*, *--dir* _directory_
	Keep the data in a scratch directory under this one. The default is $TMPDIR,
	or _/var/tmp_ if that is not set. If you are root, PostgreSQL and MariaDB
	run as the user _nobody_, who must be able to enter the directory.

*--on* _model_
	Keep the data on a modelled disk, such as *hdd* or *gp3:iops=6000*. This
	needs root; see *MODELLED DISKS*. You can use it together with *--dir*, to
	compare a model with a real disk.

*--vary* _name_*=*_value_*,*_value_...
	Try each of these values. If the workload has an option of this name, that
	option is varied. Otherwise the name is that of a setting.

*--rival* _name_*=*_value_[*;*...]
	Add one variant, which is the baseline with these settings. Use it to check
	that a policy which gives up durability is faster than the database's own
	way of doing so, such as *synchronous_commit=off* or *appendfsync=everysec*.

*--sweep* _time_*,*_time_...
	For each time, add the policy *delay:time=*_time_*+noop*. It imitates a disk
	whose syncs take that long. The report plots the throughput against the
	time.

## Measuring

*-r*, *--rounds* _n_
	The number of times that each variant is measured. The default is 5. With
	four times as many rounds, the intervals are less than half as wide.

*-t*, *--duration* _seconds_
	The length of each measurement. The default is 10.

*--warmup* _seconds_
	How long a server is under load before each measurement begins. This is also
	the length of each run in an extra first round, whose results are discarded.
	The default is 2. With 0, there is no warm-up and no extra round.

*--metric* *tps*|*p50*|*p90*|*p99*|*max*|*checkpoint*
	The measurement on which ratios, verdicts and ranks are based. The default
	is *tps*, the transactions in a second. *p50*, *p90*, *p99* and *max* are
	latencies; with one of those, the table shows p90, p99 and the maximum with
	their intervals. *checkpoint* is the length of a checkpoint; see
	*CHECKPOINTS*.

*--seed* _n_
	Run the variants in the same order as an earlier comparison with this seed.

*--no-check*
	Skip the database's integrity check after each run.

*--timeout* _seconds_
	The longest time that a step of the workload, _command_ or *--prepare* may
	take. If one takes longer, its processes are ended and the variant fails.
	The default for a command is a day. *syncshim-workload*(5) gives the
	defaults for steps.

## Output

If a _file_ is *-*, that output goes to standard output in place of the table.

*-o*, *--output* _file_
	Save the results here as JSON. The default is *compare-*_time_*.json* in the
	current directory. Give _/dev/null_ to keep no results. The file is updated
	after each of the first 50 runs, and less often after that.

*--report* _file_
	Write a report as one self-contained HTML page. See *THE REPORT*.

*--markdown* _file_
	Write the table as Markdown, followed by the answer in one sentence.

*--csv* _file_
	Write every estimate and interval as CSV, with a row for each variant.

*--json*
	Print the results as JSON instead of the table.

*--keep* _directory_
	Save each run's logs and dumps in a folder such as
	_directory_/2-noop/round-1, also if the run fails. It gets the files that
	the steps left in *$RUN*, such as _server.log_ and the dump _stats.json_,
	and the end of the load generator's output as _drive.log_. The data is not
	kept. A folder that holds an earlier run is refused.

*--crashtest* _file_
	Show the losses that *syncshim crashtest* saved in this file beside the
	matching variants. A variant matches if it has the same workload, policy,
	settings and options. Only options that are numbers, such as *scale*, may
	differ. A file that matches no variant is refused.

	If you repeat this option, the losses of each variant are summed. The sum
	includes any that are already in the file given to *--load*. The same test
	is never counted twice.

*--load* _file_
	Show saved results instead of measuring. You can combine this with
	*--metric*, *--crashtest* and the other output options.

*-q*, *--quiet*
	Do not show progress.

Before it measures anything, *compare* checks that it can write every output. If
one fails later, the comparison continues and the others are written, but the
exit status is 125.

In every format, control characters are written as escape sequences. In CSV,
text that a spreadsheet would treat as a formula gets an apostrophe in front.

# READING THE TABLE

*tps*, *p50*, *p99*
	The transactions in a second, and the median and 99th percentile of their
	latency. Each is a geometric mean over the rounds.

*speed ratio*
	The variant's throughput relative to the baseline's, with its 95% confidence
	interval. With *--metric*, the ratio is of that metric instead.

*verdict*
	This is *faster* or *slower* if the variant detectably differs from the
	baseline. If the metric is a time, it is *lower* or *higher*. After only one
	round, it is *too few rounds*.

	The verdict *no detectable difference* means that chance could explain the
	ratio. It does not mean that the variants are equal, so look at the width of
	the interval. Sometimes an interval excludes 1, but the evidence is too weak
	for a verdict. A note under the table then explains this.

*rank*
	One more than the number of variants that were detectably better. A variant
	whose verdict is *faster* always ranks ahead of the baseline. A good rank
	alone does not show that a variant is faster, because it may only be too
	noisy to lose to any other.

*syncs/tx asked*, *syncs/tx issued*, *KiB/tx*
	For each transaction, the syncs that the database asked for, the syncs that
	reached the kernel, and the data that the database wrote. For a server,
	these cover only the measured seconds. For an embedded database such as
	SQLite, they include opening and closing it.

*durable*
	Whether acknowledged commits would survive a power cut.

	It is *no* if the policy or one of the database's settings weakens syncs. It
	is also *no* if the directory is in memory or is mounted without barriers,
	or if a crashtest lost anything.

	It is *yes* only if the workload confirms that the settings are safe, and
	the library saw the syncs; see DURABILITY in *syncshim-workload*(5). This
	assumes that the disk honours flushes.

	Otherwise it is *unknown*, as it is for a command and for *bare*.

These _flags_ may follow the verdict. A note under the table gives the details
of each.

*failed*
	A step or the integrity check failed or took too long, or the server exited.
	The variant is not measured again, and gets no rank.

*rewrote nothing*
	The rules changed no call during the measurement, so the variant did not
	test its policy. It gets no rank.

*I/O partly unseen*
	Some of the database's I/O bypassed the library. The policy and the counts
	cover only the rest.

*no checkpoint*
	The workload is meant to measure checkpoints, but one of the measurements
	had none.

*disk fell behind*
	During a run, a modelled disk was more than 10% slower than its model.

*emulated*
	*pmem* treated ordinary files as persistent memory. The speed is an
	estimate, and the data is not durable.

*busy machine*
	During a measurement, other programs or other virtual machines took more
	than 10% of the processors' time. The comparison's own processes do not
	count. Nor do the kernel's threads, except in a container, where they cannot
	be told from other programs. *compare* does not detect other programs' use
	of the disk.

# THE REPORT

The report opens with the answer in one sentence. That names the variant that
was detectably best, and also the best durable one if that is another. It
repeats any flag of the variants on which it rests. The table follows, and then:

- Charts of the ratios, of throughput and latency over time with the
  checkpoints, of the distribution of latencies, and of the time in syncs by
  class and by role.
- The figures of each round, up to 200 rounds.
- The database's own counters. For PostgreSQL, these are the growth of
  *pg_stat_wal*, *pg_stat_checkpointer* and *pg_stat_bgwriter*, as far as its
  version has them. PostgreSQL adds a checkpoint's times only when it ends.
  Counters that never grew are only named.
- The server's version, the load generator's command and each variant's rules.
- The settings that matter, as the running database reported them. Other
  settings are never saved, because they may hold passwords.
- The method, your command line and the machine.

The workload supplies the database's part; see *syncshim-workload*(5).

# YOUR OWN CLUSTER

*-O cluster=*_directory_ makes *pgbench* or *pgbench-standby* measure a copy of
a stopped PostgreSQL cluster. The original is only read. Run *compare* as the
cluster's owner, or as root. Under root, the copy belongs to the user _nobody_.

```
sudo syncshim compare -w pgbench -O cluster=/var/lib/postgresql/15/main \\
    -O database=shop -O user=clerk -O script_file=orders.sql@9,report.sql \\
    -s max_wal_size=4GB -p pass -p chunked@class=data
```

*cluster*
	The data directory, or the directory of its _postgresql.conf_, such as
	_/etc/postgresql/15/main_. It may be of PostgreSQL 12 or later.

*database*, *user*
	How the load connects. The defaults are _postgres_ and the cluster's first
	superuser. No password is needed.

*script_file*
	The transactions; see *SCRIPTS*. Without it, the load is pgbench's standard
	transaction. If the database lacks pgbench's tables, they are added to the
	copy at the size of *scale*.

*protocol*
	pgbench's query mode: *simple*, *extended* or *prepared*. The default is
	*prepared*, but *simple* for script files that have no pipeline.

*bindir*
	The absolute path of the programs for the cluster's major version. It is
	needed only if they are not where Debian's or PostgreSQL's packages put
	them, and not on PATH.

The copy runs with the cluster's own settings, from _postgresql.conf_, the files
that it includes and _postgresql.auto.conf_. *-s* overrides them. Use it for any
that this machine cannot meet, such as *shared_buffers* or a missing library in
*shared_preload_libraries*.

## A running or crashed cluster

A running cluster is refused, and the message gives the *pg_basebackup* command
that makes a copy. If the settings are outside the data directory, as on Debian,
put them into that copy too. Otherwise PostgreSQL's defaults apply, and a note
says so.

A base backup, a standby or a cluster that crashed is recovered once, before any
measurement. It is refused if that would replay a CREATE TABLESPACE, whose
record holds the original's path.

## How the copy differs

- Tablespaces and a separate WAL directory are moved into the copy, so all files
  are on the one disk under test.
- It listens only on a private socket, and has its own log and _pg_hba.conf_.
- It does not archive, replicate or wait for a standby. Replication slots are
  removed, and subscriptions do not run.
- In the chosen database, foreign tables do not work, except those of file_fdw.
  The extension dblink is dropped, and prepared transactions are rolled back.
  The extension amcheck and a schema _syncshim_ are added.
- Background workers are off if an unfamiliar library is preloaded; see YOUR OWN
  DATA in *syncshim-workload*(5).

The notes under the table name the differences that may affect your result.
Nothing restricts your own SQL, so a script or trigger that uses COPY TO, or an
untrusted language, can still reach outside the copy.

## Room and time

*compare* keeps one copy from which every run starts, and makes another for each
run. It first checks that both fit. The first copy takes no room if the original
is on the same file system as *--dir*, and that has reflinks, as XFS and Btrfs
do. A run's copy never uses them, because shared blocks would slow its writes.

After each run, *pg_amcheck* reads the whole database. *--no-check* saves that
time. If amcheck or *pg_amcheck* is not installed, the measurements stand, and a
note says that tables and indexes were not checked.

# YOUR OWN SQLITE FILE

```
syncshim compare -w sqlite -O file=app.db -O script_file=orders.sql
```

*-O file=* measures a copy of the database, with any _-wal_ or _-journal_ file
beside it. SQLite never opens the original. If the files keep changing while
they are copied, they are refused; stop the program, or use *.backup* in
*sqlite3*. Without *script_file*, the load uses a table that is added to the
copy.

The copy stays in WAL mode if the original is in it. SQLite does not store
*synchronous* or the other journal modes in the file, so give the pragmas that
your program uses with *-s*.

# SCRIPTS

*-O script_file=*_file_[*@*_weight_]*,*... gives *pgbench* or *sqlite* your own
transactions. If you repeat the option, the files add up. Each run of a script
counts as one transaction, and the scripts are drawn at random by their weights.

For *pgbench*, a script may use all of pgbench's meta-commands, such as *\\set*,
*\\gset* and *\\if*, but not psql's. A transaction that fails with a deadlock or
a serialization error is not counted, and a note says so. Before PostgreSQL 15,
and for any other error, the variant fails.

For *sqlite*, each script is first tried once on the copy. It is refused if it
fails, leaves a transaction open, or names another file, as ATTACH does.

A script must be in UTF-8, or in UTF-16 with a byte-order mark, and may have any
line endings. No-break spaces outside quotes count as spaces. There may be 128
scripts, with 120 KiB in all.

# A STANDBY

The workload *pgbench-standby* runs a primary and a synchronous standby. It
takes the options of *pgbench*, and *-O governed=primary*, *standby* or *both*
chooses the servers that follow the policy. The default is *both*. Any other
server runs under *pass*, so that it is still counted.

```
syncshim compare -w pgbench-standby -O governed=standby -p pass -p noop
```

The table's counts are the sums of both servers. A second table shows each
server's rules, syncs, bytes and time in syncs. *-s* applies to both, and both
get the integrity check. The report's settings and counters are the primary's.

A variant is durable only if both servers keep each commit. It is therefore not
durable if *synchronous_commit* is *local* or *remote_write*.

The servers share one machine and one disk, with no network between them. A
policy that spares the disk for one of them thus also helps the other.
*syncshim-crashtest*(1) cannot test this workload.

# METHOD

A _round_ measures every variant once. In odd rounds the order of the variants
is random. Each even round reverses the order of the round before it.

Each run starts a new server on a fresh copy of the same data. *compare* warms
the server up, measures it, and then runs the database's integrity check.

A variant is compared with the baseline within each round, so a machine that
gets slower over time favours neither. The ratio in the table is the geometric
mean of the rounds' ratios. Its interval comes from Student's t distribution on
their logarithms.

Each interval is calculated by itself. Verdicts and ranks are stricter, because
a table with many pairs of variants has many chances to show a false difference.
Each pair gets a paired t test, both with its own variance and with the variance
pooled over the table. Holm's correction is then applied.

If all the variants are really the same, fewer than 5% of tables therefore show
any difference. The price is that a comparison with more variants needs more
rounds. A disturbance that repeats in step with the rounds can still look like a
difference.

# MODELLED DISKS

With *--on*, each run gets a new modelled disk, as *syncshim-disk*(1) describes.
The table then also shows the disk's requests, flushes and bytes for each
transaction, and the part of the time in which it was busy. The column *durable*
says what would be true on a real disk of that kind.

The disk is slow only during the warm-up and the measurement. Setting up,
copying, *--prepare* and the integrity check run at full speed. All dirty pages
are written before the measurement begins.

If the model has *cold=1*, the disk's files are also dropped from the page
cache. A server then gets no warm-up, because that would fill its own cache.
Pages that it has mapped cannot be dropped, and a note says when any stayed.

With *--on*, the other scratch files are kept on one more disk instead of in
$TMPDIR. These disks are all in memory, so the machine needs room for two copies
of the data and for the page cache. They are removed even if *compare* is killed
with SIGKILL. If a disk fails, the exit status is 125.

# CHECKPOINTS

The workload *pgbench-checkpoint* measures how a checkpoint delays commits:

```
sudo syncshim compare -w pgbench-checkpoint --on hdd -O rate=40 --metric p90 \\
    -s checkpoint_flush_after=0 -p pass -p chunked:size=1M,pause=20ms@class=data
```

Before each measurement, it runs 4,000 transactions to make pages dirty. It
issues CHECKPOINT when a fifth of *--duration* has passed. *-O
checkpoint=*_count_ changes the number of those transactions, and 0 forces no
checkpoint. The table shows how many seconds the checkpoint took. A note tells
you if it lasted longer than the load.

To see a stall, start transactions at a fixed rate with *-O rate=*_tps_. The
latency of a transaction is then counted from when it was due to start. A stall
therefore shows in every transaction that it delays, and not only in those that
were running.

# TIMING A COMMAND

If you give a command after *--*, each run times that command from its start to
its exit.

- The command runs in the current directory. With *--dir* or *--on*, it runs in
  a new, empty directory instead. With *--on*, that directory is also in
  *SYNCSHIM_DISK*.
- Settings become environment variables.
- The command's output is discarded.
- If standard input is a file, every run reads it from the same position.
  Otherwise the command's input is empty. If that means ignoring a pipe, a note
  tells you.
- The command inherits LD_PRELOAD. If that is set, a note names its libraries.

# JSON

The results are one object. Its *format* is "syncshim-compare", and its
*version* is 1. It also records the method, the *machine*, the *answer* in one
sentence, and a list of *variants*. *via*, *classes* and *refuse_async* say how
calls were caught. Later releases may add fields. Each variant has these:

*policy*, *label*, *directory*, *disk*, *options*, *settings*
	The definition of the variant. *options* and *settings* hold only the values
	that differ from those of the whole comparison.

*metrics*, *ratios*
	A *value*, with the bounds *low* and *high*, for each metric. The bounds are
	null if there was only one round. In *metrics*, the latencies *p50*, *p90*,
	*p99* and *max* are in milliseconds, and *checkpoint* is in seconds.

*per_transaction*
	The averages *syncs_asked*, *syncs_issued*, *bytes_written* and *sync_ns*.

*disk_use*
	For a modelled disk, this has *requests_per_tx*, *flushes_per_tx*,
	*bytes_read_per_tx* and *bytes_written_per_tx*. It also has *busy*, a
	fraction from 0 to 1.

*verdict*, *rank*, *durable*, *flags*, *notes*, *crashtest*
	The same as in the table. *durable* is true, false, or null for unknown.

*server*, *effective*, *load_command*
	The database's version, its settings that matter, and the load generator's
	command. They are empty if the workload does not give them.

*servers*
	For a workload with several servers, the averages of *per_transaction* under
	each one's name. In CSV, these are columns such as *standby_sync_ns_per_tx*.

*runs*
	The measurements of each round, with the database's own *counters*. *--load*
	calculates the results again from these. On a modelled disk, each run has
	that disk's totals in *disk*.

# LIMITS

A comparison may have up to 500 variants and 100,000 rounds. The charts in the
report show the first 30 variants.

A file for *--load* or *--crashtest* may hold up to 256 MiB. It may be nested as
deeply as Python's JSON reader allows, which is about 1,000 levels or more. Its
numbers must be finite and at most 2^64, and its times must be at least a
nanosecond. If a file is a named pipe, its other end must be opened within three
seconds.

# EXIT STATUS

The status is 0 on success, and 1 if a variant failed. It is 125 if the
comparison could not be run or saved. If a signal interrupted it, the status is
128 plus the signal's number.

# CAVEATS

The library keeps statistics in every variant except *bare*, which costs a
little time. The program that generates the load runs on the same machine as the
server.

The data stays in the page cache between runs, unless a modelled disk has
*cold=1*.

If you kill *compare* with SIGKILL, it cannot stop its server or remove its
files, unless it was using *--on*.

The load generators of Redis and RocksDB report only coarse histograms of
latency. Small changes in their percentiles may therefore not show. A note under
the table reminds you of this.

The clients of *etcd* and *mongodb* are written in Python, which adds to each
latency. Debian does not package MongoDB; give *-O bindir=* if *mongod* is not
on PATH.

# SEE ALSO

*syncshim*(1), *syncshim-crashtest*(1), *syncshim-disk*(1),
*syncshim-workload*(5), *syncshim-rules*(7), *syncshim-seccomp*(7)
