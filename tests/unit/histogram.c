#include "shim/run/run.h"
#include "unit.h"

TEST(buckets_follow_each_other_without_gaps)
{
    for (unsigned bucket = 0; bucket + 1 < BUCKETS; bucket++) {
        assert_int_equal(bucket_of(bucket_floor(bucket)), bucket);
        assert_int_equal(bucket_of(bucket_floor(bucket + 1) - 1), bucket);
    }
}

TEST(a_buckets_middle_is_within_two_percent_of_its_values)
{
    for (unsigned bucket = 1; bucket + 1 < BUCKETS; bucket++) {
        uint64_t low = bucket_floor(bucket), high = bucket_floor(bucket + 1) - 1;
        assert_true((high - low) * 100 <= 2 * 2 * low);
    }
}

TEST(an_hour_fits_and_more_goes_in_the_last_bucket)
{
    assert_true(bucket_of(3600 * 1000000000ULL) < BUCKETS - 1);
    assert_int_equal(bucket_of(UINT64_MAX), BUCKETS - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(buckets_follow_each_other_without_gaps),
        cmocka_unit_test(a_buckets_middle_is_within_two_percent_of_its_values),
        cmocka_unit_test(an_hour_fits_and_more_goes_in_the_last_bucket),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
