# One line for each benchmark program.
executable('overhead', 'overhead.c', dependencies: dependency('threads'))
executable('timing', 'timing.c')
executable('pmem', 'pmem.c', dependencies: dependency('libpmem'))
executable('sort', 'sort.c')
executable('seccomp', 'seccomp.c', dependencies: dependency('threads'), link_args: '-static')
