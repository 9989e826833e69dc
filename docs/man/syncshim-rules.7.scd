syncshim-rules(7)

# NAME

syncshim-rules - choose which policy applies to which calls

# SYNOPSIS

_policy_[*:*_key_*=*_value_*,*...][*+*_policy_...][*@*_selector_][*;* _rule_...]

# DESCRIPTION

Rules tell syncshim what to do with a program's disk calls. Give them to
*syncshim run -p*, or put them in *SYNCSHIM_POLICY*. The simplest rule is the name
of a policy, and it applies to every file. This one skips all syncs:

```
syncshim run -p 'noop' -- postgres -D data
```

A _selector_ after *@* limits a rule to some files or processes. This rule skips
only the syncs of the write-ahead log, and so shows what they cost:

```
syncshim run -p 'noop@class=wal' -- postgres -D data
```

A policy's options follow a colon, and are separated by commas. This rule adds
between 4 and 12 ms to each sync:

```
syncshim run -p 'delay:time=8ms,jitter=4ms' -- postgres -D data
```

A policy with its options is called a _step_. Join steps with *+* to make a
_chain_. This chain limits the rate of the checkpointer's writes, and divides its
syncs into pieces:

```
syncshim run -p 'pace:rate=50M+chunked@role=checkpointer' -- ...
```

Separate several rules with *;*. These two skip all syncs except those below one
directory:

```
syncshim run -p 'pass@/srv/precious; noop' -- make check
```

*syncshim-policies*(7) describes each policy and its options. If you give no
rules, the policy is *pass*, which changes nothing.

# HOW RULES ARE APPLIED

The first rule whose selector matches a call _governs_ that call. A rule without
a selector matches every call. A call that matches no rule goes to the kernel
unchanged.

Only one rule governs a call. For example, under *noatime@class=data; noop* the
first rule governs the data files, so their syncs stay real. To apply both
policies to them, write *noatime+noop@class=data; noop*.

A call goes through the steps of its rule from left to right, and then to the
kernel. The policies *noop*, *sync_file_range*, *fadvise* and *pmem* replace the
sync, so they must come last in a chain.

*sync*(2) and *syncfs*(2) belong to no single file. Only a rule without a selector
governs them.

# SELECTORS

A selector chooses calls by the file's _path_, by the file's _class_, or by the
_role_ of the caller. It consists of one or more terms.

[[ *Selector*
:[ *Matches*
|  path=/srv/db
:  files below /srv/db
|  /srv/db
:  the same, because a term without a key is a path
|  class=wal,data
:  files of either class
|  !class=wal
:  files of every other class
|  class=data&role=backend
:  calls for which both terms hold

## Classes

Every file has exactly one class, which says what the file is to its database.
The library usually tells the class from the file's name. For a program that is
not listed here, see *Your own classes*. In these names, N stands for a number.

*wal*
	A write-ahead log or a journal. LMDB and bbolt have none.

	- PostgreSQL: the segments and xlogtemp.N in pg_wal
	- MariaDB and MySQL: ib_logfileN, #ib_redoN, #ib_redoN_tmp, aria_log.N, and
	  binary logs (binlog-N.ibb, and any name that ends in a dot and six digits)
	- Redis and Valkey: \*.N.incr.aof, \*.aof.incr and appendonly.aof
	- SQLite: \*-wal and \*-journal
	- RocksDB, LevelDB and Pebble: MANIFEST-N, N.log where N has six to eight
	  digits, and Pebble's 0NNNNN-NNN.log. Names such as 2024.log and 20241231.log
	  are *other*.
	- Kafka: N.log where N has twenty digits
	- MongoDB: WiredTigerLog.N, WiredTigerPreplog.N and WiredTigerTmplog.N
	- DuckDB: \*.wal, \*.wal.checkpoint and \*.wal.recovery
	- etcd: \*.wal, and the next segment, wal/N.tmp

*data*
	A file that holds tables, indexes or a snapshot.

	- PostgreSQL: the relations in base, global and tablespaces, and the files in
	  pg_xact and pg_multixact
	- MariaDB and MySQL: \*.ibd, ibdataN, undoNNN, undo_NNN, \*.ibu, the
	  doublewrite files \*.dblwr and \*.bdblwr, \*.MAD, \*.MAI, \*.MYD and \*.MYI
	- Redis and Valkey: dump.rdb, \*.base.rdb, \*.base.aof, temp-N.rdb,
	  temp-N.N.rdb and temp-rewriteaof-\*.aof
	- SQLite: a database of any name, which is recognised by its header
	- RocksDB, LevelDB and Pebble: N.sst, N.ldb and N.blob
	- LMDB: data.mdb
	- MongoDB: \*.wt
	- DuckDB: \*.duckdb, and a database of any other name by its header
	- etcd: the database and the snapshots in member/snap
	- bbolt: \*.bolt, \*.boltdb, \*bolt.db, and a database of any other name by its
	  header

*temp*
	A file that the database does not need after a crash. A database's file that
	will be renamed into place is not *temp*, whatever its name, because its sync is
	what makes the rename safe.

	- PostgreSQL: the files in pgsql_tmp, and temporary relations
	- MariaDB and MySQL: ibtmpN, \*.ibt and #sql-temptable-\*
	- SQLite: etilqs\_\*
	- MongoDB: extsort.N-N and spilldb/\*.wt in \_tmp
	- DuckDB: duckdb_temp_storage\*.tmp and duckdb_temp_block-N.block
	- Any program: a file that was opened with O_TMPFILE

*dir*
	A directory.

*other*
	Any other file, such as pg_control, \*-shm, a lock file or a log of messages.

If the rules select classes and most of the sync time is in others, the
statistics have the warning *syncs_ungoverned*. A dropped sync takes no time, so
the ungoverned syncs must also be many: at least ten, and more than the governed
ones. If their time is mostly in class *other*, a third of that is enough. Rules
that keep the data durable may leave out class *wal* without a warning.

## Your own classes

*--class* gives a class to the files of any other program:

```
syncshim run --class 'wal=*.redo' --class data=/srv/tables -p 'noop@class=wal' -- ...
```

Without the tool, set SYNCSHIM_CLASSES to the same entries with *;* between
them. An entry is *wal*, *data*, *temp* or *other*, then *=*, and then one or
more globs with *,* between them. The globs are those of *Paths*, with the same
escapes. The entries may be up to 16 KiB long in all.

The first glob that matches decides, before any built-in name. So
*other=\*.wal* takes a class away. Directories and files that were opened with
O_TMPFILE keep their class.

## Paths

A path in a selector is a glob, in which letter case matters. *\** matches any
part of one name, and *\*\** can also match slashes. *?* matches one byte.
*[a-z]* matches one byte in a set, and *[!a-z]* matches one byte outside it.

[[ *Glob*
:[ *Matches*
|  /srv/db
:  that file, or anything below that directory
|  pg_wal
:  any file of that name, or anything below such a directory
|  base/5
:  the same, for a path that has these two names in a row
|  base/\*
:  what is directly in any directory named base
|  base/\*\*
:  what is anywhere below such a directory
|  /srv/\*/
:  what is below the directories in /srv
|  /srv/\*\*/a
:  /srv/a, /srv/x/a, /srv/x/y/a and so on

A glob that does not start with a slash can match at any depth. It is not
relative to the working directory.

Each glob is tried on two absolute paths: the one that the program opened, and
the same path with its symbolic links resolved. So if pg_wal is a link, you can
select it by either name.

## Roles

A role is the name of the thread or process that makes the call. To see which
roles a program has, run it once and read the statistics. A role in a selector
may be a glob, as in *role=rocksdb:\**.

The first of these that applies gives the role:

. If the thread has a name of its own, the role is that name without any number
  at its end. The table below has examples.
. A PostgreSQL process is *backend*, *checkpointer*, *walwriter*, *bgwriter*,
  *autovacuum*, *startup*, *archiver*, *walsender*, *walreceiver*,
  *walsummarizer*, *logger*, *stats_collector*, *logical_replication*,
  *parallel_worker*, *io_worker* or *slotsync_worker*. Any other worker is
  *bgworker*, and the postmaster is *postgres*.
. If the process has changed the title that *ps*(1) shows, the role is the first
  word of the title. Examples are *redis-aof-rewrite* and *redis-rdb-bgsave*.
. Otherwise the role is the name of the program.

[[ *Database*
:[ *Threads that write or sync*
|  Redis 7.2 to 8, Valkey
:  bio_aof, which Redis 7.0 calls bio_aof_fsync. *role=bio_aof\** matches both.
|  MariaDB 11.8
:  one_connection, page_cleaner, ib_tpool_worker
|  MySQL 9
:  connection, ib_log_writer, ib_log_flush, ib_log_checkpt, ib_pg_flush_co, ib_io_wr
|  MongoDB
:  conn, JournalFlusher, Checkpointer
|  RocksDB
:  rocksdb:high, rocksdb:low

All the threads of MariaDB 10.11 have the same name, so roles cannot tell them
apart.

A rule with *role=* sees only the calls of that role. For example, *writebehind*
and *delay:rate=* then count only the bytes that the role wrote.

*sort* and *pmem* do not accept *role=*, because they must handle every process
that uses a file.

# CHOOSING CALLS

Most policies act on _syncs_. The syncs are *fsync*, *fdatasync*, *msync* with
MS_SYNC, *syncfs* and *sync*. A write with O_SYNC counts as a write followed by an
*fsync*. A write with O_DSYNC counts as a write followed by an *fdatasync*.

The option *calls=* chooses which calls a step rewrites. Separate their names
with *|*. This rule skips *fsync* and *msync*, and leaves *fdatasync* alone:

```
syncshim run -p 'noop:calls=fsync|msync' -- ...
```

The name *write* stands for *write*, *pwrite*, *writev* and *pwritev*. The name
*read* stands for the four matching reads. If you name a call that the policy
cannot rewrite, the error message lists those that it can. *sort* and *pmem* do
not accept *calls=*.

A program's own *sync_file_range* call is not a sync, because it makes nothing
durable. *noop* drops it. Other policies leave it alone unless *calls=* names it.

# VALUES OF OPTIONS

Sizes
	A size is a number of bytes, with an optional *K*, *M*, *G* or *T*. The units
	are powers of 1024, so *32M*, *32MB* and *32MiB* are equal. A fraction such as
	*1.5G* is allowed.

Times
	A time needs one of the units *ns*, *us*, *ms*, *s* and *min*, as in *500us*
	or *1.5s*. Only *0* needs no unit.

Flags
	Write *1*, *yes*, *on* or *true* to set a flag. Write *0*, *no*, *off* or
	*false* to clear it.

Probabilities
	Write a fraction such as *0.01*, or a percentage such as *1%*.

# GRAMMAR

```
rules    = rule { ";" rule }
rule     = step { "+" step } [ "@" selector ]
step     = policy [ ":" key=value { "," key=value } ]
selector = term { "&" term }
term     = [ "!" ] [ "path=" | "class=" | "role=" ] word { "," word }
```

A selector matches if all of its terms hold. A term holds if any of its words
matches. A term that starts with *!* holds if none of its words matches.

Except in paths, letter case does not matter, and *-* is the same as *\_*. Spaces
and newlines between the parts are ignored, and so is a final *;*.

In a selector, a backslash removes the special meaning of the next character. Put
one before each of these when it is part of a path or a role:

- a *;*, *&* or *,*
- a *!* at the start
- a space at either end
- an *=* that could be mistaken for the end of a key

*+* and *@* have no special meaning in a selector.

The rules may be up to 16 KiB long in all. At most 64 of them may use *role=*.

# ERRORS

If the rules contain a mistake, the program does not start. The exit status is
125, and one line on stderr names the cause:

```
syncshim: unknown selector key 'clas'; did you mean 'class'?
```

A step or a rule that can never be reached is a mistake too. Examples are
*buffered* in *noop+buffered*, and the second rule in *pass; noop@class=wal*.

If a valid rule matches no file or changes no call, the statistics have a warning
about it.

# SEE ALSO

*syncshim*(1), *syncshim-policies*(7), *libsyncshim*(7)
