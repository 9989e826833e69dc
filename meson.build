project(
  'syncshim',
  'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 0.62',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized'],
)

add_project_arguments(
  '-D_GNU_SOURCE',
  '-DSYNCSHIM_VERSION="@0@"'.format(meson.project_version()),
  '-Wconversion',
  language: 'c',
)

cc = meson.get_compiler('c')
# gcc would clear each operation with `rep stos`, which takes longer than all the rest of a wrapper.
add_project_arguments(
  cc.get_supported_arguments('-mmemset-strategy=vector_loop:256:noalign,libcall:-1:noalign', '-fno-plt'),
  language: 'c',
)
# The tables of options leave out the fields that are zero, which clang alone complains of.
if cc.get_id() == 'clang'
  add_project_arguments('-Wno-missing-field-initializers', language: 'c')
endif
root_include = include_directories('.', 'include')
# Parts of libc itself since glibc 2.34, and in musl.
libc_deps = [dependency('dl'), dependency('threads')]

# Each folder is a static library, so that the tool and the unit tests link only what they use.
layer = {
  'include_directories': root_include,
  'implicit_include_directories': false,
  'gnu_symbol_visibility': 'hidden',
  'pic': true,
}
subdir('policies')
subdir('shim')

# Everything but the wrappers.
core_dep = declare_dependency(
  link_with: [engine_layer, report_layer, run_layer, rules_layer, policy_layer, base_layer],
  include_directories: root_include,
  dependencies: libc_deps,
)

# Bound at load, because lazy binding needs kilobytes of whatever stack the first call is on.
library = shared_library(
  'syncshim',
  preload_sources,
  dependencies: core_dep,
  gnu_symbol_visibility: 'hidden',
  c_args: '-U_FORTIFY_SOURCE', # its inline read() and open() would take the wrappers' symbols
  link_args: ['-Wl,-z,now', '-Wl,-z,nodelete', '-Wl,--version-script=' + version_script],
  link_depends: version_script,
  install: true,
)

# What a plug-in is built with.
install_headers('include/syncshim/policy.h', subdir: 'syncshim')
install_subdir('examples/plugins', install_dir: get_option('datadir') / 'syncshim')
import('pkgconfig').generate(
  name: 'syncshim',
  description: 'The interface for policies that syncshim loads as plug-ins',
  variables: ['examplesdir=${prefix}/' + get_option('datadir') / 'syncshim/plugins'],
)

subdir('disk')

if get_option('tool')
  subdir('cli')
  tool = executable(
    'syncshim',
    tool_sources,
    c_args: tool_args,
    dependencies: [core_dep] + tool_deps,
    install: true,
  )
  subdir('docs')
endif

if get_option('tests')
  subdir('tests')
  subdir('bench')
endif
