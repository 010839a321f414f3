#include "bytecode.h"

/* The letters of a layout's opcode_kinds; scripts/opcode_kinds.py says what each stands for. */
enum {
	LOCAL = 'l',
	TWO_LOCALS = 'p',
	STORE_THEN_LOCAL = 's',
	CELL = 'c',
	NAME = 'n',
	FLAGGED_NAME = 'N',
	ATTRIBUTE = 'a',
	FLAGGED_ATTRIBUTE = 'A',
	CALL = '(',
	NOTHING = '_',
	EXTEND = 'x',
	ENTER = 'w',
	LOAD_SPECIAL = 'S',
	WITH_HANDLER = 'h',
};
enum { MAX_BLOCKS = 64, MAX_DOTS = 8, MAX_ANALYSED_SIZE = 1 << 20 };

struct handler {
	int start, end, target;
	size_t depth;
};

struct instruction {
	char kind;
	uint32_t argument;
	int offset, next, line;
};

struct decoder {
	struct python *python;
	struct python_code *code;
	struct bytecode *result;
	addr_t *names; /* Array. */
	bool open;     /* The last mention is on top of the stack, so it may go on. */
	char previous;
	ptrdiff_t first_on_line;
};

static void begin_mention(struct decoder *decoder, const struct instruction *at, bool is_global,
			  size_t index)
{
	const char **locals = code_variable_names(decoder->python, decoder->code), *name = NULL;
	if (is_global && index < arrlenu(decoder->names))
		name = object_name(decoder->python, decoder->names[index]);
	else if (!is_global && index < arrlenu(locals))
		name = locals[index];
	decoder->open = name;
	if (!name)
		return;
	struct mention mention = {at->offset, at->line, is_global, .slot = index};
	arrput(mention.names, name);
	struct mention *mentions = decoder->result->mentions;
	if (!mentions || arrlast(mentions).line != at->line)
		decoder->first_on_line = arrlen(mentions);
	arrput(decoder->result->mentions, mention);
}

static void extend_mention(struct decoder *decoder, size_t index)
{
	const char *name = decoder->open && index < arrlenu(decoder->names)
				   ? object_name(decoder->python, decoder->names[index])
				   : NULL;
	decoder->open = name && arrlen(arrlast(decoder->result->mentions).names) < MAX_DOTS;
	if (decoder->open)
		arrput(arrlast(decoder->result->mentions).names, name);
}

static void note_entering(struct decoder *decoder, const struct instruction *at)
{
	arrput(decoder->result->entering, at->offset);
	arrput(decoder->result->entering, at->next);
	if (HAS(decoder->python, frame_blocks))
		map_put(&decoder->result->setups,
			(uint64_t)at->next +
				(uint64_t)at->argument *
					(uint64_t)decoder->python->layout->frame_index_unit,
			NEW(int, at->offset));
}

/* A callee comes before its arguments, so it is the first name of its line or the only one. */
static void note_call(struct decoder *decoder, const struct instruction *at)
{
	struct mention *mentions = decoder->result->mentions;
	if (decoder->previous == LOAD_SPECIAL)
		note_entering(decoder, at);
	else if (decoder->open && !at->argument)
		arrlast(mentions).called = true;
	else if (mentions && mentions[decoder->first_on_line].line == at->line)
		mentions[decoder->first_on_line].called = true;
}

static void take_instruction(struct decoder *decoder, const struct instruction *at)
{
	size_t first_cell =
		HAS(decoder->python, code_cell_names) ? decoder->code->plain_variables : 0;
	switch (at->kind) {
	case TWO_LOCALS:
		begin_mention(decoder, at, false, at->argument >> 4);
		return begin_mention(decoder, at, false, at->argument & 15);
	case STORE_THEN_LOCAL:
		return begin_mention(decoder, at, false, at->argument & 15);
	case LOCAL:
	case CELL:
		return begin_mention(decoder, at, false,
				     at->argument + (at->kind == CELL ? first_cell : 0));
	case NAME:
	case FLAGGED_NAME:
		return begin_mention(decoder, at, true, at->argument >> (at->kind == FLAGGED_NAME));
	case ATTRIBUTE:
	case FLAGGED_ATTRIBUTE:
		return extend_mention(decoder, at->argument >> (at->kind == FLAGGED_ATTRIBUTE));
	case NOTHING:
	case EXTEND:
		return;
	case CALL:
		note_call(decoder, at);
		break;
	case ENTER:
		note_entering(decoder, at);
		break;
	case WITH_HANDLER:
		/* The handler starts one instruction earlier, with PUSH_EXC_INFO. */
		map_add(&decoder->result->with_handlers, (uint64_t)at->offset - 2);
		break;
	default:
		break;
	}
	decoder->open = false;
}

static void decode_instructions(struct decoder *decoder)
{
	const struct python_code *code = decoder->code;
	const struct layout_table *table = decoder->python->table;
	size_t size = MIN(code->size, MAX_ANALYSED_SIZE);
	uint8_t *bytes = arena_alloc(size);
	if (!memory_read(decoder->python->memory, code->instructions, bytes, size))
		size = 0;
	code_variable_names(decoder->python, decoder->code);
	const struct line_run *run = code->lines, *last = run ? &arrlast(code->lines) : NULL;
	for (struct instruction at = {0}; (size_t)at.next + 1 < size;) {
		uint8_t opcode = bytes[at.offset = at.next];
		at.argument = (at.kind == EXTEND ? at.argument << 8 : 0) | bytes[at.offset + 1];
		at.kind = table->opcode_kinds[opcode];
		at.next += 2 * (1 + table->opcode_caches[opcode] - '0');
		while (run != last && at.offset >= run->end)
			run++;
		at.line = run ? run->line : 0;
		take_instruction(decoder, &at);
		decoder->previous = at.kind;
	}
	arena_free(bytes);
}

/* Objects/exception_handling_notes.txt: four numbers an entry, six bits a byte, highest first. */
static struct handler *decode_handlers(const uint8_t *table, size_t size)
{
	struct handler *handlers = NULL;
	uint32_t numbers[4] = {0};
	for (size_t i = 0, count = 0; i < size; i++) {
		numbers[count] = (numbers[count] << 6 | (table[i] & 0x3f)) & 0xfffffff;
		if ((table[i] & 0x40) || ++count < COUNT_OF(numbers))
			continue;
		arrput(handlers,
		       ((struct handler){2 * (int)numbers[0], 2 * (int)(numbers[0] + numbers[1]),
					 2 * (int)numbers[2], numbers[3] >> 1}));
		memset(numbers, 0, sizeof(numbers));
		count = 0;
	}
	return handlers;
}

struct bytecode *bytecode_of(struct python *python, struct python_code *code)
{
	if (code->bytecode)
		return code->bytecode;
	code->bytecode = NEW_ARRAY(struct bytecode, 1);
	struct decoder decoder = {
		python, code, code->bytecode,
		object_members(python, POINTER(python, code->address, code_names))};
	decode_instructions(&decoder);
	size_t size = 0;
	const uint8_t *table =
		object_bytes(python, POINTER(python, code->address, code_handlers), &size);
	code->bytecode->handlers = decode_handlers(table, size);
	return code->bytecode;
}

static const struct handler *handler_at(const struct handler *handlers, int offset)
{
	FOR_EACH (handler, handlers)
		if (handler->start <= offset && offset < handler->end)
			return handler;
	return NULL;
}

/* The code of a handler is covered by the next handler out. */
static struct with_block *blocks_by_table(const struct bytecode *bytecode, int offset, size_t base)
{
	struct with_block *blocks = NULL;
	const struct handler *handler = handler_at(bytecode->handlers, offset);
	for (int i = 0; handler && i < MAX_BLOCKS; i++) {
		if (map_get(&bytecode->with_handlers, (uint64_t)handler->target) &&
		    handler->depth) {
			const struct handler *first = bytecode->handlers;
			while (first->target != handler->target)
				first++;
			arrput(blocks,
			       ((struct with_block){base + handler->depth - 1, first->start - 2}));
		}
		const struct handler *outer = handler_at(bytecode->handlers, handler->target);
		handler = outer != handler ? outer : NULL;
	}
	return blocks;
}

static struct with_block *blocks_by_stack(struct python *python, const struct python_frame *frame,
					  const struct bytecode *bytecode, size_t base)
{
	struct with_block *blocks = NULL;
	struct {
		int32_t type, handler, level;
	} block;
	for (size_t i =
		     MIN(NUMBER(python, frame->address, frame_block_count, uint32_t), MAX_BLOCKS);
	     i-- && memory_read(python->memory,
				AT(python, frame->address, frame_blocks) + i * sizeof(block),
				&block, sizeof(block));) {
		const int *setup = map_get(&bytecode->setups,
					   (uint64_t)block.handler *
						   (uint64_t)python->layout->frame_index_unit);
		if (setup && block.level > 0)
			arrput(blocks,
			       ((struct with_block){base + (size_t)block.level - 1, *setup}));
	}
	return blocks;
}

struct with_block *frame_with_blocks(struct python *python, const struct python_frame *frame)
{
	struct bytecode *bytecode = bytecode_of(python, frame->code);
	size_t base = arrlenu(code_variable_names(python, frame->code));
	if (HAS(python, frame_blocks))
		return bytecode->entering ? blocks_by_stack(python, frame, bytecode, base) : NULL;
	struct with_block **known = map_get(&bytecode->blocks_at, (uint64_t)frame->offset);
	if (!known) {
		known = NEW(struct with_block *, blocks_by_table(bytecode, frame->offset, base));
		map_put(&bytecode->blocks_at, (uint64_t)frame->offset, known);
	}
	return *known;
}

/* The bound __exit__; from 3.14 the plain function and then the manager, or a NULL if it is bound.
 */
addr_t with_manager(struct python *python, const struct python_frame *frame,
		    const struct with_block *block)
{
	addr_t top = frame_slot(python, frame, block->slot);
	if (!top)
		top = frame_slot(python, frame, block->slot - 1);
	return method_receiver(python, top) ?: top;
}

bool frame_is_entering(struct python *python, const struct python_frame *frame)
{
	const int *entering = bytecode_of(python, frame->code)->entering;
	for (ptrdiff_t i = 0; i + 1 < arrlen(entering); i += 2)
		if (entering[i] <= frame->offset && frame->offset < entering[i + 1])
			return true;
	return false;
}

addr_t *frame_managers(struct python *python, const struct python_frame *frame)
{
	addr_t *managers = NULL;
	FOR_EACH (block, frame_with_blocks(python, frame))
		arrput(managers, with_manager(python, frame, block));
	return managers;
}
