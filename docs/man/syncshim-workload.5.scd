syncshim-workload(5)

# NAME

syncshim-workload - how to set up, drive and check a database

# DESCRIPTION

A workload file tells *syncshim-compare*(1) and *syncshim-crashtest*(1) how to
run one database in a scratch directory. Several workloads come with syncshim.
*syncshim compare --list* shows their names, and the directory that holds them.

The easiest way to make your own is to extend one of those. This file runs
pgbench with more clients and with a different transaction:

```
[workload]
version = 1
summary = One hot row
extends = pgbench

[options]
clients = 16
script = UPDATE pgbench_branches SET bbalance = 0 WHERE bid = 1
```

Save it as _hot.workload_, and give its path to *--workload*:

```
syncshim compare --workload ./hot.workload -p pass -p noop
```

A workload for another program needs its own shell commands. This one is
complete. It runs *dd* under the library, and counts each write as a
transaction:

```
[workload]
version = 1
summary = Synchronous appends

[needs]
dd = coreutils

[options]
count = 2000

[drive]
shim dd if=/dev/zero of="$DATA/log" bs=8k count="$OPT_COUNT" oflag=dsync

[results]
echo transactions "$OPT_COUNT"
```

The table shows its durability as *unknown*, because it has no *[effective]*
step; see *DURABILITY*.

A workload file is a program, and runs with your permissions. If you get one
from someone else, read it before you use it.

# SYNTAX

A name in brackets, such as *[setup]*, begins a section. Six sections are
_tables_, which hold lines of the form _name_ *=* _value_. The others are
_steps_, which hold POSIX shell commands. Only the step *[drive]* is required.

In a table, a *#* after a space begins a comment. To keep a *#* or outer spaces
in a value, put quotes around the whole value.

The names of sections, keys and options are not case-sensitive. Line endings,
indentation and spaces at the end of a line do not matter. The file must be in
UTF-8, or in UTF-16 with a byte-order mark.

A line that is only a word in brackets always begins a section, even inside a
step. If a step must write the heading of an INI file, use *echo*.

# TABLES

*[workload]*
	This describes the workload itself. It has these keys:

	*version* is the version of this format, which is 1.

	*summary* is a description in one line.

	*extends* names another workload, from which this one inherits its tables
	and steps. A key or a step in this file replaces the inherited one of the
	same name. A file with its own *[drive]* does not inherit *[prime]*. If that
	*[drive]* names a setting from the inherited *[durable]*, durability is
	unknown unless the file also has its own *[effective]*. In a step, a line
	*@inherited* stands for the inherited step's text, so that you can add to it.

	*via = seccomp* is for a database that the preloaded library cannot reach,
	such as one written in Go; see *syncshim-seccomp*(7). The default is
	*preload*. The option *--via* overrides it.

	*unprivileged = yes* is for a server that refuses to run as root. If you are
	root, every step then runs as the user _nobody_.

	*checkpoints = yes* says that the workload is meant to measure checkpoints.
	A run whose *[results]* lists no checkpoint then gets the flag *no
	checkpoint*.

*[needs]*
	Each line has the form _program_ *=* _package_. If _program_ is not on PATH
	after *[common]* has run, the user is told to install _package_. Write
	_one_*|*_other_ if either of two programs will do.

*[options]*
	These are the options that the user may set with *-O*, with their defaults.
	If a default is a whole number, the option accepts only whole numbers.

*[settings]*
	These are the database's own settings. The user may change them, and add
	others, with *-s*.

*[durable]*
	Each line names a setting, and lists the values with which the database
	keeps every commit. An example is *synchronous = full extra*. A variant with
	any other value is shown as not durable. See *DURABILITY*.

*[inputs]*
	Each line has the form _kind_ *=* _option_, and says that the option names
	files of the user's. The tool reads them itself, because the steps' user may
	not be allowed to. The kinds are *postgresql* for a cluster, *sqlite* for a
	database file, and *scripts* for SQL files; see *syncshim-compare*(1).

	If the user gives a database, *[setup]* finds a copy of it in *$DATA*. The
	*[settings]* of the file that has *[inputs]* are then left out, so that the
	database's own apply.

# STEPS

Each step runs in a new *sh -eu*, in the directory *$RUN*. A step fails if it
exits with a status other than 0. The tool then shows the end of its standard
error.

*compare* runs *[setup]* to make the data. For each run, it copies that data and
then uses the steps from *[start]* to *[stop]*, in the order in which they are
listed here.

*[common]*
	Runs at the start of every other step. Use it to define variables and
	functions. It must not change any file.

*[functions]*
	Is like *[common]*, and runs before it. It holds what the steps still need
	if a file that extends this one replaces *[common]*.

*[setup]*
	Creates the database in the directory *$DATA*, without the library. It
	must leave no server running. The copies that the runs use have other paths,
	so the data must not depend on its own path. See also *YOUR OWN DATA*.

*[start]*
	Starts the server with *serve*, and ends when the server accepts
	connections. After a power cut, this step is also the recovery. An embedded
	database does not need it.

*[prime]*
	Prepares the measurement, for example by making pages dirty. It runs after
	the warm-up, and just before the measured *[drive]*. A modelled disk runs at
	full speed during this step. *crashtest* does not use it.

*[drive]*
	Applies the load for *$DURATION* seconds. With a server, this step may run
	twice, because the warm-up uses it too. With an embedded database, it runs
	once, and must start the database with *shim*.

*[counters]*
	Prints the database's own running totals for the report, such as the bytes
	written to its log. Each line has a name, a space and a number, and there
	may be 200. The step runs just before and just after the measured *[drive]*,
	and the report shows the differences. If it fails, a note says so, and the
	run still counts.

*[results]*
	Prints what the last *[drive]* measured. See *RESULTS*.

*[effective]*
	Prints the settings with which the database is really running. See
	*DURABILITY*. The report shows those that are in *[durable]* or
	*[settings]*, were given with *-s*, or are named on a line *show* _name_...
	It takes the database's version from a line *version* _text_.

*[check]*
	Runs the database's own integrity check. The server is still running.

*[stop]*
	Stops the server cleanly, and ends when it has exited.

*crashtest* needs *[check]* and two more steps:

*[commit]*
	Runs in place of *[drive]*. It commits transactions with the numbers 1, 2, 3
	and so on, without end. After the database has acknowledged a commit, and
	never before, the step prints its number on a line. The output must not be
	buffered.

*[committed]*
	Runs after the recovery. It prints the numbers of the transactions that the
	database holds, one on each line.

# VARIABLES

A step gets the variables below in its environment. Their values are never
pasted into the step's text. From your own environment, a step inherits only
PATH, LD_LIBRARY_PATH, SYNCSHIM_CLASSES, SYNCSHIM_ASYNC_IO and libpmem's PMEM\_
variables. HOME is set to *$RUN*, and LC_ALL to C.

*DATA*
	The database's directory, which is on the file system under test.

*RUN*
	A separate directory for the sockets and logs of one run. It is empty when
	the run begins.

*DURATION*
	The length of the load, in whole seconds.

*OPT_CLIENTS* and so on
	The value of each option. The variable's name is OPT\_ and the option's name
	in capitals.

*SETTINGS*
	The settings, with one _name_*=*_value_ on each line.

*SHIM_LIBRARY*, *SHIM_POLICY*, *SHIM_STATS*, *SHIM_PLUGINS*
	The values that *shim* and *serve* give to LD_PRELOAD, SYNCSHIM_POLICY,
	SYNCSHIM_STATS and SYNCSHIM_PLUGINS. If there is no *SHIM_LIBRARY*, they run
	the command without the library.

*SHIM_VIA*
	How *shim* and *serve* catch calls: *preload* or *seccomp*.

*CLUSTER_VERSION*, *FILE_NAME*, *SHIM_SCRIPTS*
	The major version of the user's cluster, the name of the user's SQLite file
	in *$DATA*, and the number of the user's scripts. Each is set only if that
	input was given.

A step that runs several servers can set two variables before it calls *serve*,
as *pgbench-standby* does:

*COUNT_AS*
	A name under which this server's calls are also counted apart. Its syncs are
	then judged apart too, so that one server's cannot stand in for another's.

*SERVER_FILES*
	The name of the server's _.log_ and _.pid_ files in *$RUN*, which *await*
	and *stop_server* use too. The default is _server_.

# FUNCTIONS

A step can call these shell functions. Only programs that *shim* or *serve*
starts run under the library, so start the load generator without them. If they
start several programs, *compare* adds up the counts of all.

*shim* _command_...
	Runs _command_ under the library.

*serve* _command_...
	Runs _command_ under the library in the background, with its output in
	_$RUN/server.log_. The server must not detach itself as a daemon. If it
	exits during *[drive]*, the variant fails, unless *stop_server* stopped it
	or another *serve* replaced it.

*await* _command_...
	Repeats _command_ until it succeeds. If the server exits first, *await*
	fails and shows the end of the server's log.

*stop_server* _signal_
	Sends the signal to the server that was started last, and waits until it has
	exited. That server's process id is in _$RUN/server.pid_.

*show_load* _command_...
	Notes the load generator's command for the report. It does not run it.

*note* _text_...
	Adds a note under the table of *compare*.

*write_scripts*
	Writes the user's scripts into *$RUN*, and prints _file_*@*_weight_ for
	each. The names need no quotes.

*python_clients* _python_ _code_
	Applies the load for a database that has no load generator, and prints the
	lines for *[results]*. The program _python_ runs _code_ in as many processes
	as the option *clients* says. The code must define *connect()*, which
	returns a function that makes one transaction.

*with_settings* _command_...
	Runs _command_ with one more argument for each setting, of the form
	*--*_name_*=*_value_.

*settings*
	Prints the settings, one on each line.

*setting* _name_ [_default_]
	Prints the value of one setting. Write _name_ in lower case, with
	underscores.

# RESULTS

*[results]* prints lines of the forms below, in any order. Only *transactions*
is required. Moments are given in seconds since the load began. If a workload
has no *[results]*, the whole of *[drive]* is timed as one transaction.

*transactions* _count_
	The number of transactions that were completed.

*seconds* _time_
	The time that they took. The default is the time for which *[drive]* ran.

*latency* _microseconds_ _count_
	_count_ transactions had this latency. Print one line for each latency.

*bucket* _from_ _to_ _count_
	_count_ transactions had a latency between _from_ and _to_ microseconds. Use
	this if the load generator gives only a coarse histogram. The percentiles
	are then interpolated, and a note under the table points that out.

*rate* _second_ _tps_
	The throughput around that moment.

*peak* _second_ _microseconds_
	The highest latency among the transactions that were due to start around
	that moment.

*checkpoint* _from_ _to_
	A checkpoint ran between these two moments.

*checkpoint_seconds* _time_
	The length of the checkpoint that *[drive]* forced. *--metric checkpoint*
	compares this value.

# DURABILITY

*compare* calls a variant durable only if the database's settings are safe, and
the library saw enough syncs.

A database's configuration files can override the settings that it was given.
*[effective]* therefore asks the running database, and prints lines of these
forms:

_name_*=*_value_
	The value that is in effect. *compare* checks this against *[durable]*,
	instead of the value from *[settings]* or *-s*.

*risk* _reason_
	The database may lose a commit, for example because of a combination of
	settings. The variant is not durable.

*doubt* _reason_
	The step cannot tell whether the database may lose a commit. Durability is
	unknown.

Durability is also unknown in these cases:

- *[effective]* fails.
- There is no *[effective]*. The settings that a database was given do not show
  how it really runs.
- The library saw no sync, or some I/O bypassed the library.
- There were far too few syncs for the number of commits. One sync can serve as
  many commits as the option *clients* says, or one commit if there is no such
  option.

The workloads that come with syncshim are durable under these conditions:

*pgbench*
	*fsync* and *full_page_writes* are on, and *synchronous_commit* is not off.
	Durability is unknown if there is an unlogged table. It is also unknown if
	the script, a function, or the settings of a role or a database may turn
	*synchronous_commit* off.

*pgbench-standby*
	The same holds, commits wait for the standby, and *synchronous_commit* is on
	or remote_apply.

*mariadb*
	*innodb_flush_log_at_trx_commit* is 1 or 3, the doublewrite buffer is on,
	the flush method uses syncs, and the tables use InnoDB. If there is a binary
	log, either *sync_binlog* must be 1, or *innodb_flush_log_at_trx_commit*
	must be 3.

*sqlite*
	The journal is on disk, and *synchronous* is full or extra. With
	*journal_mode=delete*, it must be extra, unless the locking mode is
	exclusive. Durability is unknown if a script names either pragma.

*redis*
	*appendonly* is on, *appendfsync* is always, and syncs continue during a
	rewrite.

*etcd*
	*unsafe-no-fsync* is off. Durability is unknown with a *config-file*.

*mongodb*
	The setting *j* is true, so that each write waits for the journal's sync.
	Durability is unknown if WiredTiger is given a configuration string.

*rocksdb*, *fio*
	Each write is synced. RocksDB's log must also be on.

# YOUR OWN DATA

A PostgreSQL cluster or an SQLite file needs no workload file; see *-O cluster=*
and *-O file=* in *syncshim-compare*(1). To measure another database of your
own, stop it, and let *[setup]* copy it into *$DATA*.

Such a copy can still refer to the original's files, for example through a link
to a tablespace. To protect the original, the tool replaces those references. It
does so when *[setup]* ends, and before each *serve* in that step:

- A symbolic link that leads out of *$DATA* is replaced by a copy of its target.
  This applies at any depth, and to *$DATA* itself. A note under the table says
  so, because those files are then on the same disk as the rest.
- A file that has a hard link outside *$DATA* is replaced by a copy.
- Outside files are also copied if they are named in PostgreSQL's
  _tablespace_map_, InnoDB's _.isl_ files, MariaDB's log indexes or RocksDB's
  _OPTIONS_ files.
- PostgreSQL's setting *data_directory* is commented out.

The step fails if something cannot be copied. That is so for a link whose target
is missing, is a device, or is a directory above *$DATA*. It is also so for an
_.isl_ file of a server that was not shut down. *cp -a* can break a relative
link, so use *cp -aL* if your database has any.

A later step may make links to files that it creates, for example on another
disk. Under *compare*, *shim* and *serve* first search *$DATA* for links, and
refuse to start if one leads to a writable file that existed before the run.
Under *crashtest* they refuse a link to this machine's directories, because the
power cut would not affect the files there.

So that the search is not timed, *compare* makes it before and after a measured
*[drive]* that uses *shim*. The exception is a *[drive]* or *[common]* that
names a command that can make links, such as *ln* or *cp*. Move such a command
to *[prime]* if the step is short.

The workloads that come with syncshim also keep the copy from contacting other
servers:

- *pgbench* overrides the copy's settings for files, logs, sockets, the port,
  TLS, archiving, recovery and replication. A standby starts as a primary, and
  subscriptions do not run.
- *pgbench* turns background workers off if the copy preloads any library other
  than pg_stat_statements, auto_explain or pg_prewarm. There are then no
  parallel queries.
- *mariadb* and *redis* do not read the copy's configuration files. *mariadb*
  also removes the copy's record of its replication primary.

A setting that you give with *-s* or in *[settings]* takes priority over all of
these. Nothing restricts your own steps or SQL. For example, a query of a
foreign table still reaches that table's server.

# LIMITS

*[setup]* and *[check]* may each take a day. Any other step may take an hour
longer than *$DURATION*. *--timeout* sets one limit for all steps instead. If a
step exceeds its limit, its processes are ended and it fails.

*[results]* and *[effective]* may each print 256 MiB, with numbers up to 1e15.
The tool keeps only the end of the other steps' output.

A workload file may hold 1 MiB. *[common]* and any one other step may together
hold 100 KiB. Each option may hold 127 KiB, and so may all the settings
together. *extends* may be nested 100 levels deep. If the file is a pipe, it
must end within 5 seconds.

# SEE ALSO

*syncshim*(1), *syncshim-compare*(1), *syncshim-crashtest*(1)
