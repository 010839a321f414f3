/*
 * Asks the machine's NVML and CUDA driver about its GPUs, and creates no context. It is a process
 * of its own because a wedged driver blocks for ever. Each fact is a line "KEY VALUE", written at
 * once, and "asking" comes before each call. It loads libraries only by name, never one that a
 * target chose.
 */
#include <pyhang/nvidia.h>

#include <dlfcn.h>
#include <grp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_PROCESSES = 1 << 16, TEXT_SIZE = 256 };

static void *nvml, *cuda;

#define CALL(library, missing, name, ...)                                                          \
	(puts("asking " #name),                                                                    \
	 dlsym(library, #name) ? NVIDIA_FUNCTION(library, name)(__VA_ARGS__) : (missing))
#define NVML(...) CALL(nvml, NVML_ERROR_NOT_SUPPORTED, __VA_ARGS__)
#define CUDA(...) CALL(cuda, CUDA_ERROR_NOT_PERMITTED, __VA_ARGS__)

static void *load(const char *name)
{
	printf("asking %s\n", name);
	return dlopen(name, RTLD_NOW);
}

static void tell_processes(nvmlDevice_t device)
{
	static nvmlProcessInfo_t processes[MAX_PROCESSES];
	/* More can start between two calls. */
	for (unsigned room = 16; room <= MAX_PROCESSES; room *= 4) {
		unsigned count = room;
		nvmlReturn_t result =
			NVML(nvmlDeviceGetComputeRunningProcesses_v3, device, &count, processes);
		for (unsigned i = 0; !result && i < count && i < room; i++)
			printf("process %u %lld\n", processes[i].pid,
			       (long long)processes[i].usedGpuMemory);
		if (result != NVML_ERROR_INSUFFICIENT_SIZE)
			return;
	}
}

static void tell_device(unsigned index)
{
	nvmlDevice_t device;
	char text[TEXT_SIZE] = "";
	nvmlMemory_t memory;
	nvmlUtilization_t utilization;
	unsigned long long errors;
	unsigned corrected, uncorrected, pending, failed;
	printf("device %u\n", index);
	nvmlReturn_t result = NVML(nvmlDeviceGetHandleByIndex_v2, index, &device);
	if (result) {
		printf("fault %s\n", NVIDIA_FUNCTION(nvml, nvmlErrorString)(result));
		return;
	}
	if (!NVML(nvmlDeviceGetName, device, text, sizeof(text)))
		printf("name %s\n", text);
	if (!NVML(nvmlDeviceGetUUID, device, text, sizeof(text)))
		printf("uuid %s\n", text);
	if (!(result = NVML(nvmlDeviceGetMemoryInfo, device, &memory)))
		printf("memory_total %llu\nmemory_used %llu\n", memory.total, memory.used);
	else if (result == NVML_ERROR_GPU_IS_LOST)
		printf("fault %s\n", NVIDIA_FUNCTION(nvml, nvmlErrorString)(result));
	if (!NVML(nvmlDeviceGetUtilizationRates, device, &utilization))
		printf("utilization %u\n", utilization.gpu);
	if (!NVML(nvmlDeviceGetTotalEccErrors, device, NVML_MEMORY_ERROR_TYPE_UNCORRECTED,
		  NVML_VOLATILE_ECC, &errors))
		printf("ecc_errors %llu\n", errors);
	if (!NVML(nvmlDeviceGetRemappedRows, device, &corrected, &uncorrected, &pending, &failed) &&
	    (pending || failed))
		printf("fault %s\n", failed ? "remapping of bad memory has failed"
					    : "remapping of bad memory awaits a reset");
	tell_processes(device);
}

static unsigned tell_nvml(void)
{
	char version[TEXT_SIZE] = "";
	unsigned count = 0;
	if (!(nvml = load("libnvidia-ml.so.1")))
		return 0;
	nvmlReturn_t result = NVML(nvmlInit_v2);
	if (result == NVML_ERROR_LIB_RM_VERSION_MISMATCH)
		puts("warning NVML and the kernel module are of different versions; the driver was "
		     "probably upgraded without a reboot");
	if (!result && !NVML(nvmlSystemGetDriverVersion, version, sizeof(version)))
		printf("kernel_module %s\n", version);
	if (result || NVML(nvmlDeviceGetCount_v2, &count))
		return 0;
	for (unsigned i = 0; i < count; i++)
		tell_device(i);
	return count;
}

static const char *error_name(CUresult result)
{
	const char *name = NULL;
	return CUDA(cuGetErrorName, result, &name) || !name ? "an unknown error" : name;
}

/* cuInit() takes up to seconds, so it is called only where NVML has no answer. */
static void tell_cuda(bool devices_too)
{
	int version, count = 0;
	if (!(cuda = load("libcuda.so.1"))) {
		if (devices_too)
			puts("problem libcuda.so.1 is not on pyhang's own library path");
		return;
	}
	if (!CUDA(cuDriverGetVersion, &version))
		printf("cuda_version %d.%d\n", version / 1000, version % 1000 / 10);
	CUresult result =
		devices_too ? CUDA(cuInit, 0) ?: CUDA(cuDeviceGetCount, &count) : CUDA_SUCCESS;
	if (result)
		printf("problem cuInit gives %s\n", error_name(result));
	for (int i = 0; i < count; i++) {
		char name[TEXT_SIZE] = "";
		size_t memory;
		CUdevice device;
		printf("device %d\n", i);
		if (CUDA(cuDeviceGet, &device, i))
			continue;
		if (!CUDA(cuDeviceGetName, name, sizeof(name), device))
			printf("name %s\n", name);
		if (!CUDA(cuDeviceTotalMem_v2, &memory, device))
			printf("memory_total %zu\n", memory);
	}
}

/* Its device and inode, as the process's maps give them. */
static bool identify_driver(const char *process, char identity[TEXT_SIZE])
{
	char line[4096], device[32], inode[32];
	snprintf(line, sizeof(line), "/proc/%s/maps", process);
	FILE *maps = fopen(line, "re");
	bool found = false;
	while (maps && !found && fgets(line, sizeof(line), maps))
		found = strstr(line, "/libcuda.so") &&
			sscanf(line, "%*s %*s %*s %31s %31s", device, inode) == 2;
	if (found)
		snprintf(identity, TEXT_SIZE, "%s %s", device, inode);
	if (maps)
		fclose(maps);
	return found;
}

static bool become_owner_of(const char *process)
{
	char path[64];
	struct stat owner;
	snprintf(path, sizeof(path), "/proc/%s", process);
	return !stat(path, &owner) &&
	       (owner.st_uid == geteuid() ||
		(!setgroups(0, NULL) && !setgid(owner.st_gid) && !setuid(owner.st_uid)));
}

/* The question goes through the target's pipes, and a library of another version fills them with
 * rubbish. */
static void tell_checkpoint(const char *process)
{
	static const char *const names[] = {[CU_PROCESS_STATE_RUNNING] = "running",
					    [CU_PROCESS_STATE_LOCKED] = "locked",
					    [CU_PROCESS_STATE_CHECKPOINTED] = "checkpointed",
					    [CU_PROCESS_STATE_FAILED] = "failed"};
	char ours[TEXT_SIZE], theirs[TEXT_SIZE];
	if (!(cuda = load("libcuda.so.1")) || !identify_driver("self", ours) ||
	    !identify_driver(process, theirs) || strcmp(ours, theirs) != 0) {
		puts("problem the libcuda.so.1 on pyhang's own library path is not the file that "
		     "the process maps");
		return;
	}
	if (!become_owner_of(process)) {
		puts("problem pyhang cannot become the process's user");
		return;
	}
	CUprocessState state = CU_PROCESS_STATE_FAILED;
	(void)CUDA(cuInit, 0);
	CUresult result = CUDA(cuCheckpointProcessGetState, (int)strtol(process, NULL, 10), &state);
	if (result)
		printf("problem the driver gives %s\n", error_name(result));
	else
		printf("checkpoint %s\n",
		       state <= CU_PROCESS_STATE_FAILED ? names[state] : "unknown");
}

int main(int argc, char **argv)
{
	setvbuf(stdout, NULL, _IOLBF, 0);
	unsetenv("CUDA_INJECTION64_PATH");
	unsetenv("CUDA_ENABLE_USER_TRIGGERED_COREDUMP");
	if (argc == 2)
		tell_checkpoint(argv[1]);
	else
		tell_cuda(!tell_nvml());
	puts("done");
	/* The driver's destructors can block too. */
	_exit(0);
}
