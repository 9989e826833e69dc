tool_sources = files(
  'classes.c',
  'disk/disk.c',
  'disk/models.c',
  'doctor/doctor.c',
  'doctor/strace_log.c',
  'doctor/totals.c',
  'doctor/witness.c',
  'locations.c',
  'main.c',
  'messages.c',
  'options.c',
  'plugins.c',
  'policies.c',
  'python.c',
  'run/launch.c',
  'run/preload.c',
  'run/run.c',
  'seccomp/check.c',
  'seccomp/files.c',
  'seccomp/filter.c',
  'seccomp/names.c',
  'seccomp/receivers.c',
  'seccomp/start.c',
  'seccomp/syncs.c',
  'seccomp/tasks.c',
  'seccomp/watch.c',
  'set.c',
  'stats/load.c',
  'stats/prometheus.c',
  'stats/runs.c',
  'stats/side_by_side.c',
  'stats/stats.c',
  'timeline.c',
  'top/frame.c',
  'top/top.c',
)
tool_deps = [dependency('jansson'), dependency('libseccomp'), dependency('ncursesw')]

# The tool uses only the way from the first of these to the others, so it can be moved.
tool_args = []
foreach option : ['bindir', 'libdir', 'datadir']
  directory = get_option('prefix') / get_option(option)
  tool_args += '-DSYNCSHIM_@0@="@1@"'.format(option.to_upper(), directory)
endforeach

# By this file the tool knows that it is in a build directory, and where the sources are.
configure_file(
  input: 'source-tree.in',
  output: 'source-tree',
  configuration: {'ROOT': meson.project_source_root()},
)

install_data(
  'completion.bash',
  install_dir: get_option('datadir') / 'bash-completion' / 'completions',
  rename: 'syncshim',
)

subdir('python')
