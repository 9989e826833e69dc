libsyncshim(7)

# NAME

libsyncshim - preloaded library that rewrites and counts a program's disk calls

# SYNOPSIS

```
LD_PRELOAD=$(syncshim path) SYNCSHIM_POLICY=noop \\
    SYNCSHIM_STATS=run.json postgres -D data
```

# DESCRIPTION

libsyncshim changes how an unmodified program reaches the disk, and counts what
the program asks for. The command above starts PostgreSQL with all its syncs
skipped. When the server ends, the library writes its statistics to _run.json_.

It is usually easier to start the program with *syncshim run*, which sets these
variables for you; see *syncshim*(1). Set them yourself where something else
starts the program, as in a systemd unit or a container. The library does not
need the *syncshim* command.

*syncshim path* prints the library's absolute path. The bare name
_libsyncshim.so_ works only if the dynamic loader can find it. If the loader
cannot, it prints an error and runs the program without the library.

The library wraps the functions of libc that open, read, write, sync, map,
resize, rename and close files. That includes variants such as *pwrite64*, and
calls made through *syscall*(2). It also follows writes through stdio, and counts
requests to io_uring and kernel AIO. It acts on regular files, directories and
block devices. It neither changes nor counts calls on sockets, pipes, terminals,
or the files of /proc and similar file systems.

# ENVIRONMENT

SYNCSHIM_POLICY
	The rules, which say what happens to each call; see *syncshim-rules*(7). If
	it is unset or empty, the policy is *pass*, which changes nothing.

SYNCSHIM_STATS
	Where to write the statistics, which are called the _dump_. Give a path, or
	the word *stderr*. The dump is JSON if the path ends in *.json*, and a table
	otherwise; see *syncshim-stats*(5).

SYNCSHIM_TRACE
	Where to write the _trace_, a CSV file with one row for each call. It must be
	a regular file, so a FIFO or _/dev/stdout_ is refused. Tracing slows every
	call down, so do not trace a program while you measure its speed.

SYNCSHIM_TRACE_SLOWER_THAN
	A time such as *5ms*. The trace gets only the calls that took longer, and the
	others are not slowed down.

SYNCSHIM_LIVE
	With *1*, *syncshim set* can change the rules while the program runs; see
	*syncshim*(1). Such a run keeps statistics even without SYNCSHIM_STATS.

SYNCSHIM_CLASSES
	Your own classes of files, as in *wal=\*.redo;data=/srv/tables*. They are
	tried before the built-in ones; see *syncshim-rules*(7).

SYNCSHIM_ASYNC_IO
	With *refuse*, setting up io_uring or kernel AIO fails with ENOSYS, so that a
	database falls back to plain calls; see *IO_URING AND KERNEL AIO*. The default
	is *allow*.

SYNCSHIM_PLUGINS
	The plug-ins to load, as paths separated by colons. A plug-in is a shared
	object that adds a policy, which the rules can then name like a built-in one.
	The program does not start if a plug-in is missing, was built for another
	version of the interface, or has the name of another policy. The guide
	_writing-a-policy.md_ shows how to write one.

SYNCSHIM_RUN
	The library sets this itself, so that child processes can find the run. Do
	not set it or rely on its value.

In the paths of the dump and the trace, *%p* stands for the id of the first
process. A relative path starts from the directory in which that process began.

If a setting is wrong, the library prints one line on stderr and stops the
program before *main*, with exit status 125.

# RUNS

A _run_ is the first process that loads the library, together with all its
descendants. That includes daemons that outlive the first process. The processes
of a run share their counters, and the last one to end writes the dump. Every
call is counted exactly once, even if its process is later killed, calls
*\_exit* or executes another program.

A descendant that has different SYNCSHIM variables begins a run of its own.
Under *sort* or *pmem* it is stopped with status 125 instead, because two runs
would not see each other's writes.

A brief command such as *pg_ctl status* does not overwrite the results of the
server. A run leaves an existing dump and trace alone if it only opened existing
files and made *read* calls of less than 4 KiB. It does replace them if any of
its I/O may have bypassed the library.

## If the run is killed

If the last process dies of a signal, it cannot write the dump. The counters
survive in shared memory, and the run is then called _orphaned_. Write its dump
with *syncshim stats* _pid_, where _pid_ is the id of the first process. Until
then, the file still holds any earlier dump.

Each new run removes the orphaned runs that are more than a day old. It removes
those that have no dump or trace to write whatever their age.

## If the program changes user

When a process changes from root to another user, that user is given the run's
shared memory, the dump and the trace. If the user cannot write to the dump's
directory, the dump is overwritten in place and not replaced atomically.

That user can forge anything in the shared memory, including the paths of the
output. If you do not trust the user, start the program with *syncshim run*,
which never takes a path from there. Also do not run *syncshim stats* as root on
such a run once it is orphaned.

The shared memory can have only one owner besides root. If processes change to
a second user, programs that the first user starts afterwards are not counted.
They say so on stderr.

# SYNCHRONOUS WRITES

A write with O_SYNC or RWF_SYNC counts as a write and an *fsync*. A write with
O_DSYNC or RWF_DSYNC counts as a write and an *fdatasync*. Durable policies leave
these flags to the kernel, so the time of the sync is counted as part of the
write.

The policies *noop*, *sync_file_range* and *fadvise* weaken such syncs too. To do
so, they remove the flag when the file is opened. The program cannot tell,
because *fcntl*(F_GETFL) still shows the flag. That remains so after an exec, and
in another process of the run that receives the descriptor over a socket.

If the rule has a *role=* selector, the flag is removed only when a matching role
opens the file. If another role then writes through that descriptor, the library
follows the write with a real sync.

Linux cannot remove these flags from a file that is already open. So writes stay
synchronous, and the dump warns, if the file was opened in one of these ways:

- by a process outside the run;
- by a role that the weakening rule does not govern;
- by *posix_spawn_file_actions_addopen*(3).

# STREAMS

With glibc 2.34 to 2.43, writes through stdio are counted and governed, including
those to a standard stream that leads to a file. Each time that libc empties a
stream's buffer counts as one *write*. From glibc 2.37, *dprintf*(3) uses no
stream, and its writes are not seen.

With musl or another release of glibc, writes through streams are not seen. The
dump then warns of files that were opened for writing as streams, but not of the
standard streams. Reads through streams are not counted with any libc.

# IO_URING AND KERNEL AIO

The library sees the reads, writes and syncs that a program submits through a
shared liburing, or through libaio. The kernel carries them out later, and the
library does not see them end. So they differ from other calls:

- They are counted when they are submitted, as *pread*, *pwrite*, *fsync* and the
  like, with the full size that was asked for. The dump gives their number under
  *untimed*, and has a warning.
- They add no time and no errors to the statistics, and no rows to the trace.
- *noop* drops their syncs. No other policy governs them.
- *sort* stops holding writes and *pmem* keeps all syncs real once a process has
  set up either interface.

To have every policy govern such a program, use *syncshim run --refuse-async* or
SYNCSHIM_ASYNC_IO=refuse. MariaDB then uses *pread* and *pwrite*, and says so in
its log. A program that has no fallback, such as fio with *ioengine=libaio*, fails
as it would on a kernel without these interfaces.

*noop* turns a sync in a ring into a NOP, and one for kernel AIO into a read or
write of no bytes. The program gets its completion as usual. A sync stays real,
and is counted as issued, in a polled or restricted ring, and when kernel AIO
syncs a directory or runs in a sandbox. So does one that signals an eventfd, until
the process has called *io_getevents*.

These uses of io_uring are neither counted nor governed:

- requests for registered files, or for a descriptor that the same submission
  closes first;
- operations other than reads, writes and syncs, such as opens and renames;
- a ring that the program fills without liburing, as fio does, or submits with
  *io_uring_enter*;
- a liburing that is linked statically, or whose functions the program finds with
  *dlsym*(3). Such a ring cannot be refused either, except by *--via seccomp*.

For all but the second, the dump reports durability as unknown.

# I/O THAT BYPASSES THE LIBRARY

Other I/O that does not go through libc's public functions is neither counted nor
changed. The dump warns about the cases below, but it cannot notice every system
call that a program makes without libc. For example, it can miss io_uring if
liburing is linked statically into a stripped program or a library, and the ring
is set up after the files are opened. To check a program, use *syncshim doctor*.

Programs that do not use the library
	Static programs and Go programs make their own system calls. With
	*--via seccomp*, *syncshim run* counts and governs their syncs; see
	*syncshim-seccomp*(7). The loader ignores LD_PRELOAD for setuid programs. Once a
	process starts such a program, or any program without the library in LD_PRELOAD,
	*sort* and *pmem* pass calls on unchanged for the rest of the run.

Other ways to read and write
	The library does not see data that moves through POSIX AIO, a shared mapping,
	or a copy inside the kernel such as *sendfile*(2).

Code that calls libc directly
	A library that is loaded with RTLD_DEEPBIND or *dlmopen*(3) skips the
	wrappers. So does code that looks up a wrapped function with *dlvsym*(3), or
	with *dlsym*(3) on a library's handle. A lookup with RTLD_NEXT does the same if
	it comes from a library that was loaded after this one.

	In all these cases the dump lists *direct_binding* as unseen I/O, even if that
	code never touches a file. *sort* and *pmem* pass calls on unchanged for the
	rest of the run.

Other preloaded libraries
	A library such as libeatmydata can keep calls from reaching this library or
	the kernel. The dump names any library that could do so, and reports
	durability as unknown.

# WHAT THE PROGRAM CAN NOTICE

The program gets the same results and errors as it does without the library,
unless a policy is meant to change them. These differences remain:

- SYNCSHIM_RUN is in its environment.
- /proc/self/fdinfo shows the flags with which a file was really opened.
- The library sometimes opens a descriptor of its own during a call.
- With SYNCSHIM_STATS=stderr, the library keeps a copy of stderr after the program
  calls *fclose*(stderr). The copy has the number 200 or higher.
- If a policy rewrites *aio_fsync*, the sync is finished when the call returns.
  Otherwise only the time to queue it is counted.
- If the library changes a request's sync, the entry in the ring shows the change.
  A control block of kernel AIO shows it only during *io_submit*, so only a thread
  that reaps another's events without *io_getevents* can see it.
- With musl, a weak reference to one of liburing's functions finds the library's
  wrapper. Without liburing, that returns ENOSYS.

*syncshim-sort*(7) and *syncshim-pmem*(7) list what those policies add.

# MEMORY

A run uses one System V shared memory segment if it has statistics, selectors or
a policy that keeps state. The segment is about 210 MiB with statistics and
22 MiB without. A policy that keeps state for each file adds up to 32 MiB, and
*sort* adds its buffer.

Only the pages in use take up memory. However, the whole segment counts against
*ulimit -v*, and *mlockall*(2) allocates all of it. If the run starts under
*ulimit -v*, the statistics shrink to 1/32 of the limit.

# CONTAINERS AND SANDBOXES

Another IPC namespace
	A program that starts in another IPC namespace cannot reach the segment. It
	begins a run of its own, and both dumps warn. Under *sort* or *pmem* it is
	stopped with status 125 instead.

Another PID namespace
	Descendants in a new PID namespace are counted, but they cannot write the
	dump. Each exec there adds one to the dump's count of *processes*.

No /proc
	Without /proc, the library cannot follow symbolic links or renames, and it
	does not know the paths of inherited descriptors. The dump warns about this.

Seccomp filters
	A process may install a filter that would kill it for the library's own system
	calls. The library then makes none in that process. It chooses a new file's
	rule from the path as the program gave it, and *sort* and *pmem* pass calls on
	unchanged. Other policies still make their calls, such as the sleep of
	*delay*, so the filter must allow those.

	Such a process cannot write the dump when it ends. It therefore writes one,
	with a warning, just before it installs the filter. *syncshim run* or
	*syncshim stats* writes the final dump.

	A bad pointer normally gives *EFAULT*, as it does without the library. Under
	such a filter the library cannot check pointers, and the program may crash.

# OTHER LIMITS

Programs built with AddressSanitizer or ThreadSanitizer work like any other. If
the program defines *\_\_asan_default_options*, add *verify_asan_link_order=0* to
ASAN_OPTIONS.

A file whose path is longer than 4095 bytes is counted, but a rule that selects
by path or class may miss it. The dump warns about this.

If a process outside the run renames an open file, the library notices only at
the next rename inside the run. If it puts a symbolic link in the path of a file
that the run has opened before, the statistics may keep the file's old name until
then. Selectors do not.

A rule normally matches both the path that was opened and the path with its
symbolic links resolved. After an exec, or a rename into another directory, only
the resolved path is known.

# SEE ALSO

*syncshim*(1), *syncshim-rules*(7), *syncshim-policies*(7),
*syncshim-seccomp*(7), *syncshim-stats*(5)

The terms of this manual are defined in _glossary.md_, which is installed with
the other guides.
