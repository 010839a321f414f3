/*
 * A step of libunwind costs two system calls, and threads pass through the same few addresses. So
 * it is asked to step with made-up registers, whose values tell where each result came from, and
 * what it did is kept as a rule. Two probes must agree, which rules out all but plain offsets.
 */
#include "internal.h"

/* No address of the target's has either bit. */
static const uint64_t made_up = 1ULL << 62, loaded = 1ULL << 61;
enum { REGISTER_SHIFT = 32 };

struct step_rule {
	struct origin {
		bool known, is_loaded;
		int base;
		int64_t offset;
	} of[REGISTER_COUNT];
};

static uint64_t probe_value(int probe, int number)
{
	return made_up | (uint64_t)number << REGISTER_SHIFT | (probe ? 0x7fffffff : 0x80000000);
}

struct registers probe_registers(int probe)
{
	struct registers registers = {0};
	for (int number = 0; number < REGISTER_COUNT; number++)
		register_set(&registers, number, probe_value(probe, number));
	return registers;
}

bool probe_load(addr_t address, uint64_t *ret)
{
	*ret = address | loaded;
	return (address & (made_up | loaded)) == made_up;
}

const struct step_rule *rule_from_probes(const struct registers *callers)
{
	struct step_rule rule = {0};
	if (callers[0].known != callers[1].known)
		return NULL;
	for (int number = 0; number < REGISTER_COUNT; number++) {
		if (!register_known(callers, number))
			continue;
		uint64_t value = callers[0].value[number];
		uint64_t base = ((value & ~loaded) ^ made_up) >> REGISTER_SHIFT;
		if (base >= REGISTER_COUNT ||
		    value - callers[1].value[number] != probe_value(0, 0) - probe_value(1, 0))
			return NULL;
		rule.of[number] =
			(struct origin){true, value & loaded, (int)base,
					(int64_t)((value & ~loaded) - probe_value(0, (int)base))};
	}
	return arena_copy(&rule, sizeof(rule));
}

enum step rule_apply(const struct step_rule *rule, struct memory *memory,
		     const struct registers *registers, struct registers *caller_ret)
{
	*caller_ret = (struct registers){0};
	for (int number = 0; number < REGISTER_COUNT; number++) {
		const struct origin *origin = &rule->of[number];
		uint64_t value = registers->value[origin->base] + (uint64_t)origin->offset;
		if (origin->known && register_known(registers, origin->base) &&
		    (!origin->is_loaded || memory_read(memory, value, &value, sizeof(value))))
			register_set(caller_ret, number, value);
	}
	if (!register_known(caller_ret, REGISTER_PC) || !register_known(caller_ret, REGISTER_SP))
		return STEP_FAILED;
	return caller_ret->value[REGISTER_PC] ? STEP_DONE : STEP_OUTERMOST;
}
