/*
 * A small storage engine with planted bugs, and its checker. Both work in the current directory.
 *
 *   planted commit BUG buggy|correct [COUNT]   prints 1, 2, 3... as it acknowledges each commit
 *   planted check BUG buggy|correct            recovers, and looks for the numbers on stdin
 *
 * A bug and its correct twin differ only where the code tests `buggy`.
 */
#include <err.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "planted_io.h"

enum { BLOCK = 4096, RECORD_SIZE = 3 * BLOCK, DEFAULT_COUNT = 40, THINK_MICROSECONDS = 2000 };

/* It spans several blocks, so that a power cut can tear it. */
struct record {
    uint32_t number, checksum;
    uint32_t body[RECORD_SIZE / sizeof(uint32_t) - 2];
};

static bool buggy;
static int store = -1;

static uint32_t checksum_of(const struct record *record)
{
    uint32_t sum = record->number;
    for (size_t i = 0; i < sizeof record->body / sizeof *record->body; i++)
        sum = (sum ^ record->body[i]) * 16777619;
    return sum;
}

static struct record record_for(uint32_t number)
{
    struct record record = {.number = number};
    for (size_t i = 0; i < sizeof record.body / sizeof *record.body; i++)
        record.body[i] = number * 65537 + (uint32_t)i;
    record.checksum = checksum_of(&record);
    return record;
}

static void write_slot(int fd, uint32_t slot, const void *bytes, size_t size)
{
    if (!put(fd, bytes, size, (off_t)slot * RECORD_SIZE))
        err(1, "write");
}

static void write_record(int fd, uint32_t slot, uint32_t number)
{
    struct record record = record_for(number);
    write_slot(fd, slot, &record, sizeof record);
}

static void sync_or_stop(int fd)
{
    if (!flush(fd))
        err(1, "fsync");
}

static int open_or_stop(const char *path, int flags)
{
    int fd = open(path, flags, 0644);
    if (fd < 0)
        err(1, "%s", path);
    return fd;
}

static void sync_directory(void)
{
    int fd = open_or_stop(".", O_RDONLY | O_DIRECTORY);
    sync_or_stop(fd);
    close(fd);
}

/* The pause stands for the wait for the next request, and lets the reader see the line. */
static void acknowledge(uint32_t number)
{
    if (printf("%u\n", number) < 0 || fflush(stdout) != 0)
        err(1, "stdout");
    usleep(THINK_MICROSECONDS);
}

/* Commits only overwrite, so the file system's journal puts no order into their writes. */
static void create_store(uint32_t slots)
{
    static const struct record empty;
    store = open_or_stop("store", O_WRONLY | O_CREAT | O_EXCL);
    for (uint32_t slot = 0; slot < slots; slot++)
        write_slot(store, slot, &empty, sizeof empty);
    sync_or_stop(store);
    sync_directory();
}

/* ---- Commits ---- */

static void commit_early_ack(uint32_t number)
{
    write_record(store, number, number);
    if (buggy)
        acknowledge(number);
    sync_or_stop(store);
    if (!buggy)
        acknowledge(number);
}

/* Linux marks the pages clean when their write fails, so the second sync has nothing to do. */
static void commit_retried_sync(uint32_t number)
{
    write_record(store, number, number);
    if (!buggy || !flush(store))
        sync_or_stop(store);
    acknowledge(number);
}

static void replace_store(uint32_t number, bool sync_first, bool sync_name)
{
    int fd = open_or_stop("store.new", O_WRONLY | O_CREAT | O_TRUNC);
    write_record(fd, 0, number);
    if (sync_first)
        sync_or_stop(fd);
    if (rename("store.new", "store") != 0)
        err(1, "rename");
    if (!sync_first)
        sync_or_stop(fd);
    close(fd);
    if (sync_name)
        sync_directory();
    acknowledge(number);
}

static void commit_early_rename(uint32_t number)
{
    replace_store(number, !buggy, true);
}

static void commit_no_directory_sync(uint32_t number)
{
    replace_store(number, true, !buggy);
}

/* Slot 0 holds the number of the newest record. */
static void commit_no_barrier(uint32_t number)
{
    write_record(store, number, number);
    if (!buggy)
        sync_or_stop(store);
    write_slot(store, 0, &number, sizeof number);
    sync_or_stop(store);
    acknowledge(number);
}

static void commit_no_checksum(uint32_t number)
{
    struct record record = record_for(number);
    if (buggy)
        record.checksum = 0;
    write_slot(store, number, &record, sizeof record);
    sync_or_stop(store);
    acknowledge(number);
}

/* ---- Recovery: each returns the number of the newest commit ---- */

/* What is missing reads as zeros. */
static struct record read_slot(uint32_t slot)
{
    struct record record = {0};
    if (store >= 0 && pread(store, &record, sizeof record, (off_t)slot * RECORD_SIZE) < 0)
        err(1, "read");
    return record;
}

/* The engine would hand this record to its user. */
static void expect_intact(uint32_t slot, uint32_t number)
{
    struct record found = read_slot(slot), wanted = record_for(number);
    if (found.number != number || memcmp(found.body, wanted.body, sizeof found.body) != 0)
        errx(1, "record %u is damaged", number);
}

static uint32_t scan_log(bool has_checksums)
{
    for (uint32_t number = 1;; number++) {
        struct record record = read_slot(number);
        if (record.number != number || (has_checksums && record.checksum != checksum_of(&record)))
            return number - 1;
        expect_intact(number, number);
    }
}

static uint32_t recover_log(void)
{
    return scan_log(true);
}

static uint32_t recover_no_checksum(void)
{
    return scan_log(!buggy);
}

static uint32_t recover_replaced(void)
{
    uint32_t number = read_slot(0).number;
    if (store >= 0)
        expect_intact(0, number);
    return number;
}

static uint32_t recover_pointed_to(void)
{
    uint32_t newest = read_slot(0).number;
    for (uint32_t number = 1; number <= newest; number++)
        expect_intact(number, number);
    return newest;
}

static const struct design {
    const char *bug;
    void (*commit)(uint32_t number);
    uint32_t (*recover)(void);
} designs[] = {
    {"early_ack", commit_early_ack, recover_log},
    {"early_rename", commit_early_rename, recover_replaced},
    {"no_directory_sync", commit_no_directory_sync, recover_replaced},
    {"no_barrier", commit_no_barrier, recover_pointed_to},
    {"no_checksum", commit_no_checksum, recover_no_checksum},
    {"retried_sync", commit_retried_sync, recover_log},
};

static void commit_all(const struct design *design, uint32_t count)
{
    if (design->recover != recover_replaced)
        create_store(count + 1);
    for (uint32_t number = 1; number <= count; number++)
        design->commit(number);
}

static void check(const struct design *design)
{
    store = open("store", O_RDONLY);
    uint32_t newest = design->recover();
    for (char line[32]; fgets(line, sizeof line, stdin);)
        if (strtoul(line, NULL, 10) > newest)
            errx(1, "commit %lu was acknowledged, and is lost", strtoul(line, NULL, 10));
}

int main(int argc, char **argv)
{
    for (size_t i = 0; argc >= 4 && i < sizeof designs / sizeof *designs; i++) {
        buggy = strcmp(argv[3], "buggy") == 0;
        if (strcmp(argv[2], designs[i].bug) != 0 || (!buggy && strcmp(argv[3], "correct") != 0))
            continue;
        if (strcmp(argv[1], "commit") == 0)
            commit_all(&designs[i], argv[4] ? (uint32_t)strtoul(argv[4], NULL, 10) : DEFAULT_COUNT);
        else if (strcmp(argv[1], "check") == 0)
            check(&designs[i]);
        else
            break;
        return 0;
    }
    errx(2, "usage: planted commit|check BUG buggy|correct [COUNT]");
}
