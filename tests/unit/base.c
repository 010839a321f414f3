#include "unit.h"

static void durations_as_people_type_them(void **state)
{
	static const struct {
		const char *text;
		int64_t milliseconds;
	} good[] = {{"0", 0}, {"90", 90000}, {"250ms", 250}, {"1.5m", 90000}, {"1h30m", 5400000}};
	static const char *const bad[] = {"",	  "s",	  "-1",	 "1x",	   "1e3",
					  "0x10", "1..2", "nan", "999999d"};
	int64_t nanoseconds;
	for (size_t i = 0; i < COUNT_OF(good); i++) {
		assert_true(duration_parse(good[i].text, &nanoseconds));
		assert_int_equal(nanoseconds, good[i].milliseconds * MILLISECOND);
	}
	for (size_t i = 0; i < COUNT_OF(bad); i++)
		assert_false(duration_parse(bad[i], &nanoseconds));
}

static void only_what_is_unsafe_is_escaped(void **state)
{
	assert_string_equal(text_printable("größe 线程"), "größe 线程");
	assert_string_equal(text_printable("a\033[2J\n\xc2\x9b\xff"), "a\\x1b[2J\\x0a\\u009b\\xff");
	assert_string_equal(text_valid("a\n\xe7\xba"), "a\n\\xe7\\xba");
}

static void shortening_keeps_characters_whole(void **state)
{
	assert_string_equal(text_shorten("线程", 6), "线程");
	assert_string_equal(text_shorten("线程", 5), "线...");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(durations_as_people_type_them),
		TEST(only_what_is_unsafe_is_escaped),
		TEST(shortening_keeps_characters_whole),
	};
	return cmocka_run_group_tests_name("base", tests, NULL, NULL);
}
