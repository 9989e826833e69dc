#include "store.h"

#include <string.h>

enum { LONGEST_QUICK_LOOK = 64 * PAGE };

/* The segment has another address in each program, so these are this program's own. */
struct store *store;
static _Atomic uint32_t *buckets; /* each held file has `bucket_mask + 1` of them */
static uint32_t bucket_mask, last_slot;
static _Atomic uint16_t *slot_owners; /* a held file, or 0 for a free slot */
static struct slot *slots;
static char *frames;

/* The serials of the held files that this process wrote to, plus its `lineage`. */
static _Atomic uint64_t written[MAX_HELD_FILES + 1];
static uint64_t lineage;

/* ---- Layout ---- */

/* A chain has four pages on average when one file fills the buffer. */
static size_t bucket_count(uint32_t capacity)
{
    size_t count = 1024;
    while (count < capacity / 4)
        count *= 2;
    return count;
}

/* With this many slots for so many pages, a free one is found in a few steps. */
static uint32_t with_slack(uint32_t pages)
{
    return pages + pages / 16 + 16;
}

/* Slot 0 is none. The pages that a flush has pinned can be replaced in a full store. */
static size_t slot_count(uint32_t capacity)
{
    return (with_slack(capacity) + (capacity < IOV_MAX ? capacity : IOV_MAX) + 4) & ~(size_t)3;
}

size_t store_size(uint32_t capacity)
{
    return sizeof *store + bucket_count(capacity) * MAX_HELD_FILES * sizeof *buckets +
           slot_count(capacity) * (sizeof *slot_owners + sizeof *slots + PAGE) + PAGE;
}

bool store_start(void *shared, uint32_t capacity, bool first)
{
    store = shared;
    if (first && capacity > store->capacity) {
        store->capacity = capacity;
        store->size_limit = (uint64_t)PAGE << PAGE_NUMBER_BITS;
        if (!lock_init(&store->model))
            return false;
    }
    size_t count = slot_count(store->capacity);
    last_slot = (uint32_t)count - 1;
    bucket_mask = (uint32_t)bucket_count(store->capacity) - 1;
    buckets = (_Atomic uint32_t *)(store + 1);
    slot_owners = (_Atomic uint16_t *)(buckets + bucket_count(store->capacity) * MAX_HELD_FILES);
    slots = (struct slot *)(slot_owners + count);
    frames = (char *)(slots + count);
    frames += -(uintptr_t)frames % PAGE; /* for O_DIRECT */
    if (first)
        shared_lend(buckets, (size_t)(slot_data(last_slot) + PAGE - (char *)buckets), &store->used);
    return true;
}

struct slot *slot_at(uint32_t slot)
{
    return &slots[slot];
}

char *slot_data(uint32_t slot)
{
    return frames + (size_t)slot * PAGE;
}

/* ---- Chains and lists ---- */

static _Atomic uint32_t *buckets_of(uint32_t held_file)
{
    return buckets + (size_t)(held_file - 1) * (bucket_mask + 1);
}

/* Neighbouring pages get neighbouring buckets, and so share cache lines. */
static _Atomic uint32_t *bucket_for(uint32_t held_file, uint64_t page)
{
    uint64_t region = (page >> 4) * UINT64_C(0x9e3779b97f4a7c15) >> 32;
    return &buckets_of(held_file)[(region << 4 | (page & 15)) & bucket_mask];
}

/* The link that names the page's slot, or else the empty one at the end of its chain. */
static inline __attribute__((always_inline)) _Atomic uint32_t *link_to(uint32_t held_file,
                                                                       uint64_t page)
{
    _Atomic uint32_t *link = bucket_for(held_file, page);
    for (uint32_t slot; (slot = *link) && slots[slot].page != page;)
        link = &slots[slot].chain;
    return link;
}

uint32_t store_find(uint32_t held_file, uint64_t page)
{
    return held_file ? *link_to(held_file, page) : 0;
}

static void enlist(uint32_t id, uint32_t slot)
{
    struct held_file *held_file = &store->held_files[id];
    slots[slot].current = true;
    slots[slot].before = 0;
    slots[slot].after = held_file->first;
    if (held_file->first)
        slots[held_file->first].before = slot;
    held_file->first = slot;
    held_file->pages++;
}

/* One call for many pages costs far less than a fault for each. A small store stays small. */
static void prepare_slots(uint32_t first)
{
    enum { BATCH = 64, POPULATE = 22 /* MADV_POPULATE_READ, which maps them for writing too */ };
    if (first % BATCH || first < store->prepared || first + BATCH > last_slot)
        return;
    store->prepared = first + BATCH;
    sys(SYS_madvise, slot_data(first), BATCH * PAGE, POPULATE);
}

/* Goes round as few slots as the pages in use need, since a slot takes memory once it is touched.
 */
static uint32_t slot_take(uint32_t id)
{
    struct held_file *held_file = &store->held_files[id];
    int32_t used = store->used + held_file->slots - held_file->charged;
    uint32_t end = with_slack(used > 0 ? (uint32_t)used : 0), slot = store->next_slot;
    for (uint32_t tried = 0; tried < 3 * last_slot; tried++) {
        if (tried >= end || end > last_slot)
            end = last_slot;
        slot = slot < end ? slot + 1 : 1;
        uint16_t none = 0;
        if (!slot_owners[slot] &&
            atomic_compare_exchange_strong(&slot_owners[slot], &none, (uint16_t)id)) {
            atomic_store_explicit(&store->next_slot, slot, memory_order_relaxed);
            held_file->slots++;
            prepare_slots(slot);
            return slot;
        }
    }
    return 0;
}

static void slot_give(uint32_t held_file, uint32_t slot)
{
    store->held_files[held_file].slots--;
    atomic_store_explicit(&slot_owners[slot], 0, memory_order_release);
}

/* For a slot that has just left its chain. */
static void retire(uint32_t id, uint32_t slot)
{
    struct slot *gone = &slots[slot];
    struct held_file *held_file = &store->held_files[id];
    *(gone->before ? &slots[gone->before].after : &held_file->first) = gone->after;
    if (gone->after)
        slots[gone->after].before = gone->before;
    held_file->pages--;
    gone->current = false;
    if (!gone->pinned)
        slot_give(id, slot);
}

static void drop(uint32_t held_file, uint32_t slot)
{
    held_file_owner(held_file)->departures++;
    atomic_store_explicit(link_to(held_file, slots[slot].page), slots[slot].chain,
                          memory_order_release);
    retire(held_file, slot);
}

/* Brings `used` up to date. A kill in between leaves it too low, which only costs slack. */
static void charge(struct held_file *held_file)
{
    int32_t change = held_file->slots - held_file->charged;
    if (change > 0)
        held_file->charged = held_file->slots;
    if (change && atomic_fetch_add(&store->used, change) + change <= 0)
        store->next_slot = 0;
    held_file->charged = held_file->slots;
}

/* ---- The lock ---- */

__attribute__((noinline)) static void rebuild(struct sorted_file *file)
{
    for (uint32_t other = 1; other <= MAX_HELD_FILES; other++)
        if (other != file->held_file && held_file_owner(other) == file)
            held_file_release(other);
    uint32_t id = file->held_file;
    if (!id)
        return;
    struct held_file *held_file = &store->held_files[id];
    held_file->first = held_file->pages = 0;
    held_file->slots = 0;
    for (uint32_t slot = 1; slot <= last_slot; slot++) {
        if (slot_owners[slot] == id) {
            slots[slot].current = false;
            held_file->slots++;
        }
    }
    for (uint32_t bucket = 0; bucket <= bucket_mask; bucket++)
        for (uint32_t slot = buckets_of(id)[bucket]; slot; slot = slots[slot].chain)
            enlist(id, slot);
    for (uint32_t slot = 1; slot <= last_slot; slot++)
        if (slot_owners[slot] == id && !slots[slot].current && !slots[slot].pinned)
            slot_give(id, slot);
}

void store_prepare_locks(struct sorted_file *file)
{
    if (file->locks_ready)
        return;
    lock_init_like(&file->store_lock, &store->model);
    lock_init_like(&file->lock, &store->model);
    file->locks_ready = true;
}

static inline __attribute__((always_inline)) bool take_lock(struct sorted_file *file,
                                                            enum patience patience)
{
    store_prepare_locks(file);
    enum lock_result how = lock_take(&file->store_lock, patience);
    if (how == LOCK_INHERITED)
        rebuild(file);
    return how != LOCK_BUSY;
}

void store_lock(struct sorted_file *file)
{
    if (take_lock(file, WAIT_UNLESS_STOPPED))
        return;
    store->waited = true;
    take_lock(file, WAIT_FOR_HOLDER);
}

bool store_lock_unless_stopped(struct sorted_file *file)
{
    return take_lock(file, WAIT_UNLESS_STOPPED);
}

void store_unlock(struct sorted_file *file)
{
    struct held_file *held_file = &store->held_files[file->held_file];
    if (held_file->slots != held_file->charged)
        charge(held_file);
    lock_give(&file->store_lock);
}

/* ---- Held files ---- */

struct sorted_file *held_file_owner(uint32_t held_file)
{
    ptrdiff_t owner = store->held_files[held_file].owner;
    return owner ? (struct sorted_file *)((char *)store + owner) : NULL;
}

uint32_t held_file_after(uint32_t held_file)
{
    /* Held file n has bit n - 1. */
    for (uint32_t bit = held_file; bit < MAX_HELD_FILES; bit += 64 - bit % 64) {
        uint64_t later = store->open[bit / 64] >> bit % 64;
        if (later)
            return bit + (uint32_t)__builtin_ctzll(later) + 1;
    }
    return 0;
}

bool held_file_is_ours(uint32_t held_file)
{
    return held_file && written[held_file] == store->held_files[held_file].serial + lineage;
}

void held_files_disown(void)
{
    lineage += UINT64_C(1) << 48;
}

uint32_t held_file_claim(struct sorted_file *owner)
{
    const size_t kept = offsetof(struct held_file, device);
    for (uint32_t id = 1; id <= MAX_HELD_FILES; id++) {
        struct held_file *held_file = &store->held_files[id];
        ptrdiff_t none = 0;
        if (held_file->owner || !atomic_compare_exchange_strong(&held_file->owner, &none,
                                                                (char *)owner - (char *)store))
            continue;
        held_file->serial++;
        memset((char *)held_file + kept, 0, sizeof *held_file - kept);
        store->open[(id - 1) / 64] |= UINT64_C(1) << (id - 1) % 64;
        return id;
    }
    return 0;
}

void held_file_release(uint32_t held_file)
{
    store->open[(held_file - 1) / 64] &= ~(UINT64_C(1) << (held_file - 1) % 64);
    store->held_files[held_file].owner = 0;
}

void held_file_close_if_empty(struct sorted_file *owner)
{
    uint32_t id = owner->held_file;
    if (!id || store->held_files[id].slots)
        return;
    charge(&store->held_files[id]);
    owner->held_file = 0;
    held_file_release(id);
}

/* ---- Ranges of a file, and the program's buffers ---- */

/* The part of a range that lies in one page. Beyond the range, `to` is 0. */
struct piece {
    uint64_t page, left; /* `left` bytes of the range come after it */
    size_t from, to;
};

static struct piece piece_at(off_t offset, uint64_t length)
{
    size_t from = length ? (size_t)offset % PAGE : 0;
    size_t size = length < PAGE - from ? length : PAGE - from;
    return (struct piece){(uint64_t)offset / PAGE, length - size, from, from + size};
}

static struct piece piece_after(struct piece piece)
{
    return piece_at((off_t)((piece.page + 1) * PAGE), piece.left);
}

/* Narrows a piece to what the slot holds of it. False if that is nothing. */
static bool intersect(struct piece *piece, uint32_t slot)
{
    if (slots[slot].from > piece->from)
        piece->from = slots[slot].from;
    if (slots[slot].to < piece->to)
        piece->to = slots[slot].to;
    return slot && piece->from < piece->to;
}

struct cursor {
    const struct iovec *iov;
    size_t used; /* of *iov; may be beyond its end */
};

/* The next bytes of the buffers that lie together, `*size` at most. */
static char *cursor_take(struct cursor *cursor, size_t *size)
{
    for (; cursor->used >= cursor->iov->iov_len; cursor->iov++)
        cursor->used -= cursor->iov->iov_len;
    if (*size > cursor->iov->iov_len - cursor->used)
        *size = cursor->iov->iov_len - cursor->used;
    cursor->used += *size;
    return (char *)cursor->iov->iov_base + cursor->used - *size;
}

static void copy_piece(struct cursor *cursor, char *frame, const struct piece *piece, bool inward)
{
    for (size_t at = piece->from, size; at < piece->to; at += size) {
        size = piece->to - at;
        char *buffer = cursor_take(cursor, &size);
        memcpy(inward ? frame + at : buffer, inward ? buffer : frame + at, size);
    }
}

/* ---- Reading ---- */

bool store_may_hold(uint32_t held_file, off_t offset, size_t length)
{
    if (length > LONGEST_QUICK_LOOK)
        return true;
    for (struct piece piece = piece_at(offset, length); piece.to; piece = piece_after(piece))
        if (*bucket_for(held_file, piece.page))
            return true;
    return false;
}

size_t store_count(uint32_t held_file, off_t offset, size_t length)
{
    off_t size = store->held_files[held_file].size;
    if (!held_file || offset >= size)
        return 0;
    size_t count = 0;
    if (length > (size_t)(size - offset))
        length = (size_t)(size - offset);
    for (struct piece piece = piece_at(offset, length); piece.to; piece = piece_after(piece)) {
        struct piece held = piece;
        if (intersect(&held, store_find(held_file, piece.page)))
            count += held.to - held.from;
    }
    return count;
}

bool store_overlaps(uint32_t held_file, off_t offset, size_t length)
{
    if (!held_file || offset >= store->held_files[held_file].size)
        return false;
    if (length / PAGE <= store->held_files[held_file].pages)
        return store_count(held_file, offset, length) > 0;
    for (uint32_t slot = store->held_files[held_file].first; slot; slot = slots[slot].after) {
        off_t start = (off_t)(slots[slot].page * PAGE) - offset;
        if (start + slots[slot].to > 0 &&
            (start + slots[slot].from < 0 || (size_t)(start + slots[slot].from) < length))
            return true;
    }
    return false;
}

void store_get(uint32_t held_file, const struct iovec *iov, off_t offset, size_t length)
{
    struct cursor cursor = {iov, 0};
    for (struct piece piece = piece_at(offset, length); piece.to; piece = piece_after(piece)) {
        uint32_t slot = store_find(held_file, piece.page);
        struct piece held = piece;
        if (intersect(&held, slot)) {
            cursor.used += held.from - piece.from;
            copy_piece(&cursor, slot_data(slot), &held, false);
            cursor.used += piece.to - held.to;
        } else {
            cursor.used += piece.to - piece.from;
        }
    }
}

/* ---- Writing ---- */

static bool put_piece(uint32_t held_file, const struct piece *piece, uint16_t rank,
                      struct cursor *cursor)
{
    _Atomic uint32_t *link = link_to(held_file, piece->page);
    uint32_t old = *link;
    uint32_t slot = slot_take(held_file);
    if (!slot)
        return false;
    struct slot *fresh = &slots[slot];
    *fresh = (struct slot){.page = piece->page, .rank = rank};
    fresh->from = (uint16_t)piece->from;
    fresh->to = (uint16_t)piece->to;
    if (old) {
        const struct slot *stale = &slots[old];
        atomic_store_explicit(&fresh->chain, stale->chain, memory_order_relaxed);
        if (stale->from < fresh->from || stale->to > fresh->to) {
            memcpy(slot_data(slot), slot_data(old), PAGE);
            fresh->from = stale->from < fresh->from ? stale->from : fresh->from;
            fresh->to = stale->to > fresh->to ? stale->to : fresh->to;
        }
    }
    copy_piece(cursor, slot_data(slot), piece, true);
    if (fresh->to - fresh->from < PAGE)
        store->held_files[held_file].ragged = true;

    atomic_store_explicit(link, slot, memory_order_release);
    atomic_signal_fence(memory_order_seq_cst); /* the old slot stays whole until here */
    enlist(held_file, slot);
    if (old)
        retire(held_file, old);
    return true;
}

enum sort_reason store_put(uint32_t held_file, const struct op *op, uint32_t limit, bool *absorbed)
{
    int32_t needed = 0;
    *absorbed = false;
    for (struct piece piece = piece_at(op->offset, op->length); piece.to;
         piece = piece_after(piece)) {
        uint32_t old = store_find(held_file, piece.page);
        if (old && (piece.from > slots[old].to || piece.to < slots[old].from))
            return PASS_GAP;
        needed += !old;
        struct piece held = piece;
        *absorbed |= intersect(&held, old);
    }
    if (needed && store->used + needed > (int32_t)limit)
        return PASS_BUFFER_FULL;
    struct held_file *own = &store->held_files[held_file];
    atomic_store_explicit(&written[held_file], own->serial + lineage, memory_order_relaxed);
    atomic_store_explicit(&own->wanted_since, 0, memory_order_relaxed);

    struct cursor cursor = {op->iov, 0};
    uint16_t rank = 0;
    for (struct piece piece = piece_at(op->offset, op->length); piece.to;
         piece = piece_after(piece))
        if (!put_piece(held_file, &piece, rank++, &cursor))
            return PASS_BUFFER_FULL; /* the caller writes all of it, after what is held */
    return PASS_NONE;
}

/* ---- Letting go ---- */

void store_unpin(uint32_t held_file, uint32_t slot, bool issued)
{
    slots[slot].pinned = false;
    if (!slots[slot].current)
        slot_give(held_file, slot);
    else if (issued)
        drop(held_file, slot);
}

void store_unpin_all(uint32_t held_file)
{
    for (uint32_t slot = 1; held_file && slot <= last_slot; slot++)
        if (slot_owners[slot] == held_file && slots[slot].pinned)
            store_unpin(held_file, slot, false);
}

void store_trim(uint32_t held_file, off_t size)
{
    if (!held_file || size >= store->held_files[held_file].size)
        return;
    for (uint32_t slot = store->held_files[held_file].first, after; slot; slot = after) {
        after = slots[slot].after;
        off_t room = size - (off_t)(slots[slot].page * PAGE);
        if (room <= slots[slot].from) {
            drop(held_file, slot);
        } else if (room < slots[slot].to) {
            store->held_files[held_file].ragged = true;
            atomic_signal_fence(memory_order_seq_cst);
            slots[slot].to = (uint16_t)room;
        }
    }
    atomic_signal_fence(memory_order_seq_cst); /* if we die above, the next one trims again */
    store->held_files[held_file].size = size;
}
