syncshim-stats(5)

# NAME

syncshim-stats - the statistics and the trace of a syncshim run

# DESCRIPTION

When a run ends, syncshim writes its statistics, which are called the _dump_. The
dump is a table for people or JSON for scripts. A run can also write a _trace_,
which is a CSV file with one row for each call.

This example saves a dump as JSON, and shows it as a table. It then prints the
99th percentile of the time that the log's syncs took, and checks that no I/O
bypassed the library:

```
syncshim run -o run.json -- postgres -D data
syncshim stats run.json
jq '.classes.wal.calls.fdatasync.p99_ns' run.json
jq -e '.unseen == []' run.json
```

The dump counts calls twice. The calls that the program made are _asked for_. The
calls that reached the kernel are _issued_. The difference between the two is what
the policy did. Under *noop*, for example, syncs are asked for but not issued.

## Where the dump goes

*syncshim run -o* or SYNCSHIM_STATS gives a path, or the word *stderr*. The dump
is JSON if the path ends in *.json*, and a table otherwise. *libsyncshim*(7) says
when it is written.

An existing file is replaced atomically, and keeps its permissions. If the path
is a symbolic link, the file that it points to is replaced. If the file is
writable but its directory is not, the file is overwritten in place.

If the path is a device, a FIFO or a name such as _/dev/stdout_, the dump is
appended to it. A FIFO must have a reader by the time that the run ends.

# THE TABLE

The sections _Asked for_ and _Issued_ have one row for each kind of call. The
sections after them have one row for each class of file, for each role, and for
the busiest files. They have these columns:

_read_, _written_
	The bytes that the program read and wrote.

_writes_, _syncs_
	The number of writes and syncs that the program asked for. The syncs are
	*fsync*, *fdatasync*, *msync*, *syncfs* and *sync*.

_issued_
	The number of syncs that reached the kernel.

_sync time_
	The time that the program spent in its syncs.

_Slowest calls_ shows the first ten entries of *slowest*. If the rules were changed,
_Rules over time_ shows the first rules and the last 20 changes. Both give the time
of day in UTC.

The layout of the table may change, so scripts should read the JSON.

# THE JSON

The dump is one JSON object in UTF-8. Durations are in nanoseconds. Later releases
may add members without changing the version. In a path or an argument, a byte
that is not valid UTF-8 is written as four characters, such as *\\xff*.

## The run

*format*, *version*
	These are "syncshim-stats" and 1.

*command*, *pid*
	The arguments and the id of the first process. The arguments are cut off at
	16 KiB.

*policy*
	The rules, as text. After *syncshim set*, these are the latest.

*policy_history*, *policy_changes*
	Only a run with *--live* has these. The first lists the rules that the run began
	with and each change, oldest first. An entry has *policy*, and the moment from
	which it held, both as *elapsed_ns* and as *time* in seconds since the epoch.
	The list keeps the latest 4094 changes, or as many as 240 KiB of rules allow.
	*policy_changes* is the number of all changes.

*durability*
	Whether the program's syncs protected its data from a power cut. It does not
	tell you whether the program made enough syncs.

	The value is "no" if any rule has a policy that weakens syncs, even if that rule
	matched nothing or was later replaced. It is also "no" if persistent memory was emulated. Otherwise it
	is "unknown" if syncs may have bypassed the library, or if another library may
	have dropped them. In all other cases it is "yes".

*durable*
	True if *durability* is "yes", and false otherwise.

*live*
	True if the run was still going on when the dump was made.

*elapsed_ns*, *processes*
	How long the run lasted, and how many processes it had. If the run was killed
	and *syncshim stats* wrote its dump later, the time ends when a process last
	started or ended.

*system*
	An object with two members. *kernel* is the kernel's release. *filesystems*
	lists the file systems that were written or synced, each with its *mount*,
	*type*, *options* and I/O *scheduler*. A value that is unknown is empty.

*rules*
	What each rule did; see *Rules* below.

*warnings*
	A list of sentences for people to read. They say what the figures leave out, and
	where a rule or a policy did not work as intended. Their wording may change.

*diagnostics*
	The same warnings in a form for scripts; see *DIAGNOSTICS*.

*unseen*
	A list of the ways in which I/O bypassed the library; see *Unseen I/O* below.

*untimed*
	Only a run with requests to io_uring or kernel AIO has this object. Its members
	*reads*, *writes*, *bytes_written* and *syncs* say how much of *calls* is such
	requests. They add no time and no errors, and figures that include one have no
	percentiles or histogram.

## The calls

*calls*
	The calls that the program asked for on regular files, directories and block
	devices. Each key is the name of a call, and its value holds the figures that
	the next section describes. A call that was never made has no key. Variants of a
	call are counted under its plain name, so *pwrite64* counts as *pwrite*.

	Besides reads, writes and syncs, the calls are *open*, *close*,
	*sync_file_range*, *posix_fadvise*, *mmap*, *ftruncate* and *fallocate*. The
	figures of *open* include *opendir* and *fopen*, and leave out opens that failed.

	The calls on names are *create*, *rename*, *link*, *unlink* and *mkdir*. An open
	that makes a file counts under *open*, which has its time, and under *create*.
	*unlink* includes *rmdir* and *remove*. A rename or link counts for the file's
	old name. Calls on a name that is missing or a symbolic link are left out, and so
	is a *mkdir* that failed.

*issued*
	The calls that reached the kernel, in the same form. Calls to libpmem appear as
	*pmem_memcpy_nodrain*, *pmem_flush* and *pmem_drain*. The library's own
	housekeeping is left out, such as the calls with which *pmem* maps a file.

*classes*, *roles*
	The same figures for each class of file and for each role. Each key is the name
	of a class or a role. Its value has the members *calls*, *issued* and *spill*.

*files*
	A list with the same figures for each file. An entry has the members *path*,
	*class*, *calls*, *issued* and *spill*. *sync* and *syncfs* belong to no file.

*slowest*
	The 20 slowest calls that the program asked for, slowest first. Each has *time*,
	*pid*, *role*, *call*, *path* and *duration_ns*. *time* is when the call began,
	in seconds since the epoch with 6 decimals, or 0 if a sandbox hid the clock.
	*path* is empty for *sync* and *syncfs*. A dump from an older release lacks this
	member.

The dump has room for 16384 files and 64 roles. Further files are added up in one
entry for each class, named "(other files)". Further roles are added up in
"(other roles)". The totals therefore stay exact. *spill* is true in these entries
and false in all others. A file that is only renamed, linked or removed gets an
entry of its own only while there are fewer than 1024.

## Figures of a call

*count*, *errors*, *bytes*
	The number of calls, the number of those that failed, and the bytes that they
	moved. These are exact.

*total_ns*, *max_ns*
	The total time of the calls, and the time of the slowest.

*p50_ns*, *p90_ns*, *p99_ns*, *p999_ns*
	Percentiles of the time, accurate to 2%.

*histogram*
	A list of buckets in ascending order. Each bucket is a pair of its shortest time
	and its number of calls. Empty buckets are left out. Each range from one power
	of two to the next is divided into 32 equal buckets.

Times come from the processor's counter, whose rate is measured when the run starts. They are
right within 1%, and mostly within 0.1%, so a delay of 20 ms can show as 19.99 ms.

Every call that waits for the kernel is timed. Under *pmem*, most writes and syncs do not,
and timing each would double its cost. After a thread's first 1000 such calls, about one
in 128 is timed, and the others are taken to last as long as the latest of their kind.
The dump then has the diagnostic *times_sampled*. With a trace, or in a run that accepts
*syncshim set*, every call is timed.

In *files*, only syncs have percentiles and a histogram. They lack them too if the
run's memory for statistics was used up.

## Rules

*rules* has one object for each rule, in the order in which the rules were written.
The rules that *syncshim set* brought in follow. A rule that was set several times
has one object, whose *files* is the most that it matched in one set of rules.

*rule*
	The text of the rule.

*files*
	The number of different paths that it matched.

*rewritten*
	The number of the program's calls that it changed.

*passed*
	The number of calls that it matched but had to pass on unchanged, for each
	reason. *syncshim-policies*(7) lists the reasons.

*steps*
	A list with one object for each step. *policy* is the name of the policy.
	*figures* holds the numbers that the policy reports, and *labels* holds the
	strings.

*only_counts*
	True if the rule is not meant to change anything, as with *pass*.

*acts_at_open*
	True if a step does all its work when a file is opened, as *noatime* does.

## Unseen I/O

I/O that bypasses the library is neither counted nor changed by a policy. Requests
through liburing and kernel AIO are listed too: they are counted, but not timed or
traced, and only *noop* changes them. *unseen* can contain these words:

|[ *io_uring*
:< A process set up io_uring, has liburing linked in statically, or looks its functions up.
|  *aio*
:  A process set up kernel AIO, or read or wrote with POSIX AIO.
|  *stdio*
:  A wal or data file was open for writing as a stdio stream that the library cannot follow.
|  *mmap*
:  A wal or data file, or any synced file, had a shared writable mapping.
|  *kernel_copy*
:  sendfile, splice or copy_file_range wrote a file.
|  *environment*
:  A program was started without the library in LD_PRELOAD, or could not read it.
|  *opaque_program*
:  A static, Go or setuid program was started.
|  *nested_run*
:  A descendant had other settings, and began its own run.
|  *second_user*
:  Processes changed to more than one user.
|  *never_joined*
:  A program was started, but never joined the run.
|  *split_run*
:  A program could not reach its parent's run.
|  *direct_binding*
:  Some code could call libc without going through the library.
|  *stacked_preload*
:  Another library intercepts the same calls.
|  *seccomp*
:  The run was under *--via seccomp*, which does not see all calls.
|  *seccomp_...*
:  The diagnostic with the same code, below.

# DIAGNOSTICS

A script that needs to know about a warning should look for its code. For example,
this command fails if a rule matched no file:

```
jq -e 'all(.diagnostics[]; .code != "rule_matched_nothing")' run.json
```

*diagnostics* has one object for each sentence in *warnings*, in the same order.
The object has these members:

|[ *code*
:< One of the codes below, or a code of a plug-in. Codes never change.
|  *message*
:  The sentence.
|  *subject*
:  The first program, file, rule or policy concerned. It may be empty.
|  *count*
:  The number of such cases.
|  *rule*
:  The index of the rule in *rules*, or null.

A dump from an older release may lack *diagnostics*. It then also lacks
*durability*, *only_counts* and *acts_at_open*.

## Syncs may have bypassed the library

Each of these changes *durability* from "yes" to "unknown", unless it says otherwise.

*io_uring*
	A process set up io_uring, or may do so unnoticed. Durability stays "yes" if all
	its requests went through a shared liburing and were counted.

*kernel_aio*
	A process set up kernel AIO. Its requests are counted, so durability stays "yes",
	unless a sandbox kept the library from putting a write's O_SYNC back.

*environment*
	A program was started without the library in LD_PRELOAD.

*library_unreadable*
	A program was started where the library is missing or unreadable, as in a chroot.

*opaque_program*
	A program cannot use the library. It is static, written in Go, privileged, or
	built for another architecture or C library. See *syncshim-seccomp*(7).

*never_joined*
	A program was started, but did not join the run for some other reason. For
	example, it was killed while it was being loaded.

*nested_run*
	A descendant had other settings, and began its own run.

*split_run*
	A program could not reach its parent's run, for example because it is in another
	IPC namespace. The I/O is divided between two runs.

*second_user*
	Processes changed to more than one user.

*direct_binding*
	Some code could call libc without going through the library. For example, it was
	loaded with RTLD_DEEPBIND or *dlmopen*(3).

*stacked_preload*
	Another library, or the program itself, defines *open*, *write*, a sync or a
	related function. *issued* then counts the calls that were handed to that
	function, which may not have reached the kernel.

*plugin_dropped_syncs*
	Fewer syncs reached the kernel than succeeded, in a run with a plug-in that does
	not say that it weakens syncs.

## Writes bypassed the library

*stdio*
	A file was open for writing as a stdio stream, with a libc other than glibc 2.34
	to 2.43. This is reported only for a wal
	or data file, a file that was synced, or a file of at least 1 MiB. In a run
	that writes wal or data files, any other file must have been synced more than twice.

*writable_map*
	A file had a shared writable mapping. This is reported only for a wal or data
	file, or a file that was synced.

*posix_aio*
	A process read or wrote with POSIX AIO.

*kernel_copy*
	*sendfile*, *splice* or *copy_file_range* wrote a file.

## A rule may not have acted

*rule_matched_nothing*
	A rule matched no file.

*rule_rewrote_nothing*
	A rule matched files, but changed no call.

*syncs_ungoverned*
	The rules act on the syncs of some classes, but most of the syncs, and most
	of their time, were in classes that no rule selects. The subject is the class
	that took longest. Fewer than ten such syncs give no warning. The class
	*wal* counts only if a rule weakens syncs, since policies such as *sort* are
	meant to leave it alone. If this is what you intend, end the rules with
	*; pass*.

*inherited_sync*
	A descriptor already had O_SYNC or O_DSYNC when it was inherited or the rules
	changed, so its writes stayed synchronous.

*stale_rules*
	A process could not follow *syncshim set*, in a sandbox or for lack of memory.

*no_proc*
	The paths of some files were unknown, because /proc is missing.

*split_descriptors*
	A thread took its own copy of the descriptors, or two processes shared theirs
	(CLONE_FILES). The library then looks up the file at every call, which is slower
	and knows only the resolved path. *sort* and *pmem* pass calls on unchanged.

*long_path*
	A file's path is longer than 4095 bytes, so a rule may have missed it.

## The statistics are incomplete

*sandbox*
	A seccomp filter forbade the library's own system calls.

*table_full*
	One of the run's tables was full. *subject* names the table, and *message*
	explains the effect.

*times_sampled*
	Only some of the calls that *pmem* made without the kernel were timed, and *count*
	is the number of the others. Their times are estimates, and *max_ns* and
	*slowest* may have missed one of them. Counts and bytes are exact.

*trace_lost*
	Some rows of the trace could not be written.

*history_cut*
	*policy_history* lacks the older changes.

*rules_forgotten*
	*syncshim set* brought in over 32 different sets of rules. *rules* lacks the
	figures of the older ones. Their calls are still counted everywhere else.

*no_statistics*
	The run keeps no statistics, because SYNCSHIM_STATS is not set.

## Under --via seccomp

*syncshim-seccomp*(7) explains these. The last three change *durability* from
"yes" to "unknown".

*seccomp*
	Only syncs were seen. Every such run has this code or the next.

*seccomp_presumed*
	Writes and calls on names were recorded too, with presumed results.

*seccomp_sync_writes*
	A program asked for O_SYNC, O_DSYNC or the like, which no rule governed.

*seccomp_untimed*
	The program made some syncs itself, so the figures lack their time and errors.

*seccomp_threads*
	The supervisor could start no more threads, so syncs may have waited for others.

*seccomp_async*
	A process set up io_uring or kernel AIO.

*seccomp_hidden*
	The supervisor could not look into a process, and let its calls through.

*seccomp_killed*
	The supervisor was killed, so later syncs failed.

## Warnings from policies

*policy_no_effect*
	The call that a policy makes does nothing on some file or file system. See
	*WHERE A POLICY CANNOT WORK* in *syncshim-policies*(7).

*policy_unsupported*
	A policy passed calls on unchanged, because its own call was refused.

*delay_missed_bytes*
	*delay* did not wait for some bytes, because the run had too many files.

*delay_overshot*
	*delay* added over 10% more time than was asked for.

*pmem_emulated*
	Persistent memory was emulated, so the data is not durable.

*pmem_without_dax*
	*pmem* ran on files without DAX, so their syncs stayed real.

*pmem_syncs_kept*
	*pmem* kept all syncs real, because a process set up io_uring, kernel AIO or a
	sandbox.

*pmem_bypassed*
	*pmem* stopped mapping some files, because code that bypasses the library could
	have truncated them.

*pmem_memory_limit*
	*pmem* mapped less than *cache=* allows, because of a limit on memory or on the
	number of mappings.

*pmem_waited*
	*pmem* made a truncation wait for a process that was stopped or very slow while it
	wrote to the same file.

*pmem_gave_up*
	*pmem* left a file to the kernel, because a write or truncation of that file
	never finished. The process that began it may have been stopped or killed.

*pmem_drain_at_sync*
	The rule has *drain=sync*, so a write is durable only after the thread that made
	it has synced.

*sort_still_held*
	*sort* still holds writes that no sync covered. If the run has ended, they are
	lost.

*sort_unidentified*
	*sort* held no writes to some files, because it could not tell them from other
	files with the same inode number.

*sort_clogged*
	The buffer of *sort* was full of pages that could not be written, so other
	writes were not held.

*sort_held_up*
	*sort* left some flushes to a process that was stopped or very slow. Programs
	outside the run saw those writes late.

*sort_waited*
	Some calls had to wait for a process that was stopped while it worked on the
	same file.

*sort_stopped*
	*sort* stopped holding writes for the rest of the run. *message* says why.

# THE TRACE

*syncshim run -t* or SYNCSHIM_TRACE names the trace, which must be a regular file.
It gets one row for each call that the program asked for, in the order in which
the calls returned. Rows are buffered, so the file is complete only after the run
has ended. The first line names the columns:

```
time,pid,role,call,path,offset,length,rule,duration,result,target,inode,class,flags
```

|[ *time*
:< When the call began, in seconds since the epoch, with 9 decimals.
|  *pid*, *role*
:  The id of the calling process, and the role of the caller. A role that a spreadsheet
   would treat as a formula gets an apostrophe in front.
|  *call*
:  The name of the call, as in *calls*.
|  *path*
:  The path of the file. It is empty for sync and syncfs.
|  *offset*, *length*
:  Both are in bytes. They are empty if the call has no such argument. For a rename or link, *length* is the size of the file.
|  *rule*
:  The rule that governed the call. It is empty if no rule matched.
|  *duration*
:  How long the call took, in nanoseconds.
|  *result*
:  The return value, or the negated errno. A successful mmap gives 0.
|  *target*
:  The new name that a rename or link gave the file.
|  *inode*
:  The numbers of the file's device and inode, with *#* between them.
|  *class*
:  The class of the file.
|  *flags*
:  Any of the words below, with spaces between them.

The flags are:

|[ *directory*
:< The file is a directory.
|  *implied*
:  The sync stands for O_SYNC, O_DSYNC or the like on the write before it.
|  *truncate*, *unnamed*
:  The open had O_TRUNC, or O_TMPFILE.
|  *writable*
:  The mapping is shared and writable.
|  *exchange*
:  The rename swapped the two names.

With *--slower-than*, the first row is no call. It has *slower_than* under *call*,
and the limit under *duration*, so that a reader can tell that calls are missing.
A call that took 1 ms or more is written to the file at once, so you can read such
a trace while the run goes on.

A trace from an older release ends each row at *result*, and has no rows for the
calls on names.

A field is quoted if it contains a comma, a quote or a line break. Paths are
otherwise written byte for byte, so they may not be valid UTF-8.

# METRICS

*syncshim stats --prometheus* prints a dump or a run in Prometheus's text format.
Each name begins with *syncshim\_*, and times are in seconds.

*calls_total*, *errors_total*, *bytes_total*, *busy_seconds_total*
	The figures of each call, with the labels *call* and *side*. The side is *asked*
	or *issued*. The same four names follow with the prefixes *class\_*, *role\_* and
	*file\_*, and with the further labels *class*, *role* or *path*. *bytes_total* is
	left out while it is 0, and so is *errors_total* for roles and files.

*call_duration_seconds*
	A histogram of the calls that the program asked for, by *class* and *call*. Its
	14 bounds go from 10 microseconds to 10 seconds, and are accurate to 2%.

*durable*, *run_info*
	The first is 1 if *durability* is "yes". The second is always 1, and has the
	labels *policy* and *durability*.

*elapsed_seconds*, *processes_total*, *policy_changes_total*, *slowest_call_seconds*
	The run's time, its processes, its changes of rules, and its slowest call.

*rule_rewritten_total*, *warnings*
	The calls that each *rule* changed, and the number of warnings with each *code*.

The number of series does not grow with the run's files or processes. There are
series for at most 65 roles and 64 rules, and for the 10 files with the most time in
I/O unless you give *--files*. In a label, a control character or a byte that is not
valid UTF-8 is written as four characters, such as *\\xff*. The busiest files change
as a server runs, so give *--files 0* when you store the metrics for long.

# SEE ALSO

*syncshim*(1), *libsyncshim*(7), *syncshim-policies*(7)
