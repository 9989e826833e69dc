executable('signalled', 'signalled.c', dependencies: dependency('threads'), link_args: '-static')
