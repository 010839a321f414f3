/* The first cuInit() runs this under a lock of the driver's, so it must wait for no thread. */
#include "agent.h"

#include <stdio.h>
#include <stdlib.h>

/* A CUPTI of a later major version than the driver's fails to start. */
static bool drives_cuda_13(void *driver)
{
	int version = 0;
	return driver && !NVIDIA_FUNCTION(driver, cuDriverGetVersion)(&version) && version >= 13000;
}

static void *open_cupti(void *driver)
{
	static const char *const names[] = {"libcupti.so.13", "libcupti.so.12", "libcupti.so",
					    "/usr/local/cuda/extras/CUPTI/lib64/libcupti.so",
					    "/usr/local/cuda/lib64/libcupti.so"};
	const char *chosen = secure_getenv("PYHANG_CUPTI");
	if (chosen && *chosen)
		return dlopen(chosen, RTLD_NOW);
	/* One that the program has loaded comes first: two copies do not know of each other. */
	void *library = NULL;
	for (int loaded = 1; loaded >= 0; loaded--)
		for (size_t i = !loaded && !drives_cuda_13(driver);
		     !library && i < sizeof(names) / sizeof(*names); i++)
			library = dlopen(names[i], RTLD_NOW | (loaded ? RTLD_NOLOAD : 0));
	return library;
}

static const char *subscribe(void *driver)
{
	static char failure[80];
	void *cupti = open_cupti(driver);
	if (!cupti || !dlsym(cupti, "cuptiSubscribe"))
		return "CUPTI was not found; set PYHANG_CUPTI to the path of libcupti.so";
	CUpti_SubscriberHandle subscriber;
	CUptiResult result = NVIDIA_FUNCTION(cupti, cuptiSubscribe)(&subscriber, on_cupti, NULL);
	if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
		return "CUPTI is taken by a profiler or a debugger";
	if (!result) {
		typeof(cuptiEnableDomain) *enable = NVIDIA_FUNCTION(cupti, cuptiEnableDomain);
		result = enable(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE)
				 ?: enable(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API);
		if (result)
			NVIDIA_FUNCTION(cupti, cuptiUnsubscribe)(subscriber);
	}
	snprintf(failure, sizeof(failure), "CUPTI failed with error %d", (int)result);
	return result ? failure : NULL;
}

/* A fork cannot use its parent's CUDA, and may have been made while the lock was held. */
static void retire_in_child(void)
{
	TABLE.header.version = 0;
}

/* The driver is taken apart at exit, and must not be asked anything meanwhile. */
static void stop_asking(void)
{
	__atomic_add_fetch(&state.hazards, 1 << 20, __ATOMIC_SEQ_CST);
}

static void start_thread(void *driver)
{
	sigset_t all, before;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	pthread_t thread;
	if (driver && !pthread_create(&thread, NULL, serve_queries, driver))
		pthread_detach(thread);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}

int InitializeInjection(void)
{
	static bool started;
	if (__atomic_exchange_n(&started, true, __ATOMIC_SEQ_CST))
		return 1;
	TABLE.header.version = AGENT_VERSION;
	pthread_atfork(NULL, NULL, retire_in_child);
	void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
	const char *problem = subscribe(driver);
	if (problem) {
		snprintf(TABLE.header.problem, sizeof(TABLE.header.problem), "%s", problem);
		dprintf(STDERR_FILENO, "pyhang: the CUDA agent steps aside: %s\n", problem);
		return 1;
	}
	atexit(stop_asking);
	start_thread(driver);
	return 1;
}
