syncshim-crashtest(1)

# NAME

syncshim-crashtest - measure what a program or a policy loses at a power cut

# SYNOPSIS

*syncshim crashtest* [*-w* _workload_] [*-p* _rules_]... [*--cuts* _n_] [_option_]...

*syncshim crashtest* [*--prepare* _shell_] *--check* _shell_ [_option_]... *--* _command_...

# DESCRIPTION

*crashtest* finds out whether a database keeps its commits when the power fails.
This command cuts the power of PostgreSQL 200 times under *pass*, and 200 times
under *noop*:

```
sudo syncshim crashtest --workload pgbench -p pass -p noop --cuts 200
```

The database runs under the policy, on a disk that forgets what was not flushed.
After each cut, it recovers without the library. A commit is _lost_ if the
database had acknowledged it, but no longer holds it.

A _variant_ is one policy with one choice of settings. The data is set up and
checked once, and every variant starts from a copy of it. If you press Ctrl-C,
you get the results so far.

The programs under test are the host's own, and they can read the host's files.
What they write outside the test's disk stays in memory, and is gone at the end.
They have no network but a loopback of their own. The disk's images are sparse
files in $TMPDIR, which are removed at the end.

## Any program

A program needs no workload file. It can be written in any language, and can be
static or use io_uring, because the disk lies below the kernel.

```
sudo syncshim crashtest --cuts all --fail-on-loss \\
	--check 'while read n; do test -s file$n || exit; done' -- \\
	sh -c 'for n in 1 2 3; do date >file$n; sync file$n .; echo $n; done'
```

The _command_ runs in an empty directory on the disk, with your environment.
Each line that it prints is an _acknowledgement_, so it must flush its output
after each line. It may end by itself, and *--duration* stops one that does not.
The cuts are spread over its run, from its first output or write to the disk. If
it ends by itself, the last of several cuts comes at its end.

After a cut, *--check* runs in the recovered directory. Its standard input has
the lines that were printed before the cut, which may be none. If the check
fails, the cut counts as corrupt.

## The two engines

*replay*
	Each variant runs once, at native speed, on the modelled disk of
	*syncshim-disk*(1), which logs every write and flush. A cut is built from
	that log. It keeps what was flushed, and a seeded choice of the other 4 KiB
	blocks, so writes are torn and reordered. A quarter of the cuts come at
	random moments, and the rest just before or after a flush. The variants are
	tested one after another, and a variant's cuts in the order of their
	moments.

	This engine needs root, overlayfs, and the packages nbdkit, libnbd-bin and
	e2fsprogs. $TMPDIR needs room for three copies of the data, and for all that
	one run writes.

*guest*
	Each cut is a run of its own in a QEMU virtual machine, and takes seconds.
	At a random moment, the guest's disk stops and loses all that was not
	flushed. The cuts are made in rounds, and a round cuts every variant at the
	same moment of its run.

	This engine does not need root. It needs an x86-64 host, and the packages
	qemu-system-x86, nbdkit and busybox. The first use may download a kernel for
	the guest; see *FILES*.

Both need python3-psutil, python3-tabulate and python3-tqdm.

# OPTIONS

## What to test

*-w*, *--workload* _name_|_file_
	The database and its load. The default is *pgbench*. You can also use
	*pgbench-checkpoint*, *pgbench-insert*, *sqlite*, *mariadb*, *redis*,
	*rocksdb*, *etcd*, *mongodb*, or a file of your own that
	has the steps *[commit]*, *[committed]* and *[check]*. See
	*syncshim-workload*(5).

*--check* _shell_
	A shell command that checks the data of _command_ after a cut, and fails if
	something is wrong. It runs without the library, in the recovered directory.
	A first word such as _./check.sh_ is found from your own directory. Give
	your other files by their absolute paths.

*--prepare* _shell_
	A shell command that fills the directory before _command_ runs. It runs
	once, without the library, and no cut harms what it wrote.

*-p*, *--policy* _rules_
	A policy to test, written as in *syncshim-rules*(7). Repeat the option to
	test several. The default is to test *pass* and *noop*, or only *pass* with
	*--check* or *--fault*.

*--label* _text_
	Show the *-p* before this option under this name.

*--plugin* _file_
	Load this plug-in, so that the rules can name its policy. Repeat the option
	to load several. See *syncshim*(1).

*--via* *preload*|*seccomp*
	How the program's calls are caught. The default is the workload's *via*, or
	*preload*. A Go or static program can be cut either way, but a policy reaches
	it only with *seccomp*. See *syncshim-seccomp*(7).

*--refuse-async*
	Make io_uring and kernel AIO fail with ENOSYS in the run that is cut, so that
	the database falls back to calls that the rules can change.

*--class* _class_*=*_glob_
	Give these files a class, for rules that select by class. See
	*syncshim-rules*(7).

*-O*, *--option* _name_*=*_value_
	Set an option of the workload. Unlike in *compare*, *scale* is 1 by default.

	With *cluster=* for *pgbench*, or *file=* for *sqlite*, the cuts are made on a
	copy of your own database, and *script_file=* gives its load. The original is
	only read. See *syncshim-workload*(5).

*-s*, *--setting* _name_*=*_value_
	Set one of the database's own settings. If you give the same name more than
	once, each value makes a variant. There may be up to 500 variants.

## The cuts

*-n*, *--cuts* _n_|*all*
	The number of cuts for each variant. The default is 10, and the limit is
	100,000. With *all*, there is a cut before and after every flush of the disk,
	and one at the end of the run.

*-d*, *--duration* _seconds_
	The latest moment for a cut, counted from a workload's first acknowledged
	commit, or from the start of a _command_. The default is 10. The kernel starts
	its own writeback after 30 seconds, so use 60 or more to include its effects.

*--fault* *write-error*
	Before each cut, fail one write of a file's data with EIO, below the kernel.
	The program goes on, and what it has acknowledged is checked as usual. A
	program that stops on the error has behaved well.

	Each cut is then a run of its own, after one run without an error. Harm may
	pass, since a later write can mend it. So that run is checked at up to eight
	moments: after the first acknowledgement that follows the error, six times
	until the failed blocks are written again, and at the end. The result is the
	first of these that shows harm, or else the last. This works on ext2, ext3,
	ext4 and xfs.

*--seed* _n_
	Make the same choices as an earlier test with this seed. What the program is
	doing at each moment still varies, so use *--keep* to hold on to a failure.

*--timeout* _seconds_
	The longest time that a step of the workload may take, and the longest wait
	for the first commit. The default is 600 seconds, or a day for *[setup]*. A
	recovery or a check that takes longer counts as failed.

## Output

*--json*
	Print JSON instead of the table.

*-o*, *--output* _file_
	Save the JSON in this file as the cuts are made, and at the end. *syncshim
	compare --crashtest* can read it. If the file cannot be written, the cuts
	continue, and the exit status is 125.

*--fail-on-loss*
	Exit with status 1 if a cut lost a commit or was corrupt.

*--strict*
	Exit with status 2 if a verdict is *inconclusive*. Give it with
	*--fail-on-loss*, so that a test which tested nothing does not pass.

*--keep* _directory_
	Save each variant's first three cuts that did harm, and print the command
	that checks each again. _name_*.img* is the disk before recovery, as a sparse
	file, and _name_*.acknowledged* has the lines that were printed before the
	cut. No existing file is replaced.

*--image* _file_
	Make no cut, but recover and check a copy of an image that *--keep* saved.

*-q*, *--quiet*
	Do not show progress.

## The engine

*--engine* *auto*|*replay*|*guest*
	The default, *auto*, uses *replay* where it can run, and otherwise says why
	it uses the guest. *--on*, *--fault* and *--cuts all* imply *replay*.
	*--accel*, *--kernel* and *--memory* imply *guest*.

*--on* _model_
	The modelled disk to record on, such as *hdd* or *ram:fs=xfs*. The default is
	*ram*. Set-up, recovery and checks run at full speed on any model.

*--accel* *auto*|*kvm*|*tcg*
	How QEMU runs the guest. The default, *auto*, uses KVM if a kernel starts
	under it. Otherwise it uses *tcg*, which is QEMU's slower emulation, and
	says why.

*--kernel* _root_
	Boot the newest kernel _root_/boot/vmlinuz-_version_, with the modules in
	_root_/lib/modules/_version_. The kernel may also be a file named _vmlinuz_
	beside its modules. The modules may be compressed with xz.

*--memory* _MiB_
	The guest's memory. The default is 1024.

*--disk* _MiB_
	The size of the disk. The default is 4096, or the size of the model that
	*--on* gives.

# READING THE TABLE

The table has a row for each variant. Its numbers are sums over all the cuts.

*acknowledged*
	The commits that the client had reported before the cut, or the lines that
	the _command_ had printed.

*lost*
	The acknowledged commits that the recovered database does not hold. If the
	database does not recover, they all count as lost. For a _command_ this is
	0, and a loss shows as a failed check.

*no recovery*
	The cuts after which the file system did not mount, or the database did not
	start or could not list its commits.

*check failed*
	The cuts after which the database recovered, but failed its integrity check.

*rewritten*
	The calls that the rules changed, according to the library's statistics. A
	run counts once, however many cuts were made from it.

*verdict*
	This is *lost commits*, *corrupt*, both of those, or *no loss seen*.

	A test that lost nothing is *inconclusive* instead if it may not have tested
	the policy. That is so if a rule other than *pass* rewrote nothing or no
	process ran under it, if the workload ended before the cut, or if the
	_command_ failed or, under *replay*, changed no file on the disk.

Notes under the table say why a verdict is inconclusive, and repeat the
library's warnings. For each variant's first loss and first damage, they give the
moment, the commits that were lost, and what the check said.

# JSON

The result is one object with these fields:

*format*, *version*
	The text "syncshim-crashtest", and the number 1.

*workload*, *options*, *settings*, *seed*, *duration*, *guest*
	How the test was made. *guest* has the *kernel*, the *filesystem* and the
	*accelerator*, which is "none" under *replay*. In the guest, *why_emulated*
	says why KVM was not used.

*engine*, *disk*, *fault*, *command*, *prepare*, *check*
	The engine that was used, and what was given for *--on* and the others.

*via*, *refuse_async*, *classes*
	How the calls were caught, and the classes that *--class* gave.

*all_settings*
	The settings, including those that come from the workload file.

*cuts*
	The fewest cuts that any variant has.

*variants*
	A list with an object for each variant.

Each variant has these fields:

*label*, *policy*, *settings*
	Its name, its rules, and the settings that differ between the variants.

*cuts*, *results*
	The number of its cuts, and a list with the result of each.

*acknowledged*, *lost*, *rewritten*, *verdict*
	The same as in the table.

*corrupt*
	The number of cuts after which the database did not recover or failed its
	check.

*flags*
	The reasons why the verdict is inconclusive.

Each of the *results* has these fields, among others:

*moment*, *kind*
	The cut's time in seconds, and why it came then: *random*, *before_flush*,
	*after_flush*, *after_error*, *end* or *image*.

*acknowledged*, *last_acknowledged*, *lost*, *lost_commits*
	The number of acknowledgements and the last of them, and the number of lost
	commits and up to 100 ranges of them, each as its first and last number.

*recovered*, *intact*, *damage*
	Whether recovery and the check succeeded, and what they said if not.

*unflushed_blocks*, *kept_blocks*
	Under *replay*, the blocks that were not yet flushed, and those of them that
	the cut kept.

*run*, *usage*
	The number of the run that was cut, and the library's figures at its end.

*failed_file*, *failed_at*, *stopped*
	With *--fault*, the file whose write failed, the time of that, and whether
	the program then ended with an error.

*image*, *recheck*
	With *--keep*, the saved image, and the command that checks it.

*run_wrote*
	Under *replay*, the bytes that the disk received in the run that was cut.

# EXIT STATUS

The status is 0 if all the cuts were made, even if commits were lost. With
*--fail-on-loss*, it is 1 if anything was lost or corrupt. Otherwise, with
*--strict*, it is 2 if a verdict is inconclusive. It is 125 if the test
could not be run, if $TMPDIR became full, or if a variant could not commit at
all. The cuts that were made until then are still printed and saved. If a signal
ended the test, the status is 128 plus the signal's number.

# FILES

_~/.cache/syncshim/kernel_
	The guest's kernel. If XDG_CACHE_HOME is set, it replaces _~/.cache_.

	The guest needs a kernel with 9p, virtio, overlayfs and ext4. *crashtest*
	looks for one here, and then in _/boot_. If it finds none, it fetches
	Debian's linux-image-amd64 with *apt-get download*, and unpacks it here.
	That takes up to about 450 MB. The kernel is not installed on the host. To
	get a newer one, remove the directory.

# EXAMPLES

Test what PostgreSQL loses with its own setting for faster commits:

```
syncshim crashtest -p pass -s synchronous_commit=on -s synchronous_commit=off
```

Save a test, and show its losses beside the speed of the same policies:

```
syncshim crashtest -w sqlite -p pass -p noop -o cuts.json
syncshim compare -w sqlite -p pass -p noop --crashtest cuts.json
```

See what PostgreSQL loses if it retries a sync that has failed:

```
syncshim crashtest --fault write-error -s data_sync_retry=off -s data_sync_retry=on
```

# CAVEATS

Cuts can prove that a policy is unsafe, but not that it is safe. No cut writes
part of a 4 KiB block, and a missing sync stays hidden if the file system happens
to save the data anyway. The page durability.md in syncshim's documentation
describes the method, and has the results for each policy.

A loss under *pass* comes from the database or its settings. For example, SQLite's
default journal mode can lose the last commit unless *synchronous* is *extra*.
*syncshim compare* names the settings that it knows to be unsafe.

The programs do not see the host's _/run_, _/dev_ and _/dev/shm_. What they write
elsewhere outside the disk outlasts the cuts. Under *replay* that is limited to
1 GiB, a file system that overlayfs cannot show is left out, and root cannot
mount anything. The namespaces of *replay* guard against mistakes, and not
against a hostile program.

A run may print up to 64 MiB of acknowledgements. Its standard error and its logs
are kept in memory, where *replay* has 1 GiB for them.

The numbers of commits say nothing about speed. Use *syncshim-compare*(1) for
that.

# SEE ALSO

*syncshim*(1), *syncshim-compare*(1), *syncshim-disk*(1),
*syncshim-workload*(5), *nbdkit-cache-filter*(1)
