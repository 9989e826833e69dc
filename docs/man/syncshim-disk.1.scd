syncshim-disk(1)

# NAME

syncshim-disk - run a command on a modelled disk

# SYNOPSIS

*syncshim disk* [*-o* _file.json_] _model_ *--* _command_...

*syncshim disk* *--list* | *--describe* _model_ | *--measure* _directory_

# DESCRIPTION

*syncshim disk* shows how a program behaves on a kind of disk that you do not
have, such as a cloud volume or a spinning disk. This command makes 100
synchronous writes to a spinning disk:

```
sudo syncshim disk hdd -- dd if=/dev/zero of=log bs=4k count=100 oflag=dsync
```

The _modelled disk_ is a block device that keeps its contents in memory, and
answers each request as slowly as _model_ says. Everything above it is real: the
kernel's page cache, file system and I/O scheduler. All requests share one
queue, so a checkpoint delays commits as it does on real hardware. The library
is not involved, so this works for every program, including static ones.

The command starts in a new, empty file system on that disk. Its path is also in
the variable *SYNCSHIM_DISK*. Every user may write there, but only the command
and its descendants can see the file system.

When the command exits, any processes that it left running are ended, and *all
the files on the disk are discarded*. A table on standard error then shows the
requests that the disk received.

To compare policies or settings on a modelled disk, use *--on* in
*syncshim-compare*(1).

A modelled disk needs root, Linux 5.8 or later, FUSE and loop devices. It also
needs the Debian packages nbdkit, libnbd-bin, python3-psutil and
python3-tabulate. Without root, the policy *delay* in *syncshim-policies*(7) is
a simpler substitute.

# OPTIONS

*-o*, *--output* _file_
	Save the result as JSON instead of printing the table.

*--list*
	List the presets, with their figures and the sources of those figures. Also
	list the keys.

*--describe* _model_
	Print the value of every key of the model as JSON. Sizes are in bytes, and
	times are in nanoseconds.

*--measure* _directory_
	Measure the real disk that holds this directory, and print a model of it.
	This runs *fio*(1) for eight seconds on a scratch file of 256 MiB, and does
	not need root. It fails if the disk is too fast to model. The model has no
	seek times, so for a spinning disk, adjust the preset *hdd* instead.

# MODELS

A model is the name of a preset. It may be followed by a colon and a list of
_key_*=*_value_ pairs, which replace the preset's figures:

```
hdd
gp3:iops=6000,fs=xfs
```

Sizes and times are written as in *syncshim-rules*(7), such as *128M* and
*500us*. These are the presets:

*ram*
	A disk that adds no time.

*ssd*
	A SATA SSD with a volatile cache, which takes time to flush. Its reads and
	writes are a little too fast to be modelled exactly; see *ACCURACY*.

*gp3*
	A cloud volume. A request takes 1 ms, and the volume allows 3,000 requests
	and 125 MiB a second.

*hdd*
	One drive that spins at 7,200 rpm and has no write cache.

*raid*
	Four drives that spin at 15,000 rpm, behind a battery-backed cache of 128
	MiB.

Each key below is shown with the value that it has unless the preset sets it.

## Keys for speed

*latency=0*
	The shortest time that a request takes. Several requests can spend this time
	at once.

*iops=0*, *rate=0*
	The most requests and the most bytes in a second, for reads and writes
	together. 0 means no limit. The disk cannot exceed these limits in a burst
	after it has been idle.

*flush=0*
	The time that it takes to flush the disk's cache. Later requests wait until
	the flush has ended.

*stall=0*, *stall_every=0*
	Make the disk stop at regular times. With *stall=1s,stall_every=10s*, it
	stops for the last second of every ten.

*queue=32*
	The number of requests that the disk accepts at once, from 4 to 64. Further
	requests wait in the kernel's I/O scheduler. A short queue therefore gives
	the scheduler more influence on their order.

## Keys for spinning drives

*arms=0*
	The number of spinning drives, up to 16. Each has one arm, which serves one
	request at a time. The data is striped over the drives in pieces of 256 KiB,
	without parity. Each drive gets an equal share of *rate*.

*seek=8.2ms*
	The average time to move an arm between two random places. The time of a
	seek grows with the square root of its distance, from 1/25 of the average to
	nearly twice the average. The longest distance is *size*, so a database that
	fills only a small part of the disk has short seeks.

*rpm=7200*
	The turns of the platters in a minute. After its seek, a request waits until
	its sector passes under the arm. A request that begins where the previous
	one ended needs no seek and no wait, unless a flush came between them. A log
	that is synced after each write therefore gets at most one write for each
	turn.

*overtake=500ms*
	How far a drive may reorder requests. It prefers the request that it can
	reach soonest, with a bias towards old ones. It never serves a request ahead
	of one that is this much older. With 0, it serves them in the order of their
	arrival.

*cache=0*
	The size of a battery-backed write cache, up to 1G. A write is complete once
	it is in this cache, and a flush does not wait for the drives. The drives
	write the cache out in the order of its addresses whenever no read is
	waiting. While the cache is full, new writes wait for room.

## Keys for the file system and the kernel

*size=8G*
	The size of the disk. It uses memory only for what has been written.
	Deleting a file frees that memory only if the file system discards the
	file's blocks. If memory runs out, the kernel kills the disk's server before
	other programs, and the tool fails with status 125.

*fs=ext4*
	The type of the file system. You can use any type that the kernel supports
	and that has a *mkfs* program.

*mount=defaults*
	The mount options. Separate them with *|*, as in
	*'hdd:mount=noatime|data=writeback'*.

*scheduler=none*
	The kernel's I/O scheduler. The presets *ssd*, *hdd* and *raid* use
	*mq-deadline*.

*dirty=0*
	The most bytes of dirty pages that the kernel keeps for this disk before it
	slows writers down. With 0, the machine's own settings apply. This key needs
	Linux 6.2.

*cold=0*
	With 1, each measured run of *syncshim compare* starts with none of its data
	in the page cache, except for pages that a process has mapped. The cached
	pages of other disks are not affected. The key makes no difference to
	*syncshim disk*, whose command starts on an empty disk.

# RESULTS

The table and the JSON cover the time during which the command ran. Pages that
are still dirty when it exits are neither timed nor counted, and a warning says
so if they amount to 1 MiB. The JSON has these fields:

*version*
	The version of the format, which is 1.

*model*, *figures*
	The model as you gave it, and the value of each key.

*command*, *status*
	The command and its exit status.

*reads*, *writes*, *discards*, *flushes*
	The numbers of requests that reached the disk, after the kernel had merged
	adjacent ones. A request to zero a range counts as a discard.

*requests*
	The sum of *reads*, *writes* and *discards*.

*bytes_read*, *bytes_written*
	The bytes in those reads and writes.

*elapsed_ns*, *busy_ns*
	The whole time, and the part of it in which the disk had at least one
	request.

*modelled_ns*, *excess_ns*
	The total time that the requests should have taken, and the extra time that
	they are known to have taken.

*fell_behind*, *warnings*
	*fell_behind* is true if the extra time is more than 10% of the modelled
	time, and more than 5 ms. *warnings* then has a sentence that gives the
	figures.

*overhead_ns*
	The time that a small request needs to reach the model and return.

*bytes_pending*
	The bytes that reached the disk only after the command had ended.

# ACCURACY

A request reaches the model through a loop device, nbdfuse and nbdkit. That
takes 100 to 200 µs, so no faster disk can be modelled. The tool measures this
overhead at the start, and subtracts it from each request's delay. The overhead
varies, so a latency below about 500 µs can also come out too short, without a
warning.

The disk stays within 10% of a model that has a latency of at least 1 ms and at
most 3,000 requests a second, provided that the processors are not fully busy.
The script _bench/disk.py_ in syncshim's source measures this, and finds the
fastest disk that a machine can model.

nbdfuse and nbdkit run on one processor, with real-time priority if that is
allowed. If the disk is still slower than its model, you get the warning "The
disk fell behind its model". A delay inside the kernel may escape that warning
when flushes are frequent or requests often queue.

The model does not include an SSD's garbage collection, a cloud volume's varying
latency, or a spinning drive's zones and read cache.

# CLEANING UP

A separate process removes the disk when the tool ends, even if the tool is
killed with SIGKILL. It ends the command's processes, and removes the mount, the
loop device and a directory in _/run_. If that process is killed too, an empty
directory and an unused loop device remain. The next modelled disk removes them.

Several modelled disks can exist at once. A *sync*(1) of the whole machine waits
for them as it does for any other disk.

# EXIT STATUS

The status is that of the command. If a signal ended the command or the tool, it
is 128 plus the signal's number. It is 125 if the model is invalid, a package is
missing or the disk failed. It is 126 if the command could not be run, and 127
if it was not found.

# EXAMPLES

Open a shell on a faster cloud volume with XFS:

```
sudo syncshim disk gp3:iops=6000,fs=xfs -- bash
```

Run a program of your own on a RAID array, under a policy. Give its full path,
because the command starts in the new file system:

```
sudo syncshim disk raid -- syncshim run -p noop -- "$PWD/load-test"
```

# SEE ALSO

*syncshim*(1), *syncshim-compare*(1), *syncshim-rules*(7), *nbdkit*(1), *fio*(1)
