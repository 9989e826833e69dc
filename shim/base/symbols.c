#include "symbols.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>

bool same_name(const char *one, const char *other)
{
    for (; *one && *one == *other; one++)
        other++;
    return *one == *other;
}

struct gnu_hash_table {
    uint32_t bucket_count, first_symbol, filter_words, filter_shift;
    uint64_t filter[]; /* then the buckets, then a word for each symbol, odd if a chain ends */
};

static struct symbols symbols_in(uintptr_t base, const Elf64_Dyn *entry)
{
    struct symbols symbols = {.base = base};
    for (; entry && entry->d_tag != DT_NULL; entry++) {
        /* glibc turns most of these offsets into addresses, and musl turns none. */
        const void *at = (void *)(entry->d_un.d_ptr + (entry->d_un.d_ptr < base ? base : 0));
        if (entry->d_tag == DT_SYMTAB)
            symbols.table = at;
        else if (entry->d_tag == DT_STRTAB)
            symbols.names = at;
        else if (entry->d_tag == DT_GNU_HASH)
            symbols.gnu_hash = at;
        else if (entry->d_tag == DT_HASH)
            symbols.hash = at;
    }
    return symbols;
}

struct symbols symbols_of(uintptr_t base, const Elf64_Phdr *segments, unsigned count)
{
    const Elf64_Dyn *dynamic = NULL;
    for (unsigned i = 0; i < count; i++)
        if (segments[i].p_type == PT_DYNAMIC)
            dynamic = (const void *)(base + segments[i].p_vaddr);
    return symbols_in(base, dynamic);
}

static void *definition(const struct symbols *symbols, uint32_t index, const char *name)
{
    const Elf64_Sym *symbol = &symbols->table[index];
    bool found = symbol->st_shndx != SHN_UNDEF && same_name(symbols->names + symbol->st_name, name);
    return found ? (void *)(symbols->base + symbol->st_value) : NULL;
}

void *symbols_find(const struct symbols *symbols, const char *name)
{
    const struct gnu_hash_table *table = symbols->gnu_hash;
    void *found = NULL;
    if (!symbols->table || !symbols->names)
        return NULL;
    /* The older kind of hash table at least tells how many symbols there are. */
    for (uint32_t i = 0; !table && symbols->hash && i < symbols->hash[1] && !found; i++)
        found = definition(symbols, i, name);
    if (!table || !table->bucket_count)
        return found;

    uint32_t hash = 5381;
    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + (unsigned char)*letter;
    const uint32_t *buckets = (const void *)(table->filter + table->filter_words);
    const uint32_t *chains = buckets + table->bucket_count;
    for (uint32_t i = buckets[hash % table->bucket_count]; i && !found;) {
        uint32_t link = chains[i - table->first_symbol];
        found = (link | 1) == (hash | 1) ? definition(symbols, i, name) : NULL;
        i = link & 1 ? 0 : i + 1;
    }
    return found;
}

void *symbol_beside(const void *inside, const char *name)
{
    Dl_info object;
    if (!dladdr(inside, &object))
        return NULL;
    const Elf64_Ehdr *header = object.dli_fbase;
    uintptr_t start = (uintptr_t)header;
    /* A program that is not position-independent holds addresses where a library has offsets. */
    struct symbols symbols = symbols_of(header->e_type == ET_EXEC ? 0 : start,
                                        (const void *)(start + header->e_phoff), header->e_phnum);
    return symbols_find(&symbols, name);
}

void *symbol_beside_function(const void *function, const char *known_as, const char *name)
{
#ifdef __GLIBC__
    /* Given an address in libc, dladdr() reads all its symbols, which takes 35 microseconds. */
    Dl_info unused;
    struct link_map *object = NULL;
    dladdr1(same_name, &unused, (void **)&object, RTLD_DL_LINKMAP);
    for (; object; object = object->l_next) {
        struct symbols symbols = symbols_in(object->l_addr, object->l_ld);
        const void *found = symbols_find(&symbols, known_as);
        if (found == function)
            return symbols_find(&symbols, name);
        if (found)
            break;
    }
#else
    (void)known_as;
#endif
    return symbol_beside(function, name);
}

void *libc_symbol(const char *name)
{
    return symbol_beside_function(a64l, "a64l", name); /* no other library replaces that one */
}
