syncshim(1)

# NAME

syncshim - change and measure how an unmodified program reaches the disk

# SYNOPSIS

*syncshim run* [*-p* _rules_] [*-o* _dump_] [_option_...] [*--*] _command_...++
*syncshim set* [*--plugin* _file_]... _pid_ _rules_++
*syncshim stats* [_option_...] [_dump_|_pid_ [_dump_|_pid_]]++
*syncshim top* [_option_...] [_pid_]++
*syncshim timeline* _trace_ *-o* _file_++
*syncshim doctor* [_option_...] [*--*] _command_...++
*syncshim policies* [*--plugin* _file_]... [_name_...]++
*syncshim path*++
*syncshim compare* _option_...++
*syncshim crashtest* _option_...++
*syncshim audit* [_option_...] *--* _command_...++
*syncshim disk* _model_ *--* _command_...++
*syncshim* [_command_] *--help*++
*syncshim --version*

# DESCRIPTION

*syncshim* runs a program with the library *libsyncshim.so* loaded into it. The
library counts and times the program's calls on files. It can also change those
calls, as a _policy_ directs. The first command below only counts. The second
also skips the syncs of the database's log:

```
syncshim run -- postgres -D data
syncshim run -p 'noop@class=wal' -- postgres -D data
```

The command and all its descendants are one _run_. The statistics of a run are
called its _dump_. The dump shows both the calls that the program _asked_ for
and those that the library _issued_ to the kernel. It is written when the last
process of the run ends; see *syncshim-stats*(5).

The tool has these commands:

|[ *run*
:< Run a command under the library.
|  *set*
:  Change the rules of a run while it goes on.
|  *stats*
:  Show a saved dump, or the statistics of a live run.
|  *top*
:  Watch a live run.
|  *timeline*
:  Draw the latency in a trace over time, or convert the trace for Perfetto.
|  *doctor*
:  Check that the library can see a command's I/O.
|  *policies*
:  List the policies.
|  *path*
:  Print the path of the library.
|  *compare*
:  Measure a database under several policies. See *syncshim-compare*(1).
|  *crashtest*
:  Count the commits that a power cut loses. See *syncshim-crashtest*(1).
|  *audit*
:  Find the syncs that a program is missing. See *syncshim-audit*(1).
|  *disk*
:  Run a command on a modelled disk. See *syncshim-disk*(1).

If you are new to syncshim, start with tutorial.md in its documentation.
glossary.md there defines the terms that these pages use.

# RUN

```
syncshim run -p 'noop@class=wal' -o run.json -- postgres -D data
```

*run* checks the rules, runs _command_ under the library, and exits with the
command's status. By default, it then prints the statistics as a table on
standard error.

*-p*, *--policy* _rules_
	The policies to apply, written as in *syncshim-rules*(7). The default is the
	value of SYNCSHIM_POLICY, or *pass* if that is not set.

*--class* _class_*=*_glob_
	Give the files that match _glob_ this class, which is *wal*, *data*, *temp*
	or *other*. Repeat the option for several. They are tried in order, before
	those in SYNCSHIM_CLASSES and the built-in ones. See *syncshim-rules*(7).

*--plugin* _file_
	Load a _plug-in_, which is a shared object that adds a policy. The rules can
	then name that policy. Repeat the option to load several. They are added to
	those in SYNCSHIM_PLUGINS. The page writing-a-policy.md in syncshim's
	documentation shows how to write one.

	If a plug-in is missing, was built for another version of the interface, or
	has the name of another policy, the command is not started. Its path must
	not contain a colon. The tool may load a copy of the file, so a plug-in
	cannot find other libraries through $ORIGIN.

*-o*, *--output* _dump_
	Write the statistics to this file instead of printing them. The file holds
	JSON if its name ends in *.json*, and a table otherwise. *%p* in the name is
	replaced by the command's process id. The file is not synced, so a power cut
	soon after the run can lose it.

*-t*, *--trace* _trace_
	Write a row of CSV for each call to this file, which must be a regular file.
	The default is the value of SYNCSHIM_TRACE.

*--slower-than* _time_
	Give the trace only the calls that took longer than _time_, such as *5ms*.
	A quicker call then costs no system call and no lock, so the trace can stay
	on. A call that took 1 ms or more is written at once, so you can read the
	trace while the run goes on. The statistics still count every call.
	*syncshim audit* refuses such a trace, because it needs every call.

*--live*
	Let *syncshim set* change the rules while the command runs.

*-q*, *--quiet*
	Do not print the table, or the warnings at its end. A dump that you asked for
	is still written, and has the warnings.

*--via* *preload*|*seccomp*
	How calls are caught. The default is the preloaded library. *seccomp* reaches
	the syncs of Go and static programs; see *syncshim-seccomp*(7).

*--refuse-async*
	Answer io_uring and kernel AIO with ENOSYS, as a kernel without them does.
	Most databases then fall back to plain calls, which every policy can govern.
	This changes how the database does its I/O, so give the baseline the same
	option.

*--watch-writes*
	With *--via seccomp*, record writes and calls on names as well as syncs.

*--exec*
	With *--via seccomp*, replace the tool with the command, which so keeps its
	process id. The supervisor writes the dump just after the run's last process
	has ended. No table can be printed, so this needs *-o* or *-q*.

If LD_PRELOAD is already set, *run* keeps its libraries and adds its own after
them.

*run* forwards the signals that it receives to the command, except those for job
control. Signals from the terminal, such as Ctrl-C, reach the command once. A
signal that a process sends to the whole process group reaches it twice.

*run* also handles these cases:

_The command is killed._
	The tool writes the dump, which includes every call made until then.

_The command leaves a daemon running_, as *pg_ctl start* does.
	The tool returns, with a message that the run continues. Without *-o*, it
	prints the statistics so far. The dump is written when the daemon ends. If
	an earlier dump is at that path, it is emptied, so that no script can
	mistake it for the new one.

_The command changes to another user._
	If root starts the command and some users cannot read the library, the
	command gets a copy of the library in a temporary directory. The same
	applies to plug-ins. The tool writes the dump with its own permissions. If a
	daemon is left running, the tool leaves a background process that waits for
	it. That process writes the dump if the daemon could not, and removes the
	copies.

_The command never loads the library_, as with a static or setuid program.
	The tool prints a warning, and writes a dump that holds only that warning.
	For a static or Go program, use *--via seccomp*.

# SET

```
syncshim run --live -o run.json -- postgres -D data &
syncshim set $(head -1 data/postmaster.pid) 'delay:time=20ms@class=wal'
```

*set* replaces the rules of a run. _pid_ may be any process of the run, or the
*syncshim run* that started it. If the run is in a container, run *set* inside
it. The run must have been started with *--live* or SYNCSHIM_LIVE=1. Only the
run's user and root can change it. If the run has changed from root to another
user, both can.

Every call that begins after *set* has returned follows the new rules, in every
process, including those that start later. A call that is under way finishes
under the rules that it began with. There is no limit to the number of changes.
If *set* refuses a change, it says why and exits with 125, and the rules stay as
they were. If it is killed, the change has either happened whole or not at all.

Policies count from zero at each change, so *fail:times=1* fails one more call
each time that you set it. *top* and *stats* show the rules that are in force.
The dump lists which rules held when, and keeps the figures of the latest 32 sets.

*set* warns if the new rules are not durable. Going back to durable rules does not
make up for the syncs that were dropped, so the dump is durable only if all its
rules were.

*--plugin* _file_
	A plug-in whose policy the rules name. *set* loads it to check the options.
	The run must have been started with the same plug-in, even if its first
	rules did not use it. *set* never loads a plug-in because the run has it.

Some things cannot follow a change:

- *sort* and *pmem* hold files. A change cannot add or remove them, or alter
  their options, their selectors or the steps after them. It can put steps
  before them, as in *delay:time=5ms+sort*, and change the other rules.
- An open file keeps its flags. If it was opened with O_SYNC or O_DSYNC under
  durable rules, its writes stay synchronous until it is opened again.
  *buffered* and *noatime* also act only on later opens. *set* warns of both.
  In the other direction, a file that was opened under *noop* gets real syncs
  as soon as the rules ask for them.
- If the name of a file itself is a symbolic link, later rules match only the
  path that the link leads to. Links to directories work as usual.
- A plug-in that has a *start* callback can be used only with options that it
  had in the run's first rules.
- A process whose seccomp filter forbids the library's system calls stays with
  its earlier rules. The dump then has the warning *stale_rules*.
- A change has room for about 150 rules, and for two steps of *delay*,
  *prealloc* or *writebehind* in one chain.

A live run always keeps statistics, and reserves another 200 MiB of address
space, of which it uses little. Its opens make a few more system calls.

# STATS

```
syncshim stats run.json               # show a saved dump
syncshim stats before.json after.json # show two side by side, with ratios
syncshim stats 1234                   # show the run of process 1234 so far
syncshim stats                        # list the runs
```

A _dump_ must be in JSON, and *-* reads it from standard input. A _pid_ may be
that of any process of the run. The id of the run's first process works even
after that process has ended. You can see only your own runs, unless you are
root.

If the last process of a run was killed, nothing has written its dump, and the
run is _orphaned_. When you give *stats* the _pid_ of an orphaned run, it also
writes the dump and the trace, and frees the run's memory. If you are root, it
does that as the user who owns the run.

*-j*, *--json*
	Print JSON, in the format of a dump, instead of the table.

*-p*, *--prometheus*
	Print the figures in Prometheus's text format. *syncshim-stats*(5) lists the
	metrics.

*-f*, *--files* _n_|*all*
	The number of files that the table or the metrics show. The default is 10.
	The busiest files change over time, so give 0 for metrics that you store.

*-o*, *--output* _dump_
	Write the dump of an orphaned run to this file, instead of the file that the
	run was given.

*stats* refuses a dump that is larger than 256 MiB, or that would take more than
1 GiB of memory to read. It also refuses one with a list of more than 65536
members, or an object of more than 1024.

# TOP

```
syncshim top
```

*top* shows the activity of a live run by call, by class of file, by role of
process and by file, and the five slowest calls since the run began. If more than
one run is live, give the _pid_ of a process in the run. Press *q* to quit and
the space bar to pause. The arrow and page keys scroll.

Rates and percentiles cover the time since the previous update. BUSY% is the
part of that time that was spent in the calls. It is summed over all threads, so
it can exceed 100. A call is counted when it returns.

*-d*, *--delay* _seconds_
	The time between updates. The default is 1.

*-n*, *--count* _n_
	Exit after _n_ updates.

*-b*, *--batch*
	Print each update as plain text. This is the default if the output is not a
	terminal.

# TIMELINE

```
syncshim run -t trace.csv --slower-than 1ms -- postgres -D data
syncshim timeline trace.csv -o trace.html
```

*timeline* shows when the calls of a trace were slow, and in which processes and
files. A _trace_ of *-* is read from standard input. It also reads a trace that a
spreadsheet has saved again, and warns if the times have lost their decimals.

*-o*, *--output* _file_
	The file to write. Its name must end in *.html* or *.json*. Repeat the
	option to write both.

The HTML file is one page that needs no script and no network. It has a chart of
latency over time for each class of file and for each role, and a table of the 20
slowest calls, with their times in UTC. The trace's time is cut into 240
intervals. For each, a chart shows the slowest sync, write, read and other call,
and the median sync. If there are more than 12 roles, those that spent the least
time in calls share one chart.

The JSON file is in the Trace Event format, which Perfetto and chrome://tracing
open. Each call is one complete event, with *ts* and *dur* in microseconds from
the first call. Each process has a track. The trace does not name threads, so
calls that overlap within a process are put on further lines of its track.

# DOCTOR

```
syncshim doctor -- sqlite3 test.db 'CREATE TABLE t (a)'
```

Some I/O bypasses the library, so that no policy applies to it and it is not
counted. *doctor* finds out whether that happens with _command_. If it does,
*doctor* explains the cause and what you can do. *It really runs the command*,
unless you give *-n*.

First, *doctor* examines the program's file. The library cannot see a program
that is static, is written in Go, is setuid, has file capabilities, or was built
for another architecture or C library. Nor can it see a program that is started
by a launcher such as *sudo* or *systemctl*.

If that finds no problem, *doctor* runs the command under the policy *pass*,
with *strace*(1) attached. The command's output goes to standard error, and it
runs several times slower than usual. *doctor* then compares the syncs and
written bytes that the library issued with those that the kernel received, and
lists the files on which they differ. This reveals direct system calls, static
child processes, stdio where the library cannot follow it, and other libraries
that drop syncs. *doctor* also reports any use of io_uring or kernel AIO, which
most policies cannot govern, and the library's own warnings.

The last line of the output is the verdict:

|[ *Yes*
:< The library sees the command's I/O.
|  *Yes, so far*
:  The library was loaded, but the command made no write or sync.
|  *No*
:  Some I/O bypasses the library, or never reaches the kernel. The exit status is 1.
|  *Unknown*
:  No problem was found, but strace is not installed or was not allowed to attach.

Writes to a small auxiliary file, such as a file of process ids, are reported
but do not make the verdict *No*. A file counts as auxiliary if all of these are
true:

- It is not in the class *wal* or *data*.
- It received less than 1 MiB, through stdio or a standard stream.
- It was never synced. If the program writes a database, two syncs are allowed.

strace cannot see stores to a mapped file. *doctor* therefore reports those only
if the file is synced, or is in the class *wal* or *data*. If the command leaves
a daemon, that is measured until *doctor* returns, and then continues to run.

*-s*, *--seconds* _n_
	Send SIGTERM to the command after this time, and SIGKILL 10 seconds later.
	The default is 10.

*-n*, *--no-run*
	Only examine the program's file.

*-w*, *--without-strace*
	Run the command without strace. Use this for a command that cannot work
	while it is traced, such as a debugger or a launcher of setuid programs.

# POLICIES

```
syncshim policies sort
```

*policies* describes the policies that you name, with their options and risks.
Without a name, it describes them all. *syncshim-policies*(7) has more detail.

*--plugin* _file_
	Include the policy of this plug-in. Loading a plug-in runs its code.

# PATH

*path* prints the absolute path of the library. Use it to load the library
without *run*, as *libsyncshim*(7) describes:

```
LD_PRELOAD=$(syncshim path) SYNCSHIM_POLICY=noop make check
```

The tool finds the library relative to its own location. It therefore works from
a build directory, and from an installed tree that has been moved as a whole.

LD_PRELOAD cannot hold a path that contains a space, a colon or a dollar sign.
If the library's path has one, *path* prints a warning, and *run* uses a
temporary copy of the library.

# EXIT STATUS

|[ 0
:< Success.
|  1
:  The verdict of *doctor* was *No*.
|  125
:  A rule, an option or a plug-in is invalid, or the tool itself failed.
|  126
:  The command was found, but could not be run.
|  127
:  The command was not found.

Otherwise, *run* exits with the command's status. If a signal killed the
command, the status is 128 plus the signal's number. *compare*, *crashtest*,
*audit* and *disk* have their statuses on their own pages.

If the command succeeded but the dump could not be written, *run* exits with
125. It keeps the statistics in memory, so that you can save them with
*stats -o*.

# ENVIRONMENT

SYNCSHIM_POLICY, SYNCSHIM_STATS, SYNCSHIM_TRACE
	These are the library's settings; see *libsyncshim*(7). The options *-p*,
	*-o* and *-t* of *run* override them. If SYNCSHIM_STATS is set and *-o* is
	not given, *run* writes that dump and also prints the table.

SYNCSHIM_LIVE, SYNCSHIM_TRACE_SLOWER_THAN, SYNCSHIM_ASYNC_IO
	These are the library's settings for *--live*, *--slower-than* and
	*--refuse-async*.

SYNCSHIM_CLASSES
	Your own classes of files. *run*, *compare* and *crashtest* use these after
	those given with *--class*.

SYNCSHIM_PLUGINS
	Plug-ins to load, as paths separated by colons. *run*, *set*, *policies*,
	*compare* and *crashtest* use these as well as those given with *--plugin*.
	*stats*, *top* and *compare --load* never load a plug-in.

ASAN_OPTIONS
	If the command has its own default options for AddressSanitizer, the tool
	adds *verify_asan_link_order=0* to this variable. The command would not
	start without it.

LSAN_OPTIONS
	If this is not set, *doctor* sets it to turn off LeakSanitizer, which fails
	under strace.

SYNCSHIM_LAUNCHER
	The tool sets this to tell the library that the tool will finish the run. Do
	not set it yourself.

# SEE ALSO

*syncshim-compare*(1), *syncshim-crashtest*(1), *syncshim-audit*(1),
*syncshim-disk*(1), *syncshim-stats*(5), *syncshim-workload*(5),
*syncshim-rules*(7), *syncshim-policies*(7), *syncshim-pmem*(7),
*syncshim-sort*(7), *syncshim-seccomp*(7), *libsyncshim*(7)
