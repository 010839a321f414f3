#pragma once

#include <pyhang/base.h>

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static inline int release_arena(void **state)
{
	arena_release();
	return 0;
}

#define TEST(function) cmocka_unit_test_teardown(function, release_arena)
#define assert_contains(text, part) assert_non_null(strstr(text, part))

/** Seeded, so that a failure repeats. */
static inline size_t random_below(uint64_t *seed, size_t limit)
{
	*seed = hash_mix(*seed, 1);
	return (*seed >> 16) % limit;
}
