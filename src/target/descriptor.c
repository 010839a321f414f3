/* What a live process's file descriptors refer to. Nothing here opens them. */
#include "internal.h"

#include <arpa/inet.h>

enum { TCP_STATE_LISTEN = 0x0a, MAX_COLUMNS = 10 };

static const char *link_of(const struct live *live, int descriptor)
{
	return proc_read_link(live->directory,
			      text_format("task/%d/fd/%d", live->reader, descriptor));
}

bool live_descriptor_is_pipe(const struct live *live, int descriptor)
{
	return text_starts(link_of(live, descriptor), "pipe:");
}

/* "0100007F:1F90": the address is printed as the 32-bit words that it is stored in. */
static const char *endpoint(const char *column)
{
	uint32_t words[4] = {0};
	size_t count = MIN(strcspn(column, ":") / 8, COUNT_OF(words));
	for (size_t i = 0; i < count; i++)
		words[i] = (uint32_t)strtoul(text_copy(column + 8 * i, 8), NULL, 16);
	char address[INET6_ADDRSTRLEN];
	inet_ntop(count == 1 ? AF_INET : AF_INET6, words, address, sizeof(address));
	unsigned long port = strtoul(column + 8 * count + 1, NULL, 16);
	return text_format(count == 1 ? "%s:%lu" : "[%s]:%lu", address, port);
}

static const char *describe_socket(const char *table, const char *const *column)
{
	if (text_equals(table, "unix"))
		return column[7] ? text_format("the Unix socket %s", column[7]) : "a Unix socket";
	const char *protocol = text_starts(table, "tcp") ? "TCP" : "UDP";
	if (strtol(column[3], NULL, 16) == TCP_STATE_LISTEN || text_ends(column[2], ":0000"))
		return text_format("the %s socket that listens on %s", protocol,
				   endpoint(column[1]));
	return text_format("the %s connection from %s to %s", protocol, endpoint(column[1]),
			   endpoint(column[2]));
}

struct socket_row {
	const char *table;
	const char *column[MAX_COLUMNS];
};

static void read_socket_table(struct live *live, const char *table)
{
	int inode_column = text_equals(table, "unix") ? 6 : 9;
	char *text = proc_read(live->directory, text_format("task/%d/net/%s", live->reader, table),
			       NULL);
	for (char *line; (line = strsep(&text, "\n"));) {
		struct socket_row *row = NEW(struct socket_row, .table = table);
		for (int i = 0; i < MAX_COLUMNS; i++)
			row->column[i] = strtok_r(line, " ", &line);
		if (row->column[inode_column])
			map_put(&live->sockets, strtoull(row->column[inode_column], NULL, 10), row);
	}
}

const char *live_describe_descriptor(struct process *process, int descriptor)
{
	static const char *const tables[] = {"unix", "tcp", "tcp6", "udp", "udp6"};
	struct live *live = process->live;
	const char *link = link_of(live, descriptor);
	if (!text_starts(link, "socket:["))
		return link;
	uint64_t inode = strtoull(link + strlen("socket:["), NULL, 10);
	/* Listing TCP sockets walks a table of the whole machine, so stop at the first answer. */
	for (size_t i = 0; i < COUNT_OF(tables) && !map_get(&live->sockets, inode); i++)
		if (map_add(&live->sockets, hash_text(tables[i])))
			read_socket_table(live, tables[i]);
	const struct socket_row *row = map_get(&live->sockets, inode);
	return row ? describe_socket(row->table, row->column) : link;
}
