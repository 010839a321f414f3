/*
 * For the static program only. A static glibc still loads iconv's converters from the machine that
 * it runs on, and those of another glibc can crash it. The link sends its requests here.
 */
#include <stddef.h>

void *__wrap___libc_dlopen_mode(const char *name, int mode);
void *__wrap___libc_dlopen_mode(const char *name, int mode)
{
	return NULL;
}
