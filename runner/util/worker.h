/*
 * Workers: forked copies of cudabox that each run one function. They keep the main process free
 * of threads and let slow things overlap. A worker dies with its parent.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "util/error.h"

typedef int worker_main(void *argument, struct error *err);

struct worker {
	pid_t pid;
	int fd;
	void *tag;
};

struct workers {
	struct worker *items;
	size_t count;
};

#define WORKERS_INIT    \
	{               \
		NULL, 0 \
	}

enum worker_news {
	WORKER_NOTHING, /* A short wait passed. */
	WORKER_LINE,	/* It called console_line(). */
	WORKER_STATUS,	/* It called console_status(). */
	WORKER_SIGNAL,	/* It called worker_signal(). */
	WORKER_DONE,
	WORKER_FAILED,
};

struct worker_event {
	enum worker_news news;
	void *tag;
	union {
		struct error error;	       /* For WORKER_FAILED. */
		char text[ERROR_MESSAGE_SIZE]; /* For a line, a status or a signal. */
	};
};

/* The worker's events carry `tag`. */
int workers_start(struct workers *workers, worker_main *run, void *argument, void *tag,
		  struct error *err);
/* Waits for the next event. A worker that is done or has failed has left the set. */
int workers_wait(struct workers *workers, struct worker_event *event, struct error *err);
/* The same, but it relays a line or status, and fails with the error of a worker that has failed.
 */
int workers_attend(struct workers *workers, struct worker_event *event, struct error *err);
/* Interrupts the workers that still run, and waits until they have cleaned up. */
void workers_clear(struct workers *workers);

/* In a worker: sends the parent a short text. */
void worker_signal(const char *text);
/* Passes a line or status on to our own console. */
void worker_relay(const struct worker_event *event);
/* Runs one worker to its end. */
int worker_run(worker_main *run, void *argument, struct error *err);
