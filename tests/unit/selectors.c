/* Which files and roles a rule governs. */
#include <limits.h>

#include "unit.h"

TEST(paths_are_globs)
{
    static const struct {
        const char *selector, *path;
        bool matches;
    } cases[] = {
        {"pg_wal", "/db/pg_wal/1", true},
        {"pg_wal", "/db/pg_wal", true},
        {"pg_wal", "/db/pg_wal2/1", false},
        {"pg_wal", "/db/my_pg_wal/1", false},
        {"*.log", "/db/a.log", true},
        {"*.log", "/db/a.LOG", false},
        {"base/*", "/db/base/1", true},
        {"base/*", "/db/base/1/2", false},
        {"base/*", "/db/database/1", false},
        {"base/**", "/db/base/1/2", true},
        {"base/*/", "/db/base/1/2", true},
        {"./base//1", "/db/base/1/2", true},
        {"/db", "/db/base/1", true},
        {"/db", "/db2/base/1", false},
        {"/db", "/srv/db/1", false},
        {"/", "/db", true},
        {"/db/**/x", "/db/x", true},
        {"/db/**/x", "/db/a/b/x", true},
        {"/db/**/x", "/db/ax", false},
        {"a?c", "/a/c", false},
        {"f[0-9x]", "/f7", true},
        {"f[!0-9]", "/f7", false},
        {"a+b@c", "/a+b@c", true},
        {"a\\,b\\;c\\&d\\=e\\*", "/a,b;c&d=e*", true},
        {"a\\*", "/ab", false},
        {"\\!a", "/!a", true},
        {"\\/a\\/b", "/a/b", true},
        {"my dir\\ ", "/my dir /f", true},
        {"/year=2030", "/year=2030/f", true},
        {"path=year=2030", "/year=2030/f", true},
        {"a,b", "/b", true},
        {"a&b", "/b", false},
        {"a&b", "/a/b", true},
        {"!a,b", "/b", false},
        {"db & !class=wal", "/db/x", true},
        {"db & !class=wal", "/db/x-wal", false},
    };
    for (size_t i = 0; i < LENGTH_OF(cases); i++)
        if (selects(cases[i].selector, cases[i].path) != cases[i].matches)
            fail_msg("'%s' on %s", cases[i].selector, cases[i].path);
}

/* A matcher that backtracks freely would outlast the test's time limit by years. */
TEST(many_stars_end)
{
    char path[PATH_MAX] = {0};
    for (size_t i = 0; i < sizeof path - 1; i++)
        path[i] = i % 200 ? 'a' : '/';
    assert_false(selects("**a*a*a**a*a*a**a*a*a**a*a*a**a*a*a**a*a*a*a*a*a*a*b", path));
}

TEST(either_spelling_of_a_path_matches_and_neither_may_for_a_negation)
{
    uint64_t role_rules;
    const struct ruleset *set = parsed("pass@!fast; noop@pg_wal&/fast");
    assert_int_equal(rules_match_file(set, "/db/pg_wal/1", "/fast/1", CLASS_WAL, &role_rules), 1);
    assert_int_equal(rules_match_file(set, "/db/x", "/fast/x", CLASS_WAL, &role_rules), 2);
}

TEST(role_rules_wait_for_the_caller)
{
    uint64_t role_rules;
    const struct ruleset *set =
        parsed("noop@role=a&class=wal; noop@role=RocksDB:*,redis_aof-rewrite;"
               "pass@class=data; noop@!role=a");
    assert_int_equal(rules_match_file(set, "/f", "/f", CLASS_DATA, &role_rules), 2);
    assert_int_equal(role_rules, 2);
    assert_int_equal(rules_match_file(set, "/f", "/f", CLASS_WAL, &role_rules), 4);
    assert_int_equal(role_rules, 7);
    assert_int_equal(set->role_rules[2], 3);
    assert_int_equal(rules_match_role(set, "a"), 1);
    assert_int_equal(rules_match_role(set, "rocksdb:high"), 6);
    assert_int_equal(rules_match_role(set, "redis-aof-rewrite"), 6);
    assert_int_equal(rules_match_role(set, "ab"), 4);
    assert_false(parsed("noop@role=a")->selects_files);
}

TEST(a_step_knows_whether_the_log_was_asked_for)
{
    assert_true(parsed("pass@class=data,wal")->rules->steps->class_wal_named);
    assert_true(parsed("pass@pg_wal")->rules->steps->class_wal_named);
    assert_false(parsed("pass")->rules->steps->class_wal_named);
    assert_false(parsed("pass@!class=data")->rules->steps->class_wal_named);
    assert_false(parsed("pass@!tmp")->rules->steps->class_wal_named);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paths_are_globs),
        cmocka_unit_test(many_stars_end),
        cmocka_unit_test(either_spelling_of_a_path_matches_and_neither_may_for_a_negation),
        cmocka_unit_test(role_rules_wait_for_the_caller),
        cmocka_unit_test(a_step_knows_whether_the_log_was_asked_for),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
