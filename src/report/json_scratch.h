/* Memory for the JSON library, whose values are thousands of small blocks that die together. */
#pragma once

/** Until json_scratch_end(), the library allocates here, and frees nothing. */
void json_scratch_begin(void);
/** Drops every value. */
void json_scratch_clear(void);
void json_scratch_end(void);
