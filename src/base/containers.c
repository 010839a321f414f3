#ifndef __clang_analyzer__ /* The library is not ours to lint. */
#define STB_DS_IMPLEMENTATION
#endif
#include <pyhang/base.h>

void *map_get(const struct map *map, uint64_t key)
{
	struct map_entry *entries = map->entries;
	return entries ? hmget(entries, key) : NULL;
}

void map_put(struct map *map, uint64_t key, const void *value)
{
	hmput(map->entries, key, (void *)value);
}

void map_clear(struct map *map)
{
	hmfree(map->entries);
}

static void clear_deferred(void *map)
{
	map_clear(map);
}

struct map *map_static(struct map *map)
{
	if (!map->entries)
		arena_defer(clear_deferred, map);
	return map;
}

bool map_add(struct map *map, uint64_t key)
{
	if (map_get(map, key))
		return false;
	map_put(map, key, map);
	return true;
}

uint64_t hash_mix(uint64_t hash, uint64_t value)
{
	hash = ((hash << 23 | hash >> 41) ^ value) * 0x9e3779b97f4a7c15;
	return hash ^ (hash >> 29);
}

uint64_t hash_text(const char *text)
{
	return text ? stbds_hash_string((char *)text, 0) : 0;
}
