#include "descriptors.h"

#include <poll.h>
#include <unistd.h>

#include "chain.h"
#include "inodes.h"
#include "shim/base/proc.h"

/* Descriptors above 16 million work too, but are described anew at each call. */
enum { MAX_BLOCKS = 4096 };

struct descriptor first_descriptors[DESCRIPTORS_PER_BLOCK];
static struct descriptor *_Atomic later_blocks[MAX_BLOCKS];
static _Atomic unsigned end_of_known; /* no entry from here up has ever been used */
static _Atomic bool abandoned;        /* every entry stays unknown */

static struct descriptor *existing_entry(unsigned fd)
{
    if (fd < DESCRIPTORS_PER_BLOCK)
        return &first_descriptors[fd];
    unsigned index = fd / DESCRIPTORS_PER_BLOCK;
    struct descriptor *block = index < MAX_BLOCKS ? later_blocks[index] : NULL;
    return block ? &block[fd % DESCRIPTORS_PER_BLOCK] : NULL;
}

/* NULL too in the child of vfork, since the table that it sees is its parent's. */
static struct descriptor *entry_for_reading(int fd)
{
    return in_vfork_child() ? NULL : existing_entry((unsigned)fd);
}

static struct descriptor *entry_for_writing(int fd)
{
    unsigned number = (unsigned)fd, index = number / DESCRIPTORS_PER_BLOCK;
    if (in_vfork_child() || abandoned || index >= MAX_BLOCKS)
        return NULL;
    if (!existing_entry(number) && !this_process.confined) {
        struct descriptor *block = pages_take(sizeof first_descriptors), *none = NULL;
        if (block && !atomic_compare_exchange_strong(&later_blocks[index], &none, block))
            pages_give(block, sizeof first_descriptors);
    }
    unsigned end = end_of_known;
    while (end <= number && !atomic_compare_exchange_weak(&end_of_known, &end, number + 1))
        continue;
    return existing_entry(number);
}

static void store(int fd, const struct descriptor *value)
{
    struct descriptor *entry = entry_for_writing(fd);
    if (!entry)
        return;
    entry->file = value->file;
    entry->file.fd = fd;
    entry->holds_database = value->holds_database;
    entry->seen_opening = value->seen_opening;
    atomic_store_explicit(&entry->state, value->state, memory_order_release);
}

/*
 * libc may use stdin, stdout and stderr at any moment, by any of a hundred functions and macros.
 * stdout only ever writes. Descriptor 2 also gets the messages that libc prints without a stream.
 */
static bool has_standard_stream(int fd)
{
    return (unsigned)fd <= STDERR_FILENO && shim.owns_files &&
           !(fd == STDOUT_FILENO && shim.sees_streams);
}

bool descriptor_opened(int fd, const struct origin *origin, struct file *file)
{
    enum description description = describe_descriptor(fd, origin, file);
    if (description != DESCRIBED_FILE) {
        if (description == DESCRIBED_OTHER)
            store(fd, &(struct descriptor){.state = DESCRIPTOR_OTHER});
        return false;
    }
    if (inode_was_reused(file))
        notify(NOTICE_REUSED, file);
    store(fd, &(struct descriptor){DESCRIPTOR_FILE, .seen_opening = origin, .file = *file});
    notify(NOTICE_OPENED, file);
    if (has_standard_stream(fd))
        notify(NOTICE_EXPOSED, file);
    return true;
}

bool descriptor_peek(int fd, struct file *file)
{
    const struct descriptor *entry = entry_for_reading(fd);
    if (!entry || entry->state != DESCRIPTOR_FILE)
        return false;
    *file = entry->file;
    return true;
}

void descriptor_update(const struct file *file)
{
    struct descriptor *entry = entry_for_reading(file->fd);
    if (entry && entry->state == DESCRIPTOR_FILE && entry->file.number == file->number)
        entry->file = *file;
}

bool descriptor_find_slowly(int fd, struct file *file)
{
    if (fd < 0)
        return false;
    const struct descriptor *entry = entry_for_reading(fd);
    if (entry && entry->state == DESCRIPTOR_OTHER)
        return false;
    if (!entry || !descriptor_peek(fd, file))
        return descriptor_opened(fd, NULL, file);
    if (file->name_epoch != *shim.name_epoch) {
        describe_again(file, entry->holds_database);
        descriptor_update(file);
    }
    return true;
}

void descriptor_holds_database(int fd)
{
    struct descriptor *entry = entry_for_reading(fd);
    struct file file;
    if (!entry || !shim.needs_paths || !descriptor_peek(fd, &file) || entry->holds_database)
        return;
    entry->holds_database = true;
    describe_again(&file, true);
    descriptor_update(&file);
}

void descriptor_copied(int from, int to)
{
    const struct descriptor *entry = entry_for_reading(from);
    if (entry)
        store(to, entry);
    else
        descriptors_forget((unsigned)to, (unsigned)to);
    struct file file;
    if (has_standard_stream(to) && !in_vfork_child() && descriptor_find(to, &file))
        notify(NOTICE_EXPOSED, &file);
}

void descriptors_forget(unsigned first, unsigned last)
{
    if (in_vfork_child())
        return;
    for (unsigned fd = first, end = end_of_known; fd <= last && fd < end; fd++) {
        struct descriptor *entry = existing_entry(fd);
        if (entry && entry->state != DESCRIPTOR_UNKNOWN)
            atomic_store_explicit(&entry->state, DESCRIPTOR_UNKNOWN, memory_order_release);
    }
}

void descriptors_abandon(void)
{
    if (!shim_active() || in_vfork_child())
        return;
    notify_all(NOTICE_BYPASSED); /* first, while the policies can still borrow descriptors */
    note(INCIDENT_SPLIT_DESCRIPTORS, this_process.program);
    abandoned = true;
    descriptors_forget(0, UINT_MAX);
}

void descriptors_unsharing(void)
{
    if (shim_active() && (this_process.confined || !is_only_thread()))
        descriptors_abandon();
}

void descriptor_closed(int fd)
{
    const struct descriptor *entry = entry_for_reading(fd);
    if (entry && !entry->seen_opening)
        descriptors_forget((unsigned)fd, (unsigned)fd);
}

/* One poll tells which of a batch are open, and is far cheaper than listing /proc/self/fd. */
static void each_unknown(int first, int end, void (*visit)(int fd))
{
    struct pollfd batch[64];
    for (int base = first; base < end; base += (int)LENGTH_OF(batch)) {
        for (size_t i = 0; i < LENGTH_OF(batch); i++)
            batch[i] = (struct pollfd){.fd = base + (int)i};
        sys(SYS_ppoll, batch, LENGTH_OF(batch), &(struct timespec){0}, NULL, 0);
        for (size_t i = 0; i < LENGTH_OF(batch); i++)
            if (!(batch[i].revents & POLLNVAL) &&
                first_descriptors[batch[i].fd].state == DESCRIPTOR_UNKNOWN)
                visit(batch[i].fd);
    }
}

static void learn(int fd)
{
    struct file file;
    descriptor_find(fd, &file);
}

void descriptors_learn_all(void)
{
    each_unknown(0, 1024, learn);
}

void descriptors_learn_standard(void)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (has_standard_stream(fd))
            learn(fd);
}

void descriptors_find_rings(void)
{
    each_unknown(3, 128, look_for_io_uring);
}

void descriptors_outdate(void)
{
    atomic_fetch_add(shim.name_epoch, 1);
}

bool file_next_open(int fd, struct file *file)
{
    for (; (unsigned)fd < end_of_known; fd++)
        if (descriptor_peek(fd, file))
            return true;
    return false;
}
