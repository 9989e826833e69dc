executable('options', 'options.c', dependencies: core_dep)
