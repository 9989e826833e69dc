syncshim-seccomp(7)

# NAME

syncshim-seccomp - govern the syncs of Go and static programs

# SYNOPSIS

```
syncshim run --via seccomp -p 'noop@class=wal' -- etcd --data-dir data
```

# DESCRIPTION

Go programs and statically linked ones make their system calls without the
shared C library, so a preloaded library never sees them. With *--via seccomp*,
the kernel stops each of their syncs and hands it to a _supervisor_, which is a
background process of the tool. The supervisor applies the rules, makes the real
call on the program's own open file, and gives the program the result.

The rules, policies, plug-ins, dump, trace, *stats*, *top* and *set* are the same
as under the library. The calls are *fsync*, *fdatasync*, *msync*, *syncfs*, *sync*
and *sync_file_range*. Every descendant of the command is covered, whatever its
environment. A call that is delayed or slow does not hold up any other.

*run*, *compare*, *crashtest* and *audit* take *--via*, and a workload file can
say *via = seccomp*. Prefer the library where it works: it sees more, and costs
less.

It needs Linux 5.19 or later and the /proc of its own PID namespace, but not
root. If the kernel or a container refuses the filter, the command is not started
and the status is 125. The same goes for a run inside another run, of either
kind, and for *--exec* as process 1 of a container.

# POLICIES

*pass*, *noop*, *fdatasync*, *sync_file_range*, *fadvise* and *chunked* work. So
do *delay* and *fail* on syncs, and plug-ins that act only on syncs. A plug-in's
code runs in the supervisor, so it cannot reach the program's memory, and what it
prints is lost.

Any other rule is refused with status 125 and the reason. That includes the
option *rate* of *delay*, and the options *short* and *quota* of *fail*, which
need to see the writes.

Selectors work, with two differences. A path is matched as the kernel names the
file at the time of the call, with symbolic links resolved. And a database that
is known by its header, such as bbolt's, must be open for reading and writing.

When *noop* drops a thread's syncs in quick succession, the supervisor checks the
file's name at each, and the thread's role and the descriptor's flags every
250 µs. It checks all three every time in a run that has a trace, *--live* or a
rule with *role=*.

# WHAT IT DOES NOT SEE

Only syncs are counted, and the dump always says so with the code *seccomp*. Its
figure for processes counts the first one, and those that made such a call. Each
case below adds a further warning, whose code is in *syncshim-stats*(5).

_Writes with O_SYNC, O_DSYNC or RWF_DSYNC_
	They stay synchronous, whatever the rules say.

_io_uring and kernel AIO_
	Their syncs are not seen, so durability is unknown. *--refuse-async* makes
	most databases fall back to plain calls.

_msync_
	The address has a meaning only in the program. The rules can drop, delay,
	replace or fail the call. If they hand it on, the program makes it
	afterwards, so the dump lacks its time and its errors. If any part of its
	range is handed on, the whole range is synced.

_A process whose descriptors the supervisor may not take_
	Docker forbids that without *--cap-add SYS_PTRACE*. Yama, as on Ubuntu,
	forbids it for the command's children unless you are root. The rules still
	apply, but each sync that they hand on is treated like *msync*.

_A process that the supervisor may not look into_
	It is not dumpable or is another user's, and you are not root; or it is a
	32-bit program. Its syncs go to the kernel ungoverned, and durability is
	unknown. The same happens if so many syncs wait at once that the supervisor
	reaches the hard limit of open files.

The supervisor sees what reaches the kernel. If the command preloads a library
that drops syncs into a child, the dump cannot tell.

# WATCHING WRITES

*run --watch-writes* also records writes, changes of size by descriptor, opens
that create or empty a file, and the calls on names. *audit* uses it. It makes
each write many times slower, even one to a socket, and no rule applies to these
calls.

The supervisor hears of such a call before the kernel does, and never learns the
result. A write is recorded with its full length. A call on a name is recorded if
the files, as they are at that moment, would let it succeed. None is timed.

# HOW THE PROGRAM CAN TELL

- Without root, the command runs with _no_new_privs_, so setuid programs such as
  *sudo* gain no rights.
- A signal whose handler lacks SA_RESTART can make a call fail with EINTR, in
  the microseconds before the supervisor takes it. Go's handlers have that flag.
- The supervisor makes the real sync, so its time and I/O are not charged to the
  program's thread, and the program's own I/O priority does not apply.
- A program that is killed during a sync ends at once, but the supervisor holds
  its open file until that sync or its delay is over. So a *flock* or OFD lock on
  that file lasts as long.
- The supervisor reads the header of a synced file whose name gives it no class,
  if that is open for reading and writing. This can change its access time.
- The supervisor closes its copy of the descriptor after a sync. NFS and some
  FUSE file systems write a file back at each close, even under *noop*.
- The program cannot install a seccomp supervisor of its own. Its ordinary
  filters work.
- If the supervisor is killed, every later sync fails with ENOSYS. So do
  *openat2*, an open with O_SYNC or O_DSYNC, and the calls that *--watch-writes*
  adds. The supervisor is named *syncshim-super*, ignores all signals but SIGKILL
  and SIGSTOP, and ends after the run's last process. A service manager must not
  kill it before the server.

# SEE ALSO

*syncshim*(1), *syncshim-rules*(7), *syncshim-stats*(5), *seccomp_unotify*(2)
