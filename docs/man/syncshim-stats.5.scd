syncshim-stats(5)

# NAME

syncshim-stats - the statistics dump and the trace of a syncshim run

# WHERE THE DUMP GOES

SYNCSHIM_STATS, or *syncshim run -o*, names a file or *stderr*. The dump is JSON
if the name ends in *.json*, and otherwise a table. *libsyncshim*(7) says when it
is written.

A file is replaced atomically and keeps its permissions; a symbolic link is
followed and stays. If the file can be written but its directory cannot, it is
overwritten in place. A device, a FIFO or a name such as _/dev/stdout_ is
appended to; a FIFO needs its reader by then.

# THE TABLE

_Asked for_ and _Issued_ give *calls* and *issued*. For each class, role and
file, _read_, _writes_, _written_, _syncs_ and _sync time_ are what the program
asked for, and _issued_ is the syncs that reached the kernel. The syncs are
*fsync*, *fdatasync*, *msync*, *syncfs* and *sync*. The layout may change:
scripts should read the JSON.

# THE JSON

One object, in UTF-8. In a path or an argument, a byte that is not UTF-8 becomes
the four characters *\\x*_NN_. Members may be added without a new version. Times
are in nanoseconds.

*format*, *version*
	"syncshim-stats" and 1.

*command*, *pid*
	The first process's arguments, up to 16 KiB, and its id.

*policy*
	The rules.

*durable*
	False if a rule has a step that weakens syncs, whether or not it matched, or
	if persistent memory was emulated.

*live*
	True in a snapshot of a run that was still going on.

*elapsed_ns*, *processes*
	How long the run lasted, and how many processes it had. For a run that was
	killed and later finished by *syncshim stats*, the time ends when a process
	last started or left.

*system*
	*kernel* is the release. *filesystems* lists those that were written or
	synced, each with its *mount*, *type*, *options* and I/O *scheduler*. What
	could not be found out is empty.

*calls*
	What the program asked for on regular files, directories and block devices:
	figures by the call's name. Spellings fold into the plain name, so *pwrite64*
	is *pwrite*. A call never made is absent. Besides reads, writes and syncs there
	are *open*, *close*, *sync_file_range*, *posix_fadvise*, *mmap*, *ftruncate* and
	*fallocate*. *open* includes *opendir* and *fopen*, and leaves out opens that
	fail.

*issued*
	The same for what reached the kernel, or libpmem as *pmem_memcpy_nodrain*,
	*pmem_flush* and *pmem_drain*. The library's own housekeeping is left out, such
	as the mapping and allocating that *pmem* does.

*classes*, *roles*
	Objects by name. Each member has its own *calls* and *issued*, and *spill*.

*files*
	A list, each with *path*, *class*, *spill*, *calls* and *issued*. *sync* and
	*syncfs* belong to no file.

*rules*
	A list, in the order written; see below.

*warnings*
	Sentences on what the figures leave out, on a rule that matched or rewrote
	nothing, and from policies.

*unseen*
	The causes of I/O that went round the library; see below.

There are rows for 16384 files and 64 roles. The rest are summed in rows named
"(other files)", one to a class, and "(other roles)". Those have *spill* true, so
totals stay exact.

## Figures of a call

*count*, *errors*, *bytes*
	Exact. *count* includes the calls that failed.

*total_ns*, *max_ns*
	The sum and the longest of the calls' durations.

*p50_ns*, *p90_ns*, *p99_ns*, *p999_ns*
	Percentiles, within 2%.

*histogram*
	Pairs of a bucket's lowest duration and its count, ascending, without empty
	buckets. There are 32 buckets of equal width to each power of two.

Under *files*, only syncs have percentiles and a histogram, and only while the
run has memory for them.

## Rules

*rule*
	Its text.

*files*
	How many distinct paths it matched.

*rewritten*
	How many of the program's calls it changed.

*passed*
	The calls that it matched but could not rewrite, by reason.

*steps*
	For each step its *policy*, and that policy's own *figures* (numbers) and
	*labels* (strings), by name.

## Unseen I/O

|[ *io_uring*
:< A process set up io_uring.
|  *aio*
:  A process used kernel AIO, or POSIX AIO for reads or writes.
|  *stdio*
:  A wal or data file was open for writing as a stream.
|  *mmap*
:  A wal or data file had a shared writable mapping.
|  *kernel_copy*
:  sendfile, splice or copy_file_range wrote a file.
|  *environment*
:  A program was started without the library's variables.
|  *opaque_program*
:  A static, Go or setuid program was started.
|  *nested_run*
:  A descendant with other settings started its own run.
|  *second_user*
:  Processes changed to more than one user.

Other files written through stdio, such as PostgreSQL's side files, get only a
warning.

# THE TRACE

SYNCSHIM_TRACE, or *syncshim run -t*, names a regular file that gets a CSV row for
each call that the program asked for, in the order that they returned. A field
with a comma, a quote or a line break is quoted; paths are otherwise the bytes
that they are. Rows are buffered, so the file is complete once the run has
ended.

```
time,pid,role,call,path,offset,length,rule,duration,result
```

|[ *time*
:< When the call began, in seconds since the epoch, with 9 decimals.
|  *pid*, *role*
:  The process, and what it or its thread calls itself.
|  *call*
:  The name, as in *calls*.
|  *path*
:  Empty for sync and syncfs.
|  *offset*, *length*
:  In bytes; empty where the call has none.
|  *rule*
:  The rule that governed it; empty if none matched.
|  *duration*
:  In nanoseconds.
|  *result*
:  What it returned, or minus errno. A successful mmap gives 0.

# EXAMPLES

The 99th percentile of the WAL's syncs, and a check that nothing went unseen:

```
jq '.classes.wal.calls.fdatasync.p99_ns' run.json
jq -e '.unseen == []' run.json
```

# SEE ALSO

*syncshim*(1), *libsyncshim*(7)
