syncshim-rules(7)

# NAME

syncshim-rules - which policy governs which call

# SYNOPSIS

```
rules    = rule { ";" rule }
rule     = step { "+" step } [ "@" selector ]
step     = policy [ ":" key=value { "," key=value } ]
selector = term { "&" term }
term     = [ "!" ] [ "path=" | "class=" | "role=" ] word { "," word }
```

# DESCRIPTION

Rules come from *SYNCSHIM_POLICY* or from *syncshim run -p*. None at all means
*pass*. The policies are in *syncshim-policies*(7).

The first rule whose selector matches governs a call, and a call that matches no
rule is passed through. A rule without a selector matches everything; it alone
governs *sync*(2) and *syncfs*(2).

A rule's steps run from left to right, each handing on to the next and the last
to the kernel. *noop*, *sync_file_range*, *fadvise* and *pmem* replace the sync,
so they come last.

Names ignore letter case, and *-* equals *\_*. Spaces, newlines and a last *;*
do not matter. Rules may be 16 KiB long, and 64 of them may have *role=*.

# EXAMPLES

```
# What do the log's syncs cost?
syncshim run -p 'noop@class=wal' -- postgres -D data

# Smooth the checkpointer, and nobody else.
syncshim run -p 'pace:rate=50M+chunked@role=checkpointer&class=data' -- ...

# No syncs, except below one directory.
syncshim run -p 'pass@/srv/precious; noop' -- make check

# The log on a faster disk, and the tables on a slower one.
syncshim run -p 'delay:time=50us+noop@class=wal; delay:time=8ms@class=data' -- ...
```

# VALUES

Sizes
	Bytes, or *K*, *M*, *G* or *T*. *32M*, *32MB* and *32MiB* are all 32 times
	1024 times 1024. Fractions such as *1.5G* are fine.

Times
	*ns*, *us*, *ms*, *s* or *min*, as in *500us* and *1.5s*. Only *0* needs no
	unit.

Flags
	*0* or *1*; also *no*, *yes*, *off*, *on*, *false* and *true*.

Probabilities
	*0.01* or *1%*.

# CALLS

The _syncs_ are *fsync*, *fdatasync*, *msync* with MS_SYNC, *syncfs* and *sync*.
A write with O_SYNC or O_DSYNC counts as a write and then an *fsync* or
*fdatasync*. The program's own *sync_file_range* is only a hint: *noop* drops
it, and other policies leave it unless it is asked for.

*calls=* on a step chooses the calls that it rewrites, with *|* between them:

```
syncshim run -p 'noop:calls=fsync|msync' -- ...
```

*write* stands for *write*, *pwrite*, *writev* and *pwritev*, and *read*
likewise. A call that the policy cannot rewrite is an error, which lists those
that it can. *sort* and *pmem* refuse *calls=* and *role=*, because their state
belongs to the file.

# SELECTORS

Every term must hold. A term holds if any of its words does; with *!*, if none
does. A term without a key is a path.

After the *@*, *+* and *@* are ordinary characters, and a backslash makes any
character ordinary. *; & ,* need it, as do a leading *!*, a space at either end,
and an *=* that could be taken for a key.

## Paths

A path is a glob, and letter case matters. *\** is any part of one name, *\*\**
may cross slashes, *?* is one byte, and *[a-z]* and *[!a-z]* are sets of bytes.

[[ *Glob*
:[ *Matches*
|  pg_wal
:  a file of that name, or anything below such a directory
|  /srv/db
:  that file, or anything below it
|  base/5
:  the same, at any depth
|  base/\*
:  what is directly in any directory named base
|  base/\*\*
:  what is anywhere below it
|  /srv/\*/
:  what is below the directories that match
|  /srv/\*\*/a
:  /srv/a, /srv/x/a, /srv/x/y/a

A relative glob is not tied to the working directory. Globs are tried on the
path as it was opened, made absolute, and on the path with its symbolic links
resolved. So a pg_wal that is a link matches under both names.

## Classes

A file has one class, told by its name. N is a number.

*wal*
	PostgreSQL's segments and xlogtemp.N in pg_wal. MariaDB's ib_logfileN,
	aria_log.N and binary logs (any name that ends in a dot and six digits).
	Redis's \*.N.incr.aof and appendonly.aof. SQLite's \*-wal and \*-journal.
	RocksDB's N.log and MANIFEST-N. LMDB has no log.

*data*
	PostgreSQL's relations in base, global and tablespaces, and the files in
	pg_xact and pg_multixact. MariaDB's \*.ibd, ibdataN, undoNNN, \*.MAD and
	\*.MAI. Redis's dump.rdb, \*.base.rdb, \*.base.aof, temp-N.rdb and
	temp-rewriteaof-\*.aof. A SQLite database of any name, told by its header.
	RocksDB's N.sst and N.blob. LMDB's data.mdb.

*temp*
	PostgreSQL's pgsql_tmp and temporary relations. MariaDB's ibtmpN and
	#sql-temptable-\*. SQLite's etilqs\_\*. Any file opened with O_TMPFILE. A
	file that will be renamed into place is never *temp*, whatever it is called:
	its sync is what makes the rename safe.

*dir*
	Directories.

*other*
	The rest, such as pg_control, \*-shm, lock files and logs of messages.

For another program, select by path.

## Roles

A role is what the calling thread or process calls itself. Words may be globs,
as in *role=rocksdb:\**. The statistics list the roles that a run had.

. A thread that was given a name has that name, less any number at its end:
  *rocksdb:high*, *rocksdb:low*, Redis's *bio_aof_fsync*.
. A PostgreSQL process is *backend*, *checkpointer*, *walwriter*, *bgwriter*,
  *autovacuum*, *startup*, *archiver*, *walsender*, *walreceiver*,
  *walsummarizer*, *logger*, *stats_collector*, *logical_replication*,
  *parallel_worker*, *io_worker*, *slotsync_worker* or, failing those,
  *bgworker*. The postmaster is *postgres*.
. Another process that has changed its title has the title's first word:
  *redis-aof-rewrite*, *redis-rdb-bgsave*.
. Anything else has the program's name.

# ERRORS

A mistake stops the program before *main*, with status 125 and one line that
names the cause:

```
syncshim: unknown selector key 'clas'; did you mean 'class'?
```

That includes a step or a rule that can never be reached, as in *noop+buffered*
and *pass; noop@class=wal*. A rule that is valid but matched or rewrote nothing
gets a warning in the statistics.

# CAVEATS

Only one rule governs a call. Under *noatime@class=data; noop*, the syncs of
data files are real. To have both, write *noatime+noop@class=data; noop*.

A step with *role=* sees only that role's calls, so *writebehind* and
*delay:rate=* then count only its bytes. All of MariaDB's threads share one name.

# SEE ALSO

*syncshim*(1), *syncshim-policies*(7)
