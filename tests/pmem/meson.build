executable(
  'races',
  'races.c',
  include_directories: '../hazards',
  link_with: scenario,
  dependencies: dependency('threads'),
)
