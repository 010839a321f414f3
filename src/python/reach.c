/*
 * Which threads can get at an object. One graph serves all threads, and questions are answered by
 * walking it backwards. The standard library's code is taken to touch only what it is given.
 */
#include "reach.h"

enum {
	MAX_EXPANDED = 5000,
	MAX_MEMBERS = 2000,
	MAX_BODY_SIZE = 1024,
	MAX_CODE_NESTING = 8,
	MAX_DESCRIPTOR = 1 << 16
};

struct reach *reach_create(struct python *python, const struct python_interpreter *interpreter)
{
	return NEW(struct reach, .python = python,
		   .modules = POINTER(python, interpreter->address, interpreter_modules));
}

static void refer(struct node *from, struct node *to)
{
	if (!to->referrers || arrlast(to->referrers) != from)
		arrput(to->referrers, from);
}

/* The import system sets these two before the module's own code runs. */
static bool is_stdlib_module(struct python *python, addr_t module)
{
	enum { FIRST_ATTRIBUTES = 10 };
	struct python_item *items = dict_items(python, module_globals(python, module));
	const char *name = NULL, *file = NULL;
	for (ptrdiff_t i = 0; i < MIN(arrlen(items), FIRST_ATTRIBUTES); i++) {
		const char *key = object_name(python, items[i].key);
		name = text_equals(key, "__name__") ? object_name(python, items[i].value) : name;
		file = text_equals(key, "__file__") ? object_name(python, items[i].value) : file;
	}
	arrfree(items);
	return !text_equals(name, "__main__") && (!file || origin_of_file(file) == ORIGIN_STDLIB);
}

static bool is_leaf(struct reach *reach, addr_t object)
{
	struct python *python = reach->python;
	const struct python_type *type = object_type(python, object);
	if (!type || type_is_scalar(type))
		return true;
	if (!text_equals(type->name, "module"))
		return false;
	const bool *known = map_get(&reach->stdlib_modules, object);
	if (!known) {
		known = NEW(bool, is_stdlib_module(python, object));
		map_put(&reach->stdlib_modules, object, known);
	}
	return *known;
}

/* Any small number that has a name might be one. */
static void link_descriptor(struct reach *reach, struct node *from, uint64_t number)
{
	if (number <= STDERR_FILENO || number >= MAX_DESCRIPTOR)
		return;
	if (!map_get(&reach->descriptors, number))
		map_put(&reach->descriptors, number, NEW_ARRAY(struct node, 1));
	refer(from, map_get(&reach->descriptors, number));
}

static void link_to(struct reach *reach, struct node *from, addr_t object, const char *name)
{
	uint64_t number;
	if (is_leaf(reach, object)) {
		if (name && object_integer(reach->python, object, &number))
			link_descriptor(reach, from, number);
		return;
	}
	struct node *node = map_get(&reach->nodes, object);
	if (!node) {
		node = NEW(struct node, .address = object);
		map_put(&reach->nodes, object, node);
		arrput(reach->queue, node);
	}
	refer(from, node);
	if (name && (!node->aliases || arrlast(node->aliases) != name) &&
	    (object_is_lock(reach->python, object) ||
	     object_is(reach->python, object, "Condition")))
		arrput(node->aliases, name);
}

/* Of a module, code gets at only what it names. */
static void link_named(struct reach *reach, struct node *from, addr_t object, const char *name,
		       const addr_t *names)
{
	struct python *python = reach->python;
	if (!object_is(python, object, "module"))
		link_to(reach, from, object, name);
	else if (!is_leaf(reach, object))
		FOR_EACH (next, names)
			link_to(reach, from,
				object_lookup(python, object, object_name(python, *next)),
				object_name(python, *next));
}

static bool names_call(const struct mention *mentions, const char *receiver, const char *method)
{
	FOR_EACH (mention, mentions) {
		ptrdiff_t count = arrlen(mention->names);
		if (count > 1 && text_equals(mention->names[count - 1], method) &&
		    text_equals(mention->names[count - 2], receiver))
			return true;
	}
	return false;
}

static void note_lock_calls(struct reach *reach, struct node *node, const struct mention *mentions)
{
	FOR_EACH (mention, mentions) {
		ptrdiff_t count = arrlen(mention->names);
		bool releases = text_equals(mention->names[count - 1], "release");
		if (count < 2 || (!releases && !text_equals(mention->names[count - 1], "acquire")))
			continue;
		const char *name = mention->names[count - 2];
		bool paired = names_call(mentions, name, releases ? "acquire" : "release");
		if (!paired)
			arrput(reach->passers, node);
		if (releases)
			arrput(reach->releasers, ((struct releaser){node, name, .paired = paired}));
	}
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_CODE_NESTING
static void link_code(struct reach *reach, struct node *from, struct python_code *code,
		      addr_t globals, int nesting)
{
	struct python *python = reach->python;
	if (!code || code->origin == ORIGIN_STDLIB || nesting > MAX_CODE_NESTING)
		return;
	struct node *node = map_get(&reach->nodes, code->address);
	if (node) {
		refer(from, node);
		return;
	}
	node = NEW(struct node, .address = code->address);
	map_put(&reach->nodes, code->address, node);
	refer(from, node);
	addr_t *names = object_members(python, POINTER(python, code->address, code_names));
	FOR_EACH (next, names) {
		const char *name = object_name(python, *next);

		/* It may be imported within the function. */
		link_named(reach, node,
			   dict_lookup(python, globals, name)
				   ?: dict_lookup(python, reach->modules, name),
			   name, names);
	}
	arrput(reach->codes, ((struct bindings){code, .globals = globals}));
	/* A wrapper's methods do only what their callers ask. */
	if (!MATCHES(code->name, "acquire", "release", "__enter__", "__exit__"))
		note_lock_calls(reach, node, bytecode_of(python, code)->mentions);
	/* The functions that a module defines are among its globals, with their own names. */
	if (!text_equals(code->name, "<module>"))
		FOR_EACH (constant,
			  object_members(python, POINTER(python, code->address, code_constants)))
			link_code(reach, node, code_read(python, *constant), globals, nesting + 1);
}

/* In a recursion, @p inner has linked most of it already. It may be NULL. */
static void link_frame(struct reach *reach, struct node *from, const struct python_frame *frame,
		       const struct python_frame *inner)
{
	struct python *python = reach->python;
	bool repeats = inner && inner->code == frame->code;
	if (frame->code->origin != ORIGIN_STDLIB && !repeats)
		link_code(reach, from, frame->code, POINTER(python, frame->address, frame_globals),
			  0);
	const char **names = code_variable_names(python, frame->code);
	for (size_t i = 0; i < arrlenu(names); i++)
		if (!repeats || frame_slot(python, frame, i) != frame_slot(python, inner, i))
			link_to(reach, from, cell_contents(python, frame_slot(python, frame, i)),
				names[i]);
	addr_t *operands = frame_operands(python, frame);
	/* A stale slot often had a call's keywords, whose memory has since gone to another dict. */
	FOR_EACH (operand, operands)
		if (!MATCHES(object_type(python, *operand)->name, "module", "dict"))
			link_to(reach, from, *operand, NULL);
	arrfree(operands);
}

static struct node *root_node(struct reach *reach, size_t root)
{
	struct node *node = map_get(&reach->roots, root);
	if (!node) {
		node = NEW(struct node, .root = root, .is_root = true);
		map_put(&reach->roots, root, node);
	}
	return node;
}

void reach_add_frames(struct reach *reach, size_t root, const struct python_frame *frames,
		      size_t count)
{
	for (size_t i = 0; frames && i < count; i++)
		if (!frame_repeats(reach->python, frames, i))
			link_frame(reach, root_node(reach, root), &frames[i],
				   i ? &frames[i - 1] : NULL);
}

void reach_add_object(struct reach *reach, size_t root, addr_t object)
{
	link_to(reach, root_node(reach, root), object, NULL);
}

static void expand_class(struct reach *reach, struct node *node)
{
	struct python *python = reach->python;
	if (!type_is_heap(type_read(python, node->address)))
		return;
	addr_t namespace = POINTER(python, node->address, type_dict);
	const char *home = object_name(python, dict_get(python, namespace, "__module__"));
	addr_t module = home ? dict_lookup(python, reach->modules, home) : 0;
	if (module && is_leaf(reach, module))
		return;
	FOR_EACH (item, dict_items(python, namespace))
		if (!is_leaf(reach, item->value) &&
		    !text_ends(object_type(python, item->value)->name, "_descriptor"))
			link_to(reach, node, item->value, object_name(python, item->key));
	link_to(reach, node, POINTER(python, node->address, type_order), NULL);
}

static void expand_contents(struct reach *reach, struct node *node)
{
	struct python *python = reach->python;
	if (object_size(python, node->address) > MAX_MEMBERS) {
		refer(node, &reach->beyond);
		return;
	}
	struct python_item *items = dict_items(python, node->address);
	addr_t *members = object_members(python, node->address);
	FOR_EACH (item, items) {
		link_to(reach, node, item->key, NULL);
		link_to(reach, node, item->value, NULL);
	}
	/* os.pipe() gives a pair. */
	FOR_EACH (member, members)
		link_to(reach, node, *member, arrlen(members) == 2 ? "" : NULL);
	arrfree(items);
	arrfree(members);
}

static bool has_native_fields(struct python *python, addr_t object)
{
	FOR_EACH (type, object_lineage(python, object))
		if ((*type)->base && (!type_is_heap(*type) || strchr((*type)->name, '.')))
			return true;
	return false;
}

static void expand_instance(struct reach *reach, struct node *node, const struct python_type *type)
{
	struct python *python = reach->python;
	struct python_variable *attributes = object_attributes(python, node->address);
	bool is_thread = object_is(python, node->address, "Thread"),
	     is_condition = object_is(python, node->address, "Condition");
	FOR_EACH (attribute, attributes) {
		/* Having a Condition is not having its release(), and a Thread's workings lead
		 * nowhere. */
		if ((is_condition && MATCHES(attribute->name, "acquire", "release", "locked",
					     "_is_owned", "_*_save", "_*_restore")) ||
		    (is_thread && MATCHES(attribute->name, "_started", "_stderr",
					  "_invoke_excepthook", "_tstate_lock", "_*handle")))
			continue;
		link_to(reach, node, attribute->value, attribute->name);
	}
	/* Both start with their descriptor. */
	if (object_is(python, node->address, "_io.FileIO") ||
	    object_is(python, node->address, "_socket.socket"))
		link_descriptor(reach, node,
				(uint32_t)memory_pointer(python->memory,
							 object_body(python, node->address)));
	/* A type that is written in C keeps what it refers to in its own fields. */
	addr_t end = has_native_fields(python, node->address)
			     ? node->address + MIN(type->size, MAX_BODY_SIZE)
			     : 0;
	for (addr_t at = object_body(python, node->address); at < end; at += sizeof(addr_t)) {
		addr_t field = memory_pointer(python->memory, at);
		if (object_is_alive(python, field) && weak_referent(python, field) != node->address)
			link_to(reach, node, field, NULL);
	}
	arrfree(attributes);
}

static void expand(struct reach *reach, struct node *node)
{
	struct python *python = reach->python;
	addr_t object = node->address, receiver = method_receiver(python, object);
	const struct python_type *type = object_type(python, object);
	struct python_frame frame;
	if (text_equals(type->name, "function")) {
		addr_t file = POINTER(python, POINTER(python, object, function_code), code_file);
		if (origin_of_file(object_name(python, file)) != ORIGIN_STDLIB)
			link_code(reach, node, function_code(python, object),
				  POINTER(python, object, function_globals), 0);
		link_to(reach, node, POINTER(python, object, function_closure), NULL);
		link_to(reach, node, POINTER(python, object, function_defaults), NULL);
	} else if (receiver) {
		link_to(reach, node, receiver, NULL);
		if (text_equals(type->name, "method"))
			link_to(reach, node, POINTER(python, object, method_function), NULL);
		if (MATCHES(builtin_name(python, object), "release", "release_lock"))
			arrput(reach->releasers, ((struct releaser){node, .lock = receiver}));
	} else if (generator_read(python, object, &frame)) {
		link_frame(reach, node, &frame, NULL);
		if (frame_with_blocks(python, &frame))
			arrput(reach->passers, node);
	} else if (weak_referent(python, object)) {
		link_to(reach, node, weak_referent(python, object), NULL);
	} else if (object_is(python, object, "type")) {
		expand_class(reach, node);
	} else if (!object_is_lock(python, object)) {
		expand_contents(reach, node);
		if (!MATCHES(type->name, "dict", "list", "tuple", "set", "collections.deque"))
			expand_instance(reach, node, type);
		if (type_is_heap(type))
			link_to(reach, node, type->address, NULL);
	}
}

void reach_explore(struct reach *reach)
{
	for (ptrdiff_t i = 0; i < arrlen(reach->queue); i++) {
		if (i < MAX_EXPANDED && arrlen(reach->queue) < 4L * MAX_EXPANDED)
			expand(reach, reach->queue[i]);
		else
			refer(reach->queue[i], &reach->beyond);
	}
}
