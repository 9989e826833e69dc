syncshim-policies(7)

# NAME

syncshim-policies - what each policy is for, what it risks, and when it does not help

# DESCRIPTION

A policy is one way to handle a program's disk calls. To use one, name it in a
rule. For example, this command shows how fast PostgreSQL would be if syncs cost
nothing:

```
syncshim run -p 'noop' -- postgres -D data
```

*syncshim-rules*(7) explains how to give options, how to chain policies, and how
to limit them to some files. This table helps you choose a policy.

[[ *To do this*
:[ *Use*
|  See what a program asks of the disk
:  *pass*
|  Find out what syncs cost
:  *noop*
|  Try a cheaper kind of sync
:  *sync_file_range*, *fadvise*, *fdatasync*
|  Put a log on persistent memory
:  *pmem*
|  Put scattered writes in order
:  *sort*
|  Keep checkpoints from delaying commits
:  *chunked*, *writebehind*, *pace*
|  Change how files are opened or allocated
:  *noatime*, *buffered*, *prealloc*
|  Imitate a slower or faster disk
:  *delay*
|  Test how a program handles errors
:  *fail*

A policy is _durable_ if the data that a successful sync covered is as safe from
a power cut as it is under *pass* on the same device. A durable policy never
weakens O_SYNC or O_DSYNC. All the policies are durable except *noop*,
*sync_file_range*, *fadvise* and emulated *pmem*. *syncshim-crashtest*(1) measures
what those lose.

Each option below is shown with its default. An option that has no default is
required.

# THE BASELINE

## pass

*pass* counts calls and changes nothing. Use it to see what a program asks of the
disk, and as the baseline of a comparison. As a first rule, it exempts some files
from the rules that follow.

# WEAKER SYNCS

## noop

Under *noop*, every sync returns at once. O_SYNC and O_DSYNC are dropped, and so
are the program's own *sync_file_range* calls. Use it to see the most that faster
syncs could gain, or to speed up a test suite.

*noop* is not durable. A power cut or a kernel crash loses acknowledged commits,
and can corrupt the database. Killing the program loses nothing.

Some databases need care:

- MariaDB writes its log with O_DIRECT, and those writes still wait for the disk.
  Use *buffered+noop* to remove that wait too.
- LMDB has no log, so *noop@class=wal* does nothing for it.
- In rollback mode, SQLite makes four syncs for a commit. *noop@class=wal* drops
  the two of the journal, and leaves those of the directory and the database.

## sync_file_range

This policy replaces a sync with *sync_file_range*(2), which starts writeback of
the whole file. Use it to see how much of a sync's time goes to writing the data,
and how much to the file system's journal and the drive's cache.

*wait=0*
	With 1, the call also waits until the writeback has ended.

The policy is not durable, even with *wait=1*, because it flushes neither the
metadata nor the drive's cache. It leaves *sync* and *syncfs* unchanged. For the
files on which it has no effect, see *WHERE A POLICY CANNOT WORK*.

## fadvise

This policy replaces a sync with *posix_fadvise*(2) and POSIX_FADV_DONTNEED on the
whole file. That is how programs start writeback on systems that have no
*sync_file_range*.

The policy is not durable. It leaves *sync* and *syncfs* unchanged.

The call also removes the file's clean pages from the page cache. A program that
reads the file again, or overwrites part of a page, can therefore be slower than
under *pass*.

## fdatasync

This policy replaces *fsync* with *fdatasync*. That saves a commit of the file
system's journal when the file's times are the only metadata that changed.

The data is durable, but a power cut can lose a change to the file's times, mode
or owner.

It does not help with appends, because the new size must be recorded anyway. Nor
does it help a database that already uses *fdatasync*, as most do for their logs.

# OTHER WAYS TO WRITE

## pmem

*pmem* copies writes into a mapping of persistent memory, and replaces the sync
with a wait for those copies, called a drain. It suits a log that is overwritten
in place. It is durable unless the persistent memory is emulated. See
*syncshim-pmem*(7) for the setup and the limits.

*drain=write*
	With *write*, every write ends with a drain. With *sync*, only the sync drains.

*cache=1G*
	The amount of file data that each process keeps mapped.

*keep=wal*
	The files that stay mapped after they are closed: *wal*, *none* or *all*.

## sort

*sort* holds overwrites in memory. At the next sync, it merges them and writes
them in order of offset. It helps only if the program writes out of order. It is
durable, but programs outside the run do not see the data while it is held. See
*syncshim-sort*(7) before you use it.

*buffer=256M*
	The most data that is held.

*order=offset*
	With *random*, the writes are shuffled instead. That shows what the program's
	own sorting is worth.

# SMOOTHER CHECKPOINTS

A checkpoint can fill the disk's queue, so that commits have to wait. These
policies make the checkpoint slower in order to keep other requests fast. You can
combine them with each other and with *sort*:

```
syncshim run -p 'sort+pace:rate=50M+chunked@class=data' -- ...
```

If *noop* comes later in the chain, it drops the writeback that *chunked* and
*writebehind* start.

## chunked

Before an *fsync* or *fdatasync*, *chunked* writes the file back one piece at a
time, and waits for each piece. Commits can then reach the disk between the
pieces. If any piece fails, the sync fails.

*size=32M*
	The length of a piece.

*pause=0*
	The time to wait after each piece, even if the piece had nothing to write.

With a pause, the sync of a large file always takes long. LMDB, and SQLite in
rollback mode, sync the data file at every commit. Under *@class=data*, each of
their commits therefore waits for all the pauses.

*chunked* does not help with O_DIRECT, or when few pages are dirty by the time of
the sync. PostgreSQL leaves few dirty pages, because it starts writeback itself
unless checkpoint_flush_after is 0. Syncs of directories, of empty files and of
O_SYNC writes are not divided.

## writebehind

*writebehind* starts writeback of a file each time a certain number of bytes has
been written to it. It does not wait for the writeback. The next sync then has
little left to do.

*every=256K*
	The number of bytes between two starts. The writes of all processes count.

A page that is soon written again goes to the disk more than once. A write can
also block if the disk's queue is full.

It does not help with a log that is synced at every commit, with O_DIRECT or
O_SYNC, or with asynchronous writes or a mapping.

## pace

*pace* limits the rate of writes. The limit applies to the sum of all writes that
the rule governs, in all files and processes of the run. A write is never split:
the writer waits after it instead. After an idle period, a burst may exceed the
rate by at most 10 ms worth of bytes.

*rate=*
	The limit in bytes per second, such as 20M.

A writer keeps its locks while it waits. PostgreSQL's backends write data pages
too, so add *role=checkpointer* to keep the waits out of transactions. If the rate
is lower than the rate at which the database changes data, checkpoints fall
further and further behind.

*pace* limits the writes into the page cache. To limit the writes to the disk as
well, chain it with *writebehind*.

# OPENING AND ALLOCATING FILES

## noatime

This policy opens regular files with O_NOATIME. It shows what the noatime mount
option would gain, without a remount. Files that belong to another user are
opened as usual, because the kernel refuses the flag for them.

Access times stop changing, which misleads tools that delete unused files. Expect
little gain under relatime, which is the usual default.

## buffered

This policy opens files without O_DIRECT. Use it to measure what direct I/O is
worth, or to run a program on a file system that refuses direct I/O. It does
nothing for a program that does not use O_DIRECT.

The data is then cached by both the program and the kernel, and syncs have more
to write. A program that relies on O_DIRECT in place of a sync loses more in a
power cut. MariaDB does that with innodb_flush_method=O_DIRECT_NO_FSYNC.

## prealloc

*prealloc* uses *fallocate*(2) to reserve space ahead of appends, without changing
the file's size. Files that grow at the same time are then less fragmented.

*size=16M*
	Space is reserved up to the next multiple of this size.

Apply the rule to a few large files only. Every file that grows gets a
reservation, however small the file is. It keeps the unused space until it is
truncated or deleted, and *du* shows that space. The policy stops reserving when
the file system has room for fewer than 16 reservations. It does not check quotas.

Expect little gain for commits, because a sync must still record the new size.
RocksDB reserves space itself, and PostgreSQL overwrites its log in place.

# OTHER DISKS AND FAILURES

## delay

*delay* adds time to each sync, so that your disk behaves like a slower one:

```
syncshim run -p 'delay:time=8ms,jitter=4ms,rate=150M' -- ...
```

To imitate a faster disk, put *noop* after it. The delay then replaces the real
sync, so this chain is not durable:

```
syncshim run -p 'delay:time=50us+noop' -- ...
```

With *calls=read* or *calls=write*, it delays reads or writes instead. The wait
comes after the call has succeeded. With *p=*, it delays only some calls, which
imitates a disk that stalls now and then:

```
syncshim run -p 'delay:time=1ms,calls=read@class=data' -- ...
syncshim run -p 'delay:time=500ms,p=0.001,calls=write|fsync' -- ...
```

*time=*
	The time to add.

*jitter=0*
	The time varies at random by up to this much in either direction. All values in
	that range are equally likely, but the time is never negative.

*rate=0*
	The speed of the imitated disk, in bytes per second. Unless it is 0, a sync also
	waits for the bytes that were written to the file since its last sync. Bytes
	that were written twice count twice. Asynchronous writes and stores to a mapping do not
	count, and *sync* and *syncfs* wait for no bytes.

	If *calls=* names reads or writes, each of them waits for its own bytes. The
	next sync does not wait for those bytes again.

*p=1*
	The probability that a call is delayed.

*seed=1*
	The seed of the random numbers. Calls are numbered across the whole run, and the
	same seed gives the same delay to the call with the same number.

To end on time, a wait spins on the processor for its last few microseconds. A
wait of less than 30 microseconds spins throughout. On a busy machine, waits
still end late. The statistics show the intended time as *asked_ns* and the actual
time as *added_ns*, and warn if the actual time is over 10% longer. As with a real
sync, neither a signal handler nor thread cancellation cuts the wait short.

*delay* is a simple model. Calls wait at the same time, whereas a real disk might
serve them one after another. A read waits even if its data is in the page cache.
For a model with a queue, see *syncshim-disk*(1).

## fail

*fail* makes syncs fail, so that you can test how a program reacts. This rule
makes PostgreSQL panic once, and then recover:

```
syncshim run -p 'fail:after=1000,times=1@class=wal' -- postgres -D data
```

A program that mishandles the error may damage its data, so use a copy.

With *calls=*, other calls fail instead: *write*, *read*, *fallocate*,
*ftruncate*, *open* or *rename*. A rule can select a rename by its old name or by
its new one, but the rename of a symbolic link never fails. A failed call does not
reach the kernel. The exception is an O_SYNC write whose sync fails, which has
already written its data. *sync*(2) never fails, because it cannot return an error.

A rule without a selector also covers the program's log and its standard output and
error, if they lead to files. Its messages can then use up *times* or *quota*, or be
lost. So select the data, as in *fail:calls=write@/srv/db*.

The first rule below makes one write in ten a short one. The second acts as a disk
that has 64 MiB free:

```
syncshim run -p 'fail:short=512,p=0.1' -- ./engine
syncshim run -p 'fail:quota=64M' -- postgres -D data
```

*errno=EIO*
	The error to return, as a name or a number.

*after=0*
	The number of calls that succeed before any fails.

*times=0*
	The number of failures after which calls succeed again. 0 means no limit.

*p=1*
	The probability that a call fails.

*seed=1*
	The seed of the random numbers. Calls are numbered across the whole run. With
	the same seed, the same calls fail if the program makes them in the same order.

*short=0*
	If this is given, a longer write does not fail, but writes at most this many
	bytes and returns their number. With O_DIRECT, the size is rounded down to a
	multiple of 4 KiB, and a write stays whole if that leaves nothing.

*quota=0*
	If this is given, the selected files can grow by this many bytes in all, so
	*quota=0* is a disk that is full already. A write that would pass the quota gets
	as far as there is room. Later writes, *fallocate* and *ftruncate* fail if they
	would make a file longer, with ENOSPC unless *errno* is given. Overwrites and
	syncs succeed. Truncating, removing or replacing a file gives its bytes back at
	once, even if it is still open. A later write to a removed file must fit, but
	takes no room.

	The quota counts the sizes of files, so a hole takes room, and space that was
	reserved beyond a file's end takes none. Threads that extend one file at the same
	moment may be charged twice for a range. *after*, *times* and *p* apply to the
	calls that find no room. Writes that the library does not see, such as those of
	*cp*(1) with *copy_file_range*, are not charged. A database that is known only by
	its header is in the class *other* when it is removed, so select it by its path,
	or give it a class with *--class*.

After a real failure, Linux may discard the dirty pages. Under *fail* they stay,
so a program that merely retries the sync looks safer than it is.
*syncshim-audit*(1) reports such a retry.

# WHERE A POLICY CANNOT WORK

Several policies make a call of their own, such as *sync_file_range*. The kernel,
the file system or a seccomp filter may refuse that call. The policy then passes
the program's call on unchanged, and the statistics have a warning.

On some files, the policy's call would succeed but do nothing. Here too the policy
passes the program's call on unchanged, with a warning:

[[ *Files*
:[ *Policies that change nothing*
|  On overlayfs, such as a container's root
:  *chunked*, *writebehind*, *sync_file_range*
|  On FUSE, 9p or eCryptfs
:  *chunked*, *writebehind*, *sync_file_range*, *fadvise*
|  On ZFS
:  *chunked*, *writebehind*, *sync_file_range*, *fadvise*, *prealloc*
|  On tmpfs, ramfs or hugetlbfs
:  *chunked*, *writebehind*
|  Opened with O_DIRECT
:  *chunked*, *writebehind*

In the last two cases, *sync_file_range* and *fadvise* still replace the sync.
There is nothing to write back, so they act like *noop*, and the statistics warn.

In a container, put the data on a volume. If the program uses O_DIRECT, put
*buffered* first in the chain, so that there are pages to write back.

# STATISTICS

The statistics show how many calls each rule rewrote. Under *passed*, they count
the calls that the rule matched but had to pass on unchanged. These are the
reasons. *pmem* and *sort* have others, which their own pages list.

*no_descriptor*
	There was no open file to act on. The call was *sync*, *syncfs*, or an *msync*
	of a file that had been closed.

*synchronous_write*
	The sync was part of a write with O_SYNC or O_DSYNC.

*not_a_regular_file*, *empty_file*
	*chunked* had nothing to divide.

*unsupported*
	The policy's own call was refused.

*no_effect*
	The policy's own call would have done nothing on this file.

*flag_unchanged*
	*noatime* or *buffered* could not change the flag. For example, the file
	belongs to another user, or the descriptor was inherited.

*not_cached*
	The write used O_DIRECT, O_SYNC or O_DSYNC, so it left *writebehind* no dirty
	pages.

*refused*, *low_space*
	*prealloc* was refused the space, or the disk was nearly full.

*too_many_files*
	The run's table of files was full.

Some policies also report figures of their own:

*pieces*
	The number of pieces that *chunked* wrote back.

*waited_ns*
	The total time for which *pace* made writers wait.

*asked_ns*, *added_ns*
	The total time that *delay* meant to add, and the time that it did add.

*failed*, *shortened*
	The number of calls that *fail* made fail, and of the writes that it cut short.

# SEE ALSO

*syncshim*(1), *syncshim-rules*(7), *syncshim-pmem*(7), *syncshim-sort*(7)

To add a policy of your own, see the guide _writing-a-policy.md_.
