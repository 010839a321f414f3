/* The keys of the JSON report that are about distributed jobs. */
#include "json_write.h"
#include "view.h"

static json_t *job_json(const struct membership *member)
{
	return json_pack("{ss so so}", "launcher", launcher_name(member->launcher), "id",
			 text(member->job), "size",
			 member->worker ? json_null() : json_integer(member->size));
}

json_t *connection_to_json(const struct connection *connection)
{
	return json_pack("{so so}", "local", text(connection->local), "remote",
			 text(connection->remote));
}

json_t *membership_to_json(const struct process_report *process)
{
	const struct membership *member = process->member;
	return json_pack(
		"{so so sb so so}", "rank",
		member && !member->worker ? json_integer(member->rank) : json_null(), "worker",
		text(member ? member->worker : NULL), "helper", process->is_helper, "job",
		member ? job_json(member) : json_null(), "connections",
		ARRAY_OF(process->connections, connection, connection_to_json(connection)));
}

json_t *collective_to_json(const struct collective *collective)
{
	if (!collective)
		return json_null();
	return json_pack("{so so so sb sb sb sb so}", "library", text(collective->library), "name",
			 text(collective->name), "group", text(collective->group), "pairwise",
			 collective->pairwise, "watched", collective->watched, "steady",
			 collective->steady, "moves_data", collective->moves_data, "time",
			 collective->time ? json_real(collective->time) : json_null());
}

json_t *team_to_json(const struct team *team)
{
	json_t *json = job_json(team->membership);
	const struct branch *tree = team_tree(team);
	json_object_set_new(
		json, "tree",
		ARRAY_OF(tree, branch,
			 json_pack("{si so so so}", "depth", branch->depth, "members",
				   text(members_list(branch->members)), "lines",
				   ARRAY_OF(branch->lines, line,
					    json_pack("{so so}", "place", text(line->place),
						      "source", text(line->source))),
				   "activity", text(branch->activity))));
	return json;
}
