/* A library that takes the slot through which glibc's streams write, before ours can. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

typedef ssize_t writer(FILE *stream, const void *data, ssize_t size);
extern writer *_IO_file_jumps[], _IO_file_write;

static ssize_t hand_on(FILE *stream, const void *data, ssize_t size)
{
    return _IO_file_write(stream, data, size);
}

__attribute__((constructor)) static void take_slot(void)
{
    writer **slot = &_IO_file_jumps[15];
    uintptr_t page = (uintptr_t)getpagesize();
    if (mprotect((void *)((uintptr_t)slot / page * page), page, PROT_READ | PROT_WRITE) != 0)
        abort();
    *slot = hand_on;
}
