/* The one pool of compute threads. */
#pragma once

#include <stdint.h>

enum { NN_MAX_THREADS = 256 };

/* `thread` is below nn_thread_count() and belongs to one running task at a time. */
typedef void Task(void *context, int64_t index, int thread);

/* Starts or resizes the pool; the calling thread counts as one. */
void nn_set_thread_count(int count);
int nn_thread_count(void);
/* Runs tasks 0 to count - 1 and waits for them. Only one thread may submit at a time. */
void nn_parallel(int64_t count, Task *task, void *context);

/* Holds a process to its share of the cores, and unlike `threads` is not stored with the run. */
#define NN_CORES_VARIABLE "TRELLIS_CORES"

/* The cores that this process may use, given that, its affinity and its container's CPU quota. */
int nn_available_cores(void);
/* From now on, only this process's share of them. */
void nn_share_cores(int sharers);
/* The tightest quota, in cores rounded up, on the control groups that `membership` (the text of
 * /proc/self/cgroup) names under the mount point `root`; 0 if there is none. */
int nn_cgroup_cores(const char *root, const char *membership);
