executable('streams', 'streams.c')
