# One line for each area that has C programs.
subdir('hazards')
subdir('unit')
subdir('policies')
subdir('model')
subdir('pmem')
subdir('sort')
subdir('seccomp')
subdir('tool')
subdir('disk')
subdir('crash')
subdir('audit')

# The tests build their own copies. These put the plug-ins under the warnings and the linter.
shared_module('every_nth', '../examples/plugins/every_nth.c', include_directories: root_include)
shared_module('every_callback', 'plugins/every_callback.c', include_directories: root_include)
