syncshim-pmem(7)

# NAME

syncshim-pmem - put an unmodified database's log on persistent memory

# SYNOPSIS

*pmem*[*:drain=write*|*sync*,*cache=*_size_,*keep=wal*|*none*|*all*][*@*_selector_]

```
syncshim run -p pmem@class=wal -- postgres -D data
```

# DESCRIPTION

The *pmem* policy lets a database write its log to persistent memory without
going through the kernel. It maps the file into memory, and turns each write into
a copy with *pmem_memcpy_nodrain*(3). It replaces the sync with a _drain_, which
is a call to *pmem_drain*(3) that waits until the copies are persistent.

Once the pages are mapped, *pwrite* and the sync make no system call. *write*
makes one, to move the file position. If the program has shared mappings of its
own, they get *MAP_SYNC*. An *msync* on them then becomes a flush of the
processor's cache and a drain.

The policy changes only _overwrites_, which are writes that lie within the file's
present size. So it suits a log that is overwritten in place, such as
PostgreSQL's, or SQLite's WAL after its first checkpoint. Redis and RocksDB only
append, and gain nothing.

It needs libpmem, which Debian has in the package libpmem1. Without libpmem, the
program does not start, and the exit status is 125. The files must be on ext4, XFS
or tmpfs.

# SETTING UP

You can emulate persistent memory, use real hardware, or let the kernel treat
some RAM as persistent. Each example creates a PostgreSQL cluster in _data_, with
its WAL on that memory.

Always compare with a baseline whose WAL is in the same place. Otherwise you
measure the faster memory and not the policy.

## Emulation on tmpfs

This needs no special hardware and no privileges. It shows how much of a commit's
time goes to system calls. A reboot empties tmpfs and so destroys the cluster. Use
only a cluster that you can throw away.

```
initdb -D data --waldir=/dev/shm/wal
PMEM_IS_PMEM_FORCE=1 syncshim run -p pmem@class=wal -- postgres -D data
```

This command makes the whole comparison for you, with all the data on tmpfs:

```
PMEM_IS_PMEM_FORCE=1 syncshim compare -w pgbench-insert -d /dev/shm \\
    -p pass -p pmem@class=wal
```

## Real persistent memory

The file system must be mounted with the option *dax*. A mapped file is then the
persistent memory itself, with no page cache in between. The file system's blocks
must be as large as a page.

Run these commands as root. Note that *mkfs.ext4* erases the device.

```
ndctl create-namespace --mode=fsdax
mkfs.ext4 -b 4096 /dev/pmem0
mount -o dax /dev/pmem0 /mnt/pmem
install -d -o postgres /mnt/pmem/wal
```

Then run these as the owner of the cluster:

```
initdb -D data --waldir=/mnt/pmem/wal
syncshim run -p pmem@class=wal -- postgres -D data
```

To use an existing cluster, stop it, move _pg_wal_ to the new file system, and
leave a symbolic link in its place. Check that the statistics give the mode as
*dax*.

A namespace in devdax mode, such as _/dev/dax0.0_, holds no files and cannot be
used.

## RAM that the kernel treats as persistent

On x86-64, the kernel parameter *memmap=size!start* sets some RAM aside and
presents it as _/dev/pmem0_. The kernel then runs the same code as on real
hardware, at the speed of RAM.

Choose a range that the *BIOS-e820* lines of *dmesg*(1) call usable. For example,
this line in _/etc/default/grub_ takes 4 GiB, starting at 12 GiB:

```
GRUB_CMDLINE_LINUX="memmap=4G!12G"
```

Run *update-grub*, reboot, and continue from *mkfs.ext4* above.

Neither the kernel nor syncshim can tell this RAM from persistent memory. The mode
is *dax* and the statistics say durable, but *a power cut loses everything*.

# MODES

The statistics show the mode in which the policy worked. They warn if it is
*mapped* or *emulated*.

*dax*
	The files are on persistent memory, which the kernel confirms by granting
	*MAP_SYNC*. Syncs become drains, and the data is durable.

*mapped*
	At least one file is not on DAX. Overwrites of that file are still copied into a
	mapping, but its syncs and its *O_DIRECT* writes go to the kernel. This is
	durable, and usually slower than no policy. *PMEM_IS_PMEM_FORCE=0* chooses this
	mode even on DAX.

*emulated*
	*PMEM_IS_PMEM_FORCE=1* or *PMEM_NO_FLUSH=1* is set. Syncs become drains even on
	ordinary files, so the data is *not durable*. It survives a crash of the program,
	but not a crash of the machine.

*unused*
	The rule met no file that the policy could try to map.

# OPTIONS

*drain=write*|*sync*
	With *write*, which is the default, every write ends with a drain. Any process
	can then read the data or sync it.

	With *sync*, only the sync drains, as in the published patch for PostgreSQL. A
	drain covers only the copies that were made on the same processor. So this is
	safe only if the thread that writes is also the one that syncs, and nobody reads
	the data before then. PostgreSQL does not guarantee that, because one process
	sometimes syncs the writes of another.

*cache=*_size_
	The amount of file data that each process keeps mapped. The default is 1G. For
	PostgreSQL, make it at least *max_wal_size*. If *mappings_evicted* in the
	statistics is not 0, the cache is too small.

	A process has at most 1024 mappings, of up to 16 MiB each. Mapped pages appear in
	the resident size of every process. The only memory that they really add is page
	tables, about 2 MiB for each GiB.

	The cache uses at most 1/32 of *ulimit -v* and of vm.max_map_count. The statistics
	warn if that makes it smaller. The cache is emptied if the program's own *mmap*
	finds no room, and before *mlockall*.

*keep=wal*|*none*|*all*
	The files that stay mapped after they are closed or renamed. Mapping a page costs
	more than writing it, and a database reuses its log files. So by default, files of
	the class *wal* stay mapped. So does any other synced file, once it has been
	overwritten and closed twice. The rest are unmapped at *close*. A file that is executable, deleted or
	locked with *flock* is always unmapped at *close*.

	The kernel regards a mapped file as open. Its file system cannot be unmounted or
	made read-only, nobody can take a lease on it, and inotify does not report
	*IN_CLOSE_WRITE*. That lasts until the process ends or starts another program. Use
	*none* to avoid these effects.

	If a process of the run deletes such a file, every process unmaps it at its next
	write, open or close. If a program outside the run deletes it, its space stays
	in use until the file leaves the cache.

# MEASURING

Each process pays once for every page that it maps. A short-lived PostgreSQL
backend therefore never reaches full speed.

Timing a copy costs about as much as the copy itself. The statistics therefore count
every write and sync, but time only a sample of those that stay out of the kernel;
see *syncshim-stats*(5). A trace or *--live* has every call timed, which at least
doubles its cost.

# CALLS THAT STILL GO TO THE KERNEL

The policy passes a call on unchanged if it cannot safely replace it. The
statistics count these calls under *passed*, by reason.

## Writes

*append*
	The descriptor has *O_APPEND*, or the write goes past the end of the file.

*no_space*
	The file system could not allocate the blocks. The program gets *ENOSPC* from the
	kernel.

*sparse*
	The file has a hole in the aligned 2 MiB around the write, and a copy into a
	mapping could fill that hole. Preallocated blocks are not a hole. On tmpfs, this
	applies only if the mount uses huge pages.

*direct_io*
	The descriptor has *O_DIRECT*, and either the file is not on DAX or the kernel
	might refuse the write's alignment.

*unmappable*
	The file cannot be mapped safely, for one of these reasons:

	- It is a block device.
	- It is deleted, unreadable, immutable or append-only.
	- It has set-user-ID or set-group-ID bits or capabilities, which a write may clear.
	- The descriptor is write-only, and was opened outside the run.
	- It is on a file system where a copy into a mapping can run out of space, such
	  as btrfs or NFS. Files on overlayfs are mapped only under emulation.

*synchronous*
	The file has *chattr +S*, or is on a mount with the option *sync*.

*unusual_call*
	The write has bad arguments, a length of 0, or a flag such as *RWF_NOWAIT*. Or it
	goes past *RLIMIT_FSIZE*.

*busy*
	The file is being truncated. Or the caller is the child of *vfork*, a signal
	handler that interrupted another write, or a constructor that runs before
	libpmem has been loaded.

*memory_limit*
	*ulimit -v* leaves no room for the mapping, or the process has called *mlockall*
	with *MCL_FUTURE*.

*sandbox*
	The process has installed a seccomp filter that may forbid the library's calls.

## Syncs

*first_sync*
	This is the file's first sync in the run.

*kernel_change*
	The kernel has changed the file since its last sync, and a drain would not cover
	that change. The file was written through the kernel, resized, given new blocks,
	renamed or given new attributes.

	For this reason and the previous one, an *msync* is followed by an *fdatasync*.
	Later *msync* calls can then become drains.

*exposed*
	The file may be written in a way that bypasses the library. Examples are a
	stream that can read, AIO, io_uring, *sendfile* and the program's own writable
	mapping. An *msync* of such a mapping is still replaced.

	Writes are also passed on for this reason if the file could be truncated without
	the library's knowledge, for example by code that was loaded with *RTLD_DEEPBIND*.

*no_dax*
	The file is not on DAX.

*not_mapped*
	The file is a directory, or it has never been overwritten.

*large_range*
	The call is an *msync* of more than 16 MiB. The kernel does that faster, because
	it knows which pages are dirty.

# CAVEATS

## Programs outside the run

Any program may read the files, but only processes of the run may change them. A
sync does not cover what a program outside the run wrote. If the run itself starts
a program that does not load the library, such as a static one, the policy leaves
all files to the kernel for the rest of the run, and the statistics warn.
A remount, or a change of a file's attributes from outside the run, does not affect
the parts of the file that are already mapped.

If a program outside the run truncates a mapped file, the database gets *SIGBUS*.
It can also get *SIGBUS* from a media error, or on a full XFS file system after
another program has made a reflink copy of the file.

## What the program can notice

- Overlapping writes of two threads can be mixed together.
- A process that is killed during a write can leave any part of it in the file.
- A write from an unreadable buffer raises *SIGSEGV* and does not fail with
  *EFAULT*, unless the address is near NULL.
- The file's modification time changes at the first copy, at *close* and at exit,
  and not with each write.
- If a file that was opened write-only becomes standard input, stdio can read it.
- Copies into a mapping raise no inotify event.
- On DAX, a write into preallocated space can make *SEEK_DATA* report the
  surrounding 2 MiB as data. The file uses no more blocks than before.

## Stopped processes

A truncation waits until other processes have finished their copies into the file.
If one of them is stopped in a copy, for example by a debugger, the truncation waits
until that process continues or is killed, and the statistics warn. Signals are
delivered meanwhile, so SIGTERM still ends the waiting process.

If the policy cannot see that the process is stopped, the truncation goes ahead after
about ten seconds, and that process gets *SIGBUS* when it continues. This can happen
across PID namespaces, without /proc, or if the waiting process is in a sandbox.

A process may also be stopped during a truncation, or during a write that went to
the kernel. The writes or syncs of that file then go to the kernel until the
process continues or dies. The statistics warn if the library saw neither happen.

# SEE ALSO

*syncshim*(1), *syncshim-compare*(1), *syncshim-policies*(7), *libpmem*(7),
*ndctl*(1), *mmap*(2)
