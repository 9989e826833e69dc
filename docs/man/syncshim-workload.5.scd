syncshim-workload(5)

# NAME

syncshim-workload - how to set up, drive and check a database

# DESCRIPTION

A workload file tells *syncshim-compare*(1) and *syncshim-crashtest*(1) how to
run one database in a scratch directory. *--workload* takes the name of a
shipped file (*syncshim compare --list* shows them, and where they are) or the
path of your own.

A line such as *[setup]* begins a section. Five sections are tables of _name_
*=* _value_ lines. The others are steps, in POSIX shell. Only *[drive]* is
required.

In a table, *#* after a blank begins a comment, and quotes round a whole value
keep its blanks and any *#*. Section names, keys and option names ignore letter
case. The file is UTF-8, or UTF-16 with a byte-order mark. Line endings,
indentation and blanks at the end of a line do not matter. A step cannot hold a
line that is only a word in brackets: write an INI file's heading with *echo*.

# TABLES

*[workload]*
	*version* is the format's version, 1. *summary* is one line about the
	workload. *extends* names another workload, whose tables are merged under
	this file's and whose steps stand unless this file has them too.
	*unprivileged = yes* is for servers that refuse root: for root, every step
	then runs as _nobody_.

*[needs]*
	_program_ *=* _package_. If _program_ is not on PATH after *[common]*, the
	user is told to install _package_.

*[options]*
	What the user may change with *-O*, and the defaults. An option whose
	default is a whole number takes only whole numbers.

*[settings]*
	The database's own settings. The user may change them and add others.

*[durable]*
	_setting_ *=* _value_..., the values of a setting under which the database
	keeps every commit. A variant with any other is shown as not durable.

# STEPS

Each step is a new *sh -eu* in the directory *$RUN*, and fails by a status
other than 0. The end of its standard error is then shown.

*[common]*
	Runs at the start of every other step. It defines variables and functions,
	and must touch no file.

*[setup]*
	Fills the empty directory *$DATA*, without the library, and leaves no
	server running. Every run starts from a copy of the result, at another path.

*[start]*
	Starts the server with *serve*, and ends once it takes connections. After
	a power cut this is the recovery. An embedded database has no such step.

*[drive]*
	Applies the load for *$DURATION* seconds. An embedded database runs here,
	once, through *shim*. With a server the step may run twice, first to warm up.

*[results]*
	Prints what the last *[drive]* measured; see *RESULTS*.

*[check]*
	The database's own integrity check, with the server still running.

*[stop]*
	Stops the server cleanly, and ends once it is gone.

*[commit]*
	For crashtest, in place of *[drive]*. Commits transactions 1, 2, 3 and so on
	for ever. It prints each number on a line of its own, unbuffered, only after
	the database has acknowledged that commit.

*[committed]*
	For crashtest, after recovery. Prints the numbers that the database holds,
	one to a line.

# VARIABLES

Values reach a step through the environment, and are never pasted into its text.
Steps inherit only PATH, LD_LIBRARY_PATH and libpmem's PMEM\_ variables. HOME is
*$RUN*, and LC_ALL is C.

*DATA*
	The database's directory, on the file system under test.

*RUN*
	An empty directory elsewhere, for the sockets and logs of one run.

*DURATION*
	Whole seconds.

*OPT_CLIENTS* and so on
	Each option, in capitals.

*SETTINGS*
	The settings, one _name_*=*_value_ to a line.

*SHIM_LIBRARY*, *SHIM_POLICY*, *SHIM_STATS*
	What *shim* and *serve* put in LD_PRELOAD, SYNCSHIM_POLICY and
	SYNCSHIM_STATS. Without the first, they run the command bare.

# FUNCTIONS

Only what *shim* or *serve* starts runs under the library. Keep the load
generator outside.

*shim* _command_...
	Runs _command_ under the library.

*serve* _command_...
	The same in the background, with its output in _$RUN/server.log_. The
	server must not detach itself.

*await* _command_...
	Repeats _command_ until it succeeds. Fails, with the end of the log, if the
	server ends first.

*stop_server* _signal_
	Signals the server and waits for its end.

*with_settings* _command_...
	Runs _command_ with *--*_name_*=*_value_ appended for each setting.

*settings*
	Prints the settings.

# RESULTS

*[results]* prints these lines, in any order. Times count from the start of the
load. Without the step, the whole of *[drive]* is timed as one transaction.

*transactions* _count_
	Required.

*seconds* _time_
	How long they took. By default, as long as *[drive]* ran.

*latency* _microseconds_ _count_
	So many transactions took so long.

*rate* _second_ _tps_
	The throughput around that moment.

*checkpoint* _from_ _to_
	A checkpoint ran between these seconds.

# EXAMPLES

pgbench with more clients and its own transaction:

```
[workload]
version = 1
summary = One hot row
extends = pgbench

[options]
clients = 16
script = UPDATE pgbench_branches SET bbalance = 0 WHERE bid = 1
```

A whole workload:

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

# CAVEATS

A workload file is a program. Read one from a stranger before you run it.

# SEE ALSO

*syncshim*(1), *syncshim-compare*(1), *syncshim-crashtest*(1)
