#include "json_scratch.h"

#include <jansson.h>
#include <libiberty/objalloc.h>

static struct objalloc *scratch;

static void *allocate(size_t size)
{
	return scratch ? objalloc_alloc(scratch, size) : NULL;
}

static void keep(void *block)
{
}

void json_scratch_begin(void)
{
	scratch = objalloc_create();
	json_set_alloc_funcs(allocate, keep);
}

void json_scratch_clear(void)
{
	json_scratch_end();
	json_scratch_begin();
}

void json_scratch_end(void)
{
	json_set_alloc_funcs(malloc, free);
	if (scratch)
		objalloc_free(scratch);
	scratch = NULL;
}
