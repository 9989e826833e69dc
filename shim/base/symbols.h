/* Looking a function up in one loaded object, without dlsym, which is among those that we wrap. */
#pragma once

#include <elf.h>
#include <stdbool.h>

struct symbols {
    uintptr_t base;
    const Elf64_Sym *table;
    const char *names;
    const struct gnu_hash_table *gnu_hash;
    const uint32_t *hash;
};

/* Finds the tables of an object from its load address and its program headers. */
struct symbols symbols_of(uintptr_t base, const Elf64_Phdr *segments, unsigned count);

/* Returns NULL unless the object itself defines the name. */
void *symbols_find(const struct symbols *symbols, const char *name);

/* Not strcmp: a sanitizer replaces that, and calls dlsym before its own can work. */
bool same_name(const char *one, const char *other);

/* The function that the object with the address `inside` itself exports as `name`, or NULL. */
void *symbol_beside(const void *inside, const char *name);

/* The same, but quicker, given a function that we import and its name. */
void *symbol_beside_function(const void *function, const char *known_as, const char *name);

/* The same for libc. */
void *libc_symbol(const char *name);
