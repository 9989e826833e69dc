executable(
  'model',
  'files.c',
  'model.c',
  'steps.c',
  include_directories: include_directories('../..'),
  dependencies: dependency('threads'),
)
