syncshim-audit(1)

# NAME

syncshim-audit - find the syncs that a program is missing

# SYNOPSIS

*syncshim audit* [_option_...] *--* _command_...

*syncshim audit* [_option_...] _trace.csv_

# DESCRIPTION

*syncshim audit* watches one run of a program, and reports what POSIX allows a
power cut to lose. A file system such as ext4 often happens to save these things,
so a test with real cuts can pass although the program is wrong. The audit needs no
root and cuts nothing.

```
$ syncshim audit -- sh -c 'echo 1 >new; mv new value'
renamed_dirty: /srv/value
  It got this name before its data was synced. After a power cut, ...
  Process  4711 (mv)
  Calls    write /srv/new
           rename /srv/new to /srv/value
  Missing  fsync of /srv/new before the rename

1 finding in 6 calls.
```

The script *echo 1 >new; sync new; mv new value; sync .* has no finding.

The command runs as under *syncshim run*, and its output goes to standard error.
The report comes when its last process has ended. To audit a server, keep it in
the foreground, give it some work, and stop it. A signal to the audit, such as
Ctrl-C, goes to the command, and the report still follows. Once the command has
ended and only its daemons are left, a signal ends the audit without a report.

# FINDINGS

A kind is reported once for each path, with a count. In the text, one paragraph
stands for the unsynced names of one directory, or for names that differ only in
numbers.

*renamed_dirty*
	A file got a new name while some of its data was unsynced. That can be by
	*rename*, by *link*, or by a rename of a directory above it. After a cut, the
	name can lead to an empty or partial file, and the file that it replaced is gone.
	Sync the file before the rename. A sync afterwards leaves a gap.

*directory_unsynced*
	The program synced a file, but by the end of the run had not synced the
	directory in which it made the file's name. The same goes for each new directory
	on the way to the file. After a cut, the file can be missing, or a rename can be
	undone. Open the directory and sync it after the name is made.

*sync_retried*
	A sync failed, and the same process repeated it with no new write to the file.
	Linux marks the pages that it could not write as clean, so the second sync can
	succeed without them. Write the data again, or stop. A retry after EINTR, EINVAL,
	EBADF, ENOSYS or ENOTSUP is not reported, and neither is a repeated *msync*. The
	runs of *sync*(1) in a script count as one process.

	Syncs seldom fail by themselves, so make one fail:

```
syncshim audit -p fail:after=10,times=1 -- ./engine
```

*fsync*, *fdatasync* and *msync* count as a sync of the whole file, whichever
process makes them. *sync* and *syncfs* count for all files and directories. O_SYNC
and O_DSYNC count for their own write. *sync_file_range* and *close* do not count.

These give no finding:

- A file that is never synced and never renamed, such as a log of messages.
- A new name that is removed or renamed again before its directory is synced,
  such as that of a temporary file.
- Files under _/dev/shm_, and in Python's _\_\_pycache\_\__ directories.

# OPTIONS

*--json*
	Print JSON instead of text.

*--ignore* _glob_
	Accept the findings whose path matches, and only count them. A glob that does not
	begin with */* matches the end of a path, as *LOG.old.\** does. A *\** also matches
	slashes. The option can be repeated.

*--strict*
	Exit with 2 if there is no finding but the audit is incomplete.

*-p*, *--policy* _rules_
	Run the command under these rules; see *syncshim-rules*(7). The audit judges the
	calls that the program asked for and the results that it got, and not what reached
	the kernel. So *-p noop* makes a run quicker and finds the same.

*--via* *preload*|*seccomp*
	How the command's calls are caught. Use *seccomp* for Go and static programs. It
	makes every write much slower, and does not see mappings, so such an audit is
	always incomplete. See *syncshim-seccomp*(7).

*--dump* _file_
	The JSON dump of the run that wrote the trace. It tells the audit whether any I/O
	was unseen.

# AUDITING A TRACE

```
syncshim run -t run.csv -o run.json -- ./engine
syncshim audit run.csv --dump run.json
```

With *--via seccomp*, *run* also needs *--watch-writes*. A trace that was made with
*--slower-than* is refused. One from a release that did not record the calls on names
is checked only for *sync_retried*, with a warning.

The trace may have been saved again by an editor or a spreadsheet, with another
separator, other line ends or a title, in UTF-8 or UTF-16. Its rows must all be
there, in their order.

The time of an audit grows in step with the trace. Its memory grows with the
number of files, and not with the number of calls. The command
form keeps its trace in TMPDIR until it ends.

# WHEN THE AUDIT IS INCOMPLETE

The report repeats the run's warnings. Its last line says so if the audit is
incomplete, and names the I/O that was unseen; see *Unseen I/O* in *syncshim-stats*(5).

Writes through a mapping and copies within the kernel are unseen. The audit still
reports a new file that was filled in such a way and renamed with no sync at all.
Where syncs can be unseen too, as with io_uring, a finding may be false.

Besides the codes of *syncshim-stats*(5), a warning can have one of these. Each
makes the audit incomplete.

|[ *unseen_syncs*
:< There are findings, but their missing calls may have been made unseen.
|  *unseen_writes*
:  A file was filled unseen and renamed, and may have been synced unseen.
|  *command_failed*
:  The command's status was not 0, so it may have left out its last syncs.
|  *no_dump*
:  A trace was given without *--dump*.
|  *old_trace*
:  The trace has no calls on names.
|  *out_of_order*
:  The rows go far back in time, as in a trace that was sorted.

# WHAT IT CANNOT FIND

The audit sees only the paths through the program that this run took. It does not
know when the program acknowledges a commit, or what the bytes mean. So it misses an
acknowledgement that comes before its sync, two writes with no barrier between them,
and a record without a checksum. *syncshim-crashtest*(1) finds those.

It also misses a directory that is synced too late but before the run ends, and a
file whose name was never synced but which is removed again. It does not ask that a
removal be synced, and it does not follow the making of symbolic links.

# FINDINGS IN DATABASES

These are the findings of a short run that makes a database, changes its schema,
commits and stops. In each the call is really absent. That need not be a loss on your
file system: on ext4, the sync of a new file also saves the name that it was made with.

_SQLite 3.40_
	There are none in the journal modes DELETE, TRUNCATE, PERSIST and WAL. With MEMORY
	and OFF, a new database is *directory_unsynced*, because SQLite syncs the directory
	only when it makes a journal.

_PostgreSQL 15_
	New files and directories under _base_ are *directory_unsynced*. A checkpoint syncs
	the files of tables, but not the directories that name them. So is the data
	directory, if *initdb* makes it.

	_pg_stat/pgstat.stat_ is *renamed_dirty*. It holds only the statistics.

	Under *initdb*, WAL segments and _pg_logical/replorigin_checkpoint_ are
	*renamed_dirty* too. It works with *fsync* off and syncs everything at its end, so
	only a cut during *initdb* can harm them.

_MariaDB 10.11_
	The server does not sync its data directory, so the files and directories that it
	makes there are *directory_unsynced*. They include _ibdata1_, the binary logs and
	their index. So are the _.ibd_ and _.frm_ files of renamed tables, the files of
	views, some that *mariadb-install-db* makes, and a new data directory itself.

	_ib_buffer_pool_ is *renamed_dirty*. It only lists the pages with which to warm the
	cache.

_Redis 7.0_
	There are none, with snapshots or with an append-only file and its rewrite.

_RocksDB 7.8_
	The database's directory is *directory_unsynced* if RocksDB makes it. _LOG.old.\*_ is
	*renamed_dirty*. It is the previous run's log of messages, and holds no data.

_etcd 3.4, with --via seccomp_
	A new data directory and _member_ are *directory_unsynced*. So is the first WAL
	segment: etcd makes it in _wal.tmp_, renames that directory, and syncs only the
	parent. So are _db_ and the snapshots in _member/snap_, a directory that it does not
	sync.

_MongoDB 8.3_
	_\_tmp/spilldb_ is *directory_unsynced*. It holds only temporary data.

# JSON

|[ *format*, *version*
:< "syncshim-audit", and 1.
|  *command*, *status*
:  The command's words and its exit status. Both are null for a trace.
|  *verdict*
:  "findings", "clean" or "incomplete".
|  *complete*
:  Whether nothing limited the audit.
|  *calls*
:  The number of calls that were examined.
|  *findings*
:  A list of the objects below, in the order of the trace.
|  *ignored*
:  The number of findings that *--ignore* accepted.
|  *unseen*, *warnings*
:  As in the dump, with the audit's own warnings added.
|  *diagnostics*
:  Each warning again, with *code*, *message* and *limits_audit*.

A finding has these members:

|[ *kind*, *path*
:< What was found, and under which name.
|  *pid*, *role*
:  The process that left out the call.
|  *count*
:  How often it happened. The other members describe the first time.
|  *message*
:  What a power cut can do.
|  *calls*
:  The calls that show it. Each has *call*, *path*, *target*, *result*, *pid*, *role*, *time_ns*, and its *line* in the trace.
|  *missing*
:  The call that is missing, in words.

# EXIT STATUS

|[ 0
:< There is no finding. The command itself may have failed.
|  1
:  There are findings.
|  2
:  With *--strict*, there is no finding, but the audit is incomplete.
|  125
:  The arguments or the trace were wrong, or the audit itself failed.
|  126, 127
:  The command could not be started, or was not found.

# SEE ALSO

*syncshim*(1), *syncshim-crashtest*(1), *syncshim-stats*(5), *syncshim-seccomp*(7),
*fsync*(2)
