#include "util/worker.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "util/console.h"
#include "util/interrupt.h"

_Static_assert(sizeof(struct worker_event) <= PIPE_BUF, "an event must be one atomic write");

static int parent_fd = -1;

static void send_event(const struct worker_event *event)
{
	/* If the parent has stopped listening, a signal is on its way. */
	if (write(parent_fd, event, sizeof(*event)) < 0)
		return;
}

static void send_text(enum worker_news news, const char *text)
{
	struct worker_event event = {.news = news};
	snprintf(event.text, sizeof(event.text), "%s", text);
	send_event(&event);
}

static void send_console(bool status, const char *text)
{
	send_text(status ? WORKER_STATUS : WORKER_LINE, text);
}

void worker_signal(const char *text)
{
	send_text(WORKER_SIGNAL, text);
}

static _Noreturn void child_main(pid_t parent, int fd, worker_main *run, void *argument)
{
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)
		_exit(EXIT_HOST);
	cleanup_close(&parent_fd);
	parent_fd = fd;
	console_divert(send_console);
	struct worker_event last = {0};
	last.news = run(argument, &last.error) < 0 ? WORKER_FAILED : WORKER_DONE;
	send_event(&last);
	_exit(0);
}

int workers_start(struct workers *workers, worker_main *run, void *argument, void *tag,
		  struct error *err)
{
	int ends[2];
	if (pipe2(ends, O_CLOEXEC) < 0)
		return fail_errno(err, "cannot make a pipe");
	auto_close int reader = ends[0];
	auto_close int writer = ends[1];
	pid_t parent = getpid(), pid = fork();
	if (pid < 0)
		return fail_errno(err, "cannot start a process");
	if (pid == 0) {
		close(reader);
		array_each (sibling, workers)
			close(sibling->fd);
		child_main(parent, writer, run, argument);
	}
	*array_push(workers) = (struct worker){pid, take_fd(&reader), tag};
	return 0;
}

static void receive(struct workers *workers, struct worker *worker, struct worker_event *event)
{
	bool lost = read(worker->fd, event, sizeof(*event)) != sizeof(*event);
	event->tag = worker->tag;
	bool has_ended = lost || event->news == WORKER_DONE || event->news == WORKER_FAILED;
	if (!has_ended)
		return;
	int status = 0;
	close(worker->fd);
	waitpid(worker->pid, &status, 0);
	*worker = workers->items[--workers->count];
	if (lost) {
		event->news = WORKER_FAILED;
		fail(&event->error, "one of cudabox's processes ended early (%s)",
		     WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "no reason given");
	}
}

int workers_wait(struct workers *workers, struct worker_event *event, struct error *err)
{
	size_t count = workers->count;
	auto_free struct pollfd *polls = xmalloc(count * sizeof(*polls));
	for (size_t i = 0; i < count; i++)
		polls[i] = (struct pollfd){.fd = workers->items[i].fd, .events = POLLIN};
	poll(polls, count, INTERRUPT_POLL_MS);
	*event = (struct worker_event){.news = WORKER_NOTHING};
	for (size_t i = 0; i < count && event->news == WORKER_NOTHING; i++)
		if (polls[i].revents)
			receive(workers, &workers->items[i], event);
	return interrupt_check(err);
}

void workers_clear(struct workers *workers)
{
	array_each (worker, workers) {
		kill(worker->pid, SIGTERM);
		close(worker->fd);
	}
	array_each (worker, workers)
		waitpid(worker->pid, NULL, 0);
	cleanup_free(&workers->items);
	workers->count = 0;
}

void worker_relay(const struct worker_event *event)
{
	if (event->news == WORKER_LINE)
		console_line("%s", event->text);
	else if (event->news == WORKER_STATUS)
		console_status("%s", event->text);
}

int workers_attend(struct workers *workers, struct worker_event *event, struct error *err)
{
	if (workers_wait(workers, event, err) < 0)
		return -1;
	worker_relay(event);
	if (event->news != WORKER_FAILED)
		return 0;
	*err = event->error;
	return -1;
}

int worker_run(worker_main *run, void *argument, struct error *err)
{
	auto_clear(workers) struct workers workers = WORKERS_INIT;
	if (workers_start(&workers, run, argument, NULL, err) < 0)
		return -1;
	struct worker_event event;
	while (workers.count)
		if (workers_attend(&workers, &event, err) < 0)
			return -1;
	return 0;
}
