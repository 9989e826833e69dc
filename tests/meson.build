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

# The tests build their own copies. This one puts the example under the warnings and the linter.
shared_module('every_nth', '../examples/plugins/every_nth.c', include_directories: root_include)
