/* The classes and roles of real databases' files and processes. */
#include "unit.h"

/* `names` are below /db, with a space after each. */
static void assert_class(const char *class, const char *names)
{
    for (const char *end; (end = strchr(names, ' ')); names = end + 1) {
        char path[200];
        snprintf(path, sizeof path, "/db/%.*s", (int)(end - names), names);
        if (strcmp(class_name(class_of_path(path)), class) != 0)
            fail_msg("%s is %s, not %s", path, class_name(class_of_path(path)), class);
    }
}

TEST(logs_are_wal)
{
    assert_class("wal", "pg_wal/00000001000000AB000000FF pg_wal/xlogtemp.77 ib_logfile0 "
                        "aria_log.00000001 mysql-bin.000012 appendonly.aof.3.incr.aof app.db-wal "
                        "app-journal 000004.log MANIFEST-000005 ");
}

TEST(tables_are_data)
{
    assert_class("data", "base/5/16384 base/5/16384.12 base/5/16384.123456 base/5/16384_fsm "
                         "base/5/16384_vm.1 base/5/16384_init global/1262 pg_xact/0000 "
                         "pg_multixact/members/000A pg_tblspc/16390/PG_15_202209061/5/16391 "
                         "space/PG_9.6_201608131/5/16391_vm shop/orders.ibd ibdata1 t.MAD t.MAI "
                         "appendonly.aof.1.base.rdb dump.rdb 000009.sst data.mdb ");
}

TEST(scratch_files_are_temp)
{
    assert_class("temp", "base/pgsql_tmp/pgsql_tmp12.0 base/pgsql_tmp/12.0.fileset/i1of8.p0.0 "
                         "base/5/t3_16400 base/5/t3_16400_fsm space/PG_15_202209061/5/t3_1.1 "
                         "ibtmp1 #sql-temptable-1f-2-0.MAD etilqs_4f2a ");
}

TEST(what_is_renamed_into_place_is_never_temp)
{
    assert_class("data", "temp-41.rdb temp-rewriteaof-bg-41.aof shop/#sql-alter-1f-2.ibd ");
    assert_class("other", "pg_logical/replorigin_checkpoint.tmp 000001.dbtmp "
                          "global/pg_internal.init.123456 temp-appendonly.aof.manifest ");
}

TEST(look_alikes_are_other)
{
    assert_class("other", "app.db-shm LOCK LOG LOG.old.1700000000000000 ddl_recovery.log lock.mdb "
                          "global/pg_control base/5/PG_VERSION database/5/6 base/5/6x server1.log "
                          "archive/000000010000000000000001 pg_wal/00000001000000000000001 "
                          "pg_wal/archive_status/000000010000000000000001.ready pg_xact/a/b "
                          "mysql-bin.index aria_log_control ");
    assert_int_equal(class_of_path("/"), CLASS_OTHER);
    assert_int_equal(class_of_path(""), CLASS_OTHER);
}

TEST(mysql_has_classes)
{
    assert_class("wal", "#innodb_redo/#ib_redo9 #innodb_redo/#ib_redo10_tmp binlog.000001 "
                        "binlog-000001.ibb ");
    assert_class("data", "mysql.ibd undo_001 mine.ibu #ib_16384_0.dblwr #ib_16384_1.bdblwr t.MYD "
                         "t.MYI ");
    assert_class("temp", "#innodb_temp/temp_10.ibt ");
    assert_class("other", "undo_1_trunc.log binlog.index auto.cnf ib_buffer_pool ");
}

TEST(mongodb_has_classes)
{
    assert_class("wal", "journal/WiredTigerLog.0000000001 journal/WiredTigerPreplog.0000000002 "
                        "journal/WiredTigerTmplog.0000000003 ");
    assert_class("data", "collection-0-123.wt index-1--5.wt WiredTiger.wt _mdb_catalog.wt ");
    assert_class("temp", "_tmp/extsort.0-8812 _tmp/spilldb/WiredTigerHS.wt ");
    assert_class("other", "WiredTiger.turtle.set WiredTiger.lock mongod.lock storage.bson ");
}

TEST(duckdb_has_classes)
{
    assert_class("wal", "a.db.wal a.db.checkpoint.wal a.db.wal.checkpoint a.db.wal.recovery ");
    assert_class("data", "a.duckdb ");
    assert_class("temp", "a.tmp/duckdb_temp_storage_S32K-1.tmp a.tmp/duckdb_temp_storage.tmp "
                         "a.tmp/duckdb_temp_block-7.block ");
}

TEST(etcd_and_bbolt_have_classes)
{
    assert_class("wal", "member/wal/0000000000000000-00000000000000af.wal member/wal/0.tmp "
                        "member/wal.tmp/0000000000000000-0000000000000000.wal ");
    assert_class("data", "member/snap/db member/snap/db.tmp.3711 member/snap/tmp3711 "
                         "member/snap/0000000000000002-00000000000186a1.snap "
                         "member/snap/00000000000186a1.snap.db influxd.bolt bolt.db a.boltdb ");
    assert_class("other", "snaps/core_17.snap db 0.tmp ");
}

TEST(only_a_padded_number_names_a_log)
{
    assert_class("wal", "000004.log 123456.log 1234567.log 12345678.log 000004-001.log "
                        "00000000000000000000.log ");
    assert_class("data", "000005.ldb 000006.blob temp-1700000000.41.rdb ");
    assert_class("other", "1.log 2024.log 12345.log 20241231.log 2024123123.log 1700000000.log "
                          "1700000000000.log 2024-12-31.log 202412-001.log a000004.log ");
}

TEST(roles_come_from_titles_and_thread_names)
{
    static const struct {
        const char *title, *thread, *program, *role;
    } cases[] = {
        {"/usr/bin/postgres", NULL, "postgres", "postgres"},
        {"postgres: checkpointer ", NULL, "postgres", "checkpointer"},
        {"postgres: checkpointer performing shutdown checkpoint", NULL, "postgres", "checkpointer"},
        {"postgres: 15/main: walwriter ", NULL, "postgres", "walwriter"},
        {"postgres: my cluster: background writer ", NULL, "postgres", "bgwriter"},
        {"postgres: autovacuum worker shop", NULL, "postgres", "autovacuum"},
        {"postgres: io worker 2", NULL, "postgres", "io_worker"},
        {"postgres: ann shop [local] COMMIT", NULL, "postgres", "backend"},
        {"postgres: 15/main: ann shop ::1(40112) idle", NULL, "postgres", "backend"},
        {"postgres: logger shop 127.0.0.1(40112) INSERT", NULL, "postgres", "backend"},
        {"postgres: walsender ann [local] streaming 0/30", NULL, "postgres", "walsender"},
        {"postgres: pg_cron launcher ", NULL, "postgres", "bgworker"},
        {"/usr/bin/redis-server 127.0.0.1:6379", NULL, "redis-server", "redis-server"},
        {"redis-aof-rewrite unixsocket:/run/r.sock", NULL, "redis-server", "redis-aof-rewrite"},
        {"redis-server *:6379", "bio_aof_fsync", "redis-server", "bio_aof_fsync"},
        {"redis-server *:6379", "bio_aof", "redis-server", "bio_aof"},
        {"mariadbd", "page_cleaner", "mariadbd", "page_cleaner"},
        {"mongod", "conn12", "mongod", "conn"},
        {"db_bench", "rocksdb:high", "db_bench", "rocksdb:high"},
        {"db_bench", "rocksdb:low12", "db_bench", "rocksdb:low"},
        {"x", "io thread #3", "x", "io_thread"},
        {"x", "42", "x", "42"},
        {"/my tools/sqlite3", "sqlite3", "sqlite3", "sqlite3"},
        {"", "", "sqlite3", "sqlite3"},
        {NULL, NULL, "", "unknown"},
        {"", NULL, "123456789012345678901234567890\xc3\xa9", "123456789012345678901234567890"},
    };
    for (size_t i = 0; i < LENGTH_OF(cases); i++) {
        char role[ROLE_SIZE];
        role_normalise(cases[i].title, cases[i].thread, cases[i].program, role);
        assert_string_equal(role, cases[i].role);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(logs_are_wal),
        cmocka_unit_test(tables_are_data),
        cmocka_unit_test(scratch_files_are_temp),
        cmocka_unit_test(what_is_renamed_into_place_is_never_temp),
        cmocka_unit_test(look_alikes_are_other),
        cmocka_unit_test(mysql_has_classes),
        cmocka_unit_test(mongodb_has_classes),
        cmocka_unit_test(duckdb_has_classes),
        cmocka_unit_test(etcd_and_bbolt_have_classes),
        cmocka_unit_test(only_a_padded_number_names_a_log),
        cmocka_unit_test(roles_come_from_titles_and_thread_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
