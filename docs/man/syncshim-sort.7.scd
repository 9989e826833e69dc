syncshim-sort(7)

# NAME

syncshim-sort - hold overwrites in memory, and write them in order

# SYNOPSIS

*sort*[*:buffer=*_size_*,order=offset*|*random*][*@*_selector_]

```
syncshim run -p 'sort@class=data' -- postgres -D data
syncshim run -p 'sort+pace:rate=50M+chunked@class=data' -- ...
```

# DESCRIPTION

The *sort* policy turns many scattered writes into fewer, larger writes in order
of offset. Use it to see what a database would gain if it sorted its own writes.

The policy acts on _overwrites_, which are writes that lie within the file's
present size. It copies each overwrite into a buffer, and the call returns at
once. The write is then said to be _held_. Appends and changes of size go straight
to the kernel, so *stat*(2) always gives the true size.

At the next sync, the policy _flushes_ the file, which means that it gives the
held pages to the kernel. They go in ascending order, and adjacent pages are merged
into *pwritev* calls of up to 4 MiB. A page that was written several times goes
only once. The real sync follows, so synced data is as safe as it is without the
policy.

All processes of the run share the buffer. Each of them reads the held data back,
whichever name it uses for the file and whichever rule governs it. Any of them can
sync the data. Reads and writes continue during a flush.

# RISKS

*If the last process of the run is killed, the held writes are lost.* The effect
is like that of a power cut. This applies to any fatal signal, including Ctrl-C if
the program has no handler for it. A database that syncs will recover. One that
does not sync, as with *fsync=off* or *synchronous=OFF*, can be corrupted by a kill
that it would otherwise survive. Nothing is lost while another process of the run
is alive and has permission to open the file.

*Programs outside the run do not see held writes.* A backup tool that copies the
live files gets older pages. *pg_basebackup* is safe, because the server reads the
files for it. Do not write to a file from outside the run while it has held pages.
If the run itself starts a program that does not load the library, such as a
static one, the policy first writes all held pages and stops holding.

*The processes of a run trust each other.* Any of them can make another one write
to any file that the other may open. If the server's user must not gain root's
rights, start the run as that user and not as root.

# WHEN IT HELPS

*sort* helps where each scattered write costs one request to the disk. That is the
case with *O_DIRECT*, and it matters most on disks that limit the number of
requests per second.

It does not help a program that only appends, such as Redis or RocksDB, or one that
syncs after every write or two. Without *O_DIRECT*, the page cache already sorts
the writes, so the policy mostly adds a copy.

PostgreSQL
	Checkpoints are already in order. Expect a gain only from the writes of backends,
	or with *O_DIRECT*. Early writeback (*checkpoint_flush_after*) stops working,
	because the kernel has nothing to write until the sync.

MariaDB
	Use *--refuse-async*, or set *innodb_use_native_aio=0*. Otherwise the page writes
	are asynchronous, and *sort* cannot hold them.

SQLite
	Checkpoints are already in order. See *SQLITE* below.

LMDB
	LMDB maps its file, so its writes are never held. They are already in order.

# OPTIONS

*buffer=*_size_
	The most data that may be held. The default is 256M. A run has only one buffer.
	If several rules use *sort*, each holds writes while the total is below its own
	_size_. At most 1,024 files can have held pages at one time.

	Memory is allocated when it is needed, and kept until the run ends. Bookkeeping
	adds about 7%, plus a few pages for each file that has held pages. If the run is
	killed, the next run or *syncshim stats* frees the memory.

*order=offset*|*random*
	The default is *offset*. With *random*, a flush shuffles the writes. That undoes
	the program's own sorting, and so shows what the sorting is worth. Without
	*O_DIRECT*, the page cache sorts the writes again.

# WHEN A FILE IS FLUSHED

A file is flushed whenever something might otherwise see its old contents. The
statistics count the flushes for each of these causes, under names such as
*flush_sync*.

*sync*
	The program calls *fsync* or *fdatasync* on any descriptor of the file, or a
	*sync_file_range* that waits for the result. *sync* and *syncfs* flush every file.

*close*
	Any descriptor of the file is closed.

*rename*
	The file is renamed or linked. Renaming a directory flushes every file.

*unlock*
	A lock is released. This flushes every file, because a lock on one file often
	protects another.

*exit*, *spawn*
	A process of the run exits, calls exec or starts a program. This flushes every
	file. So does a call after which the process may be unable to open them, such as
	*setuid* or *chroot*; that counts as *spawn*.

*buffer*
	The buffer is full. The writing process flushes whichever of its own files has
	the most held pages. It flushes another process's file instead if that file has
	more pages and has not been written for a second.

*overlap*
	A write that cannot be held overlaps held data, or *fallocate* clears or moves a
	part of the file.

*inspect*
	The program uses *SEEK_DATA* or *SEEK_HOLE*, makes a reflink copy, or changes the
	file's times, mode, owner, flags or extended attributes. A remount, or a change
	from outside the run, is heeded only after the file's next flush.

*exposed*
	The file is about to be used in a way that bypasses the library. Its writes are
	never held again. This happens in the following cases:

	- It is mapped, or loaded with *dlopen*.
	- It is used with POSIX AIO, *sendfile*, *splice* or *copy_file_range*.
	- It is opened as a stream that can read, or as any stream where the library
	  cannot follow stdio; see *libsyncshim*(7).
	- It is a program's standard input or error, or its standard output where the
	  library cannot follow stdio.

*stopped*
	The policy stops holding writes for the rest of the run, and the statistics warn.
	This happens when a process does one of the following:

	- It sets up io_uring or kernel AIO, or has liburing linked in statically.
	- It enters a seccomp sandbox.
	- It limits the size of files.
	- It loads code that calls libc directly.
	- It starts a program that does not load the library.
	- It unshares its descriptors from its other threads, or shares them with
	  another process.

*checkpoint*
	SQLite is about to finish a checkpoint, or a writer may interrupt one. See
	*SQLITE* below.

Truncating a file discards any held data beyond the new size.

A deleted file keeps its held pages until it is closed, because the program can
still read them. If its writer is killed first, the pages stay in the buffer until
the inode number is used again.

# WRITES THAT ARE NOT HELD

Some writes go straight to the kernel. The statistics count them under *passed*,
by reason.

*append*
	The write goes past the end of the file, or the descriptor has *O_APPEND*.

*synchronous*
	The write has *O_SYNC*, *O_DSYNC*, *RWF_SYNC* or *RWF_DSYNC*. Or the file has
	*chattr +S*, or is on a mount with the option *sync*.

*wal*
	The file is of the class *wal*. Such files are held only if the selector names
	that class or a path.

*exposed*, *stopped*
	These are described in the previous section.

*large*
	The write is larger than 1 MiB, or larger than the buffer.

*unaligned*
	The write has *O_DIRECT*, and its offset, length or address is not a multiple of
	4096.

*gap*
	Another part of the same 4 KiB page is held, and this write is not adjacent to it.

*buffer_full*
	No room could be made in the buffer at that moment.

*unreachable*
	No other process could open the file to flush it. The file has no name or no write
	permission, or /proc is missing.

*unidentified*
	The file could be mistaken for another; see *FILE SYSTEMS*.

*leaving*
	The process is exiting, or is the child of *vfork*.

*checkpoint*
	The write is part of an SQLite checkpoint that will not copy the whole WAL.

*unusual*
	The file is a device, or the write has other *RWF* flags or arguments that the
	kernel may refuse. Or the file is immutable or append-only, or has set-user-ID or
	set-group-ID bits or capabilities, which a write may clear.

# STATISTICS

To see whether the policy helped, compare *writes_issued* with *writes_held*, and
*seek_bytes_after* with *seek_bytes_before*.

*writes_held*, *bytes_held*
	The number of the program's writes that were held, and their total size.

*writes_absorbed*
	The number of writes that replaced data that was still held.

*writes_merged*
	The number of writes that went to the kernel in the same call as the write before
	them.

*writes_issued*, *writes_failed*
	The number of calls that the flushes made, and the number of those that wrote
	nothing.

*seek_bytes_before*
	The total distance from the end of each held write to the start of the next one in
	the same file.

*seek_bytes_after*
	The same distance for the calls that the flushes made.

*pages_still_held*
	The number of 4 KiB pages that were still held when the dump was made.

# ERRORS

The program learns of a write error later than it normally would. For example, if
the disk is full under a sparse file, the sync fails and not the write.

When a flush fails, the call that caused it fails too, if that call is a sync, a
write, *close* or *mmap*. The next sync of the file also fails, in whichever
process makes it. *syncfs* fails only for files on its own file system. A failure
at exit is printed on stderr. A page stays held until the kernel has accepted it.

To flush a file, a process needs a descriptor that can write to it. If it has none
and cannot open one, the sync fails. That can happen if it lacks permission, or has
too many open files.

# FILE SYSTEMS

*sort* works on ext4, XFS, btrfs and tmpfs. From Linux 6.6, it also works on
overlayfs.

A file system may give the inode number of a deleted file to a new file. To tell
the two apart, the policy needs a generation number or a file handle from the
kernel. It does not hold writes in the following cases, and the statistics warn:

- The file system provides neither.
- The file is on FUSE.
- The run opened the file on overlayfs for reading, and the inode number changed
  when overlayfs later copied the file to its upper layer.

A file that is reached through two file systems counts as two files. So do not use
an overlay and its upper directory at the same time.

# SQLITE

Programs that only read the database may be outside the run, in every journal mode.
In that case, keep all writers inside the run. Also do not apply *sort* to the class
*wal*, because SQLite tells readers about a commit through shared memory, which the
library cannot see. Readers outside the run also miss any pages that stay held
because the disk refuses them.

SQLite tells readers about a checkpoint through shared memory too. If the checkpoint
copies the whole WAL, SQLite makes a system call first, and the policy flushes the
file at that call. A checkpoint may instead stop early, because a reader is behind
or a writer has committed. SQLite then makes no such call, so the policy does not
hold the writes of that checkpoint.

The *sqlite3* shell first looks at a database through stdio, after which its writes
are never held. To avoid that, give the database as a URI, such as *file:app.db*.

# STOPPED PROCESSES

A process can be stopped by a signal, a debugger or a frozen cgroup. That affects
other processes only if it was working on a file's held pages, and only for calls on
that file. The file need not be its own, because a process flushes every file when
it releases a lock, exits or starts a program.

If the process was flushing the file, others can still read and overwrite it. Calls
that must flush or resize the file wait until the process continues or is killed.
That includes *sync*. A flush that can be put off, such as the one at exit, is left
to the stopped process, and the statistics warn.

If the process was copying a page into or out of the buffer, all reads and writes of
that file wait.

Signals are delivered during these waits, so SIGTERM still ends a waiting process.
If a handler returns, the call goes on waiting. During a resize, or a read of data
that is only partly held, a handler may not run until the wait is over.

# WHAT THE PROGRAM CAN NOTICE

The file's modification time changes at the first held write and at the flush, but
not in between. A hole in the file is filled only at the flush.

A signal that arrives during a flush is delivered after it. That can take a long
time if *pace* comes later in the chain.

A call with a bad buffer fails with *EFAULT*. To ensure that, the policy makes one
system call for each buffer that it copies, or one for each page before Linux 5.14.
The program can crash only if the memory is taken away during the call itself.

A process may have to flush a file that it has locked but has not opened for writing.
It then opens one more descriptor, and keeps it until it closes the file. Closing
that descriptor sooner would release the process's record locks.

# SEE ALSO

*syncshim*(1), *syncshim-policies*(7), *syncshim-rules*(7), *syncshim-stats*(5)
