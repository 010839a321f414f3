#include "json_scratch.h"

#include <jansson.h>
#include <limits.h>
#include <obstack.h>

#define obstack_chunk_alloc malloc
#define obstack_chunk_free free

enum { CHUNK_SIZE = 1 << 20 };

static struct obstack scratch;
static void *bottom;

static void *allocate(size_t size)
{
	return size > INT_MAX ? NULL : obstack_alloc(&scratch, (int)size);
}

static void keep(void *block)
{
}

void json_scratch_begin(void)
{
	obstack_begin(&scratch, CHUNK_SIZE);
	bottom = allocate(1);
	json_set_alloc_funcs(allocate, keep);
}

void json_scratch_clear(void)
{
	obstack_free(&scratch, bottom);
	bottom = allocate(1);
}

void json_scratch_end(void)
{
	json_set_alloc_funcs(malloc, free);
	obstack_free(&scratch, NULL);
}
