/* The graph of who can get at what. reach.c builds it, and reach_queries.c walks it backwards. */
#pragma once

#include "bytecode.h"

struct node {
	addr_t address;
	struct node **referrers; /* Array. */
	const char **aliases;	 /* Array; of a lock or a Condition only. */
	size_t visit, root;
	bool is_root;
};

/* Code that calls NAME.release(), or a bound release() of one lock. */
struct releaser {
	struct node *node;
	const char *name;
	addr_t lock;
	bool paired;
};

struct reach {
	struct python *python;
	addr_t modules;
	struct map nodes, roots, descriptors, stdlib_modules;
	struct bindings *codes;		/* Array. */
	struct node **queue, **passers; /* Arrays. */
	struct releaser *releasers;	/* Array. */
	struct node beyond;		/* Whatever was not explored. */
	size_t visits;
};
